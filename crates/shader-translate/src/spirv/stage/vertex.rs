//! The inputs and the entry point of a vertex shader.

use rspirv::spirv::{BuiltIn, Capability, ExecutionModel, Op, StorageClass};

use super::super::{Emitter, Id};
use super::{Variable, load_built_in, run, store_built_in, store_located};
use crate::error::{Error, Result};
use crate::ir::stage::{Input, Output};
use crate::stage::{Expansion, Interpolation, VertexOutputs, VertexStage};

pub(super) fn input(e: &mut Emitter, stage: &VertexStage, input: Input) -> Result<Id> {
    let ty = e.types.u32;
    let parameter = |e: &mut Emitter, built_in| {
        e.capability(Capability::DrawParameters);
        load_built_in(e, built_in, ty, false)
    };
    // A host adds an indirect draw's bases to its ids, and a guest's program adds them itself.
    let id = |e: &mut Emitter, id, base| {
        let id = load_built_in(e, id, ty, false);
        if stage.indirect.is_none() {
            return id;
        }
        let base = parameter(e, base);
        e.op(Op::ISub, ty, &[id, base])
    };
    Ok(match input {
        Input::VertexId if stage.expansion == Expansion::Rectangles => {
            let corner = corner_variable(e);
            e.op(Op::Load, ty, &[corner])
        }
        Input::VertexId => id(e, BuiltIn::VertexIndex, BuiltIn::BaseVertex),
        Input::InstanceId => id(e, BuiltIn::InstanceIndex, BuiltIn::BaseInstance),
        Input::BaseVertex => parameter(e, BuiltIn::BaseVertex),
        Input::BaseInstance => parameter(e, BuiltIn::BaseInstance),
        Input::DrawIndex => parameter(e, BuiltIn::DrawIndex),
        _ => return Err(Error::unsupported(format!("{input:?} in a host vertex shader"))),
    })
}

/// The guest's vertex that the body is running for, when it runs for each corner of a rectangle.
fn corner_variable(e: &mut Emitter) -> Id {
    e.once(Op::Variable, &[Variable::Corner as u32], |module| module.global(StorageClass::Private, module.types.u32))
}

/// Every dword that the shader hands on, the position first.
pub(super) fn all_outputs(outputs: &VertexOutputs) -> Vec<Output> {
    let mut all: Vec<_> = (0..4).map(Output::Position).collect();
    all.extend(outputs.point_size.map(|_| Output::PointSize));
    all.extend(outputs.layer.then_some(Output::Layer));
    all.extend(outputs.viewport.then_some(Output::Viewport));
    all.extend((0..outputs.host_clip_distances() as u8).map(Output::ClipDistance));
    all.extend((0..outputs.host_cull_distances() as u8).map(Output::CullDistance));
    for location in 0..outputs.varyings.as_slice().len() as u8 {
        all.extend((0..4).map(|channel| Output::Varying { location, channel }));
    }
    all
}

pub(super) fn entry_point(e: &mut Emitter, stage: &VertexStage, body: Id) {
    let (main, types, outputs) = (e.begin_function(), e.types, &stage.outputs);
    let all = all_outputs(outputs);
    let mut values = match stage.expansion {
        Expansion::Rectangles => rectangle_corner(e, outputs, body, &all),
        Expansion::Points => point_corner(e, body, &all),
        _ => run(e, body, &all),
    };

    if e.options.resolution.is_scaled() {
        enlarge(e, outputs, &mut values);
    }
    let mut values = values.as_slice();
    let mut take = |count: u32| values.split_off(..count as usize).expect("each output has a value");
    let vector = e.vector(types.f32, 4);
    store_built_in(e, BuiltIn::Position, (vector, types.f32), take(4));
    if outputs.point_size.is_some() {
        store_built_in(e, BuiltIn::PointSize, (types.f32, types.f32), take(1));
    }
    let indices = [
        (outputs.layer, BuiltIn::Layer, Capability::ShaderLayer),
        (outputs.viewport, BuiltIn::ViewportIndex, Capability::ShaderViewportIndex),
    ];
    for (_, built_in, capability) in indices.into_iter().filter(|&(present, ..)| present) {
        e.capability(capability);
        store_built_in(e, built_in, (types.u32, types.u32), take(1));
    }
    let distances = [
        (outputs.host_clip_distances(), BuiltIn::ClipDistance, Capability::ClipDistance),
        (outputs.host_cull_distances(), BuiltIn::CullDistance, Capability::CullDistance),
    ];
    for (count, built_in, capability) in distances.into_iter().filter(|&(count, ..)| count > 0) {
        e.capability(capability);
        let array = e.array(types.f32, count);
        store_built_in(e, built_in, (array, types.f32), take(count));
    }
    for (location, varying) in (0..).zip(outputs.varyings.as_slice()) {
        let part = if varying.interpolation == Interpolation::Flat { types.u32 } else { types.f32 };
        store_located(e, location, part, take(4));
    }
    e.end_function();
    e.set_entry_point(ExecutionModel::Vertex, main);
}

