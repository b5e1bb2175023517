//! Writes the IR as SPIR-V.

mod alu;
mod arguments;
mod arrays;
mod batches;
mod buffers;
mod coherence;
mod conditions;
mod controls;
mod denormals;
mod emitter;
mod emulation;
mod float;
mod flow;
mod halves;
mod image;
mod inputs;
mod lanes;
mod loops;
mod memory;
mod misaligned;
mod module;
mod nans;
mod pages;
mod stage;

pub(crate) use emitter::Emitter;
pub(crate) use module::Id;
use rspirv::spirv::{ExecutionMode, ExecutionModel};

use crate::config::Options;
use crate::error::Result;
use crate::ir::Function;
use crate::passes::{Layout, Plan};
use crate::program::Program;
use crate::translation::Translation;

/// The host shader of `function`, which is `program` as [`for_host`](crate::passes::for_host) gave it.
pub(crate) fn emit(program: &Program, function: &Function, plan: Plan, options: &Options) -> Result<Translation> {
    let mut e = Emitter::new(program, function, plan, options);
    e.check_workgroup()?;
    e.declare_memory_model();
    let body = e.begin_function();
    e.body()?;
    e.end_function();
    let body = e.checked(body)?;
    let body = e.reporting_straddles(body);
    match e.host_workgroup() {
        Some(size) => {
            match program.config().stage.mesh() {
                Some(outputs) => stage::mesh::entry_point(&mut e, outputs, body),
                None => e.set_entry_point(ExecutionModel::GLCompute, body),
            }
            e.execution_mode(ExecutionMode::LocalSize, &size);
        }
        None => stage::entry_point(&mut e, body)?,
    }
    e.float_controls()?;
    let subgroup_size = (plan.layout == Layout::Subgroup).then(|| e.subgroup_size());
    let (workspace, images) = (e.workspace(), std::mem::take(&mut e.images));
    let (mut module, arguments) = e.into_parts();
    let arguments = arguments.declare(&mut module)?;

    Ok(Translation { spirv: module.finish(), arguments, images, workspace, subgroup_size })
}
