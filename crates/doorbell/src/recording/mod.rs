//! Captures and save states, made from inside a frontend.

mod captures;
pub(crate) mod convert;
pub(crate) mod log;
mod memory_records;
mod state;
mod tape;
