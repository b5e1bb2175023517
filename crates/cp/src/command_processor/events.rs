//! The event thread: it waits for the host, and only then tells the frontend and finishes submissions.

use super::settings::{Event, OnFault};
use super::shared::{Closer, Shared};
use super::sync;
use operations::Late;

pub(super) fn run(shared: &Shared) {
    let (_closer, on_event) = (Closer(shared), &shared.on_event);
    let mut state = shared.state.lock();
    state.own_threads.push(sync::current());
    loop {
        let Some(mut flush) = state.flushes.pop_front() else {
            if state.closed {
                return;
            }
            state = shared.flushed.wait(state, None);
            continue;
        };
        let stops = state.settings.on_fault == OnFault::Stop;
        drop(state);

        let waited = flush.fence.take().map_or(Ok(()), |fence| fence?.wait());
        let published =
            shared.environment.memory.publish().map_err(|error| Late { operation: None, cause: error.into() });
        if let Err(late) = waited.and(published) {
            let fault = flush.blame(late);
            flush.stops.splice(..0, stops.then(|| fault.clone()));
            flush.events.insert(0, Event::Fault(fault));
        }
        // A thread that waits for a submission finds that its events have been delivered.
        flush.events.iter().cloned().for_each(on_event);

        state = shared.state.lock();
        flush.stops.into_iter().for_each(|fault| state.keep_fault(fault));
        let was_idle = state.unfinished.is_empty();
        for event in &flush.events {
            match event {
                Event::Finished(id) => drop(state.unfinished.remove(id)),
                Event::Fault(_) => state.statistics.faults += 1,
                _ => {}
            }
        }
        if state.unfinished.is_empty() && !was_idle {
            shared.finished.notify_all();
            drop(state);
            on_event(Event::Idle);
            state = shared.state.lock();
        }
        state.in_flight -= 1;
        shared.finished.notify_all();
        if state.unflushed || state.closing {
            shared.ring_processor();
        }
    }
}
