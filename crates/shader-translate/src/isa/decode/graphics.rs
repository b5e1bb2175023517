//! MIMG, VINTRP and EXP.

use super::{DecodeError, Decoder, Result, Word, known};
use crate::isa::table::memory as table;
use crate::isa::{
    Addresses, CachePolicy, Dim, Export, ExportTarget, Image, Interp, InterpOp, Kind, Modifiers, Operand, Sgpr, Type,
};

impl Decoder<'_> {
    pub(super) fn image(&mut self, first: Word) -> Result<Kind> {
        let rdna = !self.isa.is_gcn();
        let number = first.bits(24, 18) | u32::from(rdna && first.bit(0)) << 7;
        let op = known(table::image(self.isa, number), "MIMG", number)?;
        let second = self.word()?;
        let mut addresses = Addresses { named: [second.byte(7, 0); 13], count: 1 };
        for _ in 0..if rdna { first.bits(2, 1) } else { 0 } {
            let bytes = self.word()?.0.to_le_bytes();
            addresses.named[usize::from(addresses.count)..][..4].copy_from_slice(&bytes);
            addresses.count += 4;
        }
        Ok(Kind::Image(Image {
            op,
            data: second.vgpr(8),
            addresses,
            resource: Sgpr(second.byte(20, 16) * 4),
            sampler: if op.has_sampler() { Sgpr(second.byte(25, 21) * 4) } else { Sgpr::NULL },
            dmask: first.byte(11, 8),
            dim: rdna.then_some(Dim::ALL[first.bits(5, 3) as usize]),
            da: !rdna && first.bit(14),
            unorm: first.bit(12),
            r128: first.bit(15),
            a16: rdna && second.bit(30),
            d16: rdna && second.bit(31),
            tfe: first.bit(16),
            lwe: first.bit(17),
            cache: CachePolicy { glc: first.bit(13), slc: first.bit(25), dlc: rdna && first.bit(7) },
        }))
    }

    pub(super) fn interp(&mut self, word: Word) -> Result<Kind> {
        let op = interp_op(word.bits(17, 16), word.bits(7, 0))?;
        Ok(Kind::Interp(Interp {
            op,
            dst: word.vgpr(18),
            src: if matches!(op, InterpOp::Mov(_)) { Operand::NONE } else { Operand::Vgpr(word.vgpr(0)) },
            src2: Operand::NONE,
            attribute: word.byte(15, 10),
            channel: word.byte(9, 8),
            high: false,
            vop3: false,
            modifiers: Modifiers::default(),
        }))
    }

    /// A VOP3 instruction whose number is no ALU opcode's.
    pub(super) fn vop3_interp(&mut self, number: u32, first: Word, second: Word, modifiers: Modifiers) -> Result<Kind> {
        let source = second.bits(17, 9);
        let (op, src, src2) = match number {
            0x200 | 0x201 if !self.isa.is_gcn() => (interp_op(number & 3, source)?, Type::F32, Type::None),
            0x202 if !self.isa.is_gcn() => (interp_op(number & 3, source)?, Type::None, Type::None),
            0x342 => (InterpOp::P1llF16, Type::F32, Type::None),
            0x343 => (InterpOp::P1lvF16, Type::F32, Type::F16),
            0x35a => (InterpOp::P2F16, Type::F32, Type::F32),
            _ => return Err(DecodeError::Opcode { encoding: "VOP3", number }),
        };
        Ok(Kind::Interp(Interp {
            op,
            dst: first.vgpr(0),
            src: self.vop3_source(source, src)?,
            src2: self.vop3_source(second.bits(26, 18), src2)?,
            attribute: second.byte(5, 0),
            channel: second.byte(7, 6),
            high: number > 0x202 && second.bit(8),
            vop3: true,
            modifiers,
        }))
    }

    pub(super) fn export(&mut self, first: Word) -> Result<Kind> {
        let rdna = !self.isa.is_gcn();
        let target = match first.byte(9, 4) {
            n @ 0..=7 => ExportTarget::Mrt(n),
            8 => ExportTarget::MrtZ,
            9 => ExportTarget::Null,
            n @ 12..=15 => ExportTarget::Position(n - 12),
            16 if rdna => ExportTarget::Position(4),
            20 if rdna => ExportTarget::Primitive,
            n @ 32.. => ExportTarget::Parameter(n - 32),
            n => return Err(DecodeError::Field { field: "export target", value: n.into() }),
        };
        let second = self.word()?;
        Ok(Kind::Export(Export {
            target,
            enable: first.byte(3, 0),
            sources: [0, 8, 16, 24].map(|low| second.vgpr(low)),
            compressed: first.bit(10),
            done: first.bit(11),
            valid_mask: first.bit(12),
        }))
    }
}

fn interp_op(number: u32, source: u32) -> Result<InterpOp> {
    match (number, source) {
        (0, _) => Ok(InterpOp::P1),
        (1, _) => Ok(InterpOp::P2),
        (2, 0..=2) => Ok(InterpOp::Mov(source as u8)),
        (2, value) => Err(DecodeError::Field { field: "interpolation parameter", value }),
        _ => Err(DecodeError::Opcode { encoding: "VINTRP", number }),
    }
}
