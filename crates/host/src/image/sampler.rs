//! Host samplers for the guest's.

use std::sync::Arc;

use crate::Result;
use crate::vk::image::SetEntry;
use crate::vk::{self as wrappers, Capability, Device};
use ash::vk;
use hashlink::LinkedHashMap;
use operations::image::{Border, Filter, Reduction, Sampler, Wrap};
use rustc_hash::FxBuildHasher;
use shader_translate::ir::image::Texel;

/// Vulkan promises 4,000 samplers, and dropped ones count until their submission ends.
const KEPT_SAMPLERS: usize = 1024;

/// A guest's sampler, adapted to the image that it is used with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct SamplerKey {
    pub sampler: Sampler,
    pub texel: Texel,
    /// The view's, which some devices must be told to apply to the border.
    pub swizzle: [vk::ComponentSwizzle; 4],
}

/// The samplers in use.
#[derive(Default)]
pub(super) struct Samplers(LinkedHashMap<SamplerKey, wrappers::image::Sampler, FxBuildHasher>);

impl Samplers {
    /// Drops those used longest ago if there are too many, and says whether it did.
    pub fn trim(&mut self) -> bool {
        let full = self.0.len() >= KEPT_SAMPLERS;
        // It leaves some room, since every set that may hold one is dropped with it.
        while full && self.0.len() > KEPT_SAMPLERS / 8 * 7 {
            self.0.pop_front();
        }
        full
    }

    pub fn entry(&mut self, device: &Arc<Device>, key: SamplerKey) -> Result<SetEntry> {
        if let Some(sampler) = self.0.to_back(&key) {
            return Ok(sampler.entry());
        }
        Ok(self.0.entry(key).or_insert(create(device, key)?).entry())
    }
}

/// A sampler for the bindless heap, which knows nothing of the images that it will meet but what they give.
pub(crate) fn sampler_for_any_image(
    device: &Arc<Device>,
    sampler: Sampler,
    texel: Texel,
) -> Result<wrappers::image::Sampler> {
    create(device, SamplerKey { sampler, texel, swizzle: Default::default() })
}

fn address_mode(wrap: Wrap) -> vk::SamplerAddressMode {
    match wrap {
        Wrap::Repeat => vk::SamplerAddressMode::REPEAT,
        Wrap::Mirror => vk::SamplerAddressMode::MIRRORED_REPEAT,
        Wrap::Edge => vk::SamplerAddressMode::CLAMP_TO_EDGE,
        Wrap::MirrorOnceEdge => vk::SamplerAddressMode::MIRROR_CLAMP_TO_EDGE,
        _ => vk::SamplerAddressMode::CLAMP_TO_BORDER,
    }
}

fn create(
    device: &Arc<Device>,
    SamplerKey { sampler, texel, swizzle: [r, g, b, a] }: SamplerKey,
) -> Result<wrappers::image::Sampler> {
    if sampler.lod_bias != 0 {
        device.require(Capability::LodBias)?;
    }
    let integer = matches!(texel, Texel::Uint | Texel::Sint);
    let linear = |filter| filter == Filter::Linear && !integer;
    let filter = |filter| if linear(filter) { vk::Filter::LINEAR } else { vk::Filter::NEAREST };
    let [u, v, w] = sampler.plain_wrap().map(address_mode);
    // Without a mip filter the level of detail still chooses between the other two filters.
    let most_lod = if sampler.mip.is_some() { f32::MAX } else { 0.25 };
    let [low, high] = sampler.lod_range.map(|lod| (f32::from(lod) / 256.0).min(most_lod));
    let most_bias = device.limits().max_sampler_lod_bias;
    let mut info = vk::SamplerCreateInfo::default()
        .mag_filter(filter(sampler.magnify))
        .min_filter(filter(sampler.minify))
        .mipmap_mode(vk::SamplerMipmapMode::from_raw(sampler.mip.is_some_and(linear).into()))
        .address_mode_u(u)
        .address_mode_v(v)
        .address_mode_w(w)
        .mip_lod_bias((f32::from(sampler.lod_bias) / 256.0).clamp(-most_bias, most_bias))
        .anisotropy_enable(sampler.anisotropy > 1 && !integer && device.has(Capability::Anisotropy))
        .max_anisotropy(f32::from(sampler.anisotropy).min(device.limits().max_sampler_anisotropy))
        .compare_enable(texel == Texel::Depth)
        .compare_op(vk::CompareOp::from_raw(sampler.compare.into()))
        .min_lod(low)
        .max_lod(high.max(low));
    if sampler.separate_faces && device.has(Capability::SeparateCubeFaces) {
        info = info.flags(vk::SamplerCreateFlags::NON_SEAMLESS_CUBE_MAP_EXT);
    }

    let mut reduction = vk::SamplerReductionModeCreateInfo::default();
    if sampler.reduction != Reduction::Blend && texel != Texel::Depth {
        device.require(Capability::MinMaxFilters)?;
        let least = sampler.reduction == Reduction::Min;
        reduction.reduction_mode = if least { vk::SamplerReductionMode::MIN } else { vk::SamplerReductionMode::MAX };
        info = info.push_next(&mut reduction);
    }

    let mut custom = vk::SamplerCustomBorderColorCreateInfoEXT::default();
    let float_colour = match sampler.border {
        Border::TransparentBlack => vk::BorderColor::FLOAT_TRANSPARENT_BLACK,
        Border::OpaqueBlack => vk::BorderColor::FLOAT_OPAQUE_BLACK,
        Border::OpaqueWhite => vk::BorderColor::FLOAT_OPAQUE_WHITE,
        Border::Custom(uint32) => {
            device.require(Capability::BorderColors)?;
            custom.custom_border_color = vk::ClearColorValue { uint32 };
            info = info.push_next(&mut custom);
            vk::BorderColor::FLOAT_CUSTOM_EXT
        }
    };
    // Each integer colour has the number after its float.
    info.border_color = vk::BorderColor::from_raw(float_colour.as_raw() + i32::from(integer));
    let mut mapping =
        vk::SamplerBorderColorComponentMappingCreateInfoEXT::default().components(vk::ComponentMapping { r, g, b, a });
    if device.is_told_border_swizzles() {
        info = info.push_next(&mut mapping);
    }
    Ok(wrappers::image::Sampler::new(device, &info)?)
}
