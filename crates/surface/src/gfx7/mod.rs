//! GCN's tile modes.

mod chain;
mod macro_tile;
mod micro_tile;
mod tables;

pub(crate) use chain::{addressing, layout};
pub use macro_tile::MacroTile;
pub use tables::{DepthInfo, TileTables};

/// The order of elements within a micro tile of 8×8.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MicroOrder {
    /// For scan-out.
    Display,
    /// Morton order, with each sample in a plane of its own.
    Thin,
    /// Morton order, with the samples of a pixel together.
    Depth,
    /// For rotated scan-out.
    Rotated,
    /// Morton order in three dimensions.
    Thick,
}

/// How micro tiles are arranged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arrangement {
    /// Plain rows of any pitch.
    LinearGeneral,
    /// Plain rows, padded.
    LinearAligned,
    /// 1D: rows of micro tiles.
    Micro,
    /// 2D, 3D and PRT: micro tiles spread over pipes and banks.
    Macro(MacroTile),
}

/// A tile mode, looked up for one element size, and what a descriptor adds to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TileMode {
    /// How micro tiles are arranged.
    pub arrangement: Arrangement,
    /// The order within them.
    pub order: MicroOrder,
    /// The slices in a micro tile: 1, 4 or 8.
    pub thickness: u8,
    /// The pitch of level 0 in texels. The width counts instead if it is larger.
    pub pitch: u32,
    /// POW2_PAD: sizes round up to powers of two.
    pub pow2_pad: bool,
    /// The pipe swizzle, with the bank swizzle above it.
    pub swizzle: u8,
}

impl TileMode {
    /// Takes address bits 8-15 as the swizzle, and returns those that are no part of the address.
    pub(crate) fn take_swizzle(&mut self, low: u8) -> u8 {
        let taken = match self.arrangement {
            Arrangement::Macro(tile) => ((1u32 << tile.channel_bits()) - 1) as u8,
            _ => 0,
        };
        self.swizzle = low & taken;
        taken
    }
}
