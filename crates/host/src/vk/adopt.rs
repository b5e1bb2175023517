//! Running on a `VkDevice` that the frontend has made.

use std::ffi::{CStr, c_void};
use std::sync::Arc;

use ash::vk::{self, Handle};
use ash::{ext, khr};
use wgpu::hal::api::Vulkan;

use super::Result;
use super::adapter::{Examined, share_with_wgpu};
use super::device::HostDevice;
use super::features::Features;
use super::lease::Lease;
use super::queue::Queue;
use crate::Error;

/// What Doorbell wants of a device that the frontend makes on one physical device.
///
/// Ask with [`of`](Self::of), add [`extensions`](Self::extensions) and [`features`](Self::features) to your own in
/// `vkCreateDevice`, and then [`adopt`](Self::adopt) the result.
pub struct DeviceNeeds {
    instance: wgpu::Instance,
    adapter: wgpu::Adapter,
    examined: Examined,
    chain: vk::PhysicalDeviceFeatures2<'static>,
    /// The rest of the chain, where it cannot move.
    _linked: Arc<Features>,
}

impl DeviceNeeds {
    /// The extensions that the instance must have. With `VK_EXT_debug_utils` too, there can be debug labels.
    pub const INSTANCE_EXTENSIONS: [&CStr; 2] = [khr::surface::NAME, khr::get_physical_device_properties2::NAME];

    /// The `VkQueueFlags` of the one queue that Doorbell uses: graphics and compute.
    pub const QUEUE_FLAGS: u32 = vk::QueueFlags::GRAPHICS.as_raw() | vk::QueueFlags::COMPUTE.as_raw();

    /// Examines a `VkPhysicalDevice`. If it lacks something that every guest needs, the error names that.
    ///
    /// # Safety
    /// `get_instance_proc_addr` is the `vkGetInstanceProcAddr` that `instance` came from. That is a `VkInstance` for
    /// Vulkan 1.3 or later, has the physical device, and outlives the result and all that is made from it.
    pub unsafe fn of(get_instance_proc_addr: *const c_void, instance: u64, physical_device: u64) -> Result<Self> {
        if get_instance_proc_addr.is_null() || instance == 0 || physical_device == 0 {
            return Err(Error::UnfitDevice("one of its handles is null"));
        }
        // SAFETY: the caller's promise.
        let (instance, adapter) = unsafe {
            let entry = ash::Entry::from_static_fn(ash::StaticFn::load(|_| get_instance_proc_addr));
            let hal = hal_instance(entry, vk::Instance::from_raw(instance))?;
            let exposed = hal.expose_adapter(vk::PhysicalDevice::from_raw(physical_device));
            let instance = wgpu::Instance::from_hal::<Vulkan>(hal);
            let adapter =
                instance.create_adapter_from_hal(exposed.ok_or(Error::UnfitDevice("wgpu cannot use its adapter"))?);
            (instance, adapter)
        };
        let examined = Examined::of(&adapter)?;
        let mut linked = Arc::new(examined.features.clone());
        let chain = Arc::make_mut(&mut linked).link();
        Ok(Self { instance, adapter, examined, chain, _linked: linked })
    }

    /// The device extensions to enable. `VK_KHR_swapchain` is among them.
    pub fn extensions(&self) -> &[&'static CStr] {
        &self.examined.features.extensions
    }

    /// A `VkPhysicalDeviceFeatures2` and its chain, for the end of `VkDeviceCreateInfo::pNext`. It enables nearly every
    /// feature up to Vulkan 1.3 that the adapter has, so put only other extensions' structures before it.
    /// It is valid while `self` neither moves nor is dropped.
    pub fn features(&self) -> *const c_void {
        (&raw const self.chain).cast()
    }

    /// Makes a [`HostDevice`] of the frontend's `VkDevice`, which Doorbell never destroys. Guest work goes to the
    /// queue `queue_index` of `queue_family`. If the frontend uses that too, it does so in [`HostDevice::with_queue`].
    ///
    /// # Safety
    /// The device was made on this physical device with that queue, all the extensions and all the features. It
    /// outlives the result, its clones, and every GPU and wgpu object on them.
    pub unsafe fn adopt(&self, device: u64, queue_family: u32, queue_index: u32) -> Result<HostDevice> {
        if device == 0 {
            return Err(Error::UnfitDevice("one of its handles is null"));
        }
        // SAFETY: nothing that the hal adapter owns is destroyed here.
        let hal = unsafe { self.adapter.as_hal::<Vulkan>() }.expect("a fit adapter is Vulkan's");
        let instance = hal.shared_instance().raw_instance();
        // SAFETY: the adapter is the instance's.
        let families = unsafe { instance.get_physical_device_queue_family_properties(hal.raw_physical_device()) };
        let serves = |family: &vk::QueueFamilyProperties| {
            family.queue_flags.contains(vk::QueueFlags::from_raw(Self::QUEUE_FLAGS)) && queue_index < family.queue_count
        };
        if !families.get(queue_family as usize).is_some_and(serves) {
            return Err(Error::UnfitDevice("it has no such queue with graphics and compute"));
        }
        // SAFETY: the caller's promise.
        let opened = unsafe {
            let device = ash::Device::load(instance.fp_v1_0(), vk::Device::from_raw(device));
            let queue = Queue::of(&device, queue_family, queue_index)?;
            share_with_wgpu(&self.adapter, self.examined.clone(), (device, queue), || ())?
        };
        Ok(HostDevice::new(self.instance.clone(), Lease::of_adopted(opened)))
    }
}

/// The frontend's instance as wgpu's, which never destroys it.
///
/// # Safety
/// As for [`DeviceNeeds::of`].
unsafe fn hal_instance(entry: ash::Entry, handle: vk::Instance) -> Result<wgpu::hal::vulkan::Instance> {
    // An instance has an extension's functions only if that is enabled.
    let telltales = [
        (khr::surface::NAME, c"vkDestroySurfaceKHR"),
        (khr::get_physical_device_properties2::NAME, c"vkGetPhysicalDeviceProperties2KHR"),
        (ext::debug_utils::NAME, c"vkCreateDebugUtilsMessengerEXT"),
    ];
    let mut extensions = Vec::new();
    for (extension, function) in telltales {
        // SAFETY: the instance is the entry's.
        if unsafe { entry.get_instance_proc_addr(handle, function.as_ptr()) }.is_some() {
            extensions.push(extension);
        }
    }
    if !DeviceNeeds::INSTANCE_EXTENSIONS.iter().all(|name| extensions.contains(name)) {
        return Err(Error::UnfitDevice("its instance lacks VK_KHR_surface or VK_KHR_get_physical_device_properties2"));
    }
    // SAFETY: the instance is the entry's, and has this version and these extensions. The callback keeps it the frontend's.
    unsafe {
        let raw = ash::Instance::load(entry.static_fn(), handle);
        let (flags, thresholds, swapchains) = (wgpu::InstanceFlags::empty(), Default::default(), Default::default());
        let keep = Box::new(|| ());
        wgpu::hal::vulkan::Instance::from_raw(
            entry,
            raw,
            vk::API_VERSION_1_3,
            0,
            None,
            extensions,
            flags,
            thresholds,
            false,
            swapchains,
            None,
            Some(keep),
        )
    }
    .map_err(|error| Error::Driver(error.to_string()))
}
