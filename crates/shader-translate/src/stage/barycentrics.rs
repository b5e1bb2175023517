//! Finds the pixel programs that need true barycentric coordinates.
//!
//! Most programs only interpolate at their coordinates, or at a point that they have moved along the derivatives, and
//! pixel coordinates serve for that. Any other use needs the numbers themselves: see [`corners`](super::corners).

use crate::ir::image::ImageOp;
use crate::ir::stage::{Input, Location, StageOp};
use crate::ir::{Alu, Effect, Function, Lanes, Op, Type, Value};

/// What a value has to do with the coordinates that the program was given.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Other,
    Coordinates,
    /// Those of the centroid, whose place in the pixel a host does not tell.
    Centroid,
}

/// Whether a coordinate is compared, stored, exported or sampled at, or whether the program moves off the centroid.
pub(crate) fn are_numbers(function: &Function) -> bool {
    let mut sources = vec![Source::Other; function.value_count()];
    for value in function.values() {
        let (op, args) = (function.op(value), function.args(value));
        let source_of = |operand: &Value| sources[operand.index()];
        let strongest = args.iter().map(source_of).max().unwrap_or(Source::Other);
        sources[value.index()] = match op {
            Op::Stage(StageOp::Input(Input::Barycentric { at: Location::Centroid, .. })) => Source::Centroid,
            Op::Stage(StageOp::Input(Input::Barycentric { .. })) => Source::Coordinates,
            _ if strongest == Source::Other => Source::Other,
            Op::Stage(StageOp::Interpolate { .. }) => {
                let is_moved = |point: &Value| !matches!(function.op(*point), Op::Stage(StageOp::Input(_)));
                if args.iter().any(|point| source_of(point) == Source::Centroid && is_moved(point)) {
                    return true;
                }
                Source::Other
            }
            // Registers that held coordinates are used again, and keep them in the lanes and on the paths that
            // have no other value for them. Nothing looks at those.
            Op::Alu(Alu::Select) => source_of(&args[1]),
            Op::Phi => {
                let from_before = args.iter().filter(|&&arg| function.block_of(arg) < function.block_of(value));
                from_before.map(source_of).min().unwrap_or(Source::Other)
            }
            // A register that stands in for an operand which the descriptor does not need holds anything.
            Op::Image(ImageOp::Guest(access)) if op.effect() != Effect::Writes => {
                let first_address = args.get(3 + usize::from(access.data));
                let is_computed = |operand: &Value| matches!(function.op(*operand), Op::Alu(Alu::Float(..)));
                if args.iter().filter(|operand| source_of(operand) != Source::Other).any(is_computed)
                    || first_address.is_some_and(|operand| source_of(operand) != Source::Other)
                {
                    return true;
                }
                Source::Other
            }
            Op::Alu(_) | Op::Lanes(Lanes::QuadSwizzle(_)) if function.ty(value) != Type::Bool => strongest,
            _ => return true,
        };
    }
    false
}
