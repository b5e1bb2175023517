//! The work that the command processor gives a [`Backend`]: copies, dispatches and draws, with all
//! their state decoded. A backend needs this crate and guest memory, and sees no packet and no register.

mod backend;
mod dispatch;
pub mod draw;
mod fault;
pub mod geometry;
mod ids;
pub mod image;
mod wait;
mod writes;

pub use backend::{Arenas, Arguments, Backend, Batch, Failed, Fence, Late, Lookahead, Operation, buffer_write_spans};
pub use dispatch::{Dispatch, Groups, MOST_GROUPS};
pub use fault::{Cause, Fault};
pub use ids::{Place, Queue, SubmissionId};
pub use wait::{Condition, Wait};
pub use writes::{Unbounded, Writer, WrittenSpan};
