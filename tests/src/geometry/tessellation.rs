//! Patches of one control point, each of which covers one pixel.

use cp::Generation;
use cp::memory::Span;
use cp::packet::{DRAW_INDIRECT, Kind, SET_BASE};
use cp::registers::*;
use host::HostOptions;

use super::buffer;
use crate::draws::scene::{SPARE, Scene, TARGET, VERTEX_PROGRAM, VERTICES};

const HULL_PROGRAM: u64 = VERTEX_PROGRAM + 0x400;
const LOCAL_PROGRAM: u64 = VERTEX_PROGRAM + 0x800;
/// Neither ring is mapped.
const OFF_CHIP_RING: u64 = 0x1000_0000;
const FACTOR_RING: u64 = 0x2000_0000;
const PATCHES: u32 = 9;

/// Hands on a patch, which is x, y, a value and a level, and makes the level all its factors.
const MERGED_HULL: &str = "
    s_bfm_b64 exec, s3, 0
    v_add_nc_u32 v2, s20, v2
    buffer_load_dwordx4 v[4:7], v2, s[8:11], 0 idxen
    v_lshlrev_b32 v8, 4, v1
    buffer_store_dwordx4 v[4:7], v8, s[12:15], s2 offen
    v_mul_u32_u24 v8, 24, v1
    v_mov_b32 v4, v7
    v_mov_b32 v5, v7
    v_mov_b32 v6, v7
    buffer_store_dwordx4 v[4:7], v8, s[16:19], s4 offen
    buffer_store_dwordx2 v[4:5], v8, s[16:19], s4 offen offset:16
    s_endpgm";

const FROM_RING: &str = "
    v_lshlrev_b32 v2, 4, v2
    buffer_load_dwordx4 v[4:7], v2, s[0:3], s5 offen";

/// Gives the pixel the patch's value and level.
const DOMAIN: &str = "
    v_add_f32 v0, v0, v4
    v_add_f32 v1, v1, v5
    v_mul_f32 v0, 0.25, v0
    v_mul_f32 v1, 0.25, v1
    v_add_f32 v0, -1.0, v0
    v_add_f32 v1, -1.0, v1
    v_mov_b32 v2, 0.5
    v_mov_b32 v3, 1.0
    exp pos0 v0, v1, v2, v3 done
    exp param0 v6, v7, v6, v7
    s_endpgm";

fn tessellate(scene: &mut Scene) {
    use VGT_LS_HS_CONFIG::*;
    use VGT_SHADER_STAGES_EN::*;
    scene.set(VGT_PRIMITIVE_TYPE, PATCHES).set(VGT_SHADER_STAGES_EN, LS_EN.of(1) | HS_EN.mask() | VS_EN.of(1));
    scene.set(VGT_LS_HS_CONFIG, NUM_PATCHES.of(3) | HS_NUM_INPUT_CP.of(1) | HS_NUM_OUTPUT_CP.of(1));
    scene.set(VGT_TF_PARAM, VGT_TF_PARAM::TYPE.of(2) | VGT_TF_PARAM::TOPOLOGY.of(2));
    scene.set(VGT_HOS_MAX_TESS_LEVEL, 64f32.to_bits());
}

fn scene_with(options: HostOptions) -> Scene {
    use SPI_SHADER_PGM_RSRC2_VS::*;
    let mut scene = Scene::with_options(Generation::Gfx10_3, options);
    tessellate(&mut scene);
    scene.program(HULL_PROGRAM, MERGED_HULL).program(VERTEX_PROGRAM, &format!("{FROM_RING}{DOMAIN}"));
    scene.set(SPI_SHADER_PGM_LO_LS, (HULL_PROGRAM >> 8) as u32).set(SPI_SHADER_PGM_RSRC2_HS, USER_SGPR.of(13));
    scene.set(SPI_SHADER_PGM_RSRC2_VS, USER_SGPR.of(4) | OC_LDS_EN.mask());
    let rings = [OFF_CHIP_RING, FACTOR_RING].map(|ring| buffer(&scene, ring, 0, u32::MAX));
    scene.stream.set(SPI_SHADER_USER_DATA_HS.at(4), rings.as_flattened()).set(SPI_SHADER_USER_DATA_VS, &rings[0]);
    scene
}

fn scene() -> Scene {
    scene_with(HostOptions::default())
}

fn bind(scene: &mut Scene, address: u64, patches: u32) {
    let descriptor = buffer(scene, address, 16, patches);
    scene.stream.set(SPI_SHADER_USER_DATA_HS, &descriptor);
}

fn write(scene: &mut Scene, address: u64, patches: &[[f32; 4]]) {
    scene.rig.write(address, bytemuck::cast_slice(patches)).unwrap();
    bind(scene, address, patches.len() as u32);
}

