//! Colour and depth targets.

use crate::image::stand_in::{StandIn, host_channels};
use crate::image::view::View;
use surface::ComponentSwap;

/// One of a draw's eight colour targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ColorTarget {
    /// One level of the image. Its metadata is DCC if that is enabled, and otherwise CMASK.
    pub view: View,
    /// Which output each component in memory holds.
    pub swap: ComponentSwap,
    /// The bits of a texel that metadata marks as cleared.
    pub clear: [u32; 2],
    /// How a host keeps the texels, if not as they are.
    pub stand_in: Option<StandIn>,
}

/// A draw's depth and stencil, of which at least one exists. They have one size, and share HTILE.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DepthTarget {
    /// One level, as 16 or 24 bits of `Unorm`, or as a `Float`.
    pub depth: Option<View>,
    /// One level of bytes. It has no metadata if HTILE describes depth alone.
    pub stencil: Option<View>,
    /// Whether the dwords of HTILE have fields for stencil.
    pub htile_has_stencil: bool,
    /// The bits of the float that HTILE's cleared tiles hold.
    pub depth_clear: u32,
    /// The stencil that they hold.
    pub stencil_clear: u8,
}

impl ColorTarget {
    /// For each channel of the host's attachment, the shader output that it stores: 0 is red and 3 alpha.
    pub fn outputs(&self) -> [Option<u8>; 4] {
        let (data, mut outputs) = (self.view.format.data, [None; 4]);
        let channels = self.stand_in.map_or(host_channels(data), StandIn::channels);
        for (channel, &output) in channels.into_iter().zip(self.swap.outputs(data)) {
            outputs[usize::from(channel)] = Some(output);
        }
        outputs
    }

    /// The same target, kept so that each output is in the host's channel of the same name, if it can be.
    pub fn in_output_order(&self) -> Option<Self> {
        Some(Self { stand_in: Some(StandIn::in_output_order(self.view.format, self.swap)?), ..*self })
    }
}

impl DepthTarget {
    /// Depth if there is any, and otherwise stencil.
    pub fn view(&self) -> &View {
        self.depth.as_ref().or(self.stencil.as_ref()).expect("a target has depth or stencil")
    }
}
