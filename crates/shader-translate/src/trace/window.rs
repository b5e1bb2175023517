//! From a descriptor or pointer, and the intervals of its offsets, to a binding.

use super::exact::{Known, Reg};
use super::fetch::Fetch;
use super::interval::Interval;
use super::range::Range;
use super::{Binding, ByteRange, CLOCK_OFFSET};
use super::{GWS_RESOURCES, ORDERED_TURNS, SYNC_OFFSET};
use crate::ir::Type;
use crate::ir::access::OnChip;
use crate::lower::memory::format;
use crate::lower::memory::resource::{self, check};

/// The bits of a pointer that count.
pub(crate) const ADDRESS_MASK: u64 = (1 << 48) - 1;
/// Constant offsets below this keep a window small.
pub(super) const NARROW_BYTES: u64 = 1 << 24;
const GDS_BYTES: u64 = 64 << 10;
/// A window this wide comes from a descriptor or an offset without a real limit. It would span
/// many mappings, so the program goes through the page table.
const PAGED_BYTES: u32 = 1 << 31;

/// In a window's first specialisation word, beside the stride and the swizzle.
pub(super) const SKEW: u32 = 3;
pub(super) const PAGED: u32 = 4;

/// What a binding is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Origin {
    Buffer([Reg; 4]),
    /// A V# as the scalar unit takes it: by its base and size alone.
    ScalarBuffer([Reg; 3]),
    /// The pointer of scalar loads at constant offsets.
    FixedPointer(Known),
    Pointer(Known),
    OnChip(OnChip),
    /// The map of this slot, which the backend supplies.
    Map(u16),
}

impl Origin {
    pub fn registers(&mut self) -> &mut [Reg] {
        match self {
            Self::Buffer(registers) => registers,
            Self::ScalarBuffer(registers) => registers,
            Self::FixedPointer(registers) | Self::Pointer(registers) => registers,
            Self::OnChip(_) | Self::Map(_) => &mut [],
        }
    }
}

/// How many bytes an access moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Length {
    Bytes(u32),
    /// An element of the descriptor's format.
    Element,
}

/// Accesses that differ only by constant offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Site {
    pub index: Range,
    pub offset: Range,
    pub soffset: Range,
    /// What is added to `offset`.
    pub constants: Interval,
    pub length: Length,
    /// GCN's check, if the buffer has a stride.
    pub structured: u32,
    pub reads: bool,
    pub writes: bool,
}

/// One binding of a trace.
#[derive(Debug, Hash)]
pub(super) struct Window {
    pub origin: Origin,
    pub sites: Vec<Site>,
    /// Whether it is known never to be paged. It then has neither words nor specialisation.
    pub narrow: bool,
    /// All its sites in one, if they are this simple.
    pub fetch: Option<Fetch>,
    /// The bits of a V#'s last word that change the program.
    pub word3_mask: u32,
    /// Where its words start: its address and size, and a buffer's NUM_RECORDS.
    pub first_word: u16,
    /// Where its specialisation starts: a word with [`PAGED`], and a buffer's last word.
    pub first_specialisation: u16,
}

/// The bytes that some sites touch.
#[derive(Clone, Copy)]
struct Extent {
    start: u64,
    end: u64,
}

impl Extent {
    const NONE: Self = Self { start: u64::MAX, end: 0 };

    #[inline(always)]
    fn cover(&mut self, other: Self) {
        *self = Self { start: self.start.min(other.start), end: self.end.max(other.end) };
    }

    #[inline(always)]
    fn within(self, limit: u64) -> ByteRange {
        let end = self.end.min(limit);
        if self.start < end { ByteRange { start: self.start as u32, end: end as u32 } } else { ByteRange::default() }
    }

