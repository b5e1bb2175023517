//! The state that hosts set between draws: culling, depth and stencil.

use crate::draw::assembly::Assembly;
use crate::draw::fixed;
use crate::draw::targets::Usage;
use crate::register_file::RegisterFile;
use operations::Cause;
use operations::draw::{Comparison, DepthBias, DynamicState, Fill, Shape, StencilFace, StencilOp};
use operations::draw::{Counts, DrawStatistics};
use pm4::registers::*;

pub(super) fn decode(registers: &RegisterFile, assembly: &Assembly, usage: &Usage) -> Result<DynamicState, Cause> {
    use DB_DEPTH_CONTROL::*;
    use PA_SU_SC_MODE_CNTL::{CULL_BACK, CULL_FRONT, FACE};
    let has_faces = assembly.shape == Shape::Triangle;
    let clears_depth = registers.is_set(DB_RENDER_CONTROL::DEPTH_CLEAR_ENABLE);
    let depth_test = match usage.depth {
        true if clears_depth => Some(Comparison::ALWAYS),
        true if registers.is_set(Z_ENABLE) => Some(Comparison(registers.field(ZFUNC) as u8)),
        _ => None,
    };
    let bounds = [DB_DEPTH_BOUNDS_MIN, DB_DEPTH_BOUNDS_MAX].map(|bound| registers.float(bound));
    let reader = usage.colors().find(|&(slot, _)| fixed::reads_constant_color(registers, slot));
    let constant_order = reader.map_or([0, 1, 2, 3], |(_, color)| color.components);
    Ok(DynamicState {
        cull_front: has_faces && registers.is_set(CULL_FRONT),
        cull_back: has_faces && registers.is_set(CULL_BACK),
        front_is_clockwise: registers.is_set(FACE),
        line_width: registers.field(PA_SU_LINE_CNTL::WIDTH) as f32 / 8.0,
        depth_test,
        depth_write: usage.writes_depth,
        depth_bounds: usage.depth_bounds.then_some(bounds),
        depth_bias: if clears_depth { None } else { depth_bias(registers, assembly) },
        stencil: usage.stencil.then(|| stencil(registers, usage)).transpose()?,
        blend_constant: constant_order.map(|component| registers.float(CB_BLEND_RED.at(component.into()))),
        counts: Counts {
            samples: registers.is_set(DB_COUNT_CONTROL::ZPASS_ENABLE)
                && !registers.is_set(DB_COUNT_CONTROL::ZPASS_INCREMENT_DISABLE),
            statistics: registers.counts_statistics().then(|| DrawStatistics {
                tessellated: registers.is_set(VGT_SHADER_STAGES_EN::HS_EN),
                emitted: registers.is_set(VGT_SHADER_STAGES_EN::GS_EN),
                paired: assembly.shape == Shape::Rectangle,
            }),
        },
    })
}

/// Hosts have one bias for both faces, and none for points and lines.
fn depth_bias(registers: &RegisterFile, assembly: &Assembly) -> Option<DepthBias> {
    use PA_SU_SC_MODE_CNTL::*;
    let (enable, scale, offset) = if registers.is_set(CULL_FRONT) {
        (POLY_OFFSET_BACK_ENABLE, PA_SU_POLY_OFFSET_BACK_SCALE, PA_SU_POLY_OFFSET_BACK_OFFSET)
    } else {
        (POLY_OFFSET_FRONT_ENABLE, PA_SU_POLY_OFFSET_FRONT_SCALE, PA_SU_POLY_OFFSET_FRONT_OFFSET)
    };
    let is_polygon = matches!(assembly.shape, Shape::Triangle | Shape::Rectangle) || assembly.fill != Fill::Solid;
    // The register's unit need not be the format's least step, which is the host's.
    let unit =
        PA_SU_POLY_OFFSET_DB_FMT_CNTL::POLY_OFFSET_NEG_NUM_DB_BITS.signed(registers.get(PA_SU_POLY_OFFSET_DB_FMT_CNTL));
    // A host scales a float's step by the primitive's exponent. Where the guest's does not, the two agree from 0.5 to 1.
    let float_step =
        if registers.is_set(PA_SU_POLY_OFFSET_DB_FMT_CNTL::POLY_OFFSET_DB_IS_FLOAT_FMT) { -23 } else { -24 };
    let step = [0, -16, -24, float_step][registers.field(DB_Z_INFO::FORMAT) as usize];
    (is_polygon && registers.is_set(enable)).then(|| DepthBias {
        constant: registers.float(offset) * 2f32.powi(unit - step),
        is_coarse: step == -16,
        // Slopes are measured over sixteenths of a pixel.
        slope: registers.float(scale) / 16.0,
        clamp: registers.float(PA_SU_POLY_OFFSET_CLAMP),
    })
}

