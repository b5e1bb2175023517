//! GB_TILE_MODE and GB_MACROTILE_MODE, through which registers name a tile mode.

use super::macro_tile::SliceRotation;
use super::{Arrangement, MacroTile, MicroOrder, TileMode};
use crate::{Element, SurfaceError};

/// The tables that the kernel programs into a GCN part.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TileTables {
    /// GB_TILE_MODE0-31.
    pub tile_modes: [u32; 32],
    /// GB_MACROTILE_MODE0-15.
    pub macro_tile_modes: [u32; 16],
    /// The bytes in a row of memory, past which no micro tile stays whole.
    pub row_bytes: u32,
}

/// The depth block's registers, which hold the fields of a tile mode instead of its index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DepthInfo {
    /// All of DB_DEPTH_INFO.
    pub depth_info: u32,
    /// TILE_SPLIT, of DB_Z_INFO or DB_STENCIL_INFO.
    pub tile_split: u32,
}

const fn bits(word: u32, first: u32, count: u32) -> u32 {
    word >> first & ((1 << count) - 1)
}

/// For each ARRAY_MODE, its thickness, its rotation and whether it is for partly resident textures.
const ARRAY_MODES: [(u8, SliceRotation, bool); 16] = {
    use SliceRotation::{Banks, None, Pipes};
    [
        (1, None, false),  // LINEAR_GENERAL
        (1, None, false),  // LINEAR_ALIGNED
        (1, None, false),  // 1D_TILED_THIN1
        (4, None, false),  // 1D_TILED_THICK
        (1, Banks, false), // 2D_TILED_THIN1
        (1, None, true),   // PRT_TILED_THIN1
        (1, Banks, true),  // PRT_2D_TILED_THIN1
        (4, Banks, false), // 2D_TILED_THICK
        (8, Banks, false), // 2D_TILED_XTHICK
        (4, None, true),   // PRT_TILED_THICK
        (4, Banks, true),  // PRT_2D_TILED_THICK
        (1, Pipes, true),  // PRT_3D_TILED_THIN1
        (1, Pipes, false), // 3D_TILED_THIN1
        (4, Pipes, false), // 3D_TILED_THICK
        (8, Pipes, false), // 3D_TILED_XTHICK
        (4, Pipes, true),  // PRT_3D_TILED_THICK
    ]
};

const P8_32X32_8X16: u32 = 10;
const P8_32X32_16X16: u32 = 12;
const P16_32X32_8X16: u32 = 16;

/// The PS4's fixed modes: ARRAY_MODE, MICRO_TILE_MODE_NEW, and TILE_SPLIT or SAMPLE_SPLIT.
#[rustfmt::skip]
const PS4_MODES: [(u32, u32, u32); 27] = [
    (4, 2, 0), (4, 2, 1), (4, 2, 2), (4, 2, 3), (4, 2, 4), (2, 2, 0), (6, 2, 2), (6, 2, 4), // depth
    (1, 0, 0), (2, 0, 0), (4, 0, 1), (5, 0, 1), (6, 0, 1),                                  // display
    (2, 1, 0), (4, 1, 1), (12, 1, 1), (5, 1, 1), (6, 1, 1), (11, 1, 1),                     // thin
    (3, 4, 0), (7, 4, 0), (13, 4, 0), (9, 4, 0), (10, 4, 0), (15, 4, 0), (8, 4, 0), (14, 4, 0),
];
/// The modes that use P8_32x32_8x16.
const PS4_NARROW_PIPES: [usize; 7] = [11, 15, 16, 21, 22, 24, 26];
const PS4_MACRO_MODES: [u32; 16] =
    [0xe8, 0xd4, 0xd0, 0xd0, 0x80, 0x40, 0x00, 0x00, 0xec, 0xe8, 0xd4, 0xd0, 0x80, 0x40, 0x00, 0x00];
const NEO_MACRO_MODES: [u32; 16] =
    [0x98, 0x98, 0x84, 0x84, 0x80, 0x80, 0x40, 0x00, 0xd8, 0x98, 0x84, 0x80, 0x40, 0x40, 0x00, 0x00];

