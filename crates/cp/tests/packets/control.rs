//! Jumps, conditions and waits, and streams that change themselves.

use super::*;
use cp::packet::*;
use cp::registers::COMPUTE_USER_DATA;
use cp::{Compare, Wait};

#[test]
fn a_call_returns_and_a_chain_does_not() {
    on_rdna(|gpu| {
        let last = gpu.put(BUFFER + 0x200, gpu.stream().write(RESULT, &[1]));
        let called = gpu.put(BUFFER + 0x100, gpu.stream().chain(BUFFER + 0x200, last).write(RESULT + 4, &[1]));
        gpu.run_at(BUFFER, gpu.stream().call(BUFFER + 0x100, called).call(UNMAPPED, 0).write(RESULT + 8, &[1]))
            .unwrap();
        assert_eq!(gpu.dwords(RESULT), [1, 0, 1]);
    });
}

#[test]
fn a_stream_can_rewrite_its_own_next_packet() {
    let patches: [fn(&mut Stream, u64) -> &mut Stream; 3] = [
        |stream, at| stream.write(at, &[7]),
        |stream, at| stream.copy(at, DATA, 4),
        |stream, at| {
            use ATOMIC_MEM::*;
            stream.packet(Kind::ATOMIC_MEM, &[(OPERATION, 0x4f), (ADDRESS, at), (SOURCE, 6)], &[])
        },
    ];
    for patch in patches {
        on_rdna(|gpu| {
            gpu.write(DATA, &[7]).unwrap();
            let value = BUFFER + 4 * (patch(&mut gpu.stream(), 0).words().len() as u64 + 4);
            gpu.run_at(BUFFER, patch(&mut gpu.stream(), value).write(RESULT, &[1])).unwrap();
            assert_eq!(gpu.dwords(RESULT), [7]);
        });
    }
}

#[test]
fn a_packet_can_be_long_and_cross_from_one_mapping_to_the_next() {
    on_rdna(|gpu| {
        gpu.memory().map(Span::new(BUFFER + 0x1000, 0x1000)).unwrap();
        let words: Vec<u32> = (1..=1500).collect();
        gpu.run_at(BUFFER + 0xff8, gpu.stream().write(RESULT, &words).label(LABEL, 1)).unwrap();
        assert_eq!((gpu.dwords(RESULT + 4 * 1499), gpu.dwords(LABEL)), ([1500], [1]));
    });
}

#[test]
fn predication_skips_only_the_packets_that_ask_for_it() {
    for generation in [Generation::Gfx7, Generation::Gfx10_3] {
        in_each_mode(generation, |gpu| {
            gpu.write(DATA + 8, &[0, 1]).unwrap();
            let mut stream = gpu.stream();
            stream.predicate(Some(DATA)).write(RESULT, &[1]).predicated().write(RESULT + 4, &[1]);
            stream.set(COMPUTE_USER_DATA, &[1]).predicated();
            stream.predicate(Some(DATA + 8)).write(RESULT + 8, &[1]).predicated();
            gpu.run(stream.predicate(Some(DATA)).predicate(None).write(RESULT + 12, &[1]).predicated()).unwrap();
            assert_eq!((gpu.dwords(RESULT), gpu.register(COMPUTE_USER_DATA)), ([0, 1, 1, 1], 0));
        });
    }
}

#[test]
fn queries_predicate_on_samples_that_passed_and_on_overflows() {
    use SET_PREDICATION::*;
    const WRITTEN: u32 = 1 << 31;
    on_rdna(|gpu| {
        let (visible, hidden, overflowed) = (DATA, DATA + 0x100, DATA + 0x200);
        gpu.write(visible + 15 * 16, &[5, WRITTEN, 6, WRITTEN]).unwrap();
        gpu.write(hidden, &[5, WRITTEN, 5, WRITTEN]).unwrap();
        gpu.write(overflowed, &[0, WRITTEN, 0, WRITTEN, 2, WRITTEN, 3, WRITTEN]).unwrap();
        let cases: [&[(u64, u64)]; 5] =
            [&[(1, visible)], &[(1, hidden)], &[(1, visible), (1, hidden)], &[(2, overflowed)], &[(2, LABEL)]];
        let mut stream = gpu.stream();
        for (n, tests) in (0..).zip(cases) {
            for (continues, &(operation, address)) in (0..).zip(tests) {
                let fields = [(DRAW_IF_VISIBLE, 1), (OPERATION, operation), (CONTINUE, continues), (ADDRESS, address)];
                stream.packet(Kind::SET_PREDICATION, &fields, &[]);
            }
            stream.write(RESULT + 4 * n, &[1]).predicated();
        }
        gpu.run(&stream).unwrap();
        assert_eq!(gpu.dwords(RESULT), [1, 0, 1, 0, 1]);
    });
}

