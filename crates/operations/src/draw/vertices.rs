//! A draw's vertices, and the primitives that they make.

use crate::draw::state::{Shape, Topology};
use crate::fault::Cause;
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
    /// How many primitives a run of vertices makes, if each has `corners` and takes `step` further ones.
    /// Quads and polygons count as their triangles.
    pub fn count(self, vertices: u32, corners: u32, step: u32) -> u32 {
        match (self, vertices.checked_sub(corners)) {
            (_, None) => 0,
            (Self::LineLoop, _) => vertices,
            (Self::Quads, _) => vertices / 4 * 2,
            (Self::QuadStrip, _) => (vertices - 2) / 2 * 2,
            (_, Some(further)) => further / step + 1,
        }
    }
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

    /// The first `dwords` of each draw's arguments, which `read` takes from memory.
    pub fn read<const N: usize, E: From<Cause>>(
        &self,
        dwords: usize,
        mut read: impl FnMut(GuestAddress, &mut [u32]) -> Result<(), E>,
    ) -> Result<Vec<[u32; N]>, E> {
        const MOST_DRAWS: u32 = 1 << 16;
        let mut count = [u32::MAX];
        if let Some(address) = self.count {
            read(address.dword_aligned(), &mut count)?;
        }
        let draws = count[0].min(self.draws);
        if draws > MOST_DRAWS {
            return Err(
                Cause::limit("draws of an indirect packet whose arguments must be read", MOST_DRAWS.into()).into()
            );
        }
        let mut all = vec![[0; N]; draws as usize];
        for (number, words) in (0u64..).zip(&mut all) {
            read((self.address + number * u64::from(self.stride)).dword_aligned(), &mut words[..dwords])?;
        }
        Ok(all)
    }

    /// The arguments of all the draws.
    pub fn span(&self, indexed: bool) -> Span {
        let last = u64::from(self.draws.saturating_sub(1)) * u64::from(self.stride);
        self.address.span(last + u64::from(Self::size(indexed)))
    }
}
