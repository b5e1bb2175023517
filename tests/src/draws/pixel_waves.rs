//! What pixel programs have of a wave: LDS, barycentric coordinates, float modes and traps.

use cp::Generation;
use cp::registers::*;

use super::scene::{EXPORT, FETCH, PIXEL_PROGRAM, SPARE, Scene, VERTEX_PROGRAM, at, primitive};

/// A scene whose pixels are v2 and v3 after `code`, which has 512 bytes of LDS and finds its lane's offset in v8.
fn shading(generation: Generation, code: &str) -> Scene {
    let lane =
        "s_mov_b32 m0, -1\n v_mbcnt_lo_u32_b32 v8, -1, 0\n v_mbcnt_hi_u32_b32 v8, -1, v8\n v_lshlrev_b32 v8, 2, v8";
    let mut scene = Scene::of(generation);
    scene.program(PIXEL_PROGRAM, &format!("{lane}\n {code}\n exp mrt0 v2, v3, off, off done vm\n s_endpgm"));
    scene.set(SPI_SHADER_PGM_RSRC2_PS, SPI_SHADER_PGM_RSRC2_PS::EXTRA_LDS_SIZE.of(1)).smooth();
    scene
}

/// Draws a triangle over the whole target, whose attribute is x, and gives the pixel at (2, 4).
fn pixel(scene: &mut Scene) -> [f32; 2] {
    scene.draw(primitive::TRIANGLES, &[at(0.0, 0.0, 0.0), at(16.0, 0.0, 16.0), at(0.0, 16.0, 0.0)]).pixels()[4][2]
}

const X_IN_V4: &str = "v_interp_p1_f32 v4, v0, attr0.x\n v_interp_p2_f32 v4, v1, attr0.x";

#[test]
fn a_pixel_reads_back_its_own_lds_and_its_neighbours() {
    for generation in [Generation::Gfx7, Generation::Gfx10_3] {
        for (partner, expected) in [(0, 2.5), (4, 3.5)] {
            let code = format!(
                "{X_IN_V4}\n ds_write_b32 v8, v4 offset:256\n v_xor_b32 v8, {partner}, v8\n ds_read_b32 v2, v8 offset:256"
            );
            assert_eq!(pixel(&mut shading(generation, &code))[0], expected);
        }
    }
}

#[test]
fn the_pixels_of_a_wave_take_turns_at_an_atomic_in_lds() {
    // However pixels fall into waves, the counter ends at the number of lanes, and a lane draws its own rank.
    let code =
        "v_mov_b32 v4, 0\n v_mov_b32 v5, 4\n ds_write_b32 v4, v4\n ds_add_rtn_u32 v6, v4, v5\n ds_read_b32 v7, v4
        s_bcnt1_i32_b64 s4, exec\n s_lshl_b32 s4, s4, 2\n v_xor_b32 v2, s4, v7
        v_mbcnt_lo_u32_b32 v8, exec_lo, 0\n v_mbcnt_hi_u32_b32 v8, exec_hi, v8\n v_lshlrev_b32 v8, 2, v8\n v_xor_b32 v3, v6, v8";
    let mut scene = shading(Generation::Gfx10_3, &format!("{code}\n v_or_b32 v2, 1.0, v2\n v_or_b32 v3, 1.0, v3"));
    pixel(&mut scene);
    assert_eq!(scene.pixels(), [[[1.0; 2]; 8]; 8]);
}

#[test]
fn barycentric_coordinates_are_the_weights_of_the_second_and_third_vertex() {
    let mut scene = shading(Generation::Gfx10_3, "v_mov_b32 v2, v0\n v_mul_f32 v3, 2.0, v1");
    assert_eq!(pixel(&mut scene), [2.5 / 16.0, 9.0 / 16.0]);
}

