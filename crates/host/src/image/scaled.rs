//! Images at a higher resolution than the guest's. [`Scaling`](crate::scaling::Scaling) says which those are.

use operations::Cause;
use operations::image::View;
use shader_translate::Resolution;

use super::format::Class;
use super::kernels::Source;
use super::plane::Part;
use super::transfer::Piece;
use super::{Images, PlaneId};
use crate::HostBackend;
use crate::acquire::Result;
use crate::encoder::Encoder;
use crate::recording::{Access, Uses};
use crate::vk::{Descriptor, Slice};

impl Images {
    /// That of the targets of the operation in hand.
    #[inline]
    pub(crate) fn resolution(&self) -> Resolution {
        self.resolution
    }

    /// Gives the targets of the next operations this resolution.
    pub(crate) fn draw_at(&mut self, resolution: Resolution) {
        if std::mem::replace(&mut self.resolution, resolution) != resolution {
            self.coherence.version += 1;
        }
    }

    /// The resolution at which `view` is read: the higher one if its newest texels were drawn at that.
    #[inline]
    pub(super) fn resolution_to_read(&self, view: &View) -> Resolution {
        let higher = self.scaling.resolution;
        let was_drawn = higher.is_scaled()
            && self.planes_at(view).any(|(_, plane)| plane.resolution == higher && !plane.is_stale())
            && self.scaling.suits(view);
        if was_drawn { higher } else { Resolution::GUEST }
    }

    /// The `packed` elements of `from`, repeated or thinned out to fill `to`. One is the other, scaled.
    pub(super) fn resample(&mut self, cx: &mut Encoder, (from, packed): (&Piece, Slice), to: &Piece) -> Result<Slice> {
        let (kernel, result) =
            (self.kernel(cx, Source::Resample(to.elements), "resample")?, cx.scratch(to.packed_bytes())?);
        let job = [to, from].map(|piece| [piece.width, piece.rows.len() as u32]);
        cx.begin(Uses::new().buffer(packed, Access::Read).buffer(result, Access::Overwrite))?;
        let buffers =
            [(0, result), (1, result), (2, packed)].map(|(binding, slice)| (binding, Descriptor::storage(slice)));
        kernel.bind(cx.commands(), &buffers, bytemuck::cast_slice(&job));
        cx.commands().dispatch(to.groups(1));
        Ok(result)
    }

    /// The scaled colour images with four bytes a texel that are current, and at least of this size.
    fn scaled_pictures(&self, [width, height]: [u32; 2]) -> Vec<PlaneId> {
        let mut found = Vec::new();
        for (&image, cached) in &self.catalogue.cached {
            let (plane, surface) = (&cached.planes[0], &cached.planes[0].image.surface);
            let is_picture = plane.class == Class::Colour && surface.element.bytes == 4 && surface.kept_samples() == 1;
            let has_room = surface.extent.width >= width && surface.extent.height >= height;
            if plane.resolution.is_scaled() && is_picture && has_room && !plane.is_stale() {
                found.push(PlaneId { image, plane: 0 });
            }
        }
        found
    }

    /// The host's texels for the first `width` by `height` of the guest's, in rows. It waits for the GPU.
    fn read_scaled(&mut self, cx: &mut Encoder, id: PlaneId, [width, height]: [u32; 2]) -> Result<Vec<u8>> {
        /// So few rows fit in any transfer.
        const ROWS: u32 = 16;
        let (resolution, mut texels) = (self.plane(id).resolution, Vec::new());
        for first in (0..height).step_by(ROWS as usize) {
            let rows = first..height.min(first + ROWS);
            let piece = Piece { rows, width, ..self.piece(id, Part { level: 0, slices: 0..1 }) }.at(resolution);
            let packed = self.take_host(cx, id, &piece)?;
            let [pitch, row_bytes] = [piece.row_elements(), piece.width].map(|elements| 4 * elements as usize);
            cx.residency.read_back(
                &mut cx.recording,
                Uses::new().buffer(packed, Access::Read),
                &[((), packed)],
                |(), bytes| {
                    bytes.chunks(pitch).for_each(|row| texels.extend(&row[..row_bytes]));
                },
            )?;
        }
        Ok(texels)
    }
}

impl HostBackend {
    /// The sharp original of a picture in guest memory, if a target still holds it. `pixels` are rows of four bytes
    /// each, and so is the result, whose sides are longer by the factor of the resolution.
    pub fn scaled_original(&self, size: [u32; 2], pixels: &[u8]) -> Result<Option<Vec<u8>>, Cause> {
        let resolution = self.ahead.scaling.resolution;
        let [factor, middle, width] = [resolution.factor(), resolution.middle(), size[0]].map(|each| each as usize);
        let is_original = |sharp: &[u8]| {
            let rows = sharp.chunks(4 * factor * width).skip(middle).step_by(factor);
            rows.flat_map(|row| row.chunks(4).skip(middle).step_by(factor)).eq(pixels.chunks(4))
        };
        if size.contains(&0) {
            return Ok(None);
        }
        self.with_recorder(|recorder| {
            for id in recorder.images.scaled_pictures(size) {
                let sharp = recorder.images.read_scaled(&mut recorder.cx, id, size)?;
                if is_original(&sharp) {
                    return Ok(Some(sharp));
                }
            }
            Ok(None)
        })
    }
}
