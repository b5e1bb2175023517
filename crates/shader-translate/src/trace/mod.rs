//! What a program reads and writes.
