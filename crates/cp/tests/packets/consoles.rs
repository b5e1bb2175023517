//! The packets that only the PS4 and PS5 use.

use super::*;
use cp::packet::*;
use cp::registers::{COMPUTE_USER_DATA, DB_DEPTH_CLEAR, PA_CL_VTE_CNTL};
use cp::{Commands, Compare, Flip, Interrupt, Ring};

// The table's field names hide these.
use super::DATA as MEMORY_DATA;

const RING_DWORDS: u32 = 16;
const RING_QUEUE: Queue = Queue::Compute(19);

fn on_ps4(test: impl Fn(&Gpu)) {
    in_each_mode(Generation::Gfx7, test);
}

fn on_ps5(test: impl Fn(&Gpu)) {
    in_each_mode(Generation::Ps5, test);
}

fn map_ring(gpu: &Gpu) {
    gpu.map_ring(RING_QUEUE, Some(Ring { base: BUFFER.into(), dwords: RING_DWORDS, read_pointer: LABEL.into() }))
        .unwrap();
}

/// Writes dwords to the ring from `offset` on, rings the doorbell after them, and gives the read pointer.
fn feed(gpu: &Gpu, offset: u32, words: &[u32]) -> u32 {
    for (at, word) in (offset..).zip(words) {
        gpu.write(BUFFER + 4 * u64::from(at % RING_DWORDS), &[*word]).unwrap();
    }
    let id = gpu.ring_doorbell(RING_QUEUE, (offset + words.len() as u32) % RING_DWORDS).unwrap().unwrap();
    gpu.wait(id, None).unwrap();
    gpu.dwords::<1>(LABEL)[0]
}

#[test]
fn a_packet_can_straddle_two_doorbells_and_the_end_of_the_ring() {
    on_ps4(|gpu| {
        map_ring(gpu);
        let first = gpu.stream().write(RESULT, &[1; 9]).clone();
        assert_eq!((feed(gpu, 0, &first.words()[..6]), gpu.dwords(RESULT)), (0, [0]));
        assert_eq!((feed(gpu, 6, &first.words()[6..]), gpu.dwords(RESULT)), (13, [1]));
        assert_eq!(feed(gpu, 13, gpu.stream().write(RESULT, &[2, 3]).words()), 3);
        assert_eq!(gpu.dwords(RESULT), [2, 3, 1]);
    });
}

#[test]
fn a_doorbell_that_brings_nothing_runs_nothing_and_offset_zero_means_the_end() {
    on_ps4(|gpu| {
        map_ring(gpu);
        assert_eq!(gpu.ring_doorbell(RING_QUEUE, 0), Ok(None));
        assert_eq!(feed(gpu, 0, gpu.stream().write(RESULT, &[1; 4]).words()), 8);
        assert_eq!(gpu.ring_doorbell(RING_QUEUE, 8), Ok(None));
        assert_eq!((feed(gpu, 8, gpu.stream().write(RESULT, &[2; 4]).words()), gpu.dwords(RESULT)), (0, [2]));
        assert!(gpu.ring_doorbell(RING_QUEUE, RING_DWORDS + 1).is_err() && gpu.ring_doorbell(COMPUTE, 1).is_err());
    });
}

#[test]
fn a_ring_that_is_mapped_again_starts_from_its_first_dword() {
    on_ps4(|gpu| {
        map_ring(gpu);
        feed(gpu, 0, &gpu.stream().write(RESULT, &[1]).write(RESULT, &[2]).words()[..7]);
        map_ring(gpu);
        assert_eq!((feed(gpu, 0, gpu.stream().write(RESULT + 4, &[3]).words()), gpu.dwords(RESULT)), (5, [1, 3]));
    });
}

#[test]
fn a_ring_interrupts_with_its_pipe() {
    use RELEASE_MEM::*;
    on_ps4(|gpu| {
        map_ring(gpu);
        let fields = [(INT_SEL, 3), (DATA_SEL, 1), (ADDRESS, RESULT), (DATA, 6)];
        feed(gpu, 0, gpu.stream().packet(Kind::RELEASE_MEM, &fields, &[]).words());
        assert_eq!(gpu.signals(), [Event::Interrupt(RING_QUEUE, Interrupt { id: 2, context_id: 0, value: 6 })]);
    });
}

