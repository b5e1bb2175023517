//! GCN's fork and join, which keep the lanes that wait and where they go on in a stack in the first scalar registers.

use super::operand::source64;
use super::source;
use crate::ir::{Alu, Value};
use crate::isa::{Operand, Scalar, Sgpr};
use crate::lower::Lowerer;
use crate::lower::registers::Register;

/// MODE's CSP has three bits.
const DEPTHS: u8 = 8;

/// Runs the side with fewer lanes first, and says whether that is the one at `target`.
pub(super) fn fork(cx: &mut Lowerer, condition: Operand, target: Value) -> Value {
    let (all, condition) = (cx.sgpr64(Sgpr::EXEC_LO), source64(cx, condition));
    let passing = cx.and(all, condition);
    let failing = cx.xor(all, passing);
    let [passes, fails] = [passing, failing].map(|lanes| {
        ir!(cx, add(alu({ Alu::BitCount }, { &[cx.lo(lanes)] }), alu({ Alu::BitCount }, { &[cx.hi(lanes)] })))
    });
    let splits = ir!(cx, and(nonzero(passes), nonzero(fails)));
    let taken = ir!(cx, select(splits, ule(passes, fails), eq_imm(fails, 0)));

    let (waiting, resumes) = (cx.select(taken, failing, passing), ir!(cx, select(taken, next_address(), target)));
    let (entry, depth) = ([cx.lo(waiting), cx.hi(waiting), cx.lo(resumes), cx.hi(resumes)], cx.read(Register::FORKS));
    for (register, word) in (0..4 * DEPTHS).map(Sgpr).zip(entry.into_iter().cycle()) {
        let is_pushed = ir!(cx, and(splits, eq_imm(depth, { u32::from(register.0 / 4) })));
        ir!(cx, set_sgpr(register, select(is_pushed, word, sgpr(register))));
    }
    let depth = ir!(cx, and_imm(add(depth, flag(splits)), { u32::from(DEPTHS - 1) }));
    cx.registers.write(Register::FORKS, depth);
    ir!(cx, set_sgpr64({ Sgpr::EXEC_LO }, select(taken, passing, failing)));
    taken
}

/// Says whether lanes still wait, and if so makes them the active ones.
pub(super) fn join(cx: &mut Lowerer, scalar: &Scalar) -> Value {
    let (depth, before_fork) = (cx.read(Register::FORKS), source(cx, scalar.src[0]));
    let pops = cx.ne(depth, before_fork);
    let depth = ir!(cx, and_imm(sub(depth, flag(pops)), { u32::from(DEPTHS - 1) }));
    cx.registers.write(Register::FORKS, depth);
    let waiting = ir!(cx, pack({ popped(cx, 0) }, { popped(cx, 1) }));
    ir!(cx, set_sgpr64({ Sgpr::EXEC_LO }, select(pops, waiting, sgpr64({ Sgpr::EXEC_LO }))));
    pops
}

/// Whether the lanes that a join has just popped go on at [`Lowerer::next_address`].
pub(crate) fn resumes_next(cx: &mut Lowerer) -> Value {
    ir!(cx, eq({ popped(cx, 2) }, lo(next_address())))
}

/// A word of the entry that lies just past the stack's top.
fn popped(cx: &mut Lowerer, word: u8) -> Value {
    let (depth, first) = (cx.read(Register::FORKS), cx.sgpr(Sgpr(word)));
    (1..DEPTHS)
        .fold(first, |found, n| ir!(cx, select(eq_imm(depth, { u32::from(n) }), sgpr({ Sgpr(4 * n + word) }), found)))
}
