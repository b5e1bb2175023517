//! Preparing: turning packets into operations, ahead of the queue that will run them.
//!
//! It is pure. It reads memory only through [`SettledReads`], writes none, and leaves its changes
//! to the registers as a list that can be kept or taken back.

mod context;
mod log;
mod own;
mod prepared;
mod programs;
mod reads;
mod span_map;
mod traces;
mod windows;

pub(crate) use context::{Caches, Context, Environment, Mark};
pub(crate) use own::{OwnWrites, Value};
pub(crate) use prepared::{Action, End, Gate, Observed, Prepared, Step};
pub use programs::Override;
pub(crate) use reads::QueuedStores;
pub(crate) use span_map::SpanMap;
pub(crate) use traces::{TraceKey, Vacancy};
