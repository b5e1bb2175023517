//! Integer operations that only the vector unit has.

use super::bits::{self, part};
use crate::ir::{Builder, Value};
use crate::isa::Type;
use crate::isa::operation::{BitOp, IntOp};

/// `op`, with a result of type `ty`. 16-bit sources come extended to 32 bits.
pub(super) fn compute(b: &mut Builder, op: IntOp, ty: Type, clamp: bool, [x, y, z]: [Value; 3]) -> Value {
    let shared = |b: &mut Builder, op, x, y| bits::compute(b, op, ty, x, y);
    let sum = Sum { ty, clamp };
    match op {
        IntOp::Add => sum.of(b, &[], &[x, y]),
        IntOp::Sub => {
            let difference = ir!(b, sub({ sum.term(b, x) }, { sum.term(b, y) }));
            sum.result(b, difference)
        }
        IntOp::Mad => sum.of(b, &[[x, y]], &[z]),
        IntOp::Mul24 | IntOp::MulHigh24 | IntOp::Mad24 => {
            let factors = [x, y].map(|factor| part(b, factor, 0, 24, ty.is_signed()));
            match op {
                IntOp::Mul24 => sum.of(b, &[factors], &[]),
                IntOp::Mad24 => sum.of(b, &[factors], &[z]),
                _ => shared(b, BitOp::MulHigh, factors[0], factors[1]),
            }
        }
        IntOp::Min3 | IntOp::Max3 => {
            let op = if op == IntOp::Min3 { BitOp::Min } else { BitOp::Max };
            [y, z].into_iter().fold(x, |x, y| shared(b, op, x, y))
        }
        IntOp::Med3 => {
            let (low, high) = (shared(b, BitOp::Min, x, y), shared(b, BitOp::Max, x, y));
            let raised = shared(b, BitOp::Max, z, low);
            shared(b, BitOp::Min, raised, high)
        }
        IntOp::Add3 => ir!(b, add(add(x, y), z)),
        IntOp::Or3 => ir!(b, or(or(x, y), z)),
        IntOp::Xor3 => ir!(b, xor(xor(x, y), z)),
        IntOp::XorAdd => ir!(b, add(xor(x, y), z)),
        IntOp::AndOr => ir!(b, or(and(x, y), z)),
        IntOp::ShiftAdd => ir!(b, add(shl(x, y), z)),
        IntOp::AddShift => ir!(b, shl(add(x, y), z)),
        IntOp::ShiftOr => ir!(b, or(shl(x, y), z)),
        IntOp::Extract => bits::extract(b, ty, x, y, z),
        IntOp::Insert => ir!(b, or(and(x, y), and(not(x), z))),
        IntOp::AlignBit | IntOp::AlignByte => {
            let amount = if op == IntOp::AlignBit { z } else { b.shl_imm(z, 3) };
            ir!(b, or(shr(y, amount), shl(shl_imm(x, 1), not(amount))))
        }
        IntOp::Permute => each_byte(b, |b, low| permuted_byte(b, x, y, z, low)),
        IntOp::CountOnes => ir!(b, add({ bits::count_ones(b, x) }, y)),
        IntOp::Lerp => {
            each_byte(b, |b, low| ir!(b, shr_imm(add(add(field(x, low, 8), field(y, low, 8)), field(z, low, 1)), 1)))
        }
        IntOp::Sad(_) | IntOp::SadHigh | IntOp::MaskedSad => {
            let width = if let IntOp::Sad(width) = op { width.into() } else { 8 };
            let distance = distance(b, x, y, width, op == IntOp::MaskedSad);
            let placed = if op == IntOp::SadHigh { b.shl_imm(distance, 16) } else { distance };
            sum.of(b, &[], &[placed, z])
        }
        IntOp::QuadSad { masked } => {
            let before = [0, 16, 32, 48].map(|low| ir!(b, and_imm(lo(shr_imm(z, low)), 0xffff)));
            let [s0, s1, s2, s3] = quad_sad(b, Sum { ty: Type::U16, clamp }, masked, x, y, before);
            ir!(b, pack({ bits::join_halves(b, s0, s1) }, { bits::join_halves(b, s2, s3) }))
        }
    }
}

/// Arithmetic that wraps, or with `clamp` is done in 64 bits and saturated.
#[derive(Clone, Copy)]
pub(super) struct Sum {
    pub ty: Type,
    pub clamp: bool,
}

