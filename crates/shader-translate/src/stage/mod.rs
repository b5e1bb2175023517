//! The vertex and pixel stages: what their waves start with, and what EXP and VINTRP mean.

mod adjustments;
mod analysis;
pub(crate) mod barycentrics;
mod config;
pub(crate) mod corners;
pub(crate) mod edges;
mod interpolate;
mod pixel;
mod pixel_exports;
pub(crate) mod points;
mod vertex;
mod vertex_exports;

pub use adjustments::{Bound, DepthAdjustment, LineBias, Scale, SourceScale, SourceTerm};
pub use analysis::{runs_per_vertex, varyings};
pub use config::*;
pub(crate) use interpolate::interpolate;
pub(crate) use vertex_exports::{export_corner, export_vertex};

use crate::config::Stage;
use crate::error::{Error, Result};
use crate::ir::stage::{Input, Output, StageOp};
use crate::ir::{self, Builder, Float, FloatOp, Op, Type, Value};
use crate::isa::{Export, ExportTarget, Sgpr};
use crate::lower::Lowerer;

/// The id of s_sendmsg's GS_ALLOC_REQ.
const ALLOCATE: u16 = 9;

/// Fills the registers that a wave starts with.
pub(crate) fn prologue(cx: &mut Lowerer) -> Result<()> {
    match &cx.config.stage {
        Stage::Vertex(stage) => vertex::prologue(cx, stage),
        Stage::Pixel(stage) => pixel::prologue(cx, stage),
        _ => Ok(()),
    }
}

/// Lowers EXP.
pub(crate) fn export(cx: &mut Lowerer, export: &Export) -> Result<()> {
    let mask = cx.exec();
    match &cx.config.stage {
        Stage::Vertex(_) if export.target == ExportTarget::Primitive => {
            let value = cx.vgpr(export.sources[0]);
            cx.emit(Op::Stage(StageOp::Primitive), Type::Void, &[mask, value]);
        }
        Stage::Vertex(stage) => {
            let components = float_components(cx, export);
            export_vertex(cx, &stage.outputs, export.target, components, mask);
        }
        Stage::Pixel(stage) => pixel_exports::export(cx, stage, export),
        _ => return Err(Error::unsupported("an export from a compute shader")),
    }
    Ok(())
}

/// Lowers s_sendmsg.
pub(crate) fn message(cx: &mut Lowerer, message: u16) -> Result<()> {
    if message & 0xf != ALLOCATE {
        return Err(Error::unsupported(format!("message {message:#x} from a vertex or pixel shader")));
    }
    let request = cx.sgpr(Sgpr::M0);
    cx.emit(Op::Stage(StageOp::Allocate), Type::Void, &[request]);
    Ok(())
}

/// The components that an export enables. Compressed ones are in the low 16 bits.
fn raw_components(cx: &mut Lowerer, export: &Export) -> [Option<Value>; 4] {
    std::array::from_fn(|n| match export.compressed {
        false => (export.enable >> n & 1 != 0).then(|| cx.vgpr(export.sources[n])),
        true => (export.enable >> (n & 2) & 3 != 0).then(|| {
            let pair = cx.vgpr(export.sources[n / 2]);
            cx.field(pair, 16 * (n as u32 & 1), 16)
        }),
    })
}

/// The components of a vertex's export, which are half floats if it is compressed.
pub(crate) fn float_components(cx: &mut Lowerer, export: &Export) -> [Option<Value>; 4] {
    let components = raw_components(cx, export);
    components.map(|value| {
        value.map(|value| if export.compressed { cx.convert(Float::F16, Float::F32, value) } else { value })
    })
}

fn load_user_data(cx: &mut Lowerer, first: u8, count: u8) {
    for word in 0..count.min(32) {
        let value = cx.input(ir::Input::UserData(word));
        cx.set_sgpr(Sgpr(first + word), value);
    }
}

fn input(b: &mut Builder, input: Input) -> Value {
    let ty = if matches!(input, Input::FrontFacing | Input::Helper) { Type::Bool } else { Type::B32 };
    b.emit(Op::Stage(StageOp::Input(input)), ty, &[])
}

/// One component of a varying. One that is interpolated takes the `point`.
fn parameter(b: &mut Builder, varying: Varying, channel: u8, point: &[Value]) -> Value {
    b.emit(Op::Stage(StageOp::Interpolate { varying, channel }), Type::B32, point)
}

fn output(b: &mut Builder, output: Output, mask: Value, value: Value) {
    b.emit(Op::Stage(StageOp::Output(output)), Type::Void, &[mask, value]);
}

fn float(b: &mut Builder, op: FloatOp, args: &[Value]) -> Value {
    b.float(op, Float::F32, args)
}

fn float_imm(b: &mut Builder, op: FloatOp, a: Value, constant: f32) -> Value {
    let constant = b.f32(constant);
    float(b, op, &[a, constant])
}
