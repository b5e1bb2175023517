//! What each record does to a GPU.

use super::error::Error;
use crate::config::Config;
use crate::error::Result;
use crate::gpu::Gpu;
use crate::recording::convert;
use capture::{Info, Record};
use cp::{Cause, Clock, Commands, Error as QueueError, Event, Fault, Flip, OnFault, PrepareMode, Settings};
use cp::{SubmissionId, Submit, Wait, Waiting};
use smallvec::SmallVec;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// A replay goes on for this long after its first fault. Each further fault may take seconds to show.
const AFTER_FAULT: Duration = Duration::from_secs(5);

pub(super) struct Player {
    gpu: Gpu,
    first_fault: Arc<OnceLock<(Fault, Instant)>>,
    /// Whether the queues are paused, so that some writes land together.
    paused: bool,
    /// Whether the frontend has paused them too.
    held: bool,
    /// How submissions are prepared while it has not.
    prepare: PrepareMode,
    /// The first unmapped memory that the GPU met live.
    unmapped: Option<String>,
    /// Whether the guest has seen the GPU at rest since it last gave it work, and so does not mind queues that wait.
    settled: bool,
    /// The flips of the next submission.
    flips: Vec<Flip>,
    records: u64,
}

impl Player {
    pub fn new(info: &Info, state: Option<&[u8]>, mut config: Config) -> Result<Self> {
        (config.guest, config.settings.clock) = (convert::guest(info)?, Clock::Deterministic);
        let prepare = config.settings.prepare;
        let first_fault = Arc::new(OnceLock::new());
        let fault_slot = first_fault.clone();
        let on_event = Box::new(move |_: &Gpu, event| {
            if let Event::Fault(fault) = event {
                fault_slot.get_or_init(|| (fault, Instant::now()));
            }
        });
        let gpu = match state {
            Some(state) => Gpu::from_state(config, on_event, state)?,
            None => Gpu::open(config, on_event, None)?,
        };
        Ok(Self {
            gpu,
            first_fault,
            paused: state.is_some(),
            held: false,
            prepare,
            unmapped: None,
            settled: true,
            flips: Vec::new(),
            records: 0,
        })
    }

    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    pub fn has_given_up(&self) -> bool {
        self.first_fault.get().is_some_and(|(_, when)| when.elapsed() > AFTER_FAULT)
    }

