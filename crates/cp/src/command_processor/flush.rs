//! What the command processor hands to the event thread.

use super::settings::Event;
use operations::{Backend, Fault, Fence, Late, Place, Queue, SubmissionId};
use std::time::Instant;

/// Work that has been started on the host, and what follows once it has finished.
#[derive(Default)]
pub(super) struct Flush {
    pub fence: Option<Result<Box<dyn Fence>, Late>>,
    pub events: Vec<Event>,
    /// The faults among them that stopped their submissions.
    pub stops: Vec<Fault>,
    /// The number of its first operation, and the packet of each.
    first: u64,
    places: Vec<Place>,
    /// Where each submission's operations begin among them.
    owners: Vec<(usize, (Queue, SubmissionId))>,
}

impl Flush {
    /// One event that follows no work.
    pub fn of(event: Event) -> Self {
        Self { events: vec![event], owners: vec![(0, (Queue::GRAPHICS, SubmissionId(0)))], ..Self::default() }
    }

    pub fn blame(&self, late: Late) -> Fault {
        let index = late.operation.map_or(0, |operation| operation.saturating_sub(self.first) as usize);
        let owner = self.owners.partition_point(|&(start, _)| start <= index).saturating_sub(1);
        let (queue, submission) = self.owners[owner].1;
        Fault { queue, submission, packet: self.places.get(index).copied().unwrap_or_default(), cause: late.cause }
    }
}

/// What the command processor has gathered since the last flush.
#[derive(Default)]
pub(super) struct Unflushed {
    next: Flush,
    since: Option<Instant>,
    urgent: bool,
}

impl Unflushed {
    pub fn since(&self) -> Option<Instant> {
        self.since
    }

    /// Whether the frontend is owed an interrupt, a flip or a fault.
    pub fn is_urgent(&self) -> bool {
        self.urgent
    }

    /// How many operations the backend has ever been given.
    pub fn operations(&self) -> u64 {
        self.next.first + self.next.places.len() as u64
    }

    /// Numbers some operations, and gives the first's number.
    pub fn note_operations(&mut self, owner: (Queue, SubmissionId), places: &[Place]) -> u64 {
        let first = self.operations();
        if self.next.owners.last().is_none_or(|&(_, last)| last != owner) {
            self.next.owners.push((self.next.places.len(), owner));
        }
        self.next.places.extend_from_slice(places);
        self.since.get_or_insert_with(Instant::now);
        first
    }

    pub fn tell(&mut self, event: Event) {
        self.next.events.push(event);
        self.since.get_or_insert_with(Instant::now);
    }

    pub fn signal(&mut self, event: Event) {
        self.tell(event);
        self.urgent = true;
    }

    pub fn fault(&mut self, fault: Fault, stops: bool) {
        self.next.stops.extend(stops.then(|| fault.clone()));
        self.signal(Event::Fault(fault));
    }

    /// Starts the backend's work. `last` is blamed for a failure that no operation caused.
    pub fn flush(&mut self, backend: &mut dyn Backend, last: (Queue, SubmissionId)) -> Flush {
        let next = Flush { first: self.operations(), ..Flush::default() };
        let mut flush = std::mem::replace(self, Self { next, ..Self::default() }).next;
        flush.owners.push((flush.places.len(), last));
        flush.fence = backend.flush().map_err(|cause| Late { operation: None, cause }).transpose();
        flush
    }
}
