//! Clears through DCC, CMASK and HTILE take effect, and only clears do.

use cp::registers::*;

use super::kit::*;
use crate::draws::scene::{self, Scene, cover, primitive::RECTANGLES};

#[test]
fn each_dcc_code_clears_to_its_colour_and_other_values_do_not() {
    let mut kit = Kit::new();
    let plain = Picture::new(FIRST, RGBA8_UNORM, 40, 40);
    let compressed = Picture { metadata: SECOND, ..plain };
    let painted = [0.0, 1.0, 0.0, 0.0];
    let codes = [
        (0x00, [0.0; 4]),
        (0x40, [0.0, 0.0, 0.0, 1.0]),
        (0x80, [1.0, 1.0, 1.0, 0.0]),
        (0xc0, [1.0; 4]),
        (0xff, painted),
    ];
    for (code, colour) in codes {
        kit.paint(plain, floats(painted)).stream.fill(SECOND, code * 0x0101_0101, 0x2000);
        assert_eq!(kit.load(compressed, 39, 39), floats(colour), "{code:#x}");
    }
}

#[test]
fn a_store_after_a_dcc_clear_lands_on_the_cleared_image_and_stays() {
    let mut kit = Kit::new();
    let compressed = Picture { metadata: SECOND, ..Picture::new(FIRST, RGBA8_UINT, 40, 40) };
    kit.stream.fill(SECOND, 0xc0c0_c0c0, 0x2000);
    let store = "v_mov_b32 v4, 3; image_store v4, v[0:1], s[8:15] dmask:1 dim:SQ_RSRC_IMG_2D";
    kit.dispatch(store, &compressed.words(kit.generation()), [1; 3]);
    // Reading the bytes, and writing the metadata back as it is, makes the cache look at both again.
    assert_eq!([kit.word(FIRST), kit.word(kit.address_of(compressed, 20, 20))], [3, u32::MAX]);
    let metadata = kit.word(SECOND);
    kit.rig.write(SECOND, &[metadata]).unwrap();
    assert_eq!(kit.load(compressed, 0, 0), [3, 0, 0, 0]);
}

const METADATA: u64 = 0x7_0000;

#[test]
fn a_filled_cmask_clears_a_target_to_the_colour_in_its_registers() {
    let mut scene = Scene::new();
    let target = Picture::new(scene::TARGET, RG32_UINT, 64, 8);
    scene.set(
        CB_COLOR_ATTRIB3,
        CB_COLOR_ATTRIB3::RESOURCE_TYPE.of(1) | CB_COLOR_ATTRIB3::COLOR_SW_MODE.of(target.tiling),
    );
    scene.set(
        CB_COLOR_INFO,
        CB_COLOR_INFO::FORMAT.of(11) | CB_COLOR_INFO::NUMBER_TYPE.of(7) | CB_COLOR_INFO::FAST_CLEAR.mask(),
    );
    scene.set(CB_COLOR_CMASK, (METADATA >> 8) as u32).set(CB_COLOR_CLEAR_WORD0, 5).set(CB_COLOR_CLEAR_WORD1, 6);
    scene.stream.fill(METADATA, 0, 0x2000);
    scene.draw(RECTANGLES, &cover(0.5, 2.0)).run().unwrap();
    let kit = Kit::on_cpu(scene.rig.guest().generation);
    let texel = |x| scene.rig.read::<2>(kit.address_of(target, x, 1)).unwrap();
    assert_eq!([texel(1), texel(30)], [[2f32.to_bits(), 0], [5, 6]]);
}

