//! Integer operations that the scalar and vector units share, on B32 and B64 alike.

use super::operand::holder;
use crate::ir::{self, Alu, Builder, Value};
use crate::isa::Type;
use crate::isa::operation::{BitOp, Logic};

/// `op` of `x` and `y`, where `ty` is the wider of the operands' and the result's types.
///
/// A 16-bit operand comes extended to 32 bits, and the result's high half is then anything.
pub(super) fn compute(b: &mut Builder, op: BitOp, ty: Type, x: Value, y: Value) -> Value {
    let pick = |unsigned, signed| if ty.is_signed() { signed } else { unsigned };
    match op {
        BitOp::Not => b.not(x),
        BitOp::Logic(function) => logic(b, function, x, y),
        BitOp::ShiftLeft | BitOp::ShiftRight => {
            let amount = if ty.bits() == 16 { b.and_imm(y, 15) } else { y };
            b.alu(if op == BitOp::ShiftLeft { Alu::Shl } else { pick(Alu::Shr, Alu::Sar) }, &[x, amount])
        }
        BitOp::Min => b.alu(pick(Alu::UMin, Alu::SMin), &[x, y]),
        BitOp::Max => b.alu(pick(Alu::UMax, Alu::SMax), &[x, y]),
        BitOp::MulLow => b.mul(x, y),
        BitOp::MulHigh => b.alu(pick(Alu::MulHiU, Alu::MulHiS), &[x, y]),
        BitOp::FieldMask => {
            let ones = low_ones(b, holder(ty), x);
            b.shl(ones, y)
        }
        BitOp::Reverse if ty.bits() == 64 => {
            let [low, high] = halves(b, x).map(|half| b.alu(Alu::BitReverse, &[half]));
            b.pack(high, low)
        }
        BitOp::Reverse => b.alu(Alu::BitReverse, &[x]),
        BitOp::FirstOne => first_of_halves(b, x, false, |b, half| b.alu(Alu::FindLsb, &[half])),
        BitOp::LeadingBits => {
            let differing = if ty.is_signed() { ir!(b, xor(x, sar_imm(x, { ty.bits() - 1 }))) } else { x };
            first_of_halves(b, differing, true, |b, half| {
                let highest = b.alu(Alu::FindMsb, &[half]);
                ir!(b, select(eq_imm(half, 0), highest, sub(u32(31), highest)))
            })
        }
    }
}

pub(super) fn logic(b: &mut Builder, function: Logic, x: Value, y: Value) -> Value {
    match function {
        Logic::And => b.and(x, y),
        Logic::Or => b.or(x, y),
        Logic::Xor => b.xor(x, y),
        Logic::Nand => ir!(b, not(and(x, y))),
        Logic::Nor => ir!(b, not(or(x, y))),
        Logic::Xnor => ir!(b, not(xor(x, y))),
        Logic::AndNot1 => ir!(b, and(not(x), y)),
        Logic::AndNot2 => ir!(b, and(x, not(y))),
        Logic::OrNot1 => ir!(b, or(not(x), y)),
        Logic::OrNot2 => ir!(b, or(x, not(y))),
    }
}

fn halves(b: &mut Builder, x: Value) -> [Value; 2] {
    [b.lo(x), b.hi(x)]
}

/// Searches a B32, or each half of a B64 in turn. `find` gives a position, or all ones.
fn first_of_halves(b: &mut Builder, x: Value, from_top: bool, find: fn(&mut Builder, Value) -> Value) -> Value {
    if b.ty(x) == ir::Type::B32 {
        return find(b, x);
    }
    let [low, high] = halves(b, x).map(|half| find(b, half));
    let (first, second) = if from_top { (high, low) } else { (low, high) };
    ir!(b, umin(first, or_imm(second, 32)))
}

pub(super) fn count_ones(b: &mut Builder, x: Value) -> Value {
    if b.ty(x) == ir::Type::B32 {
        return b.alu(Alu::BitCount, &[x]);
    }
    let [low, high] = halves(b, x).map(|half| count_ones(b, half));
    b.add(low, high)
}

/// `count` ones, modulo the type's width, at the bottom.
fn low_ones(b: &mut Builder, ty: ir::Type, count: Value) -> Value {
    ir!(b, not(shl(bits(ty, { u64::MAX }), count)))
}

/// The field of `x` at `offset`, zero- or sign-extended. Offset and width are modulo `ty`'s width.
pub(super) fn extract(b: &mut Builder, ty: Type, x: Value, offset: Value, width: Value) -> Value {
    let shifted = compute(b, BitOp::ShiftRight, ty, x, offset);
    if !ty.is_signed() {
        let mask = low_ones(b, holder(ty), width);
        return b.and(shifted, mask);
    }
    let (spare, empty) = (ir!(b, sub(u32(0), width)), ir!(b, eq_imm(and_imm(width, { ty.bits() - 1 }), 0)));
    ir!(b, select(empty, bits({ holder(ty) }, 0), sar(shl(shifted, spare), spare)))
}

/// `width` bits of a B32 from bit `offset` on, zero- or sign-extended.
pub(super) fn part(b: &mut Builder, x: Value, offset: u32, width: u32, signed: bool) -> Value {
    if signed { b.signed_field(x, offset, width) } else { b.field(x, offset, width) }
}

/// The low 16 bits of each of two B32, side by side.
pub(super) fn join_halves(b: &mut Builder, low: Value, high: Value) -> Value {
    ir!(b, or(and_imm(low, 0xffff), shl_imm(high, 16)))
}

/// A B32 or B64, taken as signed, limited to a range.
pub(super) fn limit(b: &mut Builder, x: Value, least: i64, most: i64) -> Value {
    let ty = b.ty(x);
    ir!(b, smin(smax(x, bits(ty, { least as u64 })), bits(ty, { most as u64 })))
}

/// The same, to the range of a 16- or 32-bit type.
pub(super) fn saturate(b: &mut Builder, x: Value, ty: Type) -> Value {
    let least = if ty.is_signed() { -1 << (ty.bits() - 1) } else { 0 };
    limit(b, x, least, least + (1 << ty.bits()) - 1)
}

/// `x + y + carry`, or `x - y - carry`, and whether that carries or borrows. Both carries are Bools.
pub(super) fn with_carry(b: &mut Builder, subtract: bool, x: Value, y: Value, carry: Option<Value>) -> (Value, Value) {
    let result = if subtract { b.sub(x, y) } else { b.add(x, y) };
    let out = if subtract { b.ult(x, y) } else { b.ult(result, x) };
    let Some(carry) = carry else { return (result, out) };
    let carry = b.flag(carry);
    let (result, again) = with_carry(b, subtract, result, carry, None);
    (result, b.or(out, again))
}
