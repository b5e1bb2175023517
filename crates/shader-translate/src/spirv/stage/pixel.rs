//! The inputs and the entry point of a pixel shader.

use rspirv::spirv::{BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, GlslStd450Op, Op, StorageClass};

use super::super::{Emitter, Id};
use super::{Variable, host_tests, load_built_in, run, store_built_in, store_located};
use crate::ir::stage::{Input, Location, Output, StageOp};
use crate::ir::{self, Value};
use crate::passes::Layout;
use crate::stage::{ColorType, ExportFormat, Interpolation, PixelStage, Varying};
use crate::{Error, Result, Stage, Trial};

pub(super) fn input(e: &mut Emitter, input: Input) -> Result<Id> {
    let types = e.types;
    let float = match input {
        Input::Position(axis @ 0..2) if e.options.resolution.is_scaled() => guest_position(e, axis),
        Input::Subpixel(image, _) if image != e.options.resolution => return Ok(e.u32(image.middle())),
        Input::Subpixel(image, axis) => {
            let position = component(e, BuiltIn::FragCoord, 4, axis);
            let pixel = e.op(Op::ConvertFToU, types.u32, &[position]);
            return Ok(e.with_constant(Op::UMod, pixel, image.factor()));
        }
        Input::Position(axis) => component(e, BuiltIn::FragCoord, 4, axis),
        Input::PointCoord(axis) => component(e, BuiltIn::PointCoord, 2, axis),
        Input::SamplePosition(axis) => sample_position(e, axis),
        Input::Barycentric { at, axis, .. } => {
            let within = if at == Location::Sample { sample_position(e, axis) } else { e.f32(0.5) };
            in_pixel(e, axis, within)
        }
        Input::FrontFacing => return Ok(load_built_in(e, BuiltIn::FrontFacing, types.bool, false)),
        Input::Helper => return Ok(helper(e)),
        Input::SampleId => return Ok(sample_id(e)),
        Input::Layer => {
            e.capability(Capability::ShaderLayer);
            return Ok(load_built_in(e, BuiltIn::Layer, types.u32, true));
        }
        Input::Coverage => {
            let array = e.array(types.u32, 1);
            let masks = load_built_in(e, BuiltIn::SampleMask, array, true);
            return Ok(e.op(Op::CompositeExtract, types.u32, &[masks, 0]));
        }
        _ => return Err(Error::unsupported(format!("{input:?} in a pixel shader"))),
    };
    Ok(e.op(Op::Bitcast, types.u32, &[float]))
}

/// A coordinate in the guest's pixels.
fn guest_position(e: &mut Emitter, axis: u8) -> Id {
    let (float, factor) = (e.types.f32, e.options.resolution.factor() as f32);
    let factor = e.f32(factor);
    let host = component(e, BuiltIn::FragCoord, 4, axis);
    let position = e.op(Op::FDiv, float, &[host, factor]);
    // Such a program is given half a pixel less, which must not reach into the pixel before.
    if matches!(&e.config.stage, Stage::Pixel(stage) if stage.position_at_corner) {
        let (corner, half) = (e.glsl(GlslStd450Op::Floor, float, &[position]), e.f32(0.5));
        return e.op(Op::FAdd, float, &[corner, half]);
    }
    position
}

/// Hosts may run a quad that has no pixel. A loop that only active lanes can end would go on for ever there.
fn helper(e: &mut Emitter) -> Id {
    let bool = e.types.bool;
    let helper = load_built_in(e, BuiltIn::HelperInvocation, bool, false);
    if e.plan.layout != Layout::Alone && e.function.has_loops() {
        let live = e.op(Op::LogicalNot, bool, &[helper]);
        let any = e.any_among(live, 4);
        let none = e.op(Op::LogicalNot, bool, &[any]);
        e.return_if(none, |_| ());
    }
    helper
}

fn component(e: &mut Emitter, built_in: BuiltIn, count: u32, axis: u8) -> Id {
    let float = e.types.f32;
    let ty = e.vector(float, count);
    let vector = load_built_in(e, built_in, ty, false);
    e.op(Op::CompositeExtract, float, &[vector, axis.into()])
}

fn sample_position(e: &mut Emitter, axis: u8) -> Id {
    e.capability(Capability::SampleRateShading);
    component(e, BuiltIn::SamplePosition, 2, axis)
}

fn sample_id(e: &mut Emitter) -> Id {
    e.capability(Capability::SampleRateShading);
    load_built_in(e, BuiltIn::SampleId, e.types.u32, true)
}

/// A coordinate of the point that lies `within` the pixel, from its corner.
fn in_pixel(e: &mut Emitter, axis: u8, within: Id) -> Id {
    let (float, position) = (e.types.f32, component(e, BuiltIn::FragCoord, 4, axis));
    let corner = e.glsl(GlslStd450Op::Floor, float, &[position]);
    e.op(Op::FAdd, float, &[corner, within])
}

