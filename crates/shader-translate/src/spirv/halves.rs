//! Half precision. The work is done on singles, and rounded by the host's own halves or with integers.

use rspirv::spirv::{Capability, Decoration, GlslStd450Op as Glsl, Op};

use super::emitter::Emitter;
use super::module::Id;
use crate::ir::{Float, Value};
use crate::quirks::Quirks;

impl Emitter<'_> {
    pub(super) fn widen_half(&mut self, bits: Id) -> Id {
        let single = self.types.f32;
        let pair = self.vector(single, 2);
        let both = self.glsl(Glsl::UnpackHalf2x16, pair, &[bits]);
        self.op(Op::CompositeExtract, single, &[both, 0])
    }

    /// The bits of the half that is nearest to a single. `PackHalf2x16` would not do: some hosts' rounds toward zero.
    pub(super) fn round_to_half(&mut self, real: Id) -> Id {
        if !self.options.capabilities.has_exact_halves() {
            return self.round_with_integers(real);
        }
        let half = self.half_type();
        let rounded = self.op(Op::FConvert, half, &[real]);
        self.bits_of_half(rounded)
    }

    /// The bits of `a × b + c`, rounded once. The operands are halves that have been widened.
    pub(super) fn fused_halves(&mut self, [a, b, c]: [Id; 3]) -> Id {
        let host = self.options.capabilities;
        if host.has_exact_halves() && host.fuses_fma {
            let half = self.half_type();
            let operands = [a, b, c].map(|real| self.op(Op::FConvert, half, &[real]));
            let result = self.glsl(Glsl::Fma, half, &operands);
            self.decorate(result, Decoration::NoContraction, &[]);
            return self.bits_of_half(result);
        }
        // A single holds the whole product of two halves.
        let single = self.types.f32;
        let product = self.exact(Op::FMul, single, a, b);
        let sum = self.odd_sum(Float::F32, product, c);
        self.round_to_half(sum)
    }

    /// Keeps eleven bits, and then whole multiples of the least half. Rounding to a half and looking at what came
    /// out would not do: NVIDIA drops a conversion that is converted back, and lavapipe makes it a lane at a time.
    pub(super) fn cut_to_half(&mut self, value: Value) -> Id {
        let (types, bits, exact) = (self.types, self.bits(value), self.float(value));
        let [steps, step, least, most, infinity] =
            [16_777_216.0, 1.0 / 16_777_216.0, -65504.0, 65504.0, f32::INFINITY].map(|n| self.f32(n));
        let cut = self.with_constant(Op::BitwiseAnd, bits, !0x1fff);
        let cut = self.op(Op::Bitcast, types.f32, &[cut]);
        let clamped = self.glsl(Glsl::FClamp, types.f32, &[cut, least, most]);
        let scaled = self.exact(Op::FMul, types.f32, clamped, steps);
        let whole = self.glsl(Glsl::Trunc, types.f32, &[scaled]);
        let (held, size) = (self.exact(Op::FMul, types.f32, whole, step), self.glsl(Glsl::FAbs, types.f32, &[exact]));
        let is_finite = self.op(Op::FOrdLessThan, types.bool, &[size, infinity]);
        self.op(Op::Select, types.f32, &[is_finite, held, exact])
    }

    fn half_type(&mut self) -> Id {
        self.capability(Capability::Float16);
        self.ty(Op::TypeFloat, &[16])
    }

    fn bits_of_half(&mut self, value: Id) -> Id {
        let (word, half) = (self.types.u32, self.half_type());
        let (pair, zero) = (self.vector(half, 2), self.constant(Op::Constant, half, &[0]));
        let both = self.op(Op::CompositeConstruct, pair, &[value, zero]);
        let bits = self.op(Op::Bitcast, word, &[both]);
        if !self.has(Quirks::DROPS_HALF_ROUNDING) {
            return bits;
        }
        let zero = self.hidden_zero_bits();
        self.op(Op::BitwiseOr, word, &[bits, zero])
    }

    fn round_with_integers(&mut self, real: Id) -> Id {
        const LEAST_NORMAL: u32 = (127 - 14) << 23;
        const INFINITY: u32 = 0x7c00;
        let types = self.types;
        let bits = self.op(Op::Bitcast, types.u32, &[real]);
        let size = self.with_constant(Op::BitwiseAnd, bits, u32::MAX >> 1);

        // Just under half of the last place, and the last bit itself, make a sum that carries as rounding to even does.
        let kept = self.with_constant(Op::ShiftRightLogical, size, 13);
        let odd = self.with_constant(Op::BitwiseAnd, kept, 1);
        let rebiased = self.with_constant(Op::IAdd, size, 0xfff_u32.wrapping_sub((127 - 15) << 23));
        let carried = self.op(Op::IAdd, types.u32, &[rebiased, odd]);
        let (normal, infinity) = (self.with_constant(Op::ShiftRightLogical, carried, 13), self.u32(INFINITY));
        let normal = self.glsl(Glsl::UMin, types.u32, &[normal, infinity]);

        // The last place of 0.5 is the least half, so a sum with it rounds a denormal.
        let (magnitude, bias) = (self.op(Op::Bitcast, types.f32, &[size]), self.f32(0.5));
        let sum = self.exact(Op::FAdd, types.f32, magnitude, bias);
        let sum = self.op(Op::Bitcast, types.u32, &[sum]);
        let denormal = self.with_constant(Op::BitwiseAnd, sum, 0x7ff);

        let payload = self.with_constant(Op::BitwiseAnd, kept, 0x3ff);
        let nan = self.with_constant(Op::BitwiseOr, payload, INFINITY | 0x200);
        let is_tiny = self.with_constant(Op::ULessThan, size, LEAST_NORMAL);
        let is_nan = self.with_constant(Op::UGreaterThanEqual, size, f32::INFINITY.to_bits() + 1);
        let number = self.op(Op::Select, types.u32, &[is_tiny, denormal, normal]);
        let unsigned = self.op(Op::Select, types.u32, &[is_nan, nan, number]);
        let top = self.with_constant(Op::ShiftRightLogical, bits, 16);
        let sign = self.with_constant(Op::BitwiseAnd, top, 0x8000);
        self.op(Op::BitwiseOr, types.u32, &[unsigned, sign])
    }
}
