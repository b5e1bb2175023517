use crate::kit::*;
use doorbell::{Access, BackendChoice, Compare, Error, Gpu, Protection, Queue, Span};
use std::ptr::NonNull;
use std::time::{Duration, Instant};

const LABELS: u64 = DATA + 0x8000;

fn each_kind_and_backend(test: impl Fn(&Gpu, &Native)) {
    for (kind, backend) in Kind::ALL.into_iter().flat_map(|kind| backends().map(|backend| (kind, backend))) {
        println!("{kind:?} on {backend:?}");
        let memory = Native::new(kind, DATA, 0x1_0000);
        let gpu = gpu(backend);
        memory.map(&gpu);
        test(&gpu, &memory);
    }
}

#[test]
fn a_guest_that_sees_a_label_reads_the_results_and_can_feed_them_in_again() {
    each_kind_and_backend(|gpu, memory| {
        for frame in 1..=4 {
            memory.store(gpu, DATA + 8, memory.load(DATA + 8) * 10);
            submit(gpu, Queue::GRAPHICS, increment(&mut stream(), DATA, 64).label(LABELS, frame));
            memory.poll(LABELS, frame);
        }
        assert_eq!([memory.load(DATA), memory.load(DATA + 8)], [4, 1111]);
    });
}

#[test]
fn a_plain_store_releases_a_wait_and_the_work_sees_what_was_stored_before_it() {
    each_kind_and_backend(|gpu, memory| {
        run(gpu, increment(&mut stream(), DATA, 64));
        let id = submit(gpu, Queue::Compute(0), increment(stream().wait(LABELS, Compare::Equal, 1), DATA, 64));
        assert_eq!(gpu.settle().unwrap()[0].submission, id);
        memory.store(gpu, DATA, 41);
        memory.word(LABELS).store(1, std::sync::atomic::Ordering::Release);
        gpu.wait(id).unwrap();
        assert_eq!([memory.load(DATA), memory.load(DATA + 4)], [42, 2]);
    });
}

/// `DOORBELL_STRESS_SECONDS=60` gives the long form.
#[test]
fn eight_threads_that_share_pages_with_the_gpu_lose_no_byte() {
    let seconds = std::env::var("DOORBELL_STRESS_SECONDS").map_or(1, |seconds| seconds.parse().unwrap());
    each_kind_and_backend(|gpu, memory| {
        let end = Instant::now() + Duration::from_secs(seconds);
        let guest = |thread: u64| {
            // All of them use one page: the GPU's dwords, the CPU's and the label lie side by side.
            let [theirs, ours, label] = [0, 256, 260].map(|offset| DATA + 512 * thread + offset);
            let mut rounds = 0;
            while rounds < 3 || Instant::now() < end {
                submit(
                    gpu,
                    Queue::Compute(thread as u32),
                    increment(&mut stream(), theirs, 64).label(label, rounds + 1),
                );
                assert_eq!(memory.load(ours), rounds);
                rounds += 1;
                memory.store(gpu, ours, rounds);
                memory.poll(label, rounds);
                assert_eq!([memory.load(theirs), memory.load(theirs + 252)], [2 * rounds - 1, rounds]);
                memory.store(gpu, theirs, 2 * rounds);
            }
        };
        std::thread::scope(|scope| (0..8).for_each(|thread| drop(scope.spawn(move || guest(thread)))));
    });
}

#[test]
fn aliases_show_each_others_writes() {
    const ALIAS: u64 = 0x40_0000;
    for kind in Kind::ALL {
        let first = Native::new(kind, DATA, 0x4000);
        let second = first.alias(ALIAS);
        let gpu = gpu(BackendChoice::Adapter(None));
        first.map(&gpu);
        second.map(&gpu);
        run(&gpu, increment(increment(&mut stream(), DATA, 64), ALIAS, 64));
        assert_eq!([second.load(ALIAS), first.load(DATA)], [2, 2], "{kind:?}");
        second.store(&gpu, ALIAS, 10);
        run(&gpu, increment(&mut stream(), DATA, 64));
        assert_eq!([second.load(ALIAS), second.load(ALIAS + 4)], [11, 3], "{kind:?}");
    }
}

