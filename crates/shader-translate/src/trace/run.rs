//! Runs a trace for one draw or dispatch.

use super::exact::{Base, Known, Reg};
use super::interval::Interval;
use super::overlaps::Overlaps;
use super::schedule::{Schedule, Step};
use super::slots::Source;
use super::window::{ADDRESS_MASK, Origin, PAGED, Window, address_of, scalar_size};
use super::{ArenaRange, Binding, Descriptor, Lookup, Trace, TraceArenas, TraceInput, TraceMemory, Traced, Unbounded};
use crate::eval;
use crate::ir::{Alu, Type};
use crate::lower::memory::resource;

/// In a pointer's specialisation word: its accesses fit no window.
pub(super) const UNBOUNDED: u32 = 8;

/// A table of up to so many entries is listed, and any other is left to the backend. It takes more to make one that is
/// written count as large, since the submission then has no bounds.
const LISTED_ENTRIES: u64 = 16;
const LISTED_WRITTEN_ENTRIES: u64 = 64;

/// A trace's working values.
#[derive(Clone, Debug, Default)]
pub(super) struct Registers {
    words: Vec<u32>,
    ranges: Vec<Interval>,
}

/// The words that decided one trace's results: see [`Trace::repeats`].
#[derive(Default)]
pub struct Found(smallvec::SmallVec<[u32; 32]>);

/// The arenas that bindings append to.
struct Outputs<'a> {
    bindings: &'a mut Vec<Binding>,
    words: &'a mut Vec<u32>,
    specialisation: &'a mut Vec<u32>,
}

#[inline(always)]
pub(super) fn gather<const N: usize>(words: &[u32], registers: [Reg; N]) -> [u32; N] {
    let (mut values, mut n) = ([0; N], 0);
    while n < N {
        values[n] = words[registers[n] as usize];
        n += 1;
    }
    values
}

#[inline(always)]
fn wide(words: &[u32], registers: Known) -> u64 {
    let [low, high] = gather(words, registers);
    u64::from(low) | u64::from(high) << 32
}

/// Returns whether every dword that it read was mapped.
#[inline]
fn execute(steps: &[Step], input: &TraceInput, memory: &mut impl TraceMemory, words: &mut [u32]) -> bool {
    let half = |value: u64, high: bool| (value >> (32 * u32::from(high))) as u32;
    let mut mapped = true;
    for step in steps {
        match *step {
            Step::ProgramAddress { to, high } => words[usize::from(to)] = half(input.program_address, high),
            Step::Alu { to, op, operand, args: [a, b, c], high } => {
                let (a, b) = (wide(words, a), wide(words, b));
                // Nearly all that drivers compute is a sum, a mask or a test of one.
                let result = match op {
                    Alu::Add => a.wrapping_add(b),
                    Alu::And => a & b,
                    Alu::Eq => (a == b).into(),
                    _ => eval::alu(op, operand, [a, b, wide(words, c)]),
                };
                words[usize::from(to)] = half(result, high);
            }
            Step::Load { to, count, base, offset } => {
                let (to, mut count) = (usize::from(to), usize::from(count));
                let address = match base {
                    Base::Pointer(pointer) => wide(words, pointer).wrapping_add_signed(offset.into()),
                    Base::Buffer(buffer) => {
                        let [low, high, records, dynamic] = gather(words, buffer);
                        let offset = u64::from(dynamic.wrapping_add_signed(offset) & !3);
                        words[to..to + count].fill(0);
                        count = (scalar_size(high, records).saturating_sub(offset) / 4).min(count as u64) as usize;
                        address_of(low, high, false) + offset
                    }
                };
                let (address, words) = (address & ADDRESS_MASK & !3, &mut words[to..to + count]);
                if count != 0 && !memory.read(address, words) {
                    mapped = false;
                    read_singly(memory, address, words);
                }
            }
        }
    }
    mapped
}

/// A descriptor that is used may end where the mapping does, just before one that is not.
#[cold]
fn read_singly(memory: &mut impl TraceMemory, address: u64, words: &mut [u32]) {
    for (address, word) in (address..).step_by(4).zip(words) {
        if !memory.read(address & ADDRESS_MASK, std::slice::from_mut(word)) {
            *word = 0;
        }
    }
}

