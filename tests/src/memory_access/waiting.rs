//! Waves and workgroups that wait for each other, on the CPU backend.

use super::kernel::*;

#[test]
fn a_wave_may_spin_until_a_later_one_has_stored() {
    let text = "v_mov_b32 v2, 0\n v_readfirstlane_b32 s12, v0\n s_cmp_eq_u32 s12, 0\n s_cbranch_scc1 spin
                v_mov_b32 v1, 7\n ds_write_b32 v2, v1\n s_endpgm
                spin: ds_read_b32 v1, v2\n v_cmp_eq_u32 vcc, 0, v1\n s_cbranch_vccnz spin
                buffer_store_dword v1, off, s[0:3], 0";
    assert_eq!(Kernel::new(&raw(DATA, 4), text).threads(128).run_on_cpu().unwrap().words(0, 1), [7]);
}

#[test]
fn workgroups_may_all_wait_for_the_last() {
    let text = "v_mov_b32 v1, 1\n buffer_atomic_add v1, off, s[0:3], 0
                spin: buffer_load_dword v2, off, s[0:3], 0 glc\n v_cmp_gt_u32 vcc, 3, v2\n s_cbranch_vccnz spin
                buffer_atomic_add v2, off, s[0:3], 0 offset:4";
    assert_eq!(Kernel::new(&raw(DATA, 8), text).groups(3).run_on_cpu().unwrap().words(0, 2), [3, 10]);
}

#[test]
fn a_loop_that_never_ends_is_a_fault() {
    let error = Kernel::new(&[], "spin: s_branch spin").run_on_cpu().err().unwrap();
    assert!(error.to_string().contains("budget"), "{error}");
}
