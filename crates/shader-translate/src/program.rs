//! A program, from machine code to a host shader.

use crate::abi::{ArgumentLayout, Workspace};
use crate::ir::Function;
use crate::{Code, Config, Error, Options, Result};

/// Machine code with its meaning worked out, for any descriptors and any host.
#[derive(Debug)]
pub struct Program {
    code: Code,
    config: Config,
    ir: Function,
}

/// A program as a host runs it.
#[derive(Clone, Debug)]
pub struct Translation {
    /// The SPIR-V module, whose entry point is `main`.
    pub spirv: Vec<u32>,
    /// What its argument block holds.
    pub arguments: ArgumentLayout,
    /// The device memory that each of its dispatches needs.
    pub workspace: Workspace,
    /// Whether its pipeline needs full subgroups of exactly the size that the options gave.
    pub full_subgroups: bool,
}

impl Program {
    /// Decodes and lowers a program.
    pub fn new(code: Code, config: Config) -> Result<Self> {
        let ir = crate::lower::lower(&config)?;
        Ok(Self { code, config, ir })
    }

    /// Its machine code.
    pub fn code(&self) -> &Code {
        &self.code
    }

    /// The state that shapes it.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Its IR, before specialisation.
    pub fn ir(&self) -> &Function {
        &self.ir
    }

    /// Its IR for the specialisation words of one trace, with every descriptor access expanded.
    pub fn specialise(&self, _specialisation: &[u32]) -> Result<Function> {
        Err(Error::unsupported("specialising"))
    }

    /// Makes the host shader of one variant. One host workgroup runs one of the guest's.
    pub fn translate(&self, _options: &Options) -> Result<Translation> {
        Err(Error::unsupported("translating"))
    }
}

/// Does all the work from machine code to SPIR-V words, with nothing cached.
#[inline(never)]
pub fn translate_program(code: &Code, config: &Config, options: &Options) -> Result<Translation> {
    Program::new(code.clone(), config.clone())?.translate(options)
}
