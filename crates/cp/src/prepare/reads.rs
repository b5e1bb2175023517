//! Every read that a preparation makes.
//!
//! A preparation runs ahead of its queue, so what it reads may not be what the packet would find.
//! It never waits here. It notes each read with the bytes that it found, so that the scheduler can
//! look for queued writes over them, and the command processor can check them before it runs.

use super::log::{ReadLog, Source};
use super::own::{Own, OwnWrites, dwords};
use super::windows::Windows;
use decode::{Reads, Value};
use memory::{GuestAddress, Memory, MemoryError, Region, Span};

/// The work that is queued ahead of a preparation.
pub(crate) trait QueuedWork {
    /// The dword that earlier submissions of its queue will leave at `address`, if they write it and its value is known.
    fn value_at(&self, address: GuestAddress) -> Option<u32>;

    /// Whether all of it has run, so that the command processor has nothing to do.
    fn has_run_out(&self) -> bool;
}

/// The one way from a preparation to guest memory.
pub(crate) struct SettledReads<'a> {
    windows: Windows<'a>,
    pub queued: Option<&'a dyn QueuedWork>,
    pub log: &'a mut ReadLog,
    pub own: &'a mut OwnWrites,

    /// A read of bytes that an earlier packet of this submission must first write.
    pub unsettled: Option<Span>,
    /// Packets that have been fetched ahead. A write cuts it short.
    pub ahead: Span,
}

impl<'a> SettledReads<'a> {
    pub fn new(
        memory: &'a Memory,
        queued: Option<&'a dyn QueuedWork>,
        log: &'a mut ReadLog,
        own: &'a mut OwnWrites,
    ) -> Self {
        Self { windows: Windows::new(memory), queued, log, own, unsettled: None, ahead: Span::EMPTY }
    }

    /// A window on `span`, unless the submission writes there or the bytes need fetching.
    #[inline(always)]
    fn window(&mut self, span: Span) -> Option<&(Span, Region)> {
        self.windows.around(span, || self.own.map.gap_around(span))
    }

    #[cold]
    fn read_slowly(&mut self, span: Span, words: &mut [u32]) -> Result<(), MemoryError> {
        let memory = self.windows.memory;
        // Unknown bytes are looked for first, since reading them would fetch them from the device for nothing.
        let mut known = !self.own.has_unknown(span);
        if known && let Err(error) = memory.read(span.start, bytemuck::cast_slice_mut(words)) {
            self.log.note(span, &[], Source::Unmapped);
            return Err(error);
        }
        known = known && self.foretell(span, words);
        if !known {
            self.unsettled.get_or_insert(span);
            words.fill(0);
            return Ok(());
        }
        let found = |part| dwords(part, span.start).map_or(&[][..], |range| &words[range]);
        let mut rest = span;
        for (part, own) in self.own.map.within(span) {
            let before = Span { start: rest.start, end: part.start };
            self.log.note(before, found(before), Source::Memory);
            self.log.note(
                part,
                found(part),
                if own.waits == self.own.waits { Source::Part } else { Source::Forwarded },
            );
            if let Some(source) = OwnWrites::source(part, own.value) {
                self.log.note(source, found(part), Source::Memory);
            }
            rest.start = part.end;
        }
        self.log.note(rest, found(rest), Source::Memory);
        Ok(())
    }

    /// Puts the submission's own writes in place of what memory still holds, and says whether all are known.
    fn foretell(&self, span: Span, words: &mut [u32]) -> bool {
        self.own.map.within(span).fold(true, |known, (part, own)| {
            self.own.foretell((part, own.value), self.windows.memory, span.start, words).is_some() && known
        })
    }

    /// The value of `span`, 4 or 8 bytes, if this part has stored all of it.
    pub fn stored_in_part(&self, span: Span) -> Option<u64> {
        let (_, own) =
            self.own.map.within(span).next().filter(|&(part, own)| part == span && own.waits == self.own.waits)?;
        Some(self.own.stored(span, own.value)?.iter().rev().fold(0, |value, &word| value << 32 | u64::from(word)))
    }

