//! The mip chain. Each slab holds all levels, the tail's block first and level 0 last.

use super::patterns::{block_pattern, is_thick};
use super::{Family, Order, Spread, Swizzle};
use crate::{Addressing, Dimension, Extent, Layout, Level, Surface, SurfaceError};

/// The size in elements, as shifts, of `2^log2_bytes` bytes of `surface`.
fn block_shift(surface: &Surface, swizzle: Swizzle, log2_bytes: u32) -> [u32; 3] {
    let elements = log2_bytes - surface.element.log2();
    if swizzle.order == Order::Linear {
        [elements, 0, 0]
    } else if is_thick(surface, swizzle) {
        // Which axes get the spare bits rotates with the size of the block.
        let [first, second, third] = [2, 1, 0].map(|spare| (elements + spare) / 3);
        match log2_bytes {
            8 => [second, third, first],
            12 => [third, first, second],
            _ => [first, second, third],
        }
    } else {
        let samples = surface.samples.trailing_zeros();
        [elements.div_ceil(2) - samples.div_ceil(2), elements / 2 - samples / 2, 0]
    }
}

fn check(surface: &Surface, swizzle: Swizzle) -> Result<(), SurfaceError> {
    let volume = surface.dimension == Dimension::Volume;
    let whole_64k = swizzle.block_log2 == 16 && swizzle.spread == Spread::Whole;
    if surface.samples > 1 && !matches!(swizzle.order, Order::Depth | Order::Render) {
        return Err(SurfaceError::field("NUM_SAMPLES", surface.samples.into()));
    }
    let possible = match swizzle.order {
        Order::Linear => true,
        _ if surface.element.bytes == 12 => false,
        Order::Display => !volume || whole_64k,
        _ => !volume || swizzle.block_log2 > 8,
    };
    possible.then_some(()).ok_or(SurfaceError::field("SW_MODE", swizzle.code.into()))
}

/// The block that the smallest levels share.
struct Tail {
    /// The largest level that fits.
    fits: [u32; 2],
    /// The most levels that fit.
    slots: u32,
    /// The size of 256 bytes in elements, as shifts.
    micro: [u32; 3],
}

impl Tail {
    fn of(surface: &Surface, swizzle: Swizzle, block: [u32; 3]) -> Option<Self> {
        let log2 = u32::from(swizzle.block_log2);
        if surface.levels == 1 || log2 == 8 {
            return None;
        }
        let thick = is_thick(surface, swizzle);
        let micro = block_shift(surface, swizzle, 8);
        let mut fits = if thick && log2 == 12 { [block[0], block[1] - 1] } else { [block[0] - 1, block[1]] };
        // Later parts start the tails of depth and stencil on the same level, as they share HTILE.
        if swizzle.family != Family::Navi10 && swizzle.order == Order::Depth && surface.element.bytes < 4 {
            fits = [fits[0] + 3 - micro[0], fits[1] + 3 - micro[1]];
        }
        let slots = match (log2, thick) {
            (12, true) => 5,
            (12, false) => 8,
            (_, true) => 10,
            (_, false) => 12,
        };
        Some(Self { fits: fits.map(|shift| 1 << shift), slots, micro })
    }

    /// Where the tail's level `index` starts. Levels take the upper half of what is left of the
    /// block down to 2 KiB, and 256 bytes each from there, in Morton order with y first.
    fn origin(&self, index: u32) -> [u32; 2] {
        let slot = self.slots - 1 - index;
        let micro_block = if slot > 6 { 1 << (slot - 4) } else { slot };
        let every_other = |bits: u32| (0..4).map(|bit| (bits >> (2 * bit) & 1) << bit).sum::<u32>();
        [every_other(micro_block >> 1) << self.micro[0], every_other(micro_block) << self.micro[1]]
    }
}

pub(crate) fn layout(surface: &Surface, swizzle: Swizzle) -> Result<Layout, SurfaceError> {
    check(surface, swizzle)?;
    let shift = block_shift(surface, swizzle, swizzle.block_log2.into());
    let block = shift.map(|shift| 1u32 << shift);
    let count = u32::from(surface.levels);
    let whole = surface.element.cover(surface.extent);
    let room = |level: u32| [whole.width, whole.height].map(|size| size.div_ceil(1 << level));
    let tail = Tail::of(surface, swizzle, shift);
    let in_tail = |level| {
        let [width, height] = room(level);
        tail.as_ref().is_some_and(|tail| width <= tail.fits[0] && height <= tail.fits[1] && count - level <= tail.slots)
    };
    let first_tail_level = (0..count).find(|&level| in_tail(level)).unwrap_or(count);

    let depth = whole.depth.next_multiple_of(block[2]);
    let element_bytes = u64::from(surface.element.bytes) * u64::from(surface.samples);
    let least_pitch = if count == 1 { u32::from(swizzle.pitch).div_ceil(surface.element.texels[0].into()) } else { 0 };
    let mut levels = Vec::with_capacity(count as usize);
    let mut end = 0;
    for level in (0..count).rev() {
        let tail = tail.as_ref().filter(|_| level >= first_tail_level);
        let [width, height] = room(level);
        let width = width.max(least_pitch).next_multiple_of(block[0]);
        let height = height.next_multiple_of(block[1]);
        let offset = if tail.is_some() { 0 } else { end };
        let slab_size = Extent::new(width, height, block[2]).volume() * element_bytes;
        end = offset + slab_size;
        levels.push(Level {
            offset,
            padded: Extent::new(width, height, depth),
            origin: tail.map_or([0; 2], |tail| tail.origin(level - first_tail_level)),
            slab_depth: block[2],
            slab_size,
            slab_stride: 0,
        });
    }
    levels.reverse();
    levels.iter_mut().for_each(|level| level.slab_stride = end);
    Ok(Layout { surface: *surface, levels, first_tail_level, size: end * u64::from(depth / block[2]) })
}

pub(crate) fn addressing(surface: &Surface, swizzle: Swizzle, level: &Level) -> Addressing {
    let mut addressing = Addressing::linear(surface.element.bytes.into());
    if swizzle.order != Order::Linear {
        addressing.place(0, &block_pattern(surface, swizzle));
        addressing.block_shift = block_shift(surface, swizzle, swizzle.block_log2.into());
        addressing.block_stride[0] = 1 << swizzle.block_log2;
        addressing.seed = u32::from(swizzle.xor) << 8;
    }
    let blocks_across = level.padded.width >> addressing.block_shift[0];
    addressing.block_stride[1] = blocks_across * addressing.block_stride[0];
    addressing.block_stride[2] = level.slab_stride as u32;
    addressing
}
