//! Formats that hosts lack, read through the texture unit.

use cp::Generation;

use super::kit::{Code, FIRST, Kit, Picture, floats};

const UNORM: u32 = 0;
const SNORM: u32 = 1;
const UINT: u32 = 4;
const SINT: u32 = 5;

/// Loads texel `x` of a row that starts with `bits`, in one of GCN's formats.
fn load(kit: &mut Kit, [data, number]: [u32; 2], bits: u32, x: u32) -> [u32; 4] {
    kit.rig.write(FIRST, &[bits]).unwrap();
    let picture = Picture { tiling: 8, ..Picture::new(FIRST, Code(data, number, 0), 512, 1) };
    let source = "image_load v[4:7], v[0:3], s[8:15] dmask:0xf unorm; s_waitcnt vmcnt(0)";
    kit.try_probe(source, &picture.words(kit.generation()), [x, 0, 0, 0]).unwrap()
}

#[test]
fn fractions_of_every_width_and_kind_are_read() {
    let cases = [
        ("32", [4, UNORM], 0x4000_0000, [0.25, 0.0, 0.0, 1.0]),
        ("32, signed", [4, SNORM], 0x8000_0000, [-1.0, 0.0, 0.0, 1.0]),
        ("10_11_11", [6, UNORM], 341 << 22 | 2047, [1.0, 0.0, 1.0 / 3.0, 1.0]),
        ("11_11_10, signed", [7, SNORM], 0x401 << 21 | 341 << 10 | 511, [1.0, 1.0 / 3.0, -1.0, 1.0]),
        ("2_10_10_10, signed", [9, SNORM], 2 << 30 | 511, [1.0, 0.0, 0.0, -1.0]),
        ("24_8", [21, UNORM], 0x5555_5533, [0.2, 1.0 / 3.0, 0.0, 1.0]),
        ("4_4", [57, UNORM], 0xf3, [0.2, 1.0, 0.0, 1.0]),
        ("6_5_5", [58, UNORM], 21 << 10 | 31, [1.0, 0.0, 1.0 / 3.0, 1.0]),
        ("with no zero", [3, 6], 0x8000, [1.0 / 255.0, -1.0, 0.0, 1.0]),
        ("biased", [3, 10], 0xff80, [0.0, 1.0, 0.0, 1.0]),
        ("biased, with no zero", [3, 11], 0x007f, [-1.0 / 255.0, -1.0, 0.0, 1.0]),
        ("biased and scaled", [3, 13], 0x0085, [5.0, -128.0, 0.0, 1.0]),
    ];
    let mut kit = Kit::on_host(Generation::Gfx7, |_| {});
    for (name, format, bits, expected) in cases {
        let found = load(&mut kit, format, bits, 0).map(f32::from_bits);
        assert!(
            found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-6),
            "{name}: {found:?}"
        );
    }
}

#[test]
fn integers_of_every_width_are_read() {
    let cases = [
        ("10_11_11", [6, UINT], 3 << 22 | 2047 << 11 | 1, [1, 2047, 3, 1]),
        ("10_10_10_2, signed", [8, SINT], 0x200 << 22 | 5 << 2 | 3, [-1, 5, 0, -512]),
        ("5_6_5", [16, UINT], 2 << 11 | 63 << 5 | 7, [7, 63, 2, 1]),
        ("8_24", [20, UINT], 0x12ff_fffd, [0xff_fffd, 0x12, 0, 1]),
        ("biased", [2, 12], 0x7ffe, [-2, 0, 0, 1]),
    ];
    let mut kit = Kit::on_host(Generation::Gfx7, |_| {});
    for (name, format, bits, expected) in cases {
        assert_eq!(load(&mut kit, format, bits, 0), expected.map(i32::cast_unsigned), "{name}");
    }
}

#[test]
fn a_byte_may_hold_eight_texels_in_either_order() {
    let mut kit = Kit::on_host(Generation::Gfx7, |_| {});
    for (data, x, expected) in [(59, 9, 1.0), (59, 14, 0.0), (60, 14, 1.0), (60, 9, 0.0)] {
        assert_eq!(load(&mut kit, [data, UNORM], 0x0200, x), floats([expected, 0.0, 0.0, 1.0]), "{data}, {x}");
    }
}

#[test]
fn a_sampler_can_take_texels_off_the_srgb_curve_or_leave_them_on_it() {
    let (forces, skips, linear) = (1 << 20, 1 << 31, 0.2158605);
    let cases = [
        (Code(10, 0, 56), forces, [linear, 128.0 / 255.0]),
        (Code(1, 0, 1), forces, [linear, 1.0]),
        (Code(10, 9, 130), skips, [128.0 / 255.0; 2]),
        (Code(2, 0, 7), forces, [128.0 / 255.0, 1.0]),
    ];
    let mut kit = Kit::new();
    kit.rig.write(FIRST, &[0x8080_8080]).unwrap();
    for (format, degamma, expected) in cases {
        let picture = Picture { tiling: 0, ..Picture::new(FIRST, format, 1, 1) };
        let descriptors = [&picture.words(kit.generation())[..], &[degamma, 0, 0, 0]].concat();
        let source = "image_sample_lz v[4:5], v[0:1], s[8:15], s[16:19] dmask:9 dim:SQ_RSRC_IMG_2D";
        let found = kit.try_probe(source, &descriptors, floats([0.5; 4])).unwrap().map(f32::from_bits);
        assert!(
            found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 0.005),
            "{format:?}: {found:?}"
        );
    }
}
