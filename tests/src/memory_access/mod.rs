//! Memory instructions, against values worked out from AMD's manuals.
//!
//! Each kernel runs on both backends, and every byte that it changes must lie in its spans.

mod addresses;
mod atomics;
mod buffers;
mod forks;
mod formats;
mod garbage;
mod in_step;
mod kernel;
mod rays;
mod shares;
mod spans;
mod tracing;
mod waiting;
