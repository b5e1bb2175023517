//! The images that display buffers are presented to: the frontend's own, or those of a pool.

use std::sync::Arc;

use ash::vk::{self, Handle};
use parking_lot::Mutex;
use wgpu::hal::api::Vulkan;
use wgpu::{TextureFormat, TextureUsages, TextureUses};

use super::image::ViewHandle;
use super::{Commands, Device, Owned, Result, Semaphore, Serial};
use crate::Error;

/// An image of the frontend's that takes a picture, such as one of its swapchain's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PresentTarget {
    /// The `VkImage`: 2D, with one sample and the usage COLOR_ATTACHMENT. All of its first level and layer is written.
    pub image: u64,
    /// Its `VkFormat`: 8-bit RGBA or BGRA as UNORM or SRGB, 10-bit UNORM in either order, or 16-bit float RGBA.
    pub format: i32,
    /// Its width. A picture of another size is stretched to fit.
    pub width: u32,
    /// Its height.
    pub height: u32,
    /// The `VkImageLayout` to leave it in, such as PRESENT_SRC_KHR.
    pub layout: i32,
    /// What to wait for first, such as the semaphore of `vkAcquireNextImageKHR`. Its signal must have been submitted.
    pub wait: Option<Semaphore>,
    /// What to signal when the image is ready.
    pub signal: Option<Semaphore>,
}

/// The formats of targets, with wgpu's names for those that the pool has.
const FORMATS: [(vk::Format, Option<TextureFormat>); 7] = [
    (vk::Format::R8G8B8A8_UNORM, Some(TextureFormat::Rgba8Unorm)),
    (vk::Format::R8G8B8A8_SRGB, None),
    (vk::Format::B8G8R8A8_UNORM, None),
    (vk::Format::B8G8R8A8_SRGB, None),
    (vk::Format::A2B10G10R10_UNORM_PACK32, Some(TextureFormat::Rgb10a2Unorm)),
    (vk::Format::A2R10G10B10_UNORM_PACK32, None),
    (vk::Format::R16G16B16A16_SFLOAT, Some(TextureFormat::Rgba16Float)),
];

/// A [`PresentTarget`] that has been checked, and can be drawn to in this submission.
pub(crate) struct Target {
    image: vk::Image,
    view: Owned<vk::ImageView>,
    layout: vk::ImageLayout,
    pub format: vk::Format,
}

impl Target {
    /// The image must be the device's, be as `given` says, and last until this submission has finished.
    pub(crate) fn new(device: &Arc<Device>, given: &PresentTarget) -> Result<Self> {
        let (format, layout) = (vk::Format::from_raw(given.format), vk::ImageLayout::from_raw(given.layout));
        let limits = device.limits();
        let fits = (1..=limits.max_framebuffer_width).contains(&given.width)
            && (1..=limits.max_framebuffer_height).contains(&given.height);
        let can_be_left = layout != vk::ImageLayout::UNDEFINED && layout != vk::ImageLayout::PREINITIALIZED;
        if given.image == 0 || !fits || !can_be_left || !FORMATS.iter().any(|&(known, _)| known == format) {
            return Err(Error::Unsupported(format!("presenting to {given:?}")));
        }
        let image = vk::Image::from_raw(given.image);
        let mut usage = vk::ImageViewUsageCreateInfo::default().usage(vk::ImageUsageFlags::COLOR_ATTACHMENT);
        let info = vk::ImageViewCreateInfo::default()
            .image(image)
            .view_type(vk::ImageViewType::TYPE_2D)
            .format(format)
            .subresource_range(Self::first_layer())
            .push_next(&mut usage);
        // SAFETY: the image is the pool's, or the frontend has vouched for it.
        let view = Owned::new(device, unsafe { device.raw.create_image_view(&info, None) }?);
        Ok(Self { image, view, layout, format })
    }

    fn first_layer() -> vk::ImageSubresourceRange {
        vk::ImageSubresourceRange::default().aspect_mask(vk::ImageAspectFlags::COLOR).level_count(1).layer_count(1)
    }

    pub(crate) fn is_srgb(&self) -> bool {
        matches!(self.format, vk::Format::R8G8B8A8_SRGB | vk::Format::B8G8R8A8_SRGB)
    }

    /// Lets `draw` write all of it, once all earlier work on the queue has finished with it.
    pub(crate) fn overwrite(&self, commands: Commands<'_>, draw: impl FnOnce(ViewHandle)) {
        self.transition(commands, vk::ImageLayout::UNDEFINED, vk::ImageLayout::GENERAL);
        draw(ViewHandle(self.view.raw()));
        self.transition(commands, vk::ImageLayout::GENERAL, self.layout);
    }

