//! What is remembered of each T#, so that binding it again costs one lookup.

use hashlink::LruCache;
use memory::{Span, SpanSet};
use operations::image::Texture;
use rustc_hash::FxBuildHasher;
use shader_translate::Resolution;
use shader_translate::ir::image::{DescriptorKind, Texel, ViewKind};
use smallvec::SmallVec;

use super::{PlaneId, kind};
use crate::encoder::Encoder;
use crate::vk::image::ViewHandle;

const KEPT_TEXTURES: usize = 1 << 16;

pub(super) struct Known {
    pub kind: DescriptorKind,
    pub views: SmallVec<[View; 1]>,
}

/// A view whose texels are current for as long as its plane has this `version`.
#[derive(Clone, Copy)]
pub(super) struct View {
    /// What a shader takes it for, whether it stores to it, and its resolution.
    pub usage: (ViewKind, Texel, bool, Resolution),
    pub version: u64,
    pub plane: PlaneId,
    pub handle: ViewHandle,
}

pub(super) struct Textures {
    known: LruCache<[u32; 8], Known, FxBuildHasher>,
    /// At least the bytes of their images. A kind depends on which of those are mapped.
    bytes: SpanSet,
}

impl Default for Textures {
    fn default() -> Self {
        Self { known: LruCache::with_hasher(KEPT_TEXTURES, FxBuildHasher), bytes: SpanSet::new() }
    }
}

impl Textures {
    #[inline]
    pub fn get(&mut self, cx: &Encoder, texture: &Texture) -> &mut Known {
        self.known.entry(texture.words).or_insert_with(|| {
            self.bytes.extend(texture.texels().map(|texels| texels.view.image.span(0..texels.layout.size())));
            Known { kind: kind::kind_on_host(cx.device(), cx.memory(), texture), views: SmallVec::new() }
        })
    }

    pub fn before_remap(&mut self, span: Span) {
        if self.bytes.overlaps(span) {
            self.known.clear();
            self.bytes.clear();
        }
    }
}
