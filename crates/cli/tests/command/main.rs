//! The command, as its users run it.

mod bad_input;
mod explaining;
mod hosts;
mod kit;
mod replaying;
mod rewriting;
#[cfg(target_os = "linux")]
mod running;
