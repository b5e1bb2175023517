//! Conversion between the bits of an element and the components that registers hold.

use std::sync::LazyLock;

use super::bits::{Bits, Field};
use crate::ir::{Alu, Builder, Float, FloatOp, Value};
use crate::isa::TypedFormat;

/// BUF_NUM_FORMAT: what a component's bits stand for.
pub(crate) mod number {
    pub(crate) const UNORM: u32 = 0;
    pub(crate) const SNORM: u32 = 1;
    pub(crate) const USCALED: u32 = 2;
    pub(crate) const SSCALED: u32 = 3;
    pub(crate) const UINT: u32 = 4;
    pub(crate) const SINT: u32 = 5;
    /// Signed and normalised so that no code is zero.
    pub(crate) const SNORM_OGL: u32 = 6;
    pub(crate) const FLOAT: u32 = 7;
}

use number::*;

const SIGNED: &[u32] = &[SNORM, SSCALED, SINT, SNORM_OGL];
const INTEGER: &[u32] = &[UINT, SINT];

/// The width of each component, from the lowest bits up, by BUF_DATA_FORMAT.
const WIDTHS: [[u8; 4]; 16] = [
    [0, 0, 0, 0],
    [8, 0, 0, 0],
    [16, 0, 0, 0],
    [8, 8, 0, 0],
    [32, 0, 0, 0],
    [16, 16, 0, 0],
    [11, 11, 10, 0],
    [10, 11, 11, 0],
    [2, 10, 10, 10],
    [10, 10, 10, 2],
    [8, 8, 8, 8],
    [32, 32, 0, 0],
    [16, 16, 16, 16],
    [32, 32, 32, 0],
    [32, 32, 32, 32],
    [0, 0, 0, 0],
];

/// GCN's format code, which is the data format above these bits.
const NUMBER: Field = Field::new(0, 3);
const DATA: Field = Field::new(3, 4);

/// GCN's code of each of RDNA's formats.
static UNIFIED: LazyLock<[u8; 128]> = LazyLock::new(|| {
    std::array::from_fn(|unified| {
        TypedFormat::Unified(unified as u8).split().map_or(0, |(data, number)| data << 3 | number)
    })
});

/// An instruction's format, as a descriptor of its generation would hold it.
pub(super) fn field_of(format: TypedFormat) -> u32 {
    match format {
        TypedFormat::Split { data, number } => data << 3 | number,
        TypedFormat::Unified(unified) => unified,
    }
    .into()
}

/// The size of an element, by a descriptor's format field.
pub(crate) fn element_bytes(field: u32, gcn: bool) -> u32 {
    let code = if gcn { field } else { UNIFIED[field as usize].into() };
    bytes_of(DATA.get(code)).into()
}

fn bytes_of(data: u32) -> u8 {
    WIDTHS[data as usize].iter().sum::<u8>() / 8
}

/// How an element holds its components. None crosses a dword.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    /// In bits; zero for a component that is missing.
    pub widths: [Bits; 4],
    /// The whole element's size.
    pub bytes: Bits,
    /// One of [`number`].
    pub number: Bits,
    /// Whether a last component of two bits is fetched unsigned, whatever the others are.
    unsigned_alpha: bool,
}

impl Layout {
    /// Components of these widths, from the lowest bits up.
    pub fn known(widths: [u8; 4], number: u32) -> Self {
        Self {
            widths: widths.map(|width| Bits::Known(width.into())),
            bytes: Bits::Known(widths.iter().map(|&width| u32::from(width)).sum::<u32>() / 8),
            number: Bits::Known(number),
            unsigned_alpha: false,
        }
    }

    /// The layout that a buffer descriptor's format field names.
    pub(super) fn of_buffer(b: &mut Builder, field: Bits, gcn: bool) -> Self {
        let code = if gcn { field } else { field.look_up(b, 128, |unified| UNIFIED[unified as usize]) };
        let (data, number) = (code.field(b, DATA), code.field(b, NUMBER));
        let layout = match (data, number) {
            (Bits::Known(data), Bits::Known(number)) => Self::known(WIDTHS[data as usize], number),
            _ => {
                let widths = [0, 1, 2, 3].map(|n| data.look_up(b, 16, |data| WIDTHS[data as usize][n]));
                Self { widths, bytes: data.look_up(b, 16, bytes_of), number, unsigned_alpha: false }
            }
        };
        Self { unsigned_alpha: gcn, ..layout }
    }

