//! Dispatches at the edges of what the host and guest memory hold.

use cp::memory::{PAGE, Span};

use super::machine::Program::{Chase, Increment, Peek, Spin};
use super::machine::{DATA, DATA_BYTES, Machine, cell};

/// More than lavapipe takes on one axis.
const WIDE: u32 = 70_000;

#[test]
fn a_grid_wider_than_the_host_takes_runs_each_workgroup_once_directly_and_indirectly() {
    let machine = Machine::new();
    let (counts, cells) = (DATA + DATA_BYTES - 12, Span::new(DATA, DATA_BYTES / 2));
    machine.write(counts, &[WIDE - 1, 1, 1]).unwrap();
    let mut stream = machine.stream();
    Increment.bind(&mut stream, cells, cells).dispatch([WIDE, 1, 1]);
    Increment.bind(&mut stream, Span::new(counts, 4), Span::new(counts, 4)).dispatch([1; 3]);
    Increment.bind(&mut stream, cells, cells).dispatch_indirect(counts);
    machine.run(&stream).unwrap();
    assert_eq!(machine.backend.statistics().fetches, 0, "the grid is read on the device");
    let found = machine.read::<{ WIDE as usize + 1 }>(DATA).unwrap();
    assert!(found[..WIDE as usize].iter().all(|&count| count == 2) && found[WIDE as usize] == 0);
}

#[test]
fn an_endless_grid_that_the_device_wrote_is_a_fault_and_later_work_runs() {
    let machine = Machine::new();
    let mut stream = machine.stream();
    Increment.bind(stream.fill(DATA + 64, u32::MAX - 1, 12), cell(16), cell(16)).dispatch([1; 3]);
    Increment.bind(&mut stream, cell(0), cell(0)).dispatch_indirect(DATA + 64);
    let fault = machine.run(&stream).unwrap_err().to_string();
    assert!(fault.contains("grid"), "{fault}");
    machine.run(Increment.bind(&mut machine.stream(), cell(0), cell(1)).dispatch([1; 3])).unwrap();
    assert_eq!(machine.read(DATA), Ok([0, 1]));
}

#[test]
fn a_loop_that_never_ends_is_a_fault_and_later_work_runs() {
    let machine = Machine::new();
    let grid = if machine.is_software { [1024, 256, 1] } else { [1; 3] };
    let fault = machine.run(Spin.bind(&mut machine.stream(), cell(0), cell(1)).dispatch(grid)).unwrap_err();
    assert!(fault.to_string().contains("loop"), "{fault}");
    machine.run(Increment.bind(&mut machine.stream(), cell(0), cell(2)).dispatch([1; 3])).unwrap();
    assert_eq!(machine.value(cell(2)), 1);
}

#[test]
fn a_buffer_over_two_mappings_and_a_hole_reads_zero_there_and_drops_writes() {
    let machine = Machine::new();
    let hole = Span::new(DATA + PAGE, PAGE);
    machine.memory().unmap(hole);
    let (holed, copy) = (Span::new(DATA, 3 * PAGE), Span::new(DATA + 16 * PAGE, 3 * PAGE));
    let mut stream = machine.stream();
    Increment.bind(&mut stream, holed, holed).dispatch([3072, 1, 1]);
    Increment.bind(&mut stream, holed, copy).dispatch([3072, 1, 1]);
    machine.run(&stream).unwrap();
    assert_eq!([1023, 1024, 2047, 2048].map(|index| machine.value(cell(16 * 1024 + index))), [2, 1, 1, 2]);
    machine.memory().map(hole).unwrap();
    assert_eq!(machine.value(hole), 0);
}

#[test]
fn a_buffer_that_claims_four_gibibytes_reaches_what_is_mapped() {
    let machine = Machine::new();
    let last = Span::new(DATA + DATA_BYTES - 8, u32::MAX.into());
    machine.run(Increment.bind(&mut machine.stream(), last, last).dispatch([64, 1, 1])).unwrap();
    assert_eq!(machine.read(DATA + DATA_BYTES - 12), Ok([0, 1, 1]));
}

#[test]
fn pointers_follow_memory_as_it_is_mapped_and_unmapped() {
    let machine = Machine::new();
    let far = Span::new(0x7654_3210_0000, PAGE);
    let (from, to) = (machine.pointer(DATA + 64, far), machine.pointer(DATA + 72, cell(0)));
    let chased = || {
        machine.run(Chase.bind(&mut machine.stream(), from, to).dispatch([1; 3])).unwrap();
        machine.value(cell(0))
    };
    for value in [10, 20] {
        assert_eq!(chased(), 1);
        machine.memory().map(far).unwrap();
        machine.write(far.start.get(), &[value]).unwrap();
        assert_eq!(chased(), value + 1);
        machine.memory().unmap(far);
    }
}

