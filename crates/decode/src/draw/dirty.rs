//! Which parts of a draw's state each register feeds.

use crate::register_file::{REGISTER_SLOTS, slot};
use pm4::registers::*;
use pm4::support::refusals;

bitflags::bitflags! {
    /// The groups of state that must be decoded again.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Dirty: u16 {
        /// The primitive type and the stages that are on.
        const ASSEMBLY = 1 << 0;
        /// The surfaces that are bound as targets.
        const SURFACES = 1 << 1;
        /// Which of them are used.
        const USAGE = 1 << 2;
        /// The pixel program and its interface.
        const PIXEL_PROGRAM = 1 << 3;
        /// The vertex program and its interface.
        const VERTEX_PROGRAM = 1 << 4;
        /// What hosts compile into a pipeline.
        const FIXED = 1 << 5;
        /// What hosts set between draws.
        const DYNAMIC = 1 << 6;
        /// Viewports and scissors.
        const VIEWPORTS = 1 << 7;
        /// The pixel program's user data.
        const PIXEL_DATA = 1 << 8;
        /// Fields that are a fault when they are set.
        const REFUSALS = 1 << 9;
        /// Anything may have changed, memory too, and no earlier draw's state may be shared.
        const ALL = u16::MAX;
    }
}

macro_rules! groups {
    ($($($group:ident)|+ : $($register:ident $([$count:expr])?),+;)*) => {
        &[$((Dirty::from_bits_retain(0 $(| Dirty::$group.bits())+), &[$(($register, groups!(@count $($count)?))),+])),*]
    };
    (@count) => { 1 };
    (@count $count:expr) => { $count };
}

/// Each register is followed by how many neighbours, itself included, go with it.
const GROUPS: &[(Dirty, &[(Register, u16)])] = groups! {
    ASSEMBLY: VGT_PRIMITIVE_TYPE, VGT_SHADER_STAGES_EN, VGT_GS_OUT_PRIM_TYPE, VGT_TF_PARAM, VGT_STRMOUT_CONFIG,
        PA_SU_SC_MODE_CNTL, PA_CL_CLIP_CNTL, PA_CL_VS_OUT_CNTL, CB_COLOR_CONTROL, DB_RENDER_CONTROL, VGT_INDEX_TYPE, VGT_MAX_VTX_INDX[4],
        VGT_MULTI_PRIM_IB_RESET_EN, GE_MIN_VTX_INDX[3], GE_MAX_VTX_INDX, PA_SC_CLIPRECT_RULE, PA_CL_NGG_CNTL,
        DB_RENDER_OVERRIDE, PA_SU_POINT_SIZE[2], PA_SU_POLY_OFFSET_FRONT_SCALE[4];
    SURFACES: DB_DEPTH_VIEW, DB_HTILE_DATA_BASE, DB_DEPTH_SIZE_XY, DB_STENCIL_CLEAR[2], DB_DEPTH_INFO[16],
        DB_HTILE_SURFACE, CB_COLOR_BASE[0xa8], CB_COLOR_CONTROL;
    USAGE: CB_TARGET_MASK[2], SPI_SHADER_COL_FORMAT, CB_COLOR_CONTROL, DB_DEPTH_CONTROL, DB_RENDER_CONTROL,
        DB_STENCIL_CONTROL, CB_BLEND_CONTROL[8], PA_SC_AA_CONFIG, DB_ALPHA_TO_MASK;
    PIXEL_PROGRAM: SPI_SHADER_PGM_LO_PS[4], SPI_PS_INPUT_CNTL[32], SPI_PS_INPUT_ENA[4], SPI_BARYC_CNTL,
        SPI_TMPRING_SIZE, SPI_SHADER_Z_FORMAT[2], DB_SHADER_CONTROL, DB_ALPHA_TO_MASK, DB_EQAA, PA_SC_MODE_CNTL_1,
        CB_SHADER_MASK, CB_BLEND_CONTROL, TA_BC_BASE_ADDR[2], PA_SC_AA_CONFIG;
    VERTEX_PROGRAM: SPI_SHADER_PGM_LO_VS[4], SPI_SHADER_PGM_LO_GS[4], SPI_SHADER_PGM_LO_ES[2], SPI_TMPRING_SIZE,
        VGT_SHADER_STAGES_EN, VGT_PRIMITIVEID_EN, VGT_INSTANCE_STEP_RATE[2], PA_CL_CLIP_CNTL, PA_CL_VTE_CNTL[2],
        PA_CL_VPORT_XSCALE, TA_BC_BASE_ADDR[2], VGT_GS_ONCHIP_CNTL, VGT_ESGS_RING_ITEMSIZE;
    FIXED: CB_BLEND_CONTROL[8], CB_COLOR_CONTROL, PA_CL_CLIP_CNTL, PA_SC_LINE_STIPPLE, PA_SC_MODE_CNTL_0[2],
        PA_SC_LINE_CNTL, PA_SC_AA_MASK_X0Y0_X1Y0[2], DB_ALPHA_TO_MASK, DB_SHADER_CONTROL, DB_EQAA, DB_RENDER_OVERRIDE,
        DB_RENDER_CONTROL, CB_TARGET_MASK, PA_SC_CONSERVATIVE_RASTERIZATION_CNTL, PA_SC_AA_CONFIG,
        PA_SC_AA_SAMPLE_LOCS[16];
    DYNAMIC: DB_RENDER_CONTROL[2], DB_DEPTH_BOUNDS_MIN[3], CB_BLEND_RED[4], DB_STENCIL_CONTROL[3], DB_DEPTH_CONTROL,
        PA_SU_SC_MODE_CNTL, PA_SU_LINE_CNTL, PA_SU_POLY_OFFSET_DB_FMT_CNTL[6];
    VIEWPORTS: DB_RENDER_CONTROL, DB_DEPTH_CLEAR[3], PA_SC_WINDOW_OFFSET[12], PA_SC_GENERIC_SCISSOR_TL[2],
        PA_SC_VPORT_SCISSOR_TL[64], PA_CL_VPORT_XSCALE[96], PA_CL_CLIP_CNTL, PA_CL_VTE_CNTL[2], PA_SC_MODE_CNTL_0,
        PA_SU_VTX_CNTL[5], DB_RENDER_OVERRIDE;
    PIXEL_DATA: SPI_SHADER_USER_DATA_PS[32];
};

/// The groups that a change to each slot of the register file touches.
pub(crate) static GROUPS_OF_SLOTS: [Dirty; REGISTER_SLOTS] = {
    let mut table = [Dirty::empty(); REGISTER_SLOTS];
    let mut group = 0;
    while group < GROUPS.len() {
        let (dirty, runs) = GROUPS[group];
        let mut run = 0;
        while run < runs.len() {
            let (first, mut count) = runs[run];
            while count > 0 {
                count -= 1;
                let slot = slot(first).expect("a draw's register is kept") + count as usize;
                table[slot] = table[slot].union(dirty);
            }
            run += 1;
        }
        group += 1;
    }
    let (lists, mut list) = ([refusals::DRAW, refusals::RDNA_DRAW], 0);
    while list < lists.len() {
        let mut rest = lists[list];
        while let [field, later @ ..] = rest {
            let slot = slot(field.register()).expect("a draw's register is kept");
            table[slot] = table[slot].union(Dirty::REFUSALS);
            rest = later;
        }
        list += 1;
    }
    table
};
