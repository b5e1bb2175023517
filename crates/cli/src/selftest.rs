//! `doorbell selftest`.

use crate::backend::{Backend, Host, Prepare};
use crate::replay::{Job, Outcome, Worker, verdict};
use crate::{Status, adapters, names};
use anyhow::Result;
use doorbell::HostDevice;
use std::io::Write;
use std::time::Duration;

/// A check takes a few seconds at most, even on a software adapter.
const TIME_LIMIT: Duration = Duration::from_secs(120);

macro_rules! checks {
    ($($name:literal: $path:literal,)*) => {
        &[$(($name, include_bytes!(concat!("../../../fixtures/captures/", $path, ".pm4cap"))),)*]
    };
}

/// Captures of a real driver's work, each with what it shows.
static CHECKS: &[(&str, &[u8])] = checks! {
    "copies and fills": "gfx10.3/packet_dma",
    "ordering": "ordering/ordering_1",
    "GCN compute": "gfx7/first_dispatch",
    "RDNA arithmetic": "gfx10.3/compute_integer",
    "descriptors from the GPU": "gfx10.3/settle_table",
    "GCN draws": "gfx7/first_triangle",
    "RDNA draws": "gfx10.3/first_triangle",
    "depth": "gfx10.3/draw_depth",
    "textures": "gfx10.3/image_sampling",
    "tessellation": "gfx10.3/tess_chain",
};

/// Run built-in checks on an adapter, and print a report to paste into an issue
#[derive(clap::Args)]
pub struct Command {
    /// The adapter whose name contains TEXT
    #[arg(long, value_name = "TEXT")]
    adapter: Option<String>,
}

fn row(name: &str, outcome: &Outcome) -> String {
    let mut row = format!("{:6} {name:26} {:5.2} s\n", verdict(outcome.status()), outcome.seconds);
    for detail in outcome.error.iter().map(|error| names::printable(error)).chain(outcome.failures()) {
        row += &format!("       {detail}\n");
    }
    row
}

impl Command {
    pub fn run(self) -> Result<Status> {
        use std::env::consts::{ARCH, OS};
        let mut out = std::io::stdout();
        let device = HostDevice::open(self.adapter.as_deref())?;
        writeln!(out, "doorbell {} on {OS} {ARCH}\n", env!("CARGO_PKG_VERSION"))?;
        writeln!(out, "{}", adapters::describe(&device.info(), &Ok(device.report()))?)?;
        drop(device);

        // The checks run in another process, so that a driver's crash is reported like any other failure.
        let (folder, mut worker, mut statuses) = (tempfile::tempdir()?, Worker::new(true), Vec::new());
        let (capture, host) = (
            folder.path().join("check.pm4cap"),
            Host { backend: Backend::Gpu, adapter: self.adapter, no_cache: true, ..Host::default() },
        );
        for (name, bytes) in CHECKS {
            std::fs::write(&capture, bytes)?;
            let outcome = worker.run(&Job::plain(&capture, host.clone(), Prepare::Guest), TIME_LIMIT).outcome;
            write!(out, "{}", row(name, &outcome))?;
            statuses.push(outcome.status());
        }
        let passed = statuses.iter().filter(|&&status| status == Status::Passed).count();
        writeln!(out, "\n{passed} of {} checks passed", CHECKS.len())?;
        Ok(statuses.into_iter().max().unwrap_or(Status::Passed))
    }
}
