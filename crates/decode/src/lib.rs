//! From a queue's registers and a draw or dispatch packet to operations.
//!
//! It finds the programs, traces their descriptors, decodes the state, and works out what may be written.
//! It writes no guest memory, and reads it only through [`Reads`].

mod arena;
mod binding;
mod decoder;
pub mod dispatch;
pub mod draw;
pub mod geometry;
mod image;
mod output;
mod programs;
mod reads;
mod refusals;
pub mod register_file;
pub mod statistics;
mod traces;
pub mod unknown;

pub use decoder::{Caches, Decoder};
pub use output::{CurrentPacket, Output, UsedProgram, Value};
pub use programs::{Override, ProgramCache};
pub use reads::Reads;
