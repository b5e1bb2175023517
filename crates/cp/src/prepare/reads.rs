//! Every read that a preparation makes.
//!
//! A preparation runs ahead of its queue, so what it reads may not be what the packet would find.
//! It never waits here. It notes each read with the bytes that it found, so that the scheduler can
//! look for queued writes over them, and the command processor can check them before it runs.

use super::span_map::SpanMap;
use super::windows::Windows;
use crate::memory::{GuestAddress, Memory, MemoryError, Region, Span};
use shader_translate::trace::TraceMemory;
use std::ops::Range;

/// Where the bytes of a read came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Source {
    Memory,
    /// A store that has not run yet, whose value is known. The read need not wait for it.
    Forwarded,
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

/// What a preparation read, and what it found.
#[derive(Debug, Default)]
pub(crate) struct ReadLog {
    reads: Vec<Read>,
    words: Vec<u32>,
    /// The reads before this one are complete: no later read is joined to them.
    sealed: usize,
}

impl ReadLog {
    pub fn clear(&mut self) {
        self.reads.clear();
        self.words.clear();
        self.sealed = 0;
    }

    pub fn dwords(&self) -> usize {
        self.words.len()
    }

    /// Every span that was read.
    pub fn spans(&self) -> impl Iterator<Item = Span> + '_ {
        self.reads.iter().map(|read| read.span)
    }

    /// The spans that a queued write would make stale.
    pub fn unforwarded(&self) -> impl Iterator<Item = Span> + '_ {
        self.reads.iter().filter(|read| read.source != Source::Forwarded).map(|read| read.span)
    }

    /// The first of these reads that would now find something else.
    pub fn first_changed(&self, reads: Range<usize>, memory: &Memory) -> Option<Span> {
        let mut windows = Windows::new(memory);
        let mut holds = |read: &Read| match read.source {
            Source::Unmapped => memory.require_mapped(read.span).is_err(),
            _ => windows.holds(read.span.start, self.words_of(read)) == Ok(true),
        };
        self.reads[reads].iter().find(|read| !holds(read)).map(|read| read.span)
    }

    fn words_of(&self, read: &Read) -> &[u32] {
        &self.words[read.words as usize..][..(read.span.len() / 4) as usize]
    }

    #[inline]
    fn note(&mut self, span: Span, words: &[u32], source: Source) {
        match self.reads[self.sealed..].last_mut() {
            Some(last) if last.span.end == span.start && last.source == source => last.span.end = span.end,
            _ => self.reads.push(Read { span, words: self.words.len() as u32, source }),
        }
        self.words.extend_from_slice(words);
    }
}

/// What the submission's own earlier packets leave in some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Own {
    /// Something that only running them can tell.
    Unknown,
    /// A packet of `part` stores words from `address` on. They begin at `words` in [`OwnWrites::stored`].
    Stored { address: GuestAddress, words: u32, part: u32 },
}

/// The writes of the packets that have been prepared so far.
#[derive(Debug, Default)]
pub(crate) struct OwnWrites {
    pub map: SpanMap<Own>,
    pub stored: Vec<u32>,
}

impl OwnWrites {
    pub fn clear(&mut self) {
        self.map.clear();
        self.stored.clear();
    }

    /// Whether all of `span` already counts as unknown, so that one more such write changes nothing.
    pub fn is_unknown(&self, span: Span) -> bool {
        self.map.within(span).next() == Some((span, Own::Unknown))
    }

    /// The words that will be in `span`, which has the value `own` in the map.
    pub fn words(&self, span: Span, own: Own) -> Option<&[u32]> {
        let Own::Stored { address, words, .. } = own else { return None };
        let bytes = span.offsets_from(address);
        (bytes.start % 4 == 0 && bytes.end % 4 == 0)
            .then(|| &self.stored[words as usize..][bytes.start / 4..bytes.end / 4])
    }
}

/// The stores that earlier submissions of a queue have yet to make.
pub(crate) trait QueuedStores {
    /// The dword that they will leave at `address`, if they write it and its value is known.
    fn value_at(&self, address: GuestAddress) -> Option<u32>;
}

