//! The decoded descriptors of a preparation.

use crate::image::sampler::Sampler;
use crate::image::texture::Texture;
use pm4::Guest;
use rustc_hash::FxHashMap;
use shader_translate::trace::ArenaRange;

/// The decoded descriptors that are kept from one preparation to the next.
const KEPT_TEXTURES: usize = 1 << 14;

/// One descriptor of a program, decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    /// A T#, as an index for [`Arenas::texture`].
    Texture(u32),
    /// An S#.
    Sampler(Sampler),
}

/// The descriptors of one run of a program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resolved(pub ArenaRange);

/// The descriptors of a preparation.
#[derive(Debug, Default)]
pub struct Arenas {
    /// The descriptors of every run.
    pub bound: Vec<Bound>,
    /// Decoding lays a whole surface out, so these outlive the preparation.
    textures: Vec<Texture>,
    by_words: FxHashMap<[u32; 8], u32>,
}

impl Arenas {
    /// One item for each descriptor that the trace found, in the same order.
    pub fn bound(&self, resolved: Resolved) -> &[Bound] {
        resolved.0.of(&self.bound)
    }

    /// The texture that a [`Bound::Texture`] names.
    pub fn texture(&self, index: u32) -> &Texture {
        &self.textures[index as usize]
    }

    /// Forgets the runs, and keeps what was decoded.
    pub fn clear(&mut self) {
        self.bound.clear();
        if self.textures.len() > KEPT_TEXTURES {
            self.textures.clear();
            self.by_words.clear();
        }
    }

    /// The index of the texture that `words` describe.
    pub fn intern(&mut self, words: [u32; 8], guest: &Guest) -> u32 {
        *self.by_words.entry(words).or_insert_with(|| {
            self.textures.push(Texture::decode(words, guest));
            self.textures.len() as u32 - 1
        })
    }
}
