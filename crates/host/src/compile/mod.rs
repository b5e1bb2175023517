//! Making shaders and pipelines, on any thread, and keeping them between runs.

mod ahead;
mod disk;
mod memo;
mod variant;
mod workers;

use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use ash::vk::{DriverId, ShaderFloatControlsIndependence, ShaderStageFlags, TRUE};
use parking_lot::Mutex;
use shader_translate::abi::{self, ArgumentWriter};
use shader_translate::{Capabilities, FloatControls, Program, Quirks, Translation};

pub(crate) use ahead::Ahead;
pub(crate) use memo::Memo;
pub(crate) use variant::{Variant, Wanted};

use crate::vk::graphics::GraphicsState;
use crate::vk::{Device, Pipeline, PipelineCache, PipelineLayout, SetLayout, ShaderModule};
use crate::{Error, Result, image};
use disk::Disk;

/// The most that the cache takes on disk.
const DISK_BYTES: u64 = 1 << 30;
/// The driver's cache is one file that every start reads, so past this size it starts again.
const PIPELINE_BYTES: usize = 256 << 20;

/// One variant of a guest program, ready for pipelines.
pub(crate) struct Shader {
    /// No other shader of this backend has it, so it can stand for the shader in a key.
    pub id: u64,
    pub variant: Variant,
    pub translation: Translation,
    pub module: ShaderModule,
    pub may_fault: bool,
    pub uses_page_table: bool,
    pub arguments: ArgumentWriter,
    /// The push constants that hold the start of its arguments.
    pub pushed: Range<u32>,
    compute: OnceLock<GuestPipeline>,
    /// Held while `compute` is made, so that only one thread does it.
    compiling: Mutex<()>,
}

impl Shader {
    pub(crate) fn program(&self) -> &Arc<Program> {
        &self.variant.program
    }
}

/// A pipeline of guest shaders.
pub(crate) struct GuestPipeline {
    pub pipeline: Pipeline,
    pub layout: PipelineLayout,
}

pub(crate) struct Compiler {
    cache: Arc<PipelineCache>,
    argument_layout: SetLayout,
    capabilities: Capabilities,
    shaders: Memo<Variant, Shader>,
    /// By the ids of the vertex and the pixel shader, and the state.
    graphics: Memo<(u64, Option<u64>, GraphicsState), GuestPipeline>,
    made: AtomicU64,
    translated: AtomicU64,
    disk: Option<Disk>,
    /// The size of the driver's cache when it was last read or written.
    saved_bytes: AtomicUsize,
}

fn capabilities(device: &Device) -> Capabilities {
    let (features, properties) = (device.features(), device.properties());
    let v12 = &properties.v12;
    let controls = |has: [u32; 4]| -> FloatControls {
        FloatControls::all().iter().zip(has).filter(|&(_, has)| has == TRUE).map(|(flag, _)| flag).collect()
    };
    let tied = if v12.denorm_behavior_independence == ShaderFloatControlsIndependence::NONE {
        FloatControls::PRESERVES_DENORMALS | FloatControls::FLUSHES_DENORMALS
    } else {
        FloatControls::empty()
    };
    Capabilities {
        min_subgroup_size: properties.v11.subgroup_size,
        max_subgroup_size: properties.v11.subgroup_size,
        workgroup_memory_bytes: device.limits().max_compute_shared_memory_size,
        workgroup_invocations: device.limits().max_compute_work_group_invocations,
        push_dwords: (device.limits().max_push_constants_size / 16 * 4).min(64),
        float64: features.core.shader_float64 == TRUE,
        image_atomics_64: features.image_atomic_int64.shader_image_int64_atomics == TRUE,
        buffer_atomics_64: features.v12.shader_buffer_int64_atomics == TRUE,
        float16: features.v12.shader_float16 == TRUE,
        half: controls([
            v12.shader_signed_zero_inf_nan_preserve_float16,
            v12.shader_denorm_preserve_float16,
            v12.shader_denorm_flush_to_zero_float16,
            v12.shader_rounding_mode_rte_float16,
        ]) - tied,
        single: controls([
            v12.shader_signed_zero_inf_nan_preserve_float32,
            v12.shader_denorm_preserve_float32,
            v12.shader_denorm_flush_to_zero_float32,
            v12.shader_rounding_mode_rte_float32,
        ]),
        double: controls([
            v12.shader_signed_zero_inf_nan_preserve_float64,
            v12.shader_denorm_preserve_float64,
            v12.shader_denorm_flush_to_zero_float64,
            v12.shader_rounding_mode_rte_float64,
        ]) - tied,
        fuses_fma: v12.driver_id != DriverId::MESA_LLVMPIPE,
        depth_bounds: features.core.depth_bounds == TRUE,
        stencil_export: features.has_extension(ash::ext::shader_stencil_export::NAME),
        quirks: match v12.driver_id {
            DriverId::MESA_LLVMPIPE => Quirks::LAVAPIPE,
            DriverId::NVIDIA_PROPRIETARY => Quirks::NVIDIA,
            _ => Quirks::empty(),
        },
    }
}

