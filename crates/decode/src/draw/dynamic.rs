//! The state that hosts set between draws: culling, depth and stencil.

use crate::draw::assembly::Assembly;
use crate::draw::targets::Usage;
use crate::draw::{blend, faces, stencil};
use crate::register_file::RegisterFile;
use operations::Cause;
use operations::draw::{Comparison, DynamicState, Shape};
use operations::draw::{Counts, DrawStatistics};
use pm4::registers::*;

pub(super) fn decode(registers: &RegisterFile, assembly: &Assembly, usage: &Usage) -> Result<DynamicState, Cause> {
    use DB_DEPTH_CONTROL::*;
    use PA_SU_SC_MODE_CNTL::{CULL_BACK, CULL_FRONT, FACE};
    let has_faces = assembly.shape == Shape::Triangle;
    let is_polygon = matches!(assembly.shape, Shape::Triangle | Shape::Rectangle);
    let depth_test = match usage.depth {
        true if usage.clears_depth => Some(Comparison::ALWAYS),
        true if registers.is_set(Z_ENABLE) => Some(Comparison(registers.field(ZFUNC) as u8)),
        _ => None,
    };
    let bounds = [DB_DEPTH_BOUNDS_MIN, DB_DEPTH_BOUNDS_MAX].map(|bound| registers.float(bound));
    let reader = usage.colors().find(|&(slot, _)| blend::reads_constant_color(registers, slot));
    let constant_order = reader.map_or([0, 1, 2, 3], |(_, color)| color.components);
    Ok(DynamicState {
        cull_front: has_faces && registers.is_set(CULL_FRONT),
        cull_back: has_faces && registers.is_set(CULL_BACK),
        // A point faces the front, and its two triangles run clockwise.
        front_is_clockwise: registers.is_set(FACE) || assembly.points_as_quads,
        line_width: registers.field(PA_SU_LINE_CNTL::WIDTH) as f32 / 8.0,
        depth_test,
        depth_write: usage.writes_depth,
        pairs_triangles: assembly.shape == Shape::Rectangle || assembly.points_as_quads,
        depth_bounds: usage.depth_bounds.then_some(bounds),
        depth_bias: if is_polygon && !usage.clears_depth { faces::polygon_bias(registers) } else { None },
        stencil: usage.stencil.then(|| stencil::decode(registers, usage.writes_stencil)).transpose()?,
        blend_constant: constant_order.map(|component| registers.float(CB_BLEND_RED.at(component.into()))),
        counts: Counts {
            samples: registers.is_set(DB_COUNT_CONTROL::ZPASS_ENABLE)
                && !registers.is_set(DB_COUNT_CONTROL::ZPASS_INCREMENT_DISABLE),
            statistics: registers.counts_statistics().then(|| DrawStatistics {
                tessellated: registers.is_set(VGT_SHADER_STAGES_EN::HS_EN),
                emitted: registers.is_set(VGT_SHADER_STAGES_EN::GS_EN),
                paired: assembly.shape == Shape::Rectangle,
            }),
        },
    })
}
