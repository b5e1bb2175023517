//! The short way to the bindings that most draws have.
//!
//! It gives what [`Window`](super::window::Window)'s general arithmetic would, or declines.

use super::interval::Interval;
use super::range::Range;
use super::window::{ADDRESS_MASK, Length, NARROW_BYTES, SKEW, Site, address_of};
use super::{Binding, ByteRange};
use crate::ir::Type;
use crate::lower::memory::resource::{self, check};

/// A window below this size is not paged, and one that starts below [`LAST_ADDRESS`] ends in the address space.
const MOST_BYTES: u64 = 1 << 30;
const LAST_ADDRESS: u64 = ADDRESS_MASK - 2 * MOST_BYTES;

/// Reads of the same bytes of each record, as vertices and constants are fetched.
#[derive(Clone, Copy, Debug, Hash)]
pub(super) struct Fetch {
    index: Range,
    /// From the first byte, rounded down to a dword.
    bytes: ByteRange,
}

impl Fetch {
    pub fn of(sites: &[Site]) -> Option<Self> {
        let (index, mut start, mut end) = (sites.first()?.index, u64::MAX, 0);
        for site in sites {
            let (Length::Bytes(bytes @ 1..), Range::Fixed(soffset)) = (site.length, site.soffset) else { return None };
            if site.writes || site.index != index || site.offset != Range::ZERO || site.structured != check::INDEX {
                return None;
            }
            let ((least, most), (before, after)) = (site.constants.bounds(Type::B64), soffset.bounds(Type::B32));
            end = most.checked_add(after + u64::from(bytes)).filter(|&end| end < NARROW_BYTES)?.max(end);
            start = start.min((least + before) & !3);
        }
        Some(Self { index, bytes: ByteRange { start: start as u32, end: end as u32 } })
    }

    /// The binding of scalar loads from a buffer of `limit` bytes, if it holds them with room to round up.
    #[inline(always)]
    pub fn constants(&self, address: u64, limit: u64) -> Option<Binding> {
        let binding = reading(address, self.bytes);
        if address < LAST_ADDRESS && u64::from(binding.size) <= limit { Some(binding) } else { None }
    }

    /// The binding of a V#, if only its index is checked and its records are aligned and lie one after another.
    #[inline(always)]
    pub fn records(&self, [low, word1, records, word3]: [u32; 4], gcn: bool, ranges: &[Interval]) -> Option<Binding> {
        let (address, stride) = (address_of(low, word1, gcn), resource::STRIDE.get(word1));
        let by_index = if gcn { stride != 0 } else { resource::OOB_SELECT.get(word3) == check::INDEX };
        let special = word1 & resource::SWIZZLE.mask() | word3 & resource::ADD_TID.mask() | (low | stride) & SKEW;
        let (first, last) = self.index.of(ranges).bounds(Type::B32);
        let past = (last + 1).min(records.into());
        if !by_index
            || special != 0
            || first >= past
            || past * u64::from(stride) >= MOST_BYTES
            || address >= LAST_ADDRESS
        {
            return None;
        }
        let (start, end) = (first as u32 * stride + self.bytes.start, (past - 1) as u32 * stride + self.bytes.end);
        Some(reading(address, ByteRange { start, end }))
    }
}

#[inline(always)]
fn reading(address: u64, read: ByteRange) -> Binding {
    let size = if address & 15 == 0 { (read.end + 15) & !15 } else { read.end };
    Binding { address, size, read, written: ByteRange { start: 0, end: 0 }, paged: false, only_adds: false }
}

#[cfg(test)]
mod tests {
    use super::super::window::{Origin, Window};
    use super::*;

    #[test]
    fn the_short_way_gives_what_the_general_one_does() {
        let rng = &mut fastrand::Rng::with_seed(2);
        let mut taken = [0; 2];
        for _ in 0..4000 {
            let mut number = |likely: u32| if rng.u8(..8) == 0 { rng.u32(..) } else { rng.u32(..likely) };
            let index = Range::Fixed(Interval { start: number(20).into(), span: number(20).into() });
            let site = |offset: u32| Site {
                index,
                offset: Range::ZERO,
                soffset: Range::ZERO,
                constants: Interval::exactly((offset & !3).into()),
                length: Length::Bytes(8),
                structured: check::INDEX,
                reads: true,
                writes: false,
            };
            let window = Window {
                sites: vec![site(number(64)), site(number(64))],
                ..Window::new(Origin::Buffer([0; 4]), false)
            };
            let Some(fetch) = Fetch::of(&window.sites) else { continue };
            let (words, gcn) = ([number(64) << 2, number(8) << 18, number(40), number(4) << 28], number(2) == 0);
            if let Some(binding) = fetch.records(words, gcn, &[]) {
                assert_eq!(binding, window.buffer(words, gcn, &[]), "{words:x?}");
                taken[0] += 1;
            }
            let (address, limit) = (words[0].into(), number(128).into());
            if let Some(binding) = fetch.constants(address, limit) {
                assert_eq!(binding, window.scalar(address, limit, &[]));
                taken[1] += 1;
            }
        }
        assert!(taken[0] > 500 && taken[1] > 500, "{taken:?}");
    }
}
