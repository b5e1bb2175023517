//! The device's copies of guest memory, through copies and fills alone.

use std::sync::Arc;

use cp::memory::{Memory, PAGE, Span};
use cp::{Arenas, Backend, Batch, Cause, Operation};
use host::{Error, HostBackend, HostDevice, HostOptions};

struct Bench {
    memory: Arc<Memory>,
    device: HostDevice,
    backend: HostBackend,
}

impl Bench {
    fn new() -> Self {
        Self::with_budget(u64::MAX)
    }

    fn with_budget(buffer_budget: u64) -> Self {
        let memory = Arc::new(Memory::new());
        let mut options = HostOptions::default();
        (options.cache_folder, options.check_ordering, options.buffer_budget) = (None, true, buffer_budget);
        let device = HostDevice::open(None).unwrap();
        let backend = HostBackend::new(device.clone(), memory.clone(), &options).unwrap();
        Self { memory, device, backend }
    }

    fn try_run(&mut self, operation: Operation) -> Result<(), Cause> {
        let batch = Batch { operations: &[operation], arenas: &Arenas::default(), first: 0 };
        self.backend.run(&batch).map_err(|failed| failed.cause)
    }

    fn run(&mut self, operation: Operation) {
        self.try_run(operation).unwrap();
    }

    fn finish(&mut self) {
        self.backend.flush().unwrap().into_iter().for_each(|fence| fence.wait().unwrap());
    }

    fn read(&self, span: Span) -> Vec<u8> {
        let mut bytes = vec![0; span.len() as usize];
        self.memory.read(span.start, &mut bytes).unwrap();
        bytes
    }
}

#[test]
fn an_adapter_that_is_not_there_is_refused_with_the_names_of_those_that_are() {
    let Err(Error::NoSuchAdapter { found, .. }) = HostDevice::open(Some("no such adapter")) else { panic!() };
    assert_eq!(found, host::adapters().into_iter().map(|adapter| adapter.name).collect::<Vec<_>>());
    assert_eq!(HostDevice::open(Some(&found[0].to_uppercase())).unwrap().info().name, found[0]);
}

#[test]
fn copies_fills_writes_and_mappings_in_any_order_give_the_serial_result() {
    const PAGES: u64 = 12;
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bench = Bench::new();
        // `None` is a hole, which reads zero and drops writes.
        let mut model = vec![None::<u8>; (PAGES * PAGE) as usize];
        for step in 0..400 {
            let len = if random.bool() { random.u64(1..40) } else { random.u64(1..3 * PAGE) };
            let mut somewhere = || Span::new(random.u64(0..=PAGES * PAGE - len), len);
            let (to, from) = (somewhere(), somewhere());
            let range = |span: Span| span.offsets_from(0.into());
            let mapped = model[range(to)].iter().all(Option::is_some);
            let written: Vec<u8> = match random.u8(0..16) {
                0..=2 => {
                    bench.memory.map(to.aligned(PAGE)).unwrap();
                    model[range(to.aligned(PAGE))].fill(Some(0));
                    continue;
                }
                3 => {
                    bench.memory.unmap(to);
                    model[range(to.aligned(PAGE))].fill(None);
                    continue;
                }
                4 => {
                    bench.backend.flush().unwrap();
                    continue;
                }
                5..=6 if mapped => {
                    let expected: Vec<u8> = model[range(to)].iter().flatten().copied().collect();
                    assert!(bench.read(to) == expected, "seed {seed}, step {step}");
                    continue;
                }
                7..=8 if mapped => {
                    let bytes: Vec<u8> = (0..len).map(|_| random.u8(..)).collect();
                    bench.memory.write(to.start, &bytes).unwrap();
                    bytes
                }
                9..=11 => {
                    let value = random.u32(..);
                    bench.run(Operation::Fill { to, value });
                    value.to_le_bytes().into_iter().cycle().take(len as usize).collect()
                }
                _ => {
                    bench.run(Operation::Copy { to, from: from.start });
                    model[range(from)].iter().map(|byte| byte.unwrap_or(0)).collect()
                }
            };
            model[range(to)].iter_mut().zip(written).for_each(|(old, new)| *old = old.and(Some(new)));
        }
        bench.finish();
    }
}