    /// The component that DST_SEL 1 gives.
    pub(super) fn one(&self, b: &mut Builder) -> Value {
        self.number.choose(b, INTEGER, |b| b.u32(1), |b| b.f32(1.0))
    }

    /// A component as 16 bits.
    pub(super) fn narrow(&self, b: &mut Builder, component: Value) -> Value {
        self.number.choose(b, INTEGER, |_| component, |b| b.convert(Float::F32, Float::F16, component))
    }

    /// The component that the low 16 bits of a register stand for.
    pub(super) fn widen(&self, b: &mut Builder, half: Value) -> Value {
        let integer = |b: &mut Builder| {
            self.number.choose(b, SIGNED, |b| b.signed_field(half, 0, 16), |b| b.and_imm(half, 0xffff))
        };
        self.number.choose(b, INTEGER, integer, |b| b.convert(Float::F16, Float::F32, half))
    }
}

/// The components in an element's dwords. Missing ones are zero.
pub(crate) fn decode(b: &mut Builder, layout: &Layout, dwords: &[Value]) -> [Value; 4] {
    let mut start = b.u32(0);
    [0, 1, 2, 3].map(|n| {
        let width = layout.widths[n];
        let present = |b: &mut Builder| {
            let which = b.shr_imm(start, 5);
            let word = pick(b, Bits::of(b, which), dwords);
            let mut component = Component::new(b, width, layout.number);
            if layout.unsigned_alpha && n == 3 {
                let unsigned = |b: &mut Builder| layout.number.look_up(b, 8, |number| number as u8 & !1).value(b);
                let number = width.choose(b, &[2], unsigned, |b| layout.number.value(b));
                component.number = Bits::of(b, number);
            }
            let bits = b.shr(word, start);
            component.decode(b, bits)
        };
        let component = width.choose(b, &[0], |b| b.u32(0), present);
        let width = width.value(b);
        start = b.add(start, width);
        component
    })
}

/// The dwords of an element that holds these components, each clamped to what it can hold.
pub(crate) fn encode(b: &mut Builder, layout: &Layout, components: [Value; 4]) -> [Value; 4] {
    let mut start = b.u32(0);
    let mut dwords = [start; 4];
    for (width, component) in layout.widths.into_iter().zip(components) {
        let present = |b: &mut Builder| Component::new(b, width, layout.number).encode(b, component);
        let bits = width.choose(b, &[0], |b| b.u32(0), present);
        let (placed, which) = (b.shl(bits, start), b.shr_imm(start, 5));
        for (n, dword) in (0..).zip(&mut dwords) {
            let old = *dword;
            *dword = Bits::of(b, which).choose(b, &[n], |b| b.or(old, placed), |_| old);
        }
        let width = width.value(b);
        start = b.add(start, width);
    }
    dwords
}

/// The value at `index`, or the last if there are too few.
pub(super) fn pick(b: &mut Builder, index: Bits, values: &[Value]) -> Value {
    let last = values[values.len() - 1];
    match index {
        Bits::Known(index) => values.get(index as usize).copied().unwrap_or(last),
        Bits::Runtime(_) => {
            (0..).zip(values).fold(last, |others, (n, &value)| index.choose(b, &[n], |_| value, |_| others))
        }
    }
}

struct Component {
    width: Bits,
    number: Bits,
    /// How many bits of a dword lie above it.
    spare: Value,
    /// Its largest unsigned value.
    ones: Value,
}

pub(crate) fn real(b: &mut Builder, op: FloatOp, x: Value, y: Value) -> Value {
    b.float(op, Float::F32, &[x, y])
}

pub(crate) fn float_of(b: &mut Builder, signed: bool, integer: Value) -> Value {
    b.alu(Alu::FromInt { signed, to: Float::F32 }, &[integer])
}

fn integer_of(b: &mut Builder, signed: bool, number: Value) -> Value {
    b.alu(Alu::ToInt { signed, from: Float::F32 }, &[number])
}

/// `number` over the integer `divisor`. The rounded reciprocal gives exactly 1 for every format's largest code.
fn over(b: &mut Builder, number: Value, divisor: Value) -> Value {
    let (one, divisor) = (b.f32(1.0), float_of(b, false, divisor));
    let mut reciprocal = real(b, FloatOp::Div, one, divisor);
    if b.constant(reciprocal).is_none() {
        // A GPU's quotient may be a step off.
        let negated = b.float(FloatOp::Neg, Float::F32, &[divisor]);
        let error = b.float(FloatOp::Fma, Float::F32, &[negated, reciprocal, one]);
        reciprocal = b.float(FloatOp::Fma, Float::F32, &[error, reciprocal, reciprocal]);
    }
    real(b, FloatOp::Mul, number, reciprocal)
}

