//! Where the addresses of each space lead.
//!
//! All memory is atomic dwords, since workgroups on other threads and the guest itself share it.

use std::sync::Mutex;
use std::sync::atomic::AtomicU32;

use crate::trace::{ADDRESS_MASK, Binding};

/// The guest's memory, as a dispatch reaches it.
pub trait AddressSpace: Sync {
    /// The mapping that holds `address`, if any does. It is dropped before the dispatch ends.
    fn mapping(&self, address: u64) -> Option<Box<dyn Mapping>>;

    /// The images that the dispatch's descriptors name. Without them, none has any texel.
    fn images(&self) -> Option<&dyn super::Images> {
        None
    }
}

/// One stretch of mapped memory.
pub trait Mapping: Send + Sync {
    /// The address of its first byte, a multiple of 4.
    fn start(&self) -> u64;

    /// Its contents.
    fn words(&self) -> &[AtomicU32];
}

/// The dwords from `address` to the end of a mapping that starts at or before it.
#[inline]
fn words_from(mapping: &dyn Mapping, address: u64) -> &[AtomicU32] {
    mapping.words().get(((address - mapping.start()) / 4) as usize..).unwrap_or_default()
}

/// What all workers of a dispatch share.
pub(super) struct Shared<'a> {
    space: &'a dyn AddressSpace,
    bindings: &'a [Binding],
    /// For each binding, the mapping that holds all of it, if one does.
    whole: Vec<Option<Box<dyn Mapping>>>,
    /// Held for each atomic of 64 bits, which is two dwords.
    pub wide_atomics: Mutex<()>,
}

impl<'a> Shared<'a> {
    pub fn images(&self) -> Option<&dyn super::Images> {
        self.space.images()
    }

    pub fn new(space: &'a dyn AddressSpace, bindings: &'a [Binding]) -> Self {
        let whole = bindings.iter().map(|binding| {
            let mapping = space.mapping(binding.address)?;
            (4 * words_from(&*mapping, binding.address).len() as u64 >= binding.size.into()).then_some(mapping)
        });
        Self { space, bindings, whole: whole.collect(), wide_atomics: Mutex::new(()) }
    }

    /// A binding that lies in one mapping.
    #[inline]
    pub fn contiguous(&self, binding: u16) -> Option<Contiguous<'_>> {
        let (mapping, binding) =
            (self.whole.get(usize::from(binding))?.as_ref()?, &self.bindings[usize::from(binding)]);
        Some(Contiguous { words: words_from(&**mapping, binding.address), size: binding.size.into() })
    }

    /// Any binding, or with `None` all memory.
    pub fn paged<'p>(&'p self, pages: &'p mut Pages, binding: Option<u16>) -> Paged<'p> {
        let window = binding.map(|binding| self.bindings.get(usize::from(binding)).copied().unwrap_or_default());
        Paged { space: self.space, pages, window }
    }
}

/// A space that loads, stores and atomics reach.
pub(super) trait Cells {
    /// The dwords that hold `bytes` bytes of one lane, from an address that is aligned to their
    /// size or to a dword. `None` unless they are all there, and next to each other.
    fn cells(&mut self, lane: usize, address: u64, bytes: u32) -> Option<&[AtomicU32]>;

    /// Whether a byte lies past the end of the space. One in a hole does not.
    fn is_past_end(&self, address: u64) -> bool;
}

#[inline(always)]
fn slice(words: &[AtomicU32], address: u64, bytes: u32) -> Option<&[AtomicU32]> {
    let first = (address / 4) as usize;
    words.get(first..first + bytes.div_ceil(4) as usize)
}

/// LDS, or a binding in one mapping.
pub(super) struct Contiguous<'a> {
    pub words: &'a [AtomicU32],
    pub size: u64,
}

impl Cells for Contiguous<'_> {
    fn is_past_end(&self, address: u64) -> bool {
        address >= self.size
    }

    #[inline(always)]
    fn cells(&mut self, _: usize, address: u64, bytes: u32) -> Option<&[AtomicU32]> {
        slice(self.words, address, bytes).filter(|_| address + u64::from(bytes) <= self.size)
    }
}

/// Scratch memory, lane after lane.
pub(super) struct Private<'a> {
    pub words: &'a [AtomicU32],
    pub per_lane: usize,
}

impl Cells for Private<'_> {
    fn is_past_end(&self, address: u64) -> bool {
        address >= 4 * self.per_lane as u64
    }

    #[inline(always)]
    fn cells(&mut self, lane: usize, address: u64, bytes: u32) -> Option<&[AtomicU32]> {
        slice(&self.words[lane * self.per_lane..][..self.per_lane], address, bytes)
    }
}

/// The mappings that one worker has met, by address.
#[derive(Default)]
pub(super) struct Pages {
    mappings: Vec<(std::ops::Range<u64>, Box<dyn Mapping>)>,
    last: usize,
}

impl Pages {
    #[inline]
    fn find(&mut self, space: &dyn AddressSpace, address: u64) -> Option<&[AtomicU32]> {
        if !self.mappings.get(self.last).is_some_and(|(range, _)| range.contains(&address)) {
            self.last = self.mappings.partition_point(|(range, _)| range.end <= address);
            if !self.mappings.get(self.last).is_some_and(|(range, _)| range.contains(&address)) {
                let mapping = space.mapping(address)?;
                let range = mapping.start()..mapping.start() + 4 * mapping.words().len() as u64;
                self.mappings.insert(self.last, (range, mapping));
            }
        }
        let (range, mapping) = &self.mappings[self.last];
        mapping.words().get(((address - range.start) / 4) as usize..)
    }
}

/// Guest addresses, or offsets into a window that spans holes or several mappings.
pub(super) struct Paged<'a> {
    space: &'a dyn AddressSpace,
    pages: &'a mut Pages,
    window: Option<Binding>,
}

impl Cells for Paged<'_> {
    fn is_past_end(&self, address: u64) -> bool {
        self.window.is_some_and(|window| address >= window.size.into())
    }

    #[inline]
    fn cells(&mut self, _: usize, address: u64, bytes: u32) -> Option<&[AtomicU32]> {
        let address = match &self.window {
            Some(window) => (address + u64::from(bytes) <= window.size.into()).then_some(window.address + address)?,
            None => address & ADDRESS_MASK,
        };
        slice(self.pages.find(self.space, address)?, 0, bytes)
    }
}
