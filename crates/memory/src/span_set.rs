//! Sets of bytes, kept as sorted spans.

use super::{GuestAddress, Span};
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Bound::{Excluded, Unbounded};

/// A set of bytes. Its spans are sorted, and neither overlap nor touch.
///
/// Each operation costs the logarithm of the set's size, plus the spans that it meets.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct SpanSet {
    /// Starts by their ends, so that one search finds the first span at or after an address.
    starts: BTreeMap<GuestAddress, GuestAddress>,
}

impl SpanSet {
    /// The empty set.
    pub const fn new() -> Self {
        Self { starts: BTreeMap::new() }
    }

    /// Whether it has no bytes.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    /// Removes everything.
    pub fn clear(&mut self) {
        self.starts.clear();
    }

    /// Adds the bytes of `span`.
    pub fn insert(&mut self, mut span: Span) {
        if span.is_empty() {
            return;
        }
        while let Some((&end, start)) = self.starts.range_mut(span.start..).next() {
            if *start > span.end {
                break;
            }
            span.start = span.start.min(*start);
            if end >= span.end {
                *start = span.start;
                return;
            }
            self.starts.remove(&end);
        }
        self.starts.insert(span.end, span.start);
    }

    /// Removes the bytes of `span`.
    pub fn remove(&mut self, span: Span) {
        while let Some(met) = self.first_from(span.start).filter(|met| met.overlaps(span)) {
            self.starts.remove(&met.end);
            self.starts.extend(met.without(span).map(|rest| (rest.end, rest.start)));
        }
    }

    /// Whether it holds any byte of `span`.
    #[inline]
    pub fn overlaps(&self, span: Span) -> bool {
        self.first_from(span.start).is_some_and(|met| met.overlaps(span))
    }

    /// Whether it holds every byte of `span`.
    pub fn covers(&self, span: Span) -> bool {
        span.is_empty() || self.first_from(span.start).is_some_and(|met| met.covers(span))
    }

    /// Its spans in order.
    pub fn iter(&self) -> impl Iterator<Item = Span> + '_ {
        self.starts.iter().map(|(&end, &start)| Span { start, end })
    }

    /// The parts of `span` that it holds, in order.
    pub fn within(&self, span: Span) -> impl Iterator<Item = Span> + '_ {
        self.from(span.start).map_while(move |met| met.intersection(span))
    }

    /// The parts of `span` that it lacks, in order.
    pub fn gaps(&self, span: Span) -> impl Iterator<Item = Span> + '_ {
        let mut start = span.start;
        let held = self.within(span).chain([Span { start: span.end, end: span.end }]);
        held.map(move |held| Span { start: std::mem::replace(&mut start, held.end), end: held.start })
            .filter(|gap| !gap.is_empty())
    }

    fn from(&self, address: GuestAddress) -> impl Iterator<Item = Span> + '_ {
        self.starts.range((Excluded(address), Unbounded)).map(|(&end, &start)| Span { start, end })
    }

    #[inline]
    fn first_from(&self, address: GuestAddress) -> Option<Span> {
        self.from(address).next()
    }
}

impl Extend<Span> for SpanSet {
    fn extend<I: IntoIterator<Item = Span>>(&mut self, spans: I) {
        spans.into_iter().for_each(|span| self.insert(span));
    }
}

impl FromIterator<Span> for SpanSet {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Self {
        let mut set = Self::new();
        set.extend(spans);
        set
    }
}

impl fmt::Debug for SpanSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
