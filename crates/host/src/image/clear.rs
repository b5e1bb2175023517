//! Clears that the guest makes by writing DCC, CMASK or HTILE.
//!
//! Nothing is ever compressed, so metadata can only say that texels are cleared or that they are
//! as stored. After anything has written it, the next access through it clears the tiles
//! that it marks. An access that writes then marks the metadata as expanded, as the
//! hardware's would, so that changing one field later does not bring the clear back.

use super::format::Class;
use super::kernels::{CoverKey, Source};
use super::plane::{ClearsShown, Part};
use super::transfer::Piece;
use super::{Images, PlaneId};
use crate::acquire::Result;
use crate::encoder::Encoder;
use crate::recording::{Access, UNPLACED_TILES, Uses};
use crate::vk::Descriptor;
use memory::Span;
use operations::draw::Rectangle;
use operations::image::{ColorTarget, DepthTarget, Metadata, Run, View};
use surface::{ComponentSwap, Format, MetadataKind, NumberFormat, Tiling};

/// The kinds of `clear.wgsl`.
const DCC: u32 = 0;
const CMASK: u32 = 1;
const HTILE_DEPTH: u32 = 2;
const HTILE_STENCIL: u32 = 3;

/// Two of its choices. The four before them are DCC's constants.
const REGISTERS: usize = 4;
const FIRST_TEXEL: usize = 5;

/// Its immediates.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Job {
    values: [[u32; 4]; FIRST_TEXEL],
    kind: u32,
    has_registers: u32,
    first: u32,
    dwords: u32,
    layer: u32,
    least_drawn: u32,
    factor: u32,
    fault: u32,
    fault_code: u32,
}

/// What `decide` starts from: a condition for each of the host's clears, and then whether the tiles differ.
const UNDECIDED: [u32; FIRST_TEXEL + 1] = [1, 1, 1, 1, 1, 0];

impl Job {
    /// Points the job at `marks`, which an operation that has just begun declared.
    fn read(&mut self, cx: &Encoder, marks: Span) -> Descriptor {
        let (dwords, lead) = cx.slice(marks).bindable();
        self.first = lead / 4;
        Descriptor::storage(dwords)
    }
}

/// What an access takes a cleared texel to hold.
pub(super) struct ClearValues {
    clears_shown: ClearsShown,
    /// The bits in the registers. A texture unit has none.
    registers: Option<[u32; 2]>,
    alpha_on_msb: bool,
    htile_has_stencil: bool,
}

impl ClearValues {
    pub fn of_texture(alpha_on_msb: bool, writes: bool) -> Self {
        let clears_shown = if writes { ClearsShown::Consumed } else { ClearsShown::AsTexture };
        Self { clears_shown, registers: None, alpha_on_msb, htile_has_stencil: true }
    }

    pub fn of_colour(target: &ColorTarget, writes: bool) -> Self {
        let alpha_on_msb = matches!(target.swap, ComponentSwap::Standard | ComponentSwap::Alternate);
        Self { clears_shown: as_target(writes), registers: Some(target.clear), alpha_on_msb, htile_has_stencil: false }
    }

    pub fn of_depth(target: &DepthTarget, class: Class, writes: bool) -> Self {
        let value = if class == Class::Stencil { target.stencil_clear.into() } else { target.depth_clear };
        let htile_has_stencil = target.htile_has_stencil;
        Self { clears_shown: as_target(writes), registers: Some([value, 0]), alpha_on_msb: false, htile_has_stencil }
    }

    /// The bits of a cleared texel, for each choice whose value the CPU knows.
    fn texels(&self, kind: u32, format: Format, class: Class) -> [[u32; 4]; FIRST_TEXEL] {
        let [low, high] = self.registers.unwrap_or_default();
        if kind == HTILE_DEPTH {
            let depth = Some(f32::from_bits(low)).filter(|depth| *depth > 0.0).map_or(0.0, |depth| depth.min(1.0));
            let bits = |depth: f32| match (class, format.element().bytes) {
                (Class::Colour, 2) => (depth * f32::from(u16::MAX)).round() as u32,
                _ => depth.to_bits(),
            };
            return [0.0, 0.0, 0.0, 1.0, depth].map(|depth| [bits(depth), 0, 0, 0]);
        }
        let [colour, alpha] = ones(format, self.alpha_on_msb);
        let mut texels: [[u32; 4]; FIRST_TEXEL] = bytemuck::cast([0, alpha, colour, colour | alpha, 0]);
        // Registers have room for 64 bits. Wider texels take the first dword for all three colours.
        texels[REGISTERS] = match format.element().bytes {
            bytes @ ..4 => [low & !(u32::MAX << (8 * bytes)), 0, 0, 0],
            16 => [low, low, low, high],
            _ => [low, high, 0, 0],
        };
        texels
    }
}

fn as_target(writes: bool) -> ClearsShown {
    if writes { ClearsShown::Consumed } else { ClearsShown::AsTarget }
}

