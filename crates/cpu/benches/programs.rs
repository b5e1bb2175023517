//! What a program costs on the CPU: one run of its trace, and its lanes in the interpreter.

use std::hint::black_box;
use std::sync::Arc;

use cp::memory::{Memory, Span};
use cp::{Generation, Guest, Rig, Setup};
use cpu::CpuBackend;
use criterion::{Criterion, Throughput};
use shader_translate::trace::{TraceArenas, TraceInput, TraceMemory};
use shader_translate::{Code, ComputeStage, Config, Isa, Program, Stage, WaveSize};

/// Fetches as a vertex shader does: three attributes and a block of constants, from two tables.
const FETCH: &str = "
    s_load_dwordx8 s[8:15], s[0:1], 0
    s_load_dwordx4 s[16:19], s[0:1], 32
    s_load_dwordx4 s[20:23], s[2:3], 0
    v_add_nc_u32 v0, s4, v0
    buffer_load_dwordx3 v[1:3], v0, s[8:11], 0 idxen
    tbuffer_load_format_x v4, v0, s[12:15], 0 format:[BUF_FMT_8_8_8_8_SNORM] idxen offset:20
    buffer_load_dwordx2 v[5:6], v0, s[16:19], 0 idxen offset:12
    s_buffer_load_dwordx16 s[24:39], s[20:23], 0
    v_mov_b32 v7, s24
    v_mov_b32 v8, s39
    ds_write_b128 v0, v[1:4]
    ds_write_b128 v0, v[5:8] offset:16
    s_endpgm";

/// Loads a float, takes it through 64 fused multiply-adds, and stores it.
const POLYNOMIAL: &str = "
    v_lshl_add_u32 v0, s4, 8, v0
    v_lshlrev_b32 v0, 2, v0
    buffer_load_dword v1, v0, s[0:3], 0 offen
    .rept 64
    v_fma_f32 v1, v1, 0.5, 1.0
    .endr
    buffer_store_dword v1, v0, s[0:3], 0 offen
    s_endpgm";

/// Gives the same vertex buffer at every address.
struct Descriptors;

impl TraceMemory for Descriptors {
    fn read(&mut self, _: u64, words: &mut [u32]) -> bool {
        words.as_chunks_mut().0.fill(black_box([0x10_0000, 24 << 16, 1000, 0x1101_6fac]));
        true
    }
}

fn trace(criterion: &mut Criterion) {
    let code = Code { words: llvm_mc::GFX10_3.assemble(FETCH), ..Code::default() };
    let stage = Stage::Compute(ComputeStage::new([64, 1, 1], 5));
    let program = Program::new(code, Config::new(Isa::Gfx10_3, WaveSize::Wave64, stage)).unwrap();
    let (input, mut arenas) = (TraceInput::new(&[0x1000, 0, 0x2000, 0, 7], 0), TraceArenas::default());
    criterion.bench_function("trace of four buffers", |bencher| {
        bencher.iter(|| {
            arenas.clear();
            program.trace().run(black_box(&input), &mut Descriptors, &mut arenas)
        });
    });
}

fn dispatch(criterion: &mut Criterion) {
    const THREADS: u32 = 1 << 20;
    const CODE: u64 = 0x1000;
    const DATA: u32 = 0x10_0000;
    let memory = Arc::new(Memory::new());
    memory.map(Span::new(0, u64::from(DATA + 4 * THREADS))).unwrap();
    let backend = Box::new(CpuBackend::new(memory.clone()));
    let rig = Rig::with(Setup::new(Guest::new(Generation::Gfx10_3), memory, backend)).unwrap();
    rig.write(CODE, &llvm_mc::GFX10_3.assemble(POLYNOMIAL)).unwrap();
    let mut stream = rig.stream();
    stream.compute_program(CODE, [256, 1, 1], &[DATA, 0, 4 * THREADS, 0x3101_6fac]).dispatch([THREADS / 256, 1, 1]);
    let mut group = criterion.benchmark_group("interpreter");
    group.throughput(Throughput::Elements(64 * u64::from(THREADS)));
    group.bench_function("fused multiply-adds", |bencher| bencher.iter(|| rig.run(&stream).unwrap()));
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    trace(&mut criterion);
    dispatch(&mut criterion);
    criterion.final_summary();
}
