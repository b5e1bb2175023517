//! Capturing from inside a frontend.
//!
//! The guest's threads and the GPU race, and a replay must give the same results whatever its timing. So a capture
//! relies on one thing that a correct guest has: it writes only what the GPU is done with, or waits for. Each group of
//! the guest's writes then goes after a SETTLE, where the replay's GPU has gone as far as it can without them.

pub(crate) mod convert;
mod state;
mod tape;

pub(crate) use tape::Tape;

use crate::{Clock, Error, Gpu, GuestAddress, QueueError, Result, Settings, Span};
use capture::{Check, Record};
use parking_lot::{Mutex, MutexGuard, RwLock, RwLockReadGuard};
use std::fs::File;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::Duration;

/// A check holds at most this many bytes.
const CHECK_BYTES: u64 = 64 << 20;

/// How often the GPU is brought to rest for checks, while the guest keeps setting it going again.
const CHECK_TRIES: usize = 3;

#[derive(Default)]
struct Session {
    checks: u64,
    /// The clock to go back to.
    clock: Clock,
}

#[derive(Default)]
pub(crate) struct Recorder {
    /// Shared by every call that a capture would record, so that none is half made when one starts.
    gate: RwLock<()>,
    /// Held by such a call while a capture runs, so that records and their effects have one order.
    session: Mutex<Session>,
}

/// Held for the length of a call that a capture would record.
pub(crate) struct Turn<'a> {
    session: Option<MutexGuard<'a, Session>>,
    _gate: RwLockReadGuard<'a, ()>,
}

impl Turn<'_> {
    pub fn is_recorded(&self) -> bool {
        self.session.is_some()
    }
}

/// Captures.
impl Gpu {
    /// Starts writing a capture that replays by itself, at any moment: queues may be blocked in mid-stream, and guest
    /// threads may be running. Until it ends, timestamps are deterministic, and the frontend's memory is compared with
    /// a copy at each submission.
    pub fn start_capture(&self, path: impl AsRef<Path>, name: &str) -> Result<()> {
        if self.inner.tape.is_running() {
            return Err(Error::invalid("a capture is running already"));
        }
        let path = path.as_ref();
        let file = File::create(path)
            .map_err(|cause| std::io::Error::new(cause.kind(), format!("cannot write {}: {cause}", path.display())))?;
        let clock = self.settings().clock;
        self.set_settings(Settings { clock: Clock::Deterministic, ..self.settings() });
        let started = self.start_tape(file, name, clock);
        if started.is_err() {
            self.set_settings(Settings { clock, ..self.settings() });
        }
        self.resume();
        started
    }

    fn start_tape(&self, file: File, name: &str, clock: Clock) -> Result<()> {
        // A callback may be making a call, and a `submit` may be waiting for a queue, so neither can come first for good.
        let gate = loop {
            self.pause()?;
            match self.inner.recorder.gate.try_write_for(Duration::from_millis(5)) {
                Some(gate) => break gate,
                None => self.resume(),
            }
            std::thread::yield_now();
        };
        let memory = &self.inner.memory;
        let writer = self.start_file(file, name, |_| true)?;
        // The device's copies must not outlive the twins that they are compared with.
        self.inner.views.spans().into_iter().for_each(|span| memory.report_write(span));
        *self.inner.recorder.session.lock() = Session { checks: 0, clock };
        self.inner.tape.start(writer);
        self.inner.views.forget_twins()?;
        memory.find_writes(true);
        self.inner.tape.end_writes();
        drop(gate);
        Ok(())
    }

    /// Adds the last checks and closes the capture, if one is running. A failure to write any of it is reported here.
    pub fn finish_capture(&self) -> Result<()> {
        if !self.inner.tape.is_running() {
            return Ok(());
        }
        self.capture_results();
        let session = self.inner.recorder.session.lock();
        // A replay is not to mind the queues that the guest has yet to release.
        self.inner.tape.append(|| Record::Settle);
        self.set_settings(Settings { clock: session.clock, ..self.settings() });
        Ok(self.inner.tape.finish()?)
    }

