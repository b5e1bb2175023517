//! Submissions that start while they are still being prepared.

use super::*;
use crate::Error;
use pm4::Compare;
use std::sync::atomic::{AtomicBool, Ordering};

fn sliced() -> Arc<Rig> {
    let rig = rig();
    rig.slice_after(1);
    rig
}

/// Enough operations for three slices.
fn padding() -> Stream {
    let mut stream = stream();
    (0..8).for_each(|n| _ = stream.fill(OTHER + 4 * n, n as u32, 4));
    stream
}

#[test]
fn later_slices_see_the_first_ones_writes_and_all_stay_on_the_guests_thread() {
    static OVERLAPPED: AtomicBool = AtomicBool::new(false);
    explore(SCHEDULES, || {
        let rig = sliced();
        let long = fill(VALUE, 7).raw(padding().words()).load(REGISTER, 1, VALUE).clone();
        let guest = submit_elsewhere(&rig, Queue::GRAPHICS, long);
        for _ in 0..8 {
            let state = rig.shared.state.lock();
            OVERLAPPED.fetch_or(state.is_slicing() && state.queues[0].running.is_some(), Ordering::Relaxed);
        }
        guest.join().unwrap();
        rig.run(&show_register(RESULT)).unwrap();
        let statistics = rig.statistics();
        assert_eq!((dword(&rig, RESULT), dword(&rig, OTHER + 28)), (7, 7));
        assert_eq!([statistics.prepared_on_cp, statistics.prepared_again, statistics.unbounded], [0; 3]);
    });
    assert!(OVERLAPPED.load(Ordering::Relaxed));
}

#[test]
fn a_stale_slice_takes_the_later_ones_and_the_next_submissions_registers_with_it() {
    explore(SCHEDULES, || {
        let rig = sliced();
        let mut long = fill(OTHER, 1);
        long.wait(LABEL, Compare::Equal, 1).load(REGISTER, 1, VALUE).raw(padding().words());
        let guest = submit_elsewhere(&rig, Queue::GRAPHICS, long.raw(show_register(RESULT).words()).clone());
        rig.write(VALUE, &[5]).unwrap();
        rig.write(LABEL, &[1]).unwrap();
        guest.join().unwrap();
        rig.run(&show_register(RESULT + 4)).unwrap();
        assert_eq!(rig.read(RESULT), Ok([5, 5]));
    });
}

#[test]
fn a_submission_that_ends_early_leaves_no_slice_for_the_next() {
    explore(SCHEDULES, || {
        let rig = sliced();
        let mut long = fill(OTHER, 1);
        long.wait(LABEL, Compare::Equal, 1).raw(padding().words()).set(REGISTER, &[9]).fill(RESULT, 9, 4);
        let guest = submit_elsewhere(&rig, Queue::GRAPHICS, long);
        rig.abandon(SubmissionId(0));
        let id = guest.join().unwrap();
        rig.abandon(id);
        assert!(matches!(rig.wait(id, None), Err(Error::Fault(_))));
        rig.run(padding().raw(show_register(RESULT + 4).words())).unwrap();
        assert_eq!(rig.read(RESULT), Ok([0, 0]));
    });
}

#[test]
fn holding_and_shutting_down_between_slices_lose_nothing() {
    explore(SCHEDULES, || {
        let rig = sliced();
        let (guest, long) = (rig.clone(), padding().fill(RESULT, 3, 4).clone());
        let guest = thread::spawn(move || guest.submit_stream(&long));
        rig.hold().unwrap();
        let was_queued = !rig.is_idle();
        rig.shut_down();
        let _ = guest.join().unwrap();
        assert!(!was_queued || dword(&rig, RESULT) == 3);
    });
}
