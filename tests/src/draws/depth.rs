//! The depth block's tests and special modes.

use cp::registers::DB_DEPTH_CONTROL::*;
use cp::registers::*;

use super::scene::{DEPTH, PIXEL_PROGRAM, STENCIL, Scene, TARGET, Vertex, cover, primitive, rows};

const LESS: u32 = 1;
const EQUAL: u32 = 2;
const ALWAYS: u32 = 7;

/// DB_DEPTH_CONTROL for a draw that always stores its depth.
const STORES: u32 = Z_ENABLE.mask() | Z_WRITE_ENABLE.mask() | ZFUNC.of(ALWAYS);

/// Sets up the next draw to clear depth and stencil, as drivers do.
fn clearing(scene: &mut Scene, depth: f32, stencil: u32) -> &mut Scene {
    use DB_RENDER_CONTROL::*;
    const REPLACE: u32 = 3;
    scene.stream.set(DB_STENCIL_CLEAR, &[stencil, depth.to_bits()]);
    scene.stream.set(DB_STENCIL_CONTROL, &[DB_STENCIL_CONTROL::STENCILZPASS.of(REPLACE), 0xff_ff00]);
    scene.set(DB_DEPTH_CONTROL, STORES | STENCIL_ENABLE.mask() | STENCILFUNC.of(ALWAYS));
    scene.set(DB_RENDER_CONTROL, DEPTH_CLEAR_ENABLE.mask() | STENCIL_CLEAR_ENABLE.mask())
}

/// Runs the stream, and gives the depth of the first pixel.
fn first_depth(scene: &mut Scene) -> f32 {
    scene.run().unwrap();
    f32::from_bits(scene.rig.read::<1>(DEPTH).unwrap()[0])
}

/// A scene whose depth runs from 0 at the left to 1 at the right.
fn ramp() -> Scene {
    let mut scene = Scene::new();
    scene.with_depth().set(DB_DEPTH_CONTROL, Z_ENABLE.mask() | Z_WRITE_ENABLE.mask() | ZFUNC.of(ALWAYS));
    let corners = [([0.0, 0.0], 0.0), ([8.0, 0.0], 1.0), ([0.0, 8.0], 0.0)];
    scene.draw(primitive::RECTANGLES, &corners.map(|(place, depth)| Vertex(place, depth, [0.0; 2])));
    scene
}

#[test]
fn the_depth_bounds_test_looks_at_the_stored_depth() {
    let mut scene = ramp();
    scene.stream.set(DB_DEPTH_BOUNDS_MIN, &[0.25f32.to_bits(), 0.625f32.to_bits()]);
    scene.set(DB_DEPTH_CONTROL, DEPTH_BOUNDS_ENABLE.mask()).draw(primitive::RECTANGLES, &cover(0.9, 1.0));
    assert_eq!(scene.picture(), rows("..111..."));
}

#[test]
fn a_clearing_draw_stores_the_clear_values_whatever_its_own_depth() {
    let mut scene = ramp();
    clearing(&mut scene, 0.5, 0x42).draw(primitive::RECTANGLES, &cover(0.0, 0.0)).set(DB_RENDER_CONTROL, 0);
    scene.set(DB_DEPTH_CONTROL, Z_ENABLE.mask() | ZFUNC.of(EQUAL) | STENCIL_ENABLE.mask() | STENCILFUNC.of(EQUAL));
    assert_eq!(
        scene.set(DB_STENCILREFMASK, 0xff42).draw(primitive::RECTANGLES, &cover(0.5, 1.0)).picture(),
        rows("11111111")
    );
}

#[test]
fn depth_from_minus_one_spans_the_viewport() {
    let mut scene = ramp();
    scene.stream.set(PA_CL_VPORT_ZSCALE, &[0.5f32.to_bits(); 2]);
    scene.set(PA_CL_CLIP_CNTL, 0).set(DB_DEPTH_CONTROL, Z_ENABLE.mask() | ZFUNC.of(LESS));
    assert_eq!(scene.draw(primitive::RECTANGLES, &cover(-0.5, 1.0)).picture(), rows("..111111"));
}

