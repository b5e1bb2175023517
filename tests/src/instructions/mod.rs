//! The instruction sets: decoding and disassembly against LLVM, and what each ALU opcode computes.

mod disassembly;
mod division;
mod encodings;
pub mod kernel;
mod lanes;
mod modes;
mod operands;
mod scalar;
mod states;
mod vector;
mod vector_model;
mod worked;
