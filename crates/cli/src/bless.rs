//! `doorbell bless`.

use crate::backend::{Host, Prepare};
use crate::names::printable;
use crate::{Status, rewrite};
use anyhow::{Context, Result};
use doorbell::capture::{Check, Record, Writer};
use doorbell::replay::Replay;
use std::path::PathBuf;

/// Write a new capture whose checks expect today's results
#[derive(clap::Args)]
#[command(
    after_help = "The capture is replayed twice. If a check finds other bytes the second time, nothing is written.\n\n\
    Example:\n  doorbell bless old.pm4cap --out new.pm4cap --error 2 --outliers 20"
)]
pub struct Command {
    /// The capture
    capture: PathBuf,
    /// The new capture
    #[arg(long, short, value_name = "FILE")]
    out: PathBuf,
    /// Only the checks with this name (repeatable); the others stay as they are
    #[arg(long, value_name = "NAME")]
    check: Vec<String>,
    /// The new tolerance of each element: ±ERROR for integers, and relative to max(1, |expected|) for floats
    #[arg(long, value_parser = tolerance)]
    error: Option<f64>,
    /// How many elements of a check may be out of tolerance
    #[arg(long, value_name = "N")]
    outliers: Option<u64>,
    #[command(flatten)]
    host: Host,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|error: &f64| error.is_finite() && *error >= 0.0)
        .ok_or("expected a number that is 0 or more")
}

impl Command {
    fn bless(&self) -> Result<Status> {
        let file = rewrite::create(&self.capture, &self.out)?;
        // The second run prepares differently, so that a result that depends on timing is likely to show.
        let mut first = Replay::open(&self.capture, self.host.config(Prepare::Guest)?)?;
        let mut second = Replay::open(&self.capture, self.host.config(Prepare::Serial)?)?;
        let mut writer = Writer::new(file, first.info())?;
        let (mut unused, mut changed) = (self.check.clone(), 0);
        while let (Some(mut record), _) = (first.step()?, second.step()?) {
            if let Record::Check(check) = &mut record
                && (self.check.is_empty() || self.check.contains(&check.rule.name))
            {
                unused.retain(|name| *name != check.rule.name);
                let (found, again) = (first.check(check.clone())?.found, second.check(check.clone())?.found);
                if let Some(offset) = found.iter().zip(&again).position(|(found, again)| found != again) {
                    let (name, address) = (printable(&check.rule.name), check.address + offset as u64);
                    eprintln!(
                        "doorbell: check {name} differs between two runs, first at {address:#x}; nothing was written"
                    );
                    return Ok(Status::CheckFailed);
                }
                changed += u64::from(found != check.expected);
                let Check { rule, expected, .. } = check;
                (*expected, rule.error, rule.outliers) =
                    (found, self.error.unwrap_or(rule.error), self.outliers.unwrap_or(rule.outliers));
            }
            writer.append(&record)?;
        }
        anyhow::ensure!(unused.is_empty(), "it has no check named {unused:?}");
        writer.finish()?.commit()?;
        println!("{}: {changed} checks expect other bytes than before", self.out.display());
        Ok(Status::Passed)
    }

    pub fn run(self) -> Result<Status> {
        self.bless().with_context(|| self.capture.display().to_string())
    }
}
