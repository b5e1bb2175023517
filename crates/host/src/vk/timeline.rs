//! One backend's submissions, and learning which have finished.
//!
//! Guest work waits for no semaphore. Each submission ends with a barrier, which orders it before all that the queue gets later.

use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk::{self, Handle};
use parking_lot::Mutex;

use super::Result;
use super::commands::CommandPool;
use super::device::Device;
use super::queue::Semaphore;

/// The number of a host submission. They count from 1, and finish in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Serial(u64);

impl Serial {
    pub(super) const END: Self = Self(u64::MAX);
}

/// A host submission that can be waited for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Submitted {
    /// The last submission that has finished when this one has.
    pub serial: Serial,
    /// The semaphore's value then. It also counts what [ran ahead](Device::run_ahead).
    signal: u64,
}

pub(super) struct Timeline {
    pub(super) semaphore: vk::Semaphore,
    submitted: AtomicU64,
    finished: AtomicU64,
    latest: Mutex<Submitted>,
}

impl Timeline {
    pub(super) fn new(device: &ash::Device) -> Result<Self> {
        let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        // SAFETY: Vulkan 1.2 requires timeline semaphores, and every core feature is enabled.
        let semaphore = unsafe { device.create_semaphore(&info, None) }?;
        Ok(Self { semaphore, submitted: AtomicU64::new(0), finished: AtomicU64::new(0), latest: Mutex::default() })
    }
}

impl Device {
    /// The submission that is being recorded.
    pub(crate) fn recording(&self) -> Serial {
        Serial(self.timeline.submitted.load(Ordering::Acquire) + 1)
    }

    /// The last submission that a [`wait`](Self::wait) has seen finish.
    pub(crate) fn finished(&self) -> Serial {
        Serial(self.timeline.finished.load(Ordering::Acquire))
    }

    /// Submits what was recorded, and starts the next serial.
    pub(crate) fn submit(&self, pool: &mut CommandPool) -> Result<Submitted> {
        let submitted = self.enqueue(pool, self.recording())?;
        self.timeline.submitted.store(submitted.serial.0, Ordering::Release);
        Ok(submitted)
    }

    /// Runs `pool` to its end, ahead of the submission that is being recorded.
    pub(crate) fn run_ahead(&self, pool: &mut CommandPool) -> Result<()> {
        self.wait(&self.enqueue(pool, Serial(self.recording().0 - 1))?)
    }

    fn enqueue(&self, pool: &mut CommandPool, serial: Serial) -> Result<Submitted> {
        let (wait, frontends) = (pool.wait.take(), pool.signal.take());
        let buffers = pool.end()?;
        let mut latest = self.timeline.latest.lock();
        let signal = latest.signal + 1;
        let own = Semaphore { handle: self.timeline.semaphore.as_raw(), value: signal };
        match frontends {
            Some(frontends) => self.queue().submit(buffers, wait, &[own, frontends])?,
            None => self.queue().submit(buffers, wait, &[own])?,
        }
        *latest = Submitted { serial, signal };
        Ok(latest.clone())
    }

    /// Blocks until a submission has finished, and destroys what only it kept alive.
    pub(crate) fn wait(&self, submitted: &Submitted) -> Result<()> {
        let (semaphores, values) = ([self.timeline.semaphore], [submitted.signal]);
        let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        // SAFETY: the semaphore lives as long as `self`, and the submission that signals this value has been made.
        self.queue().watch(unsafe { self.raw.wait_semaphores(&info, u64::MAX) })?;
        // On a lost device a wait may succeed for work that never ran.
        self.queue().require_alive()?;
        self.timeline.finished.fetch_max(submitted.serial.0, Ordering::AcqRel);
        self.destroy_dropped(submitted.serial);
        Ok(())
    }

    pub(crate) fn wait_until_idle(&self) -> Result<()> {
        let latest = self.timeline.latest.lock().clone();
        self.wait(&latest)
    }
}
