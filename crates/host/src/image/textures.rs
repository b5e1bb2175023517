//! What is remembered of each T#, so that binding it again costs one lookup.

use std::sync::Arc;

use hashlink::LinkedHashMap;
use hashlink::linked_hash_map::Entry;
use memory::{Span, SpanSet};
use operations::image::Texture;
use rustc_hash::FxBuildHasher;
use shader_translate::Resolution;
use shader_translate::ir::image::{DescriptorKind, Texel, ViewKind};
use smallvec::SmallVec;

use super::cached::Stamps;
use super::{PlaneId, kind};
use crate::encoder::Encoder;
use crate::recording::Resource;
use crate::vk::image::ViewHandle;

const KEPT_TEXTURES: usize = 1 << 16;

pub(super) struct Known {
    pub kind: DescriptorKind,
    pub views: SmallVec<[View; 1]>,
}

/// A view whose texels are current for as long as its image has this `version`.
pub(super) struct View {
    /// What a shader takes it for, whether it stores to it, and its resolution.
    pub usage: (ViewKind, Texel, bool, Resolution),
    pub version: u64,
    pub stamps: Arc<Stamps>,
    pub resource: Resource,
    pub plane: PlaneId,
    pub handle: ViewHandle,
}

#[derive(Default)]
pub(super) struct Textures {
    /// From the oldest. To reorder them at each use would cost more than to look one up again.
    known: LinkedHashMap<[u32; 8], Known, FxBuildHasher>,
    /// At least the bytes of their images. A kind depends on which of those are mapped.
    bytes: SpanSet,
}

impl Textures {
    #[inline]
    pub fn get(&mut self, cx: &Encoder, texture: &Texture) -> &mut Known {
        if self.known.len() > KEPT_TEXTURES {
            self.known.pop_front();
        }
        match self.known.entry(texture.words) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(room) => {
                self.bytes.extend(texture.texels().map(|texels| texels.view.image.span(0..texels.layout.size())));
                room.insert(Known {
                    kind: kind::kind_on_host(cx.device(), cx.memory(), texture),
                    views: SmallVec::new(),
                })
            }
        }
    }

    pub fn before_remap(&mut self, span: Span) {
        if self.bytes.overlaps(span) {
            self.known.clear();
            self.bytes.clear();
        }
    }
}
