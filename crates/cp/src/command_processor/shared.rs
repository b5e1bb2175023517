//! What the guest's threads, the command processor's and the event thread share.

use super::clock::GuestClock;
use super::log::Log;
use super::observer::{Observer, Preparation};
use super::settings::Event;
use super::state::State;
use super::sync::{Condvar, Mutex};
use crate::prepare::preparation::Environment;
use crate::prepare::prepared::Prepared;
use crate::spans::WrittenSpans;
use memory::{Span, SpanSet};
use operations::{Backend, Lookahead, Queue, Wait};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering, fence};
use std::time::Instant;

/// What the threads share.
pub(super) struct Shared {
    pub environment: Environment,
    pub observer: Option<Arc<dyn Observer>>,
    pub on_event: Box<dyn Fn(Event) + Send + Sync>,
    pub log: Option<Arc<dyn Log>>,
    pub lookahead: Option<Lookahead>,
    pub clock: GuestClock,
    pub state: Mutex<State>,
    /// Wakes the command processor, which watches `rung` for a while before it sleeps.
    pub work: Condvar,
    pub rung: AtomicU64,
    /// Notified when a submission is issued or a queue blocks.
    pub issued: Condvar,
    /// Wakes the event thread.
    pub flushed: Condvar,
    /// Notified when submissions finish, and when the command processor runs out of work.
    pub finished: Condvar,
    /// Whether any queue waits on memory.
    pub watching: AtomicBool,
    pub retired_backend: Mutex<Option<Box<dyn Backend>>>,
}

impl Shared {
    /// Has the command processor look at the state, which the caller has changed under the lock.
    pub fn ring_processor(&self) {
        self.rung.fetch_add(1, Ordering::Release);
        self.work.notify_all();
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state.lock());
        self.ring_processor();
        result
    }

    /// Wakes the queues that wait on `span`.
    pub fn written(&self, span: Span) {
        fence(Ordering::SeqCst);
        if self.watching.load(Ordering::Relaxed) {
            let aliased = self.environment.memory.is_aliased(span);
            let mut state = self.state.lock();
            let waits_on = |wait: Wait| aliased || wait.span().overlaps(span);
            for queue in state.queues.iter_mut().filter(|queue| queue.watched.is_some_and(waits_on)) {
                queue.woken = true;
                self.ring_processor();
            }
        }
    }

    pub fn report(&self, queue: Queue, on_processor: bool, began: Instant, prepared: &Prepared) -> Preparation {
        let time = began..Instant::now();
        let mut writes = WrittenSpans::of(prepared, &self.environment.memory);
        if on_processor {
            // It stops wherever it likes, and goes on with the next preparation.
            writes.unbounded.clone_from(&prepared.output.unbounded_store);
        }
        let reads = prepared.reads.spans().collect::<SpanSet>().iter().collect();
        Preparation { queue, on_processor, time, reads, writes, stale: None }
    }
}

/// Lets every waiting thread go when one of the two threads ends, even by a panic in a callback.
pub(super) struct Closer<'a>(pub &'a Shared);

impl Drop for Closer<'_> {
    fn drop(&mut self) {
        self.0.change(|state| (state.closing, state.closed) = (true, true));
        [&self.0.issued, &self.0.flushed, &self.0.finished].into_iter().for_each(Condvar::notify_all);
    }
}
