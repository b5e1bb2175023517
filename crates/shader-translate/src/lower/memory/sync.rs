//! Waves of different workgroups that wait for each other: the global wave sync, and ordered counts.
//!
//! Both work on counters in [`OnChip::Sync`]. Lane 0 acts for the wave, whatever EXEC is.

use super::{Lowerer, access};
use crate::abi::FaultKind;
use crate::config::{ComputeStage, Stage};
use crate::ir::access::{AccessOp, Action, OnChip, Transfer};
use crate::ir::{Builder, Input, Lanes, Value, Width};
use crate::isa::{Atomic, Ds, Gws, Sgpr};
use crate::lower::compute::place_in_order;
use crate::lower::registers::Register;
use crate::trace::{GWS_RESOURCES, ORDERED_TURNS};

/// A resource has its counter in its low half, and above it how often it has released every waiting wave.
const COUNTER: u32 = 0xffff;
const RELEASE: u32 = 1 << 16;

/// A dword of [`OnChip::Sync`].
#[derive(Clone, Copy)]
struct Word {
    offset: Value,
    lane: Value,
}

impl Word {
    fn at(b: &mut Builder, index: Value) -> Self {
        let lane = b.input(Input::LaneId);
        Self { offset: b.shl_imm(index, 2), lane: b.eq_imm(lane, 0) }
    }

    fn perform(self, b: &mut Builder, action: Action, data: &[Value]) -> Value {
        let op = AccessOp::OnChip(OnChip::Sync, Transfer { coherent: true, ..Transfer::new(action) });
        let found = access(b, op, self.lane, &[self.offset], data);
        b.lanes(Lanes::ReadFirst, &[found, self.lane])
    }

    fn load(self, b: &mut Builder) -> Value {
        self.perform(b, Action::Load(Width::Dwords(1)), &[])
    }

    fn update(self, b: &mut Builder, op: Atomic, data: [Value; 2]) -> Value {
        self.perform(b, Action::Atomic { op, wide: false }, &data)
    }

    /// Stores `new` if the word still holds `old`, and says whether it did.
    fn replace(self, b: &mut Builder, old: Value, new: Value) -> Value {
        let found = self.update(b, Atomic::CompareSwap, [new, old]);
        b.eq(found, old)
    }

    /// Reads the word until `is_over` says so of what it holds, and gives that.
    fn wait(self, b: &mut Builder, is_over: impl FnOnce(&mut Builder, Value) -> Value) -> Value {
        let mut last = self.offset;
        b.repeat([], |b, []| {
            last = self.load(b);
            let over = is_over(b, last);
            ([], b.not(over))
        });
        last
    }
}

fn was_released(b: &mut Builder, before: Value, now: Value) -> Value {
    let changed = b.xor(before, now);
    let releases = b.and_imm(changed, !COUNTER);
    b.nonzero(releases)
}

/// The first active lane's data, or lane 0's if there is none. It is in the place of the address.
fn first_data(cx: &mut Lowerer, ds: &Ds) -> Value {
    let (data, exec) = (cx.vgpr_all_lanes(ds.address), cx.exec());
    cx.lanes(Lanes::ReadFirst, &[data, exec])
}

