//! Draws whose vertex work runs as compute.

mod operation;
mod source;
mod streamout;

pub use operation::*;
pub use source::Source;
pub use streamout::*;
