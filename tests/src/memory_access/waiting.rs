//! Waves and workgroups that wait for each other.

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

#[test]
fn a_global_barrier_holds_each_workgroup_until_all_have_come_and_serves_again() {
    // The last workgroup arms the barrier and lets the others start.
    let text = "s_mov_b32 m0, 0x30000\n v_mov_b32 v1, 2\n s_cmp_eq_u32 s8, 2\n s_cbranch_scc0 others
                ds_gws_init v1 offset:1 gds\n ds_gws_sema_br v1 gds\n s_branch all
                others: ds_gws_sema_p gds
                all: v_mov_b32 v2, 1\n buffer_atomic_add v2, off, s[0:3], 0\n ds_gws_barrier v1 offset:1 gds
                buffer_load_dword v3, off, s[0:3], 0 glc\n ds_gws_barrier v1 offset:1 gds
                buffer_atomic_add v3, off, s[0:3], 0";
    assert_eq!(Kernel::new(&raw(DATA, 4), text).groups(3).run_on_cpu().unwrap().words(0, 1), [12]);
}

#[test]
fn a_global_semaphore_lets_through_one_wave_for_each_signal_or_all_that_wait() {
    let run = |release| {
        let text = format!(
            "s_mov_b32 m0, 0\n s_cmp_eq_u32 s8, 2\n s_cbranch_scc0 wait\n {release}\n s_endpgm
             wait: ds_gws_sema_p gds\n v_mov_b32 v1, 1\n buffer_atomic_add v1, off, s[0:3], 0"
        );
        Kernel::new(&raw(DATA, 4), text).groups(3).run_on_cpu().map(|outcome| outcome.words(0, 1)[0])
    };
    assert_eq!(run("ds_gws_sema_v gds\n ds_gws_sema_v gds"), Ok(2));
    let until_both = "again: ds_gws_sema_release_all gds\n buffer_load_dword v1, off, s[0:3], 0 glc
                      v_cmp_ne_u32 vcc, 2, v1\n s_cbranch_vccnz again";
    assert_eq!(run(until_both), Ok(2));
}

#[test]
fn waves_take_their_turns_at_ordered_counts_in_the_order_of_their_launch() {
    // Earlier waves dawdle for longer. Each adds its number plus one, and then swaps its number in.
    let text = "v_readfirstlane_b32 s12, v0\n s_lshr_b32 s12, s12, 6\n s_lshl_b32 s13, s8, 1\n s_add_u32 s12, s12, s13
                s_sub_u32 s13, 8, s12\n s_mul_i32 s13, s13, 300
                dawdle: s_sub_u32 s13, s13, 1\n s_cbranch_scc0 dawdle
                s_or_b32 m0, s12, 0x100000\n v_mov_b32 v5, s12\n s_add_u32 s13, s12, 1\n v_mov_b32 v6, s13
                ds_ordered_count v1, v6 offset:0x104 gds\n ds_ordered_count v2, v5 offset:0x1308 gds
                v_lshlrev_b32 v3, 3, v5\n buffer_store_dwordx2 v[1:2], v3, s[0:3], 0 offen";
    let expected = [0, 0, 1, 0, 3, 1, 6, 2, 10, 3, 15, 4, 21, 5, 28, 6];
    for (generation, groups) in [(cp::Generation::Gfx7, 4), (cp::Generation::Gfx10_3, 4), (cp::Generation::Gfx10_3, 1)]
    {
        let kernel = Kernel::new(&raw(DATA, 64), text).on(generation).threads(512 / groups).groups(groups);
        assert_eq!(Kernel { is_ordered: true, ..kernel }.run().words(0, 16), expected);
    }
}
