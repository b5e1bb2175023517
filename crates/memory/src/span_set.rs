//! Sets of bytes, kept as sorted spans.

use crate::span::Span;
use crate::span_map::SpanMap;
use std::fmt;

/// A set of bytes. Its spans are sorted, and neither overlap nor touch.
///
/// Each operation costs the logarithm of the set's size, plus the spans that it meets.
#[derive(Clone, Default)]
pub struct SpanSet(SpanMap<()>);

impl SpanSet {
    /// The empty set.
    pub fn new() -> Self {
        Self(SpanMap::new())
    }

    /// Whether it has no bytes.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Removes everything.
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Adds the bytes of `span`.
    pub fn insert(&mut self, span: Span) {
        self.0.insert_joined(span, ());
    }

    /// Removes the bytes of `span`.
    pub fn remove(&mut self, span: Span) {
        self.0.remove(span);
    }

    /// Whether it holds any byte of `span`.
    #[inline]
    pub fn overlaps(&self, span: Span) -> bool {
        self.0.first_from(span.start).is_some_and(|(met, ())| met.overlaps(span))
    }

    /// Whether it holds every byte of `span`.
    #[inline]
    pub fn covers(&self, span: Span) -> bool {
        span.is_empty() || self.0.first_from(span.start).is_some_and(|(met, ())| met.covers(span))
    }

    /// Its spans in order.
    pub fn iter(&self) -> impl Iterator<Item = Span> + '_ {
        self.0.iter().map(|(span, ())| span)
    }

    /// The parts of `span` that it holds, in order.
    pub fn within(&self, span: Span) -> impl Iterator<Item = Span> + '_ {
        self.0.within(span).map(|(part, ())| part)
    }

    /// The parts of `span` that it lacks, in order.
    pub fn gaps(&self, span: Span) -> impl Iterator<Item = Span> + '_ {
        self.0.gaps(span)
    }
}

impl PartialEq for SpanSet {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for SpanSet {}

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
