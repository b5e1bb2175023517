//! Guest programs as host shaders, and the arguments of one run.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use ash::vk::{PhysicalDeviceType, PipelineBindPoint, TRUE};
use cp::memory::Span;
use cp::{Arenas, Arguments};
use rustc_hash::{FxHashMap, FxHasher};
use shader_translate::abi::{self, DeviceBuffer};
use shader_translate::trace::Binding;
use shader_translate::{Capabilities, Options, Program, Translation};
use smallvec::SmallVec;

use crate::Result;
use crate::context::Context;
use crate::image::ImageBindings;
use crate::recorder::Recorder;
use crate::recording::{Access, Uses};
use crate::vk::{Device, PipelineLayout, ShaderModule};

/// One variant of a guest program, ready for pipelines.
pub(crate) struct Shader {
    /// No other shader of this backend has it, so it can stand for the shader in a key.
    pub id: u64,
    pub program: Arc<Program>,
    pub translation: Translation,
    pub module: ShaderModule,
    may_fault: bool,
    specialisation: Box<[u32]>,
    images: Box<[u32]>,
    aligned_bindings: u64,
}

/// The shaders that have been translated.
pub(crate) struct Shaders {
    device: Arc<Device>,
    capabilities: Capabilities,
    /// By a hash of the program's address and the options.
    variants: FxHashMap<u64, SmallVec<[Arc<Shader>; 1]>>,
    made: u64,
}

fn capabilities(device: &Device) -> Capabilities {
    let (features, properties) = (device.features(), device.properties());
    Capabilities {
        subgroup_size: properties.v11.subgroup_size,
        workgroup_memory_bytes: device.limits().max_compute_shared_memory_size,
        workgroup_invocations: device.limits().max_compute_work_group_invocations,
        float64: features.core.shader_float64 == TRUE,
        buffer_atomics_64: features.v12.shader_buffer_int64_atomics == TRUE,
        preserves_special_floats: properties.v12.shader_signed_zero_inf_nan_preserve_float32 == TRUE
            && properties.v12.shader_signed_zero_inf_nan_preserve_float64 == TRUE,
        preserves_denormals: properties.v12.shader_denorm_preserve_float32 == TRUE,
        software: properties.core.device_type == PhysicalDeviceType::CPU,
    }
}

impl Shaders {
    pub(crate) fn new(device: Arc<Device>) -> Self {
        Self { capabilities: capabilities(&device), device, variants: FxHashMap::default(), made: 0 }
    }

    pub(crate) fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// The variant of `program` that `arguments` need. `images` are the words of its images.
    #[inline]
    pub(crate) fn get(
        &mut self,
        program: &Arc<Program>,
        arguments: &Arguments,
        arenas: &Arenas,
        images: &[u32],
    ) -> Result<Arc<Shader>> {
        let specialisation = arguments.traced.specialisation.of(&arenas.trace.specialisation);
        let bindings = arguments.traced.bindings.of(&arenas.trace.bindings);
        let aligned = |binding: &Binding| DeviceBuffer { address: binding.address, size: binding.size }.is_aligned();
        let aligned_bindings =
            bindings.iter().take(64).rev().fold(0, |bits, binding| bits << 1 | u64::from(aligned(binding)));
        let mut hasher = FxHasher::default();
        (Arc::as_ptr(program), specialisation, images, aligned_bindings).hash(&mut hasher);
        let bucket = self.variants.entry(hasher.finish()).or_default();
        let known = bucket.iter().find(|shader| {
            Arc::ptr_eq(&shader.program, program)
                && (&*shader.specialisation, &*shader.images, shader.aligned_bindings)
                    == (specialisation, images, aligned_bindings)
        });
        if let Some(shader) = known {
            return Ok(shader.clone());
        }
        let options = Options { capabilities: self.capabilities, specialisation, images, aligned_bindings };
        let translation = tracing::debug_span!("translate").in_scope(|| program.translate(&options))?;
        self.made += 1;
        let shader = Arc::new(Shader {
            id: self.made,
            program: program.clone(),
            module: ShaderModule::new(&self.device, &translation.spirv)?,
            may_fault: translation.arguments.may_fault(),
            translation,
            specialisation: specialisation.into(),
            images: images.into(),
            aligned_bindings,
        });
        bucket.push(shader.clone());
        Ok(shader)
    }
}

/// A shader with the guest memory of one run.
pub(crate) struct Bound<'a> {
    pub shader: Arc<Shader>,
    pub user_data: &'a [u32],
    traced_words: &'a [u32],
    bindings: &'a [Binding],
    /// For each binding, the bytes that the shader reaches as one slice.
    reached: SmallVec<[Span; 8]>,
    /// The buffers that the stage declares. The caller declares their uses.
    pub system_buffers: &'a [DeviceBuffer],
    /// Memory of the host's own that stands in for some bindings, by their number. The caller declares its uses.
    pub replaced: &'a [(u16, DeviceBuffer)],
    pub base_group: [u32; 3],
    /// The device address of the dispatch's workspace.
    pub workspace: u64,
}

