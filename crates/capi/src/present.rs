//! Sharing a Vulkan device, and showing display buffers on it.

use crate::handles::{DoorbellDevice, DoorbellGpu, free, on};
use crate::status::{DoorbellStatus, Outcome, choose, given, guard, invalid};
use ash::vk::{self, Handle};
use doorbell::wgpu::hal::api::Vulkan;
use doorbell::wgpu::{Texture, TextureFormat};
use doorbell::{DisplayBuffer, DisplayFormat, DisplayTiling, HostDevice, PresentTarget, RawHandles, Semaphore};
use std::ffi::{c_char, c_void};

/// 8 bits each of red, green, blue and alpha, from the lowest up.
pub const DOORBELL_FORMAT_RGBA8: u32 = 0;
/// The same, with red and blue exchanged.
pub const DOORBELL_FORMAT_BGRA8: u32 = 1;
/// 10 bits each, and 2 of alpha.
pub const DOORBELL_FORMAT_RGB10A2: u32 = 2;
/// The same, with red and blue exchanged.
pub const DOORBELL_FORMAT_BGR10A2: u32 = 3;
/// A 16-bit float each.
pub const DOORBELL_FORMAT_RGBA16F: u32 = 4;

/// The Vulkan handles of a device. They last while it, or a GPU on it, does.
#[repr(C)]
pub struct DoorbellVulkan {
    /// The VkInstance, with the surface extensions that the system has.
    pub instance: u64,
    /// The VkPhysicalDevice.
    pub physical_device: u64,
    /// The VkDevice, with VK_KHR_swapchain.
    pub device: u64,
    /// The VkQueue. Use it only inside `doorbell_with_queue`.
    pub queue: u64,
    /// Its family.
    pub queue_family: u32,
}

/// A picture in guest memory, as a title registers it with its video port.
#[repr(C)]
pub struct DoorbellDisplayBuffer {
    /// Where it starts.
    pub address: u64,
    /// Its width in pixels.
    pub width: u32,
    /// Its height.
    pub height: u32,
    /// The distance between rows, in pixels, or 0 for the least that fits.
    pub pitch: u32,
    /// A DOORBELL_FORMAT_ value.
    pub format: u32,
    /// Whether it is tiled as the console's display reads it, or in rows.
    pub tiled: bool,
}

impl DoorbellDisplayBuffer {
    pub(crate) fn buffer(&self) -> Outcome<DisplayBuffer> {
        use DisplayFormat::*;
        let &Self { address, width, height, pitch, format, tiled } = self;
        let format = choose("format", format, &[Rgba8, Bgra8, Rgb10A2, Bgr10A2, Rgba16Float])?;
        let tiling = if tiled { DisplayTiling::Tiled } else { DisplayTiling::Linear };
        Ok(DisplayBuffer { address: address.into(), width, height, pitch, format, tiling })
    }
}

/// What keeps a presented image alive.
pub struct DoorbellImageOwner {
    _texture: Texture,
}

/// A display buffer as a Vulkan image, in the layout SHADER_READ_ONLY_OPTIMAL. It can be sampled or copied from.
#[repr(C)]
pub struct DoorbellImage {
    /// The VkImage.
    pub image: u64,
    /// Its VkFormat.
    pub format: i32,
    /// For `doorbell_release_image`.
    pub owner: *mut DoorbellImageOwner,
}

/// An image of the frontend's that takes a picture, such as one of its swapchain's.
#[repr(C)]
pub struct DoorbellPresentTarget {
    /// The VkImage: 2D, with one sample and the usage COLOR_ATTACHMENT. All of its first level and layer is written.
    pub image: u64,
    /// Its VkFormat: 8-bit RGBA or BGRA as UNORM or SRGB, 10-bit UNORM in either order, or 16-bit float RGBA.
    pub format: i32,
    /// Its width. A picture of another size is stretched to fit.
    pub width: u32,
    /// Its height.
    pub height: u32,
    /// The VkImageLayout to leave it in, such as PRESENT_SRC_KHR.
    pub layout: i32,
    /// A VkSemaphore to wait for first, such as that of vkAcquireNextImageKHR, or 0. Its signal must have been submitted.
    pub wait: u64,
    /// Its value, if it is a timeline semaphore.
    pub wait_value: u64,
    /// A VkSemaphore to signal when the image is ready, or 0.
    pub signal: u64,
    /// Its value, if it is a timeline semaphore.
    pub signal_value: u64,
}

