//! Preparing: turning packets into operations, ahead of the queue that will run them.
//!
//! It is pure. It reads memory only through [`SettledReads`], writes none, and leaves its changes
//! to the registers as a list that can be kept or taken back.

mod log;
pub(crate) mod own;
pub(crate) mod preparation;
pub(crate) mod prepared;
pub(crate) mod reads;
mod windows;