/// The bits of a texel whose colour is 1 and alpha 0, and of the reverse. Integers count their largest value as 1.
fn ones(format: Format, alpha_on_msb: bool) -> [u128; 2] {
    let widths = format.data.component_bits();
    let alpha = match widths.len() {
        2 | 4 => Some(if alpha_on_msb { widths.len() - 1 } else { 0 }),
        _ => None,
    };
    let (mut ones, mut start) = ([0; 2], 0);
    for (index, &width) in widths.iter().enumerate() {
        let one: u128 = match format.number {
            NumberFormat::Float if width == 32 => 1f32.to_bits().into(),
            NumberFormat::Float => 15 << (width.min(15) - 5),
            NumberFormat::Snorm | NumberFormat::Sint | NumberFormat::Sscaled => (1 << (width - 1)) - 1,
            _ => (1 << width) - 1,
        };
        ones[usize::from(alpha == Some(index))] |= one << start;
        start += width;
    }
    ones
}

/// The metadata of one plane: its number in `clear.wgsl`, the bits that belong to another plane, and
/// the value of its own when it is expanded.
fn fields(kind: MetadataKind, class: Class, bytes: u32, htile_has_stencil: bool) -> Option<[u32; 3]> {
    const STENCIL: u32 = 0x3f0;
    match (kind, class) {
        (MetadataKind::Dcc { .. }, _) if class.is_colour() => Some([DCC, 0, u32::MAX]),
        (MetadataKind::Cmask, _) if class.is_colour() => Some([CMASK, 0, u32::MAX]),
        // What has never been a depth target is kept as colour, where only its size tells stencil from depth.
        (MetadataKind::Htile, Class::Stencil | Class::Colour) if bytes == 1 => Some([HTILE_STENCIL, !STENCIL, STENCIL]),
        (MetadataKind::Htile, Class::Depth16 | Class::Depth24 | Class::Depth32 | Class::Colour) => {
            Some(if htile_has_stencil { [HTILE_DEPTH, STENCIL, 0xffff_f00f] } else { [HTILE_DEPTH, 0, 0xfffc_000f] })
        }
        _ => None,
    }
}

impl Images {
    /// Brings `shown`, which is current, up to date with the metadata of `view`.
    pub(super) fn show_clears(
        &mut self,
        cx: &mut Encoder,
        id: PlaneId,
        view: &View,
        shown: &[Part],
        values: &ClearValues,
    ) -> Result<()> {
        let Some(metadata) = view.metadata else { return Ok(()) };
        let (class, bytes) = (self.plane(id).class, view.format.element().bytes.into());
        let Some([kind, keep, expanded]) = fields(metadata.kind, class, bytes, values.htile_has_stencil) else {
            return Ok(());
        };
        self.watch_metadata(id, metadata);
        let slices = |part: &Part| Part { slices: view.layers.range(), ..part.clone() };
        // Of a volume's first level, a view may show only some slices.
        let shown: Vec<_> =
            shown.iter().map(|part| if view.levels.count == 1 { slices(part) } else { part.clone() }).collect();
        for part in self.plane(id).select(&shown, |state| state.clears_shown < values.clears_shown) {
            let spans = self.plane(id).metadata_spans(&part);
            for &span in &spans {
                self.before_read(cx, span)?;
                self.coherence.watched.insert(span);
            }
            if values.clears_shown == ClearsShown::Consumed {
                self.mark_written(cx, id, std::slice::from_ref(&part))?;
                spans.iter().try_for_each(|&span| cx.claim(span))?;
            }
            for slice in part.slices.clone() {
                self.clear_if_marked(
                    cx,
                    id,
                    Part { level: part.level, slices: slice..slice + 1 },
                    kind,
                    view.format,
                    values,
                )?;
            }
            if values.clears_shown == ClearsShown::Consumed {
                for span in spans {
                    self.outdate_texels(span, None);
                    expand(cx, span, keep, expanded)?;
                }
            }
            self.plane(id).update(&part, |state| state.clears_shown = values.clears_shown);
        }
        Ok(())
    }

    fn watch_metadata(&mut self, id: PlaneId, metadata: Metadata) {
        if self.plane(id).metadata != Some(metadata) {
            self.file(id.image, false);
            let plane = self.plane(id);
            plane.metadata = Some(metadata);
            for part in plane.whole().collect::<Vec<_>>() {
                plane.update(&part, |state| state.clears_shown = ClearsShown::Not);
            }
            self.file(id.image, true);
            self.note_outdated(id);
        }
    }