/// The name of the file for the pipelines of this adapter and driver.
fn pipelines_file(device: &Device) -> String {
    let adapter = &device.properties().core;
    let driver = u128::from_be_bytes(adapter.pipeline_cache_uuid);
    format!("pipelines-{:04x}-{:04x}-{driver:032x}", adapter.vendor_id, adapter.device_id)
}

impl Compiler {
    pub(crate) fn new(device: &Arc<Device>, argument_layout: SetLayout, folder: Option<&Path>) -> Result<Self, Error> {
        // Old files are deleted, so they are kept apart from whatever else the folder holds.
        let disk = folder.map(|folder| Disk::new(folder.join("compiled")));
        let saved = disk.as_ref().and_then(|disk| disk.load(&pipelines_file(device)));
        let saved = saved.filter(|saved| saved.len() <= PIPELINE_BYTES).unwrap_or_default();
        let cache = PipelineCache::new(device, &saved)?;
        Ok(Self {
            saved_bytes: AtomicUsize::new(cache.len()?),
            cache: Arc::new(cache),
            argument_layout,
            capabilities: capabilities(device),
            shaders: Memo::default(),
            graphics: Memo::default(),
            made: AtomicU64::new(0),
            translated: AtomicU64::new(0),
            disk,
        })
    }

    pub(crate) fn device(&self) -> &Arc<Device> {
        self.cache.device()
    }

    pub(crate) fn cache(&self) -> &Arc<PipelineCache> {
        &self.cache
    }

    pub(crate) fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// How many shaders have been made.
    pub(crate) fn made(&self) -> u64 {
        self.made.load(Ordering::Relaxed)
    }

    /// How many of them were not found on disk.
    pub(crate) fn translated(&self) -> u64 {
        self.translated.load(Ordering::Relaxed)
    }

    pub(crate) fn shader(&self, variant: &Variant) -> Result<Arc<Shader>> {
        self.shaders.get(variant, || {
            let translation = self.translation(variant)?;
            Ok(Shader {
                id: self.made.fetch_add(1, Ordering::Relaxed),
                variant: variant.clone(),
                module: ShaderModule::new(self.device(), &translation.spirv)?,
                may_fault: translation.arguments.may_fault(),
                uses_page_table: translation.arguments.uses_page_table(),
                arguments: translation.arguments.writer(),
                pushed: abi::pushed_dwords(&variant.program.config().stage, self.capabilities.push_dwords),
                translation,
                compute: OnceLock::new(),
                compiling: Mutex::new(()),
            })
        })
    }

