//! Finds what lies near a span.

use std::collections::BTreeSet;

use cp::memory::Span;
use smallvec::SmallVec;

/// Spans are filed under each stretch of this many address bits that they touch.
const STRETCH_BITS: u32 = 20;

/// Numbers, each filed under some spans.
#[derive(Default)]
pub(super) struct Index(BTreeSet<(u64, u32)>);

fn stretches(span: Span) -> std::ops::Range<u64> {
    span.start.get() >> STRETCH_BITS..span.end.get().div_ceil(1 << STRETCH_BITS)
}

impl Index {
    pub fn insert(&mut self, span: Span, number: u32) {
        self.0.extend(stretches(span).map(|stretch| (stretch, number)));
    }

    pub fn remove(&mut self, span: Span, number: u32) {
        for stretch in stretches(span) {
            self.0.remove(&(stretch, number));
        }
    }

    /// Every number with a span that overlaps `span`, and some that only come close, once each.
    pub fn near(&self, span: Span) -> SmallVec<[u32; 8]> {
        let stretches = stretches(span);
        let mut numbers: SmallVec<_> =
            self.0.range((stretches.start, 0)..(stretches.end, 0)).map(|filed| filed.1).collect();
        numbers.sort_unstable();
        numbers.dedup();
        numbers
    }
}
