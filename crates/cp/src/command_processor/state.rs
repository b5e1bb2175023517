//! The queues, as every thread sees them under the one scheduler lock.

use super::execute::Back;
use super::overlap::QueuedWrites;
use super::preparing::Front;
use super::slices::Slices;
use super::sync::{Mutex, ThreadId};
use super::{Error, Settings, Statistics, Waiting};
use crate::limits;
use crate::prepare::prepared::Prepared;
use crate::walk::{Rung, Work};
use operations::{Fault, Place, Queue, SubmissionId, Wait};
use pm4::Generation;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

/// How many faults are kept for `wait` to return.
const KEPT_FAULTS: usize = 1024;
/// How many used preparations are kept for their storage, whatever their size. Past that, only small ones are.
const LARGE_SPARES: usize = 64;

/// A submission that has not started.
pub(super) struct Queued {
    pub id: SubmissionId,
    pub work: Work,
    pub after: Vec<SubmissionId>,
    /// What a guest thread prepared, with the [`QueueState::lineage`] of the registers that it began with.
    pub prepared: Option<(Box<Prepared>, u64)>,
}

/// The two ends of a queue. Each has its own copy of the registers.
pub(super) struct Ends {
    /// For the guest thread that is preparing. It is locked before the scheduler, and never held across a wait.
    pub front: Mutex<Front>,
    /// For the command processor. Others lock it only while the queue has nothing that can run.
    pub back: Mutex<Back>,
}

pub(super) struct QueueState {
    pub name: Queue,
    pub ends: Arc<Ends>,
    pub queued: VecDeque<Queued>,
    /// The submission that has started and not ended.
    pub running: Option<SubmissionId>,
    /// The wait that holds it. It is set only once writes to the awaited bytes are sure to be noticed.
    pub blocked: Option<(Place, Wait)>,
    /// The wait whose bytes are being watched, and whether they may have changed since they were last read.
    pub watched: Option<Wait>,
    pub woken: bool,
    /// Every submission of this queue below this number has been *issued*: its stores are made and its
    /// operations are with the backend, so that reading memory gives its results.
    pub issued: SubmissionId,
    pub writes: QueuedWrites,
    pub slices: Slices,
    /// Grows whenever the front's registers stop being those that the next submission will begin with.
    pub lineage: u64,
    /// Preparations of earlier lineages than this began with wrong registers.
    pub sound_lineage: u64,
    pub ring: Option<Rung>,
    /// The highest position that any ring of this queue has reached.
    pub rung_up_to: u64,
}

impl QueueState {
    /// The submission that it runs next.
    pub fn head(&self) -> Option<SubmissionId> {
        self.running.or(self.queued.front().map(|queued| queued.id))
    }

    /// The submission that it runs last.
    pub fn tail(&self) -> Option<SubmissionId> {
        self.queued.back().map(|queued| queued.id).or(self.running)
    }
}

/// A submission that has not finished.
#[derive(Clone, Copy)]
pub(super) struct Unfinished {
    pub queue: usize,
    /// Whether it is to fault rather than wait.
    pub abandoned: bool,
}

#[derive(Default)]
pub(super) struct State {
    pub settings: Settings,
    pub statistics: Statistics,
    pub queues: Vec<QueueState>,
    pub next_id: SubmissionId,
    pub unfinished: FxHashMap<SubmissionId, Unfinished>,
    pub faults: BTreeMap<SubmissionId, Fault>,
    /// How many threads are waiting for work to finish.
    pub awaiting: usize,
    /// How many guest threads are preparing.
    pub preparing: usize,
    /// How many operations the first slice of a submission has, if submissions are [sliced](super::slices).
    pub first_slice: Option<usize>,
    #[expect(clippy::vec_box, reason = "a preparation is large, and moves between threads in its box")]
    pub spares: Vec<Box<Prepared>>,

    /// While the command processor is held off: how many more submissions it may run.
    pub steps: Option<u32>,
    /// The submission that it ended last.
    pub last_issued: Option<SubmissionId>,
    /// Whether it is inside a turn or a flush.
    pub busy: bool,
    /// Whether it has work or events that it has not yet passed to the event thread.
    pub unflushed: bool,
    /// What the event thread has yet to take, and how many flushes it has yet to finish.
    pub flushes: VecDeque<super::events::Flush>,
    pub in_flight: usize,
    pub closing: bool,
    pub closed: bool,
    /// The two threads that run callbacks.
    pub own_threads: Vec<ThreadId>,
    /// Switches overlap detection off, to show that the tests depend on it.
    #[cfg(any(test, feature = "test-switches"))]
    pub blind: bool,
}

