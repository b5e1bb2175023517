//! MODE's rounding directions.
//!
//! The IR rounds to nearest even. Other directions are worked out with integers. A product of doubles is too wide
//! for that, so there the sign of what rounding lost is found, and the result moves if it lies on the wrong side.

use super::real::Real;
use super::soft_float::{self, Direction, Exact};
use crate::ir::{Alu, Float, FloatOp, Value};

impl Real<'_, '_> {
    pub(super) fn direction(&self) -> Direction {
        [Direction::Nearest, Direction::Up, Direction::Down, Direction::TowardZero][self.mode_field(0) as usize]
    }

    pub(super) fn rounded_add(&mut self, a: Value, b: Value) -> Value {
        if self.direction() == Direction::Nearest {
            return self.fadd(a, b);
        }
        ir!(self, directed(a, number(1.0), b))
    }

    pub(super) fn rounded_mul(&mut self, a: Value, b: Value) -> Value {
        match self.direction() {
            Direction::Nearest => self.fmul(a, b),
            // This is the zero that leaves a zero product's sign alone.
            direction => ir!(self, directed(a, b, number({ if direction == Direction::Down { 0.0 } else { -0.0 } }))),
        }
    }

    pub(super) fn rounded_fma(&mut self, a: Value, b: Value, c: Value) -> Value {
        if self.direction() == Direction::Nearest { self.fma(a, b, c) } else { self.directed(a, b, c) }
    }

    /// A float of another format in this one.
    pub(super) fn rounded_from(&mut self, from: Float, a: Value) -> Value {
        match (self.direction(), from, self.format) {
            (Direction::Nearest, _, to) | (_, Float::F16, to) | (_, _, to @ Float::F64) => self.convert(from, to, a),
            (Direction::TowardZero, Float::F32 | Float::F32Flush, Float::F16) => self.half_toward_zero(a),
            (direction, _, to) => {
                let (nearest, is_finite) = (self.convert(from, to, a), soft_float::is_finite(self, from, a));
                let rounded = Exact::of(self, from, a).rounded(self, to, direction);
                self.select(is_finite, rounded, nearest)
            }
        }
    }

    /// A 32-bit integer in this format.
    pub(super) fn rounded_from_int(&mut self, signed: bool, a: Value) -> Value {
        let (direction, to) = (self.direction(), self.format);
        if direction == Direction::Nearest || to == Float::F64 {
            return self.alu(Alu::FromInt { signed, to }, &[a]);
        }
        let negative = if signed { ir!(self, slt(a, u32(0))) } else { self.bool(false) };
        let mantissa = ir!(self, widen(select(negative, sub(u32(0), a), a)));
        Exact { negative, mantissa, exponent: self.u32(0) }.rounded(self, to, direction)
    }

    /// `a` times two to the power of any signed B32.
    pub(super) fn rounded_ldexp(&mut self, a: Value, power: Value) -> Value {
        /// No exponent matters past this.
        const REACH: u32 = 4096;
        let (direction, format) = (self.direction(), self.format);
        if direction == Direction::Nearest {
            return self.ldexp(a, power);
        }
        let exact = Exact::of(self, format, a);
        let exponent = ir!(self, add({ exact.exponent }, smin(smax(power, u32({ REACH.wrapping_neg() })), u32(REACH))));
        let rounded = Exact { exponent, ..exact }.rounded(self, format, direction);
        ir!(self, select(is_finite(a), rounded, fadd(a, a)))
    }

    /// `a` as a whole number.
    pub(super) fn rounded_to_whole(&mut self, a: Value) -> Value {
        self.unary([FloatOp::RoundEven, FloatOp::Ceil, FloatOp::Floor, FloatOp::Trunc][self.direction() as usize], a)
    }

    /// `a * b + c`, rounded once.
    fn directed(&mut self, a: Value, b: Value, c: Value) -> Value {
        let (direction, format) = (self.direction(), self.format);
        if format != Float::F64 {
            return soft_float::fma(self, format, direction, [a, b, c]);
        }
        let nearest = match direction {
            // A sum that cancels is -0 when rounding down.
            Direction::Down => ir!(self, neg(fma(neg(a), b, neg(c)))),
            _ => self.fma(a, b, c),
        };
        let lost = self.lost_by_fma(a, b, c, nearest);
        self.step(nearest, lost)
    }

    /// Something with the sign of `a * b + c - rounded`, by Boldo and Muller's exact error of an FMA.
    fn lost_by_fma(&mut self, a: Value, b: Value, c: Value, rounded: Value) -> Value {
        let product = self.fmul(a, b);
        let product_error = ir!(self, fma(a, b, neg(product)));
        let (small, smallest) = self.exact_sum(c, product_error);
        let (large, middle) = self.exact_sum(product, small);
        let lost = ir!(self, fadd(fadd(fsub(large, rounded), middle), smallest));
        let overflowed = ir!(self, and(is_infinite(rounded), and(is_finite(a), and(is_finite(b), is_finite(c)))));
        ir!(self, select(overflowed, neg(rounded), lost))
    }

    /// The rounded sum, and what it lost.
    fn exact_sum(&mut self, a: Value, b: Value) -> (Value, Value) {
        let sum = self.fadd(a, b);
        let from_b = self.fsub(sum, a);
        (sum, ir!(self, fadd(fsub(a, fsub(sum, from_b)), fsub(b, from_b))))
    }

    /// `nearest` or its neighbour, given a double with the sign of the exact value less `nearest`.
    fn step(&mut self, nearest: Value, lost: Value) -> Value {
        let zero = self.u64(0);
        let [too_low, too_high] = [[zero, lost], [lost, zero]].map(|pair| self.float(FloatOp::Lt, Float::F64, &pair));
        let negative = ir!(self, nonzero(sign(nearest)));
        let (larger, smaller) = (self.add_imm(nearest, 1), ir!(self, sub(nearest, pattern(1))));
        match self.direction() {
            Direction::Nearest => nearest,
            Direction::Up => ir!(self, select(too_low, select(negative, smaller, larger), nearest)),
            Direction::Down => ir!(self, select(too_high, select(negative, larger, smaller), nearest)),
            Direction::TowardZero => ir!(self, select(select(negative, too_low, too_high), smaller, nearest)),
        }
    }
}
