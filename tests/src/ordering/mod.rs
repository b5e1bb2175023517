//! The order of host work.
