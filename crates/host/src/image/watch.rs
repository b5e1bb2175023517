//! A set of bytes that is asked about for every binding of every draw, and nearly always misses.

use memory::{Span, SpanSet};

/// Misses are remembered for stretches of this many address bits.
const STRETCH_BITS: u32 = 16;
const REMEMBERED: usize = 32;

#[derive(Default)]
pub(super) struct Watch {
    bytes: SpanSet,
    /// Spans that hold none of the bytes, by the stretch in which they were asked about.
    gaps: [Span; REMEMBERED],
}

impl Watch {
    #[inline]
    pub fn overlaps(&mut self, span: Span) -> bool {
        let slot = (span.start.get() >> STRETCH_BITS) as usize % REMEMBERED;
        !self.gaps[slot].covers(span) && self.search(span, slot)
    }

    fn search(&mut self, span: Span, slot: usize) -> bool {
        let gap = self.bytes.gaps(span.aligned(1 << STRETCH_BITS)).find(|gap| gap.end > span.start);
        self.gaps[slot] = gap.unwrap_or_default();
        !self.gaps[slot].covers(span)
    }

    pub fn within(&self, span: Span) -> impl Iterator<Item = Span> {
        self.bytes.within(span)
    }

    pub fn insert(&mut self, span: Span) {
        self.bytes.insert(span);
        self.gaps.iter_mut().filter(|gap| gap.overlaps(span)).for_each(|gap| *gap = Span::EMPTY);
    }

    pub fn remove(&mut self, span: Span) {
        self.bytes.remove(span);
    }
}