#[test]
fn a_hundred_tessellated_draws_into_one_target_make_one_pass_and_share_their_barriers() {
    let mut scene = scene();
    let patches: Vec<_> = (0..100).map(|n| [n % 8, n / 8 % 8, n + 1, n % 7 + 1].map(|number| number as f32)).collect();
    write(&mut scene, VERTICES, &patches);
    for first in 0..100 {
        scene.set(SPI_SHADER_USER_DATA_HS.at(12), first).stream.draw(1);
    }
    let pixels = scene.pixels();
    for &[x, y, value, level] in &patches[36..] {
        assert_eq!(pixels[y as usize][x as usize], [value, level]);
    }
    let statistics = scene.backend.statistics();
    assert_eq!(statistics.passes, 1);
    assert!(statistics.barriers < 200, "{statistics:?}");
}

#[test]
fn a_fused_hull_stage_goes_on_in_the_half_that_its_own_registers_name() {
    let mut scene = scene();
    let (first_half, second_half) = MERGED_HULL.split_at(MERGED_HULL.find("v_lshlrev_b32 v8").unwrap());
    scene.program(HULL_PROGRAM, &format!("{first_half}\n s_setpc_b64 s[6:7]"));
    write(&mut scene, VERTICES, &[[0.0, 0.0, 3.0, 1.0]]);
    for (n, change) in [(0, ""), (1, "v_add_f32 v4, 1.0, v4\n v_add_f32 v6, 2.0, v6")] {
        let address = LOCAL_PROGRAM + 0x100 * n;
        scene.program(address, &format!("{change}\n{second_half}")).set(SPI_SHADER_PGM_LO_HS, (address >> 8) as u32);
        scene.stream.draw(1);
    }
    assert_eq!(scene.pixels()[0][..2], [[3.0, 1.0], [5.0, 1.0]]);
}

#[test]
fn a_hull_shader_that_reads_the_target_runs_after_the_draws_before_it() {
    let mut scene = scene();
    // The first two pixels, once drawn, are a patch at (3, 4) with the value 7 and the level 2.
    write(&mut scene, VERTICES, &[[0.0, 0.0, 3.0, 4.0], [1.0, 0.0, 7.0, 2.0]]);
    scene.stream.draw(1);
    scene.set(SPI_SHADER_USER_DATA_HS.at(12), 1).stream.draw(1);
    bind(&mut scene, TARGET, 1);
    scene.set(SPI_SHADER_USER_DATA_HS.at(12), 0).stream.draw(1);
    assert_eq!(scene.pixels()[4][3], [7.0, 2.0]);
    assert!(scene.backend.statistics().passes > 1);
}

#[test]
fn a_draw_that_overflows_the_scratch_buffer_is_split_and_keeps_its_order() {
    // With one patch in each hull group, these need more than the buffer has for the off-chip ring.
    const COUNT: usize = 9000;
    let mut scene = scene();
    let patches: Vec<_> = (0..COUNT).map(|n| [n % 8, n * 8 / COUNT, n + 1, 1].map(|number| number as f32)).collect();
    write(&mut scene, TARGET + 0x1_0000, &patches);
    scene.set(VGT_LS_HS_CONFIG, 1 | 1 << 8 | 1 << 14).stream.draw(COUNT as u32);
    let mut expected = [[[0.0; 2]; 8]; 8];
    patches.iter().for_each(|&[x, y, value, level]| expected[y as usize][x as usize] = [value, level]);
    assert_eq!(scene.pixels(), expected);
    assert!(scene.backend.statistics().passes > 1);
}

#[test]
fn patches_whose_levels_are_not_above_zero_are_culled_and_huge_ones_are_clamped() {
    let mut scene = scene();
    let levels = [f32::NAN, -1.0, 0.0, 1e-30, 1e30, f32::INFINITY, f32::NEG_INFINITY, 1.0];
    write(&mut scene, VERTICES, &std::array::from_fn::<_, 8, _>(|x| [x as f32, 0.0, 1.0, levels[x]]));
    scene.stream.draw(8);
    assert_eq!(scene.picture()[0], "...111.1");
}

