//! What a draw packet asks for.

use memory::GuestAddress;
use operations::draw::IndirectArguments;
use pm4::registers::Register;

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
