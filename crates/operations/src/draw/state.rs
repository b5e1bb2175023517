//! The state of a draw, as backends see it. Each block is rebuilt only when its registers change.

use serde::{Deserialize, Serialize};

/// The kinds of primitive that hosts assemble.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Topology {
    /// Points.
    Points,
    /// Separate lines.
    Lines,
    /// Joined lines.
    LineStrip,
    /// Separate triangles.
    #[default]
    Triangles,
    /// Triangles that share an edge with the one before.
    TriangleStrip,
    /// Triangles around the first vertex.
    TriangleFan,
    /// [`Self::Lines`], with a neighbour at each end.
    LinesAdjacent,
    /// [`Self::LineStrip`], with a neighbour at each end.
    LineStripAdjacent,
    /// [`Self::Triangles`], with a neighbour after each vertex.
    TrianglesAdjacent,
    /// [`Self::TriangleStrip`], with a neighbour after each vertex.
    TriangleStripAdjacent,
}

impl Topology {
    /// The kind of primitive that it makes.
    pub fn shape(self) -> Shape {
        match self {
            Self::Points => Shape::Point,
            Self::Lines | Self::LineStrip | Self::LinesAdjacent | Self::LineStripAdjacent => Shape::Line,
            _ => Shape::Triangle,
        }
    }
}

/// What reaches the rasteriser.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Shape {
    /// Points.
    Point,
    /// Lines.
    Line,
    /// Triangles.
    #[default]
    Triangle,
    /// Rectangles, as two triangles each. They are never culled or drawn as outlines.
    Rectangle,
}

impl Shape {
    /// How many vertices the guest gives for each.
    pub fn corners(self) -> u8 {
        match self {
            Self::Point => 1,
            Self::Line => 2,
            Self::Triangle | Self::Rectangle => 3,
        }
    }
}

/// State that a host compiles into a pipeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct FixedState {
    /// Primitives are dropped before the rasteriser.
    pub discard: bool,
    /// How triangles are filled.
    pub fill: Fill,
    /// The last vertex of a primitive gives its flat values, and not the first.
    pub provoking_last: bool,
    /// Depth runs from -w to w, and not from 0.
    pub depth_from_minus_one: bool,
    /// Primitives are clipped to the near and far planes.
    pub depth_clip: bool,
    /// Depth is clamped to the viewport's range.
    pub depth_clamp: bool,
    /// Lines are rectangles, and not runs of pixels.
    pub rectangular_lines: bool,
    /// The pattern of lines, and how many pixels each of its bits covers.
    pub line_stipple: Option<(u16, u16)>,
    /// The rasteriser's samples for each pixel.
    pub samples: u8,
    /// Where they lie, unless that is Vulkan's standard pattern.
    pub sample_places: Option<SamplePlaces>,
    /// The samples that may be covered.
    pub sample_mask: u16,
    /// The pixel program runs for each sample.
    pub sample_shading: bool,
    /// A triangle covers every pixel that it touches.
    pub conservative: bool,
    /// The first colour's alpha narrows the coverage.
    pub alpha_to_coverage: bool,
    /// The truth table of a logic operation: bit `2 * source + destination` is the result.
    pub logic_op: Option<u8>,
    /// How each colour target is written.
    pub blends: [TargetBlend; 8],
}

/// Where the samples of each pixel of a quad lie, row by row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SamplePlaces(pub [[u8; 8]; 4]);

impl SamplePlaces {
    /// Whether the four pixels differ.
    pub fn vary(&self) -> bool {
        self.0 != [self.0[0]; 4]
    }

    /// A sample's x and y, from its pixel's corner.
    pub fn place(&self, pixel: usize, sample: usize) -> [f32; 2] {
        let byte = self.0[pixel][sample];
        // Each half is a signed number of sixteenths from the centre.
        [byte & 15, byte >> 4].map(|half| f32::from(half ^ 8) / 16.0)
    }
}

/// How a triangle is filled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Fill {
    /// Its corners.
    Points,
    /// Its edges.
    Lines,
    /// All of it.
    #[default]
    Solid,
}

/// How one colour target is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct TargetBlend {
    /// A bit for each channel of the host's attachment that is written.
    pub write_mask: u8,
    /// The equations for colour and for alpha, if the target blends.
    pub equations: Option<[Equation; 2]>,
}

/// A blend equation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Equation {
    /// What multiplies the program's colour.
    pub source: Factor,
    /// What multiplies the target's.
    pub destination: Factor,
    /// What joins the two.
    pub op: BlendOp,
}

/// A blend factor: an operand, or one minus it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Factor {
    /// The operand.
    pub operand: BlendOperand,
    /// The factor is one minus the operand.
    pub inverted: bool,
}

/// What a blend factor is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BlendOperand {
    /// Zero.
    Zero,
    /// The program's colour.
    Source,
    /// Its alpha.
    SourceAlpha,
    /// The target's colour.
    Destination,
    /// Its alpha.
    DestinationAlpha,
    /// The lesser of the program's alpha and one minus the target's.
    SourceAlphaSaturated,
    /// The constant colour.
    Constant,
    /// Its alpha.
    ConstantAlpha,
    /// The program's second colour.
    Second,
    /// Its alpha.
    SecondAlpha,
}

