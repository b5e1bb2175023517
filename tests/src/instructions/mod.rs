//! The meaning of each instruction.
