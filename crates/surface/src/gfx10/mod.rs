//! RDNA's swizzle modes, for parts with 16 pipes.

mod chain;
mod patterns;
mod render_patterns;

pub(crate) use chain::{addressing, layout};

use crate::SurfaceError;

/// The parts whose layouts differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    /// gfx10.1.
    Navi10,
    /// Navi 10's patterns, with the later mip tails of small depth formats.
    Ps5,
    /// gfx10.3, with RB+ and 16 packers.
    Navi21,
}

/// The order of elements within 256 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Order {
    Linear,
    Depth,
    Standard,
    Display,
    Render,
}

/// What spreads neighbouring blocks over the pipes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Spread {
    None,
    /// _T: only coordinates within the block, so that blocks can be remapped.
    WithinBlock,
    /// _X: any coordinate, and the layer.
    Whole,
}

/// A swizzle mode and what goes with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Swizzle {
    pub(crate) family: Family,
    pub(crate) order: Order,
    spread: Spread,
    code: u8,
    block_log2: u8,
    xor: u8,
    pitch: u16,
}

impl Swizzle {
    pub(crate) fn new(family: Family, mode: u32, xor: u8, pitch: u32) -> Result<Self, SurfaceError> {
        let (block_log2, spread) = match mode {
            0..=2 => (8, Spread::None),
            5 | 6 => (12, Spread::None),
            9 | 10 => (16, Spread::None),
            17 | 18 => (16, Spread::WithinBlock),
            21 | 22 => (12, Spread::Whole),
            24..=27 => (16, Spread::Whole),
            _ => return Err(SurfaceError::field("SW_MODE", mode)),
        };
        let (order, pitch) = match mode {
            0 => (Order::Linear, pitch.try_into().map_err(|_| SurfaceError::field("PITCH", pitch))?),
            _ => ([Order::Depth, Order::Standard, Order::Display, Order::Render][mode as usize % 4], 0),
        };
        let mut swizzle = Self { family, order, spread, code: mode as u8, block_log2, xor: 0, pitch };
        swizzle.take_xor(xor);
        Ok(swizzle)
    }

    /// Takes address bits 8-15 as the xor, and returns those that are no part of the address.
    pub(crate) fn take_xor(&mut self, low: u8) -> u8 {
        // Bits 4 and 5 select a column, which is never swizzled.
        const PIPES_AND_BANKS: u8 = 0xcf;
        let within_block = ((1u32 << (self.block_log2 - 8)) - 1) as u8;
        let taken = if self.spread == Spread::None { 0 } else { within_block };
        self.xor = low & taken & PIPES_AND_BANKS;
        taken
    }
}
