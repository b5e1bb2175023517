//! The capture that is being written.

use capture::{Check, Record, Writer};
use cp::memory::{GuestAddress, Span, SpanSet};
use parking_lot::Mutex;
use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

struct Running {
    /// The first failure takes the writer's place, and ends the capture.
    writer: io::Result<Writer<File>>,
    /// Whether a replay is sure to be at rest here: nothing but WRITE records have followed the last SETTLE.
    settled: bool,
    records: u64,
    /// What the GPU has written in the frontend's memory since the last checks.
    results: SpanSet,
}

impl Running {
    fn append(&mut self, append: impl FnOnce(&mut Writer<File>) -> io::Result<()>) {
        self.records += 1;
        if let Ok(writer) = &mut self.writer
            && let Err(error) = append(writer)
        {
            self.writer = Err(error);
        }
    }

    fn settle(&mut self) {
        if !std::mem::replace(&mut self.settled, true) {
            self.append(|writer| writer.append(&Record::Settle));
        }
    }
}

/// Its lock comes after all of `Memory`'s.
#[derive(Default)]
pub(crate) struct Tape {
    is_running: AtomicBool,
    running: Mutex<Option<Running>>,
}

impl Tape {
    #[inline]
    pub fn is_running(&self) -> bool {
        self.is_running.load(Ordering::Acquire)
    }

    /// `writer` has the starting state, whose queues do not run until the writes that follow have landed.
    pub(super) fn start(&self, writer: Writer<File>) {
        *self.running.lock() = Some(Running { writer: Ok(writer), settled: true, records: 0, results: SpanSet::new() });
        self.is_running.store(true, Ordering::Release);
    }

    pub(super) fn finish(&self) -> io::Result<()> {
        self.is_running.store(false, Ordering::Release);
        self.running.lock().take().map_or(Ok(()), |running| running.writer?.finish()?.sync_all())
    }

    fn with<T>(&self, change: impl FnOnce(&mut Running) -> T) -> Option<T> {
        if self.is_running() { self.running.lock().as_mut().map(change) } else { None }
    }

    /// Appends a record that may set queues going.
    pub fn append(&self, record: impl FnOnce() -> Record) {
        self.with(|running| {
            running.settled = false;
            running.append(|writer| writer.append(&record()).and_then(|()| writer.flush()));
        });
    }

    /// Has a replay come to rest here. The guest may have seen any label that the GPU could reach by now.
    pub fn settle(&self) {
        self.with(Running::settle);
    }

    /// Ends a group of writes that land together, so that queues can act on them before the next.
    pub fn end_writes(&self) {
        self.with(|running| running.settled = false);
    }

    pub fn write(&self, address: GuestAddress, bytes: &[u8]) {
        self.with(|running| {
            running.settle();
            running.append(|writer| writer.append_write(address.get(), bytes));
        });
    }

    pub fn note_result(&self, span: Span) {
        self.with(|running| running.results.insert(span));
    }

    pub(super) fn take_results(&self) -> SpanSet {
        self.with(|running| std::mem::take(&mut running.results)).unwrap_or_default()
    }

    /// Appends checks of the GPU at rest, unless something has been recorded since the tape had `length` records.
    pub(super) fn check(&self, length: u64, checks: Vec<Check>) -> bool {
        let appended = self.with(|running| {
            let unchanged = running.records == length;
            if unchanged {
                running.settled = false;
                running.settle();
                checks.into_iter().for_each(|check| running.append(|writer| writer.append(&Record::Check(check))));
                running.settled = false;
            }
            unchanged
        });
        appended.unwrap_or(true)
    }

    /// How many records there are.
    pub(super) fn length(&self) -> u64 {
        self.with(|running| running.records).unwrap_or(0)
    }
}
