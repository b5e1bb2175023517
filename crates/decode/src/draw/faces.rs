//! The state that front and back faces each have of their own.

use crate::register_file::RegisterFile;
use operations::draw::{DepthBias, Fill};
use pm4::registers::*;

/// How front and back faces are filled. One that is culled counts as the other.
pub(super) fn fills(registers: &RegisterFile) -> [Fill; 2] {
    use PA_SU_SC_MODE_CNTL::*;
    let [front, back] = [POLYMODE_FRONT_PTYPE, POLYMODE_BACK_PTYPE]
        .map(|field| [Fill::Points, Fill::Lines, Fill::Solid][registers.field(field).min(2) as usize]);
    match (registers.is_set(CULL_FRONT), registers.is_set(CULL_BACK)) {
        _ if !registers.is_set(POLY_MODE) => [Fill::Solid; 2],
        (true, _) => [back; 2],
        (_, true) => [front; 2],
        _ => [front, back],
    }
}

/// Whether the two faces of a triangle are filled, or biased, in different ways.
pub(super) fn differ(registers: &RegisterFile) -> bool {
    use PA_SU_SC_MODE_CNTL::*;
    let [front, back] = fills(registers);
    let draws_both = !registers.is_set(CULL_FRONT) && !registers.is_set(CULL_BACK);
    front != back
        || (draws_both
            && bias(registers, POLY_OFFSET_FRONT_ENABLE, false) != bias(registers, POLY_OFFSET_BACK_ENABLE, true))
}

/// The bias of polygons. If only one face is drawn, it is that one's.
pub(super) fn polygon_bias(registers: &RegisterFile) -> Option<DepthBias> {
    use PA_SU_SC_MODE_CNTL::*;
    let is_back = registers.is_set(CULL_FRONT);
    bias(registers, if is_back { POLY_OFFSET_BACK_ENABLE } else { POLY_OFFSET_FRONT_ENABLE }, is_back)
}

/// The bias of points and lines, which take the front face's values.
pub(super) fn line_bias(registers: &RegisterFile) -> Option<DepthBias> {
    bias(registers, PA_SU_SC_MODE_CNTL::POLY_OFFSET_PARA_ENABLE, false)
}

fn bias(registers: &RegisterFile, enable: Field, is_back: bool) -> Option<DepthBias> {
    use PA_SU_POLY_OFFSET_DB_FMT_CNTL::*;
    if !registers.is_set(enable) {
        return None;
    }
    let [scale, offset] = match is_back {
        true => [PA_SU_POLY_OFFSET_BACK_SCALE, PA_SU_POLY_OFFSET_BACK_OFFSET],
        false => [PA_SU_POLY_OFFSET_FRONT_SCALE, PA_SU_POLY_OFFSET_FRONT_OFFSET],
    }
    .map(|register| registers.float(register))
    .map(|value| if value.is_nan() { 0.0 } else { value });
    // The register's unit need not be the format's least step, which is the host's.
    let unit = POLY_OFFSET_NEG_NUM_DB_BITS.signed(registers.get(PA_SU_POLY_OFFSET_DB_FMT_CNTL));
    let step = least_step(registers);
    (scale != 0.0 || offset != 0.0).then(|| DepthBias {
        constant: offset * 2f32.powi(unit - step),
        is_coarse: step == -16,
        // Slopes are measured over sixteenths of a pixel.
        slope: scale / 16.0,
        clamp: Some(registers.float(PA_SU_POLY_OFFSET_CLAMP)).filter(|clamp| !clamp.is_nan()).unwrap_or(0.0),
    })
}

/// The logarithm of the step in which a host counts a constant bias.
///
/// A host scales a float's step by the primitive's exponent. Where the guest's does not, the two agree from 0.5 to 1.
pub(super) fn least_step(registers: &RegisterFile) -> i32 {
    let is_float = registers.is_set(PA_SU_POLY_OFFSET_DB_FMT_CNTL::POLY_OFFSET_DB_IS_FLOAT_FMT);
    [0, -16, -24, if is_float { -23 } else { -24 }][registers.field(DB_Z_INFO::FORMAT) as usize]
}
