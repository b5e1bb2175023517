//! What an adapter may lack, and what follows from that.
//!
//! Each optional capability is asked of the adapter once, here. Code that has a stand-in asks [`Device::has`]; code
//! that has none calls [`Device::require`], whose fault names the Vulkan feature.

use ash::{ext, khr, vk};

use super::Result;
use super::device::Device;
use super::features::{Features, Properties};
use crate::Error;

/// A capability that an adapter lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lack {
    /// Vulkan's name for it.
    pub feature: &'static str,
    /// What a guest uses it for.
    pub purpose: &'static str,
    /// What Doorbell does in its place. With `None`, work that needs it is a fault.
    pub stand_in: Option<&'static str>,
}

macro_rules! capabilities {
    (|$f:ident, $p:ident| $($name:ident = $feature:literal, $present:expr, $purpose:literal $(=> $stand_in:literal)?;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Capability {
            $($name,)*
        }

        const ALL: &[Lack] = &[$(Lack { feature: $feature, purpose: $purpose, stand_in: capabilities!(@ $($stand_in)?) },)*];

        impl Capabilities {
            pub(super) fn of($f: &Features, $p: &Properties) -> Self {
                let present = [$(u32::from($present) != 0,)*];
                Self(present.into_iter().rev().fold(0, |bits, present| bits << 1 | u128::from(present)))
            }
        }
    };
    (@) => { None };
    (@ $stand_in:literal) => { Some($stand_in) };
}

capabilities! { |f, p|
    // Shaders.
    Float16 = "shaderFloat16", f.v12.shader_float16, "half-precision arithmetic" => "singles, rounded to halves";
    Float64 = "shaderFloat64", f.core.shader_float64, "double-precision arithmetic";
    BufferAtomics64 = "shaderBufferInt64Atomics", f.v12.shader_buffer_int64_atomics, "a 64-bit atomic";
    ImageAtomics64 = "shaderImageInt64Atomics", f.image_atomic_int64.shader_image_int64_atomics,
        "a 64-bit atomic on an image";
    SubgroupSizes = "requiredSubgroupSizeStages",
        p.v13.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE), "choosing the size of subgroups"
        => "the default size, in full subgroups";
    ClipDistances = "shaderClipDistance", f.core.shader_clip_distance, "a clip distance";
    CullDistances = "shaderCullDistance", f.core.shader_cull_distance, "a cull distance" => "a clip distance";
    LayerExport = "shaderOutputLayer", f.v12.shader_output_layer, "a layer from a vertex program";
    ViewportExport = "shaderOutputViewportIndex", f.v12.shader_output_viewport_index, "a viewport from a vertex program";
    DrawParameters = "shaderDrawParameters", f.v11.shader_draw_parameters, "an indirect draw's own arguments";
    StencilExport = "VK_EXT_shader_stencil_export", f.has_extension(ext::shader_stencil_export::NAME),
        "a stencil reference from a pixel program" => "a draw for each bit";
    Interlock = "fragmentShaderPixelInterlock", f.interlock.fragment_shader_pixel_interlock,
        "pixel programs that run in primitive order";
    SampleShading = "sampleRateShading", f.core.sample_rate_shading, "sample shading";
    Interpolation = "shaderSampleRateInterpolationFunctions",
        f.core.sample_rate_shading != 0 && f.portable(f.portability.shader_sample_rate_interpolation_functions),
        "interpolating at a sample or an offset";

    // Images and samplers.
    MultisampledStorage = "shaderStorageImageMultisample", f.core.shader_storage_image_multisample,
        "a store to an image with samples" => "a copy with a layer for each sample";
    Bindless = "shaderSampledImageArrayNonUniformIndexing",
        f.v12.shader_sampled_image_array_non_uniform_indexing & f.v12.runtime_descriptor_array
            & f.v12.descriptor_binding_partially_bound & f.v12.descriptor_binding_sampled_image_update_after_bind
            & f.v12.descriptor_binding_update_unused_while_pending,
        "a large table of textures" => "trial runs that find the few that are used, and wait for the GPU";
    CubeArrays = "imageCubeArray", f.core.image_cube_array, "a cube map";
    GatherOffsets = "shaderImageGatherExtended", f.core.shader_image_gather_extended, "a gather with an offset";
    ExtendedStorageFormats = "shaderStorageImageExtendedFormats", f.core.shader_storage_image_extended_formats,
        "a store to an image of 8, 16 or 64 bits";
    ViewSwizzles = "imageViewFormatSwizzle", f.portable(f.portability.image_view_format_swizzle),
        "a texture whose components are reordered";
    LodBias = "samplerMipLodBias", f.portable(f.portability.sampler_mip_lod_bias), "a sampler with a bias";
    Anisotropy = "samplerAnisotropy", f.core.sampler_anisotropy, "anisotropic filtering" => "trilinear filtering";
    MinMaxFilters = "samplerFilterMinmax", f.v12.sampler_filter_minmax, "a minimum or maximum filter";
    BorderColors = "customBorderColorWithoutFormat", f.custom_border_color.custom_border_color_without_format,
        "a sampler with its own border colour";
    SeparateCubeFaces = "nonSeamlessCubeMap", f.non_seamless_cube_map.non_seamless_cube_map,
        "filtering within one face of a cube" => "filtering across its edges";
    ConditionalRendering = "conditionalRendering", f.conditional_rendering.conditional_rendering,
        "a fast clear that the GPU decides on" => "a draw over the whole target";

    // Draws.
    MeshShaders = "meshShader", super::graphics::mesh::is_usable(f, p), "a primitive shader that culls"
        => "a dispatch and a draw, and a wait for indirect arguments";
    ByteIndices = "indexTypeUint8", f.index_type_uint8.index_type_uint8, "an 8-bit index";
    ListRestart = "primitiveTopologyListRestart", f.list_restart.primitive_topology_list_restart,
        "restarting a list of primitives";
    TriangleFans = "triangleFans", f.portable(f.portability.triangle_fans), "a fan of triangles";
    IndirectCounts = "drawIndirectCount", f.v12.draw_indirect_count, "a number of draws in memory" => "empty draws";
    ProvokingLast = "provokingVertexLast", f.provoking_vertex.provoking_vertex_last, "a last provoking vertex";
    DepthFromMinusOne = "depthClipControl", f.depth_clip_control.depth_clip_control, "depth from -1 to 1";
    DepthClamp = "depthClamp", f.core.depth_clamp, "depth clamping";
    SeparateDepthClip = "depthClipEnable", f.depth_clip_enable.depth_clip_enable, "clipping depth apart from clamping it"
        => "clipping or clamping, and clip distances where both count";
    UnrestrictedDepth = "VK_EXT_depth_range_unrestricted", f.has_extension(ext::depth_range_unrestricted::NAME),
        "a viewport's depth outside 0 to 1" => "its range within 0 to 1";
    DepthBounds = "depthBounds", f.core.depth_bounds, "the depth bounds test" => "a test in the pixel shader";
    DepthBiasClamp = "depthBiasClamp", f.core.depth_bias_clamp, "a limit on depth bias";
    ConservativeRasterisation = "VK_EXT_conservative_rasterization", f.has_extension(ext::conservative_rasterization::NAME),
        "conservative rasterisation";
    PolygonModes = "fillModeNonSolid", f.core.fill_mode_non_solid, "drawing triangles as lines or points";
    PointPolygons = "pointPolygons", f.portable(f.portability.point_polygons), "drawing triangles as points";
    WideLines = "wideLines", f.core.wide_lines, "a line wider than a pixel";
    ThinLines = "bresenhamLines", f.line_rasterization.bresenham_lines, "a line of whole pixels";
    RectangularLines = "rectangularLines", f.line_rasterization.rectangular_lines, "a rectangular line";
    StippledThinLines = "stippledBresenhamLines", f.line_rasterization.stippled_bresenham_lines, "a stippled line";
    StippledRectangularLines = "stippledRectangularLines", f.line_rasterization.stippled_rectangular_lines,
        "a stippled rectangular line";
    LogicOps = "logicOp", f.core.logic_op, "a logic operation" => "the pixel shader reads its target";
    TargetReads = "dynamicRenderingLocalRead", f.local_read.dynamic_rendering_local_read,
        "a logic operation without logicOp";
    DualSourceBlend = "dualSrcBlend", f.core.dual_src_blend, "dual-source blending";
    ConstantAlphaBlend = "constantAlphaColorBlendFactors", f.portable(f.portability.constant_alpha_color_blend_factors),
        "blending colour by the constant's alpha";
    PipelineStatistics = "pipelineStatisticsQuery", f.core.pipeline_statistics_query, "counting pipeline statistics";
    ExactQueries = "occlusionQueryPrecise", f.core.occlusion_query_precise, "an occlusion query";

    // Compiling.
    PipelineLibraries = "graphicsPipelineLibraryFastLinking",
        f.pipeline_library.graphics_pipeline_library != 0 && f.has_extension(khr::pipeline_library::NAME)
            && p.pipeline_library.graphics_pipeline_library_fast_linking != 0,
        "known programs with new state" => "a whole compile, which may stutter";
}

