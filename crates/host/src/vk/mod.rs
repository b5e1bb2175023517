//! Thin wrappers over Vulkan 1.3. All of the crate's `unsafe` is in here.
//!
//! Every object is an [`Owned`] handle. Dropping one destroys it only after the host submission
//! that is being recorded has finished, so a command may name any object that is alive when the
//! command is recorded. The wrappers keep objects alive and ranges within their buffers; the
//! order of accesses is the business of [`crate::recording`].

mod adapter;
mod adopt;
mod budget;
mod buffer;
mod capabilities;
mod commands;
mod descriptors;
mod device;
mod features;
pub(crate) mod graphics;
pub(crate) mod image;
mod labels;
mod lease;
mod owned;
mod pictures;
mod pipeline;
mod queue;
mod quirks;
mod report;
mod shader;
mod timeline;
mod timestamps;

pub use adapter::{AdapterInfo, adapters};
pub use adopt::DeviceNeeds;
pub(crate) use buffer::{Buffer, Location, Slice};
pub(crate) use capabilities::Capability;
pub use capabilities::Lack;
pub(crate) use commands::{CommandPool, Commands};
pub(crate) use descriptors::{ArgumentSet, Descriptor, SetLayout};
pub(crate) use device::Device;
pub use device::{HostDevice, RawHandles};
pub(crate) use labels::Label;
pub(crate) use owned::{DeviceMemory, Owned};
pub use pictures::PresentTarget;
pub(crate) use pictures::Target;
pub(crate) use pipeline::{Pipeline, PipelineCache, PipelineLayout};
pub use queue::Semaphore;
pub(crate) use quirks::HostQuirks;
pub use quirks::Quirk;
pub use report::{AdapterReport, adapter_reports};
pub(crate) use shader::ShaderModule;
pub(crate) use timeline::{Serial, Submitted};
pub(crate) use timestamps::Timestamps;

/// The result of a call to the driver. `?` turns its error into a [`operations::Cause`].
pub(crate) type Result<T> = std::result::Result<T, crate::Error>;
