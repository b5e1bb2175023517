//! From registers and draw packets to the draws that backends run.
//!
//! State is decoded in groups, and a group only when one of its registers has changed. A draw that
//! changes nothing but user data traces its programs and pushes one operation.

mod assembly;
mod dirty;
mod drawer;
mod dynamic;
mod fixed;
mod interface;
mod operation;
mod packet;
mod passes;
mod programs;
mod special;
mod state;
mod targets;
mod tracer;
mod viewports;

pub use assembly::{Count, Indices, Primitive, Vertices};
pub use dirty::Dirty;
pub(crate) use dirty::GROUPS_OF_SLOTS;
pub use drawer::MOST_VERTICES;
pub(crate) use drawer::{Drawer, Handover};
pub(crate) use interface::{state_words, vertex_launch};
pub use operation::*;
pub use packet::*;
pub(crate) use programs::{KnownPrograms, StageRegisters};
pub use state::*;
pub(crate) use tracer::{Ids, Tracer};

/// Appends to an arena, and gives the item's place.
pub(crate) fn push<T>(arena: &mut Vec<T>, item: T) -> u32 {
    arena.push(item);
    arena.len() as u32 - 1
}
