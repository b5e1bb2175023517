//! What a draw packet asks for.

use crate::memory::{GuestAddress, Span};
use crate::registers::Register;

/// The parameters of any draw packet, with its base addresses applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DrawPacket {
    /// The indices, unless they are counted from zero.
    pub indices: Option<IndexSource>,
    /// How much is drawn.
    pub count: DrawCount,
    /// The value for VGT_DRAW_INITIATOR.
    pub initiator: u32,
}

/// Where a draw's indices are. VGT_INDEX_TYPE gives their size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IndexSource {
    /// The index buffer.
    pub base: GuestAddress,
    /// How many indices are skipped.
    pub first: u32,
    /// How many the buffer holds. Those past it read as zero.
    pub capacity: u32,
}

/// How much a draw packet draws.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DrawCount {
    /// So many vertices, VGT_NUM_INSTANCES times.
    Direct(u32),
    /// What memory says.
    Indirect {
        /// Where the arguments are.
        arguments: IndirectArguments,
        /// The register that takes each draw's base vertex.
        base_vertex: Option<Register>,
        /// The register that takes its first instance.
        base_instance: Option<Register>,
        /// The register that takes its place among the draws.
        draw_index: Option<Register>,
    },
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