impl TileTables {
    /// From the registers. Bits 28-29 of GB_ADDR_CONFIG give the size of a row.
    pub fn new(tile_modes: [u32; 32], macro_tile_modes: [u32; 16], gb_addr_config: u32) -> Self {
        Self { tile_modes, macro_tile_modes, row_bytes: 1024 << bits(gb_addr_config, 28, 2) }
    }

    /// The PS4's.
    pub fn ps4() -> Self {
        let mut tile_modes = [0; 32];
        for (index, (array, micro, split)) in PS4_MODES.into_iter().enumerate() {
            let pipes = if PS4_NARROW_PIPES.contains(&index) { P8_32X32_8X16 } else { P8_32X32_16X16 };
            let split = if micro == 2 { split << 11 } else { split << 25 };
            tile_modes[index] = array << 2 | pipes << 6 | micro << 22 | split;
        }
        Self { tile_modes, macro_tile_modes: PS4_MACRO_MODES, row_bytes: 1024 }
    }

    /// What a PS4 Pro uses for a surface that asks for its own tiling: the same modes on 16 pipes.
    pub fn neo(&self) -> Self {
        let tile_modes = self.tile_modes.map(|mode| mode & !(0x1f << 6) | P16_32X32_8X16 << 6);
        Self { tile_modes, macro_tile_modes: NEO_MACRO_MODES, ..*self }
    }

    /// The mode that a TILING_INDEX or TILE_MODE_INDEX gives a surface of `pitch` texels.
    pub fn mode(&self, index: u32, element: Element, samples: u8, pitch: u32) -> Result<TileMode, SurfaceError> {
        use MicroOrder::*;
        let register = self.tile_modes[index as usize % 32];
        let order = [Display, Thin, Depth, Rotated, Thick].get(bits(register, 22, 3) as usize);
        let order = *order.ok_or(SurfaceError::field("TILING_INDEX", index))?;
        let array_mode = bits(register, 2, 4);
        let (thickness, _, partly_resident) = ARRAY_MODES[array_mode as usize];
        let one_sample = 6 + thickness.trailing_zeros() + element.log2();
        let split = match order {
            Depth => 6 + bits(register, 11, 3),
            _ => (one_sample + bits(register, 25, 2)).max(8),
        };
        let split = split.min(self.row_shift());
        let tile = split.min(one_sample + samples.trailing_zeros());
        let banks = self.macro_tile_modes[(tile as usize - 6).min(7) + 8 * usize::from(partly_resident)];
        assemble(array_mode, order, pitch, || MacroTile::new(bits(register, 6, 5), banks, split))
    }

    /// The mode of a depth or stencil surface of `pitch` texels.
    pub fn depth_mode(&self, info: DepthInfo, pitch: u32) -> Result<TileMode, SurfaceError> {
        let DepthInfo { depth_info, tile_split } = info;
        let split = (6 + (tile_split & 7)).min(self.row_shift());
        let tile = || MacroTile::new(bits(depth_info, 8, 5), bits(depth_info, 13, 8), split);
        assemble(bits(depth_info, 4, 4), MicroOrder::Depth, pitch, tile)
    }

    fn row_shift(&self) -> u32 {
        self.row_bytes.max(1024).ilog2()
    }
}

fn assemble(
    array_mode: u32,
    order: MicroOrder,
    pitch: u32,
    macro_tile: impl FnOnce() -> Result<MacroTile, SurfaceError>,
) -> Result<TileMode, SurfaceError> {
    let (thickness, rotation, partly_resident) = ARRAY_MODES[array_mode as usize];
    let arrangement = match array_mode {
        0 => Arrangement::LinearGeneral,
        1 => Arrangement::LinearAligned,
        2 | 3 => Arrangement::Micro,
        _ => {
            let mut tile = macro_tile()?;
            tile.rotation = rotation;
            tile.position_free = partly_resident && rotation == SliceRotation::None;
            Arrangement::Macro(tile)
        }
    };
    Ok(TileMode { arrangement, order, thickness, pitch, pow2_pad: false, swizzle: 0 })
}
