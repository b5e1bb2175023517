//! The queues, as every thread sees them under the one scheduler lock.

use super::ends::{Back, Ends, Front, Queued};
use super::flush::Flush;
use super::log::{Entry, Log};
use super::overlap::QueuedWrites;
use super::settings::{Error, Settings, Statistics, Waiting};
use super::slices::Slices;
use super::sync::{Mutex, ThreadId};
use crate::limits;
use crate::prepare::prepared::Prepared;
use crate::private::PrivateTags;
use crate::submit::{Buffer, Commands, Submit};
use crate::walk::{Rung, Work};
use memory::GuestAddress;
use operations::{Fault, Place, Queue, SubmissionId, Wait};
use pm4::Generation;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

/// How many faults are kept for `wait` to return.
const KEPT_FAULTS: usize = 1024;
/// How many used preparations are kept for their storage, whatever their size. Past that, only small ones are.
const LARGE_SPARES: usize = 64;

/// The queue of flips that the CPU asks for. See [`State::is_flip_due`].
pub(super) const DISPLAY: Queue = Queue::Graphics(u32::MAX);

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
    pub register_version: u64,
    /// Preparations with an earlier version than this began with wrong registers.
    pub sound_version: u64,
    pub ring: Option<Rung>,
    /// The same, without the doorbells whose submissions are still being prepared.
    pub queued_ring: Option<Rung>,
    /// The highest position that any ring of this queue has reached.
    pub rung_up_to: u64,
}

impl QueueState {
    /// The queue that the frontend knows it as.
    pub fn public_name(&self) -> Queue {
        if self.name == DISPLAY { Queue::GRAPHICS } else { self.name }
    }

    /// The submission that it runs next.
    pub fn head(&self) -> Option<SubmissionId> {
        self.running.or(self.queued.front().map(|queued| queued.id))
    }

    /// The submission that it runs last.
    pub fn tail(&self) -> Option<SubmissionId> {
        self.queued.back().map(|queued| queued.id).or(self.running)
    }
}

