//! The descriptor set that holds an operation's images and samplers.

use std::sync::Arc;

use ash::vk;
use smallvec::SmallVec;

use super::super::{Commands, Descriptor, Device, Owned, PipelineLayout, Result, SetLayout};
use super::{LAYOUT, ViewHandle};
use crate::Error;

/// Names a sampler, as a [`ViewHandle`] does a view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SamplerHandle(pub(super) vk::Sampler);

/// One binding's contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SetEntry {
    Sampled(ViewHandle),
    Storage(ViewHandle),
    Sampler(SamplerHandle),
}

impl SetEntry {
    pub(crate) fn kind(self) -> vk::DescriptorType {
        match self {
            Self::Sampled(_) => vk::DescriptorType::SAMPLED_IMAGE,
            Self::Storage(_) => vk::DescriptorType::STORAGE_IMAGE,
            Self::Sampler(_) => vk::DescriptorType::SAMPLER,
        }
    }

    pub(super) fn info(self) -> vk::DescriptorImageInfo {
        let info = vk::DescriptorImageInfo::default();
        match self {
            Self::Sampled(view) | Self::Storage(view) => info.image_view(view.0).image_layout(LAYOUT),
            Self::Sampler(sampler) => info.sampler(sampler.0),
        }
    }

    pub(crate) fn descriptor(self) -> Descriptor {
        Descriptor::image(self.kind(), self.info())
    }
}

/// The layout of a set that is pushed if it is small enough, and otherwise an [`ImageSet`].
pub(crate) struct ImageSetLayout {
    pub layout: SetLayout,
    sizes: SmallVec<[vk::DescriptorPoolSize; 3]>,
}

impl ImageSetLayout {
    pub(crate) fn is_pushed(device: &Device, bindings: usize) -> bool {
        bindings <= device.properties().max_push_descriptors as usize
    }

    pub(crate) fn new(device: &Arc<Device>, bindings: &[(u32, vk::DescriptorType)]) -> Result<Self> {
        let limits = device.limits();
        let kinds = [
            (vk::DescriptorType::SAMPLED_IMAGE, limits.max_per_stage_descriptor_sampled_images, "sampled images"),
            (vk::DescriptorType::STORAGE_IMAGE, limits.max_per_stage_descriptor_storage_images, "storage images"),
            (vk::DescriptorType::SAMPLER, limits.max_per_stage_descriptor_samplers, "samplers"),
        ];
        let mut sizes = SmallVec::new();
        for (ty, limit, name) in kinds {
            let descriptor_count = bindings.iter().filter(|binding| binding.1 == ty).count() as u32;
            if descriptor_count > limit {
                return Err(Error::Unsupported(format!(
                    "using {descriptor_count} {name} at once, on a host that takes {limit},"
                )));
            }
            sizes.extend((descriptor_count > 0).then_some(vk::DescriptorPoolSize { ty, descriptor_count }));
        }
        let layout = match Self::is_pushed(device, bindings.len()) {
            true => SetLayout::pushed(device, bindings),
            false => SetLayout::new(device, vk::DescriptorSetLayoutCreateFlags::empty(), bindings),
        };
        Ok(Self { layout: layout?, sizes })
    }
}

/// A set that is too large to push. It must not be bound once one of its entries has been dropped.
pub(crate) struct ImageSet {
    raw: vk::DescriptorSet,
    _pool: Owned<vk::DescriptorPool>,
    _layout: SetLayout,
}

impl ImageSet {
    pub(crate) fn new(device: &Arc<Device>, entries: &[(u32, SetEntry)]) -> Result<Self> {
        let kinds: Vec<_> = entries.iter().map(|&(binding, entry)| (binding, entry.kind())).collect();
        let layout = ImageSetLayout::new(device, &kinds)?;
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&layout.sizes);
        // SAFETY: the description is complete.
        let pool = Owned::new(device, unsafe { device.raw.create_descriptor_pool(&info, None) }?);
        let layouts = [layout.layout.0.raw()];
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool.raw()).set_layouts(&layouts);
        // SAFETY: the pool is new, and has room for the set.
        let raw = unsafe { device.raw.allocate_descriptor_sets(&info) }?[0];
        let infos: Vec<_> = entries.iter().map(|(_, entry)| [entry.info()]).collect();
        let writes = entries.iter().zip(&infos).map(|(&(binding, entry), info)| {
            vk::WriteDescriptorSet::default()
                .dst_set(raw)
                .dst_binding(binding)
                .descriptor_type(entry.kind())
                .image_info(info)
        });
        // SAFETY: nothing uses the set yet, and the entries are alive and suit their bindings.
        unsafe { device.raw.update_descriptor_sets(&writes.collect::<Vec<_>>(), &[]) };
        Ok(Self { raw, _pool: pool, _layout: layout.layout })
    }
}

impl Commands<'_> {
    /// Binds `set` as the set numbered `number` of `layout`.
    pub(crate) fn bind_image_set(
        &self,
        point: vk::PipelineBindPoint,
        layout: &PipelineLayout,
        number: u32,
        set: &ImageSet,
    ) {
        // SAFETY: the layout has such a set, and its entries outlive the submission.
        unsafe { self.api().cmd_bind_descriptor_sets(self.raw, point, layout.raw(), number, &[set.raw], &[]) }
    }
}