    /// An access at each address from `least` to `most`, which may wrap at 32 bits. Each is
    /// rounded down to as much as a dword.
    #[inline(always)]
    fn of(least: u64, most: u64, bytes: u32) -> Self {
        if most + u64::from(bytes) > 1 << 32 {
            return Self { start: 0, end: u32::MAX.into() };
        }
        Self { start: least & !u64::from(bytes.clamp(1, 4).next_power_of_two() - 1), end: most + u64::from(bytes) }
    }
}

impl Site {
    #[inline(always)]
    fn offsets(&self, ranges: &[Interval], ty: Type) -> Interval {
        self.offset.of(ranges).plus(self.constants, ty)
    }

    #[inline(always)]
    fn bytes(&self, element: impl FnOnce() -> u32) -> u32 {
        if let Length::Bytes(bytes) = self.length { bytes } else { element() }
    }
}

/// The address that a V#'s first two words give.
#[inline(always)]
pub(super) fn address_of(low: u32, high: u32, gcn: bool) -> u64 {
    u64::from(low) | u64::from(high & resource::address_bits(gcn)) << 32
}

/// How many bytes of a buffer the scalar unit reaches.
#[inline(always)]
pub(super) fn scalar_size(word1: u32, records: u32) -> u64 {
    u64::from(resource::STRIDE.get(word1).max(1)) * u64::from(records)
}

impl Window {
    /// A window that no site uses yet.
    pub fn new(origin: Origin, gcn: bool) -> Self {
        Self {
            origin,
            sites: Vec::new(),
            narrow: !matches!(origin, Origin::Buffer(_) | Origin::Pointer(_)),
            fetch: None,
            word3_mask: resource::ADD_TID.mask() | if gcn { 0 } else { resource::OOB_SELECT.mask() },
            first_word: 0,
            first_specialisation: 0,
        }
    }

    /// Covers what `reach` gives for each site, up to `limit` bytes from `address`.
    #[inline]
    fn bind(&self, address: u64, limit: u64, reach: impl Fn(&Site) -> Extent) -> Binding {
        let (mut read, mut written) = (Extent::NONE, Extent::NONE);
        for site in &self.sites {
            let reach = reach(site);
            if site.reads {
                read.cover(reach);
            }
            if site.writes {
                written.cover(reach);
            }
        }
        let limit = limit.min(u32::MAX.into());
        let (read, written) = (read.within(limit), written.within(limit));
        let end = u64::from(read.end.max(written.end));
        let size = if address & 15 == 0 { ((end + 15) & !15).min(limit) } else { end } as u32;
        Binding { address, size, read, written, paged: size >= PAGED_BYTES, only_adds: false }
    }

    fn bind_offsets(&self, address: u64, limit: u64, ranges: &[Interval]) -> Binding {
        self.bind(address, limit, |site| {
            let (least, most) = site.offsets(ranges, Type::B32).bounds(Type::B32);
            Extent::of(least, most, site.bytes(|| 0))
        })
    }

    /// The binding of scalar accesses. No window runs on from the guest's address space into what lies above it.
    #[inline(always)]
    pub fn scalar(&self, address: u64, limit: u64, ranges: &[Interval]) -> Binding {
        let address = address & !3;
        if let Some(fetch) = &self.fetch
            && let Some(binding) = fetch.constants(address, limit)
        {
            return binding;
        }
        self.bind_offsets(address, limit.min(ADDRESS_MASK + 1 - address), ranges)
    }

    #[inline(always)]
    pub fn on_chip(&self, gds_address: u64, part: OnChip, ranges: &[Interval]) -> Binding {
        match part {
            OnChip::Gds => self.bind_offsets(gds_address, GDS_BYTES, ranges),
            OnChip::Clock => self.bind_offsets(gds_address + CLOCK_OFFSET, 4, ranges),
            OnChip::Sync => {
                self.bind_offsets(gds_address + SYNC_OFFSET, (4 * (GWS_RESOURCES + ORDERED_TURNS)).into(), ranges)
            }
        }
    }

