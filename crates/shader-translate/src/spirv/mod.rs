//! Writes the IR as SPIR-V.

mod alu;
mod arguments;
mod arrays;
mod batches;
mod buffers;
mod denormals;
mod emitter;
mod emulation;
mod float;
mod flow;
mod image;
mod inputs;
mod lanes;
mod loops;
mod memory;
mod module;
mod pages;
mod stage;

pub(crate) use emitter::Emitter;
pub(crate) use module::{Id, Module};
use rspirv::spirv::{Capability, ExecutionMode, ExecutionModel};

use crate::ir::{Alu, Float, Function, Op};
use crate::passes::{Layout, Plan};
use crate::{Error, Options, Program, Result, Translation};

/// The host shader of `function`, which is `program` as [`for_host`](crate::passes::for_host) gave it.
pub(crate) fn emit(program: &Program, function: &Function, plan: Plan, options: &Options) -> Result<Translation> {
    let mut e = Emitter::new(program, function, plan, options);
    let body = e.begin_function();
    e.body()?;
    e.end_function();
    let body = e.checked(body)?;
    match e.host_workgroup() {
        Some(size) => {
            e.set_entry_point(ExecutionModel::GLCompute, body);
            e.execution_mode(ExecutionMode::LocalSize, &size);
        }
        None => stage::entry_point(&mut e, body)?,
    }
    e.float_controls()?;
    let (workspace, images) = (e.workspace(), std::mem::take(&mut e.images));
    let (mut module, arguments) = e.into_parts();
    let arguments = arguments.declare(&mut module)?;
    let full_subgroups = plan.layout == Layout::Subgroup;
    Ok(Translation { spirv: module.finish(), arguments, images, workspace, full_subgroups })
}

impl Emitter<'_> {
    /// Asks the host to keep what it may otherwise lose: signed zeros, infinities, NaNs and denormals.
    fn float_controls(&mut self) -> Result<()> {
        let capabilities = self.options.capabilities;
        let has_doubles = self.has_capability(Capability::Float64);
        if has_doubles && !capabilities.float64 {
            return Err(Error::unsupported("double precision, which the host lacks"));
        }
        if capabilities.preserves_special_floats {
            self.capability(Capability::SignedZeroInfNanPreserve);
            for width in [Some(32), has_doubles.then_some(64)].into_iter().flatten() {
                self.execution_mode(ExecutionMode::SignedZeroInfNanPreserve, &[width]);
            }
        }
        let function = self.function;
        let keeps_denormals = |value| matches!(function.op(value), Op::Alu(Alu::Float(_, Float::F32)));
        if capabilities.preserves_denormals && function.values().any(keeps_denormals) {
            self.capability(Capability::DenormPreserve);
            self.execution_mode(ExecutionMode::DenormPreserve, &[32]);
        }
        Ok(())
    }
}
