//! Threads that compile ahead of the command processor.

use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Jobs only ever get ahead of work that the command processor would do itself, so those that
/// have not begun at the end are dropped.
#[derive(Default)]
pub(super) struct Workers {
    /// Started with the first job.
    pool: OnceLock<Option<ThreadPool>>,
    /// Whether the end has come. Each job holds it for reading as it runs.
    has_ended: Arc<RwLock<bool>>,
}

impl Workers {
    /// Queues a job, to start after those before it.
    pub(super) fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        let Some(pool) = self.pool.get_or_init(start) else { return };
        let has_ended = self.has_ended.clone();
        pool.spawn_fifo(move || {
            let has_ended = has_ended.read();
            if !*has_ended {
                job();
            }
        });
    }
}

fn start() -> Option<ThreadPool> {
    let builder = ThreadPoolBuilder::new().thread_name(|_| "doorbell-compile".into()).stack_size(8 << 20);
    // A job that panicked has said so, and its work is done again where it is needed.
    let pool = builder.panic_handler(drop).build();
    pool.inspect_err(|error| tracing::warn!(%error, "nothing will be compiled ahead")).ok()
}

impl Drop for Workers {
    fn drop(&mut self) {
        *self.has_ended.write() = true;
    }
}
