//! Jobs and fences.

use doorbell::SubmissionId;
use rustix::time::{ClockId, clock_gettime};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// Signals once all of its submissions have finished. The empty fence has always signalled.
#[derive(Clone, Default)]
pub(crate) struct Fence(pub Vec<SubmissionId>);

/// A submission that has yet to finish.
pub(crate) struct Job {
    pub context: u32,
    pub sequence: u64,
    /// The buffer and offset at which the kernel stores `sequence` when the job is done.
    pub user_fence: Option<(u32, u64)>,
}

#[derive(Default)]
pub(crate) struct Jobs(pub BTreeMap<SubmissionId, Job>);

impl Jobs {
    pub fn signalled(&self, fence: &Fence) -> bool {
        !fence.0.iter().any(|submission| self.0.contains_key(submission))
    }

    /// What is left of all of `fences`.
    pub fn merge<'a>(&self, fences: impl IntoIterator<Item = &'a Fence>) -> Fence {
        let mut left: Vec<_> =
            fences.into_iter().flat_map(|fence| &fence.0).filter(|id| self.0.contains_key(id)).copied().collect();
        left.sort_unstable();
        left.dedup();
        Fence(left)
    }
}

/// When a wait gives up. `None` is never.
pub(crate) type Deadline = Option<Instant>;

/// The kernel's timeouts are absolute nanoseconds of CLOCK_MONOTONIC. Those of amdgpu never expire if negative.
pub(crate) fn deadline(nanoseconds: u64) -> Deadline {
    let now = clock_gettime(ClockId::Monotonic);
    let now = Duration::new(now.tv_sec as u64, now.tv_nsec as u32);
    let left = Duration::from_nanos(nanoseconds).saturating_sub(now);
    (nanoseconds < i64::MAX as u64).then(|| Instant::now() + left)
}
