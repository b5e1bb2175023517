//! Opcode tables, and the indices that find a row from its number.

mod compare;
pub mod memory;
mod scalar;
mod vector;

use super::alu::Form;
use super::operation::{ScalarOp, VectorOp};
use super::{Isa, Opcode, ScalarEncoding, Type};

/// A set of instruction sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isas(u8);

const fn set(isas: &[Isa]) -> Isas {
    match isas {
        [] => Isas(0),
        [first, rest @ ..] => Isas(1 << *first as u8 | set(rest).0),
    }
}

const ALL: Isas = set(&Isa::ALL);
const GCN: Isas = set(&[Isa::Gfx7, Isa::Neo]);
const NEO: Isas = set(&[Isa::Neo]);
const RDNA: Isas = set(&[Isa::Gfx10_1, Isa::Gfx10_3, Isa::Ps5]);
/// What the PS4 Pro brought, and RDNA kept under the same number.
const NEO_ON: Isas = Isas(NEO.0 | RDNA.0);
/// What gfx10.3 dropped.
const TO_10_1: Isas = Isas(ALL.0 & !ONLY_10_3.0);
const ONLY_10_3: Isas = set(&[Isa::Gfx10_3]);

/// A row. `types` holds the result's type, then each source's.
const fn row<Op>(number: u16, isas: Isas, name: &'static str, op: Op, types: &[Type]) -> Opcode<Op> {
    let mut src = [Type::None; 3];
    let mut n = 1;
    while n < types.len() {
        src[n - 1] = types[n];
        n += 1;
    }
    let dst = if types.is_empty() { Type::None } else { types[0] };
    Opcode { name, isas, numbers: [number; 2], op, form: Form::Plain, dst, src }
}

impl<Op: Copy> Opcode<Op> {
    /// The same row, with another number on GCN.
    const fn gcn(mut self, number: u16) -> Self {
        self.numbers[0] = number;
        self
    }

    const fn with(mut self, form: Form) -> Self {
        self.form = form;
        self
    }
}

/// For each instruction set, the row of each opcode number.
struct Index<Op: 'static, const N: usize>([[Option<&'static Opcode<Op>>; N]; Isa::ALL.len()]);

impl<Op, const N: usize> Index<Op, N> {
    const fn new(mut tables: &[&'static [Opcode<Op>]]) -> Self {
        let mut index = [[None; N]; Isa::ALL.len()];
        while let [rows, rest @ ..] = tables {
            let mut n = 0;
            while n < rows.len() * Isa::ALL.len() {
                let (row, isa) = (&rows[n / Isa::ALL.len()], Isa::ALL[n % Isa::ALL.len()]);
                if row.isas.0 >> isa as u8 & 1 == 1 {
                    let number = row.numbers[!isa.is_gcn() as usize];
                    let slot = &mut index[isa as usize][number as usize];
                    assert!(slot.is_none(), "two opcodes have one number");
                    *slot = Some(row);
                }
                n += 1;
            }
            tables = rest;
        }
        Self(index)
    }

    fn get(&self, isa: Isa, number: u32) -> Option<&'static Opcode<Op>> {
        *self.0[isa as usize].get(number as usize)?
    }
}

/// Where VOP2's opcodes start among VOP3's. VOPC's start at 0.
pub const VOP2: u32 = 0x100;
/// Where VOP1's start.
pub const VOP1: u32 = 0x180;
/// Where the table puts VOP3P's.
pub const VOP3P: u32 = 0x400;

/// The scalar opcode with this number.
pub fn scalar(isa: Isa, encoding: ScalarEncoding, number: u32) -> Option<&'static Opcode<ScalarOp>> {
    static INDICES: [Index<ScalarOp, 74>; 5] = [
        Index::new(&[scalar::SOP1]),
        Index::new(&[scalar::SOP2]),
        Index::new(&[scalar::SOPC]),
        Index::new(&[scalar::SOPK]),
        Index::new(&[scalar::SOPP]),
    ];
    INDICES[encoding as usize].get(isa, number)
}

/// The vector opcode with this VOP3 number.
pub fn vector(isa: Isa, number: u32) -> Option<&'static Opcode<VectorOp>> {
    static INDEX: Index<VectorOp, 0x423> =
        Index::new(&[&compare::ROWS, vector::VOP2, vector::VOP1, vector::VOP3, vector::VOP3P]);
    INDEX.get(isa, number)
}
