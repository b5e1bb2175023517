//! The PM4 command processor: packets, registers, written spans and settled reads.
//!
//! A guest thread *prepares* each submission as it hands it to the [`CommandProcessor`]: it walks
//! the [`packet`]s, carries the [`registers`], finds the programs and traces their descriptors. The
//! command processor's own thread then gives the resulting [`Operation`]s to a [`Backend`].
//!
//! [`written_spans`] and the [`Rig`] show all this with no device, for unit tests.

mod command_processor;
pub mod limits;
mod markers;
mod prepare;
mod private;
mod rig;
mod spans;
mod submit;
mod walk;

pub use command_processor::*;
pub use decode::dispatch::Pipeline;
pub use decode::register_file::RegisterFile;
pub use decode::{Override, UsedProgram};
pub use markers::Marker;
pub use memory;
pub use operations::{Arenas, Arguments, Backend, Batch, Failed, Fence, Late, Lookahead, Operation};
pub use operations::{Cause, Condition, Dispatch, Fault, Groups, Place, Queue, SubmissionId, Wait};
pub use operations::{Unbounded, Writer, WrittenSpan, draw, geometry, image};
pub use pm4::{Compare, Generation, Guest, TileTables, packet, registers, support};
pub use private::{PipeStage, PrivatePacket, Tag};
pub use rig::{Rig, written_spans};
pub use spans::WrittenSpans;
pub use submit::{Buffer, Commands, Flip, Interrupt, Ring, Submit};
