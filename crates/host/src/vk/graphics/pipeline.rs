//! Graphics pipelines, with as little state compiled in as Vulkan 1.3 allows.

use super::super::{Device, Owned, Pipeline, PipelineCache, PipelineLayout, Result, ShaderModule};
use crate::Error;
use ash::vk;
use operations::draw::{BlendOp, BlendOperand, Factor, Fill, FixedState, Shape, TargetBlend, Topology};

/// The formats of a pass's attachments. `UNDEFINED` marks one that is not there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Formats {
    pub colors: [vk::Format; 8],
    pub depth: vk::Format,
    pub stencil: vk::Format,
}

impl Formats {
    /// One more than the last slot that has a colour attachment.
    pub(super) fn color_count(&self) -> usize {
        self.colors.iter().rposition(|&format| format != vk::Format::UNDEFINED).map_or(0, |last| last + 1)
    }
}

/// What a graphics pipeline is made of, beside its shaders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GraphicsState {
    /// Any topology of this shape may be drawn.
    pub shape: Shape,
    pub fixed: FixedState,
    pub formats: Formats,
}

const DYNAMIC: &[vk::DynamicState] = &[
    vk::DynamicState::VIEWPORT_WITH_COUNT,
    vk::DynamicState::SCISSOR_WITH_COUNT,
    vk::DynamicState::PRIMITIVE_TOPOLOGY,
    vk::DynamicState::PRIMITIVE_RESTART_ENABLE,
    vk::DynamicState::RASTERIZER_DISCARD_ENABLE,
    vk::DynamicState::CULL_MODE,
    vk::DynamicState::FRONT_FACE,
    vk::DynamicState::LINE_WIDTH,
    vk::DynamicState::DEPTH_BIAS_ENABLE,
    vk::DynamicState::DEPTH_BIAS,
    vk::DynamicState::DEPTH_TEST_ENABLE,
    vk::DynamicState::DEPTH_WRITE_ENABLE,
    vk::DynamicState::DEPTH_COMPARE_OP,
    vk::DynamicState::DEPTH_BOUNDS_TEST_ENABLE,
    vk::DynamicState::DEPTH_BOUNDS,
    vk::DynamicState::STENCIL_TEST_ENABLE,
    vk::DynamicState::STENCIL_OP,
    vk::DynamicState::STENCIL_COMPARE_MASK,
    vk::DynamicState::STENCIL_WRITE_MASK,
    vk::DynamicState::STENCIL_REFERENCE,
    vk::DynamicState::BLEND_CONSTANTS,
];

