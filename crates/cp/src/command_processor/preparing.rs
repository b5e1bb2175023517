//! The guest thread's side of a submission: prepare it, and wait and prepare again while that is stale.

use super::ends::Front;
use super::observer::{Preparation, Stale};
use super::overlap::{Conflict, QueuedValue};
use super::settings::{Error, PrepareMode};
use super::shared::Shared;
use super::slices;
use super::state::State;
use super::sync::MutexGuard;
use crate::limits;
use crate::prepare::prepared::{End, Prepared};
use crate::prepare::reads::QueuedWork;
use crate::walk::{Cursor, Extent, Work};
use memory::GuestAddress;
use operations::{Queue, SubmissionId};
use smallvec::SmallVec;
use std::time::{Duration, Instant};

/// How often a submission is prepared again before it is left to the command processor.
const REPEATS: usize = 3;

type Locked<'a> = MutexGuard<'a, State>;
type Ids = SmallVec<[SubmissionId; 8]>;

/// The work that is queued ahead of a preparation.
struct Ahead<'a> {
    shared: &'a Shared,
    queue: usize,
    /// Each queue's first submission that had not been issued when the preparation began. Conflicts are looked for from
    /// there on, so a store is forwarded even if it has been made since.
    unissued: &'a [SubmissionId],
}

impl QueuedWork for Ahead<'_> {
    fn value_at(&self, address: GuestAddress) -> Option<u32> {
        let state = self.shared.state.lock();
        let mut value = None;
        for (index, queue) in state.queues.iter().enumerate() {
            let first = self.unissued.get(index).copied().unwrap_or(queue.issued);
            match queue.writes.value_at(first, address) {
                QueuedValue::Untouched => {}
                QueuedValue::Stored(stored) if index == self.queue => value = Some(stored),
                // Nothing here says in which order two queues will write.
                _ => return None,
            }
        }
        value
    }

    fn has_run_out(&self) -> bool {
        self.shared.state.lock().queues.iter().all(|queue| queue.tail().is_none())
    }
}

/// One call of `submit`.
struct Submitting<'a> {
    shared: &'a Shared,
    queue: usize,
    work: Work,
    after: Vec<SubmissionId>,
    began: Instant,
    waited: Duration,
    preparations: u64,
    /// For the observer.
    reports: Vec<Preparation>,
}

/// Prepares `work` on this thread if it can, and queues it.
pub(super) fn preparing(
    shared: &Shared,
    name: Queue,
    work: Work,
    after: &[SubmissionId],
) -> Result<SubmissionId, Error> {
    let began = Instant::now();
    let _span = tracing::debug_span!("submit", queue = %name).entered();
    let mut state = shared.state.lock();
    if state.closing {
        return Err(Error::ShutDown);
    }
    if let Some(&id) = after.iter().find(|&&id| id >= state.next_id) {
        return Err(Error::NoSuchSubmission(id));
    }
    let queue = state.queue(name, shared.environment.guest.generation)?;
    let (waited, reports) = (Duration::ZERO, Vec::new());
    let mut call = Submitting { shared, queue, work, after: after.to_vec(), began, waited, preparations: 0, reports };

    let (mut state, id) = call.run(state);
    state.statistics.prepared_again += call.preparations.saturating_sub(1);
    state.statistics.waiting += call.waited;
    state.statistics.submitting += began.elapsed();
    let closed = state.closed;
    drop(state);
    shared.ring_processor();
    if let Some(observer) = &shared.observer {
        call.reports.iter().for_each(|report| observer.prepared(id, report));
    }
    if closed { Err(Error::ShutDown) } else { Ok(id) }
}

