//! Draws that a host makes in several passes.
//!
//! The hardware finishes each primitive before the next. Passes that meet the same pixels therefore take turns for
//! each primitive, and only those that cover different pixels, or whose order cannot show, run one after the other.

use crate::arena::push;
use crate::decoder::Decoder;
use crate::draw::pass::Pass;
use crate::draw::scissors::{self, WITHIN_FIRST};
use crate::register_file::RegisterFile;
use operations::draw::{Count, Draw, DynamicState, Shader, Topology};
use operations::{Arenas, Cause, Operation, geometry};
use pm4::registers::*;
use shader_translate::trace::Binding;

/// The most host draws that one draw's passes may make, when they take turns.
const MOST_DRAWS: u64 = 1 << 18;

/// A pass for each piece of what the clip rectangles leave.
pub(super) fn for_pieces(registers: &RegisterFile) -> Vec<Pass> {
    let word = |[x, y]: [u32; 2]| y << 16 | x;
    let passes = scissors::pieces(registers).into_iter().map(|piece| {
        let mut pass = Pass::default();
        pass.set(PA_SC_CLIPRECT_RULE, WITHIN_FIRST);
        pass.set(PA_SC_CLIPRECT_TL, word(piece.start));
        pass.set(PA_SC_CLIPRECT_BR, word(piece.end));
        pass
    });
    passes.collect()
}

/// A pass for front faces, and one for back faces.
pub(super) fn for_faces(registers: &RegisterFile) -> Vec<Pass> {
    let mut passes = vec![Pass::default(); 2];
    passes[0].keep_face(registers, false);
    passes[1].keep_face(registers, true);
    passes
}

fn stores(Shader { program, arguments }: &Shader, arenas: &Arenas) -> bool {
    let bindings = arguments.traced.bindings.of(&arenas.trace.bindings);
    arguments.traced.unbounded_writes.is_some()
        || bindings.iter().filter_map(Binding::written_addresses).next().is_some()
        || arenas.draws.programs[*program as usize].trace().slots().iter().any(|slot| slot.written)
}

/// Whether a draw's programs before the rasteriser write memory, which they would do again in each pass.
pub(super) fn stores_early(operation: &Operation, arenas: &Arenas) -> bool {
    match operation {
        Operation::Draw(draw) => stores(&draw.vertex, arenas),
        &Operation::Geometry(geometry::Work::List(index)) => {
            stores(&arenas.geometry.lists[index as usize].program, arenas)
        }
        &Operation::Geometry(geometry::Work::Draw(index)) => {
            let draw = &arenas.geometry.draws[index as usize];
            let mut stages = draw.compute_stages().chain(draw.output.iter().map(|output| &output.vertex));
            draw.streams.iter().any(|stream| stream.streamout.is_some())
                || stages.any(|stage| stores(&stage.shader, arenas))
        }
        _ => false,
    }
}

/// Whether the pixel program of any pass from operation `first` on writes memory.
pub(super) fn pixels_store(cx: &Decoder<'_>, first: usize) -> bool {
    let pixel = |operation: &Operation| if let Operation::Draw(draw) = operation { draw.raster.pixel } else { None };
    cx.operations()[first..].iter().filter_map(pixel).any(|shader| stores(&shader, cx.arenas))
}

/// The vertices of each of a host's primitives, and how many further ones each takes, if they can be drawn one by one.
fn corners_and_step(draw: &Draw) -> Option<(u32, u32)> {
    if draw.vertices.indices.is_some_and(|indices| indices.restart.is_some()) {
        return None;
    }
    match draw.topology {
        Topology::Points => Some((1, 1)),
        Topology::Lines => Some((2, 2)),
        Topology::LineStrip => Some((2, 1)),
        Topology::Triangles => Some((3, 3)),
        Topology::TriangleStrip => Some((3, 1)),
        _ => None,
    }
}

/// Makes a draw of each primitive of the last one, if it has only a few.
#[cold]
pub(super) fn one_by_one(cx: &mut Decoder<'_>) -> Result<(), Cause> {
    const FEW_VERTICES: u32 = 96;
    let last = cx.operations().len() - 1;
    if let Operation::Draw(draw) = &cx.operations()[last]
        && matches!(draw.vertices.count, Count::Direct { vertices: ..=FEW_VERTICES, .. })
        && !stores(&draw.vertex, cx.arenas)
        && !cx.registers.counts_statistics()
    {
        take_turns(cx, last)?;
    }
    Ok(())
}

/// Has the passes from operation `first` on take turns for each primitive, and says whether they can.
pub(super) fn take_turns(cx: &mut Decoder<'_>, first: usize) -> Result<bool, Cause> {
    let as_draw = |operation: &Operation| if let Operation::Draw(draw) = operation { Some(*draw) } else { None };
    let Some(draws) = cx.operations()[first..].iter().map(as_draw).collect::<Option<Vec<_>>>() else {
        return Ok(false);
    };
    let Some(draw) = draws.first() else { return Ok(true) };
    let (Some((corners, step)), Count::Direct { vertices, instances: 1 }) =
        (corners_and_step(draw), draw.vertices.count)
    else {
        return Ok(false);
    };
    // Passes that took turns among themselves are cut up already.
    if draws.iter().any(|other| (other.topology, other.vertices) != (draw.topology, draw.vertices)) {
        return Ok(false);
    }
    let primitives = vertices.checked_sub(corners).map_or(0, |further| further / step + 1);
    if u64::from(primitives) * draws.len() as u64 > MOST_DRAWS {
        return Err(Cause::limit("host draws for a draw whose passes take turns for each primitive", MOST_DRAWS));
    }
    // Every other triangle of a strip runs the other way round.
    let turned = |draw: &Draw| {
        let (mut turned, states) = (*draw, &mut cx.arenas.draws.dynamic);
        if draw.topology == Topology::TriangleStrip {
            let state = states[draw.raster.dynamic as usize];
            turned.raster.dynamic =
                push(states, DynamicState { front_is_clockwise: !state.front_is_clockwise, ..state });
        }
        turned
    };
    let odd: Vec<_> = draws.iter().map(turned).collect();
    cx.output.operations.truncate(first);
    cx.output.places.truncate(first);
    for primitive in 0..primitives {
        for mut draw in if primitive % 2 == 0 { &draws } else { &odd }.iter().copied() {
            draw.vertices.count = Count::Direct { vertices: corners, instances: 1 };
            match &mut draw.vertices.indices {
                Some(indices) => {
                    let bytes = u64::from(indices.bytes);
                    indices.span =
                        (indices.span.start + bytes * u64::from(primitive * step)).span(bytes * u64::from(corners));
                }
                None => draw.vertices.offset = draw.vertices.offset.wrapping_add(primitive * step),
            }
            cx.push(Operation::Draw(draw));
        }
    }
    Ok(true)
}
