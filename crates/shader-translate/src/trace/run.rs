//! Runs a trace for one draw or dispatch.

use super::exact::{Base, Reg};
use super::interval::Interval;
use super::range::Range;
use super::schedule::Step;
use super::window::{ADDRESS_MASK, Origin, PAGED, Window, address_of, scalar_size};
use super::{
    ArenaRange, Binding, Descriptor, MAX_TABLE_ENTRIES, Trace, TraceArenas, TraceInput, TraceMemory, Traced, Unbounded,
};
use crate::eval;
use crate::ir::Type;

/// In a pointer's specialisation word: its accesses fit no window.
pub(super) const UNBOUNDED: u32 = 8;

/// A trace's working values.
#[derive(Clone, Debug, Default)]
pub(super) struct Registers {
    words: Vec<u32>,
    ranges: Vec<Interval>,
}

/// Where a slot's descriptor comes from.
#[derive(Clone, Copy, Debug)]
pub(super) struct Source {
    pub words: [Reg; 8],
    /// For a table: its steps, and the numbers of the entries that may be used.
    pub table: Option<(usize, Range)>,
}

#[inline]
fn gather<const N: usize>(words: &[u32], registers: [Reg; N]) -> [u32; N] {
    registers.map(|register| words[usize::from(register)])
}

/// Returns whether every dword that it read was mapped.
#[inline]
fn execute(steps: &[Step], input: &TraceInput, memory: &mut impl TraceMemory, words: &mut [u32]) -> bool {
    let half = |value: u64, high: bool| (value >> (32 * u32::from(high))) as u32;
    let mut mapped = true;
    for step in steps {
        match *step {
            Step::ProgramAddress { to, high } => words[usize::from(to)] = half(input.program_address, high),
            Step::Alu { to, op, operand, args, high } => {
                let args = args.map(|arg| gather(words, arg)).map(|[low, high]| u64::from(low) | u64::from(high) << 32);
                words[usize::from(to)] = half(eval::alu(op, operand, args), high);
            }
            Step::Load { to, count, base, offset } => {
                let (to, mut count) = (usize::from(to), usize::from(count));
                let address = match base {
                    Base::Pointer(pointer) => {
                        let [low, high] = gather(words, pointer);
                        address_of(low, high).wrapping_add_signed(offset.into())
                    }
                    Base::Buffer(buffer) => {
                        let [low, high, records, dynamic] = gather(words, buffer);
                        let offset = u64::from(dynamic.wrapping_add_signed(offset) & !3);
                        words[to..to + count].fill(0);
                        count = (scalar_size(high, records).saturating_sub(offset) / 4).min(count as u64) as usize;
                        address_of(low, high) + offset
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

impl Trace {
    /// Appends to `arenas` what one draw or dispatch binds.
    pub fn run(&self, input: &TraceInput, memory: &mut impl TraceMemory, arenas: &mut TraceArenas) -> Traced {
        let ends = |arenas: &TraceArenas| {
            [arenas.bindings.len(), arenas.words.len(), arenas.descriptors.len(), arenas.specialisation.len()]
        };
        let starts = ends(arenas);
        let mut traced = Traced {
            unbounded_reads: self.unbounded_reads,
            unbounded_writes: self.unbounded_writes,
            ..Traced::default()
        };

        let Registers { words, ranges } = &mut arenas.registers;
        if words.len() < self.exact.registers {
            words.resize(self.exact.registers, 0);
        }
        words[..self.exact.constants.len()].copy_from_slice(&self.exact.constants);
        for &(index, to) in &self.exact.user_data {
            words[usize::from(to)] = input.user_data.get(usize::from(index)).copied().unwrap_or(0);
        }
        execute(&self.exact.steps, input, memory, words);
        self.ranges.run(input, ranges);

        arenas.words.extend(self.words.iter().map(|&register| words[usize::from(register)]));
        arenas.specialisation.extend(self.conditions.iter().map(|&register| words[usize::from(register)]));
        let mut unpaged = input.unpaged;
        for window in &self.bindings {
            self.bind(window, unpaged & 1 == 0, input, arenas, &mut traced);
            unpaged >>= 1;
        }
        self.describe(input, memory, arenas);

        let ends = ends(arenas);
        [traced.bindings, traced.words, traced.descriptors, traced.specialisation] =
            [0, 1, 2, 3].map(|n| ArenaRange { start: starts[n] as u32, end: ends[n] as u32 });
        traced
    }

    #[inline]
    fn bind(&self, window: &Window, may_page: bool, input: &TraceInput, arenas: &mut TraceArenas, traced: &mut Traced) {
        let Registers { words, ranges } = &arenas.registers;
        let pointer = |registers| {
            let [low, high] = gather(words, registers);
            address_of(low, high)
        };
        let mut flags = 0;
        let binding = match window.origin {
            Origin::Buffer(registers) => {
                let descriptor = gather(words, registers);
                let mut binding = window.buffer(descriptor, self.gcn, ranges);
                binding.paged &= may_page;
                arenas.specialisation.extend(window.shape(descriptor, binding.paged));
                arenas.words.extend([
                    binding.address as u32,
                    (binding.address >> 32) as u32,
                    binding.size,
                    descriptor[2],
                ]);
                return arenas.bindings.push(binding);
            }
            Origin::ScalarBuffer(registers) => window.scalar_buffer(gather(words, registers), ranges),
            Origin::FixedPointer(registers) => window.fixed_pointer(pointer(registers)),
            Origin::Gds => window.gds(input.gds_address, ranges),
            Origin::Pointer(registers) => window.pointer(pointer(registers), ranges).unwrap_or_else(|| {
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
            arenas.words.extend([binding.address as u32, (binding.address >> 32) as u32, binding.size]);
        }
        arenas.bindings.push(binding);
    }

    #[inline]
    fn describe(&self, input: &TraceInput, memory: &mut impl TraceMemory, arenas: &mut TraceArenas) {
        let Registers { words, ranges } = &mut arenas.registers;
        for (slot, source) in (0..).zip(&self.sources) {
            let Some((table, entries)) = &source.table else {
                arenas.descriptors.push(Descriptor { slot, entry: 0, words: gather(words, source.words) });
                continue;
            };
            let (table, last) = (&self.exact.tables[*table], entries.of(ranges).bounds(Type::B32).1);
            for entry in 0..=last.min(u64::from(MAX_TABLE_ENTRIES) - 1) as u16 {
                words[usize::from(table.entry)] = entry.into();
                if !execute(&table.steps, input, memory, words) && entry != 0 {
                    break;
                }
                arenas.descriptors.push(Descriptor { slot, entry, words: gather(words, source.words) });
            }
        }
    }
}
