//! Copying straight from one image to another that has the same texels.
//!
//! GCN's target registers give only a level's padded size, and its descriptors the true one. So there
//! each target that is sampled is two host images, and a copy between them saves tiling and detiling.

use super::plane::{Part, Plane, Standing};
use super::transfer::Piece;
use super::{Images, PlaneId};
use crate::acquire::Result;
use crate::encoder::Encoder;
use crate::recording::Access;
use memory::Span;

/// The part of `other` that has every element of `part` at the same coordinates, and is current.
fn twin_part(plane: &Plane, part: &Part, other: &Plane) -> Option<Part> {
    let (size, surface) = (plane.layout.elements(part.level), plane.image.surface);
    let start = |plane: &Plane, level: u32| plane.image.address + plane.layout.levels()[level as usize].offset;
    let alike = [surface, other.image.surface].map(|own| (own.element, own.samples, own.copies));
    let alike = alike[0] == alike[1];
    let level = other.levels.clone().filter(|_| alike && !plane.is_volume() && !other.is_volume()).find(|&level| {
        let room = other.layout.elements(level);
        start(other, level) == start(plane, part.level)
            && (room.width >= size.width && room.height >= size.height && room.depth >= part.slices.end)
            && other.layout.addressing(level).places_alike(&plane.layout.addressing(part.level))
    })?;
    let twin = Part { level, slices: part.slices.clone() };
    let current = other.select(std::slice::from_ref(&twin), |state| !state.standing.is_newer()).is_empty();
    (current && surface.element.texels == [1, 1]).then_some(twin)
}

impl Images {
    /// Fills `part` from an image that holds newer texels than the buffers, if one has all of them.
    pub(super) fn copy_from_twin(&mut self, cx: &mut Encoder, id: PlaneId, part: &Part) -> Result<bool> {
        let span = self.plane(id).spans(part).into_iter().fold(Span::EMPTY, Span::hull);
        if !self.coherence.dirty.overlaps(span) {
            return Ok(false);
        }
        let plane_of = |id: PlaneId| &self.catalogue.cached[&id.image].planes[id.plane];
        let mut others = self.planes_near(span, Some(id)).into_iter();
        let Some((source, twin)) =
            others.find_map(|other| Some((other, twin_part(plane_of(id), part, plane_of(other))?)))
        else {
            return Ok(false);
        };
        let whole = self.piece(id, part.clone());
        if self.piece(source, twin.clone()).elements != whole.elements {
            return Ok(false);
        }
        let (from, to) = (&self.catalogue.cached[&source.image], &self.catalogue.cached[&id.image]);
        let resolution = to.planes[id.plane].resolution;
        let is_as_sharp = from.planes[source.plane].resolution == resolution;
        if is_as_sharp && from.format == to.format && from.planes[source.plane].class == to.planes[id.plane].class {
            cx.begin(from.uses(Access::Read).append(&to.uses(Access::Write)))?;
            let rows = whole.at(resolution).rows;
            let regions = [from.region(source.plane, &twin, rows.clone()), to.region(id.plane, part, rows)];
            cx.commands().copy_image((&from.image, regions[0]), (&to.image, regions[1]));
        } else {
            for piece in self.pieces(cx, id, part) {
                let taken =
                    Piece { part: Part { level: twin.level, ..piece.part.clone() }, rows: piece.rows.clone(), ..piece };
                if is_as_sharp {
                    let packed = self.take_host(cx, source, &taken.at(resolution))?;
                    self.put_host(cx, id, &piece.at(resolution), packed)?;
                } else {
                    let packed = self.take(cx, source, &taken)?;
                    self.put(cx, id, &piece, packed)?;
                }
            }
        }
        self.plane(source).update(&twin, |state| state.standing = Standing::Copied);
        self.coherence.version += 1;
        self.statistics.copies += 1;
        Ok(true)
    }
}
