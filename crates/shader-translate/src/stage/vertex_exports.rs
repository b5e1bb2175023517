//! What a vertex's position and parameter exports give a host.

use super::{
    DepthPlane, PointSize, PositionForm, VertexOutputs, WINDOW_SIZE, float, float_imm, output, points, state_word,
};
use crate::ir::stage::Output;
use crate::ir::{self, Alu, Builder, Float, FloatOp, Value};
use crate::isa::ExportTarget;
use crate::lower::Lowerer;

/// Hands one export of a vertex to the host, in the lanes of `mask`. Components that are not enabled are `None`.
pub(crate) fn export_vertex(
    cx: &mut Lowerer,
    outputs: &VertexOutputs,
    target: ExportTarget,
    components: [Option<Value>; 4],
    mask: Value,
) {
    let is_gcn = cx.isa().is_gcn();
    let mut vertex = Vertex { b: cx, outputs, mask };
    match target {
        ExportTarget::Parameter(parameter) => vertex.parameter(parameter, None, components),
        ExportTarget::Position(0) => vertex.position(components),
        // The vectors that are on follow the position with no gaps.
        ExportTarget::Position(n) => match (0..3).filter(|&vector| outputs.vectors[vector]).nth(usize::from(n) - 1) {
            Some(0) => vertex.miscellaneous(components, is_gcn),
            Some(vector) => vertex.distances(4 * (vector as u8 - 1), components),
            None => {}
        },
        _ => {}
    }
}

/// Hands on a parameter of one corner of the vertex's primitive.
pub(crate) fn export_corner(
    b: &mut Builder,
    outputs: &VertexOutputs,
    (parameter, corner): (u8, u8),
    value: [Value; 4],
) {
    let mask = b.bool(true);
    Vertex { b, outputs, mask }.parameter(parameter, Some(corner), value.map(Some));
}

struct Vertex<'a> {
    b: &'a mut Builder,
    outputs: &'a VertexOutputs,
    mask: Value,
}

