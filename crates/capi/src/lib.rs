//! Doorbell's C API. `include/doorbell.h` is written from these sources, and opens with the rules for all pointers.
#![expect(clippy::missing_safety_doc, reason = "the header states the one contract that every function has")]

mod adopt;
mod compiling;
mod config;
mod events;
mod growing;
mod handles;
mod library;
mod memory;
mod present;
mod queues;
mod states;
mod statistics;
mod status;
mod streams;
/// cbindgen:ignore
mod unsized_calls;

pub use adopt::*;
pub use compiling::*;
pub use config::*;
pub use events::*;
pub use handles::*;
pub use library::*;
pub use memory::*;
pub use present::*;
pub use queues::*;
pub use states::*;
pub use statistics::*;
pub use status::*;
pub use streams::*;