    fn translation(&self, variant: &Variant) -> Result<Translation> {
        let file = self.disk.as_ref().map(|disk| (disk, variant.file_name(self.capabilities)));
        if let Some(saved) = file.as_ref().and_then(|(disk, name)| Translation::from_bytes(&disk.load(name)?)) {
            return Ok(saved);
        }
        let _span = tracing::debug_span!("translate").entered();
        self.translated.fetch_add(1, Ordering::Relaxed);
        let translation = variant.program.translate(&variant.wanted().options(self.capabilities))?;
        if let Some((disk, name)) = file {
            disk.store(&name, &translation.to_bytes());
        }
        Ok(translation)
    }

    /// The layout for a compute shader, or for a vertex shader and perhaps a pixel shader.
    fn layout(&self, first: &Shader, pixel: Option<&Shader>) -> Result<PipelineLayout> {
        let shaders = [first].into_iter().chain(pixel);
        let stages = shaders.map(|shader| (&shader.program().config().stage, &shader.translation.images[..]));
        let images = image::set_layout(self.device(), stages)?;
        let sets: Vec<_> = [&self.argument_layout].into_iter().chain(&images).collect();
        // All draws have the same ranges, so that a change of pipeline leaves their argument set bound.
        let push: &[_] = match first.pushed.start {
            0 => &[(ShaderStageFlags::COMPUTE, first.pushed.clone())],
            start => &[(ShaderStageFlags::VERTEX, first.pushed.clone()), (ShaderStageFlags::FRAGMENT, 0..start)],
        };
        Ok(PipelineLayout::new(self.device(), &sets, push.iter().cloned())?)
    }

    /// The pipeline of a shader that runs as compute.
    #[inline]
    pub(crate) fn compute_pipeline<'a>(&self, shader: &'a Shader) -> Result<&'a GuestPipeline> {
        shader.compute.get().map_or_else(|| self.compile_compute(shader), Ok)
    }

    fn compile_compute<'a>(&self, shader: &'a Shader) -> Result<&'a GuestPipeline> {
        let _turn = shader.compiling.lock();
        if let Some(made) = shader.compute.get() {
            return Ok(made);
        }
        let _span = tracing::debug_span!("compile").entered();
        let layout = self.layout(shader, None)?;
        let subgroup_size = shader.translation.subgroup_size;
        let pipeline = Pipeline::compute(&self.cache, &layout, &shader.module, c"main", subgroup_size)?;
        Ok(shader.compute.get_or_init(|| GuestPipeline { pipeline, layout }))
    }

    /// The pipeline of a draw. This hashes all of `state`, so it is no call for every draw.
    pub(crate) fn graphics_pipeline(
        &self,
        vertex: &Shader,
        pixel: Option<&Shader>,
        state: &GraphicsState,
    ) -> Result<Arc<GuestPipeline>> {
        self.graphics.get(&(vertex.id, pixel.map(|pixel| pixel.id), *state), || {
            let _span = tracing::debug_span!("compile").entered();
            let layout = self.layout(vertex, pixel)?;
            let modules = (&vertex.module, pixel.map(|pixel| &pixel.module));
            Ok(GuestPipeline { pipeline: Pipeline::graphics(&self.cache, &layout, modules, state)?, layout })
        })
    }

    /// Writes the driver's cache if it has grown, together with what other processes have saved.
    fn save(&self) {
        let Some(disk) = &self.disk else { return };
        let write = || -> Result<(), Error> {
            let bytes = self.cache.len()?;
            if self.saved_bytes.swap(bytes, Ordering::Relaxed) != bytes {
                let name = pipelines_file(self.device());
                let theirs = disk.load(&name).filter(|saved| saved.len() <= PIPELINE_BYTES).unwrap_or_default();
                let mut all = PipelineCache::new(self.device(), &theirs)?;
                all.merge(&self.cache)?;
                disk.store(&name, &all.save()?);
            }
            Ok(())
        };
        if let Err(error) = write() {
            tracing::warn!(%error, "the driver's pipelines could not be saved");
        }
        if self.translated() > 0 {
            disk.trim(DISK_BYTES);
        }
    }
}

impl Drop for Compiler {
    fn drop(&mut self) {
        self.save();
    }
}
