//! Draws whose vertex work is more than a host vertex shader can do: tessellation, geometry
//! shaders, primitive shaders whose lanes work together, streamout, and primitives that hosts lack.

pub(crate) mod direct;
pub(crate) mod list;
mod rings;
pub(crate) mod shape;
mod stages;
mod streamout;

pub use streamout::{buffer_update, sample_statistics};
