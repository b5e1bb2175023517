//! Image descriptors, samplers and render targets, decoded for backends.

mod kind;
mod pixels;
mod resolve;
mod sampler;
mod stand_in;
mod target;
mod texture;
mod tiling;
mod view;

pub use kind::ProgramRun;
pub(crate) use resolve::resolve;
pub use resolve::{Arenas, Bound, Resolved};
pub use sampler::{Border, Filter, Reduction, Sampler, Wrap};
pub use stand_in::{Move, StandIn, host_channels};
pub use target::{ColorTarget, DepthTarget};
pub use texture::{Content, Select, Texels, Texture};
pub use view::{Image, Metadata, Run, View};

/// `count` bits of `word`, from bit `first` up.
const fn bits(word: u32, first: u32, count: u32) -> u32 {
    word >> first & ((1 << count) - 1)
}
