//! Analyses of the IR, and rewrites of it.

mod copy;
mod masks;

pub(crate) use copy::{Rewrite, copy};
pub(crate) use masks::simplify;
