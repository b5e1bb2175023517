//! The side of [`Memory`] that hears of what the guest's own code does.
//!
//! Trapped memory tells of each page as it is first touched. Untrapped memory is compared with its baselines: where the
//! frontend reports, or else everywhere, whenever the guest may have handed something over. That is at a submission,
//! and when a queue passes a wait whose label the guest may have stored.

use crate::address_space::{Memory, MemoryError};
use crate::baselines::{InPage, ZEROS, changed_runs, pages};
use crate::ledger::Ledger;
use crate::map::{Map, Spans};
use crate::span::{PAGE, Span};
use crate::span_set::SpanSet;
use crate::storage::{Sharing, Watch};
use std::sync::atomic::Ordering;

/// Changes that are closer than this are journalled as one, unless the page has claims to lose.
const BRIDGED_BYTES: usize = 128;

/// Takes the guest's writes to `bytes` into their baseline, and adds them to `found`. `tell` gets the old and new
/// bytes.
pub(crate) fn compare(
    bytes: InPage<'_>,
    baseline: &mut [u8],
    is_claimed: impl FnOnce() -> bool,
    found: &mut Vec<Span>,
    tell: impl FnOnce(&[u8], &[u8]),
) {
    if bytes.region.holds(bytes.span.start, baseline) {
        return;
    }
    let mut page = *ZEROS;
    let new = &mut page[..baseline.len()];
    assert!(bytes.region.read(bytes.span.start, new));
    let runs = changed_runs(baseline, new, if is_claimed() { 0 } else { BRIDGED_BYTES });
    found.extend(runs.map(|run| (bytes.span.start + run.start as u64).span(run.len() as u64)));
    tell(baseline, new);
    baseline.copy_from_slice(new);
}

impl Memory {
    /// Says that the guest has written in `span`. In trapped memory all of it counts, and elsewhere what has changed.
    pub fn report_write(&self, span: Span) {
        let (guest, map) = (self.guest.read(), self.map.read());
        let mut ledger = self.ledger.lock();
        self.record_writes(&map, &mut ledger);
        if ledger.recording.is_none() {
            self.scan(&map, &mut ledger, span);
        }
        let parts = ledger.untrapped.gaps(span).flat_map(|gap| map.within(gap));
        for (region, part) in parts.filter(|(region, _)| region.sharing() == Sharing::Trapped).collect::<Vec<_>>() {
            self.note_write(&map, &mut ledger, part);
            Self::record_bytes(&map, &mut ledger, region, part);
        }
        drop((ledger, map, guest));
        self.notify(span);
    }

    /// Finds the writes that the guest has made unseen. With no compared memory and no capture, it costs one load.
    #[inline]
    pub fn find_writes(&self) {
        if self.scans.load(Ordering::Acquire) {
            let (_guest, map) = (self.guest.read(), self.map.read());
            self.scan_everything(&map, &mut self.ledger.lock());
        }
    }

    /// Says that a queue has just read `label` for a wait. If that `passes`, the guest may have stored the label to
    /// announce other writes, in any kind of memory, and those are found now.
    pub fn note_wait(&self, label: Span, passes: bool) {
        if !self.scans.load(Ordering::Acquire) {
            return;
        }
        let (_guest, map) = (self.guest.read(), self.map.read());
        let ledger = &mut *self.ledger.lock();
        Self::record_label(ledger, label);
        let has_compared = !ledger.compared.is_empty() || ledger.recording.is_some();
        if passes && has_compared && Self::may_be_new(&map, ledger, label) {
            if ledger.untrapped.overlaps(label) {
                // With a baseline, the next wait for this label can tell whether it has changed.
                ledger.watch(&map, label, Watch::Writes);
            }
            self.scan_everything(&map, ledger);
        }
    }

