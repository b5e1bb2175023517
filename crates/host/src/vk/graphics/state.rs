//! The state that is set between draws.

use super::super::{Capability, Commands, Device, Result};
use crate::Error;
use ash::vk;
use operations::draw::{
    Arenas, Comparison, DynamicState, Fill, Raster, Rectangle, Shape, StencilFace, StencilOp, Topology, Viewport,
};
use smallvec::SmallVec;

/// Vulkan numbers comparisons by the same three bits.
fn comparison(comparison: Comparison) -> vk::CompareOp {
    vk::CompareOp::from_raw((comparison.0 & 7).into())
}

fn stencil_op(op: StencilOp) -> vk::StencilOp {
    match op {
        StencilOp::Keep => vk::StencilOp::KEEP,
        StencilOp::Zero => vk::StencilOp::ZERO,
        StencilOp::Replace => vk::StencilOp::REPLACE,
        StencilOp::IncrementClamp => vk::StencilOp::INCREMENT_AND_CLAMP,
        StencilOp::DecrementClamp => vk::StencilOp::DECREMENT_AND_CLAMP,
        StencilOp::Invert => vk::StencilOp::INVERT,
        StencilOp::IncrementWrap => vk::StencilOp::INCREMENT_AND_WRAP,
        StencilOp::DecrementWrap => vk::StencilOp::DECREMENT_AND_WRAP,
    }
}

pub(super) fn rectangle(area: Rectangle) -> vk::Rect2D {
    let ([x, y], [width, height]) = (area.start, area.size());
    vk::Rect2D { offset: vk::Offset2D { x: x as i32, y: y as i32 }, extent: vk::Extent2D { width, height } }
}

impl Device {
    /// Refuses the state of a draw that would otherwise be brought within the device's limits.
    #[inline]
    pub(crate) fn check_draw(&self, shape: Shape, raster: &Raster, arenas: &Arenas) -> Result<()> {
        let (fixed, dynamic) = (&arenas.fixed[raster.fixed as usize], &arenas.dynamic[raster.dynamic as usize]);
        if (shape == Shape::Line || fixed.fill == Fill::Lines) && dynamic.line_width > 1.0 && !fixed.discard {
            self.require(Capability::WideLines)?;
            let widest = self.limits().line_width_range[1];
            if dynamic.line_width > widest {
                return Err(Error::Unsupported(format!("a line wider than this host's {widest} pixels")));
            }
        }
        if dynamic.depth_bias.is_some_and(|bias| bias.clamp != 0.0) {
            self.require(Capability::DepthBiasClamp)?;
        }
        // Depth that is neither clipped nor clamped is clamped on such a device, which shows in a narrowed range.
        if !(fixed.depth_clip || fixed.depth_clamp || self.has(Capability::SeparateDepthClip))
            && dynamic.depth_test.is_some()
            && raster.viewports.of(&arenas.viewports).iter().any(|each| (each.depth[1] - each.depth[0]).abs() < 1.0)
        {
            self.require(Capability::SeparateDepthClip)?;
        }
        Ok(())
    }
}

