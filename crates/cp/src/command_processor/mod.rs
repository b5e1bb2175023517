//! The scheduler: guest threads queue submissions, one thread runs them, and another reports on them.
//!
//! The lock order is a queue's front, its back, then the scheduler's state. A snapshot takes backs
//! under the state's lock, but only while the command processor is held. No callback runs, and no
//! memory is fetched, under the state's lock.

mod clock;
mod ends;
mod events;
mod execute;
mod float_mode;
mod flush;
mod handle;
mod log;
mod observer;
mod overlap;
mod preparing;
mod processor;
mod schema;
mod schema_conversion;
mod settings;
mod shared;
mod slices;
mod snapshot;
mod state;
mod sync;
#[cfg(test)]
mod tests;
mod waiting;

pub use handle::{CommandProcessor, Setup};
pub use log::{Entry, Log};
pub use observer::{Observer, PacketRan, Preparation, Stale};
pub use settings::{Clock, Error, Event, OnFault, PrepareMode, Settings, Statistics, Waiting};
pub use snapshot::Snapshot;
pub use waiting::Frozen;
