//! The two ends of a queue, and a submission on its way from one to the other.

use super::observer::Stale;
use super::sync::Mutex;
use crate::prepare::prepared::{Gate, Prepared};
use crate::walk::{Cursor, Walker, Work};
use decode::register_file::Carried;
use operations::{Place, Queue, SubmissionId};
use pm4::Generation;

/// A submission that has not started.
pub(super) struct Queued {
    pub id: SubmissionId,
    pub work: Work,
    pub after: Vec<SubmissionId>,
    /// What a guest thread prepared, with the version of the registers that it began with.
    pub prepared: Option<(Box<Prepared>, u64)>,
}

/// The two ends of a queue. Each has its own copy of the registers.
pub(super) struct Ends {
    /// For the guest thread that is preparing. It is locked before the scheduler, and never held across a wait.
    pub front: Mutex<Front>,
    /// For the command processor. Others lock it only while the queue has nothing that can run.
    pub back: Mutex<Back>,
}

/// A queue's registers as they will be once everything that is queued has run.
pub(super) struct Front {
    pub walker: Walker,
    /// The same, without the changes of a preparation that may yet be thrown away.
    pub kept: Carried,
    /// They are right while this is the queue's `register_version`.
    pub version: u64,
}

impl Front {
    pub fn new(generation: Generation, queue: Queue) -> Self {
        Self { walker: Walker::new(generation, queue), kept: Carried::initial(generation), version: 0 }
    }

    /// Advances the carried state past the preparation that is kept.
    pub fn carry_registers(&mut self, prepared: &Prepared) {
        self.kept.apply(&prepared.schedule.changes);
    }

    pub fn discard(&mut self, prepared: &Prepared) {
        self.walker.registers.undo(&prepared.schedule.changes, &self.kept);
    }
}

/// A submission that has started. Between turns it is between two parts.
pub(super) struct Running {
    pub id: SubmissionId,
    pub work: Work,
    pub cursor: Cursor,
    /// The wait that it must pass before it goes on.
    pub gate: Option<(Place, Gate)>,
    /// What a guest thread prepared, while that can still be used, and the part that is next.
    pub ahead: Option<(Box<Prepared>, usize)>,
    /// The registers that the submissions behind it were prepared with, once it has left its own preparation.
    pub promised: Option<Carried>,
    /// Whether it has left a preparation that was not finished, so that nothing is known of those registers.
    pub left_slices: bool,
    pub stale: Option<Stale>,
    pub prepared_here: bool,
    pub unbounded: bool,
}

impl Running {
    pub fn new(id: SubmissionId, work: Work, cursor: Cursor, gate: Option<(Place, Gate)>) -> Self {
        Self {
            id,
            work,
            cursor,
            gate,
            ahead: None,
            promised: None,
            left_slices: false,
            stale: None,
            prepared_here: false,
            unbounded: false,
        }
    }

    /// Starts a submission. Preparations with a version of the registers before `sound` began with the wrong registers.
    pub fn start(queued: Queued, sound: u64) -> Self {
        let mut running = Self::new(queued.id, queued.work, Cursor::default(), None);
        if let Some((prepared, version)) = queued.prepared {
            running.unbounded = prepared.is_unbounded();
            running.stale = (version < sound).then_some(Stale::Registers);
            running.ahead = (version >= sound).then_some((prepared, 0));
        }
        running
    }

    /// Goes on with the next slice, or by itself if there is none.
    pub fn resume(&mut self, slice: Option<Box<Prepared>>) {
        self.unbounded |= slice.as_ref().is_some_and(|slice| slice.is_unbounded());
        (self.left_slices, self.ahead) = (slice.is_none(), slice.map(|slice| (slice, 0)));
    }
}

/// A queue's registers as they really are.
pub(super) struct Back {
    pub walker: Walker,
    pub running: Option<Running>,
}

impl Back {
    pub fn new(generation: Generation, queue: Queue) -> Self {
        Self { walker: Walker::new(generation, queue), running: None }
    }

    pub fn registers(&mut self) -> &Carried {
        self.walker.registers.carried()
    }
}