#[test]
fn a_heap_of_sixteen_gibibytes_works_with_a_buffer_across_every_seam() {
    const STEP: u64 = 16 << 20;
    let mut bench = Bench::new();
    bench.memory.map(Span::new(0, 16 << 30)).unwrap();
    let seams = || (1..24).chain([1023]).map(|seam| (Span::new(seam * STEP - 8, 16), seam as u8));
    for (to, byte) in seams() {
        bench.run(Operation::Fill { to, value: u32::from_le_bytes([byte; 4]) });
    }
    for (span, byte) in seams() {
        assert_eq!(bench.read(span), [byte; 16]);
    }
}

#[test]
fn a_span_larger_than_the_transfer_buffer_goes_up_and_comes_back() {
    let mut bench = Bench::new();
    let (from, to) = (Span::new(1 << 30, 20 << 20), Span::new(2 << 30, 20 << 20));
    [from, to].into_iter().for_each(|span| bench.memory.map(span).unwrap());
    let bytes = (0..=250).collect::<Vec<u8>>().repeat(from.len() as usize / 251);
    bench.memory.write(from.start, &bytes).unwrap();
    bench.run(Operation::Copy { to, from: from.start });
    assert!(bench.read(to)[..bytes.len()] == bytes);
}

#[test]
fn aliases_agree_even_for_spans_that_are_only_partly_aliased() {
    // Pages 4 and 5 are pages 1 and 2 again.
    let storage =
        |address: u64| (if (4..6).contains(&(address / PAGE)) { address - 3 * PAGE } else { address }) as usize;
    let mut bench = Bench::new();
    bench.memory.map(Span::new(0, 7 * PAGE)).unwrap();
    bench.memory.map_alias(Span::new(4 * PAGE, 2 * PAGE), PAGE.into()).unwrap();
    let mut model = vec![0u8; 7 * PAGE as usize];
    let mut random = fastrand::Rng::with_seed(5);
    for step in 0..300 {
        let mut near_a_seam = || Span::new(random.u64(1..7) * PAGE - random.u64(0..24), 16);
        let (to, from) = (near_a_seam(), near_a_seam());
        let places = |span: Span| (span.start.get()..span.end.get()).map(storage);
        let mut bytes: Vec<u8> = places(from).map(|place| model[place]).collect();
        match random.u8(0..6) {
            0 => {
                assert_eq!(bench.read(from), bytes, "step {step}");
                continue;
            }
            1 => bench.memory.write(to.start, &bytes).unwrap(),
            2 | 3 => bench.run(Operation::Copy { to, from: from.start }),
            _ => {
                bytes.fill(step as u8);
                bench.run(Operation::Fill { to, value: u32::from_le_bytes([step as u8; 4]) });
            }
        }
        places(to).zip(bytes).for_each(|(place, byte)| model[place] = byte);
    }
}

#[test]
fn threads_fetch_and_write_their_own_bytes_of_a_page_while_the_device_fills_the_rest() {
    let mut bench = Bench::new();
    bench.memory.map(Span::new(0, PAGE)).unwrap();
    let memory = bench.memory.clone();
    std::thread::scope(|scope| {
        for own in [64, 68, 72].map(Into::into) {
            let memory = &memory;
            scope.spawn(move || {
                let mut seen = 0;
                for count in 0..200u32 {
                    memory.write(own, &count.to_le_bytes()).unwrap();
                    let filled: u32 = memory.read_value(0.into()).unwrap();
                    assert!(std::mem::replace(&mut seen, filled) <= filled);
                    assert_eq!(memory.read_value(own), Ok(count));
                }
            });
        }
        (1..=500).for_each(|value| bench.run(Operation::Fill { to: Span::new(0, 64), value }));
    });
    assert_eq!(memory.read_value(60.into()), Ok([500u32, 199, 199, 199]));
}

#[test]
fn only_what_is_used_takes_device_memory_and_only_what_was_dirtied_is_uploaded_again() {
    let mut bench = Bench::new();
    bench.memory.map(Span::new(0, 16 << 30)).unwrap();
    let (from, to) = (Span::new(1 << 30, 4 << 20), Span::new(2 << 30, 4 << 20));
    bench.memory.write(from.start, &vec![1; from.len() as usize]).unwrap();
    bench.run(Operation::Copy { to, from: from.start });
    let before = bench.backend.statistics();
    assert!(before.device_bytes <= 64 << 20, "{before:?}");
    (0..10).for_each(|page| bench.memory.write(from.start + 100 * page * PAGE, &[2; 100]).unwrap());
    bench.run(Operation::Copy { to, from: from.start });
    assert_eq!(bench.backend.statistics().uploaded_bytes - before.uploaded_bytes, 1000);
    assert_eq!(bench.read((to.start + (900 * PAGE + 99)).span(2)), [2, 1]);
}

