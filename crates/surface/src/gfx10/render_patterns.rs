//! The swizzles of the depth, render and thick display modes.
//!
//! These modes give each pixel to the pipe of the render backend that draws it, so their pipe bits
//! are one function of x and y for a whole family. A row below holds what is left to choose: the
//! bits under the pipe bits, what else joins each pipe bit (`-` for nothing), and the bits above.

use super::{Family, Order, Swizzle};
use crate::Surface;
use crate::pattern::{self, Pattern};

/// A row for each element size: 1, 2, 4, 8 and 16 bytes.
type Rows = [[&'static str; 3]; 5];

struct Patterns {
    pipes: &'static str,
    /// For 1, 2, 4 and 8 samples.
    depth: [Rows; 4],
    render: [Rows; 4],
    display_volume: Rows,
}

pub(super) fn block_pattern(surface: &Surface, swizzle: Swizzle) -> Pattern {
    let family = if swizzle.family == Family::Navi21 { &RB_PLUS } else { &NAVI10 };
    let samples = surface.samples.trailing_zeros() as usize;
    let rows = match swizzle.order {
        Order::Depth => &family.depth[samples],
        Order::Render => &family.render[samples],
        _ => &family.display_volume,
    };
    let [below, joined, above] = rows[surface.element.log2() as usize];
    let mut bits = pattern::within_element(surface.element.log2());
    bits.extend(pattern::parse(below));
    bits.extend(pattern::parse(family.pipes).zip(pattern::parse(joined)).map(|(pipe, more)| pipe ^ more));
    bits.extend(pattern::parse(above));
    bits
}

const NAVI10: Patterns = Patterns {
    pipes: "x3y3 x4y4 x6y5 x5y6",
    depth: [
        [
            ["x0 y0 x1 y1 x2 y2 x3 y4", "z3 z2 z1 z0", "y6 x6 y7 x7"],
            ["x0 y0 x1 y1 x2 y2 x3", "z3 z2 z1 z0", "y4 x6 y6 x7"],
            ["x0 y0 x1 y1 x2 y2", "z3 z2 z1 z0", "y3 x4 y6 x6"],
            ["x0 y0 x1 y1 x2", "z3 z2 z1 z0", "y2 x3 y4 x6"],
            ["x0 y0 x1 y1", "z3 z2 z1 z0", "y2 x2 y3 x4"],
        ],
        [
            ["s0 x0 y0 x1 y1 x2 y2 x3", "z3 z2 z1 z0", "y4 y6 x6 y7"],
            ["s0 x0 y0 x1 y1 x2 y2", "z3 z2 z1 z0", "y3 x4 y6 x6"],
            ["s0 x0 y0 x1 y1 x2", "z3 z2 z1 z0", "y3 x4 y6 y2y7"],
            ["s0 x0 y0 x1 y1", "z3 z2 z1 z0", "x2 y3 x4 y2y6"],
            ["s0 x0 y0 x1", "z2 z1 z0 y2", "y1 x3 y4 x2y6"],
        ],
        [
            ["s0 s1 x0 y0 x1 y1 x2 y2", "z3 z2 z1 z0", "y3 x4 y6 x6"],
            ["s0 s1 x0 y0 x1 y1 x2", "z3 z2 z1 z0", "x3 y4 x6 y2y6"],
            ["s0 s1 x0 y0 x1 y1", "z3 z2 z1 z0", "y3 x4 y2y6 x2y7"],
            ["s0 s1 x0 y0 x1", "z2 z1 y2 z0", "y3 x4 y1y6 x2y7"],
            ["s0 s1 x0 y0", "z1 z0 y2 x1", "y3 x4 y1y6 x2y7"],
        ],
        [
            ["s0 s1 s2 x0 y0 x1 y1 x2", "z2 z1 z0 z3", "y3 x4 y6 y2y7"],
            ["s0 s1 s2 x0 y0 x1 y1", "z2 z1 z0 z3", "y3 x4 y2y6 x2y7"],
            ["s0 s1 s2 x0 y0 x1", "z2 z1 z0 y2", "x3 y4 x2y6 y1y7"],
            ["s0 s1 s2 x0 y0", "z1 z0 y2 x1", "y3 x4 y1y6 x2y7"],
            ["s0 s1 s2 x0", "z1 z0 y0 x1", "x3 y1y6 x2y7 y2y8"],
        ],
    ],
    render: [
        [
            ["x0 x1 x2 y1 y0 y2 x3 y4", "z3 z2 z1 z0", "y6 x6 y7 x7"],
            ["x0 x1 x2 y0 y1 y2 x3", "z3 z2 z1 z0", "y4 x6 y6 x7"],
            ["x0 x1 y0 y1 y2 x2", "z3 z2 z1 z0", "y3 x4 y6 x6"],
            ["x0 y0 x1 x2 y1", "z3 z2 z1 z0", "y2 x3 y4 x6"],
            ["x0 y0 x1 y1", "z3 z2 z1 z0", "y2 x2 y3 x4"],
        ],
        [
            ["x0 x1 x2 y1 y0 y2 x3 y4", "z3 z2 z1 z0", "y6 x6 y7 s0y8"],
            ["x0 x1 x2 y0 y1 y2 x3", "z3 z2 z1 z0", "y4 x6 y6 s0y7"],
            ["x0 x1 y0 y1 y2 x2", "z3 z2 z1 z0", "y3 x4 y6 s0y7"],
            ["x0 y0 x1 x2 y1", "z3 z2 z1 z0", "y2 x3 y4 s0y6"],
            ["x0 y0 x1 y1", "z2 z1 z0 s0", "y2 x2 y3 x4"],
        ],
        [
            ["x0 x1 x2 y1 y0 y2 x3 y4", "z3 z2 z1 z0", "y6 x6 s0y7 s1y8"],
            ["x0 x1 x2 y0 y1 y2 x3", "z3 z2 z1 z0", "y4 x6 s0y6 s1y7"],
            ["x0 x1 y0 y1 y2 x2", "z3 z2 z1 z0", "y3 x4 s0y6 s1y7"],
            ["x0 y0 x1 x2 y1", "z2 z1 s1 z0", "y2 x3 y4 s0y6"],
            ["x0 y0 x1 y1", "z1 z0 s1 s0", "y2 x2 y3 x4"],
        ],
        [
            ["x0 x1 x2 y1 y0 y2 x3 y4", "z2 z1 z0 z3", "y6 s0y7 s1y8 s2y9"],
            ["x0 x1 x2 y0 y1 y2 x3", "z2 z1 z0 z3", "y4 s0y6 s1y7 s2y8"],
            ["x0 x1 y0 y1 y2 x2", "z2 z1 z0 s2", "y3 x4 s0y6 s1y7"],
            ["x0 y0 x1 x2 y1", "z1 z0 s2 s1", "y2 x3 y4 s0y6"],
            ["x0 y0 x1 y1", "z1 z0 s2 s1", "x2 y2 x3 s0y6"],
        ],
    ],
    display_volume: [
        ["x0 x1 z0 y0 y1 z1 x2 z2", "- - y2 -", "z3 y3 x4 z4"],
        ["x0 z0 y0 x1 z1 y1 z2", "- - z3 y2", "x2 z4 y3 x4"],
        ["x0 y0 x1 z0 y1 z1", "- - z2 y2", "x2 z3 y3 x4"],
        ["x0 y0 z0 x1 z1", "- - z2 y1", "x2 z3 y2 x3"],
        ["x0 z0 y0 z1", "- x1 z2 y1", "x2 z3 y2 x3"],
    ],
};

const RB_PLUS: Patterns = Patterns {
    pipes: "x8y4y8 x4y4 x7y5 x5y7",
    depth: [
        [
            ["x0 y0 x1 y1 x2 y2 x3 y3", "- z1 z0 -", "x6 x7 y7x8 x6y6"],
            ["x0 y0 x1 y1 x2 y2 x3", "- z1 z0 -", "y3 x6 x7y7 x6y6"],
            ["x0 y0 x1 y1 x2 y2", "- z1 z0 -", "x3 y3 x6y7 x6y6"],
            ["x0 y0 x1 y1 x2", "- z3 z2 z1", "y2 x3 y3x7 z0x6y6"],
            ["x0 y0 x1 y1", "- z2 z1 z0", "x2 x3 y3x6 y2x6y6"],
        ],
        [
            ["s0 x0 y0 x1 y1 x2 y2 x3", "- z1 z0 -", "y3 x6 x7y7 x6y6"],
            ["s0 x0 y0 x1 y1 x2 y2", "- z1 z0 -", "x3 y3 x6y7 x6y6"],
            ["s0 x0 y0 x1 y1 x2", "- z1 z0 -", "x3 y3 y2x6y7 x6y6"],
            ["s0 x0 y0 x1 y1", "- z2 z1 z0", "x3 y3 x2x6y7 y2x6y6"],
            ["s0 x0 y0 x1", "- z1 z0 y1", "x3 y3 x2x6y7 y2x6y6"],
        ],
        [
            ["s0 s1 x0 y0 x1 y1 x2 y2", "- z1 z0 -", "x3 y3 x6y7 x6y6"],
            ["s0 s1 x0 y0 x1 y1 x2", "- z1 z0 -", "x3 y3 y2y6x7 x6y6"],
            ["s0 s1 x0 y0 x1 y1", "- z1 z0 -", "x3 y3 x2x6y7 y2x6y6"],
            ["s0 s1 x0 y0 x1", "- z1 y1 z0", "x3 y3 x2x6y7 y2x6y6"],
            ["s0 s1 x0 y0", "- z0 y1 x1", "x3 y3 x2x6y7 y2x6y6"],
        ],
        [
            ["s0 s1 s2 x0 y0 x1 y1 x2", "- z1 z0 -", "x3 y3 y2x6y7 x6y6"],
            ["s0 s1 s2 x0 y0 x1 y1", "- z1 z0 -", "x3 y3 x2x6y7 y2x6y6"],
            ["s0 s1 s2 x0 y0 x1", "- z1 z0 y2", "x3 y3 y1x6y7 x2x6y6"],
            ["s0 s1 s2 x0 y0", "- z0 y1 x1", "x3 y3 x2x6y7 y2x6y6"],
            ["s0 s1 s2 x0", "- y0 y1 x1", "x3 y3 x2x6y7 y2x6y6"],
        ],
    ],
    render: [
        [
            ["x0 x1 x2 x3 y0 y1 y2 y3", "- z3 z2 z1", "x6 x7 y7x8 z0x6y6"],
            ["x0 x1 x2 y0 y1 y2 x3", "- z3 z2 z1", "y3 x6 x7y7 z0x6y6"],
            ["x0 x1 y0 y1 x2 y2", "- z3 z2 z1", "x3 y3 x6y7 z0x6y6"],
            ["x0 y0 x1 x2 y1", "- z3 z2 z1", "y2 x3 y3x7 z0x6y6"],
            ["x0 y0 x1 y1", "- z2 z1 z0", "x2 x3 y3x6 y2x6y6"],
        ],
        [
            ["x0 x1 x2 x3 y0 y1 y2 y3", "- z3 z2 z1", "x6 y7 s0x7y8 z0x6y6"],
            ["x0 x1 x2 y0 y1 y2 x3", "- z3 z2 z1", "y3 x6 s0x7y7 z0x6y6"],
            ["x0 x1 y0 y1 x2 y2", "- z3 z2 z1", "x3 y3 s0x6y7 z0x6y6"],
            ["x0 y0 x1 x2 y1", "- z2 z1 z0", "y2 x3 y3x6 s0x6y6"],
            ["x0 y0 x1 y1", "- z1 z0 s0", "x2 x3 y3x6 y2x6y6"],
        ],
        [
            ["x0 x1 x2 x3 y0 y1 y2 y3", "- z2 z1 z0", "x6 s0x7 s1y7x8 z3x6y6"],
            ["x0 x1 x2 y0 y1 y2 x3", "- z2 z1 z0", "y3 s0x7 s1y6x8 z3x6y6"],
            ["x0 x1 y0 y1 x2 y2", "- z2 z1 z0", "x3 y3 s0x6y7 s1x6y6"],
            ["x0 y0 x1 x2 y1", "- z1 s1 z0", "y2 x3 y3x6 s0x6y6"],
            ["x0 y0 x1 y1", "- z0 s1 s0", "x2 x3 y3x6 y2x6y6"],
        ],
        [
            ["x0 x1 x2 x3 y0 y1 y2 y3", "- z1 z0 z3", "s0x6 s1y7 s2x7y8 z2x6y6"],
            ["x0 x1 x2 y0 y1 y2 x3", "- z1 z0 z2", "y3 s0x6 s1x7y7 s2x6y6"],
            ["x0 x1 y0 y1 x2 y2", "- z1 z0 s2", "x3 y3 s0x6y7 s1x6y6"],
            ["x0 y0 x1 x2 y1", "- z0 s2 s1", "y2 x3 y3x6 s0x6y6"],
            ["x0 y0 x1 y1", "- s2 s1 s0", "x2 x3 y3x6 y2x6y6"],
        ],
    ],
    display_volume: [
        ["x0 x1 z0 y0 y1 z1 x2 z2", "- - y2 -", "z3 x3 z4 y3x6y6"],
        ["x0 z0 y0 x1 z1 y1 z2", "- - y2 z3", "x2 z4 x3 y3x6y6"],
        ["x0 y0 x1 z0 y1 z1", "- - y2 z2", "x2 z3 x3 y3x6y6"],
        ["x0 y0 z0 x1 z1", "z3 - y1 z2", "x2 y3 x3 y2x6y6"],
        ["x0 z0 y0 z1", "z3 y1 x1 z2", "x2 y3 x3 y2x6y6"],
    ],
};