#[test]
fn write_data_on_one_queue_releases_a_wait_on_another() {
    on_rdna(|gpu| {
        let waits =
            gpu.submit_stream(gpu.stream().wait(LABEL, Compare::GreaterOrEqual, 2).copy(RESULT, DATA, 4)).unwrap();
        gpu.submit_to(COMPUTE, gpu.stream().write(LABEL, &[1])).unwrap();
        let [waiting] = &gpu.settle().unwrap()[..] else { panic!("one queue waits") };
        assert_eq!(
            waiting.to_string(),
            "graphics queue 0, submission 0, packet at dword 0 of the host slice: \
             waits for the value at 0x11000 & 0xffffffff >= 0x2"
        );
        gpu.submit_to(COMPUTE, gpu.stream().write(DATA, &[9]).write(LABEL, &[3])).unwrap();
        gpu.wait(waits, None).unwrap();
        assert_eq!(gpu.dwords(RESULT), [9]);
    });
}

#[test]
fn each_signal_of_a_semaphore_lets_one_wait_through() {
    use MEM_SEMAPHORE::*;
    on_rdna(|gpu| {
        let semaphore =
            |select| gpu.stream().packet(Kind::MEM_SEMAPHORE, &[(ADDRESS, LABEL), (SELECT, select)], &[]).clone();
        gpu.submit_stream(semaphore(7).write(RESULT, &[1]).raw(semaphore(7).words()).write(RESULT, &[2])).unwrap();
        for (signals, waits) in [(1, vec![Wait::Semaphore(LABEL.into())]), (2, vec![])] {
            gpu.submit_to(COMPUTE, &semaphore(6)).unwrap();
            assert_eq!(gpu.settle().unwrap().iter().map(|waiting| waiting.wait).collect::<Vec<_>>(), waits);
            assert_eq!((gpu.dwords(RESULT), gpu.dwords(LABEL)), ([signals], [0, 0]));
        }
    });
}

#[test]
fn a_looping_compare_and_swap_takes_a_lock_once_it_is_free() {
    use ATOMIC_MEM::*;
    on_rdna(|gpu| {
        gpu.write(LABEL, &[1]).unwrap();
        let fields = [(OPERATION, 0x48), (COMMAND, 1), (ADDRESS, LABEL), (SOURCE, 2), (COMPARE, 0)];
        let id = gpu.submit_stream(gpu.stream().packet(Kind::ATOMIC_MEM, &fields, &[])).unwrap();
        assert!(matches!(gpu.wait_unless_blocked(id), Err(Error::Blocked(_))));
        gpu.write(LABEL, &[0]).unwrap();
        assert_eq!((gpu.wait(id, None), gpu.dwords(LABEL)), (Ok(()), [2]));
    });
}

#[test]
fn a_rewind_waits_to_be_marked_valid_and_then_reads_what_follows() {
    on_rdna(|gpu| {
        let id = gpu.submit_at(BUFFER, gpu.stream().packet(Kind::REWIND, &[], &[]).raw(&[0; 5]));
        assert_eq!(gpu.settle().unwrap().len(), 1);
        gpu.put(BUFFER + 8, gpu.stream().write(RESULT, &[4]));
        gpu.write(BUFFER + 4, &[1 << 31]).unwrap();
        assert_eq!((gpu.wait(id, None), gpu.dwords(RESULT)), (Ok(()), [4]));
    });
}

#[test]
fn a_submission_starts_only_after_those_that_it_names() {
    on_rdna(|gpu| {
        let after = [gpu.submit_to(COMPUTE, gpu.stream().wait(LABEL, Compare::Equal, 1).write(DATA, &[3])).unwrap()];
        let copy = gpu.stream().copy(RESULT, DATA, 4).clone();
        let commands = [Buffer::Host(copy.words()).into()];
        let id = gpu.submit(&Submit { after: &after, ..Submit::new(Queue::GRAPHICS, &commands) }).unwrap();
        assert_eq!(gpu.settle().unwrap()[1].wait, Wait::Submission(after[0]));
        gpu.write(LABEL, &[1]).unwrap();
        assert_eq!((gpu.wait(id, None), gpu.dwords(RESULT)), (Ok(()), [3]));
    });
}
