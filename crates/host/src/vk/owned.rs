//! Ownership of Vulkan objects and memory, with destruction deferred until the GPU is done.

use std::collections::VecDeque;
use std::sync::Arc;

use ash::vk;
use gpu_allocator::MemoryLocation;
use gpu_allocator::vulkan::{Allocation, AllocationCreateDesc, AllocationScheme};
use parking_lot::Mutex;

use super::{Device, Result, Serial};

macro_rules! objects {
    ($($handle:ident => $destroy:ident,)*) => {
        /// Something that waits to be destroyed.
        pub(crate) enum Garbage {
            $($handle(vk::$handle),)*
            Memory(Allocation),
        }

        $(impl From<vk::$handle> for Garbage {
            fn from(handle: vk::$handle) -> Self {
                Self::$handle(handle)
            }
        })*

        impl Garbage {
            /// # Safety
            /// The object must be the device's, and no unfinished work may use it.
            unsafe fn destroy(self, device: &Device) {
                match self {
                    // SAFETY: the caller's promise.
                    $(Self::$handle(handle) => unsafe { device.raw.$destroy(handle, None) },)*
                    Self::Memory(allocation) => {
                        if let Err(error) = device.allocator.lock().free(allocation) {
                            tracing::error!(%error, "device memory could not be freed");
                        }
                    }
                }
            }
        }
    };
}

objects! {
    Buffer => destroy_buffer,
    CommandPool => destroy_command_pool,
    DescriptorPool => destroy_descriptor_pool,
    DescriptorSetLayout => destroy_descriptor_set_layout,
    Image => destroy_image,
    ImageView => destroy_image_view,
    Pipeline => destroy_pipeline,
    PipelineCache => destroy_pipeline_cache,
    PipelineLayout => destroy_pipeline_layout,
    QueryPool => destroy_query_pool,
    Sampler => destroy_sampler,
    Semaphore => destroy_semaphore,
    ShaderModule => destroy_shader_module,
}

/// Dropped objects, oldest first, each with the last submission that can use it.
#[derive(Default)]
pub(super) struct Graveyard(Mutex<VecDeque<(Serial, Garbage)>>);

impl Device {
    fn bury(&self, garbage: Garbage) {
        self.graveyard.0.lock().push_back((self.recording(), garbage));
    }

    /// Destroys what was dropped while `finished` or an earlier submission was being recorded.
    pub(super) fn destroy_dropped(&self, finished: Serial) {
        let next = || self.graveyard.0.lock().pop_front_if(|(last_use, _)| *last_use <= finished);
        while let Some((_, garbage)) = next() {
            // SAFETY: its owner is gone, and the last submission that could name it has finished.
            unsafe { garbage.destroy(self) };
        }
    }
}

/// A Vulkan object that is destroyed once it is dropped and the GPU has finished with it.
pub(crate) struct Owned<H: Copy + Into<Garbage>> {
    handle: H,
    device: Arc<Device>,
}

impl<H: Copy + Into<Garbage>> Owned<H> {
    /// Takes over `handle`, which `device` has just made.
    pub(super) fn new(device: &Arc<Device>, handle: H) -> Self {
        Self { handle, device: device.clone() }
    }

    pub(super) fn raw(&self) -> H {
        self.handle
    }

    pub(super) fn device(&self) -> &Arc<Device> {
        &self.device
    }
}

impl<H: Copy + Into<Garbage>> Drop for Owned<H> {
    fn drop(&mut self) {
        self.device.bury(self.handle.into());
    }
}

/// Memory for one buffer or image, freed like an [`Owned`] object.
pub(crate) struct DeviceMemory {
    pub(super) allocation: Allocation,
    device: Arc<Device>,
}

impl DeviceMemory {
    /// `linear` is true for a buffer, and false for an image with optimal tiling.
    pub(super) fn new(
        device: &Arc<Device>,
        requirements: vk::MemoryRequirements,
        location: MemoryLocation,
        linear: bool,
    ) -> Result<Self> {
        if requirements.size > device.properties().v11.max_memory_allocation_size {
            return Err(crate::Error::OutOfMemory);
        }
        let allocation = device.allocator.lock().allocate(&AllocationCreateDesc {
            name: "",
            requirements,
            location,
            linear,
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        })?;
        Ok(Self { allocation, device: device.clone() })
    }

    /// The memory object and offset to bind a resource to.
    pub(super) fn binding(&self) -> (vk::DeviceMemory, u64) {
        // SAFETY: callers only bind the memory; the allocator alone frees and maps it.
        (unsafe { self.allocation.memory() }, self.allocation.offset())
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        self.device.bury(Garbage::Memory(std::mem::take(&mut self.allocation)));
    }
}