#[test]
fn a_pixel_program_can_export_its_stencil_reference() {
    const REPLACE: u32 = 3;
    let mut scene = Scene::new();
    let column_as_reference = "
        v_cvt_u32_f32 v2, v2
        exp mrtz off, v2, off, off done vm
        s_endpgm";
    scene.with_depth().program(PIXEL_PROGRAM + 0x800, column_as_reference);
    scene.set(SPI_SHADER_PGM_LO_PS, (PIXEL_PROGRAM >> 8) as u32 + 8).set(CB_TARGET_MASK, 0);
    scene.stream.set(SPI_PS_INPUT_ENA, &[0x102; 2]);
    scene.set(SPI_SHADER_Z_FORMAT, 2).set(DB_SHADER_CONTROL, DB_SHADER_CONTROL::STENCIL_TEST_VAL_EXPORT_ENABLE.mask());
    scene.set(DB_DEPTH_CONTROL, STENCIL_ENABLE.mask() | STENCILFUNC.of(ALWAYS));
    scene.stream.set(DB_STENCIL_CONTROL, &[DB_STENCIL_CONTROL::STENCILZPASS.of(REPLACE), 0xff_ff00]);
    scene.draw(primitive::RECTANGLES, &cover(0.5, 0.0));

    scene.set(SPI_SHADER_PGM_LO_PS, (PIXEL_PROGRAM >> 8) as u32).set(CB_TARGET_MASK, 0xf).set(DB_SHADER_CONTROL, 0);
    scene.set(DB_DEPTH_CONTROL, STENCIL_ENABLE.mask() | STENCILFUNC.of(EQUAL)).set(DB_STENCILREFMASK, 0xff05);
    assert_eq!(scene.draw(primitive::RECTANGLES, &cover(0.5, 1.0)).picture(), rows(".....1.."));
}

#[test]
fn depth_and_stencil_are_copied_into_a_colour_target_within_the_scissor() {
    use DB_RENDER_CONTROL::{DEPTH_COPY, STENCIL_COPY};
    let (both, old) = (DEPTH_COPY.mask() | STENCIL_COPY.mask(), 0x1111_1111);
    // FORMAT, NUMBER_TYPE, what is copied, and the first dwords of a row whose first pixel is outside the scissor.
    let cases = [
        (20, 0, both, [old, 0x5a40_0000, 0x5a40_0000, 0x5a40_0000]),
        (20, 4, STENCIL_COPY.mask(), [old, 0x5a11_1111, 0x5a11_1111, 0x5a11_1111]),
        (21, 0, both, [old, 0x4000_005a, 0x4000_005a, 0x4000_005a]),
        (22, 7, both, [old, old, 0.25f32.to_bits(), 0x1111_115a]),
        (2, 0, both, [0x4000_1111, 0x4000_4000, 0x4000_4000, 0x4000_4000]),
    ];
    let mut scene = Scene::new();
    clearing(scene.with_depth(), 0.25, 0x5a).draw(primitive::RECTANGLES, &cover(0.25, 1.0)).run().unwrap();
    for (format, number, copies, expected) in cases {
        scene.rig.write(TARGET, &[old; 4]).unwrap();
        scene.set(CB_COLOR_INFO, CB_COLOR_INFO::FORMAT.of(format) | CB_COLOR_INFO::NUMBER_TYPE.of(number));
        scene.set(DB_RENDER_CONTROL, copies).set(PA_SC_SCREEN_SCISSOR_TL, 1);
        scene.draw(primitive::RECTANGLES, &cover(0.5, 1.0)).run().unwrap();
        assert_eq!(scene.rig.read(TARGET), Ok(expected), "format {format}");
    }
}

