//! Arithmetic in one floating-point format, under the MODE register.

use std::ops::{Deref, DerefMut};

use crate::ir::{Float, FloatOp, Value};
use crate::isa::{Modifiers, Type};
use crate::lower::Lowerer;

/// MODE's bit that makes clamping turn NaN into zero.
const DX10_CLAMP: u32 = 1 << 8;
/// MODE's bit that asks for IEEE 754's rules on signalling NaNs, and turns output modifiers off.
const IEEE: u32 = 1 << 9;

/// MODE's bit that makes a half which overflows the largest finite one.
const FP16_OVFL: u32 = crate::Config::FP16_OVFL;

/// The context, with float operations in one format.
pub(crate) struct Real<'c, 'a> {
    cx: &'c mut Lowerer<'a>,
    pub(super) format: Float,
}

impl<'a> Deref for Real<'_, 'a> {
    type Target = Lowerer<'a>;

    fn deref(&self) -> &Self::Target {
        self.cx
    }
}

impl DerefMut for Real<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.cx
    }
}

macro_rules! operations {
    ($($name:ident($($arg:ident),*) = $op:ident;)*) => {$(
        pub(super) fn $name(&mut self, $($arg: Value),*) -> Value {
            self.cx.float(FloatOp::$op, self.format, &[$($arg),*])
        }
    )*};
}

impl<'c, 'a> Real<'c, 'a> {
    /// Arithmetic on `ty`. Anything but half and double precision counts as single.
    pub fn new(cx: &'c mut Lowerer<'a>, ty: Type) -> Self {
        let format = match ty {
            Type::F16 => Float::F16,
            Type::F64 => Float::F64,
            _ => cx.single(),
        };
        Self { cx, format }
    }

    /// The same, but single precision flushes denormals whatever MODE says, as some opcodes do.
    pub(super) fn flushing(&mut self) -> Real<'_, 'a> {
        Real { format: if self.format == Float::F32 { Float::F32Flush } else { self.format }, cx: self.cx }
    }

    operations! {
        neg(a) = Neg;
        abs(a) = Abs;
        fadd(a, b) = Add;
        fmul(a, b) = Mul;
        fma(a, b, c) = Fma;
        fmin(a, b) = Min;
        fmax(a, b) = Max;
        floor(a) = Floor;
        ldexp(a, exponent) = Ldexp;
        feq(a, b) = Eq;
        flt(a, b) = Lt;
        fle(a, b) = Le;
        is_nan(a) = IsNan;
    }

    pub(super) fn unary(&mut self, op: FloatOp, a: Value) -> Value {
        self.cx.float(op, self.format, &[a])
    }

    pub(super) fn fsub(&mut self, a: Value, b: Value) -> Value {
        ir!(self, fadd(a, neg(b)))
    }

    pub(super) fn number(&mut self, number: f64) -> Value {
        self.cx.real(self.format, number)
    }

    /// The constant with these bits.
    pub(super) fn pattern(&mut self, bits: u64) -> Value {
        self.cx.bits(self.format.ty(), bits)
    }

    /// Only these bits of `a`.
    pub(super) fn masked(&mut self, a: Value, bits: u64) -> Value {
        ir!(self, and(a, pattern(bits)))
    }

    pub(super) fn layout(&self) -> FloatFields {
        FloatFields::of(self.format)
    }

    pub(super) fn is_zero(&mut self, a: Value) -> Value {
        ir!(self, feq(a, pattern(0)))
    }

    pub(super) fn is_infinite(&mut self, a: Value) -> Value {
        ir!(self, feq(abs(a), number({ f64::INFINITY })))
    }

    pub(super) fn is_finite(&mut self, a: Value) -> Value {
        ir!(self, flt(abs(a), number({ f64::INFINITY })))
    }

    /// Only the sign bit.
    pub(super) fn sign(&mut self, a: Value) -> Value {
        self.masked(a, self.layout().sign())
    }

    /// The biased exponent, as a B32.
    pub(super) fn exponent(&mut self, a: Value) -> Value {
        let FloatFields { fraction_bits, bias } = self.layout();
        let top = if self.format == Float::F64 { self.hi(a) } else { a };
        ir!(self, and_imm(shr_imm(top, { fraction_bits % 32 }), { 2 * bias + 1 }))
    }

