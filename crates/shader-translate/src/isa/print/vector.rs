//! Vector ALU instructions and their modifiers.

use std::fmt::{self, Display};

use super::{Printer, list, when};
use crate::isa::operation::{LaneOp, VectorOp};
use crate::isa::{
    Dpp16, Form, Modifiers, Opcode, Operand, RowPattern, Sdwa, Select, Type, Unused, Vector, VectorEncoding, table,
};

impl Display for Opcode<VectorOp> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let VectorOp::Compare(comparison) = self.op else {
            return out.write_str(self.name);
        };
        let (signals, exec, ty) = (when(comparison.signals, "s"), when(comparison.exec, "x"), self.src[0]);
        let kind = if ty.is_float() { 'f' } else { ['u', 'i'][usize::from(ty.is_signed())] };
        write!(out, "v_cmp{signals}{exec}_{}_{kind}{}", self.name, ty.bits())
    }
}

impl Printer<'_, '_> {
    pub(super) fn vector(&mut self, vector: &Vector) -> fmt::Result {
        let Vector { opcode, encoding, modifiers, .. } = *vector;
        self.text(format_args!("{opcode}{}", self.suffix(vector)))?;
        match opcode.op {
            VectorOp::Compare(comparison) if comparison.exec && !self.isa.is_gcn() => {}
            _ if opcode.dst == Type::Mask || opcode.form == Form::ScalarResult => {
                self.typed(Operand::Sgpr(vector.sdst), opcode.dst)?;
            }
            _ => self.typed(Operand::Vgpr(vector.dst), opcode.dst)?,
        }
        if opcode.op.has_mask_result() {
            self.typed(Operand::Sgpr(vector.sdst), Type::Mask)?;
        }
        let sources =
            opcode.src.iter().filter(|&&ty| ty != Type::None).count() - usize::from(opcode.form.accumulates());
        (0..sources).try_for_each(|n| self.vector_source(vector, n))?;
        match encoding {
            VectorEncoding::Short => Ok(()),
            VectorEncoding::Vop3 => {
                let (op_sel, destination) = (modifiers.op_sel, modifiers.op_sel >> 3);
                match opcode.op {
                    VectorOp::Lane(LaneOp::PermuteRow { .. }) => self.bit_list("op_sel", op_sel, 0, 2)?,
                    _ => self.bit_list("op_sel", op_sel & !(!0 << sources) | destination << sources, 0, sources + 1)?,
                }
                self.output_modifiers(modifiers)
            }
            VectorEncoding::Vop3p => {
                let mixed = matches!(opcode.op, VectorOp::Mix { .. });
                self.bit_list("op_sel", modifiers.op_sel, 0, sources)?;
                self.bit_list("op_sel_hi", modifiers.op_sel_hi, if mixed { 0 } else { !0 }, sources)?;
                if !mixed {
                    self.bit_list("neg_lo", modifiers.neg, 0, sources)?;
                    self.bit_list("neg_hi", modifiers.abs, 0, sources)?;
                }
                self.output_modifiers(modifiers)
            }
            VectorEncoding::Sdwa(sdwa) => {
                self.output_modifiers(modifiers)?;
                self.sdwa(sdwa, opcode.dst, sources)
            }
            VectorEncoding::Dpp16(dpp) => self.dpp16(dpp),
            VectorEncoding::Dpp8 { lanes, fetch_inactive } => {
                self.text(format_args!(" dpp8:[{}]", list((0..8).map(|n| lanes >> (3 * n) & 7))))?;
                self.flag(fetch_inactive, "fi:1")
            }
        }
    }

