//! Compiling ahead of a title, and what the host has done.

use crate::gpu::Host;
use crate::{Gpu, Result};
use std::ops::ControlFlow;
use std::sync::atomic::Ordering;

/// The host's totals since a [`Gpu`] was made. On the CPU backend they are all zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostTotals {
    /// Barriers between operations that conflict.
    pub barriers: u64,
    /// Render passes.
    pub passes: u64,
    /// Guest programs that were translated. A hit in the disk cache is none.
    pub translations: u64,
    /// Pipelines that were made for them.
    pub pipelines: u64,
    /// Times that part of an image was detiled.
    pub image_loads: u64,
    /// Times that part of one was tiled back.
    pub image_stores: u64,
    /// Dispatches that the interpreter ran in a software adapter's place.
    pub interpreted: u64,
    /// Runs of a draw or dispatch that only found out which pages or descriptors it reaches. Each waits for the GPU.
    pub trials: u64,
    /// Buffers and images that were dropped to stay within the budget.
    pub evictions: u64,
    /// The device memory that is allocated now, in bytes.
    pub device_bytes: u64,
    /// Draws that [`Config::skip_uncompiled_draws`](crate::Config::skip_uncompiled_draws) left out.
    pub skipped_draws: u64,
}

impl Gpu {
    /// What the adapter has been asked to do so far.
    pub fn host_totals(&self) -> HostTotals {
        let Host::Device { backend, interpreted, .. } = &self.inner.host else { return HostTotals::default() };
        let (work, compiled, images) = (backend.statistics(), backend.compile_statistics(), backend.image_statistics());
        HostTotals {
            barriers: work.barriers,
            passes: work.passes,
            translations: compiled.translations,
            pipelines: compiled.pipelines,
            image_loads: images.loads,
            image_stores: images.stores,
            interpreted: interpreted.load(Ordering::Relaxed),
            trials: work.trials,
            evictions: work.evictions,
            device_bytes: work.device_bytes,
            skipped_draws: work.skipped_draws,
        }
    }

    /// Names the title that runs, once, before its first submission. The programs and pipelines that it uses are then
    /// kept in a journal in the cache folder, and those of its earlier runs are compiled in the background.
    pub fn set_title(&self, name: &str) -> Result<()> {
        self.inner.host.backend().map_or(Ok(()), |backend| Ok(backend.set_title(name)?))
    }

    /// Compiles the title's journal on all cores, and says whether all of it is done. `report` is told how many
    /// pipelines are done and how many there are. If it breaks, the rest is left to the background.
    pub fn warm_up(&self, mut report: impl FnMut(usize, usize) -> ControlFlow<()>) -> bool {
        let Some(backend) = self.inner.host.backend() else { return true };
        let reached = backend.warm_up(|progress| report(progress.done, progress.total));
        reached.done == reached.total
    }

    /// Waits for all that is being compiled ahead or in the background.
    pub fn finish_compiling(&self) {
        if let Some(backend) = self.inner.host.backend() {
            backend.finish_compiling();
        }
    }
}
