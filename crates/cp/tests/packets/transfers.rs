//! Packets that set registers and move data.

use super::*;
use cp::Clock;
use cp::packet::*;
use cp::registers::{Bank, COMPUTE_USER_DATA, DB_DEPTH_CLEAR, PA_SC_EDGERULE};

fn atomic(stream: &mut Stream, operation: u64, address: u64, source: u64, compare: u64) {
    use ATOMIC_MEM::*;
    let fields = [(OPERATION, operation), (ADDRESS, address), (SOURCE, source), (COMPARE, compare)];
    stream.packet(Kind::ATOMIC_MEM, &fields, &[]);
}

#[test]
fn a_fill_is_seen_by_a_copy_of_the_same_bytes() {
    on_rdna(|gpu| {
        gpu.run(gpu.stream().fill(DATA, 0x0403_0201, 8).copy(RESULT + 1, DATA + 2, 5).fill(DATA, 0, 8)).unwrap();
        assert_eq!(gpu.dwords(RESULT), [0x0104_0300, 0x0302]);
    });
}

#[test]
fn each_atomic_leaves_what_the_hardware_would() {
    const MINUS_TWO: u32 = -2i32 as u32;
    let cases: [(u64, u32, u32); 16] = [
        (0x07, 9, 9),
        (0x48, 9, 9),
        (0x0f, MINUS_TWO, 4),
        (0x10, 7, u32::MAX),
        (0x11, MINUS_TWO, MINUS_TWO),
        (0x12, MINUS_TWO, 6),
        (0x13, MINUS_TWO, 6),
        (0x14, MINUS_TWO, MINUS_TWO),
        (0x15, 3, 2),
        (0x16, 3, 7),
        (0x17, 3, 5),
        (0x18, 6, 0),
        (0x18, 7, 7),
        (0x19, 4, 4),
        (0x19, 6, 5),
        (0x4f, 1, 7),
    ];
    on_rdna(|gpu| {
        gpu.write(DATA, &[6; 16]).unwrap();
        gpu.write(RESULT, &[u32::MAX, 1, 5]).unwrap();
        let mut stream = gpu.stream();
        for (n, (operation, source, _)) in (0..).zip(cases) {
            atomic(&mut stream, operation, DATA + 4 * n, source.into(), 6);
        }
        atomic(&mut stream, 0x6f, RESULT, 1, 0);
        atomic(&mut stream, 0x48, RESULT + 8, 9, 6);
        gpu.run(&stream).unwrap();
        assert_eq!(gpu.dwords(DATA), cases.map(|(.., result)| result));
        assert_eq!(
            gpu.dwords(RESULT),
            [0, 2, 5],
            "a 64-bit sum carries, and a swap whose comparison fails does nothing"
        );
    });
}

#[test]
fn a_conditional_write_tests_memory_when_it_runs() {
    use COND_WRITE::*;
    on_rdna(|gpu| {
        let mut stream = gpu.stream();
        atomic(&mut stream, 0x4f, LABEL, 0x15, 0);
        for (n, reference) in [(0, 5), (1, 6)] {
            let test = [(FUNCTION, 5), (POLL_MEMORY, 1), (POLL_ADDRESS, LABEL), (REFERENCE, reference), (MASK, 0xf)];
            let write = [(WRITE_SPACE, 1), (WRITE_ADDRESS, RESULT + 4 * n), (COND_WRITE::DATA, 7)];
            stream.packet(Kind::COND_WRITE, &[&test[..], &write].concat(), &[]);
        }
        gpu.run(&stream).unwrap();
        assert_eq!(gpu.dwords(RESULT), [7, 0]);
    });
}

#[test]
fn timestamps_advance_and_the_deterministic_clock_repeats() {
    let stamps = |clock| {
        let gpu = Gpu::new(Generation::Gfx10_3, |setup| setup.settings.clock = clock);
        gpu.run(gpu.stream().timestamp(RESULT).timestamp(RESULT + 8)).unwrap();
        gpu.memory().read_value::<[u64; 2]>(RESULT.into()).unwrap()
    };
    let [first, second] = stamps(Clock::Host);
    assert!(0 < first && first < second);
    assert_eq!(stamps(Clock::Deterministic), [100, 200]);
}

#[test]
fn registers_last_across_submissions_and_each_queue_has_its_own() {
    on_rdna(|gpu| {
        gpu.run(gpu.stream().set(COMPUTE_USER_DATA, &[1, 2])).unwrap();
        gpu.submit_to(COMPUTE, gpu.stream().set(COMPUTE_USER_DATA, &[3, 4])).unwrap();
        gpu.wait_idle(None).unwrap();
        assert_eq!(gpu.register(COMPUTE_USER_DATA.at(1)), 2);
    });
}

#[test]
fn the_context_can_be_cleared_pushed_popped_and_changed_in_part() {
    on_rdna(|gpu| {
        let command =
            |command| gpu.run(gpu.stream().packet(Kind::CLEAR_STATE, &[(CLEAR_STATE::COMMAND, command)], &[]));
        gpu.run(gpu.stream().set(PA_SC_EDGERULE, &[0x1234]).set(COMPUTE_USER_DATA, &[5])).unwrap();
        command(3).unwrap();
        assert_eq!((gpu.register(PA_SC_EDGERULE), gpu.register(COMPUTE_USER_DATA)), (0xaa99_aaaa, 5));
        command(2).unwrap();
        use CONTEXT_REG_RMW::*;
        gpu.run(gpu.stream().packet(
            Kind::CONTEXT_REG_RMW,
            &[(OFFSET, 0x8c), (MASK, 0xf0), (CONTEXT_REG_RMW::DATA, 0xffa)],
            &[],
        ))
        .unwrap();
        assert_eq!(gpu.register(PA_SC_EDGERULE), 0x12f4);
    });
}

#[test]
fn a_load_takes_registers_from_their_own_places_in_an_image_of_the_bank() {
    on_rdna(|gpu| {
        let (Bank::Context, offset) = DB_DEPTH_CLEAR.bank().unwrap() else { panic!("it is a context register") };
        gpu.write(DATA + 4 * u64::from(offset), &[11, 12]).unwrap();
        gpu.run(gpu.stream().raw(&[Header::new(0x61, 4).0, DATA as u32, 0, offset.into(), 2])).unwrap();
        assert_eq!([0, 1].map(|n| gpu.register(DB_DEPTH_CLEAR.at(n))), [11, 12]);
    });
}