#[test]
fn the_constant_engine_does_not_overwrite_a_table_that_is_still_to_be_used() {
    on_ps4(|gpu| {
        let (mut constant, mut draw) = (gpu.stream(), gpu.stream());
        for n in 0..6 {
            let table = MEMORY_DATA + 4 * (n % 2);
            constant.packet(Kind::WAIT_ON_DE_COUNTER_DIFF, &[(WAIT_ON_DE_COUNTER_DIFF::DIFFERENCE, 2)], &[]);
            constant.packet(Kind::WRITE_CONST_RAM, &[(WRITE_CONST_RAM::OFFSET, 0xbffc)], &[10 + n as u32]);
            use DUMP_CONST_RAM::*;
            constant.packet(Kind::DUMP_CONST_RAM, &[(OFFSET, 0xbffc), (DWORDS, 1), (ADDRESS, table)], &[]);
            constant.packet(Kind::INCREMENT_CE_COUNTER, &[], &[]);
            draw.packet(Kind::WAIT_ON_CE_COUNTER, &[], &[]).copy(RESULT + 4 * n, table, 4);
            draw.load(COMPUTE_USER_DATA.at(n as usize), 1, table).packet(Kind::INCREMENT_DE_COUNTER, &[], &[]);
        }
        let commands = [Commands { draw: Buffer::Host(draw.words()), constant: Some(Buffer::Host(constant.words())) }];
        let submit = Submit::new(Queue::GRAPHICS, &commands);
        let spans = cp::written_spans(gpu.guest(), gpu.memory(), &submit);
        assert!(spans.unbounded.is_none() && spans.covers(Span::new(MEMORY_DATA, 8)));
        gpu.wait(gpu.submit(&submit).unwrap(), None).unwrap();
        assert_eq!(gpu.dwords(RESULT), [10, 11, 12, 13, 14, 15]);
        assert_eq!([0, 5].map(|n| gpu.register(COMPUTE_USER_DATA.at(n))), [10, 15]);
    });
}

#[test]
fn the_constant_ram_lasts_from_one_submission_to_the_next() {
    on_ps4(|gpu| {
        let run = |constant: &Stream| {
            let commands = [Commands { draw: Buffer::Host(&[]), constant: Some(Buffer::Host(constant.words())) }];
            gpu.wait(gpu.submit(&Submit::new(Queue::GRAPHICS, &commands)).unwrap(), None)
        };
        gpu.write(MEMORY_DATA, &[4, 5]).unwrap();
        let load = [(LOAD_CONST_RAM::ADDRESS, MEMORY_DATA), (LOAD_CONST_RAM::DWORDS, 2), (LOAD_CONST_RAM::OFFSET, 16)];
        run(gpu.stream().packet(Kind::LOAD_CONST_RAM, &load, &[])).unwrap();
        let dump = |offset| {
            use DUMP_CONST_RAM::*;
            run(gpu.stream().packet(Kind::DUMP_CONST_RAM, &[(OFFSET, offset), (DWORDS, 2), (ADDRESS, RESULT)], &[]))
        };
        assert_eq!((dump(20), gpu.dwords(RESULT)), (Ok(()), [5, 0]));
        assert!(matches!(cause(dump(0xbffc)), Cause::Packet { .. }));
    });
}

#[test]
fn a_gds_offset_is_not_taken_for_an_address() {
    on_ps4(|gpu| {
        gpu.memory().map(Span::new(0, 0x1000)).unwrap();
        let mut stream = gpu.stream();
        use DMA_DATA::*;
        let fill = [(SRC_SEL, 2), (DST_SEL, 1), (ADDRESSING, 10), (SOURCE, 7), (DESTINATION, 0x10), (BYTES, 8)];
        stream.packet(Kind::DMA_DATA, &fill, &[]);
        stream.packet(Kind::DMA_DATA, &[(SRC_SEL, 1), (SOURCE, 0x14), (DESTINATION, RESULT), (BYTES, 8)], &[]);
        let copy = [
            (EVENT_WRITE_EOS::COMMAND, 1),
            (EVENT_WRITE_EOS::ADDRESS, RESULT + 8),
            (EVENT_WRITE_EOS::DATA, 2 << 16 | 3),
        ];
        gpu.run(stream.packet(Kind::EVENT_WRITE_EOS, &copy, &[])).unwrap();
        assert_eq!((gpu.dwords(RESULT), gpu.dwords(0x10)), ([7, 0, 0, 7], [0, 0]));
    });
}

#[test]
fn a_ps4_flips_at_its_marker_and_flips_keep_their_order() {
    on_ps4(|gpu| {
        let flips = [0, 1].map(|buffer| Flip {
            buffer,
            label: Some((LABEL + 8 * u64::from(buffer)).into()),
            ..Flip::default()
        });
        let mut marked = gpu.stream();
        marked.wait(MEMORY_DATA, Compare::Equal, 1);
        marked.packet(Kind::NOP, &[(NOP::MARKER, 0x6875_0781), (NOP::ADDRESS, RESULT), (NOP::DATA, 9)], &[0; 59]);
        gpu.submit(&Submit {
            flip: Some(flips[0]),
            ..Submit::new(Queue::GRAPHICS, &[Buffer::Host(marked.words()).into()])
        })
        .unwrap();
        gpu.submit(&Submit { flip: Some(flips[1]), ..Submit::new(Queue::GRAPHICS, &[]) }).unwrap();
        gpu.settle().unwrap();
        assert_eq!((gpu.signals(), gpu.dwords(LABEL)), (vec![], [0; 4]));

        gpu.write(MEMORY_DATA, &[1]).unwrap();
        gpu.wait_idle(None).unwrap();
        let interrupt = Event::Interrupt(Queue::GRAPHICS, Interrupt { id: 0x40, context_id: 0, value: 9 });
        assert_eq!(gpu.signals(), [Event::Flip(flips[0]), interrupt, Event::Flip(flips[1])]);
        assert_eq!((gpu.dwords(LABEL), gpu.dwords(RESULT)), ([1, 0, 1, 0], [9]));
    });
}

