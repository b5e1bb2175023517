//! Texels of three 9-bit mantissas below a 5-bit exponent. Each stands for its mantissa times 2^(exponent - 24).

use super::expand::Quad;
use crate::ir::{Alu, Builder, Float, FloatOp, Value};
use crate::lower::memory::format::{float_of, real};

const LARGEST: f32 = 511.0 * 128.0;
/// What a float's exponent field holds for 1.
const BIAS: u32 = 127;

pub(super) fn decode(b: &mut Builder, texel: Value) -> Quad {
    let exponent = b.shr_imm(texel, 27);
    let field = b.add_imm(exponent, BIAS - 24);
    let scale = b.shl_imm(field, 23);
    let [x, y, z] = [0, 9, 18].map(|first| {
        let mantissa = b.field(texel, first, 9);
        let mantissa = float_of(b, false, mantissa);
        real(b, FloatOp::Mul, mantissa, scale)
    });
    [x, y, z, b.f32(1.0)]
}

/// Rounds to nearest. What is negative or NaN becomes zero.
pub(super) fn encode(b: &mut Builder, [x, y, z, _]: Quad) -> Value {
    let (zero, half, largest) = (b.u32(0), b.f32(0.5), b.f32(LARGEST));
    let components = [x, y, z].map(|component| {
        let positive = real(b, FloatOp::Max, component, zero);
        let within = real(b, FloatOp::Min, positive, largest);
        b.and_imm(within, u32::MAX >> 1)
    });
    let least = b.u32((BIAS - 16) << 23);
    let greatest = components.into_iter().fold(least, |greatest, bits| b.umax(greatest, bits));
    // Half a step of its 9-bit mantissa carries into the exponent where it rounds up to 512.
    let rounded = b.add_imm(greatest, 1 << 14);
    let field = b.shr_imm(rounded, 23);
    let exponent = b.add_imm(field, (BIAS - 16).wrapping_neg());
    let unit = b.u32(BIAS + 24);
    let field = b.alu(Alu::Sub, &[unit, exponent]);
    let scale = b.shl_imm(field, 23);
    components.into_iter().rev().fold(exponent, |texel, component| {
        let scaled = b.float(FloatOp::Fma, Float::F32, &[component, scale, half]);
        let mantissa = b.alu(Alu::ToInt { signed: false, from: Float::F32 }, &[scaled]);
        let above = b.shl_imm(texel, 9);
        b.or(above, mantissa)
    })
}
