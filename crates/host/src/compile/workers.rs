//! Threads that compile ahead of the command processor.

use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender};
use parking_lot::Mutex;

type Job = Box<dyn FnOnce() + Send>;

/// Jobs only ever get ahead of work that the command processor would do itself, so those that
/// are left at the end are dropped.
pub(super) struct Workers {
    jobs: Option<Sender<Job>>,
    waiting: Receiver<Job>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl Workers {
    const MOST: usize = 8;

    pub(super) fn new() -> Self {
        let (jobs, waiting) = crossbeam_channel::unbounded();
        Self { jobs: Some(jobs), waiting, threads: Mutex::default() }
    }

    /// Queues a job. Threads start one by one, as jobs come.
    pub(super) fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        if let Some(jobs) = &self.jobs {
            jobs.send(Box::new(job)).expect("the pool holds a receiver");
        }
        let mut threads = self.threads.lock();
        if threads.len() < thread::available_parallelism().map_or(1, usize::from).min(Self::MOST) {
            let waiting = self.waiting.clone();
            let builder = thread::Builder::new().name("doorbell-compile".into()).stack_size(8 << 20);
            threads.extend(builder.spawn(move || waiting.iter().for_each(|job| job())));
        }
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.jobs = None;
        self.waiting.try_iter().for_each(drop);
        for thread in self.threads.get_mut().drain(..) {
            // A job that panicked has said so, and its work was done again where it was needed.
            let _ = thread.join();
        }
    }
}
