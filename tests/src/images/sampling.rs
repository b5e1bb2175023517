//! What the captured drivers never ask of MIMG.

use cp::Generation;
use cp::registers::*;

use super::kit::*;
use crate::draws::scene::{PIXEL_PROGRAM, SPARE, Scene, TARGET, at, cover, primitive, rows};

/// A linear row of four floats, 10 to 40, and a second level of two, 100 and 200.
fn row(kit: &Kit) -> Picture {
    kit.rig.write(FIRST, &[100f32, 200.0].map(f32::to_bits)).unwrap();
    kit.rig.write(FIRST + 256, &floats([10.0, 20.0, 30.0, 40.0])).unwrap();
    Picture { tiling: 0, levels: 2, ..Picture::new(FIRST, R32_FLOAT, 4, 1) }
}

/// An S# with `wrap` across, a point filter between all levels, and `linear` filters within them or not.
fn sampler(wrap: u32, linear: bool, border: u32) -> [u32; 4] {
    [wrap | 2 << 3, 0xfff << 12, (u32::from(linear) * (5 << 20)) | 1 << 26, border]
}

fn sample(kit: &mut Kit, instruction: &str, sampler: [u32; 4], inputs: [u32; 4]) -> f32 {
    let descriptors = [&row(kit).words(kit.generation())[..], &sampler].concat();
    let (operation, modifiers) = instruction.split_once(" | ").unwrap_or((instruction, ""));
    let source = format!("{operation}, s[8:15], s[16:19] dmask:1 dim:SQ_RSRC_IMG_2D {modifiers}");
    f32::from_bits(kit.try_probe(&source, &descriptors, inputs).unwrap()[0])
}

#[test]
fn the_wrap_modes_that_hosts_lack_reach_the_border_as_the_hardware_does() {
    const CUSTOM_ENTRY_2: u32 = 3 << 30 | 2;
    let mut kit = Kit::new();
    kit.rig.write(SECOND + 32, &floats([2.0; 4])).unwrap();
    kit.stream.set(TA_CS_BC_BASE_ADDR, &[(SECOND >> 8) as u32, 0]);
    let cases = [
        (4, 3.0, 21.0),
        (4, -3.0, 6.0),
        (5, -0.375, 20.0),
        (5, -3.0, 21.0),
        (6, -3.0, 2.0),
        (7, -0.625, 30.0),
        (7, -3.0, 2.0),
    ];
    for (wrap, x, expected) in cases {
        let found = sample(
            &mut kit,
            "image_sample_lz v4, v[0:1]",
            sampler(wrap, true, CUSTOM_ENTRY_2),
            floats([x, 0.5, 0.0, 0.0]),
        );
        assert_eq!(found, expected, "mode {wrap} at {x}");
    }
}

#[test]
fn an_offset_may_be_wide_and_known_only_at_run_time() {
    let mut kit = Kit::new();
    let [x, y, first, second] = floats([0.125, 0.5, 0.0, 1.0]);
    let offset = |kit: &mut Kit, offset, lod| {
        sample(kit, "image_sample_l_o v4, v[0:3]", sampler(0, false, 0), [offset, x, y, lod])
    };
    assert_eq!(
        [offset(&mut kit, 30, first), offset(&mut kit, 63, first), offset(&mut kit, 1, second)],
        [30.0, 40.0, 200.0]
    );
}

