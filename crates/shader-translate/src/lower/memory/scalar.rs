//! SMEM and SMRD.

use super::{Lowerer, Values, access, dwords, resource_words};
use crate::error::Result;
use crate::ir::access::{AccessOp, Action, OnChip, Transfer};
use crate::ir::{Input, Lanes, Value, Width};
use crate::isa::{Atomic, Smem, SmemOp, SmemSpace};

pub(crate) fn smem(cx: &mut Lowerer, smem: &Smem) -> Result<()> {
    let every_lane = cx.bool(true);
    match smem.op {
        SmemOp::Load(count) => {
            let width = count.min(4);
            let mut results = Values::new();
            for first in (0..count).step_by(4) {
                let result = transfer(cx, smem, Action::Load(Width::Dwords(width)), first, every_lane, &[]);
                results.extend(dwords(cx, result, width));
            }
            write(cx, smem, &results);
        }
        SmemOp::Store(count) => {
            let data: Values = (0..count).map(|n| cx.sgpr(smem.data.offset(n))).collect();
            transfer(cx, smem, Action::Store(Width::Dwords(count)), 0, every_lane, &data);
        }
        SmemOp::Atomic { op, wide } => {
            let data = [0, u8::from(op.has_second_data())]
                .map(|n| if wide { cx.sgpr64(smem.data.offset(2 * n)) } else { cx.sgpr(smem.data.offset(n)) });
            let lane = cx.input(Input::LaneId);
            let first_lane = cx.eq_imm(lane, 0);
            let old = transfer(cx, smem, Action::Atomic { op, wide }, 0, first_lane, &data);
            if smem.cache.glc {
                let old = dwords(cx, old, 1);
                let old: Values = old.iter().map(|&word| cx.lanes(Lanes::ReadFirst, &[word, first_lane])).collect();
                write(cx, smem, &old);
            }
        }
        SmemOp::WaveIdInWorkgroup => {
            let id = if cx.config.workgroup().is_some() { cx.input(Input::WaveId) } else { cx.u32(0) };
            write(cx, smem, &[id]);
        }
        SmemOp::Time | SmemOp::RealTime => {
            let words = [clock(cx), cx.u32(0)];
            write(cx, smem, &words);
        }
        SmemOp::Cache(_) | SmemOp::Discard(_) | SmemOp::Probe => {}
    }
    Ok(())
}

/// The shader clock, as a B32. It orders events and measures no time: each reading moves it on.
pub(crate) fn clock(cx: &mut Lowerer) -> Value {
    let (lane, exec) = (cx.input(Input::LaneId), cx.exec());
    let first_lane = cx.eq_imm(lane, 0);
    let (mask, zero, one) = (cx.or(exec, first_lane), cx.u32(0), cx.u32(1));
    let tick = Transfer::new(Action::Atomic { op: Atomic::Add, wide: false });
    let readings = access(cx, AccessOp::OnChip(OnChip::Clock, tick), mask, &[zero], &[one, one]);
    cx.lanes(Lanes::ReadFirst, &[readings, exec])
}

fn write(cx: &mut Lowerer, smem: &Smem, words: &[Value]) {
    (0..).zip(words).for_each(|(n, &word)| cx.set_sgpr(smem.data.offset(n), word));
}

/// Makes an access `dword` dwords past the instruction's address.
fn transfer(cx: &mut Lowerer, smem: &Smem, action: Action, dword: u8, mask: Value, data: &[Value]) -> Value {
    let transfer = Transfer { scalar: true, coherent: smem.cache.glc, gcn: cx.isa().is_gcn(), ..Transfer::new(action) };
    let zero = cx.u32(0);
    let register = smem.soffset.map_or(zero, |register| cx.sgpr(register));
    // Each part of the address loses its two low bits before the sum, so they never carry.
    let immediate = i64::from(smem.offset & !3) + 4 * i64::from(dword);
    if smem.space == SmemSpace::Buffer {
        let [a, b, c, d] = resource_words(cx, smem.base);
        let offset = cx.add_imm(register, immediate as u32);
        return access(cx, AccessOp::Buffer(transfer), mask, &[a, b, c, d, zero, offset, zero], data);
    }
    let mut address = cx.sgpr64(smem.base);
    if smem.soffset.is_some() {
        if !cx.possible_bits(register).is_multiple_of(4) {
            let whole_dwords = cx.u64(!3);
            address = cx.and(address, whole_dwords);
        }
        let register = cx.widen(register);
        let register = cx.shl_imm(register, if smem.space == SmemSpace::Scratch { 6 } else { 0 });
        address = cx.add(address, register);
    }
    let immediate = cx.u64(immediate as u64);
    let address = cx.add(address, immediate);
    access(cx, AccessOp::Pointer(transfer), mask, &[address], data)
}
