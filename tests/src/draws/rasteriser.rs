//! Positions, clipping, scissors and points.

use cp::registers::*;

use super::scene::{EXPORT, FETCH, PIXEL_PROGRAM, Scene, VERTEX_PROGRAM, Vertex, at, cover, primitive, rows};

const FROM_ZERO: u32 = PA_CL_CLIP_CNTL::DX_CLIP_SPACE_DEF.mask();

/// Covers the target, with depth from -2 at its left to 2 at its right.
fn slope() -> [Vertex; 3] {
    [([0.0, 0.0], -2.0), ([8.0, 0.0], 2.0), ([0.0, 8.0], -2.0)].map(|(place, depth)| Vertex(place, depth, [1.0, 0.0]))
}

#[test]
fn positions_may_be_given_in_pixels() {
    let mut scene = Scene::new();
    scene.set(PA_CL_VTE_CNTL, PA_CL_VTE_CNTL::VTX_XY_FMT.mask() | PA_CL_VTE_CNTL::VTX_Z_FMT.mask());
    scene.set(PA_CL_CLIP_CNTL, PA_CL_CLIP_CNTL::CLIP_DISABLE.mask());
    let corners = [[2.0, 0.0], [5.0, 0.0], [2.0, 8.0]].map(|[x, y]| [x, y, 0.0, 1.0, 7.0, 0.0, 0.0, 0.0]);
    scene.raw_vertices(primitive::RECTANGLES, &corners).stream.draw(3);
    assert_eq!(scene.picture(), rows("..777..."));
}

#[test]
fn each_depth_plane_clips_by_itself_under_either_convention() {
    use PA_CL_CLIP_CNTL::*;
    let (no_near, no_far) = (ZCLIP_NEAR_DISABLE.mask(), ZCLIP_FAR_DISABLE.mask());
    let cases = [
        (FROM_ZERO, "....11.."),
        (0, "..1111.."),
        (FROM_ZERO | no_near, "111111.."),
        (FROM_ZERO | no_far, "....1111"),
        (no_far, "..111111"),
        (no_near | no_far, "11111111"),
    ];
    for (control, row) in cases {
        let mut scene = Scene::new();
        scene.stream.set(PA_CL_VPORT_ZSCALE, &[0.5f32.to_bits(); 2]);
        assert_eq!(
            scene.set(PA_CL_CLIP_CNTL, control).draw(primitive::RECTANGLES, &slope()).picture(),
            rows(row),
            "{control:#x}"
        );
    }
}

#[test]
fn a_viewport_may_mirror_x() {
    let corners = [at(0.0, 0.0, 1.0), at(3.0, 0.0, 1.0), at(0.0, 8.0, 1.0)];
    let picture =
        Scene::new().set(PA_CL_VPORT_XSCALE, (-4f32).to_bits()).draw(primitive::RECTANGLES, &corners).picture();
    assert_eq!(picture, rows(".....111"));
}

#[test]
fn user_clip_planes_clip() {
    let mut scene = Scene::new();
    scene.stream.set(PA_CL_UCP_X.at(1), &[1.0, 0.0, 0.0, 0.5].map(f32::to_bits));
    scene.stream.set(PA_CL_UCP_X.at(4), &[-1.0, 0.0, 0.0, 0.25].map(f32::to_bits));
    scene.set(PA_CL_CLIP_CNTL, FROM_ZERO | 0b01_0010);
    assert_eq!(scene.draw(primitive::RECTANGLES, &cover(0.5, 1.0)).picture(), rows("..111..."));
}

#[test]
fn the_window_offset_moves_vertices_and_the_scissors_that_allow_it() {
    let mut scene = Scene::new();
    scene.set(PA_SC_WINDOW_OFFSET, 2).set(PA_SU_SC_MODE_CNTL, PA_SU_SC_MODE_CNTL::VTX_WINDOW_OFFSET_ENABLE.mask());
    scene.stream.set(PA_SC_GENERIC_SCISSOR_TL, &[0, 8 << 16 | 4]);
    scene.draw(primitive::RECTANGLES, &[at(1.0, 0.0, 1.0), at(8.0, 0.0, 1.0), at(1.0, 8.0, 1.0)]);
    assert_eq!(scene.picture(), rows("...111.."));
}

