//! `doorbell run`.

use crate::backend::{Host, Prepare};
use crate::names::printable;
use crate::numbers::Numbers;
use amdgpu::Chip;
use anyhow::Result;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    /// A GCN part with the PS4's shape
    Gfx7,
    /// Navi 10
    #[value(name = "gfx10.1")]
    Gfx10_1,
    /// Navi 21
    #[value(name = "gfx10.3")]
    Gfx10_3,
}

/// Run an OpenGL or Vulkan program on Mesa's AMD drivers, with Doorbell as the GPU
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  doorbell run -- vulkaninfo --summary\n  doorbell run --gpu gfx7 --capture app.pm4cap --frames 300-307 -- ./app"
)]
pub struct Command {
    /// The part that the driver sees
    #[arg(long, value_enum, default_value = "gfx10.3")]
    gpu: Part,
    /// Write a capture, with checks on the results that the program could read
    #[arg(long, value_name = "FILE")]
    capture: Option<PathBuf>,
    /// The frames to capture: N, FIRST-LAST or FIRST-, counted from 0. One ends where the program presents a picture
    #[arg(long, alias = "frame", value_name = "RANGE", requires = "capture")]
    frames: Option<Numbers>,
    #[command(flatten)]
    host: Host,
    /// Where submissions are prepared
    #[arg(long, value_enum, default_value_t)]
    prepare: Prepare,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let chip = match self.gpu {
            Part::Gfx7 => Chip::Gfx7,
            Part::Gfx10_1 => Chip::Gfx10_1,
            Part::Gfx10_3 => Chip::Gfx10_3,
        };
        let Numbers { first, last } = self.frames.unwrap_or(Numbers::ALL);
        let options = amdgpu::Options {
            chip,
            config: self.host.config(self.prepare)?,
            capture: self.capture,
            frames: first..=last,
        };
        let mut program = std::process::Command::new(&self.command[0]);
        let status = amdgpu::run(program.args(&self.command[1..]), options, |fault| {
            eprintln!("doorbell: {}", printable(fault))
        })?;
        // A shell gives a program that a signal ended this status too.
        let code = status.code().or(status.signal().map(|signal| 128 + signal));
        Ok(code.map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
    }
}
