//! The values that registers hold before a stream writes them. Those not listed are zero.

use super::*;

/// A register, how many of its repeats take the value, and the value.
type Run = (Register, usize, u32);

const ONE: u32 = 1f32.to_bits();
const FAR_CORNER: u32 = 0x4000_4000;
const NO_WINDOW_OFFSET: u32 = 0x8000_0000;

/// What every source gives: open scissors, all samples and no guard band.
const OPEN: &[Run] = &[
    (PA_SC_SCREEN_SCISSOR_BR, 1, FAR_CORNER),
    (PA_SC_WINDOW_SCISSOR_TL, 1, NO_WINDOW_OFFSET),
    (PA_SC_WINDOW_SCISSOR_BR, 1, FAR_CORNER),
    (PA_SC_CLIPRECT_RULE, 1, 0xffff),
    (PA_SC_GENERIC_SCISSOR_TL, 1, NO_WINDOW_OFFSET),
    (PA_SC_GENERIC_SCISSOR_BR, 1, FAR_CORNER),
    (PA_SC_VPORT_SCISSOR_TL, 16, NO_WINDOW_OFFSET),
    (PA_SC_VPORT_SCISSOR_BR, 16, FAR_CORNER),
    (PA_SC_EDGERULE, 1, 0xaa99_aaaa),
    (PA_CL_GB_VERT_CLIP_ADJ, 4, ONE),
    (PA_SC_AA_MASK_X0Y0_X1Y0, 2, u32::MAX),
];

const CLEARED: &[Run] = &[
    (PA_SC_CLIPRECT_BR, 4, FAR_CORNER),
    (CB_TARGET_MASK, 1, u32::MAX),
    (CB_SHADER_MASK, 1, u32::MAX),
    (PA_SC_VPORT_ZMAX, 16, ONE),
    (VGT_MAX_VTX_INDX, 1, u32::MAX),
    (DB_STENCILREFMASK, 2, 0x0100_0000),
    (SPI_PS_IN_CONTROL, 1, 2),
    (PA_CL_CLIP_CNTL, 1, 0x9_0000),
    (PA_SU_SC_MODE_CNTL, 1, 4),
    (VGT_GS_PER_ES, 1, 0x100),
    (VGT_ES_PER_GS, 1, 0x80),
    (VGT_GS_PER_VS, 1, 2),
    (PA_SC_LINE_CNTL, 1, 0x1000),
    (PA_SU_VTX_CNTL, 1, 5),
];

/// What both consoles' system libraries set.
const CONSOLE: &[Run] = &[
    (CB_COLOR_CONTROL, 1, 0xcc_0010),
    (PA_CL_CLIP_CNTL, 1, 0),
    (PA_CL_VTE_CNTL, 1, 0x43f),
    (PA_SU_POINT_SIZE, 1, 0x8_0008),
    (PA_SU_POINT_MINMAX, 1, 0xffff_0000),
    (PA_SU_LINE_CNTL, 1, 8),
    (PA_SC_MODE_CNTL_1, 1, 0x602_0000),
    (PA_SU_POLY_OFFSET_DB_FMT_CNTL, 1, 0x1e9),
    (PA_SU_VTX_CNTL, 1, 0x2d),
    (VGT_NUM_INSTANCES, 1, 1),
];

const PS4: &[Run] = &[(SPI_VS_OUT_CONFIG, 1, 2), (IA_MULTI_VGT_PARAM, 1, 0xff)];

const PS5: &[Run] = &[
    (VGT_MULTI_PRIM_IB_RESET_INDX, 1, u32::MAX),
    (CB_BLEND_CONTROL, 8, 0x2001_0001),
    (PA_SU_SC_MODE_CNTL, 1, 0x240),
    (PA_SC_MODE_CNTL_0, 1, 2),
    (VGT_GS_OUT_PRIM_TYPE, 1, 2),
    (VGT_SHADER_STAGES_EN, 1, 0x2000),
    (DB_ALPHA_TO_MASK, 1, 0xaa00),
    (GE_MAX_VTX_INDX, 1, u32::MAX),
];

fn values(tables: &'static [&'static [Run]]) -> impl Iterator<Item = (Register, u32)> {
    (tables.iter().copied().flatten())
        .flat_map(|&(register, count, value)| (0..count).map(move |n| (register.at(n), value)))
}

/// The context after CLEAR_STATE.
pub fn clear_state() -> impl Iterator<Item = (Register, u32)> {
    values(&[OPEN, CLEARED])
}

/// The state that the PS4's driver sets before a frame. Later entries replace earlier ones.
pub fn ps4() -> impl Iterator<Item = (Register, u32)> {
    values(&[OPEN, CLEARED, CONSOLE, PS4])
}

/// The state that a PS5 stream starts from.
pub fn ps5() -> impl Iterator<Item = (Register, u32)> {
    values(&[OPEN, CONSOLE, PS5])
}
