//! GCN's fork, join and VSKIP.

use cp::Generation;

use super::kernel::*;

/// The stack takes the first scalar registers, so the results' V# waits elsewhere.
fn results(text: &str) -> Vec<[u32; 2]> {
    let text = format!(
        "s_mov_b64 s[44:45], s[4:5]\n s_mov_b64 s[46:47], s[6:7]\n s_mov_b32 s40, 0\n {text}
         s_mov_b64 exec, -1\n s_mov_b64 s[4:5], s[44:45]\n s_mov_b64 s[6:7], s[46:47]"
    );
    Kernel::new(&[], text).on(Generation::Gfx7).threads(64).results()
}

#[test]
fn nested_forks_run_each_side_for_its_lanes_and_the_smaller_side_first() {
    // v1 says which side a lane took, and v2 when that side ran.
    let side = |number| format!("v_mov_b32 v1, {number}\n v_mov_b32 v2, s40\n s_add_u32 s40, s40, 1");
    let text = format!(
        "v_cmp_gt_u32 s[36:37], 40, v0\n s_getreg_b32 s38, hwreg(HW_REG_MODE, 29, 3)\n s_cbranch_i_fork s[36:37], low
         {}\n s_branch outer
         low: v_cmp_gt_u32 s[36:37], 10, v0\n s_getreg_b32 s39, hwreg(HW_REG_MODE, 29, 3)
         s_getpc_b64 s[42:43]\n from: s_add_u32 s42, s42, lowest - from\n s_addc_u32 s43, s43, 0
         s_cbranch_g_fork s[36:37], s[42:43]
         {}\n s_branch inner
         lowest: {}
         inner: s_cbranch_join s39
         outer: s_cbranch_join s38",
        side(7),
        side(8),
        side(9)
    );
    let expected = (0..64).map(|lane| match lane {
        0..10 => [9, 1],
        10..40 => [8, 2],
        _ => [7, 0],
    });
    assert_eq!(results(&text), expected.collect::<Vec<_>>());
}

#[test]
fn vskip_skips_vector_instructions_and_runs_scalar_ones() {
    let text = "s_add_u32 s41, s8, 4\n s_setvskip s41, 2\n v_mov_b32 v1, 5\n s_mov_b32 s40, 6
                s_setvskip s41, 1\n v_mov_b32 v2, s40";
    assert_eq!(results(text), [[0, 6]; 64]);
}
