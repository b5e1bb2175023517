//! Submitting, waiting and steering.

use crate::error::Result;
use crate::gpu::Gpu;
use cp::{Commands, Flip, Override, PipeStage, Queue, Ring, Settings, Statistics, SubmissionId, Submit, Tag, Waiting};
use std::time::Duration;

/// The queues.
impl Gpu {
    /// Prepares a submission on this thread and queues it. Faults in its packets come later, as events.
    ///
    /// It always returns. It may wait for queued submissions that write what the preparation reads, but never for one
    /// that is blocked, and never inside a callback. It ignores the caller's floating-point mode, and needs
    /// [`SUBMIT_STACK`](crate::limits::SUBMIT_STACK) bytes of stack.
    pub fn submit(&self, submit: &Submit<'_>) -> Result<SubmissionId> {
        self.hand_over(|| self.inner.processor.submit(submit))
    }

    /// As [`submit`](Self::submit), with more flips after [`Submit::flip`]. Each flip marker in the packets makes the
    /// next one, and their end makes the rest.
    pub fn submit_with_flips(&self, submit: &Submit<'_>, flips: &[Flip]) -> Result<SubmissionId> {
        self.hand_over(|| self.inner.processor.submit_with_flips(submit, flips))
    }

    /// Has each NOP with this tag, in whatever is prepared from now on, arrive as an
    /// [`Event::Private`](crate::Event::Private) at that stage of the pipe; or with `None`, no longer.
    pub fn listen_for(&self, tag: Tag, stage: Option<PipeStage>) -> Result<()> {
        Ok(self.inner.processor.listen_for(tag, stage)?)
    }

    /// Makes a call after which the GPU may use whatever the guest has written.
    #[inline]
    fn hand_over<T>(&self, call: impl FnOnce() -> Result<T, cp::Error>) -> Result<T> {
        let _call = self.enter();
        self.inner.memory.find_writes();
        Ok(call()?)
    }

    /// Queues a flip that the guest's CPU asks for. It follows the graphics work that is queued, unless that is blocked:
    /// such work may be waiting for the buffer that this flip frees.
    pub fn flip(&self, flip: Flip) -> Result<SubmissionId> {
        self.submit(&Submit { flip: Some(flip), ..Submit::new(Queue::GRAPHICS, &[] as &[Commands<'_>]) })
    }

    /// Feeds a compute queue from a ring, whose offsets begin at 0, or with `None` from none.
    pub fn map_ring(&self, compute_queue: u32, ring: Option<Ring>) -> Result<()> {
        self.hand_over(|| self.inner.processor.map_ring(Queue::Compute(compute_queue), ring))
    }

    /// Says that a compute queue's ring is written up to `write_offset`, in dwords. If that has not moved, nothing
    /// is queued. A packet may straddle two doorbells, or the ring's end.
    pub fn ring_doorbell(&self, compute_queue: u32, write_offset: u32) -> Result<Option<SubmissionId>> {
        self.hand_over(|| self.inner.processor.ring_doorbell(Queue::Compute(compute_queue), write_offset))
    }

    /// Ends a console's frame, as `sceGnmSubmitDone` and `sceAgcSuspendPoint` do: after what is queued, the graphics
    /// queue's registers go back to their defaults. A frontend whose guest drains the GPU here waits for the result.
    pub fn end_frame(&self) -> Result<SubmissionId> {
        let submission = self.hand_over(|| self.inner.processor.end_frame())?;
        self.capture_frame();
        Ok(submission)
    }

    /// Waits until a submission has finished and its events have been delivered. If a fault stopped it, that is the error.
    pub fn wait(&self, submission: SubmissionId) -> Result<()> {
        self.wait_timeout(submission, Duration::MAX)
    }

    /// As [`wait`](Self::wait), for `limit` at most. With a limit of zero it only asks.
    pub fn wait_timeout(&self, submission: SubmissionId, limit: Duration) -> Result<()> {
        Ok(self.inner.processor.wait(submission, Some(limit))?)
    }

    /// Waits until every submission that is queued now has finished, or for `limit` at most.
    pub fn wait_idle(&self, limit: Option<Duration>) -> Result<()> {
        Ok(self.inner.processor.wait_idle(limit)?)
    }

    /// Whether every submission has finished.
    pub fn is_idle(&self) -> bool {
        self.inner.processor.is_idle()
    }

    /// Waits until every queue is empty or held by a wait, and the host has finished. It gives the queues that are held.
    pub fn settle(&self) -> Result<Vec<Waiting>> {
        Ok(self.inner.processor.settle()?)
    }

    /// Who waits for what, at this moment.
    pub fn waiting(&self) -> Vec<Waiting> {
        self.inner.processor.waiting()
    }

    /// Has every waiting queue read its label now. It only saves time: labels in the frontend's memory are polled.
    pub fn wake(&self) {
        self.inner.processor.wake();
    }

    /// Makes a submission fault, in place of waiting, at the wait that holds it or the next one that would.
    pub fn abandon(&self, submission: SubmissionId) {
        let _signals = self.defer_signals();
        self.inner.processor.abandon(submission);
    }

    /// Holds every queue between two packets, and waits for the host to finish what it has.
    /// A `submit` that conflicts with queued work then waits for [`resume`](Self::resume).
    pub fn pause(&self) -> Result<()> {
        let _signals = self.defer_signals();
        Ok(self.inner.processor.hold()?)
    }

    /// Lets the queues run again.
    pub fn resume(&self) {
        let _signals = self.defer_signals();
        self.inner.memory.find_writes();
        self.inner.processor.release();
    }

    /// The settings.
    pub fn settings(&self) -> Settings {
        self.inner.processor.settings()
    }

    /// Changes the settings, for all that has not yet been prepared or run.
    pub fn set_settings(&self, settings: Settings) {
        let _signals = self.defer_signals();
        self.inner.processor.set_settings(settings);
    }

    /// Skips or replaces the program whose code has this hash, in whatever is prepared from now on; or with `None`,
    /// runs it again. `doorbell shaders` lists the hashes, which depend on nothing but the code.
    pub fn override_program(&self, hash: u64, action: Option<Override>) {
        let (_call, mut overrides) = (self.enter(), self.inner.overrides.lock());
        self.record_override(hash, action.as_ref());
        self.inner.processor.override_program(hash, action.clone());
        match action {
            Some(action) => overrides.insert(hash, action),
            None => overrides.remove(&hash),
        };
    }

    /// The counts and times so far.
    pub fn statistics(&self) -> Statistics {
        self.inner.processor.statistics()
    }

    /// The guest's clock, as a timestamp would read it now.
    pub fn timestamp(&self) -> u64 {
        self.inner.processor.timestamp()
    }
}
