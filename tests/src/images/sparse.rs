//! Images and DMA with tiles that are not mapped.

use cp::Generation;
use cp::memory::Span;

use super::kit::{Code, FIRST, Kit, Picture, R32_UINT, RGBA8_UNORM, SECOND, floats};

const TILE: u64 = 64 << 10;

/// A picture of two tiles by two, without the one that holds `hole`.
fn with_hole(format: Code, tile: [u32; 2], hole: [u32; 2]) -> (Kit, Picture) {
    let (kit, picture) = (Kit::new(), Picture { tiling: 9, ..Picture::new(FIRST, format, 2 * tile[0], 2 * tile[1]) });
    let at = kit.address_of(picture, hole[0], hole[1]);
    kit.rig.memory().unmap(Span::new(at / TILE * TILE, TILE));
    (kit, picture)
}

/// The status that `instruction` gives after its one result.
fn status(kit: &mut Kit, picture: Picture, instruction: &str, inputs: [u32; 4]) -> u32 {
    let white_border_and_linear = [0o666, 0, 5 << 20, 2 << 30];
    let descriptors = [&picture.words(Generation::Gfx10_3)[..], &white_border_and_linear].concat();
    let source = format!("v_mov_b32 v5, 0; {instruction} dmask:1 dim:SQ_RSRC_IMG_2D tfe");
    kit.try_probe(&source, &descriptors, inputs).unwrap()[1]
}

#[test]
fn a_load_tells_whether_its_tile_is_mapped_now() {
    const BC1: Code = Code(35, 0, 169);
    const LOAD: &str = "image_load v[4:5], v[0:1], s[8:15]";
    for (format, tile, hole) in [(R32_UINT, [128, 128], [128, 0]), (BC1, [512, 256], [128, 0])] {
        let (mut kit, picture) = with_hole(format, tile, hole);
        let places = [[tile[0] - 1, 0], [tile[0], 0], [tile[0], tile[1] - 1], [tile[0], tile[1]], [9999, 0]];
        assert_eq!(places.map(|[x, y]| status(&mut kit, picture, LOAD, [x, y, 0, 0])), [0, 1, 1, 0, 0]);

        kit.rig.memory().map(Span::new(FIRST + TILE, TILE)).unwrap();
        kit.rig.memory().unmap(Span::new(FIRST, TILE));
        assert_eq!(places.map(|[x, y]| status(&mut kit, picture, LOAD, [x, y, 0, 0])), [1, 0, 0, 0, 0]);
    }
}

#[test]
fn a_sample_tells_whether_any_texel_of_its_footprint_is_in_a_hole() {
    let (mut kit, picture) = with_hole(RGBA8_UNORM, [128, 128], [128, 0]);
    let mut at = |x: f32| {
        status(
            &mut kit,
            picture,
            "image_sample_lz v[4:5], v[0:1], s[8:15], s[16:19]",
            floats([x / 256.0, 0.25, 0.0, 0.0]),
        )
    };
    assert_eq!([-9.0, 127.0, 128.0, 200.0].map(&mut at), [0, 0, 1, 1]);
}

#[test]
fn a_buffer_load_tells_whether_it_met_a_hole() {
    for mut kit in [Kit::new(), Kit::on_cpu(Generation::Gfx10_3)] {
        kit.rig.memory().unmap(Span::new(FIRST + TILE, TILE));
        kit.rig.write(FIRST + TILE - 4, &[7]).unwrap();
        let buffer = [FIRST as u32, 0, 3 * TILE as u32, 0x3101_6fac];
        for load in ["buffer_load_dword", "buffer_load_format_x"] {
            let source = format!("{load} v[4:5], v0, s[8:11], 0 offen tfe");
            let found = [TILE - 4, TILE, 2 * TILE, 3 * TILE].map(|offset| {
                let [value, status, ..] = kit.try_probe(&source, &buffer, [offset as u32, 0, 0, 0]).unwrap();
                [value, status]
            });
            assert_eq!(found, [[7, 0], [0, 1], [0, 0], [0, 0]], "{load}");
        }
    }
}

#[test]
fn a_dma_reads_zero_from_the_holes_within_it_and_drops_writes_to_them() {
    for mut kit in [Kit::new(), Kit::on_cpu(Generation::Gfx10_3)] {
        kit.rig.memory().unmap(Span::new(FIRST + TILE, TILE));
        kit.rig.memory().unmap(Span::new(SECOND + 2 * TILE, TILE));
        kit.stream.fill(FIRST, 7, 4 * TILE as u32).fill(SECOND, 9, 4 * TILE as u32).copy(
            SECOND,
            FIRST,
            4 * TILE as u32,
        );
        assert_eq!([0, 1, 3].map(|tile| kit.word(SECOND + tile * TILE)), [7, 0, 7]);

        kit.stream.fill(FIRST, 7, 2 * TILE as u32);
        assert!(kit.run().unwrap_err().to_string().contains("is not mapped"));
    }
}