#[test]
fn forced_tiles_are_copied_to_the_write_bases_and_nothing_else_is_drawn_there() {
    use DB_RENDER_OVERRIDE::*;
    let (depth, stencil) = (DEPTH + 0x1_0000, STENCIL + 0x1_0000);
    let mut scene = Scene::new();
    scene.rig.write(DEPTH, &[0.75f32.to_bits(); 4]).unwrap();
    scene.rig.write(STENCIL, &[0x0403_0201]).unwrap();
    scene.with_depth().stream.set(DB_Z_WRITE_BASE, &[depth, stencil].map(|address| (address >> 8) as u32));
    let forced = [FORCE_Z_DIRTY, FORCE_Z_VALID, FORCE_STENCIL_DIRTY, FORCE_STENCIL_VALID];
    scene.set(CB_COLOR_CONTROL, 0).set(DB_RENDER_OVERRIDE, forced.iter().map(|field| field.mask()).sum());
    scene.draw(primitive::RECTANGLES, &cover(0.5, 1.0)).run().unwrap();
    assert_eq!(scene.rig.read(depth), Ok([0.75f32.to_bits(); 4]));
    assert_eq!(scene.rig.read(stencil), Ok([0x0403_0201]));

    scene.set(DB_RENDER_OVERRIDE, 0).set(DB_DEPTH_CONTROL, Z_ENABLE.mask() | Z_WRITE_ENABLE.mask());
    let fault = scene.draw(primitive::RECTANGLES, &cover(0.5, 1.0)).run().unwrap_err();
    assert!(fault.to_string().contains("DB_Z_WRITE_BASE"), "{fault}");
}

#[test]
fn a_bias_in_fixed_steps_keeps_their_size_on_a_target_of_floats() {
    use PA_SU_POLY_OFFSET_DB_FMT_CNTL::*;
    for format in [
        POLY_OFFSET_NEG_NUM_DB_BITS.of(256 - 24),
        POLY_OFFSET_DB_IS_FLOAT_FMT.mask() | POLY_OFFSET_NEG_NUM_DB_BITS.of(256 - 23),
    ] {
        let mut scene = Scene::new();
        scene.with_depth().set(DB_DEPTH_CONTROL, 0x76).set(PA_SU_POLY_OFFSET_DB_FMT_CNTL, format);
        scene.set(PA_SU_SC_MODE_CNTL, PA_SU_SC_MODE_CNTL::POLY_OFFSET_FRONT_ENABLE.mask());
        scene
            .set(PA_SU_POLY_OFFSET_FRONT_OFFSET, 64f32.to_bits())
            .draw(primitive::RECTANGLES, &cover(0.75, 1.0))
            .run()
            .unwrap();
        assert_eq!(scene.rig.read(DEPTH), Ok([0.75f32.to_bits() + 64]), "{format:#x}");
    }
}

#[test]
fn a_clear_that_is_left_on_does_nothing_to_a_draw_that_writes_no_depth() {
    let mut scene = ramp();
    clearing(&mut scene, 0.0, 0).set(DB_DEPTH_CONTROL, Z_ENABLE.mask() | ZFUNC.of(LESS));
    assert_eq!(scene.draw(primitive::RECTANGLES, &cover(0.5, 1.0)).picture(), rows("....1111"));
}

#[test]
fn depth_is_clamped_to_a_range_that_is_not_the_viewports() {
    use PA_CL_CLIP_CNTL::*;
    let unclipped = DX_CLIP_SPACE_DEF.mask() | ZCLIP_NEAR_DISABLE.mask() | ZCLIP_FAR_DISABLE.mask();
    // The viewport reaches from 0.25 to 0.75.
    for (range, depth, expected) in [([0.375, 0.5], 0.0, 0.375), ([0.375, 0.5], 1.0, 0.5), ([0.0, 1.0], 1.25, 0.875)] {
        let mut scene = Scene::new();
        scene.with_depth().set(DB_DEPTH_CONTROL, STORES).set(PA_CL_CLIP_CNTL, unclipped);
        scene.stream.set(PA_CL_VPORT_ZSCALE, &[0.5, 0.25].map(f32::to_bits));
        scene.stream.set(PA_SC_VPORT_ZMIN, &range.map(f32::to_bits));
        assert_eq!(first_depth(scene.draw(primitive::RECTANGLES, &cover(depth, 1.0))), expected, "{range:?}");
    }
}

