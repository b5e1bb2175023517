//! LDS in a pixel program whose lanes pass data through it.
//!
//! A host's pixel has only memory of its own. That serves a program that spills a dword for each lane. For any other,
//! each pixel keeps a copy of the whole wave's LDS, and makes the stores and atomics of all four lanes of its quad.

use smallvec::SmallVec;

use super::copy::{Rewrite, copy};
use super::hazards;
use crate::ir::{Alu, Atomic, Builder, Function, Input, Lanes, Memory, Op, Space, Type, Value, Width};

pub(super) fn share_lds(function: Function) -> Function {
    let has = |is_wanted: fn(Op) -> bool| function.values().any(|value| is_wanted(function.op(value)));

    if !has(|op| matches!(op, Op::Store(Memory { space: Space::Lds, .. }) | Op::Atomic(Space::Lds, _))) {
        return function;
    }
    if has(|op| matches!(op, Op::Barrier | Op::Atomic(Space::Lds, _))) || hazards::in_one_wave(&function).in_lds {
        return copy(&function, &mut Replicated);
    }
    function
}

struct Replicated;

impl Rewrite for Replicated {
    fn value(&mut self, b: &mut Builder, _: Value, op: Op, args: &[Value], _: &[Value]) -> Option<Value> {
        let of_lane = |b: &mut Builder, lane| -> SmallVec<[Value; 6]> {
            args.iter().map(|&arg| from_quad_lane(b, arg, lane)).collect()
        };
        match op {
            Op::Store(memory) if memory.space == Space::Lds => {
                for lane in 0..4 {
                    let args = of_lane(b, lane);
                    b.store(memory, args[0], args[1], &args[2..]);
                }
                Some(args[1])
            }
            Op::Atomic(Space::Lds, op) => {
                let id = b.input(Input::LaneId);
                let (place, mut result) = (b.and_imm(id, 3), args[2]);
                for lane in 0..4 {
                    let args = of_lane(b, lane);
                    let (old, is_own) = (update(b, op, &args), b.eq_imm(place, lane.into()));
                    result = b.select(is_own, old, result);
                }
                Some(result)
            }
            _ => None,
        }
    }
}

/// What one lane of the quad has of a Bool, a B32 or a B64.
pub(super) fn from_quad_lane(b: &mut Builder, value: Value, lane: u8) -> Value {
    match b.ty(value) {
        Type::Bool => {
            let flag = b.flag(value);
            let flag = from_quad_lane(b, flag, lane);
            b.nonzero(flag)
        }
        Type::B64 => {
            let [low, high] = [b.lo(value), b.hi(value)].map(|half| from_quad_lane(b, half, lane));
            b.pack(low, high)
        }
        _ => b.lanes(Lanes::QuadSwizzle(0b01_01_01_01 * lane), &[value]),
    }
}

/// An atomic on memory that nothing else reaches. Gives the old value.
fn update(b: &mut Builder, op: Atomic, args: &[Value]) -> Value {
    let (address, mask, data) = (args[0], args[1], args[2]);
    let is_wide = b.ty(data) == Type::B64;
    let memory = Memory::new(Space::Lds, Width::Dwords(1 + u8::from(is_wide)));
    let mut old = b.load(memory, address, mask);
    if is_wide {
        let [low, high] = [0, 1].map(|half| b.extract(old, half));
        old = b.pack(low, high);
    }
    let new = match op.arithmetic() {
        Some(op) => b.alu(op, &[old, data]),
        None if op == Atomic::Swap => data,
        None => {
            let matches = b.eq(old, args[3]);
            b.alu(Alu::Select, &[matches, data, old])
        }
    };
    let dwords = if is_wide { vec![b.lo(new), b.hi(new)] } else { vec![new] };
    b.store(memory, address, mask, &dwords);
    old
}
