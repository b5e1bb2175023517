//! The capture that is being written.
//!
//! The guest's threads and the GPU race, and a replay must give the same results whatever its timing. So a capture
//! relies on what a correct guest does: it changes only what the GPU is done with, or has yet to be let at. Whatever the
//! guest may have done in answer to the GPU therefore goes after a SETTLE. There the replay's GPU has gone as far as it
//! can, which is at least as far as the live one had.

use super::convert;
use super::memory_records::MemoryRecords;
use capture::{Check, Record, Writer};
use cp::memory::{GuestAddress, Recorder, Span, Step};
use cp::{Cause, Entry, Event, OnFault, Queue, SubmissionId};
use parking_lot::{Mutex, MutexGuard};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

/// What may be running in a replay that has come this far.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Moving {
    #[default]
    Nothing,
    /// Nothing else is unfinished.
    OneQueue(Queue),
    Anything,
}

#[derive(Default)]
enum Phase {
    #[default]
    Off,
    /// The snapshot that the capture starts from has yet to be taken.
    Armed,
    /// Memory is being described, and nothing runs. These records are to follow.
    Opening(Vec<Record>),
    Running,
}

#[derive(Default)]
struct Reel {
    phase: Phase,
    file: Option<MemoryRecords<std::fs::File>>,
    moving: Moving,
    is_paused: bool,
    /// How many submissions have not finished live.
    unfinished: usize,
    /// Grows with each record that changes what the GPU does.
    length: u64,
    checks: u64,
}

impl Reel {
    fn append(&mut self, record: Record) {
        match (&mut self.phase, &mut self.file) {
            (Phase::Opening(later), _) => later.push(record),
            (Phase::Running, Some(file)) => file.append(&record),
            _ => {}
        }
    }

    /// Has a replay come to rest here.
    fn settle(&mut self) {
        if self.moving != Moving::Nothing && !self.is_paused && matches!(self.phase, Phase::Running) {
            self.append(Record::Settle);
            self.moving = Moving::Nothing;
        }
    }

    /// Appends what may set any queue going.
    fn steer(&mut self, record: Record) {
        self.settle();
        self.append(record);
        self.changed();
    }

    fn changed(&mut self) {
        self.length += 1;
        if self.unfinished > 0 {
            self.moving = Moving::Anything;
        }
    }

    /// The guest may have waited for any earlier submission. Only its own queue orders this one by itself.
    fn submit(&mut self, queue: Queue, records: impl IntoIterator<Item = Record>) {
        if self.moving != Moving::OneQueue(queue) {
            self.settle();
            let is_alone = self.moving == Moving::Nothing && self.unfinished == 0;
            self.moving = if is_alone { Moving::OneQueue(queue) } else { Moving::Anything };
        }
        records.into_iter().for_each(|record| self.append(record));
        self.unfinished += 1;
        self.length += 1;
        // What is in the file outlives a crash that this work causes.
        self.file.iter_mut().for_each(|file| file.with_writer(Writer::flush));
    }
}

/// Its lock comes after the scheduler's and all of `Memory`'s.
#[derive(Default)]
pub(crate) struct Tape {
    is_on: AtomicBool,
    reel: Mutex<Reel>,
}

impl Tape {
    #[inline]
    pub fn is_on(&self) -> bool {
        self.is_on.load(Ordering::Acquire)
    }

    /// Makes ready to start from the next frozen snapshot, unless a capture is running.
    pub(super) fn arm(&self) -> bool {
        let mut reel = self.reel.lock();
        let was_off = !self.is_on.swap(true, Ordering::AcqRel);
        if was_off {
            *reel = Reel { phase: Phase::Armed, ..Reel::default() };
        }
        was_off
    }

    /// `writer` has the starting state, and is to be told of memory next.
    pub(super) fn load(&self, writer: Writer<std::fs::File>) {
        self.reel.lock().file = Some(MemoryRecords::new(writer));
    }

    /// Says that memory has been described.
    pub(super) fn run(&self) {
        let mut reel = self.reel.lock();
        if let Phase::Opening(later) = std::mem::replace(&mut reel.phase, Phase::Running) {
            later.into_iter().for_each(|record| reel.append(record));
        }
        reel.moving = Moving::Anything;
    }

    /// Takes no more records, and closes the file. `then` is called before another capture can start.
    pub(super) fn finish(&self, then: impl FnOnce()) -> io::Result<()> {
        let file = {
            let mut reel = self.reel.lock();
            // A replay is not to mind the queues that the guest has yet to release.
            reel.moving = Moving::Anything;
            reel.settle();
            std::mem::take(&mut *reel).file
        };
        then();
        self.is_on.store(false, Ordering::Release);
        file.map_or(Ok(()), |file| file.finish()?.sync_all())
    }