    pub fn play(&mut self, record: &Record) -> Result<()> {
        self.records += 1;
        if self.gpu.load(record)? || (matches!(record, Record::State(_)) && self.records == 1) {
            return Ok(());
        }
        if self.steer(record)? {
            return Ok(());
        }
        self.resume();
        self.settled &= !matches!(record, Record::Submit(_) | Record::Doorbell { .. } | Record::SubmitDone);
        match *record {
            Record::Submit(ref submit) => {
                let commands: SmallVec<[Commands<'_>; 4]> = submit.buffers.iter().map(convert::commands).collect();
                let after: SmallVec<[SubmissionId; 4]> =
                    submit.after.iter().map(|&number| SubmissionId(number.into())).collect();
                let submit = Submit { after: &after, ..Submit::new(convert::queue(submit.queue), &commands) };
                self.gpu.submit_with_flips(&submit, &std::mem::take(&mut self.flips))?;
            }
            Record::Wait(number) => self.wait(SubmissionId(number.into()))?,
            Record::Flip(flip) => self.flips.push(convert::flip(flip)),
            Record::Ring(ring) => self.gpu.map_ring(ring.queue, convert::ring(ring))?,
            Record::Doorbell { queue, write_offset } => drop(self.gpu.ring_doorbell(queue, write_offset)?),
            Record::SubmitDone => drop(self.gpu.end_frame()?),
            Record::Await { address, ref bytes } => self.await_value(address, bytes)?,
            Record::Abandon(number) => self.gpu.abandon(SubmissionId(number.into())),
            Record::Settle => {
                self.gpu.settle()?;
                self.gpu.pause()?;
                (self.paused, self.settled) = (true, true);
            }
            Record::State(_) => {
                return Err(crate::error::Error::invalid("a STATE record must come straight after INFO"));
            }
            Record::Check(_)
            | Record::Frame
            | Record::Map { .. }
            | Record::Unmap { .. }
            | Record::Alias { .. }
            | Record::Write { .. }
            | Record::Pause
            | Record::Resume
            | Record::SkipFaults(_)
            | Record::Override { .. }
            | Record::Timestamp { .. }
            | Record::Unmapped(_) => {}
        }
        Ok(())
    }

    /// Applies a record that takes effect before the queues run again, and says whether it was one.
    fn steer(&mut self, record: &Record) -> Result<bool> {
        match record {
            Record::Pause => {
                self.gpu.pause()?;
                self.paused = true;
                self.held = true;
                // No `resume` can come while this thread waits for queued work.
                self.gpu.set_settings(Settings { prepare: PrepareMode::Processor, ..self.gpu.settings() });
            }
            Record::Resume => {
                self.held = false;
                self.gpu.set_settings(Settings { prepare: self.prepare, ..self.gpu.settings() });
            }
            Record::SkipFaults(skips) => {
                let on_fault = if *skips { OnFault::Skip } else { OnFault::Stop };
                self.gpu.set_settings(Settings { on_fault, ..self.gpu.settings() });
            }
            Record::Override { hash, action } => self.gpu.override_program(*hash, action.as_ref().map(convert::action)),
            Record::Unmapped(diagnosis) => drop(self.unmapped.get_or_insert_with(|| diagnosis.clone())),
            Record::Timestamp { .. } => {}
            _ => return Ok(false),
        }
        Ok(*record != Record::Resume)
    }

    /// Takes note of a record that has been read, and whose turn may be far off.
    pub fn foresee(&self, record: &Record) {
        if let Record::Timestamp { submission, value } = *record {
            self.gpu.inner.log.expect_timestamp(SubmissionId(submission.into()), value);
        }
    }

    fn resume(&mut self) {
        if !self.held && std::mem::take(&mut self.paused) {
            self.gpu.resume();
        }
    }

    /// The guest is blocked, so no write is coming: a queue that waits for one is at fault.
    fn wait(&self, submission: SubmissionId) -> Result<()> {
        loop {
            match self.gpu.inner.processor.wait_unless_blocked(submission) {
                Ok(()) | Err(QueueError::Fault(_)) => return Ok(()),
                Err(QueueError::Blocked(waiting)) if self.abandon_cause(&waiting, submission) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Abandons the wait that `submission` is behind, and says whether there is one.
    fn abandon_cause(&self, waiting: &[Waiting], submission: SubmissionId) -> bool {
        let on_memory = waiting.iter().filter(|waiting| !matches!(waiting.wait, Wait::Submission(_)));
        let cause = on_memory.min_by_key(|waiting| (waiting.submission != submission, waiting.submission));
        cause.inspect(|waiting| self.gpu.abandon(waiting.submission)).is_some()
    }

    fn await_value(&self, address: u64, bytes: &[u8]) -> Result<()> {
        let mut found = vec![0; bytes.len()];
        self.gpu.settle()?;
        self.gpu.read(address, &mut found)?;
        if found == bytes {
            Ok(())
        } else {
            Err(crate::error::Error::invalid(format!("the guest waits for ever for a value at {address:#x}")))
        }
    }

    /// The error that ends the replay early: the first fault of the work before it, if there is one.
    pub fn interrupt(&self, error: Error) -> Error {
        if !self.held {
            self.gpu.resume();
        }
        // If this fails, the GPU has stopped already.
        let _ = self.gpu.settle();
        match error {
            Error::Capture(_) => error,
            _ => self.fault().unwrap_or(error),
        }
    }

    pub fn finish(&mut self) -> Result<(), Error> {
        self.resume();
        if !self.has_given_up() {
            let waiting = self.gpu.settle().map_err(|cause| Error::Record { record: self.records, cause })?;
            if !self.settled
                && !self.held
                && self.first_fault.get().is_none()
                && self.abandon_cause(&waiting, SubmissionId(0))
            {
                self.gpu.settle().map_err(|cause| Error::Record { record: self.records, cause })?;
            }
        }
        self.fault().or_else(|| self.unmapped.clone().map(Error::Raced)).map_or(Ok(()), Err)
    }

    fn fault(&self) -> Option<Error> {
        let (fault, _) = self.first_fault.get()?;
        let hint =
            self.gpu.fallback_reason().filter(|_| matches!(fault.cause, Cause::Unsupported(_) | Cause::Device(_)));
        Some(Error::Fault { fault: Box::new(fault.clone()), hint: hint.map(str::to_owned) })
    }
}
