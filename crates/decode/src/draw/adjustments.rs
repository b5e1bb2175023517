//! What the hardware does after the pixel program and hosts do not, so that the program must.

use crate::draw::assembly::Assembly;
use crate::draw::faces;
use crate::draw::targets::Usage;
use crate::register_file::RegisterFile;
use operations::Cause;
use operations::draw::{Shape, Viewport};
use pm4::registers::*;
use shader_translate::stage::{DepthAdjustment, LineBias, Scale, SourceScale};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Adjustments {
    /// The host clamps depth to the viewport's range, and that is all that it needs.
    pub host_clamps_depth: bool,
    pub depth: Option<DepthAdjustment>,
    pub source: Option<SourceScale>,
}

/// How the range that the hardware clamps depth to lies to a viewport's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Range {
    Same,
    Wider,
    Narrower,
}

fn range_of(registers: &RegisterFile, n: usize) -> [f32; 2] {
    [PA_SC_VPORT_ZMIN, PA_SC_VPORT_ZMAX].map(|bound| registers.float(bound.at(n)))
}

fn compare([least, greatest]: [f32; 2], viewport: &Viewport) -> Range {
    const ROUNDING: f32 = 1e-6;
    let [near, far] = viewport.depth;
    let room = [near.min(far) - least, greatest - near.max(far)];
    if room.iter().any(|&room| room < -ROUNDING) {
        Range::Narrower
    } else if room.iter().any(|&room| room > ROUNDING) {
        Range::Wider
    } else {
        Range::Same
    }
}

impl Adjustments {
    pub fn decode(
        registers: &RegisterFile,
        assembly: &Assembly,
        usage: &Usage,
        viewports: &[Viewport],
    ) -> Result<Self, Cause> {
        let source = if usage.adjusts_source { source_scale(registers, usage)? } else { None };
        if usage.clears_depth {
            return Ok(Self { host_clamps_depth: true, depth: None, source });
        }
        // A viewport that shows no pixel need not have been set.
        let shown = || viewports.iter().enumerate().filter(|(_, viewport)| !viewport.scissor.size().contains(&0));
        let clamps = !registers.is_set(DB_RENDER_OVERRIDE::DISABLE_VIEWPORT_CLAMP);
        let range = shown().map(|(n, viewport)| compare(range_of(registers, n), viewport)).max().filter(|_| clamps);
        let by_host = Self { host_clamps_depth: range == Some(Range::Same), depth: None, source };
        if !usage.depth {
            return Ok(by_host);
        }
        let exported = registers.is_set(DB_SHADER_CONTROL::Z_EXPORT_ENABLE);
        let is_line = matches!(assembly.shape, Shape::Point | Shape::Line);
        let bias = if is_line && !exported { line_bias(registers) } else { None };
        // A host finds each sample's own depth, and tests early, only if the program gives none.
        let can_give_depth =
            exported || !(registers.is_set(DB_SHADER_CONTROL::DEPTH_BEFORE_SHADER) || (usage.samples > 1 && !is_line));
        let first = shown().next().map_or([0.0, 1.0], |(n, _)| range_of(registers, n));
        let can_clamp = can_give_depth && shown().all(|(n, _)| range_of(registers, n) == first);
        let must_clamp = match range {
            Some(Range::Narrower) if !can_clamp => {
                return Err(Cause::unsupported(
                    "clamping depth within its viewport's range, for each sample, early or for each viewport,",
                ));
            }
            Some(Range::Narrower) => true,
            Some(Range::Wider) => can_clamp && (exported || assembly.depth_planes != [true; 2]),
            _ => false,
        };
        if !must_clamp && bias.is_none() {
            return Ok(by_host);
        }
        let range = (range.is_some() && can_clamp).then(|| first.map(f32::to_bits));
        Ok(Self { host_clamps_depth: false, depth: Some(DepthAdjustment { exported, bias, range }), source })
    }
}

fn line_bias(registers: &RegisterFile) -> Option<LineBias> {
    let bias = faces::line_bias(registers)?;
    Some(LineBias {
        constant: (bias.constant * 2f32.powi(faces::least_step(registers))).to_bits(),
        is_relative: registers.is_set(PA_SU_POLY_OFFSET_DB_FMT_CNTL::POLY_OFFSET_DB_IS_FLOAT_FMT),
        slope: bias.slope.to_bits(),
        clamp: bias.clamp.to_bits(),
    })
}

#[cold]
fn source_scale(registers: &RegisterFile, usage: &Usage) -> Result<Option<SourceScale>, Cause> {
    let mut all: Option<SourceScale> = None;
    for (slot, color) in usage.colors() {
        let Some(terms) = color.blend.map(|blend| blend.source_terms()).transpose()?.flatten() else { continue };
        let reads_constant =
            terms.iter().any(|term| matches!(term.factor, Some((Scale::Constant | Scale::ConstantAlpha, _))));
        let constant = [0, 1, 2, 3].map(|n| if reads_constant { registers.get(CB_BLEND_RED.at(n)) } else { 0 });
        let own = SourceScale { targets: 0, terms, constant, least: color.least };
        let shared = all.get_or_insert(own);
        if (SourceScale { targets: 0, ..*shared }) != own {
            return Err(Cause::unsupported("MIN or MAX blends whose factors differ among the targets"));
        }
        shared.targets |= 1 << slot;
    }
    Ok(all)
}
