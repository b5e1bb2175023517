//! Scalar instructions that act on the wave: branch conditions, messages and hardware registers.

use super::operand::source64;
use super::{forks, source};
use crate::abi::FaultKind;
use crate::error::{Error, Result};
use crate::ir::Value;
use crate::isa::operation::{ControlOp, ScalarOp};
use crate::isa::{BranchCondition, Operand, Scalar, Sgpr, Special};
use crate::lower::Lowerer;
use crate::lower::registers::Register;

/// The numbers of hardware registers.
const MODE: u32 = 1;
const STATUS: u32 = 2;
const TRAPSTS: u32 = 3;
const HW_ID: u32 = 4;
const IB_STS: u32 = 7;
const SH_MEM_BASES: u32 = 15;
const FLAT_SCR_LO: u32 = 20;
const HW_ID2: u32 = 24;
const SHADER_CYCLES: u32 = 29;

pub(super) fn lower(cx: &mut Lowerer, op: ControlOp, scalar: &Scalar) -> Result<()> {
    let immediate = u32::from(scalar.immediate);
    let (register, offset, width) = (immediate & 63, immediate >> 6 & 31, (immediate >> 11) + 1);
    match op {
        ControlOp::GetPc | ControlOp::SwapPc | ControlOp::Call => ir!(cx, set_sgpr64({ scalar.dst }, next_address())),
        ControlOp::Trap => ir!(cx, fault({ FaultKind::Trap }, bool({ cx.config.has_trap_handler }))),
        ControlOp::Barrier => cx.barrier(),
        ControlOp::WaitForStores => cx.fence(),
        ControlOp::SendMessage => cx.send_message(scalar.immediate)?,
        ControlOp::GetRegister => {
            let value = hardware_register(cx, register)?;
            ir!(cx, set_sgpr({ scalar.dst }, field(value, offset, width)));
        }
        ControlOp::SetRegister if register == MODE => {
            let value = source(cx, scalar.src[0]);
            set_mode_field(cx, value, offset, width)?;
        }
        ControlOp::SetRoundMode | ControlOp::SetDenormMode => {
            let value = cx.u32(immediate);
            set_mode_field(cx, value, if op == ControlOp::SetRoundMode { 0 } else { 4 }, 4)?;
        }
        // The other registers are privileged, record exceptions, or place scratch, which has no address here.
        ControlOp::SetRegister | ControlOp::Hint | ControlOp::DebugBranch => {}
        // The flow of control is built around these.
        ControlOp::SetPc | ControlOp::Jump | ControlOp::Branch(_) | ControlOp::End | ControlOp::Fault(_) => {}
    }
    Ok(())
}

fn set_mode_field(cx: &mut Lowerer, value: Value, offset: u32, width: u32) -> Result<()> {
    let field = u32::MAX >> (32 - width) << offset;
    let kept = cx.mode() & !field;
    ir!(cx, set_mode(or_imm(and_imm(shl_imm(value, offset), field), kept)))
}

fn hardware_register(cx: &mut Lowerer, register: u32) -> Result<Value> {
    const TRAP_EN: u32 = 1 << 6;
    const VALID: u32 = 1 << 16;
    Ok(match register {
        MODE if cx.has_forks => ir!(cx, or(u32(mode()), shl_imm(read({ Register::FORKS }), 29))),
        MODE => ir!(cx, u32(mode())),
        STATUS => {
            let bits = [(Special::Scc, 0), (Special::Execz, 9), (Special::Vccz, 10)];
            let fixed = if cx.config.has_trap_handler { VALID | TRAP_EN } else { VALID };
            let valid = cx.u32(fixed);
            bits.into_iter().fold(valid, |status, (flag, place)| {
                ir!(cx, or(status, shl_imm({ source(cx, Operand::Special(flag)) }, place)))
            })
        }
        SH_MEM_BASES => cx.u32((Special::SHARED_APERTURE >> 32 | Special::PRIVATE_APERTURE >> 48) as u32),
        SHADER_CYCLES => ir!(cx, field({ crate::lower::memory::clock(cx) }, 0, 20)),
        // No exception is recorded and no access is outstanding, and every wave is in the first slot.
        TRAPSTS | IB_STS | HW_ID | FLAT_SCR_LO..=HW_ID2 => cx.u32(0),
        _ => return Err(Error::unsupported(format!("reading hardware register {register}"))),
    })
}

/// Whether a conditional branch is taken. Those of a subvector loop, forks and joins also change registers.
pub(crate) fn branch_condition(cx: &mut Lowerer, scalar: &Scalar) -> Value {
    let ScalarOp::Control(ControlOp::Branch(condition)) = scalar.opcode.op else {
        return cx.bool(true);
    };
    match condition {
        BranchCondition::Scc0 => ir!(cx, not(scc())),
        BranchCondition::Scc1 => cx.scc(),
        BranchCondition::Vccz => ir!(cx, not(any(mask({ Sgpr::VCC_LO })))),
        BranchCondition::Vccnz => ir!(cx, any(mask({ Sgpr::VCC_LO }))),
        BranchCondition::Execz => ir!(cx, not(any(exec()))),
        BranchCondition::Execnz => ir!(cx, any(exec())),
        BranchCondition::SubvectorBegin => begin_subvector(cx, scalar.dst),
        BranchCondition::SubvectorEnd => end_subvector(cx, scalar.dst),
        BranchCondition::Fork => {
            let target = ir!(cx, add(next_address(), u64({ (4 * i64::from(scalar.immediate as i16)) as u64 })));
            forks::fork(cx, scalar.src[0], target)
        }
        BranchCondition::ForkToAddress => {
            let target = source64(cx, scalar.src[1]);
            forks::fork(cx, scalar.src[0], target)
        }
        BranchCondition::Join => forks::join(cx, scalar),
        BranchCondition::Skip => {
            let [bits, place] = [0, 1].map(|n| source(cx, scalar.src[n]));
            ir!(cx, nonzero(and_imm(shr(bits, and_imm(place, 31)), 1)))
        }
    }
}

/// If the low half has work, it runs alone while `saved` keeps the high half of EXEC.
fn begin_subvector(cx: &mut Lowerer, saved: Sgpr) -> Value {
    let (low, high, zero) = (cx.sgpr(Sgpr::EXEC_LO), cx.sgpr(Sgpr::EXEC_HI), cx.u32(0));
    let (low_runs, idle) = (cx.nonzero(low), ir!(cx, eq_imm(or(low, high), 0)));
    ir!(cx, set_sgpr(saved, select(idle, sgpr(saved), select(low_runs, high, zero))));
    ir!(cx, set_sgpr({ Sgpr::EXEC_HI }, select(low_runs, zero, high)));
    idle
}

/// After the low half, the high half runs while `saved` keeps the low half of EXEC; then both come back.
fn end_subvector(cx: &mut Lowerer, saved: Sgpr) -> Value {
    let (low, high, other) = (cx.sgpr(Sgpr::EXEC_LO), cx.sgpr(Sgpr::EXEC_HI), cx.sgpr(saved));
    let high_ran = cx.nonzero(high);
    let again = ir!(cx, and(not(high_ran), nonzero(other)));
    ir!(cx, set_sgpr(saved, select(again, low, other)));
    let low = ir!(cx, select(high_ran, other, select(again, u32(0), low)));
    ir!(cx, set_sgpr64({ Sgpr::EXEC_LO }, pack(low, select(again, other, high))));
    again
}
