//! The host runs work in the guest's order, whatever way that work takes to memory.

mod dispatches;
mod hazards;
pub(crate) mod machine;
mod rays;
