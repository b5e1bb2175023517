//! Folding for lane masks: keeps them as Bools, although scalar registers hold them as integers.

use super::stage::{self, StageOp};
use super::{Alu, Builder, Function, Input, Lanes, Op, Type, Value, WaveSize};

/// How far into its operands a question about a mask looks.
const REACH: u8 = 4;

impl Function {
    /// A value that equals `value` in the lanes where `mask` is true.
    #[inline(always)]
    pub fn assuming(&self, mask: Value, mut value: Value) -> Value {
        for _ in 0..REACH {
            match self.operands_of(value, Alu::Select) {
                Some([condition, a, _]) if self.implies(mask, condition) => value = a,
                Some([condition, _, b]) if self.excludes(mask, condition, REACH) => value = b,
                _ => break,
            }
        }
        value
    }

    /// Whether `b` is known to be true in every lane where `a` is.
    #[inline(always)]
    pub fn implies(&self, a: Value, b: Value) -> bool {
        self.implies_within(a, b, REACH)
    }

    #[inline(always)]
    fn samples(&self, mask: Value) -> u64 {
        self.instructions[mask.index()].samples
    }

    #[inline(always)]
    fn implies_within(&self, a: Value, b: Value, reach: u8) -> bool {
        a == b || reach > 0 && self.samples(a) & !self.samples(b) == 0 && self.prove_implication(a, b, reach - 1)
    }

    fn prove_implication(&self, a: Value, b: Value, reach: u8) -> bool {
        let holds = |a, b| self.implies_within(a, b, reach);
        match (self.op(a), self.args(a), self.op(b), self.args(b)) {
            (Op::Alu(Alu::And), &[x, y], ..) if holds(x, b) || holds(y, b) => true,
            (Op::Alu(Alu::Or), &[x, y], ..) => holds(x, b) && holds(y, b),
            (.., Op::Alu(Alu::And), &[x, y]) => holds(a, x) && holds(a, y),
            (.., Op::Alu(Alu::Or), &[x, y]) => holds(a, x) || holds(a, y),
            (.., Op::Lanes(Lanes::QuadAny), &[x]) => holds(a, x),
            _ => false,
        }
    }

    /// Whether `a` and `b` are never true in the same lane.
    #[inline(always)]
    fn excludes(&self, a: Value, b: Value, reach: u8) -> bool {
        reach > 0 && self.samples(a) & self.samples(b) == 0 && self.prove_exclusion(a, b, reach - 1)
    }

    fn prove_exclusion(&self, a: Value, b: Value, reach: u8) -> bool {
        match (self.op(a), self.args(a), self.op(b), self.args(b)) {
            (Op::Alu(Alu::Not), &[x], ..) if self.implies_within(b, x, 1) => true,
            (.., Op::Alu(Alu::Not), &[x]) if self.implies_within(a, x, 1) => true,
            (Op::Alu(Alu::And), &[x, y], ..) => self.excludes(b, x, reach) || self.excludes(b, y, reach),
            (.., Op::Alu(Alu::And), &[x, y]) => self.excludes(a, x, reach) || self.excludes(a, y, reach),
            _ => false,
        }
    }

    /// The lane, its data and the other lanes' data, if `value` is a write to one known lane.
    pub(crate) fn written_lane(&self, value: Value) -> Option<(u32, Value, Value)> {
        let [condition, data, rest] = self.operands_of(value, Alu::Select)?;
        let [id, lane] = self.operands_of(condition, Alu::Eq)?;
        (self.op(id) == Op::Input(Input::LaneId)).then_some((self.constant(lane)? as u32, data, rest))
    }

    /// The other operand of `both`, if it is the conjunction of `a` with something.
    fn conjunct(&self, both: Value, a: Value) -> Option<Value> {
        let [x, y] = self.operands_of(both, Alu::And)?;
        if x == a { Some(y) } else { (y == a).then_some(x) }
    }

    #[inline(always)]
    fn are_opposite(&self, a: Value, b: Value) -> bool {
        self.samples(a) == !self.samples(b)
            && (self.operands_of(a, Alu::Not) == Some([b]) || self.operands_of(b, Alu::Not) == Some([a]))
    }
}

impl Builder {
    /// And, Or or Xor of two Bools, of which only `b` may be constant.
    pub(super) fn fold_logic(&mut self, op: Alu, a: Value, b: Value) -> Option<Value> {
        match (op, self.constant(b)) {
            (Alu::And, Some(0)) | (Alu::Or, Some(1)) => Some(b),
            (Alu::Xor, Some(1)) => Some(self.not(a)),
            (_, Some(_)) => Some(a),
            (_, None) => self.fold_ordered_logic(op, a, b).or_else(|| self.fold_ordered_logic(op, b, a)),
        }
    }

    /// The shapes that saving, inverting and restoring EXEC make.
    #[inline(always)]
    fn fold_ordered_logic(&mut self, op: Alu, a: Value, b: Value) -> Option<Value> {
        if self.are_opposite(a, b) {
            return Some(self.bool(op != Alu::And));
        }
        match op {
            Alu::And if self.implies(a, b) => Some(a),
            Alu::And => {
                let [inverted] = self.operands_of(b, Alu::Not)?;
                if self.implies(a, inverted) {
                    return Some(self.bool(false));
                }
                let rest = self.conjunct(inverted, a)?;
                let rest = self.not(rest);
                Some(self.and(a, rest))
            }
            Alu::Or if self.implies(a, b) => Some(b),
            Alu::Or => {
                let [x, y] = self.operands_of(a, Alu::And)?;
                let splits =
                    |common, side| self.conjunct(b, common).is_some_and(|other| self.are_opposite(side, other));
                if splits(x, y) { Some(x) } else { splits(y, x).then_some(y) }
            }
            _ if self.implies(a, b) => {
                let outside = self.not(a);
                Some(self.and(b, outside))
            }
            _ => None,
        }
    }

