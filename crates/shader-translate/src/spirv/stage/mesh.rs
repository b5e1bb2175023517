//! The entry point of a mesh shader, whose workgroup is one subgroup that runs one wave.
//!
//! A mesh shader must say how many vertices and primitives it has before it writes any. So the body leaves each lane's
//! exports in private variables, and the entry point counts them, drops the null primitives and keeps the order of the rest.

use rspirv::spirv::{
    BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, GlslStd450Op as Glsl, GroupOperation, Op,
    StorageClass,
};

use super::vertex::all_outputs;
use super::{Variable, assemble, load_built_in};
use crate::error::{Error, Result};
use crate::geometry::layout::NULL_PRIMITIVE;
use crate::ir::stage::{Input, Output, StageOp};
use crate::ir::{Type, Value};
use crate::spirv::{Emitter, Id};
use crate::stage::{Interpolation, VertexOutputs};

/// What a lane keeps until the body has run.
#[derive(Clone, Copy)]
enum Kept {
    Primitive,
    /// 1 if it has exported a position.
    HasVertex,
    /// The dword at this place in [`all_outputs`].
    Output(usize),
}

/// One array of the vertices' outputs, or one member of the block of built-in ones.
struct Field {
    variable: Id,
    member: Option<u32>,
    ty: Id,
    part: Id,
    dwords: usize,
}

fn variable(e: &mut Emitter, slot: u32, kept: Kept) -> Id {
    let (number, initial) = match kept {
        Kept::Primitive => (0, NULL_PRIMITIVE),
        Kept::HasVertex => (1, 0),
        Kept::Output(place) => (2 + place as u32, 0),
    };
    e.once(Op::Variable, &[Variable::Kept as u32, slot, number], |module| {
        let initial = module.u32(initial);
        module.private(module.types.u32, initial)
    })
}

fn load(e: &mut Emitter, slot: u32, kept: Kept) -> Id {
    let (word, variable) = (e.types.u32, variable(e, slot, kept));
    e.op(Op::Load, word, &[variable])
}

fn keep(e: &mut Emitter, kept: Kept, mask: Value, mut value: Id) {
    let (word, slot) = (e.types.u32, e.slot);
    if let Some(condition) = e.condition(mask) {
        let old = load(e, slot, kept);
        value = e.op(Op::Select, word, &[condition, value, old]);
    }
    let variable = variable(e, slot, kept);
    e.statement(Op::Store, &[variable, value]);
}

/// Writes one operation, in the current lane.
pub(super) fn emit(e: &mut Emitter, outputs: &VertexOutputs, op: StageOp, args: &[Value]) -> Result<Option<Id>> {
    let kept = match op {
        StageOp::Input(Input::DrawIndex) => {
            e.capability(Capability::DrawParameters);
            return Ok(Some(e.integer_input(BuiltIn::DrawIndex, 1)));
        }
        StageOp::Primitive => Some(Kept::Primitive),
        StageOp::Output(output) => all_outputs(outputs).iter().position(|&each| each == output).map(Kept::Output),
        _ => None,
    };
    let (kept, value) = (kept.ok_or_else(|| Error::unsupported(format!("{op:?} in a mesh shader")))?, e.bits(args[1]));
    keep(e, kept, args[0], value);
    if op == StageOp::Output(Output::Position(0)) {
        let one = e.u32(1);
        keep(e, Kept::HasVertex, args[0], one);
    }
    Ok(None)
}

pub(in crate::spirv) fn entry_point(e: &mut Emitter, outputs: &VertexOutputs, body: Id) {
    let (main, types) = (e.begin_function(), e.types);
    e.op(Op::FunctionCall, types.void, &[body]);
    let (invocation, width) = (load_built_in(e, BuiltIn::SubgroupLocalInvocationId, types.u32, false), e.width());
    let lanes: Vec<_> = (0..e.slots).map(|slot| e.with_constant(Op::IAdd, invocation, slot * width)).collect();
    let vertices = count_vertices(e, &lanes);
    let mut primitives = e.u32(0);
    let triangles: Vec<_> = (0..e.slots).map(|slot| place_triangle(e, slot, vertices, &mut primitives)).collect();
    e.statement(Op::SetMeshOutputsEXT, &[vertices, primitives]);
    store_vertices(e, outputs, &lanes, vertices);
    store_triangles(e, &triangles);
    e.end_function();

    e.capability(Capability::MeshShadingEXT);
    e.extension("SPV_EXT_mesh_shader");
    e.set_entry_point(ExecutionModel::MeshEXT, main);
    let most = e.lane_count();
    e.execution_mode(ExecutionMode::OutputVertices, &[most]);
    e.execution_mode(ExecutionMode::OutputPrimitivesEXT, &[most]);
    e.execution_mode(ExecutionMode::OutputTrianglesEXT, &[]);
}

/// One more than the last lane that has exported a position.
fn count_vertices(e: &mut Emitter, lanes: &[Id]) -> Id {
    let (word, mut end) = (e.types.u32, e.u32(0));
    for (slot, &lane) in (0..).zip(lanes) {
        let operands = [load(e, slot, Kept::HasVertex), e.with_constant(Op::IAdd, lane, 1)];
        let own = e.op(Op::IMul, word, &operands);
        end = e.glsl(Glsl::UMax, word, &[end, own]);
    }
    let operands = [GroupOperation::Reduce as u32, end];
    e.group_op(Capability::GroupNonUniformArithmetic, Op::GroupNonUniformUMax, word, &operands)
}

