//! Floating-point arithmetic. Halves are worked on in single precision, and rounded afterwards.

use rspirv::spirv::{Capability, Decoration, GlslStd450Op as Glsl, Op};

use super::emitter::Made;
use super::{Emitter, Id};
use crate::abi::{Argument, Pointer};
use crate::ir::{self, Alu, Float, FloatOp, Type, Value};

impl Emitter<'_> {
    /// A value as an `f32`, or as an `f64` if that is its format.
    pub(super) fn real(&mut self, format: Float, value: Value) -> Id {
        if format == Float::F16 {
            let bits = self.bits(value);
            return self.widen_half(bits);
        }
        let real = self.float(value);
        let is_flushed = match self.function.op(value) {
            ir::Op::Alu(Alu::Float(op, Float::F32Flush)) => !matches!(op, FloatOp::Neg | FloatOp::Abs),
            op => matches!(op, ir::Op::Alu(Alu::FromInt { .. })),
        };
        if is_flushed { real } else { self.flush(format, real) }
    }

    /// Takes a denormal for zero, where the format asks for that and the host would not.
    /// Lavapipe has the CPU flush while it draws, but not in compute.
    fn flush(&mut self, format: Float, real: Id) -> Id {
        if format != Float::F32Flush || !self.options.capabilities.software || self.config.workgroup().is_none() {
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

    /// A zero that the driver cannot see. Lavapipe takes `x + 0` for `x` and `x * 0` for 0, whatever `x` is.
    fn hidden_zero(&mut self, format: Float) -> Id {
        let (ty, high) = (self.float_type(format.ty()), self.argument(Argument::High(Pointer::Zeros)));
        let zero = self.with_constant(Op::ShiftRightLogical, high, 31);
        self.op(Op::ConvertUToF, ty, &[zero])
    }

    /// Rounds a [`Self::real`] of the format `from` to the format `to`.
    pub(super) fn convert(&mut self, mut real: Id, from: Float, to: Float) -> Made {
        if from.ty() != to.ty() {
            let ty = self.float_type(to.ty());
            real = self.op(Op::FConvert, ty, &[real]);
            real = self.flush(to, real);
        }
        if to == Float::F16 { Made::Bits(self.round_to_half(real)) } else { Made::Float(real) }
    }

    pub(super) fn float_arithmetic(&mut self, op: FloatOp, format: Float, args: &[Value]) -> Made {
        if matches!(op, FloatOp::Neg | FloatOp::Abs) && !self.only_feeds_arithmetic(format) {
            return Made::Bits(self.change_sign(op, format, args[0]));
        }
        let (mut reals, software) = ([0; 3], self.options.capabilities.software);
        let is_product_or_sum = matches!(op, FloatOp::Add | FloatOp::Mul | FloatOp::Fma);
        for (real, &arg) in reals.iter_mut().zip(if op == FloatOp::Ldexp { &args[..1] } else { args }) {
            let hides = software && is_product_or_sum && self.function.constant(arg) == Some(0);
            *real = if hides { self.hidden_zero(format) } else { self.real(format, arg) };
        }
        let ([a, b, c], ty, bool) = (reals, self.float_type(format.ty()), self.types.bool);
        let mut result = match op {
            FloatOp::Eq => return Made::Bits(self.op(Op::FOrdEqual, bool, &[a, b])),
            FloatOp::Lt => return Made::Bits(self.op(Op::FOrdLessThan, bool, &[a, b])),
            FloatOp::Le => return Made::Bits(self.op(Op::FOrdLessThanEqual, bool, &[a, b])),
            FloatOp::IsNan => return Made::Bits(self.op(Op::IsNan, bool, &[a])),
            FloatOp::Neg => self.op(Op::FNegate, ty, &[a]),
            FloatOp::Abs => self.glsl(Glsl::FAbs, ty, &[a]),
            FloatOp::Add => self.exact(Op::FAdd, ty, a, b),
            FloatOp::Mul => self.exact(Op::FMul, ty, a, b),
            FloatOp::Div => self.exact(Op::FDiv, ty, a, b),
            FloatOp::Fma => self.fused(format, [a, b, c]),
            FloatOp::Min | FloatOp::Max => self.extreme(op == FloatOp::Min, format, a, b),
            FloatOp::Saturate if !software => {
                let (zero, one) = (self.number(format, 0.0), self.number(format, 1.0));
                self.glsl(Glsl::NClamp, ty, &[a, zero, one])
            }
            FloatOp::Saturate => {
                let (zero, one) = (self.number(format, 0.0), self.number(format, 1.0));
                let (positive, capped) =
                    (self.op(Op::FOrdGreaterThan, bool, &[a, zero]), self.glsl(Glsl::FMin, ty, &[a, one]));
                self.op(Op::Select, ty, &[positive, capped, zero])
            }
            FloatOp::Floor => self.glsl(Glsl::Floor, ty, &[a]),
            FloatOp::Ceil => self.glsl(Glsl::Ceil, ty, &[a]),
            FloatOp::Trunc => self.glsl(Glsl::Trunc, ty, &[a]),
            FloatOp::RoundEven if software && format == Float::F64 => self.round_double(a),
            FloatOp::RoundEven => self.glsl(Glsl::RoundEven, ty, &[a]),
            FloatOp::Rcp => {
                let one = self.number(format, 1.0);
                self.exact(Op::FDiv, ty, one, a)
            }
            FloatOp::Sqrt => self.glsl(Glsl::Sqrt, ty, &[a]),
            FloatOp::Rsq => self.glsl(Glsl::InverseSqrt, ty, &[a]),
            FloatOp::Exp2 => self.glsl(Glsl::Exp2, ty, &[a]),
            FloatOp::Log2 => self.glsl(Glsl::Log2, ty, &[a]),
            FloatOp::Sin | FloatOp::Cos => {
                // Hosts are accurate only within half a turn of zero.
                let (whole, turn) = (self.whole_turns(a), self.f32(std::f32::consts::TAU));
                let part = self.exact(Op::FSub, ty, a, whole);
                let angle = self.exact(Op::FMul, ty, part, turn);
                self.glsl(if op == FloatOp::Sin { Glsl::Sin } else { Glsl::Cos }, ty, &[angle])
            }
            FloatOp::Ldexp => self.scale(format, a, args[1]),
        };
        if is_product_or_sum || matches!(op, FloatOp::Div | FloatOp::Rcp | FloatOp::Exp2 | FloatOp::Ldexp) {
            result = self.flush(format, result);
        } else if software && format == Float::F64 && matches!(op, FloatOp::Trunc | FloatOp::RoundEven) {
            result = self.with_sign_of(result, a);
        }
        self.convert(result, format, format)
    }

    /// A whole number close to a single. A GPU rounds in the same slow unit that does sines, but
    /// adding and taking away 1.5 × 2²³ rounds too.
    fn whole_turns(&mut self, turns: Id) -> Id {
        let (ty, bias) = (self.types.f32, self.f32(12_582_912.0));
        if self.options.capabilities.software {
            return self.glsl(Glsl::RoundEven, ty, &[turns]);
        }
        let raised = self.exact(Op::FAdd, ty, turns, bias);
        self.exact(Op::FSub, ty, raised, bias)
    }

    /// A double's size, rounded to a whole number. Lavapipe 22 rounds ties toward zero.
    fn round_double(&mut self, real: Id) -> Id {
        let (ty, bool, whole) = (self.float_type(Type::B64), self.types.bool, self.number(Float::F64, 2f64.powi(52)));
        let size = self.glsl(Glsl::FAbs, ty, &[real]);
        let raised = self.exact(Op::FAdd, ty, size, whole);
        let rounded = self.exact(Op::FSub, ty, raised, whole);
        let has_fraction = self.op(Op::FOrdLessThan, bool, &[size, whole]);
        self.op(Op::Select, ty, &[has_fraction, rounded, size])
    }

    /// Lavapipe loses the sign of a double that rounds to zero.
    fn with_sign_of(&mut self, rounded: Id, original: Id) -> Id {
        let (ty, integer, sign) = (self.float_type(Type::B64), self.type_of(Type::B64), self.u64(1 << 63));
        let [rounded, original] = [rounded, original].map(|real| self.op(Op::Bitcast, integer, &[real]));
        let sign = self.op(Op::BitwiseAnd, integer, &[original, sign]);
        let signed = self.op(Op::BitwiseOr, integer, &[rounded, sign]);
        self.op(Op::Bitcast, ty, &[signed])
    }

    pub(super) fn half_toward_zero(&mut self, value: Value) -> Id {
        let (types, exact) = (self.types, self.float(value));
        let nearest = self.round_to_half(exact);
        let rounded = self.widen_half(nearest);
        let sizes = [rounded, exact].map(|real| self.glsl(Glsl::FAbs, types.f32, &[real]));
        let went_up = self.op(Op::FOrdGreaterThan, types.bool, &sizes);
        let below = self.with_constant(Op::ISub, nearest, 1);
        self.op(Op::Select, types.u32, &[went_up, below, nearest])
    }

    pub(super) fn int_to_real(&mut self, signed: bool, to: Float, value: Value) -> Made {
        let (ty, bits) = (self.float_type(to.ty()), self.bits(value));
        let real = self.op(if signed { Op::ConvertSToF } else { Op::ConvertUToF }, ty, &[bits]);
        self.convert(real, to, to)
    }

    /// A host's conversion is undefined outside the integer's range, so the operand is kept inside it.
    pub(super) fn real_to_int(&mut self, signed: bool, from: Float, value: Value) -> Id {
        let (types, ty, real) = (self.types, self.float_type(from.ty()), self.real(from, value));
        let (least, most) = if signed { (f64::from(i32::MIN), i32::MAX as u32) } else { (0.0, u32::MAX) };
        let [least, limit, zero] = [least, f64::from(most) + 1.0, 0.0].map(|number| self.number(from, number));
        let (fits, raised) =
            (self.op(Op::FOrdLessThan, types.bool, &[real, limit]), self.glsl(Glsl::FMax, ty, &[real, least]));
        let safe = self.op(Op::Select, ty, &[fits, raised, zero]);
        let integer = self.op(if signed { Op::ConvertFToS } else { Op::ConvertFToU }, types.u32, &[safe]);
        let (too_large, most) = (self.op(Op::FOrdGreaterThanEqual, types.bool, &[real, limit]), self.u32(most));
        self.op(Op::Select, types.u32, &[too_large, most, integer])
    }

    /// Whether the current instruction's result is only ever taken for a number, so that a host
    /// may flush it or change its NaN.
    fn only_feeds_arithmetic(&self, format: Float) -> bool {
        format != Float::F16 && !self.bits_matter[self.current.index()]
    }

    fn change_sign(&mut self, op: FloatOp, format: Float, value: Value) -> Id {
        let (ty, mut bits) = (self.type_of(format.ty()), self.bits(value));
        let sign: u64 = match format {
            Float::F16 => 1 << 15,
            Float::F32 | Float::F32Flush => 1 << 31,
            Float::F64 => 1 << 63,
        };
        if format == Float::F16 {
            bits = self.with_constant(Op::BitwiseAnd, bits, 0xffff);
        }
        let (op, operand) = if op == FloatOp::Neg { (Op::BitwiseXor, sign) } else { (Op::BitwiseAnd, sign - 1) };
        let operand = if format == Float::F64 { self.u64(operand) } else { self.u32(operand as u32) };
        self.op(op, ty, &[bits, operand])
    }

    fn number(&mut self, format: Float, number: f64) -> Id {
        if format != Float::F64 {
            return self.f32(number as f32);
        }
        let (ty, bits) = (self.float_type(Type::B64), number.to_bits());
        self.constant(Op::Constant, ty, &[bits as u32, (bits >> 32) as u32])
    }

    /// An operation that the host may not fuse or reorder.
    fn exact(&mut self, op: Op, ty: Id, a: Id, b: Id) -> Id {
        let result = self.op(op, ty, &[a, b]);
        self.decorate(result, Decoration::NoContraction, &[]);
        result
    }

    fn widen_half(&mut self, bits: Id) -> Id {
        let single = self.types.f32;
        let pair = self.vector(single, 2);
        let both = self.glsl(Glsl::UnpackHalf2x16, pair, &[bits]);
        self.op(Op::CompositeExtract, single, &[both, 0])
    }

    /// Some hosts' PackHalf2x16 rounds toward zero, but a conversion rounds to nearest.
    fn round_to_half(&mut self, real: Id) -> Id {
        self.capability(Capability::Float16);
        let (word, half) = (self.types.u32, self.ty(Op::TypeFloat, &[16]));
        let (pair, zero) = (self.vector(half, 2), self.constant(Op::Constant, half, &[0]));
        let rounded = self.op(Op::FConvert, half, &[real]);
        let both = self.op(Op::CompositeConstruct, pair, &[rounded, zero]);
        self.op(Op::Bitcast, word, &[both])
    }

    fn fused(&mut self, format: Float, operands: [Id; 3]) -> Id {
        let (ty, capabilities) = (self.float_type(format.ty()), self.options.capabilities);
        // The product of two halves is exact in single precision, fused or not.
        // A picture does not show the second rounding of a single, and its shaders are mostly these.
        let emulates = capabilities.software && (format == Float::F64 || self.config.workgroup().is_some());
        if !(emulates && capabilities.float64) || format == Float::F16 {
            let result = self.glsl(Glsl::Fma, ty, &operands);
            self.decorate(result, Decoration::NoContraction, &[]);
            return result;
        }
        if format == Float::F64 {
            return self.fused_doubles(operands);
        }
        let double = self.float_type(Type::B64);
        let [a, b, c] = operands.map(|operand| self.op(Op::FConvert, double, &[operand]));
        let product = self.exact(Op::FMul, double, a, b);
        let sum = self.odd_sum(product, c);
        self.op(Op::FConvert, ty, &[sum])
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
    fn odd_sum(&mut self, product: Id, c: Id) -> Id {
        let (ty, integer, bool) = (self.float_type(Type::B64), self.type_of(Type::B64), self.types.bool);
        let mut op = |op, a, b| self.exact(op, ty, a, b);
        let sum = op(Op::FAdd, product, c);
        let lost = [[product, c], [c, product]].map(|[x, y]| {
            let kept = op(Op::FSub, sum, x);
            op(Op::FSub, y, kept)
        });
        let lost = op(Op::FAdd, lost[0], lost[1]);
        let outward = op(Op::FMul, lost, sum);
        let (zero, one, bits) = (self.number(Float::F64, 0.0), self.u64(1), self.op(Op::Bitcast, integer, &[sum]));
        let [too_large, inexact] = [Op::FOrdLessThan, Op::FOrdNotEqual].map(|op| self.op(op, bool, &[outward, zero]));
        let below = self.op(Op::ISub, integer, &[bits, one]);
        let truncated = self.op(Op::Select, integer, &[too_large, below, bits]);
        let odd = self.op(Op::BitwiseOr, integer, &[truncated, one]);
        let result = self.op(Op::Select, integer, &[inexact, odd, bits]);
        self.op(Op::Bitcast, ty, &[result])
    }

    fn extreme(&mut self, least: bool, format: Float, a: Id, b: Id) -> Id {
        let (ty, bool) = (self.float_type(format.ty()), self.types.bool);
        let result = self.glsl(if least { Glsl::NMin } else { Glsl::NMax }, ty, &[a, b]);
        if !self.options.capabilities.software {
            return result;
        }
        // A CPU's instruction does not tell the two zeros apart.
        let integer = self.type_of(format.ty());
        let bits = [a, b].map(|real| self.op(Op::Bitcast, integer, &[real]));
        let merged = self.op(if least { Op::BitwiseOr } else { Op::BitwiseAnd }, integer, &bits);
        let (equal, merged) = (self.op(Op::FOrdEqual, bool, &[a, b]), self.op(Op::Bitcast, ty, &[merged]));
        self.op(Op::Select, ty, &[equal, merged, result])
    }

    /// Multiplies by three powers of two that are each normal, the largest scaling last so that a
    /// denormal result is rounded once.
    fn scale(&mut self, format: Float, mut real: Id, exponent: Value) -> Id {
        let (ty, word) = (self.float_type(format.ty()), self.types.u32);
        let bias = if format == Float::F64 { 1023 } else { 127 };
        if let Some(exponent) =
            self.function.constant(exponent).map(|bits| bits as i32).filter(|n| n.unsigned_abs() < bias)
        {
            let power = self.number(format, 2f64.powi(exponent));
            return self.exact(Op::FMul, ty, real, power);
        }
        let (mut rest, least, most) = (self.bits(exponent), self.u32(1u32.wrapping_sub(bias)), self.u32(bias));
        let steps = [(); 3].map(|()| {
            let step = self.glsl(Glsl::SClamp, word, &[rest, least, most]);
            rest = self.op(Op::ISub, word, &[rest, step]);
            step
        });
        for step in steps.into_iter().rev() {
            let biased = self.with_constant(Op::IAdd, step, bias);
            let mut bits = self.with_constant(Op::ShiftLeftLogical, biased, if format == Float::F64 { 20 } else { 23 });
            if format == Float::F64 {
                let zero = self.u32(0);
                bits = self.pack([zero, bits]);
            }
            let power = self.op(Op::Bitcast, ty, &[bits]);
            real = self.exact(Op::FMul, ty, real, power);
        }
        real
    }
}

/// For each value, whether anything but floating-point arithmetic uses it.
pub(super) fn bits_matter(function: &crate::ir::Function) -> Vec<bool> {
    use ir::Op;
    let mut matter = vec![false; function.value_count()];
    function.values().rev().for_each(|value| {
        let passes_bits = match function.op(value) {
            Op::Alu(Alu::Float(FloatOp::Neg | FloatOp::Abs, _)) => matter[value.index()],
            Op::Alu(Alu::Float(..) | Alu::Convert { .. } | Alu::ToInt { .. } | Alu::HalfTowardZero) => false,
            _ => true,
        };
        function.args(value).iter().for_each(|arg| matter[arg.index()] |= passes_bits);
    });
    matter
}