impl Vertex<'_> {
    fn set(&mut self, place: Output, value: Value) {
        output(self.b, place, self.mask, value);
    }

    fn state(&mut self, word: usize) -> Value {
        self.b.input(ir::Input::UserData(word as u8))
    }

    fn parameter(&mut self, parameter: u8, corner: Option<u8>, components: [Option<Value>; 4]) {
        for (location, varying) in (0..)
            .zip(self.outputs.varyings.as_slice())
            .filter(|(_, varying)| (varying.parameter, varying.corner) == (parameter, corner))
        {
            for (channel, value) in enabled(components) {
                let value = varying.half.map_or(value, |half| {
                    let bits = self.b.field(value, 16 * u32::from(half), 16);
                    self.b.convert(Float::F16, Float::F32, bits)
                });
                self.set(Output::Varying { location, channel }, value);
            }
        }
    }

    fn position(&mut self, components: [Option<Value>; 4]) {
        let given = [0, 1, 2, 3].map(|n| components[n].unwrap_or_else(|| self.b.f32(if n == 3 { 1.0 } else { 0.0 })));
        let position = to_clip_space(self.b, self.outputs.position, given);
        self.place(position);
        if self.outputs.points_as_quads {
            self.point_corner(position);
        } else if self.outputs.point_size == Some(PointSize::State) {
            let size = self.state(state_word::POINT_SIZE + 1);
            self.set(Output::PointSize, size);
        }
        if self.outputs.widening.discards {
            self.viewport_distances(position);
        }

        let mut next = self.outputs.clip_distances.count_ones() as u8;
        for plane in (0..6).filter(|plane| self.outputs.clip_planes >> plane & 1 != 0) {
            let distance = (0..4).fold(self.b.f32(0.0), |sum, n| {
                let coefficient = self.state(state_word::CLIP_PLANES + 4 * plane + n);
                float(self.b, FloatOp::Fma, &[given[n], coefficient, sum])
            });
            self.set(Output::ClipDistance(next), distance);
            next += 1;
        }
        if let Some(plane) = self.outputs.lone_depth_plane {
            let [_, _, z, w] = position;
            let distance = match plane {
                DepthPlane::NearZero => z,
                DepthPlane::NearMinusW => float(self.b, FloatOp::Add, &[w, z]),
                DepthPlane::Far => {
                    let minus_z = float(self.b, FloatOp::Neg, &[z]);
                    float(self.b, FloatOp::Add, &[w, minus_z])
                }
            };
            self.set(Output::ClipDistance(next), distance);
        }
    }

    /// Gives the host a position within the guest's viewport.
    fn place(&mut self, mut position: [Value; 4]) {
        for (coordinate, doublings) in position.iter_mut().zip(self.outputs.widening.doublings).filter(|&(_, n)| n != 0)
        {
            *coordinate = float_imm(self.b, FloatOp::Mul, *coordinate, 0.5f32.powi(doublings.into()));
        }
        for (component, value) in (0..).zip(position) {
            self.set(Output::Position(component), value);
        }
    }

    fn viewport_distances(&mut self, [x, y, _, w]: [Value; 4]) {
        let [minus_x, minus_y] = [x, y].map(|value| float(self.b, FloatOp::Neg, &[value]));
        for (index, coordinate) in (self.outputs.cull_distances.count_ones() as u8..).zip([x, minus_x, y, minus_y]) {
            let distance = float(self.b, FloatOp::Add, &[w, coordinate]);
            self.set(Output::CullDistance(index), distance);
        }
    }

    /// Says which corner of its point the host's vertex is, and how far that lies from the centre for each unit of size.
    fn point_corner(&mut self, [.., w]: [Value; 4]) {
        let (corner, zero, one) = (points::corner(self.b), self.b.f32(0.0), self.b.f32(1.0));
        let [right, down] = corner.map(|is_far| Some(self.b.select(is_far, one, zero)));
        self.parameter(points::PLACE, None, [right, down, None, None]);
        for axis in 0..2 {
            let half = self.state(state_word::POINT_SIZE + usize::from(axis));
            let step = float(self.b, FloatOp::Mul, &[half, w]);
            let step = float_imm(
                self.b,
                FloatOp::Mul,
                step,
                0.5f32.powi(self.outputs.widening.doublings[usize::from(axis)].into()),
            );
            let back = float(self.b, FloatOp::Neg, &[step]);
            let step = self.b.select(corner[usize::from(axis)], step, back);
            self.set(Output::PointCorner(axis), step);
        }
        if self.outputs.point_size == Some(PointSize::State) {
            self.set(Output::PointSize, one);
        }
    }

    /// The point size, the edge flag, the layer and the viewport. RDNA packs the last two into one dword.
    fn miscellaneous(&mut self, [size, _, layer, viewport]: [Option<Value>; 4], is_gcn: bool) {
        if let Some(size) = size.filter(|_| self.outputs.point_size == Some(PointSize::Exported)) {
            let bounds = self.state(state_word::POINT_BOUNDS);
            let [least, greatest] = [0, 16].map(|first| {
                let radius = self.b.field(bounds, first, 16);
                let radius = self.b.alu(Alu::FromInt { signed: false, to: Float::F32 }, &[radius]);
                float_imm(self.b, FloatOp::Mul, radius, 1.0 / 8.0)
            });
            let size = float(self.b, FloatOp::Max, &[size, least]);
            let size = float(self.b, FloatOp::Min, &[size, greatest]);
            self.set(Output::PointSize, size);
        }
        let (viewport, shift) = if is_gcn { (viewport, 0) } else { (layer, 16) };
        if let Some(word) = viewport.filter(|_| self.outputs.viewport) {
            let viewport = self.b.field(word, shift, 4);
            self.set(Output::Viewport, viewport);
        }
        if let Some(word) = layer.filter(|_| self.outputs.layer) {
            let layer = self.b.field(word, 0, if is_gcn { 11 } else { 13 });
            let last = self.b.u32(self.outputs.last_layer.into());
            let layer = self.b.umin(layer, last);
            self.set(Output::Layer, layer);
        }
    }

    fn distances(&mut self, first: u8, components: [Option<Value>; 4]) {
        for (channel, value) in enabled(components) {
            let bit = 1u8 << (first + channel);
            let place = |mask: u8| (mask & bit != 0).then(|| (mask & (bit - 1)).count_ones() as u8);
            let clip = place(self.outputs.clip_distances).map(Output::ClipDistance);
            if let Some(output) = clip.or(place(self.outputs.cull_distances).map(Output::CullDistance)) {
                self.set(output, value);
            }
        }
    }
}

fn enabled(components: [Option<Value>; 4]) -> impl Iterator<Item = (u8, Value)> {
    (0..).zip(components).filter_map(|(channel, value)| Some((channel, value?)))
}

fn to_clip_space(b: &mut Builder, form: PositionForm, [x, y, z, w]: [Value; 4]) -> [Value; 4] {
    let one = b.f32(1.0);
    let w = if form.w_inverted { float(b, FloatOp::Div, &[one, w]) } else { w };
    let mut undivided = |value, divided| if divided { float(b, FloatOp::Mul, &[value, w]) } else { value };
    let (xy, z) = ([x, y].map(|value| undivided(value, form.xy_divided)), undivided(z, form.z_divided));
    let [x, y] = xy.map(|value| {
        if !form.in_pixels {
            return value;
        }
        let (scaled, minus_w) = (float_imm(b, FloatOp::Mul, value, 2.0 / WINDOW_SIZE), float(b, FloatOp::Neg, &[w]));
        float(b, FloatOp::Add, &[scaled, minus_w])
    });
    [if form.mirrored { float(b, FloatOp::Neg, &[x]) } else { x }, y, z, w]
}
