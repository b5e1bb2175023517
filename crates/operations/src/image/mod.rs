//! Image descriptors, samplers and render targets.

pub(crate) mod arenas;
mod bits;
mod cases;
mod kind;
mod pixels;
mod sampler;
mod stand_in;
pub(crate) mod target;
mod texture;
pub(crate) mod view;

pub use arenas::{Arenas, Bound, Deferred, Resolved};
pub use cases::Cases;
pub use kind::ProgramRun;
pub use sampler::{Border, Filter, Reduction, Sampler, Wrap};
pub use stand_in::{Move, StandIn, host_channels};
pub use target::{ColorTarget, DepthTarget};
pub use texture::{Content, Select, Texels, Texture};
pub use view::{Image, Metadata, Run, View};
