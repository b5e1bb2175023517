//! What vertex and pixel programs compute, in waves that are far from full.

use cp::registers::*;

use super::scene::{EXPORT, FETCH, PIXEL_PROGRAM, SPARE, Scene, VERTEX_PROGRAM, cover, primitive, rows};

#[test]
fn a_derivative_tells_helpers_from_pixels() {
    let mut scene = Scene::new();
    scene.program(
        PIXEL_PROGRAM,
        "s_mov_b64 s[4:5], exec
        s_wqm_b64 exec, exec
        v_cndmask_b32_e64 v2, 4.0, 1.0, s[4:5]
        v_mov_b32_dpp v3, v2 quad_perm:[1,0,3,2] row_mask:0xf bank_mask:0xf
        s_mov_b64 exec, s[4:5]
        exp mrt0 v3, v3, off, off done vm
        s_endpgm",
    );
    scene.set(PA_SC_GENERIC_SCISSOR_BR, 8 << 16 | 3).draw(primitive::RECTANGLES, &cover(0.5, 1.0));
    assert_eq!(scene.picture()[0], "114.....");
}

#[test]
fn a_nan_fails_the_comparisons_that_every_number_would_pass() {
    let cases = [
        "v_cmp_gt_f32_e64 vcc, |v4|, -1.0",
        "v_cmp_ge_f32_e64 vcc, |v4|, 0",
        "v_cmp_lt_f32_e64 vcc, -|v4|, 1.0",
        "v_mul_f32 v5, v4, v4\nv_cmp_le_f32 vcc, 0, v5",
        "v_exp_f32 v5, v4\nv_cmp_le_f32 vcc, 0, v5",
        "v_sqrt_f32 v5, v4\nv_cmp_lt_f32 vcc, -1.0, v5",
        "v_cmp_ge_f32 vcc, 0x7f800000, v4",
        "v_cmp_eq_f32 vcc, v4, v4",
        "v_exp_f32 v5, v4\nv_cmp_lt_f32_e64 vcc, -v5, 0",
        "v_add_f32_e64 v5, |v4|, 1.0\nv_cmp_lt_f32 vcc, 0, v5",
        "v_cmp_le_f32_e64 vcc, -|v4|, |v4|",
        "v_cmp_gt_f32_e64 vcc, |v4|, 0",
    ];
    let mut scene = Scene::new();
    scene.set(SPI_SHADER_PGM_RSRC2_PS, SPI_SHADER_PGM_RSRC2_PS::USER_SGPR.of(2));
    let results = cases.map(|case| {
        let export = "v_cndmask_b32_e64 v2, 1.0, 2.0, vcc\nexp mrt0 v2, v2, off, off done vm\ns_endpgm";
        scene.program(PIXEL_PROGRAM, &format!("v_rcp_f32 v4, s1\nv_mul_f32 v4, s0, v4\n{case}\n{export}"));
        [0.0f32, 4.0].map(|both| {
            scene.stream.set(SPI_SHADER_USER_DATA_PS, &[both.to_bits(); 2]);
            scene.draw(primitive::RECTANGLES, &cover(0.5, 1.0)).pixels()[0][0][0]
        })
    });
    assert_eq!(results, [[1.0, 2.0]; 12]);
}

#[test]
fn registers_that_hold_a_mask_on_one_path_keep_their_number_on_another() {
    // They hold a mask only on the way out of the loop, after the number has been copied.
    const TRIPLE_PAST_100: &str = "
        s_mov_b64 s[16:17], 1
        s_branch round
    latch:
        s_andn2_b64 vcc, exec, s[18:19]
        s_cbranch_vccz done
    round:
        s_mov_b64 s[12:13], s[16:17]
        s_mov_b64 s[18:19], -1
        v_cmp_gt_u32_e64 s[16:17], 100, s12
        s_and_b64 vcc, exec, s[16:17]
        s_cbranch_vccz latch
        s_mul_i32 s16, s12, 3
        s_mov_b32 s17, 0
        s_mov_b64 s[18:19], 0
        s_branch latch
    done:
        s_mov_b32 s14, 243
        s_mov_b32 s15, 0
        s_cmp_eq_u64 s[12:13], s[14:15]
        s_cselect_b32 s12, 3, 1
        v_cvt_f32_u32 v8, s12";
    let pixel = format!("{TRIPLE_PAST_100}\nexp mrt0 v8, v8, off, off done vm\ns_endpgm");
    for (address, source) in [(PIXEL_PROGRAM, pixel), (VERTEX_PROGRAM, format!("{FETCH}{TRIPLE_PAST_100}{EXPORT}"))] {
        let mut scene = Scene::new();
        scene.program(address, &source).draw(primitive::RECTANGLES, &cover(0.5, 5.0));
        assert_eq!(scene.picture(), rows("33333333"));
    }
}

