//! Primitive shaders that are launched as mesh shaders are.

use cp::registers::*;

use super::buffer;
use crate::draws::scene::{EXPORT, FETCH, SPARE, Scene, VERTICES, at, primitive, rows};

#[test]
fn every_thread_of_a_fast_launch_gets_its_subgroups_number() {
    use VGT_SHADER_STAGES_EN::*;
    let one_triangle = format!(
        "s_mov_b64 s[0:1], s[8:9]
        s_mov_b64 s[2:3], s[10:11]
        s_mov_b32 m0, 0x1003
        s_sendmsg sendmsg(MSG_GS_ALLOC_REQ)
        s_mov_b64 exec, 1
        v_mov_b32 v0, 0x200400
        exp prim v0, off, off, off done
        s_mov_b64 exec, 7
        v_mbcnt_lo_u32_b32 v0, -1, 0
        v_mad_u32_u24 v0, v5, 3, v0
        {FETCH}{EXPORT}"
    );
    let mut scene = Scene::new();
    let triangle = |left, value| [at(left, -4.0, value), at(left + 400.0, -4.0, value), at(left, 400.0, value)];
    scene.vertices(primitive::POINTS, &[triangle(2.0, 1.0), triangle(5.0, 2.0)].concat()).program(SPARE, &one_triangle);
    let vertices = buffer(&scene, VERTICES, 32, 6);
    scene.set(SPI_SHADER_PGM_LO_ES, (SPARE >> 8) as u32).stream.set(SPI_SHADER_USER_DATA_GS, &vertices);
    scene.stream.set(SPI_SHADER_PGM_RSRC1_GS, &[7, SPI_SHADER_PGM_RSRC2_GS::USER_SGPR.of(4)]);
    scene.set(VGT_SHADER_STAGES_EN, ES_EN.of(2) | GS_EN.mask() | PRIMGEN_EN.mask() | GS_FAST_LAUNCH.of(1));
    scene.set(VGT_GS_ONCHIP_CNTL, VGT_GS_ONCHIP_CNTL::GS_PRIMS_PER_SUBGRP.of(1) | 1);
    scene.set(VGT_GS_OUT_PRIM_TYPE, 2).set(GE_NGG_SUBGRP_CNTL, 1).set(VGT_GS_MAX_VERT_OUT, 3).stream.draw(2);
    assert_eq!(scene.picture(), rows("..111222"));
}
