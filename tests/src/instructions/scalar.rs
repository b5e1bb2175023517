//! Every scalar ALU opcode, on both backends, against the manuals.

use std::collections::BTreeMap;
use std::fmt::Write;

use shader_translate::isa::{Flow, Instruction, Isa, Kind, Operand, Scalar, ScalarEncoding, Sgpr, Type};

use super::encodings::opcodes;
use super::kernel::{BACKENDS, Kernel};
use super::operands::{ROWS, rows};
use super::vector_model::extend;

/// Opcodes that act on the wave or pick their registers, which `worked` tests.
const ELSEWHERE: [&str; 6] = ["s_getpc", "s_movrel", "s_getreg", "s_setreg", "s_waitcnt", "s_version"];
const IMMEDIATE: u16 = 0x8000;

/// The registers that a scalar instruction may change.
#[derive(Clone, Copy, Debug, PartialEq)]
struct State {
    dst: u64,
    scc: bool,
    exec: u64,
}

/// What the manuals say an opcode does. `a` and `b` are its sources, as their types have them.
fn model(name: &str, scalar: &Scalar, [a, b]: [i128; 2], old: State) -> State {
    let (dst, src) = (scalar.opcode.dst, scalar.opcode.src[0]);
    let (width, scc) = (dst.bits().max(src.bits()), i128::from(old.scc));
    let field = u64::MAX >> (64 - dst.bits().max(32));
    let merged = |old: u64, new: i128| old & !field | new as u64 & field;
    let set = |result: i128, scc| State { dst: merged(old.dst, result), scc, ..old };
    let (keeping, testing) = (|result| set(result, old.scc), |result: i128| set(result, result as u64 & field != 0));
    let wrapping = |exact: i128| set(exact, exact != extend(exact, 32, dst.is_signed()));
    let amount = |x: i128| x & i128::from(width - 1);
    let bit = |n: u32| a >> n & 1;
    let first = |wanted: i128| (0..width).find(|&n| bit(n) == wanted).map_or(-1, i128::from);
    let logic = |name, a: i128, b: i128| match name {
        "and" => Some(a & b),
        "or" => Some(a | b),
        "xor" => Some(a ^ b),
        "nand" => Some(!(a & b)),
        "nor" => Some(!(a | b)),
        "xnor" => Some(!(a ^ b)),
        "andn1" => Some(!a & b),
        "andn2" => Some(a & !b),
        "orn1" => Some(!a | b),
        "orn2" => Some(a | !b),
        _ => None,
    };
    let words: Vec<_> = name.split('_').collect();
    if let Some(exec) = logic(words[1], a, old.exec.into()).filter(|_| words[2].ends_with("exec")) {
        let result = if words[2] == "saveexec" { old.exec.into() } else { exec };
        return State { exec: merged(old.exec, exec), ..set(result, testing(exec).scc) };
    }
    match words[1] {
        "mov" | "movk" => keeping(a),
        "cmov" | "cmovk" => {
            if old.scc {
                keeping(a)
            } else {
                old
            }
        }
        "cselect" => keeping(if old.scc { a } else { b }),
        "add" | "addk" => wrapping(a + b),
        "sub" => wrapping(a - b),
        "addc" => wrapping(a + b + scc),
        "subb" => wrapping(a - b - scc),
        "lshl1" | "lshl2" | "lshl3" | "lshl4" => wrapping((a << (words[1].as_bytes()[4] - b'0')) + b),
        "mul" | "mulk" => keeping(if words[2] == "hi" { (a * b) >> 32 } else { a * b }),
        "min" => set(a.min(b), a < b),
        "max" => set(a.max(b), a > b),
        "abs" => testing(a.abs()),
        "absdiff" => testing(extend(a - b, 32, true).abs()),
        "not" => testing(!a),
        "lshl" => testing(a << amount(b)),
        "lshr" | "ashr" => testing(a >> amount(b)),
        "bfm" => keeping(((1 << amount(a)) - 1) << amount(b)),
        "bfe" if b >> 16 & 127 == 0 => testing(0),
        "bfe" => testing(extend(a >> amount(b), (b as u32 >> 16 & 127).min(width), src.is_signed())),
        "sext" => keeping(extend(a, words[3][1..].parse().unwrap(), true)),
        "pack" => {
            let [low, high] =
                [(a, 0), (b, 1)].map(|(x, n)| x >> if words[2].as_bytes()[n] == b'h' { 16 } else { 0 } & 0xffff);
            keeping(low | high << 16)
        }
        "brev" => keeping((0..width).map(|n| bit(n) << (width - 1 - n)).sum()),
        "bcnt0" => testing((0..width).map(|n| 1 - bit(n)).sum()),
        "bcnt1" => testing((0..width).map(bit).sum()),
        "ff0" => keeping(first(0)),
        "ff1" => keeping(first(1)),
        "flbit" => keeping((0..width).find(|n| bit(width - 1 - n) != i128::from(a < 0)).map_or(-1, i128::from)),
        "bitset0" => keeping(i128::from(old.dst) & !(1 << amount(a))),
        "bitset1" => keeping(i128::from(old.dst) | 1 << amount(a)),
        "bitreplicate" => keeping((0..64).map(|n| bit(n / 2) << n).sum()),
        "wqm" => testing((0..width).map(|n| i128::from(a >> (n & !3) & 15 != 0) << n).sum()),
        "quadmask" => testing((0..width / 4).map(|n| i128::from(a >> (4 * n) & 15 != 0) << n).sum()),
        "bitcmp0" => State { scc: a >> amount(b) & 1 == 0, ..old },
        "bitcmp1" => State { scc: a >> amount(b) & 1 == 1, ..old },
        "cmp" | "cmpk" => {
            let outcomes =
                [("eq", a == b), ("lg", a != b), ("gt", a > b), ("ge", a >= b), ("lt", a < b), ("le", a <= b)];
            State { scc: outcomes.iter().any(|&(name, holds)| holds && name == words[2]), ..old }
        }
        other => testing(logic(other, a, b).unwrap_or_else(|| panic!("the model lacks {name}"))),
    }
}

