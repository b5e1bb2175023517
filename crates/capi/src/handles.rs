//! What C holds by pointer.

use crate::status::{DoorbellStatus, Given, Outcome, guard};
use doorbell::{Gpu, HostDevice};

/// One guest GPU.
pub struct DoorbellGpu(pub(crate) Gpu);

/// A Vulkan device that Doorbell has opened or adopted, for the frontend and any number of GPUs to share.
pub struct DoorbellDevice(pub(crate) HostDevice);

pub(crate) fn boxed(gpu: Gpu) -> *mut DoorbellGpu {
    Box::into_raw(Box::new(DoorbellGpu(gpu)))
}

/// Frees `pointer`, which came from `Box::into_raw` or is null.
pub(crate) fn free<T>(pointer: Given<T>) -> Outcome {
    let pointer = pointer.optional().map(|pointer| pointer.pointer()).transpose()?;
    // SAFETY: the caller is done with it.
    drop(pointer.map(|pointer| unsafe { Box::from_raw(pointer.as_ptr()) }));
    Ok(())
}

/// Runs the body of a function on a GPU.
pub(crate) fn on(gpu: Given<DoorbellGpu>, body: impl FnOnce(&Gpu) -> Outcome) -> DoorbellStatus {
    guard(|| body(&gpu.get()?.0))
}
