//! Host submissions on their way: their storage, their end, and the faults that they report.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use super::arena::{Arena, ArgumentRing};
use crate::Result;
use crate::vk::{CommandPool, Device, Location, Serial, Slice, Submitted, Timestamps};
use operations::{Cause, Late};
use parking_lot::Mutex;
use shader_translate::abi::FaultKind;

/// The fault code with which our own kernels refuse a grid. Guest shaders use [`FaultKind`]'s.
pub(crate) const GRID_TOO_LARGE: u32 = 0x100;
/// The same for a draw.
pub(crate) const DRAW_TOO_LARGE: u32 = 0x101;
/// The same for one that would make a primitive of indices past its buffer.
pub(crate) const PAST_INDICES: u32 = 0x110;
/// The same for metadata whose tiles differ, where it is not known which pixels each has.
pub(crate) const UNPLACED_TILES: u32 = 0x111;

/// The storage of one host submission. It is reused once that has finished.
pub(super) struct Frame {
    pub pool: CommandPool,
    pub staging: Arena,
    pub scratch: Arena,
    pub arguments: ArgumentRing,
    /// Words in `staging`, each with the number of the operation that may store a fault there.
    pub fault_words: Vec<(u64, Slice)>,
    pub timestamps: Option<Timestamps>,
    /// A time just before it was submitted.
    pub sent: Instant,
}

impl Frame {
    pub(super) fn transient_bytes(&self) -> u64 {
        self.staging.used() + self.scratch.used()
    }

    fn faults(&self) -> impl Iterator<Item = Late> {
        self.fault_words.iter().filter_map(|&(operation, word)| {
            let cause = match bytemuck::pod_read_unaligned(self.staging.bytes(word)) {
                0 => return None,
                GRID_TOO_LARGE => Cause::unsupported("an indirect grid of this size"),
                DRAW_TOO_LARGE => Cause::unsupported("an indirect draw of this size"),
                PAST_INDICES => Cause::unsupported("an indirect draw that shows indices from past its buffer"),
                UNPLACED_TILES => Cause::unsupported("a clear of only some tiles, in this layout of metadata"),
                code => Cause::Shader(
                    FaultKind::from_code(code).map_or_else(|| format!("fault {code}"), |kind| kind.to_string()),
                ),
            };
            Some(Late { operation: Some(operation), cause })
        })
    }
}

/// Places the GPU's times on the CPU's clock, as early as they can be: no work starts before it is sent.
#[derive(Default)]
struct GpuClock(Option<(u64, Instant)>);

impl GpuClock {
    fn place(&mut self, device: &Device, sent: Instant, [start, end]: [u64; 2]) -> Range<Instant> {
        let started = self.0.map_or(sent, |(gpu, cpu)| sent.max(cpu + device.time_between(gpu, start)));
        self.0 = Some((start, started));
        started..started + device.time_between(start, end)
    }
}

#[derive(Default)]
struct Frames {
    running: VecDeque<(Submitted, Frame)>,
    /// They take turns, so that none keeps the storage of an old burst.
    free: VecDeque<Frame>,
    clock: GpuClock,
    /// The first fault of each finished submission, until a fence reports it.
    faults: VecDeque<(Serial, Late)>,
}

/// The submissions that have not been seen to finish. Its lock is never held across a wait, so
/// that fences and recording do not hold each other up.
pub(super) struct Flight {
    device: Arc<Device>,
    frames: Mutex<Frames>,
    pub gpu_time: Arc<Mutex<Duration>>,
    gpu_times: Option<Sender<Range<Instant>>>,
}

impl Flight {
    /// Recording waits for the GPU beyond so many submissions, or bytes of their storage.
    const MOST_RUNNING: usize = 8;
    const MOST_BYTES: u64 = 48 << 20;

    pub(super) fn new(device: Arc<Device>, gpu_times: Option<Sender<Range<Instant>>>) -> Self {
        Self { device, gpu_times, frames: Mutex::default(), gpu_time: Arc::default() }
    }

    /// Storage for the next submission.
    pub(super) fn take_frame(&self) -> Result<Frame> {
        while let Some(oldest) = self.one_too_many() {
            self.wait(&oldest)?;
        }
        let Some(mut frame) = self.frames.lock().free.pop_front() else {
            return Ok(Frame {
                pool: CommandPool::new(&self.device)?,
                staging: Arena::new(Location::Host),
                scratch: Arena::new(Location::Device),
                arguments: ArgumentRing::default(),
                fault_words: Vec::new(),
                sent: Instant::now(),
                timestamps: Timestamps::new(&self.device)?,
            });
        };
        frame.pool.reset()?;
        Ok(frame)
    }

    fn one_too_many(&self) -> Option<Submitted> {
        let running = &self.frames.lock().running;
        let bytes: u64 = running.iter().skip(1).map(|(_, frame)| frame.transient_bytes()).sum();
        let full = running.len() >= Self::MOST_RUNNING || bytes > Self::MOST_BYTES;
        running.front().filter(|_| full).map(|(oldest, _)| oldest.clone())
    }

    pub(super) fn launch(&self, submitted: Submitted, frame: Frame) {
        self.frames.lock().running.push_back((submitted, frame));
    }

    pub(super) fn waiter(self: &Arc<Self>, serial: Serial) -> Option<Waiter> {
        let running = &self.frames.lock().running;
        let (submitted, _) = running.iter().find(|(submitted, _)| submitted.serial == serial)?;
        Some(Waiter { flight: self.clone(), submitted: submitted.clone() })
    }

    /// Blocks until a submission has finished, and frees the storage of all up to it.
    pub(super) fn wait(&self, submitted: &Submitted) -> Result<()> {
        self.device.wait(submitted)?;
        let frames = &mut *self.frames.lock();
        while let Some((done, mut frame)) = frames.running.pop_front_if(|(next, _)| next.serial <= submitted.serial) {
            frames.faults.extend(frame.faults().next().map(|fault| (done.serial, fault)));
            if let Some(timestamps) = &frame.timestamps {
                let ran = frames.clock.place(&self.device, frame.sent, timestamps.read()?);
                *self.gpu_time.lock() += ran.end - ran.start;
                tracing::debug!(serial = ?done.serial, gpu_time = ?(ran.end - ran.start), "a host submission finished");
                // Whoever asked for the times may have stopped listening.
                let _ = self.gpu_times.as_ref().map(|times| times.send(ran));
            }
            frame.fault_words.clear();
            frame.staging.reset();
            frame.scratch.reset();
            frames.free.push_back(frame);
        }
        Ok(())
    }
}

/// Waits for a host submission on any thread, and leaves its faults to the fences.
pub(crate) struct Waiter {
    flight: Arc<Flight>,
    submitted: Submitted,
}

impl Waiter {
    pub(crate) fn wait(self) -> Result<()> {
        self.flight.wait(&self.submitted)
    }
}

/// The end of a host submission, and of all before it.
pub(crate) struct HostFence {
    pub(super) flight: Arc<Flight>,
    pub(super) submitted: Submitted,
}

impl operations::Fence for HostFence {
    fn wait(self: Box<Self>) -> Result<(), Late> {
        self.flight.wait(&self.submitted).map_err(|cause| Late { operation: None, cause })?;
        let faults = &mut self.flight.frames.lock().faults;
        let due = faults.partition_point(|&(serial, _)| serial <= self.submitted.serial);
        faults.drain(..due).next().map_or(Ok(()), |(_, fault)| Err(fault))
    }
}
