//! Submitting through wgpu's queue, and learning what has finished.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use wgpu::hal::api::Vulkan;

use super::{CommandPool, Device, Result};
use crate::Error;

/// The number of a host submission. They count from 1, and finish in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Serial(u64);

impl Serial {
    pub(super) const END: Self = Self(u64::MAX);
}

/// A host submission that can be waited for.
#[derive(Clone, Debug)]
pub(crate) struct Submitted {
    /// The last submission that has finished when this one has.
    pub serial: Serial,
    index: wgpu::SubmissionIndex,
}

#[derive(Default)]
pub(super) struct Timeline {
    submitted: AtomicU64,
    finished: AtomicU64,
    latest: Mutex<Option<Submitted>>,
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
        let buffers = pool.end()?;
        let host = self.host();
        let index = unless_lost(|| {
            let mut encoder = host.device().create_command_encoder(&Default::default());
            // SAFETY: the encoder gets one raw command and no wgpu command, and is left open.
            // The secondary buffers have ended, and their pool is not reset while they run.
            unsafe {
                encoder.as_hal_mut::<Vulkan, _, _>(|encoder| {
                    encoder.map(|hal| self.raw.cmd_execute_commands(hal.raw_handle(), buffers))
                })
            }?;
            host.with_queue(|| host.queue().submit([encoder.finish()]))
        })?;
        let submitted = Submitted { serial, index };
        *self.timeline.latest.lock() = Some(submitted.clone());
        Ok(submitted)
    }

    /// Blocks until a submission has finished, and destroys what only it kept alive.
    pub(crate) fn wait(&self, submitted: &Submitted) -> Result<()> {
        let submission_index = Some(submitted.index.clone());
        let until = wgpu::PollType::Wait { submission_index, timeout: None };
        unless_lost(|| self.host().device().poll(until).ok())?;
        self.timeline.finished.fetch_max(submitted.serial.0, Ordering::AcqRel);
        self.destroy_dropped(submitted.serial);
        Ok(())
    }

    pub(crate) fn wait_until_idle(&self) -> Result<()> {
        let latest = self.timeline.latest.lock().clone();
        latest.map_or(Ok(()), |latest| self.wait(&latest))
    }
}

/// wgpu reports a lost device by giving nothing from some calls, and by panicking in others.
pub(super) fn unless_lost<T>(call: impl FnOnce() -> Option<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(call)).ok().flatten().ok_or(Error::DeviceLost)
}
