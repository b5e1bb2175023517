//! The API that frontends use.

mod callbacks;
mod captures;
mod display;
mod kit;
#[cfg(target_os = "linux")]
mod shared_memory;
mod states;
