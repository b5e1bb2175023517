//! What a shader must know of a T#, and the host views that go with that.

use super::cached::{Cached, SAMPLE_PLANES, describe};
use super::format::{Class, bits_format};
use super::plane::host_levels;
use crate::vk::Device;
use crate::vk::image::ViewDescription;
use ash::vk;
use memory::Memory;
use operations::image::{Run, Select, Texels, Texture, View};
use shader_translate::ir::image::{Class as KindClass, DescriptorKind, HostImage, Texel, ViewKind};
use surface::{DataFormat, NumberFormat};

/// The class of depth or stencil image that `texels` may be a view of.
pub(super) fn depth_class(texels: &Texels) -> Option<Class> {
    Class::depth(texels.view.format).filter(|_| texels.may_be_depth())
}

fn is_possible(device: &Device, texels: &Texels) -> bool {
    let (view, sampled) = (&texels.view, vk::FormatFeatureFlags::SAMPLED_IMAGE);
    let (levels, class) = (host_levels(&view.image, view.levels.first), Class::of(view.format));
    (texels.may_be_depth()
        || class.view_format(view.format).is_some_and(|format| device.format_features(format).contains(sampled)))
        && texels.layout.size() <= device.properties().v11.max_memory_allocation_size / 2
        && device.supports(&describe(device, &view.image.surface, levels, class, false))
}

/// The kind of `texture` on this host, when it is only read. An image that is all hole needs no memory.
pub(crate) fn kind_on_host(device: &Device, memory: &Memory, texture: &Texture) -> DescriptorKind {
    let holes = texture.holes(memory);
    let kind = match texture.texels() {
        Some(_) if holes == DescriptorKind::ALL_HOLES => DescriptorKind::without_texels(KindClass::Null),
        Some(texels) if !is_possible(device, texels) => DescriptorKind::without_texels(KindClass::Unhosted),
        _ => texture.kind(),
    };
    kind.with_holes(holes)
}

/// Leaves to the shader what a sampler would otherwise be told of `texels`, since the two meet only there.
pub(crate) fn meet_any_sampler(device: &Device, texels: &Texels, kind: &mut DescriptorKind) {
    use vk::ComponentSwizzle as Swizzle;
    let (format, class) = (texels.view.format, Class::of(texels.view.format));
    let mut components =
        class.channels(format.data).into_iter().zip(texels.border_order).take(format.data.component_bits().len());
    let swizzle = swizzle(texels, class);
    let is_swizzled = swizzle != [Swizzle::IDENTITY; 4] && swizzle != [Swizzle::R, Swizzle::G, Swizzle::B, Swizzle::A];
    let reorders =
        components.any(|(channel, source)| channel != source) || is_swizzled && device.is_told_border_swizzles();
    (kind.least_lod, kind.reorders_border) = (texels.least_lod(), reorders.into());
}

/// `texels` in the format that a sampler's degamma makes of theirs, if that is another.
pub(super) fn with_curve(texels: &Texels, texel: Texel) -> Option<Texels> {
    use {DataFormat::*, NumberFormat::*};
    let number = match (texel, texels.view.format.number, texels.view.format.data) {
        (Texel::Srgb, Unorm, D8 | D8_8 | D8_8_8_8 | GbGr | BgRg | Bc1 | Bc2 | Bc3 | Bc7) => Srgb,
        (Texel::Unorm, Srgb, _) => Unorm,
        _ => return None,
    };
    let mut other = texels.clone();
    other.view.format.number = number;
    Some(other)
}

/// The type and the layers of a host view of this kind.
pub(super) fn shape(view: &View, kind: ViewKind, class: Class) -> (vk::ImageViewType, Run) {
    match kind {
        ViewKind::Volume => (vk::ImageViewType::TYPE_3D, Run::one(0)),
        ViewKind::Cubes => (vk::ImageViewType::CUBE_ARRAY, Run { count: view.layers.count / 6 * 6, ..view.layers }),
        _ if class == Class::SamplePlanes => {
            let [first, count] = [view.layers.first, view.layers.count].map(|layers| layers * SAMPLE_PLANES);
            (vk::ImageViewType::TYPE_2D_ARRAY, Run { first, count })
        }
        ViewKind::Layers | ViewKind::Samples => (vk::ImageViewType::TYPE_2D_ARRAY, view.layers),
    }
}

/// The view of `cached` that a shader's `image` stands for.
pub(super) fn view(texels: &Texels, image: HostImage, cached: &Cached, class: Class) -> Option<ViewDescription> {
    let view = &texels.view;
    let (kind, layers) = shape(view, image.kind, class);
    let mut description = ViewDescription {
        kind,
        format: cached.format,
        usage: vk::ImageUsageFlags::SAMPLED,
        aspects: class.aspect(),
        levels: view.levels,
        layers,
        swizzle: Default::default(),
    };
    if let Texel::Raw { bytes, level, whole } = image.texel {
        description.format = if whole { vk::Format::R64_UINT } else { bits_format(bytes) };
        description.usage = vk::ImageUsageFlags::STORAGE;
        description.levels = Run::one((view.levels.first + u32::from(level)).min(cached.planes[0].levels.end - 1));
    } else if class.aspect() == vk::ImageAspectFlags::COLOR {
        description.format = class.view_format(view.format)?;
        description.swizzle = swizzle(texels, class);
    }
    Some(description)
}

/// How a view of colour texels that are kept in `class` reorders them.
pub(super) fn swizzle(texels: &Texels, class: Class) -> [vk::ComponentSwizzle; 4] {
    use vk::ComponentSwizzle as Swizzle;
    if depth_class(texels).is_some() {
        return Default::default();
    }
    let channels = class.channels(texels.view.format.data);
    let is_absent = |own: u8| class.stand_in().is_some_and(|stand_in| own >= stand_in.components());
    texels.select.map(|select| match select {
        Select::Zero => Swizzle::ZERO,
        Select::One => Swizzle::ONE,
        // What a stand-in has beyond the guest's components is not kept.
        Select::Component(3) if is_absent(3) => Swizzle::ONE,
        Select::Component(own) if is_absent(own) => Swizzle::ZERO,
        Select::Component(own) => {
            [Swizzle::R, Swizzle::G, Swizzle::B, Swizzle::A][usize::from(channels[usize::from(own)])]
        }
    })
}
