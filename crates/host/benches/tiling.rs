//! Detiling and tiling on the device, beside a plain copy of as many bytes.

use std::sync::Arc;

use cp::memory::{Memory, Span};
use cp::{Generation, Guest, Rig, Setup};
use criterion::{Criterion, Throughput};
use host::{HostBackend, HostDevice, HostOptions};

const PROGRAM: u64 = 0x1_0000;
const RESULT: u64 = 0x2_0000;
const IMAGE: u64 = 0x400_0000;
/// 4096×2048 texels of 4 bytes.
const BYTES: u32 = 32 << 20;
/// How often a stream repeats its work, so that submitting it costs little beside that.
const ROUNDS: u32 = 16;

#[rustfmt::skip]
const LOAD: [u32; 5] = [
    0xf000_0108, 0x0000_0100, // image_load v1, v[0:1], s[0:7] dmask:0x1 dim:SQ_RSRC_IMG_2D
    0xe070_0000, 0x8002_0100, // buffer_store_dword v1, off, s[8:11], 0
    0xbf81_0000, // s_endpgm
];

#[rustfmt::skip]
const STORE: [u32; 3] = [
    0xf020_0108, 0x0000_0100, // image_store v1, v[0:1], s[0:7] dmask:0x1 dim:SQ_RSRC_IMG_2D
    0xbf81_0000, // s_endpgm
];

/// A T# of the image as R32_UINT in 64KB_R_X, then a V# of the result.
const USER_DATA: [u32; 12] = [
    (IMAGE >> 8) as u32,
    20 << 20 | 3 << 30,
    1023 | 2047 << 14,
    0x91b0_0fac,
    0,
    0,
    0,
    0,
    RESULT as u32,
    0,
    4,
    0x3101_6fac,
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let memory = Arc::new(Memory::new());
    memory.map(Span::new(PROGRAM, 2 * IMAGE))?;
    let backend = HostBackend::new(HostDevice::open(None)?, memory.clone(), &HostOptions::default())?;
    let rig = Rig::with(Setup::new(Guest::new(Generation::Gfx10_3), memory, Box::new(backend)))?;
    rig.write(PROGRAM, &LOAD)?;
    rig.write(PROGRAM + 0x100, &STORE)?;

    let [mut copy, mut detile, mut both] = [(); 3].map(|()| rig.stream());
    for round in 0..ROUNDS {
        copy.copy(IMAGE + u64::from(BYTES), IMAGE, BYTES);
        // Writing one dword as a buffer makes the whole image stale.
        detile.fill(IMAGE, round, 4).compute_program(PROGRAM, [1; 3], &USER_DATA).dispatch([1; 3]);
        both.fill(IMAGE, round, 4).compute_program(PROGRAM + 0x100, [1; 3], &USER_DATA).dispatch([1; 3]);
    }
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut group = criterion.benchmark_group("tiling");
    group.throughput(Throughput::Bytes((ROUNDS * BYTES).into()));
    for (name, stream) in [("copy", copy), ("detile", detile), ("tile and detile", both)] {
        group.bench_function(name, |bencher| bencher.iter(|| rig.run(&stream).expect("the stream is valid")));
    }
    group.finish();
    criterion.final_summary();
    Ok(())
}
