//! Barriers: where they are, where they are not, and what notices a missing one.

use cp::packet::Stream;

use super::machine::Program::{Chase, Increment};
use super::machine::{DATA, Machine, cell};

fn increments(machine: &Machine, steps: impl IntoIterator<Item = (u64, u64)>) -> Stream {
    let mut stream = machine.stream();
    for (from, to) in steps {
        Increment.bind(&mut stream, cell(from), cell(to)).dispatch([1; 3]);
    }
    stream
}

#[test]
fn only_work_that_conflicts_is_ordered() {
    let machine = Machine::new();
    let barriers_of = |steps: &[(u64, u64)]| {
        let before = machine.backend.statistics().barriers;
        machine.run(&increments(&machine, steps.iter().copied())).unwrap();
        machine.backend.statistics().barriers - before
    };
    barriers_of(&[(0, 1)]);
    assert_eq!(barriers_of(&[(0, 1), (0, 2), (0, 3), (4, 4)]), 0, "neighbouring writes, and shared reads");
    assert_eq!(barriers_of(&[(0, 1), (1, 2)]), 1, "a read after a write");
    assert_eq!(barriers_of(&[(0, 1), (2, 0)]), 1, "a write after a read");
    assert_eq!(barriers_of(&[(0, 1), (2, 1)]), 1, "a write after a write");
    assert_eq!(barriers_of(&[(0, 1), (0, 2), (1, 3), (2, 4)]), 1, "one barrier serves two chains");
}

#[test]
fn with_the_barriers_removed_the_checker_fails_each_kind_of_hazard() {
    let machine = Machine::with(|options| options.omit_barriers = true);
    let unrelated = increments(&machine, [(0, 1), (0, 2)]);
    let fault = machine.run(&unrelated).unwrap_err().to_string();
    assert!(fault.contains("no barrier orders"), "the first use follows an upload: {fault}");
    machine.run(&unrelated).unwrap();
    for (second, words) in
        [((1, 2), ["a read", "write"]), ((2, 0), ["a write", "read"]), ((2, 1), ["a write", "write"])]
    {
        let fault = machine.run(&increments(&machine, [(0, 1), second])).unwrap_err().to_string();
        assert!(fault.contains(&format!("no barrier orders {}", words[0])) && fault.ends_with(words[1]), "{fault}");
    }
}

#[test]
fn descriptors_pointers_copies_and_the_cpu_all_see_each_other_in_order() {
    const CELLS: u64 = 6;
    // The cells lie on pages of their own, so that unbounded stores mark some pages and not others.
    let spread = |index: u64| cell(index * 1024);
    let machine = Machine::new();
    let pointers: Vec<_> =
        (0..CELLS).map(|index| machine.pointer(DATA + 0x8_0000 + 8 * index, spread(index))).collect();
    let mut random = fastrand::Rng::with_seed(11);
    let mut model = [0u32; CELLS as usize];
    for round in 0..30 {
        let mut stream = machine.stream();
        for _ in 0..random.u32(1..12) {
            let (from, to) = (random.u64(0..CELLS), random.u64(0..CELLS));
            let (source, target, old) = (spread(from), spread(to), model[from as usize]);
            let fresh = random.u32(..1000);
            let (_, new) = match random.u8(0..6) {
                0 | 1 => (Increment.bind(&mut stream, source, target).dispatch([1; 3]), old + 1),
                2 => {
                    (Chase.bind(&mut stream, pointers[from as usize], pointers[to as usize]).dispatch([1; 3]), old + 1)
                }
                3 => (stream.copy(target.start.get(), source.start.get(), 4), old),
                4 => (stream.fill(target.start.get(), fresh, 4), fresh),
                _ => (stream.write(target.start.get(), &[fresh]), fresh),
            };
            model[to as usize] = new;
        }
        machine.run(&stream).unwrap();
        let checked = random.u64(0..CELLS);
        assert_eq!(machine.value(spread(checked)), model[checked as usize], "round {round}");
    }
    assert_eq!((0..CELLS).map(|index| machine.value(spread(index))).collect::<Vec<_>>(), model);
}

#[test]
#[ignore = "only a GPU that overlaps work shows it; lavapipe does not"]
fn with_the_barriers_removed_a_real_gpu_gives_wrong_results() {
    const STEPS: u64 = 1000;
    let end_of_chain = |omit_barriers| {
        let machine = Machine::with(|options| (options.omit_barriers, options.check_ordering) = (omit_barriers, false));
        machine.run(&increments(&machine, (0..STEPS).map(|step| (step, step + 1)))).unwrap();
        u64::from(machine.value(cell(STEPS)))
    };
    let (ordered, unordered) = (end_of_chain(false), end_of_chain(true));
    println!("a chain of {STEPS} increments gives {ordered} with barriers and {unordered} without");
    assert!(ordered == STEPS && unordered < STEPS);
}
