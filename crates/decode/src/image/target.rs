//! Colour and depth targets, from the CB and DB registers.

use crate::register_file::RegisterFile;
use memory::{GuestAddress, Span};
use operations::image::{ColorTarget, DepthTarget, Image, Metadata, Run, StandIn, View};
use operations::{Cause, Writer};
use pm4::registers::*;
use pm4::support::refusals;
use pm4::{Generation, Guest};
use smallvec::SmallVec;
use surface::gfx7::DepthInfo;
use surface::{ComponentSwap, DataFormat, Dimension, Extent, Format, MetadataKind, NumberFormat};
use surface::{Surface, SurfaceError, Tiling};

/// Spans that a draw writes, and what they hold.
type Written = SmallVec<[(Span, Writer); 4]>;

/// Reads the registers of either family.
struct Reader<'a> {
    registers: &'a RegisterFile,
    guest: &'a Guest,
}

impl Reader<'_> {
    /// GCN has no registers for the high bits.
    fn address(&self, low: Register, high: Register) -> GuestAddress {
        match self.guest.family() {
            Family::Gcn => GuestAddress::new(u64::from(self.registers.get(low)) << 8),
            Family::Rdna => self.registers.address(low, high),
        }
    }

    fn impossible(&self, register: Register, problem: impl ToString) -> Cause {
        Cause::register(register, self.registers.get(register), problem.to_string())
    }

    /// GCN's registers give the padded size of one level, in tiles of 8×8.
    fn gcn_extent(&self, pitch_tile_max: Field, slice_tile_max: Field, layers: u32) -> Extent {
        let pitch = (self.registers.field(pitch_tile_max) + 1) * 8;
        Extent::new(pitch, ((self.registers.field(slice_tile_max) + 1) * 64 / pitch).max(1), layers)
    }

    fn color_surface(&self, slot: usize, format: Format, layers: u32) -> Result<Surface, SurfaceError> {
        let field = |field: Field| self.registers.field(field.at(slot));
        let element = format.element();
        let samples = 1 << field(CB_COLOR_ATTRIB::NUM_FRAGMENTS);
        if self.guest.family() == Family::Gcn {
            let extent = self.gcn_extent(CB_COLOR_PITCH::TILE_MAX.at(slot), CB_COLOR_SLICE::TILE_MAX.at(slot), layers);
            // The PS4 Pro has its alternate tiling where RDNA has NBC_TILING.
            let tables = self.guest.gfx7_tables(self.registers.get(CB_COLOR_INFO.at(slot)) >> 31 != 0);
            let mode = tables.mode(field(CB_COLOR_ATTRIB::TILE_MODE_INDEX), element, samples, extent.width)?;
            return Ok(Surface { samples, ..Surface::flat(element, extent, Tiling::Gfx7(mode)) });
        }
        let sizes = [CB_COLOR_ATTRIB2::MIP0_WIDTH, CB_COLOR_ATTRIB2::MIP0_HEIGHT, CB_COLOR_ATTRIB3::MIP0_DEPTH];
        let [width, height, depth] = sizes.map(|size| field(size) + 1);
        let (dimension, depth) = match field(CB_COLOR_ATTRIB3::RESOURCE_TYPE) {
            2 => (Dimension::Volume, depth),
            _ => (Dimension::Layers, depth.max(layers)),
        };
        Ok(Surface {
            dimension,
            element,
            extent: Extent::new(width, height, depth),
            levels: if samples > 1 { 1 } else { field(CB_COLOR_ATTRIB2::MAX_MIP) as u8 + 1 },
            samples,
            copies: 1,
            tiling: self.guest.tiler().swizzled(field(CB_COLOR_ATTRIB3::COLOR_SW_MODE), 0, 0)?,
        })
    }

    fn color_metadata(&self, slot: usize) -> Option<Metadata> {
        let is_set = |field: Field| self.registers.is_set(field.at(slot));
        let (kind, low, high) = if is_set(CB_COLOR_INFO::DCC_ENABLE) && self.guest.generation != Generation::Gfx7 {
            let pipe_aligned = is_set(CB_COLOR_ATTRIB3::DCC_PIPE_ALIGNED);
            (MetadataKind::Dcc { pipe_aligned }, CB_COLOR_DCC_BASE, CB_COLOR_DCC_BASE_EXT)
        } else if is_set(CB_COLOR_INFO::FAST_CLEAR) {
            (MetadataKind::Cmask, CB_COLOR_CMASK, CB_COLOR_CMASK_BASE_EXT)
        } else {
            return None;
        };
        let is_linear = match self.guest.family() {
            Family::Gcn => is_set(CB_COLOR_INFO::CMASK_IS_LINEAR) || is_set(CB_COLOR_INFO::CMASK_ADDR_TYPE),
            Family::Rdna => is_set(CB_COLOR_ATTRIB3::META_LINEAR),
        };
        Some(Metadata { kind, base: self.address(low.at(slot), high.at(slot)), is_linear })
    }

    /// `sw_mode` and `tile_split` are the fields of DB_Z_INFO or of DB_STENCIL_INFO.
    fn depth_surface(
        &self,
        format: Format,
        [sw_mode, tile_split]: [Field; 2],
        layers: u32,
    ) -> Result<Surface, SurfaceError> {
        let field = |field| self.registers.field(field);
        let samples = 1 << field(DB_Z_INFO::NUM_SAMPLES);
        let (extent, levels, tiling) = if self.guest.family() == Family::Gcn {
            let extent = self.gcn_extent(DB_DEPTH_SIZE::PITCH_TILE_MAX, DB_DEPTH_SLICE::SLICE_TILE_MAX, layers);
            let info = DepthInfo { depth_info: self.registers.get(DB_DEPTH_INFO), tile_split: field(tile_split) };
            (extent, 1, Tiling::Gfx7(self.guest.gfx7_tables(false).depth_mode(info, extent.width)?))
        } else {
            let extent = Extent::new(field(DB_DEPTH_SIZE_XY::X_MAX) + 1, field(DB_DEPTH_SIZE_XY::Y_MAX) + 1, layers);
            let levels = if samples > 1 { 1 } else { field(DB_Z_INFO::MAXMIP) as u8 + 1 };
            (extent, levels, self.guest.tiler().swizzled(field(sw_mode), 0, 0)?)
        };
        Ok(Surface { levels, samples, ..Surface::flat(format.element(), extent, tiling) })
    }

    /// A field that only RDNA has.
    fn rdna(&self, field: Field) -> u32 {
        if self.guest.family() == Family::Rdna { self.registers.field(field) } else { 0 }
    }
}

