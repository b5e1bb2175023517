//! The sizes and spans of a surface's levels, and copying between tiled and packed order.

use std::ops::Range;

use smallvec::SmallVec;

use crate::{Addressing, Extent, Surface, Tiling, gfx7, gfx10};

/// Where one level lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    /// Bytes from the surface's base to the level's first slab.
    pub offset: u64,
    /// The room that the level has, in elements.
    pub padded: Extent,
    /// Where it starts within a mip tail's block, in elements.
    pub origin: [u32; 2],
    /// The slices in a *slab*: the fewest whose bytes no other slice shares.
    pub slab_depth: u32,
    /// The bytes of one slab. The levels of a mip tail share theirs.
    pub slab_size: u64,
    /// Bytes from one slab to the next.
    pub slab_stride: u64,
}

/// Where everything in a [`Surface`] lies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub(crate) surface: Surface,
    pub(crate) levels: Vec<Level>,
    pub(crate) first_tail_level: u32,
    pub(crate) size: u64,
}

impl Layout {
    /// The most bytes in a surface. Offsets fit 32 bits.
    pub const MAX_SIZE: u64 = 1 << 32;

    /// What was laid out.
    pub fn surface(&self) -> &Surface {
        &self.surface
    }

    /// The bytes in the surface, with padding and without metadata.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Every level, largest first.
    pub fn levels(&self) -> &[Level] {
        &self.levels
    }

    /// The first level in the mip tail, or the number of levels if there is no tail.
    pub fn first_tail_level(&self) -> u32 {
        self.first_tail_level
    }

    /// The size of `level` in elements, without padding.
    pub fn elements(&self, level: u32) -> Extent {
        self.surface.element.cover(self.surface.level_extent(level))
    }

    /// The address function of `level`, which must exist.
    pub fn addressing(&self, level: u32) -> Addressing {
        let placed = &self.levels[level as usize];
        let addressing = match self.surface.tiling {
            Tiling::Gfx7(mode) => gfx7::addressing(&self.surface, mode, level, placed),
            Tiling::Gfx10(swizzle) => gfx10::addressing(&self.surface, swizzle, placed),
        };
        Addressing { base: placed.offset as u32, origin: placed.origin, ..addressing }
    }

    /// The bytes that hold `slices` of `levels`, ascending and apart. Levels and slices that the
    /// surface lacks are left out.
    pub fn spans(&self, levels: Range<u32>, slices: Range<u32>) -> SmallVec<[Range<u64>; 2]> {
        let mut spans = SmallVec::<[Range<u64>; 2]>::new();
        for (index, level) in (0..).zip(&self.levels).filter(|(index, _)| levels.contains(index)) {
            let end = slices.end.min(self.surface.level_extent(index).depth);
            if slices.start >= end {
                continue;
            }
            let slabs = slices.start / level.slab_depth..end.div_ceil(level.slab_depth);
            let start = |slab: u32| level.offset + u64::from(slab) * level.slab_stride;
            if level.slab_size == level.slab_stride {
                spans.push(start(slabs.start)..start(slabs.end));
            } else {
                spans.extend(slabs.map(|slab| start(slab)..start(slab) + level.slab_size));
            }
        }
        spans.sort_unstable_by_key(|span| span.start);
        spans.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        spans
    }

    /// The slices of `level` whose slabs hold any of `bytes`.
    pub fn slices_touching(&self, level: u32, bytes: Range<u64>) -> Range<u32> {
        let Level { offset, slab_depth, slab_size, slab_stride, .. } = self.levels[level as usize];
        let first = (bytes.start + 1).saturating_sub(offset + slab_size).div_ceil(slab_stride);
        let end = bytes.end.saturating_sub(offset).div_ceil(slab_stride);
        let slice =
            |slab: u64| (slab * u64::from(slab_depth)).min(self.surface.level_extent(level).depth.into()) as u32;
        slice(first.min(end))..slice(end)
    }

    /// The bytes of `level` when packed: samples of an element together, then x, y and z.
    pub fn packed_size(&self, level: u32) -> u64 {
        let bytes = u64::from(self.surface.element.bytes) * u64::from(self.surface.samples);
        self.elements(level).volume() * bytes
    }

    /// Unpacks `level` of `tiled`, which holds the whole surface.
    ///
    /// # Panics
    /// If `tiled` is shorter than [`size`](Self::size).
    pub fn detile(&self, level: u32, tiled: &[u8]) -> Vec<u8> {
        let mut packed = vec![0; self.packed_size(level) as usize];
        self.visit(level, |from, to| packed[to].copy_from_slice(&tiled[from]));
        packed
    }

    /// Stores `packed` as `level` of `tiled`, and leaves the padding as it is.
    ///
    /// # Panics
    /// If `tiled` is shorter than [`size`](Self::size), or `packed` than
    /// [`packed_size`](Self::packed_size).
    pub fn tile(&self, level: u32, packed: &[u8], tiled: &mut [u8]) {
        self.visit(level, |to, from| tiled[to].copy_from_slice(&packed[from]));
    }

    /// Gives every element's bytes in tiled and in packed order.
    fn visit(&self, level: u32, mut visit: impl FnMut(Range<usize>, Range<usize>)) {
        let addressing = self.addressing(level);
        let Extent { width, height, depth } = self.elements(level);
        let bytes = usize::from(self.surface.element.bytes);
        let step = bytes * usize::from(self.surface.samples);
        let rows = (0..depth).flat_map(|z| (0..height).map(move |y| (y, z)));
        for (index, (y, z)) in rows.enumerate() {
            for sample in 0..self.surface.samples {
                let row = addressing.row(y, z, sample.into());
                let start = index * width as usize * step + usize::from(sample) * bytes;
                for x in 0..width {
                    let (tiled, packed) = (row.offset(x), start + x as usize * step);
                    visit(tiled..tiled + bytes, packed..packed + bytes);
                }
            }
        }
    }
}
