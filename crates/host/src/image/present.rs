//! Display buffers as wgpu textures.

use super::Images;
use super::clear::ClearValues;
use super::format::Class;
use super::kernels::Source;
use super::plane::Part;
use crate::acquire::Result;
use crate::encoder::Encoder;
use crate::recording::{Access, Uses};
use crate::vk::Descriptor;
use crate::{HostBackend, HostDevice};
use operations::Cause;
use operations::image::{Run, View};
use surface::{ComponentSwap, DataFormat, Dimension, Format, NumberFormat};
use wgpu::{TextureFormat, TextureUsages, TextureUses};

fn texture_format(format: Format) -> Option<TextureFormat> {
    match (format.data, format.number) {
        (DataFormat::D8_8_8_8, NumberFormat::Unorm) => Some(TextureFormat::Rgba8Unorm),
        (DataFormat::D8_8_8_8, NumberFormat::Srgb) => Some(TextureFormat::Rgba8UnormSrgb),
        (DataFormat::D2_10_10_10, NumberFormat::Unorm | NumberFormat::Srgb) => Some(TextureFormat::Rgb10a2Unorm),
        (DataFormat::D16_16_16_16, NumberFormat::Float) => Some(TextureFormat::Rgba16Float),
        _ => None,
    }
}

/// Has wgpu take `texture` to `state`, after `first`. wgpu then keeps it until that submission is done.
fn transition(
    host: &HostDevice,
    texture: &wgpu::Texture,
    state: TextureUses,
    first: impl FnOnce(&mut wgpu::CommandEncoder),
) {
    let mut encoder = host.device().create_command_encoder(&Default::default());
    first(&mut encoder);
    encoder
        .transition_resources([].into_iter(), [wgpu::TextureTransition { texture, selector: None, state }].into_iter());
    host.with_queue(|| host.queue().submit([encoder.finish()]));
}

/// A texture that is ready to be copied to. wgpu would zero it on first use if it had not seen it cleared.
fn blank_texture(host: &HostDevice, size: wgpu::Extent3d, format: TextureFormat) -> wgpu::Texture {
    let texture = host.device().create_texture(&wgpu::TextureDescriptor {
        label: Some("display buffer"),
        size,
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: TextureUsages::TEXTURE_BINDING
            | TextureUsages::COPY_SRC
            | TextureUsages::COPY_DST
            | TextureUsages::RENDER_ATTACHMENT,
        view_formats: &[],
        texture_binding_view_dimension: None,
    });
    transition(host, &texture, TextureUses::COPY_DST, |encoder| {
        let view = &texture.create_view(&Default::default());
        let cleared =
            wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target: None, ops: Default::default() };
        encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(cleared)],
            ..Default::default()
        });
    });
    texture
}

impl HostBackend {
    /// A new texture with what the first level and layer of `view` hold after all work so far. Nothing
    /// passes through the CPU, and the call does not wait for the GPU.
    ///
    /// The view has 8 or 10 bits or a half to each of four components, in the `Standard` or the
    /// `Alternate` order. The texture is `Rgba8Unorm`, `Rgba8UnormSrgb`, `Rgb10a2Unorm` or `Rgba16Float`.
    /// It can be sampled or copied from by anything submitted to the device's queue later, and to Vulkan
    /// it is in the layout SHADER_READ_ONLY_OPTIMAL.
    pub fn present(&self, view: &View, swap: ComponentSwap) -> Result<wgpu::Texture, Cause> {
        let (surface, size) = (&view.image.surface, view.extent());
        let plain =
            surface.samples == 1 && surface.dimension == Dimension::Layers && surface.element == view.format.element();
        let within = view.levels.first < surface.levels.into() && view.layers.first < surface.extent.depth;
        let ordered = matches!(swap, ComponentSwap::Standard | ComponentSwap::Alternate);
        let format = texture_format(view.format).filter(|_| plain && within && ordered);
        let format = format.ok_or_else(|| Cause::unsupported(format!("presenting {view:?} in the order {swap:?}")))?;
        let view = View { levels: Run::one(view.levels.first), layers: Run::one(view.layers.first), ..*view };
        self.with_recorder(|recorder| {
            let host = recorder.cx.device().host().clone();
            let limit = host.device().limits().max_texture_dimension_2d;
            if size.width.max(size.height) > limit {
                return Err(Cause::limit("the size of a display buffer", limit.into()).into());
            }
            let size = wgpu::Extent3d { width: size.width, height: size.height, depth_or_array_layers: 1 };
            let texture = blank_texture(&host, size, format);
            let copied = recorder.images.copy_out(&mut recorder.cx, &view, swap, &texture);
            let submitted = recorder.cx.submit();
            transition(&host, &texture, TextureUses::RESOURCE, |_| ());
            copied.and(submitted.map_err(Into::into)).map(|()| texture)
        })
    }
}

impl Images {
    fn copy_out(&mut self, cx: &mut Encoder, view: &View, swap: ComponentSwap, texture: &wgpu::Texture) -> Result<()> {
        let id = self.find(cx, view, Class::Colour, None)?;
        self.refresh(cx, id, view, &ClearValues::of_texture(true, false))?;
        let part = Part { level: view.levels.first, slices: view.layers.range() };
        for piece in self.pieces(cx, id, &part) {
            let packed = self.take(cx, id, &piece)?;
            if swap == ComponentSwap::Alternate {
                let kernel = self.kernel(cx, Source::Swap(piece.elements), "swap")?;
                let fours = piece.row_elements() / 4 * piece.rows.len() as u32;
                let job = [fours, view.format.data.component_bits()[0].into()];
                cx.begin(Uses::new().buffer(packed, Access::Write))?;
                kernel.bind(
                    cx.commands(),
                    &[0, 1].map(|binding| (binding, Descriptor::storage(packed))),
                    bytemuck::cast_slice(&job),
                );
                cx.commands().dispatch([fours.div_ceil(256), 1, 1]);
            }
            cx.begin(Uses::new().buffer(packed, Access::Read))?;
            cx.commands().copy_to_texture(packed, piece.row_elements(), texture, piece.rows.clone());
        }
        Ok(())
    }
}
