//! Every vector ALU opcode that works within a lane, on both backends, against the manuals.

use std::collections::BTreeMap;
use std::fmt::Write;

use shader_translate::isa::{Instruction, Isa, Kind, Modifiers, Operand, Sgpr, Type, Vector, Vgpr};

use super::encodings::opcodes;
use super::kernel::{BACKENDS, Kernel};
use super::operands::{ROWS, float_value, rows};
use super::vector_model::{Expected, Sources, expected};

/// The types that have operands of their own. Each has six registers, from v8 on, for three sources.
const TYPES: [Type; 6] = [Type::U16, Type::F16, Type::U32, Type::F32, Type::U64, Type::F64];
const RESULT: Vgpr = Vgpr(4);
/// What the result's registers hold beforehand, unless they accumulate.
const BEFORE: u64 = 0x5a5a_a5a5;
/// The constant of the opcodes that have one: 2.5 in half precision, and near 10 in single.
const CONSTANT: u32 = 0x4120_4100;

/// Opcodes that do not work within a lane or on one value, which `lanes` and `worked` test.
const ELSEWHERE: [&str; 11] = [
    "v_nop",
    "v_pipeflush",
    "v_clrexcp",
    "v_read",
    "v_writelane",
    "v_mbcnt",
    "v_permlane",
    "v_movrel",
    "v_swap",
    "v_mqsad_u32",
    "v_interp",
];

fn column(ty: Type) -> usize {
    TYPES.iter().position(|its| (its.bits(), its.is_float()) == (ty.bits(), ty.is_float())).unwrap_or(2)
}

fn is_same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}

struct Case {
    name: String,
    vector: Vector,
    /// The instruction, with what sets its registers up and gathers its mask in v6.
    text: String,
}

impl Case {
    fn new(isa: Isa, name: String, mut vector: Vector) -> Self {
        let register = |n: usize| Vgpr((8 + 6 * column(vector.opcode.src[n]) + 2 * n) as u8);
        let accumulates =
            name.contains("mac") || name.contains("accum") || name.starts_with("v_dot") && name.contains("c_");
        let before = if accumulates { format!("v{}", register(2).0) } else { BEFORE.to_string() };
        vector.src = [0, 1, 2].map(|n| match (vector.opcode.src[n], n) {
            (Type::Mask, _) => Operand::Sgpr(Sgpr::VCC_LO),
            (_, 1) if name.contains("mk_") => Operand::Literal(CONSTANT & u32::MAX >> (32 - vector.opcode.dst.bits())),
            (_, 2) if name.contains("ak_") => Operand::Literal(CONSTANT & u32::MAX >> (32 - vector.opcode.dst.bits())),
            _ => Operand::Vgpr(register(n)),
        });
        let op_sel_hi = if name.contains("mix") { 0 } else { 0b111 };
        (vector.dst, vector.sdst) = (RESULT, Sgpr::VCC_LO);
        vector.modifiers = Modifiers { op_sel_hi, ..Modifiers::default() };
        let instruction = Instruction { dwords: 0, kind: Kind::Vector(vector) };
        let exec = if name.starts_with("v_cmpx") || name.starts_with("v_cmpsx") {
            "s_mov_b64 vcc, exec\ns_mov_b64 exec, -1"
        } else {
            ""
        };
        let text = format!(
            "v_mov_b32 v4, {before}\nv_cmp_ne_u32 vcc, 0, v1\n{}\n{exec}\nv_cndmask_b32_e64 v6, 0, 1, vcc\n",
            instruction.display(isa, 64)
        );
        Self { name, vector, text }
    }

    fn meets_denormal_double(&self, sources: [u64; 3], interpreted: &[u32]) -> bool {
        let (opcode, result) = (self.vector.opcode, u64::from(interpreted[0]) | u64::from(interpreted[1]) << 32);
        let mut values = opcode.src.into_iter().zip(sources).chain([(opcode.dst, result)]);
        values.any(|(ty, bits)| ty == Type::F64 && f64::from_bits(bits).is_subnormal())
    }

