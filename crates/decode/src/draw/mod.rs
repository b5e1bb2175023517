//! From registers and draw packets to the draws that backends run.
//!
//! State is decoded in groups, and a group only when one of its registers has changed. A draw that
//! changes nothing but user data traces its programs and pushes one operation.

pub(crate) mod assembly;
pub(crate) mod dirty;
pub(crate) mod drawer;
mod dynamic;
mod fixed;
pub(crate) mod interface;
pub(crate) mod packet;
mod passes;
pub(crate) mod programs;
mod special;
mod targets;
pub(crate) mod tracer;
mod viewports;

pub use drawer::Drawer;
pub use packet::*;
