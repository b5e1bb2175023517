//! The scalar ALU.

use super::operand::{holder, read, write_scalar};
use super::{bits, compare, control, relative};
use crate::error::Result;
use crate::ir::{self, Builder, Lanes, Value};
use crate::isa::operation::{BitOp, ControlOp, Relation, Relative, ScalarOp as Op};
use crate::isa::{Operand, Scalar, Sgpr, Type};
use crate::lower::Lowerer;

/// Lowers a scalar instruction that control runs through.
pub(crate) fn scalar(cx: &mut Lowerer, scalar: &Scalar) -> Result<()> {
    let Scalar { opcode, dst, src, .. } = *scalar;
    let op = opcode.op;
    // Most instructions of this kind are waits, which need no operand.
    if op == Op::Control(ControlOp::Hint) {
        return Ok(());
    }
    let ty = if opcode.dst.bits() > opcode.src[0].bits() { opcode.dst } else { opcode.src[0] };
    if ty.bits() == cx.wave().lanes() && on_masks(cx, scalar).is_some() {
        return Ok(());
    }
    let x = read(cx, src[0], opcode.src[0]);
    let y = if opcode.src[1] == Type::None { x } else { read(cx, src[1], opcode.src[1]) };
    let old = |cx: &mut Lowerer| read(cx, Operand::Sgpr(dst), opcode.dst);
    let tested = |cx: &mut Lowerer, result| {
        cx.defer_scc((|b, [result, ..]| b.nonzero(result), [result; 3]));
        (result, None)
    };

    let (result, scc) = match op {
        Op::Move => (x, None),
        Op::MoveIf => (ir!(cx, select(scc(), x, { old(cx) })), None),
        Op::Select => (ir!(cx, select(scc(), x, y)), None),
        Op::Bits(op) => {
            let result = bits::compute(cx, op, ty, x, y);
            match op {
                BitOp::Not | BitOp::Logic(_) | BitOp::ShiftLeft | BitOp::ShiftRight => tested(cx, result),
                BitOp::Min => (result, Some(compare::integers(cx, Relation::Less, ty, x, y))),
                BitOp::Max => (result, Some(compare::integers(cx, Relation::Greater, ty, x, y))),
                _ => (result, None),
            }
        }
        Op::Add if ty.is_signed() => {
            let sum = cx.add(x, y);
            cx.defer_scc((|b, [x, y, sum]| subtraction_overflows(b, [sum, y, x]), [x, y, sum]));
            (sum, None)
        }
        Op::Sub if ty.is_signed() => {
            let difference = cx.sub(x, y);
            cx.defer_scc((subtraction_overflows, [x, y, difference]));
            (difference, None)
        }
        Op::Add | Op::Sub | Op::AddCarry | Op::SubBorrow => {
            let carry = matches!(op, Op::AddCarry | Op::SubBorrow).then(|| cx.scc());
            let (result, carry) = bits::with_carry(cx, matches!(op, Op::Sub | Op::SubBorrow), x, y, carry);
            (result, Some(carry))
        }
        Op::ShiftAdd(amount) => {
            let shifted = cx.shl_imm(x, amount.into());
            let (result, carry) = bits::with_carry(cx, false, shifted, y, None);
            (result, Some(ir!(cx, or(carry, nonzero(shr_imm(x, { 32 - u32::from(amount) }))))))
        }
        Op::Abs | Op::AbsDiff => {
            let value = if op == Op::Abs { x } else { cx.sub(x, y) };
            let result = ir!(cx, smax(value, sub(u32(0), value)));
            tested(cx, result)
        }
        Op::Extract => {
            let width = cx.field(y, 16, 7);
            let (field, rest) = (bits::extract(cx, ty, x, y, width), bits::compute(cx, BitOp::ShiftRight, ty, x, y));
            let result = ir!(cx, select(ult_imm(width, { ty.bits() }), field, rest));
            tested(cx, result)
        }
        Op::SignExtend(width) => (cx.signed_field(x, 0, width.into()), None),
        Op::Pack(high) => {
            let [x, y] = [(x, high[0]), (y, high[1])].map(|(value, high)| cx.shr_imm(value, u32::from(high) * 16));
            (bits::join_halves(cx, x, y), None)
        }
        Op::CountOnes | Op::CountZeros => {
            let counted = if op == Op::CountOnes { x } else { cx.not(x) };
            let result = bits::count_ones(cx, counted);
            tested(cx, result)
        }
        Op::FirstZero => {
            let zeros = cx.not(x);
            (bits::compute(cx, BitOp::FirstOne, ty, zeros, y), None)
        }
        Op::SetBit(set) => {
            let (old, bit) = (old(cx), ir!(cx, shl(bits({ holder(ty) }, 1), x)));
            (if set { cx.or(old, bit) } else { ir!(cx, and(old, not(bit))) }, None)
        }
        Op::TestBit(set) => (x, Some(ir!(cx, eq_imm(and_imm(shr(x, y), 1), { set.into() })))),
        Op::Compare(relation) => (x, Some(compare::integers(cx, relation, ty, x, y))),
        Op::WholeQuad => {
            let result = whole_quads(cx, x);
            tested(cx, result)
        }
        Op::QuadMask => {
            let result = quad_mask(cx, x, ty);
            tested(cx, result)
        }
        Op::Replicate => (replicate(cx, x), None),
        Op::SaveExec(function) | Op::WriteExec(function) => {
            let before = read(cx, Operand::Sgpr(Sgpr::EXEC_LO), ty);
            let after = bits::logic(cx, function, x, before);
            write_scalar(cx, Sgpr::EXEC_LO, after);
            tested(cx, after);
            (if op == Op::SaveExec(function) { before } else { after }, None)
        }
        Op::Control(op) => return control::lower(cx, op, scalar),
        Op::MoveRelative(relative) => {
            move_relative(cx, scalar, relative, x);
            return Ok(());
        }
    };
    if opcode.dst != Type::None {
        write_scalar(cx, dst, result);
    }
    if let Some(scc) = scc {
        cx.set_scc(scc);
    }
    Ok(())
}