/// Turns the outputs that count the guest's pixels into the host's.
fn enlarge(e: &mut Emitter, outputs: &VertexOutputs, values: &mut [Id]) {
    let (types, factor) = (e.types, e.options.resolution.factor() as f32);
    let times = |e: &mut Emitter, bits: Id, factor: f32| {
        let operands = [e.op(Op::Bitcast, types.f32, &[bits]), e.f32(factor)];
        e.op(Op::FMul, types.f32, &operands)
    };
    if outputs.position.in_pixels {
        for axis in 0..2 {
            let terms = [times(e, values[axis], factor), times(e, values[3], factor - 1.0)];
            let enlarged = e.op(Op::FAdd, types.f32, &terms);
            values[axis] = e.op(Op::Bitcast, types.u32, &[enlarged]);
        }
    }
    if outputs.point_size.is_some() {
        let size = times(e, values[4], factor);
        values[4] = e.op(Op::Bitcast, types.u32, &[size]);
    }
}

/// The outputs of one of the six host vertices of a point. Its size and its position are exported apart, in any order.
fn point_corner(e: &mut Emitter, body: Id, all: &[Output]) -> Vec<Id> {
    let types = e.types;
    let mut values = run(e, body, &[all, &[Output::PointCorner(0), Output::PointCorner(1)]].concat());
    let steps = values.split_off(all.len());
    for (axis, step) in steps.into_iter().enumerate() {
        // The size follows the position.
        let [centre, size, step] = [values[axis], values[4], step].map(|bits| e.op(Op::Bitcast, types.f32, &[bits]));
        let offset = e.op(Op::FMul, types.f32, &[size, step]);
        let corner = e.op(Op::FAdd, types.f32, &[centre, offset]);
        values[axis] = e.op(Op::Bitcast, types.u32, &[corner]);
    }
    values
}

/// The outputs of one of the six host vertices of a rectangle.
///
/// The guest gives three corners. The one that shares x with a second and y with the third is
/// opposite the missing one, whose values are those of the other two minus its own.
fn rectangle_corner(e: &mut Emitter, outputs: &VertexOutputs, body: Id, all: &[Output]) -> Vec<Id> {
    let types = e.types;
    let index = load_built_in(e, BuiltIn::VertexIndex, types.u32, false);
    let (rectangle, place) = (e.with_constant(Op::UDiv, index, 6), e.with_constant(Op::UMod, index, 6));
    let first = e.with_constant(Op::IMul, rectangle, 3);
    let given = [0, 1, 2].map(|n| {
        let (variable, vertex) = (corner_variable(e), e.with_constant(Op::IAdd, first, n));
        e.statement(Op::Store, &[variable, vertex]);
        run(e, body, all)
    });

    let float = |e: &mut Emitter, bits| e.op(Op::Bitcast, types.f32, &[bits]);
    let equal = |e: &mut Emitter, a, b| {
        let operands = [float(e, a), float(e, b)];
        e.op(Op::FOrdEqual, types.bool, &operands)
    };
    let select = |e: &mut Emitter, condition, a, b| e.op(Op::Select, types.u32, &[condition, a, b]);
    let [second_is_opposite, third_is_opposite] = [1, 2].map(|n| {
        let either_way = [(1, 2), (2, 1)].map(|(x, y)| {
            let shared = [equal(e, given[n][0], given[(n + x) % 3][0]), equal(e, given[n][1], given[(n + y) % 3][1])];
            e.op(Op::LogicalAnd, types.bool, &shared)
        });
        e.op(Op::LogicalOr, types.bool, &either_way)
    });
    let at = [0, 1, 2, 3, 4, 5].map(|n| e.with_constant(Op::IEqual, place, n));

    let varyings = outputs.varyings.as_slice();
    let value = |(n, output): (usize, &Output)| {
        let is_flat = match *output {
            Output::Varying { location, .. } => varyings[usize::from(location)].interpolation == Interpolation::Flat,
            Output::Layer | Output::Viewport | Output::PointSize => true,
            _ => false,
        };
        if is_flat {
            return given[0][n];
        }
        let [opposite, after, before] = [0, 1, 2].map(|step| {
            let value = select(e, third_is_opposite, given[(2 + step) % 3][n], given[step][n]);
            select(e, second_is_opposite, given[(1 + step) % 3][n], value)
        });
        // A value that changes along one side only is copied, so that the edges stay exactly straight.
        let [a, b, c] = [after, before, opposite].map(|bits| float(e, bits));
        let side = e.op(Op::FSub, types.f32, &[b, c]);
        let sum = e.op(Op::FAdd, types.f32, &[a, side]);
        let (sum, is_level) = (e.op(Op::Bitcast, types.u32, &[sum]), e.op(Op::FOrdEqual, types.bool, &[a, c]));
        let missing = select(e, is_level, before, sum);
        let corners = [opposite, after, before, after, missing, before];
        (1..6).fold(corners[0], |value, place| select(e, at[place], corners[place], value))
    };
    all.iter().enumerate().map(value).collect()
}
