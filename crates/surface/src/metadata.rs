//! The sizes of DCC, HTILE and CMASK, and which of their bytes belong to which level and layer.

use std::ops::Range;

use crate::gfx7::Arrangement;
use crate::gfx10::{Family, Order, Swizzle};
use crate::{Layout, Tiling};

/// A kind of metadata through which a surface can be cleared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MetadataKind {
    /// A byte for each 256 bytes of colour.
    Dcc {
        /// Whether the bytes lie in the pipe of the colour that they describe.
        pipe_aligned: bool,
    },
    /// A dword for each 8×8 pixels of depth and stencil.
    Htile,
    /// Four bits for each 8×8 pixels of colour.
    Cmask,
}

/// Where the metadata of one level lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MetadataLayout {
    /// What the base address is a multiple of. Its lower bits hold a swizzle.
    pub alignment: u64,
    /// Bytes from the base to the metadata of layer 0.
    pub offset: u64,
    /// The bytes for one layer.
    pub size: u64,
    /// Bytes from one layer to the next.
    pub stride: u64,
}

impl MetadataLayout {
    /// The bytes for `layers`, ascending and apart.
    pub fn spans(self, layers: Range<u32>) -> impl Iterator<Item = Range<u64>> {
        let together = if self.size == self.stride { layers.len().max(1) } else { 1 };
        layers.step_by(together).map(move |layer| {
            let start = self.offset + u64::from(layer) * self.stride;
            start..start + self.size * together as u64
        })
    }
}

impl Layout {
    /// Where `kind` of metadata keeps `level`, if it has any for that level.
    pub fn metadata(&self, kind: MetadataKind, level: u32) -> Option<MetadataLayout> {
        match self.surface.tiling {
            // Only the first level of a mip tail is compressed.
            _ if level >= self.surface.levels.into() || level > self.first_tail_level => None,
            Tiling::Gfx10(swizzle) if swizzle.order == Order::Linear => None,
            Tiling::Gfx10(swizzle) => Some(self.gfx10_metadata(swizzle, kind, level)),
            Tiling::Gfx7(_) if level > 0 => None,
            Tiling::Gfx7(mode) => match mode.arrangement {
                Arrangement::Macro(tile) => Some(self.gfx7_metadata(tile.pipe_bits(), kind)),
                // Metadata is spread over the pipes even if its surface is not.
                Arrangement::Micro => Some(self.gfx7_metadata(3, kind)),
                _ => None,
            },
        }
    }

    /// The bytes in a block of metadata, and the pixels that it describes, as shifts.
    pub(crate) fn gfx10_metadata_block(&self, swizzle: Swizzle, kind: MetadataKind) -> (u32, u32) {
        let rb_plus = u32::from(swizzle.family == Family::Navi21);
        match kind {
            MetadataKind::Htile => (15 + rb_plus, 19 + rb_plus),
            MetadataKind::Cmask => (12 + rb_plus, 19 + rb_plus),
            MetadataKind::Dcc { pipe_aligned } => {
                let per_backend = pipe_aligned && matches!(swizzle.order, Order::Render | Order::Depth);
                let block = 12 + rb_plus * u32::from(per_backend);
                // Two fragments at most are compressed.
                (block, block + 8 - self.surface.element.log2() - u32::from(self.surface.samples > 1))
            }
        }
    }

    /// Metadata comes in blocks of its own, chained like the surface's: the tail first.
    fn gfx10_metadata(&self, swizzle: Swizzle, kind: MetadataKind, level: u32) -> MetadataLayout {
        let (block_log2, pixels_log2) = self.gfx10_metadata_block(swizzle, kind);
        let whole = self.surface.element.cover(self.surface.extent);
        let size = |level: u32| {
            let blocks = |size: u32, shift: u32| u64::from(size).div_ceil(1 << (level + shift));
            (blocks(whole.width, pixels_log2.div_ceil(2)) * blocks(whole.height, pixels_log2 / 2)) << block_log2
        };
        let end = u32::from(self.surface.levels).min(self.first_tail_level + 1);
        MetadataLayout {
            alignment: 1 << block_log2,
            offset: (level + 1..end).map(size).sum(),
            size: size(level),
            stride: (0..end).map(size).sum(),
        }
    }

    /// Metadata is padded to whole cache lines, each of which covers a near-square of tiles.
    fn gfx7_metadata(&self, pipe_bits: u32, kind: MetadataKind) -> MetadataLayout {
        let level = &self.levels[0];
        let tiles = |line_log2: u32| {
            let padded = |size: u32, shift: u32| u64::from(size).div_ceil(8).next_multiple_of(1 << shift);
            let whole = self.elements(0);
            padded(whole.width, line_log2.div_ceil(2)) * padded(whole.height, line_log2 / 2)
        };
        let interleave = 256 << pipe_bits;
        let size = match kind {
            MetadataKind::Htile => (tiles(9 + pipe_bits) * 4).next_multiple_of(interleave),
            MetadataKind::Cmask => (tiles(8 + pipe_bits) / 2).next_multiple_of(interleave),
            MetadataKind::Dcc { .. } => (level.slab_size / u64::from(level.slab_depth) / 256).max(4),
        };
        MetadataLayout { alignment: interleave, offset: 0, size, stride: size }
    }
}
