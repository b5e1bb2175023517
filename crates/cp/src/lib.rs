//! The PM4 command processor: packets, registers, written spans and settled reads.
//!
//! A guest thread *prepares* each submission as it hands it to the [`CommandProcessor`]: it walks
//! the [`packet`]s, carries the [`registers`], finds the programs and traces their descriptors. The
//! command processor's own thread then gives the resulting [`Operation`]s to a [`Backend`].
//!
//! [`written_spans`] and the [`Rig`] show all this with no device, for unit tests.

mod backend;
mod command_processor;
mod dispatch;
pub mod draw;
mod fault;
pub mod geometry;
mod guest;
mod ids;
pub mod image;
pub mod limits;
pub mod memory;
pub mod packet;
mod prepare;
mod register_file;
pub mod registers;
mod rig;
mod spans;
mod submit;
mod wait;
mod walk;

pub use backend::{Arenas, Arguments, Backend, Batch, Failed, Fence, Late, Lookahead, Operation};
pub use command_processor::*;
pub use dispatch::{Dispatch, Groups, Pipeline};
pub use fault::{Cause, Fault};
pub use guest::{Generation, Guest, TileTables};
pub use ids::{Place, Queue, SubmissionId};
pub use prepare::Override;
pub use register_file::RegisterFile;
pub use rig::{Rig, written_spans};
pub use spans::{Unbounded, Writer, WrittenSpan, WrittenSpans};
pub use submit::{Buffer, Commands, Flip, Interrupt, Ring, Submit};
pub use wait::{Compare, Condition, Wait};
