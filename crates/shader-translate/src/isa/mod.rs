//! The instruction sets: what machine code says, without what it means.
//!
//! [`decode`] turns words into an [`Instruction`], whose types are the same for every generation.

use serde::{Deserialize, Serialize};

mod alu;
mod decode;
mod flow;
mod graphics;
mod memory;
mod operand;
pub(crate) mod operation;
mod print;
mod table;

pub use alu::*;
pub use decode::{DecodeError, decode};
pub use flow::{BranchCondition, Flow};
pub use graphics::*;
pub use memory::*;
pub use operand::{InlineFloat, Operand, Part, Sgpr, Special, Type, Vgpr};
pub use print::disassemble;

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Isa {
    /// GCN 2: Sea Islands and the PS4.
    Gfx7,
    /// The PS4 Pro: gfx7 with SDWA, VOP3P and 16-bit arithmetic.
    Neo,
    /// RDNA 1, with the dot products of Navi 12 and 14.
    Gfx10_1,
    /// RDNA 2.
    Gfx10_3,
    /// The PS5 (gfx1013): all of gfx10.1, and whatever gfx10.3 added.
    Ps5,
}

impl Isa {
    /// Every instruction set.
    pub const ALL: [Self; 5] = [Self::Gfx7, Self::Neo, Self::Gfx10_1, Self::Gfx10_3, Self::Ps5];

    /// Whether this is GCN (gfx7 or Neo) and not RDNA.
    pub const fn is_gcn(self) -> bool {
        matches!(self, Self::Gfx7 | Self::Neo)
    }
}

/// One decoded instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Instruction {
    /// Its length, with any literal or further address words.
    pub dwords: u8,
    /// Its opcode and fields.
    pub kind: Kind,
}

/// An instruction's opcode and fields. A field that the opcode does not use holds a neutral value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// SOP1, SOP2, SOPC, SOPK and SOPP.
    Scalar(Scalar),
    /// VOP1, VOP2, VOPC, VOP3 and VOP3P, with SDWA and DPP.
    Vector(Vector),
    /// SMEM, and gfx7's SMRD.
    Smem(Smem),
    /// DS.
    Ds(Ds),
    /// MUBUF and MTBUF.
    Buffer(Buffer),
    /// FLAT, GLOBAL and SCRATCH.
    Flat(Flat),
    /// MIMG.
    Image(Image),
    /// VINTRP, and its VOP3 forms.
    Interp(Interp),
    /// EXP.
    Export(Export),
}