impl<'a> Submitting<'a> {
    fn run(&mut self, mut state: Locked<'a>) -> (Locked<'a>, SubmissionId) {
        if state.is_own_thread() {
            return self.hand_over(state);
        }
        state = self.make_room(state);
        let mut awaited = Ids::new();
        // A queue whose registers are unknown costs one more round, in which nothing is prepared.
        for _ in 0..=REPEATS + 1 {
            if state.settings.prepare != PrepareMode::Guest || self.preparations > REPEATS as u64 {
                break;
            }
            let issued;
            (state, issued) = self.wait_for(state, &awaited);
            if !issued {
                break;
            }
            match self.attempt(state) {
                (state, Ok(id)) => return (state, id),
                (locked, Err(writers)) => (state, awaited) = (locked, writers),
            }
        }
        self.hand_over(state)
    }

    /// Prepares once. If that is stale, it gives the submissions that must run before the next try.
    fn attempt(&mut self, state: Locked<'a>) -> (Locked<'a>, Result<SubmissionId, Ids>) {
        let shared = self.shared;
        let ends = state.queues[self.queue].ends.clone();
        drop(state);
        let mut front = ends.front.lock();
        let mut state = shared.state.lock();
        let queue = &state.queues[self.queue];
        let (name, version) = (queue.public_name(), queue.register_version);
        if let Some(last) = queue.tail().filter(|_| front.version != version) {
            return (state, Err(Ids::from_elem(last, 1)));
        }
        let unissued: Ids = state.queues.iter().map(|queue| queue.issued).collect();
        let first_slice = state.first_slice.filter(|_| shared.observer.is_none() && !state.is_held());
        let mut prepared = state.spares.pop().unwrap_or_default();
        state.preparing += 1;
        drop(state);

        if front.version != version {
            // The queue is empty, so the registers that it really has are the ones to carry on from.
            front.kept.clone_from(ends.back.lock().registers());
            let Front { walker, kept, .. } = &mut *front;
            walker.registers.carried().clone_from(kept);
            front.version = version;
        }
        let began = shared.observer.as_ref().map(|_| Instant::now());
        let ahead = Ahead { shared, queue: self.queue, unissued: &unissued };
        let reads = (&shared.environment, Some(&ahead as &dyn QueuedWork));
        let extent = first_slice.map_or(Extent::Submission, Extent::Slice);
        front.walker.prepare(reads, &self.work, Cursor::default(), extent, &mut prepared);
        self.preparations += 1;
        self.reports.extend(began.map(|began| shared.report(name, false, began, &prepared)));
        self.look_ahead(&front, &prepared);

        // Checking for overlaps, carrying the registers and queueing are one step.
        let mut state = shared.state.lock();
        state.preparing -= 1;
        let firsts = unissued.into_iter().chain(std::iter::repeat(SubmissionId(0)));
        let conflicts =
            state.queues.iter().zip(firsts).filter_map(|(queue, first)| queue.writes.conflict(first, &prepared));
        let conflicts: SmallVec<[_; 4]> = conflicts.filter(|_| !state.is_blind()).collect();
        let stale = match conflicts.iter().max() {
            Some(&Conflict { writer, read }) => Stale::Conflict { read, writer },
            None if state.queues[self.queue].register_version != version => Stale::Registers,
            None => {
                let (state, id) = self.keep(state, &mut front, prepared);
                return (state, Ok(id));
            }
        };
        front.discard(&prepared);
        state.recycle(prepared);
        state.statistics.conflicts += 1;
        self.reports.last_mut().into_iter().for_each(|report| report.stale = Some(stale));
        let same_queue =
            state.queues[self.queue].tail().filter(|_| state.queues[self.queue].register_version != version);
        (state, Err(conflicts.iter().map(|conflict| conflict.writer).chain(same_queue).collect()))
    }

    fn look_ahead(&self, front: &Front, prepared: &Prepared) {
        if let Some(lookahead) =
            self.shared.lookahead.as_ref().filter(|_| front.walker.caches.decoding.met_new_program())
        {
            lookahead(&prepared.output.operations, &prepared.arenas);
        }
    }

