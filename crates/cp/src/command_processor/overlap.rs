//! What a queue has yet to write, and whether a preparation read any of it.
//!
//! Each byte remembers only the last submission that writes it. That is enough, since a queue's submissions run in
//! order: once that one has run, so have all the others.

use crate::prepare::own::OwnWrites;
use crate::prepare::prepared::Prepared;
use decode::Value;
use memory::{GuestAddress, Span, SpanMap};
use operations::SubmissionId;

/// The longest store whose value is kept for later submissions to load into registers.
const FORWARDED_DWORDS: usize = 4;
/// The fewest entries that are worth a sweep.
const LEAST_SWEEP: usize = 64;
/// How many times as many entries may gather while a preparation is in progress.
const SWEEP_DELAY: usize = 64;

/// A store of a few dwords, whose value is known before it runs.
#[derive(Clone, Copy)]
struct ShortStore {
    start: GuestAddress,
    words: [u32; FORWARDED_DWORDS],
}

impl ShortStore {
    fn new(own: &OwnWrites, span: Span, value: Value) -> Option<Self> {
        let stored = own.stored(span, value)?;
        let mut words = [0; FORWARDED_DWORDS];
        words.get_mut(..stored.len())?.copy_from_slice(stored);
        Some(Self { start: span.start, words })
    }
}

#[derive(Clone, Copy)]
struct Write {
    by: SubmissionId,
    store: Option<ShortStore>,
}

/// What queued submissions do to one dword.
#[derive(Clone, Copy)]
pub(super) enum QueuedValue {
    Untouched,
    Unknown,
    Stored(u32),
}

/// A preparation's read of bytes that a queued submission writes. The greater conflict has the later writer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Conflict {
    pub writer: SubmissionId,
    pub read: Span,
}

/// The latest gaps between writes that reads fell in. Reads cluster, so most need no look-up.
#[derive(Default)]
struct RecentGaps([Span; 8]);

impl RecentGaps {
    fn hold(&self, read: Span) -> bool {
        self.0.iter().any(|gap| gap.start <= read.start && read.end <= gap.end)
    }

    fn remember(&mut self, gap: Span) {
        self.0.rotate_right(1);
        self.0[0] = gap;
    }
}

/// The last submission of one queue to write each byte. A look-up does not depend on how many are queued.
#[derive(Default)]
pub(super) struct QueuedWrites {
    writes: SpanMap<Write>,
    /// The last submission that counts as writing everything.
    last_unbounded: Option<SubmissionId>,
    /// The last submission that writes anything.
    last_writer: Option<SubmissionId>,
    /// How many entries the last sweep left.
    left_by_sweep: usize,
}

impl QueuedWrites {
    pub fn add(&mut self, by: SubmissionId, own: &OwnWrites) {
        for (span, write) in own.map.iter() {
            self.writes.insert(span, Write { by, store: ShortStore::new(own, span, write.value) });
            self.last_writer = self.last_writer.max(Some(by));
        }
    }

    pub fn add_everything(&mut self, by: SubmissionId) {
        self.last_unbounded = self.last_unbounded.max(Some(by));
        self.last_writer = self.last_writer.max(Some(by));
    }

    /// Drops the writes of submissions before `issued`, when there are enough to pay for it.
    ///
    /// A preparation in progress may have read before they ran, so they stay while there is one, within reason:
    /// the command processor's own check catches what that misses.
    pub fn sweep(&mut self, issued: SubmissionId, anyone_preparing: bool) {
        let mut threshold = LEAST_SWEEP.max(2 * self.left_by_sweep);
        if anyone_preparing {
            threshold *= SWEEP_DELAY;
        }
        if self.writes.len() > threshold {
            self.writes.retain(|write| write.by >= issued);
            self.left_by_sweep = self.writes.len();
        }
    }

    /// The latest submission from `first` on that writes over one of a preparation's reads.
    pub fn conflict(&self, first: SubmissionId, prepared: &Prepared) -> Option<Conflict> {
        if self.last_writer < Some(first) {
            return None;
        }
        let mut latest = None;
        if let Some(writer) = self.last_unbounded
            && writer >= first
        {
            latest = prepared.reads.spans().next().map(|read| Conflict { writer, read });
        }
        let mut gaps = RecentGaps::default();
        for read in prepared.reads.unforwarded() {
            if gaps.hold(read) {
                continue;
            }
            if let Some(gap) = self.writes.gap_around(read) {
                gaps.remember(gap);
                continue;
            }
            for (read, write) in self.writes.within(read) {
                if write.by >= first {
                    latest = latest.max(Some(Conflict { writer: write.by, read }));
                }
            }
        }
        latest
    }

    /// What submissions from `first` on do to the dword at `address`.
    pub fn value_at(&self, first: SubmissionId, address: GuestAddress) -> QueuedValue {
        let dword = address.span(4);
        let Some((bytes, write)) = self.writes.within(dword).find(|(_, write)| write.by >= first) else {
            return QueuedValue::Untouched;
        };
        let may_be_overwritten = self.last_unbounded >= Some(write.by);
        match write.store {
            Some(store) if bytes == dword && !may_be_overwritten => {
                QueuedValue::Stored(store.words[(address - store.start) as usize / 4])
            }
            _ => QueuedValue::Unknown,
        }
    }
}
