//! An open device, and one backend's use of it.

use std::sync::Arc;

use ash::vk::{self, Handle};
use gpu_allocator::AllocationSizes;
use gpu_allocator::vulkan::{Allocator, AllocatorCreateDesc};
use parking_lot::Mutex;

use super::Result;
use super::adapter::{self, AdapterInfo};
use super::capabilities::Capabilities;
use super::features::{Features, Properties};
use super::lease::Lease;
use super::owned::Graveyard;
use super::pictures::Pictures;
use super::queue::Queue;
use super::quirks::HostQuirks;
use super::report::AdapterReport;
use super::timeline::Timeline;

/// A host GPU, opened with the features that guest work needs.
///
/// Clones share the device. A frontend may use it for its own work too, through wgpu or Vulkan,
/// and any number of backends may run on it.
#[derive(Clone)]
pub struct HostDevice {
    instance: wgpu::Instance,
    opened: Arc<Lease>,
    capabilities: Capabilities,
}

/// The Vulkan handles of a [`HostDevice`], valid while a clone of it lives.
///
/// Doorbell submits to the queue from its own threads, and Vulkan allows only one thread at a time
/// on a queue: see [`HostDevice::with_queue`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawHandles {
    /// The `VkInstance`.
    pub instance: u64,
    /// The `VkPhysicalDevice`.
    pub physical_device: u64,
    /// The `VkDevice`.
    pub device: u64,
    /// The `VkQueue`.
    pub queue: u64,
    /// The queue's family.
    pub queue_family: u32,
}

impl HostDevice {
    /// Opens the best adapter, or the best one whose name contains `adapter` in any case.
    pub fn open(adapter: Option<&str>) -> Result<Self> {
        Self::open_on(adapter::instance(), adapter)
    }

    /// As [`open`](Self::open), on a frontend's own instance, which must have the Vulkan backend.
    pub fn open_on(instance: wgpu::Instance, adapter: Option<&str>) -> Result<Self> {
        let lease = Lease::new(&instance, adapter)?;
        Ok(Self::new(instance, lease))
    }

    pub(super) fn new(instance: wgpu::Instance, lease: Lease) -> Self {
        Self { instance, capabilities: lease.examined.capabilities, opened: Arc::new(lease) }
    }

    /// The same device, on which backends do without the capability that Vulkan calls `feature`, as they would on a
    /// host that lacks it. A name that no [`Lack`](super::Lack) can have changes nothing.
    pub fn without(self, feature: &str) -> Self {
        Self { capabilities: self.capabilities.without(feature), ..self }
    }

    /// Describes the adapter.
    pub fn info(&self) -> AdapterInfo {
        AdapterInfo::of(&self.opened.adapter)
    }

    /// The wgpu instance, for making surfaces.
    pub fn instance(&self) -> &wgpu::Instance {
        &self.instance
    }

    /// The wgpu adapter.
    pub fn adapter(&self) -> &wgpu::Adapter {
        &self.opened.adapter
    }

    /// The wgpu device.
    pub fn device(&self) -> &wgpu::Device {
        &self.opened.device
    }

    /// The wgpu queue, which guest work is submitted to as well.
    pub fn queue(&self) -> &wgpu::Queue {
        &self.opened.queue
    }

    /// Runs `use_queue` while no backend submits, so that it may use the raw `VkQueue`.
    pub fn with_queue<R>(&self, use_queue: impl FnOnce() -> R) -> R {
        self.opened.shared_queue.with_turn(use_queue)
    }

    /// What the adapter lacks, and which quirks apply to it.
    pub fn report(&self) -> AdapterReport {
        AdapterReport::of(&self.opened.examined, self.capabilities)
    }

    /// Whether the driver has reported the device lost. Nothing more runs on it, and another must be opened.
    pub fn is_lost(&self) -> bool {
        self.opened.shared_queue.require_alive().is_err()
    }

    /// Gives the device up as lost: for a frontend whose own Vulkan call has said so, or that tests its recovery.
    pub fn mark_lost(&self) {
        self.opened.shared_queue.mark_lost();
    }

    /// The Vulkan handles.
    pub fn raw_handles(&self) -> RawHandles {
        RawHandles {
            instance: self.opened.raw_instance.handle().as_raw(),
            physical_device: self.opened.raw_adapter.as_raw(),
            device: self.opened.raw_device.handle().as_raw(),
            queue: self.opened.shared_queue.raw().as_raw(),
            queue_family: self.opened.shared_queue.family,
        }
    }
}

impl std::fmt::Debug for HostDevice {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("HostDevice").field(&self.info()).finish()
    }
}