#[test]
fn a_pixels_offset_counts_texels_of_each_level_that_the_sampler_blends() {
    let mut scene = Scene::new();
    let picture = Picture { tiling: 0, levels: 2, ..Picture::new(SPARE + 0x1000, R32_FLOAT, 4, 1) };
    scene.rig.write(SPARE + 0x1000, &[100f32, 200.0].map(f32::to_bits)).unwrap();
    scene.rig.write(SPARE + 0x1100, &floats([10.0, 20.0, 30.0, 40.0])).unwrap();
    let halfway_between_levels = [2 | 2 << 3, 0x80 << 12 | 0x80, 2 << 26, 0];
    scene
        .stream
        .set(SPI_SHADER_USER_DATA_PS, &[&picture.words(Generation::Gfx10_3)[..], &halfway_between_levels].concat());
    scene.set(SPI_SHADER_PGM_RSRC2_PS, SPI_SHADER_PGM_RSRC2_PS::USER_SGPR.of(12)).program(
        PIXEL_PROGRAM,
        "s_mov_b64 s[20:21], exec
        s_wqm_b64 exec, exec
        v_mov_b32 v4, 1
        v_mov_b32 v5, 0.125
        v_mov_b32 v6, 0.5
        s_and_b64 exec, exec, s[20:21]
        image_sample_o v2, v[4:6], s[0:7], s[8:11] dmask:1 dim:SQ_RSRC_IMG_2D
        s_waitcnt vmcnt(0)
        exp mrt0 v2, v2, off, off done vm
        s_endpgm",
    );
    assert_eq!(scene.draw(primitive::RECTANGLES, &cover(0.5, 1.0)).pixels()[3][3][0], (20.0 + 200.0) / 2.0);
}

#[test]
fn a_clamp_raises_the_level_of_detail() {
    let mut kit = Kit::new();
    let clamped =
        |least| sample(&mut kit, "image_sample_cl v4, v[0:2]", sampler(0, false, 0), floats([0.9, 0.5, least, 0.0]));
    assert_eq!([0.0, 1.0].map(clamped), [40.0, 200.0]);
}

#[test]
fn a_load_from_a_level_before_the_descriptors_least_gives_zero() {
    let mut kit = Kit::new();
    let load = "image_load_mip v4, v[0:2], s[8:15] dmask:1 dim:SQ_RSRC_IMG_2D";
    for (least, expected) in [(0, [10.0, 100.0]), (0x80, [10.0, 100.0]), (0x100, [0.0, 100.0])] {
        let mut words = row(&kit).words(kit.generation());
        words[1] |= least << 8;
        let found = [0, 1].map(|level| f32::from_bits(kit.try_probe(load, &words, [0, 0, level, 0]).unwrap()[0]));
        assert_eq!(found, expected, "{least:#x}");
    }
}

#[test]
fn a_gather_reads_the_level_that_it_names() {
    let mut kit = Kit::new();
    let descriptors = [&row(&kit).words(kit.generation())[..], &sampler(0, false, 0)].concat();
    let gather = "image_gather4_l v[4:7], v[0:2], s[8:15], s[16:19] dmask:1 dim:SQ_RSRC_IMG_2D";
    let found = [0.0, 1.0].map(|lod| kit.try_probe(gather, &descriptors, floats([0.5, 0.5, lod, 0.0])).unwrap());
    assert_eq!(found, [floats([20.0, 30.0, 30.0, 20.0]), floats([100.0, 200.0, 200.0, 100.0])]);
}

#[test]
fn a_cube_has_six_faces_even_if_its_last_layer_is_its_first() {
    const CUBE: u32 = 11;
    let mut kit = Kit::new();
    let cube = Picture { kind: CUBE, tiling: 0, ..Picture::new(FIRST, R32_FLOAT, 1, 1) };
    (0..6).for_each(|face| kit.rig.write(FIRST + 256 * face, &[(face as f32).to_bits()]).unwrap());
    let descriptors = [&cube.words(kit.generation())[..], &sampler(0, false, 0)].concat();
    let sample = "image_sample_lz v4, v[0:2], s[8:15], s[16:19] dmask:1 dim:SQ_RSRC_IMG_CUBE";
    for face in [0.0, 1.0, 2.0, 3.0, 4.0, 5.0] {
        assert_eq!(kit.try_probe(sample, &descriptors, floats([1.0, 2.0, face, 0.0])).unwrap()[0], face.to_bits());
    }
}

