//! Doorbell's GPU backend. It runs the command processor's operations on a Vulkan device that
//! wgpu has opened, and reads no packet or register.
//!
//! Open a [`HostDevice`], and give a [`HostBackend`] on it to the command processor.
//!
//! Inside, each layer uses only those before it: `vk` wraps Vulkan, `recording` orders commands
//! and submits them, `residency` keeps copies of guest memory, and `encoder` joins those two. The
//! `image` cache stands beside the encoder in a `recorder`, through which `transfer`, `compute`,
//! `draw` and `geometry` record operations for the `backend`.

mod acquire;
mod backend;
mod bindless;
mod compile;
mod compute;
mod draw;
mod encoder;
mod error;
mod eviction;
mod geometry;
mod image;
mod kernel;
mod labels;
mod pointers;
mod prefetch;
mod readback;
mod recorder;
mod recording;
mod residency;
mod scaling;
mod shaders;
mod skipping;
mod statistics;
mod timestamps;
mod transfer;
mod trial;
mod unmapped;
mod vk;

pub use backend::{HostBackend, HostOptions};
pub use compile::{CompileStatistics, WarmUp};
pub use error::Error;
pub use image::ImageStatistics;
pub use shader_translate::Resolution;
pub use statistics::HostStatistics;
pub use vk::{
    AdapterInfo, AdapterReport, DeviceNeeds, HostDevice, Lack, PresentTarget, Quirk, RawHandles, Semaphore,
    adapter_reports, adapters,
};
/// The version of wgpu whose device and queue a [`HostDevice`] shares.
pub use wgpu;

type Result<T, E = operations::Cause> = std::result::Result<T, E>;