/// Two video ports have sixteen buffers each.
const FLIP_LABELS: usize = 32;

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
    /// Where [`DISPLAY`] is among them, once it has been used.
    pub display: Option<usize>,
    /// The submissions that came with flips and may not have run, and the latest labels of such flips.
    pub flipping: VecDeque<SubmissionId>,
    pub flip_labels: VecDeque<GuestAddress>,
    pub private_tags: Arc<PrivateTags>,
    pub log: Option<Arc<dyn Log>>,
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
    /// How many frozen snapshots hold it off, whatever `steps` says.
    pub freezes: usize,
    /// The submission that it ended last.
    pub last_issued: Option<SubmissionId>,
    /// Whether it is inside a turn or a flush.
    pub busy: bool,
    /// Whether it has work or events that it has not yet passed to the event thread.
    pub unflushed: bool,
    /// What the event thread has yet to take, and how many flushes it has yet to finish.
    pub flushes: VecDeque<Flush>,
    pub in_flight: usize,
    pub closing: bool,
    pub closed: bool,
    /// The two threads that run callbacks.
    pub own_threads: Vec<ThreadId>,
    /// The command processor's among them.
    pub processor_thread: Option<ThreadId>,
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
        if name == DISPLAY {
            self.display = Some(self.queues.len());
        }
        let (mut front, mut back) = (Front::new(generation, name), Back::new(generation, name));
        front.walker.private_tags = self.private_tags.clone();
        back.walker.private_tags = self.private_tags.clone();
        let ends = Ends { front: Mutex::new(front), back: Mutex::new(back) };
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
            register_version: 0,
            sound_version: 0,
            ring: None,
            queued_ring: None,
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

    pub fn log<'a>(&self, entry: impl FnOnce() -> Entry<'a>) {
        if let Some(log) = self.log.as_ref().filter(|log| log.is_listening()) {
            log.note(entry());
        }
    }

    /// Whether the command processor does not run freely.
    pub fn is_held(&self) -> bool {
        self.steps.is_some() || self.freezes > 0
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
            None if queue.name == DISPLAY => queue.head().is_some_and(|flip| self.is_flip_due(flip)),
            None => queue.head().is_some_and(|id| self.dependency(queue).is_none() && !self.is_behind_flip(queue, id)),
        }
    }

    /// A flip from the CPU follows the graphics work that was queued before it, unless that can get no further.
    /// Such work may be waiting for the very buffer that the flip takes off the screen. Only if it is seen to be
    /// does the flip overtake other flips too.
    fn is_flip_due(&self, flip: SubmissionId) -> bool {
        let earlier = || self.queues.iter().filter(|queue| queue.head().is_some_and(|id| id < flip));
        match earlier().find(|queue| queue.name == Queue::GRAPHICS) {
            Some(graphics) if graphics.blocked.is_some() && graphics.woken => false,
            Some(graphics) => {
                let has_flip = self.flipping.iter().any(|&id| (graphics.issued..flip).contains(&id));
                let is_label = |(_, wait): (_, Wait)| self.flip_labels.contains(&wait.span().start);
                let waits_for_buffer = earlier().filter_map(|queue| queue.blocked).any(is_label);
                earlier().all(|queue| self.is_blocked(queue)) && (waits_for_buffer || !has_flip)
            }
            None => true,
        }
    }

    /// Takes note of the flips of a submission that is being queued.
    pub fn note_flips(&mut self, queue: usize, id: SubmissionId, work: &Work) {
        for label in work.flips.iter().filter_map(|flip| flip.label) {
            if !self.flip_labels.contains(&label) {
                self.flip_labels.truncate(FLIP_LABELS - 1);
                self.flip_labels.push_front(label);
            }
        }
        let queue = &self.queues[queue];
        if queue.name == Queue::GRAPHICS && !work.flips.is_empty() {
            self.flipping.retain(|&earlier| earlier >= queue.issued);
            self.flipping.push_back(id);
        }
    }

    fn is_behind_flip(&self, queue: &QueueState, id: SubmissionId) -> bool {
        let flip = self.display.and_then(|display| self.queues[display].head());
        queue.name == Queue::GRAPHICS && flip.is_some_and(|flip| flip < id)
    }

    /// The first queue from `first` on, in a circle, that the command processor may give a turn.
    pub fn next_runnable(&self, first: usize) -> Option<usize> {
        if (self.steps == Some(0) || self.freezes > 0) && !self.closing {
            return None;
        }
        let circle = (0..self.queues.len()).map(|n| (first + n) % self.queues.len());
        self.display.into_iter().chain(circle).find(|&index| self.can_run(&self.queues[index]))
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
        if let Some(log) = self.log.as_ref().filter(|log| log.is_listening()) {
            log_work(&**log, self.queues[queue].public_name(), &work, &after);
        }
        self.note_flips(queue, id, &work);
        let queue = &mut self.queues[queue];
        if let (Some(queued), Some(rung)) = (&mut queue.queued_ring, work.ring) {
            queued.end = queued.end.max(rung.end);
        }
        queue.queued.push_back(Queued { id, work, after, prepared });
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

fn log_work(log: &dyn Log, queue: Queue, work: &Work, after: &[SubmissionId]) {
    if let Some(rung) = work.ring {
        return log.note(Entry::Doorbell(queue, rung.offset(rung.end)));
    } else if work.resets {
        return log.note(Entry::EndFrame);
    }
    let commands = work.buffers.iter().map(|(draw, constant)| {
        let [draw, constant] = [draw, constant].map(|frame| match work.place(frame, 0) {
            Place::Guest(address) => Buffer::Guest { address, dwords: frame.left },
            Place::Host(first) => Buffer::Host(&work.host[first as usize..][..frame.left as usize]),
        });
        Commands { draw, constant: (constant != Buffer::guest(0, 0)).then_some(constant) }
    });
    log.note(Entry::Submit(&Submit { queue, commands: &commands.collect::<Vec<_>>(), after, flip: None }, &work.flips));
}
