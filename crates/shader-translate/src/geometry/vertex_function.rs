//! Host vertex shaders that draw from groups.

use super::layout::{Buffer, GROUP_LANES, word};
use super::records::{self, StreamoutSgprs, set_sgprs, set_vgprs};
use super::{Exports, Feed, Lanes};
use crate::ir::{Input, Value};
use crate::isa::ExportTarget;
use crate::lower::Lowerer;
use crate::stage::{self, Expansion, Launch, VertexStage};

/// Hands the host the exports that a program stored when it ran as compute.
pub(crate) fn replay(cx: &mut Lowerer, stage: &VertexStage, host_vertex: Value) {
    let (outputs, mut listed, all) = (&stage.outputs, slot(cx, stage, host_vertex), cx.bool(true));
    let exports = Exports::used_by(outputs);
    let load = |cx: &mut Lowerer, listed, place| {
        let (vertex, place) = (if outputs.hides_edges() { cx.field(listed, 0, 31) } else { listed }, cx.u32(place));
        let offset = records::scaled(cx, vertex, exports.bytes(), place);
        records::load::<4>(cx, Buffer::Exports, offset, all)
    };
    let own = listed;
    for (target, place) in exports.places() {
        let components = load(cx, own, place);
        stage::export_vertex(cx, outputs, target, components.map(Some), all);
        if outputs.edge_flag && target == ExportTarget::Position(1) {
            let drawn = cx.shl_imm(components[1], 31);
            let hidden = cx.add_imm(drawn, 1 << 31);
            listed = cx.or(listed, hidden);
        }
    }
    if !outputs.need_primitives() {
        return;
    }
    let (_, corner) = records::divide(cx, host_vertex, outputs.corners.into());
    let (first, shown) = (cx.sub(host_vertex, corner), cx.u32(0));
    stage::edges::export_weights(cx, outputs, stage::edges::WEIGHTS, corner, listed);
    stage::edges::export_weights(cx, outputs, stage::corners::WEIGHTS, corner, shown);
    for corner in 0..3 {
        // The corners that a line or a point lacks are its first.
        let host_vertex = cx.add_imm(first, if corner < outputs.corners { corner.into() } else { 0 });
        let listed = slot(cx, stage, host_vertex);
        for (target, place) in exports.places() {
            if let ExportTarget::Parameter(parameter) = target {
                let components = load(cx, listed, place);
                stage::export_corner(cx, outputs, (parameter, corner), components);
            }
        }
    }
}

/// Replaces the registers that a vertex shader would get from the host with those of a group's vertex.
pub(crate) fn feed(cx: &mut Lowerer, stage: &VertexStage, feed: Feed, host_vertex: Value) {
    let (vertex, all, zero) = (slot(cx, stage, host_vertex), cx.bool(true), cx.u32(0));
    let record = records::record(cx, Buffer::Vertices, vertex, all);
    let group = cx.shr_imm(vertex, GROUP_LANES.ilog2());
    let [_, _, hull_group, stream] = records::record(cx, Buffer::Headers, group, all);
    if feed.lanes == Lanes::Points {
        records::share_lds(cx, hull_group);
    }
    let vgprs = records::vertex_vgprs(cx, feed.lanes, record);
    if matches!(stage.launch, Launch::Ngg { .. }) {
        let address = [0, 1].map(|half| cx.input(Input::UserData((word::USER_DATA_ADDRESS + half) as u8)));
        let patches = records::ring_offset(cx, word::PATCH_SLOT, hull_group);
        set_sgprs(cx, 0, &address);
        set_sgprs(cx, 4, &[patches]);
        set_vgprs(cx, 5, &vgprs);
    } else {
        let config = if feed.lanes == Lanes::Emitted { cx.shl_imm(stream, 24) } else { zero };
        let streamout = StreamoutSgprs { config, write_index: zero, offsets: [zero; 4] };
        let mut sgprs = records::vertex_sgprs(cx, feed.sgprs, streamout, hull_group);
        sgprs.push(cx.input(Input::ScratchOffset));
        set_sgprs(cx, stage.user_sgprs, &sgprs);
        set_vgprs(cx, 0, &vgprs);
    }
}

/// Whether the host draws with the indices of [`Buffer::Indices`]. Otherwise the vertex shader reads them.
///
/// A rectangle or a wide point is six host vertices, and some outputs differ with a vertex's primitive. And lavapipe takes a viewport
/// from every third vertex that it shades, which is each triangle's first only if none is shared.
pub fn host_reads_indices(stage: &VertexStage) -> bool {
    stage.expansion == Expansion::None && !stage.outputs.viewport && !stage.outputs.need_primitives()
}

/// The place of a host's vertex among those of all groups.
fn slot(cx: &mut Lowerer, stage: &VertexStage, host_vertex: Value) -> Value {
    if host_reads_indices(stage) {
        return host_vertex;
    }
    let (offset, all) = (cx.mul_imm(host_vertex, 4), cx.bool(true));
    let [slot] = records::load(cx, Buffer::Indices, offset, all);
    slot
}
