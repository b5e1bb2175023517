//! Finds simpler forms of an operation as it is made.

use super::image::ImageOp;
use super::{Alu, Builder, Float, FloatOp, Op, Type, Value};
use crate::eval;

/// How deeply one simplification may lead to others. It bounds both time and stack.
const MAX_DEPTH: u8 = 8;

/// Whether an operation's first two operands may change places.
pub(super) fn commutes(op: Alu) -> bool {
    use Alu::*;
    matches!(op, Add | Mul | MulHiU | MulHiS | And | Or | Xor | UMin | UMax | SMin | SMax | Eq)
}

impl Builder {
    /// What `fold` finds, unless it is too deep inside other simplifications.
    #[inline(always)]
    pub(super) fn folding(&mut self, fold: impl FnOnce(&mut Self) -> Option<Value>) -> Option<Value> {
        if self.fold_depth >= MAX_DEPTH {
            return None;
        }
        self.fold_depth += 1;
        let folded = fold(self);
        self.fold_depth -= 1;
        folded
    }

    /// A value that equals `op` on `args` and is simpler, if one is known. `op` is not arithmetic.
    #[inline(always)]
    pub(super) fn fold(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        match op {
            Op::Lanes(op) => self.fold_lanes(op, ty, args),
            Op::Extract(index) if self.op(args[0]) == Op::Image(ImageOp::Bundle) => {
                self.args(args[0]).get(usize::from(index)).copied()
            }
            Op::Extract(_) => self.constant(args[0]).map(|_| self.u32(0)),
            // A constant stands for a result of any type that no lane gets.
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) if self.constant(args[1]) == Some(0) => Some(self.nothing(ty)),
            Op::Fault(_) if self.constant(args[0]) == Some(0) => Some(args[0]),
            _ => None,
        }
    }

    fn nothing(&mut self, ty: Type) -> Value {
        if ty == Type::B64 { self.u64(0) } else { self.u32(0) }
    }

    #[inline(always)]
    pub(super) fn fold_alu(&mut self, op: Alu, ty: Type, args: &[Value]) -> Option<Value> {
        if args.iter().all(|&arg| self.constant(arg).is_some()) {
            let bits = std::array::from_fn(|index| args.get(index).and_then(|&arg| self.constant(arg)).unwrap_or(0));
            return Some(self.bits(ty, eval::alu(op, self.ty(args[0]), bits)));
        }
        match *args {
            [a] => self.fold_unary(op, a),
            [a, b] if commutes(op) && self.constant(a).is_some() => Some(self.alu(op, &[b, a])),
            [a, b] if ty == Type::Bool && matches!(op, Alu::And | Alu::Or | Alu::Xor) => self.fold_logic(op, a, b),
            [a, b] => match self.constant(b) {
                Some(constant) => self.fold_with_constant(op, a, constant),
                None => self.fold_binary(op, a, b),
            },
            [condition, a, b] if op == Alu::Select => self.fold_select(condition, a, b),
            _ => None,
        }
    }

    #[inline(always)]
    fn fold_unary(&mut self, op: Alu, a: Value) -> Option<Value> {
        let inner = self.args(a).first().copied();
        match (op, self.op(a)) {
            (Alu::Not, Op::Alu(Alu::Not)) | (Alu::Lo, Op::Alu(Alu::Pack)) => inner,
            (Alu::Hi, Op::Alu(Alu::Pack)) => Some(self.args(a)[1]),
            (Alu::Not, Op::Lanes(_)) => self.fold_ballots(op, &[a]),
            (Alu::Float(FloatOp::Neg, Float::F32 | Float::F32Flush | Float::F64), same) if same == op.into() => inner,
            // Nearly every pixel is packed like this for its export.
            (
                Alu::Convert { from: Float::F16, to: Float::F32 | Float::F32Flush },
                Op::Alu(Alu::Convert { to: Float::F16, .. }),
            ) => inner.filter(|&inner| self.op(inner) == Alu::CutToHalf.into()),
            _ => None,
        }
    }

    #[inline(always)]
    fn fold_binary(&mut self, op: Alu, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        match op {
            Alu::And | Alu::Or | Alu::UMin | Alu::UMax | Alu::SMin | Alu::SMax if a == b => Some(a),
            Alu::Sub | Alu::Xor if a == b => Some(self.bits(ty, 0)),
            Alu::Eq | Alu::ULt | Alu::SLt if a == b => Some(self.bool(op == Alu::Eq)),
            Alu::And | Alu::Or | Alu::Xor | Alu::Eq => self.fold_ballots(op, &[a, b]),
            Alu::Shl | Alu::Shr | Alu::Sar if self.constant(a) == Some(0) => Some(a),
            Alu::ULt if self.constant(a) == Some(0) => Some(self.nonzero(b)),
            Alu::Add => self.fold_lane_count(a, b),
            Alu::Pack => {
                let ([low], [high]) = (self.operands_of(a, Alu::Lo)?, self.operands_of(b, Alu::Hi)?);
                (low == high).then_some(low)
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn fold_with_constant(&mut self, op: Alu, a: Value, constant: u64) -> Option<Value> {
        let ty = self.ty(a);
        let ones = ty.ones();
        match (op, constant) {
            (Alu::Add | Alu::Sub | Alu::Or | Alu::Xor | Alu::Shl | Alu::Shr | Alu::Sar | Alu::UMax, 0)
            | (Alu::Mul | Alu::UDiv, 1) => return Some(a),
            (Alu::And | Alu::Mul | Alu::MulHiU | Alu::MulHiS | Alu::UMin, 0) => return Some(self.bits(ty, 0)),
            (Alu::ULt, 0) => return Some(self.bool(false)),
            (Alu::Or, _) if constant == ones => return Some(self.bits(ty, ones)),
            (Alu::Xor, _) if constant == ones => return Some(self.not(a)),
            (Alu::Mul, _) if constant.is_power_of_two() => return Some(self.shl_imm(a, constant.trailing_zeros())),
            (Alu::Sub, _) => {
                let negated = self.bits(ty, constant.wrapping_neg());
                return Some(self.add(a, negated));
            }
            (Alu::And | Alu::UMin | Alu::ULt | Alu::Shr | Alu::Eq, _) => {
                let possible = self.possible_bits(a);
                match op {
                    Alu::And if possible & !constant == 0 => return Some(a),
                    Alu::And if possible & constant == 0 => return Some(self.bits(ty, 0)),
                    Alu::UMin if possible <= constant => return Some(a),
                    Alu::ULt if possible < constant => return Some(self.bool(true)),
                    Alu::Eq if constant & !possible != 0 => return Some(self.bool(false)),
                    Alu::Shr if constant < 32 && possible >> constant == 0 => return Some(self.bits(ty, 0)),
                    _ => {}
                }
            }
            _ => {}
        }
        match (op, self.op(a)) {
            (Alu::And | Alu::Shr, Op::Alu(Alu::Or)) if ty == Type::B32 => {
                // One of two packed fields.
                let ([x, y], kept) =
                    (self.operands_of(a, Alu::Or)?, if op == Alu::And { constant } else { ones << (constant & 31) });
                let [_, field] =
                    [[x, y], [y, x]].into_iter().find(|&[other, _]| self.possible_bits(other) & kept == 0)?;
                let constant = self.u32(constant as u32);
                Some(self.alu(op, &[field, constant]))
            }
            (Alu::Shr, Op::Alu(Alu::Shl)) if ty == Type::B32 => {
                let [field, amount] = self.operands_of(a, Alu::Shl)?;
                let is_intact = constant < 32 && self.possible_bits(field) << constant <= ones;
                (is_intact && self.constant(amount) == Some(constant)).then_some(field)
            }
            (Alu::Add | Alu::And | Alu::Or | Alu::Xor | Alu::Mul, same) if same == op.into() => {
                let [inner, other] = self.operands_of(a, op)?;
                let both = eval::alu(op, ty, [self.constant(other)?, constant, 0]);
                let both = self.bits(ty, both);
                Some(self.alu(op, &[inner, both]))
            }
            (Alu::Eq, Op::Alu(Alu::Select)) => {
                let [condition, x, y] = self.operands_of(a, Alu::Select)?;
                let (x, y) = (self.constant(x)? == constant, self.constant(y)? == constant);
                let (x, y) = (self.bool(x), self.bool(y));
                Some(self.select(condition, x, y))
            }
            (Alu::And | Alu::Or | Alu::Xor | Alu::Eq, Op::Lanes(_)) => {
                let b = self.bits(ty, constant);
                self.fold_ballots(op, &[a, b])
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn fold_select(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        if let Some(truth) = self.constant(condition) {
            return Some(if truth != 0 { a } else { b });
        }
        if a == b {
            return Some(a);
        }
        if self.ty(a) == Type::Bool {
            let (guard, constant, other) = match (self.constant(a), self.constant(b)) {
                (Some(constant), _) => (condition, constant, b),
                (_, Some(constant)) => (self.not(condition), constant, a),
                _ => return None,
            };
            let guard = if constant != 0 { guard } else { self.not(guard) };
            return Some(self.alu(if constant != 0 { Alu::Or } else { Alu::And }, &[guard, other]));
        }
        let simpler_a = self.assuming(condition, a);
        let simpler_b = match self.operands_of(b, Alu::Select) {
            Some([inner, _, rest]) if self.implies(inner, condition) => rest,
            _ => b,
        };
        ((simpler_a, simpler_b) != (a, b)).then(|| self.select(condition, simpler_a, simpler_b))
    }
}