fn subtraction_overflows(b: &mut Builder, [x, y, difference]: [Value; 3]) -> Value {
    ir!(b, slt(and(xor(x, y), xor(x, difference)), u32(0)))
}

/// Moves or logic as wide as a wave, done lane by lane if a source is a lane mask.
/// Folding would find the same, by way of the mask's bits.
fn on_masks(cx: &mut Lowerer, scalar: &Scalar) -> Option<()> {
    let (op, [x, y]) = (scalar.opcode.op, scalar.src);
    let exec = Operand::Sgpr(Sgpr::EXEC_LO);
    let (function, y) = match op {
        Op::Move => (None, x),
        Op::Bits(BitOp::Logic(function)) => (Some(function), y),
        Op::SaveExec(function) | Op::WriteExec(function) => (Some(function), exec),
        _ => return None,
    };
    [x, y].into_iter().find(|&source| {
        matches!(source, Operand::Sgpr(first) if cx.known_mask(first).is_some_and(|mask| !cx.is_uniform(mask)))
    })?;
    let [x, y] = [x, y].map(|source| read(cx, source, Type::Mask));
    let result = function.map_or(x, |function| bits::logic(cx, function, x, y));
    if function.is_some() {
        cx.defer_scc((|b, [mask, ..]| b.any(mask), [result; 3]));
    }
    if matches!(op, Op::SaveExec(_) | Op::WriteExec(_)) {
        cx.set_exec(result);
    }
    cx.set_mask(scalar.dst, if matches!(op, Op::SaveExec(_)) { y } else { result });
    Some(())
}

/// The lowest bit of each group of four, set if any of the group is.
fn any_of_each_quad(cx: &mut Lowerer, x: Value) -> Value {
    let (ty, pairs) = (cx.ty(x), ir!(cx, or(x, shr_imm(x, 1))));
    ir!(cx, and(or(pairs, shr_imm(pairs, 2)), bits(ty, 0x1111_1111_1111_1111)))
}

fn whole_quads(cx: &mut Lowerer, x: Value) -> Value {
    if cx.ty(x) == cx.wave().mask_type() && cx.constant(x).is_none() {
        let mask = cx.lane_bit(x);
        return ir!(cx, ballot(lanes({ Lanes::QuadAny }, { &[mask] })));
    }
    ir!(cx, mul_imm({ any_of_each_quad(cx, x) }, 15))
}

/// Gathers a bit from each quad, by closing up gaps of twice the size at each step.
fn quad_mask(cx: &mut Lowerer, x: Value, ty: Type) -> Value {
    let steps = [(3, 0x0303_0303_0303_0303), (6, 0x000f_000f_000f_000f), (12, 0x0000_00ff_0000_00ff), (24, 0xffff)];
    let quads = any_of_each_quad(cx, x);
    steps.into_iter().fold(quads, |x, (gap, keep)| ir!(cx, and(or(x, shr_imm(x, gap)), bits({ holder(ty) }, keep))))
}

/// Doubles each bit, by opening gaps of half the size at each step.
fn replicate(cx: &mut Lowerer, x: Value) -> Value {
    let steps = [(8, 0x00ff_00ff), (4, 0x0f0f_0f0f), (2, 0x3333_3333), (1, 0x5555_5555)];
    let [low, high] = [0, 16].map(|offset| {
        let half = cx.field(x, offset, 16);
        let spread = steps.into_iter().fold(half, |x, (gap, keep)| ir!(cx, and_imm(or(x, shl_imm(x, gap)), keep)));
        cx.mul_imm(spread, 3)
    });
    cx.pack(low, high)
}

fn move_relative(cx: &mut Lowerer, scalar: &Scalar, relative: Relative, x: Value) {
    let [from, to] = relative::indices(cx, relative);
    let mut words = if cx.ty(x) == ir::Type::B64 { vec![cx.lo(x), cx.hi(x)] } else { vec![x] };
    if let (Operand::Sgpr(first), Some(index)) = (scalar.src[0], from) {
        (0..).zip(&mut words).for_each(|(n, word)| *word = relative::read_sgpr(cx, first.offset(n), index));
    }
    for (n, word) in (0..).zip(words) {
        match to {
            Some(index) => relative::write_sgpr(cx, scalar.dst.offset(n), index, word),
            None => cx.set_sgpr(scalar.dst.offset(n), word),
        }
    }
}
