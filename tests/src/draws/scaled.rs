//! Drawing at a higher resolution.

use cp::Generation;
use cp::memory::Span;
use cp::registers::*;
use host::{HostOptions, Resolution};

use super::queries::{result, sample};
use super::scene::{DEPTH, PIXEL_PROGRAM, SPARE, Scene, TARGET, at, cover, primitive, rows};

/// A scene whose target is 64 by 32, which is large enough to be scaled.
fn scene(factor: u32) -> Scene {
    let mut options = HostOptions::default();
    options.resolution = Resolution::times(factor).unwrap();
    let mut scene = Scene::with_options(Generation::Gfx10_3, options);
    scene.set(CB_COLOR_ATTRIB2, CB_COLOR_ATTRIB2::MIP0_WIDTH.of(63) | 31);
    scene
}

/// A rectangle of the first row, from `left` to `right`.
fn bar(scene: &mut Scene, left: f32, right: f32, value: f32) {
    scene.draw(primitive::RECTANGLES, &[at(left, 0.0, value), at(right, 0.0, value), at(left, 1.0, value)]);
}

/// Has the next draws go to another target, and read the first through the T# in s0 to s7 with `instruction`. That
/// finds the pixel's position in v2 and v3, and leaves its results there.
fn read_target(scene: &mut Scene, instruction: &str) {
    const RG32_FLOAT: u32 = 64;
    let source = format!(
        "v_cvt_u32_f32 v2, v2\n v_cvt_u32_f32 v3, v3\n {instruction}\n s_waitcnt vmcnt(0)\n exp mrt0 v2, v3, off, off done vm\n s_endpgm"
    );
    let inputs = SPI_PS_INPUT_ENA::PERSP_CENTER_ENA.mask()
        | SPI_PS_INPUT_ENA::POS_X_FLOAT_ENA.mask()
        | SPI_PS_INPUT_ENA::POS_Y_FLOAT_ENA.mask();
    scene.program(PIXEL_PROGRAM + 0x100, &source).set(CB_COLOR_BASE, (DEPTH >> 8) as u32);
    scene
        .stream
        .set(SPI_SHADER_PGM_LO_PS, &[(PIXEL_PROGRAM >> 8) as u32 + 1, 0, 7, SPI_SHADER_PGM_RSRC2_PS::USER_SGPR.of(8)]);
    scene.stream.set(SPI_PS_INPUT_ENA, &[inputs; 2]);
    let texture =
        [(TARGET >> 8) as u32, RG32_FLOAT << 20 | 3 << 30, 1 << 31 | 31 << 14 | 15, 9 << 28 | 0xfac, 0, 0, 0, 0];
    scene.stream.set(SPI_SHADER_USER_DATA_PS, &texture);
}

fn count_samples(scene: &mut Scene, draw: impl FnOnce(&mut Scene)) -> u64 {
    scene.set(DB_COUNT_CONTROL, DB_COUNT_CONTROL::ZPASS_ENABLE.of(1));
    sample(scene, SPARE);
    draw(scene);
    sample(scene, SPARE + 8);
    scene.run().unwrap();
    result(scene, SPARE)
}

#[test]
fn memory_and_queries_have_the_guests_resolution() {
    for factor in 2..=4 {
        let mut scene = scene(factor);
        scene.rig.write(TARGET + 8 * 7, &[9f32.to_bits()]).unwrap();
        assert_eq!(count_samples(&mut scene, |scene| bar(scene, 2.0, 5.0, 1.0)), 3);
        assert_eq!(scene.picture()[..2], ["..111..9", "........"]);
    }
}

#[test]
fn what_misses_the_guests_pixel_centres_is_drawn_unless_its_target_is_exempt() {
    let mut scene = scene(3);
    assert_eq!(count_samples(&mut scene, |scene| bar(scene, 0.0, 0.3, 1.0)), 1);
    scene.backend.set_scale_exempt(Span::new(TARGET, 1), true);
    assert_eq!(count_samples(&mut scene, |scene| bar(scene, 0.0, 0.3, 1.0)), 0);
}

#[test]
fn positions_in_pixels_are_scaled_too() {
    let mut scene = scene(3);
    scene.set(PA_CL_VTE_CNTL, 0x300).set(PA_CL_CLIP_CNTL, PA_CL_CLIP_CNTL::CLIP_DISABLE.mask());
    let corners = [[3.0, 0.0], [6.0, 0.0], [3.0, 8.0]].map(|[x, y]| [x, y, 0.5, 1.0, 4.0, 0.0, 0.0, 0.0]);
    scene.raw_vertices(primitive::RECTANGLES, &corners).stream.draw(3);
    assert_eq!(scene.picture(), rows("...444.."));
}

#[test]
fn a_program_reads_a_scaled_target_by_the_guests_sizes_and_positions() {
    let first_row = |instruction| {
        let mut scene = scene(2);
        bar(&mut scene, 2.0, 3.0, 5.0);
        read_target(&mut scene, instruction);
        scene.draw(primitive::RECTANGLES, &cover(0.5, 0.0)).run().unwrap();
        scene.rig.read::<8>(DEPTH).unwrap()
    };
    let loaded = first_row("image_load v[2:3], v[2:3], s[0:7] dmask:3 dim:SQ_RSRC_IMG_2D");
    assert_eq!(loaded.map(f32::from_bits), [0.0, 0.0, 0.0, 0.0, 5.0, 0.0, 0.0, 0.0]);
    let sizes = first_row("v_mov_b32 v2, 0\n image_get_resinfo v[2:3], v2, s[0:7] dmask:3 dim:SQ_RSRC_IMG_2D");
    assert_eq!(sizes[..2], [64, 32]);
}

#[test]
fn detail_survives_a_copy_by_loads() {
    let mut scene = scene(3);
    bar(&mut scene, 0.0, 0.3, 5.0);
    let discard_zeros =
        "image_load v[2:3], v[2:3], s[0:7] dmask:3 dim:SQ_RSRC_IMG_2D\n s_waitcnt vmcnt(0)\n v_cmpx_ne_u32 0, v2";
    read_target(&mut scene, discard_zeros);
    scene.set(DB_SHADER_CONTROL, DB_SHADER_CONTROL::KILL_ENABLE.mask());
    assert_eq!(count_samples(&mut scene, |scene| _ = scene.draw(primitive::RECTANGLES, &cover(0.5, 0.0))), 1);
}
