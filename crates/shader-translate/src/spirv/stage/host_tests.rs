//! The tests that a pixel shader makes for a device that lacks them.

use std::mem::offset_of;

use rspirv::spirv::{Op, StorageClass};

use super::super::{Emitter, Id};
use super::{discard_if, pixel};
use crate::ir::stage::Input;
use crate::stage::HostTests;

/// The dword at `offset` bytes into the push constants, which start with a [`HostTests`].
fn word(e: &mut Emitter, offset: usize) -> Id {
    e.push_constant(offset as u32 / 4)
}

/// Discards the pixel unless the depth that its target held before the draw is within the bounds.
pub(super) fn depth_bounds(e: &mut Emitter) -> crate::Result<()> {
    const ALIGNED: u32 = 2;
    let types = e.types;
    let mut place = [0; 2];
    for (axis, place) in (0..).zip(&mut place) {
        let bits = pixel::input(e, Input::Position(axis))?;
        let coordinate = e.op(Op::Bitcast, types.f32, &[bits]);
        *place = e.op(Op::ConvertFToU, types.u32, &[coordinate]);
    }
    let [low, high, row, last, bytes, least, greatest] = [
        offset_of!(HostTests, depth_address),
        offset_of!(HostTests, depth_address) + 4,
        offset_of!(HostTests, row_texels),
        offset_of!(HostTests, last_texel),
        offset_of!(HostTests, texel_bytes),
        offset_of!(HostTests, bounds),
        offset_of!(HostTests, bounds) + 4,
    ]
    .map(|offset| word(e, offset));
    let row_start = e.op(Op::IMul, types.u32, &[place[1], row]);
    let texel = e.op(Op::IAdd, types.u32, &[row_start, place[0]]);
    // A helper may lie past the target's edge.
    let texel = e.glsl(rspirv::spirv::GlslStd450Op::UMin, types.u32, &[texel, last]);
    let offset = e.op(Op::IMul, types.u32, &[texel, bytes]);

    let pair = e.vector(types.u32, 2);
    let halves = e.op(Op::CompositeConstruct, pair, &[low, high]);
    let (start, dword) = (e.op(Op::Bitcast, types.u64, &[halves]), e.with_constant(Op::BitwiseAnd, offset, !3));
    let dword = e.op(Op::UConvert, types.u64, &[dword]);
    let (address, pointer) =
        (e.op(Op::IAdd, types.u64, &[start, dword]), e.pointer(StorageClass::PhysicalStorageBuffer, types.u32));
    let address = e.op(Op::ConvertUToPtr, pointer, &[address]);
    let bits = e.op(Op::Load, types.u32, &[address, ALIGNED, 4]);

    let half = e.with_constant(Op::BitwiseAnd, offset, 2);
    let (shift, width, greatest_fraction) = (e.with_constant(Op::IMul, half, 8), e.u32(16), e.f32(65535.0));
    let fraction = e.op(Op::BitFieldUExtract, types.u32, &[bits, shift, width]);
    let fraction = e.op(Op::ConvertUToF, types.f32, &[fraction]);
    let (fraction, is_float) =
        (e.op(Op::FDiv, types.f32, &[fraction, greatest_fraction]), e.with_constant(Op::IEqual, bytes, 4));
    let [float, least, greatest] = [bits, least, greatest].map(|bits| e.op(Op::Bitcast, types.f32, &[bits]));
    let depth = e.op(Op::Select, types.f32, &[is_float, float, fraction]);
    let outside = [[depth, least], [greatest, depth]].map(|pair| e.op(Op::FOrdLessThan, types.bool, &pair));
    let outside = e.op(Op::LogicalOr, types.bool, &outside);
    discard_if(e, Some(outside));
    Ok(())
}

/// Discards the pixel unless its stencil `reference` has the bit that is being stored.
pub(super) fn stencil_bit(e: &mut Emitter, reference: Id) {
    let (types, bit) = (e.types, word(e, offset_of!(HostTests, stencil_bit)));
    let held = e.op(Op::BitwiseAnd, types.u32, &[reference, bit]);
    let lacks = e.op(Op::INotEqual, types.bool, &[held, bit]);
    discard_if(e, Some(lacks));
}
