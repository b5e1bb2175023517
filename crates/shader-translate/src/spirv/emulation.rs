//! Floating-point operations that some host does not do as the hardware does.

use rspirv::spirv::{Decoration, GlslStd450Op as Glsl, Op};

use super::controls::Denormals;
use super::emitter::Emitter;
use super::module::Id;
use crate::abi::{Argument, Pointer};
use crate::ir::{self, Alu, Float, FloatOp, Type, Value};
use crate::quirks::Quirks;

impl Emitter<'_> {
    pub(super) fn flushed_operand(&mut self, format: Float, value: Value, real: Id) -> Id {
        let is_flushed = match self.function.op(value) {
            ir::Op::Alu(Alu::Float(FloatOp::Min | FloatOp::Max, Float::F32Flush)) => {
                self.denormals != Denormals::FlushedInArithmetic
            }
            ir::Op::Alu(Alu::Float(op, Float::F32Flush)) => !matches!(op, FloatOp::Neg | FloatOp::Abs),
            op => matches!(op, ir::Op::Alu(Alu::FromInt { .. })),
        };
        if is_flushed { real } else { self.flush(format, real) }
    }

    /// Takes a denormal for zero, if the format asks for that.
    pub(super) fn flush(&mut self, format: Float, real: Id) -> Id {
        if format != Float::F32Flush {
            return real;
        }
        let types = self.types;
        let bits = self.op(Op::Bitcast, types.u32, &[real]);
        let [exponent, sign] = [0x7f80_0000, 1 << 31].map(|mask| self.with_constant(Op::BitwiseAnd, bits, mask));
        let zero = self.u32(0);
        let tiny = self.op(Op::IEqual, types.bool, &[exponent, zero]);
        let flushed = self.op(Op::Select, types.u32, &[tiny, sign, bits]);
        self.op(Op::Bitcast, types.f32, &[flushed])
    }

    /// A zero that the driver cannot see. See [`Quirks::FOLDS_ZEROS`].
    pub(super) fn hidden_zero(&mut self, format: Float) -> Id {
        let (ty, zero) = (self.float_type(format.ty()), self.hidden_zero_bits());
        self.op(Op::ConvertUToF, ty, &[zero])
    }

    pub(super) fn hidden_zero_bits(&mut self) -> Id {
        let high = self.argument(Argument::High(Pointer::Zeros));
        self.with_constant(Op::ShiftRightLogical, high, 31)
    }

    /// A double's size, rounded to a whole number without the host's instruction for that.
    pub(super) fn round_double(&mut self, real: Id) -> Id {
        let (ty, bool, whole) = (self.float_type(Type::B64), self.types.bool, self.number(Float::F64, 2f64.powi(52)));
        let size = self.glsl(Glsl::FAbs, ty, &[real]);
        let raised = self.exact(Op::FAdd, ty, size, whole);
        let rounded = self.exact(Op::FSub, ty, raised, whole);
        let has_fraction = self.op(Op::FOrdLessThan, bool, &[size, whole]);
        self.op(Op::Select, ty, &[has_fraction, rounded, size])
    }

    /// A rounded double with the sign that [`Quirks::MISROUNDS_DOUBLES`] loses.
    pub(super) fn with_sign_of(&mut self, rounded: Id, original: Id) -> Id {
        let (ty, integer, sign) = (self.float_type(Type::B64), self.type_of(Type::B64), self.u64(1 << 63));
        let [rounded, original] = [rounded, original].map(|real| self.op(Op::Bitcast, integer, &[real]));
        let sign = self.op(Op::BitwiseAnd, integer, &[original, sign]);
        let signed = self.op(Op::BitwiseOr, integer, &[rounded, sign]);
        self.op(Op::Bitcast, ty, &[signed])
    }

    pub(super) fn fused(&mut self, format: Float, operands: [Id; 3]) -> Id {
        let ty = self.float_type(format.ty());
        if self.options.capabilities.fuses_fma || format != Float::F64 && !self.plan.fuses_with_doubles {
            let result = self.glsl(Glsl::Fma, ty, &operands);
            self.decorate(result, Decoration::NoContraction, &[]);
            return result;
        }
        if format == Float::F64 {
            return self.fused_doubles(operands);
        }
        let double = self.float_type(Type::B64);
        let [a, b, c] = operands.map(|operand| self.exactly_converted(double, operand));
        let product = self.exact(Op::FMul, double, a, b);
        let sum = self.odd_sum(Float::F64, product, c);
        self.exactly_converted(ty, sum)
    }

    /// A conversion that the host may not cancel against the next.
    fn exactly_converted(&mut self, ty: Id, real: Id) -> Id {
        let result = self.op(Op::FConvert, ty, &[real]);
        self.decorate(result, Decoration::NoContraction, &[]);
        result
    }

    /// Dekker's product and Knuth's sum recover what the two roundings lose.
    fn fused_doubles(&mut self, [a, b, c]: [Id; 3]) -> Id {
        let (ty, bool, splitter) =
            (self.float_type(Type::B64), self.types.bool, self.number(Float::F64, 134_217_729.0));
        // A product that is near overflow, or past it, is worked on 2^1200 times smaller.
        let [bound, one, down, up] = [900, 0, -600, 600].map(|power| self.number(Float::F64, 2f64.powi(power)));
        let rough = self.exact(Op::FMul, ty, a, b);
        let [size, a_size, b_size] = [rough, a, b].map(|real| self.glsl(Glsl::FAbs, ty, &[real]));
        let (least, room) = (self.glsl(Glsl::FMin, ty, &[a_size, b_size]), self.number(Float::F64, 2f64.powi(-200)));
        let large = [[size, bound], [least, room]].map(|pair| self.op(Op::FOrdGreaterThan, bool, &pair));
        let is_large = self.op(Op::LogicalAnd, bool, &large);
        let [down, up] = [down, up].map(|scale| self.op(Op::Select, ty, &[is_large, scale, one]));
        let mut op = |op, a, b| self.exact(op, ty, a, b);
        let [a, b, c] = [a, b, op(Op::FMul, c, down)].map(|x| op(Op::FMul, x, down));
        let [[a_high, a_low], [b_high, b_low]] = [a, b].map(|x| {
            let scaled = op(Op::FMul, x, splitter);
            let excess = op(Op::FSub, scaled, x);
            let high = op(Op::FSub, scaled, excess);
            [high, op(Op::FSub, x, high)]
        });
        let (product, leading) = (op(Op::FMul, a, b), op(Op::FMul, a_high, b_high));
        let mut lost = op(Op::FSub, leading, product);
        for [x, y] in [[a_high, b_low], [a_low, b_high], [a_low, b_low]] {
            let part = op(Op::FMul, x, y);
            lost = op(Op::FAdd, lost, part);
        }
        let sum = op(Op::FAdd, product, c);
        let from_c = op(Op::FSub, sum, product);
        let from_product = op(Op::FSub, sum, from_c);
        let parts = [op(Op::FSub, product, from_product), op(Op::FSub, c, from_c)];
        let dropped = op(Op::FAdd, parts[0], parts[1]);
        let error = op(Op::FAdd, dropped, lost);
        let corrected = op(Op::FAdd, sum, error);
        // The error is NaN where something overflowed, and adding a zero would lose the sum's sign.
        let zero = self.number(Float::F64, 0.0);
        let matters = self.op(Op::FOrdNotEqual, bool, &[error, zero]);
        let result = self.op(Op::Select, ty, &[matters, corrected, sum]);
        [up, up].into_iter().fold(result, |result, up| self.exact(Op::FMul, ty, result, up))
    }

    /// `product + c` with its last bit set if it is inexact, so that rounding it again is rounding once.
    pub(super) fn odd_sum(&mut self, format: Float, product: Id, c: Id) -> Id {
        let (ty, integer, bool) = (self.float_type(format.ty()), self.type_of(format.ty()), self.types.bool);
        let mut op = |op, a, b| self.exact(op, ty, a, b);
        let sum = op(Op::FAdd, product, c);
        let lost = [[product, c], [c, product]].map(|[x, y]| {
            let kept = op(Op::FSub, sum, x);
            op(Op::FSub, y, kept)
        });
        let lost = op(Op::FAdd, lost[0], lost[1]);
        let outward = op(Op::FMul, lost, sum);
        let one = if format == Float::F64 { self.u64(1) } else { self.u32(1) };
        let (zero, bits) = (self.number(format, 0.0), self.op(Op::Bitcast, integer, &[sum]));
        let [too_large, inexact] = [Op::FOrdLessThan, Op::FOrdNotEqual].map(|op| self.op(op, bool, &[outward, zero]));
        let below = self.op(Op::ISub, integer, &[bits, one]);
        let truncated = self.op(Op::Select, integer, &[too_large, below, bits]);
        let odd = self.op(Op::BitwiseOr, integer, &[truncated, one]);
        let result = self.op(Op::Select, integer, &[inexact, odd, bits]);
        self.op(Op::Bitcast, ty, &[result])
    }

    pub(super) fn extreme(&mut self, least: bool, format: Float, a: Id, b: Id) -> Id {
        let (ty, bool) = (self.float_type(format.ty()), self.types.bool);
        let result = self.glsl(if least { Glsl::NMin } else { Glsl::NMax }, ty, &[a, b]);
        if !self.has(Quirks::CONFUSES_ZEROS) {
            return result;
        }

        let integer = self.type_of(format.ty());
        let bits = [a, b].map(|real| self.op(Op::Bitcast, integer, &[real]));
        let merged = self.op(if least { Op::BitwiseOr } else { Op::BitwiseAnd }, integer, &bits);
        let (equal, merged) = (self.op(Op::FOrdEqual, bool, &[a, b]), self.op(Op::Bitcast, ty, &[merged]));
        self.op(Op::Select, ty, &[equal, merged, result])
    }
}