/// One level of the surface at `base`, if such a surface can exist.
fn target_view(
    base: GuestAddress,
    surface: Surface,
    format: Format,
    level: u32,
    layers: [u32; 2],
) -> Result<View, SurfaceError> {
    surface.layout()?;
    if level >= surface.levels.into() {
        return Err(SurfaceError::field("MIP_LEVEL", level));
    }
    let layers = Run::within(layers[0], layers[1], surface.level_extent(level).depth);
    Ok(View { image: Image::new(base, surface), format, levels: Run::one(level), layers, metadata: None })
}

fn add_spans(view: &View, writer: Writer, written: &mut Written) {
    if let Ok(layout) = view.image.surface.layout() {
        written.extend(view.spans(&layout).into_iter().map(|span| (span, writer)));
        written.extend(view.metadata_spans(&layout).map(|span| (span, Writer::Metadata)));
    }
}

impl RegisterFile {
    /// The target in `slot`, or `None` if its format is INVALID.
    pub fn color_target(&self, slot: usize, guest: &Guest) -> Result<Option<ColorTarget>, Cause> {
        let reader = Reader { registers: self, guest };
        let field = |field: Field| self.field(field.at(slot));
        if field(CB_COLOR_INFO::FORMAT) == 0 {
            return Ok(None);
        }
        self.refuse(refusals::COLOR_TARGET, slot)?;
        let mut format = Format::from_color_target(field(CB_COLOR_INFO::FORMAT), field(CB_COLOR_INFO::NUMBER_TYPE))
            .ok_or_else(|| reader.impossible(CB_COLOR_INFO.at(slot), "there is no such FORMAT"))?;
        if self.is_set(CB_COLOR_CONTROL::DEGAMMA_ENABLE)
            && matches!((format.data, format.number), (DataFormat::D8 | DataFormat::D8_8_8_8, NumberFormat::Unorm))
        {
            format.number = NumberFormat::Srgb;
        }
        let layers = [field(CB_COLOR_VIEW::SLICE_START), field(CB_COLOR_VIEW::SLICE_MAX)];
        let base = reader.address(CB_COLOR_BASE.at(slot), CB_COLOR_BASE_EXT.at(slot));
        let level = reader.rdna(CB_COLOR_VIEW::MIP_LEVEL.at(slot));
        let blamed = if guest.family() == Family::Gcn { CB_COLOR_ATTRIB } else { CB_COLOR_ATTRIB3 };
        let view = reader
            .color_surface(slot, format, layers[0].max(layers[1]) + 1)
            .and_then(|surface| target_view(base, surface, format, level, layers))
            .map_err(|error| reader.impossible(blamed.at(slot), error))?;
        Ok(Some(ColorTarget {
            view: View { metadata: reader.color_metadata(slot), ..view },
            swap: ComponentSwap::from_code(field(CB_COLOR_INFO::COMP_SWAP)),
            stand_in: StandIn::of_target(format),
            clear: [CB_COLOR_CLEAR_WORD0, CB_COLOR_CLEAR_WORD1].map(|word| self.get(word.at(slot))),
        }))
    }