/// `DOORBELL_ROUNDS=200` gives the long form, of 100,000 submissions.
#[test]
fn device_memory_stays_flat_while_memory_is_mapped_and_unmapped() {
    const MAPPING: u64 = 256 << 10;
    let rounds: u64 = std::env::var("DOORBELL_ROUNDS").map_or(4, |rounds| rounds.parse().expect("a number of rounds"));
    let mut bench = Bench::new();
    for step in 0..rounds * 500 {
        let span = Span::new(step * MAPPING, MAPPING);
        bench.memory.map(span).unwrap();
        bench.memory.write(span.start, &step.to_le_bytes()).unwrap();
        bench.run(Operation::Copy { to: (span.start + 8).span(8), from: span.start });
        bench.backend.flush().unwrap();
        if step % 100 == 0 {
            assert_eq!(bench.memory.read_value(span.start), Ok([step; 2]));
            assert!(bench.backend.statistics().device_bytes <= 64 << 20, "step {step}");
        }
        bench.memory.unmap(span);
    }
}

#[test]
fn an_operation_that_exhausts_the_device_is_an_error_and_loses_nothing() {
    let mut bench = Bench::new();
    let huge = Span::new(0, 250 << 30);
    bench.memory.map(huge).unwrap();
    bench.memory.write(4.into(), &[3; 4]).unwrap();
    bench.run(Operation::Fill { to: Span::new(0, 4), value: 0x0707_0707 });
    let cause = bench.try_run(Operation::Fill { to: huge, value: 1 }).unwrap_err();
    assert_eq!(cause.to_string(), Error::OutOfMemory.to_string());
    assert_eq!(bench.read(Span::new(3, 6)), [7, 3, 3, 3, 3, 0]);
}

#[test]
fn a_lost_device_is_an_error_and_what_was_fetched_stays() {
    let mut bench = Bench::new();
    bench.memory.map(Span::new(0, 1 << 20)).unwrap();
    let (kept, lost) = (Span::new(0, 4), Span::new(1 << 19, 4));
    bench.run(Operation::Fill { to: kept, value: 0x0101_0101 });
    assert_eq!(bench.read(kept), [1; 4]);
    bench.run(Operation::Fill { to: lost, value: 2 });
    bench.device.mark_lost();
    assert!(bench.device.is_lost());
    let message = Error::DeviceLost.to_string();
    assert_eq!(bench.backend.flush().err().map(|cause| cause.to_string()), Some(message.clone()));
    assert!(bench.memory.read_value::<u32>(lost.start).unwrap_err().to_string().contains(&message));
    assert_eq!(bench.read(kept), [1; 4]);

    // A device that is given up serves again while another is open, unless it is lost.
    let _other = Bench::new();
    drop(bench);
    let mut next = Bench::new();
    next.memory.map(Span::new(0, 1 << 20)).unwrap();
    next.run(Operation::Fill { to: kept, value: 0x0303_0303 });
    assert_eq!(next.read(kept), [3; 4]);
}

#[test]
fn more_memory_than_the_budget_is_used_in_turn_and_loses_nothing() {
    const MAPPING: u64 = 8 << 20;
    let mut bench = Bench::with_budget(3 * MAPPING);
    let cell = |index: u64| Span::new(2 * index * MAPPING, 8);
    (0..=20).for_each(|index| bench.memory.map(cell(index).start.span(MAPPING)).unwrap());
    bench.run(Operation::Fill { to: cell(0), value: 0x0505_0505 });
    for index in 0..20 {
        bench.run(Operation::Copy { to: cell(index + 1), from: cell(index).start });
        assert!(bench.backend.statistics().device_bytes <= 80 << 20);
    }
    (0..=20).for_each(|index| assert_eq!(bench.read(cell(index)), [5; 8]));
}
