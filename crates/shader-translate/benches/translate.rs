//! The time from machine code to SPIR-V, for each guest instruction, at three sizes of program.

use criterion::{BenchmarkId, Criterion, Throughput};
use shader_translate::{Code, ComputeStage, Config, Isa, Options, Program, Stage, WaveSize, translate_program};

/// Twenty instructions: a load, arithmetic, a divergent branch, a loop and a store.
const PIECE: &str = "
    buffer_load_dwordx2 v[2:3], v0, s[0:3], 0 offen
    s_waitcnt vmcnt(0)
    v_fma_f32 v1, v2, v3, v1
    v_mul_f32 v2, v1, v2
    v_cmp_lt_f32 vcc, v2, v3
    s_and_saveexec_b64 s[10:11], vcc
    s_cbranch_execz 1f
    v_sub_f32 v1, v1, v3
    v_max_f32 v1, v1, v2
    v_lshl_add_u32 v4, v4, 1, v2
    1: s_mov_b64 exec, s[10:11]
    s_and_b32 s12, s8, 7
    2: v_add_nc_u32 v4, s12, v4
    v_xor_b32 v1, v4, v1
    s_sub_u32 s12, s12, 1
    s_cbranch_scc0 2b
    v_add_nc_u32 v0, 0x200, v0
    v_and_b32 v4, 0xffff, v4
    s_add_u32 s8, s8, 1
    buffer_store_dword v1, v0, s[4:7], 0 offen
";

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("translate_program");
    let config = Config::new(Isa::Gfx10_3, WaveSize::Wave64, Stage::Compute(ComputeStage::new([128, 1, 1], 8)));
    for instructions in [200, 2_000, 20_000] {
        let words = llvm_mc::GFX10_3.assemble(&(PIECE.repeat(instructions / 20) + "s_endpgm"));
        let code = Code { words, ..Code::default() };
        let program = Program::new(code.clone(), config.clone()).expect("the program is valid");
        // The shape of a raw buffer, for each binding.
        let specialisation = [0, 0x3101_6fac].repeat(program.trace().specialisation_words());
        let options = Options { specialisation: &specialisation, ..Options::default() };
        group.throughput(Throughput::Elements(instructions as u64));
        group.bench_function(BenchmarkId::from_parameter(instructions), |bencher| {
            bencher.iter(|| translate_program(&code, &config, &options).expect("the program is valid"));
        });
    }
    group.finish();
    criterion.final_summary();
}