#[test]
fn each_face_has_a_bias_of_its_own_and_points_take_the_fronts() {
    use PA_SU_POLY_OFFSET_DB_FMT_CNTL::*;
    use PA_SU_SC_MODE_CNTL::*;
    let [a, b, c] = cover(0.75, 1.0);
    let mut scene = Scene::new();
    let enables = POLY_OFFSET_FRONT_ENABLE.mask() | POLY_OFFSET_BACK_ENABLE.mask() | POLY_OFFSET_PARA_ENABLE.mask();
    scene.with_depth().set(DB_DEPTH_CONTROL, STORES).set(PA_SU_SC_MODE_CNTL, enables).set(PA_SU_POINT_SIZE, 0x8_0008);
    let floats = POLY_OFFSET_DB_IS_FLOAT_FMT.mask() | POLY_OFFSET_NEG_NUM_DB_BITS.of(256 - 23);
    scene.set(PA_SU_POLY_OFFSET_DB_FMT_CNTL, floats);
    scene.stream.set(PA_SU_POLY_OFFSET_FRONT_SCALE, &[0.0, 64.0, 0.0, -32.0].map(f32::to_bits));
    let cases = [
        (primitive::TRIANGLES, &[a, c, b][..], 64),
        (primitive::TRIANGLES, &[a, b, c], -32),
        // The later triangle is drawn last, whichever way it faces.
        (primitive::TRIANGLES, &[a, b, c, a, c, b], 64),
        (primitive::TRIANGLES, &[a, c, b, a, b, c], -32),
        (primitive::POINTS, &[Vertex([0.5; 2], 0.75, [1.0; 2])], 64),
    ];
    for (n, (primitive, vertices, steps)) in cases.into_iter().enumerate() {
        let found = first_depth(scene.draw(primitive, vertices));
        assert_eq!(found.to_bits(), 0.75f32.to_bits().wrapping_add_signed(steps), "case {n}");
    }
}

#[test]
fn every_stencil_operation_applies_to_each_primitive_in_turn() {
    let (operand, reference) = (0x23u8, 0x51);
    let apply = |operation, old: u8| match operation {
        0 => old,
        1 => 0,
        2 => 0xff,
        3 => reference,
        4 => operand,
        5 => old.saturating_add(operand),
        6 => old.saturating_sub(operand),
        7 => !old,
        8 => old.wrapping_add(operand),
        9 => old.wrapping_sub(operand),
        10 => old & operand,
        11 => old | operand,
        12 => old ^ operand,
        13 => !(old & operand),
        14 => !(old | operand),
        _ => !(old ^ operand),
    };
    let mut scene = Scene::new();
    scene.with_depth().set(DB_DEPTH_CONTROL, STENCIL_ENABLE.mask() | STENCILFUNC.of(ALWAYS));
    scene.set(DB_STENCILREFMASK, u32::from_le_bytes([reference, 0xff, 0xff, operand]));
    for operation in 0..16 {
        let old = [0x00, 0x35, 0xd9, 0xf2];
        scene.rig.write(STENCIL, &[u32::from_le_bytes(old)]).unwrap();
        scene.set(DB_STENCIL_CONTROL, DB_STENCIL_CONTROL::STENCILZPASS.of(operation));
        scene.draw(primitive::TRIANGLES, &[cover(0.5, 1.0); 3].concat()).run().unwrap();
        let expected = old.map(|old| (0..3).fold(old, |value, _| apply(operation, value)));
        assert_eq!(scene.rig.read(STENCIL), Ok([u32::from_le_bytes(expected)]), "operation {operation}");
    }
}

#[test]
fn a_target_with_fewer_samples_than_the_depth_beside_it_is_drawn_to() {
    let mut scene = Scene::new();
    scene.rig.write(TARGET, &[5f32.to_bits(); 16]).unwrap();
    scene.with_depth().set(DB_Z_INFO, DB_Z_INFO::SW_MODE.of(24) | 3 | DB_Z_INFO::NUM_SAMPLES.of(2));
    scene.set(DB_DEPTH_CONTROL, STORES).set(PA_SC_AA_CONFIG, 2).set(PA_SC_SCREEN_SCISSOR_TL, 3);
    assert_eq!(scene.draw(primitive::RECTANGLES, &cover(0.5, 1.0)).picture()[0], "55511111");
}

#[test]
fn the_depth_bounds_test_sees_what_earlier_primitives_of_its_draw_wrote() {
    let mut scene = Scene::new();
    scene.with_depth().set(DB_DEPTH_CONTROL, STORES | DEPTH_BOUNDS_ENABLE.mask());
    scene.stream.set(DB_DEPTH_BOUNDS_MIN, &[0, 0.5f32.to_bits()]);
    let triangles = [cover(0.25, 1.0), cover(0.75, 2.0), cover(0.125, 3.0)].concat();
    assert_eq!(first_depth(scene.draw(primitive::TRIANGLES, &triangles)), 0.75);
}
