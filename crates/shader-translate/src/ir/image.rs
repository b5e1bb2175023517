//! Access to an image: as the guest asks for it, and as a host does it.
//!
//! What an instruction does depends on its descriptors. So lowering gives [`ImageOp::Guest`], and
//! specialisation expands that, for the [`DescriptorKind`]s of one variant, into the other operations.

mod kind;

pub use kind::{Class, DescriptorKind};

use serde::{Deserialize, Serialize};

use super::{Atomic, Effect, Function, Op};
use crate::Stage;
use crate::isa::{self, Dim};

/// The descriptor set that holds a program's images and samplers.
pub const IMAGE_SET: u32 = 1;

/// The descriptor set that is the bindless heap: an array of sampled images, and one of samplers.
pub const HEAP_SET: u32 = 2;
/// The binding of the heap's images.
pub const HEAP_IMAGES: u32 = 0;
/// The binding of its samplers.
pub const HEAP_SAMPLERS: u32 = 1;
/// In place of a descriptor's place: it is in the heap. An operation's last operands then say where: first the
/// image's place, and then the sampler's.
pub const HEAP: u16 = u16::MAX;

/// Access to an image. The first operand is always the mask of lanes that take part; reads may
/// ignore it. Coordinates are x, y, then z or the layer; for a cube they are a direction and a layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageOp {
    /// (mask, T#, S#, data, addresses): four Words, as its data registers get them.
    Guest(GuestAccess),
    /// (each dword): Words. Extracting from it folds, so it never reaches a backend.
    Bundle,
    /// (mask, coordinates, then what [`Sample`] lists): four Words, or a B32 for a comparison.
    Sample(HostImage, HostSampler, Sample),
    /// (mask, coordinates without a layer): the level of detail, clamped and unclamped.
    QueryLod(HostImage, HostSampler),
    /// (mask, three coordinates, the level or sample): four Words. Outside the image they are zero.
    Load(HostImage),
    /// (mask, three coordinates, the sample, four dwords). Stores outside the image are dropped.
    Store(HostImage),
    /// (mask, three coordinates, the sample, data), and then any comparand: the old B32.
    Atomic(HostImage, Atomic),
    /// (mask, level): the width, height, depth or layers, and the number of levels.
    Size(HostImage),
    /// (mask, three coordinates, the sample): the two halves of a texel's guest address, and 1 if there is
    /// such a texel. Only the interpreter has it.
    Locate(HostImage),
}

impl ImageOp {
    /// How freely it may be removed or shared.
    pub fn effect(self) -> Effect {
        match self {
            Self::Guest(access) if access.writes() => Effect::Writes,
            Self::Store(_) | Self::Atomic(..) => Effect::Writes,
            Self::Bundle => Effect::Pure,
            _ => Effect::Reads,
        }
    }

    /// What it needs bound.
    pub fn resources(self) -> impl DoubleEndedIterator<Item = Resource> {
        let (image, sampler) = match self {
            Self::Guest(_) | Self::Bundle => (None, None),
            Self::Sample(image, sampler, _) | Self::QueryLod(image, sampler) => (Some(image), Some(sampler)),
            Self::Load(image)
            | Self::Store(image)
            | Self::Atomic(image, _)
            | Self::Size(image)
            | Self::Locate(image) => (Some(image), None),
        };
        image.map(Resource::Image).into_iter().chain(sampler.map(Resource::Sampler))
    }
}

/// What matters of a MIMG instruction once its registers are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GuestAccess {
    pub(crate) op: isa::ImageOp,
    /// `None` on GCN, where the T# gives the shape.
    pub(crate) dim: Option<Dim>,
    pub(crate) dmask: u8,
    /// How many operands are data.
    pub(crate) data: u8,
    pub(crate) layered: bool,
    pub(crate) unnormalised: bool,
    pub(crate) a16: bool,
    pub(crate) d16: bool,
    pub(crate) derivatives: Derivatives,
    /// It gives only the status that TFE and LWE ask for: 1 if a texel is not resident.
    pub(crate) status: bool,
}

impl GuestAccess {
    pub(crate) fn writes(self) -> bool {
        matches!(self.op, isa::ImageOp::Store { .. } | isa::ImageOp::Atomic(_))
    }
}

