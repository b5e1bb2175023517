//! `doorbell warm`, and the warm-up before a replay.

use crate::backend::{Backend, Host, Prepare};
use crate::corpus::Selection;
use crate::{Status, names};
use anyhow::Result;
use doorbell::replay::Replay;
use indicatif::{ProgressBar, ProgressStyle};
use std::io::{Read, Write};
use std::ops::ControlFlow;
use std::path::Path;

/// Fill the cache that `replay` uses, with each capture's shaders and pipelines
#[derive(clap::Args)]
pub struct Command {
    #[command(flatten)]
    selection: Selection,
    /// The adapter whose name contains TEXT
    #[arg(long, value_name = "TEXT")]
    adapter: Option<String>,
}

/// Compiles what earlier replays of a capture have needed, and has this one keep a journal too.
pub fn warm_up(replay: &Replay, capture: &Path) -> Result<()> {
    /// So much of a file's start tells it from others, wherever it is moved to.
    const TELLING_BYTES: u64 = 1 << 20;
    let mut start = Vec::new();
    // A pipe could not be read twice.
    if capture.is_file() {
        std::fs::File::open(capture)?.take(TELLING_BYTES).read_to_end(&mut start)?;
        // A GPU's journal has programs that a software adapter leaves to the interpreter.
        let is_software = replay.gpu().device().is_some_and(|device| device.info().is_software);
        let kind = if is_software { "software" } else { "GPU" };
        replay.gpu().set_title(&format!("capture {:032x} on a {kind}", xxhash_rust::xxh3::xxh3_128(&start)))?;
        replay.gpu().warm_up(|_, _| ControlFlow::Continue(()));
    }
    Ok(())
}

/// Runs a capture with no checks, and gives the number of its pipelines.
fn warm(capture: &Path, host: &Host, progress: &ProgressBar) -> Result<u64> {
    let mut replay = Replay::open(capture, host.config(Prepare::Guest)?)?;
    warm_up(&replay, capture)?;
    while replay.step()?.is_some() {
        progress.set_message(format!("{} frames", replay.frames().len()));
    }
    replay.gpu().finish_compiling();
    Ok(replay.gpu().host_totals().pipelines)
}

impl Command {
    pub fn run(self) -> Result<Status> {
        let (captures, mut status) = (self.selection.captures()?, Status::Passed);
        let host = Host { backend: Backend::Gpu, adapter: self.adapter, ..Host::default() };
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} captures, {msg}, {elapsed}")?;
        let progress = ProgressBar::new(captures.len() as u64).with_style(style);
        for capture in &captures {
            let name = names::printable(&capture.to_string_lossy());
            match warm(capture, &host, &progress) {
                Ok(pipelines) => progress.suspend(|| writeln!(std::io::stdout(), "{name}: {pipelines} pipelines"))?,
                Err(error) => {
                    progress.suspend(|| eprintln!("doorbell: {name}: {}", names::printable(&format!("{error:#}"))));
                    status = Status::Error;
                }
            }
            progress.inc(1);
        }
        progress.finish_and_clear();
        Ok(status)
    }
}
