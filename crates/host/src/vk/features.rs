//! The features and extensions that a device is opened with: all that the adapter has, of those
//! that Doorbell can use.

use std::ffi::CStr;
use std::ptr;

use ash::{ext, khr, vk};

/// Extensions that have no feature structure.
const PLAIN_EXTENSIONS: &[&CStr] = &[
    khr::push_descriptor::NAME,
    ext::depth_range_unrestricted::NAME,
    ext::shader_stencil_export::NAME,
    ext::sample_locations::NAME,
    ext::memory_budget::NAME,
    ext::conservative_rasterization::NAME,
    khr::pipeline_library::NAME,
];

macro_rules! features {
    ($($field:ident: $structure:ident $(in $extension:expr)?,)*) => {
        /// What is enabled on a device. A structure is all false where its extension is missing.
        #[derive(Clone, Default)]
        pub(crate) struct Features {
            pub core: vk::PhysicalDeviceFeatures,
            $(pub $field: vk::$structure<'static>,)*
            pub extensions: Vec<&'static CStr>,
        }

        impl Features {
            const EXTENSIONS: &[&CStr] = &[$($($extension,)?)*];

            /// Links the structures of the enabled extensions, and gives the head of that chain. It is valid
            /// while they neither move nor change.
            pub(super) fn link(&mut self) -> vk::PhysicalDeviceFeatures2<'static> {
                let mut chain = vk::PhysicalDeviceFeatures2::default();
                $(if true $(&& self.extensions.contains(&$extension))? {
                    chain = chain.push_next(&mut self.$field);
                })*
                vk::PhysicalDeviceFeatures2 { p_next: chain.p_next, features: self.core, ..Default::default() }
            }

            /// Lends that chain to `call`.
            pub(super) fn chained<R>(
                &mut self,
                call: impl FnOnce(&mut vk::PhysicalDeviceFeatures2<'_>) -> R,
            ) -> R {
                let mut chain = self.link();
                let result = call(&mut chain);
                self.core = chain.features;
                $(self.$field.p_next = ptr::null_mut();)*
                result
            }
        }
    };
}

features! {
    v11: PhysicalDeviceVulkan11Features,
    v12: PhysicalDeviceVulkan12Features,
    v13: PhysicalDeviceVulkan13Features,
    robustness2: PhysicalDeviceRobustness2FeaturesEXT in ext::robustness2::NAME,
    image_atomic_int64: PhysicalDeviceShaderImageAtomicInt64FeaturesEXT
        in ext::shader_image_atomic_int64::NAME,
    custom_border_color: PhysicalDeviceCustomBorderColorFeaturesEXT
        in ext::custom_border_color::NAME,
    border_color_swizzle: PhysicalDeviceBorderColorSwizzleFeaturesEXT
        in ext::border_color_swizzle::NAME,
    non_seamless_cube_map: PhysicalDeviceNonSeamlessCubeMapFeaturesEXT
        in ext::non_seamless_cube_map::NAME,
    formats_4444: PhysicalDevice4444FormatsFeaturesEXT in ext::_4444_formats::NAME,
    depth_clip_enable: PhysicalDeviceDepthClipEnableFeaturesEXT in ext::depth_clip_enable::NAME,
    depth_clip_control: PhysicalDeviceDepthClipControlFeaturesEXT in ext::depth_clip_control::NAME,
    provoking_vertex: PhysicalDeviceProvokingVertexFeaturesEXT in ext::provoking_vertex::NAME,
    line_rasterization: PhysicalDeviceLineRasterizationFeaturesEXT in ext::line_rasterization::NAME,
    index_type_uint8: PhysicalDeviceIndexTypeUint8FeaturesEXT in ext::index_type_uint8::NAME,
    list_restart: PhysicalDevicePrimitiveTopologyListRestartFeaturesEXT
        in ext::primitive_topology_list_restart::NAME,
    conditional_rendering: PhysicalDeviceConditionalRenderingFeaturesEXT
        in ext::conditional_rendering::NAME,
    depth_clamp_zero_one: PhysicalDeviceDepthClampZeroOneFeaturesEXT in ext::depth_clamp_zero_one::NAME,
    interlock: PhysicalDeviceFragmentShaderInterlockFeaturesEXT in ext::fragment_shader_interlock::NAME,
    local_read: PhysicalDeviceDynamicRenderingLocalReadFeaturesKHR in khr::dynamic_rendering_local_read::NAME,
    pipeline_library: PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT
        in ext::graphics_pipeline_library::NAME,
    mesh_shader: PhysicalDeviceMeshShaderFeaturesEXT in ext::mesh_shader::NAME,
    portability: PhysicalDevicePortabilitySubsetFeaturesKHR in khr::portability_subset::NAME,
}

impl Features {
    /// Asks the adapter for everything it has. It must support Vulkan 1.3.
    pub(super) fn of(instance: &ash::Instance, adapter: vk::PhysicalDevice, supports: impl Fn(&CStr) -> bool) -> Self {
        let wanted = Self::EXTENSIONS.iter().chain(PLAIN_EXTENSIONS).copied();
        let mut features = Self { extensions: wanted.filter(|name| supports(name)).collect(), ..Self::default() };
        // SAFETY: the adapter is the instance's, and knows every structure in the chain.
        features.chained(|chain| unsafe { instance.get_physical_device_features2(adapter, chain) });
        // These serve debuggers and other kinds of program, and may slow the driver down.
        features.v11.protected_memory = vk::FALSE;
        features.v12.buffer_device_address_capture_replay = vk::FALSE;
        features.v12.buffer_device_address_multi_device = vk::FALSE;
        // The rest of this structure depends on features that are not enabled.
        features.mesh_shader = vk::PhysicalDeviceMeshShaderFeaturesEXT {
            mesh_shader: features.mesh_shader.mesh_shader,
            ..Default::default()
        };
        features
    }

    pub(crate) fn has_extension(&self, name: &CStr) -> bool {
        self.extensions.contains(&name)
    }

    /// Whether the device has what a `feature` of the portability subset stands for. Conformant devices have them all.
    pub(super) fn portable(&self, feature: vk::Bool32) -> bool {
        feature == vk::TRUE || !self.has_extension(khr::portability_subset::NAME)
    }

    /// The first thing missing of those that Vulkan 1.3 leaves optional and Doorbell needs.
    pub(super) fn lacks(&self) -> Option<&'static str> {
        [
            (self.has_extension(khr::push_descriptor::NAME), "VK_KHR_push_descriptor"),
            (self.core.vertex_pipeline_stores_and_atomics == vk::TRUE, "stores in vertex shaders"),
            (self.core.fragment_stores_and_atomics == vk::TRUE, "stores in fragment shaders"),
            (self.core.independent_blend == vk::TRUE, "independent blending"),
            (self.core.multi_draw_indirect == vk::TRUE, "indirect multi-draws"),
            (self.core.draw_indirect_first_instance == vk::TRUE, "a first instance in indirect draws"),
            (self.core.full_draw_index_uint32 == vk::TRUE, "32-bit indices"),
            (self.portable(self.portability.image_view_format_reinterpretation), "views in other formats"),
            (self.portable(self.portability.mutable_comparison_samplers), "comparison samplers"),
            (self.portable(self.portability.separate_stencil_mask_ref), "separate stencil faces"),
            (self.v12.buffer_device_address == vk::TRUE, "buffer device addresses"),
            (self.core.shader_int64 == vk::TRUE, "64-bit integers in shaders"),
            (self.v11.storage_buffer16_bit_access == vk::TRUE, "16-bit storage access"),
            (self.v12.storage_buffer8_bit_access == vk::TRUE, "8-bit storage access"),
        ]
        .into_iter()
        .find_map(|(present, name)| (!present).then_some(name))
    }
}

