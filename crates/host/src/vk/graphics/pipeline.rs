//! Graphics pipelines, with as little state compiled in as Vulkan 1.3 allows: whole, or linked from libraries.

use ash::prelude::VkResult;
use ash::vk;
use operations::draw::{BlendOp, BlendOperand, Factor, Fill, Shape, TargetBlend, Topology};

use super::super::{Capability, Owned, Pipeline, PipelineCache, PipelineLayout, Result, ShaderModule};
use super::description::{GraphicsState, Part};

/// A vertex shader that fetches its own vertices or a mesh shader, and perhaps a pixel shader.
pub(crate) type Modules<'a> = (&'a ShaderModule, Option<&'a ShaderModule>);

/// One [`Part`] of any number of pipelines.
pub(crate) struct Library(Owned<vk::Pipeline>);

/// A pipeline with a mesh shader must not have the first two.
const DYNAMIC: &[vk::DynamicState] = &[
    vk::DynamicState::PRIMITIVE_TOPOLOGY,
    vk::DynamicState::PRIMITIVE_RESTART_ENABLE,
    vk::DynamicState::VIEWPORT_WITH_COUNT,
    vk::DynamicState::SCISSOR_WITH_COUNT,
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
    /// Compiles a whole pipeline.
    pub(crate) fn graphics(
        cache: &PipelineCache,
        layout: &PipelineLayout,
        (vertex, pixel): Modules<'_>,
        state: &GraphicsState,
    ) -> Result<Self> {
        state.check(cache.device())?;
        let raw = describe(cache, layout, (Some(vertex), pixel), state, |info| create(cache, info))?;
        Ok(Self::new(raw, layout, Some(state.fixed.discard)))
    }

    /// The same, if the driver has it without compiling.
    pub(crate) fn cached_graphics(
        cache: &PipelineCache,
        layout: &PipelineLayout,
        (vertex, pixel): Modules<'_>,
        state: &GraphicsState,
    ) -> Result<Option<Self>> {
        state.check(cache.device())?;
        let flags = vk::PipelineCreateFlags::FAIL_ON_PIPELINE_COMPILE_REQUIRED;
        match describe(cache, layout, (Some(vertex), pixel), state, |info| create(cache, info.flags(flags))) {
            Err(vk::Result::PIPELINE_COMPILE_REQUIRED) => Ok(None),
            made => Ok(Some(Self::new(made?, layout, Some(state.fixed.discard)))),
        }
    }

    /// Joins the four parts of `state` with no compiling. The pipeline may run slower than a whole one, and must
    /// not outlive the libraries.
    pub(crate) fn link(
        cache: &PipelineCache,
        layout: &PipelineLayout,
        parts: [&Library; 4],
        state: &GraphicsState,
    ) -> Result<Self> {
        let parts = parts.map(|library| library.0.raw());
        let mut libraries = vk::PipelineLibraryCreateInfoKHR::default().libraries(&parts);
        let info = vk::GraphicsPipelineCreateInfo::default().layout(layout.raw()).push_next(&mut libraries);
        Ok(Self::new(create(cache, info)?, layout, Some(state.fixed.discard)))
    }
}

impl Library {
    /// Compiles `part` of a `state` that has been [checked](GraphicsState::check), with that part's shader.
    pub(crate) fn new(
        cache: &PipelineCache,
        layout: &PipelineLayout,
        part: Part,
        module: Option<&ShaderModule>,
        state: &GraphicsState,
    ) -> Result<Self> {
        use vk::GraphicsPipelineLibraryFlagsEXT as Flags;
        cache.device().require(Capability::PipelineLibraries)?;
        let (flags, modules) = match part {
            Part::Input => (Flags::VERTEX_INPUT_INTERFACE, (None, None)),
            Part::Vertex => (Flags::PRE_RASTERIZATION_SHADERS, (module, None)),
            Part::Pixel => (Flags::FRAGMENT_SHADER, (None, module)),
            Part::Output => (Flags::FRAGMENT_OUTPUT_INTERFACE, (None, None)),
        };
        let made = describe(cache, layout, modules, state, |info| {
            let mut library = vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(flags);
            create(cache, info.flags(vk::PipelineCreateFlags::LIBRARY_KHR).push_next(&mut library))
        });
        Ok(Self(made?))
    }
}

fn create(cache: &PipelineCache, info: vk::GraphicsPipelineCreateInfo<'_>) -> VkResult<Owned<vk::Pipeline>> {
    let device = cache.device();
    // SAFETY: the device has each feature that the state uses, and the layout has what the shaders use.
    let made = unsafe { device.raw.create_graphics_pipelines(cache.raw(), &[info], None) };
    Ok(Owned::new(device, made.map_err(|(_, error)| error)?[0]))
}

/// Lends `make` all of `state` in Vulkan's terms. A library ignores what is not its part's.
fn describe<T>(
    cache: &PipelineCache,
    layout: &PipelineLayout,
    (vertex, pixel): (Option<&ShaderModule>, Option<&ShaderModule>),
    state: &GraphicsState,
    make: impl FnOnce(vk::GraphicsPipelineCreateInfo<'_>) -> T,
) -> T {
    let (device, fixed) = (cache.device(), &state.fixed);
    let mut stages = Vec::from_iter(vertex.map(|module| module.stage(vk::ShaderStageFlags::VERTEX, c"main")));
    let mut subgroup = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
    let mesh_subgroup = vertex.and_then(|module| module.mesh_subgroup);
    if let Some(size) = mesh_subgroup {
        let mesh = vk::ShaderStageFlags::MESH_EXT;
        stages[0] = stages[0].stage(mesh).flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
        // A device that cannot be told has only one size.
        if device.properties().v13.required_subgroup_size_stages.contains(mesh) {
            subgroup.required_subgroup_size = size;
            stages[0] = stages[0].push_next(&mut subgroup);
        }
    }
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

    // Without the extension, depth is either clipped or clamped. What is clipped needs no clamp.
    let separate = device.has(Capability::SeparateDepthClip);
    let mut clip = vk::PipelineRasterizationDepthClipStateCreateInfoEXT::default().depth_clip_enable(fixed.depth_clip);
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
        .depth_clamp_enable(if separate { fixed.depth_clamp } else { !fixed.depth_clip })
        .polygon_mode(match fixed.fill {
            Fill::Points => vk::PolygonMode::POINT,
            Fill::Lines => vk::PolygonMode::LINE,
            Fill::Solid => vk::PolygonMode::FILL,
        });
    if separate {
        rasterization = rasterization.push_next(&mut clip);
    }
    if fixed.provoking_last {
        rasterization = rasterization.push_next(&mut last);
    }
    let mut conservative = vk::PipelineRasterizationConservativeStateCreateInfoEXT::default()
        .conservative_rasterization_mode(vk::ConservativeRasterizationModeEXT::OVERESTIMATE);
    if fixed.conservative {
        rasterization = rasterization.push_next(&mut conservative);
    }
    if state.has_line_mode() {
        rasterization = rasterization.push_next(&mut lines);
    }

    let sample_mask = [fixed.sample_mask.into()];
    let mut multisample = vk::PipelineMultisampleStateCreateInfo::default()
        .rasterization_samples(vk::SampleCountFlags::from_raw(fixed.samples.into()))
        .sample_shading_enable(fixed.sample_shading)
        .min_sample_shading(1.0)
        .sample_mask(&sample_mask)
        .alpha_to_coverage_enable(fixed.alpha_to_coverage);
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
    let dynamic = if mesh_subgroup.is_some() { &DYNAMIC[2..] } else { DYNAMIC };
    let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(dynamic);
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
    make(info)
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
