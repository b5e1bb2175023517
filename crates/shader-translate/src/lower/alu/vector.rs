//! The vector ALU: takes sources through their selectors and modifiers, and results back.

use super::bits::{self, part};
use super::integer::{self, Sum};
use super::operand::read;
use super::{Real, compare, convert, division, float, lanes, relative};
use crate::error::Result;
use crate::ir::{Float, Value};
use crate::isa::operation::{ConvertOp, FloatOp, IntOp, Test, VectorOp};
use crate::isa::{Isa, Modifiers, Operand, Select, Sgpr, Type, Unused, Vector, VectorEncoding};
use crate::lower::Lowerer;

/// Lowers a vector ALU instruction.
pub(crate) fn vector(cx: &mut Lowerer, vector: &Vector) -> Result<()> {
    match vector.opcode.op {
        VectorOp::Nop => {}
        VectorOp::Lane(op) => lanes::lower(cx, op, vector),
        _ if vector.opcode.dst == Type::U128 => quad_sad(cx, vector),
        op => {
            let [from, to] = if let VectorOp::MoveRelative(by) = op { relative::indices(cx, by) } else { [None; 2] };
            let (raw, written) = fetch(cx, vector, from);
            let mut lowering = Lowering { cx, vector, raw, written };
            if let Some(result) = lowering.result() {
                lowering.write(result, to);
            }
        }
    }
    Ok(())
}

/// The sources' registers or constants, after DPP, and the lanes that are written.
fn fetch(cx: &mut Lowerer, vector: &Vector, index: Option<Value>) -> ([Value; 3], Value) {
    let types = vector.opcode.src;
    let (first, written) = match (vector.src[0], vector.encoding) {
        (Operand::Vgpr(register), VectorEncoding::Dpp16(dpp)) => {
            let value = relative::read_vgpr(cx, register, index);
            lanes::dpp16(cx, value, dpp)
        }
        (Operand::Vgpr(register), VectorEncoding::Dpp8 { lanes, fetch_inactive }) => {
            let value = relative::read_vgpr(cx, register, index);
            lanes::dpp8(cx, value, lanes, fetch_inactive)
        }
        (Operand::Vgpr(register), _) if index.is_some() => (relative::read_vgpr(cx, register, index), cx.exec()),
        (operand, _) => (read(cx, operand, constant_type(cx.isa(), vector, 0)), cx.exec()),
    };
    let mut other = |n: usize| match types[n] {
        Type::None => first,
        _ => read(cx, vector.src[n], constant_type(cx.isa(), vector, n)),
    };
    ([first, other(1), other(2)], written)
}

/// The type in which source `n` takes an inline constant.
fn constant_type(isa: Isa, vector: &Vector, n: usize) -> Type {
    match (vector.opcode.op, vector.opcode.src[n]) {
        (VectorOp::Mix { .. }, _) if vector.modifiers.op_sel_hi >> n & 1 == 1 => Type::F16,
        (_, Type::F16) if isa == Isa::Gfx7 => Type::F32,
        (_, ty) => ty,
    }
}

struct Lowering<'c, 'a> {
    cx: &'c mut Lowerer<'a>,
    vector: &'c Vector,
    raw: [Value; 3],
    written: Value,
}

impl Lowering<'_, '_> {
    /// The vector result, if there is one. A mask result is written here.
    fn result(&mut self) -> Option<Value> {
        let Vector { opcode, modifiers, .. } = self.vector;
        if opcode.form.is_packed() {
            let [low, high] = self.packed_halves().map(|modifiers| self.compute(&modifiers));
            return Some(bits::join_halves(self.cx, low?, high?));
        }
        self.compute(modifiers)
    }

    /// The modifiers with which a packed opcode works out its low and its high half.
    fn packed_halves(&self) -> [Modifiers; 2] {
        let both = self.vector.modifiers;
        match self.vector.encoding {
            VectorEncoding::Vop3p => {
                [Modifiers { abs: 0, ..both }, Modifiers { abs: 0, neg: both.abs, op_sel: both.op_sel_hi, ..both }]
            }
            _ => [Modifiers { op_sel: 0, ..both }, Modifiers { op_sel: 0b111, ..both }],
        }
    }

    /// Source `n` as the operation takes it: a 16-bit integer is extended, and a half's high bits are anything.
    fn source(&mut self, n: usize, ty: Type, modifiers: &Modifiers) -> Value {
        let (cx, mut value) = (&mut *self.cx, self.raw[n]);
        if let (VectorEncoding::Sdwa(sdwa), 0 | 1) = (self.vector.encoding, n)
            && sdwa.src[n].bits < 32
        {
            value = part(cx, value, sdwa.src[n].shift.into(), sdwa.src[n].bits.into(), sdwa.sign_extend >> n & 1 == 1);
        }
        let half = u32::from(modifiers.op_sel >> n & 1) * 16;
        match (ty, self.vector.opcode.op) {
            (Type::U16 | Type::I16, _) => part(cx, value, half, 16, ty.is_signed()),
            // These take their bits as they are, but for the sign.
            (Type::U32, VectorOp::Move | VectorOp::Select) => Real::new(cx, Type::F32).signed(value, modifiers, n),
            (Type::F16 | Type::F32 | Type::F64, op) => {
                let f = &mut Real::new(cx, ty);
                value = if ty == Type::F16 && half != 0 { f.shr_imm(value, half) } else { value };
                value = f.signed(value, modifiers, n);
                if matches!(op, VectorOp::Compare(it) if it.test == Test::Class) { value } else { f.input(value) }
            }
            _ => value,
        }
    }

