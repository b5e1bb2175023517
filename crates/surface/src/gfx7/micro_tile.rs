//! The order of bytes within a micro tile.

use super::{MicroOrder, TileMode};
use crate::Surface;
use crate::pattern::{self, Axis, Pattern};

/// An order for each element size: 1, 2, 4, 8 and 16 bytes.
type Orders = [&'static str; 5];

const DISPLAY: Orders =
    ["x0 x1 x2 y1 y0 y2", "x0 x1 x2 y0 y1 y2", "x0 x1 y0 x2 y1 y2", "x0 y0 x1 x2 y1 y2", "y0 x0 x1 x2 y1 y2"];
const ROTATED: Orders = ["y0 y1 y2 x1 x0 x2", "y0 y1 y2 x0 x1 x2", "y0 y1 x0 y2 x1 x2", "y0 x0 y1 x1 x2 y2", MORTON];
const MORTON: &str = "x0 y0 x1 y1 x2 y2";
const THICK: Orders = [
    "x0 y0 x1 y1 z0 z1 x2 y2",
    "x0 y0 x1 y1 z0 z1 x2 y2",
    "x0 y0 x1 z0 y1 z1 x2 y2",
    "x0 y0 z0 x1 y1 z1 x2 y2",
    "x0 y0 z0 x1 y1 z1 x2 y2",
];

/// The address bits of a whole micro tile, with all its slices and samples.
pub(super) fn pattern(surface: &Surface, mode: TileMode) -> Pattern {
    let size = surface.element.log2() as usize;
    let (text, slice_bits_used) = match mode.order {
        MicroOrder::Display => (DISPLAY[size], 0),
        MicroOrder::Rotated => (ROTATED[size], 0),
        MicroOrder::Thick if mode.thickness > 1 => (THICK[size], 2),
        _ => (MORTON, 0),
    };
    let samples = || pattern::run(Axis::Sample, 0, surface.samples.trailing_zeros());
    let samples_together = mode.order == MicroOrder::Depth;
    let mut bits = pattern::within_element(size as u32);
    bits.extend(samples().filter(|_| samples_together));
    bits.extend(pattern::parse(text));
    bits.extend(pattern::run(Axis::Z, slice_bits_used, mode.thickness.trailing_zeros() - slice_bits_used));
    bits.extend(samples().filter(|_| !samples_together));
    bits
}