/// The one way from a preparation to guest memory.
pub(crate) struct SettledReads<'a> {
    windows: Windows<'a>,
    queued: Option<&'a dyn QueuedStores>,
    pub log: &'a mut ReadLog,
    pub own: &'a mut OwnWrites,
    part: u32,
    /// The first read that whoever made it may still rely on.
    remembered: usize,
    /// Whether one of those reads was served by this part's own stores, and so is not in the log.
    forwarded_in_part: bool,
    /// A read of bytes that an earlier packet of this submission must first write.
    pub unsettled: Option<Span>,
    /// Packets that have been fetched ahead. A write cuts it short.
    pub ahead: Span,
}

impl<'a> SettledReads<'a> {
    pub fn new(
        memory: &'a Memory,
        queued: Option<&'a dyn QueuedStores>,
        log: &'a mut ReadLog,
        own: &'a mut OwnWrites,
    ) -> Self {
        Self {
            windows: Windows::new(memory),
            queued,
            log,
            own,
            part: 0,
            remembered: 0,
            forwarded_in_part: false,
            unsettled: None,
            ahead: Span::EMPTY,
        }
    }

    /// Fills `words` with what the current packet will find at the dword-aligned `address`.
    #[inline]
    pub fn read(&mut self, address: GuestAddress, words: &mut [u32]) -> Result<(), MemoryError> {
        let span = address.span(size_of_val(words) as u64);
        match self.windows.find(span) {
            Some((_, region)) if region.read(address, bytemuck::cast_slice_mut(words)) => {
                self.log.note(span, words, Source::Memory);
                Ok(())
            }
            _ => self.read_slowly(span, words),
        }
    }

    #[cold]
    fn read_slowly(&mut self, span: Span, words: &mut [u32]) -> Result<(), MemoryError> {
        if words.is_empty() {
            return Ok(());
        }
        let bytes = bytemuck::cast_slice_mut(words);
        if self.window(span).is_some_and(|(_, region)| region.read(span.start, bytes)) {
            self.log.note(span, words, Source::Memory);
            return Ok(());
        }
        if self.own.map.within(span).any(|(part, own)| self.own.words(part, own).is_none()) {
            self.unsettled.get_or_insert(span);
            words.fill(0);
            return Ok(());
        }
        if let Err(error) = self.windows.memory.read(span.start, bytes) {
            self.log.note(span, &[], Source::Unmapped);
            return Err(error);
        }
        self.overlay_own_stores(span, words);
        Ok(())
    }

    /// Puts the submission's own stores in place of what memory still holds, and notes the read.
    fn overlay_own_stores(&mut self, span: Span, words: &mut [u32]) {
        let dwords = |part: Span| {
            let bytes = part.offsets_from(span.start);
            bytes.start / 4..bytes.end / 4
        };
        let mut rest = span;
        for (part, own) in self.own.map.within(span) {
            let before = Span { start: rest.start, end: part.start };
            if !before.is_empty() {
                self.log.note(before, &words[dwords(before)], Source::Memory);
            }
            let stored = self.own.words(part, own).expect("unknown bytes were looked for");
            words[dwords(part)].copy_from_slice(stored);
            // Within a part nothing can come between the store and the read. Across a wait, anything can.
            if matches!(own, Own::Stored { part, .. } if part == self.part) {
                self.forwarded_in_part = true;
            } else {
                self.log.note(part, stored, Source::Forwarded);
            }
            rest.start = part.end;
        }
        if !rest.is_empty() {
            self.log.note(rest, &words[dwords(rest)], Source::Memory);
        }
    }

    /// As [`read`](Self::read), but takes the values that queued packets will store there.
    ///
    /// Drivers store a constant in one submission and load it into a register in the next.
    pub fn read_forwarding(&mut self, address: GuestAddress, words: &mut [u32]) -> Result<(), MemoryError> {
        const MOST: usize = 8;
        let Some(queued) = self.queued.filter(|_| words.len() <= MOST) else { return self.read(address, words) };
        for (word, address) in words.iter_mut().zip((0..).map(|n| address + 4 * n)) {
            let span = address.span(4);
            match self.own.map.gap_around(span).and_then(|_| queued.value_at(address)) {
                Some(value) => {
                    *word = value;
                    self.log.note(span, &[value], Source::Forwarded);
                }
                None => self.read(address, std::slice::from_mut(word))?,
            }
        }
        Ok(())
    }

    /// The value of `span`, 4 or 8 bytes, if this part has stored all of it.
    pub fn stored_in_part(&self, span: Span) -> Option<u64> {
        let (covered, own) = self.own.map.within(span).next()?;
        let words = self.own.words(covered, own)?;
        (covered == span && matches!(own, Own::Stored { part, .. } if part == self.part))
            .then(|| words.iter().rev().fold(0, |value, &word| value << 32 | u64::from(word)))
    }

