//! Assembles and disassembles shaders for tests, with `llvm-mc-19` or the program that `LLVM_MC` names.

use std::collections::HashSet;
use std::io::Write;
use std::process::{Command, Output, Stdio};

/// A processor and wave size, as LLVM names them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// LLVM's name for the processor.
    pub cpu: &'static str,
    /// 32 or 64.
    pub lanes: u32,
}

/// An instruction as LLVM has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    /// Its text.
    pub text: String,
    /// Its machine code.
    pub words: Vec<u32>,
}

/// gfx7.
pub const GFX7: Target = Target { cpu: "bonaire", lanes: 64 };
/// gfx10.1 with dot products, in wave64.
pub const GFX10_1: Target = Target { cpu: "gfx1012", lanes: 64 };
/// gfx10.3, in wave64.
pub const GFX10_3: Target = Target { cpu: "gfx1030", lanes: 64 };
/// The PS5's processor, in wave64.
pub const PS5: Target = Target { cpu: "gfx1013", lanes: 64 };

impl Target {
    /// The same processor in wave32.
    pub const fn wave32(self) -> Self {
        Self { lanes: 32, ..self }
    }

    /// The machine code of a program, which may have labels and `.long` directives.
    ///
    /// # Panics
    /// With LLVM's message, if the text does not assemble.
    pub fn assemble(self, text: &str) -> Vec<u32> {
        let output = self.run(&["--filetype=obj"], text.to_owned());
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        words(text_section(&output.stdout))
    }

    /// Each line as LLVM prints and encodes it, or `None` where LLVM refuses it.
    pub fn assemble_each(self, lines: &[String]) -> Vec<Option<Listed>> {
        self.each(&[], lines, "error:")
    }

    /// Each instruction as LLVM prints it and would encode it, or `None` where it is invalid.
    ///
    /// Each must be exactly as long as LLVM takes it to be. LLVM cannot disassemble gfx7.
    pub fn disassemble_each(self, instructions: &[Vec<u32>]) -> Vec<Option<Listed>> {
        let line = |words: &Vec<u32>| {
            let bytes = words.iter().flat_map(|word| word.to_le_bytes());
            format!("[{}]", bytes.map(|byte| format!("{byte:#x} ")).collect::<String>())
        };
        let lines: Vec<_> = instructions.iter().map(line).collect();
        self.each(&["--disassemble"], &lines, "warning: invalid")
    }

    /// Pairs the lines that drew no `complaint` with the instructions that LLVM printed.
    fn each(self, arguments: &[&str], lines: &[String], complaint: &str) -> Vec<Option<Listed>> {
        let output = self.run(&[arguments, &["--show-encoding"]].concat(), lines.join("\n") + "\n");
        let refused: HashSet<usize> = String::from_utf8_lossy(&output.stderr)
            .lines()
            .filter(|line| line.contains(complaint))
            .filter_map(|line| line.strip_prefix("<stdin>:")?.split(':').next()?.parse().ok())
            .collect();
        let listing = String::from_utf8_lossy(&output.stdout);
        let mut printed = listing.lines().filter_map(|line| {
            let (text, bytes) = line.split_once("; encoding: [")?;
            let bytes = bytes.trim_end_matches(']').split(',').map(|byte| u8::from_str_radix(&byte[2..], 16));
            Some(Listed {
                text: text.trim().replace("  ", " "),
                words: words(&bytes.collect::<Result<Vec<_>, _>>().ok()?),
            })
        });
        let mut next = || printed.next().expect("llvm-mc printed too few instructions");
        let results = (1..=lines.len()).map(|number| (!refused.contains(&number)).then(&mut next)).collect();
        assert_eq!(printed.next(), None, "llvm-mc printed too many instructions");
        results
    }

    fn run(self, arguments: &[&str], input: String) -> Output {
        let mut child = Command::new(std::env::var_os("LLVM_MC").unwrap_or("llvm-mc-19".into()))
            .args(["-triple=amdgcn", &format!("-mcpu={}", self.cpu), &format!("-mattr=+wavefrontsize{}", self.lanes)])
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .expect("the tests need llvm-mc-19, or LLVM_MC set to its path");
        // llvm-mc reads all of its input before it writes, so this cannot block on a full pipe.
        child.stdin.take().expect("stdin is piped").write_all(input.as_bytes()).expect("llvm-mc reads its input");
        child.wait_with_output().expect("llvm-mc runs")
    }
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// The executable section of a 64-bit ELF object.
fn text_section(elf: &[u8]) -> &[u8] {
    const EXECUTABLE: usize = 4;
    let field = |at: usize| u64::from_le_bytes(*elf[at..].first_chunk().expect("the object has code")) as usize;
    let header = (field(0x28)..).step_by(64).find(|header| field(header + 8) & EXECUTABLE != 0).expect("endless");
    &elf[field(header + 0x18)..][..field(header + 0x20)]
}
