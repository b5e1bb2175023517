//! Reading guest memory in small pieces without taking a lock for each.

use memory::bits::ones;
use memory::{GuestAddress, Memory, MemoryError, PAGE, Region, Span};
use smallvec::SmallVec;

/// The most windows that are remembered. Each table of descriptors can have a mapping of its own.
const WINDOWS: usize = 128;
const HINTS: usize = 256;
/// How far around a read a window is first tried.
const REACH: u64 = 1 << 20;

/// Spans whose newest bytes were, when first read, all in one mapping and none on the device.
///
/// It holds mappings alive, so it must not outlive one preparation or one check.
pub(crate) struct Windows<'a> {
    pub memory: &'a Memory,
    open: SmallVec<[(Span, Region); 6]>,
    /// For each page, by the low bits of its number: the window that last served it.
    hints: [u8; HINTS],
    /// The windows of more than a page. Only its hint leads to any other.
    wide: u128,
    oldest: usize,
}

impl<'a> Windows<'a> {
    pub fn new(memory: &'a Memory) -> Self {
        Self { memory, open: SmallVec::new(), hints: [0; HINTS], wide: 0, oldest: 0 }
    }

    /// A window that covers `span`, if there can be one. A new one lies within `bounds`.
    #[inline]
    pub fn around(&mut self, span: Span, bounds: impl FnOnce() -> Option<Span>) -> Option<&(Span, Region)> {
        let covers = |(window, _): &(Span, Region)| window.start <= span.start && span.end <= window.end;
        let hint = (span.start.get() / PAGE) as usize % HINTS;
        if !self.open.get(usize::from(self.hints[hint])).is_some_and(covers) {
            let mut wide = ones(self.wide as u64, 0).chain(ones((self.wide >> 64) as u64, 1));
            self.hints[hint] =
                wide.find(|&index| covers(&self.open[index])).or_else(|| self.open(span, bounds()?))? as u8;
        }
        self.open.get(usize::from(self.hints[hint]))
    }

    #[cold]
    fn open(&mut self, span: Span, bounds: Span) -> Option<usize> {
        let region = self.memory.region(span.start).filter(|region| region.span().covers(span))?;
        let within = bounds.intersection(region.span())?;
        let mut candidates = [REACH, PAGE].into_iter().filter_map(|extent| span.aligned(extent).intersection(within));
        let window = candidates.find(|&window| !self.memory.is_on_device([window]))?;
        let mut index = self.open.len();
        if index < WINDOWS {
            self.open.push((window, region));
        } else {
            self.oldest = (self.oldest + 1) % WINDOWS;
            (index, self.open[self.oldest]) = (self.oldest, (window, region));
        }
        self.wide = self.wide & !(1 << index) | u128::from(window.len() > PAGE) << index;
        Some(index)
    }

    /// Keeps `span` out of every window.
    pub fn exclude(&mut self, span: Span) {
        for (window, _) in self.open.iter_mut().filter(|(window, _)| window.overlaps(span)) {
            *window = window.without(span).max_by_key(|rest| rest.len()).unwrap_or_default();
        }
    }

    /// Whether the newest bytes at `address` are `words`.
    pub fn holds(&mut self, address: GuestAddress, words: &[u32]) -> Result<bool, MemoryError> {
        let span = address.span(size_of_val(words) as u64);
        if let Some((_, region)) = self.around(span, || Some(Span::EVERYTHING)) {
            return Ok(region.holds(address, bytemuck::cast_slice(words)));
        }
        let mut found = SmallVec::<[u32; 16]>::from_elem(0, words.len());
        self.memory.read(address, bytemuck::cast_slice_mut(&mut found))?;
        Ok(*found == *words)
    }
}
