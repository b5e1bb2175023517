//! The operations through which vertex and pixel programs meet the fixed-function hardware.

use super::Effect;
use crate::Resolution;
use crate::stage::Varying;

/// An input or output of a graphics stage. Values are B32 unless they say otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StageOp {
    /// `() -> value`. Pure.
    Input(Input),
    /// `(i, j) -> value`: a parameter at a point. Pure. See [`Input::Barycentric`].
    Interpolate {
        /// The parameter. A flat one takes no operands.
        varying: Varying,
        /// Its component.
        channel: u8,
    },
    /// `(mask, value)`: sets an output of the lanes in the mask.
    Output(Output),
    /// `(mask)`: the pixels in the mask are not written. They go on as helpers of their quad.
    Discard,
    /// `(m0)`: GS_ALLOC_REQ, which says how many vertices and primitives the subgroup will export.
    Allocate,
    /// `(mask, value)`: an NGG primitive's vertices and flags.
    Primitive,
}

impl StageOp {
    /// How freely it may be removed or shared.
    pub fn effect(self) -> Effect {
        match self {
            Self::Input(_) | Self::Interpolate { .. } => Effect::Pure,
            Self::Output(_) | Self::Discard | Self::Allocate | Self::Primitive => Effect::Writes,
        }
    }
}

/// A value that the fixed-function hardware gives a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// The vertex's index, without the base vertex of an indirect draw.
    VertexId,
    /// The instance's number, from 0.
    InstanceId,
    /// The number of the vertex's primitive. No host vertex shader knows it.
    PrimitiveId,
    /// The base vertex of an indirect draw.
    BaseVertex,
    /// Its first instance.
    BaseInstance,
    /// Its place in a multi-draw.
    DrawIndex,
    /// One coordinate of a point at which parameters are interpolated.
    ///
    /// Programs only move such points along their derivatives, so any coordinates that are linear
    /// on the screen serve. These are the point's own, in pixels.
    Barycentric {
        /// The point.
        at: Location,
        /// It was loaded for parameters that are linear on the screen.
        linear: bool,
        /// 0 for i and 1 for j.
        axis: u8,
    },
    /// A component of the host's fragment position: x, y, z and 1/w. The first two count the guest's pixels.
    Position(u8),
    /// Which texel of an image at this resolution matches the lane's pixel, among those that stand for one of the guest's.
    Subpixel(Resolution, u8),
    /// A component of the place within a point, from the top left.
    PointCoord(u8),
    /// A Bool: the primitive faces the front.
    FrontFacing,
    /// The sample's number, when the program runs for each.
    SampleId,
    /// A component of that sample's place within the pixel.
    SamplePosition(u8),
    /// The samples that are covered.
    Coverage,
    /// The target's layer.
    Layer,
    /// A Bool: the lane only helps its quad with derivatives.
    Helper,
}

/// A point in a pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// The sample that is being shaded.
    Sample,
    /// The centre.
    Center,
    /// A point that the primitive covers.
    Centroid,
}

/// One dword that a stage hands on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Output {
    /// A component of the position in clip space.
    Position(u8),
    /// A point's diameter.
    PointSize,
    /// For a point that is two triangles: what each unit of its diameter adds to x or to y.
    PointCorner(u8),
    /// The target's layer.
    Layer,
    /// The viewport's number.
    Viewport,
    /// One of the host's clip distances.
    ClipDistance(u8),
    /// One of the host's cull distances.
    CullDistance(u8),
    /// A component of a varying.
    Varying {
        /// The host's location.
        location: u8,
        /// The component.
        channel: u8,
    },
    /// A channel of the host's attachment.
    Color {
        /// The number of the export.
        export: u8,
        /// The channel.
        channel: u8,
    },
    /// The pixel's depth.
    Depth,
    /// Its stencil reference.
    StencilReference,
    /// The samples that it may cover.
    SampleMask,
}
