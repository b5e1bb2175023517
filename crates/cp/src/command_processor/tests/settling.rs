//! No preparation is kept that read what a queued submission writes.

use super::*;
use crate::{PrepareMode, Settings};
use pm4::Compare;

/// Declares tests, and beside them the same again with overlap detection off.
macro_rules! scenarios {
    ($(fn $name:ident($rig:ident) $body:block)*) => {
        fn run(blind: bool, scenario: fn(&Arc<Rig>)) {
            explore(SCHEDULES, move || {
                let rig = rig();
                rig.shared.state.lock().blind = blind;
                scenario(&rig);
            });
        }

        $(#[test] fn $name() { run(false, |$rig| $body) })*

        mod with_overlap_detection_off_it_is_false_that {
            use super::*;

            $(#[test] #[should_panic = "assertion"] fn $name() { run(true, |$rig| $body) })*
        }
    };
}

/// Waits until there have been so many conflicts. The submission that is to meet them must not be queued meanwhile.
fn await_conflicts(rig: &Rig, conflicts: u64, submissions: u64) {
    loop {
        let statistics = rig.statistics();
        assert_eq!(statistics.submissions, submissions, "a stale preparation was queued");
        if statistics.conflicts >= conflicts {
            return;
        }
        thread::yield_now();
    }
}

fn finish(rig: &Rig) {
    rig.release();
    assert_eq!(rig.settle(), Ok(Vec::new()));
}

/// Streams that steer each other through a few dwords, with a label that puts them in order across two queues.
fn run_random_streams(rig: &Rig, seed: u64) -> [u32; 8] {
    let mut random = fastrand::Rng::with_seed(seed);
    for n in 0..6 {
        let mut packets = stream().wait(LABEL, Compare::Equal, n).clone();
        for _ in 0..3 {
            let [to, from] = [(); 2].map(|()| VALUE + 4 * random.u64(..8));
            match random.u8(..4) {
                0 => packets.write(to, &[random.u32(..3)]),
                1 => packets.copy(to, from, 4),
                2 => packets.only_if(from, &fill(to, random.u32(..))),
                _ => packets.raw(through_register(to, from).words()),
            };
        }
        rig.submit_to(if random.bool() { COMPUTE } else { Queue::GRAPHICS }, packets.label(LABEL, n + 1)).unwrap();
    }
    finish(rig);
    rig.read(VALUE).unwrap()
}

scenarios! {
    fn random_streams_leave_what_they_leave_when_run_serially(rig) {
        let serial = Rig::with(Setup { settings: Settings { prepare: PrepareMode::Serial, ..Settings::default() }, ..setup() });
        let seed = shuttle::rand::RngCore::next_u64(&mut shuttle::rand::thread_rng());
        assert_eq!(run_random_streams(rig, seed), run_random_streams(&serial.unwrap(), seed));
    }

    fn a_preparation_reading_what_a_queued_submission_writes_is_made_again_after_it(rig) {
        rig.hold().unwrap();
        let writer = rig.submit_stream(&fill(VALUE, 7)).unwrap();
        let reader = {
            let rig = rig.clone();
            thread::spawn(move || rig.submit_stream(&through_register(RESULT, VALUE)).map(|_| dword(&rig, VALUE)))
        };
        await_conflicts(rig, 1, 1);
        assert_eq!(rig.step(), Ok(Some(writer)));
        assert_eq!(reader.join().unwrap(), Ok(7), "submit returns only once the write is done");
        finish(rig);
        let statistics = rig.statistics();
        assert_eq!((dword(rig, RESULT), statistics.prepared_again, statistics.prepared_on_cp), (7, 1, 0));
    }

    fn submissions_after_the_latest_conflicting_one_are_not_waited_for(rig) {
        rig.hold().unwrap();
        for (address, value) in [(VALUE, 1), (VALUE, 2), (OTHER, 3)] {
            rig.submit_stream(&fill(address, value)).unwrap();
        }
        let reader = submit_elsewhere(rig, Queue::GRAPHICS, through_register(RESULT, VALUE));
        await_conflicts(rig, 1, 3);
        rig.step().unwrap();
        await_conflicts(rig, 1, 3);
        rig.step().unwrap();
        reader.join().unwrap();
        assert_eq!(dword(rig, OTHER), 0);
        finish(rig);
        assert_eq!((dword(rig, RESULT), rig.statistics().prepared_again), (2, 1));
    }

    fn the_fourth_conflict_goes_to_the_command_processor(rig) {
        rig.hold().unwrap();
        rig.submit_stream(&fill(VALUE, 1)).unwrap();
        let reader = submit_elsewhere(rig, Queue::GRAPHICS, through_register(RESULT, VALUE));
        for round in 1..=3 {
            await_conflicts(rig, round, round);
            rig.submit_stream(&fill(VALUE, round as u32 + 1)).unwrap();
            rig.step().unwrap();
        }
        reader.join().unwrap();
        assert_eq!(dword(rig, VALUE), 3, "the last writer is still queued");
        finish(rig);
        let statistics = rig.statistics();
        assert_eq!((dword(rig, RESULT), statistics.prepared_again, statistics.prepared_on_cp), (4, 3, 1));
    }

    fn a_discarded_preparation_leaves_the_registers_as_they_were(rig) {
        rig.write(VALUE, &[1]).unwrap();
        rig.run(stream().set(REGISTER, &[5])).unwrap();
        rig.hold().unwrap();
        rig.submit_stream(&fill(VALUE, 0)).unwrap();
        let only_when_stale = stream().only_if(VALUE, stream().set(REGISTER, &[6])).clone();
        let reader = submit_elsewhere(rig, Queue::GRAPHICS, only_when_stale);
        await_conflicts(rig, 1, 2);
        rig.release();
        reader.join().unwrap();
        rig.run(&show_register(RESULT)).unwrap();
        assert_eq!((dword(rig, RESULT), rig.statistics().prepared_on_cp), (5, 0));
    }

    fn a_fault_on_stale_bytes_is_not_reported(rig) {
        let packets = stream().write(RESULT, &[9]).clone();
        rig.hold().unwrap();
        rig.submit_stream(stream().write(OTHER, packets.words())).unwrap();
        let caller = stream().call(OTHER, packets.words().len() as u32).clone();
        let reader = submit_elsewhere(rig, Queue::GRAPHICS, caller);
        await_conflicts(rig, 1, 1);
        rig.release();
        assert_eq!(rig.wait(reader.join().unwrap(), None), Ok(()));
        assert_eq!((dword(rig, RESULT), rig.statistics().faults), (9, 0));
    }

    fn what_the_cpu_writes_during_a_wait_is_read_after_it_and_carried_on(rig) {
        rig.submit_stream(stream().wait(LABEL, Compare::Equal, 1).load(REGISTER, 1, VALUE)).unwrap();
        rig.submit_stream(&show_register(RESULT)).unwrap();
        rig.write(VALUE, &[8]).unwrap();
        rig.write(LABEL, &[1]).unwrap();
        rig.wait_idle(None).unwrap();
        assert_eq!(dword(rig, RESULT), 8);
    }

    fn what_another_queue_writes_during_a_wait_is_read_after_it(rig) {
        let waits = stream().wait(LABEL, Compare::Equal, 1).raw(through_register(RESULT, VALUE).words()).clone();
        let reader = submit_elsewhere(rig, Queue::GRAPHICS, waits);
        let writer = submit_elsewhere(rig, COMPUTE, fill(VALUE, 4).label(LABEL, 1).clone());
        writer.join().unwrap();
        rig.wait(reader.join().unwrap(), None).unwrap();
        assert_eq!(dword(rig, RESULT), 4);
    }

    fn threads_that_race_on_one_queue_read_in_the_order_of_their_numbers(rig) {
        let threads = [1, 2, 3].map(|n| {
            let swap = through_register(RESULT + 4 * n, VALUE).fill(VALUE, n as u32, 4).clone();
            (n, submit_elsewhere(rig, Queue::GRAPHICS, swap))
        });
        let mut order = threads.map(|(n, thread)| (thread.join().unwrap(), n));
        order.sort();
        finish(rig);
        assert_eq!(order.map(|(_, n)| u64::from(dword(rig, RESULT + 4 * n))), [0, order[0].1, order[1].1]);
    }

    fn the_mode_can_change_between_submissions_that_depend_on_each_other(rig) {
        rig.submit_stream(&fill(VALUE, 3)).unwrap();
        for (n, prepare) in (0..).zip([PrepareMode::Guest, PrepareMode::Processor, PrepareMode::Guest, PrepareMode::Serial]) {
            rig.set_settings(Settings { prepare, ..Settings::default() });
            rig.submit_stream(&through_register(VALUE + 4 * n + 4, VALUE + 4 * n)).unwrap();
        }
        finish(rig);
        assert_eq!(rig.read(VALUE), Ok([3; 5]));
    }
}
