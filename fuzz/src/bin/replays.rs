//! Whole replays on the CPU backend. An input names a fixture, and dwords of it to change.
#![no_main]

use doorbell::capture::Reader;
use doorbell::replay::Replay;
use doorbell_fuzz::{compressed, on_cpu};
use std::sync::LazyLock;

const NAMES: [&str; 10] = [
    "gfx10.3/first_dispatch",
    "gfx10.3/packet_chained",
    "gfx10.3/packet_dma",
    "gfx10.3/settle_table",
    "gfx10.3/geometry_expand",
    "gfx10.3/image_sampling",
    "gfx10.3/tess_triangles",
    "gfx7/first_dispatch",
    "gfx7/first_triangle",
    "ordering/ordering_1",
];

/// A capture without its compression, and the places worth changing: those that are not like the dword before.
struct Fixture {
    bytes: Vec<u8>,
    places: Vec<usize>,
}

static FIXTURES: LazyLock<[Fixture; NAMES.len()]> = LazyLock::new(|| {
    NAMES.map(|name| {
        let path = format!("{}/../fixtures/captures/{name}.pm4cap", env!("CARGO_MANIFEST_DIR"));
        let bytes = zstd::decode_all(std::fs::File::open(path).unwrap()).unwrap();
        let places = (4..bytes.len() - 4).step_by(4).filter(|&at| bytes[at..at + 4] != bytes[at - 4..at]).collect();
        Fixture { bytes, places }
    })
});

libfuzzer_sys::fuzz_target!(|input: (u8, Vec<(u32, u32)>)| {
    let Fixture { bytes, places } = &FIXTURES[usize::from(input.0) % NAMES.len()];
    let mut bytes = bytes.clone();
    for (place, flipped) in input.1 {
        let dword = &mut bytes[places[place as usize % places.len()]..][..4];
        dword.iter_mut().zip(flipped.to_le_bytes()).for_each(|(byte, flipped)| *byte ^= flipped);
    }
    let file = compressed(&bytes);
    let Ok(reader) = Reader::new(&file[..]) else { return };
    let Ok(mut replay) = Replay::new(reader, on_cpu()) else { return };
    while let Ok(Some(_)) = replay.next_check() {}
});
