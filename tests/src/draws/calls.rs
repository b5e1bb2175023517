//! Programs that go on in code outside themselves.

use cp::Generation;
use cp::registers::*;

use super::scene::*;

/// Draws the left or the right half of the target.
fn draw_half(scene: &mut Scene, half: usize) {
    let left = 4.0 * half as f32;
    scene.draw(primitive::RECTANGLES, &[at(left, 0.0, 1.0), at(left + 4.0, 0.0, 1.0), at(left, 8.0, 1.0)]);
}

#[test]
fn a_fetch_shader_is_part_of_its_program() {
    let mut scene = Scene::of(Generation::Gfx7);
    scene.program(VERTEX_PROGRAM, &format!("s_swappc_b64 s[4:5], s[4:5]{EXPORT}"));
    for (n, change) in ["", "v_add_f32 v8, 4.0, v8"].into_iter().enumerate() {
        let address = SPARE + 0x100 * n as u64;
        scene.program(address, &format!("{FETCH}\n{change}\ns_setpc_b64 s[4:5]"));
        scene.stream.set(SPI_SHADER_USER_DATA_VS.at(4), &[address as u32, 0]);
        draw_half(&mut scene, n);
    }
    assert_eq!(scene.picture(), rows("11115555"));
}

#[test]
fn a_prologue_may_load_its_shaders_address_over_the_pointer_to_it() {
    let mut scene = Scene::new();
    let jump = "s_load_dwordx2 s[4:5], s[4:5], 8\ns_waitcnt lgkmcnt(0)\ns_setpc_b64 s[4:5]";
    scene.program(VERTEX_PROGRAM, &format!("{FETCH}\n{jump}"));
    scene.stream.set(SPI_SHADER_USER_DATA_VS.at(4), &[SPARE as u32, 0]);
    for (n, change) in ["", "v_add_f32 v8, 4.0, v8"].into_iter().enumerate() {
        let address = SPARE + 0x100 * (n as u64 + 1);
        scene.program(address, &format!("{change}{EXPORT}")).stream.write(SPARE + 8, &[address as u32, 0]);
        draw_half(&mut scene, n);
    }
    assert_eq!(scene.picture(), rows("11115555"));
}

#[test]
fn a_pixel_programs_epilogue_changes_with_its_half_of_a_pointer() {
    let mut scene = Scene::new();
    let count_to_two = "again:\ns_add_u32 s4, s4, 1\ns_cmp_lt_u32 s4, 2\ns_cbranch_scc1 again\nv_cvt_f32_u32 v2, s4";
    let jump = "s_mov_b32 s2, s0\ns_mov_b32 s3, 0\ns_setpc_b64 s[2:3]";
    scene.program(PIXEL_PROGRAM, &format!("s_mov_b32 s4, 0\n{count_to_two}\n{jump}"));
    scene.set(SPI_SHADER_PGM_RSRC2_PS, SPI_SHADER_PGM_RSRC2_PS::USER_SGPR.of(1));
    for (n, change) in ["", "v_add_f32 v2, 4.0, v2"].into_iter().enumerate() {
        let address = SPARE + 0x100 * n as u64;
        scene.program(address, &format!("{change}\nexp mrt0 v2, v2, off, off done vm\ns_endpgm"));
        draw_half(scene.set(SPI_SHADER_USER_DATA_PS, address as u32), n);
    }
    assert_eq!(scene.picture(), rows("22226666"));
}

#[test]
fn the_program_counter_drops_the_sign_extension_of_a_pointer() {
    let mut scene = Scene::new();
    scene.program(VERTEX_PROGRAM, &format!("{FETCH}\ns_setpc_b64 s[4:5]"));
    scene.program(SPARE, &format!("s_getpc_b64 s[6:7]\ns_add_u32 s7, s7, 3\nv_cvt_f32_u32 v8, s7{EXPORT}"));
    scene.stream.set(SPI_SHADER_USER_DATA_VS.at(4), &[SPARE as u32, 0xffff_0000]);
    draw_half(&mut scene, 0);
    assert_eq!(scene.picture(), rows("3333...."));
}

#[test]
fn a_fused_primitive_shader_finds_its_second_half_and_that_its_user_data() {
    let mut scene = Scene::new();
    let first_half =
        "s_and_b32 s20, s3, 0xff\n s_bfm_b64 exec, s20, 0\n buffer_load_dwordx4 v[12:15], v5, s[8:11], 0 idxen
        s_setpc_b64 s[6:7]";
    let second_half = |value| {
        format!(
            "s_bfe_u32 s21, s3, 0x80008\n s_lshl_b32 s22, s21, 12\n s_or_b32 m0, s20, s22\n s_sendmsg sendmsg(MSG_GS_ALLOC_REQ)
            s_bfm_b64 exec, s21, 0\n exp prim v0, off, off, off done\n s_bfm_b64 exec, s20, 0\n {value}\n v_mov_b32 v8, s22
            exp pos0 v12, v13, v14, v15 done\n exp param0 v8, v8, v8, v8\n s_endpgm"
        )
    };
    let stages = VGT_SHADER_STAGES_EN::PRIMGEN_EN.mask() | VGT_SHADER_STAGES_EN::PRIMGEN_PASSTHRU_EN.mask();
    let group = VGT_GS_ONCHIP_CNTL::ES_VERTS_PER_SUBGRP.of(64) | VGT_GS_ONCHIP_CNTL::GS_PRIMS_PER_SUBGRP.of(64);
    scene.program(VERTEX_PROGRAM, first_half).set(SPI_SHADER_PGM_LO_ES, (VERTEX_PROGRAM >> 8) as u32);
    scene.set(VGT_SHADER_STAGES_EN, stages).set(VGT_GS_ONCHIP_CNTL, group).set(VGT_GS_OUT_PRIM_TYPE, 2);
    let resources = [7, SPI_SHADER_PGM_RSRC2_GS::USER_SGPR.of(4), VERTICES as u32, 32 << 16, 6, 0x1101_6fac];
    scene.stream.set(SPI_SHADER_PGM_RSRC1_GS, &resources).set(SPI_SHADER_USER_DATA_ADDR_LO_GS, &[SPARE as u32, 0]);
    scene.rig.write(SPARE, &[7f32.to_bits()]).unwrap();
    for (n, value) in [(1, "s_mov_b32 s22, 4.0"), (2, "s_load_dword s22, s[0:1], 0")] {
        let (address, reach) = (SPARE + 0x100 * n, 32.0 / (n * n * n) as f32);
        scene.program(address, &second_half(value)).set(SPI_SHADER_PGM_LO_GS, (address >> 8) as u32);
        scene.stream.set(SPI_SHADER_USER_DATA_GS, &[VERTICES as u32 + 96 * (n as u32 - 1)]);
        scene.draw(primitive::TRIANGLES, &[at(0.0, 0.0, 0.0), at(reach, 0.0, 0.0), at(0.0, 1000.0, 0.0)]);
    }
    assert_eq!(scene.picture(), rows("77774444"));
}
