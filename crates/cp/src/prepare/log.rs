//! What a preparation read, and what it found.

use super::windows::Windows;
use memory::prefetch::for_growing;
use memory::{Memory, Moment, Span};
use std::ops::Range;

/// Where the bytes of a read came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Memory,
    /// A write that has not run yet, whose value is known. The read need not wait for it.
    Forwarded,
    /// The same, from the same part. Nothing can come between the two, so there is nothing to check.
    Part,
    /// Nothing was mapped there.
    Unmapped,
}

#[derive(Clone, Copy, Debug)]
struct Read {
    span: Span,
    /// Where its words begin in [`ReadLog::words`].
    words: u32,
    source: Source,
}

#[derive(Debug, Default)]
pub(crate) struct ReadLog {
    reads: Vec<Read>,
    words: Vec<u32>,
    /// The reads before this one are complete: no later read is joined to them.
    sealed: usize,
    /// When the first read was yet to be made.
    pub began: Moment,
}

impl ReadLog {
    pub fn clear(&mut self) {
        self.reads.clear();
        self.words.clear();
        self.sealed = 0;
    }

    /// The memory that it holds, in dwords.
    pub fn dwords(&self) -> usize {
        self.words.len() + self.reads.len() * size_of::<Read>() / 4
    }

    /// Every span that was read.
    pub fn spans(&self) -> impl Iterator<Item = Span> + '_ {
        self.reads.iter().map(|read| read.span)
    }

    /// The spans that a queued write would make stale.
    pub fn unforwarded(&self) -> impl Iterator<Item = Span> + '_ {
        self.reads.iter().filter(|read| matches!(read.source, Source::Memory | Source::Unmapped)).map(|read| read.span)
    }

    /// The first of these reads that would now find something else.
    pub fn first_changed(&self, reads: Range<usize>, memory: &Memory) -> Option<Span> {
        /// About so many dwords are compared in the time that one change takes to look at.
        const DWORDS_FOR_A_CHANGE: u64 = 32;
        let reads = &self.reads[reads];
        let worth: u64 = reads.iter().map(|read| 1 + read.span.len() / 4 / DWORDS_FOR_A_CHANGE).sum();
        let changed = if worth > 8 { memory.changed_since(self.began, worth as usize) } else { None };
        let mut windows = Windows::new(memory);
        let mut holds = |read: &Read| match read.source {
            Source::Part => true,
            Source::Memory if changed.as_ref().is_some_and(|changed| !changed.overlaps(read.span)) => true,
            Source::Unmapped => memory.require_mapped(read.span).is_err(),
            Source::Memory | Source::Forwarded => {
                let words = &self.words[read.words as usize..][..(read.span.len() / 4) as usize];
                windows.holds(read.span.start, words) == Ok(true)
            }
        };
        reads.iter().find(|read| !holds(read)).map(|read| read.span)
    }

    #[inline]
    pub(super) fn note(&mut self, span: Span, words: &[u32], source: Source) {
        match self.reads[self.sealed..].last_mut() {
            Some(last) if last.span.end == span.start && last.source == source => last.span.end = span.end,
            _ if span.is_empty() => {}
            _ => self.reads.push(Read { span, words: self.words.len() as u32, source }),
        }
        self.words.extend_from_slice(words);
        for_growing::<1>(&self.words);
        for_growing::<1>(&self.reads);
    }

    /// Begins a new group of reads, and says how many there have been.
    pub(super) fn seal(&mut self) -> usize {
        self.sealed = self.reads.len();
        self.sealed
    }

    /// Whether `span` may hold anything that has been read since [`seal`](Self::seal).
    pub(super) fn has_recent(&self, span: Span) -> bool {
        /// Past this many reads, it is cheaper to make them again than to search them for each write.
        const SEARCHED: usize = 256;
        let reads = &self.reads[self.sealed..];
        reads.len() > SEARCHED || reads.iter().any(|read| read.span.overlaps(span))
    }
}