    fn sources(&mut self, modifiers: &Modifiers) -> [Value; 3] {
        let (opcode, mut sources) = (self.vector.opcode, self.raw);
        for (n, ty) in opcode.src.into_iter().enumerate() {
            sources[n] = match opcode.op {
                VectorOp::Mix { .. } if modifiers.op_sel_hi >> n & 1 == 1 => {
                    let half = self.source(n, Type::F16, modifiers);
                    Real::new(self.cx, Type::F32).rounded_from(Float::F16, half)
                }
                _ if ty == Type::None => break,
                _ => self.source(n, ty, modifiers),
            };
        }
        if opcode.form.is_reversed() {
            sources.swap(0, 1);
        }
        sources
    }

    fn compute(&mut self, modifiers: &Modifiers) -> Option<Value> {
        let opcode = self.vector.opcode;
        let (from, to) = (opcode.src[0], opcode.dst);
        // gfx7 only clamps floats.
        let clamp = modifiers.clamp && self.cx.isa() != Isa::Gfx7;
        let sources @ [a, b, c] = self.sources(modifiers);
        let cx = &mut *self.cx;
        let result = match opcode.op {
            VectorOp::Nop | VectorOp::Lane(_) => return None,
            VectorOp::Move | VectorOp::MoveRelative(_) => a,
            VectorOp::Select => cx.select(c, b, a),
            VectorOp::Float(op) => float::compute(&mut Real::new(cx, to), op, sources),
            VectorOp::Int(op) => integer::compute(cx, op, to, clamp, sources),
            VectorOp::Bits(op) => bits::compute(cx, op, if from.is_signed() { from } else { to }, a, b),
            VectorOp::Convert(op) => convert::compute(cx, op, [from, to], modifiers.clamp, sources),
            VectorOp::Dot(width) => self.dot(width.into(), sources),
            VectorOp::Mix { fused, .. } => {
                let single = &mut Real::new(cx, Type::F32);
                let (sum, format) =
                    (float::compute(single, if fused { FloatOp::Fma } else { FloatOp::Mad }, sources), single.format);
                if to == Type::F16 { Real::new(cx, to).rounded_from(format, sum) } else { sum }
            }
            VectorOp::Carry { subtract } => {
                let (sum, carry) = bits::with_carry(cx, subtract, a, b, (opcode.src[2] == Type::Mask).then_some(c));
                let bound = if subtract { 0 } else { u32::MAX };
                let sum = if clamp { ir!(cx, select(carry, u32(bound), sum)) } else { sum };
                self.with_mask((sum, carry))
            }
            VectorOp::WideMad => {
                let results = integer::wide_mad(cx, to, clamp, sources);
                self.with_mask(results)
            }
            VectorOp::DivScale => {
                let results = division::scale(&mut Real::new(cx, to), a, b, c);
                self.with_mask(results)
            }
            VectorOp::Compare(comparison) => {
                let holds = compare::test(cx, comparison.test, from, a, b);
                let mask = self.write_mask(holds);
                if comparison.exec {
                    self.cx.set_exec(mask);
                }
                return None;
            }
        };
        if !to.is_float() {
            return Some(result);
        }
        let result = if Real::new(self.cx, to).saturates() { self.without_overflow(result, sources) } else { result };
        Some(Real::new(self.cx, to).output(result, modifiers))
    }

    /// A half under FP16_OVFL. It is infinite only if a source is, or where the operation divides by zero.
    fn without_overflow(&mut self, result: Value, sources: [Value; 3]) -> Value {
        let opcode = self.vector.opcode;
        let divisor = match opcode.op {
            VectorOp::Float(FloatOp::Rcp(_) | FloatOp::Rsq(_) | FloatOp::Log(_)) => Some(0),
            VectorOp::Float(FloatOp::DivFixup) => Some(1),
            _ => None,
        };
        let mut may_be_infinite = self.cx.bool(false);
        for (n, (source, ty)) in sources.into_iter().zip(opcode.src).enumerate() {
            // The quotient that is to be fixed up may be what has overflowed.
            if ty.is_float() && (opcode.op, n) != (VectorOp::Float(FloatOp::DivFixup), 0) {
                let f = &mut Real::new(self.cx, ty);
                may_be_infinite = ir!(f, or(may_be_infinite, is_infinite(source)));
                if divisor == Some(n) {
                    may_be_infinite = ir!(f, or(may_be_infinite, is_zero(source)));
                }
            }
        }
        Real::new(self.cx, Type::F16).saturated(result, may_be_infinite)
    }