fn span_of(addresses: Option<std::ops::Range<u64>>) -> Span {
    addresses.map_or(Span::EMPTY, |range| cp::memory::GuestAddress::from_raw(range.start).span(range.end - range.start))
}

impl Recorder {
    /// Finds the shader for one run of `program`, adds what it reaches to `uses`, and adds its
    /// images to `images`. The operation then begins, and calls [`Context::bind_arguments`].
    #[inline]
    pub(crate) fn bind<'a>(
        &mut self,
        program: &Arc<Program>,
        arguments: &Arguments,
        arenas: &'a Arenas,
        uses: &mut Uses,
        images: &mut ImageBindings,
    ) -> Result<Bound<'a>> {
        let words = self.images.bind(&mut self.cx, program, arguments, arenas, uses, images)?;
        let shader = self.shaders.get(program, arguments, arenas, words)?;
        let traced = &arguments.traced;
        let bindings = traced.bindings.of(&arenas.trace.bindings);
        let reached = bindings.iter().map(|binding| self.cx.declare(binding, uses)).collect();
        if traced.unbounded_writes.is_some() {
            uses.paged(Span::GUEST, Access::Write);
        } else if traced.unbounded_reads.is_some() {
            uses.paged(Span::GUEST, Access::Read);
        }
        Ok(Bound {
            shader,
            user_data: arguments.user_data.of(&arenas.user_data),
            traced_words: traced.words.of(&arenas.trace.words),
            bindings,
            reached,
            system_buffers: &[],
            replaced: &[],
            base_group: [0; 3],
            workspace: 0,
        })
    }
}

impl Context {
    /// Adds a binding's uses, and gives the span that it needs as one slice.
    #[inline]
    fn declare(&self, binding: &Binding, uses: &mut Uses) -> Span {
        let (read, written) = (span_of(binding.read_addresses()), span_of(binding.written_addresses()));
        if binding.paged {
            uses.paged(read, Access::Read).paged(written, Access::Write);
            return Span::EMPTY;
        }
        if written.is_empty() {
            let read = self.residency.trim(read);
            uses.guest(read, Access::Read);
            return read;
        }
        let all = self.residency.trim(if read.is_empty() { written } else { read.hull(written) });
        let written = written.intersection(all).unwrap_or_default();
        if written != all {
            uses.guest(all, Access::Read);
        }
        uses.guest(written, Access::Write);
        all
    }

    /// Writes and binds the arguments of a dispatch's shader, or of a draw's vertex shader and
    /// then its pixel shader, after the operation has begun.
    #[inline]
    pub(crate) fn bind_arguments(
        &mut self,
        point: PipelineBindPoint,
        layout: &PipelineLayout,
        stages: &[&Bound<'_>],
    ) -> Result<()> {
        let may_fault = stages.iter().any(|stage| stage.shader.may_fault);
        let fault_word = if may_fault { self.recording.fault_word(self.operation)?.address() } else { 0 };
        let dwords =
            [0, 1].map(|index| stages.get(index).map_or(0, |stage| stage.shader.translation.arguments.dwords()));
        let residency = &self.residency;
        self.recording.bind_argument_blocks(point, layout, dwords, |blocks| {
            for (stage, block) in stages.iter().zip(blocks) {
                let buffers = stage.bindings.iter().zip(&stage.reached).map(|(binding, &span)| {
                    if span.is_empty() {
                        return DeviceBuffer { address: 0, size: if binding.paged { binding.size } else { 0 } };
                    }
                    let unreached = span.start.get().wrapping_sub(binding.address);
                    let address = residency.slice(span).address().wrapping_sub(unreached);
                    DeviceBuffer { address, size: (unreached + span.len()) as u32 }
                });
                let mut buffers: SmallVec<[DeviceBuffer; 8]> = buffers.collect();
                stage.replaced.iter().for_each(|&(binding, buffer)| buffers[usize::from(binding)] = buffer);
                let arguments = abi::Arguments {
                    user_data: stage.user_data,
                    traced_words: stage.traced_words,
                    bindings: &buffers,
                    system_buffers: stage.system_buffers,
                    page_table: residency.page_table().map_or(0, |root| root.address()),
                    fault_word,
                    workspace: stage.workspace,
                    base_group: stage.base_group,
                    program_address: 0,
                };
                stage.shader.translation.arguments.write(&arguments, block);
            }
        })
    }
}
