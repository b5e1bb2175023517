//! The command processor's thread: it gives the queues turns, and decides when the backend flushes.

use super::ends::Running;
use super::execute::{Executor, Outcome};
use super::float_mode::DefaultFloatMode;
use super::flush::Unflushed;
use super::settings::Statistics;
use super::shared::{Closer, Shared};
use super::state::State;
use super::sync::{self, MutexGuard};
use crate::markers::OpenMarkers;
use decode::unknown::UnknownRegisters;
use operations::{Backend, Queue, SubmissionId};
use std::sync::atomic::{Ordering, fence};
use std::time::{Duration, Instant};

/// How long work may sit with the backend, while more keeps coming, before it is started.
const FLUSH_AGE: Duration = Duration::from_millis(1);
/// With this many flushes unfinished the host has enough to do, and new work gathers into one.
const FLUSHES_IN_FLIGHT: usize = 2;
/// How long the thread looks for more work before it sleeps. Waking it costs the guest a system call.
/// It does not yield meanwhile: on a busy host that gives a whole time slice away.
const SPIN: Duration = Duration::from_micros(50);
/// How long it looks for more before it flushes, if nobody is waiting. A guest's small submissions then share a flush.
const LINGER: Duration = Duration::from_micros(15);
/// Rings that come closer than this are a burst. To follow one a submission at a time would pull the queue's cache
/// lines from under the guest for each, so the thread lets it go on for a while first.
const BURST_GAP: Duration = Duration::from_micros(3);
const BURST: Duration = Duration::from_micros(200);
/// How often a wait is polled, where the guest can store to its label unnoticed.
const POLL: Duration = Duration::from_micros(250);

type Locked<'a> = MutexGuard<'a, State>;

pub(super) fn run(shared: &Shared, backend: Box<dyn Backend>) {
    let _mode = DefaultFloatMode::enter();
    let _closer = Closer(shared);
    let mut state = shared.state.lock();
    state.own_threads.push(sync::current());
    state.processor_thread = Some(sync::current());
    let mut executor = Executor {
        shared,
        backend,
        unflushed: Unflushed::default(),
        settings: state.settings,
        counted: Statistics::default(),
        unknown_registers: UnknownRegisters::new(shared.environment.guest.family()),
        blind: false,
        halted: false,
        prepared: None,
        current: (Queue::GRAPHICS, SubmissionId(0)),
        began: Instant::now(),
        markers: OpenMarkers::default(),
    };
    let mut next = 0;
    loop {
        let mut runnable = state.next_runnable(next);
        if runnable.is_none() && !executor.unflushed.is_urgent() {
            // Everything below is decided afresh under the lock, which is then held until the thread sleeps.
            state = linger(shared, state);
            runnable = state.next_runnable(next);
        }
        let due = executor.unflushed.since().is_some_and(|since| {
            // A flush between two slices would end a render pass that the second goes on with.
            let is_between_slices = state.queues.iter().any(|queue| queue.slices.is_wanted);
            let idle = runnable.is_none() && (state.in_flight < FLUSHES_IN_FLIGHT || state.closing);
            let is_old = !sync::is_modelled() && since.elapsed() > FLUSH_AGE;
            executor.unflushed.is_urgent() || (idle || is_old) && (!is_between_slices || state.is_held())
        });
        state = match runnable {
            _ if due => executor.flush(state),
            Some(queue) => {
                next = queue + 1;
                executor.give_turn(state, queue)
            }
            None if state.closing && (state.in_flight == 0 || state.closed) => break,
            None => sleep(shared, state),
        };
    }
    drop(state);
    // The backend holds results that memory may still fetch, so it lasts as long as the command processor.
    *shared.retired_backend.lock() = Some(executor.backend);
}

/// Lets go of the lock for a moment, or until somebody rings, unless a thread waits for a flush.
/// With a blocked queue it does not, since that may have to be polled.
fn linger<'a>(shared: &'a Shared, state: Locked<'a>) -> Locked<'a> {
    if state.awaiting > 0 && state.unflushed || state.queues.iter().any(|queue| queue.blocked.is_some()) {
        return state;
    }
    let limit = if state.unflushed { LINGER } else { SPIN };
    let rings = || shared.rung.load(Ordering::Acquire);
    let mut seen = rings();
    drop(state);
    spin(limit, || rings() == seen);
    spin(BURST, || std::mem::replace(&mut seen, rings()) != seen && spin(BURST_GAP, || true));
    shared.state.lock()
}

