//! Images, views and samplers, and the commands that copy and clear them.
//!
//! An image is in the GENERAL layout from its first command on.

mod heap;
mod set;

use std::sync::Arc;

use ash::vk;
use gpu_allocator::MemoryLocation;

pub(crate) use heap::{HeapHandle, HeapPlace, HeapSet};
pub(crate) use set::{ImageSet, ImageSetLayout, SetEntry};

use super::graphics::usage_for_target_reads;
use super::{Capability, Commands, Device, DeviceMemory, Owned, Result, Slice};
use crate::Error;

const LAYOUT: vk::ImageLayout = vk::ImageLayout::GENERAL;

impl Device {
    /// What optimally tiled images of `format` can do.
    pub(crate) fn format_features(&self, format: vk::Format) -> vk::FormatFeatureFlags {
        // SAFETY: the adapter is the instance's.
        unsafe { self.raw_instance().get_physical_device_format_properties(self.raw_adapter(), format) }
            .optimal_tiling_features
    }

    /// Whether an image like `info` can be made.
    pub(crate) fn supports(&self, info: &vk::ImageCreateInfo<'_>) -> bool {
        // SAFETY: the adapter is the instance's.
        let limits = unsafe {
            self.raw_instance().get_physical_device_image_format_properties(
                self.raw_adapter(),
                info.format,
                info.image_type,
                info.tiling,
                info.usage,
                info.flags,
            )
        };
        limits.is_ok_and(|limits| {
            let (size, most) = (info.extent, limits.max_extent);
            size.width <= most.width
                && size.height <= most.height
                && size.depth <= most.depth
                && info.mip_levels <= limits.max_mip_levels
                && info.array_layers <= limits.max_array_layers
                && limits.sample_counts.contains(info.samples)
        })
    }
}

/// An optimally tiled image, with its memory.
pub(crate) struct Image {
    raw: Owned<vk::Image>,
    memory: DeviceMemory,
    aspects: vk::ImageAspectFlags,
}

/// Some texels of one level and aspect of an image.
#[derive(Clone, Copy)]
pub(crate) struct Region {
    pub subresource: vk::ImageSubresourceLayers,
    pub offset: vk::Offset3D,
    pub extent: vk::Extent3D,
}

impl Region {
    fn with(self, buffer: Slice, row_texels: u32) -> vk::BufferImageCopy {
        vk::BufferImageCopy {
            buffer_offset: buffer.offset,
            buffer_row_length: row_texels,
            buffer_image_height: 0,
            image_subresource: self.subresource,
            image_offset: self.offset,
            image_extent: self.extent,
        }
    }
}

impl Image {
    /// Makes an image with undefined contents, which `commands` takes to its layout.
    pub(crate) fn new(
        device: &Arc<Device>,
        commands: Commands<'_>,
        info: &vk::ImageCreateInfo<'_>,
        aspects: vk::ImageAspectFlags,
    ) -> Result<Self> {
        let info = &info.usage(usage_for_target_reads(device, info.usage));
        if !device.supports(info) {
            let vk::Extent3D { width, height, depth } = info.extent;
            return Err(Error::Unsupported(format!(
                "an image of {width}×{height}×{} texels with {} samples, in the host's format {}",
                depth * info.array_layers,
                info.samples.as_raw(),
                info.format.as_raw(),
            )));
        }
        // SAFETY: the device supports the image.
        let raw = Owned::new(device, unsafe { device.raw.create_image(info, None) }?);
        // SAFETY: the image is the device's.
        let needs = unsafe { device.raw.get_image_memory_requirements(raw.raw()) };
        let memory = DeviceMemory::new(device, needs, MemoryLocation::GpuOnly, false)?;
        let (object, offset) = memory.binding();
        // SAFETY: the memory meets the image's requirements.
        unsafe { device.raw.bind_image_memory(raw.raw(), object, offset) }?;
        let image = Self { raw, memory, aspects };
        let transition = vk::ImageMemoryBarrier::default()
            .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE)
            .new_layout(LAYOUT)
            .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .image(image.raw.raw())
            .subresource_range(image.whole());
        let (before, after) = (vk::PipelineStageFlags::TOP_OF_PIPE, vk::PipelineStageFlags::ALL_COMMANDS);
        // SAFETY: the image is new, and outlives the submission.
        unsafe {
            commands.api().cmd_pipeline_barrier(
                commands.raw,
                before,
                after,
                Default::default(),
                &[],
                &[],
                &[transition],
            );
        }
        Ok(image)
    }

    /// What a debugger calls it.
    pub(crate) fn set_name(&self, name: impl FnOnce() -> String) {
        self.raw.set_name(name);
    }

    /// The device memory that it takes.
    pub(crate) fn bytes(&self) -> u64 {
        self.memory.allocation.size()
    }

    fn whole(&self) -> vk::ImageSubresourceRange {
        vk::ImageSubresourceRange::default()
            .aspect_mask(self.aspects)
            .level_count(vk::REMAINING_MIP_LEVELS)
            .layer_count(vk::REMAINING_ARRAY_LAYERS)
    }

    /// A view, whose range must lie within the image and whose format must be compatible with it.
    pub(crate) fn view(&self, description: &ViewDescription) -> Result<ImageView> {
        let device = self.raw.device();
        let ViewDescription { kind, format, usage, aspects, levels, layers, swizzle: [r, g, b, a] } = *description;
        if description.swizzle != [vk::ComponentSwizzle::IDENTITY; 4] {
            device.require(Capability::ViewSwizzles)?;
        }
        let mut usage = vk::ImageViewUsageCreateInfo::default().usage(usage_for_target_reads(device, usage));
        let info = vk::ImageViewCreateInfo::default()
            .image(self.raw.raw())
            .view_type(kind)
            .format(format)
            .components(vk::ComponentMapping { r, g, b, a })
            .subresource_range(vk::ImageSubresourceRange {
                aspect_mask: aspects,
                base_mip_level: levels.first,
                level_count: levels.count,
                base_array_layer: layers.first,
                layer_count: layers.count,
            })
            .push_next(&mut usage);
        // SAFETY: the image is alive, and the caller keeps to it.
        Ok(ImageView(Owned::new(device, unsafe { device.raw.create_image_view(&info, None) }?)))
    }
}