#[test]
fn a_point_takes_its_size_from_the_register_and_gives_sprite_coordinates() {
    use SPI_INTERP_CONTROL_0::*;
    let mut scene = Scene::new();
    scene.set(PA_SU_POINT_SIZE, 0x20_0020).set(SPI_PS_INPUT_CNTL, SPI_PS_INPUT_CNTL::PT_SPRITE_TEX.mask());
    let control = PNT_SPRITE_ENA.mask() | PNT_SPRITE_OVRD_X.of(2) | PNT_SPRITE_OVRD_Y.of(3) | PNT_SPRITE_TOP_1.mask();
    let pixels = scene.set(SPI_INTERP_CONTROL_0, control).draw(primitive::POINTS, &[at(4.0, 4.0, 0.0)]).pixels();
    assert_eq!(
        [pixels[2][1], pixels[2][2], pixels[5][5], pixels[6][5]],
        [[0.0; 2], [0.125, 0.875], [0.875, 0.125], [0.0; 2]]
    );
}

#[test]
fn an_attribute_without_a_parameter_is_a_constant() {
    let ones = SPI_PS_INPUT_CNTL::OFFSET.of(0x20) | SPI_PS_INPUT_CNTL::DEFAULT_VAL.of(2);
    assert_eq!(
        Scene::new().set(SPI_PS_INPUT_CNTL, ones).draw(primitive::RECTANGLES, &cover(0.5, 5.0)).picture(),
        rows("11111111")
    );
}

#[test]
fn a_layer_past_the_last_is_the_last() {
    let mut scene = Scene::new();
    let export_layer = "
        v_mov_b32 v1, 5
        exp pos1 off, off, v1, off";
    scene.program(VERTEX_PROGRAM, &format!("{FETCH}{export_layer}{EXPORT}"));
    let control = PA_CL_VS_OUT_CNTL::VS_OUT_MISC_VEC_ENA.mask() | PA_CL_VS_OUT_CNTL::USE_VTX_RENDER_TARGET_INDX.mask();
    scene.set(PA_CL_VS_OUT_CNTL, control).draw(primitive::RECTANGLES, &cover(0.5, 1.0));
    assert_eq!(scene.picture(), rows("11111111"));
}

#[test]
fn half_floats_are_interpolated_in_pairs() {
    let pack = "
        v_cvt_pkrtz_f16_f32 v8, v8, v9";
    let shade = "
        s_mov_b32 m0, s0
        v_interp_p1ll_f16 v2, v0, attr0.x
        v_interp_p2_f16 v2, v1, attr0.x, v2
        v_interp_p1ll_f16 v3, v0, attr0.x high
        v_interp_p2_f16 v3, v1, attr0.x, v3 high
        v_cvt_f32_f16 v2, v2
        v_cvt_f32_f16 v3, v3
        exp mrt0 v2, v3, off, off done vm
        s_endpgm";
    let mut scene = Scene::new();
    scene.program(VERTEX_PROGRAM, &format!("{FETCH}{pack}{EXPORT}")).program(PIXEL_PROGRAM, shade);
    scene.set(SPI_PS_INPUT_CNTL, SPI_PS_INPUT_CNTL::FP16_INTERP_MODE.mask());
    let corners = [[0.0, 0.0], [8.0, 0.0], [0.0, 8.0]].map(|place| Vertex(place, 0.5, place));
    assert_eq!(scene.draw(primitive::RECTANGLES, &corners).pixels()[6][2], [2.5, 6.5]);
}

