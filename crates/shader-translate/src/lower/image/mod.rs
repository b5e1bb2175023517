//! What image instructions mean.
//!
//! [`lower`] only moves registers into and out of one operation. [`expand`] gives that its meaning
//! once the kinds of its descriptors are known.

mod address;
mod choose;
mod cube;
mod expand;
mod gather;
mod sample;
mod shared_exponent;
mod texel;

pub(crate) use expand::expand;
use smallvec::SmallVec;

use super::{Lowerer, memory};
use crate::config::Stage;
use crate::error::Result;
use crate::ir::access::DescriptorUse;
use crate::ir::image::{Derivatives, GuestAccess, ImageOp};
use crate::ir::{Op, Type, Value};
use crate::isa::{self, Image, LodMode};
use crate::trace::SlotKind;

/// The operands of [`ImageOp::Guest`] before its data.
const FIXED_OPERANDS: usize = 3;

/// How many components an instruction takes or gives.
fn components(image: &Image) -> u8 {
    match image.op {
        isa::ImageOp::Gather(_) | isa::ImageOp::GatherHorizontal | isa::ImageOp::MsaaLoad => 4,
        _ => (image.dmask.count_ones() as u8).max(1),
    }
}

fn atomic_operands(op: isa::Atomic) -> u8 {
    if matches!(op, isa::Atomic::CompareSwap | isa::Atomic::FCompareSwap) { 2 } else { 1 }
}

pub(crate) fn lower(cx: &mut Lowerer, image: &Image) -> Result<()> {
    use isa::ImageOp::*;
    let count = components(image);
    let (data, results) = match image.op {
        IntersectRay { .. } => return memory::intersect_ray(cx, image),
        Store { .. } => (count, 0),
        Atomic(op) => {
            // Twice as many components as the operation has operands make it 64 bits wide.
            let dwords = if count > atomic_operands(op) { 2 } else { 1 };
            (dwords * atomic_operands(op), dwords * u8::from(image.cache.glc))
        }
        _ => (0, count),
    };
    let access = GuestAccess {
        op: image.op,
        dim: image.dim,
        dmask: image.dmask,
        data,
        layered: image.da,
        unnormalised: image.unorm,
        a16: image.a16,
        d16: image.d16,
        status: false,
        derivatives: match cx.config.stage {
            Stage::Pixel(_) => Derivatives::Host,
            Stage::Compute(_) => Derivatives::Lanes,
            _ => Derivatives::None,
        },
    };
    let operands = operands(cx, image, access);
    let dwords = cx.emit(Op::Image(ImageOp::Guest(access)), Type::Words(4), &operands);
    let results = if image.d16 { results.div_ceil(2) } else { results };
    for index in 0..results {
        let dword = cx.extract(dwords, index);
        cx.set_vgpr(image.data.offset(index), dword);
    }
    if (image.tfe || image.lwe) && !access.writes() {
        let status =
            cx.emit(Op::Image(ImageOp::Guest(GuestAccess { status: true, ..access })), Type::Words(4), &operands);
        let status = cx.extract(status, 0);
        cx.set_vgpr(image.data.offset(results), status);
    }
    Ok(())
}

fn operands(cx: &mut Lowerer, image: &Image, access: GuestAccess) -> SmallVec<[Value; 20]> {
    // Only a descriptor that may be written is bound as raw bits.
    let raw = matches!(image.op, isa::ImageOp::Load { packing, .. } if packing != isa::Packing::Converted);
    let dwords = if image.r128 { 4 } else { 8 };
    let compares = address::sampling(image.op).is_some_and(|sampling| sampling.compare);
    let usage = DescriptorUse {
        kind: SlotKind::Image,
        written: access.writes() || raw,
        compares,
        asks_status: image.tfe || image.lwe,
        loads: matches!(image.op, isa::ImageOp::Load { .. }),
    };
    let texture = memory::descriptor(cx, image.resource, dwords, usage);
    let sampler = if image.op.has_sampler() {
        memory::descriptor(
            cx,
            image.sampler,
            4,
            DescriptorUse { kind: SlotKind::Sampler, written: false, compares, asks_status: false, loads: false },
        )
    } else {
        texture
    };
    let mut operands = SmallVec::from_slice(&[cx.exec(), texture, sampler]);
    operands.extend((0..access.data).map(|index| cx.vgpr(image.data.offset(index))));
    // Derivatives read the coordinates of a quad's other lanes, active or not.
    let coordinates = match image.op {
        isa::ImageOp::Sample(sampling) if matches!(sampling.lod, LodMode::Implicit | LodMode::Bias) => {
            Some(address::leading_dwords(sampling))
        }
        op => (op == isa::ImageOp::GetLod).then_some(0),
    };
    for index in 0..address::most_dwords(access) {
        let register = image.addresses.get(index);
        let whole_quads = coordinates.is_some_and(|first| usize::from(index) >= first);
        operands.push(if whole_quads { cx.vgpr_all_lanes(register) } else { cx.vgpr(register) });
    }
    operands
}