/// What a view shows, and for what.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ViewDescription {
    pub kind: vk::ImageViewType,
    pub format: vk::Format,
    pub usage: vk::ImageUsageFlags,
    pub aspects: vk::ImageAspectFlags,
    pub levels: operations::image::Run,
    pub layers: operations::image::Run,
    pub swizzle: [vk::ComponentSwizzle; 4],
}

/// A view of an [`Image`].
pub(crate) struct ImageView(Owned<vk::ImageView>);

impl ImageView {
    pub(crate) fn handle(&self) -> ViewHandle {
        ViewHandle(self.0.raw())
    }
}

/// Names an [`ImageView`]. It may be used until the end of the host submission in which that is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ViewHandle(pub(super) vk::ImageView);

/// A sampler.
pub(crate) struct Sampler(Owned<vk::Sampler>);

impl Sampler {
    /// `info` must ask only for what the device has enabled.
    pub(crate) fn new(device: &Arc<Device>, info: &vk::SamplerCreateInfo<'_>) -> Result<Self> {
        // SAFETY: the caller keeps to the device's features and limits.
        Ok(Self(Owned::new(device, unsafe { device.raw.create_sampler(info, None) }?)))
    }

    pub(crate) fn entry(&self) -> SetEntry {
        SetEntry::Sampler(set::SamplerHandle(self.0.raw()))
    }
}

impl Commands<'_> {
    /// Copies rows of `row_texels` into `region`, all of which `from` must hold.
    pub(crate) fn copy_to_image(&self, from: Slice, row_texels: u32, to: &Image, region: Region) {
        let copy = [region.with(from, row_texels)];
        // SAFETY: both outlive the submission, and the caller keeps within them.
        unsafe { self.api().cmd_copy_buffer_to_image(self.raw, from.buffer, to.raw.raw(), LAYOUT, &copy) }
    }

    /// Copies `region` out as rows of `row_texels`, all of which `to` must hold.
    pub(crate) fn copy_from_image(&self, from: &Image, region: Region, to: Slice, row_texels: u32) {
        let copy = [region.with(to, row_texels)];
        // SAFETY: both outlive the submission, and the caller keeps within them.
        unsafe { self.api().cmd_copy_image_to_buffer(self.raw, from.raw.raw(), LAYOUT, to.buffer, &copy) }
    }

    /// Copies between images of one format. The size is that of the second region, and the first is no smaller.
    pub(crate) fn copy_image(&self, (from, source): (&Image, Region), (to, target): (&Image, Region)) {
        let copy = vk::ImageCopy {
            src_subresource: source.subresource,
            src_offset: source.offset,
            dst_subresource: target.subresource,
            dst_offset: target.offset,
            extent: target.extent,
        };
        // SAFETY: both outlive the submission, and the caller keeps within them.
        unsafe { self.api().cmd_copy_image(self.raw, from.raw.raw(), LAYOUT, to.raw.raw(), LAYOUT, &[copy]) }
    }

    /// Clears one aspect of the open pass's only attachment to `bits`, unless the dword `condition` is zero.
    /// The device must have conditional rendering.
    pub(crate) fn clear_attachment_if(
        &self,
        condition: Slice,
        aspect: vk::ImageAspectFlags,
        [width, height]: [u32; 2],
        bits: [u32; 4],
    ) {
        let clear_value = match aspect {
            vk::ImageAspectFlags::COLOR => vk::ClearValue { color: vk::ClearColorValue { uint32: bits } },
            vk::ImageAspectFlags::DEPTH => vk::ClearValue {
                depth_stencil: vk::ClearDepthStencilValue { depth: f32::from_bits(bits[0]), stencil: 0 },
            },
            _ => vk::ClearValue { depth_stencil: vk::ClearDepthStencilValue { depth: 0.0, stencil: bits[0] } },
        };
        let attachment = vk::ClearAttachment { aspect_mask: aspect, color_attachment: 0, clear_value };
        let area = vk::ClearRect { rect: vk::Extent2D { width, height }.into(), base_array_layer: 0, layer_count: 1 };
        let info = vk::ConditionalRenderingBeginInfoEXT::default().buffer(condition.buffer).offset(condition.offset);
        let extension = &self.device.conditional_rendering;
        // SAFETY: the extension is enabled, the buffer outlives the submission, and the area is the pass's.
        unsafe {
            (extension.fp().cmd_begin_conditional_rendering_ext)(self.raw, &info);
            self.api().cmd_clear_attachments(self.raw, &[attachment], &[area]);
            (extension.fp().cmd_end_conditional_rendering_ext)(self.raw);
        }
    }

    /// Sets every bit of `range` to zero. The image is not compressed.
    pub(crate) fn zero_image(&self, image: &Image, range: vk::ImageSubresourceRange) {
        let (api, raw) = (self.api(), image.raw.raw());
        // SAFETY: the image outlives the submission, and gets the command that suits its aspects.
        unsafe {
            if image.aspects == vk::ImageAspectFlags::COLOR {
                api.cmd_clear_color_image(self.raw, raw, LAYOUT, &Default::default(), &[range]);
            } else {
                api.cmd_clear_depth_stencil_image(self.raw, raw, LAYOUT, &Default::default(), &[range]);
            }
        }
    }
}