#[test]
fn addresses_and_data_of_16_bits_come_in_pairs() {
    let mut kit = Kit::new();
    let pair =
        |low: f32, high: f32| bytemuck::cast::<_, u32>([low, high].map(|value| half::f16::from_f32(value).to_bits()));
    assert_eq!(
        sample(
            &mut kit,
            "image_sample_l v4, v[0:1] | a16",
            sampler(0, false, 0),
            [pair(0.9, 0.5), pair(1.0, 0.0), 0, 0]
        ),
        200.0
    );
    let bytes = Picture::new(SECOND, RGBA8_UNORM, 8, 8);
    let round_trip = "image_store v[2:3], v0, s[8:15] dmask:0xf dim:SQ_RSRC_IMG_2D a16 d16
        image_load v[4:5], v0, s[8:15] dmask:0xe dim:SQ_RSRC_IMG_2D a16 d16";
    let found = kit
        .try_probe(round_trip, &bytes.words(kit.generation()), [3 << 16 | 2, 0, pair(0.2, 1.0), pair(0.0, 1.0)])
        .unwrap();
    assert_eq!(found[..2], [pair(1.0, 0.0), pair(1.0, 0.0)]);
    assert_eq!(kit.word(kit.address_of(bytes, 2, 3)), 0xff00_ff33);
}

#[test]
fn atomics_that_hosts_lack_count_every_lane() {
    let counter = Picture::new(FIRST, R32_UINT, 8, 8);
    for mut kit in [Kit::new(), Kit::on_cpu(Generation::Gfx10_3)] {
        let wrapping = "v_mov_b32 v4, v2; image_atomic_inc v4, v[0:1], s[8:15] dmask:1 dim:SQ_RSRC_IMG_2D";
        kit.try_probe(wrapping, &counter.words(kit.generation()), [1, 2, 9, 0]).unwrap();
        assert_eq!(kit.word(kit.address_of(counter, 1, 2)), 64 % 10);
    }
}

#[test]
fn a_size_query_counts_from_the_views_first_level() {
    let picture =
        Picture { kind: LAYERS, size: [100, 40, 3], levels: 5, first_level: 1, ..Picture::new(FIRST, R32_UINT, 1, 1) };
    for mut kit in [Kit::new(), Kit::on_cpu(Generation::Gfx10_3)] {
        let query = "image_get_resinfo v[4:7], v0, s[8:15] dmask:0xf dim:SQ_RSRC_IMG_2D_ARRAY";
        assert_eq!(kit.try_probe(query, &picture.words(kit.generation()), [1, 0, 0, 0]).unwrap(), [25, 10, 3, 4]);
    }
}

#[test]
fn atomics_of_64_bits_carry_compare_and_give_the_old_value() {
    // All 64 lanes add, and then one of them finds the sum and replaces it.
    const SOURCE: &str = "v_mov_b32 v4, 0x80000000; v_mov_b32 v5, 1
        image_atomic_add v[4:5], v[0:1], s[8:15] dmask:3 dim:SQ_RSRC_IMG_2D
        s_waitcnt_vscnt null, 0; s_mov_b64 exec, 1
        v_mov_b32 v4, 7; v_mov_b32 v5, 8; v_mov_b32 v6, 0; v_mov_b32 v7, 96
        image_atomic_cmpswap v[4:7], v[0:1], s[8:15] dmask:0xf dim:SQ_RSRC_IMG_2D glc";
    for mut kit in [Kit::on_cpu(Generation::Gfx10_3), Kit::new()] {
        let picture = Picture::new(FIRST, RG32_UINT, 8, 8);
        match kit.try_probe(SOURCE, &picture.words(kit.generation()), [3, 2, 0, 0]) {
            Err(error) => assert!(kit.host.is_some() && error.to_string().contains("the host lacks"), "{error}"),
            Ok(old) => assert_eq!([&old[..2], &kit.load(picture, 3, 2)[..2]], [[0, 96], [7, 8]]),
        }
    }
}

#[test]
fn formats_that_hosts_lack_are_read() {
    let mut kit = Kit::new();
    let cases = [
        ("10_10_10_2", Code(8, 4, 48), 7 << 22 | 6 << 12 | 5 << 2 | 3, 0, [3, 5, 6]),
        ("11_11_10", Code(7, 7, 43), 0x400 << 21 | 0x380 << 10 | 0x1e0, 0, [1.0, 0.5, 2.0].map(f32::to_bits)),
        ("GB_GR", Code(32, 4, 149), 0x0403_0201, 0, [1, 2, 3]),
        ("GB_GR", Code(32, 4, 149), 0x0403_0201, 1, [1, 4, 3]),
        ("BG_RG", Code(33, 4, 153), 0x0403_0201, 0, [2, 1, 4]),
        ("BG_RG", Code(33, 4, 153), 0x0403_0201, 1, [2, 3, 4]),
    ];
    for (name, format, bits, x, expected) in cases {
        kit.rig.write(FIRST, &[bits]).unwrap();
        assert_eq!(kit.load(Picture { tiling: 0, ..Picture::new(FIRST, format, 5, 3) }, x, 0)[..3], expected, "{name}");
    }
}

