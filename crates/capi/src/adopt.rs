//! Running on a VkDevice that the frontend has made.

use crate::handles::{DoorbellDevice, free};
use crate::status::{DoorbellStatus, given, guard};
use doorbell::DeviceNeeds;
use std::ffi::{c_char, c_void};

/// What keeps a `DoorbellDeviceNeeds` valid.
pub struct DoorbellNeedsOwner {
    needs: DeviceNeeds,
    extensions: Vec<*const c_char>,
}

/// What Doorbell wants of a device that the frontend makes.
#[repr(C)]
pub struct DoorbellDeviceNeeds {
    /// The device extensions to enable. VK_KHR_swapchain is among them.
    pub extensions: *const *const c_char,
    /// How many there are.
    pub extension_count: u32,
    /// The VkQueueFlags of the one queue that Doorbell uses.
    pub queue_flags: u32,
    /// A VkPhysicalDeviceFeatures2 and its chain, for the end of VkDeviceCreateInfo's pNext. It enables nearly every
    /// feature up to Vulkan 1.3 that the adapter has, so put only other extensions' structures before it.
    pub features: *const c_void,
    /// For `doorbell_adopt_device` and `doorbell_release_needs`.
    pub owner: *mut DoorbellNeedsOwner,
}

/// Says what Doorbell wants of a device on a VkPhysicalDevice, or fails with what that lacks. The VkInstance is for
/// Vulkan 1.3 or later, with VK_KHR_surface and VK_KHR_get_physical_device_properties2, and for debug labels with
/// VK_EXT_debug_utils. `get_instance_proc_addr` is the vkGetInstanceProcAddr that it came from.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_device_needs(
    get_instance_proc_addr: *const c_void,
    instance: u64,
    physical_device: u64,
    needs: *mut DoorbellDeviceNeeds,
) -> DoorbellStatus {
    guard(|| {
        given!(needs).fill(|| {
            // SAFETY: the caller vouches for the handles.
            let needs = unsafe { DeviceNeeds::of(get_instance_proc_addr, instance, physical_device) }?;
            let extensions = needs.extensions().iter().map(|name| name.as_ptr()).collect();
            let owner = Box::into_raw(Box::new(DoorbellNeedsOwner { needs, extensions }));
            let DoorbellNeedsOwner { needs, extensions } = given!(owner).get()?;
            Ok(DoorbellDeviceNeeds {
                extensions: extensions.as_ptr(),
                extension_count: extensions.len() as u32,
                queue_flags: DeviceNeeds::QUEUE_FLAGS,
                features: needs.features(),
                owner,
            })
        })
    })
}

/// Adopts a VkDevice that was made with those needs, and one of its queues. Doorbell never destroys the device or its
/// instance, which must outlive the result, every GPU on it and every presented image.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_adopt_device(
    owner: *const DoorbellNeedsOwner,
    vulkan_device: u64,
    queue_family: u32,
    queue_index: u32,
    device: *mut *mut DoorbellDevice,
) -> DoorbellStatus {
    guard(|| {
        given!(device).fill(|| {
            let needs = &given!(owner).get()?.needs;
            // SAFETY: the caller vouches for the device.
            let adopted = unsafe { needs.adopt(vulkan_device, queue_family, queue_index) }?;
            Ok(Box::into_raw(Box::new(DoorbellDevice(adopted))))
        })
    })
}

/// Frees what `doorbell_device_needs` gave. A device that was adopted with it lives on. `owner` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_release_needs(owner: *mut DoorbellNeedsOwner) -> DoorbellStatus {
    guard(|| free(given!(owner)))
}
