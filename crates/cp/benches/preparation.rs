//! What preparing costs the thread that submits.

mod scene;

use cp::packet::Stream;
use cp::registers::{COMPUTE_USER_DATA, DB_DEPTH_CLEAR, PA_CL_VPORT_XSCALE, SPI_SHADER_USER_DATA_PS};
use cp::{Backend, Batch, Buffer, Cause, CommandProcessor, Compare, Failed, Fence, Queue, Setup, Submit};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use scene::*;
use std::time::{Duration, Instant};

/// Takes everything and does nothing, so that only the command processor is timed.
struct Idle;

impl Backend for Idle {
    fn run(&mut self, _: &Batch<'_>) -> Result<(), Failed> {
        Ok(())
    }

    fn flush(&mut self) -> Result<Option<Box<dyn Fence>>, Cause> {
        Ok(None)
    }
}

fn processor() -> CommandProcessor {
    CommandProcessor::new(Setup::new(guest(), memory(), Box::new(Idle))).unwrap()
}

fn place(processor: &CommandProcessor, address: u64, stream: &Stream) -> Buffer<'static> {
    processor.memory().write(address.into(), stream.bytes()).unwrap();
    Buffer::guest(address, stream.words().len() as u32)
}

/// The time of `count` calls of `submit`, in bursts of `burst` between which the queue drains.
fn time_submits(processor: &CommandProcessor, buffer: Buffer<'_>, count: u64, burst: u64) -> Duration {
    let mut total = Duration::ZERO;
    for first in (0..count).step_by(burst as usize) {
        let began = Instant::now();
        for _ in first..count.min(first + burst) {
            processor.submit(&Submit::new(Queue::GRAPHICS, &[buffer.into()])).unwrap();
        }
        total += began.elapsed();
        processor.wait_idle(None).unwrap();
    }
    assert_eq!((processor.statistics().faults, processor.statistics().prepared_on_cp), (0, 0));
    total
}

/// State that changes with every packet, and a barrier now and then.
fn state_and_barriers() -> Stream {
    let mut stream = Stream::new(GENERATION);
    for n in 0..8192 {
        stream.set(SPI_SHADER_USER_DATA_PS, &[n, n + 1, 2, 3]).set(COMPUTE_USER_DATA, &[n; 8]);
        stream.set(PA_CL_VPORT_XSCALE, &[n, 1, n, 1, 0, 0]).set(DB_DEPTH_CLEAR, &[n]);
        if n % 16 == 0 {
            let label = TABLES + AREA / 2 + 4 * u64::from(n % 64);
            stream.label(label, n).wait(label, Compare::Equal, n);
        }
    }
    stream
}

fn preparation(criterion: &mut Criterion) {
    let processor = processor();
    let mut group = criterion.benchmark_group("submit");
    let walk = state_and_barriers();
    let cases = [
        ("packet walk", Throughput::Bytes(walk.bytes().len() as u64), walk, 1),
        ("1,000 dispatches", Throughput::Elements(1000), dispatches(0, 0, 1000), 1),
        (
            "one dispatch and a label",
            Throughput::Elements(1),
            dispatches(0, 0, 1).label(TABLES + AREA / 2, 1).clone(),
            200,
        ),
    ];
    for (name, throughput, stream, burst) in cases {
        let buffer = place(&processor, PACKETS, &stream);
        group.throughput(throughput);
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|count| time_submits(&processor, buffer, count, burst))
        });
    }
}

/// A preparation's reads are looked up among the writes of all that is queued.
fn queued(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("100 dispatches behind queued submissions");
    for behind in [1, 1000] {
        let processor = processor();
        let label = TABLES + AREA / 2;
        let submit = |stream: &Stream| {
            processor.submit(&Submit::new(Queue::Compute(0), &[Buffer::Host(stream.words()).into()])).unwrap();
        };
        submit(Stream::new(GENERATION).wait(label, Compare::Equal, 1));
        (1..=behind).for_each(|n| submit(Stream::new(GENERATION).label(label + 8 * n, 1)));
        let commands = [place(&processor, PACKETS, &dispatches(0, 0, 100)).into()];
        let once = || {
            let began = Instant::now();
            let id = processor.submit(&Submit::new(Queue::GRAPHICS, &commands)).unwrap();
            let time = began.elapsed();
            processor.wait(id, None).map(|()| time).unwrap()
        };
        group.bench_function(behind.to_string(), |bencher| {
            bencher.iter_custom(|count| (0..count).map(|_| once()).sum())
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(20).warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
    targets = preparation, queued
}
criterion_main!(benches);
