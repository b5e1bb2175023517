use super::*;
use cp::packet::{DISPATCH_DIRECT, Kind, Stream};
use cp::registers::{COMPUTE_DISPATCH_INITIATOR, COMPUTE_START_X};
use cp::{Buffer, Override, Queue, Submit, Unbounded, Writer};
use shader_translate::Code;

const CODE: u64 = 0x10_0000;
const TABLE: u64 = 0x10_1000;
const INPUT: u64 = 0x10_2000;
const OUTPUT: u64 = 0x10_3000;
const PACKETS: u64 = 0x10_4000;
const ADD: &str = "v_add_nc_u32 v1, s2, v1";
const SUBTRACT: &str = "v_sub_nc_u32 v1, v1, s2";

/// A rig whose program adds, and a stream that has bound it with the constant 1.
fn adding(mode: PrepareMode) -> (Rig, Stream) {
    let rig = rig(mode);
    rig.write(CODE, &map_program(ADD)).unwrap();
    rig.write(TABLE, [buffer(INPUT, 0x100), buffer(OUTPUT, 0x100)].as_flattened()).unwrap();
    rig.write(INPUT, &[10; 64]).unwrap();
    let stream = rig.stream().compute_program(CODE, [4, 1, 1], &[TABLE as u32, 0, 1]).clone();
    (rig, stream)
}

/// The first dword of each of the first four groups.
fn groups(rig: &Rig) -> [u32; 4] {
    [0, 16, 32, 48].map(|offset| rig.read::<1>(OUTPUT + offset).unwrap()[0])
}

#[test]
fn a_dispatch_is_bounded_by_its_ids_more_tightly_than_by_its_descriptor() {
    let (rig, mut stream) = adding(PrepareMode::Guest);
    let spans = rig.spans(stream.dispatch([3, 1, 1]));
    assert!(spans.covers(Span::new(OUTPUT, 48)) && spans.disjoint_from(Span::new(OUTPUT + 48, 0x100)));
    assert!(spans.disjoint_from(Span::new(INPUT, 0x100)));
    assert!(spans.spans.iter().all(|written| written.writer == Writer::Buffer && !written.is_exact()));
}

#[test]
fn a_store_through_a_pointer_that_each_lane_loads_is_unbounded() {
    let (rig, mut stream) = adding(PrepareMode::Guest);
    let chase = "global_load_dwordx2 v[2:3], v0, s[0:1]\n global_store_dword v[2:3], v0, off\n s_endpgm";
    rig.write(CODE, &llvm_mc::GFX10_3.assemble(chase)).unwrap();
    assert!(matches!(rig.spans(stream.dispatch([1, 1, 1])).unbounded, Some(Unbounded::Store { .. })));
}

#[test]
fn a_program_that_does_not_decode_is_unbounded_and_then_a_fault() {
    let (rig, mut stream) = adding(PrepareMode::Guest);
    rig.write(CODE, &[u32::MAX; 2]).unwrap();
    assert!(matches!(rig.spans(stream.dispatch([1, 1, 1])).unbounded, Some(Unbounded::Fault { .. })));
    assert!(rig.run(&stream).unwrap_err().to_string().contains("ffffffff"));
}

#[test]
fn dma_can_patch_the_group_counts_of_a_later_dispatch_in_the_same_buffer() {
    for mode in MODES {
        let (rig, mut stream) = adding(mode);
        rig.write(TABLE + 0x100, &[3]).unwrap();
        let dim_x = PACKETS + 4 * (stream.words().len() as u64 + 8);
        rig.write(PACKETS, stream.copy(dim_x, TABLE + 0x100, 4).dispatch([1, 1, 1]).words()).unwrap();
        let commands = [Buffer::guest(PACKETS, stream.words().len() as u32).into()];
        rig.wait(rig.submit(&Submit::new(Queue::GRAPHICS, &commands)).unwrap(), None).unwrap();
        assert_eq!(groups(&rig), [11, 11, 11, 0], "{mode:?}");
    }
}

