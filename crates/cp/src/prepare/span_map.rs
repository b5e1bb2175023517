//! A map from bytes to whatever wrote them last.

use crate::memory::{GuestAddress, Span};
use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

/// Disjoint spans, each with a value. A look-up costs the logarithm of their number.
#[derive(Clone, Debug)]
pub(crate) struct SpanMap<T> {
    /// Starts by their ends, so that one search finds the first span at or after an address.
    entries: BTreeMap<GuestAddress, (GuestAddress, T)>,
}

impl<T> Default for SpanMap<T> {
    fn default() -> Self {
        Self { entries: BTreeMap::new() }
    }
}

impl<T: Copy> SpanMap<T> {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn clear(&mut self) {
        self.entries.clear();
    }

    /// Gives the bytes of `span` a new value.
    pub fn insert(&mut self, span: Span, value: T) {
        while let Some((&end, entry)) = self.entries.range_mut((Excluded(span.start), Unbounded)).next() {
            let (met, old) = (Span { start: entry.0, end }, entry.1);
            if met == span {
                entry.1 = value;
                return;
            } else if !met.overlaps(span) {
                break;
            }
            self.entries.remove(&end);
            self.entries.extend(met.without(span).map(|rest| (rest.end, (rest.start, old))));
        }
        if !span.is_empty() {
            self.entries.insert(span.end, (span.start, value));
        }
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        self.entries.retain(|_, (_, value)| keep(value));
    }

    /// The parts of `span` that have a value, in order.
    pub fn within(&self, span: Span) -> impl Iterator<Item = (Span, T)> + '_ {
        (self.entries.range((Excluded(span.start), Unbounded)))
            .map_while(move |(&end, &(start, value))| Some((Span { start, end }.intersection(span)?, value)))
    }

    /// The widest span around `span` with no value, if `span` itself has none.
    pub fn gap_around(&self, span: Span) -> Option<Span> {
        let after = self.entries.range((Excluded(span.start), Unbounded)).next();
        let end = after.map_or(Span::EVERYTHING.end, |(_, &(start, _))| start);
        (end >= span.end).then(|| {
            let before = self.entries.range(..=span.start).next_back();
            Span { start: before.map_or(Span::EVERYTHING.start, |(&end, _)| end), end }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_has_the_value_that_was_given_last() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut map, mut model) = (SpanMap::default(), [None; 96]);
        for value in 0..400 {
            let mut span = || Span::new(random.u64(..80), random.u64(1..12));
            let (written, read) = (span(), span());
            map.insert(written, value);
            model[written.offsets_from(0.into())].fill(Some(value));

            let mut found = [None; 96];
            map.within(read).for_each(|(part, value)| found[part.offsets_from(0.into())].fill(Some(value)));
            let bytes = read.offsets_from(0.into());
            assert_eq!(found[bytes.clone()], model[bytes.clone()]);
            assert_eq!(map.gap_around(read).is_some(), model[bytes].iter().all(Option::is_none));
            if value % 8 == 0 {
                (map, model) = (SpanMap::default(), [None; 96]);
            }
        }
    }
}
