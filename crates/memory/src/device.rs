//! The side of [`Memory`] that a backend with copies of its own uses.

use super::{Memory, MemoryError, PAGE, Sharing, Span, SpanSet, Watch};
use smallvec::SmallVec;
use std::sync::Weak;
use std::sync::atomic::Ordering;

/// A backend that keeps copies of guest memory.
pub trait Fetch: Send + Sync {
    /// Waits for the work that the host already has, then hands at least the claimed bytes of `span`
    /// to [`Memory::write_back`]. It is called on any thread, with none of `Memory`'s locks held.
    fn fetch(&self, span: Span) -> Result<(), String>;
}

/// What the guest's side has done since the backend last asked.
#[derive(Debug, Default)]
pub struct Changes {
    /// Mapped or unmapped: whatever the device holds there is void, and no longer claimed.
    pub remapped: SpanSet,
    /// Written: the guest's bytes are the newest, and no longer claimed.
    pub written: SpanSet,
}

/// The span has changed since the backend last took the [`Changes`]: take them, upload, and claim again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Changed;

/// The device holds newer bytes under another address: write these back, then upload again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NewerAlias(pub Span);

impl Memory {
    /// Starts the journal of [`Changes`], and names who fetches claimed bytes. Only the first call counts.
    pub fn attach(&self, device: Weak<dyn Fetch>) {
        self.device.get_or_init(|| device);
        let mapped = self.mapped(Span::GUEST);
        self.ledger.lock().touched.extend(mapped);
    }

    /// Whether [`take_changes`](Self::take_changes) has anything. It costs one atomic load.
    #[inline]
    pub fn has_changes(&self) -> bool {
        self.changed.load(Ordering::Acquire)
    }

    /// Empties the journal.
    pub fn take_changes(&self) -> Changes {
        let mut ledger = self.ledger.lock();
        self.changed.store(false, Ordering::Release);
        std::mem::take(&mut ledger.changes)
    }

    /// The parts of `span` that can hold anything but zeros. The rest needs no upload, only a fill.
    pub fn touched(&self, span: Span) -> SmallVec<[Span; 4]> {
        self.ledger.lock().touched.within(span).collect()
    }

    /// Reads the guest's bytes for the device's copy, with zeros for holes. Later writes to them are journalled.
    pub fn upload(&self, span: Span, out: &mut [u8]) -> Result<(), NewerAlias> {
        let map = self.map.read();
        let ledger = self.ledger.lock();
        if let Some(alias) = map.aliases_of(span).find(|&alias| ledger.claimed.overlaps(alias)) {
            return Err(NewerAlias(alias));
        }
        for (region, part) in map.views_of(span).flat_map(|view| map.within(view)) {
            region.storage().watch(region.range(part), Watch::Writes);
        }
        drop(ledger);
        self.log_read(span);
        let mut filled = 0;
        for (region, part) in map.within(span) {
            let range = part.offsets_from(span.start);
            out[filled..range.start].fill(0);
            filled = range.end;
            match region.storage().twin() {
                Some(twin) => twin.read(region.range(part).start, &mut out[range]),
                None => assert!(region.read(part.start, &mut out[range])),
            }
        }
        out[filled..].fill(0);
        Ok(())
    }

    /// Declares that work about to be recorded may write `span`, so that the device's copy is the newest.
    ///
    /// The copy must be current, unless the work writes every byte. The claim lasts until the bytes are
    /// written back or appear in [`Changes`]; till then, claiming them again is needless. Holes are left out.
    pub fn claim(&self, span: Span) -> Result<(), Changed> {
        let map = self.map.read();
        let mut ledger = self.ledger.lock();
        if ledger.changes.written.overlaps(span) || ledger.changes.remapped.overlaps(span) {
            return Err(Changed);
        }
        for (region, part) in map.within(span) {
            ledger.claimed.insert(part);
            if region.sharing() == Sharing::Reported {
                ledger.unpublished.insert(part);
                self.unpublished.store(true, Ordering::Release);
            }
        }
        for alias in map.aliases_of(span) {
            self.note_write(&mut ledger, alias);
        }
        for (region, part) in map.views_of(span).flat_map(|view| map.within(view)) {
            region.storage().watch(region.range(part), Watch::Everything);
        }
        Ok(())
    }

    /// Ends the claim on bytes that the device turned out not to have written.
    pub fn disclaim(&self, span: Span) {
        self.ledger.lock().claimed.remove(span);
    }

    /// The parts of `span` whose newest bytes are on the device.
    pub fn claimed(&self, span: Span) -> SmallVec<[Span; 4]> {
        self.ledger.lock().claimed.within(span).collect()
    }

    /// Stores those of `bytes`, the device's copy of `span`, that are still claimed, and ends their claim.
    ///
    /// No work that writes `span` may have been recorded since the copy was read.
    pub fn write_back(&self, span: Span, bytes: &[u8]) {
        let map = self.map.read();
        let ledger = &mut *self.ledger.lock();
        for (region, part) in ledger.claimed.within(span).flat_map(|claimed| map.within(claimed)) {
            let bytes = &bytes[part.offsets_from(span.start)];
            match region.storage().twin() {
                Some(twin) => twin.merge(region.range(part).start, bytes),
                None => assert!(region.write(part.start, bytes)),
            }
            if map.has_aliases() {
                Self::store_in_twins(&map, part, bytes);
            }
            ledger.touched.insert(part.aligned(PAGE));
        }
        ledger.claimed.remove(span);
    }

    /// Has the device write back what it claims of `span`.
    pub(super) fn fetch_claimed(&self, span: Span) -> Result<(), MemoryError> {
        let device = self.device.get().and_then(Weak::upgrade);
        let device = device.ok_or_else(|| MemoryError::Device("the device is closed".into()))?;
        device.fetch(span).map_err(MemoryError::Device)
    }
}
