//! What a new descriptor costs, and how fast the CPU detiles.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use surface::{Element, Extent, Surface, Tiler};

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let tiling = Tiler::NAVI21.swizzled(27, 0, 0).expect("64KB_R_X exists");
    let surface = Surface { levels: 11, ..Surface::flat(Element::texel(4), Extent::new(1920, 1080, 1), tiling) };
    criterion.bench_function("lay out a mip chain", |bencher| bencher.iter(|| black_box(&surface).layout()));

    let layout = surface.layout().expect("the surface is possible");
    let tiled = vec![1; layout.size() as usize];
    let mut group = criterion.benchmark_group("detile");
    group.throughput(Throughput::Bytes(layout.packed_size(0)));
    group.bench_function("1080p", |bencher| bencher.iter(|| layout.detile(0, black_box(&tiled))));
    group.finish();
    criterion.final_summary();
}
