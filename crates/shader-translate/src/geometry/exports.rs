//! Exports, which go to buffers, or to the outputs of a mesh shader.

use super::layout::Buffer;
use super::{Abi, Lanes, Role, list, records};
use crate::error::{Error, Result};
use crate::ir::stage::StageOp;
use crate::ir::{Op, Type, Value};
use crate::isa::{Export, ExportTarget};
use crate::lower::Lowerer;
use crate::stage;

/// Lowers EXP.
pub(crate) fn export(cx: &mut Lowerer, abi: &Abi, export: &Export) -> Result<()> {
    let (Role::Primitive { exports, .. } | Role::Vertex { exports, .. }) = abi.role else {
        return Err(Error::unsupported("an export from a stage that is not the last before the rasteriser"));
    };
    let exec = cx.exec();
    if export.target == ExportTarget::Primitive {
        let given = cx.vgpr(export.sources[0]);
        primitive(cx, abi, given, exec);
    } else if let Some(outputs) = abi.mesh() {
        let components = stage::float_components(cx, export);
        stage::export_vertex(cx, outputs, export.target, components, exec);
    } else if let Some((_, place)) = exports.places().find(|&(target, _)| target == export.target) {
        let given = stage::float_components(cx, export);
        let components = [0, 1, 2, 3].map(|n| given[n].unwrap_or_else(|| cx.f32(if n == 3 { 1.0 } else { 0.0 })));
        let (thread, place) = (records::global_thread(cx), cx.u32(place));
        let offset = records::scaled(cx, thread, exports.bytes(), place);
        records::store(cx, Buffer::Exports, offset, exec, &components);
    }
    Ok(())
}

/// Keeps the primitive of each thread in `mask`.
pub(super) fn primitive(cx: &mut Lowerer, abi: &Abi, primitive: Value, mask: Value) {
    if abi.mesh().is_some() {
        cx.emit(Op::Stage(StageOp::Primitive), Type::Void, &[mask, primitive]);
        return;
    }
    if let Lanes::Listed(list) = abi.lanes {
        return list::export(cx, list, primitive, mask);
    }
    let thread = records::global_thread(cx);
    let offset = cx.mul_imm(thread, 4);
    records::store(cx, Buffer::ExportedPrimitives, offset, mask, &[primitive]);
}