impl Pipeline {
    /// A pipeline whose vertex shader fetches its own vertices.
    pub(crate) fn graphics(
        cache: &PipelineCache,
        layout: &PipelineLayout,
        (vertex, pixel): (&ShaderModule, Option<&ShaderModule>),
        state: &GraphicsState,
    ) -> Result<Self> {
        let (device, fixed) = (cache.device(), &state.fixed);
        check_features(device, state)?;
        let mut stages = vec![vertex.stage(vk::ShaderStageFlags::VERTEX, c"main")];
        stages.extend(pixel.map(|module| module.stage(vk::ShaderStageFlags::FRAGMENT, c"main")));
        let vertex_input = vk::PipelineVertexInputStateCreateInfo::default();
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(match state.shape {
            Shape::Point => vk::PrimitiveTopology::POINT_LIST,
            Shape::Line => vk::PrimitiveTopology::LINE_LIST,
            Shape::Triangle | Shape::Rectangle => vk::PrimitiveTopology::TRIANGLE_LIST,
        });

        let mut from_minus_one = vk::PipelineViewportDepthClipControlCreateInfoEXT::default().negative_one_to_one(true);
        let mut viewport = vk::PipelineViewportStateCreateInfo::default();
        if fixed.depth_from_minus_one {
            viewport = viewport.push_next(&mut from_minus_one);
        }

        let mut clip =
            vk::PipelineRasterizationDepthClipStateCreateInfoEXT::default().depth_clip_enable(fixed.depth_clip);
        let mut last = vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT::default()
            .provoking_vertex_mode(vk::ProvokingVertexModeEXT::LAST_VERTEX);
        let (pattern, factor) = fixed.line_stipple.unwrap_or((u16::MAX, 1));
        let mut lines = vk::PipelineRasterizationLineStateCreateInfoEXT::default()
            .line_rasterization_mode(match fixed.rectangular_lines {
                true => vk::LineRasterizationModeEXT::RECTANGULAR,
                false => vk::LineRasterizationModeEXT::BRESENHAM,
            })
            .stippled_line_enable(fixed.line_stipple.is_some())
            .line_stipple_pattern(pattern)
            .line_stipple_factor(factor.into());
        let mut rasterization = vk::PipelineRasterizationStateCreateInfo::default()
            .depth_clamp_enable(fixed.depth_clamp)
            .polygon_mode(match fixed.fill {
                Fill::Points => vk::PolygonMode::POINT,
                Fill::Lines => vk::PolygonMode::LINE,
                Fill::Solid => vk::PolygonMode::FILL,
            });
        // Without the extension's state, depth is either clipped or clamped.
        if fixed.depth_clip == fixed.depth_clamp {
            rasterization = rasterization.push_next(&mut clip);
        }
        if fixed.provoking_last {
            rasterization = rasterization.push_next(&mut last);
        }
        if has_line_mode(state) {
            rasterization = rasterization.push_next(&mut lines);
        }

        let sample_mask = [fixed.sample_mask.into()];
        let mut multisample = vk::PipelineMultisampleStateCreateInfo::default()
            .rasterization_samples(vk::SampleCountFlags::from_raw(fixed.samples.into()))
            .sample_shading_enable(fixed.sample_shading)
            .min_sample_shading(1.0)
            .sample_mask(&sample_mask)
            .alpha_to_coverage_enable(fixed.alpha_to_coverage && pixel.is_some());
        let places = super::samples::Places::new(device, fixed);
        let mut places = places.as_ref().map(|places| places.state());
        if let Some(places) = &mut places {
            multisample = multisample.push_next(places);
        }

        let colors = state.formats.color_count();
        let attachments = fixed.blends.map(attachment);
        let blend = vk::PipelineColorBlendStateCreateInfo::default()
            .logic_op_enable(fixed.logic_op.is_some())
            // Vulkan numbers each operation by its truth table too, read from the other end.
            .logic_op(vk::LogicOp::from_raw((fixed.logic_op.unwrap_or(0).reverse_bits() >> 4).into()))
            .attachments(&attachments[..colors]);
        let depth_stencil = vk::PipelineDepthStencilStateCreateInfo::default();
        let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(DYNAMIC);
        let mut rendering = vk::PipelineRenderingCreateInfo::default()
            .color_attachment_formats(&state.formats.colors[..colors])
            .depth_attachment_format(state.formats.depth)
            .stencil_attachment_format(state.formats.stencil);
        let info = vk::GraphicsPipelineCreateInfo::default()
            .stages(&stages)
            .vertex_input_state(&vertex_input)
            .input_assembly_state(&assembly)
            .viewport_state(&viewport)
            .rasterization_state(&rasterization)
            .multisample_state(&multisample)
            .depth_stencil_state(&depth_stencil)
            .color_blend_state(&blend)
            .dynamic_state(&dynamic)
            .layout(layout.raw())
            .push_next(&mut rendering);
        // SAFETY: the device has each feature that the state uses, and the layout has what the shaders use.
        let made = unsafe { device.raw.create_graphics_pipelines(cache.raw(), &[info], None) };
        let raw = Owned::new(device, made.map_err(|(_, error)| error)?[0]);
        Ok(Self { raw, discards: Some(fixed.discard) })
    }
}

/// Vulkan allows runs of pixels only where no coverage is made or shaded for each sample.
fn has_line_mode(state: &GraphicsState) -> bool {
    let fixed = &state.fixed;
    (state.shape == Shape::Line || fixed.fill == Fill::Lines)
        && (fixed.rectangular_lines || !(fixed.alpha_to_coverage || fixed.sample_shading))
}

