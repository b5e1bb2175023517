//! Draws whose vertex work is more than a host vertex shader can do: tessellation, geometry
//! shaders, primitive shaders whose lanes work together, streamout, and primitives that hosts lack.

mod direct;
mod list;
mod operation;
mod rings;
mod shape;
mod source;
mod stages;
mod streamout;

pub(crate) use direct::{prepare, prepare_as_last};
pub(crate) use list::Lists;
pub use operation::*;
pub use source::Source;
pub use streamout::{STREAMOUT_STATE, Streamout};
pub(crate) use streamout::{buffer_update, sample_statistics};
