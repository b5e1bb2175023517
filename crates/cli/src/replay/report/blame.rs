//! Finding the work behind a failed check.
//!
//! The packet that last wrote the bytes is often only a copy. So the capture is replayed with runs of earlier
//! operations left out, and bisection finds the latest one without which the wrong elements change; then the latest
//! before that, and so on. The culprit is the one that reaches the wrong elements and few others.

use crate::backend::{Host, Prepare};
use crate::stepping::{Counter, Detailed, Work, step};
use anyhow::{Context, Result};
use doorbell::capture::Record;
use doorbell::inspect::{Observer, Operation, PacketRan};
use doorbell::registers::Family;
use doorbell::replay::{Checked, Replay};
use doorbell::{BackendChoice, Config, Span};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

/// How far back the chain of operations is followed.
const LINKS: usize = 6;

/// What last wrote the first wrong element, going by written spans.
pub enum LastWriter {
    Nothing,
    Cpu,
    Packet(Box<Detailed>),
}

/// An operation that the wrong elements depend on.
pub struct Link {
    pub packet: Detailed,
    /// How many wrong and right elements change without it.
    pub wrong: usize,
    pub right: usize,
}

pub struct Blame {
    pub last_writer: LastWriter,
    /// From the latest to the earliest.
    pub links: Vec<Link>,
    /// The link that best accounts for the wrong elements.
    pub culprit: Option<usize>,
    pub out_of_time: bool,
}

#[derive(Default)]
struct Seen {
    counter: Counter,
    operations: u64,
    last_writer: Option<LastWriter>,
    /// The packets of the operations that were asked for.
    packets: HashMap<u64, Detailed>,
}

struct Watcher {
    family: Family,
    element: Span,
    wanted: Vec<u64>,
    seen: Mutex<Seen>,
}

impl Observer for Watcher {
    fn packet(&self, packet: &PacketRan<'_>) -> ControlFlow<()> {
        let seen = &mut *self.seen.lock();
        let work: Option<Work> = seen.counter.count(packet);
        let numbers = seen.operations..seen.operations + packet.operations.len() as u64;
        seen.operations = numbers.end;
        let detailed = || Detailed::of(packet, work, self.family);
        seen.packets
            .extend(self.wanted.iter().filter(|number| numbers.contains(number)).map(|&number| (number, detailed())));
        if packet.writes.iter().any(|written| written.span.overlaps(self.element)) {
            seen.last_writer = Some(LastWriter::Packet(Box::new(detailed())));
        }
        ControlFlow::Continue(())
    }
}

/// One failed check, and the means to replay up to it.
pub struct Case<'a> {
    capture: &'a Path,
    config: Config,
    family: Family,
    /// How many checks come before it.
    index: usize,
    checked: &'a Checked,
    /// The offsets of its wrong elements.
    wrong: Vec<usize>,
}

impl<'a> Case<'a> {
    /// `replay` is the one that failed. Its device is used again, with all that it has compiled.
    pub fn new(capture: &'a Path, host: &Host, replay: &Replay, index: usize, checked: &'a Checked) -> Result<Self> {
        let mut config = host.config(Prepare::Cp)?;
        config.backend = replay.gpu().device().cloned().map_or(BackendChoice::Cpu, BackendChoice::Device);
        let wrong = checked.check.mismatches(&checked.found).map(|mismatch| mismatch.offset).collect();
        Ok(Self { capture, config, family: replay.gpu().guest().family(), index, checked, wrong })
    }

    fn replay(&self, config: Config, mut each: impl FnMut(&Record)) -> Result<Vec<u8>> {
        let (mut replay, mut checks) = (Replay::open(self.capture, config)?, 0);
        loop {
            match step(&mut replay)?.context("the capture has changed")? {
                Record::Check(check) if checks == self.index => return Ok(replay.check(check)?.found),
                Record::Check(_) => checks += 1,
                record => each(&record),
            }
        }
    }

    fn watch(&self, wanted: Vec<u64>) -> Result<(Seen, Vec<u8>)> {
        let check = &self.checked.check;
        let element = Span::new(check.address + self.wrong[0] as u64, check.rule.element.bytes() as u64);
        let watcher = Arc::new(Watcher { family: self.family, element, wanted, seen: Mutex::default() });
        let mut config = self.config.clone();
        config.settings.prepare = doorbell::PrepareMode::Serial;
        config.observer = Some(watcher.clone());
        let found = self.replay(config, |record| {
            if matches!(record, Record::Write { address, bytes } if Span::new(*address, bytes.len() as u64).overlaps(element)) {
                watcher.seen.lock().last_writer = Some(LastWriter::Cpu);
            }
        })?;
        let seen = std::mem::take(&mut *watcher.seen.lock());
        Ok((seen, found))
    }

    /// How many wrong and right elements differ from `base` when the operations in `range` are left out.
    fn effect(&self, range: Range<u64>, base: &[u8]) -> Result<(usize, usize)> {
        let mut config = self.config.clone();
        // Queues wait for the results of queries.
        config.filter = Some(Arc::new(move |number, operation| {
            !range.contains(&number) || matches!(operation, Operation::Query(_))
        }));
        let (found, size) = (self.replay(config, |_| ())?, self.checked.check.rule.element.bytes());
        let all = found.chunks(size).zip(base.chunks(size)).filter(|(found, base)| found != base).count();
        let wrong =
            self.wrong.iter().filter(|&&offset| found[offset..offset + size] != base[offset..offset + size]).count();
        Ok((wrong, all - wrong))
    }

    /// The latest operation before `end` on which a third of the wrong elements depend. A moved object is wrong
    /// both where it is and where it should be, so it reaches only half of them.
    fn latest_cause(&self, end: u64, base: &[u8], deadline: Instant) -> Result<Option<u64>> {
        let matters = |start| Ok::<_, anyhow::Error>(3 * self.effect(start..end, base)?.0 >= self.wrong.len());
        if end == 0 || !matters(0)? {
            return Ok(None);
        }
        let (mut low, mut high) = (0, end);
        while high - low > 1 {
            if Instant::now() > deadline {
                return Ok(None);
            }
            let middle = low.midpoint(high);
            if matters(middle)? { low = middle } else { high = middle }
        }
        Ok(Some(low))
    }

    pub fn blame(&self, deadline: Instant) -> Result<Blame> {
        let (seen, base) = self.watch(Vec::new())?;
        let (mut causes, mut end) = (Vec::new(), seen.operations);
        while causes.len() < LINKS
            && Instant::now() < deadline
            && let Some(cause) = self.latest_cause(end, &base, deadline)?
        {
            causes.push((cause, self.effect(cause..cause + 1, &base)?));
            end = cause;
        }
        let mut packets = self.watch(causes.iter().map(|&(cause, _)| cause).collect())?.0.packets;
        let link = |(cause, (wrong, right))| Some(Link { packet: packets.remove(&cause)?, wrong, right });
        let links: Vec<Link> = causes.into_iter().filter_map(link).collect();
        // Of two that fit as well, the later only passed the earlier one's results on.
        let fit = |link: &Link| link.wrong * 1000 / (self.wrong.len() + link.right);
        let culprit = (0..links.len()).max_by_key(|&index| fit(&links[index]));
        Ok(Blame {
            last_writer: seen.last_writer.unwrap_or(LastWriter::Nothing),
            links,
            culprit,
            out_of_time: Instant::now() > deadline,
        })
    }
}
