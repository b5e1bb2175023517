//! Viewports.
//!
//! To the hardware a viewport is only a scale and an offset: primitives run on to the guard band, or with no clipping
//! to the scissor. A host cuts them at the viewport's edge. Where that could show, the host's viewport is doubled until
//! it holds every pixel that can be drawn, and positions are halved as often. Both are exact.

use crate::draw::assembly::Assembly;
use crate::draw::scissors::{scissor, window_offset};
use crate::draw::targets::Usage;
use crate::register_file::RegisterFile;
use operations::Cause;
use operations::draw::{Rectangle, Shape, Viewport};
use pm4::registers::*;
use shader_translate::stage::{WINDOW_SIZE, Widening};

/// Appends the viewports of a draw, and says what its vertices must know of them.
pub(super) fn decode(
    registers: &RegisterFile,
    assembly: &Assembly,
    usage: &Usage,
    all: &mut Vec<Viewport>,
) -> Result<Widening, Cause> {
    // The hardware has 16 viewports, and uses the first unless vertices choose.
    let (first, count) = (all.len(), if registers.is_set(PA_CL_VS_OUT_CNTL::USE_VTX_VIEWPORT_INDX) { 16 } else { 1 });
    for n in 0..count {
        all.push(viewport(registers, assembly, usage, n)?);
    }
    Ok(if assembly.rasterises {
        widen(registers, assembly.shape, usage, &mut all[first..])
    } else {
        Widening::default()
    })
}

fn term(registers: &RegisterFile, enable: Field, register: Register, off: f32) -> f32 {
    if registers.is_set(enable) { registers.float(register) } else { off }
}

/// Half a viewport's width and height, as the host's vertex shader scales to.
pub(super) fn scale(registers: &RegisterFile, n: usize) -> [f32; 2] {
    use PA_CL_VTE_CNTL::*;
    if positions_in_pixels(registers) {
        return [WINDOW_SIZE / 2.0; 2];
    }
    [(VPORT_X_SCALE_ENA, PA_CL_VPORT_XSCALE), (VPORT_Y_SCALE_ENA, PA_CL_VPORT_YSCALE)]
        .map(|(enable, register)| term(registers, enable, register.at(n), 1.0))
}

fn viewport(registers: &RegisterFile, assembly: &Assembly, usage: &Usage, n: usize) -> Result<Viewport, Cause> {
    use PA_CL_VTE_CNTL::*;
    let term = |enable, register: Register, off| term(registers, enable, register.at(n), off);
    let mut scale = scale(registers, n);
    let mut offset =
        [term(VPORT_X_OFFSET_ENA, PA_CL_VPORT_XOFFSET, 0.0), term(VPORT_Y_OFFSET_ENA, PA_CL_VPORT_YOFFSET, 0.0)];
    if positions_in_pixels(registers) {
        offset = offset.map(|offset| offset + WINDOW_SIZE / 2.0);
    }
    if !registers.is_set(PA_SU_VTX_CNTL::PIX_CENTER) {
        offset = offset.map(|offset| offset + 0.5);
    }
    if assembly.window_offset {
        let window = window_offset(registers);
        offset = [0, 1].map(|axis| offset[axis] + window[axis] as f32);
    }

    let (z_scale, z_offset) =
        (term(VPORT_Z_SCALE_ENA, PA_CL_VPORT_ZSCALE, 1.0), term(VPORT_Z_OFFSET_ENA, PA_CL_VPORT_ZOFFSET, 0.0));
    let depth = if usage.clears_depth {
        [registers.float(DB_DEPTH_CLEAR); 2]
    } else if depth_from_minus_one(registers) {
        [z_offset - z_scale, z_offset + z_scale]
    } else {
        [z_offset, z_offset + z_scale]
    };

    let covers_something =
        scale.iter().all(|scale| scale.is_normal()) && offset.iter().all(|offset| offset.is_finite());
    if !covers_something {
        return Ok(Viewport { scale: [1.0; 2], ..Viewport::default() });
    }
    if n == 0
        && assembly.rasterises
        && (0..2).any(|axis| {
            scale[axis].abs() > WINDOW_SIZE / 2.0 || offset[axis].abs() + scale[axis].abs() > 2.0 * WINDOW_SIZE
        })
    {
        return Err(Cause::limit("the size of a viewport, or half its distance from the origin,", WINDOW_SIZE as u64));
    }
    if (scale[0] < 0.0) != is_mirrored(registers) {
        return Err(Cause::unsupported("viewports of which only some mirror x"));
    }
    scale[0] = scale[0].abs();
    Ok(Viewport { scale, offset, depth, scissor: scissor(registers, n) })
}

