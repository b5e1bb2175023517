//! VOPC, which is runs of conditions, one run for each type.

use super::{ALL, GCN, Isas, NEO_ON, row};
use crate::isa::operation::{Comparison, Relation, Test, VectorOp};
use crate::isa::{Opcode, Type};
use Relation::*;
use Type::*;

const RELATIONS: [Relation; 8] = [Never, Less, Equal, LessEqual, Greater, Differs, GreaterEqual, Ordered];
const INTEGER_NAMES: [&str; 8] = ["f", "lt", "eq", "le", "gt", "ne", "ge", "t"];
const FLOAT_NAMES: [&str; 16] =
    ["f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru"];
/// The condition that stands for a class test.
const CLASS: usize = 16;

/// The first number, and the first and last condition. Each `v_cmpx` is 16 past its `v_cmp`.
#[rustfmt::skip]
const RUNS: [(u16, Isas, Type, usize, usize); 15] = [
    (0x00, ALL,    F32, 0, 15),
    (0x20, ALL,    F64, 0, 15),
    (0x40, GCN,    F32, 0, 15),
    (0x60, GCN,    F64, 0, 15),
    (0x80, ALL,    I32, 0, 7),
    (0x88, ALL,    F32, CLASS, CLASS),
    (0x89, NEO_ON, I16, 1, 6),
    (0x8f, NEO_ON, F16, CLASS, CLASS),
    (0xa0, ALL,    I64, 0, 7),
    (0xa8, ALL,    F64, CLASS, CLASS),
    (0xa9, NEO_ON, U16, 1, 6),
    (0xc0, ALL,    U32, 0, 7),
    (0xc8, NEO_ON, F16, 0, 7),
    (0xe0, ALL,    U64, 0, 7),
    (0xe8, NEO_ON, F16, 8, 15),
];

const fn comparison(number: u16, isas: Isas, ty: Type, condition: usize) -> Opcode<VectorOp> {
    let (name, test, second) = match condition {
        CLASS => ("class", Test::Class, if ty.bits() == 16 { F16 } else { U32 }),
        8.. => (FLOAT_NAMES[condition], Test::Fails(RELATIONS[15 - condition]), ty),
        _ if ty.is_float() => (FLOAT_NAMES[condition], Test::Holds(RELATIONS[condition]), ty),
        _ => (INTEGER_NAMES[condition], Test::Holds(RELATIONS[condition]), ty),
    };
    let comparison = Comparison { test, exec: number & 16 != 0, signals: number & 0xc0 == 0x40 };
    row(number, isas, name, VectorOp::Compare(comparison), &[Mask, ty, second])
}

pub static ROWS: [Opcode<VectorOp>; 254] = {
    let mut rows = [comparison(0, ALL, F32, 0); 254];
    let (mut run, mut filled) = (0, 0);
    while run < RUNS.len() {
        let (mut number, isas, ty, mut condition, last) = RUNS[run];
        while condition <= last {
            rows[filled] = comparison(number, isas, ty, condition);
            rows[filled + 1] = comparison(number + 16, isas, ty, condition);
            (number, condition, filled) = (number + 1, condition + 1, filled + 2);
        }
        run += 1;
    }
    rows
};
