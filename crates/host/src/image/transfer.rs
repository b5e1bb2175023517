//! Loading and storing: tiled bytes pass through packed order on their way to and from an image.

use std::ops::Range;

use super::format::Class;
use super::kernels::{CoverKey, Elements, Source};
use super::plane::{Part, Plane};
use super::{Images, PlaneId};
use crate::acquire::Result;
use crate::encoder::Encoder;
use crate::recording::{Access, Uses};
use crate::vk::image::{SetEntry, ViewDescription};
use crate::vk::{Descriptor, Slice};
use ash::vk;
use memory::Span;
use operations::Cause;
use operations::draw::Rectangle;
use operations::image::Run;
use shader_translate::Resolution;

/// The most packed bytes that move at once.
const PIECE_BYTES: u64 = 32 << 20;

/// Some whole rows of elements in a part. With samples, the part is one layer.
pub(super) struct Piece {
    pub part: Part,
    pub rows: Range<u32>,
    pub width: u32,
    pub samples: u32,
    pub elements: Elements,
}

impl Piece {
    /// The same texels in an image of this resolution.
    pub fn at(&self, resolution: Resolution) -> Self {
        let factor = resolution.factor();
        Self {
            part: self.part.clone(),
            rows: self.rows.start * factor..self.rows.end * factor,
            width: self.width * factor,
            ..*self
        }
    }

    /// Packed rows are padded to four elements.
    pub fn row_elements(&self) -> u32 {
        self.width.next_multiple_of(4)
    }

    fn planes(&self) -> u32 {
        self.part.slices.len() as u32 * self.samples
    }

    pub fn packed_bytes(&self) -> u64 {
        let row = u64::from(self.row_elements()) * u64::from(self.elements.packed_bytes);
        (row * self.rows.len() as u64 * u64::from(self.planes())).next_multiple_of(16)
    }

    /// The immediates that every shader starts with.
    fn job(&self) -> [u32; 3] {
        [self.width, self.rows.len() as u32, self.rows.start]
    }

    /// The workgroups of 8×8 threads, each of which moves four elements of `rows` rows.
    pub fn groups(&self, rows: u32) -> [u32; 3] {
        [self.width.div_ceil(32), (self.rows.len() as u32).div_ceil(8 * rows), self.planes()]
    }
}

fn runs(range: Range<u32>, size: u64) -> impl Iterator<Item = Range<u32>> + Clone {
    let size = size.clamp(1, u32::MAX.into()) as u32;
    range.clone().step_by(size as usize).map(move |start| start..range.end.min(start.saturating_add(size)))
}

/// Whether nothing has ever been written to a part.
fn is_blank(cx: &Encoder, plane: &Plane, part: &Part) -> bool {
    let memory = cx.memory();
    let blank = |&span: &Span| {
        memory.claimed(span).is_empty() && memory.touched(span).is_empty() && memory.aliases(span).is_empty()
    };
    plane.spans(part).iter().all(blank)
}

impl Images {
    /// All of `part` as one piece.
    pub(super) fn piece(&mut self, id: PlaneId, part: Part) -> Piece {
        let cached = self.image(id);
        let plane = &cached.planes[id.plane];
        let (size, packed_bytes) = (plane.layout.elements(part.level), cached.packed_bytes(id.plane));
        let unorm_one = match plane.class {
            Class::Depth24 => 0xff_ffff,
            Class::Depth16 if packed_bytes == 4 => 0xffff,
            _ => 0,
        };
        let elements = Elements {
            tiled_bytes: plane.image.surface.element.bytes,
            packed_bytes,
            unorm_one,
            stand_in: plane.class.stand_in(),
        };
        let samples = plane.image.surface.kept_samples().into();
        Piece { part, rows: 0..size.height, width: size.width, samples, elements }
    }

    /// Cuts `part` so that each piece's packed and tiled bytes fit a binding.
    pub(super) fn pieces(&mut self, cx: &Encoder, id: PlaneId, part: &Part) -> impl Iterator<Item = Piece> + use<> {
        let whole = self.piece(id, part.clone());
        let row_bytes = u64::from(whole.row_elements() * whole.samples) * u64::from(whole.elements.packed_bytes);
        // A twin that it is copied from may have the higher resolution, even if it has not.
        let most_bytes = PIECE_BYTES / u64::from(self.scaling.resolution.factor().pow(2));
        let placed = self.plane(id).layout.levels()[part.level as usize];
        let tiled_room = u64::from(cx.device().limits().max_storage_buffer_range) / 2;
        let slices = (most_bytes / (row_bytes * u64::from(whole.rows.end))).min(tiled_room / placed.slab_stride);
        let bands =
            runs(whole.rows.clone(), most_bytes / row_bytes.max(placed.slab_size / u64::from(placed.padded.height)));
        let Piece { part: Part { level, .. }, width, samples, elements, .. } = whole;
        runs(part.slices.clone(), if samples > 1 { 1 } else { slices }).flat_map(move |slices| {
            bands.clone().map(move |rows| Piece {
                part: Part { level, slices: slices.clone() },
                rows,
                width,
                samples,
                elements,
            })
        })
    }

