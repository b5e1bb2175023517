//! Save states and captures.

use crate::config::boxed;
use crate::status::{given, guard, on};
use crate::{DoorbellConfig, DoorbellGpu, DoorbellStatus};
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

/// Makes a GPU from a save state. It begins paused: map the frontend's memory as it was, and call `doorbell_resume`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_restore(
    config: *const DoorbellConfig,
    path: *const c_char,
    gpu: *mut *mut DoorbellGpu,
) -> DoorbellStatus {
    guard(|| {
        let config = given!(config).get()?;
        given!(gpu)
            .fill(|| Ok(boxed(Gpu::restore(config.config()?, File::open(given!(path).text()?)?, config.listener())?)))
    })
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

/// Adds the last checks and closes the capture. A failure to write any of it is reported here.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_finish_capture(gpu: *const DoorbellGpu) -> DoorbellStatus {
    on(given!(gpu), |gpu| Ok(gpu.finish_capture()?))
}
