//! The hardware's atomics, from the few that hosts have.

use super::MaskedAddress;
use crate::ir::{self, Alu, Builder, Float, FloatOp, Type, Value};
use crate::isa::Atomic;

/// Applies `op` at `place` and gives the old value. `data` are its two operands, in [`Atomic`]'s terms.
pub(super) fn emit(b: &mut Builder, place: MaskedAddress, op: Atomic, data: [Value; 2]) -> Value {
    perform(b, op, place.mask, data, |b, op, mask, operands| b.atomic(place.space, op, place.address, mask, operands))
}

/// Makes `op` from the IR's atomics, which `once` emits from a mask and operands.
///
/// Where none is the same, it compares and swaps until every lane has succeeded. The first guess is
/// zero, which is also what an address out of range gives.
pub(crate) fn perform(
    b: &mut Builder,
    op: Atomic,
    mask: Value,
    [x, y]: [Value; 2],
    mut once: impl FnMut(&mut Builder, ir::Atomic, Value, &[Value]) -> Value,
) -> Value {
    let ty = b.ty(x);
    match (op, native(op)) {
        (_, Some(op)) => once(b, op, mask, &[x]),
        (Atomic::CompareSwap, _) => once(b, ir::Atomic::CompareSwap, mask, &[x, y]),
        (Atomic::Inc | Atomic::Dec, _) if b.constant(x) == Some(ty.ones()) => {
            let step = b.bits(ty, if op == Atomic::Inc { 1 } else { u64::MAX });
            once(b, ir::Atomic::Add, mask, &[step])
        }
        _ => swap_until_done(b, ty, mask, |b, old| apply(b, op, old, x, y), once),
    }
}

/// Adds a single, in the format that MODE gives LDS, and gives the old value.
pub(super) fn add_singles(b: &mut Builder, place: MaskedAddress, format: Float, addend: Value) -> Value {
    let once = |b: &mut Builder, op, mask, operands: &[Value]| b.atomic(place.space, op, place.address, mask, operands);
    swap_until_done(b, Type::B32, place.mask, |b, old| float_sum(b, format, old, addend), once)
}

fn swap_until_done(
    b: &mut Builder,
    ty: Type,
    mask: Value,
    new: impl FnOnce(&mut Builder, Value) -> Value,
    once: impl FnOnce(&mut Builder, ir::Atomic, Value, &[Value]) -> Value,
) -> Value {
    let zero = b.bits(ty, 0);
    let [old, _] = b.repeat([zero, mask], |b, [guess, pending]| {
        let new = new(b, guess);
        let found = once(b, ir::Atomic::CompareSwap, pending, &[new, guess]);
        let missed = b.ne(found, guess);
        let (old, pending) = (b.select(pending, found, guess), b.and(pending, missed));
        ([old, pending], b.any(pending))
    });
    old
}

/// The bits of a float, taken apart with integers, which no host flushes or makes quiet.
struct FloatBits {
    bits: Value,
    is_nan: Value,
    signals: Value,
    quieted: Value,
    /// An integer that is ordered as the numbers are, with -0 below +0.
    rank: Value,
}

impl FloatBits {
    fn of(b: &mut Builder, bits: Value) -> Self {
        let ty = b.ty(bits);
        let (infinity, quiet) = if ty == Type::B64 {
            (f64::INFINITY.to_bits(), 1 << 51)
        } else {
            (f32::INFINITY.to_bits().into(), 1 << 22)
        };
        let [infinity, quiet, unsigned] = [infinity, quiet, ty.ones() >> 1].map(|constant| b.bits(ty, constant));
        let (size, quieted, sign) =
            (b.and(bits, unsigned), b.or(bits, quiet), b.sar_imm(bits, ty.ones().count_ones() - 1));
        let (is_nan, changes, flipped) = (b.ult(infinity, size), b.ne(bits, quieted), b.and(sign, unsigned));
        Self { bits, is_nan, signals: b.and(is_nan, changes), quieted, rank: b.xor(bits, flipped) }
    }
}

