//! Registers that M0 picks. Unless it is a constant, each one in reach is a candidate.

use crate::ir::{Alu, Lanes, Value};
use crate::isa::operation::Relative;
use crate::isa::{Sgpr, Vgpr};
use crate::lower::Lowerer;

/// What M0 adds to the source's and the destination's numbers, where it adds anything.
pub(super) fn indices(cx: &mut Lowerer, relative: Relative) -> [Option<Value>; 2] {
    let m0 = cx.sgpr(Sgpr::M0);
    match relative {
        Relative::Source => [Some(m0), None],
        Relative::Destination => [None, Some(m0)],
        Relative::Both => [Some(m0); 2],
        Relative::Split => [0, 16].map(|low| Some(cx.field(m0, low, 10))),
    }
}

/// Each number below `end` that `first + index` may be, with a Bool that says whether it is.
fn candidates(cx: &mut Lowerer, first: u8, end: u32, index: Value) -> Vec<(u8, Value)> {
    // Compilers clamp an index, and then take each lane's in turn.
    let clamped = cx.operands_of(index, Lanes::ReadFirst).map_or(index, |[lanes, _]| lanes);
    let bound = [Alu::UMin, Alu::And].into_iter().filter_map(|op| cx.operands_of::<2>(clamped, op)).flatten();
    let (least, most) = match cx.constant(index) {
        Some(only) => (only, only),
        None => (0, bound.filter_map(|operand| cx.constant(operand)).min().unwrap_or(u64::MAX)),
    };
    let numbers = (least..=most).map_while(|n| u8::try_from(n + u64::from(first)).ok());
    numbers.take_while(|&n| u32::from(n) < end).map(|n| (n, cx.eq_imm(index, (n - first).into()))).collect()
}

/// The general scalar registers end where VCC starts.
const SGPRS: u32 = Sgpr::VCC_LO.0 as u32;

/// A scalar register. One out of range reads as s0.
pub(super) fn read_sgpr(cx: &mut Lowerer, first: Sgpr, index: Value) -> Value {
    let outside = cx.sgpr(Sgpr(0));
    let candidates = candidates(cx, first.0, SGPRS, index).into_iter();
    candidates.fold(outside, |others, (n, chosen)| ir!(cx, select(chosen, sgpr({ Sgpr(n) }), others)))
}

/// Writes a scalar register, unless it is out of range.
pub(super) fn write_sgpr(cx: &mut Lowerer, first: Sgpr, index: Value, value: Value) {
    for (n, chosen) in candidates(cx, first.0, SGPRS, index) {
        let register = Sgpr(n);
        ir!(cx, set_sgpr(register, select(chosen, value, sgpr(register))));
    }
}

fn vgpr_count(cx: &Lowerer) -> u32 {
    cx.config.first_shared_vgpr.map_or(256, u32::from)
}

/// A vector register, in all lanes. One out of range reads as v0.
pub(super) fn read_vgpr(cx: &mut Lowerer, first: Vgpr, index: Option<Value>) -> Value {
    let Some(index) = index else { return cx.vgpr_all_lanes(first) };
    let outside = cx.vgpr_all_lanes(Vgpr(0));
    let candidates = candidates(cx, first.0, vgpr_count(cx), index).into_iter();
    candidates.fold(outside, |others, (n, chosen)| ir!(cx, select(chosen, vgpr_all_lanes({ Vgpr(n) }), others)))
}

/// Writes a vector register in the lanes of `mask`, unless it is out of range.
pub(super) fn write_vgpr(cx: &mut Lowerer, first: Vgpr, index: Option<Value>, value: Value, mask: Value) {
    let Some(index) = index else { return cx.set_vgpr_where(first, value, mask) };
    for (n, chosen) in candidates(cx, first.0, vgpr_count(cx), index) {
        ir!(cx, set_vgpr_where({ Vgpr(n) }, value, and(mask, chosen)));
    }
}
