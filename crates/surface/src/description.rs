//! What a descriptor or a target's registers say about a surface.

use crate::{Layout, gfx7, gfx10};

/// Why a surface cannot exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SurfaceError {
    /// A field holds a value that means nothing, or nothing together with the other fields.
    #[error("{field} cannot be {value} for this surface")]
    Field {
        /// The field's name in the hardware's registers.
        field: &'static str,
        /// What it holds.
        value: u32,
    },
    /// The surface is larger than [`Layout::MAX_SIZE`].
    #[error("a surface of {0} bytes is past the limit of 4 GiB")]
    TooLarge(u64),
}

impl SurfaceError {
    /// `field` cannot hold `value`.
    pub const fn field(field: &'static str, value: u32) -> Self {
        Self::Field { field, value }
    }
}

/// How a surface's third extent behaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dimension {
    /// Layers, as many on every level. One-dimensional and cube surfaces are laid out so too.
    Layers,
    /// A volume, whose depth halves with each level.
    Volume,
}

/// The unit that a layout places: a texel, or a block of texels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Element {
    /// 1, 2, 4, 8 or 16; in linear surfaces also 12.
    pub bytes: u8,
    /// Texels across and down.
    pub texels: [u8; 2],
}

impl Element {
    /// A single texel of `bytes`.
    pub const fn texel(bytes: u8) -> Self {
        Self { bytes, texels: [1, 1] }
    }

    /// A compressed block of 4×4 texels in `bytes`.
    pub const fn block(bytes: u8) -> Self {
        Self { bytes, texels: [4, 4] }
    }

    /// How many elements cover `texels`.
    pub fn cover(self, texels: Extent) -> Extent {
        let [across, down] = self.texels.map(u32::from);
        Extent::new(texels.width.div_ceil(across), texels.height.div_ceil(down), texels.depth)
    }

    pub(crate) fn log2(self) -> u32 {
        self.bytes.trailing_zeros()
    }
}

/// A size in three dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    /// Columns.
    pub width: u32,
    /// Rows.
    pub height: u32,
    /// Layers, or slices of a volume.
    pub depth: u32,
}

impl Extent {
    /// `width` × `height` × `depth`.
    pub const fn new(width: u32, height: u32, depth: u32) -> Self {
        Self { width, height, depth }
    }

    /// The product of the three sizes.
    pub fn volume(self) -> u64 {
        u64::from(self.width) * u64::from(self.height) * u64::from(self.depth)
    }
}

/// The order of a surface's elements in memory. A [`Tiler`](crate::Tiler) makes one from register
/// fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tiling {
    /// A GCN tile mode.
    Gfx7(gfx7::TileMode),
    /// An RDNA swizzle mode.
    Gfx10(gfx10::Swizzle),
}

/// Everything that decides where a surface's elements lie, relative to its base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Surface {
    /// Whether `extent.depth` counts layers or slices.
    pub dimension: Dimension,
    /// The unit of the layout.
    pub element: Element,
    /// The size of level 0, in texels.
    pub extent: Extent,
    /// The levels of the whole surface, whichever of them a view shows.
    pub levels: u8,
    /// The samples (fragments) stored for each element.
    pub samples: u8,
    /// How many of a host's samples keep each of those. It is 1, but for a target that is drawn to beside one with
    /// more samples, and moves nothing in memory.
    pub copies: u8,
    /// The order in memory.
    pub tiling: Tiling,
}

impl Surface {
    /// The most texels along any side.
    pub const MAX_SIDE: u32 = 1 << 14;

    /// A layered surface of one level and one sample.
    pub const fn flat(element: Element, extent: Extent, tiling: Tiling) -> Self {
        Self { dimension: Dimension::Layers, element, extent, levels: 1, samples: 1, copies: 1, tiling }
    }

    /// The samples that a host keeps for each element.
    pub const fn kept_samples(&self) -> u8 {
        self.samples * self.copies
    }

    /// The size of `level` in texels.
    pub fn level_extent(&self, level: u32) -> Extent {
        let halve = |size: u32| size.unbounded_shr(level).max(1);
        let Extent { width, height, depth } = self.extent;
        let depth = if self.dimension == Dimension::Volume { halve(depth) } else { depth };
        Extent::new(halve(width), halve(height), depth)
    }

    /// The least surface that holds both this one and `other`, each element where they have it.
    ///
    /// Descriptors of one image often differ in how many layers they admit to, and on gfx7 in how
    /// many levels. `None` if the two differ in anything that moves an element.
    pub fn union(&self, other: &Self) -> Option<Self> {
        let (depth, levels) = (self.extent.depth.max(other.extent.depth), self.levels.max(other.levels));
        let grown = |surface: &Self| Self { extent: Extent { depth, ..surface.extent }, levels, ..*surface };
        let stays = |surface: &Self| match surface.tiling {
            _ if surface.dimension == Dimension::Volume && surface.extent.depth != depth => false,
            Tiling::Gfx7(_) => surface.extent.depth == depth || surface.levels == 1,
            Tiling::Gfx10(_) => surface.levels == levels,
        };
        Some(grown(self)).filter(|union| *union == grown(other) && stays(self) && stays(other))
    }

    /// Takes the swizzle that rides in the low bits of a base address into the tiling, and returns
    /// the address at which the surface really starts.
    pub fn take_swizzle(&mut self, address: u64) -> u64 {
        let low = (address >> 8) as u8;
        let taken = match &mut self.tiling {
            Tiling::Gfx7(mode) => mode.take_swizzle(low),
            Tiling::Gfx10(swizzle) => swizzle.take_xor(low),
        };
        address & !(u64::from(taken) << 8)
    }

    /// Lays the surface out.
    pub fn layout(&self) -> Result<Layout, SurfaceError> {
        self.check()?;
        let layout = match self.tiling {
            Tiling::Gfx7(mode) => gfx7::layout(self, mode),
            Tiling::Gfx10(swizzle) => gfx10::layout(self, swizzle),
        }?;
        match layout.size() {
            size if size > Layout::MAX_SIZE => Err(SurfaceError::TooLarge(size)),
            _ => Ok(layout),
        }
    }

    fn check(&self) -> Result<(), SurfaceError> {
        let Extent { width, height, depth } = self.extent;
        let side = |size| (1..=Self::MAX_SIDE).contains(&size);
        let (levels, samples) = (u32::from(self.levels), u32::from(self.samples));
        let single = samples == 1 || (levels == 1 && self.dimension == Dimension::Layers);
        let whole = matches!(self.element.bytes, 1 | 2 | 4 | 8 | 12 | 16);
        let fields = [
            ("WIDTH", width, side(width)),
            ("HEIGHT", height, side(height)),
            ("DEPTH", depth, side(depth)),
            ("MAX_MIP", levels.wrapping_sub(1), (1..=16).contains(&levels)),
            ("NUM_SAMPLES", samples, matches!(samples, 1 | 2 | 4 | 8) && single),
            ("FORMAT", self.element.bytes.into(), whole && !self.element.texels.contains(&0)),
        ];
        match fields.into_iter().find(|(.., valid)| !valid) {
            Some((field, value, _)) => Err(SurfaceError::field(field, value)),
            None => Ok(()),
        }
    }
}
