//! Scalar and vector ALU instructions: their opcodes' shape, and their fields.

use super::operation::{ScalarOp, VectorOp};
use super::table::Isas;
use super::{Operand, Sgpr, Type, Vgpr};

/// An ALU opcode: one row of the table that all generations share.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Opcode<Op> {
    /// The mnemonic; of a vector comparison, only its condition.
    pub(crate) name: &'static str,
    pub(super) isas: Isas,
    /// Its number on GCN and on RDNA.
    pub(super) numbers: [u16; 2],
    pub(crate) op: Op,
    pub(crate) form: Form,
    /// The result's type. That of a packed opcode is one half's.
    pub dst: Type,
    /// The sources' types, likewise.
    pub src: [Type; 3],
}

/// How an opcode's operands differ from a result and sources in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Plain,
    /// The operation takes the first two sources in the other order.
    Reversed,
    /// The last source is the destination.
    Accumulate,
    /// The source with this number is the literal dword.
    Literal(u8),
    /// The result goes to a scalar register.
    ScalarResult,
    /// The operation runs on both halves of each operand.
    Packed,
    PackedReversed,
    PackedAccumulate,
}

impl Form {
    pub const fn is_packed(self) -> bool {
        matches!(self, Self::Packed | Self::PackedReversed | Self::PackedAccumulate)
    }

    pub const fn is_reversed(self) -> bool {
        matches!(self, Self::Reversed | Self::PackedReversed)
    }

    pub const fn accumulates(self) -> bool {
        matches!(self, Self::Accumulate | Self::PackedAccumulate)
    }
}

/// A scalar ALU or program-control instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scalar {
    /// What it does.
    pub opcode: &'static Opcode<ScalarOp>,
    /// How it is encoded.
    pub encoding: ScalarEncoding,
    /// The result.
    pub dst: Sgpr,
    /// The sources. SOPK's register and extended immediate appear here too.
    pub src: [Operand; 2],
    /// The immediate of SOPK and SOPP.
    pub immediate: u16,
}

/// A scalar instruction's encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScalarEncoding {
    /// One source.
    Sop1,
    /// Two sources.
    Sop2,
    /// A comparison.
    Sopc,
    /// A register and an immediate.
    Sopk,
    /// An immediate.
    Sopp,
}

/// A vector ALU instruction. Implied operands (VCC, an accumulator, a constant) are filled in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Vector {
    /// What it does.
    pub opcode: &'static Opcode<VectorOp>,
    /// How it is encoded.
    pub encoding: VectorEncoding,
    /// The vector result.
    pub dst: Vgpr,
    /// The scalar result: a comparison's mask, a carry, or a lane's value.
    pub sdst: Sgpr,
    /// The sources.
    pub src: [Operand; 3],
    /// What is done to sources and result.
    pub modifiers: Modifiers,
}

/// A vector instruction's encoding, with the fields that only it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorEncoding {
    /// VOP1, VOP2 or VOPC.
    Short,
    /// VOP3.
    Vop3,
    /// VOP3P.
    Vop3p,
    /// A short encoding whose operands are parts of dwords.
    Sdwa(Sdwa),
    /// A short encoding whose first source comes from another lane of its row of 16.
    Dpp16(Dpp16),
    /// A short encoding whose first source comes from another lane of its group of 8.
    Dpp8 {
        /// Three bits for each lane: where it reads.
        lanes: u32,
        /// Inactive lanes can be read; otherwise they give zero.
        fetch_inactive: bool,
    },
}

/// Input and output modifiers. Bit `n` of a mask belongs to source `n`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modifiers {
    /// Negates; in a packed opcode, the low half.
    pub neg: u8,
    /// Takes the absolute value, before `neg`. In a packed opcode it negates the high half.
    pub abs: u8,
    /// Reads a 16-bit source from the high half. Bit 3 writes the result there.
    pub op_sel: u8,
    /// The same for a packed opcode's high result; in a mixed opcode, marks half precision.
    pub op_sel_hi: u8,
    /// Multiplies a float result by 1, 2, 4 or 0.5.
    pub omod: u8,
    /// Clamps a float result to [0, 1], and saturates an integer one.
    pub clamp: bool,
}

/// A part of a dword.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Select {
    /// Its lowest bit.
    pub shift: u8,
    /// 8, 16 or 32.
    pub bits: u8,
}

/// What SDWA leaves in the rest of the destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unused {
    /// Zeros.
    Pad,
    /// The sign above, and zeros below.
    SignExtend,
    /// What was there.
    Preserve,
}

/// SDWA's fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sdwa {
    /// The part of each source.
    pub src: [Select; 2],
    /// A bit for each source: its part is sign-extended.
    pub sign_extend: u8,
    /// The part of the destination.
    pub dst: Select,
    /// The rest of it.
    pub unused: Unused,
}

/// Which lane of its row each lane reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowPattern {
    /// Two bits for each lane of a quad.
    QuadPermute(u8),
    /// The lane this much higher.
    ShiftLeft(u8),
    /// The lane this much lower.
    ShiftRight(u8),
    /// The same, wrapping.
    RotateRight(u8),
    /// The row, reversed.
    Mirror,
    /// Each half of the row, reversed.
    HalfMirror,
    /// This lane.
    Share(u8),
    /// Its own number, XORed with this.
    XorMask(u8),
}

/// DPP16's fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dpp16 {
    /// Where each lane reads.
    pub pattern: RowPattern,
    /// The rows that are written.
    pub row_mask: u8,
    /// The quads of each row that are written.
    pub bank_mask: u8,
    /// A lane with nothing to read reads zero; otherwise it is not written.
    pub bound_control: bool,
    /// Inactive lanes can be read.
    pub fetch_inactive: bool,
}