/// One component of a varying, at the point that `point` gives.
pub(super) fn interpolate(
    e: &mut Emitter,
    stage: &PixelStage,
    (varying, channel): (Varying, u8),
    point: &[Value],
) -> Result<Id> {
    let types = e.types;
    let part = if varying.interpolation == Interpolation::Flat { types.u32 } else { types.f32 };
    let (ty, variable) = (e.vector(part, 4), varying_variable(e, varying, part)?);
    let given = |axis: u8| match e.function.op(point[usize::from(axis)]) {
        ir::Op::Stage(StageOp::Input(Input::Barycentric { at, axis: given, .. })) if given == axis => Some(at),
        _ => None,
    };
    let at = if point.is_empty() { None } else { Some(given(0).filter(|&at| given(1) == Some(at))) };
    let function = |e: &mut Emitter, function, operands: &[Id]| {
        e.capability(Capability::InterpolationFunction);
        e.glsl(function, ty, operands)
    };
    let vector = match at {
        None => e.op(Op::Load, ty, &[variable]),
        // A host that shades each sample may interpolate plain inputs there.
        Some(Some(Location::Center)) if !stage.per_sample => e.op(Op::Load, ty, &[variable]),
        Some(Some(Location::Centroid)) => function(e, GlslStd450Op::InterpolateAtCentroid, &[variable]),
        Some(Some(Location::Sample)) => {
            let sample = sample_id(e);
            function(e, GlslStd450Op::InterpolateAtSample, &[variable, sample])
        }
        Some(_) => {
            let offsets = [0, 1].map(|axis| {
                let half = e.f32(0.5);
                let operands = [e.float(point[usize::from(axis)]), in_pixel(e, axis, half)];
                e.op(Op::FSub, types.f32, &operands)
            });
            let pair = e.vector(types.f32, 2);
            let offset = e.op(Op::CompositeConstruct, pair, &offsets);
            function(e, GlslStd450Op::InterpolateAtOffset, &[variable, offset])
        }
    };
    let value = e.op(Op::CompositeExtract, part, &[vector, channel.into()]);
    Ok(if part == types.u32 { value } else { e.op(Op::Bitcast, types.u32, &[value]) })
}

fn varying_variable(e: &mut Emitter, varying: Varying, part: Id) -> Result<Id> {
    let (program, mut location) = (e.program, Ok(0));
    let key = [
        Variable::Varying as u32,
        varying.parameter.into(),
        varying.interpolation as u32,
        varying.half.map_or(2, u32::from),
        varying.corner.map_or(3, u32::from),
    ];
    let variable = e.once(Op::Variable, &key, |module| {
        location = crate::stage::varyings(program.ir()).map(|mut all| all.insert(varying).unwrap_or(0));
        let ty = module.vector(part, 4);
        let variable = module.global(StorageClass::Input, ty);
        module.decorate(variable, Decoration::Location, &[location.clone().unwrap_or(0).into()]);
        match varying.interpolation {
            Interpolation::Flat => module.decorate(variable, Decoration::Flat, &[]),
            Interpolation::Linear => module.decorate(variable, Decoration::NoPerspective, &[]),
            Interpolation::Perspective => {}
        }
        variable
    });
    location.map(|_| variable)
}

pub(super) fn entry_point(e: &mut Emitter, stage: &PixelStage, body: Id) -> Result<()> {
    let (main, types) = (e.begin_function(), e.types);
    let colors = || (0..).zip(&stage.colors).filter(|(_, color)| color.format != ExportFormat::Zero);
    let mut all = vec![Output::Depth, Output::StencilReference, Output::SampleMask];
    all.extend(colors().flat_map(|(export, _)| (0..4).map(move |channel| Output::Color { export, channel })));
    let has = e.options.capabilities;
    if stage.tests_depth_bounds && !has.depth_bounds {
        host_tests::depth_bounds(e)?;
    }
    if stage.ordered {
        e.capability(Capability::FragmentShaderPixelInterlockEXT);
        e.extension("SPV_EXT_fragment_shader_interlock");
        e.execution_mode(ExecutionMode::PixelInterlockOrderedEXT, &[]);
        e.statement(Op::BeginInvocationInterlockEXT, &[]);
    }
    let values = run(e, body, &all);
    if stage.ordered {
        e.statement(Op::EndInvocationInterlockEXT, &[]);
    }
    let is_dry = e.options.trial == Trial::Dry;
    if is_dry {
        super::discard_if(e, None);
    }

    if stage.depth.depth {
        e.execution_mode(ExecutionMode::DepthReplacing, &[]);
        store_built_in(e, BuiltIn::FragDepth, (types.f32, types.f32), &values[0..1]);
    }
    if stage.depth.stencil && !has.stencil_export {
        host_tests::stencil_bit(e, values[1]);
    } else if stage.depth.stencil {
        e.capability(Capability::StencilExportEXT);
        e.extension("SPV_EXT_shader_stencil_export");
        e.execution_mode(ExecutionMode::StencilRefReplacingEXT, &[]);
        store_built_in(e, BuiltIn::FragStencilRefEXT, (types.i32, types.i32), &values[1..2]);
    }
    if stage.depth.sample_mask {
        let array = e.array(types.u32, 1);
        store_built_in(e, BuiltIn::SampleMask, (array, types.u32), &values[2..3]);
    }
    for ((export, color), bits) in colors().zip(values[3..].chunks(4)) {
        let part = match color.ty {
            ColorType::Float => types.f32,
            ColorType::Uint => types.u32,
            ColorType::Sint => types.i32,
        };
        let variable = store_located(e, color.target.into(), part, bits);
        if stage.dual_source {
            e.decorate(variable, Decoration::Index, &[export.into()]);
        }
    }
    e.end_function();
    e.set_entry_point(ExecutionModel::Fragment, main);
    e.execution_mode(ExecutionMode::OriginUpperLeft, &[]);
    if stage.early_tests && !is_dry {
        e.execution_mode(ExecutionMode::EarlyFragmentTests, &[]);
    }
    Ok(())
}