impl Schedule {
    /// Fills the registers in `words`, and says whether every dword that it read was mapped.
    #[inline]
    pub(super) fn run(&self, input: &TraceInput, memory: &mut impl TraceMemory, words: &mut Vec<u32>) -> bool {
        if words.len() < self.registers {
            words.resize(self.registers, 0);
        }
        let words = words.as_mut_slice();
        words[..self.constants.len()].copy_from_slice(&self.constants);
        for &(index, to) in &self.user_data {
            words[usize::from(to)] = input.user_data.get(usize::from(index)).copied().unwrap_or(0);
        }
        execute(&self.steps, input, memory, words)
    }
}

impl Trace {
    /// Appends to `arenas` what one draw or dispatch binds.
    #[inline]
    pub fn run(&self, input: &TraceInput, memory: &mut impl TraceMemory, arenas: &mut TraceArenas) -> Traced {
        self.read(input, memory, arenas);
        self.finish(input, memory, arenas)
    }

    /// The first half of [`run`](Self::run), which reads descriptors and pointers.
    #[inline]
    pub fn read(&self, input: &TraceInput, memory: &mut impl TraceMemory, arenas: &mut TraceArenas) {
        self.exact.run(input, memory, &mut arenas.registers.words);
    }

    /// Whether [`read`](Self::read) has just found what it had at the last call with `found`, so that a run
    /// whose vertex and instance ids may be anything has the same results as then.
    #[inline]
    pub fn repeats(&self, arenas: &TraceArenas, found: &mut Found) -> bool {
        let Some(deciding) = &self.deciding else { return false };
        let mut differences = u32::from(found.0.len() != deciding.len());
        found.0.resize(deciding.len(), 0);
        for (old, &register) in found.0.iter_mut().zip(deciding) {
            let new = arenas.registers.words[usize::from(register)];
            differences |= std::mem::replace(old, new) ^ new;
        }
        differences == 0 && !deciding.is_empty()
    }

    /// The second half of [`run`](Self::run).
    pub fn finish(&self, input: &TraceInput, memory: &mut impl TraceMemory, arenas: &mut TraceArenas) -> Traced {
        let from_end = |length: usize| ArenaRange { start: length as u32, end: length as u32 };
        let mut traced = Traced {
            bindings: from_end(arenas.bindings.len()),
            words: from_end(arenas.words.len()),
            descriptors: from_end(arenas.descriptors.len()),
            specialisation: from_end(arenas.specialisation.len()),
            unbounded_reads: self.unbounded_reads,
            unbounded_writes: self.unbounded_writes,
        };

        let Registers { words, ranges } = &mut arenas.registers;
        let words = words.as_mut_slice();
        let ranges = self.ranges.results(input, ranges);

        for &register in &self.words {
            arenas.words.push(words[usize::from(register)]);
        }
        for &register in &self.conditions {
            arenas.specialisation.push(words[usize::from(register)]);
        }
        let (mut unpaged, out) = (
            input.unpaged,
            &mut Outputs {
                bindings: &mut arenas.bindings,
                words: &mut arenas.words,
                specialisation: &mut arenas.specialisation,
            },
        );
        for window in &self.bindings {
            self.bind(window, unpaged & 1 == 0, (input, memory), (words, ranges), out, &mut traced);
            unpaged >>= 1;
        }
        for stores in &self.stores {
            stores.apply(words, &mut arenas.bindings[traced.bindings.start as usize..]);
        }
        if self.notes_overlaps {
            arenas.specialisation.push(Overlaps::of(&arenas.bindings[traced.bindings.start as usize..]).0);
        }
        self.describe(memory, (words, ranges), &arenas.words[traced.words.start as usize..], &mut arenas.descriptors);

        traced.bindings.end = arenas.bindings.len() as u32;
        traced.words.end = arenas.words.len() as u32;
        traced.descriptors.end = arenas.descriptors.len() as u32;
        traced.specialisation.end = arenas.specialisation.len() as u32;
        traced
    }

