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
mod holes;
mod index;
mod kernels;
mod kind;
mod lookup;
mod plane;
mod present;
mod sampler;
mod scaled;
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
pub(crate) use operations::image::ProgramRun;
pub(crate) use sampler::sampler_for_any_image;
pub(crate) use set::{ImageBindings, set_layout};

use std::sync::Arc;

use shader_translate::Resolution;

use self::cached::Cached;
use self::plane::Plane;
use crate::scaling::Scaling;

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
    catalogue: lookup::Catalogue,
    coherence: coherence::Coherence,
    written: coherence::Written,
    descriptors: bind::Descriptors,
    kernels: kernels::Kernels,
    statistics: ImageStatistics,
    budget: u64,
    scaling: Arc<Scaling>,
    /// That of the targets of the operation in hand.
    resolution: Resolution,
}

impl Images {
    /// A cache that keeps to `budget` bytes of device memory, unless one operation needs more.
    pub(crate) fn new(budget: u64, scaling: Arc<Scaling>) -> Self {
        Self { budget, scaling, ..Self::default() }
    }

    /// The most bytes that images may take.
    pub(crate) fn budget(&self, cx: &crate::encoder::Encoder) -> u64 {
        self.budget.min(cx.residency.budget.bytes())
    }

    /// While this stays the same, every attachment that was acquired is still current.
    #[inline]
    pub(crate) fn version(&self) -> u64 {
        self.coherence.version
    }

    fn image(&mut self, id: PlaneId) -> &mut Cached {
        self.catalogue.cached.get_mut(&id.image).expect("ids of removed images are not kept")
    }

    fn plane(&mut self, id: PlaneId) -> &mut Plane {
        &mut self.image(id).planes[id.plane]
    }
}
