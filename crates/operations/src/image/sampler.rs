//! Sampler descriptors (S#).

use crate::image::bits::bits;

/// What a coordinate outside the image reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Wrap {
    /// The image repeats.
    Repeat,
    /// It repeats, with every other copy mirrored.
    Mirror,
    /// The last texel.
    Edge,
    /// It is mirrored once, then the last texel.
    MirrorOnceEdge,
    /// The coordinate stops at the edge, where a linear filter takes half from the border.
    HalfBorder,
    /// It is mirrored once, then as `HalfBorder`.
    MirrorOnceHalfBorder,
    /// The border colour.
    Border,
    /// It is mirrored once, then the border colour.
    MirrorOnceBorder,
}

/// How neighbouring texels or levels are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Filter {
    /// The nearest.
    Point,
    /// A blend of two each way.
    Linear,
}

/// FILTER_MODE: what a filter does with its footprint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// A weighted average.
    Blend,
    /// The least.
    Min,
    /// The greatest.
    Max,
}

/// The colour outside an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Border {
    /// 0, 0, 0, 0.
    TransparentBlack,
    /// 0, 0, 0, 1.
    OpaqueBlack,
    /// 1, 1, 1, 1.
    OpaqueWhite,
    /// From the guest's table: floats, or integers for an image of integers.
    Custom([u32; 4]),
}

/// A decoded S#. Every bit pattern is a valid one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sampler {
    /// For x, y and z.
    pub wrap: [Wrap; 3],
    /// The filter where texels are larger than pixels.
    pub magnify: Filter,
    /// The filter where they are smaller.
    pub minify: Filter,
    /// The filter between levels. Without one, only the first level is read.
    pub mip: Option<Filter>,
    /// What the filters compute.
    pub reduction: Reduction,
    /// The most samples along the longer axis of a footprint: 1 to 16.
    pub anisotropy: u8,
    /// DEPTH_COMPARE_FUNC: a bit each for less, equal and greater, from bit 0.
    pub compare: u8,
    /// The least and the greatest level of detail, in 256ths.
    pub lod_range: [u16; 2],
    /// Added to the level of detail, in 256ths.
    pub lod_bias: i16,
    /// Coordinates count texels.
    pub unnormalised: bool,
    /// Filters stop at the edges of a cube's faces.
    pub separate_faces: bool,
    /// Whether texels are read as sRGB, or as not, whatever their format says.
    pub degamma: Option<bool>,
    /// The colour outside.
    pub border: Border,
}

impl Sampler {
    /// Decodes any four words. `table` gives an entry of the guest's table of border colours, and is
    /// called only if the sampler can reach one.
    pub fn decode(words: [u32; 4], table: impl FnOnce(u32) -> [u32; 4]) -> Self {
        use Wrap::*;
        const WRAPS: [Wrap; 8] =
            [Repeat, Mirror, Edge, MirrorOnceEdge, HalfBorder, MirrorOnceHalfBorder, Border, MirrorOnceBorder];
        let wrap = [0, 3, 6].map(|first| WRAPS[bits(words[0], first, 3) as usize]);
        let filter = |first| [Filter::Point, Filter::Linear][bits(words[2], first, 1) as usize];
        let anisotropic = bits(words[2], 21, 1) | bits(words[2], 23, 1) != 0;
        let reaches_border = wrap.iter().any(|&wrap| wrap as u8 >= HalfBorder as u8);
        Self {
            wrap,
            magnify: filter(20),
            minify: filter(22),
            mip: [None, Some(Filter::Point), Some(Filter::Linear), Some(Filter::Point)][bits(words[2], 26, 2) as usize],
            reduction: [Reduction::Blend, Reduction::Min, Reduction::Max, Reduction::Blend]
                [bits(words[0], 29, 2) as usize],
            anisotropy: if anisotropic { 1 << bits(words[0], 9, 3).min(4) } else { 1 },
            compare: bits(words[0], 12, 3) as u8,
            lod_range: [0, 12].map(|first| bits(words[1], first, 12) as u16),
            lod_bias: (words[2] << 2) as i16 >> 2,
            unnormalised: bits(words[0], 15, 1) != 0,
            separate_faces: bits(words[0], 28, 1) != 0,
            degamma: match (bits(words[0], 20, 1), bits(words[0], 31, 1)) {
                (0, 0) => None,
                (_, skips) => Some(skips == 0),
            },
            border: match bits(words[3], 30, 2) {
                1 if reaches_border => self::Border::OpaqueBlack,
                2 if reaches_border => self::Border::OpaqueWhite,
                3 if reaches_border => self::Border::Custom(table(bits(words[3], 0, 12))),
                _ => self::Border::TransparentBlack,
            },
        }
    }
}
