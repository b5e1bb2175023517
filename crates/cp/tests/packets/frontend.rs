//! What a frontend does around its submissions: waiting, limits on waiting, save states and observing.

use super::*;
use cp::registers::COMPUTE_USER_DATA;
use cp::{
    Backend, Batch, Compare, Failed, Fence, Flip, Late, Observer, PacketRan, Place, Preparation, Settings, Snapshot,
    Stale, limits,
};
use std::ops::ControlFlow;
use std::sync::mpsc::Sender;
use std::time::Duration;

/// A backend whose work finishes when the test says so.
struct Slow {
    taken: bool,
    finish: Arc<Mutex<Receiver<Result<(), Late>>>>,
}

impl Backend for Slow {
    fn run(&mut self, _: &Batch<'_>) -> Result<(), Failed> {
        self.taken = true;
        Ok(())
    }

    fn flush(&mut self) -> Result<Option<Box<dyn Fence>>, Cause> {
        let fence = Self { taken: false, finish: self.finish.clone() };
        Ok(std::mem::take(&mut self.taken).then(|| Box::new(fence) as _))
    }
}

impl Fence for Slow {
    fn wait(self: Box<Self>) -> Result<(), Late> {
        self.finish.lock().unwrap().recv().unwrap()
    }
}

fn slow_gpu() -> (Gpu, Sender<Result<(), Late>>) {
    let (sender, finish) = channel();
    let backend = Box::new(Slow { taken: false, finish: Arc::new(Mutex::new(finish)) });
    (Gpu::new(Generation::Gfx7, |setup| setup.backend = backend), sender)
}

#[test]
fn a_flip_waits_for_the_host_to_finish_and_the_command_processor_does_not() {
    let (gpu, host) = slow_gpu();
    gpu.submit_stream(gpu.stream().fill(DATA, 1, 4)).unwrap();
    let flip = gpu.submit(&Submit { flip: Some(Flip::default()), ..Submit::new(Queue::GRAPHICS, &[]) }).unwrap();
    gpu.submit_stream(gpu.stream().write(LABEL, &[1])).unwrap();
    while gpu.dwords(LABEL) != [1] {
        std::thread::yield_now();
    }
    assert_eq!((gpu.wait(flip, Some(Duration::from_millis(10))), gpu.signals()), (Err(Error::TimedOut), vec![]));
    host.send(Ok(())).unwrap();
    assert_eq!((gpu.wait(flip, None), gpu.signals()), (Ok(()), vec![Event::Flip(Flip::default())]));
}

#[test]
fn a_fault_that_shows_only_on_the_host_names_its_packet() {
    let (gpu, host) = slow_gpu();
    host.send(Err(Late { operation: Some(1), cause: Cause::Device("lost".into()) })).unwrap();
    let result = gpu.run_at(BUFFER, gpu.stream().fill(DATA, 1, 4).fill(DATA, 2, 4));
    assert_eq!(result.unwrap_err().to_string(), "graphics queue 0, submission 0, packet at 0x1401c: lost");
}

#[test]
fn submit_hands_over_at_its_wait_limit_and_later_prepares_on_its_own_thread_again() {
    let gpu = Gpu::new(Generation::Gfx10_3, |setup| setup.settings.wait_limit = Some(Duration::from_millis(1)));
    gpu.hold().unwrap();
    gpu.submit_stream(gpu.stream().fill(DATA, 5, 4)).unwrap();
    gpu.submit_stream(gpu.stream().load(COMPUTE_USER_DATA, 1, DATA)).unwrap();
    gpu.submit_stream(&gpu.stream()).unwrap();
    gpu.release();
    gpu.set_settings(Settings::default());
    assert_eq!((gpu.register(COMPUTE_USER_DATA), gpu.statistics().prepared_on_cp), (5, 2));
}

#[test]
fn a_full_queue_holds_submit_back_unless_it_is_blocked() {
    let gpu = Gpu::new(Generation::Gfx10_3, |_| ());
    let depth = limits::QUEUE_DEPTH as u64;
    let submit_many = || (0..depth + 5).for_each(|_| drop(gpu.submit_stream(&gpu.stream())));
    gpu.hold().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(submit_many);
        while gpu.statistics().submissions < depth {
            std::thread::yield_now();
        }
        std::thread::sleep(Duration::from_millis(10));
        assert_eq!(gpu.statistics().submissions, depth);
        gpu.release();
    });
    gpu.submit_stream(gpu.stream().wait(LABEL, Compare::Equal, 1)).unwrap();
    submit_many();
    assert_eq!(gpu.statistics().submissions, 2 * depth + 11);
}

