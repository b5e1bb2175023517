//! What preparing makes: everything that the command processor needs to run some packets.

use super::log::ReadLog;
use crate::markers::Marker;
use crate::private::{PipeStage, Tag};
use crate::submit::Signal;
use crate::walk::{Atomic, Cursor};
use decode::register_file::Change;
use decode::{Output, UsedProgram};
use memory::{GuestAddress, Span};
use operations::{Arenas, Cause, Condition, Place, Unbounded, Wait};
use std::ops::Range;

/// Something that the command processor does by itself.
#[derive(Clone, Debug)]
pub(crate) enum Action {
    /// Writes these of [`Prepared::stored`].
    Store {
        address: GuestAddress,
        words: Range<u32>,
    },
    /// Writes the low 4 or all 8 bytes of the clock.
    Timestamp(Span),
    /// Writes `value` if the condition holds.
    StoreIf {
        condition: Condition,
        address: GuestAddress,
        value: u32,
    },
    Atomic(Atomic),
    /// Tells the frontend, once all earlier work has finished.
    Raise(Signal),
    /// Tells the frontend of one of its own packets.
    Private {
        tag: Tag,
        stage: PipeStage,
        words: Box<[u32]>,
    },
    /// Opens or closes one of the guest's debug markers.
    Mark(Marker),
    /// Counts a draw or dispatch that the frontend's overrides left out.
    Overridden,
    /// Shows the packet that has just run to the observer.
    Observe(Box<Observed>),
}

/// A packet, as the observer is to see it.
#[derive(Clone, Debug)]
pub(crate) struct Observed {
    pub words: Vec<u32>,
    pub depth: usize,
    pub skipped: bool,
    pub marker: Option<Marker>,
    pub operations: Range<usize>,
    pub writes: Range<usize>,
    pub programs: Vec<UsedProgram>,
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub packet: Place,
    /// How many operations come before it.
    pub operations: usize,
    pub action: Action,
}

/// A packet that holds its queue until it can go through.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Gate {
    Memory(Condition),
    /// Takes one from the counter at this address, once it is not zero.
    Semaphore(GuestAddress),
    /// A compare-and-swap that is repeated until it succeeds.
    Swap(Atomic),
}

impl Gate {
    pub fn wait(&self) -> Wait {
        match *self {
            Self::Memory(condition) => Wait::Memory(condition),
            Self::Semaphore(address) => Wait::Semaphore(address),
            Self::Swap(atomic) => Wait::Memory(atomic.condition()),
        }
    }
}

/// The packets from one wait to the next. Nothing else runs while a part does, so its reads are
/// checked once, before it starts. The counts say where its share of each list ends.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub reads: usize,
    pub steps: usize,
    pub operations: usize,
    pub changes: usize,
    /// Where the stream goes on.
    pub next: Option<Box<Cursor>>,
    /// The wait that it ends with.
    pub gate: Option<(Place, Gate)>,
}

/// Why a preparation ended.
#[derive(Clone, Debug, Default)]
pub(crate) enum End {
    /// The submission is complete.
    #[default]
    Finished,
    /// It was only asked to go this far.
    Paused,
    /// The same, and the thread that made it goes on with the next slice.
    Sliced,
    /// The rest can be prepared only once this much has run.
    Unsettled(Unbounded),
    /// The next packet cannot be run. `after` is where the stream goes on if it is stepped over.
    Fault { packet: Place, cause: Cause, after: Box<Cursor> },
}

/// What the command processor does around the operations.
#[derive(Debug, Default)]
pub(crate) struct Schedule {
    pub parts: Vec<Part>,
    pub steps: Vec<Step>,
    /// The parts' changes to the registers.
    pub changes: Vec<Change>,
}

/// The result of walking packets. Its storage is reused.
#[derive(Debug, Default)]
pub(crate) struct Prepared {
    pub schedule: Schedule,
    pub output: Output,
    pub arenas: Arenas,
    pub stored: Vec<u32>,
    pub reads: ReadLog,
    pub end: End,
}

impl Prepared {
    pub fn clear(&mut self) {
        self.schedule.parts.clear();
        self.schedule.steps.clear();
        self.output.clear();
        self.arenas.clear();
        self.stored.clear();
        self.schedule.changes.clear();
        self.reads.clear();
        self.end = End::Finished;
    }

    /// Whether it has only ever held a few packets.
    pub fn is_small(&self) -> bool {
        self.output.operations.capacity() + self.schedule.steps.capacity() <= 64
            && self.reads.dwords() + self.stored.capacity() <= 4096
    }

    /// Why its written spans are not all that the submission writes.
    pub fn unbounded(&self) -> Option<Unbounded> {
        self.output.unbounded_store.clone().or_else(|| match &self.end {
            End::Finished => None,
            End::Paused | End::Sliced => Some(Unbounded::TooLong),
            End::Unsettled(reason) => Some(reason.clone()),
            End::Fault { packet, cause, .. } => Some(Unbounded::Fault { packet: *packet, cause: cause.clone() }),
        })
    }

    /// Whether it stopped short of its end, or met a store that has no bounds.
    pub fn is_unbounded(&self) -> bool {
        self.output.unbounded_store.is_some() || !matches!(self.end, End::Finished | End::Sliced)
    }

    /// Where the next slice starts, if one follows.
    pub fn next_slice(&self) -> Option<Cursor> {
        self.schedule.parts.last().filter(|_| matches!(self.end, End::Sliced))?.next.as_deref().cloned()
    }

    /// Where part `index`'s share of a list lies, given the count that says where it ends.
    pub fn share(&self, index: usize, count: impl Fn(&Part) -> usize) -> Range<usize> {
        index.checked_sub(1).map_or(0, |before| count(&self.schedule.parts[before]))..count(&self.schedule.parts[index])
    }
}
