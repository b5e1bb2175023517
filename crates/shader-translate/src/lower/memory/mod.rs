//! What memory instructions mean.
//!
//! Lowering gives [`AccessOp`]s, whose descriptors and pointers are still values of the program.
//! Once the trace has said where each one leads, [`buffer`](mod@buffer) and [`plain`] expand it
//! into loads, stores and atomics.

pub(crate) mod atomic;
mod bits;
pub(crate) mod buffer;
mod bvh;
mod ds;
pub(crate) mod format;
pub(crate) mod resource;
mod scalar;
mod sync;
mod vector;

pub(crate) use bits::Bits;
pub(crate) use bvh::intersect_ray;
pub(crate) use ds::ds;
pub(crate) use scalar::{clock, smem};
pub(crate) use vector::{buffer, flat};

use smallvec::SmallVec;

use super::Lowerer;
use crate::ir::access::{AccessOp, Action, DescriptorUse, Transfer};
use crate::ir::image::ImageOp;
use crate::ir::{Alu, Builder, Function, Memory, Op, Space, Type, Value};
use crate::isa::{Isa, Sgpr};
use crate::trace::SlotKind;

type Values = SmallVec<[Value; 4]>;

/// The handle of the T# or S# in `dwords` registers from `first` on: see [`AccessOp::Descriptor`].
pub(crate) fn descriptor(cx: &mut Lowerer, first: Sgpr, dwords: u8, usage: DescriptorUse) -> Value {
    let mut words: SmallVec<[Value; 8]> = (0..dwords).map(|n| cx.sgpr(first.offset(n))).collect();
    if usage.kind == SlotKind::Sampler && cx.isa() == Isa::Ps5 {
        words[3] = without_quad_mask(cx, words[3]);
    }
    cx.emit(Op::Access(AccessOp::Descriptor(usage)), Type::B64, &words)
}

/// The last word of an S#, before a mask of quads was put into bits that no known field has. PS5 titles do that for
/// the sample opcodes from 0xA0 on, and no trace could follow it.
fn without_quad_mask(function: &Function, word: Value) -> Value {
    const QUADS: u64 = 0xffff << 12;
    match function.operands_of(word, Alu::Or) {
        Some([own, quads]) | Some([quads, own]) if function.possible_bits(quads) & !QUADS == 0 => own,
        _ => word,
    }
}

/// An unformatted access at a known place. A store gives its mask, for want of a result.
pub(crate) fn plain(b: &mut Builder, transfer: Transfer, place: MaskedAddress, data: &[Value]) -> Value {
    let memory =
        |width| Memory { space: place.space, width, coherent: transfer.coherent, unaligned: transfer.unaligned };
    match transfer.action {
        Action::Load(width) => b.load(memory(width), place.address, place.mask),
        Action::Store(width) => {
            b.store(memory(width), place.address, place.mask, data);
            place.mask
        }
        Action::Atomic { op, .. } => atomic::emit(b, place, op, [data[0], data[1]]),
        Action::LoadFormat(_) | Action::StoreFormat(_) => unreachable!("only buffers have formats"),
    }
}

/// Where an access goes, and for which lanes.
#[derive(Clone, Copy)]
pub(crate) struct MaskedAddress {
    pub space: Space,
    pub address: Value,
    pub mask: Value,
}

/// Dwords as one result.
pub(crate) fn bundle(b: &mut Builder, dwords: &[Value]) -> Value {
    match *dwords {
        [only] => only,
        _ => b.emit(Op::Image(ImageOp::Bundle), Type::Words(dwords.len() as u8), dwords),
    }
}

/// Emits an access whose operands are `mask`, `address` and `data`.
fn access(b: &mut Builder, op: AccessOp, mask: Value, address: &[Value], data: &[Value]) -> Value {
    let operands: SmallVec<[Value; 12]> = [mask].iter().chain(address).chain(data).copied().collect();
    b.emit(Op::Access(op), op.transfer().map_or(Type::Void, |transfer| transfer.action.result()), &operands)
}

/// The dwords of a result of any type.
fn dwords(b: &mut Builder, result: Value, count: u8) -> Values {
    match b.ty(result) {
        Type::B64 => Values::from_slice(&[b.lo(result), b.hi(result)]),
        _ => (0..count).map(|n| b.extract(result, n)).collect(),
    }
}

/// The four words of the V# that starts at `first`.
fn resource_words(cx: &mut Lowerer, first: Sgpr) -> [Value; 4] {
    [0, 1, 2, 3].map(|n| cx.sgpr(first.offset(n)))
}
