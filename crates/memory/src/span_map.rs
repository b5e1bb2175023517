//! The project's one interval map.

use crate::span::{GuestAddress, Span};
use smallvec::SmallVec;

/// The most entries in a chunk. An insertion moves no more than these.
const CHUNK: usize = 64;

/// Where an entry is: its chunk, and its index there.
type Position = (usize, usize);

/// Disjoint spans, each with a value. A look-up costs the logarithm of their number.
///
/// Where an entry is cut in two, each piece gets a clone of its value, so a value should not depend on where its
/// entry starts. Most maps hold a handful of spans and are emptied for every submission, so this is a sorted list in
/// chunks, which keeps its storage, rather than a tree.
#[derive(Clone, Debug)]
pub struct SpanMap<T> {
    /// There is always one, and only an only chunk is empty.
    chunks: SmallVec<[Vec<(Span, T)>; 1]>,
    len: usize,
}

impl<T> Default for SpanMap<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> SpanMap<T> {
    /// A map in which no byte has a value.
    pub fn new() -> Self {
        Self { chunks: SmallVec::from_buf([Vec::new()]), len: 0 }
    }

    /// The number of entries.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether no byte has a value.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Removes everything.
    pub fn clear(&mut self) {
        self.chunks.truncate(1);
        self.chunks[0].clear();
        self.len = 0;
    }

    /// The first entry that ends after `address`, or else the end of the last chunk.
    #[inline]
    fn seek(&self, address: GuestAddress) -> Position {
        let is_before = |(span, _): &(Span, T)| span.end <= address;
        let chunk = self.chunks[..self.chunks.len() - 1].partition_point(|chunk| chunk.last().is_some_and(is_before));
        (chunk, self.chunks[chunk].partition_point(is_before))
    }

    /// The first entry that ends after `address`.
    #[inline]
    pub fn first_from(&self, address: GuestAddress) -> Option<(Span, &T)> {
        let (chunk, index) = self.seek(address);
        self.chunks[chunk].get(index).map(|(span, value)| (*span, value))
    }

    /// The entry that holds `address`.
    #[inline]
    pub fn get(&self, address: GuestAddress) -> Option<(Span, &T)> {
        self.first_from(address).filter(|(span, _)| span.start <= address)
    }

    /// The same, to change its value.
    pub fn get_mut(&mut self, address: GuestAddress) -> Option<(Span, &mut T)> {
        let (chunk, index) = self.seek(address);
        let (span, value) = self.chunks[chunk].get_mut(index)?;
        (span.start <= address).then_some((*span, value))
    }

    /// Every entry, in order.
    pub fn iter(&self) -> impl Iterator<Item = (Span, &T)> {
        self.chunks.iter().flatten().map(|(span, value)| (*span, value))
    }

    /// The entries that `span` meets, in order and whole.
    #[inline]
    pub fn entries(&self, span: Span) -> impl Iterator<Item = (Span, &T)> {
        let (chunk, index) = self.seek(span.start);
        let later = self.chunks[chunk][index..].iter().chain(self.chunks[chunk + 1..].iter().flatten());
        later.map_while(move |(met, value)| met.overlaps(span).then_some((*met, value)))
    }

    /// The parts of `span` that have a value, in order.
    #[inline]
    pub fn within(&self, span: Span) -> impl Iterator<Item = (Span, &T)> {
        let clip = move |met: Span| Span { start: met.start.max(span.start), end: met.end.min(span.end) };
        self.entries(span).map(move |(met, value)| (clip(met), value))
    }

    /// The parts of `span` that have none, in order.
    pub fn gaps(&self, span: Span) -> impl Iterator<Item = Span> {
        let mut start = span.start;
        let held = self.within(span).map(|(part, _)| part).chain([Span { start: span.end, end: span.end }]);
        held.map(move |held| Span { start: std::mem::replace(&mut start, held.end), end: held.start })
            .filter(|gap| !gap.is_empty())
    }

    /// The widest span around `span` with no value, if `span` itself has none.
    pub fn gap_around(&self, span: Span) -> Option<Span> {
        let (chunk, index) = self.seek(span.start);
        let end = self.chunks[chunk].get(index).map_or(Span::EVERYTHING.end, |(after, _)| after.start);
        let before = self.chunks[chunk][..index].last().or_else(|| self.chunks[..chunk].last()?.last());
        (end >= span.end).then(|| Span { start: before.map_or(Span::EVERYTHING.start, |(before, _)| before.end), end })
    }

    /// Drops the entries whose values are not wanted.
    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        self.chunks.iter_mut().for_each(|chunk| chunk.retain(|(_, value)| keep(value)));
        self.len = self.chunks.iter().map(Vec::len).sum();
        if self.len == 0 { self.clear() } else { self.chunks.retain(|chunk| !chunk.is_empty()) }
    }

    #[inline]
    fn put(&mut self, (chunk, index): Position, span: Span, value: T) {
        self.chunks[chunk].insert(index, (span, value));
        self.len += 1;
        if self.chunks[chunk].len() > CHUNK {
            let upper = self.chunks[chunk].split_off(CHUNK / 2);
            self.chunks.insert(chunk + 1, upper);
        }
    }
}

