//! Vertex work that a host's primitive assembly cannot feed: tessellation, geometry shaders,
//! primitive shaders whose lanes work together, and streamout.
//!
//! A host's kernels cut a draw into *groups* of vertices and primitives, in the buffers that
//! [`layout`] describes. A program with an [`Abi`] runs as compute, one workgroup for each group,
//! with the registers that the hardware would give its waves, and its exports go to a buffer. A
//! last stage whose lanes are independent can instead be a host vertex shader with a [`Feed`].
//! A primitive shader that assembles its own [`List`] needs no kernel, and can be a host's mesh shader.

mod abi;
mod emit;
mod exports;
mod launch;
pub mod layout;
mod list;
mod mesh;
mod records;
mod rings;
mod sharing;
mod vertex_function;

pub use abi::{Abi, Emits, Exports, Feed, Instancing, Lanes, List, Role, VertexSgprs};
pub(crate) use emit::message;
pub(crate) use exports::export;
pub(crate) use launch::prologue;
pub use mesh::MeshLimits;
pub use rings::RingOffset;
pub(crate) use rings::ring_bindings;
pub use vertex_function::host_reads_indices;
pub(crate) use vertex_function::{feed, replay};
