//! Doorbell's own compute kernels, which are WGSL.

use std::ffi::CString;
use std::sync::Arc;

use crate::Result;
use crate::encoder::Encoder;
use crate::vk::{Commands, Descriptor, Pipeline, PipelineCache, PipelineLayout, SetLayout, ShaderModule};
use ash::vk::{DescriptorType, PipelineBindPoint};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use naga::{AddressSpace, ImageClass, TypeInner};
use operations::Cause;
use rspirv::binary::Assemble;
use rspirv::dr::Operand;
use rspirv::spirv::{Decoration, Op, StorageClass};
use rustc_hash::FxHashMap;

/// One entry point of a WGSL module. Its resources are in group 0, and its `var<immediate>`
/// holds 128 bytes at most.
pub(crate) struct Kernel {
    pipeline: Pipeline,
    layout: PipelineLayout,
    bindings: Vec<u32>,
}

/// Kernels by the address of their source, and their entry point.
#[derive(Default)]
pub(crate) struct Kernels(FxHashMap<(usize, &'static str), Arc<Kernel>>);

impl Encoder {
    /// The kernel at `entry` of a constant source. It is compiled on first use.
    pub(crate) fn kernel(&mut self, source: &'static str, entry: &'static str) -> Result<Arc<Kernel>> {
        let key = (source.as_ptr() as usize, entry);
        if let Some(kernel) = self.kernels.0.get(&key) {
            return Ok(kernel.clone());
        }
        let kernel = Arc::new(Kernel::new(&self.pipeline_cache, source, entry)?);
        self.kernels.0.insert(key, kernel.clone());
        Ok(kernel)
    }
}

/// The number and type of a binding.
type KernelBinding = (u32, DescriptorType);

/// Compiles one entry point, and lists the bindings that it uses.
pub(crate) fn compile_wgsl(
    source: &str,
    shader_stage: naga::ShaderStage,
    entry: &str,
) -> Result<(Vec<u32>, Vec<KernelBinding>)> {
    let broken = |message: String| Cause::Device(format!("the kernel {entry} does not compile: {message}"));
    let module = naga::front::wgsl::parse_str(source).map_err(|error| broken(error.emit_to_string(source)))?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::all())
        .validate(&module)
        .map_err(|error| broken(error.emit_to_string(source)))?;
    let options = naga::back::spv::Options {
        lang_version: (1, 3),
        flags: naga::back::spv::WriterFlags::empty(),
        // The device's robustness covers buffers and images, but not a shader's own arrays.
        bounds_check_policies: BoundsCheckPolicies { index: BoundsCheckPolicy::Restrict, ..Default::default() },
        force_loop_bounding: false,
        ..Default::default()
    };
    let pipeline = naga::back::spv::PipelineOptions { shader_stage, entry_point: entry.to_owned() };
    let mut words = naga::back::spv::write_vec(&module, &info, &options, Some(&pipeline))
        .map_err(|error| broken(error.to_string()))?;
    let index = module.entry_points.iter().position(|point| point.name == entry).unwrap_or_default();
    let used = module.global_variables.iter().filter(|&(handle, _)| !info.get_entry_point(index)[handle].is_empty());
    let bindings = used.filter_map(|(_, variable)| {
        let kind = match (variable.space, &module.types[variable.ty].inner) {
            (AddressSpace::Storage { .. }, _) => DescriptorType::STORAGE_BUFFER,
            (_, TypeInner::Image { class: ImageClass::Storage { .. }, .. }) => DescriptorType::STORAGE_IMAGE,
            (_, TypeInner::Image { .. }) => DescriptorType::SAMPLED_IMAGE,
            (_, TypeInner::Sampler { .. }) => DescriptorType::SAMPLER,
            _ => return None,
        };
        Some((variable.binding.as_ref()?.binding, kind))
    });
    let has_workgroup_memory = module.global_variables.iter().any(|(_, each)| each.space == AddressSpace::WorkGroup);
    if has_workgroup_memory {
        words = without_workgroup_strides(&words).map_err(|error| broken(error.to_string()))?;
    }
    Ok((words, bindings.collect()))
}

/// naga gives every array a stride, which Vulkan forbids in workgroup memory (VUID-StandaloneSpirv-None-10684).
/// So a kernel must not use one type of array both there and in a buffer.
fn without_workgroup_strides(words: &[u32]) -> Result<Vec<u32>, rspirv::binary::ParseState> {
    let mut module = rspirv::dr::load_words(words)?;
    let mut shared = Vec::new();
    for declaration in &module.types_global_values {
        if let [Operand::StorageClass(StorageClass::Workgroup), Operand::IdRef(pointee)] = declaration.operands[..]
            && declaration.class.opcode == Op::TypePointer
        {
            shared.push(pointee);
        }
    }
    module.annotations.retain(|annotation| match annotation.operands[..] {
        [Operand::IdRef(array), Operand::Decoration(Decoration::ArrayStride), _] => !shared.contains(&array),
        _ => true,
    });
    Ok(module.assemble())
}

impl Kernel {
    pub(crate) fn new(cache: &PipelineCache, source: &str, entry: &str) -> Result<Self> {
        let (words, bindings) = compile_wgsl(source, naga::ShaderStage::Compute, entry)?;
        let device = cache.device();
        let set = SetLayout::pushed(device, &bindings)?;
        let layout = PipelineLayout::for_kernel(device, &set)?;
        let name = CString::new(entry).expect("a WGSL name holds no zero byte");
        let pipeline = Pipeline::compute(cache, &layout, &ShaderModule::new(device, &words)?, &name, None)?;
        Ok(Self { pipeline, layout, bindings: bindings.iter().map(|&(binding, _)| binding).collect() })
    }

    /// Binds the kernel for the next dispatches. Descriptors that it does not use are left out.
    pub(crate) fn bind(&self, commands: Commands<'_>, descriptors: &[(u32, Descriptor)], immediates: &[u8]) {
        let used = descriptors.iter().filter(|(binding, _)| self.bindings.contains(binding));
        let used: smallvec::SmallVec<[_; 8]> = used.copied().collect();
        assert_eq!(used.len(), self.bindings.len(), "every resource of a kernel is bound once");
        commands.bind_pipeline(&self.pipeline);
        commands.push_descriptors(PipelineBindPoint::COMPUTE, &self.layout, 0, &used);
        commands.push_constants(&self.layout, 0, immediates);
    }
}
