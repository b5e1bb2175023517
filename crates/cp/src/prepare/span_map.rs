//! A map from bytes to whatever wrote them last.

use memory::{GuestAddress, Span};

/// The most entries in a chunk. An insertion moves no more than these.
const CHUNK: usize = 64;

/// Disjoint spans, each with a value. A look-up costs the logarithm of their number.
///
/// Most maps hold a handful of spans and are emptied for every submission, so this is a sorted
/// list in chunks, which keeps its storage, rather than a tree.
#[derive(Clone, Debug)]
pub(crate) struct SpanMap<T> {
    /// There is always one, and only an only chunk is empty.
    chunks: Vec<Vec<(Span, T)>>,
    len: usize,
}

impl<T> Default for SpanMap<T> {
    fn default() -> Self {
        Self { chunks: vec![Vec::new()], len: 0 }
    }
}

impl<T: Copy> SpanMap<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn clear(&mut self) {
        self.chunks.truncate(1);
        self.chunks[0].clear();
        self.len = 0;
    }

    /// The chunk and place of the first entry that ends after `address`, or else the end of the last chunk.
    #[inline]
    fn seek(&self, address: GuestAddress) -> (usize, usize) {
        let is_before = |(span, _): &(Span, T)| span.end <= address;
        let chunk = self.chunks[..self.chunks.len() - 1].partition_point(|chunk| chunk.last().is_some_and(is_before));
        (chunk, self.chunks[chunk].partition_point(is_before))
    }

    /// Gives the bytes of `span` a new value.
    pub fn insert(&mut self, span: Span, value: T) {
        if span.is_empty() {
            return;
        }
        let (chunk, place) = self.seek(span.start);
        match self.chunks[chunk].get_mut(place) {
            Some((met, old)) if *met == span => *old = value,
            Some((met, _)) if met.overlaps(span) => self.replace(chunk, place, (span, value)),
            _ => {
                self.chunks[chunk].insert(place, (span, value));
                self.len += 1;
            }
        }
        if self.chunks[chunk].len() > CHUNK {
            let upper = self.chunks[chunk].split_off(CHUNK / 2);
            self.chunks.insert(chunk + 1, upper);
        }
    }

    /// Puts `new` in place of what it covers of the entries from `place` on. It meets the first of them.
    fn replace(&mut self, chunk: usize, place: usize, new: (Span, T)) {
        let is_met = |(span, _): &(Span, T)| span.start < new.0.end;
        let joined = self.chunks[chunk + 1..].partition_point(|later| later.first().is_some_and(is_met));
        let later: Vec<_> = self.chunks.drain(chunk + 1..chunk + 1 + joined).flatten().collect();
        let entries = &mut self.chunks[chunk];
        entries.extend(later);
        let end = entries.partition_point(is_met);
        let (first, last) = (entries[place], entries[end - 1]);
        let pieces =
            [(Span { end: new.0.start, ..first.0 }, first.1), new, (Span { start: new.0.end, ..last.0 }, last.1)];
        self.len -= entries.len();
        entries.splice(place..end, pieces.into_iter().filter(|(span, _)| !span.is_empty()));
        self.len += entries.len();
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        let kept: Vec<_> = self.chunks.iter().flatten().filter(|(_, value)| keep(value)).copied().collect();
        self.clear();
        kept.into_iter().for_each(|(span, value)| self.insert(span, value));
    }

    /// The parts of `span` that have a value, in order.
    #[inline]
    pub fn within(&self, span: Span) -> impl Iterator<Item = (Span, T)> + '_ {
        let (chunk, place) = self.seek(span.start);
        let entries = self.chunks[chunk][place..].iter().chain(self.chunks[chunk + 1..].iter().flatten());
        entries.map_while(move |&(met, value)| Some((met.intersection(span)?, value)))
    }

    /// The widest span around `span` with no value, if `span` itself has none.
    pub fn gap_around(&self, span: Span) -> Option<Span> {
        let (chunk, place) = self.seek(span.start);
        let end = self.chunks[chunk].get(place).map_or(Span::EVERYTHING.end, |(after, _)| after.start);
        let before = self.chunks[chunk][..place].last().or_else(|| self.chunks[..chunk].last()?.last());
        (end >= span.end).then(|| Span { start: before.map_or(Span::EVERYTHING.start, |(before, _)| before.end), end })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_has_the_value_that_was_given_last() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut map, mut model) = (SpanMap::default(), [None; 640]);
        for value in 0..3000 {
            let longest = if value % 300 == 299 { 300 } else { 4 };
            let mut span = || Span::new(random.u64(..340), random.u64(1..longest));
            let (written, read) = (span(), span());
            map.insert(written, value);
            model[written.offsets_from(0.into())].fill(Some(value));

            let mut found = [None; 640];
            map.within(read).for_each(|(part, value)| found[part.offsets_from(0.into())].fill(Some(value)));
            let bytes = read.offsets_from(0.into());
            assert_eq!(found[bytes.clone()], model[bytes.clone()]);
            let is_free = |bytes: &[Option<i32>]| bytes.iter().all(Option::is_none);
            assert_eq!(map.gap_around(read).is_some(), is_free(&model[bytes]));
            if let Some(gap) = map.gap_around(read).and_then(|gap| gap.intersection(Span::new(0, 640))) {
                assert!(gap.covers(read) && is_free(&model[gap.offsets_from(0.into())]));
            }
            if value % 500 == 499 {
                map.retain(|&kept| kept > value - 20);
                model = model.map(|byte| byte.filter(|&kept| kept > value - 20));
            }
        }
    }
}
