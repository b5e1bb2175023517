//! Interval arithmetic that wraps as the hardware's does.

use crate::eval;
use crate::ir::{Alu, Type};

/// The values from `start` up to `start + span`, modulo the width. So -1 to 1 is as tight as 0 to 2.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Interval {
    pub start: u64,
    pub span: u64,
}

/// An operation on intervals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Rule {
    /// What [`Rule::follows`] accepts.
    Alu(Alu),
    /// Either operand.
    Union,
    /// From 32 to 64 bits.
    SignExtend,
}

impl Interval {
    #[inline(always)]
    pub const fn exactly(value: u64) -> Self {
        Self { start: value, span: 0 }
    }

    #[inline(always)]
    pub const fn between(least: u64, most: u64) -> Self {
        Self { start: least, span: most - least }
    }

    #[inline(always)]
    pub const fn any(ty: Type) -> Self {
        Self { start: 0, span: ty.ones() }
    }

    /// Its least and greatest values, unsigned.
    #[inline(always)]
    pub fn bounds(self, ty: Type) -> (u64, u64) {
        if self.span <= ty.ones() - self.start { (self.start, self.start + self.span) } else { (0, ty.ones()) }
    }

    /// The same values with the sign bit flipped, which turns signed order into unsigned.
    fn biased(self, ty: Type) -> Self {
        Self { start: self.start ^ (ty.ones() / 2 + 1), ..self }
    }

    #[inline(always)]
    fn wrapped(start: u64, span: u64, ty: Type) -> Self {
        if span >= ty.ones() { Self::any(ty) } else { Self { start: start & ty.ones(), span } }
    }

    #[inline(always)]
    pub fn plus(self, other: Self, ty: Type) -> Self {
        Self::wrapped(self.start.wrapping_add(other.start), self.span.saturating_add(other.span), ty)
    }

    fn negated(self, ty: Type) -> Self {
        Self::wrapped(self.start.wrapping_add(self.span).wrapping_neg(), self.span, ty)
    }

    #[inline(always)]
    fn scaled(self, factor: u64, ty: Type) -> Self {
        let (interval, factor) =
            if factor > ty.ones() / 2 { (self.negated(ty), factor.wrapping_neg() & ty.ones()) } else { (self, factor) };
        Self::wrapped(interval.start.wrapping_mul(factor), interval.span.saturating_mul(factor), ty)
    }

    fn union(self, other: Self, ty: Type) -> Self {
        let from = |first: Self, second: Self| {
            let reach = (second.start.wrapping_sub(first.start) & ty.ones()).saturating_add(second.span);
            Self::wrapped(first.start, reach.max(first.span), ty)
        };
        std::cmp::min_by_key(from(self, other), from(other, self), |interval| interval.span)
    }
}

impl Rule {
    /// Whether an operation has a rule. Floats have none: the host may round them otherwise.
    pub fn follows(op: Alu) -> bool {
        use Alu::*;
        matches!(
            op,
            Add | Sub
                | Mul
                | MulHiU
                | MulHiS
                | UDiv
                | And
                | Or
                | Xor
                | Not
                | Shl
                | Shr
                | Sar
                | UMin
                | UMax
                | SMin
                | SMax
                | Pack
                | Lo
                | Hi
        )
    }

    /// Every value that the operation can give. `ty` is the type of `a`.
    #[inline(always)]
    pub fn apply(self, ty: Type, a: Interval, b: Interval) -> Interval {
        match self {
            Self::Alu(Alu::Add) => a.plus(b, ty),
            Self::Alu(Alu::Shl) if b.span == 0 => a.scaled(1 << (b.start & last_bit(ty)), ty),
            Self::Alu(Alu::Mul) if b.span == 0 => a.scaled(b.start, ty),
            Self::Alu(op) => general(op, ty, a, b),
            Self::Union => a.union(b, ty),
            Self::SignExtend => {
                let (least, most) = a.biased(ty).bounds(ty);
                Interval { start: least.wrapping_sub(1 << 31), span: most - least }
            }
        }
    }
}

fn last_bit(ty: Type) -> u64 {
    if ty == Type::B64 { 63 } else { 31 }
}

