//! What a GPU's configuration contributes to every layout.

use crate::gfx7::TileTables;
use crate::gfx10::{Family, Swizzle};
use crate::{SurfaceError, Tiling};

/// A GPU's tiling configuration, which turns register fields into a [`Tiling`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tiler {
    /// GCN, whose registers index tables that the kernel programs.
    Gfx7(TileTables),
    /// RDNA with 16 pipes.
    Gfx10(Family),
}

impl Tiler {
    /// gfx10.1.
    pub const NAVI10: Self = Self::Gfx10(Family::Navi10);
    /// gfx10.3.
    pub const NAVI21: Self = Self::Gfx10(Family::Navi21);
    /// The PS5.
    pub const PS5: Self = Self::Gfx10(Family::Ps5);

    /// The tiling for a gfx10 SW_MODE. `xor` is the pipe-bank xor, unless
    /// [`take_swizzle`](crate::Surface::take_swizzle) supplies it later. A `pitch` in texels
    /// widens a linear surface of one level; 0 leaves it at the least that fits.
    pub fn swizzled(&self, sw_mode: u32, xor: u8, pitch: u32) -> Result<Tiling, SurfaceError> {
        match self {
            Self::Gfx10(family) => Swizzle::new(*family, sw_mode, xor, pitch).map(Tiling::Gfx10),
            Self::Gfx7(_) => Err(SurfaceError::field("SW_MODE", sw_mode)),
        }
    }

    /// The tables of a gfx7 part.
    pub fn tables(&self) -> Option<&TileTables> {
        match self {
            Self::Gfx7(tables) => Some(tables),
            Self::Gfx10(_) => None,
        }
    }
}