#[test]
fn clip_rectangles_leave_any_set_of_their_pieces() {
    let mut scene = Scene::new();
    scene.stream.set(PA_SC_CLIPRECT_TL, &[1, 8 << 16 | 4, 2 << 16 | 3, 4 << 16 | 7, 0, 0, 0, 0]);
    // Outside both, in just one, in either, and in the two that are empty.
    let rules = [
        (0x1111, ["1...1111", "1......1"]),
        (0x6666, [".111....", ".11.111."]),
        (0xeeee, [".111....", ".111111."]),
        (0xfff0, ["........"; 2]),
    ];
    for (rule, expected) in rules {
        let picture =
            scene.clear().set(PA_SC_CLIPRECT_RULE, rule).draw(primitive::RECTANGLES, &cover(0.5, 1.0)).picture();
        assert_eq!([&picture[1], &picture[2]], expected, "{rule:#x}");
    }
}

/// A scene whose viewport is the middle half of the columns.
fn narrow() -> Scene {
    let mut scene = Scene::new();
    scene.set(PA_CL_VPORT_XSCALE, 2f32.to_bits());
    scene
}

#[test]
fn a_triangle_runs_on_past_its_viewport_to_the_guard_band_or_the_scissor() {
    let corners = [at(-20.0, -4.0, 1.0), at(80.0, -4.0, 1.0), at(-20.0, 80.0, 1.0)];
    let unclipped = FROM_ZERO | PA_CL_CLIP_CNTL::CLIP_DISABLE.mask();
    for (control, band, row) in
        [(FROM_ZERO, 1f32, "..1111.."), (FROM_ZERO, 1.5, ".111111."), (unclipped, 1.0, "11111111")]
    {
        let mut scene = narrow();
        scene.set(PA_CL_CLIP_CNTL, control).set(PA_CL_GB_HORZ_CLIP_ADJ, band.to_bits());
        assert_eq!(scene.draw(primitive::TRIANGLES, &corners).picture(), rows(row), "{control:#x}, {band}");
    }
}

#[test]
fn a_triangle_that_is_wholly_outside_its_viewport_is_dropped_within_the_guard_band_too() {
    let corners = [at(8.5, -40.0, 1.0), at(80.0, 4.0, 1.0), at(8.5, 40.0, 1.0)];
    for (discard_band, row) in [(1f32, "........"), (4.0, "......11")] {
        let mut scene = narrow();
        scene.stream.set(PA_CL_GB_HORZ_CLIP_ADJ, &[4.0, discard_band].map(f32::to_bits));
        assert_eq!(scene.draw(primitive::TRIANGLES, &corners).picture(), rows(row), "{discard_band}");
    }
}

#[test]
fn a_point_may_be_oblong_and_larger_than_a_hosts() {
    use PA_SU_POINT_SIZE::*;
    let mut scene = Scene::new();
    // Half its sides, in sixteenths of a pixel.
    scene.set(PA_SU_POINT_SIZE, WIDTH.of(16 * 2) | HEIGHT.of(16 * 3000));
    scene.stream.set(PA_CL_VPORT_YSCALE, &[4000.0, 2900.0].map(f32::to_bits));
    assert_eq!(scene.draw(primitive::POINTS, &[at(3.0, 4.0, 1.0)]).picture(), rows(".1111..."));
}

#[test]
fn a_conservative_triangle_covers_every_pixel_that_it_touches() {
    let mut scene = Scene::new();
    scene.set(PA_SC_CONSERVATIVE_RASTERIZATION_CNTL, PA_SC_CONSERVATIVE_RASTERIZATION_CNTL::OVER_RAST_ENABLE.mask());
    let sliver = [at(2.75, -8.0, 1.0), at(3.25, -8.0, 1.0), at(3.0, 40.0, 1.0)];
    match scene.draw(primitive::TRIANGLES, &sliver).run() {
        Ok(()) => assert_eq!(scene.picture(), rows("..11....")),
        Err(fault) => assert!(fault.to_string().contains("VK_EXT_conservative_rasterization"), "{fault}"),
    }
}
