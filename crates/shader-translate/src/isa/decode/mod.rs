//! Machine code to [`Instruction`]s. Only the fields that an opcode uses are read or checked.

mod graphics;
mod memory;
mod scalar;
mod vector;

use super::{InlineFloat, Instruction, Isa, Kind, Operand, ScalarEncoding, Segment, Sgpr, Special, Type, Vgpr};

/// Why some words are no instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The words end inside the instruction.
    #[error("the code ends inside an instruction")]
    Truncated,
    /// The first word's top bits name no encoding.
    #[error("no encoding starts with these bits")]
    Encoding,
    /// The encoding has no such opcode.
    #[error("{encoding} has no opcode {number:#x}")]
    Opcode {
        /// The encoding's name.
        encoding: &'static str,
        /// The opcode field.
        number: u32,
    },
    /// A field holds a reserved value.
    #[error("{field} {value:#x} is reserved")]
    Field {
        /// The field's name.
        field: &'static str,
        /// Its value.
        value: u32,
    },
}

type Result<T> = std::result::Result<T, DecodeError>;

/// Decodes the instruction that `words` start with. The longest has five dwords.
pub fn decode(isa: Isa, words: &[u32]) -> Result<Instruction> {
    let mut decoder = Decoder { isa, words, used: 0, literal: None };
    let kind = decoder.kind()?;
    Ok(Instruction { dwords: decoder.used, kind })
}

/// A dword of an instruction.
#[derive(Clone, Copy)]
struct Word(u32);

impl Word {
    /// Bits `high:low`, as the manuals write them.
    const fn bits(self, high: u32, low: u32) -> u32 {
        self.0 >> low & u32::MAX >> (31 - (high - low))
    }

    const fn signed(self, high: u32, low: u32) -> i32 {
        (self.0 << (31 - high)) as i32 >> (31 - high + low)
    }

    const fn byte(self, high: u32, low: u32) -> u8 {
        self.bits(high, low) as u8
    }

    const fn bit(self, n: u32) -> bool {
        self.0 >> n & 1 == 1
    }

    const fn vgpr(self, low: u32) -> Vgpr {
        Vgpr((self.0 >> low) as u8)
    }
}

struct Decoder<'a> {
    isa: Isa,
    words: &'a [u32],
    used: u8,
    /// All of an instruction's sources share one literal.
    literal: Option<u32>,
}

impl Decoder<'_> {
    fn kind(&mut self) -> Result<Kind> {
        let first = self.word()?;
        match (first.bits(31, 26), self.isa.is_gcn()) {
            (0x00..=0x1f, _) => self.short_vector(first),
            (0x20..=0x2b, _) => self.scalar(first, ScalarEncoding::Sop2),
            (0x2c..=0x2f, _) => match first.bits(27, 23) {
                0x1d => self.scalar(first, ScalarEncoding::Sop1),
                0x1e => self.scalar(first, ScalarEncoding::Sopc),
                0x1f => self.scalar(first, ScalarEncoding::Sopp),
                _ => self.scalar(first, ScalarEncoding::Sopk),
            },
            (0x30 | 0x31, true) => self.smrd(first),
            (0x32, _) => self.interp(first),
            (0x33, _) => self.vop3p(first),
            (0x34, true) | (0x35, false) => self.vop3(first),
            (0x36, _) => self.ds(first),
            (0x37, true) => self.flat(first, Segment::Flat),
            (0x37, false) => match first.bits(15, 14) {
                0 => self.flat(first, Segment::Flat),
                1 => self.flat(first, Segment::Scratch),
                2 => self.flat(first, Segment::Global),
                value => Err(DecodeError::Field { field: "segment", value }),
            },
            (0x38, _) => self.buffer(first, false),
            (0x3a, _) => self.buffer(first, true),
            (0x3c, _) => self.image(first),
            (0x3d, false) => self.smem(first),
            (0x3e, _) => self.export(first),
            _ => Err(DecodeError::Encoding),
        }
    }

    fn word(&mut self) -> Result<Word> {
        let word = self.words.get(usize::from(self.used)).ok_or(DecodeError::Truncated)?;
        self.used += 1;
        Ok(Word(*word))
    }

    fn literal(&mut self) -> Result<u32> {
        let literal = match self.literal {
            Some(literal) => literal,
            None => self.word()?.0,
        };
        Ok(*self.literal.insert(literal))
    }

    /// The source with this 9-bit code, if `ty` says that there is one.
    #[inline]
    fn source(&mut self, code: u32, ty: Type) -> Result<Operand> {
        let rdna = !self.isa.is_gcn();
        Ok(match code {
            _ if ty == Type::None => Operand::NONE,
            256.. => Operand::Vgpr(Vgpr(code as u8)),
            0..=127 => Operand::Sgpr(sgpr(code, ty)),
            128..=192 => Operand::Int((code - 128) as i8),
            193..=208 => Operand::Int(-((code - 192) as i8)),
            235 if rdna => Operand::Special(Special::SharedBase),
            236 if rdna => Operand::Special(Special::SharedLimit),
            237 if rdna => Operand::Special(Special::PrivateBase),
            238 if rdna => Operand::Special(Special::PrivateLimit),
            239 if rdna => Operand::Special(Special::PopsExitingWaveId),
            240..=247 => Operand::Float(InlineFloat(code as u8 - 240)),
            248 if self.isa != Isa::Gfx7 => Operand::Float(InlineFloat(8)),
            251 => Operand::Special(Special::Vccz),
            252 => Operand::Special(Special::Execz),
            253 => Operand::Special(Special::Scc),
            254 => Operand::Special(Special::LdsDirect),
            255 => Operand::Literal(self.literal()?),
            value => return Err(DecodeError::Field { field: "source", value }),
        })
    }
}

/// The scalar register with this 7-bit code. A 64-bit operand ignores the lowest bit.
fn sgpr(code: u32, ty: Type) -> Sgpr {
    match ty {
        Type::None => Sgpr::NULL,
        Type::U64 | Type::I64 | Type::F64 => aligned(code, 2),
        _ => Sgpr(code as u8 & 127),
    }
}

/// The first of `count` scalar registers, which start at a multiple of 2, or of 4 if there are more.
fn aligned(code: u32, count: u8) -> Sgpr {
    match Sgpr(code as u8 & 127) {
        Sgpr::NULL => Sgpr::NULL,
        Sgpr(number) => Sgpr(number & !(count.clamp(1, 4) - 1)),
    }
}

/// The opcode that a table gave, or the error that it gave none.
fn known<T>(opcode: Option<T>, encoding: &'static str, number: u32) -> Result<T> {
    opcode.ok_or(DecodeError::Opcode { encoding, number })
}
