//! The register state that shapes a vertex or pixel program's inputs and outputs.

use serde::{Deserialize, Serialize};

use super::adjustments::{DepthAdjustment, SourceScale};

/// How many distances every host clips and culls by, together.
pub const HOST_DISTANCES: u32 = 8;

/// How many parameters a vertex can pass to its pixels.
pub const MAX_VARYINGS: usize = 32;

/// Words of user data past the 32 registers. They carry state that changes too often to compile in.
pub mod state_word {
    /// The width and height of points, as floats. For points that are quads: how far a corner lies from the centre
    /// in clip space, for each pixel of the diameter if vertices give one.
    pub const POINT_SIZE: usize = 32;
    /// The least radius that a vertex may ask for, and in the high half the greatest, in sixteenths of a pixel.
    pub const POINT_BOUNDS: usize = 34;
    /// Six user clip planes of four floats.
    pub const CLIP_PLANES: usize = 35;
    /// How many words there are, the registers included.
    pub const END: usize = CLIP_PLANES + 24;
}

/// The side of the square viewport into which positions given in pixels are mapped.
pub const WINDOW_SIZE: f32 = 16384.0;

/// A program that runs as a host vertex shader: a wave of one lane for each vertex.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct VertexStage {
    /// How many scalar registers are loaded from user data.
    pub user_sgprs: u8,
    /// The hardware stage, which decides where the inputs are.
    pub launch: Launch,
    /// The user data that an indirect draw overwrites.
    pub indirect: Option<IndirectWords>,
    /// How the host's vertices map to the guest's.
    pub expansion: Expansion,
    /// Set if its vertices come from groups that kernels filled.
    pub feed: Option<crate::geometry::Feed>,
    /// What the exports mean.
    pub outputs: VertexOutputs,
}

/// The hardware stage that a vertex program was written for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Launch {
    /// Code of Doorbell's own, which takes no registers.
    #[default]
    Bare,
    /// The VS stage.
    Legacy {
        /// GCN divides the instance number by these for v1 and v2.
        step_rates: [u32; 2],
        /// v2 is the primitive's number.
        primitive_id: bool,
    },
    /// The primitive shader, with no geometry shader.
    Ngg {
        /// v0 arrives ready to export.
        passthrough: bool,
        /// The vertices of a primitive: 1 to 3.
        corners: u8,
    },
}

/// Which words of user data an indirect draw fills from its arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct IndirectWords {
    /// The base vertex, or the first vertex of a draw without indices.
    pub base_vertex: Option<u8>,
    /// The first instance.
    pub base_instance: Option<u8>,
    /// The draw's place in a multi-draw.
    pub draw_index: Option<u8>,
}

/// Primitives that hosts lack, drawn without indices as lists of triangles or lines.
///
/// The host numbers its vertices from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Expansion {
    /// The host assembles the primitives.
    #[default]
    None,
    /// Each six host vertices are the corners `pattern` of a step that advances `stride` vertices.
    Quads {
        /// 4 for a list and 2 for a strip.
        stride: u8,
        /// The two triangles.
        pattern: [u8; 6],
    },
    /// A fan whose every triangle has vertex 0 as its first corner, or else as its last.
    Polygon {
        /// Vertex 0 comes last.
        hub_last: bool,
    },
    /// Each six host vertices are the rectangle that three guest vertices span.
    Rectangles,
    /// Each six host vertices are one point.
    Points,
}

/// How the host's viewport differs from the guest's, so that primitives can run past that one's edge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Widening {
    /// How often its width and its height are doubled.
    pub doublings: [u8; 2],
    /// Primitives that lie wholly past one edge of the guest's are dropped.
    pub discards: bool,
}

/// What a vertex's position and parameter exports mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct VertexOutputs {
    /// The form of the position.
    pub position: PositionForm,
    /// What becomes of it for the host's viewport.
    pub widening: Widening,
    /// Each point is two triangles.
    pub points_as_quads: bool,
    /// Which of the miscellaneous, first distance and second distance vectors follow the position.
    pub vectors: [bool; 3],
    /// Where a point's size comes from; `None` for other primitives.
    pub point_size: Option<PointSize>,
    /// The miscellaneous vector names a layer.
    pub layer: bool,
    /// The targets' last layer, which takes those past it too.
    pub last_layer: u16,
    /// The miscellaneous vector names a viewport.
    pub viewport: bool,
    /// The miscellaneous vector says whether the edge that the vertex begins is drawn.
    pub edge_flag: bool,
    /// How many vertices a primitive has, if a host vertex [needs to know](Self::need_primitives) its own.
    pub corners: u8,
    /// The exported distances that clip.
    pub clip_distances: u8,
    /// The exported distances that only cull.
    pub cull_distances: u8,
    /// The user clip planes that are on.
    pub clip_planes: u8,
    /// The one depth plane that clips, when the other does not. Hosts switch both together.
    pub lone_depth_plane: Option<DepthPlane>,
    /// What the pixel program reads, by host location.
    pub varyings: Varyings,
}