#[test]
fn unmapping_leaves_the_results_so_far_and_lets_no_late_write_through() {
    each_kind_and_backend(|gpu, memory| {
        let mut packets = stream();
        increment(increment(&mut packets, DATA, 2048).wait(LABELS, Compare::Equal, 1), DATA, 2048);
        let id = submit(gpu, Queue::GRAPHICS, &packets);
        gpu.settle().unwrap();
        gpu.unmap(Span::new(DATA + 0x1000, 0x1000));
        memory.store(gpu, LABELS, 1);
        gpu.wait(id).unwrap();
        assert_eq!([memory.load(DATA), memory.load(DATA + 0x1000)], [2, 1]);
    });
}

#[test]
fn a_write_that_cannot_fault_is_seen_once_it_is_reported() {
    let memory = Native::new(Kind::Trapped, DATA, 0x4000);
    let unwatched = memory.alias(DATA);
    let gpu = gpu(BackendChoice::Adapter(None));
    memory.map(&gpu);
    run(&gpu, increment(&mut stream(), DATA, 64));
    gpu.fetch(Span::new(DATA, 4)).unwrap();
    unwatched.store(&gpu, DATA, unwatched.load(DATA) + 5);
    gpu.report_write(Span::new(DATA, 4));
    run(&gpu, increment(&mut stream(), DATA, 64));
    assert_eq!([memory.load(DATA), memory.load(DATA + 4)], [7, 2]);
}

#[test]
fn a_fault_that_the_guests_own_protection_forbids_is_not_doorbells() {
    let memory = Native::new(Kind::Trapped, DATA, 0x4000);
    let gpu = gpu(BackendChoice::Adapter(None));
    memory.map(&gpu);
    run(&gpu, increment(&mut stream(), DATA, 64));
    gpu.set_guest_protection(Span::new(DATA, 0x1000), Protection::Read);
    let host = memory.word(DATA).as_ptr().cast();
    assert!(!gpu.handle_fault(host, Access::Write));
    assert!(!gpu.handle_fault(&0, Access::Read));
    assert!(gpu.handle_fault(host, Access::Read));
    assert_eq!(memory.load(DATA), 1);
}

#[test]
fn two_gpus_with_memory_at_one_address_do_not_disturb_each_other() {
    let memories = [Kind::Trapped; 2].map(|kind| Native::new(kind, DATA, 0x4000));
    let guest = |memory: &Native, dwords: u32| {
        let gpu = gpu(BackendChoice::Adapter(None));
        memory.map(&gpu);
        for round in 1..=10 {
            run(&gpu, increment(&mut stream(), DATA, dwords));
            assert_eq!([memory.load(DATA), memory.load(DATA + 4)], [round, round * (dwords - 1)]);
        }
    };
    std::thread::scope(|scope| {
        memories.iter().zip(1..).for_each(|(memory, dwords)| drop(scope.spawn(move || guest(memory, dwords))))
    });
}

#[test]
fn memory_that_is_not_whole_pages_is_refused_and_changes_nothing() {
    let gpu = gpu(BackendChoice::Cpu);
    let crooked = NonNull::slice_from_raw_parts(NonNull::<u8>::dangling(), 0x1000);
    // SAFETY: it is refused before it is used.
    assert!(matches!(unsafe { gpu.map_reported(CODE, crooked) }, Err(Error::NotHostPages { .. })));
    assert!(gpu.map(Span::new(CODE + 4, 0x1000)).is_err());
    assert_eq!(gpu.read_value::<u32>(CODE).unwrap(), INCREMENT[0]);
}

