//! `doorbell info`.

use crate::names::printable;
use anyhow::{Context, Result};
use doorbell::capture::{self, Reader, Record};
use doorbell::{Span, SpanSet};
use serde::Serialize;
use std::io::Write;
use std::path::PathBuf;
use tabwriter::TabWriter;

/// Describe a capture without running it
#[derive(clap::Args)]
pub struct Command {
    /// The capture
    capture: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct CheckSummary {
    #[serde(flatten)]
    rule: capture::Rule,
    address: u64,
    bytes: usize,
    frame: u64,
}

#[derive(Default, Serialize)]
struct Summary {
    #[serde(flatten)]
    info: capture::Info,
    records: u64,
    frames: u64,
    submissions: u64,
    /// Of every address that is ever mapped.
    mapped_bytes: u64,
    written_bytes: u64,
    checks: Vec<CheckSummary>,
}

impl Summary {
    fn print(&self) -> Result<()> {
        let mut out = TabWriter::new(Vec::new());
        let [name, producer, gpu] = [&self.info.name, &self.info.producer, &self.info.gpu].map(|text| printable(text));
        let mebibytes = |bytes: u64| bytes as f64 / f64::from(1 << 20);
        writeln!(out, "name\t{name}\nproducer\t{producer}\ngpu\t{gpu}")?;
        writeln!(out, "records\t{}\nframes\t{}\nsubmissions\t{}", self.records, self.frames, self.submissions)?;
        writeln!(
            out,
            "mapped\t{:.1} MiB\nwritten\t{:.1} MiB",
            mebibytes(self.mapped_bytes),
            mebibytes(self.written_bytes)
        )?;
        writeln!(out, "checks\t{}", self.checks.len())?;
        if !self.checks.is_empty() {
            writeln!(out, "\ncheck\tframe\taddress\tbytes\telement\terror\toutliers\tpicture")?;
        }
        for CheckSummary { rule, address, bytes, frame } in &self.checks {
            let picture = rule.width.zip(rule.height).map_or("-".into(), |(width, height)| format!("{width}×{height}"));
            let element = format!("{:?}", rule.element).to_lowercase();
            writeln!(
                out,
                "{}\t{frame}\t{address:#x}\t{bytes}\t{element}\t{}\t{}\t{picture}",
                printable(&rule.name),
                rule.error,
                rule.outliers
            )?;
        }
        Ok(std::io::stdout().write_all(&out.into_inner()?)?)
    }
}

impl Command {
    pub fn run(self) -> Result<()> {
        let place = || self.capture.display().to_string();
        let mut reader = Reader::open(&self.capture).with_context(place)?;
        let (mut summary, mut mapped) = (Summary { info: reader.info().clone(), ..Summary::default() }, SpanSet::new());
        let read = reader.try_for_each(|record| {
            match record? {
                Record::Map { address, size } => mapped.insert(Span::new(address, size)),
                Record::Write { bytes, .. } => summary.written_bytes += bytes.len() as u64,
                Record::Submit(_) => summary.submissions += 1,
                Record::Frame => summary.frames += 1,
                Record::Check(capture::Check { address, rule, expected }) => {
                    summary.checks.push(CheckSummary { rule, address, bytes: expected.len(), frame: summary.frames });
                }
                _ => {}
            }
            Ok::<(), capture::Error>(())
        });
        (summary.records, summary.mapped_bytes) = (reader.records_read(), mapped.iter().map(Span::len).sum());
        if self.json {
            writeln!(std::io::stdout(), "{}", serde_json::to_string(&summary)?)?
        } else {
            summary.print()?
        }
        read.with_context(place)
    }
}
