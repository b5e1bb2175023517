//! What a vertex wave starts with.

use super::{Expansion, HOST_DISTANCES, Launch, VertexStage, input, load_user_data};
use crate::error::{Error, Result};
use crate::geometry;
use crate::geometry::layout::word::USER_DATA_ADDRESS;
use crate::ir::stage::Input;
use crate::ir::{self, Builder, Value};
use crate::isa::{Sgpr, Vgpr};
use crate::lower::Lowerer;

/// The vertices that an NGG wave is told its primitive has. If it exports just these, it leaves primitives alone.
const CORNERS: [u32; 3] = [0x25, 0x13, 0x39];

/// [`CORNERS`] as a primitive's export holds them.
pub(super) const PRIMITIVE: u32 = CORNERS[0] | CORNERS[1] << 10 | CORNERS[2] << 20;

/// An NGG wave has eight scalar registers of its own before its user data.
const NGG_USER_DATA: u8 = 8;

pub(super) fn prologue(cx: &mut Lowerer, stage: &VertexStage) -> Result<()> {
    if stage.outputs.host_clip_distances() + stage.outputs.host_cull_distances() > HOST_DISTANCES {
        return Err(Error::Limit { what: "clip and cull planes", limit: HOST_DISTANCES });
    }
    let host_vertex = input(cx, Input::VertexId);
    let vertex = expand(cx, stage.expansion, host_vertex);
    let instance = input(cx, Input::InstanceId);
    let primitive = input(cx, Input::PrimitiveId);
    let first_user_sgpr = match stage.launch {
        Launch::Bare => {
            geometry::replay(cx, stage, vertex);
            return Ok(());
        }
        Launch::Legacy { step_rates, primitive_id } => {
            let mut stepped = step_rates.map(|rate| {
                let rate = cx.u32(rate);
                if cx.isa().is_gcn() { cx.udiv(instance, rate) } else { cx.u32(0) }
            });
            if primitive_id {
                stepped[1] = primitive;
            }
            set_vgprs(cx, &[(0, vertex), (1, stepped[0]), (2, stepped[1]), (3, instance)]);
            let scratch = cx.input(ir::Input::ScratchOffset);
            cx.set_sgpr(Sgpr(stage.user_sgprs), scratch);
            let only_lane = cx.input(ir::Input::Launched);
            cx.set_exec(only_lane);
            0
        }
        Launch::Ngg { passthrough, .. } => {
            // One subgroup of one wave, with one primitive and one vertex.
            let [subgroup, wave] = [1 << 22 | 1 << 12, 1 << 28 | 1 << 8 | 1].map(|word| cx.u32(word));
            let scratch = cx.input(ir::Input::ScratchOffset);
            let [low, high] = [0, 1].map(|half| cx.input(ir::Input::UserData(USER_DATA_ADDRESS as u8 + half)));
            for (register, value) in [(0, low), (1, high), (2, subgroup), (3, wave), (5, scratch)] {
                cx.set_sgpr(Sgpr(register), value);
            }
            let corners = if passthrough { PRIMITIVE } else { CORNERS[0] | CORNERS[1] << 16 };
            let [first, second] = [corners, CORNERS[2]].map(|word| cx.u32(word));
            set_vgprs(cx, &[(0, first), (1, second), (2, primitive), (5, vertex), (8, instance)]);
            NGG_USER_DATA
        }
    };
    load_user_data(cx, first_user_sgpr, stage.user_sgprs);
    if let Some(feed) = stage.feed {
        geometry::feed(cx, stage, feed, vertex);
    }
    let indirect = stage.indirect.unwrap_or_default();
    let overwritten = [
        (indirect.base_vertex, Input::BaseVertex),
        (indirect.base_instance, Input::BaseInstance),
        (indirect.draw_index, Input::DrawIndex),
    ];
    for (word, source) in overwritten {
        if let Some(word) = word.filter(|&word| word < stage.user_sgprs) {
            let value = input(cx, source);
            cx.set_sgpr(Sgpr(first_user_sgpr + word), value);
        }
    }
    Ok(())
}

fn set_vgprs(cx: &mut Lowerer, values: &[(u8, Value)]) {
    for &(register, value) in values {
        cx.set_vgpr(Vgpr(register), value);
    }
}

/// The guest's vertex that a host's vertex stands for. The entry point sees to rectangles.
fn expand(b: &mut Builder, expansion: Expansion, vertex: Value) -> Value {
    let divide = |b: &mut Builder, divisor| {
        let constant = b.u32(divisor);
        let quotient = b.udiv(vertex, constant);
        let whole = b.mul(quotient, constant);
        (quotient, b.sub(vertex, whole))
    };
    match expansion {
        Expansion::None | Expansion::Rectangles => vertex,
        Expansion::Points => divide(b, 6).0,
        Expansion::Quads { stride, pattern } => {
            let (quad, place) = divide(b, 6);
            let table = b.u32(pattern.iter().rev().fold(0, |table, &corner| table << 4 | u32::from(corner)));
            let shift = b.shl_imm(place, 2);
            let shifted = b.shr(table, shift);
            let (first, corner) = (b.mul_imm(quad, stride.into()), b.and_imm(shifted, 0xf));
            b.add(first, corner)
        }
        Expansion::Polygon { hub_last } => {
            let (triangle, place) = divide(b, 3);
            let along = b.add(triangle, place);
            let rim = b.add_imm(along, hub_last.into());
            let (is_hub, hub) = (b.eq_imm(place, if hub_last { 2 } else { 0 }), b.u32(0));
            b.select(is_hub, hub, rim)
        }
    }
}
