//! Exchange between lanes, among the invocations that share a wave.

use rspirv::spirv::{Capability, GlslStd450Op as Glsl, Op, Scope};
use smallvec::SmallVec;

use super::emitter::Emitter;
use super::module::Id;
use crate::error::{Error, Result};
use crate::eval;
use crate::ir::{self, Function, Input, Lanes, Type, Value};
use crate::passes::Layout;
use crate::quirks::Quirks;

impl Emitter<'_> {
    pub(super) fn lanes(&mut self, op: Lanes, args: &[Value]) -> Result<Id> {
        let (types, a) = (self.types, args[0]);
        Ok(match op {
            Lanes::Bit => self.own_bit(a),
            Lanes::CountBelow { high } => self.count_below(a, high),
            _ if self.plan.layout == Layout::Alone => {
                return Err(Error::unsupported("exchange between lanes in a host vertex shader"));
            }
            Lanes::Ballot => {
                let halves = self.ballot(a);
                if self.lane_count() == 64 { self.pack(halves) } else { halves[0] }
            }
            Lanes::Any => {
                let lanes: SmallVec<[Id; 16]> = (0..self.copies(a)).map(|slot| self.bits_in(a, slot)).collect();
                let any =
                    lanes[1..].iter().fold(lanes[0], |any, &lane| self.op(Op::LogicalOr, types.bool, &[any, lane]));
                if self.has_spare_invocations() {
                    let [lanes, _] = self.subgroup_ballot(any);
                    self.with_constant(Op::INotEqual, lanes, 0)
                } else if self.has_fast_votes() {
                    self.group_op(Capability::GroupNonUniformVote, Op::GroupNonUniformAny, types.bool, &[any])
                } else {
                    self.any_among(any, self.width())
                }
            }
            Lanes::QuadAny => {
                let mask = self.bits(a);
                self.any_among(mask, 4)
            }
            Lanes::Read | Lanes::Shuffle => {
                let (lane, sources) = (self.bits(args[1]), self.source_slots(args[1]));
                self.fetch(a, lane, sources, op == Lanes::Read)
            }
            Lanes::ReadFirst => {
                let lane = self.first_lane(args[1]);
                self.fetch(a, lane, u32::MAX, true)
            }
            Lanes::QuadSwizzle(pattern) => {
                let word = self.bits(a);
                self.quad_swizzle(word, pattern)
            }
        })
    }

    pub(super) fn group_op(&mut self, capability: Capability, op: Op, ty: Id, operands: &[Id]) -> Id {
        self.capability(Capability::GroupNonUniform);
        self.capability(capability);
        let operands: SmallVec<[Id; 3]> = [self.u32(Scope::Subgroup as u32)].iter().chain(operands).copied().collect();
        self.op(op, ty, &operands)
    }

    fn own_bit(&mut self, bits: Value) -> Id {
        let (word, lane, mut shifted) = (self.types.u32, self.lane_id(), self.bits(bits));
        let ty = self.type_of(self.function.ty(bits));
        shifted = self.op(Op::ShiftRightLogical, ty, &[shifted, lane]);
        if ty != word {
            shifted = self.op(Op::UConvert, word, &[shifted]);
        }
        let bit = self.with_constant(Op::BitwiseAnd, shifted, 1);
        self.with_constant(Op::INotEqual, bit, 0)
    }

    fn count_below(&mut self, bits: Value, high: bool) -> Id {
        let (word, lane, bits, ones) = (self.types.u32, self.lane_id(), self.bits(bits), self.u32(u32::MAX));
        let place = self.with_constant(Op::BitwiseAnd, lane, 31);
        let from_here = self.op(Op::ShiftLeftLogical, word, &[ones, place]);
        let (below, is_low) = (self.op(Op::Not, word, &[from_here]), self.with_constant(Op::ULessThan, lane, 32));
        let sides = if high { [self.u32(0), below] } else { [below, ones] };
        let counted = self.op(Op::Select, word, &[is_low, sides[0], sides[1]]);
        let counted = self.op(Op::BitwiseAnd, word, &[bits, counted]);
        self.op(Op::BitCount, word, &[counted])
    }

    /// A pixel's vote would leave helpers out, and some hosts' is slower than its shuffles.
    fn has_fast_votes(&self) -> bool {
        self.plan.layout == Layout::Subgroup && (!self.has(Quirks::SLOW_VOTES) || self.width() > 32)
    }

    /// The low and high 32 lanes of a mask.
    fn ballot(&mut self, mask: Value) -> [Id; 2] {
        let (word, width, zero) = (self.types.u32, self.width(), self.u32(0));
        let (mut halves, has_votes) = ([None; 2], self.has_fast_votes());
        for slot in 0..self.slots {
            let (own, shift) = (self.bits_in(mask, slot), slot * width % 32);
            let bits = if has_votes {
                let [low, high] = self.subgroup_ballot(own);
                if width == 64 {
                    return [low, high];
                }
                self.with_constant(Op::ShiftLeftLogical, low, shift)
            } else {
                let bit = self.u32(1 << shift);
                self.op(Op::Select, word, &[own, bit, zero])
            };
            let half = &mut halves[(slot * width / 32) as usize];
            *half = Some(half.map_or(bits, |others| self.op(Op::BitwiseOr, word, &[others, bits])));
        }
        halves.map(|half| match half {
            Some(bits) if !has_votes => {
                let invocation = self.invocation();
                let placed = self.op(Op::ShiftLeftLogical, word, &[bits, invocation]);
                self.or_among(placed, width)
            }
            _ => half.unwrap_or(zero),
        })
    }

    fn subgroup_ballot(&mut self, own: Id) -> [Id; 2] {
        let (word, words) = (self.types.u32, self.type_of(Type::Words(4)));
        let all = self.group_op(Capability::GroupNonUniformBallot, Op::GroupNonUniformBallot, words, &[own]);
        [0, 1].map(|half| self.op(Op::CompositeExtract, word, &[all, half]))
    }

    pub(super) fn any_among(&mut self, own: Id, invocations: u32) -> Id {
        let (word, zero, one) = (self.types.u32, self.u32(0), self.u32(1));
        let flag = self.op(Op::Select, word, &[own, one, zero]);
        let any = self.or_among(flag, invocations);
        self.with_constant(Op::INotEqual, any, 0)
    }

    /// The bits that are set in any of each aligned run of `invocations`.
    pub(super) fn or_among(&mut self, own: Id, invocations: u32) -> Id {
        let word = self.types.u32;
        (0..invocations.ilog2()).fold(own, |bits, step| {
            let other = if self.plan.layout == Layout::Subgroup {
                let invocation = self.invocation();
                let partner = self.with_constant(Op::BitwiseXor, invocation, 1 << step);
                self.shuffle(bits, partner)
            } else {
                self.quad_swizzle(bits, if step == 0 { Lanes::ACROSS } else { Lanes::DOWN })
            };
            self.op(Op::BitwiseOr, word, &[bits, other])
        })
    }

    fn quad_swizzle(&mut self, own: Id, pattern: u8) -> Id {
        let word = self.types.u32;
        if self.plan.layout != Layout::Subgroup {
            if let Some(direction) =
                [Lanes::ACROSS, Lanes::DOWN, Lanes::DIAGONAL].iter().position(|&swap| swap == pattern)
            {
                let direction = self.u32(direction as u32);
                return self.group_op(
                    Capability::GroupNonUniformQuad,
                    Op::GroupNonUniformQuadSwap,
                    word,
                    &[own, direction],
                );
            }
            if pattern == (pattern & 3) * 0b0101_0101 {
                return self.quad_broadcast(own, (pattern & 3).into());
            }
        }
        let (lane, pattern) = (self.lane_id(), self.u32(pattern.into()));
        let place = self.with_constant(Op::BitwiseAnd, lane, 3);
        let shift = self.with_constant(Op::ShiftLeftLogical, place, 1);
        let named = self.op(Op::ShiftRightLogical, word, &[pattern, shift]);
        let quad = self.width() - 4;
        let parts = [self.with_constant(Op::BitwiseAnd, lane, quad), self.with_constant(Op::BitwiseAnd, named, 3)];
        let invocation = self.op(Op::BitwiseOr, word, &parts);
        self.shuffle(own, invocation)
    }

    fn quad_broadcast(&mut self, own: Id, invocation: u32) -> Id {
        let (word, invocation) = (self.types.u32, self.u32(invocation));
        self.group_op(Capability::GroupNonUniformQuad, Op::GroupNonUniformQuadBroadcast, word, &[own, invocation])
    }

    /// What `own` is in one of the invocations that share the wave.
    fn shuffle(&mut self, own: Id, invocation: Id) -> Id {
        let word = self.types.u32;
        if self.plan.layout == Layout::Subgroup {
            return self.group_op(
                Capability::GroupNonUniformShuffle,
                Op::GroupNonUniformShuffle,
                word,
                &[own, invocation],
            );
        }
        let first = self.quad_broadcast(own, 0);
        (1..4).fold(first, |result, other| {
            let (is_it, its) = (self.with_constant(Op::IEqual, invocation, other), self.quad_broadcast(own, other));
            self.op(Op::Select, word, &[is_it, its, result])
        })
    }

    fn first_lane(&mut self, mask: Value) -> Id {
        let (word, zero) = (self.types.u32, self.u32(0));
        let [low, high] = self.ballot(mask).map(|half| self.glsl(Glsl::FindILsb, word, &[half]));
        let high = self.with_constant(Op::BitwiseOr, high, 32);
        let first = self.glsl(Glsl::UMin, word, &[low, high]);
        self.glsl(Glsl::SMax, word, &[first, zero])
    }

    /// `value` in the lane that `lane` names, which lies in one of the slots of the set `sources`.
    /// If every invocation names the same lane, the slot can be chosen before one exchange.
    fn fetch(&mut self, value: Value, lane: Id, sources: u32, is_uniform: bool) -> Id {
        let (word, width, slots) = (self.types.u32, self.width(), self.slots);
        let invocation = self.with_constant(Op::BitwiseAnd, lane, width - 1);
        let named = self.with_constant(Op::BitwiseAnd, lane, (slots - 1) * width);
        let mut result = None;
        for slot in (0..slots).filter(|slot| sources >> slot & 1 == 1) {
            let own = self.bits_in(value, slot);
            let candidate = if is_uniform { own } else { self.shuffle(own, invocation) };
            result = Some(result.map_or(candidate, |others| {
                let is_it = self.with_constant(Op::IEqual, named, slot * width);
                self.op(Op::Select, word, &[is_it, candidate, others])
            }));
        }
        let result = result.unwrap_or(lane);
        if is_uniform { self.shuffle(result, invocation) } else { result }
    }

    /// A bit for each slot that the lanes of the current slot may name with `lane`.
    fn source_slots(&self, lane: Value) -> u32 {
        let (width, slots) = (self.width(), self.slots);
        if slots == 1 {
            return 1;
        }
        let lanes = std::array::from_fn(|n| self.slot * width + n as u32 % width);
        let (known, bits) = known_bits(self.function, lane, &lanes, 8);
        let slot_bits = known & ((slots - 1) * width);
        let is_named = |slot: &u32| bits.iter().any(|bits| ((slot * width) ^ bits) & slot_bits == 0);
        (0..slots).filter(is_named).fold(0, |sources, slot| sources | 1 << slot)
    }
}

/// Which bits of a B32 are known in all of some lanes, and what they are in each.
fn known_bits(function: &Function, value: Value, lanes: &[u32; 32], reach: u8) -> (u32, [u32; 32]) {
    let zeros = !function.possible_bits(value) as u32;
    match (function.op(value), function.args(value)) {
        (ir::Op::Const(bits), _) => (u32::MAX, [bits as u32; 32]),
        (ir::Op::Input(Input::LaneId), _) => (u32::MAX, *lanes),
        (ir::Op::Alu(op), &[a, b]) if reach > 0 && function.ty(a) == Type::B32 => {
            let (known_a, a) = known_bits(function, a, lanes, reach - 1);
            let (known_b, b) = known_bits(function, b, lanes, reach - 1);
            let known = match op {
                ir::Alu::And | ir::Alu::Or | ir::Alu::Xor if known_a & known_b != 0 => known_a & known_b,
                _ if known_a & known_b == u32::MAX => u32::MAX,
                _ => return (zeros, [0; 32]),
            };
            let bits = std::array::from_fn(|n| eval::alu(op, Type::B32, [a[n].into(), b[n].into(), 0]) as u32 & known);
            (known | zeros, bits)
        }
        _ => (zeros, [0; 32]),
    }
}
