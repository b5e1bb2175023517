//! Loads, stores and atomics.

use rspirv::spirv::{Capability, Op, Scope};
use smallvec::{SmallVec, smallvec};

use super::arrays::Cell;
use super::buffers::{Checks, Element};
use super::coherence::Caching;
use super::emitter::Emitter;
use super::module::Id;
use crate::error::{Error, Result};
use crate::ir::{Atomic, Memory, Space, Type, Value, Width};
use crate::passes::Layout;
use crate::quirks::Quirks;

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
        let address = self.function.args(value)[0];
        let is_misaligned = if matches!(checks, Checks::Made) { None } else { self.is_misaligned(memory, address) };
        let loaded = match is_misaligned {
            Some(is_misaligned) => {
                let ty = self.type_of(self.function.ty(value));
                let by_bytes = |e: &mut Self| {
                    let dwords = e.load_bytes(memory, address, checks.mask());
                    smallvec![e.gather(&dwords, memory.width.bytes())]
                };
                self.either(is_misaligned, &[ty], by_bytes, |e| smallvec![e.load_whole(memory, address, checks)])[0]
            }
            None => self.load_whole(memory, address, checks),
        };
        let has_helpers =
            self.has(Quirks::HELPERS_LOAD_ZERO) && matches!(self.plan.layout, Layout::Quad | Layout::WaveInQuad);
        if has_helpers && self.function.is_uniform(value) {
            self.share_with_helpers(loaded, memory.width)
        } else {
            loaded
        }
    }

    /// The size of an access, and what its address is rounded down to.
    fn extent(&self, memory: Memory) -> [u32; 2] {
        [memory.width.bytes(), if self.ignores_alignment(memory) { 1 } else { memory.width.unit() }]
    }

    fn load_whole(&mut self, memory: Memory, address: Value, checks: Checks) -> Id {
        if memory.width == Width::Probe {
            let start = self.reach(memory.space, address, [1, 1], checks, false);
            let (word, one, zero) = (self.types.u32, self.u32(1), self.u32(0));
            let is_mapped = self.place_within(start, 0, Element::Integer(1)).valid;
            return is_mapped.map_or(one, |is_mapped| self.op(Op::Select, word, &[is_mapped, one, zero]));
        }
        let word = self.types.u32;
        let pieces = self.load_pieces(memory, address);
        let mut parts = SmallVec::<[Id; 4]>::new();
        if self.array_element(memory.space).is_some() {
            for (skip, element) in pieces {
                let cell = self.cell(memory.space, address, skip, element, checks.mask());
                parts.push(self.load_cell(memory.space, cell, element));
            }
        } else {
            let reach = self.reach(memory.space, address, self.extent(memory), checks, false);
            for (skip, element) in pieces {
                let place = self.place_of_piece(memory, reach, skip, element);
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
        self.gather(&parts, memory.width.bytes())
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
        let Some(is_misaligned) = self.is_misaligned(memory, args[0]) else {
            return self.store_whole(memory, args[0], mask, &dwords);
        };
        let by_bytes = |e: &mut Self| {
            e.store_bytes(memory, args[0], mask, &dwords);
            SmallVec::new()
        };
        self.either(is_misaligned, &[], by_bytes, |e| {
            e.store_whole(memory, args[0], mask, &dwords);
            SmallVec::new()
        });
    }

    fn store_whole(&mut self, memory: Memory, address: Value, mask: Option<Id>, dwords: &[Id]) {
        let is_array = self.array_element(memory.space).is_some();
        let reach =
            (!is_array).then(|| self.reach(memory.space, address, self.extent(memory), Checks::Needed(mask), true));
        let caching = self.store_caching(memory);
        for (skip, element) in self.pieces(memory, address) {
            let dwords = &dwords[skip as usize / 4..][..element.bytes().div_ceil(4) as usize];
            let mut data = self.gather(dwords, element.bytes());
            let Some(reach) = reach else {
                let cell = self.cell(memory.space, address, skip, element, mask);
                self.store_cell(memory.space, cell, element, data);
                continue;
            };
            if element.bytes() < 4 {
                let narrow = self.element_type(element);
                data = self.op(Op::UConvert, narrow, &[data]);
            }
            let place = self.place_of_piece(memory, reach, skip, element);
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
            (self.cell(space, args[0], 0, element, mask), Scope::Workgroup)
        } else {
            let reach = self.reach(space, args[0], [element.bytes(), 4], Checks::Needed(mask), true);
            let place = self.place_within(reach, 0, element);
            (Cell { pointer: self.pointer_to(place.address, element), valid: place.valid, shift: None }, Scope::Device)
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
