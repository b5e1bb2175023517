//! The side of [`Memory`] that a backend with copies of its own uses.

use crate::address_space::{Fetch, Memory};
use crate::baselines::{ZEROS, apply_changes, pages};
use crate::ledger::Changes;
use crate::span::{PAGE, Span};
use crate::storage::{Sharing, Watch};
use crate::untouched::never_written;
use parking_lot::RwLockWriteGuard;
use smallvec::SmallVec;
use std::sync::Weak;
use std::sync::atomic::Ordering;

/// The span has changed since the backend last took the [`Changes`]: take them, upload, and claim again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Changed;

/// The device holds newer bytes under another address: write these back, then upload again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NewerAlias(pub Span);

/// While this lasts, nothing that the guest does is journalled: its faults, reports, writes and mappings wait.
pub struct HeldGuest<'a> {
    _guard: RwLockWriteGuard<'a, ()>,
}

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

    /// Asks the system which trapped pages of `span` were never written, so that [`touched`](Self::touched) leaves
    /// them out. To read such a page would make the system give it memory. Each page is asked about once.
    pub fn find_untouched(&self, span: Span) {
        let map = self.map.read();
        let ledger = &mut *self.ledger.lock();
        let unexamined = ledger.examined.gaps(span.aligned(PAGE)).flat_map(|gap| ledger.untrapped.gaps(gap));
        let parts = unexamined.flat_map(|gap| map.within(gap));
        let parts: Vec<_> = parts.filter(|(region, _)| region.sharing() == Sharing::Trapped).collect();
        for &(_, part) in &parts {
            ledger.watch(&map, part, Watch::Writes);
            ledger.examined.insert(part);
        }
        self.note_refusal(ledger);
        never_written(&parts).iter().for_each(|zeros| ledger.touched.remove(zeros));
    }

    /// Keeps the guest from changing anything, so that a [`claim`](Self::claim) that it has spoiled can succeed at
    /// the next try. Whoever holds it may upload, claim, fetch and write back.
    pub fn hold_guest(&self) -> HeldGuest<'_> {
        HeldGuest { _guard: self.guest.write() }
    }

    /// Reads the guest's bytes for the device's copy, with zeros for holes. Later writes to them are journalled.
    pub fn upload(&self, span: Span, out: &mut [u8]) -> Result<(), NewerAlias> {
        self.log_read(span);
        let map = self.map.read();
        let mut ledger = self.ledger.lock();
        if let Some(alias) = map.aliases_of(span).into_iter().find(|&alias| ledger.claimed.overlaps(alias)) {
            return Err(NewerAlias(alias));
        }
        ledger.watch(&map, span, Watch::Writes);
        self.note_refusal(&ledger);
        // The device's copy must start from the baseline, since its results are later told from that.
        let baselines = (!ledger.baselines.is_empty()).then_some(ledger);
        let mut filled = 0;
        for (region, part) in map.within(span) {
            let range = part.offsets_from(span.start);
            out[filled..range.start].fill(0);
            filled = range.end;
            let Some(ledger) = baselines.as_ref().filter(|_| region.sharing() != Sharing::Private) else {
                assert!(region.read(part.start, &mut out[range]));
                continue;
            };
            for bytes in pages(region, part) {
                let out = &mut out[bytes.span.offsets_from(span.start)];
                match ledger.baselines.get(bytes) {
                    Some(baseline) => out.copy_from_slice(baseline),
                    None => assert!(region.read(bytes.span.start, out)),
                }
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
        for alias in map.aliases_of(span) {
            self.note_written_view(&mut ledger, alias);
        }
        ledger.claimed.extend(map.within(span).map(|(_, part)| part));
        self.note_change(&mut ledger, span);
        self.note_unpublished(&map, &mut ledger, span);
        ledger.watch(&map, span, Watch::Everything);
        self.note_refusal(&ledger);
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
        let claimed: SmallVec<[Span; 4]> = ledger.claimed.within(span).collect();
        for (region, part) in claimed.into_iter().flat_map(|claimed| map.within(claimed)) {
            ledger.touched.insert(part.aligned(PAGE));
            if region.sharing() == Sharing::Private || !ledger.has_baselines() {
                assert!(region.write(part.start, &bytes[part.offsets_from(span.start)]));
                continue;
            }
            for page in pages(region, part) {
                let new = &bytes[page.span.offsets_from(span.start)];
                let mut before = *ZEROS;
                let old = &mut before[..new.len()];
                match ledger.baselines.get(page) {
                    Some(baseline) => old.copy_from_slice(baseline),
                    None => assert!(region.read(page.span.start, old)),
                }
                if old == new {
                    continue;
                }
                page.store_changes(old, new);
                ledger.update_baselines(&map, page, |baseline| apply_changes(baseline, old, new));
                Self::note_result(&map, ledger, page.span);
            }
        }
        ledger.claimed.remove(span);
    }
}
