//! The [`CommandProcessor`] that frontends hold: starting it, giving it work and ending it.

use super::clock::GuestClock;
use super::float_mode::DefaultFloatMode;
use super::flush::Flush;
use super::log::{Entry, Log};
use super::observer::Observer;
use super::settings::{Clock, Error, Event, Settings, Statistics};
use super::shared::Shared;
use super::snapshot::Snapshot;
use super::state::{DISPLAY, QueueState, State};
use super::sync::{self, Condvar, JoinHandle, Mutex};
use super::{events, preparing, processor, slices};
use crate::prepare::preparation::Environment;
use crate::private::{PipeStage, Tag};
use crate::submit::{Flip, Ring, Submit};
use crate::walk::{Rung, Work};
use decode::Override;
use memory::Memory;
use operations::{Backend, Queue, SubmissionId};
use pm4::Guest;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// What a [`CommandProcessor`] is made from.
pub struct Setup {
    /// The guest's GPU.
    pub guest: Guest,
    /// Its memory. One `Memory` serves one command processor.
    pub memory: Arc<Memory>,
    /// What runs its work.
    pub backend: Box<dyn Backend>,
    /// The first settings.
    pub settings: Settings,
    /// Called with each event, on a thread of its own. It may call anything but the methods that wait.
    pub on_event: Box<dyn Fn(Event) + Send + Sync>,
    /// What watches each packet and preparation, at some cost in speed.
    pub observer: Option<Arc<dyn Observer>>,
    /// What hears how the queues are fed and steered, for a capture.
    pub log: Option<Arc<dyn Log>>,
    /// The queues to begin with. The snapshot's guest must be `guest`. The command processor then starts
    /// held: put memory back as it was, and [`release`](CommandProcessor::release) it.
    pub snapshot: Option<Snapshot>,
}

impl Setup {
    /// With default settings, and nobody listening.
    pub fn new(guest: Guest, memory: Arc<Memory>, backend: Box<dyn Backend>) -> Self {
        let (settings, on_event) = (Settings::default(), Box::new(|_| ()));
        Self { guest, memory, backend, settings, on_event, observer: None, log: None, snapshot: None }
    }
}

