//! Walks the page table.

use rspirv::spirv::Op;

use super::buffers::{CheckedAddress, Element};
use super::coherence::Caching;
use super::emitter::Emitter;
use super::module::Id;
use crate::abi::page_table::{
    GUARDS_LOADS, GUARDS_OFFSET, GUARDS_STORES, LEVEL_BITS, MARKS_OFFSET, MISSES, MISSES_OFFSET, PAGE_BITS,
};
use crate::abi::{FaultKind, Pointer};
use crate::config::Trial;

const PAGE_BYTES: u32 = 1 << PAGE_BITS;

/// The device addresses of the pages that an access lies in. Zero is a hole, or a lane that is masked off.
#[derive(Clone, Copy)]
pub(super) struct Pages {
    /// Where the access starts within the first.
    within: Id,
    first: Id,
    /// The page after it, if the access may run on into that.
    second: Option<Id>,
}

impl Emitter<'_> {
    /// Looks up the pages of `bytes` at a guest address. `writes` marks them as written.
    pub(super) fn pages(&mut self, guest: Id, bytes: u32, may_cross: bool, mask: Option<Id>, writes: bool) -> Pages {
        let types = self.types;
        let low = self.op(Op::UConvert, types.u32, &[guest]);
        let within = self.with_constant(Op::BitwiseAnd, low, PAGE_BYTES - 1);
        let first = self.page(guest, mask, writes);
        let second = may_cross.then(|| {
            let crosses = self.with_constant(Op::UGreaterThanEqual, within, PAGE_BYTES - bytes + 1);
            let crosses = self.both(mask, Some(crosses));
            self.or_zero(crosses, types.u64, |e| {
                let next = e.offset_by(guest, PAGE_BYTES);
                e.page(next, None, writes)
            })
        });
        Pages { within, first, second }
    }

    pub(super) fn place_in_pages(&mut self, pages: Pages, skip: u32) -> CheckedAddress {
        let (types, null) = (self.types, self.u64(0));
        let (mut within, mut page) = (pages.within, pages.first);
        if skip != 0 {
            within = self.with_constant(Op::IAdd, within, skip);
            if let Some(second) = pages.second {
                let in_first = self.with_constant(Op::ULessThan, within, PAGE_BYTES);
                page = self.op(Op::Select, types.u64, &[in_first, page, second]);
                within = self.with_constant(Op::BitwiseAnd, within, PAGE_BYTES - 1);
            }
        }
        let valid = self.op(Op::INotEqual, types.bool, &[page, null]);
        CheckedAddress { address: self.advance(page, within), valid: Some(valid) }
    }

    fn page(&mut self, guest: Id, mask: Option<Id>, writes: bool) -> Id {
        let (types, null) = (self.types, self.u64(0));
        let [upper, lower] = [PAGE_BITS + LEVEL_BITS, PAGE_BITS].map(|shift| {
            let shift = self.u32(shift);
            let shifted = self.op(Op::ShiftRightLogical, types.u64, &[guest, shift]);
            let number = self.op(Op::UConvert, types.u32, &[shifted]);
            self.with_constant(Op::BitwiseAnd, number, (1 << LEVEL_BITS) - 1)
        });
        let root = self.address(Pointer::PageTable);
        let entry = CheckedAddress { address: self.entry(root, upper, 8), valid: None };
        let leaf = self.load_from(entry, Element::LONG, Caching::Cached);
        let has_leaf = self.op(Op::INotEqual, types.bool, &[leaf, null]);
        let entry = CheckedAddress { address: self.entry(leaf, lower, 8), valid: self.both(mask, Some(has_leaf)) };
        let mut page = self.load_from(entry, Element::LONG, Caching::Cached);
        if self.options.trial != Trial::None {
            let guards = self.offset_by(leaf, GUARDS_OFFSET);
            let guard = CheckedAddress { address: self.entry(guards, lower, 4), ..entry };
            let is_miss = self.report_miss(guest, guard, if writes { GUARDS_STORES } else { GUARDS_LOADS });
            page = self.op(Op::Select, types.u64, &[is_miss, null, page]);
        }
        if writes {
            let has_page = self.op(Op::INotEqual, types.bool, &[page, null]);
            self.when(Some(has_page), |e| {
                let marks = e.offset_by(leaf, MARKS_OFFSET);
                let (mark, one) = (e.entry(marks, lower, 4), e.u32(1));
                e.store_to(mark, one, Element::WORD, Caching::Cached);
            });
        }
        page
    }

    /// Whether a page's `guard` has `bit`. If so, the host is told of the page.
    fn report_miss(&mut self, guest: Id, guard: CheckedAddress, bit: u32) -> Id {
        let types = self.types;
        let guard = self.load_from(guard, Element::WORD, Caching::Cached);
        let met = self.with_constant(Op::BitwiseAnd, guard, bit);
        let is_miss = self.with_constant(Op::INotEqual, met, 0);
        self.when(Some(is_miss), |e| {
            let (page_bits, shift, bit) = (e.u64(!u64::from(PAGE_BYTES - 1)), e.u32(PAGE_BITS), e.u64(bit.into()));
            let page = e.op(Op::BitwiseAnd, types.u64, &[guest, page_bits]);
            let miss = e.op(Op::BitwiseOr, types.u64, &[page, bit]);
            let number = e.op(Op::ShiftRightLogical, types.u64, &[guest, shift]);
            let number = e.op(Op::UConvert, types.u32, &[number]);
            let hash = e.with_constant(Op::IMul, number, 0x9e37_79b1);
            let index = e.with_constant(Op::ShiftRightLogical, hash, 32 - MISSES.ilog2());
            let root = e.address(Pointer::PageTable);
            let misses = e.offset_by(root, MISSES_OFFSET);
            let place = e.entry(misses, index, 8);
            e.store_to(place, miss, Element::LONG, Caching::Cached);
            let (word, code) = (e.address(Pointer::FaultWord), e.u32(FaultKind::Page as u32));
            e.store_to(word, code, Element::WORD, Caching::Cached);
        });
        is_miss
    }

    fn entry(&mut self, table: Id, index: Id, stride: u32) -> Id {
        let offset = self.with_constant(Op::IMul, index, stride);
        self.advance(table, offset)
    }

    /// A device address plus a 32-bit offset.
    pub(super) fn advance(&mut self, address: Id, offset: Id) -> Id {
        let long = self.types.u64;
        let offset = self.op(Op::UConvert, long, &[offset]);
        self.op(Op::IAdd, long, &[address, offset])
    }
}