/// A lane's primitive.
struct Triangle {
    is_drawn: Id,
    /// Its place among those that are drawn.
    place: Id,
    corners: [Id; 3],
}

/// Places the triangles of one slot after the `earlier` ones, and adds them to that count. A triangle that names a
/// vertex which no lane has exported is undefined, and is not drawn.
fn place_triangle(e: &mut Emitter, slot: u32, vertices: Id, earlier: &mut Id) -> Triangle {
    let (types, packed) = (e.types, load(e, slot, Kept::Primitive));
    let corners = [0, 10, 20].map(|shift| {
        let shifted = e.with_constant(Op::ShiftRightLogical, packed, shift);
        e.with_constant(Op::BitwiseAnd, shifted, 0x1ff)
    });
    let mut is_drawn = e.with_constant(Op::ULessThan, packed, NULL_PRIMITIVE);
    for corner in corners {
        let exists = e.op(Op::ULessThan, types.bool, &[corner, vertices]);
        is_drawn = e.op(Op::LogicalAnd, types.bool, &[is_drawn, exists]);
    }
    let (words, capability) = (e.type_of(Type::Words(4)), Capability::GroupNonUniformBallot);
    let ballot = e.group_op(capability, Op::GroupNonUniformBallot, words, &[is_drawn]);
    let [place, end] = [GroupOperation::ExclusiveScan, GroupOperation::Reduce].map(|operation| {
        let count = e.group_op(capability, Op::GroupNonUniformBallotBitCount, types.u32, &[operation as u32, ballot]);
        e.op(Op::IAdd, types.u32, &[*earlier, count])
    });
    *earlier = end;
    Triangle { is_drawn, place, corners }
}

/// A new output with an element for each lane.
fn output_array(e: &mut Emitter, element: Id) -> Id {
    let lanes = e.lane_count();
    let array = e.array(element, lanes);
    e.global(StorageClass::Output, array)
}

fn store_element(e: &mut Emitter, ty: Id, path: &[Id], value: Id) {
    let pointer = e.pointer(StorageClass::Output, ty);
    let element = e.op(Op::AccessChain, pointer, path);
    e.statement(Op::Store, &[element, value]);
}

fn store_triangles(e: &mut Emitter, triangles: &[Triangle]) {
    let (word, ty) = (e.types.u32, e.type_of(Type::Words(3)));
    let variable = output_array(e, ty);
    e.decorate(variable, Decoration::BuiltIn, &[BuiltIn::PrimitiveTriangleIndicesEXT as u32]);
    for triangle in triangles {
        e.when(Some(triangle.is_drawn), |e| {
            let corners = assemble(e, ty, word, &triangle.corners);
            store_element(e, ty, &[variable, triangle.place], corners);
        });
    }
}

/// Declares the vertices' outputs, in the order of [`all_outputs`].
fn declare_fields(e: &mut Emitter, outputs: &VertexOutputs) -> Vec<Field> {
    let types = e.types;
    let mut members = vec![(BuiltIn::Position, e.vector(types.f32, 4), 4)];
    let distances = [
        (outputs.host_clip_distances(), BuiltIn::ClipDistance, Capability::ClipDistance),
        (outputs.host_cull_distances(), BuiltIn::CullDistance, Capability::CullDistance),
    ];
    for (count, built_in, capability) in distances.into_iter().filter(|&(count, ..)| count > 0) {
        e.capability(capability);
        members.push((built_in, e.array(types.f32, count), count as usize));
    }
    let block = e.distinct_type(Op::TypeStruct, &members.iter().map(|&(_, ty, _)| ty).collect::<Vec<_>>());
    e.decorate(block, Decoration::Block, &[]);
    let (variable, mut fields) = (output_array(e, block), Vec::new());
    for (member, (built_in, ty, dwords)) in (0..).zip(members) {
        e.decorate_member(block, member, Decoration::BuiltIn, &[built_in as u32]);
        fields.push(Field { variable, member: Some(member), ty, part: types.f32, dwords });
    }
    for (location, varying) in (0..).zip(outputs.varyings.as_slice()) {
        let part = if varying.interpolation == Interpolation::Flat { types.u32 } else { types.f32 };
        let ty = e.vector(part, 4);
        let variable = output_array(e, ty);
        e.decorate(variable, Decoration::Location, &[location]);
        fields.push(Field { variable, member: None, ty, part, dwords: 4 });
    }
    fields
}

fn store_vertices(e: &mut Emitter, outputs: &VertexOutputs, lanes: &[Id], vertices: Id) {
    let (bool, fields) = (e.types.bool, declare_fields(e, outputs));
    for (slot, &lane) in (0..).zip(lanes) {
        let has_vertex = e.op(Op::ULessThan, bool, &[lane, vertices]);
        e.when(Some(has_vertex), |e| {
            let mut places = 0..;
            for field in &fields {
                let dwords = places.by_ref().take(field.dwords);
                let bits: Vec<_> = dwords.map(|place| load(e, slot, Kept::Output(place))).collect();
                let (value, member) = (assemble(e, field.ty, field.part, &bits), field.member.map(|at| e.u32(at)));
                store_element(e, field.ty, &[&[field.variable, lane], member.as_slice()].concat(), value);
            }
        });
    }
}