    pub fn note_entry(&self, entry: Entry<'_>) {
        let reel = &mut *self.reel.lock();
        match (&reel.phase, entry) {
            (Phase::Armed, Entry::Frozen { unfinished, is_held, on_fault }) => {
                let pause = is_held.then_some(Record::Pause);
                let skip = (on_fault == OnFault::Skip).then_some(Record::SkipFaults(true));
                reel.phase = Phase::Opening(pause.into_iter().chain(skip).collect());
                reel.unfinished = unfinished;
                reel.is_paused = is_held;
            }
            (Phase::Off | Phase::Armed, _) | (_, Entry::Frozen { .. }) => {}
            (_, Entry::Submit(submit, flips)) => reel.submit(submit.queue, convert::submit_records(submit, flips)),
            (_, Entry::Doorbell(queue, write_offset)) => {
                reel.submit(queue, [Record::Doorbell { queue: convert::queue_record(queue).index, write_offset }]);
            }
            (_, Entry::EndFrame) => reel.submit(Queue::GRAPHICS, [Record::SubmitDone]),
            (_, Entry::Ring(queue, ring)) => {
                reel.steer(Record::Ring(convert::ring_record(convert::queue_record(queue).index, ring)));
            }
            (_, Entry::Held) => {
                reel.steer(Record::Pause);
                reel.is_paused = true;
            }
            (_, Entry::Released) => {
                reel.steer(Record::Resume);
                reel.is_paused = false;
            }
            (_, Entry::Abandoned(submission)) => reel.steer(Record::Abandon(submission.0 as u32)),
            (_, Entry::OnFault(on_fault)) => reel.steer(Record::SkipFaults(on_fault == OnFault::Skip)),
        }
    }

    #[inline]
    pub fn note_event(&self, event: &Event) {
        if !self.is_on() {
            return;
        }
        let mut reel = self.reel.lock();
        match event {
            Event::Finished(_) => reel.unfinished = reel.unfinished.saturating_sub(1),
            Event::Fault(fault) if matches!(fault.cause, Cause::Memory(cp::memory::MemoryError::Unmapped(_))) => {
                reel.append(Record::Unmapped(fault.to_string()));
            }
            _ => {}
        }
    }

    pub fn note_timestamp(&self, submission: SubmissionId, value: u64) {
        if self.is_on() {
            self.reel.lock().append(Record::Timestamp { submission: submission.0 as u32, value });
        }
    }

    pub(super) fn note_override(&self, record: Record) {
        self.reel.lock().steer(record);
    }

    pub(super) fn note_frame(&self) {
        self.reel.lock().append(Record::Frame);
    }

    /// A number that changes with each record that a check could depend on.
    pub(super) fn length(&self) -> u64 {
        self.reel.lock().length
    }

    /// Appends a check of the GPU at rest, unless something has been recorded since the tape had this `length`.
    /// One with no name is given the next number.
    pub(super) fn check(&self, length: u64, mut check: Check) -> bool {
        let mut reel = self.reel.lock();
        let is_unchanged = reel.length == length && !reel.is_paused && matches!(reel.phase, Phase::Running);
        if is_unchanged {
            reel.settle();
            if check.rule.name.is_empty() {
                check.rule.name = format!("result_{}", reel.checks);
                reel.checks += 1;
            }
            reel.append(Record::Check(check));
            // A check lets a replay's queues run, so the next writes must hold them again to land together.
            if reel.unfinished > 0 {
                reel.moving = Moving::Anything;
            }
        }
        is_unchanged
    }
}

/// One step of the guest's, which has the tape to itself.
struct TapeStep<'a> {
    reel: MutexGuard<'a, Reel>,
    has_begun: bool,
}

impl TapeStep<'_> {
    fn record(&mut self, record: impl FnOnce(&mut dyn Step)) {
        if !std::mem::replace(&mut self.has_begun, true) {
            self.reel.settle();
        }
        if let Some(file) = &mut self.reel.file {
            record(file);
        }
    }
}

impl Drop for TapeStep<'_> {
    fn drop(&mut self) {
        if self.has_begun {
            self.reel.changed();
        }
    }
}

impl Step for TapeStep<'_> {
    fn is_idle(&self) -> bool {
        self.reel.unfinished == 0
    }

    fn map(&mut self, span: Span) {
        self.record(|file| file.map(span));
    }

    fn alias(&mut self, span: Span, original: GuestAddress) {
        self.record(|file| file.alias(span, original));
    }

    fn unmap(&mut self, span: Span) {
        self.record(|file| file.unmap(span));
    }

    fn write(&mut self, address: GuestAddress, bytes: &[u8]) {
        self.record(|file| file.write(address, bytes));
    }
}

impl Recorder for Tape {
    fn step(&self) -> Box<dyn Step + '_> {
        Box::new(TapeStep { reel: self.reel.lock(), has_begun: false })
    }
}
