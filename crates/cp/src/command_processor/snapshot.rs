//! The queues as plain data, for save states. Guest memory is saved apart from this.

use super::ends::{Queued, Running};
use super::schema;
use super::schema_conversion::Saved;
use super::settings::Error;
use super::shared::Shared;
use super::state::{State, Unfinished};
use crate::submit::Ring;
use crate::walk::{Rung, Work};
use decode::register_file::{Carried, Change};
use operations::SubmissionId;
use pm4::{Generation, Guest};
use serde::{Deserialize, Serialize};

const DAMAGED: Error = Error::Invalid("the snapshot is damaged");

/// Every queue's registers and submissions, with those that have started held between two packets.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Snapshot(schema::Queues);

fn load<T: Saved>(saved: T::Schema) -> Result<T, Error> {
    T::load(saved).ok_or(DAMAGED)
}

fn check(is_sound: bool) -> Result<(), Error> {
    if is_sound { Ok(()) } else { Err(DAMAGED) }
}

fn is_sound(rung: &Rung) -> bool {
    Ring::check(&rung.ring).is_ok() && rung.end < 1 << 62
}

impl Snapshot {
    /// The GPU that it was taken from.
    pub fn guest(&self) -> Guest {
        Guest::load(self.0.guest.clone()).expect("any numbers make a guest")
    }

    /// The number of the next submission.
    pub fn next_submission(&self) -> SubmissionId {
        SubmissionId(self.0.next_id)
    }

    /// The command processor must be held and settled.
    pub(super) fn take(shared: &Shared, state: &State) -> Self {
        let guest = &shared.environment.guest;
        let initial = Carried::initial(guest.generation);
        let queues = state.queues.iter().map(|queue| {
            let mut back = queue.ends.back.lock();
            let changes = back.registers().changes_since(&initial);
            let slot = |change: &Change| schema::Slot { slot: change.cell().save(), value: change.value() };
            let running = back.running.iter().map(|running| (running.id.0, running.work.save(), Vec::new()));
            let numbers = |after: &[SubmissionId]| after.iter().map(|id| id.0).collect();
            let queued = queue.queued.iter().map(|queued| (queued.id.0, queued.work.save(), numbers(&queued.after)));
            schema::Queue {
                name: queue.name.save(),
                registers: changes.iter().map(slot).collect(),
                ring: queue.queued_ring.save(),
                rung_up_to: queue.rung_up_to,
                progress: back.running.as_ref().map(|running| (running.cursor.save(), running.gate.save())),
                submissions: running.chain(queued).collect(),
            }
        });
        let (next_id, clock) = (state.next_id.0, shared.clock.now(false));
        Self(schema::Queues { guest: guest.save(), next_id, clock, queues: queues.collect() })
    }

    pub(super) fn clock(&self) -> u64 {
        self.0.clock
    }

    /// Fills a new state. A snapshot may come from anywhere, so whatever the scheduler relies on is checked.
    pub(super) fn restore(self, state: &mut State) -> Result<(), Error> {
        check(self.0.next_id < 1 << 62)?;
        state.next_id = self.next_submission();
        state.steps = Some(0);
        let generation = self.guest().generation;
        self.0.queues.into_iter().try_for_each(|saved| restore_queue(state, generation, saved))
    }
}

fn restore_queue(state: &mut State, generation: Generation, mut saved: schema::Queue) -> Result<(), Error> {
    let (count, ring) = (state.queues.len(), load::<Option<Rung>>(saved.ring)?);
    let index = state.queue(load(saved.name)?, generation)?;
    check(index == count && ring.iter().all(is_sound))?;
    let queue = &mut state.queues[index];
    queue.ring = ring;
    queue.queued_ring = ring;
    queue.rung_up_to = saved.rung_up_to;
    queue.register_version = 1;
    let ends = queue.ends.clone();
    let mut back = ends.back.lock();
    let change = |saved: schema::Slot| Change::new(load(saved.slot)?, saved.value).ok_or(DAMAGED);
    back.walker.registers.carried().apply(&saved.registers.into_iter().map(change).collect::<Result<Vec<_>, _>>()?);

    for (id, work, after) in saved.submissions {
        let (id, work) = (SubmissionId(id), load::<Work>(work)?);
        let after: Vec<_> = after.into_iter().map(SubmissionId).collect();
        check(state.queues[index].tail() < Some(id) && id < state.next_id)?;
        check(after.iter().all(|&earlier| earlier < id) && work.ring.iter().all(is_sound))?;
        check(state.unfinished.insert(id, Unfinished { queue: index, abandoned: false }).is_none())?;
        state.note_flips(index, id, &work);
        let queue = &mut state.queues[index];
        queue.writes.add_everything(id);
        match saved.progress.take() {
            Some((cursor, gate)) => {
                queue.running = Some(id);
                back.running = Some(Running::new(id, work, load(cursor)?, load(gate)?));
            }
            None => queue.queued.push_back(Queued { id, work, after, prepared: None }),
        }
    }
    Ok(())
}