    /// Whether a lane's result, mask bit and untouched bits are right.
    fn check(&self, isa: Isa, bits: [u64; 3], vcc: bool, [found, interpreted]: [&[u32]; 2]) -> Result<(), Expected> {
        let (opcode, packed) = (self.vector.opcode, self.name.starts_with("v_pk_"));
        let pair = |words: &[u32]| u64::from(words[0]) | u64::from(words[1]) << 32;
        let result = pair(found);
        let mut low = if self.name.contains("mixhi") { 16 } else { 0 };
        if opcode.dst.bits() == 16 && !packed {
            let before = if self.name.contains("mac") { bits[2] } else { BEFORE };
            let other = if isa == Isa::Gfx7 { 0 } else { before >> (16 - low) & 0xffff };
            if result >> (16 - low) & 0xffff != other {
                return Err(Expected::Bits(other << (16 - low)));
            }
        }
        for half in 0..=u32::from(packed) {
            let sources =
                Sources { types: opcode.src, bits: bits.map(|bits| bits >> (16 * half)), vcc, gcn: isa.is_gcn() };
            let (result, width) = (result >> low, opcode.dst.bits());
            let (number, same) = (float_value(opcode.dst, result), |bits: u64| (bits ^ result) << (64 - width) == 0);
            let expected = expected(&self.name, opcode.dst, &sources);
            let right = match expected {
                Expected::Bits(bits) => same(bits),
                Expected::Exact(x) => is_same(number, x),
                Expected::Halves([x, y]) => {
                    is_same(float_value(Type::F16, result), x) && is_same(float_value(Type::F16, result >> 16), y)
                }
                Expected::Near(x, error) => {
                    is_same(number, x) || number == x || (x.is_finite() && (number - x).abs() <= error)
                }
                Expected::Flag(flag) => found[2] == u32::from(flag),
                Expected::Both(bits, flag) => same(bits) && found[2] == u32::from(flag),
                Expected::Unspecified => {
                    is_same(number, float_value(opcode.dst, pair(interpreted))) && found[2] == interpreted[2]
                }
            };
            right.then_some(()).ok_or(expected)?;
            low += 16;
        }
        Ok(())
    }
}

/// Runs the opcodes of `isa` that `except` lacks.
fn check(isa: Isa, except: Option<Isa>) {
    let done = except.map(opcodes).unwrap_or_default();
    let cases: Vec<_> = opcodes(isa)
        .into_iter()
        .filter(|(name, _)| !done.contains_key(name) && !ELSEWHERE.iter().any(|start| name.starts_with(start)))
        .filter_map(|(name, (instruction, _))| match instruction.kind {
            Kind::Vector(vector) => Some(Case::new(isa, name, vector)),
            _ => None,
        })
        .collect();
    let columns = TYPES.map(rows);
    let vcc = |row: usize| row.count_ones() & 1;
    let record = |row| {
        columns.iter().flat_map(move |column| column[row]).flat_map(|bits: u64| [bits as u32, (bits >> 32) as u32])
    };
    let input: Vec<u32> = (0..ROWS).flat_map(|row| record(row).chain([vcc(row)])).collect();

    let mut failures = BTreeMap::new();
    // A host compiles several small shaders faster than one large one.
    for cases in cases.chunks(32) {
        let mut text =
            String::from("v_mad_u32_u24 v0, s8, 64, v0\nv_mul_u32_u24 v2, 148, v0\nv_mul_u32_u24 v0, 12, v0\n");
        text += "buffer_load_dword v1, v2, s[0:3], 0 offen offset:144\n";
        for n in 0..9 {
            writeln!(
                text,
                "buffer_load_dwordx4 v[{}:{}], v2, s[0:3], 0 offen offset:{}",
                8 + 4 * n,
                11 + 4 * n,
                16 * n
            )
            .unwrap();
        }
        for (n, case) in cases.iter().enumerate() {
            writeln!(
                text,
                "{}s_mov_b32 s9, {}\nbuffer_store_dwordx3 v[4:6], v0, s[4:7], s9 offen",
                case.text,
                n * ROWS * 12
            )
            .unwrap();
        }
        let kernel = Kernel { groups: ROWS as u32 / 64, ..Kernel::new(isa, &text) };
        let outputs = BACKENDS.map(|backend| kernel.run(backend, &input, cases.len() * ROWS * 3));
        for (backend, output) in BACKENDS.iter().zip(&outputs) {
            for (n, (found, interpreted)) in output.chunks(3).zip(outputs[0].chunks(3)).enumerate() {
                let (case, row) = (&cases[n / ROWS], n % ROWS);
                let bits = [0, 1, 2].map(|n| {
                    case.vector.src[n].constant(Type::U32).unwrap_or(columns[column(case.vector.opcode.src[n])][row][n])
                });
                if !backend.keeps_denormal_doubles() && case.meets_denormal_double(bits, interpreted) {
                    continue;
                }
                if let Err(expected) = case.check(isa, bits, vcc(row) == 1, [found, interpreted]) {
                    let (count, _) = failures
                        .entry(format!("{backend:?} {}", case.name))
                        .or_insert((0, format!("{bits:x?} gives {found:x?}, not {expected:x?}")));
                    *count += 1;
                }
            }
        }
    }
    let lines: Vec<_> =
        failures.iter().map(|(name, (count, first))| format!("{name}, {count} times: {first}")).collect();
    assert!(!cases.is_empty() && lines.is_empty(), "{}", lines.join("\n"));
}

#[test]
fn gfx7s_vector_opcodes_compute_what_the_manual_says() {
    check(Isa::Gfx7, None);
}

#[test]
fn gfx10_1s_vector_opcodes_compute_what_the_manual_says() {
    check(Isa::Gfx10_1, None);
}

#[test]
fn the_vector_opcodes_that_gfx10_3_added_compute_what_the_manual_says() {
    check(Isa::Gfx10_3, Some(Isa::Gfx10_1));
}
