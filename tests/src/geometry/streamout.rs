//! A vertex shader that writes its vertex's index to four buffers.

use cp::memory::Span;
use cp::packet::{EVENT_WRITE, Kind, STRMOUT_BUFFER_UPDATE};
use cp::registers::*;
use cp::{Generation, Writer};

use super::buffer;
use crate::draws::scene::{SPARE, Scene, VERTEX_PROGRAM, primitive};

const FILLED: u64 = SPARE;
const STATISTICS: u64 = SPARE + 0x40;
const LINE_STRIP: u32 = 3;

/// Buffer n has n + 1 dwords for each vertex.
fn address(buffer: u32) -> u64 {
    SPARE + 0x1000 * u64::from(buffer + 1)
}

/// Its user data is four V#s, which the configuration, the write index and the four offsets follow.
fn program(is_gcn: bool) -> String {
    let add = if is_gcn { "v_add_i32 v2, vcc," } else { "v_add_nc_u32 v2," };
    let store = |n: u32| {
        format!(
            "{add} s17, v1\n v_mul_u32_u24 v2, {}, v2\n {add} s{}, v2\n v_lshlrev_b32 v2, 2, v2
            buffer_store_dword v0, v2, s[{}:{}], 0 offen\n",
            n + 1,
            18 + n,
            4 * n,
            4 * n + 3
        )
    };
    let lanes = "v_mbcnt_lo_u32_b32 v1, -1, 0\n v_mbcnt_hi_u32_b32 v1, -1, v1\n s_bfe_u32 s22, s16, 0x70010";
    let written = "v_cmp_gt_u32 vcc, s22, v1\n s_and_b64 exec, exec, vcc";
    format!("{lanes}\n{written}\n{}s_endpgm", (0..4).map(store).collect::<String>())
}

/// Streams out to buffers that each have room for `vertices`.
fn scene(generation: Generation, vertices: [u32; 4]) -> Scene {
    use SPI_SHADER_PGM_RSRC2_VS::*;
    let mut scene = Scene::of(generation);
    scene.program(VERTEX_PROGRAM, &program(generation == Generation::Gfx7));
    scene.set(SPI_SHADER_PGM_RSRC2_VS, USER_SGPR.of(16) | SO_EN.mask() | (0xf * SO_BASE0_EN.mask()));
    scene
        .set(PA_CL_CLIP_CNTL, PA_CL_CLIP_CNTL::DX_RASTERIZATION_KILL.mask())
        .set(VGT_PRIMITIVE_TYPE, primitive::POINTS);
    scene.set(VGT_STRMOUT_CONFIG, 1).set(VGT_STRMOUT_BUFFER_CONFIG, 0xf);
    for n in 0..4 {
        let descriptor = buffer(&scene, address(n), 0, u32::MAX);
        scene.stream.set(SPI_SHADER_USER_DATA_VS.at(4 * n as usize), &descriptor);
        scene.stream.set(VGT_STRMOUT_BUFFER_SIZE.at(n as usize), &[vertices[n as usize] * (n + 1), n + 1]);
    }
    scene
}

fn update(scene: &mut Scene, buffer: u64, fields: &[(cp::packet::Field, u64)]) {
    scene.stream.packet(
        Kind::STRMOUT_BUFFER_UPDATE,
        &[fields, &[(STRMOUT_BUFFER_UPDATE::BUFFER, buffer)]].concat(),
        &[],
    );
}

fn store_filled_size(scene: &mut Scene, buffer: u64, to: u64, in_bytes: bool) {
    use STRMOUT_BUFFER_UPDATE::*;
    update(
        scene,
        buffer,
        &[(STORE_FILLED_SIZE, 1), (SOURCE_SELECT, 3), (IN_BYTES, in_bytes.into()), (DESTINATION, to)],
    );
}

/// The first `N` vertices of a buffer.
fn written<const N: usize>(scene: &Scene, buffer: u32) -> [u32; N] {
    std::array::from_fn(|vertex| {
        scene.rig.read::<1>(address(buffer) + 4 * u64::from(buffer + 1) * vertex as u64).unwrap()[0]
    })
}

