//! What decoding packets makes.

use memory::{GuestAddress, Span};
use operations::{Arguments, Operation, Place, Unbounded, Writer, WrittenSpan};
use shader_translate::Program;
use std::sync::Arc;

/// The operations of one preparation, and what they write. Its storage is reused.
#[derive(Debug, Default)]
pub struct Output {
    /// The operations.
    pub operations: Vec<Operation>,
    /// The packet of each.
    pub places: Vec<Place>,
    /// What the packets write.
    pub writes: Vec<WrittenSpan>,
    /// The first store that tracing could not bound.
    pub unbounded_store: Option<Unbounded>,
    /// The packet that is being prepared.
    pub packet: CurrentPacket,
}

/// What is known of the packet that is being prepared.
#[derive(Debug, Default)]
pub struct CurrentPacket {
    /// Where it is.
    pub place: Place,
    /// Its writes, which do not count for reads until it is complete.
    pub writes: Vec<(Span, Value)>,
    /// With an observer: the programs that it uses.
    pub programs: Option<Vec<UsedProgram>>,
    /// Whether it uses a program that the frontend skips.
    pub overridden: bool,
}

/// What a packet leaves in some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    /// Something that only running it can tell.
    Unknown,
    /// Words that the packet holds.
    Stored {
        /// Where the first goes.
        address: GuestAddress,
        /// Its place among all that the submission stores.
        words: u32,
    },
    /// The same dword, over and over.
    Filled(u32),
    /// Counts of samples, one in each 16 bytes. Their top bits are set, and nothing else is known.
    Counters {
        /// The first of them.
        first: GuestAddress,
    },
    /// What other bytes held.
    Copied {
        /// The first byte that is written.
        to: GuestAddress,
        /// The first that is read.
        from: GuestAddress,
    },
}

impl Value {
    /// Whether only running the packet can tell all of it.
    pub fn is_unknown(self) -> bool {
        matches!(self, Self::Unknown | Self::Counters { .. })
    }
}

/// A program, and where it was found.
#[derive(Clone, Debug)]
pub struct UsedProgram {
    /// Its first instruction.
    pub address: GuestAddress,
    /// The program.
    pub program: Arc<Program>,
    /// What it is given, in the preparation's arenas.
    pub arguments: Arguments,
}

impl Output {
    /// Empties it.
    pub fn clear(&mut self) {
        self.operations.clear();
        self.places.clear();
        self.writes.clear();
        self.unbounded_store = None;
    }

    /// Adds a span that the current packet writes.
    #[inline]
    pub fn add_write(&mut self, span: Span, writer: Writer, value: Value) {
        if !span.is_empty() {
            self.writes.push(WrittenSpan { span, packet: self.packet.place, writer });
            self.packet.writes.push((span, value));
        }
    }
}