    fn clear_if_marked(
        &mut self,
        cx: &mut Encoder,
        id: PlaneId,
        layer: Part,
        kind: u32,
        format: Format,
        values: &ClearValues,
    ) -> Result<()> {
        let plane = self.plane(id);
        let (Some(metadata), Some(&all)) = (plane.metadata, plane.metadata_spans(&layer).first()) else {
            return Ok(());
        };
        let is_mapped = cx.memory().require_mapped(all).is_ok();
        let addressing = (plane.layout.metadata_addressing(metadata.kind, layer.level, metadata.base.get()))
            .filter(|_| !metadata.is_linear && is_mapped);
        // Where it is not known which pixels a tile has, all must agree. GCN's drivers clear only the first sample's DCC.
        let marks = match plane.image.surface.tiling {
            _ if !is_mapped => all.start.span(4),
            Tiling::Gfx7(_) if kind == DCC => all.start.span(all.len() / u64::from(plane.image.surface.samples)),
            _ => all,
        };
        if cx.memory().require_mapped(marks).is_err() {
            return Ok(());
        }
        tracing::debug!(image = %plane.image.address, ?layer, kind, "show clears");
        let class = plane.class;
        let (surface, aspect, stand_in) = (plane.image.surface, class.aspect(), class.stand_in());
        let kept = |texel| stand_in.map_or(texel, |stand_in| bytemuck::cast(stand_in.convert(bytemuck::cast(texel))));
        let cached = self.image(id);
        let key = CoverKey { source: Source::Clear, format: cached.format, aspect, samples: surface.kept_samples() };
        let (size, factor) = (surface.level_extent(layer.level), cached.planes[0].resolution.factor());
        let area = Rectangle { start: [0; 2], end: [size.width, size.height] }.times(factor);
        let attachment = (cached.attachment(key.format, layer.level, Run::one(layer.slices.start))?, area);
        let conditional = cx.device().has(crate::vk::Capability::ConditionalRendering);
        let mut job = Job {
            values: values.texels(kind, format, class).map(kept),
            kind,
            has_registers: values.registers.is_some().into(),
            first: 0,
            dwords: (marks.len() / 4) as u32,
            layer: layer.slices.start,
            least_drawn: if conditional { FIRST_TEXEL as u32 } else { 0 },
            factor,
            fault: 0,
            fault_code: if addressing.is_none() { UNPLACED_TILES } else { 0 },
        };
        // RDNA has a DCC code that leaves the colour in each block's first texel, which only a draw can spread.
        let first_texel = match surface.tiling {
            Tiling::Gfx10(_) if kind == DCC => {
                let piece = Piece { rows: 0..1, width: 1, ..self.piece(id, layer) };
                Some(self.take(cx, id, &piece)?)
            }
            _ => None,
        };
        let (kernel, cover) = (self.kernel(cx, Source::Clear, "decide")?, self.cover(cx, key)?);
        let chosen = cx.stage(bytemuck::bytes_of(&UNDECIDED))?;
        let (fault, fault_lead) = cx.recording.fault_word(cx.operation)?.bindable();
        job.fault = fault_lead / 4;
        cx.begin(Uses::new().guest(marks, Access::Read).buffer(chosen, Access::Write))?;
        let descriptors = [(0, job.read(cx, marks)), (2, Descriptor::storage(chosen)), (4, Descriptor::storage(fault))];
        kernel.bind(cx.commands(), &descriptors, bytemuck::bytes_of(&job));
        cx.commands().dispatch([job.dwords.div_ceil(1024), 1, 1]);

        let first_texel = first_texel.unwrap_or(chosen);
        let mut uses = self.image(id).uses(Access::Write);
        cx.begin(uses.guest(marks, Access::Read).buffer(first_texel, Access::Read).buffer(chosen, Access::Read))?;
        let level = cx.stage(bytemuck::bytes_of(&addressing.unwrap_or_else(bytemuck::Zeroable::zeroed)))?;
        let [first_texel, decided, level] = [first_texel, chosen, level].map(Descriptor::storage);
        let buffers = [job.read(cx, marks), first_texel, decided, level];
        cx.commands().begin_pass(&key.attachments(attachment));
        for (choice, bits) in (0..).zip(job.values).filter(|_| conditional) {
            cx.commands().clear_attachment_if(chosen.part(4 * choice, 4), aspect, area.end, bits);
        }
        let stencil = [job.values[REGISTERS][0] as u8, 0xff];
        cover.draw(cx.commands(), area, &buffers, [(bytemuck::bytes_of(&job), stencil)]);
        cx.commands().end_rendering();
        Ok(())
    }
}

/// Sets each dword of `span` to `ones`, but for the bits to `keep`.
fn expand(cx: &mut Encoder, span: Span, keep: u32, ones: u32) -> Result<()> {
    let span = Span { end: span.start + span.len() / 4 * 4, ..span };
    if keep == 0 {
        cx.begin(Uses::new().guest(span, Access::Overwrite))?;
        cx.commands().fill(cx.slice(span), ones);
        return Ok(());
    }
    const MOST_GROUPS: u32 = 1024;
    let kernel = cx.kernel(include_str!("wgsl/expand_metadata.wgsl"), "expand")?;
    for start in (0..span.len()).step_by(1 << 24) {
        let span = (span.start + start).span((span.len() - start).min(1 << 24));
        cx.begin(Uses::new().guest(span, Access::Write))?;
        let ((dwords, lead), count) = (cx.slice(span).bindable(), (span.len() / 4) as u32);
        kernel.bind(
            cx.commands(),
            &[(0, Descriptor::storage(dwords))],
            bytemuck::cast_slice(&[lead / 4, count, keep, ones]),
        );
        cx.commands().dispatch([count.div_ceil(64).min(MOST_GROUPS), 1, 1]);
    }
    Ok(())
}
