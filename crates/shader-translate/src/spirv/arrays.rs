//! LDS and scratch, as arrays of dwords or of vectors of four.

use rspirv::spirv::{GlslStd450Op as Glsl, Op, Scope, StorageClass};

use super::buffers::{Element, Offset};
use super::emitter::Hoisted;
use super::inputs::TICKET_BYTES;
use super::{Emitter, Id};
use crate::ir::{self, Function, Memory, Space, Type, Value, Width};
use crate::{Capabilities, Config};

/// Where LDS lives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lds {
    Dwords,
    /// Every access is an aligned four dwords.
    Vectors,
    /// In device memory: the host's workgroup memory is too small, or cannot do its 64-bit atomics.
    Spilled,
}

impl Lds {
    pub fn choose(function: &Function, config: &Config, capabilities: &Capabilities) -> Self {
        if config.workgroup().is_none() || config.lds_bytes == 0 {
            return Self::Dwords;
        }
        let (mut all_vectors, mut spills) = (config.lds_bytes.is_multiple_of(16), false);
        function.values().for_each(|value| match function.op(value) {
            ir::Op::Load(memory) | ir::Op::Store(memory) if memory.space == Space::Lds => {
                let is_aligned = function.possible_bits(function.args(value)[0]).is_multiple_of(16);
                all_vectors &= is_aligned && memory.width == Width::Dwords(4);
            }
            ir::Op::Atomic(Space::Lds, _) => (all_vectors, spills) = (false, spills || function.ty(value) == Type::B64),
            _ => {}
        });
        if spills || config.lds_bytes + TICKET_BYTES > capabilities.workgroup_memory_bytes {
            Self::Spilled
        } else if all_vectors {
            Self::Vectors
        } else {
            Self::Dwords
        }
    }
}

/// An element of an array, and the condition under which it may be used.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub pointer: Id,
    pub valid: Option<Id>,
}

impl Emitter<'_> {
    /// The elements of the array that holds a space, if one does.
    pub(super) fn array_element(&self, space: Space) -> Option<Element> {
        match (space, self.lds) {
            (Space::Scratch, _) | (Space::Lds, Lds::Dwords) => Some(Element::WORD),
            (Space::Lds, Lds::Vectors) => Some(Element::Vector(4)),
            _ => None,
        }
    }

    /// Whether a space's array is the workgroup's, and not the invocation's own.
    fn is_shared(&self, space: Space) -> bool {
        space == Space::Lds && self.program.is_compute()
    }

    /// The element that holds the byte at `address + skip`. The pointer is good even where it is not valid.
    pub(super) fn cell(&mut self, space: Space, address: Value, skip: u32, mask: Option<Id>) -> Cell {
        let (word, element) = (self.types.u32, self.array_element(space).unwrap_or(Element::WORD));

        let (bytes, class, name) = match space {
            _ if self.is_shared(space) => (self.config.lds_bytes, StorageClass::Workgroup, Hoisted::Lds),
            Space::Lds => (self.config.lds_bytes, StorageClass::Private, Hoisted::Lds),
            _ => (self.config.scratch_bytes, StorageClass::Private, Hoisted::Scratch(self.slot)),
        };
        let (size, ty) = (element.bytes(), self.element_type(element));
        let length = bytes / size;
        let array = self.hoist(name, |e| {
            let ty = e.array(ty, length.max(1));
            e.global(class, ty)
        });
        // A constant that is added after the division becomes the host's immediate offset.
        let split = Offset::of(self.function, address);
        let highest = |offset: Offset| self.function.possible_bits(offset.root) + u64::from(offset.plus);
        let splits = split.plus.is_multiple_of(size) && highest(split) <= u32::MAX.into();
        let offset = if splits { split } else { Offset { root: address, plus: 0 } };
        let always_fits = highest(offset) + u64::from(skip) < u64::from(size * length);

        let root = self.bits(offset.root);
        let mut index = self.with_constant(Op::ShiftRightLogical, root, size.ilog2());
        if offset.plus + skip != 0 {
            index = self.with_constant(Op::IAdd, index, (offset.plus + skip) / size);
        }
        let mut valid = mask;
        if !always_fits {
            let (fits, last) = (self.with_constant(Op::ULessThan, index, length), self.u32(length.saturating_sub(1)));
            (valid, index) = (self.both(mask, Some(fits)), self.glsl(Glsl::UMin, word, &[index, last]));
        }
        let pointer = self.pointer(class, ty);
        Cell { pointer: self.op(Op::AccessChain, pointer, &[array, index]), valid }
    }

    pub(super) fn load_cell(&mut self, memory: Memory, address: Value, cell: Cell, element: Element) -> Id {
        let word = self.types.u32;
        let ty = if element.bytes() < 4 { word } else { self.element_type(element) };
        let mut loaded = self.load_variable(ty, cell.pointer, self.is_shared(memory.space));
        if element.bytes() < 4 {
            let (shift, bits) = self.part(memory.width, address);
            let shifted = self.op(Op::ShiftRightLogical, word, &[loaded, shift]);
            loaded = self.with_constant(Op::BitwiseAnd, shifted, bits);
        }
        cell.valid.map_or(loaded, |valid| {
            let zero = self.constant(Op::ConstantNull, ty, &[]);
            self.op(Op::Select, ty, &[valid, loaded, zero])
        })
    }

    pub(super) fn store_cell(&mut self, memory: Memory, address: Value, cell: Cell, data: Id) {
        if memory.width.bytes() >= 4 {
            return self.when(cell.valid, |e| e.store_variable(cell.pointer, data, e.is_shared(memory.space)));
        }
        let (word, (shift, bits)) = (self.types.u32, self.part(memory.width, address));
        let [bits, data] = [self.u32(bits), self.with_constant(Op::BitwiseAnd, data, bits)]
            .map(|low| self.op(Op::ShiftLeftLogical, word, &[low, shift]));
        let kept = self.op(Op::Not, word, &[bits]);
        self.when(cell.valid, |e| {
            if e.is_shared(memory.space) {
                // Other lanes may be storing the rest of the dword.
                let (scope, relaxed) = (e.u32(Scope::Workgroup as u32), e.u32(0));
                e.op(Op::AtomicAnd, word, &[cell.pointer, scope, relaxed, kept]);
                e.op(Op::AtomicOr, word, &[cell.pointer, scope, relaxed, data]);
            } else {
                let old = e.op(Op::Load, word, &[cell.pointer]);
                let rest = e.op(Op::BitwiseAnd, word, &[old, kept]);
                let new = e.op(Op::BitwiseOr, word, &[rest, data]);
                e.statement(Op::Store, &[cell.pointer, new]);
            }
        });
    }

    /// Where a byte or a short starts within its dword, and a mask of its width.
    fn part(&mut self, width: Width, address: Value) -> (Id, u32) {
        let offset = self.bits(address);
        let byte = self.with_constant(Op::BitwiseAnd, offset, 4 - width.bytes());
        (self.with_constant(Op::ShiftLeftLogical, byte, 3), (1 << (8 * width.bytes())) - 1)
    }
}
