//! Streamout's buffers, and its state in on-chip memory.

use memory::Span;

/// The four buffers' offsets in dwords, then in bytes. Then for each stream two 64-bit counters:
/// the primitives that needed room, and those that were written.
pub const STREAMOUT_STATE: Span = Span::COUNTERS.start.span(COUNTERS_START + 4 * 16);

/// Where the offsets in bytes begin in [`STREAMOUT_STATE`].
pub const BYTE_OFFSETS_START: u64 = 16;
/// Where the counters begin.
pub const COUNTERS_START: u64 = 32;

/// The buffers that one stream writes.
#[derive(Clone, Copy, Debug)]
pub struct Streamout {
    /// Each buffer's size, in dwords.
    pub sizes: [u32; 4],
    /// The dwords that a vertex takes in each; 0 for a buffer that is not the stream's.
    pub strides: [u32; 4],
    /// Whether its counters run.
    pub counts: bool,
}
