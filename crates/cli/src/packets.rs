//! `doorbell packets`.

use crate::backend::{Host, Prepare};
use crate::numbers::Numbers;
use crate::stepping::{Counter, Work};
use crate::survey::{Surveyor, survey};
use anyhow::{Context, Result};
use doorbell::capture::{Reader, Record};
use doorbell::inspect::{Marker, Observer, PacketRan};
use doorbell::packet::Described;
use doorbell::registers::Family;
use doorbell::{Gpu, Place, SubmissionId};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use std::collections::HashMap;
use std::io::{self, BufWriter, Stdout, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

/// List every packet as it ran, with the names of opcodes, registers and fields
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  doorbell packets a.pm4cap --frame 300\n  doorbell packets a.pm4cap --submission 4-6 --json"
)]
pub struct Command {
    /// The capture
    capture: PathBuf,
    /// Only these submissions: N, FIRST-LAST or FIRST-, counted from 0
    #[arg(long, value_name = "RANGE")]
    submission: Option<Numbers>,
    /// Only these frames, likewise
    #[arg(long, value_name = "RANGE")]
    frame: Option<Numbers>,
    /// Print one line of JSON for each packet
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    host: Host,
}

/// How many of a submission's packets this pass has seen, and how many any pass has.
#[derive(Default)]
struct Progress {
    seen: u64,
    printed: u64,
}

struct Listing {
    out: io::Result<BufWriter<Stdout>>,
    /// The first submission after each frame that has ended.
    frame_ends: Vec<u64>,
    progress: HashMap<SubmissionId, Progress>,
    last: Option<SubmissionId>,
    counter: Counter,
}

struct Printer {
    family: Family,
    submissions: Numbers,
    frames: Numbers,
    json: bool,
    listing: Mutex<Listing>,
}

fn object<'a>(fields: impl Iterator<Item = (&'a str, u64)>) -> Map<String, Value> {
    fields.map(|(name, value)| (name.to_owned(), value.into())).collect()
}

impl Printer {
    fn json(&self, packet: &PacketRan<'_>, (frame, work): (u64, Option<Work>)) -> Value {
        let described = Described::new(packet.words, self.family);
        let register = |(register, value): (doorbell::registers::Register, u32)| {
            let description = register.describe(self.family);
            let fields = description
                .as_ref()
                .map(|description| object(description.fields(value).map(|(name, value)| (name, value.into()))));
            json!({"index": register.index(), "name": description.map(|description| description.to_string()), "value": value, "fields": fields})
        };
        json!({
            "frame": frame,
            "submission": packet.submission.0,
            "queue": packet.queue.to_string(),
            "address": if let Place::Guest(address) = packet.place { Some(address.get()) } else { None },
            "work": work.map(|work| work.to_string()),
            "depth": packet.depth,
            "name": described.header().kind().ok().map(|kind| format!("{kind:?}")),
            "opcode": described.header().opcode(),
            "skipped": packet.skipped,
            "marker": packet.marker.map(Marker::to_string),
            "fields": object(described.fields()),
            "registers": described.registers().map(register).collect::<Vec<_>>(),
            "words": packet.words,
        })
    }

    fn print(
        &self,
        out: &mut impl Write,
        packet: &PacketRan<'_>,
        (frame, work): (u64, Option<Work>),
        is_first: bool,
    ) -> io::Result<()> {
        if self.json {
            return writeln!(out, "{}", self.json(packet, (frame, work)));
        }
        if is_first {
            writeln!(out, "frame {frame}, {}, {}", packet.submission, packet.queue)?;
        }
        let text = format!("{:#}", Described::new(packet.words, self.family));
        let (place, indent) = (packet.place.to_string(), 2 * packet.depth);
        let note = match (work, packet.marker) {
            (Some(work), _) => format!(" [{work}]"),
            _ if packet.skipped => " (skipped)".into(),
            (None, Some(marker)) => format!(" [{marker}]"),
            (None, None) => String::new(),
        };
        for (index, line) in text.lines().enumerate() {
            let (place, note) = if index == 0 { (place.as_str(), note.as_str()) } else { ("", "") };
            writeln!(out, "  {place:14} {:indent$}{line}{note}", "")?;
        }
        Ok(())
    }
}

impl Observer for Printer {
    fn packet(&self, packet: &PacketRan<'_>) -> ControlFlow<()> {
        let listing = &mut *self.listing.lock();
        let Ok(out) = &mut listing.out else { return ControlFlow::Break(()) };
        let work = listing.counter.count(packet);
        let frame = listing.frame_ends.partition_point(|&end| end <= packet.submission.0) as u64;
        if self.submissions.contains(packet.submission.0) && self.frames.contains(frame) {
            let progress = listing.progress.entry(packet.submission).or_default();
            progress.seen += 1;
            if progress.seen > progress.printed {
                progress.printed += 1;
                let is_first = listing.last.replace(packet.submission) != Some(packet.submission);
                if let Err(error) = self.print(out, packet, (frame, work), is_first) {
                    listing.out = Err(error);
                }
            }
        }
        ControlFlow::Continue(())
    }
}

impl Surveyor for Printer {
    fn restart(&self) {
        let mut listing = self.listing.lock();
        listing.frame_ends.clear();
        listing.counter = Counter::default();
        listing.progress.values_mut().for_each(|progress| progress.seen = 0);
    }

    fn record(&self, record: &Record, gpu: &Gpu) -> ControlFlow<()> {
        let submissions = gpu.statistics().submissions;
        let mut listing = self.listing.lock();
        if *record == Record::Frame {
            listing.frame_ends.push(submissions);
        }
        let (failed, is_past) = (
            listing.out.is_err(),
            submissions > self.submissions.last || listing.frame_ends.len() as u64 > self.frames.last,
        );
        drop(listing);
        if failed || (is_past && gpu.settle().is_ok() && gpu.is_idle()) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}

impl Command {
    pub fn run(self) -> Result<()> {
        let guest = || Ok::<_, anyhow::Error>(doorbell::replay::guest(Reader::open(&self.capture)?.info())?);
        let family = guest().with_context(|| self.capture.display().to_string())?.family();
        let listing = Listing {
            out: Ok(BufWriter::new(io::stdout())),
            frame_ends: Vec::new(),
            progress: HashMap::new(),
            last: None,
            counter: Counter::default(),
        };
        let [submissions, frames] = [self.submission, self.frame].map(|numbers| numbers.unwrap_or(Numbers::ALL));
        let printer = Arc::new(Printer { family, submissions, frames, json: self.json, listing: Mutex::new(listing) });
        let ended = survey(&self.capture, &self.host, Prepare::Serial, &printer);
        std::mem::replace(&mut printer.listing.lock().out, Err(io::ErrorKind::BrokenPipe.into()))?.flush()?;
        ended
    }
}
