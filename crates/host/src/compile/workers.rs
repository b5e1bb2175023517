//! Threads that compile beside the command processor.

use std::sync::{Arc, OnceLock};

use parking_lot::{Condvar, Mutex};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// How soon a job's result is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Urgency {
    /// Work waits for it, or soon will. Such jobs have a thread for each core.
    Awaited,
    /// It only saves time later. Such jobs have a quarter as many threads of their own, and hold no other up.
    Background,
}

#[derive(Default)]
struct Counts {
    /// For each urgency.
    unfinished: [usize; 2],
    running: usize,
    has_ended: bool,
}

/// No result depends on a job, so those that have not begun at the [end](Self::end) are dropped.
#[derive(Default)]
pub(super) struct Workers {
    /// For each urgency. A pool starts with its first job.
    pools: [OnceLock<Option<ThreadPool>>; 2],
    counts: Arc<(Mutex<Counts>, Condvar)>,
}

/// Counts a job as over when it is dropped, even by a panic.
struct Ticket {
    counts: Arc<(Mutex<Counts>, Condvar)>,
    urgency: Urgency,
    is_running: bool,
}

impl Ticket {
    fn begin(&mut self) -> bool {
        let mut counts = self.counts.0.lock();
        self.is_running = !counts.has_ended;
        counts.running += usize::from(self.is_running);
        self.is_running
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut counts = self.counts.0.lock();
        counts.unfinished[self.urgency as usize] -= 1;
        counts.running -= usize::from(self.is_running);
        self.counts.1.notify_all();
    }
}

impl Urgency {
    pub(super) fn threads(self) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        if self == Self::Awaited { cores } else { cores.div_ceil(4) }
    }

    fn start(self) -> Option<ThreadPool> {
        let builder = ThreadPoolBuilder::new().num_threads(self.threads()).stack_size(8 << 20);
        // A job that panicked has said so, and its work is done again where it is needed.
        let pool = builder.thread_name(|_| "doorbell-compile".into()).panic_handler(drop).build();
        pool.inspect_err(|error| tracing::warn!(%error, "nothing will be compiled ahead")).ok()
    }
}

impl Workers {
    /// Queues a job, to start after those before it.
    pub(super) fn spawn(&self, urgency: Urgency, job: impl FnOnce() + Send + 'static) {
        let Some(pool) = self.pools[urgency as usize].get_or_init(|| urgency.start()) else { return };
        self.counts.0.lock().unfinished[urgency as usize] += 1;
        let mut ticket = Ticket { counts: self.counts.clone(), urgency, is_running: false };
        pool.spawn_fifo(move || {
            if ticket.begin() {
                job();
            }
        });
    }

    pub(super) fn are_awaited(&self) -> bool {
        self.counts.0.lock().unfinished[Urgency::Awaited as usize] > 0
    }

    /// Waits until every job has run.
    pub(super) fn finish(&self) {
        self.counts.1.wait_while(&mut self.counts.0.lock(), |counts| counts.unfinished != [0; 2]);
    }

    /// Waits for the jobs that have begun, and lets no other begin.
    pub(super) fn end(&self) {
        let mut counts = self.counts.0.lock();
        counts.has_ended = true;
        self.counts.1.wait_while(&mut counts, |counts| counts.running > 0);
    }
}