/// The adapter's limits and properties.
#[derive(Clone, Default)]
pub(crate) struct Properties {
    pub core: vk::PhysicalDeviceProperties,
    pub v11: vk::PhysicalDeviceVulkan11Properties<'static>,
    pub v12: vk::PhysicalDeviceVulkan12Properties<'static>,
    pub v13: vk::PhysicalDeviceVulkan13Properties<'static>,
    /// All zero without the extension.
    pub sample_locations: vk::PhysicalDeviceSampleLocationsPropertiesEXT<'static>,
    pub pipeline_library: vk::PhysicalDeviceGraphicsPipelineLibraryPropertiesEXT<'static>,
    pub mesh_shader: vk::PhysicalDeviceMeshShaderPropertiesEXT<'static>,
    pub max_push_descriptors: u32,
}

impl Properties {
    /// The adapter must support Vulkan 1.3 and push descriptors.
    pub(super) fn of(instance: &ash::Instance, adapter: vk::PhysicalDevice, features: &Features) -> Self {
        let mut all = Self::default();
        let mut push = vk::PhysicalDevicePushDescriptorPropertiesKHR::default();
        let mut chain = vk::PhysicalDeviceProperties2::default()
            .push_next(&mut all.v11)
            .push_next(&mut all.v12)
            .push_next(&mut all.v13)
            .push_next(&mut push);
        if features.has_extension(ext::sample_locations::NAME) {
            chain = chain.push_next(&mut all.sample_locations);
        }
        if features.has_extension(ext::graphics_pipeline_library::NAME) {
            chain = chain.push_next(&mut all.pipeline_library);
        }
        if features.has_extension(ext::mesh_shader::NAME) {
            chain = chain.push_next(&mut all.mesh_shader);
        }
        // SAFETY: the adapter is the instance's, and knows every structure in the chain.
        unsafe { instance.get_physical_device_properties2(adapter, &mut chain) };
        all.core = chain.properties;
        all.v11.p_next = ptr::null_mut();
        all.v12.p_next = ptr::null_mut();
        all.v13.p_next = ptr::null_mut();
        all.sample_locations.p_next = ptr::null_mut();
        all.pipeline_library.p_next = ptr::null_mut();
        all.mesh_shader.p_next = ptr::null_mut();
        all.max_push_descriptors = push.max_push_descriptors;
        all
    }
}
