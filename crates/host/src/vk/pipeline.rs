//! Pipeline layouts, pipelines and the driver's cache of them.

use std::ffi::CStr;
use std::hash::Hash;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ash::vk;

use super::graphics::TargetReader;
use super::{Capability, Commands, Device, Owned, Result, SetLayout, ShaderModule};

/// The stages that Doorbell uses. Pushed descriptors are visible to all of them.
pub(super) const STAGES: vk::ShaderStageFlags = vk::ShaderStageFlags::from_raw(
    vk::ShaderStageFlags::VERTEX.as_raw()
        | vk::ShaderStageFlags::FRAGMENT.as_raw()
        | vk::ShaderStageFlags::COMPUTE.as_raw(),
);

/// Descriptor sets and push constants.
pub(crate) struct PipelineLayout {
    raw: Owned<vk::PipelineLayout>,
    /// Pushing descriptors reads their set's layout.
    pub(super) sets: Vec<SetLayout>,
    /// They do not overlap.
    push: Vec<vk::PushConstantRange>,
}

impl PipelineLayout {
    /// `push` gives each stage its own dwords of push constants.
    pub(crate) fn new(
        device: &Arc<Device>,
        sets: &[&SetLayout],
        push: impl IntoIterator<Item = (vk::ShaderStageFlags, Range<u32>)>,
    ) -> Result<Self> {
        let handles: Vec<_> = sets.iter().map(|set| set.0.raw()).collect();
        let range = |(stages, dwords): (_, Range<u32>)| vk::PushConstantRange {
            stage_flags: device.with_mesh_stage(stages),
            offset: 4 * dwords.start,
            size: 4 * dwords.len() as u32,
        };
        let push: Vec<_> = push.into_iter().map(range).collect();
        assert!(push.iter().all(|range| range.offset + range.size <= device.limits().max_push_constants_size));
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&handles).push_constant_ranges(&push);
        // SAFETY: the set layouts are alive, and the ranges are within the device's limit.
        let raw = Owned::new(device, unsafe { device.raw.create_pipeline_layout(&info, None) }?);
        Ok(Self { raw, sets: sets.iter().copied().cloned().collect(), push })
    }

    /// One set, and for all stages as many push constants as every Vulkan device takes.
    pub(crate) fn for_kernel(device: &Arc<Device>, set: &SetLayout) -> Result<Self> {
        Self::new(device, &[set], [(STAGES, 0..32)])
    }

    /// Two layouts with the same signature are, in Vulkan's words, identically defined.
    pub(crate) fn signature(&self) -> impl Hash {
        let push = self.push.iter().map(|range| (range.stage_flags, range.offset, range.size));
        (Vec::from_iter(self.sets.iter().map(|set| set.1)), Vec::from_iter(push))
    }

    pub(super) fn raw(&self) -> vk::PipelineLayout {
        self.raw.raw()
    }
}

/// The driver's cache of compiled pipelines. Any thread may use it.
pub(crate) struct PipelineCache(Owned<vk::PipelineCache>);

impl PipelineCache {
    /// `saved` is empty, or exactly what [`save`](Self::save) gave on some device.
    pub(crate) fn new(device: &Arc<Device>, saved: &[u8]) -> Result<Self> {
        let info = vk::PipelineCacheCreateInfo::default().initial_data(saved);
        // SAFETY: the data is a driver's own, and a driver ignores that of another.
        Ok(Self(Owned::new(device, unsafe { device.raw.create_pipeline_cache(&info, None) }?)))
    }

    /// How many bytes [`save`](Self::save) would give.
    pub(crate) fn len(&self) -> Result<usize> {
        let (api, mut len) = (&self.device().raw, 0);
        // SAFETY: the cache is the device's, and with no room given the call only writes the size.
        unsafe { (api.fp_v1_0().get_pipeline_cache_data)(api.handle(), self.raw(), &mut len, std::ptr::null_mut()) }
            .result()?;
        Ok(len)
    }

    pub(crate) fn merge(&mut self, other: &Self) -> Result<()> {
        // SAFETY: both are the device's, and `&mut self` keeps other threads off the destination.
        Ok(unsafe { self.device().raw.merge_pipeline_caches(self.raw(), &[other.raw()]) }?)
    }

