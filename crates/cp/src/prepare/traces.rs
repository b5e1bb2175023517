//! The traces of the current epoch. Most draws bind what an earlier one did, and differ only in constants.

use crate::Arguments;
use crate::memory::GuestAddress;
use crate::register_file::ones;
use shader_translate::trace::Trace;

/// How many traces are remembered. Each has one place, and takes it from whatever was there.
const PLACES: usize = 1024;

/// All that a trace depends on, but for user data. Within an epoch, memory holds what it did.
#[derive(Clone, Copy, Default)]
pub(crate) struct TraceKey {
    identity: u128,
    /// The words of user data that it depends on.
    pub needed: u64,
}

/// Where a trace that was not found belongs.
#[derive(Clone, Copy)]
pub(crate) struct Vacancy(usize);

impl TraceKey {
    pub fn new(trace: &Trace, program: GuestAddress, border_colours: GuestAddress) -> Self {
        let program = if trace.needs_program_address() { program.get() } else { 0 };
        let identity = trace.identity() ^ (u128::from(program) << 64 | u128::from(border_colours.get()));
        Self { identity, needed: trace.needed_user_data() }
    }
}

#[derive(Clone, Copy, Default)]
struct Entry {
    identity: u128,
    epoch: u64,
    arguments: Arguments,
}

#[derive(Default)]
pub(super) struct Traces(Vec<Entry>);

impl Traces {
    /// The results of a run of this epoch that `user_data` would repeat. `arena` holds that run's user data.
    #[inline(always)]
    pub fn find(&self, epoch: u64, key: &TraceKey, user_data: &[u32], arena: &[u32]) -> Result<&Arguments, Vacancy> {
        let words = ones(key.needed, 0).filter_map(|word| user_data.get(word));
        let mix = |hash: u64, &word| (hash.rotate_left(20) ^ u64::from(word)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let place = (words.fold(key.identity as u64, mix) >> (64 - PLACES.ilog2())) as usize;
        let agrees = |old: &[u32]| ones(key.needed, 0).all(|word| old.get(word) == user_data.get(word));
        match self.0.get(place) {
            Some(Entry { identity, epoch: made_in, arguments })
                if *made_in == epoch && *identity == key.identity && agrees(arguments.user_data.of(arena)) =>
            {
                Ok(arguments)
            }
            _ => Err(Vacancy(place)),
        }
    }

    #[inline]
    pub fn insert(&mut self, Vacancy(place): Vacancy, epoch: u64, key: &TraceKey, arguments: Arguments) {
        if self.0.is_empty() {
            self.0.resize(PLACES, Entry::default());
        }
        self.0[place] = Entry { identity: key.identity, epoch, arguments };
    }
}
