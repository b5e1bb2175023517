//! What a guest's GPU understands, as tables: its [`packet`]s and its [`registers`].
//!
//! One table drives decoding, printing and building streams. Nothing here runs a packet.

mod compare;
mod guest;
pub mod packet;
pub mod registers;
pub mod support;
mod tiling;

pub use compare::Compare;
pub use guest::{Generation, Guest, TileTables};
