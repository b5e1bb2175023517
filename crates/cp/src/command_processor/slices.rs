//! Starting on a long submission while its guest thread is still preparing it.
//!
//! That begins only once nothing else is queued, so there is nothing for it to conflict with. What other threads
//! queue meanwhile is caught by the command processor's own check of each slice's reads.

use crate::prepare::prepared::Prepared;
use crate::walk::Extent;
use std::collections::VecDeque;

/// The operations of a first slice. With few cores, the two threads would only take turns with the host's driver.
pub(super) fn first_size() -> Option<usize> {
    std::thread::available_parallelism().is_ok_and(|cores| cores.get() >= 4).then_some(64)
}

/// How far slice `number` goes. Each costs a fresh decoding of all state, so they grow, and the last takes the rest.
pub(super) fn extent(first_size: Option<usize>, number: u32) -> Extent {
    const MOST_SLICES: u32 = 256;
    first_size.filter(|_| number < MOST_SLICES).map_or(Extent::Submission, |size| Extent::Slice(size << number.min(3)))
}

/// The later slices of a queue's first submission.
#[derive(Default)]
pub(super) struct Slices {
    pub ready: VecDeque<Box<Prepared>>,
    pub more_will_come: bool,
    /// Whether the command processor has run all that it has taken.
    pub is_wanted: bool,
}

impl Slices {
    pub fn is_starved(&self) -> bool {
        self.is_wanted && self.more_will_come && self.ready.is_empty()
    }
}