    /// The bound target, or `None` if both formats are INVALID.
    pub fn depth_target(&self, guest: &Guest) -> Result<Option<DepthTarget>, Cause> {
        let reader = Reader { registers: self, guest };
        let slice = |low, high| self.field(low) | reader.rdna(high) << 11;
        let layers = [
            slice(DB_DEPTH_VIEW::SLICE_START, DB_DEPTH_VIEW::SLICE_START_HI),
            slice(DB_DEPTH_VIEW::SLICE_MAX, DB_DEPTH_VIEW::SLICE_MAX_HI),
        ];
        let htile = self.is_set(DB_Z_INFO::TILE_SURFACE_ENABLE).then(|| Metadata {
            kind: MetadataKind::Htile,
            base: reader.address(DB_HTILE_DATA_BASE, DB_HTILE_DATA_BASE_HI),
            is_linear: guest.family() == Family::Gcn && self.is_set(DB_HTILE_SURFACE::LINEAR),
        });
        let plane = |format, tiling: [Field; 2], base, metadata| {
            let view = reader
                .depth_surface(format, tiling, layers[0].max(layers[1]) + 1)
                .and_then(|surface| target_view(base, surface, format, reader.rdna(DB_DEPTH_VIEW::MIPID), layers))
                .map_err(|error| reader.impossible(tiling[0].register(), error))?;
            Ok::<_, Cause>(View { metadata, ..view })
        };
        let depth_format = match self.field(DB_Z_INFO::FORMAT) {
            0 => None,
            1 => Some(Format::new(DataFormat::D16, NumberFormat::Unorm)),
            2 => Some(Format::new(DataFormat::D8_24, NumberFormat::Unorm)),
            _ => Some(Format::new(DataFormat::D32, NumberFormat::Float)),
        };
        let depth = depth_format.map(|format| {
            let base = reader.address(DB_Z_READ_BASE, DB_Z_READ_BASE_HI);
            plane(format, [DB_Z_INFO::SW_MODE, DB_Z_INFO::TILE_SPLIT], base, htile)
        });
        let htile_has_stencil = !self.is_set(DB_STENCIL_INFO::TILE_STENCIL_DISABLE);
        let stencil = self.is_set(DB_STENCIL_INFO::FORMAT).then(|| {
            let base = reader.address(DB_STENCIL_READ_BASE, DB_STENCIL_READ_BASE_HI);
            let tiling = [DB_STENCIL_INFO::SW_MODE, DB_STENCIL_INFO::TILE_SPLIT];
            plane(Format::new(DataFormat::D8, NumberFormat::Uint), tiling, base, htile.filter(|_| htile_has_stencil))
        });
        let (depth, stencil) = (depth.transpose()?, stencil.transpose()?);
        Ok(depth.or(stencil).map(|_| DepthTarget {
            depth,
            stencil,
            htile_has_stencil,
            depth_clear: self.get(DB_DEPTH_CLEAR),
            stencil_clear: self.field(DB_STENCIL_CLEAR::CLEAR) as u8,
        }))
    }
}

/// What a draw to `target` may write.
pub(crate) fn color_writes(target: &ColorTarget) -> Written {
    let mut written = Written::new();
    add_spans(&target.view, Writer::ColourTarget, &mut written);
    written
}

/// Where depth and stencil are written, as colour, if that is not where they are read. A base of 0 names no place.
pub(crate) fn written_elsewhere(
    target: &DepthTarget,
    registers: &RegisterFile,
    guest: &Guest,
) -> [Option<ColorTarget>; 2] {
    let planes = [
        (&target.depth, DB_Z_WRITE_BASE, DB_Z_WRITE_BASE_HI),
        (&target.stencil, DB_STENCIL_WRITE_BASE, DB_STENCIL_WRITE_BASE_HI),
    ];
    planes.map(|(view, low, high)| {
        let (view, base) = (view.as_ref()?, Reader { registers, guest }.address(low, high));
        let image =
            Some(Image::new(base, view.image.surface)).filter(|image| base.get() != 0 && *image != view.image)?;
        let view = View { image, metadata: None, ..*view };
        Some(ColorTarget { view, swap: ComponentSwap::from_code(0), clear: [0; 2], stand_in: None })
    })
}

/// What a draw may write, if it writes `depth` or `stencil`.
pub(crate) fn depth_writes(target: &DepthTarget, depth: bool, stencil: bool) -> Written {
    let mut written = Written::new();
    for (view, writes, writer) in [(&target.depth, depth, Writer::Depth), (&target.stencil, stencil, Writer::Stencil)] {
        if let Some(view) = view.as_ref().filter(|_| writes) {
            add_spans(view, writer, &mut written);
        }
    }
    written.dedup();
    written
}
