//! Tests of Doorbell as a whole.
#![cfg(test)]

mod command_processor;
mod compiling;
mod draws;
mod fields;
mod fixtures;
mod geometry;
mod images;
mod instructions;
mod memory_access;
mod ordering;
mod programs;
mod stand_ins;
mod titles;
