//! The instruction sets: decoding and disassembly against LLVM, and what each ALU opcode computes.

mod disassembly;
mod encodings;
