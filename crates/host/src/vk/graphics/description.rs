//! What a graphics pipeline is made of beside its shaders, and which of its four parts depends on what.

use ash::vk;
use operations::draw::{BlendOperand, Fill, FixedState, Shape};

use super::super::{Capability, Device, Result};
use crate::Error;

/// The formats of a pass's attachments. `UNDEFINED` marks one that is not there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Formats {
    pub colors: [vk::Format; 8],
    pub depth: vk::Format,
    pub stencil: vk::Format,
}

impl Formats {
    /// Whether each is a format that attachments of its kind are ever given.
    pub(crate) fn are_known(&self) -> bool {
        use vk::Format as F;
        let is_color =
            |format: &F| (F::UNDEFINED..F::D16_UNORM).contains(format) || *format == F::A4R4G4B4_UNORM_PACK16;
        self.colors.iter().all(is_color)
            && [F::UNDEFINED, F::D16_UNORM, F::D32_SFLOAT, F::D32_SFLOAT_S8_UINT].contains(&self.depth)
            && (self.stencil == F::UNDEFINED || [self.depth, self.stencil] == [F::D32_SFLOAT_S8_UINT; 2])
    }

    /// One more than the last slot that has a colour attachment.
    pub(super) fn color_count(&self) -> usize {
        self.colors.iter().rposition(|&format| format != vk::Format::UNDEFINED).map_or(0, |last| last + 1)
    }
}

/// What a graphics pipeline is made of, beside its shaders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GraphicsState {
    /// Any topology of this shape may be drawn.
    pub shape: Shape,
    pub fixed: FixedState,
    pub formats: Formats,
}

/// A part of a pipeline that can be compiled by itself, as a library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    Input,
    /// The vertex shader, and the rasteriser.
    Vertex,
    Pixel,
    /// Blending, and the targets' formats.
    Output,
}

impl GraphicsState {
    /// The state with all that `part` does not depend on at its default, so that pipelines can share that part.
    pub(crate) fn of_part(&self, part: Part) -> Self {
        let mut state = *self;
        let (fixed, plain) = (&mut state.fixed, FixedState { samples: 1, ..FixedState::default() });
        fixed.discard = false;
        if part != Part::Output {
            (state.formats, fixed.blends, fixed.logic_op) = Default::default();
        }
        match part {
            Part::Input => *fixed = plain,
            Part::Vertex => {
                (fixed.samples, fixed.sample_mask, fixed.sample_places) = (1, 0, None);
                // These two decide how lines are drawn.
                fixed.alpha_to_coverage &= self.draws_lines();
                fixed.sample_shading &= self.draws_lines();
            }
            Part::Pixel | Part::Output => {
                state.shape = Shape::default();
                (fixed.fill, fixed.provoking_last, fixed.conservative) = (plain.fill, false, false);
                (fixed.depth_from_minus_one, fixed.depth_clip, fixed.depth_clamp) = (false, true, false);
                (fixed.rectangular_lines, fixed.line_stipple) = (false, None);
            }
        }
        state
    }

    fn draws_lines(&self) -> bool {
        self.shape == Shape::Line || self.fixed.fill == Fill::Lines
    }

    /// Vulkan allows runs of pixels only where no coverage is made or shaded for each sample.
    pub(super) fn has_line_mode(&self) -> bool {
        let fixed = &self.fixed;
        self.draws_lines() && (fixed.rectangular_lines || !(fixed.alpha_to_coverage || fixed.sample_shading))
    }

    /// Refuses a state that the device cannot make a pipeline of.
    pub(crate) fn check(&self, device: &Device) -> Result<()> {
        let fixed = &self.fixed;
        let blends_by = |operands: &[BlendOperand], equations: usize| {
            let all = fixed.blends.iter().flat_map(|blend| &blend.equations).flat_map(|both| &both[..equations]);
            all.flat_map(|equation| [equation.source, equation.destination]).any(|by| operands.contains(&by.operand))
        };
        let (line_mode, stipple) = match fixed.rectangular_lines {
            true => (Capability::RectangularLines, Capability::StippledRectangularLines),
            false => (Capability::ThinLines, Capability::StippledThinLines),
        };
        let needs = [
            (fixed.depth_from_minus_one, Capability::DepthFromMinusOne),
            (fixed.depth_clamp || !fixed.depth_clip, Capability::DepthClamp),
            (fixed.provoking_last, Capability::ProvokingLast),
            (self.has_line_mode(), line_mode),
            (fixed.line_stipple.is_some(), stipple),
            (fixed.fill != Fill::Solid, Capability::PolygonModes),
            (fixed.fill == Fill::Points, Capability::PointPolygons),
            (fixed.sample_shading, Capability::SampleShading),
            (fixed.conservative, Capability::ConservativeRasterisation),
            (fixed.logic_op.is_some(), Capability::LogicOps),
            (blends_by(&[BlendOperand::Second, BlendOperand::SecondAlpha], 2), Capability::DualSourceBlend),
            (blends_by(&[BlendOperand::ConstantAlpha], 1), Capability::ConstantAlphaBlend),
        ];
        for (_, capability) in needs.into_iter().filter(|&(needed, _)| needed) {
            device.require(capability)?;
        }
        let counts = device.limits().framebuffer_no_attachments_sample_counts.as_raw();
        if !fixed.samples.is_power_of_two() || counts & u32::from(fixed.samples) == 0 {
            return Err(Error::Unsupported(format!("drawing with {} samples, on this host,", fixed.samples)));
        }
        let colors = self.formats.colors.iter().zip(&fixed.blends);
        for (&format, blend) in colors.filter(|&(&format, _)| format != vk::Format::UNDEFINED) {
            let (needed, doing) = match blend.equations {
                Some(_) => (vk::FormatFeatureFlags::COLOR_ATTACHMENT_BLEND, "blending in"),
                None => (vk::FormatFeatureFlags::COLOR_ATTACHMENT, "drawing to"),
            };
            if !device.format_features(format).contains(needed) {
                return Err(Error::Unsupported(format!("{doing} the format {format:?}, on this host,")));
            }
        }
        Ok(())
    }
}