#[test]
fn an_indirect_grid_is_read_in_queue_order_and_never_conflicts() {
    let (rig, mut stream) = adding(PrepareMode::Guest);
    rig.hold().unwrap();
    rig.submit_stream(rig.stream().fill(PACKETS, 1, 12).fill(PACKETS, 2, 4)).unwrap();
    let id = rig.submit_stream(stream.dispatch_indirect(PACKETS)).unwrap();
    rig.release();
    rig.wait(id, None).unwrap();
    assert_eq!((groups(&rig), rig.statistics().conflicts), ([11, 11, 0, 0], 0));
}

#[test]
fn a_grid_can_start_past_zero_or_be_given_in_threads() {
    use COMPUTE_DISPATCH_INITIATOR::*;
    let run = |start, end, initiator: u32| {
        let (rig, mut stream) = adding(PrepareMode::Guest);
        use DISPATCH_DIRECT::*;
        let fields = [(DIM_X, end), (DIM_Y, 1), (DIM_Z, 1), (INITIATOR, (initiator | COMPUTE_SHADER_EN.mask()).into())];
        rig.run(stream.set(COMPUTE_START_X, &[start]).packet(Kind::DISPATCH_DIRECT, &fields, &[])).unwrap();
        rig.read::<9>(OUTPUT).unwrap()
    };
    assert_eq!(run(1, 2, 0), [0, 0, 0, 0, 11, 11, 11, 11, 0]);
    assert_eq!(run(0, 6, USE_THREAD_DIMENSIONS.mask()), [11, 11, 11, 11, 11, 11, 0, 0, 0]);
}

#[test]
fn code_that_a_stream_rewrites_between_two_dispatches_is_lowered_again() {
    for mode in MODES {
        let (rig, mut stream) = adding(mode);
        rig.run(stream.dispatch([2, 1, 1]).write(CODE, &map_program(SUBTRACT)).dispatch([1, 1, 1])).unwrap();
        assert_eq!(groups(&rig), [9, 11, 0, 0], "{mode:?}");
    }
}

#[test]
fn submit_lowers_a_new_program_within_the_stack_that_it_asks_for() {
    let (rig, mut stream) = adding(PrepareMode::Guest);
    let branches: String =
        (0..200).map(|n| format!("s_cbranch_scc1 skip{n}\n s_add_u32 s2, s2, 0\n skip{n}:\n")).collect();
    rig.write(CODE, &map_program(&format!("s_cmp_eq_u32 s3, 1\n {branches} {ADD}"))).unwrap();
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(cp::limits::SUBMIT_STACK);
        thread.spawn_scoped(scope, || rig.run(stream.dispatch([1, 1, 1])).unwrap()).unwrap();
    });
    assert_eq!((groups(&rig)[0], rig.statistics().prepared_on_cp), (11, 0));
}

#[test]
fn a_discarded_preparation_leaves_no_stale_program_in_the_cache() {
    let (rig, mut stream) = adding(PrepareMode::Guest);
    rig.hold().unwrap();
    rig.submit_stream(rig.stream().write(CODE, &map_program(SUBTRACT))).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| rig.run(stream.dispatch([1, 1, 1])).unwrap());
        while rig.statistics().conflicts == 0 {
            std::thread::yield_now();
        }
        rig.release();
    });
    assert_eq!((groups(&rig), rig.statistics().prepared_on_cp), ([9, 0, 0, 0], 0));
}

#[test]
fn a_program_can_be_skipped_or_replaced_by_its_hash() {
    for mode in MODES {
        let (rig, mut stream) = adding(mode);
        let hash = Code { words: map_program(ADD), ..Code::default() }.hash();
        stream.dispatch([1, 1, 1]);
        for (action, result) in
            [(Some(Override::Skip), 0), (Some(Override::Replace(map_program(SUBTRACT))), 9), (None, 11)]
        {
            rig.override_program(hash, action);
            rig.run(&stream).unwrap();
            assert_eq!((groups(&rig)[0], rig.statistics().skipped), (result, 1), "{mode:?}");
        }
    }
}
