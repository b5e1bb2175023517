//! What a variant of a program knows of its image and sampler descriptors.
//!
//! A backend makes one [`DescriptorKind`] for each descriptor that the trace found, in the same
//! order, and passes them as [`Options::images`](crate::Options::images). Each field that it can
//! leave at its default saves variants.

use bytemuck::{Pod, Zeroable};

use super::{HostImage, Texel, ViewKind};
use crate::Resolution;
use crate::isa::Dim;
use crate::trace::Lookup;

/// What a descriptor names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Class {
    /// Nothing: reads give zero and writes are dropped.
    Null,
    /// FMASK that gives each sample the fragment of its own number.
    Fmask,
    /// Something that is a fault to access.
    Impossible,
    /// An image that the host cannot make, which is a fault to access too.
    Unhosted,
    /// An index past all that has been read of a table, which is a fault too.
    PastTable,
    /// An S#.
    Sampler,
    /// 0 to 1. A host view that converts makes this and the next two alike.
    Unorm,
    /// -1 to 1.
    Snorm,
    /// Floats.
    Float,
    /// Unsigned integers.
    Uint,
    /// Signed integers.
    Sint,
    /// Unsigned integers, which the shader converts to floats.
    Uscaled,
    /// Signed integers, which the shader converts to floats.
    Sscaled,
}

/// One descriptor, as far as it changes code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(C, align(4))]
pub struct DescriptorKind {
    /// The slot that it fills.
    pub slot: u16,
    /// The place of the first descriptor in that slot with the same words. Usually its own.
    pub same_as: u16,
    class: u8,
    /// The TYPE in three bits, and then the resolution.
    shape: u8,
    /// For results that the shader reorders: the DST_SEL codes of red, green, blue and alpha.
    pub select: [u8; 4],
    /// For an image that is reached as raw bits: the widths of X, Y, Z and W. Otherwise zeros.
    pub raw_bits: [u8; 4],
    /// The levels of an image that is reached as raw bits.
    pub raw_levels: u8,
    /// A comparison clamps its reference to 0 to 1.
    pub clamp_reference: u8,
    /// The slice of a volume that loads and stores take for 0.
    pub first_slice: u16,
    /// A sampler's coordinates count texels.
    pub unnormalised: u8,
    /// A sampler takes the absolute value of axes with bits 0-2 set, and stops at the edge those with bits 4-6.
    /// The other two bits are [`AS_SRGB`](Self::AS_SRGB) and [`AS_UNORM`](Self::AS_UNORM).
    pub fold: u8,
    /// Raw bits are reached by their guest address, and not through a host image.
    pub in_memory: u8,
    /// It has a format of depth, which a sample can compare with.
    pub comparable: u8,
    lookup: u8,
    /// It is reached through the bindless heap.
    pub in_heap: u8,
    /// The least level of detail, in 256ths, where no sampler can be made for this image. In the heap, 1 if there is any.
    pub least_lod: u16,
    /// Where the two meet only in the shader: the image reorders border colours, or that would change the sampler's.
    pub reorders_border: u8,
    /// Which of an image's pages are not mapped: [`SOME_HOLES`](Self::SOME_HOLES), [`ALL_HOLES`](Self::ALL_HOLES) or 0.
    pub holes: u8,
}

impl DescriptorKind {
    /// The [`select`](Self::select) that leaves a texel as it is.
    pub const IN_ORDER: [u8; 4] = [4, 5, 6, 7];

    /// The [`raw_bits`](Self::raw_bits) of three mantissas that share an exponent.
    pub const SHARED_EXPONENT: [u8; 4] = [9, 9, 9, 5];

    /// In the [`fold`](Self::fold) of a sampler that reads texels as sRGB.
    pub const AS_SRGB: u8 = 1 << 3;
    /// In that of one that leaves them on the curve.
    pub const AS_UNORM: u8 = 1 << 7;

    /// The [`holes`](Self::holes) of an image that is partly mapped.
    pub const SOME_HOLES: u8 = 1;
    /// Those of one that is not mapped at all.
    pub const ALL_HOLES: u8 = 2;

    const CLASSES: [Class; 13] = {
        use Class::*;
        [Null, Fmask, Impossible, Unhosted, PastTable, Sampler, Unorm, Snorm, Float, Uint, Sint, Uscaled, Sscaled]
    };

    /// A descriptor of `class` whose TYPE is `shape`, with the other fields at their defaults.
    pub fn new(class: Class, shape: Dim) -> Self {
        Self { class: class as u8, shape: shape as u8, select: Self::IN_ORDER, ..Self::zeroed() }
    }

    /// A descriptor of a `class` that has no TYPE.
    pub fn without_texels(class: Class) -> Self {
        Self::new(class, Dim::D1)
    }

    /// What it names.
    pub fn class(&self) -> Class {
        Self::CLASSES.get(usize::from(self.class)).copied().unwrap_or(Class::Impossible)
    }

    /// How the program finds it among the descriptors of its slot.
    pub fn lookup(&self) -> Lookup {
        [Lookup::Listed, Lookup::Indexed, Lookup::Keyed][usize::from(self.lookup) % 3]
    }

    /// Says how the program finds it.
    pub fn set_lookup(&mut self, lookup: Lookup) {
        self.lookup = lookup as u8;
    }

    /// Its TYPE.
    pub fn shape(&self) -> Dim {
        Dim::ALL[usize::from(self.shape) % 8]
    }

    /// The resolution of the host's image.
    pub fn resolution(&self) -> Resolution {
        Resolution { extra: self.shape >> 3 }
    }

    /// The same, for a host image of one level at this resolution. It must not be reached as raw bits.
    pub fn with_resolution(self, resolution: Resolution) -> Self {
        Self { shape: (self.shape % 8) | (resolution.extra << 3), ..self }
    }

    /// The same, with these [`holes`](Self::holes).
    pub fn with_holes(self, holes: u8) -> Self {
        Self { holes, ..self }
    }

    /// Whether a host can give it as [`Texel::Holes`].
    pub(crate) fn has_map_of_holes(&self) -> bool {
        self.in_heap == 0 && self.in_memory == 0 && self.view(0).kind != ViewKind::Samples
    }

    /// Whether it names texels that the host has.
    pub fn has_texels(&self) -> bool {
        self.class > Class::Sampler as u8
    }

    /// The view of the T# at `place` that gives converted texels, with cubes as plain layers.
    pub fn view(&self, place: u16) -> HostImage {
        let kind = match self.shape() {
            Dim::D3 => ViewKind::Volume,
            Dim::D2Msaa | Dim::D2MsaaArray => ViewKind::Samples,
            _ => ViewKind::Layers,
        };
        let texel = match self.class() {
            Class::Uint => Texel::Uint,
            Class::Sint => Texel::Sint,
            _ => Texel::Float,
        };
        HostImage { descriptor: place, kind, texel }
    }

    /// The words for [`Options::images`](crate::Options::images).
    pub fn words(kinds: &[Self]) -> &[u32] {
        bytemuck::cast_slice(kinds)
    }

    pub(crate) fn from_words(words: &[u32]) -> &[Self] {
        bytemuck::try_cast_slice(words).unwrap_or_default()
    }

    /// The bytes of a raw element, or 0.
    pub(crate) fn raw_bytes(&self) -> u8 {
        (self.raw_bits.iter().map(|&bits| u32::from(bits)).sum::<u32>() / 8) as u8
    }
}