    fn transition(&self, commands: Commands<'_>, from: vk::ImageLayout, to: vk::ImageLayout) {
        let barrier = vk::ImageMemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE)
            .old_layout(from)
            .new_layout(to)
            .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .image(self.image)
            .subresource_range(Self::first_layer());
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        // SAFETY: the image outlives the submission, and no pass is open.
        unsafe { commands.api().cmd_pipeline_barrier(commands.raw, all, all, Default::default(), &[], &[], &[barrier]) }
    }
}

/// The pool: textures that no frontend has, each with the last submission that writes it.
///
/// wgpu never uses these. A frontend gets a second texture for the same `VkImage`, which wgpu is told is in the layout
/// that presenting leaves it in, and whose end brings the first one back.
#[derive(Default)]
pub(super) struct Pictures(Arc<Mutex<Vec<(wgpu::Texture, Serial)>>>);

impl Device {
    /// A texture of the pool, which the submission that is being recorded must overwrite through the target.
    pub(crate) fn lend_picture(
        &self,
        format: vk::Format,
        [width, height]: [u32; 2],
    ) -> Result<(wgpu::Texture, PresentTarget)> {
        let (device, named) = (self.host().device(), FORMATS.iter().find(|&&(known, _)| known == format));
        let limit = device.limits().max_texture_dimension_2d;
        let Some(&(_, Some(wgpu_format))) = named.filter(|_| width.max(height) <= limit) else {
            return Err(Error::Unsupported(format!(
                "a picture of {width}×{height} pixels in {format:?}, on this host,"
            )));
        };
        let descriptor = wgpu::TextureDescriptor {
            label: Some("display buffer"),
            size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: wgpu_format,
            usage: TextureUsages::TEXTURE_BINDING
                | TextureUsages::COPY_SRC
                | TextureUsages::COPY_DST
                | TextureUsages::RENDER_ATTACHMENT,
            view_formats: &[],
            texture_binding_view_dimension: None,
        };
        let owner = self.take_picture(&descriptor)?;
        // SAFETY: the handle is only read.
        let image = unsafe { owner.as_hal::<Vulkan>().map(|texture| texture.raw_handle()) }.ok_or(Error::DeviceLost)?;
        let (pool, serial) = (Arc::downgrade(&self.pictures.0), self.recording());
        // The pool goes only when the backend's last submission has finished.
        let give_back = Box::new(move || {
            if let Some(pool) = pool.upgrade() {
                pool.lock().push((owner, serial));
            }
        });
        let described = wgpu::hal::TextureDescriptor {
            label: None,
            size: descriptor.size,
            mip_level_count: 1,
            sample_count: 1,
            dimension: descriptor.dimension,
            format: wgpu_format,
            usage: TextureUses::RESOURCE | TextureUses::COPY_SRC | TextureUses::COPY_DST | TextureUses::COLOR_TARGET,
            memory_flags: wgpu::hal::MemoryFlags::empty(),
            view_formats: Vec::new(),
            texture_binding_view_dimension: None,
        };
        // SAFETY: the image was made so, and the callback keeps it. The caller writes it and leaves it in that state.
        let texture = unsafe {
            let hal = device.as_hal::<Vulkan>().ok_or(Error::DeviceLost)?;
            let texture =
                hal.texture_from_raw(image, &described, Some(give_back), wgpu::hal::vulkan::TextureMemory::External);
            device.create_texture_from_hal::<Vulkan>(texture, &descriptor, TextureUses::RESOURCE, true)
        };
        let (image, format, layout) =
            (image.as_raw(), format.as_raw(), vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL.as_raw());
        Ok((texture, PresentTarget { image, format, width, height, layout, wait: None, signal: None }))
    }

    fn take_picture(&self, wanted: &wgpu::TextureDescriptor<'_>) -> Result<wgpu::Texture> {
        /// So many are kept that do not fit, for a title with two video ports.
        const SPARE: usize = 4;
        let mut idle = self.pictures.0.lock();
        if let Some(index) =
            idle.iter().position(|(each, _)| each.size() == wanted.size && each.format() == wanted.format)
        {
            return Ok(idle.remove(index).0);
        }
        let (excess, finished) = (idle.len().saturating_sub(SPARE), self.finished());
        let outdated: Vec<_> = idle.extract_if(..excess, |(_, written)| *written <= finished).collect();
        // wgpu may give a texture back from inside any of its calls.
        drop(idle);
        drop(outdated);
        let scope = self.host().device().push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let texture = self.host().device().create_texture(wanted);
        pollster::block_on(scope.pop()).map_or(Ok(texture), |_| Err(Error::OutOfMemory))
    }
}
