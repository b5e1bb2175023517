//! The traces of the current epoch. Most draws bind what an earlier one did, and differ only in constants.

use memory::GuestAddress;
use memory::bits::ones;
use operations::Arguments;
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
pub(crate) struct Vacancy(u16);

impl TraceKey {
    pub fn new(trace: &Trace, program: GuestAddress, border_colours: GuestAddress) -> Self {
        let program = if trace.needs_program_address() { program.get() } else { 0 };
        let identity = trace.identity() ^ (u128::from(program) << 64 | u128::from(border_colours.get()));
        Self { identity, needed: trace.needed_user_data() }
    }
}

struct Entry {
    identity: u128,
    arguments: Arguments,
    place: u16,
}

/// The entries lie side by side, so that an epoch with few of them touches few cache lines.
pub(crate) struct Traces {
    entries: Vec<Entry>,
    /// For each place, the entry that last had it. That may be gone, or another place's by now.
    places: [u16; PLACES],
}

impl Default for Traces {
    fn default() -> Self {
        Self { entries: Vec::new(), places: [0; PLACES] }
    }
}

impl Traces {
    pub fn clear(&mut self) {
        self.entries.clear();
    }

    /// The results of a run of this epoch that `user_data` would repeat. `arena` holds that run's user data.
    #[inline(always)]
    pub fn find(&self, key: &TraceKey, user_data: &[u32], arena: &[u32]) -> Result<&Arguments, Vacancy> {
        let words = ones(key.needed, 0).filter_map(|word| user_data.get(word));
        let mix = |hash: u64, &word| (hash.rotate_left(20) ^ u64::from(word)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let place = (words.fold(key.identity as u64, mix) >> (64 - PLACES.ilog2())) as usize;
        let agrees = |old: &[u32]| ones(key.needed, 0).all(|word| old.get(word) == user_data.get(word));
        match self.entries.get(usize::from(self.places[place])) {
            Some(Entry { identity, arguments, .. })
                if *identity == key.identity && agrees(arguments.user_data.of(arena)) =>
            {
                Ok(arguments)
            }
            _ => Err(Vacancy(place as u16)),
        }
    }

    #[inline]
    pub fn insert(&mut self, Vacancy(place): Vacancy, key: &TraceKey, arguments: Arguments) {
        let (index, new) = (&mut self.places[usize::from(place)], Entry { identity: key.identity, arguments, place });
        match self.entries.get_mut(usize::from(*index)) {
            Some(old) if old.place == place => *old = new,
            _ => {
                *index = self.entries.len() as u16;
                self.entries.push(new);
            }
        }
    }
}
