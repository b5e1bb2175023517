//! SOP1, SOP2, SOPC, SOPK and SOPP.

use super::{Decoder, Result, Word, known, sgpr};
use crate::isa::ScalarEncoding::{self, Sop1, Sop2, Sopc, Sopk, Sopp};
use crate::isa::{Form, Kind, Operand, Scalar, Type, table};

impl Decoder<'_> {
    pub(super) fn scalar(&mut self, word: Word, encoding: ScalarEncoding) -> Result<Kind> {
        let (name, number) = match encoding {
            Sop1 => ("SOP1", word.bits(15, 8)),
            Sop2 => ("SOP2", word.bits(29, 23)),
            Sopc => ("SOPC", word.bits(22, 16)),
            Sopk => ("SOPK", word.bits(27, 23)),
            Sopp => ("SOPP", word.bits(22, 16)),
        };
        let opcode = known(table::scalar(self.isa, encoding, number), name, number)?;
        let [first, second, _] = opcode.src;
        let register = word.bits(22, 16);
        let extended = if first.is_signed() { word.signed(15, 0) as u32 } else { word.bits(15, 0) };
        let src = match encoding {
            Sopp => [Operand::NONE; 2],
            Sopk if opcode.form == Form::Literal(0) => [Operand::Literal(self.literal()?), Operand::NONE],
            Sopk if second != Type::None => [self.source(register, first)?, Operand::Literal(extended)],
            Sopk if opcode.dst == Type::I32 => [Operand::Literal(extended), Operand::NONE],
            Sopk => [self.source(register, first)?, Operand::NONE],
            _ => [self.source(word.bits(7, 0), first)?, self.source(word.bits(15, 8), second)?],
        };
        let immediate = if matches!(encoding, Sopk | Sopp) { word.0 as u16 } else { 0 };
        Ok(Kind::Scalar(Scalar { opcode, encoding, dst: sgpr(register, opcode.dst), src, immediate }))
    }
}