    /// A denormal as the zero of its sign.
    pub(super) fn flush(&mut self, a: Value) -> Value {
        ir!(self, select(eq_imm(exponent(a), 0), sign(a), a))
    }

    /// The same, if the format's own operations flush. For results that none of them made.
    pub(super) fn canonical(&mut self, a: Value) -> Value {
        if self.format == Float::F32Flush { self.flush(a) } else { a }
    }

    /// This format's two bits of the field of MODE that starts at `low`.
    pub(super) fn mode_field(&self, low: u32) -> u32 {
        self.mode() >> (low + if matches!(self.format, Float::F16 | Float::F64) { 2 } else { 0 }) & 3
    }

    pub(super) fn is_ieee(&self) -> bool {
        self.mode() & IEEE != 0
    }

    /// `a`, flushed unless its bit of MODE's FP_DENORM allows denormals or the format sees to it.
    fn denormals(&mut self, a: Value, allowed: u32) -> Value {
        if self.format == Float::F32Flush || self.mode_field(4) & allowed != 0 { a } else { self.flush(a) }
    }

    /// Source `n`, with its absolute value and negation.
    pub fn signed(&mut self, mut a: Value, modifiers: &Modifiers, n: usize) -> Value {
        if modifiers.abs >> n & 1 == 1 {
            a = self.abs(a);
        }
        if modifiers.neg >> n & 1 == 1 { self.neg(a) } else { a }
    }

    /// A source as arithmetic sees it.
    pub(super) fn input(&mut self, a: Value) -> Value {
        self.denormals(a, 1)
    }

    /// Whether a result that overflows is the largest finite number.
    pub(super) fn saturates(&self) -> bool {
        self.format == Float::F16 && self.mode() & FP16_OVFL != 0
    }

    /// A result, made finite unless the Bool says that an infinity is its true value.
    pub(super) fn saturated(&mut self, a: Value, may_be_infinite: Value) -> Value {
        ir!(self, select(and(is_infinite(a), not(may_be_infinite)), sub(a, pattern(1)), a))
    }

    /// `a` times an output modifier's factor. A zero of either sign becomes +0.
    fn scaled(&mut self, a: Value, factor: Value) -> Value {
        let product = ir!(self, fadd(rounded_mul(a, factor), pattern(0)));
        if self.saturates() { ir!(self, saturated(product, is_infinite(a))) } else { product }
    }

    /// A result, scaled, clamped and flushed.
    pub fn output(&mut self, mut a: Value, modifiers: &Modifiers) -> Value {
        // Scaling is off wherever denormal results are on, and it turns -0 into +0.
        if modifiers.omod != 0 && !self.is_ieee() && self.mode_field(4) & 2 == 0 {
            a = ir!(self, scaled(a, number({ [1.0, 2.0, 4.0, 0.5][usize::from(modifiers.omod & 3)] })));
        }
        if modifiers.clamp {
            let clamped = self.unary(FloatOp::Saturate, a);
            a = if self.mode() & DX10_CLAMP != 0 { clamped } else { ir!(self, select(is_nan(a), a, clamped)) };
        }
        self.denormals(a, 2)
    }
}

/// Where a format keeps its fields.
#[derive(Clone, Copy)]
pub(super) struct FloatFields {
    pub fraction_bits: u32,
    pub bias: u32,
}

impl FloatFields {
    pub fn of(format: Float) -> Self {
        match format {
            Float::F16 => Self { fraction_bits: 10, bias: 15 },
            Float::F32 | Float::F32Flush => Self { fraction_bits: 23, bias: 127 },
            Float::F64 => Self { fraction_bits: 52, bias: 1023 },
        }
    }

    /// The bits of 2 to the power of `exponent`.
    pub fn power(self, exponent: i32) -> u64 {
        u64::from(self.bias.wrapping_add_signed(exponent)) << self.fraction_bits
    }

    pub fn least_normal(self) -> u64 {
        1 << self.fraction_bits
    }

    pub fn infinity(self) -> u64 {
        u64::from(2 * self.bias + 1) << self.fraction_bits
    }

    /// The bit that makes a NaN quiet.
    pub fn quiet(self) -> u64 {
        self.least_normal() / 2
    }

    pub fn sign(self) -> u64 {
        self.infinity() + self.least_normal()
    }
}
