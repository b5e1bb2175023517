//! VOP1, VOP2, VOPC, VOP3 and VOP3P, with SDWA and DPP.

use super::{DecodeError, Decoder, Result, Word, known, sgpr};
use crate::isa::operation::{LaneOp, VectorOp};
use crate::isa::{
    Dpp16, Form, Isa, Kind, Modifiers, Opcode, Operand, RowPattern, Sdwa, Select, Sgpr, Type, Unused, Vector,
    VectorEncoding, table,
};

/// The codes of source 0 that say a dword of SDWA or DPP fields follows.
const DPP8: u32 = 233;
const DPP8_FETCH_INACTIVE: u32 = 234;
const SDWA: u32 = 249;
const DPP16: u32 = 250;
/// The code of v0.
const VGPR: u32 = 256;

/// `op_sel_hi` as a short encoding implies it: each half of the result from the same half.
const HIGH_HALVES: u8 = 0b111;

impl Decoder<'_> {
    pub(super) fn short_vector(&mut self, word: Word) -> Result<Kind> {
        let (name, start, number) = match word.bits(30, 25) {
            0x3f => ("VOP1", table::VOP1, word.bits(16, 9)),
            0x3e => ("VOPC", 0, word.bits(24, 17)),
            number => ("VOP2", table::VOP2, number),
        };
        // VOP1's field has room for 256 opcodes, but VOP3 gives it only 128.
        let row = table::vector(self.isa, start + number).filter(|_| start + number < 0x200);
        let opcode = known(row, name, number)?;
        let mut vector = self.bare(opcode, VectorEncoding::Short, word.bits(24, 17), Sgpr::VCC_LO);
        let scalar_lane = matches!(opcode.op, VectorOp::Lane(LaneOp::Read | LaneOp::Write));
        let mut codes = [word.bits(8, 0), word.bits(16, 9) + if scalar_lane { 0 } else { VGPR }];
        if opcode.src[0] != Type::None && self.isa != Isa::Gfx7 {
            self.extension(&mut vector, &mut codes)?;
        }
        vector.src[0] = self.source(codes[0], opcode.src[0])?;
        vector.src[1] = self.source(codes[1], opcode.src[1])?;
        match opcode.form {
            Form::Literal(1) => vector.src = [vector.src[0], Operand::Literal(self.literal()?), vector.src[1]],
            Form::Literal(_) => vector.src[2] = Operand::Literal(self.literal()?),
            form if form.accumulates() => vector.src[2] = Operand::Vgpr(vector.dst),
            _ if opcode.src[2] == Type::Mask => vector.src[2] = Operand::Sgpr(Sgpr::VCC_LO),
            _ => {}
        }
        Ok(Kind::Vector(vector))
    }

    /// An instruction with only its results: `vdst` is that field, and `mask` where a mask would go.
    fn bare(&self, opcode: &'static Opcode<VectorOp>, encoding: VectorEncoding, vdst: u32, mask: Sgpr) -> Vector {
        let sdst = match opcode.op {
            VectorOp::Compare(comparison) if comparison.exec && !self.isa.is_gcn() => Sgpr::NULL,
            VectorOp::Compare(_) => mask,
            op if op.has_mask_result() => mask,
            _ if opcode.form == Form::ScalarResult => sgpr(vdst, opcode.dst),
            _ => Sgpr::NULL,
        };
        let modifiers = Modifiers { op_sel_hi: HIGH_HALVES, ..Modifiers::default() };
        Vector { opcode, encoding, dst: Word(vdst).vgpr(0), sdst, src: [Operand::NONE; 3], modifiers }
    }

    /// Reads the SDWA or DPP dword if source 0 asks for one, and gives the true source codes.
    fn extension(&mut self, vector: &mut Vector, codes: &mut [u32; 2]) -> Result<()> {
        let code = codes[0];
        if !matches!(code, SDWA | DPP16 | DPP8 | DPP8_FETCH_INACTIVE) {
            return Ok(());
        }
        let opcode = vector.opcode;
        let wide = [opcode.dst, opcode.src[0]].iter().any(|&ty| ty != Type::Mask && ty.bits() > 32);
        let whole_wave = matches!(opcode.op, VectorOp::Lane(_));
        if wide || whole_wave || matches!(opcode.form, Form::Literal(_)) || (code != SDWA && self.isa.is_gcn()) {
            return Err(DecodeError::Field { field: "this opcode's source", value: code });
        }
        let word = self.word()?;
        codes[0] = word.bits(7, 0) + VGPR;
        vector.encoding = match code {
            SDWA => VectorEncoding::Sdwa(sdwa(word, vector, codes)?),
            DPP16 => {
                vector.modifiers.neg = word.byte(20, 20) | word.byte(22, 22) << 1;
                vector.modifiers.abs = word.byte(21, 21) | word.byte(23, 23) << 1;
                VectorEncoding::Dpp16(dpp16(word)?)
            }
            _ => VectorEncoding::Dpp8 { lanes: word.bits(31, 8), fetch_inactive: code != DPP8 },
        };
        Ok(())
    }

    pub(super) fn vop3(&mut self, first: Word) -> Result<Kind> {
        let second = self.word()?;
        let (number, clamp, op_sel) = match self.isa {
            Isa::Gfx7 => (first.bits(25, 17), first.bit(11), 0),
            Isa::Neo => (first.bits(25, 17) | first.bits(16, 16) << 9, first.bit(11), first.byte(15, 12)),
            _ => (first.bits(25, 16), first.bit(15), first.byte(14, 11)),
        };
        let (neg, omod) = (second.byte(31, 29), second.byte(28, 27));
        let modifiers = Modifiers { neg, abs: first.byte(10, 8), op_sel, op_sel_hi: HIGH_HALVES, omod, clamp };
        let Some(opcode) = table::vector(self.isa, number).filter(|row| !matches!(row.form, Form::Literal(_))) else {
            return self.vop3_interp(number, first, second, modifiers);
        };
        let vop3b = opcode.op.has_mask_result();
        let mask = sgpr(if vop3b { first.bits(14, 8) } else { first.bits(7, 0) }, Type::Mask);
        let mut vector = self.bare(opcode, VectorEncoding::Vop3, first.bits(7, 0), mask);
        vector.modifiers = match vop3b {
            true => Modifiers { abs: 0, op_sel: 0, clamp: clamp && !self.isa.is_gcn(), ..modifiers },
            false => modifiers,
        };
        self.three_sources(vector, second)
    }

    pub(super) fn vop3p(&mut self, first: Word) -> Result<Kind> {
        let number = first.bits(22, 16);
        let opcode = known(table::vector(self.isa, table::VOP3P + number), "VOP3P", number)?;
        let second = self.word()?;
        let mut vector = self.bare(opcode, VectorEncoding::Vop3p, first.bits(7, 0), Sgpr::NULL);
        vector.modifiers = Modifiers {
            neg: second.byte(31, 29),
            abs: first.byte(10, 8),
            op_sel: first.byte(13, 11),
            op_sel_hi: second.byte(28, 27) | first.byte(14, 14) << 2,
            omod: 0,
            clamp: first.bit(15),
        };
        self.three_sources(vector, second)
    }

    fn three_sources(&mut self, mut vector: Vector, second: Word) -> Result<Kind> {
        for (n, low) in [0, 9, 18].into_iter().enumerate() {
            vector.src[n] = match second.bits(low + 8, low) {
                _ if n == 2 && vector.opcode.form.accumulates() => Operand::Vgpr(vector.dst),
                code => self.vop3_source(code, vector.opcode.src[n])?,
            };
        }
        Ok(Kind::Vector(vector))
    }

    pub(super) fn vop3_source(&mut self, code: u32, ty: Type) -> Result<Operand> {
        match self.source(code, ty)? {
            Operand::Literal(_) if self.isa.is_gcn() => Err(DecodeError::Field { field: "VOP3 source", value: code }),
            Operand::Vgpr(_) if ty == Type::Mask => Err(DecodeError::Field { field: "mask source", value: code }),
            operand => Ok(operand),
        }
    }
}

