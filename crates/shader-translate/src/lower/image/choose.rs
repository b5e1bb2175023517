//! Finds which of a variant's descriptors an access uses, where the program chooses that as it runs.

use smallvec::SmallVec;

use crate::abi::FaultKind;
use crate::descriptor_map::{self, Entry, keyed};
use crate::ir::image::{DescriptorKind, HEAP};
use crate::ir::{Atomic, Builder, Memory, Space, Value, Width};
use crate::trace::Lookup;

/// One case of a slot.
#[derive(Clone, Copy)]
pub(super) struct Chosen<'a> {
    /// Its place among the variant's descriptors, or [`HEAP`].
    pub place: u16,
    pub kind: &'a DescriptorKind,
    /// The words of its [`Entry`].
    entry: [Value; 2],
}

impl Chosen<'_> {
    /// Its first or its second place in the heap.
    pub fn heap_place(self, b: &mut Builder, second: bool) -> Value {
        b.field(self.entry[usize::from(second)], 0, Entry::PLACE_BITS)
    }

    /// The least level of detail that the shader must see to, in 256ths.
    pub fn least_lod(self, b: &mut Builder) -> Option<Value> {
        match self.kind.least_lod {
            0 => None,
            _ if self.place == HEAP => Some(b.shr_imm(self.entry[1], Entry::PLACE_BITS)),
            least => Some(b.u32(least.into())),
        }
    }
}

type Case<'a, 'k> = &'a mut dyn FnMut(&mut Builder, Chosen<'k>) -> [Value; 4];

/// Runs `case` for the descriptor that `handle` names: see [`AccessOp::Descriptor`](crate::ir::access::AccessOp).
pub(super) fn choose<'k>(
    b: &mut Builder,
    kinds: &'k [DescriptorKind],
    handle: Value,
    mask: Value,
    case: Case<'_, 'k>,
) -> [Value; 4] {
    let handle = SmallVec::<[Value; 10]>::from_slice(b.args(handle));
    let [slot, map] = [0, 1].map(|part| b.constant(handle[part]).expect("a slot and its map are constants"));
    let first = kinds.partition_point(|kind| u64::from(kind.slot) < slot);
    let cases = &kinds[first..kinds.partition_point(|kind| u64::from(kind.slot) <= slot)];
    let (map, key, zero) = (Space::Binding(map as u16), &handle[2..], b.u32(0));
    let Some(lookup) = cases.first().map(DescriptorKind::lookup) else {
        b.fault(FaultKind::Descriptor, mask);
        return [zero; 4];
    };
    let entry = match lookup {
        Lookup::Listed => [zero; 2],
        Lookup::Indexed => by_index(b, map, key[0]),
        Lookup::Keyed => by_key(b, map, key, mask),
    };
    let number = if lookup == Lookup::Listed { key[0] } else { b.shr_imm(entry[0], Entry::PLACE_BITS) };
    let mut runs = SmallVec::<[(u32, Chosen); 1]>::new();
    for (number, same_as) in (0..).zip(cases.iter().map(|kind| kind.same_as)) {
        let Some(kind) = kinds.get(usize::from(same_as)) else { continue };
        if runs.last().is_none_or(|(_, last)| !std::ptr::eq(last.kind, kind)) {
            runs.push((number, Chosen { place: if kind.in_heap != 0 { HEAP } else { same_as }, kind, entry }));
        }
    }
    if runs.is_empty() { [zero; 4] } else { search(b, &runs, number, case) }
}

/// `runs` holds the first number of each run of equal cases.
fn search<'k>(b: &mut Builder, runs: &[(u32, Chosen<'k>)], number: Value, case: Case<'_, 'k>) -> [Value; 4] {
    if let [(_, only)] = runs {
        return case(b, *only);
    }
    let (low, high) = runs.split_at(runs.len() / 2);
    let is_low = b.ult_imm(number, high[0].0);
    let case = std::cell::RefCell::new(case);
    b.if_else(is_low, |b| search(b, low, number, *case.borrow_mut()), |b| search(b, high, number, *case.borrow_mut()))
}

fn load<const N: usize>(b: &mut Builder, map: Space, base: Value, offset: u32) -> [Value; N] {
    let (address, all) = (b.add_imm(base, offset), b.bool(true));
    let dwords = b.load(Memory::new(map, Width::Dwords(N as u8)), address, all);
    std::array::from_fn(|index| if N == 1 { dwords } else { b.extract(dwords, index as u8) })
}

fn by_index(b: &mut Builder, map: Space, index: Value) -> [Value; 2] {
    let zero = b.u32(0);
    let [count] = load(b, map, zero, 0);
    let index = b.umin(index, count);
    let offset = b.shl_imm(index, 3);
    load(b, map, offset, descriptor_map::entry_offset(0))
}

fn mix(b: &mut Builder, hash: Value, word: Value) -> Value {
    let (both, multiplier) = (b.xor(hash, word), b.u32(descriptor_map::MULTIPLIER));
    let product = b.mul(both, multiplier);
    let high = b.shr_imm(product, descriptor_map::SHIFT);
    b.xor(product, high)
}

/// A key that the map lacks is reported, and takes the slot's first case, which is null.
fn by_key(b: &mut Builder, map: Space, given: &[Value], mask: Value) -> [Value; 2] {
    let (zero, one, row_bytes) = (b.u32(0), b.u32(1), b.u32(keyed::ROW));
    let key: [Value; 8] = std::array::from_fn(|word| given.get(word).copied().unwrap_or(zero));
    let [seed, last_row, first_row] = load(b, map, zero, 0);
    let hash = key.iter().fold(seed, |hash, &word| mix(b, hash, word));
    let bucket = b.and(hash, last_row);
    let bucket = b.shl_imm(bucket, 2);
    let [displacement] = load(b, map, bucket, keyed::DISPLACEMENTS);
    let row = mix(b, hash, displacement);
    let row = b.and(row, last_row);
    let row = b.mul(row, row_bytes);
    let row = b.add(row, first_row);
    let [first, second, used] = load(b, map, row, 0);
    let held: [[Value; 4]; 2] = [0, 16].map(|offset| load(b, map, row, keyed::KEY + offset));
    let mut differences = b.xor(used, one);
    for (&wanted, &held) in key.iter().zip(held.as_flattened()) {
        let difference = b.xor(wanted, held);
        differences = b.or(differences, difference);
    }
    let is_missing = b.nonzero(differences);

    // The first lane to reach a row for misses fills it. Keys that come too late are reported by the next run.
    let missed = b.and(mask, is_missing);
    let report = b.and_imm(hash, keyed::MISS_ROWS - 1);
    let report = b.mul(report, row_bytes);
    let flag = b.add_imm(report, keyed::MISSES.start + keyed::USED);
    let was_used = b.atomic(map, Atomic::Swap, flag, missed, &[one]);
    let is_first = b.eq_imm(was_used, 0);
    let reports = b.and(missed, is_first);
    for (half, words) in (0..).zip(key.chunks(4)) {
        let address = b.add_imm(report, keyed::MISSES.start + keyed::KEY + 16 * half);
        b.store(Memory::new(map, Width::Dwords(4)), address, reports, words);
    }
    b.fault(FaultKind::Descriptor, missed);
    [first, second].map(|word| b.select(is_missing, zero, word))
}
