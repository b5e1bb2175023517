//! Gathers: one component of each texel of a footprint.

use super::choose::Chosen;
use super::cube::Face;
use super::expand::{Quad, Site, fault};
use super::sample::Lookup;
use crate::abi::FaultKind;
use crate::ir::FloatOp;
use crate::ir::image::{Lod, ViewKind};
use crate::isa::{ImageOp, LodMode};

/// The texels of a result, from the footprint's first.
const SQUARE: [[f32; 2]; 4] = [[0.0, 1.0], [1.0, 1.0], [1.0, 0.0], [0.0, 0.0]];
const ROW: [[f32; 2]; 4] = [[-1.0, 0.0], [0.0, 0.0], [1.0, 0.0], [2.0, 0.0]];

impl Site<'_> {
    pub fn gather(&mut self, sampler: Chosen) -> Quad {
        let lookup = self.lookup(sampler).filter(|lookup| lookup.image.kind != ViewKind::Volume);
        let Some(mut lookup) = lookup else { return fault(self.b, FaultKind::ImageAccess, self.mask) };
        let code = self.kind.select[self.enabled().next().unwrap_or(0)];
        if code < 4 {
            return [self.constant(code); 4];
        }
        // GCN gathers integers without stepping back half a texel, and its compilers allow for that.
        let steps_back = self.access.dim.is_some() || !self.is_integer();
        let (horizontal, cube) = (self.access.op == ImageOp::GatherHorizontal, lookup.image.kind == ViewKind::Cubes);
        if horizontal || lookup.sampling.lod != LodMode::Zero || self.kind.resolution().is_scaled() {
            if !cube {
                let back = if steps_back { -0.5 } else { 0.0 };
                return match horizontal {
                    true => self.gather_singly(lookup, code % 4, [back, 0.0], ROW),
                    false => self.gather_singly(lookup, code % 4, [back; 2], SQUARE),
                };
            }
            let level = self.nearest_level(&mut lookup);
            let beyond = if horizontal { self.b.bool(true) } else { self.b.nonzero(level) };
            let lanes = self.b.and(self.mask, beyond);
            self.b.fault(FaultKind::Unsupported, lanes);
        }
        let (half, zero) = (self.b.f32(0.5), self.b.u32(0));
        if !steps_back && cube {
            let size = self.extent(lookup.image, zero)[0];
            let step = self.f(FloatOp::Div, &[half, size]);
            let [s, t] = [0, 1].map(|axis| self.f(FloatOp::Add, &[self.address.position[axis], step]));
            let face = Face::new(self.b, self.address.position[2]);
            lookup.coordinates[..3].copy_from_slice(&face.direction(self.b, s, t));
        } else if !steps_back {
            self.shift(&mut lookup, &[half, half], zero);
        }
        let offsets = self.offsets(&lookup);
        self.host_sample(lookup, Lod::Gather(code % 4), &[], offsets)
    }

    /// Hosts gather only squares of the first level. So this samples the centre of each texel, where
    /// any filter gives that texel alone. The footprint starts `back` texels from the coordinates.
    fn gather_singly(&mut self, mut lookup: Lookup, component: u8, back: [f32; 2], footprint: [[f32; 2]; 4]) -> Quad {
        let level = self.nearest_level(&mut lookup);
        let (extent, lod, offsets) = (self.extent(lookup.image, level), self.float_of(level), self.offsets(&lookup));
        let first = [0, 1].map(|axis| {
            let back = self.b.f32(back[axis]);
            let texels = self.f(FloatOp::Fma, &[lookup.coordinates[axis], extent[axis], back]);
            let whole = self.f(FloatOp::Floor, &[texels]);
            offsets.as_ref().map_or(whole, |offsets| {
                let offset = self.float_of(offsets[axis]);
                self.f(FloatOp::Add, &[whole, offset])
            })
        });
        let resolution = self.kind.resolution();
        let to_centre = (resolution.middle() as f32 + 0.5) / resolution.factor() as f32;
        footprint.map(|texel| {
            for axis in 0..2 {
                let step = self.b.f32(texel[axis] + to_centre);
                let centre = self.f(FloatOp::Add, &[first[axis], step]);
                lookup.coordinates[axis] = self.f(FloatOp::Div, &[centre, extent[axis]]);
            }
            self.host_sample(lookup.clone(), Lod::Explicit, &[lod], None)[usize::from(component)]
        })
    }
}
