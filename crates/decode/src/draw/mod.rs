//! From registers and draw packets to the draws that backends run.
//!
//! State is decoded in groups, and a group only when one of its registers has changed. A draw that
//! changes nothing but user data traces its programs and pushes one operation.

mod adjustments;
pub(crate) mod assembly;
mod blend;
pub(crate) mod dirty;
mod drawer;
mod dynamic;
mod faces;
mod fixed;
pub(crate) mod handover;
pub(crate) mod indices;
pub(crate) mod interface;
pub(crate) mod packet;
mod pass;
mod passes;
pub(crate) mod programs;
mod scissors;
mod special;
pub(crate) mod stage;
mod stencil;
mod targets;
pub(crate) mod tracer;
mod viewports;

pub use drawer::Drawer;
pub use packet::*;