#[test]
fn streamout_stops_at_the_last_whole_primitive_that_fits_all_four_buffers() {
    const SAMPLE_STREAMOUTSTATS: u64 = 0x20;
    const VALID: u32 = 1 << 31;
    for generation in [Generation::Gfx7, Generation::Gfx10_3] {
        let mut scene = scene(generation, [200, 200, 141, 200]);
        scene.set(VGT_PRIMITIVE_TYPE, LINE_STRIP).stream.draw(100);
        let event = [(EVENT_WRITE::EVENT, SAMPLE_STREAMOUTSTATS), (EVENT_WRITE::ADDRESS, STATISTICS)];
        scene.stream.packet(Kind::EVENT_WRITE, &event, &[]);
        scene.run().unwrap();
        let expected: [u32; 150] =
            std::array::from_fn(|vertex| if vertex < 140 { vertex.div_ceil(2) as u32 } else { 0 });
        (0..4).for_each(|buffer| assert_eq!(written(&scene, buffer), expected, "buffer {buffer} of {generation:?}"));
        assert_eq!(scene.rig.read(STATISTICS).unwrap(), [99, VALID, 70, VALID]);
    }
}

#[test]
fn streamout_resumes_from_a_stored_size_in_either_unit_without_waiting_for_it() {
    use STRMOUT_BUFFER_UPDATE::*;
    let mut scene = scene(Generation::Gfx10_3, [100; 4]);
    scene.stream.draw(3);
    for (buffer, in_bytes) in [(0, true), (1, false)] {
        store_filled_size(&mut scene, buffer, FILLED + 4 * buffer, in_bytes);
        update(&mut scene, buffer, &[(SOURCE_SELECT, 0), (SOURCE, 50)]);
        update(&mut scene, buffer, &[(SOURCE_SELECT, 2), (IN_BYTES, in_bytes.into()), (SOURCE, FILLED + 4 * buffer)]);
    }
    scene.stream.draw(4);
    store_filled_size(&mut scene, 0, FILLED + 8, false);
    store_filled_size(&mut scene, 1, FILLED + 12, true);
    scene.run().unwrap();
    assert_eq!(scene.backend.statistics().fetches, 0);
    assert_eq!(scene.rig.read(FILLED).unwrap(), [12, 6, 7, 56]);
    (0..4).for_each(|buffer| assert_eq!(written(&scene, buffer), [0, 1, 2, 0, 1, 2, 3, 0]));
}

#[test]
fn the_spans_of_streamout_are_its_buffers_although_its_descriptors_claim_4_gib() {
    let mut scene = scene(Generation::Gfx10_3, [10, 20, 30, 40]);
    scene.stream.draw(3);
    let spans = scene.rig.spans(&scene.stream);
    let mut buffers: Vec<_> =
        spans.spans.iter().filter(|span| span.writer == Writer::Buffer).map(|span| span.span).collect();
    buffers.dedup();
    assert!(spans.unbounded.is_none());
    assert_eq!(
        buffers,
        [(0, 40), (1, 160), (2, 360), (3, 640)].map(|(buffer, bytes)| Span::new(address(buffer), bytes))
    );
}

#[test]
fn stopped_statistics_count_nothing_while_the_buffers_fill() {
    let mut scene = scene(Generation::Gfx7, [8; 4]);
    for (event, points) in [(0x1a, 2), (0x19, 3)] {
        scene.stream.packet(Kind::EVENT_WRITE, &[(EVENT_WRITE::EVENT, event)], &[]).draw(points);
    }
    scene.stream.packet(Kind::EVENT_WRITE, &[(EVENT_WRITE::EVENT, 0x20), (EVENT_WRITE::ADDRESS, SPARE)], &[]);
    scene.run().unwrap();
    assert_eq!((written(&scene, 0), scene.rig.read(SPARE).unwrap()), ([0, 1, 0, 1, 2], [3, 1 << 31, 3, 1 << 31]));
}

#[test]
fn a_program_may_write_at_the_offset_of_a_buffer_that_no_stream_moves() {
    let mut scene = scene(Generation::Gfx10_3, [4; 4]);
    scene.set(VGT_STRMOUT_BUFFER_CONFIG, 0b1101).stream.draw(3);
    scene.run().unwrap();
    assert_eq!(written(&scene, 1), [0, 1, 2]);
}
