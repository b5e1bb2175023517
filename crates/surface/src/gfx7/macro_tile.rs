//! How micro tiles spread over pipes and banks.

use super::TileMode;
use crate::addressing::{CHANNEL_SHIFT, Rotation, SPLIT_SHIFT};
use crate::pattern::{self, Axis, Bit, Pattern};
use crate::{Addressing, SurfaceError};

/// Each PIPE_CONFIG, its pipe bits, and the low bits of a tile's number in one pipe's HTILE or CMASK.
const PIPE_CONFIGS: &[(u8, &str, &str)] = &[
    (0, "x3y3", "x4y3 x4y4 x4"),              // P2
    (4, "x4y3 x3y4", "x4y4 x4"),              // P4_8x16
    (5, "x3x4y3 x4y4", "x4y3 x4"),            // P4_16x16
    (6, "x3x4y3 x4y5", "x4y3 x4y4"),          // P4_16x32
    (9, "x4x5y3 x3y4 x4y5", "x3"),            // P8_16x32_8x16
    (10, "x4x5y3 x3y4 x5y5", "x4y4 x4"),      // P8_32x32_8x16
    (11, "x3x4y3 x5y4 x4y5", "x3"),           // P8_16x32_16x16
    (12, "x3x4y3 x4y4 x5y5", "x4y3 x4"),      // P8_32x32_16x16
    (13, "x3x4y3 x4y6 x5y5", "x4y3 x4y4"),    // P8_32x32_16x32
    (16, "x4y3 x3y4 x5y6 x6y5", "x4y4 x4"),   // P16_32x32_8x16
    (17, "x3x4y3 x4y4 x5y6 x6y5", "x4y3 x4"), // P16_32x32_16x16
    (18, "x4y3 x3y4 x5y6 x6y5", "x4y4 x4"),   // The PS4 Pro's own number for 16
];

/// What changes from one slice to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum SliceRotation {
    None,
    Banks,
    Pipes,
}

/// The shape of a macro tile. Sizes are powers of two, and kept as shifts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MacroTile {
    pipe_config: u8,
    pipes: u8,
    banks: u8,
    bank_width: u8,
    bank_height: u8,
    aspect: u8,
    split: u8,
    pub(super) rotation: SliceRotation,
    /// Every macro tile is laid out alike, so that tiles can be remapped.
    pub(super) position_free: bool,
}

impl MacroTile {
    /// `banks` holds the four fields of GB_MACROTILE_MODE; `split` is a shift.
    pub(super) fn new(pipe_config: u32, banks: u32, split: u32) -> Result<Self, SurfaceError> {
        let index = PIPE_CONFIGS.iter().position(|config| u32::from(config.0) == pipe_config);
        let index = index.ok_or(SurfaceError::field("PIPE_CONFIG", pipe_config))?;
        let field = |index: u32| (banks >> (2 * index) & 3) as u8;
        if field(2) > field(3) + 1 {
            return Err(SurfaceError::field("MACRO_TILE_ASPECT", field(2).into()));
        }
        Ok(Self {
            pipe_config: index as u8,
            pipes: PIPE_CONFIGS[index].1.split(' ').count() as u8,
            banks: field(3) + 1,
            bank_width: field(0),
            bank_height: field(1),
            aspect: field(2),
            split: split as u8,
            rotation: SliceRotation::None,
            position_free: false,
        })
    }

    /// The bytes at which a thin micro tile is cut into parts that lie a slice apart.
    pub fn split_bytes(self) -> u32 {
        1 << self.split
    }

    pub(crate) fn pipe_bits(self) -> u32 {
        self.pipes.into()
    }

    pub(crate) fn pipe_pattern(self) -> Pattern {
        pattern::parse(PIPE_CONFIGS[usize::from(self.pipe_config)].1).collect()
    }

    pub(crate) fn metadata_order(self) -> impl Iterator<Item = Bit> {
        pattern::parse(PIPE_CONFIGS[usize::from(self.pipe_config)].2)
    }

    pub(super) fn channel_bits(self) -> u32 {
        (self.pipes + self.banks).into()
    }

    /// The size in elements, as shifts.
    pub(super) fn shift(self) -> [u32; 2] {
        [self.bank_width + self.pipes + self.aspect, self.bank_height + self.banks - self.aspect]
            .map(|shift| 3 + u32::from(shift))
    }

    /// How many of a micro tile's address bits stay within one part of it.
    fn part_bits(self, mode: TileMode, micro_bits: usize) -> usize {
        if mode.thickness == 1 { micro_bits.min(self.split.into()) } else { micro_bits }
    }

    /// The address bits within one pipe and bank.
    pub(super) fn inner_bits(self, mode: TileMode, micro_bits: usize) -> usize {
        self.part_bits(mode, micro_bits) + usize::from(self.bank_width + self.bank_height)
    }

    /// The pipe bits, then the bank bits. A bank bit pairs x from the bottom with y from the top.
    fn channel(self) -> Pattern {
        let banks = u32::from(self.banks);
        let x = |bit| Bit::of(Axis::X, 3 + u32::from(self.bank_width + self.pipes) + bit);
        let y = |bit| Bit::of(Axis::Y, 3 + u32::from(self.bank_height) + bit);
        let mut bits: Pattern = self.pipe_pattern();
        bits.extend((0..banks).map(|bit| match x(bit) ^ y(banks - 1 - bit) {
            pair if bit == 1 && banks > 2 => pair ^ y(banks - 1),
            pair => pair,
        }));
        if self.position_free {
            for bit in &mut bits {
                for (mask, shift) in bit.0.iter_mut().zip(self.shift()) {
                    *mask &= ((1u32 << shift) - 1) as u16;
                }
            }
        }
        bits
    }

    /// Fills in the word and the rotations, and returns how many parts a micro tile has.
    pub(super) fn describe(self, mode: TileMode, micro: &[Bit], addressing: &mut Addressing) -> u32 {
        let (within, part) = micro.split_at(self.part_bits(mode, micro.len()));
        let (pipes, banks) = (u32::from(self.pipes), u32::from(self.banks));
        let mut inner = Pattern::from_slice(within);
        inner.extend(pattern::run(Axis::X, 3 + pipes, self.bank_width.into()));
        inner.extend(pattern::run(Axis::Y, 3, self.bank_height.into()));
        addressing.place(0, &inner);
        addressing.place(CHANNEL_SHIFT, &self.channel());
        addressing.place(SPLIT_SHIFT, part);
        addressing.block_stride[0] = 1 << inner.len();
        addressing.block_shift[..2].copy_from_slice(&self.shift());

        // Part n flips the bank by n × (banks / 2 + 1), which is n with its low bit on top too.
        if self.rotation != SliceRotation::None && !part.is_empty() {
            addressing.place(CHANNEL_SHIFT + pipes, &part[..part.len().min(banks as usize)]);
            addressing.place(CHANNEL_SHIFT + pipes + banks - 1, &part[..1]);
        }

        let swizzle = u32::from(mode.swizzle);
        let mut pipe = Rotation { bits: pipes, start: swizzle, ..Rotation::default() };
        let mut bank = Rotation { bits: banks, start: swizzle >> pipes, ..Rotation::default() };
        match self.rotation {
            SliceRotation::None => {}
            SliceRotation::Banks => bank.step = (1 << banks) / 2 - 1,
            SliceRotation::Pipes => {
                pipe.step = ((1 << pipes) / 2 - 1).max(1);
                (bank.step, bank.shift) = (pipe.step, pipes);
            }
        }
        (addressing.pipe, addressing.bank) = (pipe, bank);
        1 << part.len()
    }
}
