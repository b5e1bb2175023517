//! Draws that a host makes in several passes: one for each face, if the two are filled in different ways, and one for
//! each piece of what the clip rectangles leave.

use shader_translate::trace::Binding;

use crate::draw::assembly::fills;
use crate::draw::viewports::{EVERYWHERE, WITHIN_FIRST};
use crate::register_file::RegisterFile;
use operations::draw::{Rectangle, Shader, Shape};
use operations::{Arenas, Operation, geometry};
use pm4::registers::*;

/// The registers that tell one pass from another.
pub(super) const REGISTERS: [Register; 4] =
    [PA_SU_SC_MODE_CNTL, PA_SC_CLIPRECT_RULE, PA_SC_CLIPRECT_TL, PA_SC_CLIPRECT_BR];

pub(super) fn are_several(registers: &RegisterFile, shape: Shape) -> bool {
    faces_differ(registers, shape) || is_pieced(registers)
}

fn faces_differ(registers: &RegisterFile, shape: Shape) -> bool {
    let [front, back] = fills(registers);
    shape == Shape::Triangle && front != back
}

fn is_pieced(registers: &RegisterFile) -> bool {
    ![0, EVERYWHERE, WITHIN_FIRST].contains(&registers.field(PA_SC_CLIPRECT_RULE::CLIP_RULE))
}

/// For each pass, the values of [`REGISTERS`] with which it is an ordinary draw.
pub(super) fn list(registers: &RegisterFile, shape: Shape) -> Vec<[u32; 4]> {
    use PA_SU_SC_MODE_CNTL::{CULL_BACK, CULL_FRONT};
    let [mode, rule, start, end] = REGISTERS.map(|register| registers.get(register));
    let culled = if faces_differ(registers, shape) { vec![CULL_BACK.mask(), CULL_FRONT.mask()] } else { vec![0] };
    let word = |[x, y]: [u32; 2]| y << 16 | x;
    let clips = match is_pieced(registers) {
        true => pieces(registers).iter().map(|piece| [WITHIN_FIRST, word(piece.start), word(piece.end)]).collect(),
        false => vec![[rule, start, end]],
    };
    culled
        .iter()
        .flat_map(|cull| clips.iter().map(move |&[rule, start, end]| [mode | cull, rule, start, end]))
        .collect()
}

/// Rectangles that lie apart, and together are what the clip rectangles leave.
fn pieces(registers: &RegisterFile) -> Vec<Rectangle> {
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

/// Whether a draw's programs before the rasteriser write memory, which they would do again in each pass.
pub(super) fn stores_early(operation: &Operation, arenas: &Arenas) -> bool {
    let stores = |Shader { program, arguments }: &Shader| {
        let bindings = arguments.traced.bindings.of(&arenas.trace.bindings);
        arguments.traced.unbounded_writes.is_some()
            || bindings.iter().filter_map(Binding::written_addresses).next().is_some()
            || arenas.draws.programs[*program as usize].trace().slots().iter().any(|slot| slot.written)
    };
    match operation {
        Operation::Draw(draw) => stores(&draw.vertex),
        &Operation::Geometry(geometry::Work::List(index)) => stores(&arenas.geometry.lists[index as usize].program),
        &Operation::Geometry(geometry::Work::Draw(index)) => {
            let draw = &arenas.geometry.draws[index as usize];
            let mut stages = draw.compute_stages().chain(draw.output.iter().map(|output| &output.vertex));
            draw.streams.iter().any(|stream| stream.streamout.is_some()) || stages.any(|stage| stores(&stage.shader))
        }
        _ => false,
    }
}