    /// Whether `span` is the high dword of a count of samples that this part has stored.
    pub fn is_counted_in_part(&self, span: Span) -> bool {
        self.own.map.within(span).next().is_some_and(|(part, own)| {
            let is_high = matches!(own.value, Value::Counters { first } if (span.start - first) % 16 == 4);
            is_high && part == span && span.len() == 4 && own.waits == self.own.waits
        })
    }

    /// Appends up to `most` dwords of packets from `address` on: as many as can be had cheaply, maybe none.
    /// Those that are used must then be given to [`Reads::note`].
    pub fn fetch_ahead(&mut self, address: GuestAddress, most: usize, words: &mut Vec<u32>) {
        let fetched = self.window(address.span(4)).map(|(window, region)| {
            let count = most.min(((window.end - address) / 4) as usize);
            if region.append_words(address, count, words) { count } else { 0 }
        });
        self.ahead = address.span(4 * fetched.unwrap_or(0) as u64);
    }

    /// Whether `span` may hold anything that was read since [`forget`](Self::forget).
    pub fn remembers(&self, span: Span) -> bool {
        self.log.has_recent(span)
    }

    /// Says that nothing relies any more on the reads so far.
    pub fn forget(&mut self) {
        self.log.seal();
    }

    /// Records a write of the packet that has just been prepared.
    pub fn written(&mut self, span: Span, value: Value) {
        self.own.map.insert(span, Own { value, waits: self.own.waits });
        self.windows.exclude(span);
        if self.ahead.overlaps(span) {
            self.ahead.end = span.start.max(self.ahead.start);
        }
    }

    /// Ends the part, and says how many reads there have been.
    pub fn end_part(&mut self, waits: bool) -> usize {
        self.own.waits += u32::from(waits);
        self.log.seal()
    }
}

impl Reads for SettledReads<'_> {
    #[inline(always)]
    fn read(&mut self, address: GuestAddress, words: &mut [u32]) -> Result<(), MemoryError> {
        let span = address.span(size_of_val(words) as u64);
        if self.window(span).is_some_and(|(_, region)| region.read(address, bytemuck::cast_slice_mut(words))) {
            self.log.note(span, words, Source::Memory);
            return Ok(());
        }
        self.read_slowly(span, words)
    }

    /// Drivers store a constant in one submission and load it into a register in the next.
    fn read_forwarding(&mut self, address: GuestAddress, words: &mut [u32]) -> Result<(), MemoryError> {
        const MOST: usize = 8;
        let Some(queued) = self.queued.filter(|_| words.len() <= MOST) else {
            return self.read(address, words);
        };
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

    fn note(&mut self, address: GuestAddress, words: &[u32]) {
        self.log.note(address.span(size_of_val(words) as u64), words, Source::Memory);
    }

    fn peek(&self, address: GuestAddress, words: &mut [u32]) -> usize {
        let mut span = address.span(size_of_val(words) as u64);
        if let Err(MemoryError::Unmapped(end)) = self.windows.memory.require_mapped(span) {
            span.end = end;
        }
        let words = &mut words[..span.len() as usize / 4];
        if self.windows.memory.read(address, bytemuck::cast_slice_mut(words)).is_err() {
            return 0;
        }
        self.foretell(span, words);
        words.len()
    }

    fn confirm(&mut self, address: GuestAddress, words: &[u32], scratch: &mut Vec<u32>) -> bool {
        if let Some((_, region)) = self.window(address.span(size_of_val(words) as u64)) {
            let holds = region.holds(address, bytemuck::cast_slice(words));
            self.note(address, if holds { words } else { &[] });
            return holds;
        }
        scratch.resize(words.len(), 0);
        let seems_to = self.peek(address, scratch) == words.len() && scratch == words;
        seems_to && self.read(address, scratch).is_ok() && scratch == words
    }

    fn memory(&self) -> &Memory {
        self.windows.memory
    }

    fn is_unsettled(&self) -> bool {
        self.unsettled.is_some()
    }
}
