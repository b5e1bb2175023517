//! Shader modules. Each is checked against the device's capabilities before the driver sees it.

use std::ffi::CStr;
use std::sync::Arc;

use ash::vk;
use rspirv::spirv::{Capability as Declared, ExecutionMode, Op};

use super::{Capability, Device, Owned, Result};

/// A SPIR-V module from the translator or from naga.
pub(crate) struct ShaderModule {
    raw: Owned<vk::ShaderModule>,
    /// For a mesh shader: the size of its workgroup, which must be one subgroup.
    pub(super) mesh_subgroup: Option<u32>,
}

impl ShaderModule {
    pub(crate) fn new(device: &Arc<Device>, words: &[u32]) -> Result<Self> {
        for capability in Self::declared(words).filter_map(optional) {
            device.require(capability)?;
        }
        let info = vk::ShaderModuleCreateInfo::default().code(words);
        // SAFETY: both sources emit valid SPIR-V, as the tests check, and the device has what it declares.
        let raw = Owned::new(device, unsafe { device.raw.create_shader_module(&info, None) }?);
        let is_mesh = Self::declared(words).any(|capability| capability == Declared::MeshShadingEXT);
        Ok(Self { raw, mesh_subgroup: is_mesh.then(|| workgroup_width(words)).flatten() })
    }

    /// A module's capabilities. They come first, after the five words of its header.
    pub(crate) fn declared(words: &[u32]) -> impl Iterator<Item = Declared> {
        const OPCODE: u32 = 2 << 16 | Op::Capability as u32;
        let declarations = words[5..].chunks_exact(2).take_while(|pair| pair[0] == OPCODE);
        declarations.filter_map(|pair| Declared::from_u32(pair[1]))
    }

    pub(crate) fn is_mesh(&self) -> bool {
        self.mesh_subgroup.is_some()
    }

    pub(super) fn stage<'a>(
        &self,
        stage: vk::ShaderStageFlags,
        entry: &'a CStr,
    ) -> vk::PipelineShaderStageCreateInfo<'a> {
        vk::PipelineShaderStageCreateInfo::default().stage(stage).module(self.raw.raw()).name(entry)
    }
}

/// The first operand of a module's `LocalSize`.
fn workgroup_width(words: &[u32]) -> Option<u32> {
    let mut rest = &words[5..];
    loop {
        match *rest.split_off(..(*rest.first()? >> 16) as usize)? {
            [head, _, mode, width, _, _]
                if head as u16 == Op::ExecutionMode as u16 && mode == ExecutionMode::LocalSize as u32 =>
            {
                return Some(width);
            }
            _ => {}
        }
    }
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
        Declared::MeshShadingEXT => Capability::MeshShaders,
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
