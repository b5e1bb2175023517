//! The image cache: host images that stand for tiled guest bytes.
//!
//! Guest memory, as the host's buffers hold it, is the truth. Each slice of each level of a host
//! image is stale, clean or dirty against it. An image is loaded when it is used, and stored back
//! only when something else reaches its bytes: a buffer access, the CPU, or another image. So
//! aliases of any format or size agree, and nothing is converted in a steady frame.

mod attachment;
mod bind;
mod bindless;
mod cached;
mod clear;
mod coherence;
mod depth_copy;
mod format;
mod index;
mod kernels;
mod kind;
mod lookup;
mod plane;
mod present;
mod sampler;
mod set;
mod textures;
mod transfer;
mod twin;
mod watch;

pub(crate) use attachment::attachment_formats;
pub(crate) use bind::specialisation;
pub(crate) use bindless::HeapView;
pub(crate) use index::Index as SpanIndex;
pub(crate) use kind::{kind_on_host, meet_any_sampler};
use memory::{GuestAddress, SpanSet};
pub(crate) use operations::image::ProgramRun;
use operations::image::View;
use rustc_hash::FxHashMap;
pub(crate) use sampler::sampler_for_any_image;
pub(crate) use set::{ImageBindings, set_layout};
use shader_translate::ir::image::DescriptorKind;
use smallvec::SmallVec;

use self::cached::Cached;
use self::plane::Plane;

/// Names a plane of a cached image. Numbers are not used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct PlaneId {
    image: u32,
    plane: usize,
}

/// What the image cache has done since its backend was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ImageStatistics {
    /// The device memory that images take now, in bytes.
    pub bytes: u64,
    /// Host images that were made.
    pub images_made: u64,
    /// Times that part of an image was detiled from guest bytes.
    pub loads: u64,
    /// Times that part of an image was tiled back.
    pub stores: u64,
    /// Times that part of an image was copied from another that has the same texels.
    pub copies: u64,
}

impl crate::HostBackend {
    /// What the image cache has done so far.
    pub fn image_statistics(&self) -> ImageStatistics {
        self.with_recorder(|recorder| Ok(recorder.images.statistics)).unwrap_or_default()
    }
}

/// All the images of one device.
#[derive(Default)]
pub(crate) struct Images {
    cached: FxHashMap<u32, Cached>,
    next_number: u32,
    /// Oldest first.
    by_address: FxHashMap<GuestAddress, SmallVec<[PlaneId; 2]>>,
    /// Images, under the spans of their planes and of those planes' metadata.
    index: index::Index,
    /// At least the bytes whose change would make some part stale, or its metadata news.
    watched: watch::Watch,
    /// At least the bytes of every dirty part.
    dirty: watch::Watch,
    /// Changes whenever a part loses standing, so that what was acquired must be acquired again.
    epoch: u64,
    /// What the operation `stored_to_by` has bound for stores.
    stored_to: Vec<(PlaneId, View)>,
    stored_to_by: u64,
    /// What draws write, and the epoch in which all of that was known to be dirty.
    attached: Vec<(PlaneId, View)>,
    attached_epoch: Option<u64>,
    /// Dirty parts that have holes, and so hold texels that guest memory has dropped.
    holed: Vec<(PlaneId, plane::Part)>,
    /// Once the bindless heap has any view: the bytes of the images whose views may be stale.
    outdated: Option<SpanSet>,
    /// What the current round of a trial stores to.
    saved: Vec<(PlaneId, View)>,
    statistics: ImageStatistics,
    budget: u64,
    textures: textures::Textures,
    kinds: Vec<DescriptorKind>,
    sets: set::Sets,
    samplers: sampler::Samplers,
    kernels: kernels::Kernels,
}

impl Images {
    /// A cache that keeps to `budget` bytes of device memory, unless one operation needs more.
    pub(crate) fn new(budget: u64) -> Self {
        Self { budget, ..Self::default() }
    }

    /// The most bytes that images may take.
    pub(crate) fn budget(&self, cx: &crate::context::Context) -> u64 {
        self.budget.min(cx.residency.budget.bytes())
    }

    /// While this stays the same, every attachment that was acquired is still current.
    #[inline]
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch
    }

    fn image(&mut self, id: PlaneId) -> &mut Cached {
        self.cached.get_mut(&id.image).expect("ids of removed images are not kept")
    }

    fn plane(&mut self, id: PlaneId) -> &mut Plane {
        &mut self.image(id).planes[id.plane]
    }
}
