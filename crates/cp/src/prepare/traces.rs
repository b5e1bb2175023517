//! The traces of the current epoch. Most draws bind what an earlier one did, and differ only in constants.

use crate::Arguments;
use crate::memory::GuestAddress;
use crate::register_file::ones;
use rustc_hash::FxHasher;
use std::hash::{Hash, Hasher};

/// How many traces are remembered. Each has one place, and takes it from whatever was there.
const PLACES: usize = 1024;

/// All that a trace depends on, but for user data. Within an epoch, memory holds what it did.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct TraceKey {
    /// The program's place in the host's memory. The preparation keeps it there.
    pub program: usize,
    pub address: GuestAddress,
    /// The words of user data that it depends on.
    pub needed: u64,
    pub border_colours: GuestAddress,
}

impl TraceKey {
    #[inline]
    fn place(self, user_data: &[u32]) -> usize {
        let mut hasher = FxHasher::default();
        self.program.hash(&mut hasher);
        ones(self.needed, 0).filter_map(|word| user_data.get(word)).for_each(|&word| hasher.write_u32(word));
        hasher.finish() as usize % PLACES
    }
}

#[derive(Default)]
pub(super) struct Traces(Vec<(u64, TraceKey, Arguments)>);

impl Traces {
    /// The results of a run of this epoch that `user_data` would repeat. `arena` holds that run's user data.
    #[inline]
    pub fn find(&self, epoch: u64, key: TraceKey, user_data: &[u32], arena: &[u32]) -> Option<&Arguments> {
        let (made_in, made_for, arguments) = self.0.get(key.place(user_data))?;
        let agrees = |old: &[u32]| ones(key.needed, 0).all(|word| old.get(word) == user_data.get(word));
        (*made_in == epoch && *made_for == key && agrees(arguments.user_data.of(arena))).then_some(arguments)
    }

    pub fn insert(&mut self, epoch: u64, key: TraceKey, arguments: Arguments, arena: &[u32]) {
        if self.0.is_empty() {
            self.0.resize_with(PLACES, Default::default);
        }
        self.0[key.place(arguments.user_data.of(arena))] = (epoch, key, arguments);
    }
}
