//! Translates GCN and RDNA machine code to SPIR-V, interprets it, and traces what it reads and writes.
//!
//! A [`Program`] is [`Code`] lowered to the [`ir`] under a [`Config`]. Its [`trace`] finds the
//! buffers and images of each draw or dispatch, and the few words that choose its variant. A
//! variant is then run by the [`interpret`]er, or made into a [`Translation`] that a host runs
//! through the [`abi`].

pub mod abi;

mod capabilities;
mod cfg;
mod code;
mod config;
pub mod descriptor_map;
mod error;
pub mod eval;
pub mod geometry;
pub mod interpret;
pub mod ir;
pub mod isa;
pub mod link;
mod lower;
mod passes;
mod program;
mod quirks;
mod resolution;
mod spirv;
pub mod stage;
pub mod trace;
mod translation;

pub use capabilities::{Capabilities, FloatControls};
pub use code::{Code, Link, Subroutine};
pub use config::{ComputeStage, Config, Options, Ordering, Stage, Trial};
pub use error::{Error, Result};
pub use ir::WaveSize;
pub use isa::Isa;
pub use program::{Program, translate_program};
pub use quirks::Quirks;
pub use resolution::Resolution;
pub use translation::{SOURCE_HASH, Translation};
