//! Image descriptors (T#).

use crate::image::bits::bits;
use crate::image::view::{Image, Metadata, Run, View};
use memory::GuestAddress;
use pm4::registers::Family;
use pm4::{Generation, Guest};
use shader_translate::isa::Dim;
use surface::gfx7::TileMode;
use surface::{
    DataFormat, Dimension, Extent, Format, Layout, MetadataKind, NumberFormat, Surface, SurfaceError, Tiling,
};

/// RDNA's format for depth that a driver keeps as floats in place of 24 bits.
const FLOAT_CLAMP: u32 = 140;

/// A decoded T#.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Texture {
    /// The descriptor as the guest wrote it.
    pub words: [u32; 8],
    /// What it names.
    pub content: Content,
}

/// What a T# names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    /// Nothing: reads give zero and writes are dropped.
    Null,
    /// FMASK. It is never compressed, so each sample is in the fragment of its own number.
    Fmask,
    /// Something impossible, which is a fault if an access executes.
    Impossible(SurfaceError),
    /// Texels.
    Texels(Box<Texels>),
}

/// A DST_SEL field: where one component of a result comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Select {
    /// The constant 0.
    Zero,
    /// The constant 1.
    One,
    /// A component of the texel, from X as 0.
    Component(u8),
}

/// A T# that names an image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Texels {
    /// What it shows.
    pub view: View,
    /// The layout of the whole image.
    pub layout: Layout,
    /// Which coordinates it takes.
    pub shape: Dim,
    /// Where red, green, blue and alpha come from.
    pub select: [Select; 4],
    /// For X, Y, Z and W, the component of a border colour that stands in for it.
    pub border_order: [u8; 4],
    /// The least level of detail, in 256ths, counted from the image's level 0.
    pub min_lod: u16,
    /// Whether DCC's clear codes take the most significant component for alpha, or the least.
    pub alpha_on_msb: bool,
    /// Whether a comparison clamps its reference to 0 to 1.
    pub clamps_reference: bool,
}

/// The fields that the two families place differently.
struct Fields {
    format: Format,
    extent: Extent,
    levels: u32,
    layers: [u32; 2],
    tiling: Tiling,
    border_order: Option<[u8; 4]>,
    metadata: Option<Metadata>,
}

impl Texture {
    /// Whether its MIN_LOD is set. That is quicker to ask here than of its texels.
    #[inline]
    pub fn has_min_lod(&self) -> bool {
        min_lod(&self.words) != 0
    }

    /// Decodes any eight words.
    pub fn decode(words: [u32; 8], guest: &Guest) -> Self {
        let (format, fmask) = match guest.family() {
            Family::Gcn => (bits(words[1], 20, 6), 44..=56),
            Family::Rdna => (bits(words[1], 20, 9), 156..=168),
        };
        let content = match Dim::ALL.get(bits(words[3], 28, 4).wrapping_sub(8) as usize).copied() {
            Some(_) if fmask.contains(&format) => Content::Fmask,
            Some(shape) if format != 0 => {
                texels(&words, shape, guest).map_or_else(Content::Impossible, |texels| Content::Texels(texels.into()))
            }
            _ => Content::Null,
        };
        Self { words, content }
    }
}

fn min_lod(words: &[u32; 8]) -> u16 {
    bits(words[1], 8, 12) as u16
}

fn texels(words: &[u32; 8], shape: Dim, guest: &Guest) -> Result<Texels, SurfaceError> {
    // With samples there are no levels, and LAST_LEVEL holds the samples' logarithm.
    let (samples, levels) = match (shape, bits(words[3], 16, 4)) {
        (Dim::D2Msaa | Dim::D2MsaaArray, log2) => (1 << log2.min(4), [0, 0]),
        (_, last) => (1, [bits(words[3], 12, 4), last]),
    };
    let mut fields = match guest.family() {
        Family::Gcn => gcn_fields(words, shape, samples, levels[1].max(levels[0]), guest),
        Family::Rdna => rdna_fields(words, shape, levels[0], guest),
    }?;
    if matches!(shape, Dim::D1 | Dim::D1Array) {
        fields.extent.height = 1;
    }
    let surface = Surface {
        dimension: if shape == Dim::D3 { Dimension::Volume } else { Dimension::Layers },
        element: fields.format.element(),
        extent: fields.extent,
        levels: if samples > 1 { 1 } else { fields.levels as u8 },
        samples,
        copies: 1,
        tiling: fields.tiling,
    };
    // The PS4 keeps a memory type in the top two bits.
    let high = bits(words[1], 0, if guest.family() == Family::Gcn { 6 } else { 8 });
    let base = GuestAddress::new(u64::from(words[0]) << 8 | u64::from(high) << 40);
    let image = Image::new(base, surface);
    let layout = image.surface.layout()?;
    let levels = Run::within(levels[0], levels[1], surface.levels.into());
    let layers = Run::within(fields.layers[0], fields.layers[1], surface.level_extent(levels.first).depth);
    let select = [0, 3, 6, 9].map(|first| match bits(words[3], first, 3) {
        1 => Select::One,
        code @ 4.. => Select::Component(code as u8 - 4),
        _ => Select::Zero,
    });
    Ok(Texels {
        view: View { image, format: fields.format, levels, layers, metadata: fields.metadata },
        layout,
        shape,
        select,
        border_order: fields.border_order.unwrap_or_else(|| undo(select)),
        min_lod: min_lod(words),
        clamps_reference: fields.format.number == NumberFormat::Unorm
            || (guest.family() == Family::Rdna && bits(words[1], 20, 9) == FLOAT_CLAMP),
        alpha_on_msb: bits(words[6], 22, 1) != 0,
    })
}