/// Opens the best adapter whose name contains `adapter`, which may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_open_device(
    adapter: *const c_char,
    device: *mut *mut DoorbellDevice,
    vulkan: *mut DoorbellVulkan,
) -> DoorbellStatus {
    guard(|| {
        let name = given!(adapter).optional().map(|name| name.text()).transpose()?;
        given!(device).fill(|| {
            let opened = HostDevice::open(name)?;
            let RawHandles { instance, physical_device, device, queue, queue_family } = opened.raw_handles();
            given!(vulkan).fill(|| Ok(DoorbellVulkan { instance, physical_device, device, queue, queue_family }))?;
            Ok(Box::into_raw(Box::new(DoorbellDevice(opened))))
        })
    })
}

/// Gives up the frontend's share of a device, which may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_close_device(device: *mut DoorbellDevice) -> DoorbellStatus {
    guard(|| free(given!(device)))
}

/// Calls `use_queue` while Doorbell leaves the VkQueue alone, as Vulkan requires. It must not call Doorbell.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_with_queue(
    device: *const DoorbellDevice,
    use_queue: Option<unsafe extern "C" fn(user: *mut c_void)>,
    user: *mut c_void,
) -> DoorbellStatus {
    guard(|| {
        let use_queue = use_queue.ok_or_else(|| invalid("`use_queue` is null"))?;
        // SAFETY: it is the frontend's own function, with its own argument.
        given!(device).get()?.0.with_queue(|| unsafe { use_queue(user) });
        Ok(())
    })
}

/// Draws a display buffer over the frontend's image, with the results of all the work that has run. That is one pass
/// and one submission, and it does not wait for the GPU. The target's handles must last until the work has finished.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_present_to(
    gpu: *const DoorbellGpu,
    buffer: *const DoorbellDisplayBuffer,
    target: *const DoorbellPresentTarget,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        let buffer = given!(buffer).get()?.buffer()?;
        let &DoorbellPresentTarget { image, format, width, height, layout, wait, wait_value, signal, signal_value } =
            given!(target).get()?;
        let semaphore = |handle, value| (handle != 0).then_some(Semaphore { handle, value });
        let (wait, signal) = (semaphore(wait, wait_value), semaphore(signal, signal_value));
        // SAFETY: the caller vouches for the handles.
        Ok(unsafe { gpu.present_to(&buffer, &PresentTarget { image, format, width, height, layout, wait, signal }) }?)
    })
}

/// Gives an image from a pool with a display buffer, with the results of all the work that has run. It does not wait for the
/// GPU. `semaphore`, a VkSemaphore or 0, is signalled when the image is ready; a timeline semaphore, with `value`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_present(
    gpu: *const DoorbellGpu,
    buffer: *const DoorbellDisplayBuffer,
    semaphore: u64,
    value: u64,
    image: *mut DoorbellImage,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        given!(image).fill(|| {
            let texture = gpu.present(&given!(buffer).get()?.buffer()?)?;
            // SAFETY: the handle is only read, and the owner keeps the texture.
            let image =
                unsafe { texture.as_hal::<Vulkan>().map(|texture| texture.raw_handle()) }.unwrap_or_default().as_raw();
            if let Some(device) = gpu.device().filter(|_| semaphore != 0) {
                device.with_queue(|| {
                    // SAFETY: the caller vouches for the semaphore, and the queue is only given it to signal.
                    let queue = unsafe { device.queue().as_hal::<Vulkan>() };
                    queue
                        .into_iter()
                        .for_each(|queue| queue.add_signal_semaphore(vk::Semaphore::from_raw(semaphore), Some(value)));
                    device.queue().submit([]);
                });
            }
            let format = match texture.format() {
                TextureFormat::Rgb10a2Unorm => vk::Format::A2B10G10R10_UNORM_PACK32,
                TextureFormat::Rgba16Float => vk::Format::R16G16B16A16_SFLOAT,
                _ => vk::Format::R8G8B8A8_UNORM,
            };
            Ok(DoorbellImage {
                image,
                format: format.as_raw(),
                owner: Box::into_raw(Box::new(DoorbellImageOwner { _texture: texture })),
            })
        })
    })
}

/// Gives an image back to the pool, once the frontend's own work on it has finished. `owner` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_release_image(owner: *mut DoorbellImageOwner) -> DoorbellStatus {
    guard(|| free(given!(owner)))
}

/// Reads a display buffer into tightly packed rows, in its own format. `bytes` must be their size. It needs no device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_read_display(
    gpu: *const DoorbellGpu,
    buffer: *const DoorbellDisplayBuffer,
    pixels: *mut c_void,
    bytes: usize,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        let rows = gpu.read_display(&given!(buffer).get()?.buffer()?)?;
        if rows.len() != bytes {
            return Err(invalid(format!("`bytes` is {bytes}, and the picture has {}", rows.len())));
        }
        given!(pixels.cast::<u8>()).slice_mut(bytes)?.copy_from_slice(&rows);
        Ok(())
    })
}
