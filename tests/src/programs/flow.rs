//! Control flow whose results were worked out by hand.

use shader_translate::Isa;

use super::{STORE_V1, expect};
use crate::instructions::kernel::{Backend, Kernel};

fn kernel(text: &str) -> Kernel {
    Kernel::new(Isa::Gfx10_3, &format!("{text}{STORE_V1}"))
}

#[test]
fn a_scalar_counted_in_a_divergent_loop_counts_the_rounds_of_the_whole_wave() {
    let kernel = kernel(
        "s_mov_b32 s10, 0
         again: s_add_u32 s10, s10, 1
         v_cmpx_le_u32 s10, v0
         s_cbranch_execnz again
         s_mov_b64 exec, -1
         v_mov_b32 v1, s10",
    );
    expect(&kernel, 64, |_| 64);
}

#[test]
fn one_lane_takes_the_whole_wave_through_a_branch_on_vcc() {
    let kernel = kernel(
        "v_mov_b32 v1, 1
         v_cmp_eq_u32 vcc, 63, v0
         s_cbranch_vccz end
         v_mov_b32 v1, 2
         end:",
    );
    expect(&kernel, 64, |_| 2);
}

#[test]
fn exec_and_vcc_are_plain_data() {
    let kernel = kernel(
        "v_cmp_gt_u32 vcc, 40, v0
         s_lshl_b64 exec, vcc, 4
         s_bcnt1_i32_b64 s10, exec
         v_mov_b32 v1, s10
         s_not_b64 exec, exec
         v_mov_b32 v1, exec_hi
         s_mov_b64 exec, -1",
    );
    expect(&kernel, 64, |lane| if (4..44).contains(&lane) { 40 } else { 0xffff_f000 });
}

#[test]
fn a_ballot_meets_a_vector_as_a_number() {
    let text = "v_cmp_gt_u32 vcc_lo, 3, v0\n v_and_b32 v1, vcc_lo, v0";
    expect(&Kernel::with_lanes(Isa::Gfx10_3, 32, &format!("{text}{STORE_V1}")), 32, |lane| lane & 7);
}

#[test]
fn a_subroutine_returns_to_each_of_its_callers() {
    let kernel = kernel(
        "v_mov_b32 v1, v0
         s_call_b64 s[10:11], double
         v_add_nc_u32 v1, 1, v1
         s_call_b64 s[10:11], double
         s_branch end
         double: v_lshlrev_b32 v1, 1, v1
         s_setpc_b64 s[10:11]
         end:",
    );
    expect(&kernel, 64, |lane| 4 * lane + 2);
}

#[test]
fn a_long_jump_through_the_program_counter_lands_on_its_target() {
    let kernel = kernel(
        "v_mov_b32 v1, 1
         s_getpc_b64 s[10:11]
         s_add_u32 s10, s10, 16
         s_addc_u32 s11, s11, 0
         s_setpc_b64 s[10:11]
         v_mov_b32 v1, 2",
    );
    expect(&kernel, 64, |_| 1);
}

#[test]
fn a_table_after_the_code_is_read_through_the_program_counter() {
    let kernel = kernel(
        "s_getpc_b64 s[10:11]
         here: s_branch on
         table: .long 10, 20, 30, 40
         on: v_and_b32 v1, 3, v0
         v_lshlrev_b32 v1, 2, v1
         global_load_dword v1, v1, s[10:11] offset:4
         s_waitcnt 0",
    );
    expect(&kernel, 64, |lane| 10 * (lane % 4 + 1));
}

#[test]
fn a_loop_that_a_host_cuts_short_is_a_fault_and_never_a_result() {
    let kernel = kernel(
        "s_buffer_load_dword s10, s[0:3], 0
         s_waitcnt 0
         v_mov_b32 v1, 1
         again: v_mad_u32_u24 v1, v1, 3, v0
         s_sub_u32 s10, s10, 1
         s_cbranch_scc0 again",
    );
    let rounds = 70_000;
    match kernel.try_run(Backend::Gpu, &[rounds], 1) {
        Ok(output) => assert_eq!(output, [(0..=rounds).fold(1u32, |value, _| (value & 0xff_ffff) * 3)]),
        Err(error) => assert!(error.to_string().contains("loop"), "{error}"),
    }
}

#[test]
fn an_inner_loop_that_is_cut_after_running_whole_is_a_fault_and_never_a_result() {
    let kernel = kernel(
        "s_buffer_load_dwordx2 s[10:11], s[0:3], 0
         s_waitcnt 0
         v_mov_b32 v1, 1
         outer: s_mov_b32 s12, s11
         inner: v_mad_u32_u24 v1, v1, 3, v0
         s_sub_u32 s12, s12, 1
         s_cbranch_scc0 inner
         s_sub_u32 s10, s10, 1
         s_cbranch_scc0 outer",
    );
    match kernel.try_run(Backend::Gpu, &[1, 39_999], 1) {
        Ok(output) => assert_eq!(output, [(0..80_000).fold(1u32, |value, _| (value & 0xff_ffff) * 3)]),
        Err(error) => assert!(error.to_string().contains("loop"), "{error}"),
    }
}

#[test]
fn a_program_that_never_ends_is_a_fault_on_the_gpu() {
    let error = kernel("again: s_branch again").try_run(Backend::Gpu, &[0], 1).unwrap_err();
    assert!(error.to_string().contains("loop"), "{error}");
}

#[test]
fn a_loop_whose_count_is_loaded_ends_in_a_workgroup_that_fills_no_subgroup() {
    let kernel = kernel(
        "s_buffer_load_dword s10, s[0:3], 0
        v_mov_b32 v1, 0
        again: v_add_nc_u32 v1, 2, v1
        s_sub_u32 s10, s10, 1
        s_cmp_lg_u32 s10, 0
        s_cbranch_scc1 again",
    );
    assert_eq!(Kernel { threads: 11, ..kernel }.run(Backend::Gpu, &[5], 11), [10; 11]);
}
