//! Written spans.

use super::*;
use cp::packet::*;
use cp::registers::{COMPUTE_USER_DATA, DB_DEPTH_CLEAR};
use cp::{Compare, Place, Unbounded};

fn gpu() -> Gpu {
    Gpu::new(Generation::Gfx10_3, |_| ())
}

#[test]
fn a_stream_writes_where_its_packets_land() {
    let gpu = gpu();
    gpu.write(LABEL, &[0x0101_0101; 4]).unwrap();
    let mut stream = gpu.stream();
    let mut expected = Vec::new();
    let mut add = |offset: u64, bytes: u64, packet: &dyn Fn(&mut Stream, u64) -> &mut Stream| {
        expected.push((Span::new(DATA + offset, bytes), Place::Host(stream.words().len() as u32)));
        packet(&mut stream, DATA + offset);
    };
    add(0x60, 12, &|stream, to| stream.write(to, &[u32::MAX; 3]));
    add(0x51, 7, &|stream, to| stream.copy(to, LABEL + 2, 7));
    add(0x40, 8, &|stream, to| stream.fill(to, u32::MAX, 8));
    add(0x30, 4, &|stream, to| stream.label(to, u32::MAX));
    add(0x20, 8, &|stream, to| stream.interrupt(to, u64::MAX));
    add(0x10, 8, &|stream, to| {
        use COPY_DATA::*;
        stream.packet(
            Kind::COPY_DATA,
            &[(SRC_SEL, 1), (DST_SEL, 5), (QWORD, 1), (SOURCE, LABEL), (DESTINATION, to)],
            &[],
        )
    });
    add(0, 4, &|stream, to| {
        use ATOMIC_MEM::*;
        stream.packet(Kind::ATOMIC_MEM, &[(OPERATION, 0x50), (ADDRESS, to), (SOURCE, 1)], &[])
    });
    expected.reverse();

    let spans = gpu.spans(&stream);
    assert_eq!(spans.spans.iter().map(|written| (written.span, written.packet)).collect::<Vec<_>>(), expected);
    assert!(spans.spans.iter().all(|written| written.is_exact()) && spans.unbounded.is_none());

    gpu.run(&stream).unwrap();
    for (byte, address) in gpu.memory().read_value::<[u8; 0x80]>(DATA.into()).unwrap().into_iter().zip(DATA..) {
        assert_eq!(byte != 0, spans.covers(Span::new(address, 1)), "{address:#x}");
    }
}

#[test]
fn prefetches_and_empty_transfers_write_nothing() {
    use DMA_DATA::*;
    let gpu = gpu();
    let mut stream = gpu.stream();
    stream.copy(DATA, DATA, 64).copy(UNMAPPED, 0, 0);
    stream.packet(Kind::DMA_DATA, &[(DST_SEL, 2), (SOURCE, DATA), (DESTINATION, LABEL), (BYTES, 64)], &[]);
    stream.packet(Kind::DMA_DATA, &[(ADDRESSING, 10), (SOURCE, DATA), (DESTINATION, 0x3022c), (BYTES, 64)], &[]);
    assert!(gpu.spans(&stream).disjoint_from(Span::EVERYTHING));
}

#[test]
fn a_stream_that_reads_its_own_unknown_result_is_unbounded_and_says_why() {
    let gpu = gpu();
    let spans = gpu.spans(gpu.stream().timestamp(DATA).load(COMPUTE_USER_DATA, 1, DATA + 4));
    assert_eq!(spans.unbounded, Some(Unbounded::OwnWrite { packet: Place::Host(8), read: Span::new(DATA + 4, 4) }));
    assert!(spans.covers(MAPPED) && !spans.disjoint_from(MAPPED));
}

#[test]
fn a_stream_that_tests_its_own_store_fill_or_copy_stays_bounded() {
    let gpu = gpu();
    gpu.write(LABEL, &[1]).unwrap();
    let mut stream = gpu.stream();
    stream.write(DATA, &[1]).fill(DATA + 4, 1, 4).copy(DATA + 8, LABEL, 4).copy(DATA + 12, LABEL + 4, 4);
    for n in 0..4 {
        stream.only_if(DATA + 4 * n, gpu.stream().write(RESULT + 4 * n, &[1]));
    }
    let spans = gpu.spans(&stream);
    assert!(spans.covers(Span::new(RESULT, 12)) && spans.disjoint_from(Span::new(RESULT + 12, 4)));
}

#[test]
fn a_constant_that_is_still_queued_is_loaded_without_waiting_for_it() {
    let gpu = gpu();
    gpu.hold().unwrap();
    gpu.submit_stream(gpu.stream().write(DATA, &[0x3f80_0000])).unwrap();
    gpu.submit_stream(gpu.stream().load(DB_DEPTH_CLEAR, 1, DATA)).unwrap();
    gpu.release();
    assert_eq!(gpu.register(DB_DEPTH_CLEAR), 0x3f80_0000);
    assert_eq!((gpu.statistics().conflicts, gpu.statistics().prepared_on_cp), (0, 0));
}

#[test]
fn a_label_beside_what_is_read_and_data_that_is_only_copied_do_not_conflict() {
    let gpu = gpu();
    gpu.hold().unwrap();
    gpu.submit_stream(gpu.stream().fill(DATA + 3, 1, 1).fill(DATA + 8, 1, 4)).unwrap();
    let mut second = gpu.stream();
    second.load(COMPUTE_USER_DATA, 1, DATA + 4).copy(RESULT, DATA, 12).wait(DATA + 8, Compare::Equal, 1);
    let second = gpu.submit_stream(&second).unwrap();
    gpu.release();
    gpu.wait(second, None).unwrap();
    assert_eq!((gpu.dwords(RESULT), gpu.statistics().conflicts), ([1 << 24, 0, 1], 0));
}