    /// Ends a frame of the capture, if one is running, and checks its results. [`end_frame`](Self::end_frame) does so too.
    pub fn capture_frame(&self) {
        self.capture_results();
        self.inner.tape.append(|| Record::Frame);
    }

    /// Adds checks on all that the GPU has written in the frontend's memory since the last ones, if a capture is
    /// running. It waits for the GPU to come to rest, so inside a callback it leaves them for later.
    /// What the guest takes through [`read`](Self::read) is checked too.
    pub fn capture_results(&self) {
        self.add_checks(|| {
            self.inner.views.spans().into_iter().try_for_each(|span| self.inner.memory.fetch(span))?;
            Ok(self.inner.tape.take_results().iter().collect())
        });
    }

    pub(crate) fn record_read(&self, span: Span) {
        self.add_checks(|| Ok(vec![span]));
    }

    fn add_checks(&self, spans: impl Fn() -> Result<Vec<Span>>) {
        let tape = &self.inner.tape;
        for _ in (0..CHECK_TRIES).take_while(|_| tape.is_running()) {
            let length = (self.catch_up(), tape.length()).1;
            let (Ok(_), Ok(spans)) = (self.settle(), spans()) else { return };
            let Ok(checks) = self.checks_of(&spans) else { return };
            if checks.is_empty() || tape.check(length, checks) {
                return;
            }
            spans.into_iter().for_each(|span| tape.note_result(span));
        }
    }

    fn checks_of(&self, spans: &[Span]) -> Result<Vec<Check>> {
        let (memory, mut session) = (&self.inner.memory, self.inner.recorder.session.lock());
        let mut checks = Vec::new();
        for span in spans.iter().flat_map(|&span| memory.mapped(span)) {
            memory.fetch(span)?;
            for offset in (0..span.len()).step_by(CHECK_BYTES as usize) {
                let part = (span.start + offset).span(CHECK_BYTES.min(span.len() - offset));
                let mut bytes = vec![0; part.len() as usize];
                // This reads the twin, which has none of the guest's writes that the capture lacks.
                memory.upload(part, &mut bytes).map_err(|_| Error::invalid("the GPU is not at rest"))?;
                checks.push(Check::exact(format!("result_{}", session.checks), part.start.get(), bytes));
                session.checks += 1;
            }
        }
        Ok(checks)
    }

    /// Takes the guest's writes so far into the capture, if one is running.
    pub(crate) fn catch_up(&self) -> Turn<'_> {
        let gate = self.inner.recorder.gate.read();
        let session = self.inner.tape.is_running().then(|| self.inner.recorder.session.lock());
        if session.is_some() {
            self.inner.tape.end_writes();
            // Bytes that the guest did not write may be recorded with those that it did only if no queue will change them.
            self.inner.memory.find_writes(self.is_idle());
        }
        Turn { session, _gate: gate }
    }

    /// Makes a call that hands the GPU work. Its records go first: the work may see the guest's next writes at once.
    pub(crate) fn recorded<T>(
        &self,
        records: impl FnOnce() -> Vec<Record>,
        call: impl FnOnce() -> Result<T, QueueError>,
    ) -> Result<T> {
        let turn = self.catch_up();
        if turn.is_recorded() {
            records().into_iter().for_each(|record| self.inner.tape.append(|| record));
        } else if self.inner.compares.load(Ordering::Acquire) {
            self.inner.memory.find_writes(true);
        }
        Ok(call()?)
    }

    pub(crate) fn before_writing(&self, address: GuestAddress, bytes: &[u8]) -> Result<Turn<'_>> {
        let turn = self.catch_up();
        if turn.is_recorded() {
            self.inner.memory.require_mapped(address.span(bytes.len() as u64))?;
            self.inner.tape.end_writes();
            self.inner.tape.write(address, bytes);
        }
        Ok(turn)
    }

    pub(crate) fn before_remapping(&self, span: Span) -> Turn<'_> {
        if self.inner.tape.is_running() && !self.inner.memory.mapped(span).is_empty() {
            self.capture_results();
            self.inner.tape.end_writes();
            self.inner.tape.settle();
        }
        self.catch_up()
    }
}
