//! The helpers from which compilers build exact division and range reduction.

use super::real::Real;
use super::soft_float::Direction;
use crate::ir::{Alu, Float, Value};
use crate::isa::Sgpr;

/// The power of two by which the division helpers scale.
fn step(f: &Real) -> u32 {
    if f.format == Float::F64 { 128 } else { 64 }
}

/// `v_div_scale`: `a`, which is the numerator or the denominator, scaled so that no step of the
/// division meets a denormal; and whether that scales the quotient.
pub(super) fn scale(f: &mut Real, a: Value, denominator: Value, numerator: Value) -> (Value, Value) {
    let (layout, step) = (f.layout(), step(f));
    let (far_apart, small) = if f.format == Float::F64 { (768, 53) } else { (96, 23) };
    let (top, bottom) = (f.exponent(numerator), f.exponent(denominator));
    let (up, down, none) = (f.u32(step), f.u32(step.wrapping_neg()), f.u32(0));
    let (is_denominator, is_numerator) = (f.feq(a, denominator), f.feq(a, numerator));
    let (yes, no) = (f.bool(true), f.bool(false));

    let inverse_is_denormal = ir!(f, flt(pattern({ layout.power(layout.bias as i32 - 1) }), abs(denominator)));
    let quotient_is_denormal = ir!(f, flt(ldexp(abs(numerator), u32({ layout.bias - 1 })), abs(denominator)));
    // The first case that holds gives the exponent and the flag.
    let cases = [
        (ir!(f, sle(add_imm(bottom, far_apart), top)), f.select(is_denominator, up, none), yes),
        (f.eq_imm(bottom, 0), up, no),
        (f.and(inverse_is_denormal, quotient_is_denormal), f.select(is_denominator, down, none), yes),
        (inverse_is_denormal, down, no),
        (quotient_is_denormal, f.select(is_numerator, up, none), yes),
        (f.ult_imm(top, small + 1), up, no),
    ];
    let (exponent, flag) = cases.into_iter().rfold((none, no), |(exponent, flag), (holds, its_exponent, its_flag)| {
        (f.select(holds, its_exponent, exponent), f.select(holds, its_flag, flag))
    });
    let has_zero = ir!(f, or(is_zero(numerator), is_zero(denominator)));
    (ir!(f, select(has_zero, number({ f64::NAN }), ldexp(a, exponent))), ir!(f, and(flag, not(has_zero))))
}

/// `v_div_fmas`: the last step, which undoes the scaling where VCC is set. The size of the quotient
/// so far, `c`, shows which way it was scaled.
pub(super) fn fmas(f: &mut Real, a: Value, b: Value, c: Value) -> Value {
    let (result, step, layout) = (f.rounded_fma(a, b, c), step(f) as i32, f.layout());
    // Rounding twice in any other direction is the same as rounding once.
    if f.direction() != Direction::Nearest {
        let power = ir!(f, select(fle(number(2.0), abs(c)), u32({ step as u32 }), u32({ -step as u32 })));
        return ir!(f, select(mask({ Sgpr::VCC_LO }), rounded_ldexp(result, power), result));
    }
    let (up, down) = (f.pattern(layout.power(step)), f.pattern(layout.power(-step)));
    let small = f.fmul(result, down);
    // A denormal has been rounded twice by now. Adding what that lost makes it once.
    let lost = ir!(f, fma(a, b, fsub(c, fmul(small, up))));
    let twice = ir!(f, and(fle(abs(small), pattern({ layout.least_normal() })), not(is_zero(lost))));
    let scaled =
        ir!(f, select(fle(number(2.0), abs(c)), fmul(result, up), select(twice, fma(lost, down, small), small)));
    ir!(f, select(mask({ Sgpr::VCC_LO }), scaled, result))
}

/// `v_div_fixup`: the quotient with its sign, or what IEEE 754 gives for special operands.
pub(super) fn fixup(f: &mut Real, quotient: Value, denominator: Value, numerator: Value) -> Value {
    let layout = f.layout();
    let [top_zero, bottom_zero] = [numerator, denominator].map(|x| f.is_zero(x));
    let [top_infinite, bottom_infinite] = [numerator, denominator].map(|x| f.is_infinite(x));
    let infinity = f.pattern(layout.infinity());
    let least = layout.bias + layout.fraction_bits;
    let underflows = ir!(f, slt(add_imm(exponent(numerator), least), exponent(denominator)));
    // The earlier steps leave NaN where they overflow.
    let magnitude = ir!(f, select(is_nan(quotient), infinity, canonical(abs(quotient))));
    let magnitude = ir!(f, select(or(or(bottom_infinite, top_zero), underflows), pattern(0), magnitude));
    let magnitude = ir!(f, select(or(bottom_zero, top_infinite), infinity, magnitude));
    let signed = ir!(f, or(magnitude, sign(xor(numerator, denominator))));
    let undefined = ir!(f, or(and(top_zero, bottom_zero), and(top_infinite, bottom_infinite)));
    let result = ir!(f, select(undefined, pattern({ layout.sign() | layout.infinity() | layout.quiet() }), signed));
    [denominator, numerator]
        .into_iter()
        .fold(result, |result, x| ir!(f, select(is_nan(x), or(x, pattern({ layout.quiet() })), result)))
}

/// The 1,201 bits of 2/π that the hardware holds, from the point on.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_0000,
];

/// `v_trig_preop_f64`: the `segment`th 53 bits of 2/π, after those that only make whole turns of `angle`.
pub(super) fn two_over_pi(f: &mut Real, angle: Value, segment: Value) -> Value {
    let (exponent, zero) = (f.exponent(angle), f.u64(0));
    let skipped = ir!(f, add(mul_imm(and_imm(segment, 31), 53), sub(umax(exponent, u32(1077)), u32(1077))));
    let [first, second] = [0, 1].map(|ahead| {
        let index = ir!(f, add_imm(shr_imm(skipped, 6), ahead));
        (0..).zip(TWO_OVER_PI).fold(zero, |others, (n, word)| ir!(f, select(eq_imm(index, n), u64(word), others)))
    });
    let window = ir!(f, shr_imm(or(shl(first, skipped), shr(shr_imm(second, 1), not(skipped))), 11));
    let [low, high] =
        [f.lo(window), f.hi(window)].map(|half| f.alu(Alu::FromInt { signed: false, to: Float::F64 }, &[half]));
    // The segments for the largest angles would be denormal, so they come 2^128 times too large.
    let scale = ir!(f, sub(select(ult_imm(exponent, 1968), u32(0), u32(128)), add_imm(skipped, 53)));
    ir!(f, ldexp(fadd(fmul(high, number(4_294_967_296.0)), low), scale))
}
