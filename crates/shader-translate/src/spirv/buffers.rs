//! Finds the device address of an access: in a bound buffer, or through the page table.

use rspirv::spirv::{Capability, GlslStd450Op as Glsl, Op, Scope, StorageClass};

use super::coherence::Caching;
use super::emitter::{Emitter, Hoisted};
use super::module::Id;
use super::pages::Pages;
use crate::abi::{Argument, Pointer};
use crate::ir::{Alu, Function, Space, Type, Value};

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
pub(super) struct CheckedAddress {
    pub address: Id,
    pub valid: Option<Id>,
}

/// An offset as the sum of a value and a small constant.
#[derive(Clone, Copy)]
pub(super) struct Offset {
    pub root: Value,
    pub plus: u32,
}

impl Offset {
    pub fn of(function: &Function, offset: Value) -> Self {
        let sum =
            function.operands_of(offset, Alu::Add).and_then(|[root, plus]| Some((root, function.constant(plus)?)));
        match sum {
            Some((root, plus @ ..0x10_0000)) => Self { root, plus: plus as u32 },
            _ => Self { root: offset, plus: 0 },
        }
    }
}

/// Whether an access has yet to be checked against its bounds and its mask, if it has one.
#[derive(Clone, Copy)]
pub(super) enum Checks {
    Needed(Option<Id>),
    Made,
}

impl Checks {
    pub fn mask(self) -> Option<Id> {
        if let Self::Needed(mask) = self { mask } else { None }
    }
}

/// What the pieces of one access share.
#[derive(Clone, Copy)]
pub(super) enum AccessStart {
    Buffer { space: Space, offset: Id, start: Id, checks: Checks },
    Pages(Pages),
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
    pub(super) fn load_from(&mut self, place: CheckedAddress, element: Element, caching: Caching) -> Id {
        let long = self.types.u64;
        let address = place.valid.map_or(place.address, |valid| {
            let zeros = self.address(Pointer::Zeros);
            self.op(Op::Select, long, &[valid, place.address, zeros])
        });
        let (ty, pointer) = (self.element_type(element), self.pointer_to(address, element));
        if (caching, element) == (Caching::Atomic, Element::WORD) {
            let operands = [pointer, self.u32(Scope::Device as u32), self.u32(0)];
            return self.op(Op::AtomicLoad, ty, &operands);
        }
        let mut operands = self.device_operands(Op::Load, caching, element.bytes());
        operands.insert(0, pointer);
        self.op(Op::Load, ty, &operands)
    }

    pub(super) fn store_to(&mut self, address: Id, data: Id, element: Element, caching: Caching) {
        let pointer = self.pointer_to(address, element);
        if (caching, element) == (Caching::Atomic, Element::WORD) {
            let operands = [pointer, self.u32(Scope::Device as u32), self.u32(0), data];
            return self.statement(Op::AtomicStore, &operands);
        }
        let mut operands = self.device_operands(Op::Store, caching, element.bytes());
        operands.insert_from_slice(0, &[pointer, data]);
        self.statement(Op::Store, &operands);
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

    /// Works out what the pieces of an access of `bytes` share, whose address is rounded down to a multiple of `unit`.
    /// `writes` marks its pages as written.
    pub(super) fn reach(
        &mut self,
        space: Space,
        address: Value,
        [bytes, unit]: [u32; 2],
        checks: Checks,
        writes: bool,
    ) -> AccessStart {
        let alignment = self.alignment(space, address);
        if space == Space::Global {
            let guest = self.bits(address);
            let guest = if alignment >= unit { guest } else { self.round_down(guest, unit) };
            return AccessStart::Pages(self.pages(guest, bytes, alignment.max(unit) < bytes, checks.mask(), writes));
        }
        let split = Offset::of(self.function, address);
        let (root, mut plus) = (self.bits(split.root), split.plus);
        let offset = match checks {
            Checks::Needed(_) if plus != 0 => self.with_constant(Op::IAdd, root, std::mem::take(&mut plus)),
            _ => root,
        };
        // An aligned offset lets the base be rounded once for all accesses.
        let rounds_base = self.function.possible_bits(address).is_multiple_of(unit.into());
        let base = self.base(space, if rounds_base && alignment < unit { unit } else { 1 });
        let start = self.advance(base, offset);
        let start = self.offset_by(start, plus);
        let start = if rounds_base { start } else { self.round_down(start, unit) };
        AccessStart::Buffer { space, offset, start, checks }
    }

    /// Where `element` lies, `skip` bytes into an access.
    pub(super) fn place_within(&mut self, reach: AccessStart, skip: u32, element: Element) -> CheckedAddress {
        let mut place = match reach {
            AccessStart::Buffer { start, checks: Checks::Made, .. } => {
                CheckedAddress { address: self.offset_by(start, skip), valid: None }
            }
            AccessStart::Buffer { space, offset, start, checks: Checks::Needed(mask) } => {
                let fits = self.fits(space, offset, skip + element.bytes());
                CheckedAddress { address: self.offset_by(start, skip), valid: self.both(mask, Some(fits)) }
            }
            AccessStart::Pages(pages) => self.place_in_pages(pages, skip),
        };
        if element == Element::LONG {
            place.address = self.round_down(place.address, 8);
        }
        place
    }

    /// Whether `bytes` at an offset lie within a buffer.
    pub(super) fn fits(&mut self, space: Space, offset: Id, bytes: u32) -> Id {
        let (bool, limit) = (self.types.bool, self.limit(space, bytes));
        self.op(Op::ULessThan, bool, &[offset, limit])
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

    pub(super) fn offset_by(&mut self, address: Id, bytes: u32) -> Id {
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
