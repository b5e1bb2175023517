//! The table of mappings, and which of them are aliases of each other.

use super::{GuestAddress, Region, Span, SpanSet};
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

/// Two guest ranges with the same storage. Each pair is listed in both directions.
#[derive(Clone, Copy)]
struct Alias {
    span: Span,
    other: GuestAddress,
}

impl Alias {
    fn other_side(self, part: Span) -> Span {
        (self.other + (part.start - self.span.start)).span(part.len())
    }

    fn reversed(self) -> Self {
        Self { span: self.other_side(self.span), other: self.span.start }
    }

    fn without(self, hole: Span) -> impl Iterator<Item = Self> {
        self.span.without(hole).map(move |span| Self { span, other: self.other_side(span).start })
    }
}

#[derive(Default)]
pub(super) struct Map {
    by_end: BTreeMap<GuestAddress, Region>,
    aliases: Vec<Alias>,
    /// At least the host addresses of all mappings, so that only an alias costs a search.
    host_spans: SpanSet,
}

impl Map {
    /// The regions that `span` meets, each with the part that it holds.
    pub fn within(&self, span: Span) -> impl Iterator<Item = (&Region, Span)> {
        let later = self.by_end.range((Excluded(span.start), Unbounded));
        later.map_while(move |(_, region)| Some((region, region.span().intersection(span)?)))
    }

    pub fn first_unmapped(&self, span: Span) -> Option<GuestAddress> {
        let mut reached = span.start;
        for (_, part) in self.within(span) {
            if part.start != reached {
                break;
            }
            reached = part.end;
        }
        (reached < span.end).then_some(reached)
    }

    pub fn has_aliases(&self) -> bool {
        !self.aliases.is_empty()
    }

    /// The other addresses of the bytes of `span`.
    pub fn aliases_of(&self, span: Span) -> impl Iterator<Item = Span> {
        self.aliases.iter().filter_map(move |alias| Some(alias.other_side(alias.span.intersection(span)?)))
    }

    pub fn is_aliased(&self, span: Span) -> bool {
        self.aliases_of(span).next().is_some()
    }

    /// `span` and its aliases.
    pub fn views_of(&self, span: Span) -> impl Iterator<Item = Span> {
        std::iter::once(span).chain(self.aliases_of(span))
    }

    /// `span` and its aliases, each with the part of `span` that it shows.
    pub fn views_with_sources(&self, span: Span) -> impl Iterator<Item = (Span, Span)> {
        let aliases = self
            .aliases
            .iter()
            .filter_map(move |alias| alias.span.intersection(span).map(|part| (alias.other_side(part), part)));
        std::iter::once((span, span)).chain(aliases)
    }

    /// Adds a region where there is none.
    pub fn insert(&mut self, region: Region) {
        let host = region.host_span(region.span());
        if self.host_spans.overlaps(host) {
            self.find_aliases(&region);
        }
        self.host_spans.insert(host);
        self.by_end.insert(region.span().end, region);
    }

    fn find_aliases(&mut self, new: &Region) {
        let host = new.host_span(new.span());
        for old in self.by_end.values() {
            let old_host = old.host_span(old.span());
            if let Some(shared) = old_host.intersection(host) {
                let span = (new.span().start + (shared.start - host.start)).span(shared.len());
                let alias = Alias { span, other: old.span().start + (shared.start - old_host.start) };
                self.aliases.extend([alias, alias.reversed()]);
            }
        }
    }

    /// Cuts `span` out, and returns the regions that it met. What is left of them gets new regions.
    pub fn remove(&mut self, span: Span) -> SmallVec<[Region; 2]> {
        let met: SmallVec<[Region; 2]> = self.within(span).map(|(region, _)| region.clone()).collect();
        let aliased = self.is_aliased(span);
        for region in &met {
            self.by_end.remove(&region.span().end);
            self.by_end.extend(region.span().without(span).map(|rest| (rest.end, region.part_at(rest, rest.start))));
            if let (false, Some(gone)) = (aliased, region.span().intersection(span)) {
                self.host_spans.remove(region.host_span(gone));
            }
        }
        if aliased {
            let clipped = self.aliases.iter().flat_map(|alias| alias.without(span));
            self.aliases = clipped.flat_map(|alias| alias.reversed().without(span)).collect();
        }
        met
    }
}
