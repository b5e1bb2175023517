//! Floating-point arithmetic. Halves are worked on in single precision, and rounded afterwards.

use rspirv::spirv::{Capability, Decoration, GlslStd450Op as Glsl, Op};

use super::emitter::Made;
use super::{Emitter, Id};
use crate::ir::{self, Alu, Float, FloatOp, Type, Value};

fn sign_bit(format: Float) -> u64 {
    match format {
        Float::F16 => 1 << 15,
        Float::F32 | Float::F32Flush => 1 << 31,
        Float::F64 => 1 << 63,
    }
}

impl Emitter<'_> {
    /// A value as an `f32`, or as an `f64` if that is its format.
    pub(super) fn real(&mut self, format: Float, value: Value) -> Id {
        if format == Float::F16 {
            let bits = self.bits(value);
            return self.widen_half(bits);
        }
        let real = self.float(value);
        if self.options.capabilities.software { self.flushed_operand(format, value, real) } else { real }
    }

    /// Rounds a [`Self::real`] of the format `from` to the format `to`.
    pub(super) fn convert(&mut self, mut real: Id, from: Float, to: Float) -> Made {
        if from.ty() != to.ty() {
            let ty = self.float_type(to.ty());
            real = self.op(Op::FConvert, ty, &[real]);
            real = if self.options.capabilities.software { self.flush(to, real) } else { real };
        }
        if to == Float::F16 { Made::Bits(self.round_to_half(real)) } else { Made::Float(real) }
    }

    pub(super) fn float_arithmetic(&mut self, op: FloatOp, format: Float, args: &[Value]) -> Made {
        if matches!(op, FloatOp::Neg | FloatOp::Abs) && !self.only_feeds_arithmetic(format) {
            return Made::Bits(self.change_sign(op, format, args[0]));
        }
        let is_widened =
            self.needs_doubles(format) && !matches!(op, FloatOp::Exp2 | FloatOp::Log2 | FloatOp::Sin | FloatOp::Cos);
        let format = if is_widened { Float::F64 } else { format };
        let (mut reals, software) = ([0; 3], self.options.capabilities.software);
        let is_product_or_sum = matches!(op, FloatOp::Add | FloatOp::Mul | FloatOp::Fma);
        for (real, &arg) in reals.iter_mut().zip(if op == FloatOp::Ldexp { &args[..1] } else { args }) {
            let hides = software && is_product_or_sum && self.function.constant(arg) == Some(0);
            *real = match (hides, is_widened) {
                (true, _) => self.hidden_zero(format),
                (_, true) => self.widen_single(arg),
                _ => self.real(format, arg),
            };
            if !software && matches!(op, FloatOp::Floor | FloatOp::Ceil) {
                *real = self.flushed_operand(format, arg, *real);
            }
        }
        let ([a, b, c], ty, bool) = (reals, self.float_type(format.ty()), self.types.bool);
        let mut result = match op {
            FloatOp::Eq => return Made::Bits(self.op(Op::FOrdEqual, bool, &[a, b])),
            FloatOp::Lt | FloatOp::Le => {
                let compare = if op == FloatOp::Lt { Op::FOrdLessThan } else { Op::FOrdLessThanEqual };
                let holds = self.op(compare, bool, &[a, b]);
                return Made::Bits(if software { holds } else { self.unless_nan(holds, [args[0], args[1]]) });
            }
            FloatOp::IsNan => return Made::Bits(self.op(Op::IsNan, bool, &[a])),
            FloatOp::Neg => self.op(Op::FNegate, ty, &[a]),
            FloatOp::Abs => self.glsl(Glsl::FAbs, ty, &[a]),
            FloatOp::Add => self.exact(Op::FAdd, ty, a, b),
            FloatOp::Mul => self.exact(Op::FMul, ty, a, b),
            FloatOp::Div => self.exact(Op::FDiv, ty, a, b),
            FloatOp::Fma if is_widened => {
                let product = self.exact(Op::FMul, ty, a, b);
                self.odd_sum(product, c)
            }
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
            // NVIDIA takes a NaN whose high half has no fraction for infinity.
            FloatOp::Rsq if format == Float::F64 => {
                let (is_nan, root) = (self.op(Op::IsNan, bool, &[a]), self.glsl(Glsl::InverseSqrt, ty, &[a]));
                self.op(Op::Select, ty, &[is_nan, a, root])
            }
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
        let may_be_denormal = match op {
            FloatOp::Min | FloatOp::Max => !software,
            FloatOp::Div | FloatOp::Rcp | FloatOp::Exp2 | FloatOp::Ldexp => software,
            _ => software && is_product_or_sum,
        };
        if may_be_denormal {
            result = self.flush(format, result);
        } else if software && format == Float::F64 && matches!(op, FloatOp::Trunc | FloatOp::RoundEven) {
            result = self.with_sign_of(result, a);
        }
        if is_widened { Made::Bits(self.narrow_double(result)) } else { self.convert(result, format, format) }
    }

    /// NVIDIA takes `low < high` for true, NaN or not, where one is a constant and the other's sign would decide it.
    fn unless_nan(&mut self, holds: Id, [low, high]: [Value; 2]) -> Id {
        let function = self.function;
        let unary = |value| match function.op(value) {
            ir::Op::Alu(Alu::Float(op, format)) => Some((op, format, function.args(value)[0])),
            _ => None,
        };
        // Whether a constant is zero, or has the sign that `sign` gives.
        let is_beyond = |value, format, sign| {
            let bit = sign_bit(format);
            function.constant(value).is_some_and(|bits| bits >> bit.ilog2() == sign || bits & !bit == 0)
        };
        let (unsigned, constant, sign) = match unary(low) {
            Some((FloatOp::Neg, _, negated)) => (negated, high, 0),
            _ => (high, low, 1),
        };
        match unary(unsigned) {
            Some((FloatOp::Abs | FloatOp::Exp2, format, source)) if is_beyond(constant, format, sign) => {
                let (bool, real) = (self.types.bool, self.real(format, source));
                let is_number = self.op(Op::FOrdEqual, bool, &[real, real]);
                self.op(Op::LogicalAnd, bool, &[holds, is_number])
            }
            _ => holds,
        }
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
        format != Float::F16
            && !self.needs_doubles(format)
            && !self.bits_matter.get_or_init(|| bits_matter(self.function))[self.current.index()]
    }

    fn change_sign(&mut self, op: FloatOp, format: Float, value: Value) -> Id {
        let (ty, mut bits) = (self.type_of(format.ty()), self.bits(value));
        let sign = sign_bit(format);
        if format == Float::F16 {
            bits = self.with_constant(Op::BitwiseAnd, bits, 0xffff);
        }
        let (op, operand) = if op == FloatOp::Neg { (Op::BitwiseXor, sign) } else { (Op::BitwiseAnd, sign - 1) };
        let operand = if format == Float::F64 { self.u64(operand) } else { self.u32(operand as u32) };
        self.op(op, ty, &[bits, operand])
    }

    pub(super) fn number(&mut self, format: Float, number: f64) -> Id {
        if format != Float::F64 {
            return self.f32(number as f32);
        }
        let (ty, bits) = (self.float_type(Type::B64), number.to_bits());
        self.constant(Op::Constant, ty, &[bits as u32, (bits >> 32) as u32])
    }

    /// An operation that the host may not fuse or reorder.
    pub(super) fn exact(&mut self, op: Op, ty: Id, a: Id, b: Id) -> Id {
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
        let bits = self.op(Op::Bitcast, word, &[both]);
        if self.options.capabilities.software || self.config.workgroup().is_none() {
            return bits;
        }
        // This keeps NVIDIA from dropping the rounding when the half is widened again.
        let zero = self.hidden_zero_bits();
        self.op(Op::BitwiseOr, word, &[bits, zero])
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
fn bits_matter(function: &crate::ir::Function) -> Vec<bool> {
    use ir::Op;
    let mut matter = vec![false; function.value_count()];
    function.values().rev().for_each(|value| {
        let passes_bits = match function.op(value) {
            Op::Alu(Alu::Float(FloatOp::Neg | FloatOp::Abs, _)) => matter[value.index()],
            Op::Alu(Alu::Float(..) | Alu::Convert { .. } | Alu::ToInt { .. } | Alu::CutToHalf) => false,
            _ => true,
        };
        function.args(value).iter().for_each(|arg| matter[arg.index()] |= passes_bits);
    });
    matter
}
