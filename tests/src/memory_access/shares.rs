//! LDS, GDS and the clock.

use cp::Generation;
use cp::memory::Span;

use super::kernel::*;

#[test]
fn waves_see_each_others_lds_after_a_barrier_and_nothing_past_its_end() {
    let text = "v_lshlrev_b32 v3, 2, v0
                ds_write_b32 v3, v0
                ds_write_b32 v3, v0 offset:1024
                s_waitcnt lgkmcnt(0)
                s_barrier
                v_sub_nc_u32 v3, 0x3fc, v3
                ds_read2st64_b32 v[1:2], v3 offset1:4";
    assert!(Kernel::new(&[], text).threads(256).results().into_iter().eq((0..256).rev().map(|other| [other, 0])));
}

#[test]
fn m0_limits_lds_on_gcn() {
    let text =
        "s_mov_b32 m0, -1\n v_lshlrev_b32 v2, 2, v0\n ds_write_b32 v2, v0\n s_mov_b32 m0, 8\n ds_read_b32 v1, v2";
    assert_eq!(Kernel::new(&[], text).on(Generation::Gfx7).threads(3).results(), [[0], [1], [0]]);
}

#[test]
fn append_and_consume_count_the_active_lanes_in_gds() {
    let text = "s_mov_b32 m0, 0x1000020
                s_mov_b64 s[12:13], exec
                v_cmpx_lt_u32 2, v0
                ds_append v1 offset:4 gds
                s_mov_b64 exec, s[12:13]
                ds_consume v1 offset:4 gds
                v_mov_b32 v3, 4
                ds_read_b32 v2, v3 gds";
    let kernel = Kernel::new(&[], text).threads(40);
    assert_eq!(kernel.results(), [[37, -3i32 as u32]; 40]);
    let spans = kernel.run().spans;
    assert!(spans.covers((Span::GDS.start + 0x104).span(4)) && spans.disjoint_from(Span::GUEST));
}

#[test]
fn a_buffer_load_can_fill_lds() {
    let text = "s_mov_b32 m0, 32\n v_lshlrev_b32 v2, 3, v0
                buffer_load_dword v2, s[0:3], 0 offen lds
                s_waitcnt vmcnt(0)
                ds_read_addtid_b32 v1";
    assert_eq!(Kernel::new(&raw(DATA, 64), text).threads(3).results(), [[0], [2], [4]]);
}

#[test]
fn the_shader_clock_rises_with_each_reading() {
    let text = "s_memtime s[12:13]\n s_memrealtime s[14:15]\n v_mov_b32 v1, s12\n v_mov_b32 v2, s14";
    let [first, second] = Kernel::new(&[], text).results()[0];
    assert!(first < second);
}
