//! Shader modules. Each is checked against the device's capabilities before the driver sees it.

use std::ffi::CStr;
use std::sync::Arc;

use ash::vk;
use rspirv::spirv::{Capability as Declared, Decoration, ExecutionMode, Op};

use super::{Capability, Device, Owned, Result};
use crate::Error;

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
        let limits = device.limits();
        let most = limits.max_fragment_input_components.min(limits.max_vertex_output_components) / 4;
        if locations(words) > most {
            let what = format!("passing more than {most} parameters to pixels, by maxFragmentInputComponents,");
            return Err(Error::Unsupported(what));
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

/// The opcode and the operands of each instruction that comes before a module's first function.
fn declarations(words: &[u32]) -> impl Iterator<Item = (Op, &[u32])> {
    let mut rest = &words[5..];
    let next = move || {
        let (head, operands) = rest.split_off(..(*rest.first()? >> 16) as usize)?.split_first()?;
        Some((Op::from_u32(head & 0xffff)?, operands))
    };
    std::iter::from_fn(next).take_while(|&(op, _)| op != Op::Function)
}

/// The first operand of a module's `LocalSize`.
fn workgroup_width(words: &[u32]) -> Option<u32> {
    declarations(words).find_map(|declaration| match declaration {
        (Op::ExecutionMode, &[_, mode, width, _, _]) if mode == ExecutionMode::LocalSize as u32 => Some(width),
        _ => None,
    })
}

/// How many locations a module's inputs or outputs take.
fn locations(words: &[u32]) -> u32 {
    let ends = declarations(words).filter_map(|declaration| match declaration {
        (Op::Decorate, &[_, decoration, location]) if decoration == Decoration::Location as u32 => Some(location + 1),
        _ => None,
    });
    ends.max().unwrap_or(0)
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
