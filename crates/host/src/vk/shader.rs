//! Shader modules. Each is checked against the device's capabilities before the driver sees it.

use std::ffi::CStr;
use std::sync::Arc;

use ash::vk;
use rspirv::spirv::{Capability as Declared, Op};

use super::{Capability, Device, Owned, Result};

/// A SPIR-V module from the translator or from naga.
pub(crate) struct ShaderModule(Owned<vk::ShaderModule>);

impl ShaderModule {
    pub(crate) fn new(device: &Arc<Device>, words: &[u32]) -> Result<Self> {
        for capability in declared(words).filter_map(optional) {
            device.require(capability)?;
        }
        let info = vk::ShaderModuleCreateInfo::default().code(words);
        // SAFETY: both sources emit valid SPIR-V, as the tests check, and the device has what it declares.
        Ok(Self(Owned::new(device, unsafe { device.raw.create_shader_module(&info, None) }?)))
    }

    pub(super) fn stage<'a>(
        &self,
        stage: vk::ShaderStageFlags,
        entry: &'a CStr,
    ) -> vk::PipelineShaderStageCreateInfo<'a> {
        vk::PipelineShaderStageCreateInfo::default().stage(stage).module(self.0.raw()).name(entry)
    }
}

/// A module's capabilities. They come first, after the five words of its header.
fn declared(words: &[u32]) -> impl Iterator<Item = Declared> {
    const OPCODE: u32 = 2 << 16 | Op::Capability as u32;
    let declarations = words[5..].chunks_exact(2).take_while(|pair| pair[0] == OPCODE);
    declarations.filter_map(|pair| Declared::from_u32(pair[1]))
}

/// What a declaration needs, unless every device that Doorbell opens has it.
fn optional(declared: Declared) -> Option<Capability> {
    Some(match declared {
        Declared::ClipDistance => Capability::ClipDistances,
        Declared::CullDistance => Capability::CullDistances,
        Declared::DrawParameters => Capability::DrawParameters,
        Declared::Float16 => Capability::Float16,
        Declared::Float64 => Capability::Float64,
        Declared::FragmentShaderPixelInterlockEXT => Capability::Interlock,
        Declared::ImageGatherExtended => Capability::GatherOffsets,
        Declared::Int64Atomics => Capability::BufferAtomics64,
        Declared::Int64ImageEXT => Capability::ImageAtomics64,
        Declared::InterpolationFunction => Capability::Interpolation,
        Declared::SampleRateShading => Capability::SampleShading,
        Declared::SampledCubeArray => Capability::CubeArrays,
        Declared::ShaderLayer => Capability::LayerExport,
        Declared::ShaderViewportIndex => Capability::ViewportExport,
        Declared::StencilExportEXT => Capability::StencilExport,
        Declared::StorageImageExtendedFormats => Capability::ExtendedStorageFormats,
        Declared::StorageImageMultisample | Declared::ImageMSArray => Capability::MultisampledStorage,
        _ => return None,
    })
}
