//! A draw's vertices, and the primitives that they make.

use crate::draw::state::{Shape, Topology};
use memory::{GuestAddress, Span};

/// How many vertices a direct draw may have, over all its instances.
pub const MOST_VERTICES: u64 = 1 << 28;

/// The primitive types of VGT_PRIMITIVE_TYPE.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Primitive {
    /// One that hosts have too.
    Plain(Topology),
    /// Patches, for tessellation.
    Patches,
    /// Three corners for each rectangle.
    Rectangles,
    /// A line strip that returns to its start.
    LineLoop,
    /// Four corners for each quad.
    Quads,
    /// Quads that share an edge with the one before.
    QuadStrip,
    /// One convex polygon.
    Polygon,
}

impl Primitive {
    /// What reaches the rasteriser, if no later stage changes it.
    pub fn shape(self) -> Shape {
        match self {
            Self::Plain(topology) => topology.shape(),
            Self::Patches => Shape::Point,
            Self::LineLoop => Shape::Line,
            Self::Rectangles => Shape::Rectangle,
            Self::Quads | Self::QuadStrip | Self::Polygon => Shape::Triangle,
        }
    }
}

/// The vertices of a draw.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vertices {
    /// The indices, unless they are counted from zero.
    pub indices: Option<Indices>,
    /// What is added to each index.
    pub offset: u32,
    /// How many there are.
    pub count: Count,
}

/// A draw's indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Indices {
    /// The part of the index buffer that the draw may read, from its first index on. Past it, indices are 0.
    pub span: Span,
    /// The size of each: 1, 2 or 4.
    pub bytes: u8,
    /// The index that starts a new strip.
    pub restart: Option<u32>,
}

/// How many vertices a draw has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    /// Neither number is 0.
    Direct {
        /// The vertices of each instance.
        vertices: u32,
        /// The instances.
        instances: u32,
    },
    /// What memory says.
    Indirect(IndirectArguments),
}

/// Draw arguments in memory, laid out as Vulkan's are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IndirectArguments {
    /// The first draw's arguments.
    pub address: GuestAddress,
    /// The bytes from one draw's to the next.
    pub stride: u32,
    /// How many draws there are, at most.
    pub draws: u32,
    /// A dword that may lower that number.
    pub count: Option<GuestAddress>,
}

impl IndirectArguments {
    /// The size of one draw's arguments.
    pub const fn size(indexed: bool) -> u32 {
        if indexed { 20 } else { 16 }
    }

    /// The arguments of all the draws.
    pub fn span(&self, indexed: bool) -> Span {
        let last = u64::from(self.draws.saturating_sub(1)) * u64::from(self.stride);
        self.address.span(last + u64::from(Self::size(indexed)))
    }
}