fn general(op: Alu, ty: Type, a: Interval, b: Interval) -> Interval {
    let exact = |x, y| eval::alu(op, ty, [x, y, 0]);
    if a.span | b.span == 0 {
        return Interval::exactly(exact(a.start, b.start));
    }
    let ((a0, a1), (b0, b1)) = (a.bounds(ty), b.bounds(ty));
    let rising = || Interval::between(exact(a0, b0), exact(a1, b1));
    let all_bits = || (u64::MAX >> (a1 | b1 | 1).leading_zeros()).min(a1.saturating_add(b1));
    match op {
        Alu::Sub => a.plus(b.negated(ty), ty),
        Alu::Not => a.negated(ty).plus(Interval::exactly(ty.ones()), ty),
        Alu::Mul if a.span == 0 => b.scaled(a.start, ty),
        Alu::Mul if a1.checked_mul(b1).is_some_and(|product| product <= ty.ones()) => rising(),
        Alu::MulHiS if (a1 | b1) >> 31 == 0 => rising(),
        Alu::MulHiU | Alu::UMin | Alu::UMax | Alu::Pack | Alu::Hi => rising(),
        Alu::UDiv if b0 != 0 => Interval::between(a0 / b1, a1 / b0),
        Alu::And if b.span == 0 && (b0 | b0.wrapping_sub(1)) & ty.ones() == ty.ones() => rising(),
        Alu::And => Interval::between(0, a1.min(b1)),
        Alu::Or => Interval::between(a0.max(b0), all_bits()),
        Alu::Xor => Interval::between(0, all_bits()),
        Alu::Shl if b1 <= last_bit(ty) && a1 <= ty.ones() >> b1 => rising(),
        Alu::Shr if b.span == 0 => rising(),
        Alu::Shr => Interval::between(0, a1),
        Alu::Sar if b.span == 0 => {
            let (least, most) = a.biased(ty).bounds(ty);
            let [least, most] = [least, most].map(|end| exact(Interval::exactly(end).biased(ty).start, b0));
            Interval::wrapped(least, most.wrapping_sub(least) & ty.ones(), ty)
        }
        Alu::SMin => general(Alu::UMin, ty, a.biased(ty), b.biased(ty)).biased(ty),
        Alu::SMax => general(Alu::UMax, ty, a.biased(ty), b.biased(ty)).biased(ty),
        Alu::Lo => Interval::wrapped(a.start, a.span, Type::B32),
        _ => Interval::any(ty),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Alu::*;

    fn edgy(rng: &mut fastrand::Rng, ty: Type) -> u64 {
        let near = [0, ty.ones(), ty.ones() / 2, rng.u64(..), 1 << rng.u32(..64)][rng.usize(..5)];
        near.wrapping_add_signed(rng.i64(-3..4) * i64::from(rng.bool())) & ty.ones()
    }

    fn interval_and_member(rng: &mut fastrand::Rng, ty: Type) -> (Interval, u64) {
        let span = [0, rng.u64(..40), edgy(rng, ty)][rng.usize(..3)];
        let (start, step) = (edgy(rng, ty), [0, span, rng.u64(..=span)][rng.usize(..3)]);
        (Interval { start, span }, start.wrapping_add(step) & ty.ones())
    }

    fn holds(interval: Interval, value: u64, ty: Type) -> bool {
        interval.start.max(interval.span) <= ty.ones()
            && value.wrapping_sub(interval.start) & ty.ones() <= interval.span
    }

    #[test]
    fn every_rule_holds_every_result() {
        let rng = &mut fastrand::Rng::with_seed(1);
        let (narrow, wide) = (Type::B32, Type::B64);
        let both = [Add, Sub, Mul, And, Or, Xor, Not, Shl, Shr, Sar, UMin, UMax, SMin, SMax];
        let mut cases: Vec<_> = both.iter().flat_map(|&op| [(op, narrow, narrow), (op, wide, wide)]).collect();
        cases.extend([MulHiU, MulHiS, UDiv].map(|op| (op, narrow, narrow)));
        cases.extend([(Pack, narrow, wide), (Lo, wide, narrow), (Hi, wide, narrow)]);
        for (op, ty, result) in cases {
            assert!(Rule::follows(op));
            for _ in 0..4000 {
                let second = if matches!(op, Shl | Shr | Sar) { narrow } else { ty };
                let ((a, x), (b, y)) = (interval_and_member(rng, ty), interval_and_member(rng, second));
                let found = Rule::Alu(op).apply(ty, a, b);
                assert!(holds(found, eval::alu(op, ty, [x, y, 0]), result), "{op:?} {a:x?} {b:x?} {found:x?}");
                let union = Rule::Union.apply(ty, a, b);
                assert!(second != ty || holds(union, x, ty) && holds(union, y, ty), "{a:x?} {b:x?} {union:x?}");
                assert!(ty == wide || holds(Rule::SignExtend.apply(ty, a, b), x as i32 as u64, wide));
            }
        }
    }

    #[test]
    fn a_negative_constant_keeps_an_interval_tight() {
        let sum = Rule::Alu(Add).apply(Type::B32, Interval::between(16, 79), Interval::exactly(0xffff_fff0));
        assert_eq!(sum.bounds(Type::B32), (0, 63));
    }
}
