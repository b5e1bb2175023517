//! What chooses a pipeline. Recording, looking ahead and the journal all make their keys here.

use operations::draw::{FixedState, Shape};

use super::variant::{Digest, Variant};
use crate::vk::graphics::{Formats, GraphicsState};

/// All that decides a pipeline.
#[derive(Clone)]
pub(crate) enum PipelineKey {
    Compute(Variant),
    Draw(Box<DrawKey>),
}

#[derive(Clone)]
pub(crate) struct DrawKey {
    pub vertex: Variant,
    pub pixel: Option<Variant>,
    pub state: GraphicsState,
}

impl DrawKey {
    pub(crate) fn new(
        vertex: Variant,
        pixel: Option<Variant>,
        shape: Shape,
        fixed: &FixedState,
        formats: Formats,
    ) -> Self {
        let mut state = GraphicsState { shape, fixed: *fixed, formats };
        // With no pixel shader there is no alpha.
        state.fixed.alpha_to_coverage &= pixel.is_some();
        Self { vertex, pixel, state }
    }

    pub(super) fn digest(&self) -> Digest {
        Self::digest_of(self.vertex.digest(), self.pixel.as_ref().map(Variant::digest), &self.state)
    }

    pub(super) fn digest_of(vertex: Digest, pixel: Option<Digest>, state: &GraphicsState) -> Digest {
        Digest::of(&(vertex, pixel, state))
    }
}

impl From<DrawKey> for PipelineKey {
    fn from(key: DrawKey) -> Self {
        Self::Draw(Box::new(key))
    }
}

impl PipelineKey {
    pub(super) fn digest(&self) -> Digest {
        match self {
            Self::Compute(variant) => variant.digest(),
            Self::Draw(draw) => draw.digest(),
        }
    }

    /// The same pipeline, with other variants of its programs.
    pub(super) fn map(&self, change: impl Fn(&Variant) -> Variant) -> Self {
        match self {
            Self::Compute(variant) => Self::Compute(change(variant)),
            Self::Draw(draw) => Self::Draw(Box::new(DrawKey {
                vertex: change(&draw.vertex),
                pixel: draw.pixel.as_ref().map(change),
                state: draw.state,
            })),
        }
    }
}
