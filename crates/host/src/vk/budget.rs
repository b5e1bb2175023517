//! How much of a device's memory is there for one backend.

use ash::{ext, vk};

use super::device::Device;

impl Device {
    /// The bytes of the largest heap on the device that this backend can have, with those that it has already.
    pub(crate) fn memory_budget(&self) -> u64 {
        let is_told = self.features().has_extension(ext::memory_budget::NAME);
        let mut told = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
        let mut all = vk::PhysicalDeviceMemoryProperties2::default();
        if is_told {
            all = all.push_next(&mut told);
        }
        // SAFETY: the adapter is the instance's, and knows the structures in the chain.
        unsafe { self.raw_instance().get_physical_device_memory_properties2(self.raw_adapter(), &mut all) };
        let memory = all.memory_properties;
        let heaps = memory.memory_heaps_as_slice().iter().enumerate();
        let local = heaps.filter(|(_, heap)| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
        let Some((index, heap)) = local.max_by_key(|(_, heap)| heap.size) else { return 0 };
        if is_told {
            let others = told.heap_usage[index].saturating_sub(self.allocated_bytes());
            told.heap_budget[index].saturating_sub(others)
        } else if self.properties().core.device_type == vk::PhysicalDeviceType::CPU {
            // Such a driver never refuses memory, and may state a smaller heap than it can serve.
            heap.size.max(5 << 30)
        } else {
            heap.size
        }
    }
}
