//! The registers that a compute wave starts with.

use super::Lowerer;
use crate::config::{ComputeStage, Ordering};
use crate::error::Result;
use crate::ir::{Input, Value};
use crate::isa::{Isa, Sgpr, Vgpr};

pub(super) fn prologue(cx: &mut Lowerer, stage: &ComputeStage) -> Result<()> {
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

    let mut exec =
        if threads(stage).is_multiple_of(cx.wave().lanes()) { cx.bool(true) } else { cx.input(Input::Launched) };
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
fn local_id(cx: &mut Lowerer, stage: &ComputeStage, axis: u8) -> Value {
    let id = cx.input(Input::LocalId(axis));
    cx.and_imm(id, u32::from(stage.threads[usize::from(axis)]).next_power_of_two() - 1)
}

/// TG_SIZE: the number of waves in bits 5:0, the wave's number in 11:6, and bit 31 in the first wave.
/// gfx10.3 repeats the wave's number in bits 24:20. With ordering, bits 16:6 hold its place in the order instead.
fn group_info(cx: &mut Lowerer, stage: &ComputeStage) -> Value {
    let waves = threads(stage).div_ceil(cx.wave().lanes());
    let wave = cx.input(Input::WaveId);
    let wave = cx.and_imm(wave, waves.next_power_of_two() - 1);
    let place = stage.ordering.map_or(wave, |ordering| place_in_order(cx, stage, ordering));
    let repeats = u32::from(cx.isa() == Isa::Gfx10_3);
    let (place, repeated) = (cx.and_imm(place, 0x7ff), cx.mul_imm(wave, repeats << 20));
    let place = cx.shl_imm(place, 6);
    let (is_first, first, other) = (cx.eq_imm(wave, 0), cx.u32(1 << 31 | waves), cx.u32(waves));
    let (numbers, rest) = (cx.or(place, repeated), cx.select(is_first, first, other));
    cx.or(numbers, rest)
}

/// How many waves, or workgroups, of the dispatch were launched before this one.
pub(super) fn place_in_order(cx: &mut Lowerer, stage: &ComputeStage, ordering: Ordering) -> Value {
    let group = (0..3).rev().fold(cx.u32(0), |outer, axis| {
        let [first, last] =
            [ComputeStage::FIRST_GROUP, ComputeStage::LAST_GROUP].map(|word| cx.input(Input::UserData(word + axis)));
        let (id, further) = (cx.input(Input::GroupId(axis)), cx.sub(last, first));
        let (along, count) = (cx.sub(id, first), cx.add_imm(further, 1));
        let before = cx.mul(outer, count);
        cx.add(before, along)
    });
    if ordering == Ordering::Workgroups {
        return group;
    }
    let waves = threads(stage).div_ceil(cx.wave().lanes());
    let (before, wave) = (cx.mul_imm(group, waves), cx.input(Input::WaveId));
    cx.add(before, wave)
}

fn threads(stage: &ComputeStage) -> u32 {
    stage.threads.iter().map(|&size| u32::from(size)).product()
}
