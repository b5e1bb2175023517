//! Scissors and clip rectangles.

use crate::register_file::RegisterFile;
use operations::draw::Rectangle;
use pm4::registers::*;

/// The values of CLIP_RULE that keep every pixel, and those within the first clip rectangle.
pub(super) const EVERYWHERE: u32 = 0xffff;
pub(super) const WITHIN_FIRST: u32 = 0xaaaa;

pub(super) fn window_offset(registers: &RegisterFile) -> [i32; 2] {
    use PA_SC_WINDOW_OFFSET::*;
    [WINDOW_X_OFFSET, WINDOW_Y_OFFSET].map(|field| field.signed(registers.get(PA_SC_WINDOW_OFFSET)))
}

/// What the screen, window, generic and viewport scissors and the clip rectangles leave.
pub(super) fn scissor(registers: &RegisterFile, n: usize) -> Rectangle {
    use PA_SC_WINDOW_SCISSOR_TL::*;
    let corners = |first: Register| [registers.get(first), registers.get(Register::new(first.index() + 1))];
    let rectangle = |[start, end]: [u32; 2], moves: bool| {
        let offset = if moves { window_offset(registers) } else { [0; 2] };
        let corner = |word| [0, 1].map(|axis| [TL_X, TL_Y][axis].get(word).saturating_add_signed(offset[axis]));
        Rectangle { start: corner(start), end: corner(end) }
    };
    let movable = |first| rectangle(corners(first), !WINDOW_OFFSET_DISABLE.is_set(registers.get(first)));

    let [start, end] = corners(PA_SC_SCREEN_SCISSOR_TL).map(|word| {
        [PA_SC_SCREEN_SCISSOR_TL::TL_X, PA_SC_SCREEN_SCISSOR_TL::TL_Y].map(|field| field.signed(word).max(0) as u32)
    });
    let mut left = Rectangle { start, end }
        .intersection(movable(PA_SC_WINDOW_SCISSOR_TL))
        .intersection(movable(PA_SC_GENERIC_SCISSOR_TL));
    if registers.is_set(PA_SC_MODE_CNTL_0::VPORT_SCISSOR_ENABLE) {
        left = left.intersection(movable(PA_SC_VPORT_SCISSOR_TL.at(n)));
    }
    // A draw with any other rule is made in several passes, each of which has one of these.
    match registers.field(PA_SC_CLIPRECT_RULE::CLIP_RULE) {
        EVERYWHERE => left,
        WITHIN_FIRST => left.intersection(rectangle(corners(PA_SC_CLIPRECT_TL), false)),
        _ => Rectangle::default(),
    }
}

/// Whether the clip rectangles may leave more than one rectangle.
pub(super) fn is_pieced(registers: &RegisterFile) -> bool {
    ![0, EVERYWHERE, WITHIN_FIRST].contains(&registers.field(PA_SC_CLIPRECT_RULE::CLIP_RULE))
}

/// Rectangles that lie apart, and together are what the clip rectangles leave.
pub(super) fn pieces(registers: &RegisterFile) -> Vec<Rectangle> {
    use PA_SC_WINDOW_SCISSOR_TL::{TL_X, TL_Y};
    let corners = registers.values(PA_SC_CLIPRECT_TL, 8);
    let [columns, rows] = [TL_X, TL_Y].map(|axis| {
        let mut cuts: Vec<_> = corners.iter().chain(&[0, u32::MAX]).map(|&corner| axis.get(corner)).collect();
        cuts.sort_unstable();
        cuts.dedup();
        cuts
    });
    // The rule has a bit for each set of clip rectangles that a pixel can lie in.
    let passes = |x: u32, y: u32| {
        let holds = |&[start, end]: &[u32; 2]| {
            [(TL_X, x), (TL_Y, y)].iter().all(|(axis, at)| (axis.get(start)..axis.get(end)).contains(at))
        };
        let set = corners.as_chunks().0.iter().rev().fold(0, |set, rectangle| set << 1 | u32::from(holds(rectangle)));
        registers.get(PA_SC_CLIPRECT_RULE) >> set & 1 != 0
    };
    let mut pieces: Vec<Rectangle> = Vec::new();
    for (ys, xs) in rows
        .windows(2)
        .flat_map(|ys| columns.windows(2).map(move |xs| (ys, xs)))
        .filter(|(ys, xs)| passes(xs[0], ys[0]))
    {
        match pieces.last_mut() {
            Some(last) if last.end == [xs[0], ys[1]] => last.end[0] = xs[1],
            _ => pieces.push(Rectangle { start: [xs[0], ys[0]], end: [xs[1], ys[1]] }),
        }
    }
    // A draw that leaves no pixel still runs its vertex programs.
    pieces.resize(pieces.len().max(1), Rectangle::default());
    pieces
}
