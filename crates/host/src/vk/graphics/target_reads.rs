//! Pixel shaders that read their own colour targets, on a device that has no logic operations.

use std::ops::Range;
use std::sync::Arc;

use ash::vk;

use super::super::{Capability, Commands, Device, Owned, PipelineLayout, Result, SetLayout};

/// The descriptor set that holds each colour target as an input attachment, at the binding of its slot.
pub(crate) const TARGET_SET: u32 = 3;

const KIND: vk::DescriptorType = vk::DescriptorType::INPUT_ATTACHMENT;

/// What a pipeline needs to have that set bound.
pub(crate) struct TargetReader {
    set: SetLayout,
    /// Whoever has the pipeline keeps it alive.
    layout: vk::PipelineLayout,
}

impl TargetReader {
    pub(crate) fn of(layout: &PipelineLayout) -> Option<Self> {
        layout.sets.get(TARGET_SET as usize).map(|set| Self { set: set.clone(), layout: layout.raw() })
    }
}

/// The usage of an image or a view, with what such reads add to it.
pub(crate) fn usage_for_target_reads(device: &Device, usage: vk::ImageUsageFlags) -> vk::ImageUsageFlags {
    let may_be_read = usage.contains(vk::ImageUsageFlags::COLOR_ATTACHMENT) && !device.has(Capability::LogicOps);
    if may_be_read { usage | vk::ImageUsageFlags::INPUT_ATTACHMENT } else { usage }
}

impl SetLayout {
    /// An empty layout for each `unused` set, and then that of the [`TARGET_SET`].
    pub(crate) fn up_to_targets(device: &Arc<Device>, unused: Range<u32>) -> Result<Vec<Self>> {
        let flags = vk::DescriptorSetLayoutCreateFlags::empty();
        let mut layouts = vec![Self::new(device, flags, &[])?; unused.len()];
        layouts.push(Self::for_stages(device, flags, (0..8).map(|slot| (slot, KIND, vk::ShaderStageFlags::FRAGMENT)))?);
        Ok(layouts)
    }
}

impl Commands<'_> {
    /// Binds the open pass's targets for a pipeline that reads them.
    #[cold]
    pub(crate) fn bind_targets(&self, reader: &TargetReader) -> Result<()> {
        let device = reader.set.0.device();
        let sizes = [vk::DescriptorPoolSize { ty: KIND, descriptor_count: 8 }];
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
        // SAFETY: the description is complete. Once dropped, the pool lasts until this submission has finished.
        let pool = Owned::new(device, unsafe { device.raw.create_descriptor_pool(&info, None) }?);
        let layouts = [reader.set.0.raw()];
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool.raw()).set_layouts(&layouts);
        // SAFETY: the pool is new, and has room for the set.
        let set = unsafe { device.raw.allocate_descriptor_sets(&info) }?[0];
        for (slot, view) in (0..).zip(self.state.targets.get()) {
            let Some(view) = view else { continue };
            let image = [vk::DescriptorImageInfo::default().image_view(view.0).image_layout(vk::ImageLayout::GENERAL)];
            let write = vk::WriteDescriptorSet::default().dst_set(set).dst_binding(slot).descriptor_type(KIND);
            // SAFETY: nothing uses the set yet, and the view is the pass's, with that usage.
            unsafe { device.raw.update_descriptor_sets(&[write.image_info(&image)], &[]) };
        }
        let point = vk::PipelineBindPoint::GRAPHICS;
        // SAFETY: the pipeline's layout has this set.
        unsafe { self.api().cmd_bind_descriptor_sets(self.raw, point, reader.layout, TARGET_SET, &[set], &[]) };
        Ok(())
    }

    /// Lets the next draw see what those before it wrote, if it reads its targets.
    #[inline]
    pub(super) fn order_target_reads(&self) {
        if !self.state.reads_targets.get() {
            return;
        }
        let memory = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::COLOR_ATTACHMENT_WRITE)
            .dst_access_mask(vk::AccessFlags::INPUT_ATTACHMENT_READ);
        let (written, read) =
            (vk::PipelineStageFlags::COLOR_ATTACHMENT_OUTPUT, vk::PipelineStageFlags::FRAGMENT_SHADER);
        let local = vk::DependencyFlags::BY_REGION;
        // SAFETY: the device has local reads, which allow this barrier within a pass.
        unsafe { self.api().cmd_pipeline_barrier(self.raw, written, read, local, &[memory], &[], &[]) }
    }
}
