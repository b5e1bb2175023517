//! The calls that wait for the command processor, or hold it off.

use super::handle::CommandProcessor;
use super::log::Entry;
use super::settings::{Error, Waiting};
use super::shared::Shared;
use super::snapshot::Snapshot;
use super::state::State;
use super::sync::{self, MutexGuard};
use operations::SubmissionId;
use std::time::{Duration, Instant};

type Locked<'a> = MutexGuard<'a, State>;

/// Holds the command processor off until it is dropped, whether or not the frontend holds it too.
pub struct Frozen<'a>(&'a Shared);

impl Drop for Frozen<'_> {
    fn drop(&mut self) {
        self.0.change(|state| state.freezes -= 1);
    }
}

impl CommandProcessor {
    fn until<'a>(
        &'a self,
        mut state: Locked<'a>,
        limit: Option<Duration>,
        done: impl Fn(&State) -> bool,
    ) -> Result<Locked<'a>, Error> {
        let deadline = limit.and_then(|limit| Instant::now().checked_add(limit));
        while !done(&state) {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if left == Some(Duration::ZERO) {
                return Err(Error::TimedOut);
            } else if state.closed {
                return Err(Error::ShutDown);
            } else if state.is_own_thread() {
                return Err(Error::InCallback);
            }
            state.awaiting += 1;
            if state.unflushed {
                self.shared.ring_processor();
            }
            state = self.shared.finished.wait(state, left);
            state.awaiting -= 1;
        }
        Ok(state)
    }

    /// The state, once every waiting queue has been told to read its label again.
    fn woken(&self) -> Locked<'_> {
        let mut state = self.shared.state.lock();
        if state.queues.iter().any(|queue| queue.watched.is_some()) {
            state.wake_all();
            self.shared.ring_processor();
        }
        state
    }

    fn outcome(state: &State, id: SubmissionId) -> Result<(), Error> {
        match state.faults.get(&id) {
            _ if id >= state.next_id => Err(Error::NoSuchSubmission(id)),
            _ if state.unfinished.contains_key(&id) => Err(Error::Blocked(state.waiting())),
            Some(fault) => Err(Error::Fault(Box::new(fault.clone()))),
            None => Ok(()),
        }
    }

    /// Waits until a submission has finished and its events have been delivered, or for `limit` at most.
    /// If a fault stopped it, that is the error; the latest 1,024 are remembered.
    pub fn wait(&self, id: SubmissionId, limit: Option<Duration>) -> Result<(), Error> {
        let state = self.until(self.shared.state.lock(), limit, |state| !state.unfinished.contains_key(&id))?;
        Self::outcome(&state, id)
    }

    /// As [`wait`](Self::wait), for a caller that knows that the CPU will write nothing meanwhile:
    /// once no queue can go on, the error is [`Error::Blocked`].
    pub fn wait_unless_blocked(&self, id: SubmissionId) -> Result<(), Error> {
        let state =
            self.until(self.woken(), None, |state| !state.unfinished.contains_key(&id) || state.is_settled())?;
        Self::outcome(&state, id)
    }

    /// Whether every submission has finished.
    pub fn is_idle(&self) -> bool {
        self.shared.state.lock().unfinished.is_empty()
    }

    /// Waits until every submission that is queued now has finished, or for `limit` at most.
    pub fn wait_idle(&self, limit: Option<Duration>) -> Result<(), Error> {
        let state = self.shared.state.lock();
        let next = state.next_id;
        self.until(state, limit, |state| state.unfinished.keys().all(|&id| id >= next)).map(drop)
    }

    /// Waits until every queue is empty or held, and the host has finished. It gives the queues that are held.
    pub fn settle(&self) -> Result<Vec<Waiting>, Error> {
        Ok(self.until(self.woken(), None, State::is_settled)?.waiting())
    }

    /// Waits until every queue is empty or held, and says whether they have got as far as they can: not so if the
    /// command processor is held off. It does not wait for the host or for events, so an event's callback may call it.
    pub fn run_out(&self) -> Result<bool, Error> {
        let mut state = self.woken();
        while !state.is_stalled() {
            if state.closed {
                return Err(Error::ShutDown);
            } else if state.processor_thread == Some(sync::current()) {
                return Err(Error::InCallback);
            }
            state = self.shared.issued.wait(state, None);
        }
        Ok(!state.is_held())
    }

    /// Whether the command processor is held off.
    pub fn is_held(&self) -> bool {
        self.shared.state.lock().is_held()
    }

    /// Whether this is the command processor's own thread, on which an observer is called.
    pub fn is_own_thread(&self) -> bool {
        self.shared.state.lock().processor_thread == Some(sync::current())
    }

    /// Who waits for what, at this moment.
    pub fn waiting(&self) -> Vec<Waiting> {
        self.shared.state.lock().waiting()
    }

    /// Holds the command processor off, and waits until what it has begun has finished on the host.
    ///
    /// Being held is not being blocked: a `submit` that conflicts with queued work waits for a
    /// [`step`](Self::step) or [`release`](Self::release) from another thread.
    pub fn hold(&self) -> Result<(), Error> {
        self.allow(0).map(drop)
    }

    /// Lets a held command processor run until one submission has finished, and says which.
    /// It gives `None` if none can finish.
    pub fn step(&self) -> Result<Option<SubmissionId>, Error> {
        let mut state = self.allow(1)?;
        let stepped = state.steps.replace(0) == Some(0);
        Ok(state.last_issued.filter(|_| stepped))
    }

    /// Lets the command processor run freely again.
    pub fn release(&self) {
        self.shared.change(|state| {
            if state.steps.take().is_some() {
                state.log(|| Entry::Released);
            }
        });
    }

    fn allow(&self, steps: u32) -> Result<Locked<'_>, Error> {
        let mut state = self.woken();
        if state.is_own_thread() {
            return Err(Error::InCallback);
        }
        if state.steps.replace(steps).is_none() {
            state.log(|| Entry::Held);
        }
        self.shared.ring_processor();
        self.until(state, None, State::is_settled)
    }

    /// Holds the command processor, and saves its queues. It stays held, so that memory can be saved
    /// to match: [`release`](Self::release) it afterwards.
    pub fn snapshot(&self) -> Result<Snapshot, Error> {
        Ok(Snapshot::take(&self.shared, &*self.allow(0)?))
    }

    /// Saves the queues for a [`Log`](crate::Log) to start from. Nothing runs until the second result is dropped.
    pub fn freeze(&self) -> Result<(Snapshot, Frozen<'_>), Error> {
        self.shared.change(|state| state.freezes += 1);
        let frozen = Frozen(&self.shared);
        let state = self.until(self.shared.state.lock(), None, State::is_settled)?;
        let (unfinished, on_fault) = (state.unfinished.len(), state.settings.on_fault);
        state.log(|| Entry::Frozen { unfinished, is_held: state.steps.is_some(), on_fault });
        Ok((Snapshot::take(&self.shared, &state), frozen))
    }
}
