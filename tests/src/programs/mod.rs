//! Control flow and cross-lane work in whole programs.