    /// Copies `part` from the buffers into the image.
    pub(super) fn load(&mut self, cx: &mut Encoder, id: PlaneId, part: &Part) -> Result<()> {
        let cached = self.image(id);
        let plane = &cached.planes[id.plane];
        if !plane.is_volume() && !matches!(plane.class, Class::Compressed(_)) && is_blank(cx, plane, part) {
            let layers = cached.region(id.plane, part, 0..0).subresource;
            let range = vk::ImageSubresourceRange {
                aspect_mask: layers.aspect_mask,
                base_mip_level: layers.mip_level,
                level_count: 1,
                base_array_layer: layers.base_array_layer,
                layer_count: layers.layer_count,
            };
            cx.begin(&cached.uses(Access::Write))?;
            cx.commands().zero_image(&cached.image, range);
            return Ok(());
        }
        tracing::debug!(image = ?plane.image, ?part, "load");
        let direct = plane.class == Class::Colour
            && !plane.resolution.is_scaled()
            && !plane.is_volume()
            && plane.image.surface.kept_samples() == 1;
        self.statistics.loads += 1;
        for piece in self.pieces(cx, id, part) {
            if direct {
                self.detile_to_layers(cx, id, &piece)?;
                continue;
            }
            let packed = cx.scratch(piece.packed_bytes())?;
            self.reorder(cx, id, &piece, packed, Access::Read)?;
            self.put(cx, id, &piece, packed)?;
        }
        Ok(())
    }

    /// Copies `part` from the image into the buffers. Padding stays as it is.
    pub(super) fn store(&mut self, cx: &mut Encoder, id: PlaneId, part: &Part) -> Result<()> {
        tracing::debug!(image = ?self.plane(id).image, ?part, "store");
        self.statistics.stores += 1;
        self.image(id).redraws.was_read_as_bytes = true;
        for piece in self.pieces(cx, id, part) {
            let packed = self.take(cx, id, &piece)?;
            self.reorder(cx, id, &piece, packed, Access::Write)?;
        }
        Ok(())
    }

    /// Detiles a piece of colour straight into the image.
    fn detile_to_layers(&mut self, cx: &mut Encoder, id: PlaneId, piece: &Piece) -> Result<()> {
        let cached = self.image(id);
        let view = cached.view(ViewDescription {
            kind: vk::ImageViewType::TYPE_2D_ARRAY,
            format: cached.format,
            usage: vk::ImageUsageFlags::STORAGE,
            aspects: vk::ImageAspectFlags::COLOR,
            levels: Run::one(piece.part.level),
            layers: Run { first: 0, count: cached.planes[0].image.surface.extent.depth },
            swizzle: Default::default(),
        })?;
        let (uses, image) = (cached.uses(Access::Write), [(6, SetEntry::Storage(view).descriptor())]);
        self.run_tiling(cx, (id, piece), ("detile_to_layers", Access::Read), uses, &image)
    }

    /// Detiles a piece into `packed`, or tiles it from there if `access` to guest memory writes.
    fn reorder(&mut self, cx: &mut Encoder, id: PlaneId, piece: &Piece, packed: Slice, access: Access) -> Result<()> {
        let (entry, packed_access) =
            if access.writes() { ("tile", Access::Read) } else { ("detile", Access::Overwrite) };
        let mut uses = Uses::new();
        uses.buffer(packed, packed_access);
        self.run_tiling(
            cx,
            (id, piece),
            (entry, access),
            uses,
            &[0, 1].map(|binding| (binding, Descriptor::storage(packed))),
        )
    }

