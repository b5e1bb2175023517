//! Where the elements of one level lie: the description that the CPU and the kernels share.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::pattern::Bit;

/// The address function of one level, as plain words that a shader can read.
///
/// Every layout of both generations has this one form. A level is a grid of blocks. A *word*, the
/// exclusive-or of what each coordinate bit flips, gives the offset within the block
/// (bits 0-15), and on gfx7 the pipe and bank (16-23) and the part of a split tile (24-31). Pipe
/// and bank are spliced into the offset above its low byte.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
pub struct Addressing {
    /// For x, y, z and the sample, and for each four of their bits, what every value flips in the word.
    pub(crate) flips: [[[u32; 16]; 4]; 4],
    /// The size of a block in elements, as shifts.
    pub(crate) block_shift: [u32; 3],
    /// The word of the element at the origin.
    pub(crate) seed: u32,
    /// Bytes from one block to the next in x, y and z, before the splice.
    pub(crate) block_stride: [u32; 3],
    /// Bytes from one part of a split tile to the next, before the splice.
    pub(crate) split_stride: u32,
    /// Where the level starts within a mip tail's block.
    pub(crate) origin: [u32; 2],
    /// Where the level starts in the surface.
    pub(crate) base: u32,
    pub(crate) element_bytes: u32,
    pub(crate) pipe: Rotation,
    pub(crate) bank: Rotation,
}

/// How the pipe or the bank moves from each slice of blocks to the next.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
pub(crate) struct Rotation {
    pub bits: u32,
    pub start: u32,
    /// Each slice adds `step / 2^shift`.
    pub step: u32,
    pub shift: u32,
}

impl Rotation {
    fn at(self, slice: u32) -> u32 {
        (self.start + ((self.step * slice) >> self.shift)) & ((1 << self.bits) - 1)
    }
}

/// Where the word holds the pipe and bank.
pub(crate) const CHANNEL_SHIFT: u32 = 16;
/// Where the word holds the part of a split tile.
pub(crate) const SPLIT_SHIFT: u32 = 24;

impl Addressing {
    /// The same function in WGSL, for a module that declares a storage variable `level` holding these bytes.
    pub const WGSL: &str = include_str!("addressing.wgsl");

    /// Rows of elements, one after the other.
    pub(crate) fn linear(element_bytes: u32) -> Self {
        Self { element_bytes, block_stride: [element_bytes, 0, 0], ..Self::zeroed() }
    }

    /// Makes `bits` the word's bits from `first` up.
    pub(crate) fn place(&mut self, first: u32, bits: &[Bit]) {
        for (position, bit) in (first..).zip(bits) {
            for (tables, mask) in self.flips.iter_mut().zip(bit.0) {
                for (table, mask) in tables.iter_mut().zip(nibbles(mask.into())).filter(|&(_, mask)| mask != 0) {
                    for (value, flips) in table.iter_mut().enumerate() {
                        *flips ^= ((value & mask).count_ones() % 2) << position;
                    }
                }
            }
        }
    }

    /// The size of a block in elements.
    pub fn block(&self) -> [u32; 3] {
        self.block_shift.map(|shift| 1 << shift)
    }

    /// The bytes from the surface's base to one sample of the element at `[x, y, z]`.
    pub fn offset(&self, [x, y, z]: [u32; 3], sample: u32) -> u64 {
        self.row(y, z, sample).offset(x) as u64
    }

    /// Whether both put every element at the same distance from the start of their level.
    pub fn places_alike(&self, other: &Self) -> bool {
        *self == Self { base: self.base, ..*other }
    }

    /// Bytes that hold at least every element of `rows` of `slices`. Neither range is empty.
    pub fn bytes_of(&self, rows: Range<u32>, slices: Range<u32>) -> Range<u64> {
        let [_, down, deep] = self.block_stride.map(u64::from);
        let start = |y: u32, z: u32| {
            u64::from(z >> self.block_shift[2]) * deep + u64::from((y + self.origin[1]) >> self.block_shift[1]) * down
        };
        let last_part =
            self.flips.as_flattened().as_flattened().iter().fold(0, |all, flips| all | flips) >> SPLIT_SHIFT;
        let end = start(rows.end - 1, slices.end - 1) + down + u64::from(last_part) * u64::from(self.split_stride);
        let spliced = |interleaves: u64| u64::from(self.base) + (interleaves << (8 + self.pipe.bits + self.bank.bits));
        spliced(start(rows.start, slices.start) / 256)..spliced(end.div_ceil(256))
    }

    fn flips(&self, axis: usize, coordinate: u32) -> u32 {
        let ([a, b, c, d], tables) = (nibbles(coordinate), &self.flips[axis]);
        tables[0][a] ^ tables[1][b] ^ tables[2][c] ^ tables[3][d]
    }

    /// Does once what the elements of a row have in common.
    pub fn row(&self, y: u32, z: u32, sample: u32) -> Row<'_> {
        let y = y + self.origin[1];
        let slice = z >> self.block_shift[2];
        let channel = self.pipe.at(slice) | self.bank.at(slice) << self.pipe.bits;
        let flips = self.flips(1, y) ^ self.flips(2, z) ^ self.flips(3, sample);
        let [_, down, deep] = self.block_stride.map(|stride| stride as usize);
        Row {
            addressing: self,
            word: self.seed ^ channel << CHANNEL_SHIFT ^ flips,
            start: slice as usize * deep + (y >> self.block_shift[1]) as usize * down,
        }
    }
}

/// One row of a level.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    addressing: &'a Addressing,
    word: u32,
    start: usize,
}

impl Row<'_> {
    /// The bytes from the surface's base to the element in column `x`.
    #[inline]
    pub fn offset(&self, x: u32) -> usize {
        let level = self.addressing;
        let x = x + level.origin[0];
        let word = (self.word ^ level.flips(0, x)) as usize;
        let offset = self.start
            + (x >> level.block_shift[0]) as usize * level.block_stride[0] as usize
            + (word >> SPLIT_SHIFT) * level.split_stride as usize
            + (word & 0xffff);
        let channel = (word >> CHANNEL_SHIFT) & 0xff;
        let above = (offset >> 8) << (level.pipe.bits + level.bank.bits) | channel;
        level.base as usize + (above << 8 | offset & 0xff)
    }
}

fn nibbles(value: u32) -> [usize; 4] {
    let value = value as usize;
    [value & 15, value >> 4 & 15, value >> 8 & 15, value >> 12 & 15]
}
