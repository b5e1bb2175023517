//! What titles do that other emulators got wrong at first, by the histories of shadPS4 and KytyPS5.

use cp::Generation;
use cp::packet::{COND_EXEC, Kind};
use cp::registers::DB_DEPTH_CONTROL::*;
use cp::registers::*;

use crate::draws::scene::primitive::{RECTANGLES, TRIANGLES};
use crate::draws::scene::*;
use crate::images::kit::{Code, FIRST, Kit, Picture, R32_FLOAT, RGBA8_UINT, floats};

const STORES_DEPTH: u32 = Z_ENABLE.mask() | Z_WRITE_ENABLE.mask() | ZFUNC.of(7);
const ALWAYS_STENCIL: u32 = STENCIL_ENABLE.mask() | STENCILFUNC.of(7);

fn first_word(scene: &mut Scene, address: u64) -> u32 {
    scene.run().unwrap();
    scene.rig.read::<1>(address).unwrap()[0]
}

#[test]
fn a_depth_export_counts_only_if_the_depth_block_asks_for_it() {
    let mut scene = Scene::new();
    let shade = "v_mov_b32 v0, 1.0\n exp mrtz v0, off, off, off\n exp mrt0 v0, v0, off, off done vm\n s_endpgm";
    scene.with_depth().program(PIXEL_PROGRAM, shade).set(SPI_SHADER_Z_FORMAT, 1).set(DB_DEPTH_CONTROL, STORES_DEPTH);
    assert_eq!(first_word(scene.draw(RECTANGLES, &cover(0.25, 1.0)), DEPTH), 0.25f32.to_bits());
}

#[test]
fn a_restart_index_means_nothing_to_a_draw_without_indices() {
    let mut scene = Scene::of(Generation::Gfx7);
    scene.set(VGT_MULTI_PRIM_IB_RESET_EN, 1).set(VGT_MULTI_PRIM_IB_RESET_INDX, 1);
    let corners = [at(0.0, 0.0, 1.0), at(16.0, 0.0, 1.0), at(0.0, 16.0, 1.0)];
    assert_eq!(scene.draw(primitive::STRIP, &corners).picture(), rows("11111111"));
}

#[test]
fn the_index_offset_is_added_to_vertices_that_are_only_counted() {
    let mut scene = Scene::of(Generation::Gfx7);
    scene.set(VGT_INDX_OFFSET, 3).vertices(RECTANGLES, &[cover(0.5, 1.0), cover(0.5, 2.0)].concat()).stream.draw(3);
    assert_eq!(scene.picture(), rows("22222222"));
}

#[test]
fn an_instance_is_divided_by_its_step_rate() {
    let mut scene = Scene::of(Generation::Gfx7);
    scene.program(VERTEX_PROGRAM, &format!("{FETCH}\n v_cvt_f32_u32 v8, v1 {EXPORT}"));
    scene.set(VGT_INSTANCE_STEP_RATE, 3).set(VGT_NUM_INSTANCES, 8);
    assert_eq!(scene.draw(RECTANGLES, &cover(0.5, 0.0)).picture(), rows("22222222"));
}

#[test]
fn a_target_that_is_masked_off_does_not_move_the_ones_after_it() {
    let mut scene = Scene::new();
    let shade = "v_mov_b32 v0, 1.0\n v_mov_b32 v1, 2.0\n exp mrt0 v0, v0, off, off\n exp mrt1 v1, v1, off, off done vm\n s_endpgm";
    scene.program(PIXEL_PROGRAM, shade).set(SPI_SHADER_COL_FORMAT, 0x22).set(CB_SHADER_MASK, 0x33);
    scene.set(CB_COLOR_BASE.at(1), (TARGET >> 8) as u32);
    scene.set(CB_COLOR_INFO.at(1), CB_COLOR_INFO::FORMAT.of(11) | CB_COLOR_INFO::NUMBER_TYPE.of(7));
    scene.set(CB_COLOR_ATTRIB2.at(1), CB_COLOR_ATTRIB2::MIP0_WIDTH.of(63) | 7);
    scene.set(CB_COLOR_BASE, 0).set(CB_TARGET_MASK, 0xf0);
    assert_eq!(scene.draw(RECTANGLES, &cover(0.5, 0.0)).picture(), rows("22222222"));
}

#[test]
fn a_second_source_scales_the_target() {
    use CB_BLEND_CONTROL::*;
    let mut scene = Scene::new();
    let shade = "v_mov_b32 v0, 1.0\n v_mov_b32 v1, 2.0\n exp mrt0 v0, v0, off, off\n exp mrt1 v1, v1, off, off done vm\n s_endpgm";
    scene.program(PIXEL_PROGRAM, shade).set(SPI_SHADER_COL_FORMAT, 0x22).set(CB_SHADER_MASK, 0x33);
    scene.set(CB_BLEND_CONTROL, ENABLE.mask() | COLOR_SRCBLEND.of(1) | COLOR_DESTBLEND.of(15));
    assert_eq!(scene.draw(RECTANGLES, &[cover(0.5, 0.0); 3].concat()).picture(), rows("77777777"));
}