    /// `None` if no window holds all the accesses.
    pub fn pointer(&self, pointer: u64, ranges: &[Interval]) -> Option<Binding> {
        let addresses = |site: &Site| {
            let offsets = site.offsets(ranges, Type::B64);
            let least = pointer.wrapping_add(offsets.start) & ADDRESS_MASK;
            (least, least.saturating_add(offsets.span))
        };
        let (least, most) = self.sites.iter().map(addresses).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        let address = least & !15;
        // Any 32-bit offset from a pointer is a little more than a window holds. Its last few
        // bytes are given up: see `Trace::rewrite`.
        (most - least <= u64::from(u32::MAX) + (1 << 20) && most <= ADDRESS_MASK).then(|| {
            self.bind(address, ADDRESS_MASK + 1 - address, |site| {
                let (least, most) = addresses(site);
                Extent::of(least - address, most - address, site.bytes(|| 0))
            })
        })
    }

    pub fn buffer(&self, words: [u32; 4], gcn: bool, ranges: &[Interval]) -> Binding {
        let [low, word1, records, word3] = words;
        let (address, skew) = (address_of(low, word1, gcn) & !3, u64::from(low & SKEW));
        let (stride, swizzled) = (u64::from(resource::STRIDE.get(word1)), resource::SWIZZLE.get(word1) == 1);
        let mode = if !gcn { Some(resource::OOB_SELECT.get(word3)) } else { (stride == 0).then_some(check::BYTES) };
        let limit = match records {
            0 => 0,
            _ if mode == Some(check::BYTES) && (stride == 0 || swizzled) => u64::from(records) + skew,
            _ => u64::MAX,
        };
        let lanes = Interval::between(0, 63 * u64::from(resource::ADD_TID.get(word3)));
        let mut binding = self.bind(address, limit.min(ADDRESS_MASK + 1 - address), |site| {
            let (first, mut last) = site.index.of(ranges).plus(lanes, Type::B32).bounds(Type::B32);
            let (least, mut most) = site.offsets(ranges, Type::B32).bounds(Type::B32);
            let bytes = site.bytes(|| format::element_bytes(resource::FORMAT.get(word3), gcn));
            let (mode, final_record) = (mode.unwrap_or(site.structured), u64::from(records.wrapping_sub(1)));
            let offset_limit = match mode {
                check::INDEX_AND_OFFSET => stride,
                check::BYTES if stride != 0 && !swizzled => records.into(),
                _ => u64::MAX,
            };
            // Each dword's offset is checked by itself, so one that wraps can bring it back in range.
            let least = if most + u64::from(bytes) > 1 << 32 { 0 } else { least };
            if mode <= check::INDEX {
                last = last.min(final_record);
            }
            most = most.min(offset_limit.saturating_sub(1));
            if first > last || least >= offset_limit {
                return Extent::NONE;
            }
            let (least, most) = if swizzled {
                let group = 8 << resource::INDEX_STRIDE.get(word3);
                let piece = if gcn { 2 << resource::ELEMENT_SIZE.get(word3) } else { 4 };
                (0, last / group * group * stride + (most + u64::from(bytes)).next_multiple_of(piece) * group)
            } else {
                (first * stride + least, last * stride + most)
            };
            let (before, after) = site.soffset.of(ranges).bounds(Type::B32);
            Extent::of(least + before + skew, most + after + skew, bytes)
        });
        binding.paged &= !swizzled;
        binding
    }

    /// The two words of a V# that shape the accesses through it.
    #[inline(always)]
    pub fn shape(&self, [low, word1, _, word3]: [u32; 4], paged: bool) -> [u32; 2] {
        let swizzle = resource::ELEMENT_SIZE.mask() | resource::INDEX_STRIDE.mask();
        let mask = self.word3_mask | if resource::SWIZZLE.get(word1) == 1 { swizzle } else { 0 };
        let layout = word1 & (resource::STRIDE.mask() | resource::SWIZZLE.mask());
        [layout | low & SKEW | if paged { PAGED } else { 0 }, word3 & mask]
    }
}
