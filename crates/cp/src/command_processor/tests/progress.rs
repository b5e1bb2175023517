//! `submit` always returns, and no wake-up is lost.

use super::*;
use crate::submit::{Buffer, Submit};
use crate::{Error, Event};
use pm4::Compare;
use std::sync::{OnceLock, Weak};

fn blocked_then(then: &Stream) -> Stream {
    stream().wait(LABEL, Compare::Equal, 1).raw(then.words()).clone()
}

#[test]
fn any_write_to_its_label_wakes_a_queue() {
    explore(SCHEDULES, || {
        let rig = rig();
        let id = rig.submit_stream(&blocked_then(&fill(RESULT, 1))).unwrap();
        rig.write(LABEL, &[2]).unwrap();
        rig.write(LABEL, &[1]).unwrap();
        assert_eq!((rig.wait(id, None), dword(&rig, RESULT)), (Ok(()), 1));
    });
}

#[test]
fn submit_returns_when_what_it_waits_for_is_blocked() {
    explore(SCHEDULES, || {
        let rig = rig();
        rig.submit_stream(&blocked_then(&fill(VALUE, 7))).unwrap();
        let reader = rig.submit_stream(&through_register(RESULT, VALUE)).unwrap();
        rig.write(LABEL, &[1]).unwrap();
        rig.wait(reader, None).unwrap();
        assert_eq!((dword(&rig, RESULT), rig.statistics().prepared_on_cp), (7, 1));
    });
}

#[test]
fn submit_returns_when_what_it_waits_for_is_blocked_through_another_queue() {
    explore(SCHEDULES, || {
        let rig = rig();
        let after = [rig.submit_to(COMPUTE, &blocked_then(&stream())).unwrap()];
        let writer = fill(VALUE, 7);
        let commands = [Buffer::Host(writer.words()).into()];
        rig.submit(&Submit { after: &after, ..Submit::new(Queue::GRAPHICS, &commands) }).unwrap();
        let reader = rig.submit_stream(&through_register(RESULT, VALUE)).unwrap();
        assert_eq!(rig.settle().unwrap().len(), 2);
        rig.write(LABEL, &[1]).unwrap();
        assert_eq!((rig.wait(reader, None), dword(&rig, RESULT)), (Ok(()), 7));
    });
}

#[test]
fn a_callback_can_submit_while_a_guest_thread_is_waiting_to() {
    explore(SCHEDULES, || {
        let own = Arc::new(OnceLock::<Weak<Rig>>::new());
        let inside = own.clone();
        let on_event = Box::new(move |event| {
            if let (Event::Interrupt(..), Some(rig)) = (event, inside.get().and_then(Weak::upgrade)) {
                let id = rig.submit_stream(through_register(RESULT, VALUE).label(LABEL, 1)).unwrap();
                assert_eq!(rig.wait(id, None), Err(Error::InCallback));
            }
        });
        let rig = Arc::new(Rig::with(Setup { on_event, ..setup() }).unwrap());
        own.set(Arc::downgrade(&rig)).unwrap();
        rig.submit_stream(fill(VALUE, 7).interrupt(OTHER, 1)).unwrap();
        let last = rig.submit_to(COMPUTE, &blocked_then(&through_register(RESULT + 4, RESULT))).unwrap();
        rig.submit_stream(&through_register(RESULT + 8, VALUE)).unwrap();
        rig.wait(last, None).unwrap();
        rig.wait_idle(None).unwrap();
        assert_eq!(rig.read(RESULT), Ok([7; 3]));
    });
}

#[test]
fn two_queues_can_take_turns_through_labels() {
    explore(SCHEDULES, || {
        let rig = rig();
        let threads = [(Queue::GRAPHICS, 0), (COMPUTE, 1)].map(|(queue, first)| {
            let mut turns = stream();
            for turn in [first, first + 2] {
                turns.wait(LABEL, Compare::Equal, turn).fill(LABEL, turn + 1, 4);
            }
            submit_elsewhere(&rig, queue, turns)
        });
        threads.map(|thread| thread.join().unwrap()).into_iter().for_each(|id| rig.wait(id, None).unwrap());
        assert_eq!(dword(&rig, LABEL), 4);
    });
}

#[test]
fn shutting_down_runs_what_can_run_and_lets_waiting_threads_go() {
    explore(SCHEDULES, || {
        let rig = rig();
        let blocked = rig.submit_stream(&blocked_then(&fill(OTHER, 1))).unwrap();
        rig.submit_to(COMPUTE, &fill(RESULT, 1)).unwrap();
        let waiter = {
            let rig = rig.clone();
            thread::spawn(move || rig.wait(blocked, None))
        };
        rig.shut_down();
        assert_eq!(waiter.join().unwrap(), Err(Error::ShutDown));
        assert_eq!((dword(&rig, OTHER), dword(&rig, RESULT)), (0, 1));
        assert_eq!(rig.submit_stream(&stream()), Err(Error::ShutDown));
    });
}
