//! What a pixel wave starts with.

use smallvec::{SmallVec, smallvec};

use super::{PixelStage, corners, edges, float, float_imm, input, load_user_data};
use crate::Result;
use crate::ir::stage::{Input, Location};
use crate::ir::{self, Alu, Builder, Float, FloatOp, Value};
use crate::isa::{Sgpr, Vgpr};
use crate::lower::Lowerer;

pub(super) fn prologue(cx: &mut Lowerer, stage: &PixelStage) -> Result<()> {
    load_user_data(cx, 0, stage.user_sgprs);
    // The primitive mask comes first. It is zero: one primitive, and no promise that centroids are centres.
    let scratch = cx.input(ir::Input::ScratchOffset);
    cx.set_sgpr(Sgpr(stage.user_sgprs + 1 + stage.collision_sgprs), scratch);
    // The host has done the waiting, so no wave overlaps another.
    for n in 1..=stage.collision_sgprs {
        let none = cx.u32(0);
        cx.set_sgpr(Sgpr(stage.user_sgprs + n), none);
    }

    let mut register = Vgpr(0);
    for bit in (0..16).filter(|bit| stage.inputs_placed >> bit & 1 != 0) {
        for value in values(cx, stage, bit) {
            if stage.inputs_loaded >> bit & 1 != 0 {
                cx.set_vgpr(register, value);
            }
            register = register.offset(1);
        }
    }
    if let Some(adjustment) = stage.depth_adjustment.filter(|adjustment| !adjustment.exported) {
        let (depth, all) = (input(cx, Input::Position(2)), cx.bool(true));
        let depth = adjustment.apply(cx, depth);
        super::output(cx, ir::stage::Output::Depth, all, depth);
    }
    let mut helper = input(cx, Input::Helper);
    if stage.hides_edges {
        let hidden = edges::discard_hidden(cx);
        helper = cx.or(helper, hidden);
    }
    let live = cx.not(helper);
    cx.set_exec(live);
    Ok(())
}

/// The registers that one bit of SPI_PS_INPUT_ENA stands for.
fn values(cx: &mut Lowerer, stage: &PixelStage, bit: u8) -> SmallVec<[Value; 3]> {
    let (reads_corners, b) = (cx.reads_corners, &mut **cx);
    let point = |b: &mut Builder, at, linear| {
        let point = [0, 1].map(|axis| input(b, Input::Barycentric { at, linear, axis }));
        if reads_corners { corners::coordinates(b, point, linear) } else { point }
    };
    match bit {
        0..=2 | 4..=6 => {
            let sample = if stage.per_sample { Location::Sample } else { Location::Center };
            let at = [sample, Location::Center, Location::Centroid][usize::from(bit & 3)];
            point(b, at, bit >= 4).into_iter().collect()
        }
        // The pull model: i/w, j/w and 1/w.
        3 => {
            let inverse_w = input(b, Input::Position(3));
            let [i, j] = point(b, Location::Center, false).map(|value| float(b, FloatOp::Mul, &[value, inverse_w]));
            smallvec![i, j, inverse_w]
        }
        // The host stipples lines itself.
        7 => smallvec![b.u32(0)],
        8 | 9 => smallvec![position(b, stage, bit - 8)],
        10 => smallvec![input(b, Input::Position(2))],
        11 => {
            let inverse_w = input(b, Input::Position(3));
            smallvec![float(b, FloatOp::Rcp, &[inverse_w])]
        }
        12 => {
            let words = if stage.front_face_as_mask { [u32::MAX, 0] } else { [1f32.to_bits(), (-1f32).to_bits()] };
            let ([front, back], faces_front) = (words.map(|word| b.u32(word)), input(b, Input::FrontFacing));
            smallvec![b.select(faces_front, front, back)]
        }
        13 => {
            let sample = if stage.per_sample { input(b, Input::SampleId) } else { b.u32(0) };
            let layer = input(b, Input::Layer);
            let (sample, layer) = (b.shl_imm(sample, 8), b.shl_imm(layer, 16));
            smallvec![b.or(sample, layer)]
        }
        14 => smallvec![match stage.whole_coverage {
            Some(samples) => b.u32(samples.into()),
            None => input(b, Input::Coverage),
        }],
        _ => {
            let [x, y] = [0, 1].map(|axis| {
                let place = input(b, Input::Position(axis));
                b.alu(Alu::ToInt { signed: false, from: Float::F32 }, &[place])
            });
            let y = b.shl_imm(y, 16);
            smallvec![b.or(x, y)]
        }
    }
}

fn position(b: &mut Builder, stage: &PixelStage, axis: u8) -> Value {
    let mut place = input(b, Input::Position(axis));
    if stage.per_sample {
        let corner = float(b, FloatOp::Floor, &[place]);
        let within = if stage.position_at_sample { input(b, Input::SamplePosition(axis)) } else { b.f32(0.5) };
        place = float(b, FloatOp::Add, &[corner, within]);
    }
    if stage.position_at_corner { float_imm(b, FloatOp::Add, place, -0.5) } else { place }
}