    /// LLVM names the encoding wherever an opcode has more than one.
    fn suffix(&self, vector: &Vector) -> &'static str {
        let opcode = vector.opcode;
        let number = u32::from(opcode.numbers[usize::from(!self.isa.is_gcn())]);
        let has_short_form = number < table::VOP2 + 0x40 || (table::VOP1..0x200).contains(&number);
        let only_short = matches!(opcode.form, Form::Literal(_) | Form::ScalarResult | Form::PackedAccumulate)
            || matches!(
                opcode.op,
                VectorOp::Dot(_) | VectorOp::Lane(LaneOp::Write | LaneOp::Swap | LaneOp::SwapRelative)
            );
        match vector.encoding {
            VectorEncoding::Short => when(!only_short && opcode.op != VectorOp::Nop, "_e32"),
            VectorEncoding::Vop3 => when(has_short_form && opcode.op != VectorOp::Nop, "_e64"),
            VectorEncoding::Vop3p => "",
            VectorEncoding::Sdwa(_) => "_sdwa",
            VectorEncoding::Dpp16(_) | VectorEncoding::Dpp8 { .. } => "_dpp",
        }
    }

    fn vector_source(&mut self, vector: &Vector, n: usize) -> fmt::Result {
        let (opcode, operand) = (vector.opcode, vector.src[n]);
        let plain = vector.encoding == VectorEncoding::Vop3p && !matches!(opcode.op, VectorOp::Mix { .. });
        // LLVM reads an integer source's NEG bit as a sign extension, which changes nothing.
        let sign_extend = match vector.encoding {
            VectorEncoding::Sdwa(sdwa) => sdwa.sign_extend,
            _ if plain || opcode.src[n].is_float() || opcode.op == VectorOp::Select => 0,
            _ => vector.modifiers.neg,
        };
        match operand {
            Operand::Literal(bits) if opcode.form == Form::Literal(n as u8) => self.operand(format_args!("{bits:#x}")),
            _ if sign_extend >> n & 1 == 1 => self.operand(format_args!("sext({})", self.name(operand, opcode.src[n]))),
            _ if plain => self.typed(operand, opcode.src[n]),
            _ => self.modified(operand, opcode.src[n], vector.modifiers, n),
        }
    }

    /// Prints source `n` with its sign modifiers.
    pub(super) fn modified(&mut self, operand: Operand, ty: Type, modifiers: Modifiers, n: usize) -> fmt::Result {
        let (neg, bar) = (modifiers.neg >> n & 1 == 1, when(modifiers.abs >> n & 1 == 1, "|"));
        let name = self.name(operand, ty);
        if neg && bar.is_empty() && operand.constant(ty).is_some() {
            return self.operand(format_args!("neg({name})"));
        }
        self.operand(format_args!("{}{bar}{name}{bar}", when(neg, "-")))
    }

    pub(super) fn output_modifiers(&mut self, modifiers: Modifiers) -> fmt::Result {
        self.flag(modifiers.clamp, "clamp")?;
        self.text(["", " mul:2", " mul:4", " div:2"][usize::from(modifiers.omod & 3)])
    }

    /// Prints `count` bits, unless they are as `usual`.
    fn bit_list(&mut self, name: &str, bits: u8, usual: u8, count: usize) -> fmt::Result {
        let unusual = (bits ^ usual) & !(!0 << count) != 0;
        self.flag(unusual, format_args!("{name}:[{}]", list((0..count).map(|n| bits >> n & 1))))
    }

    fn sdwa(&mut self, sdwa: Sdwa, dst: Type, sources: usize) -> fmt::Result {
        let name = |Select { shift, bits }| {
            fmt::from_fn(move |out| match bits {
                8 => write!(out, "BYTE_{}", shift / 8),
                16 => write!(out, "WORD_{}", shift / 16),
                _ => out.write_str("DWORD"),
            })
        };
        let unused = match sdwa.unused {
            Unused::Pad => "PAD",
            Unused::SignExtend => "SEXT",
            Unused::Preserve => "PRESERVE",
        };
        self.flag(dst != Type::Mask, format_args!("dst_sel:{} dst_unused:UNUSED_{unused}", name(sdwa.dst)))?;
        self.flag(true, format_args!("src0_sel:{}", name(sdwa.src[0])))?;
        self.flag(sources > 1, format_args!("src1_sel:{}", name(sdwa.src[1])))
    }

    fn dpp16(&mut self, dpp: Dpp16) -> fmt::Result {
        match dpp.pattern {
            RowPattern::QuadPermute(lanes) => {
                self.text(format_args!(" quad_perm:[{}]", list((0..4).map(|n| lanes >> (2 * n) & 3))))
            }
            RowPattern::ShiftLeft(n) => self.text(format_args!(" row_shl:{n}")),
            RowPattern::ShiftRight(n) => self.text(format_args!(" row_shr:{n}")),
            RowPattern::RotateRight(n) => self.text(format_args!(" row_ror:{n}")),
            RowPattern::Mirror => self.text(" row_mirror"),
            RowPattern::HalfMirror => self.text(" row_half_mirror"),
            RowPattern::Share(n) => self.text(format_args!(" row_share:{n}")),
            RowPattern::XorMask(n) => self.text(format_args!(" row_xmask:{n}")),
        }?;
        self.text(format_args!(" row_mask:{:#x} bank_mask:{:#x}", dpp.row_mask, dpp.bank_mask))?;
        self.flag(dpp.bound_control, "bound_ctrl:1")?;
        self.flag(dpp.fetch_inactive, "fi:1")
    }
}
