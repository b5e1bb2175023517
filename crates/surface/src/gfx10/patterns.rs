//! The swizzle within a block. The standard and display modes follow from a few rules.

use super::{Family, Order, Spread, Swizzle, render_patterns};
use crate::pattern::{self, Axis, Bit, Pattern};
use crate::{Dimension, Surface};

/// The first 256 bytes of a block, for elements of 1, 2, 4, 8 and 16 bytes.
type Micro = [&'static str; 5];

const STANDARD: Micro =
    ["x0 x1 x2 x3 y0 y1 y2 y3", "x0 x1 x2 y0 y1 y2 x3", "x0 x1 y0 y1 y2 x2", "x0 y0 y1 x1 x2", "y0 y1 x0 x1"];
const DISPLAY: Micro =
    ["x0 x1 x2 y1 y0 y2 x3 y3", "x0 x1 x2 y0 y1 y2 x3", "x0 x1 y0 y1 y2 x2", "x0 y0 x1 x2 y1", "x0 y0 x1 y1"];
const DISPLAY_RB_PLUS_4_BYTES: &str = "x0 x1 y0 y1 x2 y2";
const STANDARD_VOLUME: Micro =
    ["x0 x1 z0 y0 z1 y1 x2 z2", "x0 z0 y0 z1 y1 x1 z2", "x0 y0 z0 y1 x1 z1", "x0 z0 y0 x1 z1", "z0 y0 x0 z1"];

/// The address bits that choose one of the 16 pipes.
const PIPE_BITS: std::ops::Range<usize> = 8..12;

/// Whether the blocks of `surface` are several slices deep.
pub(super) fn is_thick(surface: &Surface, swizzle: Swizzle) -> bool {
    surface.dimension == Dimension::Volume && matches!(swizzle.order, Order::Standard | Order::Display)
}

/// The address bits within a block.
pub(super) fn block_pattern(surface: &Surface, swizzle: Swizzle) -> Pattern {
    let size = surface.element.log2() as usize;
    let thick = is_thick(surface, swizzle);
    let rb_plus = swizzle.family == Family::Navi21;
    let micro = match swizzle.order {
        Order::Standard if thick => STANDARD_VOLUME[size],
        Order::Standard => STANDARD[size],
        Order::Display if !thick && rb_plus && size == 2 => DISPLAY_RB_PLUS_4_BYTES,
        Order::Display if !thick => DISPLAY[size],
        _ => return render_patterns::block_pattern(surface, swizzle),
    };
    let mut bits = pattern::within_element(size as u32);
    bits.extend(pattern::parse(micro));
    grow(&mut bits, if thick { &[Axis::Y, Axis::X, Axis::Z] } else { &[Axis::Y, Axis::X] });
    spread_over_pipes(&mut bits, swizzle.spread, thick);
    bits.truncate(swizzle.block_log2.into());
    bits
}

/// Continues a pattern past its largest block, with each axis doubling in turn.
fn grow(bits: &mut Pattern, axes: &[Axis]) {
    for &axis in axes.iter().cycle().take(12) {
        let used = bits.iter().fold(0, |used, bit| used | bit.0[axis as usize]);
        bits.push(Bit::of(axis, used.count_ones()));
    }
}

/// Folds the bits above the pipe bits onto them, in reverse: one each in a thin block, where the
/// layer joins in, and two each in a thick one.
fn spread_over_pipes(bits: &mut Pattern, spread: Spread, thick: bool) {
    let reach = match spread {
        Spread::None => return,
        Spread::WithinBlock => 16,
        Spread::Whole => bits.len(),
    };
    let each = if thick { 2 } else { 1 };
    for (step, pipe) in PIPE_BITS.rev().enumerate() {
        let first = PIPE_BITS.end + step * each;
        for source in first..(first + each).min(reach) {
            bits[pipe] = bits[pipe] ^ bits[source];
        }
        if spread == Spread::Whole && !thick {
            bits[pipe] = bits[pipe] ^ Bit::of(Axis::Z, step as u32);
        }
    }
}
