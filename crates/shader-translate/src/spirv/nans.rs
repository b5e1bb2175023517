//! NaNs, on drivers that lose them or their bits.

use rspirv::spirv::Op;

use super::emitter::{Emitter, Made};
use super::float::sign_bit;
use super::module::Id;
use crate::ir::{self, Alu, Float, FloatOp, Function, Value};
use crate::quirks::Quirks;

/// The bit that makes a single's NaN quiet.
const QUIET: u32 = 1 << 22;
/// The NaN that compilers write, and the one that AMD's arithmetic makes from numbers, as in 0 × ∞.
const USUAL_NAN: u32 = 0x7fc0_0000;
const INVALID_NAN: u32 = 0xffc0_0000;

impl Emitter<'_> {
    /// `holds`, which says that `low < high`, put right for [`Quirks::COMPARES_NANS_BY_SIGN`].
    pub(super) fn unless_nan(&mut self, holds: Id, [low, high]: [Value; 2]) -> Id {
        if !self.has(Quirks::COMPARES_NANS_BY_SIGN) {
            return holds;
        }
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

    /// The result of the current instruction, where a NaN is its first operand that is one, made quiet.
    ///
    /// An operand that earlier arithmetic has made has lost its bits already, and counts as the usual NaN.
    pub(super) fn with_operands_nan(&mut self, result: Made) -> Made {
        let (function, types, value) = (self.function, self.types, self.current);
        if !makes_nans(function, value) || !self.nans_show.get_or_init(|| nans_show(function))[value.index()] {
            return result;
        }
        let mut nan = self.u32(INVALID_NAN);
        for &operand in function.args(value).iter().rev() {
            if function.constant(operand).is_some_and(|bits| !f32::from_bits(bits as u32).is_nan()) {
                continue;
            }
            let quiet = if makes_nans(function, operand) {
                self.u32(USUAL_NAN)
            } else {
                let bits = self.bits(operand);
                self.with_constant(Op::BitwiseOr, bits, QUIET)
            };
            let real = self.float(operand);
            let is_nan = self.op(Op::IsNan, types.bool, &[real]);
            nan = self.op(Op::Select, types.u32, &[is_nan, quiet, nan]);
        }
        let (bits, real) = match result {
            Made::Bits(bits) => (bits, self.op(Op::Bitcast, types.f32, &[bits])),
            Made::Float(real) => (self.op(Op::Bitcast, types.u32, &[real]), real),
        };
        let is_nan = self.op(Op::IsNan, types.bool, &[real]);
        Made::Bits(self.op(Op::Select, types.u32, &[is_nan, nan, bits]))
    }
}

/// Whether a value is the result of arithmetic on singles that hands a NaN on.
fn makes_nans(function: &Function, value: Value) -> bool {
    use FloatOp::{Abs, Eq, IsNan, Ldexp, Le, Lt, Neg, Saturate};
    match function.op(value) {
        ir::Op::Alu(Alu::Float(Neg | Abs | Saturate | Ldexp | Eq | Lt | Le | IsNan, _)) => false,
        op => matches!(op, ir::Op::Alu(Alu::Float(_, Float::F32 | Float::F32Flush))),
    }
}

/// For each value, whether it is stored or taken for an integer.
///
/// What a loop hands to the code after it is left out, or every round of a sum would pay for its last.
fn nans_show(function: &Function) -> Vec<bool> {
    let in_loop = function.blocks_in_loops();
    let mut shows = vec![false; function.value_count()];
    for value in function.values().rev() {
        let block = function.block_of(value);
        let shows_operands = match function.op(value) {
            ir::Op::Phi if function.is_loop_header(block) => false,
            ir::Op::Phi | ir::Op::Alu(Alu::Select | Alu::Float(FloatOp::Neg | FloatOp::Abs, _)) => shows[value.index()],
            ir::Op::Alu(Alu::Float(..) | Alu::Convert { .. } | Alu::ToInt { .. } | Alu::CutToHalf) => false,
            ir::Op::Stage(_) => false,
            op @ ir::Op::Image(_) => op.effect() == ir::Effect::Writes,
            _ => true,
        };
        if shows_operands {
            for &operand in function.args(value) {
                shows[operand.index()] |= in_loop[block.index()] || !in_loop[function.block_of(operand).index()];
            }
        }
    }
    shows
}