    /// Runs an entry of `tiling.wgsl`, with its `access` to guest memory. `uses` and `other` are its other end.
    fn run_tiling(
        &mut self,
        cx: &mut Encoder,
        (id, piece): (PlaneId, &Piece),
        (entry, access): (&'static str, Access),
        mut uses: Uses,
        other: &[(u32, Descriptor)],
    ) -> Result<()> {
        let kernel = self.kernel(cx, Source::Tiling(piece.elements), entry)?;
        let plane = self.plane(id);
        let addressing = plane.layout.addressing(piece.part.level);
        let rows = plane.image.span(addressing.bytes_of(piece.rows.clone(), piece.part.slices.clone()));
        let span =
            plane.spans(&piece.part).into_iter().fold(Span::EMPTY, Span::hull).intersection(rows).unwrap_or_default();
        let limit = u64::from(cx.device().limits().max_storage_buffer_range);
        if span.len() > limit || span.is_empty() || span.start < plane.image.address {
            return Err(Cause::limit("the size of one slice of an image with split tiles", limit).into());
        }
        let passing = if access.writes() { None } else { cx.residency.copy_in_passing(&mut cx.recording, span)? };
        match passing {
            Some(copy) => cx.begin(uses.buffer(copy, Access::Read))?,
            None => cx.begin(uses.guest(span, access))?,
        }
        let level = cx.stage(bytemuck::bytes_of(&addressing))?;
        let (tiled, lead) = passing.unwrap_or_else(|| cx.slice(span)).bindable();
        let rebase = lead.wrapping_sub((span.start - plane.image.address) as u32);
        let [width, height, first_row] = piece.job();
        let copies = plane.image.surface.copies.into();
        let job = [width, height, first_row, piece.part.slices.start, piece.samples, copies, rebase];
        let buffers = (2..).zip([level, tiled, tiled, tiled].map(Descriptor::storage)).chain(other.iter().copied());
        kernel.bind(cx.commands(), &buffers.collect::<Vec<_>>(), bytemuck::cast_slice(&job));
        cx.commands().dispatch(piece.groups(4));
        Ok(())
    }

    /// Writes packed elements of the guest's resolution to the image.
    pub(super) fn put(&mut self, cx: &mut Encoder, id: PlaneId, piece: &Piece, mut packed: Slice) -> Result<()> {
        let host = piece.at(self.plane(id).resolution);
        if host.width != piece.width {
            packed = self.resample(cx, (piece, packed), &host)?;
        }
        self.put_host(cx, id, &host, packed)
    }

    /// Reads such elements from the image.
    pub(super) fn take(&mut self, cx: &mut Encoder, id: PlaneId, piece: &Piece) -> Result<Slice> {
        let host = piece.at(self.plane(id).resolution);
        let packed = self.take_host(cx, id, &host)?;
        if host.width == piece.width { Ok(packed) } else { self.resample(cx, (&host, packed), piece) }
    }

    /// Writes packed elements of the image's own resolution to it.
    pub(super) fn put_host(&mut self, cx: &mut Encoder, id: PlaneId, piece: &Piece, packed: Slice) -> Result<()> {
        let cached = self.image(id);
        cx.begin(cached.uses(Access::Write).buffer(packed, Access::Read))?;
        let plane = &cached.planes[id.plane];
        if piece.samples == 1 || plane.class == Class::SamplePlanes {
            let row_texels = piece.row_elements() * u32::from(plane.image.surface.element.texels[0]);
            let region = cached.region(id.plane, &piece.part, piece.rows.clone());
            cx.commands().copy_to_image(packed, row_texels, &cached.image, region);
            return Ok(());
        }
        let (format, aspect) = (cached.format, plane.class.aspect());
        let view = cached.attachment(format, 0, Run::one(piece.part.slices.start))?;
        let cover = self.cover(
            cx,
            CoverKey { source: Source::SamplesIn(piece.elements), format, aspect, samples: piece.samples as u8 },
        )?;
        // A shader cannot write stencil on every host, so one draw zeroes it and one sets each bit.
        let bits: &[u8] =
            if aspect == vk::ImageAspectFlags::STENCIL { &[0, 1, 2, 4, 8, 16, 32, 64, 128] } else { &[0] };
        let [width, height, first_row] = piece.job();
        let jobs: Vec<_> = bits.iter().map(|&bit| [width, height, first_row, bit.into()]).collect();
        let draws = jobs
            .iter()
            .zip(bits)
            .map(|(job, &bit)| (bytemuck::cast_slice(job), [bit, if bit == 0 { 0xff } else { bit }]));
        let area = Rectangle { start: [0, first_row], end: [width, piece.rows.end] };
        cover.pass(cx.commands(), (view, area), &[Descriptor::storage(packed); 2], draws);
        Ok(())
    }

    /// Reads those from it.
    pub(super) fn take_host(&mut self, cx: &mut Encoder, id: PlaneId, piece: &Piece) -> Result<Slice> {
        let packed = cx.scratch(piece.packed_bytes())?;
        let cached = self.image(id);
        cx.begin(cached.uses(Access::Read).buffer(packed, Access::Overwrite))?;
        let plane = &cached.planes[id.plane];
        if piece.samples == 1 || plane.class == Class::SamplePlanes {
            let texels = u32::from(plane.image.surface.element.texels[0]);
            let mut region = cached.region(id.plane, &piece.part, piece.rows.clone());
            region.extent.width = region.extent.width.min(piece.width * texels);
            cx.commands().copy_from_image(&cached.image, region, packed, piece.row_elements() * texels);
            return Ok(packed);
        }
        let aspects = plane.class.aspect();
        let view = cached.view(ViewDescription {
            kind: vk::ImageViewType::TYPE_2D,
            format: cached.format,
            usage: vk::ImageUsageFlags::SAMPLED,
            aspects,
            levels: Run::one(0),
            layers: Run::one(piece.part.slices.start),
            swizzle: Default::default(),
        })?;
        let entry = if aspects == vk::ImageAspectFlags::DEPTH { "take_depths" } else { "take_integers" };
        let kernel = self.kernel(cx, Source::SamplesOut(piece.elements), entry)?;
        let descriptors = [
            (0, Descriptor::storage(packed)),
            (1, Descriptor::storage(packed)),
            (2, SetEntry::Sampled(view).descriptor()),
        ];
        kernel.bind(cx.commands(), &descriptors, bytemuck::cast_slice(&piece.job()));
        cx.commands().dispatch(piece.groups(1));
        Ok(packed)
    }
}
