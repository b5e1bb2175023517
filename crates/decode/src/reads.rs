//! How decoding reads guest memory.

use memory::{GuestAddress, Memory, MemoryError, Span};
use shader_translate::trace::TraceMemory;

/// Gives what the current packet will find when it runs, and notes each read so that it can be checked.
/// Addresses are aligned to dwords.
pub trait Reads {
    /// Fills `words` with what will be at `address`.
    fn read(&mut self, address: GuestAddress, words: &mut [u32]) -> Result<(), MemoryError>;

    /// As [`read`](Self::read), but takes the values that queued packets will store there.
    fn read_forwarding(&mut self, address: GuestAddress, words: &mut [u32]) -> Result<(), MemoryError>;

    /// Reads without noting it, up to the first page that is not mapped, and says how many words there were.
    fn peek(&self, address: GuestAddress, words: &mut [u32]) -> usize;

    /// Notes that `words` were read at `address`.
    fn note(&mut self, address: GuestAddress, words: &[u32]);

    /// Whether the current packet will find `words` at `address`. It counts as a read only if so.
    fn confirm(&mut self, address: GuestAddress, words: &[u32], scratch: &mut Vec<u32>) -> bool;

    /// The address space, for asking what is mapped.
    fn memory(&self) -> &Memory;

    /// Whether a read has met bytes that an earlier packet must first compute. Those were given as zeros.
    fn is_unsettled(&self) -> bool;
}

impl TraceMemory for &mut (dyn Reads + '_) {
    #[inline]
    fn read(&mut self, address: u64, words: &mut [u32]) -> bool {
        Reads::read(*self, GuestAddress::new(address), words).is_ok()
    }

    fn has_inner_holes(&self, addresses: std::ops::Range<u64>) -> bool {
        let span = Span::from_raw(addresses.start, addresses.end);
        self.memory().mapped(span).last().is_some_and(|last| last.start > span.start)
    }
}
