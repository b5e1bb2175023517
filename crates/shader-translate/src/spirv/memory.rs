//! Loads, stores, atomics and barriers.
//!
//! LDS and scratch are arrays of dwords. All other memory is reached by device address, and so is
//! LDS when the host's workgroup memory cannot hold it.

use rspirv::spirv::{Capability, GlslStd450Op as Glsl, MemorySemantics, Op, Scope, StorageClass};
use smallvec::SmallVec;

use super::buffers::Element;
use super::emitter::Hoisted;
use super::inputs::TICKET_BYTES;
use super::{Emitter, Id};
use crate::ir::{self, Atomic, Function, Memory, Space, Type, Value, Width};
use crate::passes::Layout;
use crate::{Capabilities, Config, Error, Result};

/// Whether LDS must live in device memory: it is too large, or has 64-bit atomics.
pub(super) fn lds_is_spilled(function: &Function, config: &Config, capabilities: &Capabilities) -> bool {
    let is_wide =
        |value| matches!(function.op(value), ir::Op::Atomic(Space::Lds, _)) && function.ty(value) == Type::B64;
    config.workgroup().is_some()
        && config.lds_bytes > 0
        && (config.lds_bytes + TICKET_BYTES > capabilities.workgroup_memory_bytes || function.values().any(is_wide))
}

/// A dword of an array, and the condition under which it may be used.
#[derive(Clone, Copy)]
struct Cell {
    pointer: Id,
    valid: Option<Id>,
}

