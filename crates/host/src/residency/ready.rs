//! Recent answers to "where is this span, and can it be used as it is?", which every draw asks.

use crate::vk::Slice;
use memory::Span;

/// Spans that start in one stretch of this size share an answer.
pub(super) const STRETCH: u64 = 64 << 10;
const SLOTS: usize = 1024;

/// Runs of bytes that are mapped, current and in one block.
pub(super) struct Ready {
    slots: Box<[Option<(Span, Slice)>; SLOTS]>,
    /// The slots that hold something.
    filled: Vec<u16>,
}

#[inline]
fn slot(span: Span) -> usize {
    ((span.start.get() / STRETCH).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOTS.ilog2())) as usize
}

impl Ready {
    pub(super) fn new() -> Self {
        Self { slots: Box::new([None; SLOTS]), filled: Vec::new() }
    }

    #[inline]
    pub(super) fn holds(&self, span: Span) -> bool {
        self.slots[slot(span)].is_some_and(|(run, _)| run.covers(span))
    }

    #[inline]
    pub(super) fn slice(&self, span: Span) -> Option<Slice> {
        let (run, slice) = self.slots[slot(span)].as_ref()?;
        run.covers(span).then(|| slice.part(span.start - run.start, span.len()))
    }

    /// Remembers that `run`, which was asked about as `span`, is at `slice`.
    pub(super) fn remember(&mut self, span: Span, run: Span, slice: Slice) {
        if self.slots[slot(span)].replace((run, slice)).is_none() {
            self.filled.push(slot(span) as u16);
        }
    }

    /// Forgets the runs for which `changed` is true.
    pub(super) fn forget(&mut self, changed: impl Fn(Span) -> bool) {
        self.filled.retain(|&index| self.slots[usize::from(index)].take_if(|(run, _)| changed(*run)).is_none());
    }
}
