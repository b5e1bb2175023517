//! The API that frontends use.

mod callbacks;
mod captures;
mod display;
mod flips;
mod frames;
mod kit;
mod log;
mod own_device;
mod private_packets;
mod random_guests;
mod shared_captures;
mod shared_memory;
mod states;
#[cfg(target_os = "linux")]
mod traps;
#[cfg(windows)]
mod views;