/// Spins while `goes_on`, and says whether that lasted for all of `limit`.
fn spin(limit: Duration, mut goes_on: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !sync::is_modelled() && goes_on() {
        if began.elapsed() >= limit {
            return true;
        }
        std::hint::spin_loop();
    }
    false
}

fn sleep<'a>(shared: &'a Shared, mut state: Locked<'a>) -> Locked<'a> {
    shared.finished.notify_all();
    shared.issued.notify_all();
    let memory = &shared.environment.memory;
    let polls =
        state.queues.iter().filter_map(|queue| queue.blocked).any(|(_, wait)| memory.needs_polling(wait.span()));
    state = shared.work.wait(state, polls.then_some(POLL));
    if polls {
        state.wake_all();
    }
    state
}

impl<'a> Executor<'a> {
    fn give_turn(&mut self, mut state: Locked<'a>, index: usize) -> Locked<'a> {
        let (shared, began) = (self.shared, Instant::now());
        (self.settings, self.blind, state.busy) = (state.settings, state.is_blind(), true);
        let queue = &mut state.queues[index];
        let id = queue.head().expect("a queue that can run has a submission");
        let starting = queue.running.replace(id).is_none().then(|| queue.queued.pop_front()).flatten();
        let (ends, sound, watched) = (queue.ends.clone(), queue.sound_version, queue.watched);
        (self.current, self.began) = ((queue.public_name(), id), began);
        queue.woken = false;
        let slice = std::mem::take(&mut queue.slices.is_wanted).then(|| queue.slices.ready.pop_front());
        let abandoned = state.unfinished[&id].abandoned;
        drop(state);

        let issued_before = self.unflushed.operations();
        let outcome = {
            let _span = tracing::debug_span!("run", submission = id.0).entered();
            let mut back = ends.back.lock();
            if let Some(queued) = starting {
                back.running = Some(Running::start(queued, sound));
            }
            if let (Some(running), Some(slice)) = (&mut back.running, slice) {
                running.resume(slice);
            }
            self.turn(&mut back, abandoned)
        };
        let ended = Instant::now();
        if let Some(observer) = shared.observer.as_ref().filter(|_| !matches!(outcome, Outcome::Blocked(..))) {
            observer.ran(id, began..ended);
        }

        let mut state = shared.state.lock();
        if self.unflushed.operations() != issued_before {
            // Memory does not say what a backend writes.
            state.wake_all();
        }
        let queue = &mut state.queues[index];
        (queue.blocked, queue.watched) = match outcome {
            // A write may have come between the read and the start of the watch, so it looks once more first.
            Outcome::Blocked(packet, wait) => (watched.map(|_| (packet, wait)), Some(wait)),
            _ => (None, None),
        };
        if let Outcome::SliceRun(slice) = outcome {
            queue.slices.is_wanted = true;
            state.recycle(slice);
        } else if let Outcome::Ended { diverged, spare } = outcome {
            queue.slices.ready.clear();
            (queue.running, queue.issued) = (None, SubmissionId(id.0 + 1));
            if diverged {
                queue.register_version += 1;
                queue.sound_version = queue.register_version;
            }
            spare.into_iter().for_each(|prepared| state.recycle(prepared));
            state.steps = state.steps.map(|steps| steps.saturating_sub(1));
            state.last_issued = Some(id);
        }
        if watched.is_some() != state.queues[index].watched.is_some() {
            shared.watching.store(state.queues.iter().any(|queue| queue.watched.is_some()), Ordering::Relaxed);
            // It pairs with the one after a write: either the writer sees the watch, or the next look sees the write.
            fence(Ordering::SeqCst);
        }
        self.end_stretch(state, ended - began)
    }

    fn flush(&mut self, mut state: Locked<'a>) -> Locked<'a> {
        let began = Instant::now();
        state.busy = true;
        drop(state);
        let flush = {
            let _span = tracing::debug_span!("flush").entered();
            self.unflushed.flush(&mut *self.backend, self.current)
        };
        let mut state = self.shared.state.lock();
        state.flushes.push_back(flush);
        state.in_flight += 1;
        self.shared.flushed.notify_all();
        self.end_stretch(state, began.elapsed())
    }

    fn end_stretch(&mut self, mut state: Locked<'a>, busy: Duration) -> Locked<'a> {
        state.statistics.add_turn(&std::mem::take(&mut self.counted), busy);
        (state.busy, state.unflushed) = (false, self.unflushed.since().is_some());
        self.shared.issued.notify_all();
        state
    }
}
