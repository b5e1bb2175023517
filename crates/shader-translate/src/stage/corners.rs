//! Pixel programs that read each vertex's own parameters, or their slopes.
//!
//! Such a program gets true barycentric coordinates, and every parameter of all three corners. It then interpolates as
//! the hardware does. Its draws are staged, so that each host vertex can read its whole primitive.

use super::{Attribute, Interpolation, PixelStage, Varying, VertexOutputs, float, parameter};
use crate::cfg::Listing;
use crate::ir::{Builder, Float, FloatOp, Value};
use crate::isa::{Interp, InterpOp, Kind};

/// The parameter whose components are the weights of the three corners. No export of a guest's has its number.
pub(crate) const WEIGHTS: u8 = 65;

impl VertexOutputs {
    /// Whether a host vertex needs to know its primitive, and so cannot be shared or run the guest's program.
    pub fn need_primitives(&self) -> bool {
        let needs = |varying: &Varying| {
            varying.corner.is_some() || [WEIGHTS, super::edges::WEIGHTS].contains(&varying.parameter)
        };
        self.varyings.as_slice().iter().any(needs)
    }
}

/// Whether a program is one of these.
pub(crate) fn are_read(listing: &Listing, stage: &PixelStage) -> bool {
    listing.nodes.iter().any(|node| match &node.instruction.kind {
        Kind::Interp(interp) => match stage.attribute(interp) {
            Attribute::Corners(_) => true,
            Attribute::Smooth(_) | Attribute::Halves(_) => matches!(interp.op, InterpOp::Mov(0 | 1)),
            _ => false,
        },
        _ => false,
    })
}

/// The barycentric coordinates of `point`.
pub(super) fn coordinates(b: &mut Builder, point: [Value; 2], linear: bool) -> [Value; 2] {
    let interpolation = if linear { Interpolation::Linear } else { Interpolation::Perspective };
    [1, 2]
        .map(|corner| parameter(b, Varying { parameter: WEIGHTS, interpolation, ..Varying::default() }, corner, &point))
}

/// P10, P20 or P0, as [`InterpOp::Mov`] numbers them, of an attribute that has a value at each corner.
pub(super) fn term(b: &mut Builder, attribute: Attribute, interp: &Interp, term: u8) -> Option<Value> {
    let (Attribute::Smooth(number) | Attribute::Halves(number) | Attribute::Corners(number)) = attribute else {
        return None;
    };
    let is_half = matches!(interp.op, InterpOp::P1llF16 | InterpOp::P1lvF16 | InterpOp::P2F16);
    let at = |b: &mut Builder, corner| {
        let varying = Varying { parameter: number, corner: Some(corner), ..Varying::default() };
        let bits = parameter(b, varying, interp.channel, &[]);
        if is_half { half(b, bits, interp) } else { bits }
    };
    let own = at(b, (term + 1) % 3);
    if term == 2 || matches!(attribute, Attribute::Corners(_)) {
        return Some(own);
    }
    let first = at(b, 0);
    let minus_first = float(b, FloatOp::Neg, &[first]);
    Some(float(b, FloatOp::Add, &[own, minus_first]))
}

/// The half of `bits` that an instruction names, as a single.
pub(super) fn half(b: &mut Builder, bits: Value, interp: &Interp) -> Value {
    let half = b.field(bits, 16 * u32::from(interp.high), 16);
    b.convert(Float::F16, Float::F32, half)
}
