//! Floating-point arithmetic. Halves are worked on in single precision, and rounded afterwards.

use rspirv::spirv::{Decoration, GlslStd450Op as Glsl, Op};

use super::controls::Denormals;
use super::emitter::{Emitter, Made};
use super::module::Id;
use crate::ir::{self, Alu, Float, FloatOp, Type, Value};
use crate::quirks::Quirks;

pub(super) fn sign_bit(format: Float) -> u64 {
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
        if self.denormals.reach_arithmetic() { self.flushed_operand(format, value, real) } else { real }
    }

    /// Rounds a [`Self::real`] of the format `from` to the format `to`.
    pub(super) fn convert(&mut self, mut real: Id, from: Float, to: Float) -> Made {
        if from.ty() != to.ty() {
            let ty = self.float_type(to.ty());
            real = self.op(Op::FConvert, ty, &[real]);
            real = if self.denormals.reach_arithmetic() { self.flush(to, real) } else { real };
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
        let (mut reals, flushes_in_arithmetic) = ([0; 3], self.denormals == Denormals::FlushedInArithmetic);
        let is_product_or_sum = matches!(op, FloatOp::Add | FloatOp::Mul | FloatOp::Fma);
        for (real, &arg) in reals.iter_mut().zip(if op == FloatOp::Ldexp { &args[..1] } else { args }) {
            let hides = self.has(Quirks::FOLDS_ZEROS) && is_product_or_sum && self.function.constant(arg) == Some(0);
            *real = match (hides, is_widened) {
                (true, _) => self.hidden_zero(format),
                (_, true) => self.widen_single(arg),
                _ => self.real(format, arg),
            };
            if flushes_in_arithmetic && matches!(op, FloatOp::Floor | FloatOp::Ceil) {
                *real = self.flushed_operand(format, arg, *real);
            }
        }
        let ([a, b, c], ty, bool) = (reals, self.float_type(format.ty()), self.types.bool);
        let mut result = match op {
            FloatOp::Eq => return Made::Bits(self.op(Op::FOrdEqual, bool, &[a, b])),
            FloatOp::Lt | FloatOp::Le => {
                let compare = if op == FloatOp::Lt { Op::FOrdLessThan } else { Op::FOrdLessThanEqual };
                let holds = self.op(compare, bool, &[a, b]);
                return Made::Bits(self.unless_nan(holds, [args[0], args[1]]));
            }
            FloatOp::IsNan => return Made::Bits(self.op(Op::IsNan, bool, &[a])),
            FloatOp::Neg => self.op(Op::FNegate, ty, &[a]),
            FloatOp::Abs => self.glsl(Glsl::FAbs, ty, &[a]),
            FloatOp::Add => self.exact(Op::FAdd, ty, a, b),
            FloatOp::Mul => self.exact(Op::FMul, ty, a, b),
            FloatOp::Div => self.exact(Op::FDiv, ty, a, b),
            FloatOp::Fma if is_widened => {
                let product = self.exact(Op::FMul, ty, a, b);
                self.odd_sum(Float::F64, product, c)
            }
            FloatOp::Fma if format == Float::F16 => return Made::Bits(self.fused_halves([a, b, c])),
            FloatOp::Fma => self.fused(format, [a, b, c]),
            FloatOp::Min | FloatOp::Max => self.extreme(op == FloatOp::Min, format, a, b),
            FloatOp::Saturate if !self.has(Quirks::CONFUSES_ZEROS) => {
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
            FloatOp::RoundEven if self.has(Quirks::MISROUNDS_DOUBLES) && format == Float::F64 => self.round_double(a),
            FloatOp::RoundEven => self.glsl(Glsl::RoundEven, ty, &[a]),
            FloatOp::Rcp => {
                let one = self.number(format, 1.0);
                self.exact(Op::FDiv, ty, one, a)
            }
            FloatOp::Sqrt => self.glsl(Glsl::Sqrt, ty, &[a]),
            FloatOp::Rsq if format == Float::F64 && self.has(Quirks::MISSES_LOW_NANS) => {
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
            // Arithmetic that takes the result flushes it then.
            FloatOp::Min | FloatOp::Max => flushes_in_arithmetic && !self.only_feeds_arithmetic(format),
            FloatOp::Div | FloatOp::Rcp | FloatOp::Exp2 | FloatOp::Ldexp => self.denormals.reach_arithmetic(),
            _ => is_product_or_sum && self.denormals.reach_arithmetic(),
        };
        if may_be_denormal {
            result = self.flush(format, result);
        } else if self.has(Quirks::MISROUNDS_DOUBLES)
            && format == Float::F64
            && matches!(op, FloatOp::Trunc | FloatOp::RoundEven)
        {
            result = self.with_sign_of(result, a);
        }
        let made =
            if is_widened { Made::Bits(self.narrow_double(result)) } else { self.convert(result, format, format) };
        if self.has(Quirks::CANONICAL_NANS) { self.with_operands_nan(made) } else { made }
    }

    /// A whole number close to a single. A GPU rounds in the same slow unit that does sines, but
    /// adding and taking away 1.5 × 2²³ rounds too.
    fn whole_turns(&mut self, turns: Id) -> Id {
        let (ty, bias) = (self.types.f32, self.f32(12_582_912.0));

        let raised = self.exact(Op::FAdd, ty, turns, bias);
        self.exact(Op::FSub, ty, raised, bias)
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
    // A loop's phi stands before the value that comes round to it.
    function.all_phis().flat_map(|phi| function.args(phi)).for_each(|arg| matter[arg.index()] = true);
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
