//! Reads operands.

use crate::ir::{self, Memory, Space, Value, Width};
use crate::isa::{Operand, Sgpr, Special, Type};
use crate::lower::Lowerer;

/// An operand as a B32.
pub(crate) fn source(cx: &mut Lowerer, operand: Operand) -> Value {
    read(cx, operand, Type::U32)
}

/// The same, as a B64.
pub(crate) fn source64(cx: &mut Lowerer, operand: Operand) -> Value {
    read(cx, operand, Type::U64)
}

/// An operand as a Bool if `ty` is a mask, as a B64 if it is that wide, and otherwise as a whole B32.
pub(super) fn read(cx: &mut Lowerer, operand: Operand, ty: Type) -> Value {
    let wide = ty.bits() == 64;
    match operand {
        Operand::Sgpr(first) if ty == Type::Mask => cx.mask(first),
        _ if ty == Type::Mask => {
            let bits = if cx.wave().lanes() == 64 { Type::U64 } else { Type::U32 };
            let bits = read(cx, operand, bits);
            cx.lane_bit(bits)
        }
        Operand::Vgpr(first) if wide => cx.vgpr64(first),
        Operand::Vgpr(register) => cx.vgpr(register),
        Operand::Sgpr(first) if wide => cx.sgpr64(first),
        Operand::Sgpr(register) => cx.sgpr(register),
        Operand::Special(source) => {
            let value = special(cx, source);
            if wide { value } else { cx.lo(value) }
        }
        _ => cx.bits(holder(ty), operand.constant(ty).unwrap_or_default()),
    }
}

/// An operand as a B32 that is right in inactive lanes too.
pub(super) fn read_all_lanes(cx: &mut Lowerer, operand: Operand) -> Value {
    match operand {
        Operand::Vgpr(register) => cx.vgpr_all_lanes(register),
        _ => source(cx, operand),
    }
}

/// The IR type that holds an operand.
pub(super) fn holder(ty: Type) -> ir::Type {
    if ty.bits() == 64 { ir::Type::B64 } else { ir::Type::B32 }
}

/// Writes one or two scalar registers, by the value's type.
pub(super) fn write_scalar(cx: &mut Lowerer, first: Sgpr, value: Value) {
    if cx.ty(value) == ir::Type::B64 { cx.set_sgpr64(first, value) } else { cx.set_sgpr(first, value) }
}

/// A special source, as a B64.
fn special(cx: &mut Lowerer, source: Special) -> Value {
    let last = u64::from(u32::MAX);
    match source {
        Special::SharedBase => cx.u64(Special::SHARED_APERTURE),
        Special::SharedLimit => cx.u64(Special::SHARED_APERTURE + last),
        Special::PrivateBase => cx.u64(Special::PRIVATE_APERTURE),
        Special::PrivateLimit => cx.u64(Special::PRIVATE_APERTURE + last),
        Special::PopsExitingWaveId => cx.u64(0),
        Special::Vccz => ir!(cx, widen(flag(not(any(mask({ Sgpr::VCC_LO })))))),
        Special::Execz => ir!(cx, widen(flag(not(any(exec()))))),
        Special::Scc => ir!(cx, widen(flag(scc()))),
        Special::LdsDirect => {
            let value = lds_direct(cx);
            cx.widen(value)
        }
    }
}

/// M0 holds an address in bits 15:0, the size's logarithm in 17:16, and in bit 18 whether to sign-extend.
fn lds_direct(cx: &mut Lowerer) -> Value {
    let m0 = cx.sgpr(Sgpr::M0);
    let dword = ir!(cx, load({ Memory::new(Space::Lds, Width::Dwords(1)) }, and_imm(m0, 0xfffc), exec()));
    let spare = ir!(cx, sub(u32(32), shl(u32(8), field(m0, 16, 2))));
    let top = ir!(cx, shl(shr(dword, shl_imm(m0, 3)), spare));
    ir!(cx, select(nonzero(field(m0, 18, 1)), sar(top, spare), shr(top, spare)))
}
