//! The registers that a compute wave starts with.

use super::Context;
use crate::ir::{Input, Value};
use crate::isa::{Isa, Sgpr, Vgpr};
use crate::{ComputeStage, Result};

pub(super) fn prologue(cx: &mut Context, stage: &ComputeStage) -> Result<()> {
    let mut words: Vec<Value> = (0..stage.user_sgprs).map(|index| cx.input(Input::UserData(index))).collect();
    words.extend((0..3).filter(|&axis| stage.group_ids[usize::from(axis)]).map(|axis| cx.input(Input::GroupId(axis))));
    if stage.group_info {
        words.push(group_info(cx, stage));
    }
    if stage.scratch_offset {
        words.push(cx.input(Input::ScratchOffset));
    }
    for (index, word) in words.into_iter().enumerate() {
        cx.set_sgpr(Sgpr(0).offset(index as u8), word);
    }

    let threads: u32 = stage.threads.iter().map(|&size| u32::from(size)).product();
    let mut exec = if threads.is_multiple_of(cx.wave().lanes()) { cx.bool(true) } else { cx.input(Input::Launched) };
    for axis in 0..3 {
        let id = if stage.threads[usize::from(axis)] > 1 { local_id(cx, stage, axis) } else { cx.u32(0) };
        cx.set_vgpr(Vgpr(axis), id);
        let partial = stage.partial_threads[usize::from(axis)];
        if partial != 0 {
            let group = cx.input(Input::GroupId(axis));
            let last = cx.input(Input::UserData(ComputeStage::LAST_GROUP + axis));
            let (whole, inside) = (cx.ne(group, last), cx.ult_imm(id, partial.into()));
            let runs = cx.or(whole, inside);
            exec = cx.and(exec, runs);
        }
    }
    cx.set_exec(exec);
    // A wave without a thread is never launched.
    let is_launched = cx.any(exec);
    cx.return_unless(is_launched);
    Ok(())
}

/// A thread's id, in a form that shows how few bits it has.
fn local_id(cx: &mut Context, stage: &ComputeStage, axis: u8) -> Value {
    let id = cx.input(Input::LocalId(axis));
    cx.and_imm(id, u32::from(stage.threads[usize::from(axis)]).next_power_of_two() - 1)
}

/// TG_SIZE: the number of waves in bits 5:0, the wave's number in 11:6, and bit 31 in the first wave.
/// gfx10.3 repeats the wave's number in bits 24:20.
fn group_info(cx: &mut Context, stage: &ComputeStage) -> Value {
    let threads: u32 = stage.threads.iter().map(|&size| u32::from(size)).product();
    let waves = threads.div_ceil(cx.wave().lanes());
    let wave = cx.input(Input::WaveId);
    let wave = cx.and_imm(wave, waves.next_power_of_two() - 1);
    let places = if cx.isa() == Isa::Gfx10_3 { 1 << 6 | 1 << 20 } else { 1 << 6 };
    let (is_first, first, other) = (cx.eq_imm(wave, 0), cx.u32(1 << 31 | waves), cx.u32(waves));
    let (numbers, rest) = (cx.mul_imm(wave, places), cx.select(is_first, first, other));
    cx.or(numbers, rest)
}
