//! From the descriptors that a trace found to decoded textures and samplers, and the spans they write.

use super::{Content, Sampler, Texture};
use crate::memory::GuestAddress;
use crate::prepare::Context;
use crate::registers::{TA_BC_BASE_ADDR, TA_BC_BASE_ADDR_HI, TA_CS_BC_BASE_ADDR, TA_CS_BC_BASE_ADDR_HI};
use crate::{Cause, Guest, Writer};
use rustc_hash::FxHashMap;
use shader_translate::Program;
use shader_translate::trace::{ArenaRange, SlotKind, Traced};
use smallvec::SmallVec;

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
pub struct Resolved(ArenaRange);

/// The descriptors of a preparation.
#[derive(Debug, Default)]
pub struct Arenas {
    bound: Vec<Bound>,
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

    pub(crate) fn clear(&mut self) {
        self.bound.clear();
        if self.textures.len() > KEPT_TEXTURES {
            self.textures.clear();
            self.by_words.clear();
        }
    }

    fn intern(&mut self, words: [u32; 8], guest: &Guest) -> u32 {
        *self.by_words.entry(words).or_insert_with(|| {
            self.textures.push(Texture::decode(words, guest));
            self.textures.len() as u32 - 1
        })
    }
}

/// Decodes the descriptors of `traced`, and notes what stores to its images may write.
#[inline]
pub(crate) fn resolve(cx: &mut Context<'_>, program: &Program, traced: &Traced) -> Result<Resolved, Cause> {
    let start = cx.arenas.images.bound.len() as u32;
    for index in traced.descriptors.start..traced.descriptors.end {
        let descriptor = cx.arenas.trace.descriptors[index as usize];
        let slot = &program.trace().slots()[usize::from(descriptor.slot)];
        let bound = match slot.kind {
            SlotKind::Sampler => {
                let [a, b, c, d, ..] = descriptor.words;
                Bound::Sampler(Sampler::decode([a, b, c, d], |entry| border_colour(cx, program, entry)))
            }
            SlotKind::Image => {
                let texture = cx.arenas.images.intern(descriptor.words, cx.guest);
                if slot.written {
                    note_stores(cx, texture);
                }
                Bound::Texture(texture)
            }
        };
        cx.arenas.images.bound.push(bound);
    }
    Ok(Resolved(ArenaRange { start, end: cx.arenas.images.bound.len() as u32 }))
}

/// An entry of the table of border colours. A hole reads zero.
fn border_colour(cx: &mut Context<'_>, program: &Program, entry: u32) -> [u32; 4] {
    let table: GuestAddress = if program.is_compute() {
        cx.registers.address(TA_CS_BC_BASE_ADDR, TA_CS_BC_BASE_ADDR_HI)
    } else {
        cx.registers.address(TA_BC_BASE_ADDR, TA_BC_BASE_ADDR_HI)
    };
    let mut colour = [0; 4];
    cx.read(table + u64::from(entry) * 16, &mut colour).map_or([0; 4], |()| colour)
}

fn note_stores(cx: &mut Context<'_>, texture: u32) {
    let Content::Texels(texels) = &cx.arenas.images.texture(texture).content else { return };
    let data = texels.view.spans(&texels.layout).into_iter().map(|span| (span, Writer::Image));
    let metadata = texels.view.metadata_spans(&texels.layout).map(|span| (span, Writer::Metadata));
    for (span, writer) in data.chain(metadata).collect::<SmallVec<[_; 4]>>() {
        cx.may_write(span, writer);
    }
}
