//! `doorbell diff`.

use crate::Status;
use crate::backend::{Backend, Host, Prepare};
use crate::stepping::{Counter, Named, step};
use anyhow::{Context, Result};
use clap::ValueEnum;
use doorbell::capture::Record;
use doorbell::inspect::{Memory, Observer, PacketRan, Preparation};
use doorbell::registers::Family;
use doorbell::replay::Replay;
use doorbell::{GuestAddress, Span, SpanSet, SubmissionId, Unbounded};
use parking_lot::Mutex;
use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};
use xxhash_rust::xxh3::Xxh3;

/// Memory is compared this many bytes at a time.
const CHUNK_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
struct Configuration {
    text: String,
    host: Host,
    prepare: Prepare,
}

impl FromStr for Configuration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parsed = Self { text: text.into(), host: Host::default(), prepare: Prepare::default() };
        for setting in text.split(',').map(str::trim) {
            let (key, value) = setting.split_once('=').unwrap_or(("", setting));
            match (key, Backend::from_str(value, true), Prepare::from_str(value, true)) {
                ("" | "backend", Ok(backend), _) => parsed.host.backend = backend,
                ("" | "prepare", _, Ok(prepare)) => parsed.prepare = prepare,
                ("adapter", ..) => parsed.host.adapter = Some(value.into()),
                _ => {
                    return Err(format!(
                        "{setting:?} is none of backend=auto|gpu|cpu, prepare=guest|cp|serial and adapter=TEXT"
                    ));
                }
            }
        }
        Ok(parsed)
    }
}

/// Run a capture in two configurations, and name the first operation after which memory differs
#[derive(clap::Args)]
#[command(after_help = "A configuration is a list of backend=, adapter= and prepare=, with commas between them.\n\
    The status is 1 if memory differs.\n\nExamples:\n  doorbell diff a.pm4cap --left cpu --right gpu\n  \
    doorbell diff a.pm4cap --left adapter=llvmpipe --right adapter=nvidia")]
pub struct Command {
    /// The capture
    capture: PathBuf,
    /// One configuration
    #[arg(long, short = 'a', value_name = "CONFIGURATION", default_value = "prepare=serial")]
    left: Configuration,
    /// The other
    #[arg(long, short = 'b', value_name = "CONFIGURATION", default_value = "prepare=guest")]
    right: Configuration,
}

/// A packet that writes, and a digest of what it may have written.
struct Wrote {
    named: Named,
    spans: SpanSet,
    digest: u64,
}

#[derive(Default)]
struct Log {
    counter: Counter,
    wrote: Vec<Wrote>,
    /// How many packets have written, in all.
    count: u64,
    /// The submissions with stores that may land anywhere.
    unbounded: HashSet<SubmissionId>,
}

#[derive(Default)]
struct Digester {
    machine: OnceLock<(Arc<Memory>, Family)>,
    /// It halts once this many packets have written.
    limit: Option<u64>,
    log: Mutex<Log>,
}

fn chunks<'a>(memory: &'a Memory, spans: &'a SpanSet) -> impl Iterator<Item = (GuestAddress, Vec<u8>)> + 'a {
    let parts = spans.iter().flat_map(|span| memory.mapped(span));
    let starts = parts.flat_map(|part| {
        (0..part.len()).step_by(CHUNK_BYTES as usize).map(move |offset| (part.start + offset, part.len() - offset))
    });
    starts.filter_map(|(address, left)| {
        let mut bytes = vec![0; left.min(CHUNK_BYTES) as usize];
        // A lost device is reported as a fault.
        memory.read(address, &mut bytes).ok().map(|()| (address, bytes))
    })
}

impl Observer for Digester {
    fn packet(&self, packet: &PacketRan<'_>) -> ControlFlow<()> {
        let ((memory, family), log) = (self.machine.wait(), &mut *self.log.lock());
        let work = log.counter.count(packet);
        let anywhere = (work.is_some() && log.unbounded.contains(&packet.submission)).then_some(Span::EVERYTHING);
        let spans: SpanSet = packet.writes.iter().map(|written| written.span).chain(anywhere).collect();
        if !spans.is_empty() || work.is_some() {
            let mut digest = Xxh3::new();
            chunks(memory, &spans).for_each(|(_, bytes)| digest.update(&bytes));
            log.wrote.push(Wrote { named: Named::of(packet, work, *family), spans, digest: digest.digest() });
            log.count += 1;
        }
        if Some(log.count) == self.limit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn prepared(&self, submission: SubmissionId, preparation: &Preparation) {
        if matches!(preparation.writes.unbounded, Some(Unbounded::Store { .. })) {
            self.log.lock().unbounded.insert(submission);
        }
    }
}

struct Side<'a> {
    configuration: &'a Configuration,
    replay: Replay,
    digester: Arc<Digester>,
}