impl VertexOutputs {
    /// How many cull distances the host has: the exported ones, then one for each edge of a widened viewport.
    pub fn host_cull_distances(&self) -> u32 {
        self.cull_distances.count_ones() + 4 * u32::from(self.widening.discards)
    }
    /// How many clip distances the host has: the exported ones, then the user planes, then a lone depth plane.
    pub fn host_clip_distances(&self) -> u32 {
        self.clip_distances.count_ones() + self.clip_planes.count_ones() + u32::from(self.lone_depth_plane.is_some())
    }
}

/// How PA_CL_VTE_CNTL says a position is given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct PositionForm {
    /// x and y count pixels, and no viewport scales them.
    pub in_pixels: bool,
    /// x and y are already divided by w.
    pub xy_divided: bool,
    /// z is already divided by w.
    pub z_divided: bool,
    /// The fourth component is 1/w.
    pub w_inverted: bool,
    /// The viewport runs from right to left, which no host's does.
    pub mirrored: bool,
}

/// The source of a point's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PointSize {
    /// [`state_word::POINT_SIZE`].
    State,
    /// The miscellaneous vector.
    Exported,
}

/// A plane that bounds depth in clip space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum DepthPlane {
    /// z = 0.
    NearZero,
    /// z = -w.
    NearMinusW,
    /// z = w.
    Far,
}

/// How a parameter varies over a primitive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Interpolation {
    /// The provoking vertex's bits.
    #[default]
    Flat,
    /// Linear in clip space.
    Perspective,
    /// Linear on the screen.
    Linear,
}

/// A parameter, read in one way. One that is read in two ways takes two host locations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Varying {
    /// The number of the parameter export.
    pub parameter: u8,
    /// How it is read.
    pub interpolation: Interpolation,
    /// Which half of each component is read, 0 or 1, if those hold half floats. The host gets them as floats.
    pub half: Option<u8>,
    /// The corner of the primitive whose bits it has, if it is flat and does not have the provoking vertex's.
    pub corner: Option<u8>,
}

/// The varyings of a pixel program, in the order of their host locations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Varyings {
    list: [Varying; MAX_VARYINGS],
    count: u8,
}

impl Varyings {
    /// The varyings.
    pub fn as_slice(&self) -> &[Varying] {
        &self.list[..usize::from(self.count)]
    }

    /// The location of `varying`, which is added if it is new. `None` if there is no room.
    pub fn insert(&mut self, varying: Varying) -> Option<u8> {
        if let Some(location) = self.as_slice().iter().position(|&known| known == varying) {
            return Some(location as u8);
        }
        *self.list.get_mut(usize::from(self.count))? = varying;
        self.count += 1;
        Some(self.count - 1)
    }
}

impl std::hash::Hash for Varyings {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.as_slice().hash(state);
    }
}

/// A pixel program: a wave of one quad.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct PixelStage {
    /// How many scalar registers are loaded from user data.
    pub user_sgprs: u8,
    /// SPI_PS_INPUT_ENA: the inputs that are loaded.
    pub inputs_loaded: u16,
    /// SPI_PS_INPUT_ADDR: the inputs that have registers.
    pub inputs_placed: u16,
    /// Facing is all ones or zero, and not a float's sign.
    pub front_face_as_mask: bool,
    /// The position is the pixel's corner, and not its centre.
    pub position_at_corner: bool,
    /// The position is the sample's, when the program runs for each sample.
    pub position_at_sample: bool,
    /// The coverage of every pixel, if only one of the rasteriser and the targets has several samples.
    pub whole_coverage: Option<u16>,
    /// The program runs for each sample.
    pub per_sample: bool,
    /// Where each attribute comes from.
    pub attributes: Attributes,
    /// What a point sprite's coordinate holds in each component.
    pub sprite: [SpriteComponent; 4],
    /// What each colour export holds and where it goes.
    pub colors: [ColorExport; 8],
    /// The second colour export is the second source of the first target's blend.
    pub dual_source: bool,
    /// What the depth export holds.
    pub depth: DepthExport,
    /// The program may discard pixels.
    pub kills: bool,
    /// Depth and stencil are tested and written before the program runs.
    pub early_tests: bool,
    /// Pixels at one place run one after another, in the order of their primitives.
    pub ordered: bool,
    /// How many scalar registers after the primitive mask say which earlier waves to wait for.
    pub collision_sgprs: u8,
    /// The depth bounds test is on.
    pub tests_depth_bounds: bool,
    /// Triangles are drawn as lines or points, of which some are left out.
    pub hides_edges: bool,
    /// Each point is two triangles.
    pub points_as_quads: bool,
    /// What becomes of depth. [`DepthExport::depth`] is then set.
    pub depth_adjustment: Option<DepthAdjustment>,
    /// What becomes of colour.
    pub source_scale: Option<SourceScale>,
}

