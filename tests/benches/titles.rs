//! Tables, pointers, eviction and overlapping images, each at two sizes.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../src/images/kit.rs"]
mod kit;

use cp::Generation;
use cp::memory::Span;
use criterion::Criterion;
use kit::*;

const HEAP: u64 = 0x10_0000_0000;

fn with_heap(bytes: u64, budget: u64) -> Kit {
    let kit = Kit::on_host(Generation::Gfx10_3, |options| options.memory_budget = budget);
    kit.rig.memory().map(Span::new(HEAP, bytes)).unwrap();
    kit
}

fn linear(address: u64, side: u32) -> Picture {
    Picture { tiling: 0, ..Picture::new(address, R32_UINT, side, side) }
}

/// One dispatch that indexes a table, in which one entry has changed.
fn table(entries: u32) -> impl FnMut() {
    const INDEXED: &str =
        "v_readfirstlane_b32 s2, v2; s_lshl_b32 s2, s2, 5; s_buffer_load_dwordx8 s[24:31], s[8:11], s2
        s_waitcnt lgkmcnt(0); image_load v[4:7], v[0:1], s[24:31] dmask:0xf dim:SQ_RSRC_IMG_2D";
    let (mut kit, mut round) = (with_heap(64 << 20, u64::MAX), 0);
    let entry = |index: u32| linear(FIRST + 0x1000 * u64::from(index % 2048), 4).words(Generation::Gfx10_3);
    kit.rig.write(HEAP, &(0..entries).flat_map(entry).collect::<Vec<_>>()).unwrap();
    move || {
        round += 1;
        kit.rig.write(HEAP, &entry(round)).unwrap();
        kit.try_probe(INDEXED, &[HEAP as u32, (HEAP >> 32) as u32, 32 * entries, 0x3101_6fac], [0; 4]).unwrap();
    }
}

/// One store through a loaded pointer.
fn pointer(gibibytes: u32) -> impl FnMut() {
    let mut kit = with_heap(u64::from(gibibytes) << 30, u64::MAX);
    let source = "s_waitcnt vmcnt(0); global_store_dword v[0:1], v2, off";
    move || _ = kit.try_probe(source, &[], [HEAP as u32, (HEAP >> 32) as u32, 1, 0]).unwrap()
}

/// Fills half as much again as the budget.
fn eviction(mebibytes: u32) -> impl FnMut() {
    let mut kit = with_heap(u64::from(mebibytes) << 21, u64::from(mebibytes) << 20);
    move || {
        (0..u64::from(mebibytes) * 3 / 2).for_each(|part| _ = kit.stream.fill(HEAP + (part << 20), 1, 1 << 20));
        kit.word(HEAP);
    }
}

/// Stores a texel to each of many images that all share bytes.
fn overlapping(images: u32) -> impl FnMut() {
    const STORE: &str = "image_store v0, v[0:1], s[8:15] dmask:1 dim:SQ_RSRC_IMG_2D";
    let mut kit = with_heap(64 << 20, u64::MAX);
    move || {
        for image in 0..u64::from(images) {
            kit.dispatch(STORE, &linear(HEAP + 256 * image, 128).words(Generation::Gfx10_3), [1; 3]);
        }
        kit.word(HEAP);
    }
}

fn measure<F: FnMut()>(criterion: &mut Criterion, name: &str, sizes: [u32; 2], make: impl Fn(u32) -> F) {
    for size in sizes {
        let mut work = None;
        criterion
            .bench_function(&format!("{name}/{size}"), |bencher| bencher.iter(work.get_or_insert_with(|| make(size))));
    }
}

fn main() {
    let criterion = &mut Criterion::default().sample_size(10).configure_from_args();
    measure(criterion, "table entries", [100_000, 1_000_000], table);
    measure(criterion, "pointer into GiB", [12, 120], pointer);
    measure(criterion, "budget MiB", [32, 320], eviction);
    measure(criterion, "overlapping images", [410, 4096], overlapping);
    criterion.final_summary();
}
