//! What a draw needs to know of its programs.

use super::vertex::PRIMITIVE;
use super::{Expansion, Launch, MAX_VARYINGS, Varyings, VertexStage};
use crate::error::{Error, Result};
use crate::ir::stage::{Input, StageOp};
use crate::ir::{Effect, Function, Lanes, Memory, Op, Space};
use crate::passes::hazards;

/// The parameters that a pixel program reads, in the order of their host locations.
///
/// `function` is the program before specialisation, so that all its variants agree.
pub fn varyings(function: &Function) -> Result<Varyings> {
    let mut read: Vec<_> = (function.values())
        .filter_map(|value| match function.op(value) {
            Op::Stage(StageOp::Interpolate { varying, .. }) => Some(varying),
            _ => None,
        })
        .collect();
    // With one order, pixel programs that read the same share their vertex shader.
    read.sort_by_key(|varying| (varying.parameter, varying.interpolation as u8, varying.half, varying.corner));
    let mut varyings = Varyings::default();
    for varying in read {
        varyings.insert(varying).ok_or(Error::Limit { what: "interpolated inputs", limit: MAX_VARYINGS as u32 })?;
    }
    Ok(varyings)
}

/// Whether a specialised vertex program does for each vertex alone what it does in a full wave.
///
/// Its lanes must exchange nothing, even through memory, and a primitive shader must hand on the vertices and the
/// primitive that it was given. If a vertex is several of the host's, it must not store either.
pub fn runs_per_vertex(function: &Function, stage: &VertexStage) -> bool {
    const ONE_OF_EACH: u64 = 1 << 12 | 1;
    const NULL_PRIMITIVE: u64 = 1 << 31;
    let corners = match stage.launch {
        Launch::Ngg { corners, .. } => corners,
        _ => 0,
    };
    let compared = (0..corners).fold(NULL_PRIMITIVE, |bits, corner| bits | 0x1ff << (10 * corner));
    let is_repeated = stage.expansion != Expansion::None;
    let mut exports_primitive = false;
    let independent = function.values().all(|value| {
        let constant = |arg: usize| function.constant(function.args(value)[arg]);
        match function.op(value) {
            Op::Store(Memory { space, .. }) | Op::Atomic(space, _) if is_repeated && space != Space::Scratch => false,
            op @ (Op::Image(_) | Op::Access(_)) if is_repeated => op.effect() != Effect::Writes,
            Op::Load(Memory { space, .. }) | Op::Store(Memory { space, .. }) | Op::Atomic(space, _) => {
                space != Space::Lds
            }
            Op::Lanes(Lanes::Read | Lanes::Shuffle | Lanes::QuadSwizzle(_)) => false,
            Op::Stage(StageOp::Input(Input::PrimitiveId)) => false,
            Op::Stage(StageOp::Allocate) => constant(0) == Some(ONE_OF_EACH),
            Op::Stage(StageOp::Primitive) => {
                exports_primitive = true;
                constant(0) == Some(1) && constant(1).is_some_and(|word| (word ^ u64::from(PRIMITIVE)) & compared == 0)
            }
            _ => true,
        }
    });
    independent && exports_primitive == (corners > 0) && !hazards::in_one_wave(function).in_device_memory
}
