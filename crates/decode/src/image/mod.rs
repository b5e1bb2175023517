//! From descriptors and target registers to images.

pub(crate) mod resolve;
pub(crate) mod target;
