//! Doorbell's C API. `include/doorbell.h` is written from these sources, and opens with the rules for all pointers.
#![expect(clippy::missing_safety_doc, reason = "the header states the one contract that every function has")]

mod config;
mod events;
mod memory;
mod present;
mod queues;
mod states;
mod status;

pub use config::*;
pub use events::*;
pub use memory::*;
pub use present::*;
pub use queues::*;
pub use states::*;
pub use status::*;
