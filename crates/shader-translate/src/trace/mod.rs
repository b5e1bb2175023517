//! Finds what a draw or dispatch reads and writes, without running its program.
//!
//! A [`Trace`] is the slice of a program that computes descriptors, compiled once into a short
//! list of steps. Beside it runs an interval analysis of every offset, over the ids and the user
//! data. A trace reads descriptors and pointers from memory, and nothing else: a loaded constant
//! counts as any value.
//!
//! A binding's size never exceeds what its ranges cover by more than its alignment, and the program
//! checks each access against that size. So even a racing guest stays inside its bindings.

mod address;
mod branches;
mod compile;
mod exact;
mod fetch;
mod interval;
mod overlaps;
mod pointers;
mod range;
mod rewrite;
mod run;
mod schedule;
mod slots;
mod stores;
mod table;
mod types;
mod window;

pub(crate) use overlaps::Overlaps;
pub use pointers::{Holder, LoadedPointer, Pointee};
pub use run::Found;
pub use table::{Table, TableEntry, TableReader};
pub use types::*;
pub(crate) use window::ADDRESS_MASK;

use std::hash::Hash;
use std::sync::OnceLock;

use crate::ir::Value;
use crate::ir::access::OnChip;

/// The compiled descriptor slice of one program.
#[derive(Debug, Default)]
pub struct Trace {
    gcn: bool,
    exact: schedule::Schedule,
    ranges: range::Program,
    bindings: Vec<window::Window>,
    stores: Vec<stores::Stores>,
    /// Registers that the program takes as words. The bindings' own words follow them.
    words: Vec<exact::Reg>,
    /// Registers that hold the conditions of specialised branches. The bindings' own words follow them.
    conditions: Vec<exact::Reg>,
    slots: Vec<Slot>,
    sources: Vec<slots::Source>,
    /// Where its untraced accesses take their addresses from, if that is known of them all.
    loaded_pointers: Option<Vec<LoadedPointer>>,
    /// The registers that decide its results, unless user data or a table in memory has a say too.
    deciding: Option<Vec<exact::Reg>>,
    identity: OnceLock<u128>,
    /// What becomes of each value when the program is specialised.
    plans: Vec<rewrite::Plan>,
    specialisation_words: usize,
    /// Whether the last of those words is the bindings' [`Overlaps`].
    notes_overlaps: bool,
    unbounded_reads: Option<Unbounded>,
    unbounded_writes: Option<Unbounded>,
}

impl Trace {
    /// The program's image and sampler descriptors, by [`Descriptor::slot`].
    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    /// The table that fills `slot`, if one does, with its inputs among the `words` of a run.
    pub fn table<'a>(&self, slot: u16, words: &'a [u32]) -> Option<(&Table, &'a [u32])> {
        let slots::Source::Table { table, inputs, .. } = &self.sources[usize::from(slot)] else { return None };
        Some((table, &words[inputs.clone()]))
    }

    /// What bounds all the accesses that are unbounded in the run with this `specialisation`, if anything does.
    pub fn loaded_pointers(&self, specialisation: &[u32]) -> Option<&[LoadedPointer]> {
        let is_plain = |window: &window::Window| {
            let first = || specialisation[usize::from(window.first_specialisation)];
            match window.origin {
                window::Origin::Buffer(_) => crate::lower::memory::resource::SWIZZLE.get(first()) == 0,
                window::Origin::Pointer(_) => first() & run::UNBOUNDED == 0,
                _ => true,
            }
        };
        self.loaded_pointers.as_deref().filter(|_| self.bindings.iter().all(is_plain))
    }

    /// A bit for each word of user data that a descriptor or pointer depends on.
    pub fn needed_user_data(&self) -> u64 {
        self.exact.user_data.iter().fold(0, |bits, &(index, _)| bits | 1 << index)
    }

    /// A hash of all that it does. Traces that share one give the same results, whatever their programs.
    pub fn identity(&self) -> u128 {
        *self.identity.get_or_init(|| {
            let Self { gcn, exact, ranges, bindings, words, conditions, slots, sources, .. } = self;
            let mut hasher = xxhash_rust::xxh3::Xxh3::new();
            (gcn, exact, ranges, bindings, words, conditions, slots, sources).hash(&mut hasher);
            self.stores.hash(&mut hasher);
            (&self.loaded_pointers, self.unbounded_reads, self.unbounded_writes, self.notes_overlaps).hash(&mut hasher);
            hasher.digest128()
        })
    }

    /// Whether its results depend on [`TraceInput::program_address`].
    pub fn needs_program_address(&self) -> bool {
        self.exact.steps.iter().any(|step| matches!(step, schedule::Step::ProgramAddress { .. }))
    }

    /// Whether the program uses the global wave sync or ordered counts.
    pub fn synchronises(&self) -> bool {
        self.bindings.iter().any(|window| window.origin == window::Origin::OnChip(OnChip::Sync))
    }

    /// How many of a run's specialisation words, from the first on, say which way its branches over user data go.
    pub fn conditions(&self) -> usize {
        self.conditions.len()
    }

    /// How many specialisation words each run yields.
    pub fn specialisation_words(&self) -> usize {
        self.specialisation_words
    }

    /// Which bindings overlap in the run that gave these specialisation words.
    pub(crate) fn overlaps(&self, specialisation: &[u32]) -> Overlaps {
        if !self.notes_overlaps {
            return Overlaps::NONE;
        }
        specialisation.get(self.specialisation_words - 1).map_or(Overlaps::NONE, |&word| Overlaps(word))
    }

    /// The binding through which an access of the unspecialised program goes, if it has one.
    pub fn binding_of(&self, access: Value) -> Option<u16> {
        match self.plans[access.index()] {
            rewrite::Plan::Bound { binding, .. } => Some(binding),
            _ => None,
        }
    }
}
