//! Draws, with their state.

pub(crate) mod operation;
pub(crate) mod state;
pub(crate) mod vertices;

pub use operation::*;
pub use state::*;
pub use vertices::*;