    pub(crate) fn save(&self) -> Result<Vec<u8>> {
        // SAFETY: the cache is the device's.
        Ok(unsafe { self.device().raw.get_pipeline_cache_data(self.raw()) }?)
    }

    pub(crate) fn device(&self) -> &Arc<Device> {
        self.0.device()
    }

    pub(super) fn raw(&self) -> vk::PipelineCache {
        self.0.raw()
    }
}

/// A compute or graphics pipeline.
pub(crate) struct Pipeline {
    pub(super) raw: Owned<vk::Pipeline>,
    /// What is bound in its place, once there is one.
    optimised: OnceLock<Owned<vk::Pipeline>>,
    /// For a graphics pipeline, whether it discards primitives before rasterising. That is set as it is bound:
    /// compiled in, it would make the pipeline's depth and stencil state static.
    discards: Option<bool>,
    target_reader: Option<TargetReader>,
}

impl Pipeline {
    pub(super) fn new(raw: Owned<vk::Pipeline>, layout: &PipelineLayout, discards: Option<bool>) -> Self {
        Self { raw, optimised: OnceLock::new(), discards, target_reader: TargetReader::of(layout) }
    }

    /// What a debugger calls it.
    pub(crate) fn set_name(&self, name: impl FnOnce() -> String) {
        self.raw.set_name(name);
    }

    /// Has later binds use `optimised`, which must have the same shaders, layout and state.
    pub(crate) fn replace_with(&self, optimised: Self) {
        self.optimised.get_or_init(|| optimised.raw);
    }

    /// With `subgroup_size`, the shader runs in full subgroups of that size. That must be the
    /// default size, unless the device has [`Capability::SubgroupSizes`].
    pub(crate) fn compute(
        cache: &PipelineCache,
        layout: &PipelineLayout,
        module: &ShaderModule,
        entry: &CStr,
        subgroup_size: Option<u32>,
    ) -> Result<Self> {
        let device = cache.device();
        let mut stage = module.stage(vk::ShaderStageFlags::COMPUTE, entry);
        let mut required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        if let Some(size) = subgroup_size {
            stage = stage.flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
            if device.has(Capability::SubgroupSizes) {
                required.required_subgroup_size = size;
                stage = stage.push_next(&mut required);
            }
        }
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout.raw());
        // SAFETY: the module has this entry point, and the layout has what it uses.
        let made = unsafe { device.raw.create_compute_pipelines(cache.raw(), &[info], None) };
        let raw = Owned::new(device, made.map_err(|(_, error)| error)?[0]);
        Ok(Self::new(raw, layout, None))
    }
}

impl Commands<'_> {
    /// Binds a pipeline, unless it was the last one bound.
    pub(crate) fn bind_pipeline(&self, pipeline: &Pipeline) {
        let raw = pipeline.optimised.get().unwrap_or(&pipeline.raw).raw();
        if self.state.pipeline.replace(raw) == raw {
            return;
        }
        let point =
            if pipeline.discards.is_some() { vk::PipelineBindPoint::GRAPHICS } else { vk::PipelineBindPoint::COMPUTE };
        // SAFETY: the pipeline outlives the submission.
        unsafe { self.api().cmd_bind_pipeline(self.raw, point, raw) }
        self.state.reads_targets.set(pipeline.target_reader.is_some());
        if let Some(reader) = &pipeline.target_reader
            && let Err(error) = self.bind_targets(reader)
        {
            self.state.failure.get_or_init(|| error);
        }
        if let Some(discards) = pipeline.discards
            && self.state.discards.replace(Some(discards)) != Some(discards)
        {
            // SAFETY: the command is core, and the state is dynamic in every graphics pipeline.
            unsafe { self.api().cmd_set_rasterizer_discard_enable(self.raw, discards) }
        }
    }

    /// Sets push constants from dword `first` on. `bytes` is a whole number of dwords, all of one stage's.
    #[inline]
    pub(crate) fn push_constants(&self, layout: &PipelineLayout, first: u32, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        let (start, end) = (4 * first, 4 * first + bytes.len() as u32);
        let holds = |range: &&vk::PushConstantRange| range.offset <= start && end <= range.offset + range.size;
        let stages = layout.push.iter().find(holds).expect("the layout has these push constants").stage_flags;
        // SAFETY: one range of the layout holds the bytes, and is for these stages.
        unsafe { self.api().cmd_push_constants(self.raw, layout.raw(), stages, start, bytes) }
    }
}