    /// Queues a preparation. If it is a first slice, it then prepares the others, and hands each over as it is made.
    fn keep(&mut self, mut state: Locked<'a>, front: &mut Front, first: Box<Prepared>) -> (Locked<'a>, SubmissionId) {
        let (mut unbounded, mut complete) = (false, false);
        let mut take_stock = |front: &mut Front, prepared: &Prepared| {
            front.carry_registers(prepared);
            (unbounded, complete) = (unbounded || prepared.is_unbounded(), matches!(prepared.end, End::Finished));
            prepared.next_slice()
        };
        let (mut next, mut number) = (take_stock(front, &first), 0);
        let work = if next.is_some() { self.work.clone() } else { std::mem::take(&mut self.work) };
        let id = state.enqueue(self.queue, work, std::mem::take(&mut self.after), Some((first, front.version)));
        while let Some(cursor) = next {
            number += 1;
            state.queues[self.queue].slices.more_will_come = true;
            let (extent, mut slice) =
                (slices::extent(state.first_slice, number), state.spares.pop().unwrap_or_default());
            drop(state);
            self.shared.ring_processor();
            front.walker.go_on((&self.shared.environment, None), &self.work, cursor, extent, &mut slice);
            self.look_ahead(front, &slice);
            next = take_stock(front, &slice);
            state = self.shared.state.lock();
            let queue = &mut state.queues[self.queue];
            queue.slices.more_will_come = false;
            // A fault or a stale read may have ended the submission without it.
            queue.slices.ready.extend(Some(slice).filter(|_| queue.issued <= id));
        }

        let anyone_preparing = state.preparing > 0;
        state.statistics.unbounded += u64::from(unbounded);
        let queue = &mut state.queues[self.queue];
        queue.writes.sweep(queue.issued, anyone_preparing);
        if unbounded {
            queue.writes.add_everything(id);
        } else {
            queue.writes.add(id, &front.walker.caches.own);
        }
        queue.register_version += u64::from(!complete);
        (state, id)
    }

    /// Queues the work unprepared. Until it has run, it writes everything and its registers are unknown.
    fn hand_over(&mut self, mut state: Locked<'a>) -> (Locked<'a>, SubmissionId) {
        let id = state.enqueue(self.queue, std::mem::take(&mut self.work), std::mem::take(&mut self.after), None);
        let queue = &mut state.queues[self.queue];
        queue.writes.add_everything(id);
        queue.register_version += 1;
        (state, id)
    }

    /// Waits until all of `ids` have been issued. It gives up if one is blocked, or at the wait limit.
    fn wait_for(&mut self, mut state: Locked<'a>, ids: &[SubmissionId]) -> (Locked<'a>, bool) {
        loop {
            let mut holders = ids.iter().filter_map(|&id| state.holder(id)).peekable();
            if holders.peek().is_none() {
                return (state, true);
            }
            let left = state.settings.wait_limit.map(|limit| limit.saturating_sub(self.began.elapsed()));
            if holders.any(|queue| state.is_blocked(queue)) || left == Some(Duration::ZERO) || state.closed {
                return (state, false);
            }
            state = self.sleep(state, left);
        }
    }

    /// Waits while the queue is full. If submissions are being handed over, it lets them all run:
    /// that is how a queue that never empties finds its way back to preparing on the guest's thread.
    fn make_room(&mut self, mut state: Locked<'a>) -> Locked<'a> {
        let queue = &state.queues[self.queue];
        if queue.queued.len() >= limits::QUEUE_DEPTH {
            let handing_over = state.settings.prepare == PrepareMode::Guest
                && queue.queued.back().is_some_and(|last| last.prepared.is_none());
            let awaited = queue.queued[queue.queued.len() - if handing_over { 1 } else { limits::QUEUE_DEPTH / 2 }].id;
            while state.holder(awaited).is_some_and(|queue| !state.is_blocked(queue)) && !state.closed {
                state = self.sleep(state, None);
            }
        }
        state
    }

    fn sleep(&mut self, state: Locked<'a>, limit: Option<Duration>) -> Locked<'a> {
        let _span = tracing::debug_span!("wait").entered();
        let began = Instant::now();
        let state = self.shared.issued.wait(state, limit);
        self.waited += began.elapsed();
        state
    }
}
