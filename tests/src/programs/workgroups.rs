//! Waves and workgroups that work together.

use shader_translate::Isa;

use super::{STORE_V1, expect};
use crate::instructions::kernel::Kernel;

#[test]
fn a_wave64_reduction_covers_every_lane_on_a_narrower_host() {
    let steps: String = [1, 2, 4, 8].map(|by| format!("v_add_nc_u32_dpp v1, v1, v1 row_xmask:{by}\n")).concat();
    let text = format!(
        "v_mul_u32_u24 v1, v0, v0
         {steps}
         v_permlanex16_b32 v2, v1, 0, 0
         v_add_nc_u32 v1, v1, v2
         v_readlane_b32 s10, v1, 63
         v_add_nc_u32 v1, s10, v1
         v_readfirstlane_b32 s10, v1
         v_mov_b32 v1, s10{STORE_V1}"
    );
    expect(&Kernel::new(Isa::Gfx10_3, &text), 64, |_| (0..64).map(|lane| lane * lane).sum());
}

#[test]
fn the_lanes_of_one_wave_exchange_through_lds_without_a_barrier() {
    let text = format!(
        "v_lshlrev_b32 v2, 2, v0
         ds_write_b32 v2, v0
         v_xor_b32 v2, 0xfc, v2
         ds_read_b32 v1, v2
         s_waitcnt 0{STORE_V1}"
    );
    expect(&Kernel::new(Isa::Gfx10_3, &text), 64, |lane| 63 - lane);
}

#[test]
fn a_barrier_does_not_wait_for_waves_that_have_ended() {
    let text = format!(
        "v_cmpx_gt_u32 128, v0
         s_cbranch_execz end
         v_lshlrev_b32 v2, 2, v0
         ds_write_b32 v2, v0
         s_waitcnt 0
         s_barrier
         v_xor_b32 v2, 0x100, v2
         ds_read_b32 v1, v2
         s_waitcnt 0{STORE_V1}
         end:"
    );
    let kernel = Kernel { threads: 256, ..Kernel::new(Isa::Gfx10_3, &text) };
    expect(&kernel, 256, |thread| if thread < 128 { thread ^ 64 } else { 0 });
}

#[test]
fn waves_go_on_through_barriers_in_a_loop_after_another_has_ended() {
    let text = format!(
        "v_cmpx_le_u32 64, v0
         s_cbranch_execz end
         s_add_u32 s10, s8, 4
         v_lshlrev_b32 v2, 2, v0
         v_xor_b32 v3, 0x300, v2
         v_mov_b32 v1, v0
         again: ds_write_b32 v2, v1
         s_waitcnt 0
         s_barrier
         ds_read_b32 v1, v3
         s_waitcnt 0
         s_barrier
         s_sub_u32 s10, s10, 1
         s_cbranch_scc0 again{STORE_V1}
         end:"
    );
    let kernel = Kernel { threads: 192, ..Kernel::new(Isa::Gfx10_3, &text) };
    expect(&kernel, 192, |thread| if thread < 64 { 0 } else { thread ^ 192 });
}

#[test]
fn each_workgroup_may_wait_for_the_one_before_it() {
    let text = "
        s_lshl_b32 s10, s8, 2
        v_mov_b32 v1, 0
        s_cmp_eq_u32 s8, 0
        s_cbranch_scc1 ready
        s_sub_u32 s11, s10, 4
        again: buffer_load_dword v1, off, s[4:7], s11 glc dlc
        s_waitcnt 0
        v_cmp_eq_u32 vcc_lo, 0, v1
        s_cbranch_vccnz again
        ready: v_add_nc_u32 v1, 1, v1
        buffer_store_dword v1, off, s[4:7], s10 glc";
    expect(&Kernel { groups: 40, ..Kernel::with_lanes(Isa::Gfx10_3, 32, text) }, 40, |group| group + 1);
}
