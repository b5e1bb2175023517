//! What a queue has yet to write, and whether a preparation read any of it.

use crate::prepare::own::OwnWrites;
use crate::prepare::prepared::Prepared;
use crate::prepare::span_map::SpanMap;
use decode::Value;
use memory::{GuestAddress, Span};
use operations::SubmissionId;

/// The longest store whose value is kept for later submissions to load into registers.
const FORWARDED_DWORDS: usize = 4;
/// The fewest entries that are worth a sweep.
const LEAST_SWEEP: usize = 64;

#[derive(Clone, Copy)]
struct Write {
    by: SubmissionId,
    /// A short store's address and words.
    stored: Option<(GuestAddress, [u32; FORWARDED_DWORDS])>,
}

/// The last submission of one queue to write each byte. A look-up does not depend on how many are queued.
#[derive(Default)]
pub(super) struct QueuedWrites {
    map: SpanMap<Write>,
    /// The last submission that counts as writing everything.
    everything: Option<SubmissionId>,
    /// The last submission that writes anything.
    latest: Option<SubmissionId>,
    sweep_at: usize,
}

impl QueuedWrites {
    pub fn add(&mut self, by: SubmissionId, own: &OwnWrites) {
        for (span, write) in own.map.within(Span::EVERYTHING) {
            self.map.insert(span, Write { by, stored: short_store(own, span, write.value) });
            self.latest = self.latest.max(Some(by));
        }
    }

    pub fn add_everything(&mut self, by: SubmissionId) {
        (self.everything, self.latest) = (self.everything.max(Some(by)), self.latest.max(Some(by)));
    }

    /// Drops the writes of submissions before `issued`, when there are enough to pay for it.
    ///
    /// A preparation in progress may have read before they ran, so they stay while there is one, within reason:
    /// the command processor's own check catches what that misses.
    pub fn sweep(&mut self, issued: SubmissionId, anyone_preparing: bool) {
        if self.map.len() > self.sweep_at.max(LEAST_SWEEP) << if anyone_preparing { 6 } else { 0 } {
            self.map.retain(|write| write.by >= issued);
            self.sweep_at = 2 * self.map.len();
        }
    }

    /// The latest submission from `first` on that writes over one of a preparation's reads, with the read.
    pub fn conflict(&self, first: SubmissionId, prepared: &Prepared) -> Option<(SubmissionId, Span)> {
        if self.latest < Some(first) {
            return None;
        }
        let mut latest = self.everything.filter(|&by| by >= first).zip(prepared.reads.spans().next());
        // Reads cluster, so most fall in a gap between writes that an earlier one found.
        let mut gaps = [Span::EMPTY; 8];
        for read in prepared.reads.unforwarded() {
            if gaps.iter().any(|gap| gap.start <= read.start && read.end <= gap.end) {
                continue;
            }
            if let Some(gap) = self.map.gap_around(read) {
                gaps.rotate_right(1);
                gaps[0] = gap;
                continue;
            }
            let writers = self.map.within(read).filter(|(_, write)| write.by >= first);
            latest = latest.max(writers.map(|(bytes, write)| (write.by, bytes)).max());
        }
        latest
    }

    /// What submissions from `first` on do to the dword at `address`: nothing, something unknown, or store a value.
    pub fn value_at(&self, first: SubmissionId, address: GuestAddress) -> Option<Option<u32>> {
        let dword = address.span(4);
        let (bytes, write) = self.map.within(dword).find(|(_, write)| write.by >= first)?;
        let stored = write.stored.filter(|_| bytes == dword && self.everything < Some(write.by));
        Some(stored.map(|(start, words)| words[(address - start) as usize / 4]))
    }
}

fn short_store(own: &OwnWrites, span: Span, value: Value) -> Option<(GuestAddress, [u32; FORWARDED_DWORDS])> {
    let words = own.stored(span, value)?;
    let mut kept = [0; FORWARDED_DWORDS];
    kept.get_mut(..words.len())?.copy_from_slice(words);
    Some((span.start, kept))
}