impl Component {
    fn new(b: &mut Builder, width: Bits, number: Bits) -> Self {
        let (whole, bits, ones) = (b.u32(32), width.value(b), b.u32(u32::MAX));
        let spare = b.sub(whole, bits);
        Self { width, number, spare, ones: b.shr(ones, spare) }
    }

    /// How far a float of 10 or 11 bits lies from its place in a half.
    fn half_shift(&self, b: &mut Builder) -> Value {
        self.width.choose(b, &[16], |b| b.u32(0), |b| b.add_imm(self.spare, 17u32.wrapping_neg()))
    }

    /// From the low bits of `bits`.
    fn decode(&self, b: &mut Builder, bits: Value) -> Value {
        let signed = |b: &mut Builder| {
            let top = b.shl(bits, self.spare);
            b.sar(top, self.spare)
        };
        let code = self.number.choose(b, SIGNED, signed, |b| b.and(bits, self.ones));
        let float = |b: &mut Builder| {
            let small = |b: &mut Builder| {
                let shift = self.half_shift(b);
                let half = b.shl(code, shift);
                b.convert(Float::F16, Float::F32, half)
            };
            self.width.choose(b, &[32], |_| code, small)
        };
        let converted = |b: &mut Builder| self.number.choose(b, &[FLOAT], float, |b| self.scale_down(b, code));
        self.number.choose(b, INTEGER, |_| code, converted)
    }

    fn scale_down(&self, b: &mut Builder, code: Value) -> Value {
        let scaled = self.number.choose(b, SIGNED, |b| float_of(b, true, code), |b| float_of(b, false, code));
        let snorm = |b: &mut Builder| {
            let most = b.shr_imm(self.ones, 1);
            let (fraction, least) = (over(b, scaled, most), b.f32(-1.0));
            real(b, FloatOp::Max, fraction, least)
        };
        let odd = |b: &mut Builder| {
            let (twice, one) = (real(b, FloatOp::Add, scaled, scaled), b.f32(1.0));
            real(b, FloatOp::Add, twice, one)
        };
        let unorm = |b: &mut Builder| {
            let steps = self.number.choose(b, &[SNORM_OGL], odd, |_| scaled);
            over(b, steps, self.ones)
        };
        let normalised = |b: &mut Builder| self.number.choose(b, &[SNORM], snorm, unorm);
        self.number.choose(b, &[USCALED, SSCALED], |_| scaled, normalised)
    }

    fn encode(&self, b: &mut Builder, component: Value) -> Value {
        let fixed = |b: &mut Builder| {
            let most = self.number.choose(b, SIGNED, |b| b.shr_imm(self.ones, 1), |_| self.ones);
            let code = self.number.choose(b, INTEGER, |_| component, |b| self.scale_up(b, component, most));
            let signed = |b: &mut Builder| {
                let (below, least) = (b.smin(code, most), b.not(most));
                b.smax(below, least)
            };
            self.number.choose(b, SIGNED, signed, |b| b.umin(code, most))
        };
        let unsigned_float = |b: &mut Builder| {
            let (zero, shift) = (b.u32(0), self.half_shift(b));
            let (negative, half) = (real(b, FloatOp::Lt, component, zero), b.half_toward_zero(component));
            let code = b.shr(half, shift);
            b.select(negative, zero, code)
        };
        let small = |b: &mut Builder| {
            self.width.choose(b, &[16], |b| b.convert(Float::F32, Float::F16, component), unsigned_float)
        };
        let code = self.number.choose(b, &[FLOAT], |b| self.width.choose(b, &[32], |_| component, small), fixed);
        b.and(code, self.ones)
    }

    fn scale_up(&self, b: &mut Builder, component: Value, most: Value) -> Value {
        let normalised = |b: &mut Builder| {
            let (most, least) = (float_of(b, false, most), b.f32(-1.0));
            let under = real(b, FloatOp::Lt, component, least);
            let component = b.select(under, least, component);
            let steps = real(b, FloatOp::Mul, component, most);
            b.float(FloatOp::RoundEven, Float::F32, &[steps])
        };
        let steps = self.number.choose(b, &[USCALED, SSCALED], |_| component, normalised);
        self.number.choose(b, SIGNED, |b| integer_of(b, true, steps), |b| integer_of(b, false, steps))
    }
}
