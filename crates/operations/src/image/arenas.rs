//! The decoded descriptors of a preparation.

use crate::image::sampler::Sampler;
use crate::image::texture::Texture;
use hashlink::LinkedHashMap;
use memory::GuestAddress;
use pm4::Guest;
use rustc_hash::FxBuildHasher;
use shader_translate::ir::image::DescriptorKind;
use shader_translate::trace::{ArenaRange, TraceMemory};

/// The decoded descriptors that are kept from one preparation to the next.
const KEPT_TEXTURES: usize = 1 << 14;

/// One descriptor of a program, decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    /// A T#, as an index for [`Arenas::texture`].
    Texture(u32),
    /// An S#.
    Sampler(Sampler),
    /// All the descriptors of a slot that the preparation left open. A backend puts [`Cases`](super::Cases) in its place.
    Deferred(Deferred),
    /// One of those cases, of which only the kind is known.
    Kind(DescriptorKind),
}

/// A slot that a large table fills, or whose descriptors only the running program knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deferred {
    /// Which of the program's.
    pub slot: u16,
    /// The highest index that the program may use.
    pub last: u32,
    /// The table of border colours.
    pub border_colours: GuestAddress,
    /// Slots that share it have the same descriptors, and use them alike.
    pub identity: u128,
    /// How many of the guest's barriers came before it in its preparation.
    pub barriers: u32,
}

impl Deferred {
    /// An entry of its table of border colours.
    pub fn border_colour(&self, entry: u32, memory: &mut impl TraceMemory) -> [u32; 4] {
        let mut colour = [0; 4];
        if memory.read((self.border_colours + 16 * u64::from(entry)).get(), &mut colour) { colour } else { [0; 4] }
    }
}

/// The descriptors of one run of a program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resolved {
    /// Where they are in [`Arenas::bound`].
    pub bound: ArenaRange,
    /// Whether any is [`Bound::Deferred`].
    pub has_deferred: bool,
}

/// The descriptors of a preparation.
#[derive(Debug, Default)]
pub struct Arenas {
    /// The descriptors of every run.
    pub bound: Vec<Bound>,
    /// Once any of them is deferred: how many barriers have followed.
    pub barriers: Option<u32>,
    guest: Option<Guest>,
    /// Decoding lays a whole surface out, so these outlive the preparation.
    textures: Vec<Texture>,
    /// Their indices, from the oldest. To reorder them at each use would cost more than to decode one again.
    by_words: LinkedHashMap<[u32; 8], u32, FxBuildHasher>,
    /// The indices of those that have been forgotten.
    free: Vec<u32>,
}

impl Arenas {
    /// One item for each descriptor that the trace found, in the same order.
    pub fn bound(&self, resolved: Resolved) -> &[Bound] {
        resolved.bound.of(&self.bound)
    }

    /// The texture that a [`Bound::Texture`] names.
    pub fn texture(&self, index: u32) -> &Texture {
        &self.textures[index as usize]
    }

    /// Forgets the runs, and keeps what was decoded.
    pub fn clear(&mut self) {
        self.bound.clear();
        self.barriers = None;
        while self.by_words.len() > KEPT_TEXTURES {
            self.free.extend(self.by_words.pop_front().map(|(_, index)| index));
        }
    }

    /// Notes that a slot is deferred, and says how many barriers have come since the first was.
    pub fn defer(&mut self, guest: &Guest) -> u32 {
        self.guest.get_or_insert_with(|| guest.clone());
        *self.barriers.get_or_insert(0)
    }

    pub(super) fn guest(&self) -> &Guest {
        self.guest.as_ref().expect("a deferred slot has said what the guest is")
    }

    /// The index of the texture that `words` describe.
    pub fn intern(&mut self, words: [u32; 8], guest: &Guest) -> u32 {
        if let Some(&index) = self.by_words.get(&words) {
            return index;
        }
        *self.by_words.entry(words).or_insert_with(|| {
            let texture = Texture::decode(words, guest);
            if let Some(index) = self.free.pop() {
                self.textures[index as usize] = texture;
                return index;
            }
            self.textures.push(texture);
            self.textures.len() as u32 - 1
        })
    }
}