#[test]
fn scalars_come_back_from_any_lane_across_branches() {
    // Each path spills a V#, a number and a mask of its own.
    let spill = |first, value| {
        let descriptor = (0..4).map(|n| format!("v_writelane_b32 v20, s{}, {}\n", first + n, 30 + n));
        format!(
            "{}v_writelane_b32 v20, {value}, 61\nv_writelane_b32 v20, exec_lo, 8\nv_writelane_b32 v20, exec_hi, 9",
            descriptor.collect::<String>()
        )
    };
    let reload: String = (0..4).map(|n| format!("v_readlane_b32 s{}, v20, {}\n", 12 + n, 30 + n)).collect();
    let body = format!(
        "s_cmp_eq_u32 s6, 4
        s_cbranch_scc0 other
        {}
        s_branch join
    other:
        {}
    join:
        {reload}
        s_buffer_load_dword s16, s[12:15], 0
        v_readlane_b32 s17, v20, 61
        v_readlane_b32 s18, v20, 8
        v_readlane_b32 s19, v20, 9
        s_waitcnt lgkmcnt(0)
        s_add_u32 s16, s16, s17
        v_cvt_f32_u32 v8, s16
        v_cndmask_b32_e64 v8, 0, v8, s[18:19]",
        spill(4, 2),
        spill(0, 7)
    );
    let pixel = format!("{body}\nexp mrt0 v8, v8, off, off done vm\ns_endpgm");
    for (address, source) in [(PIXEL_PROGRAM, pixel), (VERTEX_PROGRAM, format!("{FETCH}\n{body}{EXPORT}"))] {
        let mut scene = Scene::new();
        scene.rig.write(SPARE, &[3]).unwrap();
        for first in [SPI_SHADER_USER_DATA_PS, SPI_SHADER_USER_DATA_VS] {
            scene.stream.set(first.at(4), &[SPARE as u32, 0, 4, 0x3101_6fac]);
        }
        scene.set(SPI_SHADER_PGM_RSRC2_PS, SPI_SHADER_PGM_RSRC2_PS::USER_SGPR.of(8));
        scene.program(address, &source).draw(primitive::RECTANGLES, &cover(0.5, 1.0));
        assert_eq!(scene.picture(), rows("55555555"));
    }
}

#[test]
fn helpers_load_as_pixels_do() {
    let loads = [
        "s_buffer_load_dword s16, s[4:7], 0\ns_waitcnt lgkmcnt(0)\nv_mov_b32 v2, s16",
        "buffer_load_dword v2, off, s[4:7], 0\ns_waitcnt vmcnt(0)",
        "s_buffer_load_dword s16, s[4:7], 0\ns_waitcnt lgkmcnt(0)\nv_writelane_b32 v4, s16, s5\nv_readlane_b32 s16, v4, s5\nv_mov_b32 v2, s16",
        "v_cvt_u32_f32 v2, v0\nv_lshlrev_b32 v2, 2, v2\nbuffer_load_dword v2, v2, s[4:7], 0 offen\ns_waitcnt vmcnt(0)",
        "v_cvt_u32_f32 v2, v0\nv_lshlrev_b32 v2, 2, v2\nglobal_load_dwordx2 v[1:2], v2, s[4:5]\ns_waitcnt vmcnt(0)",
    ];
    let results = loads.map(|load| {
        let mut scene = Scene::new();
        scene.rig.write(SPARE, &[3f32, 4.0, 5.0, 6.0, 7.0].map(f32::to_bits)).unwrap();
        scene.stream.set(SPI_SHADER_USER_DATA_PS.at(4), &[SPARE as u32, 0, 32, 0x3101_6fac]);
        scene.set(SPI_SHADER_PGM_RSRC2_PS, SPI_SHADER_PGM_RSRC2_PS::USER_SGPR.of(8));
        scene.stream.set(SPI_PS_INPUT_ENA, &[SPI_PS_INPUT_ENA::POS_X_FLOAT_ENA.mask(); 2]);
        let across = "v_mov_b32_dpp v3, v2 quad_perm:[1,0,3,2] row_mask:0xf bank_mask:0xf";
        scene.program(PIXEL_PROGRAM, &format!("s_mov_b64 s[20:21], exec\ns_wqm_b64 exec, exec\n{load}\n{across}\ns_mov_b64 exec, s[20:21]\nexp mrt0 v3, v3, off, off done vm\ns_endpgm"));
        scene.set(PA_SC_GENERIC_SCISSOR_BR, 8 << 16 | 3).draw(primitive::RECTANGLES, &cover(0.5, 1.0));
        scene.picture()
    });
    assert_eq!(results, ["333.....", "333.....", "333.....", "436.....", "547....."].map(rows));
}

