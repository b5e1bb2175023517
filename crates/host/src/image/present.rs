//! Presenting: one draw from a display buffer's image to the frontend's, in one submission.

use super::clear::ClearValues;
use super::format::Class;
use super::kernels::{CoverKey, Source};
use super::{Images, PlaneId};
use crate::HostBackend;
use crate::acquire::Result;
use crate::encoder::Encoder;
use crate::recording::Access;
use crate::vk::image::{SetEntry, ViewDescription};
use crate::vk::{PresentTarget, Target};
use ash::vk;
use operations::Cause;
use operations::draw::Rectangle;
use operations::image::{Run, View};
use surface::{ComponentSwap, DataFormat, Dimension, NumberFormat};

/// A display buffer that can be presented.
#[derive(Clone, Copy)]
struct Picture {
    view: View,
    /// The host's format for its bits. A display takes them as they are, with no sRGB curve.
    format: vk::Format,
    swaps_red_and_blue: bool,
}

/// The immediates of `present.wgsl`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Job {
    step: [f32; 2],
    last: [u32; 2],
    swaps_red_and_blue: u32,
    undoes_curve: u32,
}

impl Picture {
    fn new(view: &View, swap: ComponentSwap) -> Result<Self, Cause> {
        let surface = &view.image.surface;
        let plain =
            surface.samples == 1 && surface.dimension == Dimension::Layers && surface.element == view.format.element();
        let within = view.levels.first < surface.levels.into() && view.layers.first < surface.extent.depth;
        let ordered = matches!(swap, ComponentSwap::Standard | ComponentSwap::Alternate);
        let unsupported = || Cause::unsupported(format!("presenting {view:?} in the order {swap:?}"));
        let format = match (view.format.data, view.format.number) {
            _ if !(plain && within && ordered) => return Err(unsupported()),
            (DataFormat::D8_8_8_8, NumberFormat::Unorm | NumberFormat::Srgb) => vk::Format::R8G8B8A8_UNORM,
            (DataFormat::D2_10_10_10, NumberFormat::Unorm | NumberFormat::Srgb) => vk::Format::A2B10G10R10_UNORM_PACK32,
            (DataFormat::D16_16_16_16, NumberFormat::Float) => vk::Format::R16G16B16A16_SFLOAT,
            _ => return Err(unsupported()),
        };
        let view = View { levels: Run::one(view.levels.first), layers: Run::one(view.layers.first), ..*view };
        Ok(Self { view, format, swaps_red_and_blue: swap == ComponentSwap::Alternate })
    }
}

impl HostBackend {
    /// A texture with what the first level and layer of `view` hold after all work so far. Nothing passes through
    /// the CPU, and the call does not wait for the GPU. Once it is dropped, its memory serves a later call.
    ///
    /// The view has 8 or 10 bits or a half to each of four components, in the `Standard` or the
    /// `Alternate` order. The texture is `Rgba8Unorm`, `Rgb10a2Unorm` or `Rgba16Float`.
    /// It can be sampled or copied from by anything submitted to the device's queue later, and to Vulkan
    /// it is in the layout SHADER_READ_ONLY_OPTIMAL.
    pub fn present(&self, view: &View, swap: ComponentSwap) -> Result<wgpu::Texture, Cause> {
        let picture = Picture::new(view, swap)?;
        self.with_recorder(|recorder| {
            let (images, cx) = (&mut recorder.images, &mut recorder.cx);
            let id = images.current_picture(cx, &picture)?;
            let (texture, target) = cx.device().lend_picture(picture.format, images.picture_size(id, &picture))?;
            images.draw_picture(cx, (id, &picture), &target)?;
            Ok(texture)
        })
    }

    /// As [`present`](Self::present), into an image of the frontend's.
    ///
    /// # Safety
    /// The target's handles are the device's, are as it says, and last until the work has finished.
    pub unsafe fn present_to(&self, view: &View, swap: ComponentSwap, target: &PresentTarget) -> Result<(), Cause> {
        let picture = Picture::new(view, swap)?;
        self.with_recorder(|recorder| {
            let id = recorder.images.current_picture(&mut recorder.cx, &picture)?;
            recorder.images.draw_picture(&mut recorder.cx, (id, &picture), target)
        })
    }
}

impl Images {
    fn current_picture(&mut self, cx: &mut Encoder, picture: &Picture) -> Result<PlaneId> {
        let id = self.find(cx, (&picture.view, self.resolution_to_read(&picture.view)), Class::Colour, None)?;
        self.refresh(cx, id, &picture.view, &ClearValues::of_texture(true, false))?;
        Ok(id)
    }

    fn picture_size(&mut self, id: PlaneId, picture: &Picture) -> [u32; 2] {
        let size = picture.view.extent();
        [size.width, size.height].map(|side| side * self.plane(id).resolution.factor())
    }

    fn draw_picture(
        &mut self,
        cx: &mut Encoder,
        (id, picture): (PlaneId, &Picture),
        given: &PresentTarget,
    ) -> Result<()> {
        let (target, aspect) = (Target::new(cx.device(), given)?, vk::ImageAspectFlags::COLOR);
        let cover = self.cover(cx, CoverKey { source: Source::Present, format: target.format, aspect, samples: 1 })?;
        let [width, height] = self.picture_size(id, picture);
        let job = Job {
            step: [width as f32 / given.width as f32, height as f32 / given.height as f32],
            last: [width - 1, height - 1],
            swaps_red_and_blue: picture.swaps_red_and_blue.into(),
            undoes_curve: target.is_srgb().into(),
        };
        let cached = self.image(id);
        let source = cached.view(ViewDescription {
            kind: vk::ImageViewType::TYPE_2D,
            format: picture.format,
            usage: vk::ImageUsageFlags::SAMPLED,
            aspects: aspect,
            levels: picture.view.levels,
            layers: picture.view.layers,
            swizzle: Default::default(),
        })?;
        cx.begin(&cached.uses(Access::Read))?;
        let (commands, area) = (cx.commands(), Rectangle { start: [0; 2], end: [given.width, given.height] });
        target.overwrite(commands, |view| {
            cover.pass(
                commands,
                (view, area),
                &[SetEntry::Sampled(source).descriptor()],
                [(bytemuck::bytes_of(&job), [0; 2])],
            );
        });
        Ok(cx.submit_between(given.wait, given.signal)?)
    }
}
