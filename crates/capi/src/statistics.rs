//! Counts and times.

use crate::growing::Growing;
use crate::handles::{DoorbellGpu, on};
use crate::status::{DoorbellStatus, given};

/// Counts and times since the start. Later releases add fields at its end.
#[repr(C)]
pub struct DoorbellStatistics {
    /// Submissions queued.
    pub submissions: u64,
    /// Draws run.
    pub draws: u64,
    /// Dispatches run.
    pub dispatches: u64,
    /// Preparations made in place of a stale one.
    pub prepared_again: u64,
    /// Submissions that the command processor prepared.
    pub prepared_on_cp: u64,
    /// Submissions whose writes could not be bounded.
    pub unbounded: u64,
    /// Faults reported.
    pub faults: u64,
    /// Packets stepped over.
    pub skipped: u64,
    /// The time inside `doorbell_submit`.
    pub submitting_ns: u64,
    /// The time for which the command processor's thread was busy.
    pub busy_ns: u64,
    /// Preparations that read what a queued submission writes.
    pub conflicts: u64,
    /// The part of `submitting_ns` that was spent waiting for the queues.
    pub waiting_ns: u64,
    /// The host's barriers between operations that conflict.
    pub barriers: u64,
    /// Its render passes.
    pub passes: u64,
    /// Programs that were translated. A hit in the disk cache is none.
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
    /// Changes to registers that Doorbell does not know, and so ignores.
    pub unknown_registers: u64,
    /// Draws that DOORBELL_OPTION_SKIP_UNCOMPILED_DRAWS left out.
    pub skipped_draws: u64,
}

// SAFETY: its fields are numbers.
unsafe impl Growing for DoorbellStatistics {
    const FIRST_BYTES: usize = std::mem::offset_of!(Self, conflicts);
}

/// What `doorbell_statistics` calls, with the size that the caller's `DoorbellStatistics` has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_statistics_sized(
    gpu: *const DoorbellGpu,
    statistics: *mut DoorbellStatistics,
    statistics_bytes: usize,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        let (counts, host) = (gpu.statistics(), gpu.host_totals());
        let counts = DoorbellStatistics {
            submissions: counts.submissions,
            draws: counts.draws,
            dispatches: counts.dispatches,
            prepared_again: counts.prepared_again,
            prepared_on_cp: counts.prepared_on_cp,
            unbounded: counts.unbounded,
            faults: counts.faults,
            skipped: counts.skipped,
            submitting_ns: counts.submitting.as_nanos() as u64,
            busy_ns: counts.busy.as_nanos() as u64,
            conflicts: counts.conflicts,
            waiting_ns: counts.waiting.as_nanos() as u64,
            barriers: host.barriers,
            passes: host.passes,
            translations: host.translations,
            pipelines: host.pipelines,
            image_loads: host.image_loads,
            image_stores: host.image_stores,
            interpreted: host.interpreted,
            trials: host.trials,
            evictions: host.evictions,
            device_bytes: host.device_bytes,
            unknown_registers: counts.unknown_registers,
            skipped_draws: host.skipped_draws,
        };
        counts.write(given!(statistics), statistics_bytes)
    })
}

/// What happened from one flip to the next, on all queues. Later releases add fields at its end.
#[repr(C)]
pub struct DoorbellFrameStatistics {
    /// The frame's number, from 1. It is 0 before the first flip.
    pub number: u64,
    /// The time between the two flips.
    pub wall_ns: u64,
    /// The time inside `doorbell_submit`, on all threads together.
    pub submitting_ns: u64,
    /// The time for which the command processor's thread was busy.
    pub busy_ns: u64,
    /// The time for which the host's GPU ran, if it has a clock.
    pub gpu_ns: u64,
    /// Submissions queued.
    pub submissions: u64,
    /// Draws run.
    pub draws: u64,
    /// Dispatches run.
    pub dispatches: u64,
    /// The host's barriers.
    pub barriers: u64,
    /// Its render passes.
    pub passes: u64,
    /// Pipelines that were made, which is where a stutter comes from.
    pub pipelines: u64,
    /// Times that part of an image was detiled or tiled back.
    pub image_conversions: u64,
}

// SAFETY: its fields are numbers.
unsafe impl Growing for DoorbellFrameStatistics {
    const FIRST_BYTES: usize = 12 * 8;
}

/// What `doorbell_last_frame` calls, with the size that the caller's `DoorbellFrameStatistics` has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_last_frame_sized(
    gpu: *const DoorbellGpu,
    frame: *mut DoorbellFrameStatistics,
    frame_bytes: usize,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        let last = gpu.last_frame();
        let counts = DoorbellFrameStatistics {
            number: last.number,
            wall_ns: last.wall.as_nanos() as u64,
            submitting_ns: last.submitting.as_nanos() as u64,
            busy_ns: last.busy.as_nanos() as u64,
            gpu_ns: last.gpu.as_nanos() as u64,
            submissions: last.submissions,
            draws: last.draws,
            dispatches: last.dispatches,
            barriers: last.barriers,
            passes: last.passes,
            pipelines: last.pipelines,
            image_conversions: last.image_conversions,
        };
        counts.write(given!(frame), frame_bytes)
    })
}

/// The guest's clock, as a timestamp would read it now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_timestamp(gpu: *const DoorbellGpu, timestamp: *mut u64) -> DoorbellStatus {
    on(given!(gpu), |gpu| given!(timestamp).fill(|| Ok(gpu.timestamp())))
}
