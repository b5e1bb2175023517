//! What a submission writes, and why.

use crate::prepare::prepared::Prepared;
use memory::{Memory, Span, SpanSet};
use operations::{Unbounded, WrittenSpan};

/// Everything that a submission writes. No byte that it writes is missing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WrittenSpans {
    /// Half-open and sorted by address. Spans of different packets can overlap.
    pub spans: Vec<WrittenSpan>,
    /// Set if it may also write anywhere else.
    pub unbounded: Option<Unbounded>,
}

impl WrittenSpans {
    /// The spans of a preparation, as far as they are mapped: a descriptor may claim far more than is there.
    pub(crate) fn of(prepared: &Prepared, memory: &Memory) -> Self {
        let clipped = |&written: &WrittenSpan| {
            let parts = if written.is_exact() { [written.span][..].into() } else { memory.mapped(written.span) };
            parts.into_iter().map(move |span| WrittenSpan { span, ..written })
        };
        let mut spans: Vec<_> = prepared.output.writes.iter().flat_map(clipped).collect();
        spans.sort_by_key(|written| written.span);
        Self { spans, unbounded: prepared.unbounded() }
    }

    /// Whether every byte of `span` counts as written. It stays true of bytes that really are written.
    pub fn covers(&self, span: Span) -> bool {
        self.unbounded.is_some() || self.bytes().covers(span)
    }

    /// Whether no byte of `span` counts as written. It stays true when bounds tighten.
    pub fn disjoint_from(&self, span: Span) -> bool {
        self.unbounded.is_none() && !self.spans.iter().any(|written| written.span.overlaps(span))
    }

    /// The bytes of all the spans together.
    pub fn bytes(&self) -> SpanSet {
        self.spans.iter().map(|written| written.span).collect()
    }
}
