//! A program, from machine code to a host shader.

use crate::cfg::Listing;
use crate::code::Code;
use crate::config::{Config, Options, Stage};
use crate::error::{Error, Result};
use crate::geometry::layout::word::USER_DATA_ADDRESS;
use crate::ir::{Function, Input, Op, Value};
use crate::link::Jump;
use crate::trace::Trace;
use crate::translation::Translation;
use crate::{geometry, lower, passes, spirv};

/// Machine code with its meaning worked out, for any descriptors and any host.
#[derive(Debug)]
pub struct Program {
    code: Code,
    /// Its jumps whose targets depend on the run.
    pub(crate) jumps: Vec<Jump>,
    config: Config,
    ir: Function,
    trace: Trace,
    ring_bindings: Vec<(u16, geometry::RingOffset)>,
    instructions: usize,
    /// Whether MODE ever asks for single-precision denormals.
    pub(crate) keeps_denormals: bool,
    pub(crate) suits_mesh: std::sync::OnceLock<bool>,
}

impl Program {
    /// Decodes and lowers a program.
    pub fn new(code: Code, config: Config) -> Result<Self> {
        config.check()?;
        let listing = Listing::new(config.isa, &code)?;
        let lower::Lowered { ir, keeps_denormals, jumps } = lower::lower(&listing, &config)?;
        let (ir, instructions) = (passes::simplify(ir, config.workgroup().is_some()), listing.nodes.len());
        let trace = Trace::compile(&ir, &config);
        let ring_bindings = geometry::ring_bindings(&config.stage, &ir, &trace);
        Ok(Self {
            code,
            jumps,
            config,
            ir,
            trace,
            ring_bindings,
            instructions,
            keeps_denormals,
            suits_mesh: Default::default(),
        })
    }

    /// Its machine code.
    pub fn code(&self) -> &Code {
        &self.code
    }

    /// How many instructions can be reached, counting those of a subroutine at each call.
    pub fn instructions(&self) -> usize {
        self.instructions
    }

    /// The state that shapes it.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Its IR, before specialisation.
    pub fn ir(&self) -> &Function {
        &self.ir
    }

    /// What it reads and writes.
    pub fn trace(&self) -> &Trace {
        &self.trace
    }

    /// The bindings that it reaches at an offset which the hardware gives its waves.
    pub fn ring_bindings(&self) -> &[(u16, geometry::RingOffset)] {
        &self.ring_bindings
    }

    /// Whether it runs in workgroups.
    pub fn is_compute(&self) -> bool {
        self.config.workgroup().is_some()
    }

    /// Its IR for the specialisation words of one trace, with every descriptor access expanded.
    /// Missing words are zero, and every image descriptor is null.
    ///
    /// It fails for a vertex program that needs the address of further user data, which only groups are given.
    pub fn specialise(&self, specialisation: &[u32]) -> Result<Function> {
        let function = self.variant(specialisation, &[]);
        let is_ungrouped = matches!(&self.config.stage, Stage::Vertex(stage) if stage.feed.is_none());
        let address = 0b11 << USER_DATA_ADDRESS;
        let reads_address =
            |value| matches!(function.op(value), Op::Input(Input::UserData(word)) if 1 << word & address != 0);
        if is_ungrouped && (self.trace.needed_user_data() & address != 0 || function.values().any(reads_address)) {
            return Err(Error::unsupported("the address of user data in a host vertex shader"));
        }
        Ok(function)
    }

    /// The same, for images of the kinds that [`Options::images`] gives.
    pub fn variant(&self, specialisation: &[u32], images: &[u32]) -> Function {
        let mut words = specialisation.to_vec();
        words.resize(self.trace.specialisation_words(), 0);
        let function = passes::specialise(&self.ir, &self.trace, &words, images);
        if matches!(self.config.stage, Stage::Vertex(_)) { passes::for_vertices(function) } else { function }
    }

    /// Whether the interpreter can run a variant that a software driver takes very long to compile: a large
    /// one whose lanes run in step, so that each invocation holds many copies of it.
    pub fn overwhelms_software(&self, options: &Options) -> bool {
        const MAX_ACCESSES: usize = 100;

        if !self.is_compute() || !self.trace.slots().is_empty() {
            return false;
        }
        // Such a driver runs a workgroup's waves one after another, and few workgroups at once.
        if self.trace.synchronises() {
            return true;
        }
        if self.instructions <= MAX_ACCESSES {
            return false;
        }
        let variant = self.variant(options.specialisation, options.images);
        let (function, plan) = passes::for_host(self, variant, options);
        let is_access = |value: &Value| matches!(function.op(*value), Op::Load(_) | Op::Store(_) | Op::Atomic(..));

        plan.layout == passes::Layout::Subgroup && function.values().filter(is_access).count() > MAX_ACCESSES
    }

    /// Makes the host shader of one variant. One host workgroup runs one of the guest's.
    pub fn translate(&self, options: &Options) -> Result<Translation> {
        let function = self.variant(options.specialisation, options.images);
        let (function, plan) = passes::for_host(self, function, options);
        spirv::emit(self, &function, plan, options)
    }
}

/// Does all the work from machine code to SPIR-V words, with nothing cached.
#[inline(never)]
pub fn translate_program(code: &Code, config: &Config, options: &Options) -> Result<Translation> {
    Program::new(code.clone(), config.clone())?.translate(options)
}
