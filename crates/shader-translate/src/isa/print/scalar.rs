//! Scalar instructions, and the symbolic forms of their immediates.

use std::fmt;

use super::{Printer, when};
use crate::isa::operation::ControlOp::{Branch, Call, DebugBranch, GetRegister, Jump, SetRegister};
use crate::isa::operation::ScalarOp::Control;
use crate::isa::{Isa, Operand, Scalar, ScalarEncoding, Type};

/// The hardware registers that every instruction set has, from number 1.
const REGISTERS: [&str; 7] = ["MODE", "STATUS", "TRAPSTS", "HW_ID", "GPR_ALLOC", "LDS_ALLOC", "IB_STS"];
/// RDNA's, from number 15.
const RDNA_REGISTERS: [&str; 11] = [
    "SH_MEM_BASES",
    "TBA_LO",
    "TBA_HI",
    "TMA_LO",
    "TMA_HI",
    "FLAT_SCR_LO",
    "FLAT_SCR_HI",
    "XNACK_MASK",
    "HW_ID1",
    "HW_ID2",
    "POPS_PACKER",
];
/// The fields of `s_waitcnt_depctr`: name, lowest bit and mask.
const DEPENDENCY_COUNTERS: [(&str, u16, u16); 7] = [
    ("hold_cnt", 7, 1),
    ("sa_sdst", 0, 1),
    ("va_vdst", 12, 15),
    ("va_sdst", 9, 7),
    ("va_ssrc", 8, 1),
    ("va_vcc", 1, 1),
    ("vm_vsrc", 2, 7),
];

impl Printer<'_, '_> {
    pub(super) fn scalar(&mut self, scalar: &Scalar) -> fmt::Result {
        let Scalar { opcode, src, immediate, .. } = *scalar;
        self.text(opcode.name)?;
        self.typed(Operand::Sgpr(scalar.dst), opcode.dst)?;
        match (scalar.encoding, opcode.op) {
            (ScalarEncoding::Sopp, _) => self.program_control(scalar),
            (_, Control(GetRegister)) => self.hardware_register(immediate),
            (_, Control(SetRegister)) => {
                self.hardware_register(immediate)?;
                self.typed(src[0], Type::U32)
            }
            (ScalarEncoding::Sopk, op) => {
                if opcode.dst == Type::None {
                    self.typed(src[0], opcode.src[0])?;
                }
                match op {
                    Control(Call | Branch(_)) => self.operand(immediate),
                    _ => self.operand(format_args!("{immediate:#x}")),
                }
            }
            _ => (0..2).try_for_each(|n| self.typed(src[n], opcode.src[n])),
        }
    }

    fn program_control(&mut self, scalar: &Scalar) -> fmt::Result {
        let value = scalar.immediate;
        match (scalar.opcode.name, scalar.opcode.op) {
            ("s_endpgm", _) => self.flag(value != 0, value),
            _ if scalar.opcode.src[0] == Type::None => Ok(()),
            ("s_waitcnt", _) => self.wait_counts(value),
            ("s_waitcnt_depctr", _) => self.dependency_counters(value),
            ("s_sendmsg" | "s_sendmsghalt", _) => self.message(value),
            (_, Control(Jump | Branch(_) | DebugBranch)) => self.operand(value),
            ("s_inst_prefetch" | "s_clause" | "s_round_mode" | "s_ttracedata_imm", _) => {
                self.operand(format_args!("{value:#x}"))
            }
            _ => self.typed(Operand::Literal(value.into()), Type::U32),
        }
    }

    /// Prints the counters that are below their largest value, or all if none is.
    fn counters(
        &mut self,
        prefix: &str,
        counters: impl Iterator<Item = (&'static str, u16, u16)> + Clone,
    ) -> fmt::Result {
        let all = counters.clone().all(|(_, count, most)| count == most);
        counters.into_iter().try_for_each(|(name, count, most)| {
            self.flag(all || count != most, format_args!("{prefix}{name}({count})"))
        })
    }

    fn wait_counts(&mut self, value: u16) -> fmt::Result {
        let most = if self.isa.is_gcn() { 15 } else { 63 };
        let vector = (value & 15 | value >> 14 << 4) & most;
        let counters = [("vmcnt", vector, most), ("expcnt", value >> 4 & 7, 7), ("lgkmcnt", value >> 8 & most, most)];
        self.counters("", counters.into_iter())
    }

    fn dependency_counters(&mut self, value: u16) -> fmt::Result {
        let fields = DEPENDENCY_COUNTERS[usize::from(self.isa != Isa::Gfx10_3)..].iter();
        if fields.clone().fold(value, |rest, (_, low, mask)| rest & !(mask << low)) != 0 {
            return self.operand(format_args!("{value:#x}"));
        }
        self.counters("depctr_", fields.map(|&(name, low, mask)| (name, value >> low & mask, mask)))
    }

    fn hardware_register(&mut self, value: u16) -> fmt::Result {
        let (id, offset, size) = (usize::from(value & 63), value >> 6 & 31, (value >> 11) + 1);
        let name = match (id, self.isa) {
            (4, isa) if !isa.is_gcn() => None,
            (22, Isa::Gfx10_3) => None,
            (29, Isa::Gfx10_3) => Some("SHADER_CYCLES"),
            (1..=7, _) => Some(REGISTERS[id - 1]),
            (15..=25, isa) if !isa.is_gcn() => Some(RDNA_REGISTERS[id - 15]),
            _ => None,
        };
        match name {
            Some(name) => self.operand(format_args!("hwreg(HW_REG_{name}"))?,
            None => self.operand(format_args!("hwreg({id}"))?,
        }
        if (offset, size) == (0, 32) { self.text(')') } else { self.text(format_args!(", {offset}, {size})")) }
    }

    fn message(&mut self, value: u16) -> fmt::Result {
        const RDNA_MESSAGES: [&str; 8] = [
            "SAVEWAVE",
            "STALL_WAVE_GEN",
            "HALT_WAVES",
            "ORDERED_PS_DONE",
            "EARLY_PRIM_DEALLOC",
            "GS_ALLOC_REQ",
            "GET_DOORBELL",
            "GET_DDID",
        ];
        let (id, operation, stream) = (usize::from(value & 15), usize::from(value >> 4 & 7), value >> 8 & 3);
        match (id, operation, stream) {
            _ if value & !0x37f != 0 => self.operand(value),
            (1, 0, 0) => self.operand("sendmsg(MSG_INTERRUPT)"),
            (3, 0, 0) => self.operand("sendmsg(MSG_GS_DONE, GS_OP_NOP)"),
            (2 | 3, 1..=3, _) => {
                let (done, operation) = (when(id == 3, "_DONE"), ["CUT", "EMIT", "EMIT_CUT"][operation - 1]);
                self.operand(format_args!("sendmsg(MSG_GS{done}, GS_OP_{operation}, {stream})"))
            }
            (4..=11, 0, 0) if !self.isa.is_gcn() => {
                self.operand(format_args!("sendmsg(MSG_{})", RDNA_MESSAGES[id - 4]))
            }
            (15, 1 | 2 | 4, 0) => {
                let operation = ["ECC_ERR_INTERRUPT", "REG_RD", "TTRACE_PC"][operation / 2];
                self.operand(format_args!("sendmsg(MSG_SYSMSG, SYSMSG_OP_{operation})"))
            }
            _ => self.operand(format_args!("sendmsg({id}, {operation}, {stream})")),
        }
    }
}