    #[inline(always)]
    fn bind(
        &self,
        window: &Window,
        may_page: bool,
        (input, memory): (&TraceInput, &impl TraceMemory),
        (words, ranges): (&[u32], &[Interval]),
        arenas: &mut Outputs,
        traced: &mut Traced,
    ) {
        let mut flags = 0;
        // A host's buffer would keep what is stored in a hole.
        let stores_to_holes =
            |binding: &Binding| binding.written_addresses().is_some_and(|it| memory.has_inner_holes(it));
        let binding = match window.origin {
            Origin::Buffer(registers) => {
                let descriptor = gather(words, registers);
                let fetched =
                    if let Some(fetch) = &window.fetch { fetch.records(descriptor, self.gcn, ranges) } else { None };
                let mut binding =
                    if let Some(binding) = fetched { binding } else { window.buffer(descriptor, self.gcn, ranges) };
                binding.paged |= may_page && resource::SWIZZLE.get(descriptor[1]) == 0 && stores_to_holes(&binding);
                binding.paged &= may_page;
                arenas.specialisation.extend_from_slice(&window.shape(descriptor, binding.paged));
                arenas.words.extend_from_slice(&[
                    binding.address as u32,
                    (binding.address >> 32) as u32,
                    binding.size,
                    descriptor[2],
                ]);
                return arenas.bindings.push(binding);
            }
            Origin::ScalarBuffer(registers) => {
                let [low, high, records] = gather(words, registers);
                window.scalar(address_of(low, high, self.gcn), scalar_size(high, records), ranges)
            }
            Origin::FixedPointer(registers) => window.scalar(wide(words, registers) & ADDRESS_MASK, u64::MAX, ranges),
            Origin::Map(_) => Binding::default(),
            Origin::OnChip(part) => window.on_chip(input.gds_address, part, ranges),
            Origin::Pointer(registers) => window
                .pointer(wide(words, registers), ranges)
                .map(|binding| Binding { paged: binding.paged || stores_to_holes(&binding), ..binding })
                .unwrap_or_else(|| {
                    for site in &window.sites {
                        traced.unbounded_reads = traced.unbounded_reads.or(site.reads.then_some(Unbounded::Pointer));
                        traced.unbounded_writes = traced.unbounded_writes.or(site.writes.then_some(Unbounded::Pointer));
                    }
                    flags = UNBOUNDED;
                    Binding { paged: true, ..Binding::default() }
                }),
        };
        if !window.narrow {
            arenas.specialisation.push(flags | if binding.paged { PAGED } else { 0 });
            arenas.words.extend_from_slice(&[binding.address as u32, (binding.address >> 32) as u32, binding.size]);
        }
        arenas.bindings.push(binding);
    }

    #[inline]
    fn describe(
        &self,
        memory: &mut impl TraceMemory,
        (words, ranges): (&[u32], &[Interval]),
        traced_words: &[u32],
        descriptors: &mut Vec<Descriptor>,
    ) {
        for (slot, source) in (0..).zip(&self.sources) {
            let listed = |entry, words| Descriptor { slot, entry, lookup: Lookup::Listed, words };
            match source {
                Source::Words(registers) => descriptors.push(listed(0, gather(words, *registers))),
                Source::Untraced => descriptors.push(Descriptor { lookup: Lookup::Keyed, ..listed(0, [0; 8]) }),
                Source::Table { table, inputs, entries } => {
                    let (first, last) = entries.of(ranges).bounds(Type::B32);
                    if last
                        >= if self.slots[usize::from(slot)].written { LISTED_WRITTEN_ENTRIES } else { LISTED_ENTRIES }
                    {
                        let words = [last as u32, 0, 0, 0, 0, 0, 0, 0];
                        descriptors.push(Descriptor { lookup: Lookup::Indexed, ..listed(0, words) });
                        continue;
                    }
                    let mut reader = table.reader(&traced_words[inputs.clone()]);
                    for entry in 0..=last {
                        let words = if entry < first { [0; 8] } else { reader.entry(entry as u32, memory).words };
                        descriptors.push(listed(entry as u16, words));
                    }
                }
            }
        }
    }
}
