//! Baselines: second copies of pages, against which changes are told to the byte.

use crate::span::{GuestAddress, PAGE, Span};
use crate::storage::Region;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};

pub(crate) type Page = [u8; PAGE as usize];
pub(crate) const ZEROS: &Page = &[0; _];

/// Some bytes of one page of a region.
#[derive(Clone, Copy)]
pub(crate) struct InPage<'a> {
    pub region: &'a Region,
    pub span: Span,
}

/// `part` of `region`, page by page.
pub(crate) fn pages(region: &Region, part: Span) -> impl Iterator<Item = InPage<'_>> {
    let starts = (part.aligned(PAGE).start.get()..part.end.get()).step_by(PAGE as usize);
    starts
        .filter_map(move |start| Some(InPage { region, span: Span::from_raw(start, start + PAGE).intersection(part)? }))
}

impl InPage<'_> {
    /// The host address of the page, which all of its aliases share.
    pub fn key(self) -> u64 {
        self.region.host_span(self.span.aligned(PAGE)).start.get()
    }

    /// Where the bytes lie in the page.
    pub fn range(self) -> Range<usize> {
        self.span.offsets_from(self.span.aligned(PAGE).start)
    }

    /// What the whole page holds now.
    pub fn copy(self) -> Box<Page> {
        let mut page = Box::new(*ZEROS);
        assert!(self.region.read(self.span.aligned(PAGE).start, &mut page[..]));
        page
    }

    /// Stores the bytes of `new` that differ from `old`, and leaves the rest to the guest, which may be writing them.
    pub fn store_changes(self, old: &[u8], new: &[u8]) {
        assert!(self.region.span().covers(self.span) && new.len() as u64 == self.span.len());
        let live = self.region.host_span(self.span).start.get() as usize;
        let pointer = |at: usize| self.region.as_ptr().with_addr(live + at);
        let mut at = 0;
        while at < new.len() {
            let word = |bytes: &[u8]| bytes[at..].first_chunk().map(|&word| u64::from_ne_bytes(word));
            if let (0, Some(old), Some(new)) = ((live + at) % 8, word(old), word(new)) {
                let mask = nonzero_bytes(old ^ new);
                if mask != 0 {
                    // SAFETY: the word is aligned, and within the span checked above.
                    let target = unsafe { AtomicU64::from_ptr(pointer(at).cast()) };
                    target.update(Ordering::Relaxed, Ordering::Relaxed, |held| held & !mask | new & mask);
                }
                at += 8;
            } else {
                if old[at] != new[at] {
                    // SAFETY: the byte is within the span checked above.
                    unsafe { AtomicU8::from_ptr(pointer(at)) }.store(new[at], Ordering::Relaxed);
                }
                at += 1;
            }
        }
    }
}

/// Baselines by host address. Only the pages that have one cost memory.
#[derive(Default)]
pub(crate) struct Baselines(BTreeMap<u64, Box<Page>>);

impl Baselines {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, bytes: InPage<'_>) -> Option<&[u8]> {
        self.0.get(&bytes.key()).map(|page| &page[bytes.range()])
    }

    pub fn get_mut(&mut self, bytes: InPage<'_>) -> Option<&mut [u8]> {
        self.0.get_mut(&bytes.key()).map(|page| &mut page[bytes.range()])
    }

    /// The baseline of `bytes`. If its page has none, `make` gives it.
    pub fn get_or(&mut self, bytes: InPage<'_>, make: impl FnOnce() -> Box<Page>) -> &mut [u8] {
        &mut self.0.entry(bytes.key()).or_insert_with(make)[bytes.range()]
    }

    pub fn remove(&mut self, bytes: InPage<'_>) -> Option<Box<Page>> {
        self.0.remove(&bytes.key())
    }

    /// The pieces of `part` of `region` that have a baseline, each with it.
    pub fn within<'a>(&mut self, region: &'a Region, part: Span) -> impl Iterator<Item = (InPage<'a>, &mut [u8])> {
        let (first, host) = (part.aligned(PAGE).start, region.host_span(part.aligned(PAGE)));
        self.0.range_mut(host.start.get()..host.end.get()).filter_map(move |(key, page)| {
            let bytes = InPage { region, span: (first + (key - host.start.get())).span(PAGE).intersection(part)? };
            Some((bytes, &mut page[bytes.range()]))
        })
    }

    /// Drops the baselines among these host addresses that are not `wanted`.
    pub fn release(&mut self, host: Span, wanted: impl Fn(GuestAddress) -> bool) {
        let range = host.start.get()..host.end.get();
        self.0.extract_if(range, |&key, _| !wanted(GuestAddress::from_raw(key))).for_each(drop);
    }
}

/// Puts the bytes of `new` that differ from `old` in `baseline`.
pub(crate) fn apply_changes(baseline: &mut [u8], old: &[u8], new: &[u8]) {
    if baseline == old {
        return baseline.copy_from_slice(new);
    }
    changed_runs(old, new, 0).for_each(|run| baseline[run.clone()].copy_from_slice(&new[run]));
}

/// 0xff in each byte of the result where that byte of `word` is not zero.
fn nonzero_bytes(word: u64) -> u64 {
    const LOW: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    (((((word & LOW) + LOW) | word) & !LOW) >> 7) * 0xff
}

/// The first place at or after `from` where the bytes' differing is `differ`, or else their length.
fn seek(old: &[u8], new: &[u8], from: usize, differ: bool) -> usize {
    let (old_words, new_words) = (old[from..].as_chunks().0, new[from..].as_chunks().0);
    let unwanted = if differ { 0 } else { u64::MAX };
    let is_unwanted = |&(&old, &new): &(&[u8; 8], &[u8; 8])| {
        nonzero_bytes(u64::from_ne_bytes(old) ^ u64::from_ne_bytes(new)) == unwanted
    };
    let skipped = 8 * old_words.iter().zip(new_words).take_while(is_unwanted).count();
    (from + skipped..new.len()).find(|&at| (old[at] != new[at]) == differ).unwrap_or(new.len())
}

/// The runs in which `old` and `new` differ, joined where at most `bridged` equal bytes lie between them.
pub(crate) fn changed_runs(old: &[u8], new: &[u8], bridged: usize) -> impl Iterator<Item = Range<usize>> {
    let mut next = seek(old, new, 0, true);
    std::iter::from_fn(move || {
        let (start, mut end) = (next, next);
        while next < new.len() && next <= end + bridged {
            // The last change that a gap may reach spares looking at those before it.
            let last = (next..new.len().min(end + bridged + 1)).rfind(|&at| old[at] != new[at]).unwrap_or(next);
            end = seek(old, new, last, false);
            next = seek(old, new, end, true);
        }
        (start < end).then_some(start..end)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_hold_every_change_and_only_short_gaps() {
        let mut new = [0; 43];
        [0, 1, 4, 8, 30, 42].into_iter().chain(10..27).for_each(|at| new[at] = 0x80);
        let runs = |bridged| changed_runs(&[0; 43], &new, bridged).collect::<Vec<_>>();
        assert_eq!(runs(0), [0..2, 4..5, 8..9, 10..27, 30..31, 42..43]);
        assert_eq!(runs(2), [0..5, 8..27, 30..31, 42..43]);
        assert_eq!(runs(10), [0..31, 42..43]);
        assert_eq!(changed_runs(&new, &new, 3).next(), None);
    }
}
