//! Fused multiply-adds of singles, on a host that may round them twice.

use super::copy::{Rewrite, copy};
use crate::config::Stage;
use crate::ir::{Alu, Builder, Effect, Float, FloatOp, Function, Op, Value};
use crate::lower::alu::soft_float::{self, Direction};
use crate::program::Program;
use crate::stage::ExportFormat;

/// Whether a single's last bit can reach memory as it is.
///
/// The rasteriser rounds positions and parameters far more coarsely, and so does an export of 16 bits. A program that
/// keeps denormals is taken at its word that it wants IEEE 754: that is how compilers begin an exact division.
pub(super) fn last_bits_show(program: &Program, function: &Function) -> bool {
    let is_wide =
        |format| matches!(format, ExportFormat::R32 | ExportFormat::Rg32 | ExportFormat::Ra32 | ExportFormat::Rgba32);
    let stores = |value| match function.op(value) {
        Op::Stage(_) | Op::Fault(_) | Op::Fence | Op::Barrier => false,
        op => op.effect() == Effect::Writes,
    };
    let exports_singles = match &program.config().stage {
        Stage::Pixel(stage) => stage.colors.iter().any(|color| is_wide(color.format)),
        _ => false,
    };
    exports_singles || program.keeps_denormals || function.values().any(stores)
}

/// The function with integer arithmetic in place of each of them.
pub(super) fn fuse_with_integers(function: &Function) -> Function {
    copy(function, &mut WithIntegers)
}

struct WithIntegers;

impl Rewrite for WithIntegers {
    fn value(&mut self, b: &mut Builder, _: Value, op: Op, args: &[Value], _: &[Value]) -> Option<Value> {
        let Op::Alu(Alu::Float(FloatOp::Fma, format @ (Float::F32 | Float::F32Flush))) = op else { return None };
        Some(soft_float::fma(b, format, Direction::Nearest, [args[0], args[1], args[2]]))
    }
}
