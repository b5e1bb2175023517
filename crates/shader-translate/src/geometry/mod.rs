//! Vertex work that a host's primitive assembly cannot feed: tessellation, geometry shaders,
//! primitive shaders whose lanes work together, and streamout.
//!
//! A host's kernels cut a draw into *groups* of vertices and primitives, in the buffers that
//! [`layout`] describes. A program with an [`Abi`] runs as compute, one workgroup for each group,
//! with the registers that the hardware would give its waves, and its exports go to a buffer. A
//! last stage whose lanes are independent can instead be a host vertex shader with a [`Feed`].

mod abi;
mod emit;
mod exports;
mod launch;
pub mod layout;
mod list;
mod records;
mod rings;
mod vertex_function;

pub use abi::{Abi, Emits, Exports, Feed, Instancing, Lanes, Role, VertexSgprs};
pub(crate) use emit::message;
pub(crate) use exports::export;
pub(crate) use launch::prologue;
pub use rings::RingOffset;
pub(crate) use rings::ring_bindings;
pub use vertex_function::host_reads_indices;
pub(crate) use vertex_function::{feed, replay};
