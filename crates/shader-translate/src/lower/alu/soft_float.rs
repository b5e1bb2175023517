//! Floating-point arithmetic made of integer operations: exact in every direction, on any host.

use super::real::FloatFields;
use crate::ir::{Alu, Builder, Float, FloatOp, Type, Value};

/// A direction of rounding, in the order in which MODE numbers them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Nearest,
    Up,
    Down,
    TowardZero,
}

/// A finite number: ±`mantissa` × 2^`exponent`.
#[derive(Clone, Copy)]
pub(super) struct Exact {
    /// A Bool.
    pub negative: Value,
    /// A B64 below 2^63.
    pub mantissa: Value,
    /// A signed B32.
    pub exponent: Value,
}

/// The exponent that a zero gets, which is below every other.
const ZERO_EXPONENT: i32 = -0x10_0000;

impl Exact {
    /// What a finite float stands for.
    pub fn of(b: &mut Builder, format: Float, float: Value) -> Self {
        let layout = FloatFields::of(format);
        let wide = if format == Float::F64 { float } else { b.widen(float) };
        let biased = ir!(b, and_imm(lo(shr_imm(wide, { layout.fraction_bits })), { 2 * layout.bias + 1 }));
        let fraction = ir!(b, and(wide, u64({ layout.least_normal() - 1 })));
        let denormal = if format == Float::F32Flush { b.u64(0) } else { fraction };
        Self {
            negative: ir!(b, nonzero(and(wide, u64({ layout.sign() })))),
            mantissa: ir!(b, select(eq_imm(biased, 0), denormal, or(fraction, u64({ layout.least_normal() })))),
            exponent: ir!(b, sub(umax(biased, u32(1)), u32({ layout.bias + layout.fraction_bits }))),
        }
    }

    /// The float that it rounds to.
    pub fn rounded(self, b: &mut Builder, format: Float, direction: Direction) -> Value {
        let layout = FloatFields::of(format);
        let Self { negative, mantissa, exponent } = self.with_top_bit(b, 62);
        let biased = b.add_imm(exponent, 62 + layout.bias);
        let held = ir!(b, smin(smax(biased, u32(1)), u32({ 2 * layout.bias + 1 })));
        // A denormal keeps fewer bits. One that is far below the least keeps none, and only shows that it is inexact.
        let dropped = ir!(b, add_imm(smax(sub(u32(1), biased), u32(0)), { 62 - layout.fraction_bits }));
        let mantissa = ir!(b, select(ult_imm(dropped, 64), mantissa, umin(mantissa, u64(1))));
        let dropped = ir!(b, umin(dropped, u32(63)));
        let (kept, rest) = (b.shr(mantissa, dropped), ir!(b, shl(mantissa, sub(u32(64), dropped))));
        let may_grow = match direction {
            Direction::Up => b.not(negative),
            Direction::Down => negative,
            _ => b.bool(direction == Direction::Nearest),
        };
        let grows = match direction {
            Direction::Nearest => ir!(b, ult(u64({ 1 << 63 }), or(rest, and_imm(kept, 1)))),
            _ => ir!(b, and(may_grow, nonzero(rest))),
        };
        // The leading bit of what is kept, and any carry from it, add to the exponent.
        let field = ir!(b, shl_imm(widen(sub(held, u32(1))), { layout.fraction_bits }));
        let size = ir!(b, add(add(field, kept), widen(flag(grows))));
        let mut size = ir!(b, umin(size, select(may_grow, u64({ layout.infinity() }), u64({ layout.infinity() - 1 }))));
        if format == Float::F32Flush {
            size = ir!(b, select(ult(size, u64({ layout.least_normal() })), u64(0), size));
        }
        let bits = ir!(b, or(size, select(negative, u64({ layout.sign() }), u64(0))));
        if format.ty() == Type::B64 { bits } else { b.lo(bits) }
    }

    /// The same number, with the highest set bit of its mantissa moved up to `place`.
    fn with_top_bit(self, b: &mut Builder, place: u32) -> Self {
        let (low, high) = (b.lo(self.mantissa), b.hi(self.mantissa));
        let [in_low, in_high] = [low, high].map(|half| b.alu(Alu::FindMsb, &[half]));
        let shift = ir!(b, sub(u32(place), select(eq_imm(high, 0), in_low, add_imm(in_high, 32))));
        let is_zero = ir!(b, eq_imm(or(low, high), 0));
        let exponent = ir!(b, select(is_zero, u32({ ZERO_EXPONENT as u32 }), sub({ self.exponent }, shift)));
        Self { mantissa: b.shl(self.mantissa, shift), exponent, ..self }
    }

    /// The sum of two numbers of up to 48 bits. Its lowest bit also stands for all that did not fit.
    fn plus(self, b: &mut Builder, other: Self, direction: Direction) -> Self {
        let [x, y] = [self, other].map(|number| number.with_top_bit(b, 61));
        let is_tied = b.eq(x.exponent, y.exponent);
        let is_less = ir!(b, select(is_tied, ult({ x.mantissa }, { y.mantissa }), slt({ x.exponent }, { y.exponent })));
        let [large, small] = [(y, x), (x, y)].map(|(if_less, otherwise)| Self {
            negative: b.select(is_less, if_less.negative, otherwise.negative),
            mantissa: b.select(is_less, if_less.mantissa, otherwise.mantissa),
            exponent: b.select(is_less, if_less.exponent, otherwise.exponent),
        });
        let distance = ir!(b, umin(sub({ large.exponent }, { small.exponent }), u32(63)));
        let aligned = b.shr(small.mantissa, distance);
        let aligned = ir!(b, or(aligned, widen(flag(ne(shl(aligned, distance), { small.mantissa })))));
        let subtracts = b.xor(x.negative, y.negative);
        let mantissa = ir!(b, select(subtracts, sub({ large.mantissa }, aligned), add({ large.mantissa }, aligned)));
        // A sum that cancels is -0 only when rounding down.
        let cancels = ir!(b, and(subtracts, eq_imm(mantissa, 0)));
        let negative = ir!(b, select(cancels, bool({ direction == Direction::Down }), { large.negative }));
        Self { negative, mantissa, exponent: large.exponent }
    }
}

/// Whether a float is neither infinite nor NaN.
pub(super) fn is_finite(b: &mut Builder, format: Float, float: Value) -> Value {
    let infinity = b.bits(format.ty(), FloatFields::of(format).infinity());
    ir!(b, ne(and(float, infinity), infinity))
}

/// `x × y + z` of halves or singles, rounded once.
pub(crate) fn fma(b: &mut Builder, format: Float, direction: Direction, operands: [Value; 3]) -> Value {
    let [x, y, z] = operands.map(|float| Exact::of(b, format, float));
    let product = Exact {
        negative: b.xor(x.negative, y.negative),
        mantissa: b.mul(x.mantissa, y.mantissa),
        exponent: b.add(x.exponent, y.exponent),
    };
    let sum = product.plus(b, z, direction).rounded(b, format, direction);

    let [x_is_finite, y_is_finite, z_is_finite] = operands.map(|float| is_finite(b, format, float));
    let has_finite_factors = b.and(x_is_finite, y_is_finite);
    // A finite product counts for nothing beside an infinity, even if it would overflow by itself.
    let (product, one) = (b.float(FloatOp::Mul, format, &operands[..2]), b.real(format, 1.0));
    let product = b.select(has_finite_factors, one, product);
    let special = b.float(FloatOp::Add, format, &[product, operands[2]]);
    ir!(b, select(and(has_finite_factors, z_is_finite), sum, special))
}
