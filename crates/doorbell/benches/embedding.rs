//! What a frontend pays for its calls.

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use doorbell::packet::Stream;
use doorbell::{BackendChoice, Buffer, Config, Generation, Gpu, PAGE, Queue, Span, SubmissionId, Submit};
use std::ptr::NonNull;
use std::time::{Duration, Instant};

const DATA: u64 = 1 << 32;
const GIB: u64 = 1 << 30;

fn gpu() -> Gpu {
    let mut config = Config::new(Generation::Ps5);
    config.backend = BackendChoice::Adapter(None);
    Gpu::new(config).expect("there is an adapter")
}

fn submit(gpu: &Gpu, stream: &Stream) -> SubmissionId {
    gpu.submit(&Submit::new(Queue::GRAPHICS, &[Buffer::Host(stream.words()).into()])).expect("it is accepted")
}

/// The guest thread's time for a submission of one label. The C example times the same.
fn small_submission(criterion: &mut Criterion) {
    const BATCH: u64 = 500;
    let (gpu, mut stream) = (gpu(), Stream::new(Generation::Ps5));
    gpu.map(Span::new(DATA, PAGE)).expect("it maps");
    stream.label(DATA, 1);
    criterion.bench_function("small submission", |bencher| {
        bencher.iter_custom(|count| {
            let batch = |first: u64| {
                gpu.wait_idle(None).expect("it finishes");
                let began = Instant::now();
                (first..count.min(first + BATCH)).for_each(|_| _ = submit(&gpu, &stream));
                began.elapsed()
            };
            (0..count).step_by(BATCH as usize).map(batch).sum::<Duration>()
        });
    });
}

/// A frame in which the guest dirties some of 1 GiB, all of which the device has copies of, and the GPU reads those pages.
fn dirty_frame(criterion: &mut Criterion) {
    const COPY: u64 = 32 << 20;
    let mut memory = memmap2::MmapMut::map_anon(GIB as usize).expect("there is room");
    let (gpu, bytes) = (gpu(), NonNull::from(&mut memory[..]));
    // SAFETY: the memory outlives the GPU, and is only used through `bytes`.
    unsafe { gpu.map_reported(DATA, bytes) }.expect("it maps");
    gpu.map(Span::new(DATA + GIB, COPY)).expect("it maps");
    let mut everything = Stream::new(Generation::Ps5);
    (0..GIB / COPY).for_each(|index| _ = everything.copy(DATA + GIB, DATA + index * COPY, COPY as u32));
    gpu.wait(submit(&gpu, &everything)).expect("it finishes");

    let mut group = criterion.benchmark_group("frame that dirties part of 1 GiB");
    for (name, every) in [("0.1%", 1000), ("1%", 100)] {
        let pages = || (0..GIB).step_by(every * PAGE as usize);
        let mut frame = Stream::new(Generation::Ps5);
        pages()
            .zip(0..)
            .for_each(|(offset, index)| _ = frame.copy(DATA + GIB + index * PAGE, DATA + offset, PAGE as u32));
        let mut value = 0u8;
        group.sample_size(10).bench_function(BenchmarkId::from_parameter(name), |bencher| {
            bencher.iter(|| {
                value = value.wrapping_add(1);
                for offset in pages() {
                    // SAFETY: the page is within the mapping.
                    unsafe { bytes.cast::<u8>().add(offset as usize).write_bytes(value, PAGE as usize) };
                    gpu.report_write(Span::new(DATA + offset, PAGE));
                }
                gpu.wait(submit(&gpu, &frame)).expect("it finishes");
            });
        });
    }
}

/// Ten times as many of a thing must cost about ten times as much. Each is made, used once and dropped.
fn scaling(criterion: &mut Criterion) {
    /// Loads a texel through the T# in s0 to s7, and stores it back.
    const SHADER: [u32; 5] = [0xf000_0108, 0x0000_0200, 0xf020_0108, 0x0000_0200, 0xbf81_0000];
    const CODE: u64 = 0x10_0000;
    let gpu = gpu();
    gpu.map(Span::new(CODE, PAGE)).expect("it maps");
    gpu.write(CODE, SHADER.map(u32::to_le_bytes).as_flattened()).expect("it is mapped");
    let mut group = criterion.benchmark_group("scaling");
    for (name, counts) in [("mappings", [300, 3000]), ("images", [300, 3000]), ("queues", [25, 250])] {
        let use_one = |index: u64| {
            let (address, mut stream) = (DATA + 2 * index * PAGE, Stream::new(Generation::Ps5));
            gpu.map(Span::new(address, PAGE)).expect("it maps");
            // One linear row of 64 dwords.
            let image = [(address >> 8) as u32, 20 << 20 | 3 << 30, 63 >> 2, 0x9000_0fac, 0, 0, 0, 0];
            match name {
                "images" => stream.compute_program(CODE, [64, 1, 1], &image).dispatch([1; 3]),
                _ => stream.fill(address, 1, 256),
            };
            let queue = Queue::Compute(if name == "queues" { index as u32 } else { 0 });
            gpu.submit(&Submit::new(queue, &[Buffer::Host(stream.words()).into()])).expect("it is accepted");
        };
        for count in counts {
            group.sample_size(10).bench_function(BenchmarkId::new(name, count), |bencher| {
                bencher.iter(|| {
                    (0..count).for_each(use_one);
                    gpu.wait_idle(None).expect("it finishes");
                    gpu.unmap(Span::new(DATA, GIB));
                });
            });
        }
    }
    assert_eq!(gpu.statistics().faults, 0);
}

criterion_group!(benches, small_submission, dirty_frame, scaling);
criterion_main!(benches);
