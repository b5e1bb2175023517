//! Float operations with float results.

use super::{Real, division};
use crate::ir::{Float, FloatOp as Ir, Value};
use crate::isa::operation::{CubeOp, FloatOp, Infinity};

pub(super) fn compute(f: &mut Real, op: FloatOp, [a, b, c]: [Value; 3]) -> Value {
    match op {
        FloatOp::Add => f.rounded_add(a, b),
        FloatOp::Sub => ir!(f, rounded_add(a, neg(b))),
        FloatOp::Mul => f.rounded_mul(a, b),
        FloatOp::Fma => f.rounded_fma(a, b, c),
        FloatOp::MulLegacy => ir!(f, select(either_is_zero(a, b), pattern(0), rounded_mul(a, b))),
        FloatOp::FmaLegacy => ir!(f, select(either_is_zero(a, b), canonical(c), rounded_fma(a, b, c))),
        FloatOp::Mad | FloatOp::MadLegacy => {
            let f = &mut f.flushing();
            let product = compute(f, if op == FloatOp::Mad { FloatOp::Mul } else { FloatOp::MulLegacy }, [a, b, c]);
            f.rounded_add(product, c)
        }
        FloatOp::MulLit => {
            let lowest = ir!(f, neg(pattern({ f.layout().infinity() - 1 })));
            let lit = ir!(f, and(flt(lowest, b), flt(pattern(0), c)));
            ir!(f, select(lit, { compute(f, FloatOp::MulLegacy, [a, b, c]) }, lowest))
        }
        FloatOp::Min => f.extreme(Ir::Min, a, b),
        FloatOp::Max => f.extreme(Ir::Max, a, b),
        FloatOp::Min3 => ir!(f, extreme({ Ir::Min }, extreme({ Ir::Min }, a, b), c)),
        FloatOp::Max3 => ir!(f, extreme({ Ir::Max }, extreme({ Ir::Max }, a, b), c)),
        FloatOp::MinLegacy => ir!(f, canonical(select(flt(a, b), a, b))),
        FloatOp::MaxLegacy => ir!(f, canonical(select(fle(b, a), a, b))),
        FloatOp::Med3 => median(f, [a, b, c]),
        FloatOp::Fract => {
            // The fraction of a tiny negative number rounds to 1, which the hardware never gives.
            let (fraction, one) = (ir!(f, fsub(a, floor(a))), f.layout().power(0));
            ir!(f, select(feq(fraction, pattern(one)), pattern({ one - 1 }), fraction))
        }
        FloatOp::Trunc => f.unary(Ir::Trunc, a),
        FloatOp::Ceil => f.unary(Ir::Ceil, a),
        FloatOp::Floor => f.floor(a),
        FloatOp::RoundEven => f.unary(Ir::RoundEven, a),
        FloatOp::Exp => transcendental(f, Ir::Exp2, Infinity::Kept, a),
        FloatOp::Sqrt => transcendental(f, Ir::Sqrt, Infinity::Kept, a),
        FloatOp::Log(infinity) => transcendental(f, Ir::Log2, infinity, a),
        FloatOp::Rcp(infinity) => transcendental(f, Ir::Rcp, infinity, a),
        FloatOp::Rsq(infinity) => transcendental(f, Ir::Rsq, infinity, a),
        FloatOp::Sin | FloatOp::Cos => {
            // GCN takes a finite angle past 256 turns for none.
            let outside = |f: &mut Real| ir!(f, and(flt(number(256.0), abs(a)), is_finite(a)));
            let turns = if f.isa().is_gcn() { ir!(f, select({ outside(f) }, pattern(0), a)) } else { a };
            f.unary(if op == FloatOp::Sin { Ir::Sin } else { Ir::Cos }, turns)
        }
        FloatOp::Ldexp => f.rounded_ldexp(a, b),
        FloatOp::FrexpMantissa => frexp(f, a).0,
        FloatOp::DivFmas => division::fmas(f, a, b, c),
        FloatOp::DivFixup => division::fixup(f, a, b, c),
        FloatOp::TrigPreop => division::two_over_pi(f, a, b),
        FloatOp::Cube(op @ (CubeOp::S | CubeOp::T)) => ir!(f, canonical({ cube(f, op, [a, b, c]) })),
        FloatOp::Cube(op) => cube(f, op, [a, b, c]),
    }
}

impl Real<'_, '_> {
    fn either_is_zero(&mut self, a: Value, b: Value) -> Value {
        ir!(self, or(is_zero(a), is_zero(b)))
    }

