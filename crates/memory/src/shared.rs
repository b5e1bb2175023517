//! The side of [`Memory`] that hears of what the guest's own code does.

use super::map::Map;
use super::{Ledger, Memory, Region, Span, Twin, Watch};
use smallvec::SmallVec;
use std::sync::atomic::Ordering;

/// A pass can see a label and miss the data written just before it, so scans repeat until one finds nothing.
/// A guest that never stops writing ends them after this many.
const SCAN_PASSES: usize = 4;

/// The parts of `span` in which Doorbell must find the guest's writes by itself.
fn compared(map: &Map, span: Span) -> impl Iterator<Item = (&Region, &dyn Twin, Span)> {
    let twinned = map.within(span).filter_map(|(region, part)| Some((region, region.storage().twin()?, part)));
    twinned.filter(|(_, twin, _)| twin.is_compared())
}

impl Memory {
    /// Records that the guest's own code has written in `span`: all of it, unless a twin can tell which bytes.
    pub fn report_write(&self, span: Span) {
        let map = self.map.read();
        let mut ledger = self.ledger.lock();
        for (region, part) in map.views_of(span).flat_map(|view| map.within(view)) {
            match region.storage().twin() {
                Some(twin) => drop(self.scan(&mut ledger, region, twin, part, true)),
                None => self.note_write(&mut ledger, part),
            }
        }
        drop((ledger, map));
        self.notify(span);
    }

    /// Finds the guest's writes to all storage that [`Twin::is_compared`]. See [`Twin::scan`] for `loosely`.
    pub fn find_writes(&self, loosely: bool) {
        if self.twinned.load(Ordering::Acquire) {
            self.scan_compared(&self.map.read(), loosely);
        }
    }

    /// A value that the guest stored may release a wait, and announce everything that it wrote before.
    pub(super) fn notice_signal(&self, map: &Map, span: Span) {
        let signalled = || {
            let _ledger = self.ledger.lock();
            compared(map, span).any(|(region, twin, part)| twin.differs(region.range(part)))
        };
        if self.twinned.load(Ordering::Acquire) && signalled() {
            self.scan_compared(map, false);
        }
    }

    fn scan_compared(&self, map: &Map, loosely: bool) {
        let ledger = &mut *self.ledger.lock();
        for _ in 0..SCAN_PASSES {
            let runs =
                compared(map, Span::GUEST).map(|(region, twin, part)| self.scan(ledger, region, twin, part, loosely));
            if runs.sum::<usize>() == 0 {
                return;
            }
        }
    }

    /// Journals the guest's writes to `part` of `region`, and counts their runs. Claimed bytes are always told
    /// apart exactly, since a byte that is journalled loses its claim.
    fn scan(&self, ledger: &mut Ledger, region: &Region, twin: &dyn Twin, part: Span, loosely: bool) -> usize {
        let claimed = ledger.claimed.within(part).map(|piece| (piece, false));
        let pieces: SmallVec<[_; 4]> = claimed.chain(ledger.claimed.gaps(part).map(|piece| (piece, loosely))).collect();
        let mut runs = 0;
        for (piece, loosely) in pieces {
            let range = region.range(piece);
            twin.scan(range.clone(), loosely, &mut |run| {
                self.note_write(ledger, (piece.start + (run.start - range.start) as u64).span(run.len() as u64));
                runs += 1;
            });
        }
        runs
    }

    /// Records that a backend has written in `span` through a [`Region`].
    #[inline]
    pub fn stored(&self, span: Span) {
        if self.twinned.load(Ordering::Acquire) {
            let map = self.map.read();
            let _ledger = self.ledger.lock();
            for (region, _, part) in compared(&map, span) {
                let mut bytes = vec![0; part.len() as usize];
                assert!(region.read(part.start, &mut bytes));
                Self::store_in_twins(&map, part, &bytes);
            }
        }
    }

    /// `part` lies in one region, and now holds `bytes`.
    pub(super) fn store_in_twins(map: &Map, part: Span, bytes: &[u8]) {
        for (view, source) in map.views_with_sources(part) {
            for (region, piece) in map.within(view) {
                if let Some(twin) = region.storage().twin() {
                    twin.stored(
                        region.range(piece).start,
                        &bytes[source.offsets_from(part.start)][piece.offsets_from(view.start)],
                    );
                }
            }
        }
    }

    /// Lets the guest's own code read `pages`, whole host pages, or write them too, without trapping, until the
    /// device next copies or claims any of their bytes. If some are claimed now it returns false: fetch them first.
    #[must_use]
    pub fn open(&self, pages: Span, write: bool) -> bool {
        let map = self.map.read();
        let mut ledger = self.ledger.lock();
        if map.views_of(pages).any(|view| ledger.claimed.overlaps(view)) {
            return false;
        }
        for (region, part) in map.views_of(pages).flat_map(|view| map.within(view)) {
            if write {
                self.note_write(&mut ledger, part);
            }
            region.storage().relax(region.range(part), if write { Watch::Nothing } else { Watch::Writes });
        }
        true
    }
}
