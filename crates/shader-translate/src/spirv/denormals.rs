//! Single precision with denormals, on a host that flushes them: the work is done in double precision.

use rspirv::spirv::{GlslStd450Op as Glsl, Op};

use super::controls::Denormals;
use super::emitter::Emitter;
use super::module::Id;
use crate::ir::{Float, Type, Value};

/// The least denormal single is 2 to this power.
const LEAST_POWER: i32 = -149;

impl Emitter<'_> {
    /// Whether arithmetic in `format` has to be done in double precision.
    pub(super) fn needs_doubles(&self, format: Float) -> bool {
        format == Float::F32 && self.denormals != Denormals::Kept && self.program.keeps_denormals
    }

    /// A single as an `f64`.
    pub(super) fn widen_single(&mut self, value: Value) -> Id {
        self.stands_in_with_doubles = true;
        let (types, double, bits) = (self.types, self.float_type(Type::B64), self.bits(value));
        let (single, size, least_normal) =
            (self.float(value), self.with_constant(Op::BitwiseAnd, bits, u32::MAX >> 1), self.u32(1 << 23));
        let normal = self.op(Op::FConvert, double, &[single]);
        let [up, down] = [1.0, -1.0].map(|sign| self.number(Float::F64, sign * 2f64.powi(LEAST_POWER)));
        let positive = self.op(Op::IEqual, types.bool, &[size, bits]);
        let (steps, step) =
            (self.op(Op::ConvertUToF, double, &[size]), self.op(Op::Select, double, &[positive, up, down]));
        let denormal = self.exact(Op::FMul, double, steps, step);
        let tiny = self.op(Op::ULessThan, types.bool, &[size, least_normal]);
        self.op(Op::Select, double, &[tiny, denormal, normal])
    }

    /// The bits of an `f64` rounded to a single.
    pub(super) fn narrow_double(&mut self, real: Id) -> Id {
        let (types, double) = (self.types, self.float_type(Type::B64));
        let [scale, least_normal] = [-LEAST_POWER, -126].map(|power| self.number(Float::F64, 2f64.powi(power)));
        let single = self.op(Op::FConvert, types.f32, &[real]);
        let (bits, size) = (self.op(Op::Bitcast, types.u32, &[single]), self.glsl(Glsl::FAbs, double, &[real]));
        let scaled = self.exact(Op::FMul, double, size, scale);
        let whole = self.round_double(scaled);
        let parts = [self.op(Op::ConvertFToU, types.u32, &[whole]), self.with_constant(Op::BitwiseAnd, bits, 1 << 31)];
        let denormal = self.op(Op::BitwiseOr, types.u32, &parts);
        let tiny = self.op(Op::FOrdLessThan, types.bool, &[size, least_normal]);
        self.op(Op::Select, types.u32, &[tiny, denormal, bits])
    }
}
