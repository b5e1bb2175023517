//! `doorbell bench`.

use crate::Status;
use crate::backend::{Host, Prepare};
use crate::replay::{FrameTimes, Job, Outcome};
use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use tabwriter::{Alignment, TabWriter};

/// Time a capture's frames in the three preparation modes, side by side
#[derive(clap::Args)]
#[command(
    after_help = "Each figure is the median over the second half of the frames, in the median of the runs. The 99th percentile and the worst are over all frames of that run."
)]
pub struct Command {
    /// The capture
    capture: PathBuf,
    #[command(flatten)]
    host: Host,
    /// Runs for each mode. The modes take turns
    #[arg(long, value_name = "N", default_value = "3")]
    repeat: NonZeroUsize,
    /// Print a JSON object for each mode
    #[arg(long)]
    json: bool,
}

impl Command {
    fn time(&self, prepare: Prepare) -> Result<(FrameTimes, Outcome)> {
        let outcome = Job::plain(&self.capture, self.host.clone(), prepare).run().outcome;
        if let Some(error) = &outcome.error {
            bail!("{}: {error}", outcome.capture);
        }
        Ok((
            outcome
                .steady_frame()
                .with_context(|| format!("{} has no FRAME record, so there is nothing to time", outcome.capture))?,
            outcome,
        ))
    }

    pub fn run(self) -> Result<Status> {
        let modes = Prepare::value_variants();
        let mut runs = vec![Vec::new(); modes.len()];
        for _ in 0..self.repeat.get() {
            for (runs, &mode) in runs.iter_mut().zip(modes) {
                runs.push(self.time(mode)?);
            }
        }
        let mut out = TabWriter::new(Vec::new()).alignment(Alignment::Right);
        if !self.json {
            writeln!(
                out,
                "prepare\tframe ms\t99th percentile\tworst\tguest ms\tcp ms\tframes/s\tprepared again\tprepared on cp\t"
            )?;
        }
        for (runs, mode) in runs.iter_mut().zip(modes.iter().filter_map(Prepare::to_possible_value)) {
            runs.sort_by(|(a, _), (b, _)| a.wall_ms.total_cmp(&b.wall_ms));
            let (FrameTimes { wall_ms, guest_ms, cp_ms }, outcome) = &runs[runs.len() / 2];
            let Outcome { prepared_again, prepared_on_cp, adapter, .. } = outcome;
            let [p99, worst] = [outcome.p99_frame_ms, outcome.worst_frame_ms].map(Option::unwrap_or_default);
            let prepare = mode.get_name();
            if self.json {
                let line = serde_json::json!({"prepare": prepare, "adapter": adapter, "wall_ms": wall_ms, "guest_ms": guest_ms,
                    "cp_ms": cp_ms, "p99_frame_ms": p99, "worst_frame_ms": worst,
                    "prepared_again": prepared_again, "prepared_on_cp": prepared_on_cp});
                writeln!(out, "{line}")?;
            } else {
                writeln!(
                    out,
                    "{prepare}\t{wall_ms:.3}\t{p99:.3}\t{worst:.3}\t{guest_ms:.3}\t{cp_ms:.3}\t{:.1}\t{prepared_again}\t{prepared_on_cp}\t",
                    1000.0 / wall_ms
                )?;
            }
        }
        std::io::stdout().write_all(&out.into_inner()?)?;
        let failure = runs.iter().flatten().find_map(|(_, outcome)| outcome.failures().next());
        Ok(failure
            .inspect(|failure| eprintln!("doorbell: these are the times of a wrong result: {failure}"))
            .map_or(Status::Passed, |_| Status::CheckFailed))
    }
}
