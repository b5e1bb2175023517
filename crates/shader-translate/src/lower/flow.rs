//! Lowers a whole program, block by block.

use super::{Context, compute, registers::Registers};
use crate::ir::{Builder, Function};
use crate::{Config, Result, Stage};

pub(crate) fn lower(config: &Config) -> Result<Function> {
    let mut builder = Builder::new(config.wave, 0);
    let registers = Registers::new(&mut builder, config.mode);
    let mut cx = Context { config, builder, registers, next_offset: 0 };
    if let Stage::Compute(stage) = &config.stage {
        compute::prologue(&mut cx, stage);
    }
    Ok(cx.builder.finish())
}
