//! What a few small programs become.

use insta::assert_snapshot;
use shader_translate::Capabilities;

use crate::{program, specialisation, spirv_tool, translate};

const SCALE: &str = "
    v_lshl_add_u32 v0, s8, 7, v0
    v_lshlrev_b32 v0, 4, v0
    buffer_load_dwordx4 v[1:4], v0, s[0:3], 0 offen
    s_waitcnt 0
    v_fma_f32 v1, v1, v2, -v3
    v_mul_f32 v1, v4, v1
    buffer_store_dword v1, v0, s[4:7], 0 offen";

const COLLATZ: &str = "
    v_add_nc_u32 v1, 1, v0
    v_mov_b32 v2, 0
    s_mov_b64 s[10:11], exec
    again: v_cmpx_ne_u32 1, v1
    s_cbranch_execz end
    v_and_b32 v3, 1, v1
    v_cmp_eq_u32 vcc, 0, v3
    s_and_saveexec_b64 s[12:13], vcc
    v_lshrrev_b32 v1, 1, v1
    s_andn2_b64 exec, s[12:13], exec
    v_mad_u32_u24 v1, v1, 3, 1
    s_mov_b64 exec, s[12:13]
    v_add_nc_u32 v2, 1, v2
    s_branch again
    end: s_mov_b64 exec, s[10:11]
    buffer_store_dword v2, v0, s[4:7], 0 offen";

const TWO_ENTRIES: &str = "
    s_cmp_eq_u32 s8, 0
    s_cbranch_scc1 second
    first: s_add_u32 s8, s8, 3
    second: s_lshr_b32 s8, s8, 1
    s_cmp_gt_u32 s8, 4
    s_cbranch_scc1 first
    v_mov_b32 v1, s8
    buffer_store_dword v1, off, s[4:7], 0";

fn ir(text: &str) -> String {
    let program = program(text);
    program.variant(&specialisation(&program), &[]).to_string()
}

fn spirv(text: &str) -> String {
    spirv_tool(
        "spirv-dis",
        &["--no-header", "--no-indent", "--raw-id"],
        &translate(&program(text), Capabilities::default()),
    )
}

#[test]
fn straight_code_has_no_masks_and_one_wide_load() {
    assert_snapshot!("scale_ir", ir(SCALE));
    assert_snapshot!("scale_spirv", spirv(SCALE));
}

#[test]
fn a_divergent_loop_keeps_its_masks_as_bools_and_loses_them_on_the_host() {
    assert_snapshot!("collatz_ir", ir(COLLATZ));
    assert_snapshot!("collatz_spirv", spirv(COLLATZ));
}

#[test]
fn a_loop_with_two_entries_gets_one_header() {
    assert_snapshot!("two_entries_ir", ir(TWO_ENTRIES));
}
