//! The descriptor set that is the bindless heap.

use std::collections::VecDeque;
use std::sync::Arc;

use ash::vk;
use shader_translate::ir::image::{HEAP_IMAGES, HEAP_SAMPLERS, HEAP_SET};

use super::set::SetEntry;
use crate::vk::{Commands, Device, Owned, PipelineLayout, Result, Serial, SetLayout};

const TYPES: [vk::DescriptorType; 2] = [vk::DescriptorType::SAMPLED_IMAGE, vk::DescriptorType::SAMPLER];

impl Device {
    /// How many images and samplers the heap has room for. The rest of the device's limits is left to bound ones.
    pub(crate) fn heap_room(&self) -> [u32; 2] {
        let v12 = &self.properties().v12;
        let images = (v12.max_per_stage_descriptor_update_after_bind_sampled_images)
            .min(v12.max_descriptor_set_update_after_bind_sampled_images)
            .min(v12.max_per_stage_update_after_bind_resources);
        let samplers = (v12.max_per_stage_descriptor_update_after_bind_samplers)
            .min(v12.max_descriptor_set_update_after_bind_samplers)
            .min(self.limits().max_sampler_allocation_count);
        [(images / 2).min(1 << 18), (samplers / 2).min(1 << 11)]
    }
}

impl SetLayout {
    /// Stands for a set that a pipeline skips.
    pub(crate) fn empty(device: &Arc<Device>) -> Result<Self> {
        Self::new(device, vk::DescriptorSetLayoutCreateFlags::empty(), &[])
    }

    /// The layout of a [`HeapSet`]. The device must have descriptor indexing.
    pub(crate) fn heap(device: &Arc<Device>) -> Result<Self> {
        use vk::DescriptorBindingFlags as Flags;
        let bindings = [HEAP_IMAGES, HEAP_SAMPLERS].map(|binding| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(binding)
                .descriptor_type(TYPES[binding as usize])
                .descriptor_count(device.heap_room()[binding as usize])
                .stage_flags(vk::ShaderStageFlags::ALL)
        });
        let flags = [Flags::PARTIALLY_BOUND | Flags::UPDATE_AFTER_BIND | Flags::UPDATE_UNUSED_WHILE_PENDING; 2];
        let mut flags = vk::DescriptorSetLayoutBindingFlagsCreateInfo::default().binding_flags(&flags);
        let info = vk::DescriptorSetLayoutCreateInfo::default()
            .flags(vk::DescriptorSetLayoutCreateFlags::UPDATE_AFTER_BIND_POOL)
            .bindings(&bindings)
            .push_next(&mut flags);
        // SAFETY: the device has the features that the flags need, and the counts are within its limits.
        let raw = unsafe { device.raw.create_descriptor_set_layout(&info, None) }?;
        Ok(Self(Arc::new(Owned::new(device, raw)), xxhash_rust::xxh3::xxh3_128(b"heap")))
    }
}

/// The places of one of the heap's arrays.
#[derive(Default)]
struct Places {
    used: u32,
    /// Those that were given up, oldest first, each with the last submission that may read it.
    freed: VecDeque<(Serial, u32)>,
}

/// A descriptor's place in the heap.
#[derive(Debug)]
pub(crate) struct HeapPlace {
    pub index: u32,
    binding: u32,
}

/// Names a [`HeapSet`], for binding it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct HeapHandle(vk::DescriptorSet);

/// Images and samplers that shaders index. A place is written only while no unfinished work can read it.
pub(crate) struct HeapSet {
    raw: vk::DescriptorSet,
    places: [Places; 2],
    pool: Owned<vk::DescriptorPool>,
    _layout: SetLayout,
}

impl HeapSet {
    pub(crate) fn new(device: &Arc<Device>) -> Result<Self> {
        let (layout, room) = (SetLayout::heap(device)?, device.heap_room());
        let sizes =
            [0, 1].map(|binding| vk::DescriptorPoolSize { ty: TYPES[binding], descriptor_count: room[binding] });
        let info = vk::DescriptorPoolCreateInfo::default()
            .flags(vk::DescriptorPoolCreateFlags::UPDATE_AFTER_BIND)
            .max_sets(1)
            .pool_sizes(&sizes);
        // SAFETY: the description is complete.
        let pool = Owned::new(device, unsafe { device.raw.create_descriptor_pool(&info, None) }?);
        let layouts = [layout.0.raw()];
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool.raw()).set_layouts(&layouts);
        // SAFETY: the pool is new, and has room for the set.
        let raw = unsafe { device.raw.allocate_descriptor_sets(&info) }?[0];
        Ok(Self { raw, places: Default::default(), pool, _layout: layout })
    }

    pub(crate) fn handle(&self) -> HeapHandle {
        HeapHandle(self.raw)
    }

    /// Puts a sampled image or a sampler in a free place, if there is one.
    pub(crate) fn insert(&mut self, entry: SetEntry) -> Option<HeapPlace> {
        let device = self.pool.device();
        let binding = if matches!(entry, SetEntry::Sampler(_)) { HEAP_SAMPLERS } else { HEAP_IMAGES };
        let places = &mut self.places[binding as usize];
        let index = match places.freed.pop_front_if(|(last_use, _)| *last_use <= device.finished()) {
            Some((_, index)) => index,
            None if places.used == device.heap_room()[binding as usize] => return None,
            None => {
                places.used += 1;
                places.used - 1
            }
        };
        let info = [entry.info()];
        let write = vk::WriteDescriptorSet::default()
            .dst_set(self.raw)
            .dst_binding(binding)
            .dst_array_element(index)
            .descriptor_type(entry.kind())
            .image_info(&info);
        // SAFETY: the binding may be updated while it is bound, and no unfinished work reads this place.
        unsafe { device.raw.update_descriptor_sets(&[write], &[]) };
        Some(HeapPlace { index, binding })
    }

    /// Gives a place up. Work that is recorded later must not read it.
    pub(crate) fn remove(&mut self, place: HeapPlace) {
        self.places[place.binding as usize].freed.push_back((self.pool.device().recording(), place.index));
    }
}

impl Commands<'_> {
    pub(crate) fn bind_heap(&self, point: vk::PipelineBindPoint, layout: &PipelineLayout, heap: HeapHandle) {
        // SAFETY: the layout has the heap's set, which outlives the submission.
        unsafe { self.api().cmd_bind_descriptor_sets(self.raw, point, layout.raw(), HEAP_SET, &[heap.0], &[]) }
    }
}
