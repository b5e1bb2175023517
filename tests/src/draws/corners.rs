//! Pixel programs that read each vertex's own parameters.

use cp::Generation;
use cp::registers::*;

use super::scene::{PIXEL_PROGRAM, SPARE, Scene, at, primitive};

/// The value of SPI_PS_INPUT_CNTL that passes parameter 0 of each vertex through.
const AS_EXPORTED: u32 = SPI_PS_INPUT_CNTL::FLAT_SHADE.mask() | SPI_PS_INPUT_CNTL::OFFSET.of(0x20);

/// A scene whose pixels are v2 and v3 after `code`, which finds P10, P20 and P0 in v4 to v6.
fn shading(generation: Generation, input: u32, code: &str) -> Scene {
    let terms =
        "v_interp_mov_f32 v4, p10, attr0.x\n v_interp_mov_f32 v5, p20, attr0.x\n v_interp_mov_f32 v6, p0, attr0.x";
    let mut scene = Scene::of(generation);
    scene.program(
        PIXEL_PROGRAM,
        &format!("s_mov_b32 m0, s0\n {terms}\n {code}\n exp mrt0 v2, v3, off, off done vm\n s_endpgm"),
    );
    scene.set(SPI_PS_INPUT_CNTL, input);
    scene
}

#[test]
fn slopes_and_coordinates_make_the_value_that_interpolation_does() {
    let code = "v_fma_f32 v2, v4, v0, v6\n v_fma_f32 v2, v5, v1, v2
                v_interp_p1_f32 v3, v0, attr0.x\n v_interp_p2_f32 v3, v1, attr0.x";
    // Each corner has another w, so that the value is not linear on the screen.
    let corner = |x: f32, y: f32, w: f32, value| [x * w, y * w, 0.5 * w, w, value, 0.0, 0.0, 0.0];
    let triangle = [corner(-1.0, -1.0, 1.0, 2.0), corner(3.0, -1.0, 2.0, 9.0), corner(-1.0, 3.0, 4.0, -5.0)];
    for generation in [Generation::Gfx7, Generation::Gfx10_3] {
        let [plain, by_hand] = [Scene::of(generation), shading(generation, 0, code)].map(|mut scene| {
            scene.smooth().raw_vertices(primitive::TRIANGLES, &triangle).stream.draw(3);
            scene.pixels()
        });
        for ([expected, _], found) in plain.as_flattened().iter().zip(by_hand.as_flattened()) {
            assert!(found.iter().all(|value| (value - expected).abs() < 1e-4), "{found:?} for {expected}");
        }
        assert_ne!(plain[0][0], plain[7][7]);
    }
}

#[test]
fn triangles_that_share_vertices_each_see_their_own_three() {
    let digits = "v_mac_f32 v5, 10.0, v4\n v_mac_f32 v5, 100.0, v6\n v_mov_b32 v2, v5\n v_mov_b32 v3, v0";
    let mut scene = shading(Generation::Gfx7, AS_EXPORTED, digits);
    scene.rig.write(SPARE, &[0, 1, 2, 3, 2, 1]).unwrap();
    scene.vertices(primitive::TRIANGLES, &[at(0.0, 0.0, 1.0), at(8.0, 0.0, 2.0), at(0.0, 8.0, 3.0), at(8.0, 8.0, 4.0)]);
    scene.set(VGT_INDEX_TYPE, 1).stream.draw_indexed(SPARE, 6);
    let pixels = scene.pixels();
    assert_eq!([pixels[0][2], pixels[7][6]], [[123.0, 2.5 / 8.0], [432.0, 1.5 / 8.0]]);
}

#[test]
fn a_rectangle_has_the_slopes_of_its_three_vertices_all_over() {
    let mut scene = shading(Generation::Gfx10_3, 0, "v_mul_f32 v2, v4, v0\n v_mul_f32 v3, v5, v1");
    let pixels =
        scene.draw(primitive::RECTANGLES, &[at(0.0, 0.0, 1.0), at(8.0, 0.0, 9.0), at(0.0, 8.0, 17.0)]).pixels();
    assert_eq!([pixels[0][1], pixels[7][6]], [[1.5, 1.0], [6.5, 15.0]]);
}
