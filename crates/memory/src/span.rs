//! Addresses and half-open ranges of them.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::{Add, Sub};

/// The unit of mapping, in bytes.
pub const PAGE: u64 = 4096;

/// A byte address in the guest GPU's 48-bit space, or in the on-chip space just above it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct GuestAddress(u64);

impl GuestAddress {
    /// The start of the dword that holds this byte.
    #[inline]
    pub const fn dword_aligned(self) -> Self {
        Self::from_raw(self.get() & !3)
    }

    /// One past the last address that a guest can name.
    pub const LIMIT: Self = Self(1 << 48);

    /// The address that the GPU sees: it ignores the top 16 bits.
    #[inline]
    pub const fn new(address: u64) -> Self {
        Self(address & (Self::LIMIT.0 - 1))
    }

    /// The address that a packet or descriptor gives as two dwords.
    #[inline]
    pub const fn from_words(low: u32, high: u32) -> Self {
        Self::new(low as u64 | (high as u64) << 32)
    }

    /// The inverse of [`get`](Self::get). Not for values that a guest chose: it can name on-chip memory.
    #[inline]
    pub const fn from_raw(address: u64) -> Self {
        Self(address)
    }

    /// The address as a number.
    #[inline]
    pub const fn get(self) -> u64 {
        self.0
    }

    /// The `bytes` bytes from here, cut off at the end of the space that this address is in.
    #[inline]
    pub const fn span(self, bytes: u64) -> Span {
        let limit = (self.0 | (Self::LIMIT.0 - 1)).saturating_add(1);
        let end = self.0.saturating_add(bytes);
        Span { start: self, end: Self(if end < limit { end } else { limit }) }
    }
}

impl From<u64> for GuestAddress {
    #[inline]
    fn from(address: u64) -> Self {
        Self::new(address)
    }
}

/// Wraps within the address's own space, so no guest offset reaches on-chip memory.
impl Add<u64> for GuestAddress {
    type Output = Self;

    #[inline]
    fn add(self, bytes: u64) -> Self {
        Self(self.0 & Self::LIMIT.0 | Self::new(self.0.wrapping_add(bytes)).0)
    }
}

/// The distance in bytes.
impl Sub for GuestAddress {
    type Output = u64;

    #[inline]
    fn sub(self, earlier: Self) -> u64 {
        self.0 - earlier.0
    }
}

impl fmt::Display for GuestAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl fmt::Debug for GuestAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The bytes from `start` up to, but not including, `end`.
///
/// ```
/// use memory::Span;
///
/// let page = Span::new(0x1000, 0x1000);
/// assert!(page.covers(Span::new(0x1ffc, 4)) && !page.overlaps(Span::new(0x2000, 4)));
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Span {
    /// The first byte.
    pub start: GuestAddress,
    /// One past the last byte.
    pub end: GuestAddress,
}

impl Span {
    /// No bytes.
    pub const EMPTY: Self = Self::from_raw(0, 0);
    /// Every address that a guest can name.
    pub const GUEST: Self = Self::from_raw(0, GuestAddress::LIMIT.0);
    /// On-chip state that packets and shaders treat as memory. It is always mapped.
    pub const ON_CHIP: Self = GuestAddress::LIMIT.span(0x4_0000);
    /// Guest memory and on-chip state.
    pub const EVERYTHING: Self = Self::from_raw(0, Self::ON_CHIP.end.0);
    /// The global data share, on chip.
    pub const GDS: Self = GuestAddress::LIMIT.span(0x1_0000);
    /// The constant engine's RAM, on chip. The shaders' clock follows it.
    pub const CONSTANT_RAM: Self = Self::GDS.end.span(0xc000);
    /// Registers that the GPU itself updates, such as streamout offsets and statistics.
    pub const COUNTERS: Self = GuestAddress(GuestAddress::LIMIT.0 + 0x2_0000).span(0x2_0000);

    /// The `bytes` bytes at `start`.
    #[inline]
    pub fn new(start: impl Into<GuestAddress>, bytes: u64) -> Self {
        start.into().span(bytes)
    }

    /// The span between two results of [`GuestAddress::get`].
    #[inline]
    pub const fn from_raw(start: u64, end: u64) -> Self {
        Self { start: GuestAddress(start), end: GuestAddress(end) }
    }

    /// The number of bytes.
    #[inline]
    pub const fn len(self) -> u64 {
        self.end.0.saturating_sub(self.start.0)
    }

    /// Whether it has no bytes.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.end.0 <= self.start.0
    }

    /// Whether `address` is one of its bytes.
    #[inline]
    pub fn contains(self, address: GuestAddress) -> bool {
        self.start <= address && address < self.end
    }

    /// Whether every byte of `other` is one of its own.
    #[inline]
    pub fn covers(self, other: Self) -> bool {
        other.is_empty() || (self.start <= other.start && other.end <= self.end)
    }

    /// Whether the two share a byte.
    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self.start.max(other.start) < self.end.min(other.end)
    }

    /// The bytes that the two share, if any.
    #[inline]
    pub fn intersection(self, other: Self) -> Option<Self> {
        let shared = Self { start: self.start.max(other.start), end: self.end.min(other.end) };
        (!shared.is_empty()).then_some(shared)
    }

    /// The least span that covers both.
    #[inline]
    pub fn hull(self, other: Self) -> Self {
        match (self.is_empty(), other.is_empty()) {
            (true, _) => other,
            (_, true) => self,
            _ => Self { start: self.start.min(other.start), end: self.end.max(other.end) },
        }
    }

    /// Grown at both ends to multiples of `alignment`, a power of two.
    #[inline]
    pub fn aligned(self, alignment: u64) -> Self {
        let mask = alignment - 1;
        Self::from_raw(self.start.0 & !mask, (self.end.0 + mask) & !mask)
    }

    /// The parts before and after `hole`, where they are not empty.
    pub fn without(self, hole: Self) -> impl Iterator<Item = Self> {
        let before = Self { start: self.start, end: self.end.min(hole.start) };
        let after = Self { start: self.start.max(hole.end), end: self.end };
        [before, after].into_iter().filter(|part| !part.is_empty())
    }

    /// Where these bytes lie in a slice that begins at `base`.
    #[inline]
    pub fn offsets_from(self, base: GuestAddress) -> std::ops::Range<usize> {
        (self.start - base) as usize..(self.end - base) as usize
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..{}", self.start, self.end)
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