    /// Does bitwise logic or a comparison lane by lane, if one operand is a ballot and both are scalars.
    #[inline(always)]
    pub(super) fn fold_ballots(&mut self, op: Alu, args: &[Value]) -> Option<Value> {
        let applies = args.iter().any(|&arg| matches!(self.op(arg), Op::Lanes(Lanes::Ballot)))
            && args.iter().all(|&arg| self.is_uniform(arg));
        applies.then(|| self.lane_by_lane(op, args))
    }

    #[inline(never)]
    fn lane_by_lane(&mut self, op: Alu, args: &[Value]) -> Value {
        let a = self.lane_bit(args[0]);
        let b = args.get(1).map(|&b| self.lane_bit(b));
        match b {
            Some(b) if op == Alu::Eq => {
                let differs = self.xor(a, b);
                let any = self.any(differs);
                self.not(any)
            }
            _ => {
                let mask = b.map_or_else(|| [a, a], |b| [a, b]);
                let mask = self.alu(op, &mask[..args.len()]);
                self.ballot(mask)
            }
        }
    }

    /// The lane's id, as both halves of a count of all the lanes below it.
    #[inline(always)]
    pub(super) fn fold_lane_count(&mut self, a: Value, b: Value) -> Option<Value> {
        let counts_all = |value, high| {
            self.operands_of(value, Lanes::CountBelow { high })
                .is_some_and(|[bits]| self.constant(bits) == Some(u32::MAX.into()))
        };
        (matches!(self.op(a), Op::Lanes(_))
            && [false, true].iter().any(|&high| counts_all(a, high) && counts_all(b, !high)))
        .then(|| self.input(Input::LaneId))
    }

    pub(super) fn fold_lanes(&mut self, op: Lanes, ty: Type, args: &[Value]) -> Option<Value> {
        let a = args[0];
        match op {
            Lanes::Bit => self.fold_bit(a),
            Lanes::CountBelow { high } => match (self.constant(a), self.wave()) {
                (Some(0), _) => Some(a),
                (_, WaveSize::Wave32) if high => Some(self.u32(0)),
                (Some(0xffff_ffff), WaveSize::Wave32) => Some(self.input(Input::LaneId)),
                _ => None,
            },
            Lanes::Ballot if self.is_uniform(a) => {
                let (all, none) = (self.bits(ty, u64::MAX), self.bits(ty, 0));
                Some(self.select(a, all, none))
            }
            _ if self.is_uniform(a) => Some(a),
            Lanes::Ballot => self.operands_of(a, Lanes::Bit).map(|[bits]| bits),
            Lanes::Any | Lanes::QuadAny => self.fold_any(op, a),
            Lanes::Read => self.fold_read(a, self.constant(args[1])? as u32 % self.wave().lanes()),
            Lanes::Shuffle if self.is_uniform(args[1]) => Some(self.lanes(Lanes::Read, args)),
            Lanes::Shuffle if self.op(args[1]) == Op::Input(Input::LaneId) => Some(a),
            Lanes::QuadSwizzle(0b11_10_01_00) => Some(a),
            _ => None,
        }
    }

    fn fold_any(&mut self, op: Lanes, mask: Value) -> Option<Value> {
        match (self.op(mask), self.args(mask)) {
            (Op::Lanes(Lanes::QuadAny), &[inner]) => Some(self.lanes(op, &[inner])),
            // The hardware starts no quad without a pixel.
            (Op::Alu(Alu::Not), &[helper]) if self.op(helper) == Op::Stage(StageOp::Input(stage::Input::Helper)) => {
                Some(self.bool(true))
            }
            (Op::Alu(Alu::And), &[a, b]) if self.is_uniform(a) || self.is_uniform(b) => {
                let (a, b) = (self.lanes(op, &[a]), self.lanes(op, &[b]));
                Some(self.and(a, b))
            }
            _ => None,
        }
    }

    fn fold_bit(&mut self, bits: Value) -> Option<Value> {
        match (self.op(bits), self.args(bits)) {
            (Op::Const(0), _) => Some(self.bool(false)),
            (Op::Const(constant), _) if constant == self.ty(bits).ones() => Some(self.bool(true)),
            (Op::Lanes(Lanes::Ballot), &[mask]) => Some(mask),
            (Op::Alu(Alu::Not), &[a]) => {
                let a = self.lane_bit(a);
                Some(self.not(a))
            }
            (Op::Alu(op @ (Alu::And | Alu::Or | Alu::Xor)), &[a, b]) => {
                let (a, b) = (self.lane_bit(a), self.lane_bit(b));
                Some(self.alu(op, &[a, b]))
            }
            (Op::Alu(Alu::Select), &[condition, a, b]) => {
                let (a, b) = (self.lane_bit(a), self.lane_bit(b));
                Some(self.select(condition, a, b))
            }
            _ => None,
        }
    }

    /// Looks through the writes to single lanes by which compilers spill scalar registers.
    fn fold_read(&mut self, mut value: Value, lane: u32) -> Option<Value> {
        let start = value;
        for _ in 0..2 * self.wave().lanes() {
            match self.written_lane(value) {
                Some((written, data, _)) if written == lane => {
                    value = data;
                    break;
                }
                Some((_, _, rest)) => value = rest,
                None => break,
            }
        }
        (value != start).then(|| {
            let lane = self.u32(lane);
            self.lanes(Lanes::Read, &[value, lane])
        })
    }
}
