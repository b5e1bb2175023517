//! The API that frontends use.

mod callbacks;
mod captures;
mod display;
mod flips;
mod kit;
mod log;
mod private_packets;
#[cfg(target_os = "linux")]
mod random_guests;
#[cfg(target_os = "linux")]
mod shared_captures;
#[cfg(target_os = "linux")]
mod shared_memory;
mod states;
#[cfg(target_os = "linux")]
mod traps;