#[test]
fn after_unbounded_stores_only_the_pages_that_they_reached_are_fetched() {
    let machine = Machine::new();
    let (from, to) = (machine.pointer(DATA + 64, cell(0)), machine.pointer(DATA + 72, cell(5000)));
    machine.run(Chase.bind(&mut machine.stream(), from, to).dispatch([1; 3])).unwrap();
    assert_eq!(machine.value(cell(0)), 0);
    assert_eq!(machine.memory().claimed(Span::GUEST).as_slice(), [cell(5000).aligned(PAGE)]);
    assert_eq!(machine.value(cell(5000)), 1);
}

#[test]
fn a_warm_start_translates_nothing_and_a_damaged_cache_changes_no_result() {
    let folder = tempfile::tempdir().unwrap();
    let translations = || {
        let machine = Machine::with(|options| options.cache_folder = Some(folder.path().into()));
        machine.run(Increment.bind(&mut machine.stream(), cell(0), cell(1)).dispatch([1; 3])).unwrap();
        assert_eq!(machine.value(cell(1)), 1);
        machine.backend.statistics().translations
    };
    assert_eq!([translations(), translations()], [1, 0]);
    for file in std::fs::read_dir(folder.path().join("compiled")).unwrap() {
        let path = file.unwrap().path();
        let mut bytes = std::fs::read(&path).unwrap();
        bytes.truncate(bytes.len() - 4);
        std::fs::write(path, bytes).unwrap();
    }
    assert_eq!([translations(), translations()], [1, 0]);
}

#[test]
fn one_dispatch_may_use_both_addresses_of_aliased_memory_by_descriptor_or_pointer() {
    const ALIAS: u64 = DATA + (1 << 30);
    let machine = Machine::new();
    machine.memory().map_alias(Span::new(ALIAS, 3 * PAGE), DATA.into()).unwrap();
    let aliased = |index: u64| Span::new(ALIAS + 4 * index, 4);
    let pointers = [(0, cell(1)), (8, aliased(2048))].map(|(slot, to)| machine.pointer(DATA + 0x8_0000 + slot, to));
    let mut stream = machine.stream();
    Increment.bind(&mut stream, cell(0), aliased(0)).dispatch([1; 3]);
    Increment.bind(&mut stream, aliased(0), cell(1)).dispatch([1; 3]);
    Chase.bind(&mut stream, pointers[0], pointers[1]).dispatch([1; 3]);
    machine.run(&stream).unwrap();
    assert_eq!([cell(0), aliased(1), cell(2048), aliased(2048)].map(|span| machine.value(span)), [1, 2, 3, 3]);
}

#[test]
fn each_host_submission_reports_when_it_ran() {
    let (sender, times) = std::sync::mpsc::channel();
    let machine = Machine::with(|options| options.gpu_times = Some(sender));
    let before = std::time::Instant::now();
    machine.run(Increment.bind(&mut machine.stream(), cell(0), cell(1)).dispatch([1; 3])).unwrap();
    let ran: Vec<_> = times.try_iter().collect();
    assert_eq!(ran.len() as u64, machine.backend.statistics().submissions);
    assert!(before <= ran[0].start && ran[0].start <= ran[0].end);
}

#[test]
fn pointers_into_a_vast_mapping_cost_only_the_pages_that_they_reach() {
    const VAST: u64 = 1 << 40;
    let machine = Machine::new();
    machine.memory().map(Span::new(VAST, 250 << 30)).unwrap();
    machine.write(VAST + (100 << 30), &[9]).unwrap();
    for (offset, expected) in [(100 << 30, 9), ((100 << 30) + (1 << 20), 0), (200 << 30, 0)] {
        machine.write(DATA, &[1]).unwrap();
        let from = machine.pointer(DATA + 64, Span::new(VAST + offset, 4));
        machine.run(Peek.bind(&mut machine.stream(), from, cell(0)).dispatch([1; 3])).unwrap();
        assert_eq!(machine.value(cell(0)), expected);
    }
    let pointer = machine.pointer(DATA + 64, Span::new(VAST + (100 << 30), 4));
    machine.run(Chase.bind(&mut machine.stream(), pointer, pointer).dispatch([1; 3])).unwrap();
    assert_eq!(machine.read(VAST + (100 << 30)), Ok([10]));
    assert!(machine.backend.statistics().device_bytes <= 128 << 20);
}
