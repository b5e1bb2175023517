//! `doorbell diff`.

use crate::Status;
use crate::backend::{Backend, Host, Prepare};
use crate::stepping::{Counter, Named, step};
use anyhow::{Context, Result};
use clap::ValueEnum;
use doorbell::inspect::{Memory, Observer, PacketRan, Preparation};
use doorbell::registers::Family;
use doorbell::replay::Replay;
use doorbell::{GuestAddress, Span, SpanSet, SubmissionId, Unbounded};
use parking_lot::Mutex;
use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, OnceLock};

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
    /// Count two 32-bit floats as the same within this, times the left one's size where that is over 1
    #[arg(long, alias = "error", value_name = "E", value_parser = tolerance)]
    tolerance: Option<f32>,
}

fn tolerance(text: &str) -> Result<f32, &'static str> {
    text.parse()
        .ok()
        .filter(|error: &f32| (0.0..f32::INFINITY).contains(error))
        .ok_or("expected a number of 0 or more, such as 1e-5")
}

/// A packet that writes, which one side has just run. That side waits until this is dropped.
struct Wrote {
    packet: Named,
    spans: SpanSet,
    memory: Arc<Memory>,
    _resume: SyncSender<()>,
}

#[derive(Default)]
struct Seen {
    counter: Counter,
    /// The submissions with stores that may land anywhere.
    unbounded: HashSet<SubmissionId>,
}

/// Holds its replay at each packet until the comparison has caught up, and halts it once that has ended.
struct Teller {
    machine: OnceLock<(Arc<Memory>, Family)>,
    seen: Mutex<Seen>,
    sender: Mutex<Option<SyncSender<Wrote>>>,
}

impl Teller {
    fn tell(&self, packet: &PacketRan<'_>) -> Option<()> {
        let ((memory, family), seen) = (self.machine.wait(), &mut *self.seen.lock());
        let work = seen.counter.count(packet);
        let anywhere = (work.is_some() && seen.unbounded.contains(&packet.submission)).then_some(Span::EVERYTHING);
        let spans: SpanSet = packet.writes.iter().map(|written| written.span).chain(anywhere).collect();
        if spans.is_empty() && work.is_none() {
            return Some(());
        }
        let sender = self.sender.lock().clone()?;
        let (_resume, resumed) = sync_channel(0);
        sender.send(Wrote { packet: Named::of(packet, work, *family), spans, memory: memory.clone(), _resume }).ok()?;
        let _ = resumed.recv();
        Some(())
    }
}

impl Observer for Teller {
    fn packet(&self, packet: &PacketRan<'_>) -> ControlFlow<()> {
        if self.tell(packet).is_some() {
            return ControlFlow::Continue(());
        }
        self.sender.lock().take();
        ControlFlow::Break(())
    }

    fn prepared(&self, submission: SubmissionId, preparation: &Preparation) {
        if matches!(preparation.writes.unbounded, Some(Unbounded::Store { .. })) {
            self.seen.lock().unbounded.insert(submission);
        }
    }
}

/// The first packet whose results differ.
struct Difference {
    packet: Named,
    /// 0 if only one side ran it.
    words: u64,
    /// The first of them, each with its address.
    shown: Vec<(GuestAddress, [String; 2])>,
}

/// Whether two dwords are floats within a tolerance. A small integer looks like a denormal, so those must be equal.
fn are_close(left: &[u8], right: &[u8], tolerance: f32) -> bool {
    let (Ok(left), Ok(right)) = (left.try_into().map(f32::from_le_bytes), right.try_into().map(f32::from_le_bytes))
    else {
        return false;
    };
    const QUIET_NAN: u32 = 0x7fc0_0000;
    let is_number = |value: f32| value.is_normal() || value == 0.0;
    (is_number(left) && is_number(right) && (left - right).abs() <= tolerance * left.abs().max(1.0))
        || [left, right].iter().all(|value| value.abs().to_bits() == QUIET_NAN)
}

impl Command {
    fn replay(&self, configuration: &Configuration, sender: SyncSender<Wrote>) -> Result<()> {
        let teller =
            Arc::new(Teller { machine: OnceLock::new(), seen: Mutex::default(), sender: Mutex::new(Some(sender)) });
        let mut config = configuration.host.config(configuration.prepare)?;
        config.observer = Some(teller.clone());
        let mut replay = Replay::open(&self.capture, config)?;
        teller.machine.get_or_init(|| (replay.gpu().memory(), replay.gpu().guest().family()));
        let is_heard = || teller.sender.lock().is_some();
        while is_heard() && step(&mut replay).with_context(|| format!("with {}", configuration.text))?.is_some() {}
        Ok(())
    }

