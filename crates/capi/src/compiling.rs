//! Compiling ahead of a title.

use crate::handles::{DoorbellGpu, on};
use crate::status::{DoorbellStatus, given};
use std::ffi::{c_char, c_void};
use std::ops::ControlFlow;

/// Names the title that runs, once, before its first submission. The programs and pipelines that it uses are then kept
/// in a journal in the cache folder, and those of its earlier runs are compiled in the background.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_set_title(gpu: *const DoorbellGpu, name: *const c_char) -> DoorbellStatus {
    on(given!(gpu), |gpu| Ok(gpu.set_title(given!(name).text()?)?))
}

/// Compiles the title's journal on all cores. `report`, which may be null, is called on this thread with how many
/// pipelines are done. If it returns false, this returns at once, and the rest is left to the background.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_warm_up(
    gpu: *const DoorbellGpu,
    report: Option<unsafe extern "C" fn(user: *mut c_void, done: usize, total: usize) -> bool>,
    user: *mut c_void,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        gpu.warm_up(|done, total| {
            // SAFETY: it is the frontend's own function, with its own argument.
            let goes_on = report.is_none_or(|report| unsafe { report(user, done, total) });
            if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        Ok(())
    })
}
