//! Running a capture.
//!
//! ```no_run
//! use doorbell::replay::Replay;
//! use doorbell::{Config, Generation};
//!
//! let mut replay = Replay::open("frame.pm4cap", Config::new(Generation::Ps5))?;
//! while let Some(checked) = replay.next_check()? {
//!     assert!(checked.passed(), "{} failed", checked.check.rule.name);
//! }
//! # Ok::<(), doorbell::replay::Error>(())
//! ```

mod error;
mod player;

pub use crate::recording::convert::guest;
pub use error::Error;

use crate::config::Config;
use crate::gpu::Gpu;
use capture::{Check, Info, Reader, Record};
use cp::Statistics;
use player::Player;
use std::collections::VecDeque;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, Instant};

/// A frame's records are read before its clock starts, up to this many bytes of them at a time.
const READ_AHEAD_BYTES: usize = 64 << 20;

/// In a capture from a frontend, at least this many bytes of records have always been read ahead. A timestamp is
/// recorded when it was taken, and the replay's GPU can get there sooner than the live one did.
const FORESIGHT_BYTES: usize = 32 << 20;

/// A check, and what the guest found.
#[derive(Clone, Debug)]
pub struct Checked {
    /// The check.
    pub check: Check,
    /// As many bytes as it expects.
    pub found: Vec<u8>,
    /// How many elements are out of tolerance.
    pub outliers: u64,
}

impl Checked {
    /// Whether no more elements are out of tolerance than the check allows.
    pub fn passed(&self) -> bool {
        self.outliers <= self.check.rule.outliers
    }
}

/// The times of one frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    /// For all its records but checks, without reading the file.
    pub wall: Duration,
    /// Inside `submit`.
    pub guest: Duration,
    /// For which the command processor's thread was busy.
    pub processor: Duration,
}

/// A capture that is being run, with its frames timed. It streams, in memory bounded by what the guest has mapped.
pub struct Replay<R = File> {
    reader: Reader<R>,
    player: Player,
    /// With their numbers. A failure to read comes after the records before it.
    ahead: VecDeque<Result<(u64, Record), capture::Error>>,
    ahead_bytes: usize,
    /// How many must be kept there.
    foresight: usize,
    frames: Vec<Frame>,
    wall: Duration,
    at_last_frame: Statistics,
}

impl Replay {
    /// Opens the capture at `path`, and a GPU for it. The capture overrides `config`'s guest and clock.
    pub fn open(path: impl AsRef<Path>, config: Config) -> Result<Self, Error> {
        Self::new(Reader::open(path)?, config)
    }
}

impl<R: Read> Replay<R> {
    /// As [`open`](Replay::open), for a capture from anywhere.
    pub fn new(mut reader: Reader<R>, config: Config) -> Result<Self, Error> {
        let first = reader.next().map(|record| Ok((1, record?)));
        let state = first
            .as_ref()
            .and_then(|first| if let Ok((_, Record::State(state))) = first { Some(&state[..]) } else { None });
        let player = Player::new(reader.info(), state, config).map_err(Error::Open)?;
        let (frames, wall, at_last_frame) = Default::default();
        let foresight = if state.is_some() { FORESIGHT_BYTES } else { 0 };
        let ahead_bytes = first.iter().flatten().map(|(_, record)| record.size()).sum();
        Ok(Self {
            reader,
            player,
            ahead: first.into_iter().collect(),
            ahead_bytes,
            foresight,
            frames,
            wall,
            at_last_frame,
        })
    }

    /// What the capture says of itself.
    pub fn info(&self) -> &Info {
        self.reader.info()
    }

    /// The GPU that it runs on.
    pub fn gpu(&self) -> &Gpu {
        self.player.gpu()
    }

    /// The frames that have ended.
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    fn read_ahead(&mut self) {
        while self.ahead_bytes < READ_AHEAD_BYTES
            && let Some(record) = self.reader.next()
        {
            if let Ok(record) = &record {
                self.ahead_bytes += record.size();
                self.player.foresee(record);
            }
            let ends_frame = matches!(record, Ok(Record::Frame));
            self.ahead.push_back(record.map(|record| (self.reader.records_read() - 1, record)));
            if ends_frame && self.ahead_bytes > 3 * self.foresight / 2 {
                break;
            }
        }
    }

    /// Runs the next record, and gives it back; or at the end, waits for the GPU and gives `None`.
    ///
    /// A fault stops only its own submission, so it is reported at the end. After any error, there is no more.
    pub fn step(&mut self) -> Result<Option<Record>, Error> {
        if self.ahead_bytes <= self.foresight {
            self.read_ahead();
        }
        let (number, record) = match self.ahead.pop_front() {
            Some(Ok(_)) if self.player.has_given_up() => return self.player.finish().map(|()| None),
            Some(Ok(next)) => next,
            Some(Err(error)) => return Err(self.player.interrupt(error.into())),
            None => return self.player.finish().map(|()| None),
        };
        self.ahead_bytes -= record.size();
        let began = Instant::now();
        self.player.play(&record).map_err(|cause| self.player.interrupt(Error::Record { record: number, cause }))?;
        self.wall += began.elapsed();
        if record == Record::Frame {
            let now = self.gpu().statistics();
            let before = std::mem::replace(&mut self.at_last_frame, now);
            self.frames.push(Frame {
                wall: std::mem::take(&mut self.wall),
                guest: now.submitting - before.submitting,
                processor: now.busy - before.busy,
            });
        }
        Ok(Some(record))
    }

    /// Compares memory with the check that [`step`](Self::step) has just given.
    pub fn check(&self, check: Check) -> Result<Checked, Error> {
        let mut found = vec![0; check.expected.len()];
        let unreadable = |cause| Error::Check { name: check.rule.name.clone(), cause };
        self.gpu().read(check.address, &mut found).map_err(|cause| self.player.interrupt(unreadable(cause)))?;
        Ok(Checked { outliers: check.mismatches(&found).count() as u64, check, found })
    }

    /// Runs up to the next check, or to the end.
    pub fn next_check(&mut self) -> Result<Option<Checked>, Error> {
        while let Some(record) = self.step()? {
            if let Record::Check(check) = record {
                return self.check(check).map(Some);
            }
        }
        Ok(None)
    }
}