impl PixelStage {
    pub(crate) fn attribute(&self, interp: &crate::isa::Interp) -> Attribute {
        self.attributes.0.get(usize::from(interp.attribute)).copied().unwrap_or_default()
    }
}

/// The push constants of a pixel shader that tests depth bounds, or stores a stencil reference, for a device that cannot.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct HostTests {
    /// The device address of a copy of the depth target, row by row.
    pub depth_address: u64,
    /// The texels from one of its rows to the next.
    pub row_texels: u32,
    /// The number of its last texel.
    pub last_texel: u32,
    /// 2 for fractions, and 4 for floats.
    pub texel_bytes: u32,
    /// The least and the greatest depth that pass.
    pub bounds: [f32; 2],
    /// Only pixels whose stencil reference has this bit are kept, or all if it is 0.
    pub stencil_bit: u32,
}

/// The source of each attribute.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attributes(pub [Attribute; MAX_VARYINGS]);

/// The source of an attribute, from SPI_PS_INPUT_CNTL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Attribute {
    /// A constant: bit 1 is x, y and z, and bit 0 is w.
    Constant(u8),
    /// A parameter, interpolated.
    Smooth(u8),
    /// A parameter whose components are pairs of half floats, interpolated.
    Halves(u8),
    /// A parameter of the provoking vertex.
    Flat(u8),
    /// A parameter of each vertex, just as it was exported.
    Corners(u8),
    /// The place within a point sprite.
    Sprite,
    /// The pixel's place in its target, and then within a point.
    Generated,
}

impl Default for Attribute {
    fn default() -> Self {
        Self::Constant(0)
    }
}

/// One component of a point sprite's coordinate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SpriteComponent {
    /// 0.
    #[default]
    Zero,
    /// 1.
    One,
    /// 0 at the left and 1 at the right.
    Right,
    /// 0 at the top and 1 at the bottom.
    Down,
    /// 1 at the top and 0 at the bottom.
    Up,
}

/// How an export packs its components, in the order of SPI_SHADER_COL_FORMAT's values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ExportFormat {
    /// Nothing.
    #[default]
    Zero,
    /// 32 bits of red.
    R32,
    /// 32 bits each of red and green.
    Rg32,
    /// 32 bits each of red and alpha.
    Ra32,
    /// Four half floats.
    Float16,
    /// Four 16-bit fractions.
    Unorm16,
    /// Four signed 16-bit fractions.
    Snorm16,
    /// Four 16-bit integers.
    Uint16,
    /// Four signed 16-bit integers.
    Sint16,
    /// Four dwords.
    Rgba32,
}

impl ExportFormat {
    /// The format that a register's field names.
    pub fn from_field(field: u32) -> Option<Self> {
        use ExportFormat::*;
        [Zero, R32, Rg32, Ra32, Float16, Unorm16, Snorm16, Uint16, Sint16, Rgba32].get(field as usize).copied()
    }
}

/// The type in which a host attachment takes its colours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ColorType {
    /// Floats, for normalised formats too.
    #[default]
    Float,
    /// Unsigned integers.
    Uint,
    /// Signed integers.
    Sint,
}

/// One colour export.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct ColorExport {
    /// How it is packed; [`ExportFormat::Zero`] if nothing takes it.
    pub format: ExportFormat,
    /// The colour target that takes it.
    pub target: u8,
    /// That target's type.
    pub ty: ColorType,
    /// For each channel of the host's attachment, the component that it takes.
    pub components: [u8; 4],
}

/// The depth export.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct DepthExport {
    /// Depth replaces the primitive's.
    pub depth: bool,
    /// A stencil reference replaces the register's.
    pub stencil: bool,
    /// A sample mask narrows the coverage.
    pub sample_mask: bool,
}
