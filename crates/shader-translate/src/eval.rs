//! What each arithmetic operation of the IR computes.
//!
//! Each meaning is one small function, handed to an `Apply`. Folding and tracing call it on one
//! set of operands; the interpreter compiles it into a loop over a wave's lanes.

use half::f16;

use crate::ir::{Alu, Float, FloatOp, Type};

/// The result of `op` on one lane's operands. `operand` is the type of the first.
///
/// Values are zero-extended bits, and a Bool is 0 or 1. Operands that `op` lacks are ignored.
pub fn alu(op: Alu, operand: Type, args: [u64; 3]) -> u64 {
    struct Once([u64; 3]);
    impl Apply for Once {
        type Output = u64;

        #[inline]
        fn ternary<A: Word, B: Word, C: Word, R: Word>(self, f: impl Meaning<A, B, C, R>) -> u64 {
            f(A::from_bits(self.0[0]), B::from_bits(self.0[1]), C::from_bits(self.0[2])).to_bits()
        }
    }
    apply(op, operand, Once(args))
}

/// What one lane holds of an operand or a result. `()` stands for an operand that is not there.
pub(crate) trait Word: Copy + 'static {
    const TYPE: Type;
    fn from_bits(bits: u64) -> Self;
    fn to_bits(self) -> u64;
}

macro_rules! words {
    ($($word:ty: $ty:ident, $from:expr, $to:expr;)*) => {$(
        impl Word for $word {
            const TYPE: Type = Type::$ty;

            #[inline(always)]
            fn from_bits(bits: u64) -> Self {
                $from(bits)
            }

            #[inline(always)]
            fn to_bits(self) -> u64 {
                $to(self)
            }
        }
    )*};
}

words! {
    (): Void, |_| (), |()| 0;
    bool: Bool, |bits| bits & 1 != 0, u64::from;
    u32: B32, |bits| bits as u32, u64::from;
    u64: B64, u64::from, u64::from;
}

/// An operation's meaning in one lane.
pub(crate) trait Meaning<A, B, C, R>: Fn(A, B, C) -> R + Copy + Send + Sync + 'static {}

impl<A, B, C, R, F: Fn(A, B, C) -> R + Copy + Send + Sync + 'static> Meaning<A, B, C, R> for F {}

/// Something to do with an operation's meaning.
pub(crate) trait Apply: Sized {
    type Output;

    fn ternary<A: Word, B: Word, C: Word, R: Word>(self, f: impl Meaning<A, B, C, R>) -> Self::Output;

    #[inline]
    fn binary<A: Word, B: Word, R: Word>(self, f: impl Fn(A, B) -> R + Copy + Send + Sync + 'static) -> Self::Output {
        self.ternary(move |a, b, ()| f(a, b))
    }

    #[inline]
    fn unary<A: Word, R: Word>(self, f: impl Fn(A) -> R + Copy + Send + Sync + 'static) -> Self::Output {
        self.ternary(move |a, (), ()| f(a))
    }
}

/// Evaluates `$body` with `$name` standing for the [`Format`] that `$format` names.
macro_rules! with_format {
    ($format:expr, $name:ident => $body:expr) => {
        with_format!($format, $name => $body; F16 Half, F32 Single, F32Flush Flushed, F64 Double)
    };
    ($format:expr, $name:ident => $body:expr; $($variant:ident $ty:ty),*) => {
        match $format {$(Float::$variant => {
            type $name = $ty;
            $body
        })*}
    };
}

