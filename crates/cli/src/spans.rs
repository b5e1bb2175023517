//! `doorbell spans`.

use crate::backend::{Host, Prepare};
use crate::survey::{Surveyor, survey};
use anyhow::Result;
use doorbell::inspect::{Observer, Preparation, Stale};
use doorbell::{Queue, Span, SpanSet, SubmissionId, Unbounded, WrittenSpan};
use parking_lot::Mutex;
use serde_json::json;
use std::collections::BTreeMap;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;

/// For each submission: what it writes and why, what its preparation read, and what it waited for
#[derive(clap::Args)]
pub struct Command {
    /// The capture
    capture: PathBuf,
    /// Print one line of JSON for each submission
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    host: Host,
}

/// All the preparations of one submission that were used.
struct Summary {
    queue: Queue,
    writes: Vec<WrittenSpan>,
    reads: SpanSet,
    unbounded: Option<Unbounded>,
    /// Why each of the others was not.
    stale: Vec<Stale>,
    on_processor: bool,
}

#[derive(Default)]
struct Collector(Mutex<BTreeMap<SubmissionId, Summary>>);

impl Observer for Collector {
    fn prepared(&self, submission: SubmissionId, preparation: &Preparation) {
        let (queue, (writes, reads, unbounded, stale, on_processor)) = (preparation.queue, Default::default());
        let mut summaries = self.0.lock();
        let summary =
            summaries.entry(submission).or_insert(Summary { queue, writes, reads, unbounded, stale, on_processor });
        summary.stale.extend(preparation.stale);
        // The command processor's own preparation names the staleness of the one that it replaces.
        if preparation.on_processor || preparation.stale.is_none() {
            summary.on_processor |= preparation.on_processor;
            summary.writes.extend(&preparation.writes.spans);
            summary.reads.extend(preparation.reads.iter().copied());
            summary.unbounded = summary.unbounded.take().or_else(|| preparation.writes.unbounded.clone());
        }
    }
}

impl Surveyor for Collector {
    fn restart(&self) {
        self.0.lock().clear();
    }
}

/// Why a preparation was made again, in words.
pub fn staleness(stale: Stale) -> String {
    match stale {
        Stale::Conflict { read, writer } => format!("it read {read}, and waited for {writer}, which writes there"),
        Stale::Changed(read) => format!("it read {read}, which had changed when its turn came"),
        Stale::Registers => "the registers that were carried into it had changed".into(),
    }
}

impl Summary {
    fn json(&self, submission: SubmissionId) -> serde_json::Value {
        let pair = |span: Span| [span.start.get(), span.len()];
        let writes: SpanSet = self.writes.iter().map(|written| written.span).collect();
        let source = |written: &WrittenSpan| json!({"span": pair(written.span), "writer": written.writer.to_string(), "packet": written.packet.to_string(), "exact": written.is_exact()});
        let awaited = self
            .stale
            .iter()
            .filter_map(|stale| if let Stale::Conflict { writer, .. } = stale { Some(writer.0) } else { None });
        json!({
            "submission": submission.0,
            "unbounded": self.unbounded.is_some(),
            "reason": self.unbounded.as_ref().map(Unbounded::to_string),
            "writes": writes.iter().map(pair).collect::<Vec<_>>(),
            "reads": self.reads.iter().map(pair).collect::<Vec<_>>(),
            "sources": self.writes.iter().map(source).collect::<Vec<_>>(),
            "waited_for": awaited.collect::<Vec<_>>(),
            "prepared_on_cp": self.on_processor,
        })
    }

    fn print(&self, out: &mut impl Write, submission: SubmissionId) -> std::io::Result<()> {
        writeln!(
            out,
            "{submission}, {}{}",
            self.queue,
            if self.on_processor { ", prepared on the command processor" } else { "" }
        )?;
        self.stale.iter().try_for_each(|&stale| writeln!(out, "  prepared again: {}", staleness(stale)))?;
        self.unbounded.iter().try_for_each(|reason| writeln!(out, "  unbounded: {reason}"))?;
        for written in &self.writes {
            let WrittenSpan { span, packet, writer } = written;
            let verb = if written.is_exact() { "writes   " } else { "may write" };
            writeln!(out, "  {verb} {span} ({} bytes): {writer}, from {packet}", span.len())?;
        }
        self.reads.iter().try_for_each(|span| writeln!(out, "  reads     {span} ({} bytes)", span.len()))
    }
}

impl Command {
    pub fn run(self) -> Result<()> {
        let collector = Arc::new(Collector::default());
        let ended = survey(&self.capture, &self.host, Prepare::Guest, &collector);
        let mut out = BufWriter::new(std::io::stdout());
        for (submission, mut summary) in std::mem::take(&mut *collector.0.lock()) {
            summary.writes.sort_by_key(|written| written.span);
            summary.writes.dedup();
            if self.json {
                writeln!(out, "{}", summary.json(submission))?
            } else {
                summary.print(&mut out, submission)?
            }
        }
        out.flush()?;
        ended
    }
}
