//! The guest's timestamps.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

/// A count at the guest's clock rate that never repeats or goes back.
pub(super) struct GuestClock {
    khz: u64,
    began: Instant,
    first: u64,
    last: AtomicU64,
}

impl GuestClock {
    pub fn new(khz: u32, first: u64) -> Self {
        Self { khz: khz.into(), began: Instant::now(), first, last: AtomicU64::new(first) }
    }

    /// The count now. It follows the host's time, or else moves only with each timestamp.
    pub fn now(&self, follows_host: bool) -> u64 {
        let elapsed = if follows_host { self.began.elapsed().as_nanos() * u128::from(self.khz) / 1_000_000 } else { 0 };
        self.first.wrapping_add(elapsed as u64).max(self.last.load(Ordering::Relaxed))
    }

    /// Takes a timestamp. One that does not follow the host comes a microsecond after the last.
    pub fn tick(&self, follows_host: bool) -> u64 {
        let step = if follows_host { 1 } else { self.khz.div_ceil(1000).max(1) };
        let now = self.now(follows_host).max(self.last.load(Ordering::Relaxed).wrapping_add(step));
        self.last.store(now, Ordering::Relaxed);
        now
    }

    /// Makes later timestamps come after `time`.
    pub fn advance_to(&self, time: u64) {
        self.last.fetch_max(time, Ordering::Relaxed);
    }
}