fn check(isa: Isa, on_exec: bool) {
    let mut cases = Vec::new();
    for (name, (instruction, _)) in opcodes(isa) {
        let Kind::Scalar(mut scalar) = instruction.kind else { continue };
        let computes = scalar.encoding != ScalarEncoding::Sopp && instruction.flow() == Flow::Next;
        if computes && name.contains("exec") == on_exec && !ELSEWHERE.iter().any(|start| name.starts_with(start)) {
            let register = |n: usize| Sgpr(if scalar.opcode.src[n].bits() == 64 { 24 } else { 16 } + 2 * n as u8);
            (scalar.src, scalar.dst, scalar.immediate) =
                ([0, 1].map(|n| Operand::Sgpr(register(n))), Sgpr(32), IMMEDIATE);
            cases.push((name, scalar));
        }
    }
    assert!(!cases.is_empty());
    // A host compiles several small shaders faster than one large one.
    cases.chunks(16).for_each(|cases| run(isa, cases, on_exec));
}

/// Runs some opcodes, with a workgroup for each row: narrow sources in s16 and s18, wide ones in
/// s\[24:25\] and s\[26:27\], and the result's and EXEC's values beforehand in s\[28:29\].
fn run(isa: Isa, cases: &[(String, Scalar)], on_exec: bool) {
    let mut text =
        String::from("s_lshl_b32 s9, s8, 6\ns_buffer_load_dwordx16 s[16:31], s[0:3], s9\ns_mul_i32 s9, s8, 20\n");
    for (_, scalar) in cases {
        let instruction = Instruction { dwords: 0, kind: Kind::Scalar(*scalar) }.display(isa, 64);
        text += "s_mov_b64 s[32:33], s[28:29]\ns_mov_b64 s[36:37], s[28:29]\ns_bitcmp1_b32 s22, 0\n";
        match on_exec {
            true => {
                writeln!(text, "s_mov_b64 exec, s[36:37]\n{instruction}\ns_mov_b64 s[36:37], exec\ns_mov_b64 exec, 1")
            }
            false => writeln!(text, "{instruction}"),
        }
        .unwrap();
        text += "v_mov_b32 v0, s32\nv_mov_b32 v1, s33\nv_mov_b32 v2, s36\nv_mov_b32 v3, s37\nv_mov_b32 v4, src_scc\n";
        text += "buffer_store_dwordx4 v[0:3], off, s[4:7], s9\nbuffer_store_dword v4, off, s[4:7], s9 offset:16\n";
        writeln!(text, "s_add_u32 s9, s9, {}", ROWS * 20).unwrap();
    }
    let (narrow, wide) = (rows(Type::U32), rows(Type::U64));
    let scc = |row: usize| u64::from(row.count_ones() & 1);
    let record = |row: usize| [narrow[row].as_slice(), &[scc(row)], &wide[row], &[0]].concat();
    let input: Vec<u64> = (0..ROWS).flat_map(record).collect();

    let kernel = Kernel { groups: ROWS as u32, threads: 1, ..Kernel::new(isa, &text) };
    let mut failures = BTreeMap::new();
    for backend in BACKENDS {
        let output = kernel.run(backend, bytemuck::cast_slice(&input), cases.len() * ROWS * 5);
        for (n, found) in output.chunks(5).enumerate() {
            let ((name, scalar), row) = (&cases[n / ROWS], n % ROWS);
            let (types, old) = (scalar.opcode.src, State { dst: wide[row][2], scc: scc(row) == 1, exec: wide[row][2] });
            let sources = [0, 1].map(|n| {
                let (bits, width) = match (scalar.encoding, n) {
                    (ScalarEncoding::Sopk, 0) if types[1] != Type::None && scalar.opcode.dst != Type::None => {
                        (old.dst, 32)
                    }
                    (ScalarEncoding::Sopk, _) if n == 1 || types[1] == Type::None => (IMMEDIATE.into(), 16),
                    _ if types[n].bits() == 64 => (wide[row][n], 64),
                    _ => (narrow[row][n], 32),
                };
                extend(bits.into(), width, types[n].is_signed())
            });
            let pair = |n: usize| u64::from(found[n]) | u64::from(found[n + 1]) << 32;
            let (found, expected) =
                (State { dst: pair(0), exec: pair(2), scc: found[4] == 1 }, model(name, scalar, sources, old));
            if found != expected {
                failures.insert(
                    format!("{backend:?} {name}"),
                    format!("{sources:x?} and {old:x?} give {found:x?}, not {expected:x?}"),
                );
            }
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn scalar_opcodes_compute_what_the_manual_says() {
    check(Isa::Gfx10_3, false);
}

#[test]
fn opcodes_that_change_exec_compute_what_the_manual_says() {
    check(Isa::Gfx10_3, true);
}

#[test]
fn gfx7s_scalar_opcodes_are_rows_that_gfx10_has_too() {
    let later = opcodes(Isa::Gfx10_3);
    for (name, (instruction, _)) in opcodes(Isa::Gfx7) {
        if let (Kind::Scalar(scalar), Flow::Next) = (instruction.kind, instruction.flow()) {
            assert!(matches!(later[&name].0.kind, Kind::Scalar(same) if same.opcode == scalar.opcode), "{name}");
        }
    }
}
