//! Starting and ending a capture, and adding checks to it.

use super::convert;
use crate::display::{DisplayBuffer, DisplayFormat, DisplayTiling};
use crate::error::{Error, Result};
use crate::gpu::Gpu;
use capture::{Check, Rule};
use cp::Override;
use cp::memory::Span;
use std::fs::File;
use std::path::Path;
use std::time::Duration;

/// A check holds at most this many bytes.
const CHECK_BYTES: u64 = 64 << 20;
const PICTURE_BYTES: u64 = 128 << 20;

/// How often the GPU is brought to rest for checks, while the guest keeps releasing its waits.
const CHECK_TRIES: usize = 4;

/// How long a check first waits for the calls in progress before it looks whether they are waiting for `resume`.
const PATIENCE: Duration = Duration::from_millis(20);

/// Captures.
impl Gpu {
    /// Starts writing a capture that replays by itself, at any moment: queues may be paused or blocked in mid-stream,
    /// and guest threads may be running. It changes no result.
    pub fn start_capture(&self, path: impl AsRef<Path>, name: &str) -> Result<()> {
        let (_signals, tape) = (self.defer_signals(), &self.inner.log.tape);
        if !tape.arm() {
            return Err(Error::invalid("a capture is running already"));
        }
        self.start_tape(path.as_ref(), name).inspect_err(|_| drop(tape.finish(|| self.inner.memory.stop_recording())))
    }

    fn start_tape(&self, path: &Path, name: &str) -> Result<()> {
        let file = File::create(path)
            .map_err(|cause| std::io::Error::new(cause.kind(), format!("cannot write {}: {cause}", path.display())))?;
        let tape = &self.inner.log.tape;
        let (queues, _frozen) = self.inner.processor.freeze()?;
        let mut writer = self.start_file(file, name, queues)?;
        for (&hash, action) in self.inner.overrides.lock().iter() {
            writer.append(&convert::override_record(hash, Some(action)))?;
        }
        tape.load(writer);
        self.inner.memory.start_recording(tape.clone())?;
        tape.run();
        Ok(())
    }

    /// Adds the last checks and closes the capture, if one is running. A failure to write any of it is reported here.
    pub fn finish_capture(&self) -> Result<()> {
        if !self.inner.log.tape.is_on() {
            return Ok(());
        }
        let _signals = self.defer_signals();
        self.capture_results();
        Ok(self.inner.log.tape.finish(|| self.inner.memory.stop_recording())?)
    }

    /// Ends a frame of the capture, if one is running, and checks its results. [`end_frame`](Self::end_frame) does so too.
    pub fn capture_frame(&self) {
        if self.inner.log.tape.is_on() {
            let _signals = self.defer_signals();
            self.capture_results();
            self.inner.log.tape.note_frame();
        }
    }

    /// Adds checks on all that the GPU has written in the frontend's memory since the last ones, if a capture is
    /// running. It waits until the work that is queued now has run or is blocked, and other calls wait for it. While
    /// the GPU is paused, it leaves the checks for later. What the guest takes through [`read`](Self::read) is checked too.
    pub fn capture_results(&self) {
        self.at_rest(|length| self.check(length, &self.inner.memory.unchecked_results()?));
    }

    /// Adds a check on a display buffer, which `doorbell replay --pictures` and its report show, if a capture is running.
    /// The buffer is linear, with 8-bit components and its pitch given, and `name` is new to the capture.
    pub fn capture_picture(&self, buffer: &DisplayBuffer, name: &str) -> Result<()> {
        let DisplayBuffer { address, height, pitch, format, tiling, .. } = *buffer;
        let (span, bgrx) =
            (address.span((u64::from(pitch) * u64::from(height)).saturating_mul(4)), format == DisplayFormat::Bgra8);
        let is_plain = tiling == DisplayTiling::Linear && (bgrx || format == DisplayFormat::Rgba8);
        if !is_plain || !(1..=PICTURE_BYTES).contains(&span.len()) {
            return Err(Error::invalid(format!("{buffer:?} is no linear 8-bit picture of up to 128 MiB with a pitch")));
        }
        let _signals = self.defer_signals();
        self.inner.memory.require_mapped(span)?;
        let rule = Rule { name: name.into(), width: Some(pitch), height: Some(height), bgrx, ..Rule::default() };
        self.at_rest(|length| self.check_span(length, span, rule.clone()));
        Ok(())
    }

    pub(crate) fn check_read(&self, span: Span) {
        self.at_rest(|length| self.check(length, &self.mapped(span)));
    }

    /// Checks the results in memory that is about to go.
    pub(crate) fn check_before_remapping(&self, span: Span) {
        if self.inner.log.tape.is_on() && self.inner.memory.has_unchecked_results(span) {
            self.capture_results();
        }
    }

    pub(crate) fn record_override(&self, hash: u64, action: Option<&Override>) {
        if self.inner.log.tape.is_on() {
            self.inner.log.tape.note_override(convert::override_record(hash, action));
        }
    }

    /// A check is made where the GPU can get no further, since that is the one point that a replay finds again.
    /// `check` is given the tape's length there, and says whether that lasted.
    fn at_rest(&self, check: impl Fn(u64) -> Result<bool>) {
        let (tape, processor) = (&self.inner.log.tape, &self.inner.processor);
        if !tape.is_on() || processor.is_own_thread() {
            return;
        }
        let _signals = self.defer_signals();
        let mut patience = PATIENCE;
        let _gate = loop {
            if processor.is_held() {
                return;
            }
            if let Some(gate) = self.inner.gate.try_write_for(patience) {
                break gate;
            }
            patience *= 2;
        };
        for _ in 0..CHECK_TRIES {
            self.inner.memory.find_writes();
            let length = tape.length();
            // If either fails, the frontend hears of it from its own calls.
            if processor.run_out() != Ok(true) || check(length).unwrap_or(true) {
                return;
            }
        }
    }

    /// Says whether the GPU stayed at rest until all of `spans` had been checked.
    fn check(&self, length: u64, spans: &[Span]) -> Result<bool> {
        for span in spans {
            for offset in (0..span.len()).step_by(CHECK_BYTES as usize) {
                let part = (span.start + offset).span(CHECK_BYTES.min(span.len() - offset));
                if !self.check_span(length, part, Rule::default())? {
                    return Ok(false);
                }
            }
        }
        Ok(self.inner.log.tape.length() == length)
    }

    fn check_span(&self, length: u64, span: Span, rule: Rule) -> Result<bool> {
        let check = Check { address: span.start.get(), rule, expected: self.inner.memory.read_recorded(span)? };
        let is_added = self.inner.log.tape.check(length, check);
        if is_added {
            self.inner.memory.checked(span);
        }
        Ok(is_added)
    }
}
