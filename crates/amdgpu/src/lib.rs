//! A virtual AMD GPU for Linux programs. [`run`] starts a program whose Mesa drivers, radeonsi and RADV, find
//! Doorbell where the `amdgpu` kernel driver would be. It needs no root and no device node.
//!
//! The program runs in a process of its own, with a small preloaded shim that forwards the device's ioctls here.
//! So the guest's Vulkan driver and the host's never meet.
#![cfg(target_os = "linux")]

mod buffer_table;
mod buffers;
mod caller;
mod capturing;
mod chip;
mod device;
mod environment;
mod fence;
mod info;
mod interrupts;
mod ioctl;
#[path = "../shim/protocol.rs"]
mod protocol;
mod refusal;
mod server;
mod session;
mod state;
mod submit;
mod syncobj;
mod timeline;
mod uapi;

pub use chip::Chip;
pub use server::run;
pub use session::{Error, Options};
