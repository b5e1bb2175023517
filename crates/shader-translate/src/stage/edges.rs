//! Edges that are left out when triangles are drawn as lines or points. Hosts draw all three.
//!
//! Each corner gives the pixels a weight that is 0 at the other two, and at itself 1, or -1 if the edge that it
//! begins is hidden. Along an edge the opposite corner's weight is exactly 0, and the sign of its first corner's tells.

use super::{Interpolation, Varying, VertexOutputs, export_vertex};
use crate::ir::stage::StageOp;
use crate::ir::{Builder, Op, Type, Value};
use crate::isa::ExportTarget;
use crate::lower::Lowerer;

/// The parameter that carries the weights. No export of a guest's has its number.
pub(crate) const WEIGHTS: u8 = 64;
const SIGN: u32 = 1 << 31;

impl VertexOutputs {
    /// Whether the pixel program leaves edges out, and so needs to be told of them.
    pub fn hides_edges(&self) -> bool {
        self.varyings.as_slice().iter().any(|varying| varying.parameter == WEIGHTS)
    }
}

/// Hands on the weights of a triangle's `corner` as `parameter`. Bit 31 of `hidden` says that the edge which it begins is.
pub(crate) fn export_weights(cx: &mut Lowerer, outputs: &VertexOutputs, parameter: u8, corner: Value, hidden: Value) {
    let (sign, one, zero, all) = (cx.and_imm(hidden, SIGN), cx.f32(1.0), cx.u32(0), cx.bool(true));
    let own = cx.or(sign, one);
    let weights = [0, 1, 2, 3].map(|n| {
        let is_own = cx.eq_imm(corner, n);
        Some(cx.select(is_own, own, zero))
    });
    export_vertex(cx, outputs, ExportTarget::Parameter(parameter), weights, all);
}

/// Discards the pixel if it lies on a hidden edge, and says whether it does.
pub(super) fn discard_hidden(b: &mut Builder) -> Value {
    let varying = Varying { parameter: WEIGHTS, interpolation: Interpolation::Perspective, ..Varying::default() };
    let weights = [0, 1, 2].map(|channel| super::parameter(b, varying, channel, &[]));
    let hidden = (0..3).fold(b.bool(false), |hidden, edge| {
        let (opposite, minus_zero) = (b.and_imm(weights[(edge + 2) % 3], !SIGN), b.u32(SIGN));
        let (is_along, is_negative) = (b.eq_imm(opposite, 0), b.ult(minus_zero, weights[edge]));
        let is_this = b.and(is_along, is_negative);
        b.or(hidden, is_this)
    });
    b.emit(Op::Stage(StageOp::Discard), Type::Void, &[hidden]);
    hidden
}
