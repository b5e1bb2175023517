//! The interface of vertex and pixel shaders.
//!
//! The program's body is a function that leaves its outputs in private variables. The entry point
//! calls it and copies them to the host's.

mod host_tests;
pub(super) mod mesh;
mod pixel;
mod vertex;

use rspirv::spirv::{BuiltIn, Capability, Decoration, Op, StorageClass};

use super::emitter::Emitter;
use super::module::Id;
use crate::config::Stage;
use crate::error::{Error, Result};
use crate::ir::Value;
use crate::ir::stage::{Output, StageOp};

/// Writes one operation. A result has the type of its bits.
pub(super) fn emit(e: &mut Emitter, op: StageOp, args: &[Value]) -> Result<Option<Id>> {
    if let Some(outputs) = e.config.stage.mesh() {
        return mesh::emit(e, outputs, op, args);
    }
    match (op, &e.config.stage) {
        (StageOp::Input(input), Stage::Vertex(stage)) => vertex::input(e, stage, input).map(Some),
        (StageOp::Input(input), Stage::Pixel(_)) => pixel::input(e, input).map(Some),
        (StageOp::Interpolate { varying, channel }, Stage::Pixel(stage)) => {
            pixel::interpolate(e, stage, (varying, channel), args).map(Some)
        }
        (StageOp::Output(output), _) => {
            let (variable, mut value, ty) = (staged(e, output), e.bits(args[1]), e.types.u32);
            if let Some(condition) = e.condition(args[0]) {
                let old = e.op(Op::Load, ty, &[variable]);
                value = e.op(Op::Select, ty, &[condition, value, old]);
            }
            e.statement(Op::Store, &[variable, value]);
            Ok(None)
        }
        (StageOp::Discard, _) => {
            let condition = e.condition(args[0]);
            discard_if(e, condition);
            Ok(None)
        }
        // The host assembles the same primitives, as `runs_per_vertex` has checked.
        (StageOp::Allocate | StageOp::Primitive, Stage::Vertex(_)) => Ok(None),
        _ => Err(Error::unsupported(format!("{op:?} in this stage"))),
    }
}

/// Writes `main`, around the function `body`.
pub(super) fn entry_point(e: &mut Emitter, body: Id) -> Result<()> {
    match &e.config.stage {
        Stage::Vertex(stage) => vertex::entry_point(e, stage, body),
        Stage::Pixel(stage) => pixel::entry_point(e, stage, body)?,
        _ => return Err(Error::unsupported("a graphics entry point for a compute shader")),
    }
    Ok(())
}

/// What tells this module's variables apart from others that are declared once.
#[derive(Clone, Copy)]
enum Variable {
    Staged = 0x5700_0000,
    Varying,
    Corner,
    Kept,
}

/// The private variable in which an output waits.
fn staged(e: &mut Emitter, output: Output) -> Id {
    let (kind, index, channel) = match output {
        Output::Position(channel) => (0, 0, channel),
        Output::PointSize => (1, 0, 0),
        Output::Layer => (2, 0, 0),
        Output::Viewport => (3, 0, 0),
        Output::ClipDistance(index) => (4, index, 0),
        Output::CullDistance(index) => (5, index, 0),
        Output::Varying { location, channel } => (6, location, channel),
        Output::Color { export, channel } => (7, export, channel),
        Output::Depth => (8, 0, 0),
        Output::StencilReference => (9, 0, 0),
        Output::SampleMask => (10, 0, 0),
        Output::PointCorner(axis) => (11, 0, axis),
    };
    let key = [Variable::Staged as u32, u32::from_le_bytes([kind, index, channel, 0])];
    e.once(Op::Variable, &key, |module| module.global(StorageClass::Private, module.types.u32))
}

/// Runs the body, and gives the bits that it left in `outputs`. Those that it does not write are zero.
fn run(e: &mut Emitter, body: Id, outputs: &[Output]) -> Vec<Id> {
    let (types, zero) = (e.types, e.u32(0));
    let variables: Vec<_> = outputs.iter().map(|&output| staged(e, output)).collect();
    for &variable in &variables {
        e.statement(Op::Store, &[variable, zero]);
    }
    e.op(Op::FunctionCall, types.void, &[body]);
    variables.into_iter().map(|variable| e.op(Op::Load, types.u32, &[variable])).collect()
}

/// Makes the pixel a helper of its quad if a condition holds or there is none.
fn discard_if(e: &mut Emitter, condition: Option<Id>) {
    e.capability(Capability::DemoteToHelperInvocation);
    e.extension("SPV_EXT_demote_to_helper_invocation");
    e.when(condition, |e| e.statement(Op::DemoteToHelperInvocation, &[]));
}

/// Dwords as one value of `ty`, whose parts are of type `part`.
fn assemble(e: &mut Emitter, ty: Id, part: Id, bits: &[Id]) -> Id {
    let parts: Vec<_> =
        bits.iter().map(|&bits| if part == e.types.u32 { bits } else { e.op(Op::Bitcast, part, &[bits]) }).collect();
    if ty == part { parts[0] } else { e.op(Op::CompositeConstruct, ty, &parts) }
}

fn store_built_in(e: &mut Emitter, built_in: BuiltIn, (ty, part): (Id, Id), bits: &[Id]) {
    let (variable, value) = (e.built_in(built_in, StorageClass::Output, ty, false), assemble(e, ty, part, bits));
    e.statement(Op::Store, &[variable, value]);
}

/// Declares an output of four components at a location, and stores to it.
fn store_located(e: &mut Emitter, location: u32, part: Id, bits: &[Id]) -> Id {
    let ty = e.vector(part, 4);
    let (variable, value) = (e.global(StorageClass::Output, ty), assemble(e, ty, part, bits));
    e.decorate(variable, Decoration::Location, &[location]);
    e.statement(Op::Store, &[variable, value]);
    variable
}

fn load_built_in(e: &mut Emitter, built_in: BuiltIn, ty: Id, flat: bool) -> Id {
    let variable = e.built_in(built_in, StorageClass::Input, ty, flat);
    e.op(Op::Load, ty, &[variable])
}
