//! Where in DCC, HTILE or CMASK each pixel's tile is described.

use bytemuck::Zeroable;

use crate::addressing::{CHANNEL_SHIFT, Rotation, SPLIT_SHIFT};
use crate::gfx7::{Arrangement, MacroTile};
use crate::gfx10::{Family, Order, Swizzle};
use crate::pattern::{self, Axis, Bit, Pattern};
use crate::{Addressing, Dimension, Layout, MetadataKind, Tiling};

/// DCC's bytes that are not spread over pipes, for elements of 1 to 16 bytes: on Navi 10, and on Navi 21.
const DCC: [[&str; 2]; 5] = [
    ["x3y3 x4y4 x5 y5 x6 y6 x7 y7 x8 y8 x9 y9", "x4 y4 x5 y5 x6 y6 x7 y7 x8 y8 x9 y9"],
    ["x3y3 x4 y4 x5 y5 x6 y6 x7 y7 x8 y8 x9", "y3 x4 y4 x5 y5 x6 y6 x7 y7 x8 y8 x9"],
    ["x3 y3 x4 y4 x5 y5 x6 y6 x7 y7 x8 y8"; 2],
    ["y2 x3 y3 x4 y4 x5 y5 x6 y6 x7 y7 x8"; 2],
    ["x2 y2 x3 y3 x4 y4 x5 y5 x6 y6 x7 y7"; 2],
];

/// The same for the low byte of those that are.
const ALIGNED_DCC: [[&str; 2]; 5] = [
    ["x6 y6 x7 y7 x8 y8 x9 y9", "x6 x7 y7 x8 y8 x9 y9 xa"],
    ["y4 x6 y6 x7 y7 x8 y8 x9", "y3 x6 x7 y7 x8 y8 x9 y9"],
    ["x3 y4 x6 y6 x7 y7 x8 y8", "x3 y3 x6 x7 y7 x8 y8 x9"],
    ["y2 x3 y4 x6 y6 x7 y7 x8", "y2 x3 y3 x6 x7 y7 x8 y8"],
    ["x2 y2 x3 y4 x6 y6 x7 y7", "x2 x3 y3 x6 x7 y7 y2 x8"],
];

const NAVI10_PIPES: &str = "x3y3z3 z2x4y4 z1y5x6 z0x5y6";
const NAVI21_PIPES: &str = "y4x8y8 z1x4y4 z0y5x7 x5y7";

impl Layout {
    /// Gives the byte, from the first of its layer's, that describes the pixel `[x, y, layer]` of `level`. For CMASK,
    /// the part of a split tile says which half of the byte. `base` is the metadata's address, for its swizzle.
    ///
    /// It is `None` for volumes, mip tails, DCC with samples or on the PS4 Pro, and GCN's surfaces without macro tiles.
    pub fn metadata_addressing(&self, kind: MetadataKind, level: u32, base: u64) -> Option<Addressing> {
        if self.surface.dimension == Dimension::Volume || level >= self.first_tail_level {
            return None;
        }
        let mut addressing = Addressing::zeroed();
        let block = match self.surface.tiling {
            Tiling::Gfx10(swizzle) => {
                let bits = self.gfx10_pattern(swizzle, kind)?;
                addressing.place(0, &bits);
                addressing.seed = base as u32 & 0xf00;
                1 << bits.len()
            }
            Tiling::Gfx7(mode) => match mode.arrangement {
                Arrangement::Macro(tile) => gfx7_pattern(tile, kind, &mut addressing)?,
                _ => return None,
            },
        };
        if let (Tiling::Gfx10(_), MetadataKind::Cmask) = (self.surface.tiling, kind) {
            addressing.place(SPLIT_SHIFT, &[Bit::of(Axis::X, 3)]);
        }
        let shifts = self.metadata_block(kind)?;
        let across = self.surface.element.cover(self.surface.extent).width.div_ceil(1 << (level + shifts[0]));
        addressing.block_shift[..2].copy_from_slice(&shifts);
        addressing.block_stride = [block, block * across, 0];
        Some(addressing)
    }

    /// The pixels that one block of metadata describes, as shifts.
    fn metadata_block(&self, kind: MetadataKind) -> Option<[u32; 2]> {
        let log2 = match (self.surface.tiling, kind) {
            (Tiling::Gfx10(swizzle), _) => self.gfx10_metadata_block(swizzle, kind).1,
            (Tiling::Gfx7(mode), _) => match mode.arrangement {
                Arrangement::Macro(tile) => 6 + gfx7_line(kind)? + tile.pipe_bits(),
                _ => return None,
            },
        };
        Some([log2.div_ceil(2), log2 / 2])
    }