#[test]
fn changing_only_the_stencil_fields_of_htile_does_not_clear_depth_again() {
    let mut scene = Scene::new();
    scene.with_depth().set(DB_Z_INFO, DB_Z_INFO::SW_MODE.of(24) | 3 | DB_Z_INFO::TILE_SURFACE_ENABLE.mask());
    scene.set(DB_HTILE_DATA_BASE, (METADATA >> 8) as u32).set(DB_DEPTH_CLEAR, 1f32.to_bits()).set(DB_STENCIL_CLEAR, 9);
    let less =
        DB_DEPTH_CONTROL::Z_ENABLE.mask() | DB_DEPTH_CONTROL::Z_WRITE_ENABLE.mask() | DB_DEPTH_CONTROL::ZFUNC.of(1);
    scene.set(DB_DEPTH_CONTROL, less).stream.fill(METADATA, 0xfffc_03f0, 0x1_0000);
    assert_eq!(scene.draw(RECTANGLES, &cover(0.5, 1.0)).picture(), scene::rows("11111111"));

    let htile = scene.rig.read::<0x4000>(METADATA).unwrap();
    scene.rig.write(METADATA, &htile.map(|tile| tile & !0x300)).unwrap();
    let equal_to_nine = DB_DEPTH_CONTROL::STENCIL_ENABLE.mask() | DB_DEPTH_CONTROL::STENCILFUNC.of(2);
    scene.set(DB_DEPTH_CONTROL, less | equal_to_nine).set(DB_STENCILREFMASK, 0xff09);
    assert_eq!(scene.draw(RECTANGLES, &cover(0.75, 2.0)).picture(), scene::rows("11111111"));
    assert_eq!(scene.draw(RECTANGLES, &cover(0.25, 3.0)).picture(), scene::rows("33333333"));
}

#[test]
fn depth_of_every_width_survives_a_round_trip_through_the_host() {
    let mut random = fastrand::Rng::with_seed(1);
    // 16 and 24 bits are floats on the host; the draw fails the stencil test everywhere, but may write.
    for (format, mask, samples) in [(1, u32::MAX, 0), (2, 0xff_ffff, 0), (1, u32::MAX, 2), (3, 0x3eff_ffff, 2)] {
        let mut scene = Scene::new();
        scene.with_depth().set(DB_Z_INFO, DB_Z_INFO::SW_MODE.of(24) | format | DB_Z_INFO::NUM_SAMPLES.of(samples));
        let depth: [u32; 0x4000] =
            std::array::from_fn(|_| random.u32(..) & mask | (0x1000_0000 * u32::from(format == 3)));
        let stencil: [u32; 0x4000] = std::array::from_fn(|_| random.u32(..));
        scene.rig.write(scene::DEPTH, &depth).unwrap();
        scene.rig.write(scene::STENCIL, &stencil).unwrap();
        let writes =
            DB_DEPTH_CONTROL::Z_ENABLE.mask() | DB_DEPTH_CONTROL::Z_WRITE_ENABLE.mask() | DB_DEPTH_CONTROL::ZFUNC.of(7);
        scene
            .set(DB_DEPTH_CONTROL, writes | DB_DEPTH_CONTROL::STENCIL_ENABLE.mask())
            .set(CB_TARGET_MASK, 0)
            .set(CB_COLOR_INFO, 0);
        scene.set(DB_STENCILREFMASK, 0xff_ff00).set(DB_STENCIL_CONTROL, DB_STENCIL_CONTROL::STENCILZPASS.of(1));
        scene.set(PA_SC_AA_CONFIG, samples).draw(RECTANGLES, &cover(0.5, 1.0)).run().unwrap();
        assert!(scene.rig.read(scene::DEPTH).unwrap() == depth, "format {format}, {samples}");
        assert!(scene.rig.read(scene::STENCIL).unwrap() == stencil, "format {format}, {samples}");
    }
}

/// The bytes from the start of a picture's metadata to those of one pixel.
fn metadata_offset(kit: &Kit, picture: Picture, [x, y]: [u32; 2]) -> u64 {
    let texels = kit.texels(picture).unwrap();
    let kind = texels.view.metadata.unwrap().kind;
    texels.layout.metadata_addressing(kind, 0, picture.metadata).unwrap().offset([x, y, 0], 0)
}

