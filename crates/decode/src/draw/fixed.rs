//! The state that hosts compile into pipelines: rasterisation, multisampling and blending.

use std::ops::RangeInclusive;

use crate::draw::assembly::Assembly;
use crate::draw::targets::{ColorUse, Usage};
use crate::draw::viewports;
use crate::register_file::RegisterFile;
use operations::Cause;
use operations::draw::{
    BlendOp, BlendOperand, Equation, Factor, Fill, FixedState, SamplePlaces, Shape, TargetBlend, Viewport,
};
use pm4::registers::*;

/// ROP3's code for "the source".
const COPY: u32 = 0xcc;

pub(super) fn decode(
    registers: &RegisterFile,
    assembly: &Assembly,
    usage: &Usage,
    viewport: &Viewport,
) -> Result<FixedState, Cause> {
    let conservative = [
        PA_SC_CONSERVATIVE_RASTERIZATION_CNTL::OVER_RAST_ENABLE,
        PA_SC_CONSERVATIVE_RASTERIZATION_CNTL::UNDER_RAST_ENABLE,
    ];
    if assembly.rasterises && conservative.into_iter().any(|field| registers.is_set(field)) {
        return Err(Cause::unsupported("conservative rasterisation"));
    }
    let mut blends = [TargetBlend::default(); 8];
    for (slot, color) in usage.colors() {
        blends[slot] = blend(registers, slot, color)?;
    }
    let lines = assembly.shape == Shape::Line || assembly.fill == Fill::Lines;
    let stipple = || {
        use PA_SC_LINE_STIPPLE::*;
        let pattern = registers.field(LINE_PATTERN) as u16;
        let pattern = if registers.is_set(PATTERN_BIT_ORDER) { pattern.reverse_bits() } else { pattern };
        (pattern, registers.field(REPEAT_COUNT) as u16 + 1)
    };
    let clears_depth = registers.is_set(DB_RENDER_CONTROL::DEPTH_CLEAR_ENABLE);
    let multisamples = usage.samples > 1 && registers.is_set(PA_SC_MODE_CNTL_0::MSAA_ENABLE);
    let rop = registers.field(CB_COLOR_CONTROL::ROP3);
    let all_blend = usage.colors().all(|(slot, _)| blends[slot].equations.is_some());
    Ok(FixedState {
        discard: !assembly.rasterises,
        fill: assembly.fill,
        provoking_last: assembly.provoking_last,
        depth_from_minus_one: viewports::depth_from_minus_one(registers),
        depth_clip: depth_planes(registers) == [true; 2],
        depth_clamp: clears_depth || clamps_to(registers, viewport),
        rectangular_lines: lines && (multisamples || registers.is_set(PA_SC_LINE_CNTL::PERPENDICULAR_ENDCAP_ENA)),
        line_stipple: (lines && registers.is_set(PA_SC_MODE_CNTL_0::LINE_STIPPLE_ENABLE)).then(stipple),
        samples: usage.samples,
        sample_places: sample_places(registers, usage.samples.into()),
        sample_mask: if usage.samples > 1 { registers.get(PA_SC_AA_MASK_X0Y0_X1Y0) as u16 } else { u16::MAX },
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

/// Whether the near and the far plane clip.
pub(super) fn depth_planes(registers: &RegisterFile) -> [bool; 2] {
    use PA_CL_CLIP_CNTL::*;
    [ZCLIP_NEAR_DISABLE, ZCLIP_FAR_DISABLE].map(|off| !registers.is_set(off) && !registers.is_set(CLIP_DISABLE))
}

pub(super) fn shades_samples(registers: &RegisterFile, usage: &Usage) -> bool {
    usage.samples > 1
        && registers.is_set(PA_SC_MODE_CNTL_1::PS_ITER_SAMPLE)
        && registers.is_set(DB_EQAA::PS_ITER_SAMPLES)
}

pub(super) fn alpha_to_coverage(registers: &RegisterFile) -> bool {
    registers.is_set(DB_ALPHA_TO_MASK::ALPHA_TO_MASK_ENABLE)
        && !registers.is_set(DB_SHADER_CONTROL::ALPHA_TO_MASK_DISABLE)
}

/// The hardware clamps depth to a range of its own, and a host to the viewport's or not at all.
fn clamps_to(registers: &RegisterFile, viewport: &Viewport) -> bool {
    const ROUNDING: f32 = 1e-6;
    let [near, far] = viewport.depth;
    !registers.is_set(DB_RENDER_OVERRIDE::DISABLE_VIEWPORT_CLAMP)
        && registers.float(PA_SC_VPORT_ZMIN) >= near.min(far) - ROUNDING
        && registers.float(PA_SC_VPORT_ZMAX) <= near.max(far) + ROUNDING
}

/// Whether a target blends with a factor whose code is among `codes`.
fn uses_factor(registers: &RegisterFile, slot: usize, codes: RangeInclusive<u32>) -> bool {
    use CB_BLEND_CONTROL::*;
    let control = registers.get(CB_BLEND_CONTROL.at(slot));
    let factors = [COLOR_SRCBLEND, COLOR_DESTBLEND, ALPHA_SRCBLEND, ALPHA_DESTBLEND];
    let used = if SEPARATE_ALPHA_BLEND.is_set(control) { &factors[..] } else { &factors[..2] };
    ENABLE.is_set(control) && used.iter().any(|factor| codes.contains(&factor.get(control)))
}

/// Whether target 0's blend reads the second colour export.
pub(super) fn is_dual_source(registers: &RegisterFile) -> bool {
    uses_factor(registers, 0, 15..=18)
}

pub(super) fn reads_constant_color(registers: &RegisterFile, slot: usize) -> bool {
    uses_factor(registers, slot, 13..=14)
}

fn blend(registers: &RegisterFile, slot: usize, color: &ColorUse) -> Result<TargetBlend, Cause> {
    use CB_BLEND_CONTROL::*;
    let control = registers.get(CB_BLEND_CONTROL.at(slot));
    if !color.blends {
        return Ok(TargetBlend { write_mask: color.write_mask, equations: None });
    }
    let impossible = || Cause::register(CB_BLEND_CONTROL.at(slot), control, "no such blend factor or function");
    let equation = |source: Field, destination: Field, function: Field| {
        use BlendOp::*;
        let op = *[Add, Subtract, Min, Max, ReverseSubtract].get(function.get(control) as usize)?;
        let alpha = |inverted| Factor { operand: BlendOperand::SourceAlpha, inverted };
        let [source, destination] = match source.get(control) {
            // These two set both factors.
            both @ (11 | 12) => [alpha(both == 12), alpha(both == 11)],
            source => [factor(source)?, factor(destination.get(control))?],
        };
        Some(Equation { source, destination, op })
    };
    let rgb = equation(COLOR_SRCBLEND, COLOR_DESTBLEND, COLOR_COMB_FCN).ok_or_else(impossible)?;
    let alpha = match SEPARATE_ALPHA_BLEND.is_set(control) {
        true => equation(ALPHA_SRCBLEND, ALPHA_DESTBLEND, ALPHA_COMB_FCN).ok_or_else(impossible)?,
        false => rgb,
    };
    let equations = [rgb, with_factors(alpha, alpha_only)]
        .map(|equation| if color.opaque { with_factors(equation, over_opaque) } else { equation });
    Ok(TargetBlend { write_mask: color.write_mask, equations: Some(equations) })
}

fn factor(code: u32) -> Option<Factor> {
    use BlendOperand::*;
    let (operand, plain) = match code {
        0 | 1 => (Zero, 0),
        2 | 3 => (Source, 2),
        4 | 5 => (SourceAlpha, 4),
        6 | 7 => (DestinationAlpha, 6),
        8 | 9 => (Destination, 8),
        10 => (SourceAlphaSaturated, 10),
        13 | 14 => (Constant, 13),
        15 | 16 => (Second, 15),
        17 | 18 => (SecondAlpha, 17),
        19 | 20 => (ConstantAlpha, 19),
        _ => return None,
    };
    Some(Factor { operand, inverted: code != plain })
}

fn with_factors(equation: Equation, change: fn(Factor) -> Factor) -> Equation {
    Equation { source: change(equation.source), destination: change(equation.destination), ..equation }
}

/// What a factor means in the alpha equation.
fn alpha_only(factor: Factor) -> Factor {
    use BlendOperand::*;
    let operand = match factor.operand {
        Source => SourceAlpha,
        Destination => DestinationAlpha,
        Constant => ConstantAlpha,
        Second => SecondAlpha,
        SourceAlphaSaturated => return Factor { operand: Zero, inverted: true },
        other => other,
    };
    Factor { operand, ..factor }
}

/// The same factor, where the target's alpha counts as 1.
fn over_opaque(factor: Factor) -> Factor {
    match factor.operand {
        BlendOperand::DestinationAlpha => Factor { operand: BlendOperand::Zero, inverted: !factor.inverted },
        BlendOperand::SourceAlphaSaturated => Factor { operand: BlendOperand::Zero, inverted: false },
        _ => factor,
    }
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
