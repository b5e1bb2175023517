//! Points that are drawn as two triangles, since they are not square or may be wider than a host's.

use super::config::{Interpolation, PixelStage, Varying};
use crate::ir::stage::{Input, StageOp};
use crate::ir::{Builder, Op, Type, Value};

/// The parameter that carries the place within a point. No export of a guest's has its number.
pub(crate) const PLACE: u8 = 66;

/// Whether the host's vertex is at the right of its point, and whether at the bottom. Both triangles run clockwise.
pub(super) fn corner(b: &mut Builder) -> [Value; 2] {
    let (vertex, six) = (b.emit(Op::Stage(StageOp::Input(Input::VertexId)), Type::B32, &[]), b.u32(6));
    let point = b.udiv(vertex, six);
    let first = b.mul(point, six);
    let place = b.sub(vertex, first);
    [0b011010, 0b110100].map(|table| {
        let table = b.u32(table);
        let shifted = b.shr(table, place);
        let bit = b.and_imm(shifted, 1);
        b.nonzero(bit)
    })
}

/// A component of the pixel's place within its point, from the top left.
pub(super) fn coordinate(b: &mut Builder, stage: &PixelStage, axis: u8) -> Value {
    let varying = Varying { parameter: PLACE, interpolation: Interpolation::Linear, ..Varying::default() };
    let op = match stage.points_as_quads {
        true => StageOp::Interpolate { varying, channel: axis },
        false => StageOp::Input(Input::PointCoord(axis)),
    };
    b.emit(Op::Stage(op), Type::B32, &[])
}
