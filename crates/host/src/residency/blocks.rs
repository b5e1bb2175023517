//! Which device buffer stands for which guest addresses.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::vk::{Buffer, Slice};
use memory::{GuestAddress, Memory, PAGE, Span};

/// A mapping up to this size gets one block, so that nothing in it ever has to move.
const WHOLE_MAPPING: u64 = 4 << 20;
/// A larger one gets blocks in steps of this size, or of an eighth of a block that grows.
const WINDOW: u64 = 1 << 20;
/// Blocks that one span straddles are joined up to this size. Beyond it the span is cut out of
/// them, or a heap with a buffer across every seam would grow into one block.
const MOST_JOINED: u64 = 256 << 20;

/// Whole pages of guest addresses that are contiguous on the device.
#[derive(Clone)]
pub(super) struct Block {
    pub span: Span,
    pub has_holes: bool,
    /// The operation that last used it.
    pub used: Option<u64>,
    slice: Slice,
    _buffer: Arc<Counted>,
}

/// A buffer, which counts against the budget for as long as any block is part of it.
struct Counted {
    buffer: Buffer,
    total: Arc<AtomicU64>,
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.total.fetch_sub(self.buffer.len(), Ordering::Relaxed);
    }
}

impl Block {
    #[inline]
    pub(super) fn slice(&self, part: Span) -> Slice {
        self.slice.part(part.start - self.span.start, part.len())
    }

    fn part(&self, span: Span) -> Self {
        Self { span, slice: self.slice(span), ..self.clone() }
    }
}

/// Blocks that do not overlap.
#[derive(Default)]
pub(super) struct Blocks {
    by_end: BTreeMap<GuestAddress, Block>,
    bytes: Arc<AtomicU64>,
}

impl Blocks {
    /// The device memory that they take.
    pub(super) fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }

    /// A block for `span`, which has yet to be inserted.
    pub(super) fn make(&self, span: Span, buffer: Buffer, used: Option<u64>, memory: &Memory) -> Block {
        self.bytes.fetch_add(buffer.len(), Ordering::Relaxed);
        let (has_holes, slice) = (memory.require_mapped(span).is_err(), buffer.whole());
        let used = self.within(span).map(|(block, _)| block.used).fold(used, Option::max);
        Block { span, has_holes, used, slice, _buffer: Arc::new(Counted { buffer, total: self.bytes.clone() }) }
    }

    pub(super) fn note_use(&mut self, span: Span, operation: u64) {
        let later = self.by_end.range_mut((Excluded(span.start), Unbounded)).map(|(_, block)| block);
        later.take_while(|block| block.span.overlaps(span)).for_each(|block| block.used = Some(operation));
    }

    /// Removes the blocks that lie within `span`, and gives their spans.
    pub(super) fn remove(&mut self, span: Span) -> Vec<Span> {
        let within: Vec<Span> =
            self.within(span).filter(|(block, part)| block.span == *part).map(|(_, part)| part).collect();
        within.iter().for_each(|block| _ = self.by_end.remove(&block.end));
        within
    }

    /// The blocks that `span` meets, each with the part that it holds.
    pub(super) fn within(&self, span: Span) -> impl Iterator<Item = (&Block, Span)> {
        let later = self.by_end.range((Excluded(span.start), Unbounded));
        later.map_while(move |(_, block)| Some((block, block.span.intersection(span)?)))
    }

    pub(super) fn holding(&self, span: Span) -> Option<&Block> {
        self.within(span).next().map(|(block, _)| block).filter(|block| block.span.covers(span))
    }

    /// The first part of `span` that no block holds.
    pub(super) fn first_gap(&self, span: Span) -> Option<Span> {
        let mut start = span.start;
        for (_, part) in self.within(span) {
            if part.start > start {
                return Some(Span { start, end: part.start });
            }
            start = part.end;
        }
        (start < span.end).then_some(Span { start, end: span.end })
    }

    /// The addresses for a new block that holds `span`.
    pub(super) fn plan(&self, span: Span, memory: &Memory) -> Span {
        let pages = span.aligned(PAGE);
        let joined = self.within(pages).fold(pages, |all, (block, _)| all.hull(block.span));
        if joined.len() > MOST_JOINED.max(2 * pages.len()) {
            return pages;
        }
        let window = if joined == pages { WINDOW } else { WINDOW.max((joined.len() / 8).next_power_of_two()) };
        let surroundings = |address: GuestAddress| {
            let mapping = memory.region(address)?.span();
            let whole = mapping.len() <= WHOLE_MAPPING;
            if whole { Some(mapping) } else { address.span(1).aligned(window).intersection(mapping) }
        };
        let last = GuestAddress::from_raw(pages.end.get() - 1);
        let wide = [pages.start, last].into_iter().filter_map(surroundings).fold(joined, Span::hull);
        let before = self.by_end.range(..=joined.start).next_back().map(|(&end, _)| end);
        let after = self.by_end.range((Excluded(joined.end), Unbounded)).next().map(|(_, block)| block.span.start);
        Span {
            start: before.map_or(wide.start, |end| end.max(wide.start)),
            end: after.map_or(wide.end, |start| start.min(wide.end)),
        }
    }

    /// Adds a block in place of whatever held its addresses.
    pub(super) fn insert(&mut self, new: Block) {
        let met: Vec<Block> = self.within(new.span).map(|(block, _)| block.clone()).collect();
        for old in met {
            self.by_end.remove(&old.span.end);
            self.by_end.extend(old.span.without(new.span).map(|rest| (rest.end, old.part(rest))));
        }
        self.by_end.insert(new.span.end, new);
    }

    /// Follows a change of mapping in `span`. Gives the spans of the blocks that it drops, which
    /// are those with nothing mapped.
    pub(super) fn remap(&mut self, span: Span, memory: &Memory) -> Vec<Span> {
        let mut met: Vec<Span> = self.within(span).map(|(block, _)| block.span).collect();
        met.retain(|&block| {
            let mapped = memory.mapped(block);
            if mapped.is_empty() {
                self.by_end.remove(&block.end);
            } else if let Some(kept) = self.by_end.get_mut(&block.end) {
                kept.has_holes = mapped[0] != block;
            }
            mapped.is_empty()
        });
        met
    }
}
