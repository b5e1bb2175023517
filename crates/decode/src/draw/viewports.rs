//! Viewports and scissors.

use shader_translate::stage::WINDOW_SIZE;

use crate::draw::assembly::Assembly;
use crate::register_file::RegisterFile;
use operations::Cause;
use operations::draw::{Rectangle, Viewport};
use pm4::registers::*;

/// The values of CLIP_RULE that keep every pixel, and those within the first clip rectangle.
pub(super) const EVERYWHERE: u32 = 0xffff;
pub(super) const WITHIN_FIRST: u32 = 0xaaaa;

/// The hardware has 16 viewports, and uses the first unless vertices choose.
pub(super) fn count(registers: &RegisterFile) -> usize {
    if registers.is_set(PA_CL_VS_OUT_CNTL::USE_VTX_VIEWPORT_INDX) { 16 } else { 1 }
}

pub(super) fn decode(registers: &RegisterFile, assembly: &Assembly, n: usize) -> Result<Viewport, Cause> {
    use PA_CL_VTE_CNTL::*;
    let term =
        |enable, register: Register, off| if registers.is_set(enable) { registers.float(register.at(n)) } else { off };
    let mut scale =
        [term(VPORT_X_SCALE_ENA, PA_CL_VPORT_XSCALE, 1.0), term(VPORT_Y_SCALE_ENA, PA_CL_VPORT_YSCALE, 1.0)];
    let mut offset =
        [term(VPORT_X_OFFSET_ENA, PA_CL_VPORT_XOFFSET, 0.0), term(VPORT_Y_OFFSET_ENA, PA_CL_VPORT_YOFFSET, 0.0)];
    if positions_in_pixels(registers) {
        scale = [WINDOW_SIZE / 2.0; 2];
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
    let depth = if registers.is_set(DB_RENDER_CONTROL::DEPTH_CLEAR_ENABLE) {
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
    if (scale[0] < 0.0) != is_mirrored(registers) {
        return Err(Cause::unsupported("viewports of which only some mirror x"));
    }
    scale[0] = scale[0].abs();
    Ok(Viewport { scale, offset, depth, scissor: scissor(registers, n) })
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

fn window_offset(registers: &RegisterFile) -> [i32; 2] {
    use PA_SC_WINDOW_OFFSET::*;
    [WINDOW_X_OFFSET, WINDOW_Y_OFFSET].map(|field| field.signed(registers.get(PA_SC_WINDOW_OFFSET)))
}

/// What the screen, window, generic and viewport scissors and the clip rectangles leave.
pub(super) fn scissor(registers: &RegisterFile, n: usize) -> Rectangle {
    use PA_SC_WINDOW_SCISSOR_TL::*;
    let corners = |first: Register| [registers.get(first), registers.get(Register::new(first.index() + 1))];
    let rectangle = |[start, end]: [u32; 2], moves: bool| {
        let offset = if moves { window_offset(registers) } else { [0; 2] };
        let corner = |word| [0, 1].map(|axis| [TL_X, TL_Y][axis].get(word).saturating_add_signed(offset[axis]));
        Rectangle { start: corner(start), end: corner(end) }
    };
    let movable = |first| rectangle(corners(first), !WINDOW_OFFSET_DISABLE.is_set(registers.get(first)));

    let [start, end] = corners(PA_SC_SCREEN_SCISSOR_TL).map(|word| {
        [PA_SC_SCREEN_SCISSOR_TL::TL_X, PA_SC_SCREEN_SCISSOR_TL::TL_Y].map(|field| field.signed(word).max(0) as u32)
    });
    let mut left = Rectangle { start, end }
        .intersection(movable(PA_SC_WINDOW_SCISSOR_TL))
        .intersection(movable(PA_SC_GENERIC_SCISSOR_TL));
    if registers.is_set(PA_SC_MODE_CNTL_0::VPORT_SCISSOR_ENABLE) {
        left = left.intersection(movable(PA_SC_VPORT_SCISSOR_TL.at(n)));
    }
    // A draw with any other rule is made in several passes, each of which has one of these.
    match registers.field(PA_SC_CLIPRECT_RULE::CLIP_RULE) {
        EVERYWHERE => left,
        WITHIN_FIRST => left.intersection(rectangle(corners(PA_SC_CLIPRECT_TL), false)),
        _ => Rectangle::default(),
    }
}
