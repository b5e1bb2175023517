//! The two ways to run guest work on a host, side by side on one device.
//!
//! `doorbell` is the backend as it is: device addresses in an argument ring, raw commands, and
//! barriers from spans. The others are wgpu's own commands with plain storage bindings. All run
//! the same kernel, `to[i] = from[i] + (1, 0, 0, 0)`, and time recording, submitting and waiting.

use std::num::NonZero;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cp::memory::{Memory, Span};
use cp::{Arenas, Backend, Batch, Cause, Failed, Fence, Generation, Guest, Operation, Rig, Setup};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use host::{HostBackend, HostDevice, HostOptions, wgpu};
use parking_lot::Mutex;

/// The bytes that one workgroup of 256 threads reads, and writes.
const GROUP_BYTES: u64 = 256 * 16;

#[rustfmt::skip]
const GUEST_KERNEL: [u32; 10] = [
    0xd746_0000, 0x0401_1008, // v_lshl_add_u32 v0, s8, 8, v0
    0x3400_0084, // v_lshlrev_b32 v0, 4, v0
    0xe038_1000, 0x8000_0400, // buffer_load_dwordx4 v[4:7], v0, s[0:3], 0 offen
    0xbf8c_3f70, // s_waitcnt vmcnt(0)
    0x4a08_0881, // v_add_nc_u32 v4, 1, v4
    0xe078_1000, 0x8001_0400, // buffer_store_dwordx4 v[4:7], v0, s[4:7], 0 offen
    0xbf81_0000, // s_endpgm
];

const PLAIN_KERNEL: &str = "
@group(0) @binding(0) var<storage, read> source: array<vec4<u32>>;
@group(0) @binding(1) var<storage, read_write> result: array<vec4<u32>>;
@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    result[id.x] = source[id.x] + vec4(1, 0, 0, 0);
}";

/// Independent dispatches, each with its own row of one source buffer and one result buffer.
#[derive(Clone, Copy)]
struct Work {
    dispatches: u64,
    groups: u32,
}

impl Work {
    fn row(self) -> u64 {
        u64::from(self.groups) * GROUP_BYTES
    }

    fn bytes(self) -> u64 {
        self.dispatches * self.row()
    }
}

/// A backend that runs each batch to its end, and adds up the time.
struct Timed(HostBackend, Arc<Mutex<Duration>>);

impl Backend for Timed {
    fn run(&mut self, batch: &Batch<'_>) -> Result<(), Failed> {
        let start = Instant::now();
        self.0.run(batch)?;
        self.0.flush().unwrap().into_iter().for_each(|fence| fence.wait().unwrap());
        *self.1.lock() += start.elapsed();
        Ok(())
    }

    fn flush(&mut self) -> Result<Option<Box<dyn Fence>>, Cause> {
        Ok(None)
    }
}

fn through_addresses(device: &HostDevice, work: Work) -> impl FnMut(u64) -> Duration + use<> {
    const CODE: u64 = 0x1000;
    const BUFFERS: [u64; 2] = [1 << 32, 2 << 32];
    let memory = Arc::new(Memory::new());
    let mut options = HostOptions::default();
    options.cache_folder = None;
    let spent = Arc::new(Mutex::default());
    let backend = Timed(HostBackend::new(device.clone(), memory.clone(), &options).unwrap(), Arc::clone(&spent));
    memory.map(Span::new(CODE, 0x1000)).unwrap();
    BUFFERS.iter().for_each(|&address| memory.map(Span::new(address, work.bytes())).unwrap());
    let rig = Rig::with(Setup::new(Guest::new(Generation::Gfx10_3), memory, Box::new(backend))).unwrap();
    rig.write(CODE, &GUEST_KERNEL).unwrap();
    let mut stream = rig.stream();
    for row in 0..work.dispatches {
        let raw_buffer = |at: u64| [at as u32, (at >> 32) as u32, work.row() as u32, 0x3101_6fac];
        let descriptors = BUFFERS.map(|address| raw_buffer(address + row * work.row()));
        stream.compute_program(CODE, [256, 1, 1], descriptors.as_flattened()).dispatch([work.groups, 1, 1]);
    }
    rig.run(&stream).unwrap();
    assert_eq!(rig.read(BUFFERS[1] + work.bytes() - 16), Ok([1, 0, 0, 0]));
    move |runs| {
        (0..runs).for_each(|_| rig.run(&stream).unwrap());
        std::mem::take(&mut *spent.lock())
    }
}