#[test]
fn a_snapshot_resumes_a_queue_that_is_blocked_inside_a_nested_buffer() {
    on_rdna(|gpu| {
        let inner =
            gpu.put(BUFFER, gpu.stream().copy(RESULT, DATA, 4).wait(LABEL, Compare::Equal, 1).write(RESULT + 4, &[2]));
        gpu.submit_stream(gpu.stream().set(COMPUTE_USER_DATA, &[9]).call(BUFFER, inner).write(RESULT + 8, &[3]))
            .unwrap();
        let last = gpu.submit_stream(gpu.stream().write(RESULT + 12, &[4])).unwrap();
        gpu.settle().unwrap();
        let saved = serde_json::to_string(&gpu.snapshot().unwrap()).unwrap();

        let restored = Gpu::new(Generation::Gfx10_3, |setup| setup.snapshot = serde_json::from_str(&saved).ok());
        restored.write(BUFFER, &gpu.dwords::<32>(BUFFER)).unwrap();
        restored.write(DATA, &[1]).unwrap();
        restored.release();
        assert_eq!(restored.settle(), Ok(gpu.waiting()));
        restored.write(LABEL, &[1]).unwrap();
        restored.wait(last, None).unwrap();
        assert_eq!((restored.dwords(RESULT), restored.register(COMPUTE_USER_DATA)), ([0, 2, 3, 4], 9));

        let damaged: Snapshot = serde_json::from_str(&saved.replace("\"depth\":2", "\"depth\":200")).unwrap();
        let setup = Setup { snapshot: Some(damaged), ..Rig::setup(gpu.guest().clone(), Arc::new(Memory::new())) };
        assert_eq!(Rig::with(setup).err(), Some(Error::Invalid("the snapshot is damaged")));
    });
}

/// Keeps what it sees, and halts after so many packets.
#[derive(Default)]
struct Log {
    packets: Mutex<Vec<(Place, usize, Vec<u32>)>>,
    stale: Mutex<Vec<Stale>>,
    most: usize,
}

impl Observer for Log {
    fn packet(&self, packet: &PacketRan<'_>) -> ControlFlow<()> {
        let mut packets = self.packets.lock().unwrap();
        packets.push((packet.place, packet.depth, packet.words.to_vec()));
        if packets.len() == self.most { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn prepared(&self, _: SubmissionId, preparation: &Preparation) {
        self.stale.lock().unwrap().extend(preparation.stale);
    }
}

#[test]
fn an_observer_sees_packets_as_they_ran_and_can_halt_after_any() {
    for mode in MODES {
        let log = Arc::new(Log { most: 3, ..Log::default() });
        let gpu = Gpu::new(Generation::Gfx10_3, |setup| {
            (setup.settings.prepare, setup.observer) = (mode, Some(log.clone() as _))
        });
        let inner = gpu.put(BUFFER, gpu.stream().write(RESULT, &[1]));
        gpu.run(gpu.stream().write(BUFFER + 16, &[2]).call(BUFFER, inner).write(RESULT + 4, &[1])).unwrap();
        gpu.run(gpu.stream().write(RESULT + 8, &[1])).unwrap();
        let patched = gpu.stream().write(RESULT, &[2]).words().to_vec();
        assert_eq!(log.packets.lock().unwrap()[2..], [(Place::Guest(BUFFER.into()), 1, patched)]);
        assert_eq!(gpu.dwords(RESULT), [2, 0, 0]);
    }
}

#[test]
fn an_observer_is_told_which_write_made_a_preparation_stale() {
    let log = Arc::new(Log::default());
    let gpu = Gpu::new(Generation::Gfx10_3, |setup| setup.observer = Some(log.clone()));
    let writer = gpu.submit_stream(gpu.stream().wait(LABEL, Compare::Equal, 1).fill(DATA, 5, 8)).unwrap();
    gpu.submit_stream(gpu.stream().load(COMPUTE_USER_DATA, 2, DATA + 4)).unwrap();
    assert_eq!(*log.stale.lock().unwrap(), [Stale::Conflict { read: Span::new(DATA + 4, 4), writer }]);
}