/// Hands the meaning of `op`, whose first operand has type `operand`, to `to`.
#[inline]
pub(crate) fn apply<V: Apply>(op: Alu, operand: Type, v: V) -> V::Output {
    macro_rules! integer {
        ($arity:ident, $f:expr) => {
            if operand == Type::B64 { integer!($arity, $f, u64, i64) } else { integer!($arity, $f, u32, i32) }
        };
        ($arity:ident, $f:expr, $unsigned:ty, $signed:ty) => {{
            type U = $unsigned;
            #[allow(dead_code, reason = "only signed operations name it")]
            type S = $signed;
            v.$arity($f)
        }};
    }
    match op {
        Alu::Add => integer!(binary, U::wrapping_add),
        Alu::Sub => integer!(binary, U::wrapping_sub),
        Alu::Mul => integer!(binary, U::wrapping_mul),
        Alu::MulHiU => v.binary(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        Alu::MulHiS => v.binary(|a: u32, b: u32| ((i64::from(a as i32) * i64::from(b as i32)) >> 32) as u32),
        Alu::UDiv => v.binary(|a: u32, b: u32| a.checked_div(b).unwrap_or(u32::MAX)),
        Alu::And => integer!(binary, |a: U, b: U| a & b),
        Alu::Or => integer!(binary, |a: U, b: U| a | b),
        Alu::Xor => integer!(binary, |a: U, b: U| a ^ b),
        Alu::Not if operand == Type::Bool => v.unary(|a: bool| !a),
        Alu::Not => integer!(unary, |a: U| !a),
        Alu::Shl => integer!(binary, U::wrapping_shl),
        Alu::Shr => integer!(binary, U::wrapping_shr),
        Alu::Sar => integer!(binary, |a: U, amount: u32| (a as S).wrapping_shr(amount) as U),
        Alu::UMin => integer!(binary, U::min),
        Alu::UMax => integer!(binary, U::max),
        Alu::SMin => integer!(binary, |a: U, b: U| (a as S).min(b as S) as U),
        Alu::SMax => integer!(binary, |a: U, b: U| (a as S).max(b as S) as U),
        Alu::BitCount => v.unary(u32::count_ones),
        Alu::BitReverse => v.unary(u32::reverse_bits),
        Alu::FindLsb => v.unary(|a: u32| if a == 0 { u32::MAX } else { a.trailing_zeros() }),
        Alu::FindMsb => v.unary(|a: u32| 31u32.wrapping_sub(a.leading_zeros())),
        Alu::Eq => integer!(binary, |a: U, b: U| a == b),
        Alu::ULt => integer!(binary, |a: U, b: U| a < b),
        Alu::SLt => integer!(binary, |a: U, b: U| (a as S) < b as S),
        Alu::Select => v.ternary(|condition: bool, a: u64, b: u64| if condition { a } else { b }),
        Alu::Pack => v.binary(|low: u32, high: u32| u64::from(low) | u64::from(high) << 32),
        Alu::Lo => v.unary(|a: u64| a as u32),
        Alu::Hi => v.unary(|a: u64| (a >> 32) as u32),
        Alu::Float(op, format) => with_format!(format, F => F::apply(op, v)),
        Alu::Convert { from, to } => {
            with_format!(from, F => with_format!(to, T => v.unary(|a| T::put(F::get(a) as _))))
        }
        Alu::CutToHalf => v.unary(cut_to_half),
        Alu::FromInt { signed: true, to } => with_format!(to, T => v.unary(|a: u32| T::put(a as i32 as _))),
        Alu::FromInt { signed: false, to } => with_format!(to, T => v.unary(|a: u32| T::put(a as _))),
        Alu::ToInt { signed: true, from } => with_format!(from, F => v.unary(|a| F::get(a) as i32 as u32)),
        Alu::ToInt { signed: false, from } => with_format!(from, F => v.unary(|a| F::get(a) as u32)),
    }
}

/// A floating-point format, computed in a host type in which rounding twice changes nothing.
trait Format {
    type Bits: Word;
    type Number;
    fn get(bits: Self::Bits) -> Self::Number;
    fn put(number: Self::Number) -> Self::Bits;
    fn apply<V: Apply>(op: FloatOp, v: V) -> V::Output;
}

macro_rules! formats {
    ($($name:ident: $bits:ty, $number:ty, $sign:expr, $get:expr, $put:expr;)*) => {$(
        struct $name;

        impl Format for $name {
            type Bits = $bits;
            type Number = $number;

            #[inline(always)]
            fn get(bits: $bits) -> $number {
                $get(bits)
            }

            #[inline(always)]
            fn put(number: $number) -> $bits {
                $put(number)
            }

            #[inline]
            fn apply<V: Apply>(op: FloatOp, v: V) -> V::Output {
                type N = $number;
                const MAGNITUDE: $bits = $sign - 1;
                fn one<V: Apply>(v: V, f: impl Fn(N) -> N + Copy + Send + Sync + 'static) -> V::Output {
                    v.unary(move |a| $name::put(f($name::get(a))))
                }
                fn two<V: Apply>(v: V, f: impl Fn(N, N) -> N + Copy + Send + Sync + 'static) -> V::Output {
                    v.binary(move |a, b| $name::put(f($name::get(a), $name::get(b))))
                }
                let get = Self::get;
                match op {
                    FloatOp::Neg => v.unary(|a: $bits| (a ^ $sign) & ($sign | MAGNITUDE)),
                    FloatOp::Abs => v.unary(|a: $bits| a & MAGNITUDE),
                    FloatOp::Add => two(v, |a, b| a + b),
                    FloatOp::Mul => two(v, |a, b| a * b),
                    FloatOp::Fma => v.ternary(move |a, b, c| Self::put(get(a).mul_add(get(b), get(c)))),
                    FloatOp::Div => two(v, |a, b| a / b),
                    FloatOp::Min => two(v, |a, b| if a == b { N::from_bits(a.to_bits() | b.to_bits()) } else { a.min(b) }),
                    FloatOp::Max => two(v, |a, b| if a == b { N::from_bits(a.to_bits() & b.to_bits()) } else { a.max(b) }),
                    FloatOp::Saturate => one(v, |a| if a > 0.0 { a.min(1.0) } else { 0.0 }),
                    FloatOp::Floor => one(v, N::floor),
                    FloatOp::Ceil => one(v, N::ceil),
                    FloatOp::Trunc => one(v, N::trunc),
                    FloatOp::RoundEven => one(v, N::round_ties_even),
                    FloatOp::Rcp => one(v, N::recip),
                    FloatOp::Sqrt => one(v, N::sqrt),
                    FloatOp::Rsq => one(v, |a| a.sqrt().recip()),
                    FloatOp::Exp2 => one(v, N::exp2),
                    FloatOp::Log2 => one(v, N::log2),
                    FloatOp::Sin => one(v, |a| sine(a as _) as N),
                    FloatOp::Cos => one(v, |a| sine(a.fract() as f64 + 0.25) as N),
                    FloatOp::Ldexp => v.binary(move |a, power: u32| Self::put(scale(get(a) as _, power as i32) as N)),
                    FloatOp::Eq => v.binary(move |a, b| get(a) == get(b)),
                    FloatOp::Lt => v.binary(move |a, b| get(a) < get(b)),
                    FloatOp::Le => v.binary(move |a, b| get(a) <= get(b)),
                    FloatOp::IsNan => v.unary(move |a| get(a).is_nan()),
                }
            }
        }
    )*};
}

formats! {
    Half: u32, f64, 1 << 15, |bits| f16::from_bits(bits as u16).to_f64(), half_nearest;
    Single: u32, f32, 1 << 31, f32::from_bits, f32::to_bits;
    Flushed: u32, f32, 1 << 31, |bits| f32::from_bits(flush(bits)), |number: f32| flush(number.to_bits());
    Double: u64, f64, 1 << 63, f64::from_bits, f64::to_bits;
}

#[inline(always)]
fn flush(bits: u32) -> u32 {
    if bits & 0x7f80_0000 == 0 { bits & 1 << 31 } else { bits }
}

/// Goes through single precision rounded to odd, so that the second rounding is the only one that counts.
fn half_nearest(number: f64) -> u32 {
    let single = number as f32;
    let odd = if number.is_nan() || f64::from(single) == number {
        single.to_bits()
    } else {
        (single.to_bits() - u32::from(f64::from(single).abs() > number.abs())) | 1
    };
    f16::from_f32(f32::from_bits(odd)).to_bits().into()
}

fn cut_to_half(bits: u32) -> u32 {
    let number = f32::from_bits(bits);
    let nearest = f16::from_f32(number);
    f16::from_bits(nearest.to_bits() - u16::from(nearest.to_f32().abs() > number.abs())).to_f32().to_bits()
}

/// The sine of whole turns, exact at every quarter.
fn sine(turns: f64) -> f64 {
    if turns == 0.0 {
        return turns;
    }
    let near = turns - turns.round_ties_even();
    let folded = if near.abs() > 0.25 { 0.5f64.copysign(near) - near } else { near };
    (folded * std::f64::consts::TAU).sin()
}

/// `number` × 2^`power`. The smallest step comes first, so that a denormal result is rounded once.
fn scale(number: f64, power: i32) -> f64 {
    const STEP: i32 = 1000;
    let two_to = |power: i32| f64::from_bits(((1023 + power) as u64) << 52);
    let power = power.clamp(-3 * STEP, 3 * STEP);
    (0..power.abs() / STEP).fold(number * two_to(power % STEP), |number, _| number * two_to(STEP * power.signum()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn float(op: FloatOp, format: Float, args: [u64; 3]) -> u64 {
        alu(Alu::Float(op, format), format.ty(), args)
    }

    #[test]
    fn a_double_becomes_a_half_with_one_rounding() {
        let just_past_a_tie = 1.0 + 0.5f64.powi(11) + 0.5f64.powi(40);
        let convert = Alu::Convert { from: Float::F64, to: Float::F16 };
        assert_eq!(alu(convert, Type::B64, [just_past_a_tie.to_bits(), 0, 0]), 0x3c01);
        assert_eq!(alu(convert, Type::B64, [1e300f64.to_bits(), 0, 0]), 0x7c00);
    }

    #[test]
    fn rounding_toward_zero_never_reaches_infinity() {
        assert_eq!(cut_to_half((-1e9f32).to_bits()), (-65504f32).to_bits());
        assert_eq!(cut_to_half(f32::INFINITY.to_bits()), f32::INFINITY.to_bits());
    }

    #[test]
    fn minimum_and_maximum_order_zeros_and_skip_nan() {
        assert_eq!(float(FloatOp::Min, Float::F32, [0, 1 << 31, 0]), 1 << 31);
        assert_eq!(float(FloatOp::Max, Float::F32, [1 << 31, 0, 0]), 0);
        assert_eq!(float(FloatOp::Max, Float::F32, [0x7fc0_0000, 0xbf80_0000, 0]), 0xbf80_0000);
    }

    #[test]
    fn flushing_applies_to_operands_and_results() {
        assert_eq!(float(FloatOp::Add, Float::F32, [1, 1, 0]), 2);
        assert_eq!(float(FloatOp::Add, Float::F32Flush, [0x40_0000, 0x40_0000, 0]), 0);
        assert_eq!(float(FloatOp::Mul, Float::F32Flush, [0x8080_0000, 0x3f00_0000, 0]), 1 << 31);
    }

    #[test]
    fn scaling_spans_the_whole_range_of_doubles() {
        assert_eq!(scale(f64::from_bits(1), 2097), 2f64.powi(1023));
        assert_eq!(scale(2f64.powi(1023), -2097).to_bits(), 1);
        assert_eq!(scale(0.0, i32::MAX), 0.0);
    }

    #[test]
    fn sines_are_exact_at_quarter_turns() {
        assert_eq!([0.25, 0.5, 0.75, 7.0].map(sine), [1.0, 0.0, -1.0, 0.0]);
    }
}