/// With `reuses_groups`, every bind group is made beforehand: more than a cache could promise.
fn through_bindings(host: &HostDevice, work: Work, reuses_groups: bool) -> impl FnMut() + use<> {
    let (device, queue) = (host.device().clone(), host.queue().clone());
    let source = wgpu::ShaderSource::Wgsl(PLAIN_KERNEL.into());
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let usage = wgpu::BufferUsages::STORAGE;
    let descriptor = wgpu::BufferDescriptor { label: None, size: work.bytes(), usage, mapped_at_creation: false };
    let buffers = [(); 2].map(|()| device.create_buffer(&descriptor));
    let layout = pipeline.get_bind_group_layout(0);
    let mut groups = Vec::new();
    move || {
        if !reuses_groups || groups.is_empty() {
            let group = |row| {
                let entries = [0, 1].map(|binding| wgpu::BindGroupEntry {
                    binding,
                    resource: wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                        buffer: &buffers[binding as usize],
                        offset: row * work.row(),
                        size: NonZero::new(work.row()),
                    }),
                });
                device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout: &layout, entries: &entries })
            };
            groups = (0..work.dispatches).map(group).collect();
        }
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        for group in &groups {
            pass.set_bind_group(0, group, &[]);
            pass.dispatch_workgroups(work.groups, 1, 1);
        }
        drop(pass);
        queue.submit([encoder.finish()]);
        device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    }
}

fn compare(criterion: &mut Criterion) {
    let device = HostDevice::open(None).unwrap();
    eprintln!("{}", device.info().name);
    let (one_large, many_small) = (Work { dispatches: 1, groups: 1 << 15 }, Work { dispatches: 2000, groups: 1 });
    for (name, work, throughput) in [
        ("stream of 128 MiB", one_large, Throughput::Bytes(2 * one_large.bytes())),
        ("2000 dispatches", many_small, Throughput::Elements(many_small.dispatches)),
    ] {
        let mut group = criterion.benchmark_group(name);
        group.throughput(throughput);
        let mut ours = through_addresses(&device, work);
        group.bench_function("doorbell", |bencher| bencher.iter_custom(&mut ours));
        for (name, reuses_groups) in [("wgpu, old bind groups", true), ("wgpu, new bind groups", false)] {
            let mut theirs = through_bindings(&device, work, reuses_groups);
            group.bench_function(name, |bencher| bencher.iter(&mut theirs));
        }
    }
}

/// Copies that each read what the last one wrote: ordered on the GPU, or by the CPU waiting for each.
fn ordering(criterion: &mut Criterion) {
    const STEPS: u64 = 100;
    let (memory, mut options) = (Arc::new(Memory::new()), HostOptions::default());
    options.cache_folder = None;
    let mut backend = HostBackend::new(HostDevice::open(None).unwrap(), memory.clone(), &options).unwrap();
    memory.map(Span::new(0, (STEPS + 1) * GROUP_BYTES)).unwrap();
    let copy = |step: u64| Operation::Copy {
        to: Span::new((step + 1) * GROUP_BYTES, GROUP_BYTES),
        from: (step * GROUP_BYTES).into(),
    };
    let (chain, arenas): (Vec<_>, _) = ((0..STEPS).map(copy).collect(), Arenas::default());
    let mut group = criterion.benchmark_group("a chain of 100 copies");
    group.throughput(Throughput::Elements(STEPS));
    for (name, between_waits) in [("barriers", chain.len()), ("a CPU wait after each", 1)] {
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                for operations in chain.chunks(between_waits) {
                    backend.run(&Batch { operations, arenas: &arenas, first: 0 }).unwrap();
                    backend.flush().unwrap().into_iter().for_each(|fence| fence.wait().unwrap());
                }
            });
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
    targets = compare, ordering
}
criterion_main!(benches);