/// What joins the two terms of a blend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BlendOp {
    /// Their sum.
    Add,
    /// Source minus destination.
    Subtract,
    /// The lesser.
    Min,
    /// The greater.
    Max,
    /// Destination minus source.
    ReverseSubtract,
}

/// State that a host sets between draws.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DynamicState {
    /// Front faces are culled.
    pub cull_front: bool,
    /// Back faces are culled.
    pub cull_back: bool,
    /// Triangles that run clockwise on the screen face the front.
    pub front_is_clockwise: bool,
    /// The width of lines, in pixels.
    pub line_width: f32,
    /// The depth test, if it is on.
    pub depth_test: Option<Comparison>,
    /// Samples that pass write their depth.
    pub depth_write: bool,
    /// Each two triangles are one of the guest's rectangles or points, and so do not overlap.
    pub pairs_triangles: bool,
    /// The range in which the stored depth must lie.
    pub depth_bounds: Option<[f32; 2]>,
    /// What is added to depth.
    pub depth_bias: Option<DepthBias>,
    /// The stencil test of front and back faces, if it is on.
    pub stencil: Option<[StencilFace; 2]>,
    /// The blend's constant colour.
    pub blend_constant: [f32; 4],
    /// What is counted for queries.
    pub counts: Counts,
}

/// What a backend counts of a draw.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// The samples that pass, for occlusion queries.
    pub samples: bool,
    /// The pipeline statistics that only drawing tells.
    pub statistics: Option<DrawStatistics>,
}

impl Counts {
    /// Whether anything is.
    pub fn any(self) -> bool {
        self.samples || self.statistics.is_some()
    }
}

/// What the vertices and primitives of a host's draw are to the guest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DrawStatistics {
    /// The vertices come from the domain shader.
    pub tessellated: bool,
    /// The primitives come from the geometry shader.
    pub emitted: bool,
    /// Two triangles are one primitive.
    pub paired: bool,
}

/// The pipeline statistics, in the order in which the hardware stores them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    /// Runs of the pixel program.
    Pixels,
    /// Primitives that leave the clipper.
    ClippedPrimitives,
    /// Primitives that reach it.
    ClipperInputs,
    /// Runs of the vertex shader.
    VertexThreads,
    /// Runs of the geometry shader.
    GeometryThreads,
    /// Primitives that it emits.
    EmittedPrimitives,
    /// Primitives that are assembled.
    InputPrimitives,
    /// Their vertices.
    InputVertices,
    /// Patches.
    Patches,
    /// Runs of the domain shader.
    DomainThreads,
    /// Compute threads.
    ComputeThreads,
}

/// The outcomes that pass a test: bit 0 less, bit 1 equal, bit 2 greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Comparison(pub u8);

impl Comparison {
    /// Nothing passes.
    pub const NEVER: Self = Self(0);
    /// Everything passes.
    pub const ALWAYS: Self = Self(7);
}

/// What is added to a primitive's depth.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DepthBias {
    /// In the least steps of the depth format.
    pub constant: f32,
    /// That format has 16 bits.
    pub is_coarse: bool,
    /// Times the primitive's slope.
    pub slope: f32,
    /// The bound on the sum, or 0 for none.
    pub clamp: f32,
}

/// The stencil test of one face.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StencilFace {
    /// The test.
    pub test: Comparison,
    /// What happens when it fails.
    pub fail: StencilOp,
    /// What happens when it passes and the depth test fails.
    pub depth_fail: StencilOp,
    /// What happens when both pass.
    pub pass: StencilOp,
    /// The value that is compared, and that replaces.
    pub reference: u8,
    /// The bits that are compared.
    pub compare_mask: u8,
    /// The bits that are written.
    pub write_mask: u8,
}

/// What a stencil test does to the stored value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StencilOp {
    /// Nothing.
    #[default]
    Keep,
    /// Clears it.
    Zero,
    /// Stores the reference.
    Replace,
    /// Adds one, up to 255.
    IncrementClamp,
    /// Subtracts one, down to 0.
    DecrementClamp,
    /// Inverts it.
    Invert,
    /// Adds one.
    IncrementWrap,
    /// Subtracts one.
    DecrementWrap,
}

/// A viewport with its scissor.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Viewport {
    /// Half its width and height. The width is positive and the height is not zero.
    pub scale: [f32; 2],
    /// Its centre.
    pub offset: [f32; 2],
    /// The depth at the near plane and at the far one.
    pub depth: [f32; 2],
    /// What all the scissors leave.
    pub scissor: Rectangle,
}

/// A rectangle of pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rectangle {
    /// The first column and row.
    pub start: [u32; 2],
    /// The column and row past the last.
    pub end: [u32; 2],
}

impl Rectangle {
    /// The same area, where each pixel has become `factor` by `factor`.
    pub fn times(self, factor: u32) -> Self {
        let [start, end] = [self.start, self.end].map(|corner| corner.map(|at| at.saturating_mul(factor)));
        Self { start, end }
    }

    /// What lies in both.
    pub fn intersection(self, other: Self) -> Self {
        let start = [0, 1].map(|axis| self.start[axis].max(other.start[axis]));
        Self { start, end: [0, 1].map(|axis| self.end[axis].min(other.end[axis]).max(start[axis])) }
    }

    /// Its width and height.
    pub fn size(self) -> [u32; 2] {
        [0, 1].map(|axis| self.end[axis] - self.start[axis])
    }
}