impl Emitter<'_> {
    pub(super) fn load(&mut self, value: Value, memory: Memory, args: &[Value]) -> Id {
        let (word, mask) = (self.types.u32, self.condition(args[1]));
        let mut dwords = SmallVec::<[Id; 4]>::new();
        for (skip, element) in self.pieces(memory, args[0]) {
            if self.is_array(memory.space) {
                dwords.push(self.load_cell(memory, args[0], skip, mask));
                continue;
            }
            let place = self.place_of(memory.space, args[0], skip, element, mask, false);
            let loaded = self.load_from(place, element, is_coherent(memory));
            match element {
                Element::WORD => dwords.push(loaded),
                Element::Integer(_) => dwords.push(self.op(Op::UConvert, word, &[loaded])),
                Element::Vector(count) => {
                    dwords.extend((0..count).map(|i| self.op(Op::CompositeExtract, word, &[loaded, i])))
                }
            }
        }
        // Memory that changes could give the invocations of one wave different copies of a scalar.
        if self.plan.layout == Layout::Subgroup && self.function.is_uniform(value) && is_coherent(memory) {
            for dword in &mut dwords {
                *dword = self.group_op(
                    Capability::GroupNonUniformBallot,
                    Op::GroupNonUniformBroadcastFirst,
                    word,
                    &[*dword],
                );
            }
        }
        self.gather(&dwords)
    }

    pub(super) fn store(&mut self, memory: Memory, args: &[Value]) {
        let mask = self.condition(args[1]);
        let dwords: SmallVec<[Id; 4]> = args[2..].iter().map(|&data| self.bits(data)).collect();
        for (skip, element) in self.pieces(memory, args[0]) {
            let dwords = &dwords[skip as usize / 4..][..element.bytes().div_ceil(4) as usize];
            if self.is_array(memory.space) {
                self.store_cell(memory, args[0], skip, mask, dwords[0]);
                continue;
            }
            let (place, mut data) =
                (self.place_of(memory.space, args[0], skip, element, mask, true), self.gather(dwords));
            if element.bytes() < 4 {
                let narrow = self.element_type(element);
                data = self.op(Op::UConvert, narrow, &[data]);
            }
            // Only a store that another wave waits for has to go out before the next barrier or fence.
            let is_urgent = memory.space == Space::Lds || memory.coherent && self.plan.layout == Layout::Subgroup;
            self.when(place.valid, |e| e.store_to(place.address, data, element, is_urgent));
        }
    }

    pub(super) fn atomic(&mut self, space: Space, op: Atomic, args: &[Value]) -> Result<Id> {
        let (ty, mask) = (self.function.ty(args[2]), self.condition(args[1]));
        let element = if ty == Type::B64 { Element::LONG } else { Element::WORD };
        if space == Space::Scratch
            || ty == Type::B64 && (self.is_array(space) || !self.options.capabilities.buffer_atomics_64)
        {
            return Err(Error::unsupported("an atomic operation of a size or in a place where the host has none"));
        }
        if ty == Type::B64 {
            self.capability(Capability::Int64Atomics);
        }
        let (cell, scope) = if self.is_array(space) {
            (self.cell(space, args[0], 0, mask), Scope::Workgroup)
        } else {
            let place = self.place_of(space, args[0], 0, element, mask, true);
            (Cell { pointer: self.pointer_to(place.address, element), valid: place.valid }, Scope::Device)
        };
        let mut operands = SmallVec::<[Id; 6]>::from_slice(&[cell.pointer, self.u32(scope as u32), self.u32(0)]);
        if op == Atomic::CompareSwap {
            operands.push(self.u32(0));
        }
        operands.extend(args[2..].iter().map(|&operand| self.bits(operand)));
        let ty = self.type_of(ty);
        Ok(self.or_zero(cell.valid, ty, |e| e.op(atomic_opcode(op), ty, &operands)))
    }

    /// A workgroup's barrier if it `waits`, and otherwise a fence.
    pub(super) fn synchronise(&mut self, waits: bool) {
        let is_compute = self.config.workgroup().is_some();
        let mut semantics = MemorySemantics::ACQUIRE_RELEASE;
        semantics.set(MemorySemantics::WORKGROUP_MEMORY, is_compute);
        semantics.set(
            MemorySemantics::UNIFORM_MEMORY | MemorySemantics::IMAGE_MEMORY,
            !waits || self.lds_is_spilled || self.plan.barriers_order_stores,
        );
        let [device, workgroup, semantics] =
            [Scope::Device as u32, Scope::Workgroup as u32, semantics.bits()].map(|n| self.u32(n));
        if !waits {
            self.statement(Op::MemoryBarrier, &[device, semantics]);
        } else if is_compute {
            self.statement(Op::ControlBarrier, &[workgroup, workgroup, semantics]);
        }
    }

    /// Makes each lane of a wave see the others' earlier accesses. A software host's subgroup is one
    /// vector, which is always in step.
    pub(super) fn keep_in_step(&mut self, op: ir::Op) {
        let is_shared = match op {
            ir::Op::Load(memory) | ir::Op::Store(memory) => is_coherent(memory),
            _ => matches!(op, ir::Op::Atomic(..) | ir::Op::Fence),
        };
        if is_shared && !self.options.capabilities.software {
            let semantics =
                MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::UNIFORM_MEMORY | MemorySemantics::WORKGROUP_MEMORY;
            let [scope, semantics] = [Scope::Subgroup as u32, semantics.bits()].map(|n| self.u32(n));
            self.statement(Op::ControlBarrier, &[scope, scope, semantics]);
        }
    }

    fn is_array(&self, space: Space) -> bool {
        space == Space::Scratch || space == Space::Lds && !self.lds_is_spilled
    }

    /// The host accesses that make up one of the guest's: how far into it each starts, and what it moves.
    fn pieces(&self, memory: Memory, address: Value) -> SmallVec<[(u32, Element); 4]> {
        let Width::Dwords(count) = memory.width else {
            return [(0, Element::Integer(memory.width.bytes()))].into_iter().collect();
        };
        let widest = if self.is_array(memory.space) { 1 } else { (self.alignment(memory.space, address) / 4).max(1) };
        let (mut pieces, mut done) = (SmallVec::new(), 0);
        while done < u32::from(count) {
            let dwords = widest.min(1 << (u32::from(count) - done).ilog2());
            pieces.push((4 * done, if dwords == 1 { Element::WORD } else { Element::Vector(dwords) }));
            done += dwords;
        }
        pieces
    }

    fn gather(&mut self, dwords: &[Id]) -> Id {
        let ty = self.type_of(Type::Words(dwords.len() as u8));
        if let [only] = dwords { *only } else { self.op(Op::CompositeConstruct, ty, dwords) }
    }

    /// The dword that holds the byte at `address + skip`. The pointer is good even where it is not valid.
    fn cell(&mut self, space: Space, address: Value, skip: u32, mask: Option<Id>) -> Cell {
        let word = self.types.u32;
        let (bytes, class, name) = match space {
            Space::Lds if self.config.workgroup().is_some() => {
                (self.config.lds_bytes, StorageClass::Workgroup, Hoisted::Lds)
            }
            Space::Lds => (self.config.lds_bytes, StorageClass::Private, Hoisted::Lds),
            _ => (self.config.scratch_bytes, StorageClass::Private, Hoisted::Scratch(self.slot)),
        };
        let length = bytes / 4;
        let array = self.hoist(name, |e| {
            let ty = e.array(word, length.max(1));
            e.global(class, ty)
        });
        let offset = self.bits(address);
        let mut index = self.with_constant(Op::ShiftRightLogical, offset, 2);
        if skip != 0 {
            index = self.with_constant(Op::IAdd, index, skip / 4);
        }
        let mut valid = mask;
        if self.function.possible_bits(address) + u64::from(skip) >= u64::from(4 * length) {
            let (fits, last) = (self.with_constant(Op::ULessThan, index, length), self.u32(length.saturating_sub(1)));
            (valid, index) = (self.both(mask, Some(fits)), self.glsl(Glsl::UMin, word, &[index, last]));
        }
        let pointer = self.pointer(class, word);
        Cell { pointer: self.op(Op::AccessChain, pointer, &[array, index]), valid }
    }

    /// Where a byte or a short starts within its dword, and a mask of its width.
    fn part(&mut self, width: Width, address: Value) -> (Id, u32) {
        let offset = self.bits(address);
        let byte = self.with_constant(Op::BitwiseAnd, offset, 4 - width.bytes());
        (self.with_constant(Op::ShiftLeftLogical, byte, 3), (1 << (8 * width.bytes())) - 1)
    }

    fn load_cell(&mut self, memory: Memory, address: Value, skip: u32, mask: Option<Id>) -> Id {
        let (word, zero, cell) = (self.types.u32, self.u32(0), self.cell(memory.space, address, skip, mask));
        let mut loaded = self.op(Op::Load, word, &[cell.pointer]);
        if memory.width.bytes() < 4 {
            let (shift, bits) = self.part(memory.width, address);
            let shifted = self.op(Op::ShiftRightLogical, word, &[loaded, shift]);
            loaded = self.with_constant(Op::BitwiseAnd, shifted, bits);
        }
        cell.valid.map_or(loaded, |valid| self.op(Op::Select, word, &[valid, loaded, zero]))
    }

    fn store_cell(&mut self, memory: Memory, address: Value, skip: u32, mask: Option<Id>, data: Id) {
        let (word, cell) = (self.types.u32, self.cell(memory.space, address, skip, mask));
        if memory.width.bytes() >= 4 {
            return self.when(cell.valid, |e| e.statement(Op::Store, &[cell.pointer, data]));
        }
        let (shift, bits) = self.part(memory.width, address);
        let [bits, data] = [self.u32(bits), self.with_constant(Op::BitwiseAnd, data, bits)]
            .map(|low| self.op(Op::ShiftLeftLogical, word, &[low, shift]));
        let kept = self.op(Op::Not, word, &[bits]);
        self.when(cell.valid, |e| {
            if memory.space == Space::Lds && e.config.workgroup().is_some() {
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
}

fn is_coherent(memory: Memory) -> bool {
    memory.space == Space::Lds || memory.coherent && memory.space != Space::Scratch
}

pub(super) fn atomic_opcode(op: Atomic) -> Op {
    match op {
        Atomic::Swap => Op::AtomicExchange,
        Atomic::CompareSwap => Op::AtomicCompareExchange,
        Atomic::Add => Op::AtomicIAdd,
        Atomic::Sub => Op::AtomicISub,
        Atomic::SMin => Op::AtomicSMin,
        Atomic::UMin => Op::AtomicUMin,
        Atomic::SMax => Op::AtomicSMax,
        Atomic::UMax => Op::AtomicUMax,
        Atomic::And => Op::AtomicAnd,
        Atomic::Or => Op::AtomicOr,
        Atomic::Xor => Op::AtomicXor,
    }
}