#[test]
fn a_loop_that_only_active_lanes_can_end_does_not_hold_up_helpers() {
    // The first program stores, so its lanes run alone. The second counts them, so they stay together.
    let cases = [
        ("s_cselect_b64 vcc, exec, 0", "buffer_store_dword v2, off, s[4:7], 0"),
        (
            "s_cselect_b32 s11, 1, 0\nv_mbcnt_lo_u32_b32 v4, exec_lo, 0\nv_lshlrev_b32_e64 v3, v4, s11\nv_cmp_ne_u32 vcc, 0, v3",
            "",
        ),
    ];
    for (end, effect) in cases {
        let mut scene = Scene::new();
        scene.stream.set(SPI_SHADER_USER_DATA_PS.at(4), &[SPARE as u32, 0, 4, 0x3101_6fac]);
        scene.set(SPI_SHADER_PGM_RSRC2_PS, SPI_SHADER_PGM_RSRC2_PS::USER_SGPR.of(8));
        let round = format!("s_add_u32 s10, s10, 1\ns_cmp_ge_u32 s10, 3\n{end}");
        let after = format!("v_cvt_f32_u32 v2, s10\n{effect}\nexp mrt0 v2, v2, off, off done vm\ns_endpgm");
        scene.program(PIXEL_PROGRAM, &format!("s_mov_b32 s10, 0\nagain:\n{round}\ns_cbranch_vccz again\n{after}"));
        scene.set(PA_SC_GENERIC_SCISSOR_BR, 8 << 16 | 1).draw(primitive::RECTANGLES, &cover(0.5, 1.0));
        assert_eq!(scene.picture(), rows("3......."), "{end}");
    }
}

#[test]
fn each_vertex_of_a_rectangle_or_a_wide_point_runs_once() {
    let counts = format!(
        "{FETCH}
        v_mov_b32 v12, 1
        buffer_atomic_add v12, off, s[4:7], 0
        {EXPORT}"
    );
    for primitive in [primitive::RECTANGLES, primitive::POINTS] {
        let mut scene = Scene::new();
        scene.program(VERTEX_PROGRAM, &counts).set(PA_SU_POINT_SIZE, 0x20_0010);
        scene.stream.set(SPI_SHADER_USER_DATA_VS.at(4), &[SPARE as u32, 0, 4, 0x3101_6fac]);
        scene.draw(primitive, &cover(0.5, 1.0)).run().unwrap();
        assert_eq!(scene.rig.read(SPARE), Ok([3]), "{primitive}");
    }
}

#[test]
fn ordered_pixels_see_what_earlier_primitives_stored() {
    use SPI_SHADER_PGM_RSRC2_PS::*;
    // Each primitive appends its digit. It would trap if it were told to wait.
    let appends = "
        s_bitcmp1_b32 s5, 31
        s_cbranch_scc0 alone
        s_sethalt 1
    alone:
        s_mov_b32 m0, s4
        v_interp_mov_f32 v2, p0, attr0.x
        v_cvt_u32_f32 v2, v2
        buffer_load_dword v3, off, s[0:3], 0 glc dlc
        s_waitcnt vmcnt(0)
        v_mad_u32_u24 v3, v3, 10, v2
        buffer_store_dword v3, off, s[0:3], 0 glc
        s_waitcnt_vscnt null, 0
        s_sendmsg sendmsg(MSG_ORDERED_PS_DONE)
        exp null off, off, off, off done vm
        s_endpgm";
    let mut scene = Scene::new();
    scene.program(PIXEL_PROGRAM, appends).set(SPI_SHADER_PGM_RSRC2_PS, USER_SGPR.of(4) | LOAD_COLLISION_WAVEID.mask());
    scene.stream.set(SPI_SHADER_USER_DATA_PS, &[SPARE as u32, 0, 4, 0x3101_6fac]);
    scene.set(DB_SHADER_CONTROL, DB_SHADER_CONTROL::PRIMITIVE_ORDERED_PIXEL_SHADER.mask());
    scene.set(PA_SC_GENERIC_SCISSOR_BR, 1 << 16 | 1);
    match scene.draw(primitive::TRIANGLES, &[1.0, 2.0, 3.0].map(|digit| cover(0.5, digit)).concat()).run() {
        Ok(()) => assert_eq!(scene.rig.read(SPARE), Ok([123])),
        Err(fault) => assert!(fault.to_string().contains("primitive order"), "{fault}"),
    }
}
