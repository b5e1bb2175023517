//! Save states and captures.

use crate::config::DoorbellConfig;
use crate::growing::Growing;
use crate::handles::{DoorbellGpu, boxed, on};
use crate::present::DoorbellDisplayBuffer;
use crate::status::{DoorbellStatus, given, guard};
use doorbell::Gpu;
use doorbell::capture::PendingFile;
use std::ffi::c_char;
use std::fs::File;

/// Writes the queues and the memory that `doorbell_map` made to a file, which appears whole or not at all. The queues
/// stay paused, with the frontend's own memory up to date, until `doorbell_resume`. Guest threads must be stopped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_save_state(gpu: *const DoorbellGpu, path: *const c_char) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        let mut file = PendingFile::create(given!(path).text()?)?;
        gpu.save_state(&mut file)?;
        Ok(file.commit()?)
    })
}

/// What `doorbell_restore` calls, with the size that the caller's `DoorbellConfig` has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_restore_sized(
    config: *const DoorbellConfig,
    config_bytes: usize,
    path: *const c_char,
    gpu: *mut *mut DoorbellGpu,
) -> DoorbellStatus {
    guard(|| {
        let config = DoorbellConfig::read(given!(config), config_bytes)?;
        given!(gpu)
            .fill(|| Ok(boxed(Gpu::restore(config.config()?, File::open(given!(path).text()?)?, config.listener())?)))
    })
}

/// Holds every queue between two packets, and waits for the host to finish what it has. A `doorbell_submit` that
/// conflicts with queued work then waits for `doorbell_resume`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_pause(gpu: *const DoorbellGpu) -> DoorbellStatus {
    on(given!(gpu), |gpu| Ok(gpu.pause()?))
}

/// Lets the queues run again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_resume(gpu: *const DoorbellGpu) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        gpu.resume();
        Ok(())
    })
}

/// Starts writing a capture that replays by itself, at any moment. Each `doorbell_end_frame` checks the frame's results.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_start_capture(
    gpu: *const DoorbellGpu,
    path: *const c_char,
    name: *const c_char,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| Ok(gpu.start_capture(given!(path).text()?, given!(name).text()?)?))
}

/// Ends a frame of the capture, if one is running, and checks its results. `doorbell_end_frame` does so too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_capture_frame(gpu: *const DoorbellGpu) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        gpu.capture_frame();
        Ok(())
    })
}

/// Checks the GPU's results so far, if a capture is running, without ending a frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_capture_results(gpu: *const DoorbellGpu) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        gpu.capture_results();
        Ok(())
    })
}

/// Adds a check that `doorbell replay --pictures` shows, if a capture is running. The buffer is linear, with 8-bit
/// components and its pitch given, and `name` is new to the capture.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_capture_picture(
    gpu: *const DoorbellGpu,
    buffer: *const DoorbellDisplayBuffer,
    name: *const c_char,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| Ok(gpu.capture_picture(&given!(buffer).get()?.buffer()?, given!(name).text()?)?))
}

/// Adds the last checks and closes the capture. A failure to write any of it is reported here.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_finish_capture(gpu: *const DoorbellGpu) -> DoorbellStatus {
    on(given!(gpu), |gpu| Ok(gpu.finish_capture()?))
}
