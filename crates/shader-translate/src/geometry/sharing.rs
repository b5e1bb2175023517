//! Finds the distinct vertices among the corners of a wave's triangles, so that each is shaded once.
//!
//! Every corner stores its vertex and its own number in a hash table in LDS, and then reads back what won. A corner
//! that finds its own vertex follows the winner. One that finds another vertex only gets a slot of its own, so a
//! collision costs time and never changes what is drawn. Each corner reads an entry that it has written, so the table
//! needs no clearing.

use super::abi::List;
use super::records::scaled;
use crate::ir::{Alu, Builder, Lanes, Memory, Space, Type, Value, Width};

/// The table's entries. Each is an index's bits 23:8, its instance's 7:0 above those, and the corner's number below.
const BUCKETS: u32 = 256;
/// Where the vertex of each slot follows the table.
const VERTICES: u32 = 4 * BUCKETS;
const ENTRY: Memory = Memory::new(Space::Lds, Width::Dwords(1));
const VERTEX: Memory = Memory::new(Space::Lds, Width::Dwords(2));
const _: () = assert!(VERTICES + 64 * 8 == List::SHARING_LDS_BYTES);

#[derive(Clone, Copy)]
pub(super) struct Vertex {
    pub index: Value,
    pub instance: Value,
}

pub(super) struct Distinct {
    /// How many slots the wave's corners take.
    pub count: Value,
    /// For each of the lane's corners: its slot, and whether it is the one that must [`give`] the slot its vertex.
    pub slots: [(Value, Value); 3],
}

/// Gives a slot to each distinct vertex of the lanes in `mask`. Their instances are less than 256 apart.
pub(super) fn number(b: &mut Builder, vertices: [Vertex; 3], lane: Value, mask: Value) -> Distinct {
    let entered = [0, 1, 2].map(|corner| {
        let Vertex { index, instance } = vertices[corner as usize];
        // Given the rest of the entry, the bucket tells the index's low bits.
        let (row, corner) = (b.shr_imm(index, 8), b.u32(corner));
        let mixed = scaled(b, row, 97, index);
        let mixed = scaled(b, instance, 53, mixed);
        let bucket = b.and_imm(mixed, BUCKETS - 1);
        let (tag, own) = (scaled(b, instance, 1 << 16, row), scaled(b, lane, 3, corner));
        let (address, entry) = (b.mul_imm(bucket, 4), scaled(b, tag, 1 << 8, own));
        let is_small = b.ult_imm(index, 1 << 24);
        let takes_part = b.and(mask, is_small);
        b.store(ENTRY, address, takes_part, &[entry]);
        (address, entry, takes_part)
    });
    let differences = entered.map(|(address, entry, takes_part)| {
        let winner = b.load(ENTRY, address, takes_part);
        b.xor(winner, entry)
    });

    let mut count = b.u32(0);
    let numbered = [0, 1, 2].map(|corner| {
        let ((address, _, takes_part), difference) = (entered[corner], differences[corner]);
        let (less_one, is_own) = (b.add_imm(difference, u32::MAX), b.eq_imm(difference, 0));
        let is_repeated = b.ult_imm(less_one, 255);
        let (follows, won) = (b.and(takes_part, is_repeated), b.and(takes_part, is_own));
        let leads = b.not(follows);
        let is_new = b.and(mask, leads);
        let (below, all) = count_lanes(b, is_new);
        let slot = b.add(count, below);
        count = b.add(count, all);
        b.store(ENTRY, address, won, &[slot]);
        (address, follows, slot, is_new)
    });
    let slots = numbered.map(|(address, follows, own, is_new)| {
        let winners = b.load(ENTRY, address, follows);
        (b.select(follows, winners, own), is_new)
    });
    Distinct { count, slots }
}

/// Whether a lane's indices lie near those of lane 0. If that holds in all the lanes of one instance, [`number`] gives at
/// most `room` slots, since indices that are less than 64 apart never share a bucket.
pub(super) fn are_near(b: &mut Builder, vertices: [Vertex; 3], room: u32) -> Value {
    let lane = b.u32(0);
    let first = b.lanes(Lanes::Read, &[vertices[0].index, lane]);
    // Indices mostly rise. Those that do not take part in the table lie outside every window.
    let (below, highest) = (b.u32(room / 8), b.u32((1 << 24) - room));
    let first = b.umax(first, below);
    let start = b.sub(first, below);
    let start = b.umin(start, highest);
    let [first, second, third] = vertices.map(|vertex| b.sub(vertex.index, start));
    let further = b.umax(first, second);
    let furthest = b.umax(further, third);
    b.ult_imm(furthest, room)
}

/// How many lanes of `mask` are below this one, and how many there are.
fn count_lanes(b: &mut Builder, mask: Value) -> (Value, Value) {
    let (bits, zero) = (b.ballot(mask), b.u32(0));
    let halves = if b.ty(bits) == Type::B64 { vec![b.lo(bits), b.hi(bits)] } else { vec![bits] };
    let (mut below, mut all) = (zero, zero);
    for (half, high) in halves.into_iter().zip([false, true]) {
        let (lower, whole) = (b.lanes(Lanes::CountBelow { high }, &[half]), b.alu(Alu::BitCount, &[half]));
        (below, all) = (b.add(below, lower), b.add(all, whole));
    }
    (below, all)
}

fn place(b: &mut Builder, slot: Value) -> Value {
    let (start, slot) = (b.u32(VERTICES), b.and_imm(slot, 63));
    scaled(b, slot, 8, start)
}

/// Hands a vertex to the lane `slot`, from the lanes in `mask`.
pub(super) fn give(b: &mut Builder, slot: Value, vertex: Vertex, mask: Value) {
    let address = place(b, slot);
    b.store(VERTEX, address, mask, &[vertex.index, vertex.instance]);
}

/// The vertex that was handed to each lane of `mask`.
pub(super) fn take(b: &mut Builder, lane: Value, mask: Value) -> Vertex {
    let address = place(b, lane);
    let words = b.load(VERTEX, address, mask);
    Vertex { index: b.extract(words, 0), instance: b.extract(words, 1) }
}
