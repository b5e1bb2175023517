//! Finds what overlaps a span.

use std::collections::BTreeSet;

use memory::Span;
use smallvec::SmallVec;

/// Each class of spans is up to this many bits longer than the one before.
const CLASS_BITS: u32 = 4;
const CLASSES: usize = 14;

/// Numbers, each filed under some spans. Spans of like length are kept together, in order, so a
/// search knows how far before its own span they can start.
#[derive(Default)]
pub(crate) struct Index([BTreeSet<(Span, u32)>; CLASSES]);

fn class(span: Span) -> usize {
    span.len().next_power_of_two().ilog2().div_ceil(CLASS_BITS) as usize
}

impl Index {
    pub fn insert(&mut self, span: Span, number: u32) {
        if !span.is_empty() {
            self.0[class(span)].insert((span, number));
        }
    }

    pub fn remove(&mut self, span: Span, number: u32) {
        self.0[class(span)].remove(&(span, number));
    }

    /// Every number with a span that overlaps `span`, once each.
    pub fn near(&self, span: Span) -> SmallVec<[u32; 8]> {
        let from = |start: u64| (Span::from_raw(start, 0), 0);
        let candidates = (0..).zip(&self.0).filter(|_| !span.is_empty()).flat_map(|(class, filed): (u32, _)| {
            filed.range(from(span.start.get().saturating_sub(1 << (class * CLASS_BITS)))..from(span.end.get()))
        });
        let mut numbers: SmallVec<_> = candidates.filter(|filed| filed.0.overlaps(span)).map(|filed| filed.1).collect();
        numbers.sort_unstable();
        numbers.dedup();
        numbers
    }
}