#[test]
fn each_block_of_dcc_has_a_code_of_its_own() {
    for generation in [cp::Generation::Gfx10_3, cp::Generation::Ps5] {
        let mut kit = Kit::on_host(generation, |_| {});
        let plain = Picture::new(FIRST, RGBA8_UINT, 700, 100);
        let compressed = Picture { metadata: SECOND, ..plain };
        kit.paint(plain, [7; 4]).run().unwrap();
        let mut codes = [0xffu8; 0x4000];
        for (pixel, code) in [([0, 0], 0x00), ([605, 90], 0xc0)] {
            codes[metadata_offset(&kit, compressed, pixel) as usize] = code;
        }
        kit.rig.write(SECOND, &bytemuck::pod_collect_to_vec(&codes)).unwrap();
        let found = [[7, 7], [8, 0], [600, 88], [599, 88]].map(|[x, y]| kit.load(compressed, x, y)[0]);
        assert_eq!(found, [0, 7, 255, 7], "{generation:?}");
    }
}

#[test]
fn only_the_tiles_that_htile_marks_are_cleared() {
    let mut scene = Scene::new();
    scene.with_depth().set(DB_Z_INFO, DB_Z_INFO::SW_MODE.of(24) | 3 | DB_Z_INFO::TILE_SURFACE_ENABLE.mask());
    scene.set(DB_HTILE_DATA_BASE, (METADATA >> 8) as u32).set(DB_DEPTH_CLEAR, 1f32.to_bits());
    scene.set(DB_DEPTH_CONTROL, DB_DEPTH_CONTROL::Z_ENABLE.mask() | DB_DEPTH_CONTROL::Z_WRITE_ENABLE.mask());
    // The second dword is the second tile of the first row.
    scene.stream.fill(METADATA, 0xffff_f3ff, 0x1_0000).fill(METADATA + 4, 0xfffc_03f0, 4);
    scene.draw(RECTANGLES, &cover(0.5, 1.0)).run().unwrap();
    let (kit, depth) = (Kit::on_cpu(scene.rig.guest().generation), Picture::new(scene::DEPTH, R32_FLOAT, 64, 8));
    let at = |x| f32::from_bits(scene.rig.read::<1>(kit.address_of(Picture { tiling: 24, ..depth }, x, 3)).unwrap()[0]);
    assert_eq!([7, 8, 15, 16].map(at), [0.0, 1.0, 1.0, 0.0]);
}

#[test]
fn a_texture_shows_the_clear_of_depth_that_was_never_a_target() {
    for (format, one) in [(R32_UINT, 1f32.to_bits()), (R16_UINT, 0xffff), (R32_FLOAT, 1f32.to_bits())] {
        let mut kit = Kit::new();
        let depth = Picture { tiling: 24, metadata: SECOND, ..Picture::new(FIRST, format, 40, 40) };
        for (tile, expected) in [(0xfffc_00f0, one), (0x0000_00f0, 0)] {
            kit.stream.fill(FIRST, 0x0707_0707, 0x1_0000).fill(SECOND, tile, 0x1_0000);
            assert_eq!(kit.load(depth, 39, 39)[0], expected, "{tile:#x}");
        }
    }
}

#[test]
fn a_clear_of_some_tiles_is_a_fault_where_their_pixels_are_not_known() {
    for (second_tile, is_refused) in [(0xfffc_03f0, false), (0xffff_f3ff, true)] {
        let mut scene = Scene::new();
        let four_samples = DB_Z_INFO::SW_MODE.of(24) | 3 | DB_Z_INFO::NUM_SAMPLES.of(2);
        scene.with_depth().set(DB_Z_INFO, four_samples | DB_Z_INFO::TILE_SURFACE_ENABLE.mask());
        scene.set(DB_HTILE_DATA_BASE, (METADATA >> 8) as u32).set(PA_SC_AA_CONFIG, 2);
        scene.set(DB_DEPTH_CONTROL, DB_DEPTH_CONTROL::Z_ENABLE.mask()).set(CB_TARGET_MASK, 0).set(CB_COLOR_INFO, 0);
        scene.stream.fill(METADATA, 0xfffc_03f0, 0x1_0000).fill(METADATA + 4, second_tile, 4);
        let result = scene.draw(RECTANGLES, &cover(0.5, 1.0)).run();
        assert_eq!(result.is_err_and(|error| error.to_string().contains("only some tiles")), is_refused);
    }
}
