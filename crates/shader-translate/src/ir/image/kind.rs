//! What a variant of a program knows of its image and sampler descriptors.
//!
//! A backend makes one [`DescriptorKind`] for each descriptor that the trace found, in the same
//! order, and passes them as [`Options::images`](crate::Options::images). Each field that it can
//! leave at its default saves variants.

use bytemuck::{Pod, Zeroable};

use crate::isa::Dim;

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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C, align(4))]
pub struct DescriptorKind {
    /// The slot that it fills.
    pub slot: u16,
    /// The place of the first descriptor in that slot with the same words. Usually its own.
    pub same_as: u16,
    class: u8,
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
    pub fold: u8,
    /// Raw bits are reached by their guest address, and not through a host image.
    pub in_memory: u8,
    /// It has a format of depth, which a sample can compare with.
    pub comparable: u8,
    padding: [u8; 2],
}

impl DescriptorKind {
    /// The [`select`](Self::select) that leaves a texel as it is.
    pub const IN_ORDER: [u8; 4] = [4, 5, 6, 7];

    /// The [`raw_bits`](Self::raw_bits) of three mantissas that share an exponent.
    pub const SHARED_EXPONENT: [u8; 4] = [9, 9, 9, 5];

    const CLASSES: [Class; 12] = {
        use Class::*;
        [Null, Fmask, Impossible, Unhosted, Sampler, Unorm, Snorm, Float, Uint, Sint, Uscaled, Sscaled]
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

    /// Its TYPE.
    pub fn shape(&self) -> Dim {
        Dim::ALL[usize::from(self.shape) % 8]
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