/// A GPU's queues, and the threads that run them. Every method may be called from any thread.
///
/// Memory ends as if each packet had been read and run after those before it on its queue, and those
/// that it waits for. To drop it is to [`shut_down`](Self::shut_down).
pub struct CommandProcessor {
    pub(super) shared: Arc<Shared>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl CommandProcessor {
    /// Starts the threads.
    pub fn new(setup: Setup) -> Result<Self, Error> {
        let Setup { guest, memory, backend, settings, on_event, observer, log, snapshot } = setup;
        guest.check().map_err(Error::Invalid)?;
        let mut state = State { settings, log: log.clone(), first_slice: slices::first_size(), ..State::default() };
        let clock = GuestClock::new(guest.clock_khz, snapshot.as_ref().map_or(0, Snapshot::clock));
        match snapshot {
            Some(snapshot) if snapshot.guest() != guest => {
                return Err(Error::Invalid("the snapshot is of another GPU"));
            }
            Some(snapshot) => snapshot.restore(&mut state)?,
            None => {}
        }
        let shared = Arc::new(Shared {
            environment: Environment {
                programs: decode::ProgramCache::new(backend.mesh_limits()),
                shows_markers: backend.shows_markers(),
                ..Environment::new(guest, memory, observer.is_some())
            },
            observer,
            on_event,
            log,
            lookahead: backend.lookahead(),
            clock,
            state: Mutex::new(state),
            work: Condvar::default(),
            rung: AtomicU64::new(0),
            issued: Condvar::default(),
            flushed: Condvar::default(),
            finished: Condvar::default(),
            watching: AtomicBool::new(false),
            retired_backend: Mutex::new(None),
        });
        let listener = Arc::downgrade(&shared);
        shared.environment.memory.listen(move |span| listener.upgrade().iter().for_each(|shared| shared.written(span)));

        let this = Self { shared, threads: Mutex::new(Vec::new()) };
        this.spawn("doorbell-cp", move |shared| processor::run(shared, backend))?;
        this.spawn("doorbell-events", events::run)?;
        Ok(this)
    }

    fn spawn(&self, name: &str, run: impl FnOnce(&Shared) + Send + 'static) -> Result<(), Error> {
        let shared = self.shared.clone();
        let thread = sync::spawn(name, move || run(&shared)).map_err(|error| Error::Thread(error.to_string()))?;
        self.threads.lock().push(thread);
        Ok(())
    }

    /// The guest's GPU.
    pub fn guest(&self) -> &Guest {
        &self.shared.environment.guest
    }

    /// The guest's memory.
    pub fn memory(&self) -> &Arc<Memory> {
        &self.shared.environment.memory
    }

    /// Prepares a submission and queues it. Faults in its packets come later, as events.
    ///
    /// It waits for queued submissions that write what the preparation reads, and for room in a full
    /// queue; but never for one that is blocked, and never inside a callback. It ignores the caller's
    /// floating-point mode, and needs [`SUBMIT_STACK`](crate::limits::SUBMIT_STACK) bytes of stack.
    pub fn submit(&self, submit: &Submit<'_>) -> Result<SubmissionId, Error> {
        self.submit_with_flips(submit, &[])
    }

    /// The same, with more flips after the submission's own. Each flip marker makes the next, and the end the rest.
    pub fn submit_with_flips(&self, submit: &Submit<'_>, flips: &[Flip]) -> Result<SubmissionId, Error> {
        let mut work = Work::new(submit);
        work.flips.extend_from_slice(flips);
        let is_cpu_flip = submit.commands.is_empty() && submit.after.is_empty() && !work.flips.is_empty();
        let queue = if is_cpu_flip && submit.queue == Queue::GRAPHICS { DISPLAY } else { submit.queue };
        self.queue_work(queue, work, submit.after)
    }

    fn queue_work(&self, queue: Queue, work: Work, after: &[SubmissionId]) -> Result<SubmissionId, Error> {
        let _mode = DefaultFloatMode::enter();
        preparing::preparing(&self.shared, queue, work, after)
    }

    /// Feeds `queue` from a ring, whose offsets begin at 0, or with `None` from none. Earlier doorbells still run.
    pub fn map_ring(&self, queue: Queue, ring: Option<Ring>) -> Result<(), Error> {
        ring.iter().try_for_each(Ring::check).map_err(Error::Invalid)?;
        let mut state = self.shared.state.lock();
        let index = state.queue(queue, self.guest().generation)?;
        state.log(|| Entry::Ring(queue, ring));
        // Positions never go back, so the new ring's begin past all that any earlier ring was given.
        let queue = &mut state.queues[index];
        let start = (queue.rung_up_to >> 32).wrapping_add(2) << 32;
        queue.ring = ring.map(|ring| Rung { ring, start, end: start });
        queue.queued_ring = queue.ring;
        queue.rung_up_to = start;
        Ok(())
    }

    /// Says that a ring is written up to `offset`, in dwords. An offset that has not moved queues nothing.
    pub fn ring_doorbell(&self, queue: Queue, offset: u32) -> Result<Option<SubmissionId>, Error> {
        let rung = {
            let mut state = self.shared.state.lock();
            let state = state.queues.iter_mut().find(|state| state.name == queue);
            let Some(QueueState { ring: Some(rung), rung_up_to, .. }) = state else {
                return Err(Error::Invalid("the queue has no ring"));
            };
            if offset > rung.ring.dwords {
                return Err(Error::Invalid("the offset is past the end of the ring"));
            }
            let added = rung.offset(u64::from(offset).wrapping_sub(rung.end));
            rung.end += u64::from(added);
            *rung_up_to = rung.end;
            (added != 0).then_some(*rung)
        };
        rung.map(|rung| self.queue_work(queue, Work { ring: Some(rung), ..Work::default() }, &[])).transpose()
    }

    /// Ends a console's frame: after what is queued, the graphics queue's registers go back to their defaults.
    /// A frontend whose guest drains the GPU here waits for the result.
    pub fn end_frame(&self) -> Result<SubmissionId, Error> {
        self.queue_work(Queue::GRAPHICS, Work { resets: true, ..Work::default() }, &[])
    }

    /// Has every waiting queue read its label again. Writes through [`Memory`] do this by themselves.
    pub fn wake(&self) {
        self.shared.change(State::wake_all);
    }

    /// Makes a submission fault, in place of waiting, at the wait that holds it or the next one that would.
    pub fn abandon(&self, id: SubmissionId) {
        self.shared.change(|state| {
            state.log(|| Entry::Abandoned(id));
            state.unfinished.entry(id).and_modify(|submission| submission.abandoned = true);
            state.wake_all();
        });
    }

    /// The settings.
    pub fn settings(&self) -> Settings {
        self.shared.state.lock().settings
    }

    /// Changes the settings, for all that has not yet been prepared or run.
    pub fn set_settings(&self, settings: Settings) {
        let mut state = self.shared.state.lock();
        if state.settings.on_fault != settings.on_fault {
            state.log(|| Entry::OnFault(settings.on_fault));
        }
        state.settings = settings;
    }

    /// Skips or replaces the program whose code has this `Code::hash`, in whatever is prepared from now on.
    pub fn override_program(&self, hash: u64, action: Option<Override>) {
        self.shared.environment.programs.set_override(hash, action);
    }

    /// Tells of the NOPs with this tag in whatever is prepared from now on, or with `None` no longer.
    pub fn listen_for(&self, tag: Tag, stage: Option<PipeStage>) -> Result<(), Error> {
        if matches!(tag, Tag::HeaderCode(64..)) {
            return Err(Error::Invalid("a header's code has six bits"));
        }
        self.shared.state.lock().private_tags.set(tag, stage);
        Ok(())
    }

    /// The counts so far.
    pub fn statistics(&self) -> Statistics {
        self.shared.state.lock().statistics
    }

    /// The guest's clock now.
    pub fn timestamp(&self) -> u64 {
        self.shared.clock.now(self.settings().clock == Clock::Host)
    }

    /// Delivers an event that no packet caused, after those that are on their way.
    pub fn announce(&self, event: Event) {
        let mut state = self.shared.state.lock();
        if !state.closed {
            state.flushes.push_back(Flush::of(event));
            state.in_flight += 1;
            self.shared.flushed.notify_all();
        }
    }

    /// Refuses new work, runs all that can run, drops what is blocked, delivers the last events and ends the threads.
    pub fn shut_down(&self) {
        let inside = self.shared.change(|state| {
            state.closing = true;
            state.is_own_thread()
        });
        if !inside {
            let threads = std::mem::take(&mut *self.threads.lock());
            // A panic on one of them has been printed already, and this may be a drop.
            threads.into_iter().for_each(|thread| drop(thread.join()));
        }
    }

    /// Lets preparations keep what they read too early, to show that a test depends on settled reads.
    #[cfg(feature = "test-switches")]
    pub fn switch_overlap_detection_off(&self) {
        self.shared.state.lock().blind = true;
    }

    /// Slices submissions on any number of cores, with so many operations in the first slice.
    #[cfg(any(test, feature = "test-switches"))]
    pub fn slice_after(&self, operations: usize) {
        self.shared.state.lock().first_slice = Some(operations.max(1));
    }
}

impl Drop for CommandProcessor {
    fn drop(&mut self) {
        self.shut_down();
    }
}
