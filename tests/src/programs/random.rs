//! Seeded random programs give the same results in the interpreter and on the GPU.

use shader_translate::{Code, ComputeStage, Config, Isa, Options, Stage, WaveSize, translate_program};

use super::generator::{Generator, RESULTS, Style};
use crate::instructions::kernel::{Backend, Kernel};

/// How many programs of each style are run. `DOORBELL_SEEDS` asks for more.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("DOORBELL_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

fn kernel(seed: u64, style: Style) -> (Kernel, String) {
    let lanes = if seed.is_multiple_of(2) { 32 } else { 64 };
    let text = Generator::program(seed, style, lanes);
    // A partly filled wave has no LDS contents for its missing lanes to have written.
    let threads = if style == Style::Exchanging { 128 } else { [128, 100, 64][seed as usize % 3] };
    (Kernel { threads, ..Kernel::with_lanes(Isa::Gfx10_3, lanes, &text) }, text)
}

fn backends_agree(style: Style, usual_seeds: u64) {
    for seed in seeds(usual_seeds) {
        let (kernel, text) = kernel(seed, style);
        let mut rng = fastrand::Rng::with_seed(seed);
        let input: Vec<u32> = (0..kernel.threads * RESULTS).map(|_| rng.u32(..)).collect();
        let [cpu, gpu] = [Backend::Cpu, Backend::Gpu].map(|backend| kernel.run(backend, &input, input.len()));
        assert!(cpu != input && cpu == gpu, "seed {seed}:\n{text}");
    }
}

fn runs_in_step(kernel: Kernel) -> bool {
    let wave = if kernel.lanes == 32 { WaveSize::Wave32 } else { WaveSize::Wave64 };
    let config = Config::new(Isa::Gfx10_3, wave, Stage::Compute(ComputeStage::new([kernel.threads as u16, 1, 1], 8)));
    let code = Code { words: kernel.code, ..Code::default() };
    let program = shader_translate::Program::new(code.clone(), config.clone()).unwrap();
    // These words make every buffer a raw one that is not null.
    let specialisation = [0, 0x3101_6fac].repeat(program.trace().specialisation_words());
    translate_program(&code, &config, &Options { specialisation: &specialisation, ..Options::default() })
        .unwrap()
        .subgroup_size
        .is_some()
}

#[test]
fn random_divergent_programs_agree_between_the_backends() {
    backends_agree(Style::Independent, 8);
}

#[test]
fn random_programs_whose_scalars_depend_on_other_lanes_agree_between_the_backends() {
    backends_agree(Style::Entangled, 8);
}

#[test]
fn random_programs_that_move_data_between_lanes_agree_between_the_backends() {
    backends_agree(Style::Exchanging, 6);
}

#[test]
fn random_irreducible_programs_agree_between_the_backends() {
    backends_agree(Style::Irreducible, 8);
}

#[test]
fn the_lanes_of_random_divergent_programs_are_proven_independent() {
    let unproven: Vec<u64> = seeds(24).filter(|&seed| runs_in_step(kernel(seed, Style::Independent).0)).collect();
    assert_eq!(unproven, [0; 0]);
}
