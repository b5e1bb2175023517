//! Analyses of the IR, and rewrites of it.

mod addresses;
mod alone;
mod copy;
mod facts;
mod fusing;
pub(crate) mod hazards;
mod helpers;
mod idle;
mod independence;
mod layout;
mod masks;
mod quad_lds;
mod sharing;
mod specialise;
mod spills;
mod structure;

pub(crate) use copy::{Rewrite, copy};
pub(crate) use layout::{Layout, Plan, for_host, for_vertices};
pub(crate) use masks::simplify;
pub(crate) use specialise::specialise;
pub(crate) use spills::reloaded;
pub(crate) use structure::{Node, Structure};

/// How often an analysis goes round a function's loops before it assumes the worst.
const MAX_SWEEPS: usize = 16;