/// One backend's objects, memory and submissions on a [`HostDevice`].
pub(crate) struct Device {
    pub(super) raw: ash::Device,
    pub(super) push_descriptor: ash::khr::push_descriptor::Device,
    pub(super) conditional_rendering: ash::ext::conditional_rendering::Device,
    pub(super) mesh_shader: ash::ext::mesh_shader::Device,
    /// Only if labels were asked for, and the instance has them.
    pub(super) debug_utils: Option<ash::ext::debug_utils::Device>,
    pub(super) pictures: Pictures,
    pub(super) clock_bits: u32,
    pub(super) timeline: Timeline,
    pub(super) graveyard: Graveyard,
    pub(super) allocator: Mutex<Allocator>,
    /// Last, since it keeps the Vulkan device alive for the fields above.
    host: HostDevice,
}

impl Device {
    pub(crate) fn new(host: HostDevice, with_labels: bool) -> Result<Arc<Self>> {
        const MIB: u64 = 1 << 20;
        let opened = &host.opened;
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: opened.raw_instance.clone(),
            device: opened.raw_device.clone(),
            physical_device: opened.raw_adapter,
            debug_settings: Default::default(),
            buffer_device_address: true,
            allocation_sizes: AllocationSizes::new(16 * MIB, 16 * MIB)
                .with_max_device_memblock_size(32 * MIB)
                .with_max_host_memblock_size(32 * MIB),
        })?;
        // SAFETY: the adapter is the instance's.
        let families = unsafe { opened.raw_instance.get_physical_device_queue_family_properties(opened.raw_adapter) };
        Ok(Arc::new(Self {
            raw: opened.raw_device.clone(),
            push_descriptor: ash::khr::push_descriptor::Device::new(&opened.raw_instance, &opened.raw_device),
            conditional_rendering: ash::ext::conditional_rendering::Device::new(
                &opened.raw_instance,
                &opened.raw_device,
            ),
            mesh_shader: ash::ext::mesh_shader::Device::new(&opened.raw_instance, &opened.raw_device),
            debug_utils: (with_labels && opened.has_debug_utils)
                .then(|| ash::ext::debug_utils::Device::new(&opened.raw_instance, &opened.raw_device)),
            pictures: Pictures::default(),
            clock_bits: families[opened.shared_queue.family as usize].timestamp_valid_bits,
            timeline: Timeline::new(&opened.raw_device)?,
            graveyard: Graveyard::default(),
            allocator: Mutex::new(allocator),
            host,
        }))
    }

    pub(crate) fn host(&self) -> &HostDevice {
        &self.host
    }

    pub(super) fn features(&self) -> &Features {
        &self.host.opened.examined.features
    }

    pub(crate) fn properties(&self) -> &Properties {
        &self.host.opened.examined.properties
    }

    #[inline]
    pub(crate) fn has_quirk(&self, quirk: HostQuirks) -> bool {
        self.host.opened.examined.quirks.host.contains(quirk)
    }

    pub(crate) fn shader_quirks(&self) -> shader_translate::Quirks {
        self.host.opened.examined.quirks.shaders
    }

    #[inline]
    pub(super) fn capabilities(&self) -> Capabilities {
        self.host.capabilities
    }

    pub(super) fn queue(&self) -> &Queue {
        &self.host.opened.shared_queue
    }

    pub(crate) fn limits(&self) -> &vk::PhysicalDeviceLimits {
        &self.properties().core.limits
    }

    /// The most pixels whose samples can each be placed. The device must [move](Self::moves_samples) so many.
    pub(super) fn sample_grid(&self, samples: vk::SampleCountFlags) -> vk::Extent2D {
        let (functions, mut own) = (self.host.opened.sample_locations.fp(), vk::MultisamplePropertiesEXT::default());
        // SAFETY: the adapter is the instance's, and has the extension.
        unsafe { (functions.get_physical_device_multisample_properties_ext)(self.raw_adapter(), samples, &mut own) };
        own.max_sample_location_grid_size
    }

    pub(crate) fn allocated_bytes(&self) -> u64 {
        self.allocator.lock().capacity()
    }

    pub(super) fn raw_instance(&self) -> &ash::Instance {
        &self.host.opened.raw_instance
    }

    pub(super) fn raw_adapter(&self) -> vk::PhysicalDevice {
        self.host.opened.raw_adapter
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // A lost device runs nothing either, so the objects can go in both cases.
        let _ = self.wait_until_idle();
        self.destroy_dropped(super::Serial::END);
        // SAFETY: every submission that signals it has finished.
        unsafe { self.raw.destroy_semaphore(self.timeline.semaphore, None) };
    }
}