#[test]
fn a_ps5_flip_waits_for_its_label_and_brings_its_buffer_and_argument() {
    on_ps5(|gpu| {
        gpu.write(LABEL, &[0, 1]).unwrap();
        let mut stream = gpu.stream();
        stream.raw(&[0xc007_9300, 0x0600_0113, LABEL as u32, 0, 0, 0, u32::MAX, u32::MAX, 0x40]);
        stream.raw(&[0xc002_7904, 0x342, 0xc701_0101 + 8 * 3, 0]);
        stream.raw(&[0xc004_3704, 0x0601_0000, 0xc343, 0, 5, 6]);
        stream.raw(&[0xc006_4900, 0x0620_0504, 0x4201_0000, LABEL as u32, 0, 1, 0, 0x0800_0101]);
        let id = gpu.submit_stream(&stream).unwrap();
        assert_eq!(gpu.settle().unwrap().len(), 1, "the label's high half counts");
        gpu.write(LABEL, &[0, 0]).unwrap();
        gpu.wait(id, None).unwrap();
        let flip = Flip { port: 0, buffer: 3, mode: 1, argument: 6 << 32 | 5, label: Some(LABEL.into()) };
        let interrupt = Interrupt { id: 0x40, context_id: 0x0800_0101, value: 1 };
        assert_eq!(gpu.signals(), [Event::Flip(flip), Event::Interrupt(Queue::GRAPHICS, interrupt)]);
        assert_eq!(gpu.dwords(LABEL), [1, 0]);
    });
}

#[test]
fn a_register_list_skips_unused_entries_and_faults_with_the_words_of_an_unknown_one() {
    use LOAD_CONTEXT_REG_INDEX::*;
    on_ps5(|gpu| {
        let list = |count| {
            gpu.run(gpu.stream().packet(
                Kind::LOAD_CONTEXT_REG_INDEX,
                &[(ADDRESS, MEMORY_DATA), (LIST, 1), (COUNT, count)],
                &[],
            ))
        };
        gpu.write(MEMORY_DATA, &[u32::MAX, 1, 0, 2, 0x1000_000b, 3, 0x5555, 4]).unwrap();
        list(3).unwrap();
        assert_eq!([Register::new(0xa000), DB_DEPTH_CLEAR].map(|register| gpu.register(register)), [2, 3]);
        assert_eq!(cause(list(4)).to_string(), "unknown entry in a register list: [00005555, 00000004]");
    });
}

#[test]
fn a_branch_compares_a_qword_and_takes_one_side() {
    use COND_INDIRECT_BUFFER::*;
    on_ps5(|gpu| {
        gpu.write(MEMORY_DATA, &[0, 1]).unwrap();
        let dwords = gpu.put(BUFFER, gpu.stream().write(RESULT, &[1])).into();
        gpu.put(BUFFER + 0x100, gpu.stream().write(RESULT, &[2]));
        for (mode, reference, result) in [(1, 0, 0), (2, 0, 2), (2, 1 << 32, 1)] {
            let test = [(MODE, mode), (FUNCTION, 3), (ADDRESS, MEMORY_DATA), (MASK, u64::MAX), (REFERENCE, reference)];
            let sides = [(THEN, BUFFER), (THEN_DWORDS, dwords), (ELSE, BUFFER + 0x100), (ELSE_DWORDS, dwords)];
            gpu.run(gpu.stream().packet(Kind::COND_INDIRECT_BUFFER, &[&test[..], &sides].concat(), &[])).unwrap();
            assert_eq!(gpu.dwords(RESULT), [result]);
        }
    });
}

#[test]
fn the_end_of_a_frame_brings_the_consoles_defaults_back() {
    for generation in [Generation::Gfx7, Generation::Ps5] {
        in_each_mode(generation, |gpu| {
            gpu.submit_stream(gpu.stream().set(PA_CL_VTE_CNTL, &[0]).set(COMPUTE_USER_DATA, &[1])).unwrap();
            gpu.end_frame().unwrap();
            assert_eq!([PA_CL_VTE_CNTL, COMPUTE_USER_DATA].map(|register| gpu.register(register)), [0x43f, 0]);
        });
    }
}
