//! Watching what the command processor does, for diagnostics. With no observer, none of it is gathered.

use crate::markers::Marker;
use crate::spans::WrittenSpans;
use decode::UsedProgram;
use decode::register_file::RegisterFile;
use memory::Span;
use operations::{Arenas, Operation, Place, Queue, SubmissionId, WrittenSpan};
use std::ops::{ControlFlow, Range};
use std::time::Instant;

/// Sees each packet and each preparation. Its methods count as callbacks: they may submit, but not wait.
pub trait Observer: Send + Sync {
    /// Called on the command processor's thread once a packet has run, or as it begins to wait.
    /// `Memory::read` then gives its results, and no later packet's.
    ///
    /// To break is to halt: nothing more runs, and every submission counts as finished.
    fn packet(&self, _packet: &PacketRan<'_>) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// Called for each preparation: for those of a guest thread, just before its `submit` returns.
    fn prepared(&self, _submission: SubmissionId, _preparation: &Preparation) {}

    /// Called after each stretch of time that the command processor spent on a submission.
    fn ran(&self, _submission: SubmissionId, _time: Range<Instant>) {}
}

/// A packet as it ran.
#[derive(Clone, Copy)]
pub struct PacketRan<'a> {
    /// Its queue.
    pub queue: Queue,
    /// Its submission.
    pub submission: SubmissionId,
    /// Where it is.
    pub place: Place,
    /// How many indirect buffers it is inside, beyond the one that was submitted.
    pub depth: usize,
    /// Its dwords, from the header on. A NOP's body is left out.
    pub words: &'a [u32],
    /// Whether predication or an override left it out.
    pub skipped: bool,
    /// The debug marker that it is.
    pub marker: Option<&'a Marker>,
    /// What it gave the backend.
    pub operations: &'a [Operation],
    /// What those refer to.
    pub arenas: &'a Arenas,
    /// What it writes.
    pub writes: &'a [WrittenSpan],
    /// The programs that it runs.
    pub programs: &'a [UsedProgram],
    /// The queue's registers after it, in [`PrepareMode::Serial`](crate::PrepareMode::Serial).
    pub registers: Option<&'a RegisterFile>,
}

/// One walk through some of a submission's packets.
#[derive(Clone, Debug)]
pub struct Preparation {
    /// The submission's queue.
    pub queue: Queue,
    /// Whether the command processor made it, rather than the submitting thread.
    pub on_processor: bool,
    /// When it was made.
    pub time: Range<Instant>,
    /// What it read, sorted and joined.
    pub reads: Vec<Span>,
    /// What its packets write. The command processor's may cover only part of a submission.
    pub writes: WrittenSpans,
    /// Why it was thrown away, if it was.
    pub stale: Option<Stale>,
}

/// Why a preparation could not be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stale {
    /// It read bytes that a queued submission writes.
    Conflict {
        /// The bytes.
        read: Span,
        /// The latest such submission.
        writer: SubmissionId,
    },
    /// These bytes had changed when their turn came. This is reported with the preparation that replaces it.
    Changed(Span),
    /// The registers that were carried into it are not the queue's. Likewise, if its turn had come.
    Registers,
}
