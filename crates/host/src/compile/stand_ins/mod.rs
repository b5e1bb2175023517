//! Fixed-function work that some hosts lack, done at the end of a translated shader instead.
//!
//! A shader with a stand-in has the same arguments as one without, so recording need not know which it has.

mod clipping;
mod epilogue;
mod logic;

use operations::Cause;
use shader_translate::{Config, Stage};

use super::key::DrawKey;
use crate::vk::{Capability, Device};
use epilogue::Epilogue;
pub(super) use logic::LogicOp;

/// What a pipeline's state leaves to one of its shaders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum StandIn {
    /// The vertex shader clips to the near and far planes, so that the device is free to clamp.
    DepthPlanes { from_minus_one: bool },
    /// The pixel shader reads its targets, and does the operation.
    LogicOp(LogicOp),
}

/// `key`, with the state that the device lacks moved into its shaders.
pub(super) fn for_draw(device: &Device, key: &DrawKey) -> Result<DrawKey, Cause> {
    let mut key = key.clone();
    let fixed = &mut key.state.fixed;
    // What is clipped lies within the viewport's range already, unless the pixel shader gives another depth.
    let writes_depth = matches!(
        key.pixel.as_ref().map(|pixel| &pixel.program.config().stage),
        Some(Stage::Pixel(stage)) if stage.depth.depth
    );
    if fixed.depth_clip && fixed.depth_clamp && writes_depth && !device.has(Capability::SeparateDepthClip) {
        key.vertex.stand_in = Some(StandIn::DepthPlanes { from_minus_one: fixed.depth_from_minus_one });
        fixed.depth_clip = false;
    }
    if !device.has(Capability::LogicOps)
        && let (Some(table), Some(pixel)) = (fixed.logic_op.take(), &mut key.pixel)
    {
        device.require(Capability::TargetReads)?;
        pixel.stand_in = Some(StandIn::LogicOp(LogicOp::new(table, &key.state)?));
    }
    Ok(key)
}

/// `spirv`, with `stand_in` and with whatever the device lacks for any state.
pub(super) fn apply(
    device: &Device,
    config: &Config,
    stand_in: Option<StandIn>,
    spirv: Vec<u32>,
) -> Result<Vec<u32>, Cause> {
    let cannot_cull = !device.has(Capability::CullDistances) && clipping::has_cull_distances(&spirv);
    if config.workgroup().is_some() || (stand_in.is_none() && !cannot_cull) {
        return Ok(spirv);
    }
    let mut epilogue = Epilogue::new(&spirv)?;
    let planes = match stand_in {
        Some(StandIn::LogicOp(operation)) => return operation.write(epilogue),
        Some(StandIn::DepthPlanes { from_minus_one }) => Some(from_minus_one),
        None => None,
    };
    let distances = clipping::write(&mut epilogue, cannot_cull, planes).map_err(epilogue::broken)?;
    match device.limits().max_clip_distances {
        most if distances > most => {
            Err(Cause::limit("the number of clip and cull distances on this host", most.into()))
        }
        _ => epilogue.finish(),
    }
}
