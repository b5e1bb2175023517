//! The queues as plain data, for save states. Guest memory is saved apart from this.

use super::ends::{Queued, Running};
use super::settings::Error;
use super::shared::Shared;
use super::state::{State, Unfinished};
use crate::prepare::prepared::Gate;
use crate::submit::Ring;
use crate::walk::{Cursor, Rung, Work};
use decode::register_file::{Carried, Change};
use operations::{Place, Queue, SubmissionId};
use pm4::Guest;
use serde::{Deserialize, Serialize};

/// Every queue's registers and submissions, with those that have started held between two packets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    guest: Guest,
    next_id: SubmissionId,
    clock: u64,
    queues: Vec<SavedQueue>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct SavedQueue {
    name: Queue,
    /// How its state differs from a new queue's.
    registers: Vec<Change>,
    ring: Option<Rung>,
    rung_up_to: u64,
    /// Where its first submission is, if that has started.
    progress: Option<(Cursor, Option<(Place, Gate)>)>,
    submissions: Vec<(SubmissionId, Work, Vec<SubmissionId>)>,
}

impl Snapshot {
    /// The GPU that it was taken from.
    pub fn guest(&self) -> &Guest {
        &self.guest
    }

    /// The number of the next submission.
    pub fn next_submission(&self) -> SubmissionId {
        self.next_id
    }

    /// The command processor must be held and settled.
    pub(super) fn take(shared: &Shared, state: &State) -> Self {
        let guest = shared.environment.guest.clone();
        let initial = Carried::initial(guest.generation);
        let queues = state.queues.iter().map(|queue| {
            let mut back = queue.ends.back.lock();
            let registers = back.registers().changes_since(&initial);
            let running = back.running.iter().map(|running| (running.id, running.work.clone(), Vec::new()));
            let queued = queue.queued.iter().map(|queued| (queued.id, queued.work.clone(), queued.after.clone()));
            let progress = back.running.as_ref().map(|running| (running.cursor.clone(), running.gate));
            SavedQueue {
                name: queue.name,
                registers,
                ring: queue.queued_ring,
                rung_up_to: queue.rung_up_to,
                progress,
                submissions: running.chain(queued).collect(),
            }
        });
        Self { queues: queues.collect(), guest, next_id: state.next_id, clock: shared.clock.now(false) }
    }

    pub(super) fn clock(&self) -> u64 {
        self.clock
    }

    /// Fills a new state. A snapshot may come from anywhere, so whatever the scheduler relies on is checked.
    pub(super) fn restore(self, state: &mut State) -> Result<(), Error> {
        let check = |sound: bool| if sound { Ok(()) } else { Err(Error::Invalid("the snapshot is damaged")) };
        let is_sound = |rung: &Rung| Ring::check(&rung.ring).is_ok() && rung.end < 1 << 62;
        check(self.next_id.0 < 1 << 62)?;
        (state.next_id, state.steps) = (self.next_id, Some(0));
        for (count, mut saved) in self.queues.into_iter().enumerate() {
            let index = state.queue(saved.name, self.guest.generation)?;
            check(index == count && saved.ring.iter().all(is_sound))?;
            let queue = &mut state.queues[index];
            let ends = queue.ends.clone();
            let mut back = ends.back.lock();
            back.walker.registers.carried().apply(&saved.registers);
            queue.ring = saved.ring;
            queue.queued_ring = saved.ring;
            queue.rung_up_to = saved.rung_up_to;
            queue.register_version = 1;
            for (id, work, after) in saved.submissions {
                check(queue.tail() < Some(id) && id < self.next_id && after.iter().all(|&earlier| earlier < id))?;
                check(work.ring.iter().all(is_sound))?;
                check(state.unfinished.insert(id, Unfinished { queue: index, abandoned: false }).is_none())?;
                queue.writes.add_everything(id);
                match saved.progress.take() {
                    Some((cursor, gate)) => {
                        check(cursor.is_sound())?;
                        (queue.running, back.running) = (Some(id), Some(Running::new(id, work, cursor, gate)));
                    }
                    None => queue.queued.push_back(Queued { id, work, after, prepared: None }),
                }
            }
        }
        Ok(())
    }
}
