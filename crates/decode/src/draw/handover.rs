//! What the code for geometry stages is given of a draw.

use crate::draw::assembly::Assembly;
use crate::draw::packet::DrawPacket;
use operations::draw::{Primitive, Raster, Shape, Vertices};
use shader_translate::stage::{Expansion, VertexOutputs};

/// A draw whose vertex work is more than a host vertex shader can do, with its raster half ready.
pub(crate) struct Handover<'a> {
    pub packet: &'a DrawPacket,
    /// What the vertices make.
    pub primitive: Primitive,
    pub vertices: Vertices,
    /// What reaches the rasteriser.
    pub shape: Shape,
    pub provoking_last: bool,
    pub rasterises: bool,
    /// What the last stage's exports mean.
    pub outputs: &'a VertexOutputs,
    pub raster: Raster,
}

impl<'a> Handover<'a> {
    pub fn new(
        assembly: &Assembly,
        packet: &'a DrawPacket,
        vertices: Vertices,
        outputs: &'a VertexOutputs,
        raster: Raster,
    ) -> Self {
        let Assembly { primitive, shape, provoking_last, rasterises, .. } = *assembly;
        Self { packet, primitive, vertices, shape, provoking_last, rasterises, outputs, raster }
    }

    /// How the host's vertices map to the last stage's.
    pub fn expansion(&self) -> Expansion {
        match self.shape {
            Shape::Rectangle => Expansion::Rectangles,
            _ if self.outputs.points_as_quads => Expansion::Points,
            _ => Expansion::None,
        }
    }

    /// What the host draws a list of.
    pub fn host_shape(&self) -> Shape {
        if self.outputs.points_as_quads { Shape::Rectangle } else { self.shape }
    }
}
