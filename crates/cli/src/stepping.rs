//! Replays that run their packets in one order every time, and the packets that tools name in them.

use crate::shaders;
use anyhow::Result;
use doorbell::capture::Record;
use doorbell::inspect::{Operation, PacketRan};
use doorbell::packet::Described;
use doorbell::registers::{Family, Register};
use doorbell::replay::Replay;
use doorbell::{Place, Queue, SubmissionId, WrittenSpan};
use std::fmt;
use std::str::FromStr;

/// Runs the next record, and then lets the GPU go as far as it can.
pub fn step(replay: &mut Replay) -> Result<Option<Record>> {
    let record = replay.step()?;
    if !replay.gpu().is_idle() {
        replay.gpu().settle()?;
    }
    Ok(record)
}

/// A draw or a dispatch, counted from 0 through the whole capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Work {
    Draw(u64),
    Dispatch(u64),
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Draw(number) => write!(f, "draw:{number}"),
            Self::Dispatch(number) => write!(f, "dispatch:{number}"),
        }
    }
}

impl FromStr for Work {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once([':', '=', ' ']).map(|(kind, number)| (kind, crate::numbers::number(number))) {
            Some(("draw", Some(number))) => Ok(Self::Draw(number)),
            Some(("dispatch", Some(number))) => Ok(Self::Dispatch(number)),
            _ => Err("expected draw:N or dispatch:N, counted from 0, as `doorbell packets` shows them"),
        }
    }
}

/// Numbers the draw and dispatch packets as they run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counter {
    pub draws: u64,
    pub dispatches: u64,
}

impl Counter {
    pub fn count(&mut self, packet: &PacketRan<'_>) -> Option<Work> {
        let next = |count: &mut u64| std::mem::replace(count, *count + 1);
        if packet.operations.iter().any(Operation::is_draw) {
            Some(Work::Draw(next(&mut self.draws)))
        } else {
            packet
                .operations
                .iter()
                .any(|operation| matches!(operation, Operation::Dispatch(_)))
                .then(|| Work::Dispatch(next(&mut self.dispatches)))
        }
    }
}

/// Which packet.
#[derive(Clone, Debug)]
pub struct Named {
    pub work: Option<Work>,
    pub queue: Queue,
    pub submission: SubmissionId,
    pub place: Place,
    /// Its name and fields.
    pub text: String,
}

impl Named {
    pub fn of(packet: &PacketRan<'_>, work: Option<Work>, family: Family) -> Self {
        const LONGEST: usize = 300;
        let mut text = Described::new(packet.words, family).to_string();
        text.truncate(text.floor_char_boundary(LONGEST));
        Self { work, queue: packet.queue, submission: packet.submission, place: packet.place, text }
    }
}

impl fmt::Display for Named {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.work.iter().try_for_each(|work| write!(f, "{work}, "))?;
        write!(f, "{}, {}, packet at {}: {}", self.queue, self.submission, self.place, self.text)
    }
}

/// A packet, with all that says what it did.
#[derive(Clone, Debug)]
pub struct Detailed {
    pub named: Named,
    pub writes: Vec<WrittenSpan>,
    /// Those that are not zero, for a draw or a dispatch.
    pub registers: Vec<(Register, u32)>,
    /// A title and a listing for each.
    pub programs: Vec<(String, String)>,
}

impl Detailed {
    pub fn of(packet: &PacketRan<'_>, work: Option<Work>, family: Family) -> Self {
        let is_compute = |register: Register| {
            register.describe(family).is_some_and(|description| description.to_string().starts_with("COMPUTE_"))
        };
        let matters = |register| work.is_some_and(|work| is_compute(register) == matches!(work, Work::Dispatch(_)));
        let registers = packet.registers.into_iter().flat_map(|file| {
            (0..=u16::MAX)
                .map(Register::new)
                .filter(|register| register.bank().is_some())
                .map(|register| (register, file.get(register)))
        });
        Self {
            named: Named::of(packet, work, family),
            writes: packet.writes.to_vec(),
            registers: registers.filter(|&(register, value)| value != 0 && matters(register)).collect(),
            programs: packet.programs.iter().map(|used| (shaders::title(used), shaders::listing(used))).collect(),
        }
    }
}