impl Sum {
    fn term(self, b: &mut Builder, x: Value) -> Value {
        match (self.clamp, self.ty.is_signed()) {
            (false, _) => x,
            (true, false) => b.widen(x),
            (true, true) => b.widen_signed(x),
        }
    }

    fn result(self, b: &mut Builder, exact: Value) -> Value {
        if self.clamp { ir!(b, lo({ bits::saturate(b, exact, self.ty) })) } else { exact }
    }

    /// The sum of some products and some addends.
    pub fn of(self, b: &mut Builder, products: &[[Value; 2]], addends: &[Value]) -> Value {
        let mut total = None;
        let mut include = |b: &mut Builder, term| total = Some(total.map_or(term, |total| b.add(total, term)));
        for &[x, y] in products {
            let product = ir!(b, mul({ self.term(b, x) }, { self.term(b, y) }));
            include(b, product);
        }
        for &x in addends {
            let term = self.term(b, x);
            include(b, term);
        }
        let total = total.unwrap_or_else(|| b.u32(0));
        self.result(b, total)
    }
}

/// A dword of the bytes that `byte` gives for bits 0, 8, 16 and 24.
fn each_byte(b: &mut Builder, byte: impl Fn(&mut Builder, u32) -> Value) -> Value {
    let first = byte(b, 0);
    [8, 16, 24].into_iter().fold(first, |others, low| ir!(b, or(others, shl_imm({ byte(b, low) }, low))))
}

/// Selectors 0 to 7 pick a byte, 8 to 11 the sign of a half, 12 zeros and the rest ones.
fn permuted_byte(b: &mut Builder, high: Value, low: Value, selectors: Value, place: u32) -> Value {
    let selector = b.field(selectors, place, 8);
    let picked = ir!(b, shr(select(ult_imm(selector, 4), low, high), shl_imm(selector, 3)));
    let sign = ir!(b, sar_imm(shl(select(ult_imm(selector, 10), low, high), shl_imm(not(selector), 4)), 31));
    let fill = ir!(b, select(eq_imm(selector, 12), u32(0), u32(255)));
    ir!(b, and_imm(select(ult_imm(selector, 8), picked, select(ult_imm(selector, 12), sign, fill)), 255))
}

/// The sum of the elements' unsigned distances. With `masked`, a zero in `reference` leaves its element out.
fn distance(b: &mut Builder, x: Value, reference: Value, width: u32, masked: bool) -> Value {
    let zero = b.u32(0);
    (0..32).step_by(width as usize).fold(zero, |total, low| {
        let [x, y] = [x, reference].map(|value| b.field(value, low, width));
        let apart = ir!(b, sub(umax(x, y), umin(x, y)));
        let counted = if masked { ir!(b, select(eq_imm(y, 0), zero, apart)) } else { apart };
        b.add(total, counted)
    })
}

/// Adds to each of four sums the distance between `reference` and the four bytes from that place in `bytes` on.
pub(super) fn quad_sad(
    b: &mut Builder,
    sum: Sum,
    masked: bool,
    bytes: Value,
    reference: Value,
    before: [Value; 4],
) -> [Value; 4] {
    std::array::from_fn(|n| {
        let window = ir!(b, lo(shr_imm(bytes, { 8 * n as u32 })));
        let distance = distance(b, window, reference, 8, masked);
        sum.of(b, &[], &[distance, before[n]])
    })
}

/// `x * y + z` in 64 bits, and the 65th bit of the exact result.
pub(super) fn wide_mad(b: &mut Builder, ty: Type, clamp: bool, [x, y, z]: [Value; 3]) -> (Value, Value) {
    let product = ir!(b, pack(mul(x, y), { bits::compute(b, BitOp::MulHigh, ty, x, y) }));
    let (result, carry) = bits::with_carry(b, false, product, z, None);
    let top = if ty.is_signed() { ir!(b, xor(carry, slt(hi(xor(product, z)), u32(0)))) } else { carry };
    let clamped = match (clamp, ty.is_signed()) {
        (false, _) => result,
        (true, false) => ir!(b, select(top, u64({ u64::MAX }), result)),
        (true, true) => {
            let bound = ir!(b, select(top, u64({ 1 << 63 }), u64({ u64::MAX / 2 })));
            ir!(b, select(xor(top, slt(hi(result), u32(0))), bound, result))
        }
    };
    (clamped, top)
}
