//! Atomics in buffers, through pointers and in LDS.

use super::kernel::*;

const ONE: u32 = 0x3f80_0000;
const MINUS_TWO: u32 = 0xc000_0000;

#[test]
fn each_buffer_atomic_returns_the_old_value_and_stores_its_own() {
    let cases = [
        ("swap", 5, 7, 7),
        ("sub", 5, 7, -2i32 as u32),
        ("csub", 5, 7, 0),
        ("smin", 5, u32::MAX, u32::MAX),
        ("umin", 5, u32::MAX, 5),
        ("inc", 6, 7, 7),
        ("inc", 7, 7, 0),
        ("dec", 0, 7, 7),
        ("dec", 8, 7, 7),
        ("dec", 7, 7, 6),
        ("fmin", ONE, MINUS_TWO, MINUS_TWO),
        ("fmax", MINUS_TWO, ONE, ONE),
    ];
    let line = |(n, (name, _, data, _)): (usize, &(&str, u32, u32, u32))| {
        format!("v_mov_b32 v{0}, {data:#x}\n buffer_atomic_{name} v{0}, off, s[0:3], 0 offset:{1} glc\n", n + 1, 4 * n)
    };
    let old = cases.map(|case| case.1);
    let kernel = Kernel::new(&raw(DATA, 64), cases.iter().enumerate().map(line).collect::<String>()).with(0, &old);
    assert_eq!(kernel.results(), [old]);
    assert_eq!(kernel.run().words(0, cases.len()), cases.map(|case| case.3));
}

#[test]
fn colliding_lanes_and_workgroups_lose_no_update() {
    let text = "v_mov_b32 v1, 999\n v_mov_b32 v2, -1\n v_mov_b32 v3, 0\n v_mov_b32 v4, 0
                global_atomic_inc v4, v1, s[0:1]
                global_atomic_add_x2 v4, v[2:3], s[0:1] offset:8";
    let outcome = Kernel::new(&pointer(DATA), text).with(0, &[0; 4]).threads(96).groups(20).run();
    assert_eq!(outcome.words(0, 4), [920, 0, 1920u32.wrapping_neg(), 1919]);
}

#[test]
fn buffers_and_lds_take_a_comparand_in_opposite_places() {
    let text = "v_mov_b32 v1, 9\n v_mov_b32 v2, 1\n v_mov_b32 v4, 0
                buffer_atomic_cmpswap v[1:2], off, s[0:3], 0 offset:4
                ds_write_b32 v4, v2
                ds_cmpst_b32 v4, v2, v1
                buffer_load_dword v1, off, s[0:3], 0 offset:4 glc
                ds_read_b32 v2, v4";
    assert_eq!(Kernel::new(&raw(DATA, 64), text).results(), [[9, 9]]);
}

#[test]
fn the_atomics_that_only_lds_has_follow_the_manual() {
    let text = "v_mov_b32 v5, 12\n v_mov_b32 v6, 5\n v_mov_b32 v7, 1.0\n v_mov_b32 v8, 3
                ds_write2_b32 v0, v5, v5 offset1:1
                ds_write2_b32 v0, v8, v7 offset0:2 offset1:3
                ds_rsub_u32 v0, v6
                ds_mskor_b32 v0, v6, v8 offset:4
                ds_wrap_rtn_b32 v9, v0, v6, v5 offset:8
                ds_add_f32 v0, v7 offset:12
                ds_read_b128 v[1:4], v0";
    assert_eq!(Kernel::new(&[], text).results(), [[-7i32 as u32, 11, 15, 0x4000_0000]]);
}
