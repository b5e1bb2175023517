//! What becomes of each opcode in a program, and of words that are no instruction.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use shader_translate::abi::FaultKind;
use shader_translate::ir::Op;
use shader_translate::isa::BranchCondition::{ForkToAddress, Join};
use shader_translate::isa::{Flow, Instruction, Isa, Kind};
use shader_translate::{Code, ComputeStage, Config, Error, Ordering, Program, Stage, WaveSize};

use super::encodings::opcodes;
use super::kernel::{BACKENDS, Kernel};

const END: u32 = 0xbf81_0000;

/// Why a compute program cannot run this instruction, if it cannot.
fn refusal(isa: Isa, instruction: &Instruction, words: &[u32]) -> Option<String> {
    match (instruction.flow(), instruction.kind) {
        (Flow::Fault(reason), _) => return Some(reason.into()),
        // These need a target, or a graphics stage, and the tests of those run them.
        (Flow::Indirect { .. } | Flow::Branch(ForkToAddress | Join, _), _) | (_, Kind::Interp(_) | Kind::Export(_)) => {
            return None;
        }
        _ => {}
    }
    let config = Config {
        lds_bytes: 1024,
        ..Config::new(
            isa,
            WaveSize::Wave64,
            Stage::Compute(ComputeStage { ordering: Some(Ordering::Waves), ..ComputeStage::new([64, 1, 1], 16) }),
        )
    };
    match Program::new(Code { words: [words, &[END]].concat(), ..Code::default() }, config) {
        Ok(program) => {
            let faults = program.ir().values().any(|value| program.ir().op(value) == Op::Fault(FaultKind::Unsupported));
            faults.then(|| FaultKind::Unsupported.to_string())
        }
        Err(Error::Instruction { cause, .. }) => Some(cause.to_string()),
        Err(error) => Some(error.to_string()),
    }
}

/// The `disassembly` tests show that these are all the opcodes that LLVM knows.
#[test]
fn every_opcode_is_lowered_or_a_named_fault() {
    let mut table: BTreeMap<String, ([&str; 5], BTreeSet<String>)> = BTreeMap::new();
    for (column, isa) in Isa::ALL.into_iter().enumerate() {
        for (name, (instruction, mut words)) in opcodes(isa) {
            // The sample names hardware register 0, which does not exist.
            words[0] |= u32::from(name == "s_getreg_b32");
            let (states, reasons) = table.entry(name).or_insert((["-"; 5], BTreeSet::new()));
            let refusal = refusal(isa, &instruction, &words);
            states[column] = if refusal.is_some() { "fault" } else { "runs" };
            reasons.extend(refusal);
        }
    }
    let mut text = format!("{:32}gfx7  neo   10.1  10.3  ps5\n", "opcode");
    for (name, (states, reasons)) in table {
        let line = format!(
            "{name:32}{}{}",
            states.map(|state| format!("{state:6}")).concat(),
            Vec::from_iter(reasons).join("; ")
        );
        writeln!(text, "{}", line.trim_end()).unwrap();
    }
    insta::with_settings!({ prepend_module_to_snapshot => false }, { insta::assert_snapshot!("opcodes", text) });
}

#[test]
fn an_invalid_instruction_that_can_be_reached_faults_with_its_address_words_and_neighbours() {
    let kernel = Kernel::new(Isa::Gfx10_3, "v_mov_b32 v1, 7\ns_cbranch_scc1 1\n.long 0xbe80ff00");
    let message = kernel.try_run(BACKENDS[0], &[], 0).unwrap_err().to_string();
    for part in
        [&format!("{:#x}", Kernel::CODE), "offset 0x8", "be80ff00", "SOP1 has no opcode 0xff", "v_mov_b32_e32 v1, 7"]
    {
        assert!(message.contains(part), "{message:?} lacks {part:?}");
    }
}

#[test]
fn an_opcode_of_another_generation_is_invalid() {
    let mac = llvm_mc::GFX10_1.assemble("v_mac_f32 v0, v1, v2")[0];
    let run = |isa| Kernel::new(isa, &format!(".long {mac}")).try_run(BACKENDS[0], &[], 0);
    assert!(run(Isa::Gfx10_3).unwrap_err().to_string().contains("VOP2 has no opcode 0x1f"));
    run(Isa::Ps5).unwrap();
}

#[test]
fn invalid_words_and_halts_that_are_never_reached_do_no_harm() {
    let text = "s_branch 1\n.long 0xffffffff\ns_cmp_eq_u32 s8, 1\ns_cbranch_scc0 1\ns_sethalt 1\n\
                v_mov_b32 v1, 5\nbuffer_store_dword v1, off, s[4:7], 0";
    for backend in BACKENDS {
        assert_eq!(Kernel::new(Isa::Gfx10_3, text).run(backend, &[], 1), [5]);
        let reached = Kernel { groups: 2, ..Kernel::new(Isa::Gfx10_3, text) }.try_run(backend, &[], 1);
        assert!(reached.unwrap_err().to_string().contains("trap"), "{backend:?}");
    }
}
