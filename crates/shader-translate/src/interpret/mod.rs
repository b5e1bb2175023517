//! Runs the IR on the CPU.
