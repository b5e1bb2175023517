//! Loads, stores and atomics.

use rspirv::spirv::{Capability, Op, Scope};
use smallvec::SmallVec;

use super::arrays::Cell;
use super::buffers::{Checks, Element};
use super::coherence::Caching;
use super::{Emitter, Id};
use crate::ir::{Atomic, Memory, Space, Type, Value, Width};
use crate::passes::Layout;
use crate::quirks::Quirks;
use crate::{Error, Result};

impl Emitter<'_> {
    pub(super) fn load(&mut self, value: Value, memory: Memory) -> Id {
        let mask = self.condition(self.function.args(value)[1]);
        let loaded = self.load_checked(value, memory, Checks::Needed(mask));
        // Memory that changes could give the invocations of one wave different copies of a scalar.
        if self.plan.layout == Layout::Subgroup
            && self.function.is_uniform(value)
            && self.load_caching(memory) != Caching::Cached
        {
            let ty = self.type_of(self.function.ty(value));
            return self.group_op(Capability::GroupNonUniformBallot, Op::GroupNonUniformBroadcastFirst, ty, &[loaded]);
        }
        loaded
    }

    pub(super) fn load_checked(&mut self, value: Value, memory: Memory, checks: Checks) -> Id {
        let (word, address) = (self.types.u32, self.function.args(value)[0]);
        let pieces = self.load_pieces(memory, address);
        let mut parts = SmallVec::<[Id; 4]>::new();
        if self.array_element(memory.space).is_some() {
            for (skip, element) in pieces {
                let cell = self.cell(memory.space, address, skip, checks.mask());
                parts.push(self.load_cell(memory, address, cell, element));
            }
        } else {
            let reach = self.reach(memory.space, address, memory.width.bytes(), checks, false);
            for (skip, element) in pieces {
                let place = self.place_within(reach, skip, element);
                let loaded = self.load_from(place, element, self.load_caching(memory));
                parts.push(match element.bytes() {
                    ..4 => self.op(Op::UConvert, word, &[loaded]),
                    bytes if bytes > memory.width.bytes() => {
                        let three = self.type_of(Type::Words(3));
                        self.op(Op::VectorShuffle, three, &[loaded, loaded, 0, 1, 2])
                    }
                    _ => loaded,
                });
            }
        }
        let loaded = self.gather(&parts, memory.width.bytes());
        let has_helpers =
            self.has(Quirks::HELPERS_LOAD_ZERO) && matches!(self.plan.layout, Layout::Quad | Layout::WaveInQuad);
        if has_helpers && self.function.is_uniform(value) {
            self.share_with_helpers(loaded, memory.width)
        } else {
            loaded
        }
    }

    /// A zero that is loaded for a quad's helper would spoil derivatives along every edge.
    fn share_with_helpers(&mut self, loaded: Id, width: Width) -> Id {
        let (word, count) = (self.types.u32, width.bytes().div_ceil(4));
        let dword = |index| {
            let own = if count == 1 { loaded } else { self.op(Op::CompositeExtract, word, &[loaded, index]) };
            self.or_among(own, 4)
        };
        let dwords: SmallVec<[Id; 4]> = (0..count).map(dword).collect();
        self.gather(&dwords, width.bytes())
    }

    pub(super) fn store(&mut self, memory: Memory, args: &[Value]) {
        let mask = self.condition(args[1]);
        let dwords: SmallVec<[Id; 4]> = args[2..].iter().map(|&data| self.bits(data)).collect();
        let is_array = self.array_element(memory.space).is_some();
        let bytes = memory.width.bytes();
        let reach = (!is_array).then(|| self.reach(memory.space, args[0], bytes, Checks::Needed(mask), true));
        let caching = self.store_caching(memory);
        for (skip, element) in self.pieces(memory, args[0]) {
            let dwords = &dwords[skip as usize / 4..][..element.bytes().div_ceil(4) as usize];
            let mut data = self.gather(dwords, element.bytes());
            let Some(reach) = reach else {
                let cell = self.cell(memory.space, args[0], skip, mask);
                self.store_cell(memory, args[0], cell, data);
                continue;
            };
            if element.bytes() < 4 {
                let narrow = self.element_type(element);
                data = self.op(Op::UConvert, narrow, &[data]);
            }
            let place = self.place_within(reach, skip, element);
            self.when(place.valid, |e| e.store_to(place.address, data, element, caching));
        }
    }

    pub(super) fn atomic(&mut self, space: Space, op: Atomic, args: &[Value]) -> Result<Id> {
        let (ty, mask) = (self.function.ty(args[2]), self.condition(args[1]));
        let element = if ty == Type::B64 { Element::LONG } else { Element::WORD };
        let is_array = self.array_element(space).is_some();
        if space == Space::Scratch {
            return Err(Error::unsupported("an atomic operation on scratch memory"));
        }
        if ty == Type::B64 && !self.options.capabilities.buffer_atomics_64 {
            return Err(Error::unsupported("a 64-bit atomic on a host without shaderBufferInt64Atomics"));
        }
        if ty == Type::B64 {
            self.capability(Capability::Int64Atomics);
        }
        let (cell, scope) = if is_array {
            (self.cell(space, args[0], 0, mask), Scope::Workgroup)
        } else {
            let reach = self.reach(space, args[0], element.bytes(), Checks::Needed(mask), true);
            let place = self.place_within(reach, 0, element);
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

    /// The pieces of a load. Three aligned dwords are loaded as four, since the fourth is then in bounds too.
    pub(super) fn load_pieces(&self, memory: Memory, address: Value) -> SmallVec<[(u32, Element); 4]> {
        let widens = memory.width == Width::Dwords(3) && !self.has(Quirks::SERIAL_ACCESSES);
        let wide = widens.then(|| self.pieces(Memory { width: Width::Dwords(4), ..memory }, address));
        wide.filter(|pieces| pieces.len() == 1).unwrap_or_else(|| self.pieces(memory, address))
    }

    /// The host accesses that make up one of the guest's: how far into it each starts, and what it moves.
    fn pieces(&self, memory: Memory, address: Value) -> SmallVec<[(u32, Element); 4]> {
        let Width::Dwords(count) = memory.width else {
            return [(0, Element::Integer(memory.width.bytes()))].into_iter().collect();
        };
        let atomic = (self.load_caching(memory) == Caching::Atomic).then_some(Element::WORD);
        let element = self.array_element(memory.space).or(atomic).map(Element::bytes);
        let widest = (element.unwrap_or_else(|| self.alignment(memory.space, address)) / 4).max(1);
        let (mut pieces, mut done) = (SmallVec::new(), 0);
        while done < u32::from(count) {
            let dwords = widest.min(1 << (u32::from(count) - done).ilog2());
            pieces.push((4 * done, if dwords == 1 { Element::WORD } else { Element::Vector(dwords) }));
            done += dwords;
        }
        pieces
    }

    /// Joins dwords and vectors into one result of `bytes`.
    fn gather(&mut self, parts: &[Id], bytes: u32) -> Id {
        if let [only] = parts {
            return *only;
        }
        let ty = self.type_of(Type::Words(bytes as u8 / 4));
        self.op(Op::CompositeConstruct, ty, parts)
    }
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
