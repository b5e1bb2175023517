//! Finds the device address of an access: in a bound buffer, or through the page table.

use rspirv::spirv::{Capability, GlslStd450Op as Glsl, MemoryAccess, Op, StorageClass};

use super::emitter::Hoisted;
use super::{Emitter, Id};
use crate::abi::{Argument, Pointer, page_table};
use crate::ir::{Space, Type, Value};

/// What one host access moves: 1, 2, 4 or 8 bytes, or a vector of dwords.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Element {
    Integer(u32),
    Vector(u32),
}

impl Element {
    pub const WORD: Self = Self::Integer(4);
    pub const LONG: Self = Self::Integer(8);

    pub fn bytes(self) -> u32 {
        match self {
            Self::Integer(bytes) => bytes,
            Self::Vector(count) => 4 * count,
        }
    }
}

/// A device address, and the condition under which it may be used.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub address: Id,
    pub valid: Option<Id>,
}

impl Emitter<'_> {
    pub(super) fn element_type(&mut self, element: Element) -> Id {
        match element {
            Element::Vector(count) => self.type_of(Type::Words(count as u8)),
            Element::Integer(bytes) => {
                match bytes {
                    1 => self.capability(Capability::StorageBuffer8BitAccess),
                    2 => self.capability(Capability::StorageBuffer16BitAccess),
                    _ => {}
                }
                self.ty(Op::TypeInt, &[8 * bytes, 0])
            }
        }
    }

    pub(super) fn pointer_to(&mut self, address: Id, element: Element) -> Id {
        let ty = self.element_type(element);
        let pointer = self.pointer(StorageClass::PhysicalStorageBuffer, ty);
        self.op(Op::ConvertUToPtr, pointer, &[address])
    }

    /// Loads an element, or zeros if the place is not valid. There is no branch: a miss reads zeros.
    pub(super) fn load_from(&mut self, place: Place, element: Element, coherent: bool) -> Id {
        let long = self.types.u64;
        let address = place.valid.map_or(place.address, |valid| {
            let zeros = self.address(Pointer::Zeros);
            self.op(Op::Select, long, &[valid, place.address, zeros])
        });
        let (ty, pointer) = (self.element_type(element), self.pointer_to(address, element));
        self.op(Op::Load, ty, &[pointer, access(coherent), element.bytes()])
    }

    pub(super) fn store_to(&mut self, address: Id, data: Id, element: Element, coherent: bool) {
        let pointer = self.pointer_to(address, element);
        self.statement(Op::Store, &[pointer, data, access(coherent), element.bytes()]);
    }

    /// The largest power of two, up to 16, that the device address of an access is a multiple of.
    /// A buffer's size is then a multiple of it too.
    pub(super) fn alignment(&self, space: Space, address: Value) -> u32 {
        let base = match space {
            Space::Binding(index) if index >= 64 || self.options.aligned_bindings >> index & 1 == 0 => 1,
            Space::System(_) => 1,
            _ => 16,
        };
        1 << (self.function.possible_bits(address) | base).trailing_zeros()
    }

    /// Where `element` lies, `skip` bytes after `address`. `writes` marks its page as written.
    pub(super) fn place_of(
        &mut self,
        space: Space,
        address: Value,
        skip: u32,
        element: Element,
        mask: Option<Id>,
        writes: bool,
    ) -> Place {
        let size = element.bytes();
        let is_aligned = self.alignment(space, address) >= size;
        if space == Space::Global {
            let guest = self.bits(address);
            let guest = self.offset_by(guest, skip);
            let guest = if is_aligned { guest } else { self.round_down(guest, size) };
            return self.translate(guest, mask, writes);
        }
        let (types, offset) = (self.types, self.bits(address));
        let limit = self.limit(space, skip + size);
        let fits = self.op(Op::ULessThan, types.bool, &[offset, limit]);
        // An aligned offset lets the base be rounded once for all accesses.
        let rounds_base = self.function.possible_bits(address).is_multiple_of(size.into());
        let base = self.base(space, if rounds_base && !is_aligned { size } else { 1 });
        let offset = self.op(Op::UConvert, types.u64, &[offset]);
        let start = self.op(Op::IAdd, types.u64, &[base, offset]);
        let start = if rounds_base { start } else { self.round_down(start, size) };
        Place { address: self.offset_by(start, skip), valid: self.both(mask, Some(fits)) }
    }

    fn base(&mut self, space: Space, multiple: u32) -> Id {
        self.hoist(Hoisted::Base(space, multiple), |e| {
            let address = match space {
                Space::Binding(index) => e.address(Pointer::Binding(index)),
                Space::System(index) => e.address(Pointer::System(index)),
                _ => e.spilled_lds(),
            };
            e.round_down(address, multiple)
        })
    }

    fn spilled_lds(&mut self) -> Id {
        let (long, workspace) = (self.types.u64, self.workspace());
        let (start, group, size) =
            (self.address(Pointer::Workspace), self.group_number(), self.u64(workspace.bytes_per_group.into()));
        let group = self.op(Op::UConvert, long, &[group]);
        let before = self.op(Op::IMul, long, &[group, size]);
        let own = self.op(Op::IAdd, long, &[start, before]);
        self.offset_by(own, workspace.zeroed_bytes)
    }

    /// The first offset in a buffer at which `bytes` do not fit.
    fn limit(&mut self, space: Space, bytes: u32) -> Id {
        self.hoist(Hoisted::Limit(space, bytes), |e| {
            let lds_bytes = e.config.lds_bytes;
            let size = match space {
                Space::Binding(index) => e.argument(Argument::BindingSize(index)),
                Space::System(index) => e.argument(Argument::SystemSize(index)),
                _ => e.u32(lds_bytes),
            };
            let (word, spare) = (e.types.u32, e.u32(bytes - 1));
            let enough = e.glsl(Glsl::UMax, word, &[size, spare]);
            e.op(Op::ISub, word, &[enough, spare])
        })
    }

    /// Walks the page table.
    fn translate(&mut self, guest: Id, mask: Option<Id>, writes: bool) -> Place {
        let (types, null) = (self.types, self.u64(0));
        let [upper, lower] = [page_table::PAGE_BITS + page_table::LEVEL_BITS, page_table::PAGE_BITS]
            .map(|shift| self.bits_of(guest, shift, page_table::LEVEL_BITS));
        let root = self.address(Pointer::PageTable);
        let entry = Place { address: self.element_of(root, upper, 8), valid: None };
        let leaf = self.load_from(entry, Element::LONG, false);
        let has_leaf = self.op(Op::INotEqual, types.bool, &[leaf, null]);
        let entry = Place { address: self.element_of(leaf, lower, 8), valid: Some(has_leaf) };
        let page = self.load_from(entry, Element::LONG, false);
        let has_page = self.op(Op::INotEqual, types.bool, &[page, null]);
        let valid = self.both(mask, Some(has_page));
        if writes {
            self.when(valid, |e| {
                let marks = e.offset_by(leaf, page_table::MARKS_OFFSET);
                let (mark, one) = (e.element_of(marks, lower, 4), e.u32(1));
                e.store_to(mark, one, Element::WORD, false);
            });
        }
        let within = self.bits_of(guest, 0, page_table::PAGE_BITS);
        Place { address: self.op(Op::IAdd, types.u64, &[page, within]), valid }
    }

    fn bits_of(&mut self, long: Id, shift: u32, width: u32) -> Id {
        let (ty, shift, mask) = (self.types.u64, self.u32(shift), self.u64((1 << width) - 1));
        let shifted = self.op(Op::ShiftRightLogical, ty, &[long, shift]);
        self.op(Op::BitwiseAnd, ty, &[shifted, mask])
    }

    fn element_of(&mut self, table: Id, index: Id, stride: u64) -> Id {
        let (long, stride) = (self.types.u64, self.u64(stride));
        let offset = self.op(Op::IMul, long, &[index, stride]);
        self.op(Op::IAdd, long, &[table, offset])
    }

    fn offset_by(&mut self, address: Id, bytes: u32) -> Id {
        if bytes == 0 {
            return address;
        }
        let (long, bytes) = (self.types.u64, self.u64(bytes.into()));
        self.op(Op::IAdd, long, &[address, bytes])
    }

    fn round_down(&mut self, address: Id, multiple: u32) -> Id {
        if multiple == 1 {
            return address;
        }
        let (long, mask) = (self.types.u64, self.u64(!u64::from(multiple - 1)));
        self.op(Op::BitwiseAnd, long, &[address, mask])
    }
}

fn access(coherent: bool) -> u32 {
    (if coherent { MemoryAccess::ALIGNED | MemoryAccess::VOLATILE } else { MemoryAccess::ALIGNED }).bits()
}
