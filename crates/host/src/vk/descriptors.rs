//! Descriptor sets: the argument ring's, and pushed ones.

use std::hash::Hash;
use std::sync::Arc;

use ash::vk;
use smallvec::SmallVec;
use xxhash_rust::xxh3::Xxh3Default;

use super::{Buffer, Commands, Device, Owned, PipelineLayout, Result, Slice};

/// The layout of one descriptor set, and a hash of its definition.
#[derive(Clone)]
pub(crate) struct SetLayout(pub(super) Arc<Owned<vk::DescriptorSetLayout>>, pub(super) u128);

impl SetLayout {
    /// A set that is pushed, with one descriptor at each `(binding, type)`.
    pub(crate) fn pushed(device: &Arc<Device>, bindings: &[(u32, vk::DescriptorType)]) -> Result<Self> {
        let limit = device.properties().max_push_descriptors;
        if bindings.len() > limit as usize {
            return Err(crate::Error::Unsupported(format!(
                "using {} descriptors at once, on a host that takes {limit},",
                bindings.len()
            )));
        }
        Self::new(device, vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR, bindings)
    }

    /// The layout of an [`ArgumentSet`]. A driver may rebind a window for each stage that sees it.
    pub(crate) fn arguments(device: &Arc<Device>) -> Result<Self> {
        use vk::ShaderStageFlags as Stages;
        let bindings = [(0, Stages::VERTEX | Stages::COMPUTE), (1, Stages::FRAGMENT)];
        let bindings = bindings.map(|(binding, stages)| (binding, ArgumentSet::TYPE, stages));
        Self::for_stages(device, vk::DescriptorSetLayoutCreateFlags::empty(), bindings)
    }

    /// A set that all stages see.
    pub(super) fn new(
        device: &Arc<Device>,
        flags: vk::DescriptorSetLayoutCreateFlags,
        bindings: &[(u32, vk::DescriptorType)],
    ) -> Result<Self> {
        Self::for_stages(
            device,
            flags,
            bindings.iter().map(|&(binding, kind)| (binding, kind, super::pipeline::STAGES)),
        )
    }

    pub(super) fn for_stages(
        device: &Arc<Device>,
        flags: vk::DescriptorSetLayoutCreateFlags,
        bindings: impl IntoIterator<Item = (u32, vk::DescriptorType, vk::ShaderStageFlags)>,
    ) -> Result<Self> {
        let mut definition = Xxh3Default::new();
        flags.hash(&mut definition);
        let bindings: Vec<_> = bindings
            .into_iter()
            .map(|(binding, kind, stages)| {
                (binding, kind, stages).hash(&mut definition);
                vk::DescriptorSetLayoutBinding::default()
                    .binding(binding)
                    .descriptor_type(kind)
                    .descriptor_count(1)
                    .stage_flags(device.with_mesh_stage(stages))
            })
            .collect();
        let info = vk::DescriptorSetLayoutCreateInfo::default().flags(flags).bindings(&bindings);
        // SAFETY: the bindings are distinct and within the device's limits.
        let raw = unsafe { device.raw.create_descriptor_set_layout(&info, None) }?;
        Ok(Self(Arc::new(Owned::new(device, raw)), definition.digest128()))
    }
}

/// Set 0 of every guest pipeline: two uniform windows that slide over one buffer.
pub(crate) struct ArgumentSet {
    raw: vk::DescriptorSet,
    _pool: Owned<vk::DescriptorPool>,
}

impl ArgumentSet {
    const TYPE: vk::DescriptorType = vk::DescriptorType::UNIFORM_BUFFER_DYNAMIC;

    /// The largest window: the largest uniform block that every Vulkan device takes.
    pub(crate) const WINDOW: u64 = 16 << 10;

    pub(crate) fn new(layout: &SetLayout, buffer: &Buffer, window: u64) -> Result<Self> {
        let device = layout.0.device();
        let sizes = [vk::DescriptorPoolSize { ty: Self::TYPE, descriptor_count: 2 }];
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
        // SAFETY: the description is complete.
        let pool = Owned::new(device, unsafe { device.raw.create_descriptor_pool(&info, None) }?);
        let layouts = [layout.0.raw()];
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool.raw()).set_layouts(&layouts);
        // SAFETY: the pool is new, and has room for the set.
        let raw = unsafe { device.raw.allocate_descriptor_sets(&info) }?[0];
        let window = [buffer.whole().part(0, window).descriptor()];
        let writes = [0, 1].map(|binding| {
            vk::WriteDescriptorSet::default()
                .dst_set(raw)
                .dst_binding(binding)
                .descriptor_type(Self::TYPE)
                .buffer_info(&window)
        });
        // SAFETY: nothing uses the set yet, and the window is within the buffer.
        unsafe { device.raw.update_descriptor_sets(&writes, &[]) };
        Ok(Self { raw, _pool: pool })
    }
}

/// One resource for a pushed set.
#[derive(Clone, Copy)]
pub(crate) struct Descriptor {
    pub(super) kind: vk::DescriptorType,
    buffer: vk::DescriptorBufferInfo,
    pub(super) image: vk::DescriptorImageInfo,
}

impl Descriptor {
    /// The slice must be [`bindable`](Slice::bindable), not empty, and within the device's
    /// `max_storage_buffer_range`.
    pub(crate) fn storage(slice: Slice) -> Self {
        let kind = vk::DescriptorType::STORAGE_BUFFER;
        Self { kind, buffer: slice.descriptor(), image: Default::default() }
    }

    /// An image view, a sampler or both, as `kind` says.
    pub(super) fn image(kind: vk::DescriptorType, image: vk::DescriptorImageInfo) -> Self {
        Self { kind, buffer: Default::default(), image }
    }
}

impl Commands<'_> {
    /// Binds set 0, with its two windows at `offsets`.
    pub(crate) fn bind_arguments(
        &self,
        point: vk::PipelineBindPoint,
        layout: &PipelineLayout,
        set: &ArgumentSet,
        offsets: [u32; 2],
    ) {
        if point == vk::PipelineBindPoint::GRAPHICS
            && self.state.draw_arguments.replace((set.raw, offsets)) == (set.raw, offsets)
        {
            return;
        }
        // SAFETY: guest layouts start with the argument set, and the ring leaves a whole window
        // after every offset that it gives out.
        unsafe {
            self.api().cmd_bind_descriptor_sets(self.raw, point, layout.raw(), 0, &[set.raw], &offsets);
        }
    }

    /// Pushes `(binding, descriptor)` pairs as the set numbered `set`.
    pub(crate) fn push_descriptors(
        &self,
        point: vk::PipelineBindPoint,
        layout: &PipelineLayout,
        set: u32,
        descriptors: &[(u32, Descriptor)],
    ) {
        if descriptors.is_empty() {
            return;
        }
        let writes: SmallVec<[_; 16]> = descriptors
            .iter()
            .map(|(binding, descriptor)| {
                let write = vk::WriteDescriptorSet::default().dst_binding(*binding).descriptor_type(descriptor.kind);
                if descriptor.kind == vk::DescriptorType::STORAGE_BUFFER {
                    write.buffer_info(std::slice::from_ref(&descriptor.buffer))
                } else {
                    write.image_info(std::slice::from_ref(&descriptor.image))
                }
            })
            .collect();
        // SAFETY: the set is the layout's pushed one, and the resources outlive the submission.
        unsafe {
            self.device.push_descriptor.cmd_push_descriptor_set(self.raw, point, layout.raw(), set, &writes);
        }
    }
}