    /// Writes a mask, in which inactive lanes are zero, and gives it.
    fn write_mask(&mut self, holds: Value) -> Value {
        let mask = self.cx.and(holds, self.written);
        if self.vector.sdst != Sgpr::NULL {
            self.cx.set_mask(self.vector.sdst, mask);
        }
        mask
    }

    fn with_mask(&mut self, (result, holds): (Value, Value)) -> Value {
        self.write_mask(holds);
        result
    }

    fn dot(&mut self, width: u32, [a, b, addend]: [Value; 3]) -> Value {
        let Vector { opcode, modifiers, .. } = self.vector;
        let sum = Sum { ty: opcode.dst, clamp: modifiers.clamp };
        if width < 16 {
            let element = |low| [a, b].map(|x| part(self.cx, x, low, width, opcode.dst.is_signed()));
            let products: Vec<_> = (0..32).step_by(width as usize).map(element).collect();
            return sum.of(self.cx, &products, &[addend]);
        }
        let halves = self.packed_halves();
        let products = halves.map(|modifiers| [0, 1].map(|n| self.source(n, opcode.src[n], &modifiers)));
        if !opcode.dst.is_float() {
            return sum.of(self.cx, &products, &[addend]);
        }
        let addend = self.source(2, Type::F32, &halves[0]);
        let mut single = Real::new(self.cx, Type::F32);
        let f = &mut single.flushing();
        products.into_iter().fold(addend, |sum, [a, b]| {
            ir!(f, fma(rounded_from({ Float::F16 }, a), rounded_from({ Float::F16 }, b), sum))
        })
    }

    /// The part of its register that the result fills, and what becomes of the rest.
    fn placement(&self) -> Option<(Select, Unused)> {
        let Vector { opcode, encoding, modifiers, .. } = *self.vector;
        let high = match (encoding, opcode.op) {
            (VectorEncoding::Sdwa(sdwa), _) => {
                let bits = sdwa.dst.bits.min(if opcode.form.is_packed() { 32 } else { opcode.dst.bits() as u8 });
                return (bits < 32).then_some((Select { bits, ..sdwa.dst }, sdwa.unused));
            }
            _ if opcode.dst.bits() != 16 || opcode.form.is_packed() => return None,
            (_, VectorOp::Mix { high, .. }) => high,
            _ => modifiers.op_sel & 8 != 0,
        };
        // The one 16-bit result that gfx7 has clears the high half. All later ones keep the other half.
        let is_gfx7s = opcode.op == VectorOp::Convert(ConvertOp::Plain) && opcode.src[0] == Type::F32;
        let unused = if self.cx.isa().is_gcn() && is_gfx7s && !high { Unused::Pad } else { Unused::Preserve };
        Some((Select { shift: u8::from(high) * 16, bits: 16 }, unused))
    }

    fn write(&mut self, mut result: Value, index: Option<Value>) {
        let (placement, dst) = (self.placement(), self.vector.dst);
        let cx = &mut *self.cx;
        if let Some((Select { shift, bits }, unused)) = placement {
            result =
                ir!(cx, shl_imm({ part(cx, result, 0, bits.into(), unused == Unused::SignExtend) }, { shift.into() }));
            if unused == Unused::Preserve {
                let old = if index.is_some() { relative::read_vgpr(cx, dst, index) } else { cx.vgpr(dst) };
                result = ir!(cx, or(result, and_imm(old, { !(((1 << bits) - 1) << shift) })));
            }
        }
        if self.vector.opcode.dst.bits() == 64 {
            return cx.set_vgpr64(dst, result);
        }
        relative::write_vgpr(cx, dst, index, result, self.written);
    }
}

/// `v_mqsad_u32_u8`, the one opcode whose operands are wider than a value.
fn quad_sad(cx: &mut Lowerer, vector: &Vector) {
    let (bytes, reference) = (read(cx, vector.src[0], Type::U64), read(cx, vector.src[1], Type::U32));
    let before = [0, 1, 2, 3].map(|n| match vector.src[2] {
        Operand::Vgpr(first) => cx.vgpr(first.offset(n)),
        Operand::Sgpr(first) => cx.sgpr(first.offset(n)),
        constant => read(cx, constant, Type::U32),
    });
    let masked = vector.opcode.op == VectorOp::Int(IntOp::QuadSad { masked: true });
    let sums =
        integer::quad_sad(cx, Sum { ty: Type::U32, clamp: vector.modifiers.clamp }, masked, bytes, reference, before);
    (0..).zip(sums).for_each(|(n, sum)| cx.set_vgpr(vector.dst.offset(n), sum));
}
