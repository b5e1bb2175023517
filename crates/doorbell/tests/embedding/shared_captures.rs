//! Captures of guests whose own code touches memory.

use crate::captures::replay_everywhere;
use crate::kit::*;
use doorbell::capture::{Reader, Record};
use doorbell::{BackendChoice, Compare, Queue};
use std::sync::atomic::{AtomicBool, Ordering};
use tempfile::NamedTempFile;

fn written_bytes(file: &NamedTempFile) -> usize {
    let bytes = |record| if let Ok(Record::Write { address: DATA.., bytes }) = record { bytes.len() } else { 0 };
    Reader::open(file.path()).unwrap().map(bytes).sum()
}

#[test]
fn the_interpreters_results_are_not_recorded_as_the_guests_writes() {
    for kind in Kind::ALL {
        let (memory, file) = (Native::new(kind, DATA, 0x4000), NamedTempFile::new().unwrap());
        let gpu = gpu(BackendChoice::Cpu);
        memory.map(&gpu);
        gpu.start_capture(file.path(), "interpreter").unwrap();
        let mut packets = stream();
        (0..10).for_each(|_| _ = increment(&mut packets, DATA, 0x1000));
        submit(&gpu, Queue::GRAPHICS, &packets);
        while memory.load(DATA) < 10 {
            submit(&gpu, Queue::Compute(0), &stream());
        }
        gpu.finish_capture().unwrap();
        assert_eq!(written_bytes(&file), 0, "{kind:?}");
        assert_eq!(replay_everywhere(file.path()), [10; 0x1000]);
    }
}

#[test]
fn a_frame_ends_although_another_thread_keeps_a_queue_busy() {
    const LABEL: u64 = DATA + 0x4000;
    let (memory, file) = (Native::new(Kind::Trapped, DATA, 0x8000), NamedTempFile::new().unwrap());
    let (gpu, stop) = (gpu(BackendChoice::Adapter(None)), AtomicBool::new(false));
    memory.map(&gpu);
    gpu.start_capture(file.path(), "busy").unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for job in (1..).take_while(|_| !stop.load(Ordering::Relaxed)) {
                submit(&gpu, Queue::Compute(0), increment(&mut stream(), DATA, 0x1000).label(LABEL, job));
                until(|| memory.load(LABEL) + 3 > job);
            }
        });
        for _ in 0..3 {
            let reached = memory.load(LABEL);
            until(|| memory.load(LABEL) > reached);
            gpu.end_frame().unwrap();
        }
        stop.store(true, Ordering::Relaxed);
    });
    gpu.finish_capture().unwrap();
    assert!(replay_everywhere(file.path()).len() >= 3 * 0x1000);
}

#[test]
fn a_label_is_never_recorded_before_the_data_that_its_thread_wrote_first() {
    const ROUNDS: u32 = 100;
    const LAST: u64 = DATA + 0x1_f000;
    for kind in Kind::ALL {
        // A scan meets the data first, and the label last.
        let (memory, file) = (Native::new(kind, DATA, 0x2_0000), NamedTempFile::new().unwrap());
        let gpu = gpu(BackendChoice::Cpu);
        memory.map(&gpu);
        gpu.start_capture(file.path(), "order").unwrap();
        let mut packets = stream();
        for round in 1..=ROUNDS {
            let [from, to] = [DATA, CODE + 0x1000].map(|base| base + 4 * u64::from(round));
            packets.wait(LAST, Compare::GreaterOrEqual, round).copy(to, from, 4).label(LAST + 4, round);
        }
        let id = submit(&gpu, Queue::GRAPHICS, &packets);
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| {
                for round in 1..=ROUNDS {
                    memory.store(&gpu, DATA + 4 * u64::from(round), round);
                    memory.store(&gpu, LAST, round);
                    memory.poll(LAST + 4, round);
                }
            });
            while !writer.is_finished() {
                memory.store(&gpu, DATA + 0x8000, memory.load(DATA + 0x8000) + 1);
                gpu.wait(submit(&gpu, Queue::Compute(0), &stream())).unwrap();
            }
        });
        gpu.wait(id).unwrap();
        gpu.read_value::<[u32; ROUNDS as usize]>(CODE + 0x1004).unwrap();
        gpu.finish_capture().unwrap();
        assert!(replay_everywhere(file.path()).starts_with(&Vec::from_iter(1..=ROUNDS)), "{kind:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_capture_of_six_gibibytes_commits_no_untouched_page_and_handles_only_those_that_are_written() {
    use doorbell::Protection;
    use std::sync::{Arc, atomic::AtomicUsize};

    let (memory, file) = (Native::new(Kind::Trapped, DATA, 6 << 30), NamedTempFile::new().unwrap());
    let (mut config, protected) = (config(BackendChoice::Adapter(None)), Arc::new(AtomicUsize::new(0)));
    let (system, counter) = (config.protect.clone(), protected.clone());
    config.protect = Arc::new(move |pages, protection| {
        counter.fetch_add(if protection == Protection::Read { pages.len() } else { 0 }, Ordering::Relaxed);
        system(pages, protection);
    });
    let gpu = doorbell::Gpu::new(config).unwrap();
    load_code(&gpu);
    memory.map(&gpu);
    memory.store(&gpu, DATA + (5 << 30), 40);
    gpu.start_capture(file.path(), "large").unwrap();
    assert_eq!(protected.swap(0, Ordering::Relaxed), 6 << 30);
    for round in 0..5 {
        memory.store(&gpu, DATA + (round << 30), 1);
        run(&gpu, stream().copy(DATA + (round << 30) + 4, DATA + (5 << 30), 4));
    }
    gpu.finish_capture().unwrap();
    assert!(memory.committed() < 32 << 20 && protected.load(Ordering::Relaxed) < 32 << 20);
    assert!(written_bytes(&file) <= 0x1000 + 5 * 4);
    assert_eq!(replay_everywhere(file.path()), [40; 5]);
}

#[test]
fn scattered_writes_to_an_idle_gpus_memory_make_one_record() {
    for kind in Kind::ALL {
        let (memory, file) = (Native::new(kind, DATA, 0x1_0000), NamedTempFile::new().unwrap());
        let gpu = gpu(BackendChoice::Cpu);
        memory.map(&gpu);
        gpu.start_capture(file.path(), "scattered").unwrap();
        (DATA..DATA + 0x1_0000).step_by(128).for_each(|address| memory.word(address).store(7, Ordering::Relaxed));
        run(&gpu, increment(&mut stream(), DATA, 64));
        gpu.finish_capture().unwrap();
        let is_data = |record: &Record| matches!(record, Record::Write { address, .. } if (DATA..DATA + 0x1_0000).contains(address));
        assert_eq!(Reader::open(file.path()).unwrap().map(Result::unwrap).filter(is_data).count(), 1, "{kind:?}");
    }
}