    /// The minimum or maximum. In IEEE mode a signalling NaN wins, and comes out quiet.
    fn extreme(&mut self, op: Ir, a: Value, b: Value) -> Value {
        let (format, quiet) = (self.format, self.layout().quiet());
        let result = self.float(op, format, &[a, b]);
        if !self.is_ieee() {
            return result;
        }
        [b, a].into_iter().fold(result, |result, x| {
            let signals = ir!(self, and(is_nan(x), eq_imm(masked(x, quiet), 0)));
            ir!(self, select(signals, or(x, pattern(quiet)), result))
        })
    }
}

/// The middle of three, or if any is NaN, their minimum.
fn median(f: &mut Real, mut sources: [Value; 3]) -> Value {
    let is_number = |f: &mut Real, x| f.constant(x).is_some() && ir!(f, constant(is_nan(x))) == Some(0);
    sources.sort_by_key(|&x| f.constant(x).is_none());
    let [a, b, c] = sources;
    let (low, high) = (f.fmin(a, b), f.fmax(a, b));
    let clamped = ir!(f, fmin(fmax(c, low), high));
    // Between two numbers this is a clamp, which takes NaN to the lower of them by itself.
    if is_number(f, a) && is_number(f, b) {
        return clamped;
    }
    ir!(f, select(or(is_nan(a), is_nan(b)), fmin(low, c), clamped))
}

/// These never handle single-precision denormals.
fn transcendental(f: &mut Real, op: Ir, infinity: Infinity, a: Value) -> Value {
    let result = f.flushing().unary(op, a);
    let magnitude = match infinity {
        Infinity::Kept => return result,
        Infinity::Largest => f.layout().infinity() - 1,
        Infinity::Zero => 0,
    };
    // The test is on bits, since hosts take it that no root is negative.
    let infinite = ir!(f, eq(masked(result, { f.layout().sign() - 1 }), pattern({ f.layout().infinity() })));
    ir!(f, select(infinite, or(sign(result), pattern(magnitude)), result))
}

/// A mantissa in ±[0.5, 1) and a B32 exponent. Zeros, infinities and NaNs give themselves and 0.
pub(super) fn frexp(f: &mut Real, a: Value) -> (Value, Value) {
    let layout = f.layout();
    let mut exponent = f.u32(1_u32.wrapping_sub(layout.bias));
    let mut normal = a;
    if f.format != Float::F32Flush {
        let tiny = ir!(f, eq_imm(exponent(a), 0));
        normal = ir!(f, select(tiny, fmul(a, pattern({ layout.power(layout.fraction_bits as i32) })), a));
        exponent = ir!(f, select(tiny, sub(exponent, u32({ layout.fraction_bits })), exponent));
    }
    // The test is on bits, since a host may turn two comparisons into one that does not flush.
    let least = if f.format == Float::F32Flush { layout.least_normal() } else { 1 };
    let ordinary =
        ir!(f, ult(sub(masked(a, { layout.sign() - 1 }), pattern(least)), pattern({ layout.infinity() - least })));
    let mantissa =
        ir!(f, or(masked(normal, { layout.sign() | (layout.least_normal() - 1) }), pattern({ layout.power(-1) })));
    (
        ir!(f, select(ordinary, mantissa, canonical(a))),
        ir!(f, select(ordinary, add(exponent(normal), exponent), u32(0))),
    )
}

/// Of a direction's axes, z wins a tie and then y. Faces are numbered +x, -x, +y, -y, +z, -z.
fn cube(f: &mut Real, op: CubeOp, [x, y, z]: [Value; 3]) -> Value {
    let on_z = ir!(f, and(fle(abs(x), abs(z)), fle(abs(y), abs(z))));
    let on_y = ir!(f, fle(abs(x), abs(y)));
    let major = ir!(f, select(on_z, z, select(on_y, y, x)));
    let negative = ir!(f, flt(major, pattern(0)));
    let flipped = |f: &mut Real, a| ir!(f, select(negative, neg(a), a));
    match op {
        CubeOp::Face => {
            let pair = ir!(f, select(on_z, number(4.0), select(on_y, number(2.0), number(0.0))));
            ir!(f, fadd(pair, select(negative, number(1.0), number(0.0))))
        }
        CubeOp::S => ir!(f, select(on_z, { flipped(f, x) }, select(on_y, x, neg({ flipped(f, z) })))),
        CubeOp::T => ir!(f, select(and(on_y, not(on_z)), { flipped(f, z) }, neg(y))),
        CubeOp::MajorAxis => f.fadd(major, major),
    }
}