/// A float minimum or maximum. A signalling NaN wins and comes out quiet; a quiet one loses to any number.
fn float_extreme(b: &mut Builder, least: bool, old: Value, data: Value) -> Value {
    let [old, data] = [old, data].map(|bits| FloatBits::of(b, bits));
    let is_better = if least { b.slt(data.rank, old.rank) } else { b.slt(old.rank, data.rank) };
    let replaces = b.or(is_better, old.is_nan);
    let number = b.select(replaces, data.bits, old.bits);
    let result = b.select(data.is_nan, old.bits, number);
    let result = b.select(data.signals, data.quieted, result);
    b.select(old.signals, old.quieted, result)
}

/// A float sum. A NaN is handed on and made quiet, memory's before the data's.
fn float_sum(b: &mut Builder, format: Float, old: Value, data: Value) -> Value {
    let sum = b.float(FloatOp::Add, format, &[old, data]);
    [data, old].into_iter().fold(sum, |result, bits| {
        let operand = FloatBits::of(b, bits);
        b.select(operand.is_nan, operand.quieted, result)
    })
}

/// The IR's atomic of one operand that is the same as `op`, if there is one.
fn native(op: Atomic) -> Option<ir::Atomic> {
    Some(match op {
        Atomic::Swap => ir::Atomic::Swap,
        Atomic::Add => ir::Atomic::Add,
        Atomic::Sub => ir::Atomic::Sub,
        Atomic::SMin => ir::Atomic::SMin,
        Atomic::UMin => ir::Atomic::UMin,
        Atomic::SMax => ir::Atomic::SMax,
        Atomic::UMax => ir::Atomic::UMax,
        Atomic::And => ir::Atomic::And,
        Atomic::Or => ir::Atomic::Or,
        Atomic::Xor => ir::Atomic::Xor,
        _ => return None,
    })
}

/// What `op` stores over `old`. `x` and `y` are its data, in [`Atomic`]'s terms.
fn apply(b: &mut Builder, op: Atomic, old: Value, x: Value, y: Value) -> Value {
    let ty = b.ty(old);
    let format = if ty == Type::B64 { Float::F64 } else { Float::F32 };
    let (condition, then, otherwise) = match op {
        Atomic::Swap => return x,
        Atomic::Add => return b.add(old, x),
        Atomic::Sub => return b.sub(old, x),
        Atomic::ReverseSub => return b.sub(x, old),
        Atomic::SMin => return b.smin(old, x),
        Atomic::UMin => return b.umin(old, x),
        Atomic::SMax => return b.smax(old, x),
        Atomic::UMax => return b.umax(old, x),
        Atomic::And => return b.and(old, x),
        Atomic::Or => return b.or(old, x),
        Atomic::Xor => return b.xor(old, x),
        Atomic::FMin | Atomic::FMax => return float_extreme(b, op == Atomic::FMin, old, x),
        Atomic::FAdd => return float_sum(b, format, old, x),
        Atomic::MaskOr => {
            let cleared = b.not(x);
            let kept = b.and(old, cleared);
            return b.or(kept, y);
        }
        Atomic::CompareSwap => (b.eq(old, y), x, old),
        Atomic::FCompareSwap => (b.float(FloatOp::Eq, format, &[old, y]), x, old),
        Atomic::ClampedSub => (b.ult(old, x), b.bits(ty, 0), b.sub(old, x)),
        Atomic::Wrap => (b.ult(old, x), b.add(old, y), b.sub(old, x)),
        Atomic::Inc => (b.ult(old, x), b.add_imm(old, 1), b.bits(ty, 0)),
        Atomic::Dec => {
            let ones = b.bits(ty, u64::MAX);
            let less = b.alu(Alu::Add, &[old, ones]);
            (b.ult(less, x), less, x)
        }
    };
    b.select(condition, then, otherwise)
}
