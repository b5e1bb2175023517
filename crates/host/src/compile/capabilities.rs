//! A device, as the translator is told of it.

use ash::vk::{ShaderFloatControlsIndependence, TRUE};
use shader_translate::{Capabilities, FloatControls};

use crate::vk::{Capability, Device, HostQuirks};

/// The flags of [`FloatControls`], in their order.
fn controls(present: [u32; 4]) -> FloatControls {
    let flags = FloatControls::all().iter().zip(present);
    flags.filter(|&(_, present)| present == TRUE).map(|(flag, _)| flag).collect()
}

pub(super) fn of(device: &Device) -> Capabilities {
    let (properties, limits) = (device.properties(), device.limits());
    let (v12, v13) = (&properties.v12, &properties.v13);
    let [min_subgroup_size, max_subgroup_size] = match device.has(Capability::SubgroupSizes) {
        true => [v13.min_subgroup_size, v13.max_subgroup_size],
        false => [properties.v11.subgroup_size; 2],
    };
    let tied_to_singles = match v12.denorm_behavior_independence {
        ShaderFloatControlsIndependence::NONE => FloatControls::PRESERVES_DENORMALS | FloatControls::FLUSHES_DENORMALS,
        _ => FloatControls::empty(),
    };
    Capabilities {
        min_subgroup_size,
        max_subgroup_size,
        workgroup_memory_bytes: limits.max_compute_shared_memory_size,
        workgroup_invocations: limits.max_compute_work_group_invocations,
        push_dwords: (limits.max_push_constants_size / 16 * 4).min(64),
        float16: device.has(Capability::Float16),
        float64: device.has(Capability::Float64),
        buffer_atomics_64: device.has(Capability::BufferAtomics64),
        image_atomics_64: device.has(Capability::ImageAtomics64),
        half: controls([
            v12.shader_signed_zero_inf_nan_preserve_float16,
            v12.shader_denorm_preserve_float16,
            v12.shader_denorm_flush_to_zero_float16,
            v12.shader_rounding_mode_rte_float16,
        ]) - tied_to_singles,
        single: controls([
            v12.shader_signed_zero_inf_nan_preserve_float32,
            v12.shader_denorm_preserve_float32,
            v12.shader_denorm_flush_to_zero_float32,
            v12.shader_rounding_mode_rte_float32,
        ]),
        double: controls([
            v12.shader_signed_zero_inf_nan_preserve_float64,
            v12.shader_denorm_preserve_float64,
            v12.shader_denorm_flush_to_zero_float64,
            v12.shader_rounding_mode_rte_float64,
        ]) - tied_to_singles,
        fuses_fma: device.has_quirk(HostQuirks::FUSES_FMA),
        multisampled_storage: device.has(Capability::MultisampledStorage),
        depth_bounds: device.has(Capability::DepthBounds),
        stencil_export: device.has(Capability::StencilExport),
        quirks: device.shader_quirks(),
    }
}
