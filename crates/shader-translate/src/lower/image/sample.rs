//! Samples and queries of the level of detail.

use smallvec::SmallVec;

use super::address;
use super::choose::Chosen;
use super::cube::Face;
use super::expand::{Quad, Site, fault};
use crate::abi::FaultKind;
use crate::ir::image::DescriptorKind;
use crate::ir::image::{Derivatives, HostImage, HostSampler, ImageOp, Lod, Sample, Texel, ViewKind};
use crate::ir::{Alu, Float, FloatOp, Lanes, Type, Value};
use crate::isa::{Dim, LodMode, Sampling};

pub(super) type Values = SmallVec<[Value; 12]>;

/// The constant offsets that every Vulkan device takes.
const HOST_OFFSETS: std::ops::Range<i32> = -8..8;

/// A guest's sample in the host's terms.
#[derive(Clone)]
pub(super) struct Lookup {
    pub sampling: Sampling,
    pub image: HostImage,
    sampler: HostSampler,
    /// Normalised, with the layer last.
    pub coordinates: Values,
    /// Across, then down.
    gradients: [[Value; 3]; 2],
}

impl Site<'_> {
    pub fn f(&mut self, op: FloatOp, operands: &[Value]) -> Value {
        self.b.float(op, Float::F32, operands)
    }

    pub fn float_of(&mut self, integer: Value) -> Value {
        self.b.alu(Alu::FromInt { signed: true, to: Float::F32 }, &[integer])
    }

    /// The size of `level` on each axis, as floats.
    pub fn extent(&mut self, image: HostImage, level: Value) -> [Value; 3] {
        let size = self.guest_size(image, level);
        [0, 1, 2].map(|axis| self.float_of(size[axis]))
    }

    /// Moves the coordinates by `texels` of `level`.
    pub fn shift(&mut self, lookup: &mut Lookup, texels: &[Value], level: Value) {
        let extent = self.extent(lookup.image, level);
        for ((coordinate, &texels), size) in lookup.coordinates.iter_mut().zip(texels).zip(extent) {
            let step = self.f(FloatOp::Div, &[texels, size]);
            *coordinate = self.f(FloatOp::Add, &[*coordinate, step]);
        }
    }

    /// The axes on which both the instruction and the image have coordinates.
    fn axes(&self) -> usize {
        address::axes(self.kind.shape()).min(address::axes(self.address.dim))
    }

    pub fn lookup(&mut self, chosen: Chosen) -> Option<Lookup> {
        let kind = chosen.kind;
        let mut sampling = address::sampling(self.access.op)?;
        sampling.compare &= !self.access.status;
        let mut image = self.view();
        if image.kind == ViewKind::Samples
            || (sampling.compare && (self.kind.comparable == 0 || image.texel != Texel::Float))
        {
            return None;
        }
        image.texel = if sampling.compare { Texel::Depth } else { image.texel };
        let sampler = HostSampler { descriptor: chosen.place, image: self.texture.place, texel: image.texel };
        if image.texel == Texel::Float && kind.fold & (DescriptorKind::AS_SRGB | DescriptorKind::AS_UNORM) != 0 {
            // The heap has one view of each texture.
            if self.kind.in_heap != 0 {
                return None;
            }
            image.texel = if kind.fold & DescriptorKind::AS_SRGB != 0 { Texel::Srgb } else { Texel::Unorm };
        }
        let (mut position, mut gradients) = (self.address.position, self.address.derivatives);

        if self.kind.shape() == Dim::Cube && self.address.dim == Dim::Cube {
            let (face, zero) = (Face::new(self.b, position[2]), self.b.u32(0));
            let coordinates = face.direction(self.b, position[0], position[1]).into_iter().chain([face.cube]).collect();
            let gradients = gradients.map(|[s, t, _]| face.vector(self.b, s, t, zero));
            return Some(Lookup {
                sampling,
                image: HostImage { kind: ViewKind::Cubes, ..image },
                sampler,
                coordinates,
                gradients,
            });
        }
        let zero = self.b.u32(0);
        let extent = (self.access.unnormalised || kind.unnormalised != 0).then(|| self.extent(image, zero));
        for axis in 0..image.kind.axes() {
            if let Some(extent) = extent {
                let [across, down] = &mut gradients;
                for value in [&mut position[axis], &mut across[axis], &mut down[axis]] {
                    *value = self.f(FloatOp::Div, &[*value, extent[axis]]);
                }
            }
            for (bit, op) in [(1, FloatOp::Abs), (16, FloatOp::Saturate)] {
                if kind.fold & bit << axis != 0 {
                    position[axis] = self.f(op, &[position[axis]]);
                }
            }
        }
        if address::axes(self.kind.shape()) == 1 {
            (position[1], gradients[0][1], gradients[1][1]) = (self.b.f32(0.5), zero, zero);
        }
        if image.kind == ViewKind::Layers && !self.kind.shape().has_layers() {
            position[2] = zero;
        }
        Some(Lookup { sampling, image, sampler, coordinates: Values::from_slice(&position), gradients })
    }

    /// The texel offset of each of the view's axes, if there are any. A cube takes none.
    pub fn offsets(&mut self, lookup: &Lookup) -> Option<Values> {
        (lookup.sampling.offset && lookup.image.kind != ViewKind::Cubes).then(|| {
            let offset = |axis| match axis < self.axes() {
                true => self.b.signed_field(self.address.offset, 8 * axis as u32, 6),
                false => self.b.u32(0),
            };
            (0..lookup.image.kind.axes()).map(offset).collect()
        })
    }

    /// Takes the gradients from the differences within each four lanes, or as zero.
    fn gradients_from_lanes(&mut self, lookup: &mut Lookup) {
        for axis in 0..lookup.image.kind.axes() {
            let [corner, right, below] = [0x00, 0x55, 0xaa].map(|lanes| match self.access.derivatives {
                Derivatives::Lanes => self.b.lanes(Lanes::QuadSwizzle(lanes), &[lookup.coordinates[axis]]),
                _ => self.b.u32(0),
            });
            let back = self.f(FloatOp::Neg, &[corner]);
            lookup.gradients[0][axis] = self.f(FloatOp::Add, &[right, back]);
            lookup.gradients[1][axis] = self.f(FloatOp::Add, &[below, back]);
        }
    }

    /// The level of detail that the gradients give, without anisotropy.
    fn gradient_lod(&mut self, lookup: &Lookup) -> Value {
        let zero = self.b.u32(0);
        let mut extent = self.extent(lookup.image, zero);
        if lookup.image.kind == ViewKind::Cubes {
            extent[2] = extent[0];
        }
        let squares = lookup.gradients.map(|gradient| {
            (0..lookup.image.kind.axes()).fold(zero, |sum, axis| {
                let texels = self.f(FloatOp::Mul, &[gradient[axis], extent[axis]]);
                self.f(FloatOp::Fma, &[texels, texels, sum])
            })
        });
        let longest = self.f(FloatOp::Max, &squares);
        let (log, half) = (self.f(FloatOp::Log2, &[longest]), self.b.f32(0.5));
        self.f(FloatOp::Mul, &[log, half])
    }

    /// The level of detail as a value, for what a host cannot do with an implicit one.
    fn explicit_lod(&mut self, lookup: &mut Lookup) -> Value {
        let lod = match lookup.sampling.lod {
            LodMode::Zero => self.b.u32(0),
            LodMode::Explicit => self.address.level,
            LodMode::Derivatives | LodMode::CoarseDerivatives => self.gradient_lod(lookup),
            LodMode::Implicit | LodMode::Bias => {
                let lod = self.implicit_lod(lookup)[1];
                self.f(FloatOp::Add, &[lod, self.address.bias])
            }
        };
        let lod = if lookup.sampling.clamp { self.f(FloatOp::Max, &[lod, self.address.level]) } else { lod };
        let Some(steps) = self.texture.least_lod(self.b) else { return lod };
        let (steps, step) = (self.float_of(steps), self.b.f32(1.0 / 256.0));
        let least = self.f(FloatOp::Mul, &[steps, step]);
        self.f(FloatOp::Max, &[lod, least])
    }

    /// Whether the shader must keep the level of detail from being too low.
    fn clamps_lod(&self, lookup: &Lookup) -> bool {
        lookup.sampling.clamp || self.kind.least_lod != 0
    }

    /// Clamped and unclamped.
    fn implicit_lod(&mut self, lookup: &mut Lookup) -> [Value; 2] {
        if self.access.derivatives == Derivatives::Host {
            let query = ImageOp::QueryLod(lookup.image, lookup.sampler);
            let both = self.emit(query, Type::Words(2), &lookup.coordinates[..lookup.image.kind.axes()]);
            return [0, 1].map(|index| self.b.extract(both, index));
        }
        self.gradients_from_lanes(lookup);
        let lod = self.gradient_lod(lookup);
        [self.within_levels(lookup, lod), lod]
    }

    fn within_levels(&mut self, lookup: &Lookup, lod: Value) -> Value {
        let zero = self.b.u32(0);
        let levels = self.emit_quad(ImageOp::Size(lookup.image), &[zero])[3];
        let last = self.b.add_imm(levels, u32::MAX);
        let (last, lod) = (self.float_of(last), self.f(FloatOp::Max, &[lod, zero]));
        self.f(FloatOp::Min, &[lod, last])
    }

    /// The level nearest to the level of detail.
    pub fn nearest_level(&mut self, lookup: &mut Lookup) -> Value {
        if self.kind.resolution().is_scaled() {
            return self.b.u32(0);
        }

        let lod = match lookup.sampling.lod {
            // Only the host knows what the sampler's bias and range make of it.
            LodMode::Implicit if !self.clamps_lod(lookup) => self.implicit_lod(lookup)[0],
            _ => self.explicit_lod(lookup),
        };
        let lod = self.within_levels(lookup, lod);
        let rounded = self.f(FloatOp::RoundEven, &[lod]);
        self.b.alu(Alu::ToInt { signed: false, from: Float::F32 }, &[rounded])
    }

    /// Runs the host's sample, with `lod_operands` for `lod`.
    pub fn host_sample(&mut self, lookup: Lookup, lod: Lod, lod_operands: &[Value], offsets: Option<Values>) -> Quad {
        let compare = lookup.sampling.compare;
        let op = ImageOp::Sample(lookup.image, lookup.sampler, Sample { compare, lod, offset: offsets.is_some() });
        let mut operands = lookup.coordinates;
        if compare {
            let reference = self.address.reference;
            operands.push(if self.kind.clamp_reference != 0 {
                self.f(FloatOp::Saturate, &[reference])
            } else {
                reference
            });
        }
        operands.extend(lod_operands.iter().copied().chain(offsets.into_iter().flatten()));
        if compare && !matches!(lod, Lod::Gather(_)) {
            let zero = self.b.u32(0);
            return [self.emit(op, Type::B32, &operands), zero, zero, self.b.f32(1.0)];
        }
        self.emit_quad(op, &operands)
    }

    pub fn sample(&mut self, sampler: Chosen) -> Quad {
        let Some(mut lookup) = self.lookup(sampler) else { return fault(self.b, FaultKind::ImageAccess, self.mask) };
        let implicit = !self.clamps_lod(&lookup) && self.access.derivatives == Derivatives::Host;
        let (lod, operands): (_, Values) = match lookup.sampling.lod {
            LodMode::Implicit if implicit => (Lod::Implicit, Values::new()),
            LodMode::Bias if implicit => (Lod::Bias, Values::from_slice(&[self.address.bias])),
            LodMode::Derivatives | LodMode::CoarseDerivatives if !self.clamps_lod(&lookup) => {
                let axes = lookup.image.kind.axes();
                (Lod::Gradients, lookup.gradients.iter().flat_map(|gradient| &gradient[..axes]).copied().collect())
            }
            _ => (Lod::Explicit, Values::from_slice(&[self.explicit_lod(&mut lookup)])),
        };
        let mut offsets = self.offsets(&lookup);
        let host_takes =
            |&offset: &Value| self.b.constant(offset).is_some_and(|bits| HOST_OFFSETS.contains(&(bits as i32)));
        if let Some(offsets) =
            offsets.take_if(|offsets| self.kind.resolution().is_scaled() || !offsets.iter().all(host_takes))
        {
            let texels: Values = offsets.into_iter().map(|offset| self.float_of(offset)).collect();
            let level = self.nearest_level(&mut lookup);
            self.shift(&mut lookup, &texels, level);
        }
        let texel = self.host_sample(lookup, lod, &operands, offsets);
        self.select(texel)
    }

    pub fn query_lod(&mut self, sampler: Chosen) -> Quad {
        let Some(mut lookup) = self.lookup(sampler) else { return fault(self.b, FaultKind::ImageAccess, self.mask) };
        let ([clamped, unclamped], zero) = (self.implicit_lod(&mut lookup), self.b.u32(0));
        [clamped, unclamped, zero, zero]
    }
}
