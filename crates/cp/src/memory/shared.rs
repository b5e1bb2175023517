//! The side of [`Memory`] that hears of what the guest's own code does.

use super::map::Map;
use super::{Ledger, Memory, Span, Twin, Watch};
use std::sync::atomic::Ordering;

/// A pass can see a label and miss the data written just before it, so scans repeat until one finds nothing.
/// A guest that never stops writing ends them after this many.
const SCAN_PASSES: usize = 4;

impl Memory {
    /// Records that the guest's own code has written in `span`: all of it, unless a twin can tell which bytes.
    pub fn report_write(&self, span: Span) {
        let map = self.map.read();
        self.scan(&map, &mut self.ledger.lock(), span, |_| true);
        drop(map);
        self.notify(span);
    }

    /// Finds the guest's writes to all storage that [`Twin::is_compared`].
    pub fn find_writes(&self) {
        if self.twinned.load(Ordering::Acquire) {
            self.scan_compared(&self.map.read());
        }
    }

    /// A value that the guest stored may release a wait, and announce everything that it wrote before.
    pub(super) fn notice_signal(&self, map: &Map, span: Span) {
        let signalled = || {
            let _ledger = self.ledger.lock();
            let mut parts = map.within(span);
            parts.any(|(region, part)| {
                region.storage().twin().is_some_and(|twin| twin.is_compared() && twin.differs(region.range(part)))
            })
        };
        if self.twinned.load(Ordering::Acquire) && signalled() {
            self.scan_compared(map);
        }
    }

    fn scan_compared(&self, map: &Map) {
        let ledger = &mut *self.ledger.lock();
        let _ =
            (0..SCAN_PASSES).any(|_| !self.scan(map, ledger, Span::GUEST, |twin| twin.is_some_and(Twin::is_compared)));
    }

    /// Journals the guest's writes to the `chosen` storage in `span`, and says whether there were any.
    fn scan(&self, map: &Map, ledger: &mut Ledger, span: Span, chosen: impl Fn(Option<&dyn Twin>) -> bool) -> bool {
        let mut any = false;
        for (region, part) in map.views_of(span).flat_map(|view| map.within(view)) {
            let (twin, range) = (region.storage().twin(), region.range(part));
            let mut found = |run: std::ops::Range<usize>| {
                self.note_write(ledger, (part.start + (run.start - range.start) as u64).span(run.len() as u64));
                any = true;
            };
            match twin {
                _ if !chosen(twin) => {}
                Some(twin) => twin.scan(range.clone(), &mut found),
                None => found(range.clone()),
            }
        }
        any
    }

    /// Records that a backend has written in `span` through a [`Region`](super::Region).
    #[inline]
    pub fn stored(&self, span: Span) {
        if self.twinned.load(Ordering::Acquire) {
            let map = self.map.read();
            let _ledger = self.ledger.lock();
            for (region, part) in
                map.within(span).filter(|(region, _)| region.storage().twin().is_some_and(Twin::is_compared))
            {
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