#[test]
fn scaled_integers_are_filtered() {
    let mut kit = Kit::new();
    kit.rig.write(FIRST, &[0x0000_1480]).unwrap();
    for (format, expected) in [(Code(1, 2, 3), 74.0), (Code(1, 3, 4), -54.0)] {
        let picture = Picture { tiling: 0, ..Picture::new(FIRST, format, 2, 1) };
        let descriptors = [&picture.words(kit.generation())[..], &sampler(2, true, 0)].concat();
        let source = "image_sample_lz v[4:7], v[0:1], s[8:15], s[16:19] dmask:0xf dim:SQ_RSRC_IMG_2D";
        assert_eq!(kit.try_probe(source, &descriptors, floats([0.5; 4])), Ok(floats([expected, 0.0, 0.0, 1.0])));
    }
}

#[test]
fn stores_share_an_exponent_between_three_mantissas() {
    let picture = Picture::new(FIRST, Code(34, 7, 132), 8, 8);
    let cases = [
        ([1.0, 0.5, 0.0], 16 << 27 | 128 << 9 | 256, [1.0, 0.5, 0.0]),
        ([1.999, 0.25, -3.0], 17 << 27 | 32 << 9 | 256, [2.0, 0.25, 0.0]),
        ([f32::NAN, 1e9, 200.0], 31 << 27 | 2 << 18 | 511 << 9, [0.0, 65408.0, 256.0]),
        ([0.0; 3], 0, [0.0; 3]),
    ];
    let source = "v_mov_b32 v8, 0; v_mov_b32 v9, 0; s_mov_b64 exec, 1
        image_store v[0:2], v[8:9], s[8:15] dmask:7 dim:SQ_RSRC_IMG_2D; s_waitcnt_vscnt null, 0
        image_load v[4:7], v[8:9], s[8:15] dmask:0xf dim:SQ_RSRC_IMG_2D glc";
    for mut kit in [Kit::new(), Kit::on_cpu(Generation::Gfx10_3)] {
        for ([r, g, b], bits, [x, y, z]) in cases {
            let found = kit.try_probe(source, &picture.words(kit.generation()), floats([r, g, b, 0.0]));
            assert_eq!((found, kit.word(FIRST)), (Ok(floats([x, y, z, 1.0])), bits));
        }
    }
}

#[test]
fn no_draw_shares_a_pass_with_an_earlier_one_that_samples_the_target() {
    let mut scene = Scene::new();
    let target = Picture { tiling: 0, ..Picture::new(TARGET, Code(11, 7, 64), 64, 8) };
    scene.stream.set(SPI_SHADER_USER_DATA_PS, &target.words(Generation::Gfx10_3));
    scene.set(SPI_SHADER_PGM_RSRC2_PS, SPI_SHADER_PGM_RSRC2_PS::USER_SGPR.of(8)).program(
        SPARE,
        "v_mov_b32 v4, 7
        v_mov_b32 v5, 0
        image_load v2, v[4:5], s[0:7] dmask:1 dim:SQ_RSRC_IMG_2D
        s_waitcnt vmcnt(0)
        exp mrt0 v2, v2, off, off done vm
        s_endpgm",
    );
    let mut draw = |program: u64, left: f32, value| {
        scene.set(SPI_SHADER_PGM_LO_PS, (program >> 8) as u32);
        scene.draw(primitive::RECTANGLES, &[at(left, 0.0, value), at(left + 4.0, 0.0, value), at(left, 8.0, value)]);
    };
    draw(PIXEL_PROGRAM, 4.0, 1.0);
    draw(SPARE, 0.0, 0.0);
    draw(PIXEL_PROGRAM, 4.0, 2.0);
    assert_eq!(scene.picture(), rows("11112222"));
    assert_eq!(scene.backend.statistics().passes, 3);
}
