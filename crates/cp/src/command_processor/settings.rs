//! What a frontend chooses, and what it is told.

use crate::private::PrivatePacket;
use crate::submit::{Flip, Interrupt};
use operations::{Fault, Place, Queue, SubmissionId, Wait};
use std::fmt;
use std::time::Duration;

/// Which thread prepares a submission. The results are the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PrepareMode {
    /// The one that submits it, which leaves the command processor the least to do.
    #[default]
    Guest,
    /// The command processor's. `submit` only queues.
    Processor,
    /// The command processor's, one packet at a time with no looking ahead. It is the oracle for the other two.
    Serial,
}

/// What the command processor does after it has reported a fault.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnFault {
    /// It runs no more of that submission, which finishes with the fault. Later submissions run.
    #[default]
    Stop,
    /// It steps over the packet, so later labels still fire.
    Skip,
}

/// Where timestamps come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Clock {
    /// The time at which the host's GPU has finished the work before the packet. On the CPU backend, and while a
    /// capture runs, it is the time at which the command processor reaches the packet.
    #[default]
    Host,
    /// A count that grows by a fixed step with each timestamp, so that every run gives the same.
    Deterministic,
}

/// Settings, all of which can change while work is queued.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// Which thread prepares.
    pub prepare: PrepareMode,
    /// How long `submit` may wait for conflicting submissions before it hands its work over unprepared.
    pub wait_limit: Option<Duration>,
    /// What follows a fault.
    pub on_fault: OnFault,
    /// Where timestamps come from.
    pub clock: Clock,
}

/// Something that the frontend is told, in order, once all the work before it has finished.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A packet asked for an interrupt.
    Interrupt(Queue, Interrupt),
    /// A display buffer is ready to be shown.
    Flip(Flip),
    /// A packet could not be run.
    Fault(Fault),
    /// A submission has finished, or was stopped by a fault.
    Finished(SubmissionId),
    /// No submission is left.
    Idle,
    /// A queue has come to a NOP whose tag the frontend listens for. See [`PipeStage`](crate::PipeStage) for when.
    Private(PrivatePacket),
    /// The host's device is lost, for this reason, and with it the results that it held. It is told once.
    DeviceLost(String),
}

/// Counts and times since the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Submissions queued.
    pub submissions: u64,
    /// Draw packets that gave the backend work.
    pub draws: u64,
    /// Dispatches given to the backend.
    pub dispatches: u64,
    /// Preparations that read what a queued submission writes.
    pub conflicts: u64,
    /// Preparations that were made in place of a stale one.
    pub prepared_again: u64,
    /// Submissions that the command processor prepared, in whole or in part.
    pub prepared_on_cp: u64,
    /// Submissions whose writes could not be bounded.
    pub unbounded: u64,
    /// Faults reported.
    pub faults: u64,
    /// Packets stepped over after a fault, or because their program is skipped.
    pub skipped: u64,
    /// Changes to registers that Doorbell does not know, and so ignores.
    pub unknown_registers: u64,
    /// The time inside `submit`, on all threads together.
    pub submitting: Duration,
    /// The part of that spent waiting for the queues.
    pub waiting: Duration,
    /// The time for which the command processor's thread was busy.
    pub busy: Duration,
}

impl Statistics {
    /// Adds what the command processor has counted in one turn.
    pub(super) fn add_turn(&mut self, counted: &Self, busy: Duration) {
        self.draws += counted.draws;
        self.dispatches += counted.dispatches;
        self.prepared_again += counted.prepared_again;
        self.prepared_on_cp += counted.prepared_on_cp;
        self.unbounded += counted.unbounded;
        self.skipped += counted.skipped;
        self.unknown_registers += counted.unknown_registers;
        self.busy += busy;
    }
}

/// A queue that cannot go on, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Waiting {
    /// The queue.
    pub queue: Queue,
    /// The submission at its head.
    pub submission: SubmissionId,
    /// The packet that waits, unless the submission has not started.
    pub packet: Option<Place>,
    /// What it waits for.
    pub wait: Wait,
}

impl fmt::Display for Waiting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.queue, self.submission)?;
        self.packet.iter().try_for_each(|packet| write!(f, ", packet at {packet}"))?;
        write!(f, ": waits for {}", self.wait)
    }
}

/// Why a call to the command processor failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The submission was stopped by this fault.
    #[error(transparent)]
    Fault(Box<Fault>),
    /// No submission has this number yet.
    #[error("there is no {0}")]
    NoSuchSubmission(SubmissionId),
    /// The submission cannot finish until the CPU writes something. These are all the queues that wait.
    #[error("every queue is blocked: {}", .0.iter().map(Waiting::to_string).collect::<Vec<_>>().join("; "))]
    Blocked(Vec<Waiting>),
    /// The time limit passed first.
    #[error("the wait timed out")]
    TimedOut,
    /// Callbacks run on the threads that would end the wait.
    #[error("a callback cannot wait for the GPU")]
    InCallback,
    /// The command processor has been shut down.
    #[error("the GPU has been shut down")]
    ShutDown,
    /// An argument makes no sense.
    #[error("{0}")]
    Invalid(&'static str),
    /// The host would not start a thread.
    #[error("a thread could not be started: {0}")]
    Thread(String),
}