/// The pixels whose centres lie within `band` times a viewport.
fn guard_band(viewport: &Viewport, band: [f32; 2]) -> Rectangle {
    let edge = |sign: f32| {
        [0, 1].map(|axis| (viewport.offset[axis] + sign * band[axis] * viewport.scale[axis].abs() - 0.5).ceil() as u32)
    };
    Rectangle { start: edge(-1.0), end: edge(1.0) }
}

fn widen(registers: &RegisterFile, shape: Shape, usage: &Usage, viewports: &mut [Viewport]) -> Widening {
    // Rectangles and points are never cut.
    let clips = !registers.is_set(PA_CL_CLIP_CNTL::CLIP_DISABLE);
    let is_cut = clips && matches!(shape, Shape::Line | Shape::Triangle);
    let band = [PA_CL_GB_HORZ_CLIP_ADJ, PA_CL_GB_VERT_CLIP_ADJ].map(|band| registers.float(band).max(1.0));
    let targets = Rectangle { start: [0; 2], end: usage.size.unwrap_or([WINDOW_SIZE as u32; 2]) };
    let (mut doublings, mut largest) = ([0; 2], [0f32; 2]);
    for viewport in viewports.iter() {
        let mut area = viewport.scissor.intersection(targets);
        if is_cut {
            area = area.intersection(guard_band(viewport, band));
        }
        for axis in (0..2).filter(|_| !area.size().contains(&0)) {
            let (centre, half) = (viewport.offset[axis], viewport.scale[axis].abs());
            let farthest = (centre - area.start[axis] as f32).max(area.end[axis] as f32 - centre) - 0.5;
            if farthest > half {
                doublings[axis] = doublings[axis].max((farthest / half).log2().ceil() as u8);
            }
            largest[axis] = largest[axis].max(half);
        }
    }
    if doublings != [0; 2] {
        // No host need have a larger viewport than the window.
        doublings = [0, 1].map(|axis| doublings[axis].min((WINDOW_SIZE / 2.0 / largest[axis]).log2() as u8).min(32));
        for viewport in viewports {
            if is_cut {
                viewport.scissor = viewport.scissor.intersection(guard_band(viewport, band));
            }
            viewport.scale = [0, 1].map(|axis| viewport.scale[axis] * 2f32.powi(doublings[axis].into()));
        }
    }
    let discards = clips
        && (shape == Shape::Point || (is_cut && doublings != [0; 2]))
        && [PA_CL_GB_HORZ_DISC_ADJ, PA_CL_GB_VERT_DISC_ADJ].iter().all(|&band| registers.float(band) <= 1.0);
    Widening { doublings, discards }
}

pub(super) fn is_mirrored(registers: &RegisterFile) -> bool {
    registers.is_set(PA_CL_VTE_CNTL::VPORT_X_SCALE_ENA) && registers.float(PA_CL_VPORT_XSCALE) < 0.0
}

pub(super) fn positions_in_pixels(registers: &RegisterFile) -> bool {
    !registers.is_set(PA_CL_VTE_CNTL::VPORT_X_SCALE_ENA) && !registers.is_set(PA_CL_VTE_CNTL::VPORT_Y_SCALE_ENA)
}

/// Only clipping tells the two conventions apart. Without it, or without a transform, the one from 0 loses no precision.
pub(super) fn depth_from_minus_one(registers: &RegisterFile) -> bool {
    !registers.is_set(PA_CL_CLIP_CNTL::DX_CLIP_SPACE_DEF)
        && registers.is_set(PA_CL_VTE_CNTL::VPORT_Z_SCALE_ENA)
        && (!registers.is_set(PA_CL_CLIP_CNTL::CLIP_DISABLE) || registers.float(PA_CL_VPORT_ZOFFSET) != 0.0)
}