#[test]
fn a_pixel_program_keeps_or_flushes_denormals_as_its_mode_says_and_rounds_a_multiply_add_once() {
    for (mode, expected) in [(0, 0.0), (3, 2.5 / 1024.0)] {
        let code = format!(
            "s_denorm_mode {mode}\n {X_IN_V4}\n v_mul_f32 v2, 0x00800000, v4\n v_mul_f32 v2, 0x3a800000, v2
            v_mul_f32 v2, 0x7e800000, v2\n v_add_f32 v5, 0x34800000, v4\n v_mul_f32 v6, v5, v5\n v_fma_f32 v3, v5, v5, -v6"
        );
        let x = 2.5f32.next_up();
        assert_eq!(pixel(&mut shading(Generation::Gfx10_3, &code)), [expected, x.mul_add(x, -(x * x))]);
    }
}

#[test]
fn a_stages_own_bit_saturates_its_halves() {
    let code = format!("{X_IN_V4}\n v_mul_f32 v4, 0x7a000000, v4\n v_cvt_f16_f32 v4, v4\n v_cvt_f32_f16 v2, v4");
    let mut scene = shading(Generation::Gfx10_3, &code);
    assert_eq!(pixel(&mut scene)[0], f32::INFINITY);
    assert_eq!(pixel(scene.set(SPI_SHADER_PGM_RSRC1_PS, 7 | SPI_SHADER_PGM_RSRC1_PS::FP16_OVFL.mask()))[0], 65504.0);
}

#[test]
fn a_trap_is_a_fault_only_where_there_is_a_handler() {
    let mut scene = shading(Generation::Gfx7, "s_trap 1\n v_mov_b32 v2, 4.0");
    assert_eq!(pixel(&mut scene)[0], 4.0);
    scene.set(SPI_SHADER_PGM_RSRC2_PS, SPI_SHADER_PGM_RSRC2_PS::TRAP_PRESENT.mask()).stream.draw(3);
    let error = scene.rig.run(&scene.stream).unwrap_err();
    assert!(error.to_string().contains("trap"), "{error}");
}

#[test]
fn a_loop_whose_count_is_loaded_ends_in_draws_of_few_vertices_and_pixels() {
    let count = |sum| {
        format!(
            "s_buffer_load_dword s10, s[4:7], 0\n again: v_add_f32 {sum}, 1.0, {sum}
        s_sub_u32 s10, s10, 1\n s_cmp_lg_u32 s10, 0\n s_cbranch_scc1 again"
        )
    };
    let mut scene = Scene::new();
    scene.rig.write(SPARE, &[3]).unwrap();
    scene.program(VERTEX_PROGRAM, &format!("{FETCH}\n{}{EXPORT}", count("v8")));
    let export = "exp mrt0 v2, v2, off, off done vm\n s_endpgm";
    scene.program(PIXEL_PROGRAM, &format!("v_interp_mov_f32 v2, p0, attr0.x\n{}\n{export}", count("v2")));
    for user_data in [SPI_SHADER_USER_DATA_VS, SPI_SHADER_USER_DATA_PS] {
        scene.stream.set(user_data.at(4), &[SPARE as u32, 0, 4, 0x3101_6fac]);
    }
    scene.set(SPI_SHADER_PGM_RSRC2_PS, SPI_SHADER_PGM_RSRC2_PS::USER_SGPR.of(8));
    scene.draw(primitive::TRIANGLES, &[at(0.0, 0.0, 1.0), at(3.0, 0.0, 1.0), at(0.0, 3.0, 1.0)]);
    assert_eq!(scene.pixels()[0][0], [7.0; 2]);
}

#[test]
fn of_several_valid_masks_the_last_counts() {
    let nobody = "s_mov_b64 s[4:5], exec\n s_mov_b64 exec, 0\n exp null off, off, off, off vm\n s_mov_b64 exec, s[4:5]";
    for (last, expected) in [("vm", 4.0), ("", 0.0)] {
        let code = format!("{nobody}\n v_mov_b32 v2, 4.0\n exp mrt0 v2, v2, off, off done {last}\n s_endpgm");
        let mut scene = shading(Generation::Gfx10_3, &code);
        assert_eq!(pixel(scene.set(DB_SHADER_CONTROL, DB_SHADER_CONTROL::KILL_ENABLE.mask()))[0], expected);
    }
}
