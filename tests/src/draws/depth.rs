//! The depth block's tests and special modes.

use cp::registers::DB_DEPTH_CONTROL::*;
use cp::registers::*;

use super::scene::{DEPTH, PIXEL_PROGRAM, STENCIL, Scene, TARGET, Vertex, cover, primitive, rows};

const LESS: u32 = 1;
const EQUAL: u32 = 2;
const ALWAYS: u32 = 7;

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
    use DB_RENDER_CONTROL::*;
    let mut scene = ramp();
    scene.stream.set(DB_STENCIL_CLEAR, &[0x42, 0.5f32.to_bits()]);
    scene.set(DB_RENDER_CONTROL, DEPTH_CLEAR_ENABLE.mask() | STENCIL_CLEAR_ENABLE.mask()).set(DB_DEPTH_CONTROL, 0);
    scene.draw(primitive::RECTANGLES, &cover(0.0, 0.0)).set(DB_RENDER_CONTROL, 0);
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
    let clears = DB_RENDER_CONTROL::DEPTH_CLEAR_ENABLE.mask() | DB_RENDER_CONTROL::STENCIL_CLEAR_ENABLE.mask();
    scene
        .with_depth()
        .set(DB_RENDER_CONTROL, clears)
        .set(DB_DEPTH_CLEAR, 0.25f32.to_bits())
        .set(DB_STENCIL_CLEAR, 0x5a);
    scene.draw(primitive::RECTANGLES, &cover(0.25, 1.0)).run().unwrap();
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
