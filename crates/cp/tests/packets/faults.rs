//! Bad streams, and the limits.

use super::*;
use cp::memory::MemoryError;
use cp::packet::Header;
use cp::{Compare, OnFault, Settings, limits};

#[test]
fn an_unknown_packet_stops_its_submission_and_no_other() {
    on_rdna(|gpu| {
        let result =
            gpu.run_at(BUFFER, gpu.stream().write(RESULT, &[1]).raw(&[0xc000_ee00, 7]).write(RESULT + 4, &[1]));
        let line = "graphics queue 0, submission 0, packet at 0x14014: unknown packet: [c000ee00, 00000007]";
        assert_eq!(result.unwrap_err().to_string(), line);
        assert!(matches!(&gpu.signals()[..], [Event::Fault(fault)] if fault.to_string() == line));
        gpu.run(gpu.stream().write(RESULT + 8, &[1])).unwrap();
        assert_eq!(gpu.dwords(RESULT), [1, 0, 1]);
    });
}

#[test]
fn faults_that_are_stepped_over_are_counted_and_later_labels_fire() {
    on_rdna(|gpu| {
        gpu.set_settings(Settings { on_fault: OnFault::Skip, ..gpu.settings() });
        let mut stream = gpu.stream();
        stream.raw(&[0xc000_ee00, 7]).write(UNMAPPED, &[1]).call(UNMAPPED, 9).wait(UNMAPPED, Compare::Equal, 1);
        gpu.run(stream.copy(RESULT, UNMAPPED, 4).label(LABEL, 1)).unwrap();
        let statistics = gpu.statistics();
        assert_eq!((gpu.dwords(LABEL), statistics.skipped, statistics.faults, gpu.signals().len()), ([1], 5, 5, 5));
    });
}

#[test]
fn a_packet_that_reaches_unmapped_memory_names_the_first_missing_byte() {
    on_rdna(|gpu| {
        let last = MAPPED.end.get() - 4;
        let missing = Cause::Memory(MemoryError::Unmapped(MAPPED.end));
        assert_eq!(cause(gpu.run(gpu.stream().write(last, &[1, 2]))), missing);
        assert_eq!(cause(gpu.run(gpu.stream().fill(last, 1, 8))), missing);
        assert_eq!(gpu.dwords(last), [0]);
    });
}

#[test]
fn a_packet_that_runs_past_its_buffer_or_its_bank_is_a_fault() {
    on_rdna(|gpu| {
        for words in [&[Header::new(0x37, 9).0, 0][..], &[Header::new(0x69, 3).0, 0x3ff, 1, 2], &[0]] {
            assert!(matches!(cause(gpu.run_at(BUFFER, gpu.stream().raw(words))), Cause::Packet { .. }), "{words:x?}");
        }
    });
}

#[test]
fn a_buffer_that_chains_to_itself_or_calls_itself_ends_at_a_limit() {
    on_rdna(|gpu| {
        gpu.set_settings(Settings { on_fault: OnFault::Skip, ..gpu.settings() });
        let streams = [gpu.stream().chain(BUFFER, 4).clone(), gpu.stream().call(BUFFER, 8).call(BUFFER, 8).clone()];
        for (stream, expected) in streams.iter().zip([limits::CHAINS.into(), limits::BUFFER_DEPTH as u64]) {
            gpu.run_at(BUFFER, stream).unwrap();
            let signals = gpu.signals();
            let [Event::Fault(fault)] = &signals[..] else { panic!("{signals:?}") };
            assert!(matches!(fault.cause, Cause::Limit { limit, .. } if limit == expected));
        }
    });
}

#[test]
fn a_loop_of_large_fills_ends_at_the_limit_on_dma() {
    const BYTES: u32 = 32 << 20;
    let gpu = Gpu::new(Generation::Gfx10_3, |_| ());
    gpu.memory().map(Span::new(u64::from(BYTES), BYTES.into())).unwrap();
    let dwords = gpu.put(BUFFER, gpu.stream().fill(BYTES.into(), 0, BYTES).chain(BUFFER, 11));
    let spans = gpu.spans(gpu.stream().call(BUFFER, dwords));
    let Some(cp::Unbounded::Fault { cause: Cause::Limit { limit, .. }, .. }) = spans.unbounded else {
        panic!("no limit")
    };
    assert_eq!((limit, spans.spans.len()), (limits::SUBMISSION_DMA_BYTES, 513));
}

#[test]
fn a_dispatch_of_too_many_groups_is_refused() {
    on_rdna(|gpu| {
        let result = gpu.run(gpu.stream().compute_program(DATA, [1; 3], &[]).dispatch([1 << 16, 1 << 16, 1]));
        assert!(matches!(cause(result), Cause::Limit { limit: limits::GROUPS, .. }));
    });
}

#[test]
fn a_wait_that_is_never_released_can_be_made_a_fault() {
    on_rdna(|gpu| {
        let id = gpu.submit_stream(gpu.stream().wait(LABEL, Compare::Equal, 1).write(RESULT, &[1])).unwrap();
        assert!(matches!(gpu.wait_unless_blocked(id), Err(Error::Blocked(waiting)) if waiting[0].submission == id));
        gpu.abandon(id);
        assert!(matches!(cause(gpu.wait(id, None)), Cause::NeverReleased(_)));
        assert_eq!(gpu.dwords(RESULT), [0]);
    });
}

#[test]
fn packets_of_random_words_never_panic_or_hang() {
    let mut random = fastrand::Rng::with_seed(3);
    for generation in [Generation::Gfx7, Generation::Ps5] {
        let gpu = Gpu::new(generation, |setup| setup.settings.on_fault = OnFault::Skip);
        for round in 0..300 {
            gpu.set_settings(Settings { prepare: MODES[round % 3], ..gpu.settings() });
            let mut stream = gpu.stream();
            for _ in 0..12 {
                let kind = random.choice(Kind::ALL).unwrap();
                let dwords = kind.body() + random.usize(..3);
                stream.raw(&[Header::new(kind.opcode(), dwords).0 | random.u32(..4)]);
                for _ in 0..dwords {
                    let words = [
                        0,
                        0,
                        random.u32(..16),
                        random.u32(..0x1000),
                        DATA as u32 + random.u32(..0x100),
                        random.u32(..),
                    ];
                    stream.raw(&[random.choice(words).unwrap()]);
                }
            }
            let id = gpu.submit_at(BUFFER, &stream);
            gpu.abandon(id);
            assert!(matches!(gpu.wait(id, None), Ok(()) | Err(Error::Fault(_))), "{:x?}", stream.words());
        }
    }
}