#[test]
fn an_indirect_draw_of_patches_takes_the_arguments_that_an_earlier_packet_copied() {
    let mut scene = scene();
    write(&mut scene, VERTICES, &std::array::from_fn::<_, 8, _>(|x| [x as f32, 0.0, 1.0, 1.0]));
    scene.rig.write(SPARE, &[3, 1, 2, 0]).unwrap();
    let word = |index: u16| u64::from(SPI_SHADER_USER_DATA_HS.at(index.into()).index() & 0x3ff);
    scene.stream.copy(SPARE + 0x100, SPARE, 16);
    scene.stream.packet(Kind::SET_BASE, &[(SET_BASE::BASE_INDEX, 1), (SET_BASE::ADDRESS, SPARE + 0x100)], &[]);
    let registers = [(DRAW_INDIRECT::BASE_VERTEX_REG, word(12)), (DRAW_INDIRECT::BASE_INSTANCE_REG, word(13))];
    scene.stream.packet(Kind::DRAW_INDIRECT, &[registers[0], registers[1], (DRAW_INDIRECT::INITIATOR, 2)], &[]);
    assert_eq!(scene.picture()[0], "..111...");
}

#[test]
fn the_rings_are_not_among_the_written_spans() {
    let mut scene = scene();
    let rings = Span::new(OFF_CHIP_RING, FACTOR_RING);
    scene.rig.memory().map(rings).unwrap();
    write(&mut scene, VERTICES, &[[0.0, 0.0, 1.0, 1.0]]);
    scene.stream.draw(1);
    let spans = scene.rig.spans(&scene.stream);
    assert!(spans.disjoint_from(rings) && spans.covers(Span::new(TARGET, 8)));
}

#[test]
fn with_the_ordering_between_steps_removed_the_checker_fails_a_tessellated_draw() {
    let mut options = HostOptions::default();
    (options.omit_barriers, options.check_ordering) = (true, true);
    let mut scene = scene_with(options);
    write(&mut scene, VERTICES, &[[0.0, 0.0, 1.0, 1.0]]);
    scene.stream.draw(1);
    assert!(scene.run().unwrap_err().to_string().contains("no barrier orders"));
}

#[test]
fn impossible_patches_are_faults_that_name_their_register() {
    for (register, value) in
        [(VGT_LS_HS_CONFIG, 33 << 8), (VGT_TF_PARAM, 3), (VGT_TF_PARAM, 2 << 5), (VGT_PRIMITIVE_TYPE, 4)]
    {
        let mut scene = scene();
        scene.set(register, value).stream.draw(64);
        let fault = scene.run().unwrap_err().to_string();
        assert!(fault.contains(&register.to_string()), "{fault}");
    }
}

#[test]
fn on_gcn_a_domain_shader_may_read_its_patch_from_the_hull_groups_lds() {
    const LOCAL: &str = "
        buffer_load_dwordx4 v[4:7], v0, s[0:3], 0 idxen
        s_mov_b32 m0, -1
        v_lshlrev_b32 v1, 4, v1
        ds_write_b128 v1, v[4:7]
        s_endpgm";
    const HULL: &str = "
        s_mov_b32 m0, -1
        v_lshlrev_b32 v0, 4, v1
        ds_read_b32 v4, v0 offset:12
        v_mul_u32_u24 v8, 24, v1
        v_mov_b32 v5, v4
        v_mov_b32 v6, v4
        v_mov_b32 v7, v4
        buffer_store_dwordx4 v[4:7], v8, s[0:3], s4 offen offset:4
        buffer_store_dwordx2 v[4:5], v8, s[0:3], s4 offen offset:20
        s_endpgm";
    const FROM_LDS: &str = "
        s_mov_b32 m0, -1
        v_lshlrev_b32 v2, 4, v2
        ds_read_b128 v[4:7], v2";
    let mut scene = Scene::of(Generation::Gfx7);
    tessellate(&mut scene);
    scene
        .program(LOCAL_PROGRAM, LOCAL)
        .program(HULL_PROGRAM, HULL)
        .program(VERTEX_PROGRAM, &format!("{FROM_LDS}{DOMAIN}"));
    let patches: [_; 8] = std::array::from_fn(|x| [x as f32, 0.0, x as f32, 3.0]);
    scene.rig.write(VERTICES, bytemuck::cast_slice(&patches)).unwrap();
    let (vertices, factors) = (buffer(&scene, VERTICES, 16, 8), buffer(&scene, FACTOR_RING, 0, 0x1000));
    let user_data = SPI_SHADER_PGM_RSRC2_LS::USER_SGPR.of(4);
    let local = [(LOCAL_PROGRAM >> 8) as u32, 0, 7, user_data | SPI_SHADER_PGM_RSRC2_LS::LDS_SIZE.of(1)];
    scene.stream.set(SPI_SHADER_PGM_LO_LS, &[local, vertices].concat());
    scene.stream.set(SPI_SHADER_PGM_LO_HS, &[[(HULL_PROGRAM >> 8) as u32, 0, 7, user_data], factors].concat()).draw(8);
    assert_eq!(scene.picture()[0], ".1234567");
}
