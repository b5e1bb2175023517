//! Colour targets whose components lie where no host's do.

use cp::registers::*;

use super::scene::{PIXEL_PROGRAM, Scene, TARGET, cover, primitive};

/// Draws `color`, whose alpha is its green, over `old`, and gives the first dword of the target.
fn draw(scene: &mut Scene, [format, number, swap]: [u32; 3], color: [f32; 3], blend: u32, old: u32) -> u32 {
    use CB_COLOR_INFO::*;
    let [red, green, blue] = color.map(f32::to_bits);
    let shade = format!(
        "v_mov_b32 v0, {red}\n v_mov_b32 v1, {green}\n v_mov_b32 v2, {blue}\n exp mrt0 v0, v1, v2, v1 done vm\n s_endpgm"
    );
    scene.program(PIXEL_PROGRAM, &shade).set(SPI_SHADER_COL_FORMAT, 9).set(CB_SHADER_MASK, 0xf);
    scene.set(CB_COLOR_INFO, FORMAT.of(format) | NUMBER_TYPE.of(number) | COMP_SWAP.of(swap));
    scene.rig.write(TARGET, &[old]).unwrap();
    scene.set(CB_BLEND_CONTROL, blend).draw(primitive::RECTANGLES, &cover(0.5, 0.0)).run().unwrap();
    scene.rig.read::<1>(TARGET).unwrap()[0]
}

#[test]
fn a_blend_finds_the_targets_alpha_in_any_component() {
    use CB_BLEND_CONTROL::*;
    // Colour is scaled by the target's alpha, which is 1/3, and alpha is added to it.
    let blend = ENABLE.mask()
        | COLOR_SRCBLEND.of(6)
        | SEPARATE_ALPHA_BLEND.mask()
        | ALPHA_SRCBLEND.of(1)
        | ALPHA_DESTBLEND.of(1);
    let cases = [
        ("ARGB", [10, 0, 3], 0x55, 0x2211_5588),
        ("ABGR", [10, 0, 2], 0x55, 0x5511_2288),
        ("RA", [3, 0, 1], 0x5500_5500, 0x8855_8855),
        ("AR, 16 bits", [5, 0, 3], 0x5555, 0x5555_8888),
        ("AGR in 5_6_5", [16, 0, 3], 31, 0x0006_f9bf),
        ("A", [1, 0, 3], 0x5555_5555, 0x8888_8888),
    ];
    let mut scene = Scene::new();
    for (name, format, old, expected) in cases {
        assert_eq!(draw(&mut scene, format, [1.0, 0.2, 0.4], blend, old), expected, "{name}");
    }
}

#[test]
fn formats_that_hosts_lack_are_drawn_to() {
    let cases = [
        ("10_10_10_2 as ARGB", [8, 0, 3], [1.0, 1.0 / 3.0, 2.0 / 3.0], 682 << 22 | 341 << 12 | 1023 << 2 | 1),
        ("11_11_10 as BGR", [7, 7, 2], [1.0, 0.5, 0.25], 0x3c0 << 21 | 0x380 << 10 | 0x1a0),
        ("a shared exponent", [24, 7, 0], [1.0, 0.5, 0.25], 16 << 27 | 64 << 18 | 128 << 9 | 256),
        ("2_10_10_10, signed", [9, 1, 0], [-1.0, 1.0, -2.0], 1 << 30 | 0x201 << 20 | 511 << 10 | 0x201),
        ("two scaled components", [5, 3, 0], [-3.0, 40000.0, 0.0], 0x7fff_fffd),
        ("one sRGB component, green", [1, 6, 1], [1.0, 0.2, 0.4], 0x7c7c_7c7c),
    ];
    let mut scene = Scene::new();
    for (name, format, color, expected) in cases {
        assert_eq!(draw(&mut scene, format, color, 0, 0), expected, "{name}");
    }
}

#[test]
fn a_pixel_that_is_packed_as_halves_is_cut_toward_zero() {
    const HALF_EXPORT: u32 = 4;
    let shade =
        "v_mov_b32 v0, s0\n v_cvt_pkrtz_f16_f32_e64 v0, v0, -v0\n exp mrt0 v0, v0, off, off done compr vm\n s_endpgm";
    let least = 2f32.powi(-24);
    let cases = [(1.0009, 1.0), (70_000.0, 65_504.0), (f32::INFINITY, f32::INFINITY), (2.9 * least, 2.0 * least)];
    let mut scene = Scene::new();
    scene.program(PIXEL_PROGRAM, shade).set(SPI_SHADER_COL_FORMAT, HALF_EXPORT);
    let keeps_denormal_halves = SPI_SHADER_PGM_RSRC1_PS::FLOAT_MODE.of(0xc0);
    scene.stream.set(SPI_SHADER_PGM_RSRC1_PS, &[keeps_denormal_halves, SPI_SHADER_PGM_RSRC2_PS::USER_SGPR.of(1)]);
    for (exact, held) in cases {
        scene.set(SPI_SHADER_USER_DATA_PS, f32::to_bits(exact)).draw(primitive::RECTANGLES, &cover(0.5, 1.0));
        assert_eq!(scene.pixels()[0][0], [held, -held], "{exact}");
    }
}

#[test]
fn min_and_max_blends_apply_their_factors() {
    use CB_BLEND_CONTROL::*;
    let [zero, one, source, one_minus_source, target] = [0, 1, 2, 3, 8];
    let [min, max] = [2, 3];
    // The source is 0.6 and the target 0.4.
    let cases = [
        (source, one, max, 0.4),
        (source, one, min, 0.36),
        (one, one_minus_source, min, 0.16),
        (one_minus_source, target, max, 0.24),
        (zero, one, min, 0.0),
        (one, zero, max, 0.6),
    ];
    let mut scene = Scene::new();
    for (first, second, function, expected) in cases {
        let blend = ENABLE.mask() | COLOR_SRCBLEND.of(first) | COLOR_DESTBLEND.of(second) | COLOR_COMB_FCN.of(function);
        let found = f32::from_bits(draw(&mut scene, [4, 7, 0], [0.6; 3], blend, 0.4f32.to_bits()));
        assert!((found - expected).abs() < 1e-6, "{blend:#x}: {found}");
    }
}

#[test]
fn degamma_puts_a_target_of_bytes_on_the_srgb_curve() {
    let mut scene = Scene::new();
    scene.set(CB_COLOR_CONTROL, 0xcc_0010 | CB_COLOR_CONTROL::DEGAMMA_ENABLE.mask());
    assert_eq!(draw(&mut scene, [10, 0, 0], [1.0, 0.2, 0.0], 0, 0), 0x3300_7cff);
}

#[test]
fn a_refused_field_is_a_fault_that_names_it() {
    let mut scene = Scene::new();
    scene.draw(primitive::RECTANGLES, &cover(0.5, 1.0));
    scene.set(GE_USER_VGPR_EN, 2).draw(primitive::RECTANGLES, &cover(0.5, 1.0));
    let fault = scene.run().unwrap_err().to_string();
    assert!(fault.contains("GE_USER_VGPR_EN.EN_USER_VGPR2 = 1"), "{fault}");
}