fn stencil(registers: &RegisterFile, usage: &Usage) -> Result<[StencilFace; 2], Cause> {
    use DB_DEPTH_CONTROL::*;
    if registers.is_set(DB_RENDER_CONTROL::STENCIL_CLEAR_ENABLE) {
        let (replace, reference) = (StencilOp::Replace, registers.get(DB_STENCIL_CLEAR) as u8);
        let face = StencilFace {
            test: Comparison::ALWAYS,
            pass: replace,
            depth_fail: replace,
            reference,
            ..Default::default()
        };
        return Ok([StencilFace { write_mask: 0xff, ..face }; 2]);
    }
    let words = |test, masks, shift: u32| {
        (
            Comparison(registers.field(test) as u8),
            registers.get(masks),
            registers.get(DB_STENCIL_CONTROL) >> shift & 0xfff,
        )
    };
    let face = |(test, masks, operations)| {
        let face = stencil_face(test, masks, operations)?;
        Ok::<_, Cause>(StencilFace { write_mask: if usage.writes_stencil { face.write_mask } else { 0 }, ..face })
    };
    let sides = [words(STENCILFUNC, DB_STENCILREFMASK, 0), words(STENCILFUNC_BF, DB_STENCILREFMASK_BF, 12)];
    let front = face(sides[0])?;
    let back = if registers.is_set(BACKFACE_ENABLE) && sides[1] != sides[0] { face(sides[1])? } else { front };
    Ok([front, back])
}

/// The hardware has an operand apart from the reference, and bitwise operations. A host has one
/// reference, so the bits that are stored are merged into it, and a bitwise operation narrows the write mask.
fn stencil_face(test: Comparison, masks: u32, operations: u32) -> Result<StencilFace, Cause> {
    use StencilOp::*;
    let [compared, compare_mask, write_mask, operand] = masks.to_le_bytes();
    let unsupported = || Cause::unsupported(format!("the stencil operations {operations:#05x} with {masks:#010x}"));
    let (mut written, mut stored) = (None, None);
    let mut translate = |field: Field| {
        let (op, mask, value) = match (field.get(operations), operand) {
            (0, _) | (5 | 6 | 8 | 9, 0) => return Ok(Keep),
            (1, _) => (Zero, 0xff, None),
            (2, _) => (Replace, 0xff, Some(0xff)),
            (3, _) => (Replace, 0xff, Some(compared)),
            (4, _) => (Replace, 0xff, Some(operand)),
            (5, 1) => (IncrementClamp, 0xff, None),
            (6, 1) => (DecrementClamp, 0xff, None),
            (7, _) | (13, 0xff) | (14, 0) => (Invert, 0xff, None),
            (8, 1) | (9, 0xff) => (IncrementWrap, 0xff, None),
            (9, 1) | (8, 0xff) => (DecrementWrap, 0xff, None),
            (10, _) => (Zero, !operand, None),
            (11, _) => (Replace, operand, Some(0xff)),
            (12, _) => (Invert, operand, None),
            (15, _) => (Invert, !operand, None),
            _ => return Err(unsupported()),
        };
        let mask = mask & write_mask;
        let agrees = *written.get_or_insert(mask) == mask
            && value.is_none_or(|value| *stored.get_or_insert(value & mask) == value & mask);
        if agrees { Ok(op) } else { Err(unsupported()) }
    };
    use DB_STENCIL_CONTROL::*;
    let (fail, pass, depth_fail) = (translate(STENCILFAIL)?, translate(STENCILZPASS)?, translate(STENCILZFAIL)?);
    let write_mask = written.unwrap_or(0);
    let reference = stored.map_or(compared, |stored| compared & !write_mask | stored);
    let compares = test != Comparison::ALWAYS && test != Comparison::NEVER;
    if compares && (reference ^ compared) & compare_mask != 0 {
        return Err(unsupported());
    }
    Ok(StencilFace { test, fail, depth_fail, pass, reference, compare_mask, write_mask })
}

#[cfg(test)]
mod tests {
    use super::*;

    const EQUAL: Comparison = Comparison(2);

    #[test]
    fn a_stored_operand_shares_the_reference_with_the_compared_bits() {
        let face = stencil_face(EQUAL, 0xa0f0_0f05, DB_STENCIL_CONTROL::STENCILZPASS.of(4)).unwrap();
        assert_eq!((face.pass, face.reference, face.write_mask), (StencilOp::Replace, 0xa5, 0xf0));
    }

    #[test]
    fn a_bitwise_operation_narrows_the_write_mask() {
        let face = stencil_face(EQUAL, 0x3cff_ff00, DB_STENCIL_CONTROL::STENCILZPASS.of(12)).unwrap();
        assert_eq!((face.pass, face.write_mask), (StencilOp::Invert, 0x3c));
    }

    #[test]
    fn storing_other_bits_than_are_compared_is_a_fault() {
        assert!(stencil_face(EQUAL, 0x02ff_ff01, DB_STENCIL_CONTROL::STENCILZPASS.of(4)).is_err());
    }
}