impl<T: Clone> SpanMap<T> {
    /// Gives the bytes of `span` a new value, as one entry.
    pub fn insert(&mut self, span: Span, value: T) {
        if span.is_empty() {
            return;
        }
        let (chunk, index) = self.seek(span.start);
        match self.chunks[chunk].get_mut(index) {
            Some((met, old)) if *met == span => *old = value,
            Some((met, _)) if met.overlaps(span) => {
                self.remove(span);
                self.put(self.seek(span.start), span, value);
            }
            _ => self.put((chunk, index), span, value),
        }
    }

    /// Cuts the entry that holds `address` in two there.
    pub fn split_at(&mut self, address: GuestAddress) {
        let (chunk, index) = self.seek(address);
        if let Some((met, value)) = self.chunks[chunk].get_mut(index)
            && met.start < address
        {
            let (upper, value) = (Span { start: address, ..*met }, value.clone());
            met.end = address;
            self.put((chunk, index + 1), upper, value);
        }
    }

    /// Leaves the bytes of `span` with no value.
    pub fn remove(&mut self, span: Span) {
        let (mut chunk, mut index) = self.seek(span.start);
        let Some((first, value)) = self.chunks[chunk].get_mut(index).filter(|(met, _)| met.overlaps(span)) else {
            return;
        };
        if first.start < span.start {
            let upper = Span { start: span.end, end: first.end };
            first.end = span.start;
            index += 1;
            if !upper.is_empty() {
                let value = value.clone();
                return self.put((chunk, index), upper, value);
            }
        }
        while let Some(entries) = self.chunks.get_mut(chunk) {
            let covered = entries[index..].partition_point(|(met, _)| met.end <= span.end);
            entries.drain(index..index + covered);
            self.len -= covered;
            if let Some((last, _)) = entries.get_mut(index) {
                last.start = last.start.max(span.end);
                return;
            }
            if entries.is_empty() && self.chunks.len() > 1 {
                self.chunks.remove(chunk);
            } else {
                chunk += 1;
            }
            index = 0;
        }
    }
}

impl<T: Clone + PartialEq> SpanMap<T> {
    /// As [`insert`](Self::insert), and makes one entry of it and the neighbours that have the same value.
    pub fn insert_joined(&mut self, mut span: Span, value: T) {
        if span.is_empty() {
            return;
        }
        let (chunk, index) = self.seek(GuestAddress::from_raw(span.start.get().saturating_sub(1)));
        match &mut self.chunks[chunk][index..] {
            [] => return self.put((chunk, index), span, value),
            [(met, _), ..] if met.start > span.end => return self.put((chunk, index), span, value),
            [(met, old), ..] if *old == value && met.covers(span) => return,
            [(met, old), (next, _), ..] if *old == value && next.start > span.end => return *met = met.hull(span),
            [(met, old), ..] if *old == value && met.start < span.start => span = span.hull(*met),
            _ => {}
        }
        if let Some((after, _)) = self.get(span.end).filter(|(_, old)| **old == value) {
            span.end = after.end;
        }
        self.insert(span, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_has_the_value_that_was_given_last() {
        for joins in [false, true] {
            let mut random = fastrand::Rng::with_seed(1);
            let (mut map, mut model) = (SpanMap::default(), [None; 900]);
            for step in 0..4000 {
                let longest = if step % 300 > 297 { 400 } else { 4 };
                let mut span = || Span::new(random.u64(..500), random.u64(1..longest));
                let (written, read) = (span(), span());
                let value = (step % 5 != 0).then(|| random.u8(..3));
                match value {
                    Some(value) if joins => map.insert_joined(written, value),
                    Some(value) => map.insert(written, value),
                    None => map.remove(written),
                }
                model[written.offsets_from(0.into())].fill(value);
                if !joins {
                    map.split_at(read.end);
                }
                if step % 500 == 499 {
                    map.retain(|&kept| kept == 0);
                    model = model.map(|byte| byte.filter(|&kept| kept == 0));
                }

                let mut found = [None; 900];
                map.within(read).for_each(|(part, &value)| found[part.offsets_from(0.into())].fill(Some(value)));
                let bytes = read.offsets_from(0.into());
                assert_eq!(found[bytes.clone()], model[bytes.clone()]);
                let is_free = |bytes: &[Option<u8>]| bytes.iter().all(Option::is_none);
                assert_eq!(map.gap_around(read).is_some(), is_free(&model[bytes]));
                if let Some(gap) = map.gap_around(read).and_then(|gap| gap.intersection(Span::new(0, 900))) {
                    assert!(gap.covers(read) && is_free(&model[gap.offsets_from(0.into())]));
                }
                let runs = model.chunk_by(|a, b| a == b).filter(|run| run[0].is_some()).count();
                assert_eq!(map.len(), if joins { runs } else { map.iter().count() });
            }
        }
    }
}
