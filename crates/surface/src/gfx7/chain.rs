//! The mip chain. Levels go largest first, and each holds all its slices.

use super::{Arrangement, TileMode, micro_tile};
use crate::{Addressing, Extent, Layout, Level, Surface, SurfaceError};

/// The bytes that go to one pipe before the next has its turn.
const PIPE_INTERLEAVE: u64 = 256;

/// The room that `level` asks for before its mode pads it, in elements.
fn room(surface: &Surface, mode: TileMode, level: u32) -> Extent {
    let mut texels = surface.level_extent(level);
    texels.width = (mode.pitch.max(surface.extent.width) >> level).max(1);
    let Extent { width, height, depth } = surface.element.cover(texels);
    let round = |size: u32| if mode.pow2_pad { size.next_power_of_two() } else { size };
    let round_below = |size: u32| if level > 0 { size.next_power_of_two() } else { round(size) };
    Extent::new(round_below(width), round_below(height), round(depth))
}

impl TileMode {
    /// The mode that `level` of `surface` ends up with: small levels leave macro tiling.
    pub fn at_level(self, surface: &Surface, level: u32) -> Self {
        let room = room(surface, self, level);
        match self.arrangement {
            Arrangement::Macro(tile)
                if level > 0 && (room.width >> tile.shift()[0] == 0 || room.height >> tile.shift()[1] == 0) =>
            {
                Self { arrangement: Arrangement::Micro, thickness: self.thickness.min(4), swizzle: 0, ..self }
            }
            _ => self,
        }
    }

    fn is_linear(self) -> bool {
        matches!(self.arrangement, Arrangement::LinearGeneral | Arrangement::LinearAligned)
    }

    /// What a level's first byte must be a multiple of.
    pub fn alignment(self, surface: &Surface) -> u64 {
        match self.arrangement {
            Arrangement::LinearGeneral => surface.element.bytes.into(),
            Arrangement::LinearAligned | Arrangement::Micro => PIPE_INTERLEAVE,
            Arrangement::Macro(tile) => {
                let micro_bits = micro_tile::pattern(surface, self).len();
                let per_channel = 1 << tile.inner_bits(self, micro_bits);
                PIPE_INTERLEAVE.max(per_channel) << tile.channel_bits()
            }
        }
    }

    fn pad(self, surface: &Surface, room: Extent) -> Extent {
        let bytes = 1 << surface.element.log2();
        let [across, down] = match self.arrangement {
            Arrangement::LinearGeneral => return room,
            Arrangement::LinearAligned => [(64 / bytes).max(8), 1],
            Arrangement::Micro => [8, 8],
            Arrangement::Macro(tile) => tile.shift().map(|shift| 1 << shift),
        };
        let thickness = u32::from(self.thickness);
        let height = room.height.next_multiple_of(down);
        // A slab must be whole pipe interleaves and whole 64s of elements.
        let unit = (PIPE_INTERLEAVE as u32 / bytes).max(64);
        let column = height * thickness * u32::from(surface.samples);
        let across = across.max(unit.unbounded_shr(column.trailing_zeros()));
        Extent::new(room.width.next_multiple_of(across), height, room.depth.next_multiple_of(thickness))
    }

    fn check(self, surface: &Surface) -> Result<(), SurfaceError> {
        if self.pitch > Surface::MAX_SIDE * 4 {
            return Err(SurfaceError::field("PITCH", self.pitch));
        }
        if !matches!(self.thickness, 1 | 4 | 8) {
            return Err(SurfaceError::field("ARRAY_MODE", self.thickness.into()));
        }
        if surface.samples > 1 && (self.is_linear() || self.thickness > 1) {
            return Err(SurfaceError::field("NUM_SAMPLES", surface.samples.into()));
        }
        let bytes = SurfaceError::field("FORMAT", surface.element.bytes.into());
        match self.arrangement {
            _ if surface.element.bytes == 12 && !self.is_linear() => Err(bytes),
            Arrangement::Macro(tile) if tile.inner_bits(self, micro_tile::pattern(surface, self).len()) > 16 => {
                Err(bytes)
            }
            _ => Ok(()),
        }
    }
}

pub(crate) fn layout(surface: &Surface, mode: TileMode) -> Result<Layout, SurfaceError> {
    mode.check(surface)?;
    let element_bytes = u64::from(surface.element.bytes) * u64::from(surface.samples);
    let mut size = 0u64;
    let levels = (0..surface.levels.into()).map(|level| {
        let room = room(surface, mode, level);
        let mode = mode.at_level(surface, level);
        let padded = mode.pad(surface, room);
        let offset = size.next_multiple_of(mode.alignment(surface));
        let mut slab_depth = u32::from(mode.thickness);
        let slab = |depth| Extent { depth, ..padded }.volume() * element_bytes;
        let mut bytes = padded.volume() * element_bytes;
        // Where a macro tile gives each bank less than an interleave, slices share interleaves.
        if let Arrangement::Macro(tile) = mode.arrangement {
            let round = PIPE_INTERLEAVE << tile.channel_bits();
            slab_depth *= (round >> slab(slab_depth).trailing_zeros()).max(1) as u32;
            bytes = slab(padded.depth.next_multiple_of(slab_depth));
        }
        size = offset + bytes;
        let slab_size = slab(slab_depth);
        Level { offset, padded, origin: [0; 2], slab_depth, slab_size, slab_stride: slab_size }
    });
    let levels = levels.collect();
    Ok(Layout { surface: *surface, levels, first_tail_level: surface.levels.into(), size })
}

pub(crate) fn addressing(surface: &Surface, mode: TileMode, index: u32, level: &Level) -> Addressing {
    let mode = mode.at_level(surface, index);
    let mut addressing = Addressing::linear(surface.element.bytes.into());
    let mut parts = 1;
    if !mode.is_linear() {
        let micro = micro_tile::pattern(surface, mode);
        addressing.block_shift = [3, 3, mode.thickness.trailing_zeros()];
        if let Arrangement::Macro(tile) = mode.arrangement {
            parts = tile.describe(mode, &micro, &mut addressing);
        } else {
            addressing.place(0, &micro);
            addressing.block_stride[0] = 1 << micro.len();
        }
    }
    let [across, down, _] = addressing.block_shift;
    let row = (level.padded.width >> across) * addressing.block_stride[0];
    addressing.split_stride = row.wrapping_mul(level.padded.height >> down);
    addressing.block_stride[1] = row;
    addressing.block_stride[2] = addressing.split_stride.wrapping_mul(parts);
    addressing
}