/// The last layer clamps only which cube is read, so a cube that has begun has all six faces.
fn last_face(first: u32, last: u32) -> u32 {
    first + last.saturating_sub(first) / 6 * 6 + 5
}

/// GCN has no BC_SWIZZLE: a component takes the border colour of the first result that it feeds.
fn undo(select: [Select; 4]) -> [u8; 4] {
    [0, 1, 2, 3].map(|own| select.iter().position(|&from| from == Select::Component(own)).map_or(own, |to| to as u8))
}

fn gcn_fields(
    words: &[u32; 8],
    shape: Dim,
    samples: u8,
    last_level: u32,
    guest: &Guest,
) -> Result<Fields, SurfaceError> {
    if bits(words[2], 31, 1) != 0 {
        return Err(SurfaceError::field("INTERLACED", 1));
    }
    let code = bits(words[1], 20, 10);
    let format = Format::from_gfx7(code & 0x3f, code >> 6).ok_or(SurfaceError::field("DATA_FORMAT", code))?;
    let tables = guest.gfx7_tables(bits(words[6], 24, 1) != 0);
    let mode = tables.mode(bits(words[3], 20, 5), format.element(), samples, bits(words[4], 13, 14) + 1)?;
    let (depth, first, last) = (bits(words[4], 0, 13) + 1, bits(words[5], 0, 13), bits(words[5], 13, 13));
    let (depth, layers) = match shape {
        Dim::D3 => (depth, [0, u32::MAX]),
        Dim::Cube => ((depth * 6).max(last_face(first, last) + 1), [first, last_face(first, last)]),
        _ if shape.has_layers() => (depth.max(last + 1), [first, last]),
        _ => (depth.max(first + 1), [first, first]),
    };
    let compressed = guest.generation == Generation::Neo && bits(words[6], 21, 1) != 0;
    Ok(Fields {
        format,
        extent: Extent::new(bits(words[2], 0, 14) + 1, bits(words[2], 14, 14) + 1, depth),
        levels: last_level + 1,
        layers,
        tiling: Tiling::Gfx7(TileMode { pow2_pad: bits(words[3], 25, 1) != 0, ..mode }),
        border_order: None,
        metadata: compressed.then(|| Metadata {
            kind: metadata_kind(mode.order == surface::gfx7::MicroOrder::Depth, false),
            base: GuestAddress::new(u64::from(words[7]) << 8),
            is_linear: false,
        }),
    })
}

fn rdna_fields(words: &[u32; 8], shape: Dim, first_level: u32, guest: &Guest) -> Result<Fields, SurfaceError> {
    /// XYZW, XWYZ, WZYX, WXYZ, ZYXW and YXWZ.
    const BORDER_ORDERS: [[u8; 4]; 6] =
        [[0, 1, 2, 3], [0, 3, 1, 2], [3, 2, 1, 0], [3, 0, 1, 2], [2, 1, 0, 3], [1, 0, 3, 2]];
    const DEPTH_SW_MODE: u32 = 24;
    if bits(words[5], 23, 1) != 0 {
        return Err(SurfaceError::field("CORNER_SAMPLES", 1));
    }
    let code = bits(words[1], 20, 9);
    let format = Format::from_gfx10(code).ok_or(SurfaceError::field("FORMAT", code))?;
    let width = (bits(words[1], 30, 2) | bits(words[2], 0, 12) << 2) + 1;
    let (last, first) = (bits(words[4], 0, 13), bits(words[4], 16, 13));
    let (depth, layers, pitch) = match shape {
        // ARRAY_PITCH makes the two fields a range of the first level's slices.
        Dim::D3 if bits(words[5], 0, 1) != 0 => (((last + 1) << first_level).min(Surface::MAX_SIDE), [first, last], 0),
        Dim::D3 => (last + 1, [0, u32::MAX], 0),
        Dim::Cube => (last_face(first, last) + 1, [first, last_face(first, last)], 0),
        _ if shape.has_layers() => (last.max(first) + 1, [first, last], 0),
        _ => (first + 1, [first, first], bits(words[4], 0, 14) + 1),
    };
    let pitch = if guest.generation == Generation::Gfx10_3 && pitch > width { pitch } else { 0 };
    let sw_mode = bits(words[3], 20, 5);
    let is_depth = sw_mode == DEPTH_SW_MODE
        && matches!(format.data, DataFormat::D8 | DataFormat::D16 | DataFormat::D32 | DataFormat::D8_24);
    Ok(Fields {
        format,
        extent: Extent::new(width, bits(words[2], 14, 14) + 1, depth),
        levels: bits(words[5], 4, 4) + 1,
        layers,
        tiling: guest.tiler().swizzled(sw_mode, 0, pitch)?,
        border_order: BORDER_ORDERS.get(bits(words[3], 25, 3) as usize).copied(),
        metadata: (bits(words[6], 21, 1) != 0).then(|| Metadata {
            kind: metadata_kind(is_depth, bits(words[6], 19, 1) != 0),
            base: GuestAddress::new(u64::from(bits(words[6], 24, 8)) << 8 | u64::from(words[7]) << 16),
            is_linear: false,
        }),
    })
}

fn metadata_kind(is_depth: bool, pipe_aligned: bool) -> MetadataKind {
    if is_depth { MetadataKind::Htile } else { MetadataKind::Dcc { pipe_aligned } }
}
