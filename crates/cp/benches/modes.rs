//! The same frames in the three preparation modes, as a table.
//!
//! The backend is a model: it spends a fixed time on each operation, as recording host commands does.
//! Single calls are timed for their percentiles, which criterion does not give.

mod scene;

use cp::packet::Stream;
use cp::{Backend, Batch, Buffer, Cause, CommandProcessor, Failed, Fence, PrepareMode, Queue, Setup, Submit};
use scene::*;
use std::time::{Duration, Instant};

const SUBMISSIONS: u64 = 40;
const DISPATCHES: u64 = 100;
const WARM_FRAMES: u32 = 100;
const OPERATION: Duration = Duration::from_nanos(500);
/// What the guest does between two submissions: nothing much, or more than the command processor needs for one.
const GUEST_WORK: [Duration; 2] = [Duration::from_micros(10), Duration::from_micros(100)];

fn spin(time: Duration) {
    let began = Instant::now();
    while began.elapsed() < time {}
}

struct Recording;

impl Backend for Recording {
    fn run(&mut self, batch: &Batch<'_>) -> Result<(), Failed> {
        spin(OPERATION * batch.operations.len() as u32);
        Ok(())
    }

    fn flush(&mut self) -> Result<Option<Box<dyn Fence>>, Cause> {
        Ok(None)
    }
}

/// One frame's buffers. So many in a hundred begin with a table that the submission before them writes.
fn frame(processor: &CommandProcessor, conflicts: u64) -> Vec<Buffer<'static>> {
    let buffer = |n: u64| {
        let mut stream: Stream = dispatches(n, n * DISPATCHES, DISPATCHES);
        if conflicts != 0 && n.is_multiple_of(100 / conflicts) {
            let table = TABLES + TABLE_BYTES * (n + 1) * DISPATCHES;
            stream.write(table, &processor.memory().read_value::<[u32; 8]>(table.into()).unwrap());
        }
        let address = PACKETS + 0x1_0000 * n;
        processor.memory().write(address.into(), stream.bytes()).unwrap();
        Buffer::guest(address, stream.words().len() as u32)
    };
    (0..SUBMISSIONS).map(buffer).collect()
}

fn percentiles(mut times: Vec<Duration>) -> String {
    times.sort();
    [50, 99, 100].map(|rank| format!("{:.0}", times[(times.len() - 1) * rank / 100].as_secs_f64() * 1e6)).join(" / ")
}

fn measure(processor: &CommandProcessor, frame: &[Buffer<'_>], guest_work: Duration, frames: u32) -> String {
    let (mut submits, mut preparing, mut waiting) = (Vec::new(), Vec::new(), Vec::new());
    let began = Instant::now();
    for _ in 0..frames {
        for &buffer in frame {
            spin(guest_work);
            let before = processor.statistics();
            processor.submit(&Submit::new(Queue::GRAPHICS, &[buffer.into()])).unwrap();
            let after = processor.statistics();
            let (inside, waited) = (after.submitting - before.submitting, after.waiting - before.waiting);
            submits.push(inside);
            preparing.push(inside - waited);
            waiting.push(waited);
        }
        processor.wait_idle(None).unwrap();
    }
    let rate = f64::from(frames) / began.elapsed().as_secs_f64();
    assert_eq!(processor.statistics().faults, 0);
    format!("{rate:.0} | {}", [submits, preparing, waiting].map(percentiles).join(" | "))
}

fn main() {
    println!(
        "| caches | guest work, µs | conflicts | mode | frames/s | submit, µs: median / p99 / worst | preparing | waiting |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    let mut rows = [Vec::new(), Vec::new()];
    for (guest_work, conflicts) in GUEST_WORK.into_iter().flat_map(|work| [0, 5, 50].map(|conflicts| (work, conflicts)))
    {
        for mode in [PrepareMode::Guest, PrepareMode::Processor, PrepareMode::Serial] {
            let mut setup = Setup::new(guest(), memory(), Box::new(Recording));
            setup.settings.prepare = mode;
            let processor = CommandProcessor::new(setup).unwrap();
            let frame = frame(&processor, conflicts);
            for (rows, (caches, frames)) in rows.iter_mut().zip([("cold", 1), ("warm", WARM_FRAMES)]) {
                let result = measure(&processor, &frame, guest_work, frames);
                rows.push(format!("| {caches} | {} | {conflicts}% | {mode:?} | {result} |", guest_work.as_micros()));
            }
        }
    }
    rows.iter().rev().flatten().for_each(|row| println!("{row}"));
}