pub(super) fn gws(cx: &mut Lowerer, ds: &Ds, op: Gws) {
    let m0 = cx.sgpr(Sgpr::M0);
    let base = cx.shr_imm(m0, 16);
    let resource = cx.add_imm(base, ds.offset.into());
    let resource = cx.and_imm(resource, GWS_RESOURCES - 1);
    let (word, data) = (Word::at(cx, resource), first_data(cx, ds));
    let data = cx.and_imm(data, COUNTER);
    let [one, counter, release] = [1, COUNTER, RELEASE].map(|bits| cx.u32(bits));
    cx.fence();
    match op {
        Gws::Init => _ = word.update(cx, Atomic::MaskOr, [counter, data]),
        Gws::Signal => _ = word.update(cx, Atomic::Add, [one; 2]),
        Gws::BulkRelease => _ = word.update(cx, Atomic::Add, [data; 2]),
        Gws::ReleaseAll => _ = word.update(cx, Atomic::Add, [release; 2]),
        Gws::Wait => {
            let before = word.load(cx);
            word.wait(cx, |b, now| {
                let (released, count) = (was_released(b, before, now), b.and(now, counter));
                let (is_free, is_held) = (b.nonzero(count), b.not(released));
                let may_take = b.and(is_free, is_held);
                let take = |b: &mut Builder| {
                    let fewer = b.sub(now, one);
                    [word.replace(b, now, fewer)]
                };
                let [over] = b.if_else(may_take, take, |_| [released]);
                over
            });
        }
        // The wave that finds the counter at zero releases the others, and arms it again with its own data.
        Gws::Barrier => {
            let is_last = |b: &mut Builder, word| {
                let count = b.and(word, counter);
                b.eq_imm(count, 0)
            };
            let before = word.wait(cx, |b, now| {
                let (is_last, armed, fewer) = (is_last(b, now), b.or(release, data), b.sub(now, one));
                let armed = b.add(now, armed);
                let new = b.select(is_last, armed, fewer);
                word.replace(b, now, new)
            });
            word.wait(cx, |b, now| was_released(b, before, now));
        }
    }
    cx.fence();
}

/// Adds to or swaps up to four counters in GDS, after the waves that were launched before this one have.
///
/// A wave takes up to [`ORDERED_TURNS`] turns. Each is a count of the waves that have released it.
pub(super) fn ordered_count(cx: &mut Lowerer, ds: &Ds) {
    let [counter, control] = ds.offset.to_le_bytes().map(u32::from);
    let [releases, is_done, swaps, is_other] = [0, 1, 4, 5].map(|bit| control >> bit & 1 != 0);
    let (Stage::Compute(stage @ ComputeStage { ordering: Some(ordering), .. }), false) = (&cx.config.stage, is_other)
    else {
        let always = cx.bool(true);
        return cx.fault(FaultKind::Unsupported, always);
    };
    let (place, one) = (place_in_order(cx, stage, *ordering), cx.u32(1));
    let await_turn = |b: &mut Builder, turn| {
        let turn = b.and_imm(turn, ORDERED_TURNS - 1);
        let index = b.add_imm(turn, GWS_RESOURCES);
        let word = Word::at(b, index);
        word.wait(b, |b, released| b.eq(released, place));
        word
    };
    let turn = cx.read(Register::TURN);
    let word = await_turn(cx, turn);

    // With several counters, each of the first lanes has one. Otherwise the first active lane acts for all.
    let counters = if cx.isa().is_gcn() { 1 } else { (control >> 6) + 1 };
    let (m0, lane) = (cx.sgpr(Sgpr::M0), cx.input(Input::LaneId));
    let (base, own) = (cx.shr_imm(m0, 16), cx.and_imm(lane, 3));
    let (first, own) = (cx.add_imm(base, counter & !3), cx.shl_imm(own, 2));
    let (address, mask) = (cx.add(first, own), cx.ult_imm(lane, counters));
    let data = if counters == 1 { first_data(cx, ds) } else { cx.vgpr_all_lanes(ds.address) };
    let action = Action::Atomic { op: if swaps { Atomic::Swap } else { Atomic::Add }, wide: false };
    let op = AccessOp::OnChip(OnChip::Gds, Transfer { coherent: true, ..Transfer::new(action) });
    let old = access(cx, op, mask, &[address], &[data; 2]);
    let old = if counters == 1 { cx.lanes(Lanes::ReadFirst, &[old, mask]) } else { old };
    cx.set_vgpr(ds.dst, old);

    if releases || is_done {
        cx.fence();
        word.update(cx, Atomic::Add, [one; 2]);
        let next = cx.add(turn, one);
        cx.registers.write(Register::TURN, next);
    }
    // Later waves may take more turns than this one.
    for later in (1..ORDERED_TURNS).filter(|_| is_done) {
        let later = cx.add_imm(turn, later);
        let exists = cx.ult_imm(later, ORDERED_TURNS);
        let pass = |b: &mut Builder| {
            await_turn(b, later).update(b, Atomic::Add, [one; 2]);
            []
        };
        cx.if_else(exists, pass, |_| []);
    }
}
