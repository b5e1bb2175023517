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
mod range;
mod rewrite;
mod run;
mod schedule;
mod types;
mod window;

pub use types::*;
pub(crate) use window::ADDRESS_MASK;

use crate::ir::Value;

/// The compiled descriptor slice of one program.
#[derive(Debug, Default)]
pub struct Trace {
    gcn: bool,
    exact: schedule::Schedule,
    ranges: range::Program,
    bindings: Vec<window::Window>,
    /// Registers that the program takes as words. The bindings' own words follow them.
    words: Vec<exact::Reg>,
    /// Registers that hold the conditions of specialised branches. The bindings' own words follow them.
    conditions: Vec<exact::Reg>,
    slots: Vec<Slot>,
    sources: Vec<run::Source>,
    /// What becomes of each value when the program is specialised.
    plans: Vec<rewrite::Plan>,
    specialisation_words: usize,
    unbounded_reads: Option<Unbounded>,
    unbounded_writes: Option<Unbounded>,
}

impl Trace {
    /// The program's image and sampler descriptors, by [`Descriptor::slot`].
    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    /// A bit for each word of user data that a descriptor or pointer depends on.
    pub fn needed_user_data(&self) -> u64 {
        self.exact.user_data.iter().fold(0, |bits, &(index, _)| bits | 1 << index)
    }

    /// How many specialisation words each run yields.
    pub fn specialisation_words(&self) -> usize {
        self.specialisation_words
    }

    /// The binding through which an access of the unspecialised program goes, if it has one.
    pub fn binding_of(&self, access: Value) -> Option<u16> {
        match self.plans[access.index()] {
            rewrite::Plan::Bound { binding, .. } => Some(binding),
            _ => None,
        }
    }
}
