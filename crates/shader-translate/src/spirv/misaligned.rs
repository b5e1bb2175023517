//! Loads and stores of the exact bytes at an address that may be misaligned.
//!
//! Vulkan moves only aligned elements. So such an access tests its address, and in the rare case moves one byte at a
//! time. Each part of up to a dword is checked against the bounds as a whole, as an aligned one is.

use rspirv::spirv::Op;
use smallvec::SmallVec;

use super::buffers::{AccessStart, CheckedAddress, Checks, Element, Offset};
use super::coherence::Caching;
use super::emitter::Emitter;
use super::module::Id;
use crate::abi::{Argument, FaultKind, Pointer};
use crate::ir::{Memory, Space, Type, Value};
use crate::quirks::Quirks;

const BYTE: Element = Element::Integer(1);

impl Emitter<'_> {
    /// Whether the host makes a misaligned access as it makes any other.
    pub(super) fn ignores_alignment(&self, memory: Memory) -> bool {
        memory.unaligned && self.has(Quirks::IGNORES_ALIGNMENT) && self.array_element(memory.space).is_none()
    }

    /// Whether an access needs the slow way, if it ever may.
    pub(super) fn is_misaligned(&mut self, memory: Memory, address: Value) -> Option<Id> {
        let unit = memory.width.unit();
        let is_aligned = self.function.possible_bits(address).is_multiple_of(unit.into());
        if !memory.unaligned || is_aligned || self.ignores_alignment(memory) {
            return None;
        }
        let low = if self.function.ty(address) == Type::B64 {
            let (word, address) = (self.types.u32, self.bits(address));
            self.op(Op::UConvert, word, &[address])
        } else {
            // A load of a batch is made before the sum that is its address.
            let offset = Offset::of(self.function, address);
            let root = self.bits(offset.root);
            if offset.plus == 0 { root } else { self.with_constant(Op::IAdd, root, offset.plus) }
        };
        let excess = self.with_constant(Op::BitwiseAnd, low, unit - 1);
        Some(self.with_constant(Op::INotEqual, excess, 0))
    }

    /// The dwords of a load.
    pub(super) fn load_bytes(&mut self, memory: Memory, address: Value, mask: Option<Id>) -> SmallVec<[Id; 4]> {
        let (word, caching) = (self.types.u32, self.load_caching(memory));
        let reach = self.reach_bytes(memory, address, mask, false);
        let mut dwords = SmallVec::from_elem(self.u32(0), memory.width.bytes().div_ceil(4) as usize);
        for skip in 0..memory.width.bytes() {
            let byte = match reach {
                Some(reach) => {
                    let place = self.place_of_byte(memory, reach, skip);
                    let byte = self.load_from(place, BYTE, caching);
                    self.op(Op::UConvert, word, &[byte])
                }
                None => {
                    let cell = self.cell_of_byte(memory, address, skip, mask);
                    self.load_cell(memory.space, cell, BYTE)
                }
            };
            let (placed, dword) =
                (self.with_constant(Op::ShiftLeftLogical, byte, skip % 4 * 8), &mut dwords[skip as usize / 4]);
            *dword = self.op(Op::BitwiseOr, word, &[*dword, placed]);
        }
        dwords
    }

    pub(super) fn store_bytes(&mut self, memory: Memory, address: Value, mask: Option<Id>, dwords: &[Id]) {
        let (reach, caching) = (self.reach_bytes(memory, address, mask, true), self.store_caching(memory));
        for skip in 0..memory.width.bytes() {
            let data = self.with_constant(Op::ShiftRightLogical, dwords[skip as usize / 4], skip % 4 * 8);
            if let Some(reach) = reach {
                let (place, ty) = (self.place_of_byte(memory, reach, skip), self.element_type(BYTE));
                let byte = self.op(Op::UConvert, ty, &[data]);
                self.when(place.valid, |e| e.store_to(place.address, byte, BYTE, caching));
            } else {
                let cell = self.cell_of_byte(memory, address, skip, mask);
                self.store_cell(memory.space, cell, BYTE, data);
            }
        }
    }

    /// `None` for a space that is an array.
    fn reach_bytes(&mut self, memory: Memory, address: Value, mask: Option<Id>, writes: bool) -> Option<AccessStart> {
        let is_array = self.array_element(memory.space).is_some();
        (!is_array).then(|| self.reach(memory.space, address, [memory.width.bytes(), 1], Checks::Needed(mask), writes))
    }

    fn place_of_byte(&mut self, memory: Memory, reach: AccessStart, skip: u32) -> CheckedAddress {
        let place = self.place_within(reach, skip, BYTE);
        if memory.space == Space::Global {
            return place;
        }
        let last_of_part = self.place_within(reach, skip | (memory.width.unit() - 1), BYTE);
        CheckedAddress { valid: last_of_part.valid, ..place }
    }

    /// Where one piece of an access lies. One that the host makes at any address may run on into the next page, which
    /// nearly always follows in device memory too. If it does not, the piece is left out and the invocation faults.
    pub(super) fn place_of_piece(
        &mut self,
        memory: Memory,
        reach: AccessStart,
        skip: u32,
        element: Element,
    ) -> CheckedAddress {
        let place = self.place_within(reach, skip, element);
        if memory.space != Space::Global || !self.ignores_alignment(memory) {
            return place;
        }
        let (bool, always) = (self.types.bool, self.bool(true));
        let last = self.place_within(reach, skip + element.bytes() - 1, BYTE);
        let [starts, ends] = [place, last].map(|place| place.valid.unwrap_or(always));
        let expected = self.offset_by(place.address, element.bytes() - 1);
        let follows = self.op(Op::IEqual, bool, &[expected, last.address]);
        let is_whole = self.op(Op::LogicalAnd, bool, &[starts, follows]);
        let is_mapped = self.op(Op::LogicalOr, bool, &[starts, ends]);
        let straddles = self.op(Op::LogicalNotEqual, bool, &[is_mapped, is_whole]);

        let variable = self.straddled();
        let before = self.op(Op::Load, bool, &[variable]);
        let after = self.op(Op::LogicalOr, bool, &[before, straddles]);
        self.statement(Op::Store, &[variable, after]);
        CheckedAddress { valid: Some(is_whole), ..place }
    }

    fn straddled(&mut self) -> Id {
        let (bool, never) = (self.types.bool, self.bool(false));
        let variable = self.straddled.unwrap_or_else(|| self.private(bool, never));
        *self.straddled.insert(variable)
    }

    /// The function that runs `program`, and then reports whether a piece was left out.
    pub(super) fn reporting_straddles(&mut self, program: Id) -> Id {
        let Some(variable) = self.straddled else { return program };
        let (types, function) = (self.types, self.begin_function());
        self.op(Op::FunctionCall, types.void, &[program]);
        let halves = [Argument::Low, Argument::High].map(|half| self.load_argument(half(Pointer::FaultWord)));
        let (address, code) = (self.pack(halves), self.u32(FaultKind::Straddle as u32));
        let straddled = self.op(Op::Load, types.bool, &[variable]);
        self.when(Some(straddled), |e| e.store_to(address, code, Element::WORD, Caching::Coherent));
        self.end_function();
        function
    }
}