fn sdwa(word: Word, vector: &mut Vector, codes: &mut [u32; 2]) -> Result<Sdwa> {
    let whole = Select { shift: 0, bits: 32 };
    let mut sdwa = Sdwa { src: [whole; 2], sign_extend: 0, dst: whole, unused: Unused::Pad };
    for (n, low) in [16, 24].into_iter().enumerate() {
        if vector.opcode.src[n] != Type::None {
            sdwa.src[n] = select(word.bits(low + 2, low))?;
            sdwa.sign_extend |= u8::from(word.bit(low + 3)) << n;
            vector.modifiers.neg |= u8::from(word.bit(low + 4)) << n;
            vector.modifiers.abs |= u8::from(word.bit(low + 5)) << n;
            if word.bit(low + 7) {
                codes[n] -= VGPR;
            }
        }
    }
    if vector.opcode.dst != Type::Mask {
        sdwa.dst = select(word.bits(10, 8))?;
        sdwa.unused = match word.bits(12, 11) {
            0 => Unused::Pad,
            1 => Unused::SignExtend,
            2 => Unused::Preserve,
            value => return Err(DecodeError::Field { field: "dst_unused", value }),
        };
        vector.modifiers.clamp = word.bit(13);
        vector.modifiers.omod = word.byte(15, 14);
    } else if word.bit(15) && vector.sdst != Sgpr::NULL {
        vector.sdst = sgpr(word.bits(14, 8), Type::Mask);
    }
    Ok(sdwa)
}

fn select(value: u32) -> Result<Select> {
    match value as u8 {
        byte @ 0..=3 => Ok(Select { shift: byte * 8, bits: 8 }),
        word @ 4..=5 => Ok(Select { shift: (word - 4) * 16, bits: 16 }),
        6 => Ok(Select { shift: 0, bits: 32 }),
        _ => Err(DecodeError::Field { field: "SDWA selector", value }),
    }
}

fn dpp16(word: Word) -> Result<Dpp16> {
    let amount = word.byte(11, 8);
    let pattern = match word.bits(16, 8) {
        0..=0xff => RowPattern::QuadPermute(word.byte(15, 8)),
        0x101..=0x10f => RowPattern::ShiftLeft(amount),
        0x111..=0x11f => RowPattern::ShiftRight(amount),
        0x121..=0x12f => RowPattern::RotateRight(amount),
        0x140 => RowPattern::Mirror,
        0x141 => RowPattern::HalfMirror,
        0x150..=0x15f => RowPattern::Share(amount),
        0x160..=0x16f => RowPattern::XorMask(amount),
        value => return Err(DecodeError::Field { field: "dpp_ctrl", value }),
    };
    Ok(Dpp16 {
        pattern,
        row_mask: word.byte(31, 28),
        bank_mask: word.byte(27, 24),
        bound_control: word.bit(19),
        fetch_inactive: word.bit(18),
    })
}
