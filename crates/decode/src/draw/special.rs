//! Draws that move their targets' own contents, and whose programs do not matter.

use std::sync::Arc;

use crate::decoder::Decoder;
use crate::draw::assembly::{ColorMode, forced_planes};
use crate::draw::scissors;
use crate::draw::targets::{self, Bound};
use crate::image::target::written_elsewhere;
use operations::draw::{DepthCopy, TargetWork, Targets};
use operations::{Cause, Operation};
use pm4::registers::*;

/// Prepares a draw in one of the colour block's special modes, or one that copies depth to colour.
pub(super) fn prepare(cx: &mut Decoder<'_>, bound: &mut Bound, mode: ColorMode) -> Result<(), Cause> {
    use DB_RENDER_CONTROL::*;
    let area = scissors::scissor(cx.registers, 0);
    let work = match mode {
        ColorMode::Resolve => TargetWork::Resolve { targets: bound.colors_alone(cx, 0..2)?, area },
        ColorMode::Expand => {
            let mask = cx.registers.get(CB_TARGET_MASK) & cx.registers.get(CB_SHADER_MASK) | 1;
            TargetWork::Expand { targets: bound.colors_alone(cx, (0..8).filter(|slot| mask >> (4 * slot) & 0xf != 0))? }
        }
        _ => {
            let mut set = Targets { depth: bound.depth(cx)?.cloned(), ..Targets::default() };
            set.colors[0] = bound.color(cx, 0)?.cloned();
            let copy = DepthCopy {
                area,
                planes: [DEPTH_COPY, STENCIL_COPY].map(|field| cx.registers.is_set(field)),
                sample: Some(cx.registers.field(COPY_SAMPLE) as u8),
                written: cx.registers.get(PA_SC_AA_MASK_X0Y0_X1Y0) as u16,
            };
            TargetWork::CopyDepth { targets: targets::add(cx, set), copy }
        }
    };
    cx.push(Operation::Targets(work));
    Ok(())
}

/// Copies the forced planes that are written to another place than they are read from, and says whether there are any.
pub(super) fn move_depth(cx: &mut Decoder<'_>, bound: &mut Bound) -> Result<bool, Cause> {
    let Some(from) = bound.depth(cx)?.cloned() else { return Ok(false) };
    let (forced, mut any) = (forced_planes(cx.registers), false);
    for (plane, to) in written_elsewhere(&from, cx.registers, cx.guest).into_iter().enumerate() {
        let Some(to) = to.filter(|_| forced[plane]) else { continue };
        let mut set = Targets { depth: Some(from.clone()), ..Targets::default() };
        set.colors[0] = Some(Arc::new(to));
        let area = scissors::scissor(cx.registers, 0);
        let copy = DepthCopy { area, planes: [plane == 0, plane == 1], sample: None, written: u16::MAX };
        let targets = targets::add(cx, set);
        cx.push(Operation::Targets(TargetWork::CopyDepth { targets, copy }));
        any = true;
    }
    Ok(any)
}