fn check_features(device: &Device, state: &GraphicsState) -> Result<()> {
    let (features, fixed) = (device.features(), &state.fixed);
    let (core, lines) = (&features.core, &features.line_rasterization);
    let (line_mode, stipple) = match fixed.rectangular_lines {
        true => (lines.rectangular_lines, lines.stippled_rectangular_lines),
        false => (lines.bresenham_lines, lines.stippled_bresenham_lines),
    };
    let mut factors =
        fixed.blends.iter().flat_map(|blend| blend.equations).flatten().flat_map(|e| [e.source, e.destination]);
    let dual_source = factors.any(|factor| matches!(factor.operand, BlendOperand::Second | BlendOperand::SecondAlpha));
    let has_samples = device.limits().framebuffer_no_attachments_sample_counts.as_raw() & u32::from(fixed.samples) != 0;
    let needs = [
        (fixed.depth_from_minus_one, features.depth_clip_control.depth_clip_control, "depth from -1 to 1"),
        (
            fixed.depth_clip == fixed.depth_clamp,
            features.depth_clip_enable.depth_clip_enable,
            "separate depth clipping",
        ),
        (fixed.depth_clamp, core.depth_clamp, "depth clamping"),
        (fixed.provoking_last, features.provoking_vertex.provoking_vertex_last, "a last provoking vertex"),
        (has_line_mode(state), line_mode, "this way of drawing lines"),
        (fixed.line_stipple.is_some(), stipple, "stippled lines"),
        (fixed.fill != Fill::Solid, core.fill_mode_non_solid, "polygon modes"),
        (fixed.sample_shading, core.sample_rate_shading, "sample shading"),
        (fixed.logic_op.is_some(), core.logic_op, "logic operations"),
        (dual_source, core.dual_src_blend, "dual-source blending"),
        (true, has_samples.into(), "this number of samples"),
    ];
    match needs.into_iter().find(|&(needed, present, _)| needed && present == vk::FALSE) {
        Some((.., what)) => Err(Error::Unsupported(format!("{what} on this device"))),
        None => Ok(()),
    }
}

fn attachment(blend: TargetBlend) -> vk::PipelineColorBlendAttachmentState {
    let mask = vk::ColorComponentFlags::from_raw(blend.write_mask.into());
    let plain = vk::PipelineColorBlendAttachmentState::default().color_write_mask(mask);
    let Some([color, alpha]) = blend.equations else { return plain };
    plain
        .blend_enable(true)
        .src_color_blend_factor(factor(color.source))
        .dst_color_blend_factor(factor(color.destination))
        .color_blend_op(blend_op(color.op))
        .src_alpha_blend_factor(factor(alpha.source))
        .dst_alpha_blend_factor(factor(alpha.destination))
        .alpha_blend_op(blend_op(alpha.op))
}

/// In Vulkan, "one minus" each factor has the next number.
fn factor(factor: Factor) -> vk::BlendFactor {
    let plain = match factor.operand {
        BlendOperand::Zero => vk::BlendFactor::ZERO,
        BlendOperand::Source => vk::BlendFactor::SRC_COLOR,
        BlendOperand::SourceAlpha => vk::BlendFactor::SRC_ALPHA,
        BlendOperand::Destination => vk::BlendFactor::DST_COLOR,
        BlendOperand::DestinationAlpha => vk::BlendFactor::DST_ALPHA,
        BlendOperand::SourceAlphaSaturated => vk::BlendFactor::SRC_ALPHA_SATURATE,
        BlendOperand::Constant => vk::BlendFactor::CONSTANT_COLOR,
        BlendOperand::ConstantAlpha => vk::BlendFactor::CONSTANT_ALPHA,
        BlendOperand::Second => vk::BlendFactor::SRC1_COLOR,
        BlendOperand::SecondAlpha => vk::BlendFactor::SRC1_ALPHA,
    };
    vk::BlendFactor::from_raw(plain.as_raw() + i32::from(factor.inverted))
}

fn blend_op(op: BlendOp) -> vk::BlendOp {
    match op {
        BlendOp::Add => vk::BlendOp::ADD,
        BlendOp::Subtract => vk::BlendOp::SUBTRACT,
        BlendOp::ReverseSubtract => vk::BlendOp::REVERSE_SUBTRACT,
        BlendOp::Min => vk::BlendOp::MIN,
        BlendOp::Max => vk::BlendOp::MAX,
    }
}

pub(super) fn topology(topology: Topology) -> vk::PrimitiveTopology {
    match topology {
        Topology::Points => vk::PrimitiveTopology::POINT_LIST,
        Topology::Lines => vk::PrimitiveTopology::LINE_LIST,
        Topology::LineStrip => vk::PrimitiveTopology::LINE_STRIP,
        Topology::Triangles => vk::PrimitiveTopology::TRIANGLE_LIST,
        Topology::TriangleStrip => vk::PrimitiveTopology::TRIANGLE_STRIP,
        Topology::TriangleFan => vk::PrimitiveTopology::TRIANGLE_FAN,
        Topology::LinesAdjacent => vk::PrimitiveTopology::LINE_LIST_WITH_ADJACENCY,
        Topology::LineStripAdjacent => vk::PrimitiveTopology::LINE_STRIP_WITH_ADJACENCY,
        Topology::TrianglesAdjacent => vk::PrimitiveTopology::TRIANGLE_LIST_WITH_ADJACENCY,
        Topology::TriangleStripAdjacent => vk::PrimitiveTopology::TRIANGLE_STRIP_WITH_ADJACENCY,
    }
}