impl State {
    /// A queue's place in `queues`. It is made on first use.
    pub fn queue(&mut self, name: Queue, generation: Generation) -> Result<usize, Error> {
        if let Some(index) = self.queues.iter().position(|queue| queue.name == name) {
            return Ok(index);
        } else if self.queues.len() == limits::QUEUES {
            return Err(Error::Invalid("there are more queues than the limit of 256"));
        }
        let ends =
            Ends { front: Mutex::new(Front::new(generation, name)), back: Mutex::new(Back::new(generation, name)) };
        self.queues.push(QueueState {
            name,
            ends: Arc::new(ends),
            queued: VecDeque::new(),
            running: None,
            blocked: None,
            watched: None,
            woken: false,
            issued: SubmissionId(0),
            writes: QueuedWrites::default(),
            slices: Slices::default(),
            lineage: 0,
            sound_lineage: 0,
            ring: None,
            rung_up_to: 0,
        });
        Ok(self.queues.len() - 1)
    }

    #[cfg(not(any(test, feature = "test-switches")))]
    pub const fn is_blind(&self) -> bool {
        false
    }

    #[cfg(any(test, feature = "test-switches"))]
    pub const fn is_blind(&self) -> bool {
        self.blind
    }

    pub fn is_own_thread(&self) -> bool {
        self.own_threads.contains(&super::sync::current())
    }

    /// The queue that has yet to issue `id`, if any has.
    pub fn holder(&self, id: SubmissionId) -> Option<&QueueState> {
        let queue = &self.queues[self.unfinished.get(&id)?.queue];
        (queue.issued <= id).then_some(queue)
    }

    /// The submission that the head of `queue` must wait for before it starts.
    fn dependency(&self, queue: &QueueState) -> Option<SubmissionId> {
        let next = queue.queued.front().filter(|_| queue.running.is_none())?;
        next.after.iter().copied().find(|&id| self.holder(id).is_some())
    }

    /// Whether `queue` is held by a wait, its own or that of a queue that it waits for.
    pub fn is_blocked(&self, queue: &QueueState) -> bool {
        // A submission waits only for earlier ones, so this ends.
        std::iter::successors(Some(queue), |queue| self.holder(self.dependency(queue)?))
            .any(|queue| queue.blocked.is_some())
    }

    fn can_run(&self, queue: &QueueState) -> bool {
        match queue.running {
            Some(_) if queue.slices.is_starved() && !self.closing => false,
            Some(_) => queue.blocked.is_none() || queue.woken,
            None => !queue.queued.is_empty() && self.dependency(queue).is_none(),
        }
    }

    /// The first queue from `first` on, in a circle, that the command processor may give a turn.
    pub fn next_runnable(&self, first: usize) -> Option<usize> {
        let count = if self.steps == Some(0) && !self.closing { 0 } else { self.queues.len() };
        (0..count).map(|n| (first + n) % count).find(|&index| self.can_run(&self.queues[index]))
    }

    /// Whether the command processor will run nothing more until the frontend does something.
    pub fn is_stalled(&self) -> bool {
        !self.busy && self.next_runnable(0).is_none() && !self.is_slicing()
    }

    /// Whether a guest thread is still preparing a submission that has been queued.
    pub fn is_slicing(&self) -> bool {
        self.queues.iter().any(|queue| queue.slices.more_will_come)
    }

    /// The same, and all that it has run has finished.
    pub fn is_settled(&self) -> bool {
        self.is_stalled() && !self.unflushed && self.in_flight == 0
    }

    /// Has every waiting queue look again.
    pub fn wake_all(&mut self) {
        self.queues.iter_mut().for_each(|queue| queue.woken = true);
    }

    pub fn waiting(&self) -> Vec<Waiting> {
        let waiting = |queue: &QueueState| {
            let (packet, wait) = match queue.blocked {
                Some((packet, wait)) => (Some(packet), wait),
                None => (None, Wait::Submission(self.dependency(queue)?)),
            };
            Some(Waiting { queue: queue.name, submission: queue.head()?, packet, wait })
        };
        self.queues.iter().filter_map(waiting).collect()
    }

    /// Gives a submission its number, and puts it at the back of a queue.
    pub fn enqueue(
        &mut self,
        queue: usize,
        work: Work,
        after: Vec<SubmissionId>,
        prepared: Option<(Box<Prepared>, u64)>,
    ) -> SubmissionId {
        let id = self.next_id;
        self.next_id.0 += 1;
        self.statistics.submissions += 1;
        self.unfinished.insert(id, Unfinished { queue, abandoned: false });
        self.queues[queue].queued.push_back(Queued { id, work, after, prepared });
        id
    }

    pub fn keep_fault(&mut self, fault: Fault) {
        self.faults.entry(fault.submission).or_insert(fault);
        if self.faults.len() > KEPT_FAULTS {
            self.faults.pop_first();
        }
    }

    pub fn recycle(&mut self, prepared: Box<Prepared>) {
        if self.spares.len() < if prepared.is_small() { limits::QUEUE_DEPTH } else { LARGE_SPARES } {
            self.spares.push(prepared);
        }
    }
}
