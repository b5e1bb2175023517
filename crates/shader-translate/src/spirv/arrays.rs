//! LDS and scratch, as arrays of dwords or of vectors of four.

use rspirv::spirv::{GlslStd450Op as Glsl, Op, Scope, StorageClass};

use super::buffers::{Element, Offset};
use super::emitter::{Emitter, Hoisted};
use super::inputs::TICKET_BYTES;
use super::module::Id;
use crate::capabilities::Capabilities;
use crate::config::Config;
use crate::ir::{self, Function, Memory, Space, Type, Value, Width};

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
    /// For a byte or a short: where it starts within its dword.
    pub shift: Option<Id>,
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

    /// The variable of the array that holds a space, and how many elements it has.
    fn array_of(&mut self, space: Space) -> (Id, u32) {
        let (bytes, name) = match space {
            Space::Lds => (self.config.lds_bytes, Hoisted::Lds),
            _ => (self.config.scratch_bytes, Hoisted::Scratch(self.slot)),
        };
        let (element, class) = (self.array_element(space).unwrap_or(Element::WORD), self.class_of(space));
        let length = bytes / element.bytes();
        let array = self.hoist(name, |e| {
            let ty = e.element_type(element);
            let ty = e.array(ty, length.max(1));
            e.global(class, ty)
        });
        (array, length)
    }

    fn class_of(&self, space: Space) -> StorageClass {
        if self.is_shared(space) { StorageClass::Workgroup } else { StorageClass::Private }
    }

    fn pointer_into(&mut self, space: Space, index: Id) -> Id {
        let (array, _) = self.array_of(space);
        let ty = self.element_type(self.array_element(space).unwrap_or(Element::WORD));
        let class = self.class_of(space);
        let pointer = self.pointer(class, ty);
        self.op(Op::AccessChain, pointer, &[array, index])
    }

    /// The dword that holds one byte of a misaligned access. It is valid if the part that the byte is in ends inside.
    pub(super) fn cell_of_byte(&mut self, memory: Memory, address: Value, skip: u32, mask: Option<Id>) -> Cell {
        let (word, start, (_, length)) = (self.types.u32, self.bits(address), self.array_of(memory.space));
        let end_of_part = skip | (memory.width.unit() - 1);
        let fits = self.with_constant(Op::ULessThan, start, (4 * length).saturating_sub(end_of_part));
        let offset = self.with_constant(Op::IAdd, start, skip);
        let (index, last) = (self.with_constant(Op::ShiftRightLogical, offset, 2), self.u32(length.saturating_sub(1)));
        let index = self.glsl(Glsl::UMin, word, &[index, last]);
        Cell {
            pointer: self.pointer_into(memory.space, index),
            valid: self.both(mask, Some(fits)),
            shift: Some(self.shift_within_dword(offset, 1)),
        }
    }

    /// The element that holds `piece` at `address + skip`. The pointer is good even where it is not valid.
    pub(super) fn cell(&mut self, space: Space, address: Value, skip: u32, piece: Element, mask: Option<Id>) -> Cell {
        let (word, (_, length)) = (self.types.u32, self.array_of(space));
        let size = self.array_element(space).unwrap_or(Element::WORD).bytes();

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
        let shift = (piece.bytes() < 4).then(|| {
            let offset = self.bits(address);
            self.shift_within_dword(offset, piece.bytes())
        });
        Cell { pointer: self.pointer_into(space, index), valid, shift }
    }

    pub(super) fn load_cell(&mut self, space: Space, cell: Cell, element: Element) -> Id {
        let word = self.types.u32;
        let ty = if element.bytes() < 4 { word } else { self.element_type(element) };
        let mut loaded = self.load_variable(ty, cell.pointer, self.is_shared(space));
        if let Some(shift) = cell.shift {
            let bits = (1 << (8 * element.bytes())) - 1;
            let shifted = self.op(Op::ShiftRightLogical, word, &[loaded, shift]);
            loaded = self.with_constant(Op::BitwiseAnd, shifted, bits);
        }
        cell.valid.map_or(loaded, |valid| {
            let zero = self.constant(Op::ConstantNull, ty, &[]);
            self.op(Op::Select, ty, &[valid, loaded, zero])
        })
    }

    pub(super) fn store_cell(&mut self, space: Space, cell: Cell, element: Element, data: Id) {
        let Some(shift) = cell.shift else {
            return self.when(cell.valid, |e| e.store_variable(cell.pointer, data, e.is_shared(space)));
        };
        let (word, bits) = (self.types.u32, (1 << (8 * element.bytes())) - 1);
        let [bits, data] = [self.u32(bits), self.with_constant(Op::BitwiseAnd, data, bits)]
            .map(|low| self.op(Op::ShiftLeftLogical, word, &[low, shift]));
        let kept = self.op(Op::Not, word, &[bits]);
        self.when(cell.valid, |e| {
            if e.is_shared(space) {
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

    /// The bit of its dword at which a byte or a short starts.
    fn shift_within_dword(&mut self, offset: Id, bytes: u32) -> Id {
        let byte = self.with_constant(Op::BitwiseAnd, offset, 4 - bytes);
        self.with_constant(Op::ShiftLeftLogical, byte, 3)
    }
}
