//! Translates GCN and RDNA machine code to SPIR-V, interprets it, and traces what it reads and writes.
