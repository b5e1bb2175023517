//! Buffers, pointers and LDS.