    fn note_words(&self, address: GuestAddress, bytes: [&[u8]; 2], difference: &mut Difference) {
        const SHOWN: usize = 8;
        for (index, (left, right)) in (0..).zip(bytes[0].chunks(4).zip(bytes[1].chunks(4))) {
            if left == right || self.tolerance.is_some_and(|tolerance| are_close(left, right, tolerance)) {
                continue;
            }
            difference.words += 1;
            if difference.shown.len() < SHOWN {
                let hex = |word: &[u8]| word.iter().rev().map(|byte| format!("{byte:02x}")).collect();
                difference.shown.push((address + 4 * index, [hex(left), hex(right)]));
            }
        }
    }

    /// Compares all that either side may have written.
    fn compare_writes(&self, ours: Wrote, theirs: Wrote) -> Difference {
        let spans: SpanSet = ours.spans.iter().chain(theirs.spans.iter()).collect();
        let mut difference = Difference { packet: ours.packet, words: 0, shown: Vec::new() };
        for part in spans.iter().flat_map(|span| ours.memory.mapped(span)) {
            for offset in (0..part.len()).step_by(CHUNK_BYTES as usize) {
                let (address, length) = (part.start + offset, CHUNK_BYTES.min(part.len() - offset) as usize);
                let (mut left, mut right) = (vec![0; length], vec![0; length]);
                // A lost device is reported as a fault.
                let is_read = ours.memory.read(address, &mut left).and(theirs.memory.read(address, &mut right)).is_ok();
                if is_read && left != right {
                    self.note_words(address, [&left, &right], &mut difference);
                }
            }
        }
        difference
    }

    /// The first difference, or else how many packets wrote.
    fn first_difference(&self, [left, right]: [Receiver<Wrote>; 2]) -> Result<u64, Box<Difference>> {
        let mut packets = 0;
        let one_sided = loop {
            match (left.recv().ok(), right.recv().ok()) {
                (Some(ours), Some(theirs)) if ours.packet.place == theirs.packet.place => {
                    let difference = self.compare_writes(ours, theirs);
                    if difference.words > 0 {
                        return Err(Box::new(difference));
                    }
                    packets += 1;
                }
                (Some(Wrote { packet, .. }), _) | (_, Some(Wrote { packet, .. })) => break packet,
                (None, None) => return Ok(packets),
            }
        };
        // The usual cause is a fault on one side, which that side reports if it runs on.
        left.iter().chain(&right).for_each(drop);
        Err(Box::new(Difference { packet: one_sided, words: 0, shown: Vec::new() }))
    }

    fn show(&self, Difference { packet, words, shown }: Difference) {
        println!("memory first differs after {packet}");
        if words == 0 {
            return println!("only one side runs it");
        }
        println!("{:>14}  {:>16}  {:>16}", "address", self.left.text, self.right.text);
        for (address, [ours, theirs]) in shown {
            println!("{:>14}  {ours:>16}  {theirs:>16}", address.to_string());
        }
        println!("{words} words differ");
    }

    fn compare(&self) -> Result<Status> {
        let (compared, replays) = std::thread::scope(|scope| {
            let [(left, ours), (right, theirs)] = [&self.left, &self.right].map(|configuration| {
                let (sender, receiver) = sync_channel(1);
                (scope.spawn(|| self.replay(configuration, sender)), receiver)
            });
            (
                self.first_difference([ours, theirs]),
                [left, right].map(|side| side.join().expect("a replay does not panic")),
            )
        });
        // A side that stopped for an error of its own has not run the packets that the other has.
        if !compared.as_ref().is_err_and(|difference| difference.words > 0) {
            replays.into_iter().collect::<Result<()>>()?;
        }
        match compared {
            Ok(packets) => println!("memory is the same after each of the {packets} packets that write"),
            Err(difference) => {
                self.show(*difference);
                return Ok(Status::CheckFailed);
            }
        }
        Ok(Status::Passed)
    }

    pub fn run(self) -> Result<Status> {
        self.compare().with_context(|| self.capture.display().to_string())
    }
}

#[test]
fn a_tolerance_is_for_floats_and_lets_no_small_integer_through() {
    let close = |left: u32, right: u32| are_close(&left.to_le_bytes(), &right.to_le_bytes(), 1e-3);
    let floats = |left: f32, right: f32| close(left.to_bits(), right.to_bits());
    assert!(floats(1000.0, 1000.5) && floats(0.0, -0.0005) && floats(f32::NAN, -f32::NAN));
    assert!(!floats(1000.0, 1002.0) && !floats(f32::INFINITY, f32::MAX) && !floats(1.0, f32::NAN));
    assert!(!close(0, 1) && !close(7, 8) && !close(u32::MAX, u32::MAX - 1));
}
