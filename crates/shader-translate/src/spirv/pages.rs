//! Walks the page table.

use rspirv::spirv::Op;

use super::buffers::{Element, Place};
use super::coherence::Caching;
use super::{Emitter, Id};
use crate::abi::Pointer;
use crate::abi::page_table::{LEVEL_BITS, MARKS_OFFSET, PAGE_BITS};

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

    pub(super) fn place_in_pages(&mut self, pages: Pages, skip: u32) -> Place {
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
        Place { address: self.advance(page, within), valid: Some(valid) }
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
        let entry = Place { address: self.entry(root, upper, 8), valid: None };
        let leaf = self.load_from(entry, Element::LONG, Caching::Cached);
        let has_leaf = self.op(Op::INotEqual, types.bool, &[leaf, null]);
        let entry = Place { address: self.entry(leaf, lower, 8), valid: self.both(mask, Some(has_leaf)) };
        let page = self.load_from(entry, Element::LONG, Caching::Cached);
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