/// Where a stage gets the derivatives of an implicit level of detail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Derivatives {
    Host,
    /// From each four lanes.
    Lanes,
    /// Neighbouring lanes are unrelated.
    None,
}

/// The kind of a host view. Everything but a volume has layers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ViewKind {
    /// Planes.
    Layers,
    /// Planes with samples.
    Samples,
    /// A volume.
    Volume,
    /// Cubes.
    Cubes,
}

/// What a host view gives a shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Texel {
    /// Floats.
    Float,
    /// Floats, taken off the sRGB curve if the texels could be on it.
    Srgb,
    /// Floats, left on that curve if they are.
    Unorm,
    /// Unsigned integers.
    Uint,
    /// Signed integers.
    Sint,
    /// Depth, for comparing.
    Depth,
    /// In place of each texel, a float: 1 if its bytes are not mapped, and otherwise 0, as the border is too.
    Holes,
    /// The bits of elements of this many bytes, as a storage image of one level.
    Raw {
        /// 1, 2, 4, 8 or 16.
        bytes: u8,
        /// The level, counted from the descriptor's first.
        level: u8,
        /// Eight bytes are one integer, for atomics.
        whole: bool,
    },
}

/// A host view of one of the trace's descriptors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HostImage {
    /// The T#'s place among the trace's descriptors.
    pub descriptor: u16,
    /// The kind of view.
    pub kind: ViewKind,
    /// What it gives.
    pub texel: Texel,
}

/// A host sampler made from one of the trace's descriptors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HostSampler {
    /// The S#'s place among the trace's descriptors.
    pub descriptor: u16,
    /// The place of the T# that it is used with, or [`HEAP`].
    pub image: u16,
    /// What that image gives.
    pub texel: Texel,
}

/// Something in the [`IMAGE_SET`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Resource {
    /// A sampled or a storage image.
    Image(HostImage),
    /// A sampler.
    Sampler(HostSampler),
    /// The [`HEAP_SET`], which has no binding here.
    Heap,
}

impl Resource {
    /// Whether an operation finds it in the heap.
    pub fn is_in_heap(self) -> bool {
        match self {
            Self::Image(HostImage { descriptor, .. }) | Self::Sampler(HostSampler { descriptor, .. }) => {
                descriptor == HEAP
            }
            Self::Heap => true,
        }
    }
}

/// The binding of a stage's resource number `index`. A draw's two stages share the set, so they take turns.
pub fn binding(index: usize, stage: &Stage) -> u32 {
    2 * index as u32 + u32::from(stage.feeds_rasteriser())
}

/// What a specialised function needs bound, in the order of its bindings.
pub fn resources(function: &Function) -> Vec<Resource> {
    let operations = function.values().filter_map(|value| match function.op(value) {
        Op::Image(op) => Some(op),
        _ => None,
    });
    let bound = |resource: Resource| if resource.is_in_heap() { Resource::Heap } else { resource };
    let mut resources: Vec<_> = operations.flat_map(ImageOp::resources).map(bound).collect();
    resources.sort_unstable();
    resources.dedup();
    resources
}

/// The variant of a host sample. Its operands follow the coordinates in the order of the fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sample {
    /// Whether there is a reference to compare with.
    pub compare: bool,
    /// The level of detail.
    pub lod: Lod,
    /// Whether there is an offset for each axis. They are constants, except in a gather.
    pub offset: bool,
}

/// Where a host sample's level of detail comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lod {
    /// The host's derivatives.
    Implicit,
    /// Those, and a bias.
    Bias,
    /// An operand.
    Explicit,
    /// The derivatives of each axis across, then down.
    Gradients,
    /// None: it gathers this component from the first level.
    Gather(u8),
}

impl ViewKind {
    /// The coordinates that have derivatives.
    pub const fn axes(self) -> usize {
        if matches!(self, Self::Volume | Self::Cubes) { 3 } else { 2 }
    }

    /// All coordinates of a sample.
    pub const fn coordinates(self) -> usize {
        if matches!(self, Self::Cubes) { 4 } else { 3 }
    }
}
