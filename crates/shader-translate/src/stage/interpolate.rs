//! What VINTRP means.
//!
//! The hardware takes two steps, one for each barycentric coordinate, and hosts only interpolate
//! whole. So the first step keeps its coordinate, and the second does the work with both. A program
//! that reads [`corners`] takes the hardware's steps.

use rustc_hash::FxHashSet;

use super::{Attribute, Interpolation, PixelStage, SpriteComponent, Varying, corners, float, input};
use crate::config::Stage;
use crate::error::{Error, Result};
use crate::ir::stage::{Input, StageOp};
use crate::ir::{Alu, Builder, Float, FloatOp, Function, Op, Value};
use crate::isa::{Interp, InterpOp, Operand};
use crate::lower::Lowerer;

/// The bits of SPI_PS_INPUT_ENA for perspective and for linear coordinates.
const PERSPECTIVE_INPUTS: u16 = 0x0f;
const LINEAR_INPUTS: u16 = 0x70;

/// Lowers an interpolation instruction.
pub(crate) fn interpolate(cx: &mut Lowerer, interp: &Interp) -> Result<()> {
    let Stage::Pixel(stage) = &cx.config.stage else {
        return Err(Error::unsupported("interpolation outside a pixel shader"));
    };
    let attribute = stage.attribute(interp);
    let exact = if cx.reads_corners { step(cx, attribute, interp)? } else { None };
    let mut result = match interp.op {
        _ if let Some(result) = exact => result,
        InterpOp::P1 | InterpOp::P1llF16 | InterpOp::P1lvF16 => {
            let i = coordinate(cx, interp.src)?;
            cx.set_vgpr(interp.dst, i);
            return Ok(());
        }
        InterpOp::P2 | InterpOp::P2F16 => {
            let first_step = if interp.op == InterpOp::P2 { Operand::Vgpr(interp.dst) } else { interp.src2 };
            let point = [coordinate(cx, first_step)?, coordinate(cx, interp.src)?];
            read(cx, stage, attribute, interp, Some(point))
        }
        InterpOp::Mov(0 | 1) if matches!(attribute, Attribute::Sprite | Attribute::Generated) => {
            return Err(Error::unsupported("reading the slopes of a point's coordinates"));
        }
        InterpOp::Mov(0 | 1) => cx.u32(0),
        InterpOp::Mov(_) => read(cx, stage, attribute, interp, None),
    };
    if interp.modifiers.clamp {
        result = float(cx, FloatOp::Saturate, &[result]);
    }
    if interp.op == InterpOp::P2F16 {
        let (half, old) = (cx.convert(Float::F32, Float::F16, result), cx.vgpr(interp.dst));
        let high = cx.and_imm(old, 0xffff_0000);
        result = cx.or(high, half);
    }
    cx.set_vgpr(interp.dst, result);
    Ok(())
}

/// What the hardware works out from the corners' own parameters, if the attribute has any.
fn step(cx: &mut Lowerer, attribute: Attribute, interp: &Interp) -> Result<Option<Value>> {
    let term = |cx: &mut Lowerer, term| corners::term(cx, attribute, interp, term);
    let (slope, start) = match interp.op {
        InterpOp::Mov(which) => return Ok(term(cx, which.min(2))),
        InterpOp::P1 | InterpOp::P1llF16 => (0, term(cx, 2)),
        InterpOp::P1lvF16 => (0, Some(coordinate(cx, interp.src2).map(|pair| corners::half(cx, pair, interp))?)),
        InterpOp::P2 => (1, Some(cx.vgpr(interp.dst))),
        InterpOp::P2F16 => (1, Some(coordinate(cx, interp.src2)?)),
    };
    let weight = coordinate(cx, interp.src)?;
    Ok(term(cx, slope).zip(start).map(|(slope, start)| float(cx, FloatOp::Fma, &[slope, weight, start])))
}

fn coordinate(cx: &mut Lowerer, operand: Operand) -> Result<Value> {
    match operand {
        Operand::Vgpr(register) => Ok(cx.vgpr(register)),
        _ => Err(Error::unsupported("interpolating at coordinates that are not in vector registers")),
    }
}

/// An attribute at `point`, or at the provoking vertex.
fn read(
    b: &mut Builder,
    stage: &PixelStage,
    attribute: Attribute,
    interp: &Interp,
    point: Option<[Value; 2]>,
) -> Value {
    let channel = interp.channel;
    let half = (matches!(attribute, Attribute::Halves(_)) && point.is_some()).then_some(interp.high.into());
    let parameter = |b: &mut Builder, parameter, interpolation, args: &[Value]| {
        super::parameter(b, Varying { parameter, interpolation, half, corner: None }, channel, args)
    };
    match (attribute, point) {
        (Attribute::Constant(bits), _) => b.f32(f32::from(bits >> u8::from(channel < 3) & 1)),
        (Attribute::Smooth(number) | Attribute::Halves(number), Some(point)) => {
            let linear = stage.inputs_loaded & LINEAR_INPUTS != 0
                && (stage.inputs_loaded & PERSPECTIVE_INPUTS == 0 || comes_from_linear(b, point[1]));
            parameter(b, number, if linear { Interpolation::Linear } else { Interpolation::Perspective }, &point)
        }
        (
            Attribute::Smooth(number)
            | Attribute::Halves(number)
            | Attribute::Flat(number)
            | Attribute::Corners(number),
            _,
        ) => parameter(b, number, Interpolation::Flat, &[]),
        (Attribute::Generated, _) if channel < 2 => input(b, Input::Position(channel)),
        (Attribute::Generated, _) => super::points::coordinate(b, stage, channel & 1),
        (Attribute::Sprite, _) => match stage.sprite[usize::from(channel & 3)] {
            SpriteComponent::Zero => b.f32(0.0),
            SpriteComponent::One => b.f32(1.0),
            SpriteComponent::Right => super::points::coordinate(b, stage, 0),
            SpriteComponent::Down => super::points::coordinate(b, stage, 1),
            SpriteComponent::Up => {
                let (down, one) = (super::points::coordinate(b, stage, 1), b.f32(1.0));
                let negated = float(b, FloatOp::Neg, &[down]);
                float(b, FloatOp::Add, &[one, negated])
            }
        },
    }
}

/// Whether the nearest barycentric input that `coordinate` is made from is a linear one.
fn comes_from_linear(function: &Function, coordinate: Value) -> bool {
    const MOST_VALUES: usize = 256;
    let mut seen = FxHashSet::default();
    let mut pending = std::collections::VecDeque::from([coordinate]);
    while let Some(value) = pending.pop_front().filter(|_| seen.len() < MOST_VALUES) {
        let sources = match function.op(value) {
            Op::Stage(StageOp::Input(Input::Barycentric { linear, .. })) => return linear,
            // A register's write keeps its old value in the other lanes, and that says nothing.
            Op::Alu(Alu::Select) => &function.args(value)[1..2],
            Op::Alu(_) | Op::Lanes(_) | Op::Phi => function.args(value),
            _ => &[],
        };
        pending.extend(sources.iter().filter(|&&source| seen.insert(source)));
    }
    false
}
