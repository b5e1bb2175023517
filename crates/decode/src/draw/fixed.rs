//! The state that hosts compile into pipelines: rasterisation, multisampling and blending.

use crate::draw::adjustments::Adjustments;
use crate::draw::assembly::Assembly;
use crate::draw::blend::{Blend, alpha_to_coverage};
use crate::draw::targets::Usage;
use crate::draw::viewports;
use crate::register_file::RegisterFile;
use operations::Cause;
use operations::draw::{Fill, FixedState, SamplePlaces, Shape, TargetBlend};
use pm4::registers::*;

/// ROP3's code for "the source".
const COPY: u32 = 0xcc;

pub(super) fn decode(
    registers: &RegisterFile,
    assembly: &Assembly,
    usage: &Usage,
    adjustments: &Adjustments,
) -> Result<FixedState, Cause> {
    let conservative = assembly.rasterises && registers.is_set(PA_SC_CONSERVATIVE_RASTERIZATION_CNTL::OVER_RAST_ENABLE);
    if conservative && (assembly.shape, assembly.fill) != (Shape::Triangle, Fill::Solid) {
        return Err(Cause::unsupported("conservative rasterisation of anything but filled triangles"));
    }
    let mut blends = [TargetBlend::default(); 8];
    for (slot, color) in usage.colors() {
        blends[slot] =
            TargetBlend { write_mask: color.write_mask, equations: color.blend.map(Blend::for_host).transpose()? };
    }
    let lines = assembly.shape == Shape::Line || assembly.fill == Fill::Lines;
    let stipple = || {
        use PA_SC_LINE_STIPPLE::*;
        let pattern = registers.field(LINE_PATTERN) as u16;
        let pattern = if registers.is_set(PATTERN_BIT_ORDER) { pattern.reverse_bits() } else { pattern };
        (pattern, registers.field(REPEAT_COUNT) as u16 + 1)
    };

    let multisamples = usage.samples > 1 && registers.is_set(PA_SC_MODE_CNTL_0::MSAA_ENABLE);
    let rop = registers.field(CB_COLOR_CONTROL::ROP3);
    let all_blend = usage
        .colors()
        .all(|(slot, _)| blends[slot].equations.is_some() || registers.is_set(CB_BLEND_CONTROL::DISABLE_ROP3.at(slot)));
    Ok(FixedState {
        discard: !assembly.rasterises,
        fill: assembly.fill,
        provoking_last: assembly.provoking_last,
        depth_from_minus_one: viewports::depth_from_minus_one(registers),
        depth_clip: assembly.depth_planes == [true; 2],
        depth_clamp: adjustments.host_clamps_depth,
        rectangular_lines: lines && (multisamples || registers.is_set(PA_SC_LINE_CNTL::PERPENDICULAR_ENDCAP_ENA)),
        line_stipple: (lines && registers.is_set(PA_SC_MODE_CNTL_0::LINE_STIPPLE_ENABLE)).then(stipple),
        samples: usage.samples,
        sample_places: sample_places(registers, usage.samples.into()),
        sample_mask: if usage.samples > 1 { sample_mask(registers, usage.samples)? } else { u16::MAX },
        conservative,
        sample_shading: shades_samples(registers, usage),
        alpha_to_coverage: alpha_to_coverage(registers),
        // The pattern operand is not wired up, so the low half of the table is all of it.
        logic_op: (rop != COPY && !all_blend).then_some(rop as u8 & 0xf),
        blends,
    })
}

fn sample_places(registers: &RegisterFile, samples: usize) -> Option<SamplePlaces> {
    let standard: &[u8] = match samples {
        2 => &[0x44, 0xcc],
        4 => &[0xae, 0xe6, 0x2a, 0x62],
        8 => &[0xd1, 0x3f, 0x15, 0xbd, 0x5b, 0xf9, 0x73, 0x97],
        _ => return None,
    };
    // Without multisampling, a pixel's centre decides for all its samples.
    let mut pixels = [[0; 8]; 4];
    if registers.is_set(PA_SC_MODE_CNTL_0::MSAA_ENABLE) && registers.is_set(PA_SC_AA_CONFIG::MSAA_NUM_SAMPLES) {
        for (pixel, words) in pixels.iter_mut().zip(registers.values(PA_SC_AA_SAMPLE_LOCS, 16).chunks(4)) {
            pixel[..samples].copy_from_slice(&[words[0], words[1]].map(u32::to_le_bytes).as_flattened()[..samples]);
        }
    }
    pixels.iter().any(|pixel| pixel[..samples] != *standard).then_some(SamplePlaces(pixels))
}

pub(super) fn shades_samples(registers: &RegisterFile, usage: &Usage) -> bool {
    usage.samples > 1
        && registers.is_set(PA_SC_MODE_CNTL_1::PS_ITER_SAMPLE)
        && registers.is_set(DB_EQAA::PS_ITER_SAMPLES)
}

/// The hardware has a mask for each pixel of a quad, and a host one for all.
fn sample_mask(registers: &RegisterFile, samples: u8) -> Result<u16, Cause> {
    let [upper, lower] = [PA_SC_AA_MASK_X0Y0_X1Y0, PA_SC_AA_MASK_X0Y1_X1Y1].map(|masks| registers.get(masks));
    let differing = (upper ^ upper >> 16 | upper ^ lower | upper ^ lower >> 16) & ((1 << samples) - 1);
    if differing == 0 { Ok(upper as u16) } else { Err(Cause::unsupported("sample masks that differ within a quad")) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pm4::Generation;

    #[test]
    fn samples_lie_where_the_registers_say_or_at_the_centre_without_multisampling() {
        let mut registers = RegisterFile::new(Generation::Gfx10_3);
        (0..4).for_each(|pixel| registers.set(PA_SC_AA_SAMPLE_LOCS.at(4 * pixel), 0x622a_e6ae));
        assert_eq!(sample_places(&registers, 4).unwrap().place(3, 1), [0.5; 2]);

        registers.set(PA_SC_MODE_CNTL_0, PA_SC_MODE_CNTL_0::MSAA_ENABLE.mask());
        registers.set(PA_SC_AA_CONFIG, PA_SC_AA_CONFIG::MSAA_NUM_SAMPLES.of(2));
        assert_eq!(sample_places(&registers, 4), None);

        registers.set(PA_SC_AA_SAMPLE_LOCS.at(8), 0x622a_78ae);
        let places = sample_places(&registers, 4).unwrap();
        assert!(places.vary());
        assert_eq!([places.place(0, 1), places.place(2, 1)], [[0.875, 0.375], [0.0, 0.9375]]);
    }
}
