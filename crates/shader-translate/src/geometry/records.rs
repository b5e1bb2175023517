//! Reading groups, and the registers that follow from a vertex's record.

use super::layout::{Buffer, RECORD_BYTES, word};
use super::{Lanes, VertexSgprs};
use crate::ir::{Builder, Input, Memory, Space, Value, Width};
use crate::isa::{Sgpr, Vgpr};
use crate::lower::Lowerer;

pub(super) fn load<const N: usize>(b: &mut Builder, buffer: Buffer, offset: Value, mask: Value) -> [Value; N] {
    let words = b.load(Memory::new(Space::System(buffer as u8), Width::Dwords(N as u8)), offset, mask);
    std::array::from_fn(|index| b.extract(words, index as u8))
}

pub(super) fn store(b: &mut Builder, buffer: Buffer, offset: Value, mask: Value, words: &[Value]) {
    b.store(Memory::new(Space::System(buffer as u8), Width::Dwords(words.len() as u8)), offset, mask, words);
}

pub(super) fn record(b: &mut Builder, buffer: Buffer, index: Value, mask: Value) -> [Value; 4] {
    let offset = b.mul_imm(index, RECORD_BYTES);
    load(b, buffer, offset, mask)
}

/// `a × factor + addend`.
pub(super) fn scaled(b: &mut Builder, a: Value, factor: u32, addend: Value) -> Value {
    let product = b.mul_imm(a, factor);
    b.add(product, addend)
}

/// The quotient and remainder of a division by a constant.
pub(super) fn divide(b: &mut Builder, a: Value, divisor: u32) -> (Value, Value) {
    if divisor <= 1 {
        return (a, b.u32(0));
    }
    let constant = b.u32(divisor);
    let quotient = b.udiv(a, constant);
    let whole = b.mul(quotient, constant);
    (quotient, b.sub(a, whole))
}

/// The lane's number in its workgroup.
pub(super) fn thread(cx: &mut Lowerer) -> Value {
    let (lanes, wave, lane) = (cx.wave().lanes(), wave(cx), cx.input(Input::LaneId));
    scaled(cx, wave, lanes, lane)
}

/// The wave's number in its workgroup.
pub(super) fn wave(cx: &mut Lowerer) -> Value {
    if threads(cx) > cx.wave().lanes() { cx.input(Input::WaveId) } else { cx.u32(0) }
}

/// The size of a workgroup.
pub(super) fn threads(cx: &Lowerer) -> u32 {
    cx.config.workgroup().map_or(1, |size| size[0])
}

/// The lane's number in the dispatch.
pub(super) fn global_thread(cx: &mut Lowerer) -> Value {
    let (threads, run, thread) = (threads(cx), cx.input(Input::GroupId(0)), thread(cx));
    scaled(cx, run, threads, thread)
}

/// Where a group's part of a ring starts, given the word that holds the size of each part.
pub(super) fn ring_offset(b: &mut Builder, slot_word: usize, group: Value) -> Value {
    let slot = b.input(Input::UserData(slot_word as u8));
    b.mul(slot, group)
}

/// Gives a stage of GCN's tessellation the LDS of its hull group.
pub(super) fn share_lds(cx: &mut Lowerer, hull_group: Value) {
    if cx.isa().is_gcn() {
        let bytes = cx.config.lds_bytes;
        let base = cx.mul_imm(hull_group, bytes);
        cx.place_lds(Buffer::Lds as u8, base);
    }
}

pub(super) fn set_sgprs(cx: &mut Lowerer, first: u8, values: &[Value]) {
    for (index, &value) in (0..).zip(values) {
        cx.set_sgpr(Sgpr(first).offset(index), value);
    }
}

pub(super) fn set_vgprs(cx: &mut Lowerer, first: u8, values: &[Value]) {
    for (index, &value) in (0..).zip(values) {
        cx.set_vgpr(Vgpr(first + index), value);
    }
}

/// The four vector registers of a vertex in the VS or ES stage.
pub(super) fn vertex_vgprs(cx: &mut Lowerer, lanes: Lanes, record: [Value; 4]) -> [Value; 4] {
    let Lanes::Vertices { step_rates, primitive_id } = lanes else { return record };
    let [vertex, instance, zero, primitive] = record;
    let is_gcn = cx.isa().is_gcn();
    let [first, second] = step_rates.map(|rate| if is_gcn { divide(cx, instance, rate).0 } else { zero });
    [vertex, first, if primitive_id { primitive } else { second }, instance]
}

/// What the waves of a VS are told of streamout.
#[derive(Clone, Copy)]
pub(super) struct StreamoutSgprs {
    pub config: Value,
    pub write_index: Value,
    pub offsets: [Value; 4],
}

/// The scalar registers that follow the user data of a VS, before its scratch offset.
pub(super) fn vertex_sgprs(
    b: &mut Builder,
    sgprs: VertexSgprs,
    streamout: StreamoutSgprs,
    hull_group: Value,
) -> Vec<Value> {
    let mut values = Vec::new();
    values.extend((sgprs.streamout || sgprs.off_chip).then_some(streamout.config));
    values.extend(sgprs.streamout.then_some(streamout.write_index));
    values.extend((0..4).filter(|buffer| sgprs.buffers >> buffer & 1 != 0).map(|buffer| streamout.offsets[buffer]));
    values.extend(sgprs.off_chip.then(|| ring_offset(b, word::PATCH_SLOT, hull_group)));
    values
}