#[test]
fn a_viewport_may_turn_depth_round() {
    let mut scene = Scene::new();
    scene
        .with_depth()
        .set(DB_DEPTH_CONTROL, STORES_DEPTH)
        .stream
        .set(PA_CL_VPORT_ZSCALE, &[-1.0, 1.0].map(f32::to_bits));
    assert_eq!(first_word(scene.draw(RECTANGLES, &cover(0.25, 1.0)), DEPTH), 0.75f32.to_bits());
}

#[test]
fn a_view_that_is_read_only_keeps_its_stencil() {
    let mut scene = Scene::new();
    scene.with_depth().set(DB_DEPTH_VIEW, DB_DEPTH_VIEW::STENCIL_READ_ONLY.mask());
    scene.stream.set(DB_STENCIL_CONTROL, &[DB_STENCIL_CONTROL::STENCILZPASS.of(3), 0xff_ff42]);
    scene.set(DB_DEPTH_CONTROL, STORES_DEPTH | ALWAYS_STENCIL).draw(RECTANGLES, &cover(0.25, 1.0));
    assert_eq!([STENCIL, DEPTH].map(|plane| first_word(&mut scene, plane)), [0, 0.25f32.to_bits()]);
}

#[test]
fn an_exclusive_or_changes_only_the_stencil_bits_that_may_be_written() {
    let mut scene = Scene::new();
    scene.rig.write(STENCIL, &[0x00ff_5aa5]).unwrap();
    scene.with_depth().stream.set(DB_STENCIL_CONTROL, &[DB_STENCIL_CONTROL::STENCILZPASS.of(12), 0x3c0f_ff00]);
    scene.set(DB_DEPTH_CONTROL, ALWAYS_STENCIL).draw(RECTANGLES, &cover(0.25, 1.0));
    assert_eq!(first_word(&mut scene, STENCIL), 0x00ff_5aa5 ^ 0x0c0c_0c0c);
}

#[test]
fn a_stencil_test_that_is_left_on_passes_where_there_is_no_stencil() {
    let mut scene = Scene::new();
    scene.with_depth().set(DB_STENCIL_INFO, 0).set(DB_DEPTH_CONTROL, STORES_DEPTH | STENCIL_ENABLE.mask());
    assert_eq!(scene.draw(RECTANGLES, &cover(0.25, 1.0)).picture(), rows("11111111"));
}

#[test]
fn an_htile_that_is_off_may_be_anywhere() {
    let mut scene = Scene::new();
    scene.with_depth().set(DB_HTILE_DATA_BASE, 0xdead_beef).set(DB_DEPTH_CONTROL, STORES_DEPTH);
    assert_eq!(first_word(scene.draw(RECTANGLES, &cover(0.25, 1.0)), DEPTH), 0.25f32.to_bits());
}

#[test]
fn a_pixel_program_runs_for_its_stores_with_no_target_at_all() {
    let mut scene = Scene::new();
    let counts =
        "v_mov_b32 v0, 1\n buffer_atomic_add v0, off, s[0:3], 0\n exp null off, off, off, off done vm\n s_endpgm";
    scene.program(PIXEL_PROGRAM, counts).set(SPI_SHADER_PGM_RSRC2_PS, SPI_SHADER_PGM_RSRC2_PS::USER_SGPR.of(4));
    scene.stream.set(SPI_SHADER_USER_DATA_PS, &[SPARE as u32, 0, 4, 0x3101_6fac]);
    scene.set(CB_COLOR_INFO, 0).set(CB_TARGET_MASK, 0).set(DB_SHADER_CONTROL, DB_SHADER_CONTROL::EXEC_ON_NOOP.mask());
    assert_eq!(first_word(scene.draw(RECTANGLES, &cover(0.5, 1.0)), SPARE), 64);
}

#[test]
fn a_target_may_hold_one_byte_of_integer() {
    let mut scene = Scene::new();
    scene.program(PIXEL_PROGRAM, "v_mov_b32 v0, 0x93\n exp mrt0 v0, v0, off, off done compr vm\n s_endpgm");
    scene
        .set(CB_COLOR_INFO, CB_COLOR_INFO::FORMAT.of(1) | CB_COLOR_INFO::NUMBER_TYPE.of(4))
        .set(SPI_SHADER_COL_FORMAT, 7);
    assert_eq!(first_word(scene.draw(RECTANGLES, &cover(0.5, 1.0)), TARGET), 0x9393_9393);
}

