//! The translator by itself, with no device.

mod faults;
mod linking;
mod modules;
mod snapshots;

use shader_translate::trace::{IdRange, TraceArenas, TraceInput, TraceMemory};
use shader_translate::{Capabilities, Code, ComputeStage, Config, Isa, Options, Program, Stage, Translation, WaveSize};

/// Two raw buffers of 64 KiB, in s[0:3] and s[4:7].
const USER_DATA: [u32; 8] = [0x10_0000, 0, 0x1_0000, 0x3101_6fac, 0x20_0000, 0, 0x1_0000, 0x3101_6fac];

struct Unmapped;

impl TraceMemory for Unmapped {
    fn read(&mut self, _: u64, _: &mut [u32]) -> bool {
        false
    }
}

/// Workgroups of two wave64, with 1 KiB of LDS and 64 bytes of scratch.
fn config() -> Config {
    let stage = Stage::Compute(ComputeStage::new([128, 1, 1], 8));
    Config { lds_bytes: 1024, scratch_bytes: 64, ..Config::new(Isa::Gfx10_3, WaveSize::Wave64, stage) }
}

fn code(text: &str) -> Code {
    Code { words: llvm_mc::GFX10_3.assemble(&format!("{text}\ns_endpgm")), ..Code::default() }
}

fn program(text: &str) -> Program {
    Program::new(code(text), config()).unwrap()
}

/// The words that choose a program's variant for [`USER_DATA`].
fn specialisation(program: &Program) -> Vec<u32> {
    let mut arenas = TraceArenas::default();
    let input = TraceInput { groups: [IdRange::counted(0, 1); 3], ..TraceInput::new(&USER_DATA, 0) };
    program.trace().run(&input, &mut Unmapped, &mut arenas);
    arenas.specialisation
}

fn translate(program: &Program, capabilities: Capabilities) -> Translation {
    let specialisation = &specialisation(program);
    program.translate(&Options { capabilities, specialisation, aligned_bindings: 1, ..Options::default() }).unwrap()
}

/// What one of the SPIR-V tools prints for a module. It must succeed.
fn spirv_tool(tool: &str, arguments: &[&str], translation: &Translation) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytemuck::cast_slice(&translation.spirv)).unwrap();
    let output = std::process::Command::new(tool).args(arguments).arg(file.path()).output();
    let output = output.expect("the tests need spirv-tools");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