    fn gfx10_pattern(&self, swizzle: Swizzle, kind: MetadataKind) -> Option<Pattern> {
        let (rb_plus, samples) = (swizzle.family == Family::Navi21, self.surface.samples);
        let of_size = |table: [[&'static str; 2]; 5]| table[self.surface.element.log2() as usize][usize::from(rb_plus)];
        let parts = match (kind, rb_plus) {
            _ if !matches!(swizzle.order, Order::Render | Order::Depth) => return None,
            (MetadataKind::Htile, false) if samples == 8 => {
                ["x3 y4 x6 y6 x7 y7", "z2x3y3 z1x4y4 z0y5x6 x5y6", "x8 y8 x9"]
            }
            (MetadataKind::Htile, false) => ["x3 y4 x6 y6 x7 y7", NAVI10_PIPES, "x8 y8 x9"],
            (MetadataKind::Cmask, false) => ["y4 x6 y6 x7 y7 x8 y8 x9", NAVI10_PIPES, ""],
            _ if samples > 1 => return None,
            (MetadataKind::Htile, true) => ["x3 y3 x6 x7 y7 x8", NAVI21_PIPES, "y8 x9 y9 x6y6"],
            (MetadataKind::Cmask, true) => ["y3 x6 x7 y7 x8 y8 x9 y9", NAVI21_PIPES, "x6y6"],
            (MetadataKind::Dcc { pipe_aligned: false }, _) => [of_size(DCC), "", ""],
            (MetadataKind::Dcc { .. }, false) => [of_size(ALIGNED_DCC), NAVI10_PIPES, ""],
            (MetadataKind::Dcc { .. }, true) if self.surface.element.bytes == 16 => {
                [of_size(ALIGNED_DCC), "y4x8y8 z2x4y4 z1y5x7 z0x5y7", "x6y6"]
            }
            (MetadataKind::Dcc { .. }, true) => [of_size(ALIGNED_DCC), "y4x8y8 z3x4y4 z2y5x7 z1x5y7", "x6y6"],
        };
        let mut bits = pattern::within_element(if kind == MetadataKind::Htile { 2 } else { 0 });
        bits.extend(parts.into_iter().flat_map(pattern::parse));
        Some(bits)
    }
}

/// The tiles in each pipe's cache line, as a shift.
fn gfx7_line(kind: MetadataKind) -> Option<u32> {
    match kind {
        MetadataKind::Htile => Some(9),
        MetadataKind::Cmask => Some(8),
        MetadataKind::Dcc { .. } => None,
    }
}

/// Each pipe numbers its tiles within groups of 4×4, and those in rows. It gives the bytes of one pipe's line.
fn gfx7_pattern(tile: MacroTile, kind: MetadataKind, addressing: &mut Addressing) -> Option<u32> {
    let (line, pipes) = (gfx7_line(kind)?, tile.pipe_bits());
    let tiles = line + pipes;
    let mut number = Pattern::from_elem(Bit::default(), 4 - pipes as usize);
    number.extend(pattern::run(Axis::X, 5, tiles.div_ceil(2) - 2));
    number.extend(pattern::run(Axis::Y, 5, tiles / 2 - 2));
    number.iter_mut().zip(tile.metadata_order()).for_each(|(bit, own)| *bit = own);
    addressing.place(CHANNEL_SHIFT, &tile.pipe_pattern());
    addressing.pipe = Rotation { bits: pipes, ..Rotation::default() };
    if kind == MetadataKind::Htile {
        addressing.place(2, &number);
        return Some(4 << line);
    }
    addressing.place(SPLIT_SHIFT, &number[..1]);
    addressing.place(0, &number[1..]);
    Some(1 << (line - 1))
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::gfx7::TileTables;
    use crate::{Element, Extent, Surface, Tiler};

    #[test]
    fn every_tile_has_a_place_of_its_own_within_its_layer() {
        let mut checked = 0;
        for bytes in [1, 2, 4, 8, 16] {
            let element = Element::texel(bytes);
            let gcn = [TileTables::ps4(), TileTables::ps4().neo()]
                .map(|tables| Tiling::Gfx7(tables.mode(14, element, 1, 1152).unwrap()));
            let rdna = [Tiler::PS5, Tiler::NAVI21].map(|tiler| tiler.swizzled(27, 0, 0).unwrap());
            let dcc = [false, true].map(|pipe_aligned| MetadataKind::Dcc { pipe_aligned });
            for tiling in gcn.into_iter().chain(rdna) {
                let layout = Surface::flat(element, Extent::new(1152, 600, 1), tiling).layout().unwrap();
                for kind in [MetadataKind::Htile, MetadataKind::Cmask].into_iter().chain(dcc) {
                    let Some(addressing) = layout.metadata_addressing(kind, 0, 0x500) else { continue };
                    let mut pixels = HashMap::<u64, u32>::new();
                    for (x, y) in (0..1152).step_by(4).flat_map(|x| (0..600).step_by(4).map(move |y| (x, y))) {
                        *pixels.entry(addressing.offset([x, y, 0], 0)).or_default() += 16;
                    }
                    let each = match kind {
                        MetadataKind::Htile => 64,
                        MetadataKind::Cmask => 128,
                        MetadataKind::Dcc { .. } => 256 / u32::from(bytes),
                    };
                    assert_eq!(pixels.values().max(), Some(&each), "{tiling:?}, {kind:?}, {bytes}");
                    assert!(
                        pixels.keys().all(|&byte| byte < layout.metadata(kind, 0).unwrap().size),
                        "{tiling:?}, {kind:?}"
                    );
                    checked += 1;
                }
            }
        }
        assert_eq!(checked, 60);
    }
}