    /// Whether the guest may have stored `label` since the last scan of everything began.
    fn may_be_new(map: &Map, ledger: &Ledger, label: Span) -> bool {
        let differs = |bytes: InPage<'_>| match bytes.region.sharing() {
            Sharing::Private => false,
            Sharing::Trapped => true,
            _ => !ledger.baselines.get(bytes).is_some_and(|baseline| bytes.region.holds(bytes.span.start, baseline)),
        };
        map.views_of(label).into_iter().any(|view| {
            ledger.recent.overlaps(view) || map.within(view).flat_map(|(region, part)| pages(region, part)).any(differs)
        })
    }

    fn scan_everything(&self, map: &Map, ledger: &mut Ledger) {
        if ledger.recording.is_some() {
            return self.record_writes(map, ledger);
        }
        ledger.recent.clear();
        for span in ledger.compared.iter().collect::<Vec<_>>() {
            self.scan(map, ledger, span);
        }
    }

    /// Journals what has changed in those pages of `span` that have baselines.
    pub(crate) fn scan(&self, map: &Map, ledger: &mut Ledger, span: Span) {
        let mut found = Vec::new();
        let Ledger { baselines, claimed, .. } = ledger;
        for (region, part) in map.within(span) {
            for (bytes, baseline) in baselines.within(region, part) {
                let is_claimed = || map.views_of(bytes.span).iter().any(|&view| claimed.overlaps(view));
                compare(bytes, baseline, is_claimed, &mut found, |_, _| ());
            }
        }
        self.note_found(map, ledger, found);
    }

    pub(crate) fn note_found(&self, map: &Map, ledger: &mut Ledger, found: Vec<Span>) {
        for run in found {
            self.note_write(map, ledger, run);
            ledger.note_recent(run);
        }
    }

    /// Lets the guest's own code read `pages`, whole host pages, or write them too, without trapping, until the
    /// device next copies or claims any of their bytes. If some are claimed now it returns false: fetch them first.
    #[must_use]
    pub fn open(&self, pages: Span, write: bool) -> bool {
        let (_guest, map) = (self.guest.read(), self.map.read());
        let ledger = &mut *self.ledger.lock();
        if ledger.is_claimed(&map, pages) {
            return false;
        }
        if write {
            self.note_write(&map, ledger, pages);
            Self::before_guest_writes(&map, ledger, pages);
        }
        // Each other view opens when it is used, so that a block with many costs no more than one with few.
        for (region, part) in map.within(pages) {
            region.storage().relax(region.range(part), if write { Watch::Nothing } else { Watch::Writes });
        }
        true
    }

    /// `span` is whole pages of which the device has no copy.
    fn before_guest_writes(map: &Map, ledger: &mut Ledger, span: Span) {
        let all = map.within(span).flat_map(|(region, part)| pages(region, part));
        match &mut ledger.recording {
            Some(recording) => {
                recording.dirty.insert(span);
                all.for_each(|bytes| _ = recording.recorded.get_or(bytes, || bytes.copy()));
            }
            None if ledger.baselines.is_empty() => {}
            None => all.for_each(|bytes| drop(ledger.baselines.remove(bytes))),
        }
    }

    /// Gives up the results in `span` that a lost device holds. The guest's older bytes take their place.
    pub fn forfeit(&self, span: Span) {
        let (_guest, map) = (self.guest.read(), self.map.read());
        self.note_write(&map, &mut self.ledger.lock(), span);
    }

    /// Stops trapping `span`, whole host pages, until [`unpin`](Self::unpin), so that a system call can use it.
    /// Meanwhile it is compared memory, since the GPU and the guest may go on using the rest of its pages.
    pub fn pin(&self, span: Span) -> Result<(), MemoryError> {
        loop {
            self.fetch(span)?;
            let (_guest, map) = (self.guest.read(), self.map.read());
            let ledger = &mut *self.ledger.lock();
            if ledger.is_claimed(&map, span) {
                continue;
            }
            self.record_writes(&map, ledger);
            for (region, part) in map.within(span).filter(|(region, _)| region.sharing() == Sharing::Trapped) {
                if ledger.recording.is_some() {
                    pages(region, part).for_each(|bytes| _ = ledger.baselines.get_or(bytes, || bytes.copy()));
                }
                self.note_write(&map, ledger, part);
                ledger.untrapped.insert(part);
                ledger.compared.insert(part);
                region.storage().relax(region.range(part), Watch::Nothing);
                self.scans.store(true, Ordering::Release);
            }
            ledger.pinned.push(span);
            return Ok(());
        }
    }

    /// Ends one [`pin`](Self::pin) of just this span, and says whether there was one. What has changed in it, and in
    /// any reported memory that it covers, counts as the guest's write.
    pub fn unpin(&self, span: Span) -> bool {
        loop {
            // Results must be told from the baselines before those go.
            if self.fetch(span).is_err() {
                self.forfeit(span);
            }
            let (guest, map) = (self.guest.read(), self.map.read());
            let mut ledger = self.ledger.lock();
            let Some(index) = ledger.pinned.iter().position(|&pinned| pinned == span) else { return false };
            if ledger.is_claimed(&map, span) {
                continue;
            }
            ledger.pinned.swap_remove(index);
            self.trap_again(&map, &mut ledger, span);
            drop((ledger, map, guest));
            self.notify(span);
            return true;
        }
    }

    fn trap_again(&self, map: &Map, ledger: &mut Ledger, span: Span) {
        let pinned: SpanSet = ledger.pinned.iter().copied().collect();
        let parts = pinned.gaps(span).flat_map(|gap| map.within(gap));
        let parts: Vec<_> = parts.filter(|(region, _)| region.sharing() == Sharing::Trapped).collect();
        if ledger.recording.is_some() {
            // No write may come between the last comparison and the trap.
            for &(region, part) in &parts {
                if !region.storage().watch(region.range(part), Watch::Writes) {
                    ledger.unprotected = Some(part);
                }
            }
            self.record_writes(map, ledger);
        } else {
            self.scan(map, ledger, span);
        }
        for (region, part) in parts {
            ledger.untrapped.remove(part);
            ledger.compared.remove(part);
            self.note_write(map, ledger, part);
            let views: Spans = map.views_of(part);
            if !views.iter().any(|&view| ledger.untrapped.overlaps(view)) {
                ledger.baselines.release(region.host_span(part.aligned(PAGE)), |_| false);
            }
        }
    }
}