/// A software adapter leaves so long a program, whose lanes talk to each other, to the interpreter.
#[test]
fn the_device_sees_the_results_of_an_interpreted_program() {
    // v0 *= 4; v2 = 42; 120 times v2 += [v0 + 16 n]; then [v0 + 0x1000] = lane 5's v2.
    let mut heavy = vec![0x3400_0082u32, 0x7e04_02aa];
    (0..120).for_each(|n| heavy.extend([0xe030_1000 | n << 4, 0x8000_0100, 0xbf8c_0000, 0x4a04_0501]));
    heavy.extend([0xd760_000c, 0x0001_0b02, 0x7e02_020c, 0xe070_1000, 0x8001_0100, 0xbf81_0000]);
    const RESULT: u64 = DATA + 0x1000;
    for (kind, captures) in Ram::KINDS.into_iter().flat_map(|kind| [(kind, false), (kind, true)]) {
        let (memory, file) = (Ram::new(kind, DATA, 0x2000), tempfile::NamedTempFile::new().unwrap());
        let gpu = gpu(BackendChoice::Adapter(None));
        memory.map(&gpu);
        gpu.write(CODE + 0x1000, bytemuck::cast_slice(&heavy)).unwrap();
        if captures {
            gpu.start_capture(file.path(), "interpreted").unwrap();
        }
        let mut packets = stream();
        let buffers = [DATA, RESULT].map(|address| [address as u32, 0, 0x1000, 0x3101_6fac]);
        increment(&mut packets, RESULT, 64).compute_program(CODE + 0x1000, [64, 1, 1], buffers.as_flattened());
        run(&gpu, increment(packets.dispatch([1, 1, 1]), RESULT, 64));
        assert_eq!(memory.load(&gpu, RESULT), 43, "{kind:?}");
    }
}

#[test]
fn compared_memory_is_scanned_when_a_label_of_any_kind_releases_a_wait() {
    for (kind, is_scanned_between) in Ram::KINDS.into_iter().flat_map(|kind| [(kind, false), (kind, true)]) {
        let (data, labels) = (Native::new(Kind::Compared, DATA, 0x1000), Ram::new(kind, LABELS, 0x1000));
        let gpu = gpu(BackendChoice::Adapter(None));
        data.map(&gpu);
        labels.map(&gpu);
        for round in 1..=3 {
            let mut packets = stream();
            increment(increment(&mut packets, DATA, 1).wait(LABELS, Compare::Equal, round), DATA, 1);
            let id = submit(&gpu, Queue::GRAPHICS, packets.label(DATA + 8, 1));
            gpu.settle().unwrap();
            if is_scanned_between {
                submit(&gpu, Queue::Compute(0), &stream());
            }
            data.store(&gpu, DATA, 10 * round);
            labels.store(&gpu, LABELS, round);
            gpu.wait(id).unwrap();
            assert_eq!(data.load(DATA), 10 * round + 1, "{kind:?}");
        }
    }
}

#[test]
fn a_block_can_have_thousands_of_views() {
    let gpu = gpu(BackendChoice::Adapter(None));
    let view = |number: u64| DATA + (number << 16);
    gpu.map(Span::new(DATA, 1 << 16)).unwrap();
    (1..5000).for_each(|number| gpu.map_alias(Span::new(view(number), 1 << 16), DATA).unwrap());
    run(&gpu, increment(increment(&mut stream(), view(4999), 1), view(7), 1));
    gpu.unmap(Span::new(DATA, 2500 << 16));
    assert_eq!(gpu.read_value::<u32>(view(2500)).unwrap(), 2);
}

#[test]
fn a_guest_thread_that_keeps_writing_in_a_bound_buffer_does_not_starve_its_dispatch() {
    const DWORDS: u32 = 1 << 20;
    for kind in Ram::KINDS {
        let memory = Ram::new(kind, DATA, 4 * u64::from(DWORDS));
        let gpu = gpu(BackendChoice::Adapter(None));
        memory.map(&gpu);
        // The whole buffer is bound, and one wave uses its start.
        let mut packets = stream();
        packets.compute_program(CODE, [64, 1, 1], &[DATA as u32, 0, 4 * DWORDS, 0x3101_6fac]).dispatch([1, 1, 1]);
        let count = std::thread::scope(|scope| {
            let submitter = scope.spawn(|| (0..5).for_each(|_| run(&gpu, &packets)));
            (1..).inspect(|&count| memory.store(&gpu, LABELS, count)).find(|_| submitter.is_finished()).unwrap()
        });
        assert_eq!([memory.load(&gpu, DATA), memory.load(&gpu, LABELS)], [5, count], "{kind:?}");
    }
}