    /// Appends up to `most` dwords of packets from `address` on: as many as can be had cheaply, maybe none.
    /// Those that are used must then be given to [`note`](Self::note).
    pub fn fetch_ahead(&mut self, address: GuestAddress, most: usize, words: &mut Vec<u32>) {
        let fetched = self.window(address.span(4)).map(|(window, region)| {
            let count = most.min(((window.end - address) / 4) as usize);
            if region.append_words(address, count, words) { count } else { 0 }
        });
        self.ahead = address.span(4 * fetched.unwrap_or(0) as u64);
    }

    /// Notes that `words` were read at `address`.
    pub fn note(&mut self, address: GuestAddress, words: &[u32]) {
        if !words.is_empty() {
            self.log.note(address.span(size_of_val(words) as u64), words, Source::Memory);
        }
    }

    /// Reads without noting it, up to the first page that is not mapped, and says how many words there were.
    /// It serves to find where code ends; the code itself must then be [`read`](Self::read).
    pub fn peek(&self, address: GuestAddress, words: &mut [u32]) -> usize {
        let mut span = address.span(size_of_val(words) as u64);
        if let Err(MemoryError::Unmapped(end)) = self.windows.memory.require_mapped(span) {
            span.end = end;
        }
        let bytes = &mut bytemuck::cast_slice_mut(words)[..span.len() as usize];
        if self.windows.memory.read(address, bytes).is_err() {
            return 0;
        }
        for (part, own) in self.own.map.within(span) {
            if let Some(stored) = self.own.words(part, own) {
                bytes[part.offsets_from(address)].copy_from_slice(bytemuck::cast_slice(stored));
            }
        }
        bytes.len() / 4
    }

    /// Whether the current packet will find `words` at `address`. It counts as a read only if so.
    pub fn confirm(&mut self, address: GuestAddress, words: &[u32], scratch: &mut Vec<u32>) -> bool {
        let span = address.span(size_of_val(words) as u64);
        if let Some((_, region)) = self.window(span) {
            let holds = region.holds(address, bytemuck::cast_slice(words));
            self.note(address, if holds { words } else { &[] });
            return holds;
        }
        scratch.resize(words.len(), 0);
        self.peek(address, scratch) == words.len()
            && scratch == words
            && self.read(address, scratch).is_ok()
            && scratch == words
    }

    /// A window on `span`, unless the submission writes there or the bytes need fetching.
    #[inline]
    fn window(&mut self, span: Span) -> Option<&(Span, Region)> {
        if self.windows.find(span).is_none() {
            return self.windows.open(span, self.own.map.gap_around(span)?);
        }
        self.windows.find(span)
    }

    /// Whether `span` may hold anything that was read since [`forget`](Self::forget).
    pub fn remembers(&self, span: Span) -> bool {
        /// Past this many reads, it is cheaper to make them again than to search them for each write.
        const SEARCHED: usize = 256;
        let reads = &self.log.reads[self.remembered..];
        reads.len() > SEARCHED || reads.iter().any(|read| read.span.overlaps(span)) || self.forwarded_in_part
    }

    /// Says that nothing is kept any more from the reads so far.
    pub fn forget(&mut self) {
        self.remembered = self.log.reads.len();
        self.log.sealed = self.remembered;
        self.forwarded_in_part = false;
    }

    /// Records a write of the packet that has just been prepared. `words` says where its value was put.
    pub fn written(&mut self, span: Span, words: Option<u32>) {
        let own = words.map_or(Own::Unknown, |words| Own::Stored { address: span.start, words, part: self.part });
        self.own.map.insert(span, own);
        self.windows.exclude(span);
        if self.ahead.overlaps(span) {
            self.ahead.end = span.start.max(self.ahead.start);
        }
    }

    /// Ends the part, and says how many reads there have been.
    pub fn end_part(&mut self) -> usize {
        self.part += 1;
        self.forget();
        self.log.reads.len()
    }
}

impl TraceMemory for SettledReads<'_> {
    #[inline]
    fn read(&mut self, address: u64, words: &mut [u32]) -> bool {
        SettledReads::read(self, GuestAddress::new(address), words).is_ok()
    }
}
