//! Changes of type.

use super::{Real, bits, float};
use crate::ir::{Alu, FloatOp, Value};
use crate::isa::operation::ConvertOp;
use crate::isa::{Modifiers, Type};
use crate::lower::Lowerer;

pub(super) fn compute(
    cx: &mut Lowerer,
    op: ConvertOp,
    [from, to]: [Type; 2],
    clamp: bool,
    [a, b, c]: [Value; 3],
) -> Value {
    let f = &mut Real::new(cx, if from.is_float() { from } else { to });
    match op {
        ConvertOp::Plain if !from.is_float() => f.rounded_from_int(from.is_signed(), a),
        ConvertOp::Plain if !to.is_float() => f.truncated(a, to),
        ConvertOp::Plain => {
            let format = f.format;
            Real::new(f, to).rounded_from(format, a)
        }
        ConvertOp::Floor => ir!(f, truncated(floor(a), to)),
        ConvertOp::RoundHalfUp => {
            let (whole, half) = (f.floor(a), f.number(0.5));
            ir!(f, truncated(select(fle(half, fsub(a, whole)), fadd(whole, number(1.0)), whole), to))
        }
        ConvertOp::Offset => ir!(f, fmul(rounded_from_int(true, signed_field(a, 0, 4)), number(0.0625))),
        ConvertOp::Byte(n) => ir!(f, rounded_from_int(false, field(a, { u32::from(n) * 8 }, 8))),
        ConvertOp::FrexpExponent => float::frexp(f, a).1,
        ConvertOp::Normalize => normalized(f, a, to.is_signed()),
        ConvertOp::PackNormalized { signed } => pair(f, a, b, |f, x| normalized(f, x, signed)),
        ConvertOp::PackHalvesTowardZero => pair(f, a, b, |f, x| {
            let half = f.half_toward_zero(x);
            Real::new(f, Type::F16).output(half, &Modifiers { clamp, ..Modifiers::default() })
        }),
        ConvertOp::PackHalves => bits::join_halves(f, a, b),
        ConvertOp::PackSaturated if from.is_signed() => pair(f, a, b, |f, x| bits::saturate(f, x, Type::I16)),
        ConvertOp::PackSaturated => pair(f, a, b, |f, x| ir!(f, umin(x, u32(0xffff)))),
        ConvertOp::PackSaturatedBytes => {
            let [low, high] = [0, 16].map(|offset| {
                let half = f.signed_field(a, offset, 16);
                bits::limit(f, half, 0, 255)
            });
            ir!(f, or(low, shl_imm(high, 8)))
        }
        ConvertOp::InsertByte => {
            let (byte, place) = (ir!(f, umin(truncated(rounded_to_whole(a), to), u32(255))), f.shl_imm(b, 3));
            ir!(f, or(shl(byte, place), and(c, not(shl(u32(255), place)))))
        }
    }
}

fn pair(f: &mut Real, a: Value, b: Value, half: impl Fn(&mut Real, Value) -> Value) -> Value {
    let (low, high) = (half(f, a), half(f, b));
    bits::join_halves(f, low, high)
}

impl Real<'_, '_> {
    /// `a` as an integer, rounded toward zero and saturated.
    fn truncated(&mut self, a: Value, to: Type) -> Value {
        let (from, narrow) = (self.format, to.bits() == 16);
        let integer = self.alu(Alu::ToInt { signed: to.is_signed() || narrow, from }, &[a]);
        if narrow { bits::saturate(self, integer, to) } else { integer }
    }
}

/// A half- or single-precision float as a 16-bit UNORM or SNORM.
fn normalized(f: &mut Real, a: Value, signed: bool) -> Value {
    let from = f.format;
    let f = &mut Real::new(f, Type::F32);
    let (a, most) = (if from == f.format { a } else { f.rounded_from(from, a) }, if signed { 0x7fff } else { 0xffff });
    let scaled = ir!(f, unary({ FloatOp::RoundEven }, fmul(a, number({ most.into() }))));
    let integer = f.truncated(scaled, Type::I32);
    bits::limit(f, integer, if signed { -i64::from(most) } else { 0 }, most.into())
}
