//! `doorbell shaders`.

use crate::backend::{Host, Prepare};
use crate::names::FileNames;
use crate::output;
use crate::survey::{Surveyor, survey};
use anyhow::{Context, Result};
use doorbell::GuestAddress;
use doorbell::inspect::image::ProgramRun;
use doorbell::inspect::shader_translate::{Options, Program, Stage, Translation, isa, translate_program};
use doorbell::inspect::{Observer, PacketRan, UsedProgram};
use parking_lot::Mutex;
use std::collections::HashSet;
use std::io::Write;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A translation is timed this often, unless that takes longer than [`TIMING_BUDGET`].
const TIMING_RUNS: usize = 21;
const TIMING_BUDGET: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, clap::ValueEnum)]
enum Emit {
    /// The guest's machine code, disassembled (.s)
    Asm,
    /// Doorbell's intermediate form (.ir)
    Ir,
    /// SPIR-V, for a typical desktop GPU (.spv)
    Spirv,
    /// Metal Shading Language, in a build with the `msl` feature (.metal)
    Msl,
}

/// Write a file for each program that a capture uses
#[derive(clap::Args)]
#[command(after_help = "Example:\n  doorbell shaders a.pm4cap --emit spirv --out shaders/ --json")]
pub struct Command {
    /// The capture
    capture: PathBuf,
    /// What to write
    #[arg(long, value_enum)]
    emit: Emit,
    /// Where to write it
    #[arg(long, value_name = "FOLDER")]
    out: PathBuf,
    /// Print one line of JSON for each program, with the median time to translate it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    host: Host,
}

/// A program, as its first use specialises it.
struct Found {
    used: UsedProgram,
    specialisation: Vec<u32>,
    images: Vec<u32>,
    aligned_bindings: u64,
}

#[derive(Default)]
struct Programs {
    found: Vec<Found>,
    /// Their addresses, the hashes of their code, and their stages.
    known: HashSet<(GuestAddress, u64, &'static str)>,
}

#[derive(Default)]
struct Collector(Mutex<Programs>);

/// The hardware stage that a program runs as.
fn stage(program: &Program) -> &'static str {
    match &program.config().stage {
        Stage::Compute(_) => "cs",
        Stage::Vertex(_) => "vs",
        Stage::Pixel(_) => "ps",
        Stage::Geometry(abi) => abi.name(),
    }
}

pub fn title(UsedProgram { address, program, .. }: &UsedProgram) -> String {
    format!("{} at {address}, hash {:016x}", stage(program), program.code().hash())
}

pub fn listing(UsedProgram { address, program, .. }: &UsedProgram) -> String {
    let (config, code) = (program.config(), program.code());
    let list = |words, address| isa::disassemble(config.isa, config.wave.lanes(), words, address);
    let mut text = list(&code.words, address.get());
    for subroutine in &code.subroutines {
        text += if subroutine.address.is_some() {
            "; a subroutine\n"
        } else {
            "; a subroutine, by offsets from its start\n"
        };
        text += &list(&subroutine.words, subroutine.address.unwrap_or(0));
    }
    text
}

impl Observer for Collector {
    fn packet(&self, packet: &PacketRan<'_>) -> ControlFlow<()> {
        let programs = &mut *self.0.lock();
        for used in packet.programs {
            if programs.known.insert((used.address, used.program.code().hash(), stage(&used.program))) {
                let images = ProgramRun { program: &used.program, arenas: packet.arenas, arguments: &used.arguments }
                    .typical_kinds();
                let Options { specialisation, aligned_bindings, .. } = used.arguments.options(packet.arenas, &images);
                programs.found.push(Found {
                    used: used.clone(),
                    specialisation: specialisation.to_vec(),
                    images,
                    aligned_bindings,
                });
            }
        }
        ControlFlow::Continue(())
    }
}

impl Surveyor for Collector {
    fn restart(&self) {
        *self.0.lock() = Programs::default();
    }
}

impl Found {
    fn translate(&self) -> Result<Translation> {
        let options = Options {
            specialisation: &self.specialisation,
            images: &self.images,
            aligned_bindings: self.aligned_bindings,
            ..Options::default()
        };
        Ok(translate_program(self.used.program.code(), self.used.program.config(), &options)?)
    }

    fn emit(&self, emit: Emit) -> Result<(&'static str, Vec<u8>)> {
        Ok(match emit {
            Emit::Asm => ("s", listing(&self.used).into()),
            Emit::Ir => ("ir", self.used.program.variant(&self.specialisation, &[]).to_string().into()),
            Emit::Spirv => ("spv", self.translate()?.spirv.into_iter().flat_map(u32::to_le_bytes).collect()),
            #[cfg(feature = "msl")]
            Emit::Msl => ("metal", self.translate()?.msl()?.into()),
            #[cfg(not(feature = "msl"))]
            Emit::Msl => anyhow::bail!("this build cannot write MSL: build doorbell-cli with `--features msl`"),
        })
    }

    fn median_microseconds(&self) -> Result<f64> {
        let (mut times, began) = (Vec::new(), Instant::now());
        while times.len() < TIMING_RUNS && (times.len() < 3 || began.elapsed() < TIMING_BUDGET) {
            let start = Instant::now();
            let translation = self.translate()?;
            times.push(start.elapsed());
            drop(translation);
        }
        times.sort();
        Ok(times[times.len() / 2].as_nanos() as f64 / 1e3)
    }
}

impl Command {
    fn write(&self, found: &Found, names: &mut FileNames) -> Result<()> {
        let (address, stage, hash) = (
            found.used.address.get(),
            stage(&found.used.program),
            format!("{:016x}", found.used.program.code().hash()),
        );
        let (extension, bytes) = found.emit(self.emit)?;
        let path = self.out.join(format!("{}.{extension}", names.add(&format!("{address:x}.{stage}"))));
        output::write(&path, bytes)?;
        let instructions = found.used.program.instructions();
        let line = if self.json {
            let translate_us = found.median_microseconds()?;
            serde_json::json!({"address": address, "stage": stage, "instructions": instructions, "translate_us": translate_us, "hash": hash, "file": path.to_string_lossy()}).to_string()
        } else {
            format!("{address:#014x}  {stage:2}  {hash}  {instructions:6} instructions  {}", path.display())
        };
        Ok(writeln!(std::io::stdout(), "{line}")?)
    }

    pub fn run(self) -> Result<()> {
        let (collector, mut names) = (Arc::new(Collector::default()), FileNames::default());
        let mut ended = survey(&self.capture, &self.host, Prepare::Cp, &collector);
        std::fs::create_dir_all(&self.out).with_context(|| format!("cannot make {}", self.out.display()))?;
        for found in &collector.0.lock().found {
            ended = ended.and(
                self.write(found, &mut names)
                    .with_context(|| format!("the {} program at {}", stage(&found.used.program), found.used.address)),
            );
        }
        ended
    }
}