impl Commands<'_> {
    /// The topology must have the shape of the bound pipeline's.
    pub(crate) fn set_topology(&self, topology: Topology, restarts: bool) {
        // SAFETY: both commands are core, and only set state.
        unsafe {
            self.api().cmd_set_primitive_topology(self.raw, super::pipeline::topology(topology));
            self.api().cmd_set_primitive_restart_enable(self.raw, restarts);
        }
    }

    /// Sets viewports, brought within the device's limits, and their scissors within `area`.
    pub(crate) fn set_viewports(&self, viewports: &[Viewport], area: Rectangle) {
        let limits = self.device.limits();
        let viewports = &viewports[..viewports.len().min(limits.max_viewports as usize)];
        let [least, greatest] = limits.viewport_bounds_range;
        let converted: SmallVec<[_; 1]> = (viewports.iter())
            .map(|viewport| {
                let [(x, width), (y, height)] = [0, 1].map(|axis| {
                    let half = limits.max_viewport_dimensions[axis] as f32 / 2.0;
                    let scale = viewport.scale[axis].clamp(-half, half);
                    (viewport.offset[axis].clamp(least + scale.abs(), greatest - scale.abs()) - scale, 2.0 * scale)
                });
                let [min_depth, max_depth] = viewport.depth.map(|depth| self.depth_in_range(depth));
                vk::Viewport { x, y, width, height, min_depth, max_depth }
            })
            .collect();
        let scissors: SmallVec<[_; 1]> =
            viewports.iter().map(|viewport| rectangle(area.intersection(viewport.scissor))).collect();
        // SAFETY: the viewports and their number are within the limits, and scissors within 15 bits.
        unsafe {
            self.api().cmd_set_viewport_with_count(self.raw, &converted);
            self.api().cmd_set_scissor_with_count(self.raw, &scissors);
        }
    }

    fn depth_in_range(&self, depth: f32) -> f32 {
        match depth {
            0.0..=1.0 => depth,
            _ if depth.is_nan() => 0.0,
            _ if self.device.has(Capability::UnrestrictedDepth) => depth,
            _ => depth.clamp(0.0, 1.0),
        }
    }

    /// Sets what differs from `old`, or everything. Depth bounds are on only where the device has them.
    pub(crate) fn set_dynamic_state(&self, new: &DynamicState, old: Option<&DynamicState>) {
        macro_rules! changed {
            ($($field:ident),+) => { old.is_none_or(|old| $(old.$field != new.$field)||+) };
        }
        let (api, raw) = (self.api(), self.raw);
        // SAFETY: the commands are core and only set state, with values that the device's features allow.
        unsafe {
            if changed!(cull_front, cull_back, front_is_clockwise) {
                let culled = u32::from(new.cull_front) | u32::from(new.cull_back) << 1;
                api.cmd_set_cull_mode(raw, vk::CullModeFlags::from_raw(culled));
                api.cmd_set_front_face(raw, vk::FrontFace::from_raw(new.front_is_clockwise.into()));
            }
            if changed!(line_width) {
                let [least, greatest] = self.device.limits().line_width_range;
                api.cmd_set_line_width(raw, new.line_width.clamp(least, greatest));
            }
            if changed!(depth_test, depth_write) {
                api.cmd_set_depth_test_enable(raw, new.depth_test.is_some());
                api.cmd_set_depth_compare_op(raw, comparison(new.depth_test.unwrap_or(Comparison::ALWAYS)));
                api.cmd_set_depth_write_enable(raw, new.depth_write);
            }
            if changed!(depth_bounds) {
                let [least, greatest] = new.depth_bounds.unwrap_or([0.0, 1.0]).map(|depth| self.depth_in_range(depth));
                api.cmd_set_depth_bounds_test_enable(
                    raw,
                    new.depth_bounds.is_some() && self.device.has(Capability::DepthBounds),
                );
                api.cmd_set_depth_bounds(raw, least, greatest);
            }
            if changed!(depth_bias) {
                let bias = new.depth_bias.unwrap_or_default();
                let clamp = if self.device.has(Capability::DepthBiasClamp) { bias.clamp } else { 0.0 };
                api.cmd_set_depth_bias_enable(raw, new.depth_bias.is_some());
                api.cmd_set_depth_bias(raw, bias.constant, clamp, bias.slope);
            }
            if changed!(blend_constant) {
                api.cmd_set_blend_constants(raw, &new.blend_constant);
            }
            if old.is_none_or(|old| old.stencil.is_some() != new.stencil.is_some()) {
                api.cmd_set_stencil_test_enable(raw, new.stencil.is_some());
            }
        }
        if changed!(stencil) {
            let [front, back] = new.stencil.unwrap_or_default();
            let old = old.map(|old| old.stencil.unwrap_or_default());
            if front == back && old.is_none_or(|[front, back]| front == back) {
                self.set_stencil(vk::StencilFaceFlags::FRONT_AND_BACK, front, old.map(|old| old[0]));
            } else {
                self.set_stencil(vk::StencilFaceFlags::FRONT, front, old.map(|old| old[0]));
                self.set_stencil(vk::StencilFaceFlags::BACK, back, old.map(|old| old[1]));
            }
        }
    }

    fn set_stencil(&self, faces: vk::StencilFaceFlags, new: StencilFace, old: Option<StencilFace>) {
        let (api, raw) = (self.api(), self.raw);
        // SAFETY: the commands are core, and only set state.
        unsafe {
            api.cmd_set_stencil_reference(raw, faces, new.reference.into());
            if old.is_none_or(|old| StencilFace { reference: new.reference, ..old } != new) {
                let [fail, pass, depth_fail] = [new.fail, new.pass, new.depth_fail].map(stencil_op);
                api.cmd_set_stencil_op(raw, faces, fail, pass, depth_fail, comparison(new.test));
                api.cmd_set_stencil_compare_mask(raw, faces, new.compare_mask.into());
                api.cmd_set_stencil_write_mask(raw, faces, new.write_mask.into());
            }
        }
    }
}
