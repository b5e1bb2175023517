//! What a shader must know of a T#, and the host views that go with that.

use ash::vk;
use cp::image::{Content, Run, Select, Shape, Texels, Texture, host_channels};
use cp::memory::Memory;
use shader_translate::ir::image::{Class as KindClass, DescriptorKind, HostImage, Texel, ViewKind};
use shader_translate::isa::Dim;
use surface::NumberFormat;

use super::cached::Cached;
use super::format::{Class, bits_format, host_format};
use crate::vk::Device;
use crate::vk::image::ViewDescription;

fn dim(texels: &Texels) -> Dim {
    let size = texels.view.extent();
    match texels.shape {
        Shape::D1 => Dim::D1,
        Shape::D1Array => Dim::D1Array,
        Shape::D3 => Dim::D3,
        Shape::D2Msaa if texels.view.samples() > 1 => Dim::D2Msaa,
        Shape::D2MsaaArray if texels.view.samples() > 1 => Dim::D2MsaaArray,
        Shape::D2 | Shape::D2Msaa => Dim::D2,
        Shape::Cube
            if size.depth >= 6 && texels.view.image.surface.extent.width == texels.view.image.surface.extent.height =>
        {
            Dim::Cube
        }
        Shape::Cube | Shape::D2Array | Shape::D2MsaaArray => Dim::D2Array,
    }
}

fn select_codes(texels: &Texels) -> [u8; 4] {
    texels.select.map(|select| match select {
        Select::Zero => 0,
        Select::One => 1,
        Select::Component(component) => 4 + component,
    })
}

/// The class of depth or stencil image that `texels` may be a view of.
pub(super) fn depth_class(texels: &Texels) -> Option<Class> {
    Class::depth(texels.view.format).filter(|_| texels.shape != Shape::D3)
}

/// The kind of `texture` when it is read through a view that converts.
pub(super) fn converted(device: &Device, memory: &Memory, texture: &Texture) -> DescriptorKind {
    let plain = |class| DescriptorKind::new(class, Dim::D2);
    let texels = match &texture.content {
        Content::Null => return plain(KindClass::Null),
        Content::Fmask => return plain(KindClass::Fmask),
        Content::Impossible(_) => return plain(KindClass::Impossible),
        Content::Texels(texels) => texels,
    };
    if memory.mapped(texels.view.image.span(0..texels.layout.size())).is_empty() {
        return plain(KindClass::Null);
    }
    let format = texels.view.format;
    let sampled = |format| device.format_features(format).contains(vk::FormatFeatureFlags::SAMPLED_IMAGE);
    if depth_class(texels).is_none() && !host_format(format).is_some_and(sampled) {
        return plain(KindClass::Impossible);
    }
    let class = match format.number {
        NumberFormat::Unorm | NumberFormat::Snorm | NumberFormat::Srgb => KindClass::Float,
        number => number_class(number),
    };
    let mut kind = DescriptorKind::new(class, dim(texels));
    kind.first_slice = if texels.shape == Shape::D3 { texels.view.layers.first as u16 } else { 0 };
    // A comparison's result is reordered too, which a view would do before comparing.
    if depth_class(texels).is_some() {
        kind.select = select_codes(texels);
        kind.clamp_reference = (format.number == NumberFormat::Unorm).into();
    }
    kind
}

/// The hardware's stores leave the sRGB curve to the shader.
fn number_class(number: NumberFormat) -> KindClass {
    match number {
        NumberFormat::Unorm | NumberFormat::Srgb => KindClass::Unorm,
        NumberFormat::Snorm => KindClass::Snorm,
        NumberFormat::Uscaled => KindClass::Uscaled,
        NumberFormat::Sscaled => KindClass::Sscaled,
        NumberFormat::Uint => KindClass::Uint,
        NumberFormat::Sint => KindClass::Sint,
        NumberFormat::Float => KindClass::Float,
    }
}

/// The kind of `texels` when the shader reaches their bits, if their format is only components.
pub(super) fn raw(texels: &Texels) -> Option<DescriptorKind> {
    let (view, surface) = (&texels.view, &texels.view.image.surface);
    let widths = view.format.data.component_bits();
    let bits: u32 = widths.iter().map(|&width| u32::from(width)).sum();
    (bits == 8 * u32::from(surface.element.bytes) && bits.is_power_of_two()).then(|| {
        let mut kind = DescriptorKind::new(number_class(view.format.number), dim(texels));
        kind.raw_bits[..widths.len()].copy_from_slice(widths);
        kind.raw_levels = view.levels.count as u8;
        kind.select = select_codes(texels);
        kind.first_slice = if texels.shape == Shape::D3 { view.layers.first as u16 } else { 0 };
        kind
    })
}

/// The view of `cached` that a shader's `image` stands for.
pub(super) fn view(texels: &Texels, image: HostImage, cached: &Cached, class: Class) -> Option<ViewDescription> {
    use vk::ComponentSwizzle as Swizzle;
    let view = &texels.view;
    let (kind, layers) = match image.kind {
        ViewKind::Volume => (vk::ImageViewType::TYPE_3D, Run::one(0)),
        ViewKind::Cubes => (vk::ImageViewType::CUBE_ARRAY, Run { count: view.layers.count / 6 * 6, ..view.layers }),
        ViewKind::Layers | ViewKind::Samples => (vk::ImageViewType::TYPE_2D_ARRAY, view.layers),
    };
    let mut description = ViewDescription {
        kind,
        format: cached.format,
        usage: vk::ImageUsageFlags::SAMPLED,
        aspects: class.aspect(),
        levels: view.levels,
        layers,
        swizzle: Default::default(),
    };
    if let Texel::Raw { bytes, level } = image.texel {
        description.format = bits_format(bytes);
        description.usage = vk::ImageUsageFlags::STORAGE;
        description.levels = Run::one((view.levels.first + u32::from(level)).min(cached.planes[0].levels.end - 1));
    } else if class.aspect() == vk::ImageAspectFlags::COLOR {
        description.format = host_format(view.format)?;
        if depth_class(texels).is_none() {
            let channels = host_channels(view.format.data);
            description.swizzle = texels.select.map(|select| match select {
                Select::Zero => Swizzle::ZERO,
                Select::One => Swizzle::ONE,
                Select::Component(own) => {
                    [Swizzle::R, Swizzle::G, Swizzle::B, Swizzle::A][usize::from(channels[usize::from(own)])]
                }
            });
        }
    }
    Some(description)
}
