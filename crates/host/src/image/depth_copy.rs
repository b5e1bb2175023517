//! Copying depth and stencil into a colour target, as GCN's drivers do with those that they cannot sample.

use super::Images;
use super::attachment::area;
use super::format::Class;
use super::kernels::Source;
use super::plane::Part;
use super::transfer::Piece;
use crate::acquire::Result;
use crate::encoder::Encoder;
use crate::recording::{Access, Uses};
use crate::vk::Descriptor;
use operations::Cause;
use operations::draw::DepthCopy;
use operations::image::{ColorTarget, DepthTarget, Run, View};
use surface::{DataFormat, Format, NumberFormat};

/// The format of plain bits that a target is written as, how many are depth and where, and where stencil is.
fn places(format: Format) -> Option<(DataFormat, [u32; 2], Option<u32>)> {
    use DataFormat::*;
    Some(match (format.data, format.number) {
        (D8, NumberFormat::Uint) => (D8, [0, 0], Some(0)),
        (D16, NumberFormat::Unorm) => (D16, [16, 0], None),
        (D32, NumberFormat::Float) => (D32, [32, 0], None),
        (D8_24, _) => (D32, [24, 0], Some(24)),
        (D24_8, _) => (D32, [24, 8], Some(0)),
        (X24_8_32, _) => (D32_32, [32, 0], Some(32)),
        _ => return None,
    })
}

fn layer(view: &View, layer: u32) -> Part {
    Part { level: view.levels.first, slices: Run::one(view.layers.first + layer).range() }
}

impl Images {
    pub(crate) fn copy_depth(
        &mut self,
        cx: &mut Encoder,
        from: &DepthTarget,
        to: &ColorTarget,
        copy: DepthCopy,
    ) -> Result<()> {
        let (bits, [depth_bits, depth_at], stencil_at) = places(to.view.format)
            .ok_or_else(|| Cause::unsupported(format!("copying depth or stencil into {:?}", to.view.format)))?;
        let view = View { format: Format::new(bits, NumberFormat::Uint), ..to.view };
        let area = copy.area.intersection(area(from.view())).intersection(area(&view));
        let sources = [
            from.depth.filter(|_| copy.planes[0] && depth_bits != 0),
            from.stencil.filter(|_| copy.planes[1] && stencil_at.is_some()),
        ];
        if area.size().contains(&0) || sources == [None; 2] {
            return Ok(());
        }
        self.depth(cx, from, [false; 2], &mut Uses::new())?;
        let (target, ..) = self.colour(cx, &ColorTarget { view, stand_in: None, ..*to }, true)?;
        self.mark_view_written(cx, (target, view))?;
        for number in 0..view.layers.count.min(from.view().layers.count) {
            for piece in self.pieces(cx, target, &layer(&view, number)) {
                let rows = piece.rows.start.max(area.start[1])..piece.rows.end.min(area.end[1]);
                if rows.is_empty() {
                    continue;
                }
                let piece = Piece { rows: rows.clone(), ..piece };
                let packed = self.take(cx, target, &piece)?;
                let (mut uses, mut taken, mut bytes, mut source_row) = (Uses::new(), [packed; 2], [0; 2], 0);
                for (plane, source) in
                    sources.iter().enumerate().filter_map(|(plane, view)| Some((plane, view.as_ref()?)))
                {
                    let id = self.find(
                        cx,
                        (source, self.resolution),
                        Class::depth(source.format).unwrap_or(Class::Depth32),
                        None,
                    )?;
                    let piece = Piece { rows: rows.clone(), ..self.piece(id, layer(source, number)) };
                    taken[plane] = self.take(cx, id, &piece)?;
                    (bytes[plane], source_row) = (piece.elements.packed_bytes.into(), piece.row_elements());
                    uses.buffer(taken[plane], Access::Read);
                }
                let job = [
                    piece.width,
                    rows.len() as u32,
                    area.start[0],
                    area.end[0],
                    copy.written.into(),
                    copy.sample.map_or(u32::MAX, |sample| u32::from(sample).min(from.view().samples() - 1)),
                    source_row,
                    bytes[0],
                    depth_bits,
                    depth_at,
                    stencil_at.filter(|_| bytes[1] != 0).unwrap_or(u32::MAX),
                ];
                let kernel = self.kernel(cx, Source::DepthCopy(piece.elements), "copy_depth")?;
                let buffers: Vec<_> =
                    (0..).zip([packed, packed, taken[0], taken[1]].map(Descriptor::storage)).collect();
                cx.begin(uses.buffer(packed, Access::Write))?;
                kernel.bind(cx.commands(), &buffers, bytemuck::cast_slice(&job));
                cx.commands().dispatch(piece.groups(1));
                self.put(cx, target, &piece, packed)?;
            }
        }
        Ok(())
    }
}
