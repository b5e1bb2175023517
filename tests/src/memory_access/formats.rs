//! Buffer formats.

use cp::Generation;

use super::kernel::*;

fn floats(numbers: [f32; 4]) -> [u32; 4] {
    numbers.map(f32::to_bits)
}

/// gfx10's number of a format, an element, and its components through DST_SEL XYZW.
fn examples() -> Vec<(u32, Vec<u32>, [u32; 4])> {
    vec![
        (1, vec![0xff], floats([1.0, 0.0, 0.0, 0.0])),
        (15, vec![0x7f81], floats([-1.0, 1.0, 0.0, 0.0])),
        (26, vec![0x0005_fffe], floats([-2.0, 5.0, 0.0, 0.0])),
        (29, vec![0xc000_3800], floats([0.5, -2.0, 0.0, 0.0])),
        (36, vec![0x1c0 << 22 | 0x400 << 11 | 0x3e0], floats([1.5, 2.0, 0.5, 0.0])),
        (48, vec![7 << 22 | 6 << 12 | 5 << 2 | 3], [3, 5, 6, 7]),
        (55, vec![2 << 30 | 0x200 << 20 | 0x1ff << 10 | 0x3ff], [-1, 511, -512, -2].map(|n: i32| n as u32)),
        (58, vec![0x0403_02ff], floats([255.0, 2.0, 3.0, 4.0])),
        (65, vec![0xffff, 0xffff_0000], floats([1.0, 0.0, 0.0, 1.0])),
        (72, vec![9, 8, u32::MAX], [9, 8, u32::MAX, 0]),
        (77, vec![1, 2, 3, 4], [1, 2, 3, 4]),
    ]
}

fn texels(format: u32, selects: u32) -> [u32; 4] {
    descriptor(DATA, 16, 1, format << 12 | selects)
}

#[test]
fn elements_load_as_their_components_and_store_back_the_same() {
    let text = "buffer_load_format_xyzw v[1:4], v0, s[0:3], 0 idxen
                s_add_u32 s0, s0, 16
                buffer_store_format_xyzw v[1:4], v0, s[0:3], 0 idxen
                buffer_load_dwordx4 v[5:8], v0, s[0:3], 0 idxen";
    for (format, element, components) in examples() {
        let kernel = Kernel::new(&texels(format, IDENTITY), text).with(0, &[0; 8]).with(0, &element);
        for kernel in [kernel.untraced(), kernel] {
            let results = kernel.results::<8>()[0];
            assert_eq!(results[..4], components, "format {format}");
            assert_eq!(results[4..][..element.len()], element, "format {format}");
        }
    }
}

#[test]
fn selects_reorder_components_and_still_give_one_out_of_range() {
    const ZYX1: u32 = 6 | 5 << 3 | 4 << 6 | 1 << 9;
    let kernel = Kernel::new(&texels(60, ZYX1), "buffer_load_format_xyzw v[1:4], v0, s[0:3], 0 idxen");
    assert_eq!(kernel.with(0, &[0x0403_0201]).threads(2).results(), [[3, 2, 1, 1], [0, 0, 0, 1]]);
}

#[test]
fn stores_clamp_to_what_the_format_holds() {
    let text = "v_mov_b32 v1, -4.0\n v_mov_b32 v2, 4.0\n v_mov_b32 v3, 0x7fc00000\n v_mov_b32 v4, 0.5
                buffer_store_format_xyzw v[1:4], v0, s[0:3], 0 idxen";
    for (format, expected) in [(56, 0x8000_ff00), (57, 0x4000_7f81)] {
        assert_eq!(Kernel::new(&texels(format, IDENTITY), text).run().words(0, 2), [expected, 1]);
    }
}

#[test]
fn an_instructions_format_replaces_the_descriptors_at_any_alignment() {
    let text = "tbuffer_load_format_xyzw v[1:4], v0, s[0:3], 0 format:[BUF_FMT_8_8_8_8_UINT] idxen";
    let kernel = Kernel::new(&descriptor(DATA + 1, 5, 2, CHECK_INDEX | 22 << 12), text);
    let kernel = kernel.with(0, &[0x0302_0100, 0x0706_0504, 0x0b0a_0908]).threads(2);
    assert_eq!(kernel.results(), [[1, 2, 3, 4], [6, 7, 8, 9]]);
}

#[test]
fn sixteen_bit_components_are_packed() {
    let kernel =
        Kernel::new(&texels(58, IDENTITY), "v_mov_b32 v2, -1\n buffer_load_format_d16_xyz v[1:2], v0, s[0:3], 0 idxen");
    assert_eq!(kernel.with(0, &[0x0403_0201]).results(), [[0x4000_3c00, 0xffff_4200]]);
}

#[test]
fn gcn_fetches_the_alpha_of_signed_2_10_10_10_unsigned() {
    let buffer = descriptor(DATA, 4, 1, 9 << 15 | 5 << 12 | IDENTITY);
    let kernel = Kernel::new(&buffer, "buffer_load_format_xyzw v[1:4], v0, s[0:3], 0 idxen").on(Generation::Gfx7);
    assert_eq!(kernel.with(0, &[u32::MAX]).results(), [[u32::MAX, u32::MAX, u32::MAX, 3]]);
}