/// The capabilities that an adapter has.
#[derive(Clone, Copy, Debug)]
pub(super) struct Capabilities(u128);

impl Capabilities {
    pub(super) fn without(self, feature: &str) -> Self {
        Self(ALL.iter().position(|lack| lack.feature == feature).map_or(self.0, |index| self.0 & !(1 << index)))
    }

    pub(super) fn lacks(self) -> Vec<Lack> {
        // Only a stand-in reads targets.
        let enough = self.0 | (self.0 >> Capability::LogicOps as u32 & 1) << Capability::TargetReads as u32;
        let missing = ALL.iter().enumerate().filter(|&(index, _)| enough >> index & 1 == 0);
        missing.map(|(_, &lack)| lack).collect()
    }
}

impl Device {
    #[inline]
    pub(crate) fn has(&self, capability: Capability) -> bool {
        self.capabilities().0 >> capability as u32 & 1 != 0
    }

    /// Whether it reorders a border colour by what the sampler says, and not by the view.
    pub(crate) fn is_told_border_swizzles(&self) -> bool {
        let features = &self.features().border_color_swizzle;
        features.border_color_swizzle == vk::TRUE && features.border_color_swizzle_from_image == vk::FALSE
    }

    #[inline]
    pub(crate) fn require(&self, capability: Capability) -> Result<()> {
        if self.has(capability) { Ok(()) } else { Err(refusal(capability)) }
    }
}

#[cold]
fn refusal(capability: Capability) -> Error {
    let Lack { feature, purpose, .. } = ALL[capability as usize];
    Error::Unsupported(format!("{purpose}, on a host without {feature},"))
}