impl Side<'_> {
    fn step(&mut self) -> Result<Option<Record>> {
        step(&mut self.replay).with_context(|| format!("with {}", self.configuration.text))
    }

    fn run_to_limit(&mut self) -> Result<()> {
        while Some(self.digester.log.lock().count) != self.digester.limit && self.step()?.is_some() {}
        Ok(())
    }
}

impl Command {
    fn open<'a>(&'a self, limit: Option<u64>) -> Result<[Side<'a>; 2]> {
        let open = |configuration: &'a Configuration| {
            let Configuration { host, prepare, .. } = configuration;
            let (mut config, digester) = (host.config(*prepare)?, Arc::new(Digester { limit, ..Digester::default() }));
            config.observer = Some(digester.clone());
            let replay = Replay::open(&self.capture, config)?;
            digester.machine.get_or_init(|| (replay.gpu().memory(), replay.gpu().guest().family()));
            Ok::<_, anyhow::Error>(Side { configuration, replay, digester })
        };
        Ok([open(&self.left)?, open(&self.right)?])
    }

    /// The first packet whose results differ, and how many wrote before it; or else how many wrote.
    fn first_difference(&self) -> Result<(u64, Option<Wrote>)> {
        let [mut left, mut right] = self.open(None)?;
        let mut same = 0;
        loop {
            let ended = [left.step(), right.step()];
            let [ours, theirs] = [&left, &right].map(|side| std::mem::take(&mut side.digester.log.lock().wrote));
            let (mut ours, mut theirs) = (ours.into_iter(), theirs.into_iter());
            loop {
                match (ours.next(), theirs.next()) {
                    (None, None) => break,
                    (Some(ours), Some(theirs))
                        if (ours.named.place, ours.digest) == (theirs.named.place, theirs.digest) =>
                    {
                        same += 1
                    }
                    (ours, theirs) => return Ok((same, ours.or(theirs))),
                }
            }
            let [ours, theirs] = ended;
            if ours?.zip(theirs?).is_none() {
                return Ok((same, None));
            }
        }
    }

    /// Runs both again up to that packet, and prints the first words that differ.
    fn show(&self, number: u64, spans: &SpanSet) -> Result<()> {
        const SHOWN: usize = 8;
        let mut sides = self.open(Some(number + 1))?;
        sides.iter_mut().try_for_each(Side::run_to_limit)?;
        let [left, right] = sides.each_ref().map(|side| side.replay.gpu().memory());
        let mut count = 0;
        println!("{:>14}  {:>16}  {:>16}", "address", self.left.text, self.right.text);
        for ((address, ours), (_, theirs)) in chunks(&left, spans).zip(chunks(&right, spans)) {
            for (index, words) in
                ours.chunks(4).zip(theirs.chunks(4)).enumerate().filter(|(_, (ours, theirs))| ours != theirs)
            {
                count += 1;
                if count <= SHOWN {
                    let [ours, theirs] = <[_; 2]>::from(words)
                        .map(|word| word.iter().rev().map(|byte| format!("{byte:02x}")).collect::<String>());
                    println!("{:>14}  {ours:>16}  {theirs:>16}", (address + 4 * index as u64).to_string());
                }
            }
        }
        match count {
            0 => println!("no words differ when it runs again, so its results vary from run to run"),
            _ => println!("{count} words differ"),
        }
        Ok(())
    }

    fn compare(&self) -> Result<Status> {
        let (same, difference) = self.first_difference()?;
        let Some(Wrote { named, spans, .. }) = difference else {
            println!("memory is the same after each of the {same} packets that write");
            return Ok(Status::Passed);
        };
        println!("memory first differs after {named}");
        self.show(same, &spans).map(|()| Status::CheckFailed)
    }

    pub fn run(self) -> Result<Status> {
        self.compare().with_context(|| self.capture.display().to_string())
    }
}