#[test]
fn a_target_may_be_one_slice_of_a_volume() {
    let mut scene = Scene::new();
    scene.set(CB_COLOR_ATTRIB3, CB_COLOR_ATTRIB3::RESOURCE_TYPE.of(2) | CB_COLOR_ATTRIB3::MIP0_DEPTH.of(3));
    scene.set(CB_COLOR_VIEW, CB_COLOR_VIEW::SLICE_MAX.of(2) | 2).draw(RECTANGLES, &cover(0.5, 1.0));
    assert_eq!([0, 2].map(|slice| first_word(&mut scene, TARGET + slice * 64 * 8 * 8)), [0, 1f32.to_bits()]);
}

#[test]
fn a_draw_that_eliminates_fast_clears_draws_nothing_of_its_own() {
    let mut scene = Scene::of(Generation::Gfx7);
    scene.draw(RECTANGLES, &cover(0.5, 1.0)).set(CB_COLOR_CONTROL, 0xcc_0020);
    assert_eq!(scene.draw(RECTANGLES, &cover(0.5, 2.0)).picture(), rows("11111111"));
}

#[test]
fn a_condition_in_memory_skips_a_draw() {
    let mut scene = Scene::of(Generation::Gfx7);
    scene.draw(RECTANGLES, &cover(0.5, 1.0)).vertices(TRIANGLES, &cover(0.5, 2.0));
    scene.stream.packet(Kind::COND_EXEC, &[(COND_EXEC::ADDRESS, SPARE), (COND_EXEC::DWORDS, 3)], &[]).draw(3);
    assert_eq!(scene.picture(), rows("11111111"));
}

#[test]
fn a_buffer_may_end_in_filler_packets() {
    let mut scene = Scene::of(Generation::Ps5);
    scene.stream.write(SPARE, &[7]).raw(&[0x8000_0000; 3]);
    assert_eq!(first_word(&mut scene, SPARE), 7);
}

#[test]
fn a_copy_may_begin_and_end_within_dwords() {
    let mut scene = Scene::of(Generation::Ps5);
    scene.rig.write(SPARE, &[0x4433_2211]).unwrap();
    scene.stream.copy(SPARE + 0x101, SPARE + 2, 2);
    assert_eq!(first_word(&mut scene, SPARE + 0x100), 0x0044_3300);
}

#[test]
fn coordinates_may_count_texels() {
    let mut kit = Kit::new();
    kit.rig.write(FIRST, &floats([1.0, 2.0, 3.0, 4.0])).unwrap();
    let picture = Picture { tiling: 0, ..Picture::new(FIRST, R32_FLOAT, 4, 1) };
    let descriptors = [&picture.words(kit.generation())[..], &[1 << 15 | 0x92, 0, 0, 0]].concat();
    let source = "image_sample_lz v4, v[0:1], s[8:15], s[16:19] dmask:1 dim:SQ_RSRC_IMG_2D";
    assert_eq!(kit.try_probe(source, &descriptors, floats([2.5, 0.5, 0.0, 0.0])).unwrap()[0], 3f32.to_bits());
}

#[test]
fn a_store_undoes_its_descriptors_order() {
    let mut kit = Kit::new();
    let mut words = Picture { tiling: 0, ..Picture::new(FIRST, RGBA8_UINT, 1, 1) }.words(kit.generation());
    words[3] = words[3] & !0xfff | 0xf2e;
    let source = "v_mov_b32 v8, 0; v_mov_b32 v9, 0; image_store v[0:3], v[8:9], s[8:15] dmask:0xf dim:SQ_RSRC_IMG_2D";
    kit.try_probe(source, &words, [1, 2, 3, 4]).unwrap();
    assert_eq!(kit.word(FIRST), 0x0401_0203);
}

#[test]
fn sixteen_bits_of_depth_are_read_as_an_integer() {
    let mut scene = Scene::new();
    scene.with_depth().set(DB_Z_INFO, DB_Z_INFO::SW_MODE.of(24) | 1).set(DB_DEPTH_CONTROL, STORES_DEPTH);
    scene.draw(RECTANGLES, &cover(3.0 / 65535.0, 0.0)).set(DB_DEPTH_CONTROL, 0);
    let depth = Picture { tiling: 24, ..Picture::new(DEPTH, Code(2, 4, 11), 64, 8) };
    let shade = "v_mov_b32 v0, 1\n v_mov_b32 v1, 1\n image_load v0, v[0:1], s[0:7] dmask:1 dim:SQ_RSRC_IMG_2D
        s_waitcnt vmcnt(0)\n v_cvt_f32_u32 v0, v0\n exp mrt0 v0, v0, off, off done vm\n s_endpgm";
    scene.program(SPARE, shade).set(SPI_SHADER_PGM_LO_PS, (SPARE >> 8) as u32);
    scene.set(SPI_SHADER_PGM_RSRC2_PS, SPI_SHADER_PGM_RSRC2_PS::USER_SGPR.of(8));
    scene.stream.set(SPI_SHADER_USER_DATA_PS, &depth.words(Generation::Gfx10_3));
    assert_eq!(scene.draw(RECTANGLES, &cover(0.5, 0.0)).picture(), rows("33333333"));
}
