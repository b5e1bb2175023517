//! Who writes a span, and why a submission can have no bounds.

use crate::fault::Cause;
use crate::ids::Place;
use crate::wait::Wait;
use memory::Span;
use std::fmt;

/// What writes a span.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Writer {
    /// The packet itself: a store, copy, fill, label or counter. Every byte is written.
    Packet,
    /// A packet that writes only if memory holds a certain value when it runs.
    ConditionalPacket,
    /// A program's stores and atomics to a buffer.
    Buffer,
    /// A program's stores and atomics to an image.
    Image,
    /// A draw's colour target.
    ColourTarget,
    /// A draw's depth.
    Depth,
    /// A draw's stencil.
    Stencil,
    /// DCC, CMASK, FMASK or HTILE.
    Metadata,
    /// A streamout buffer or its counters.
    Streamout,
    /// A ring that carries data from one shader stage to the next.
    Ring,
}

impl fmt::Display for Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Packet => "packet",
            Self::ConditionalPacket => "conditional packet",
            Self::Buffer => "buffer store",
            Self::Image => "image store",
            Self::ColourTarget => "colour target",
            Self::Depth => "depth",
            Self::Stencil => "stencil",
            Self::Metadata => "metadata",
            Self::Streamout => "streamout",
            Self::Ring => "stage ring",
        })
    }
}

/// Bytes that one packet writes, or may write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WrittenSpan {
    /// The bytes.
    pub span: Span,
    /// The packet.
    pub packet: Place,
    /// The part of the GPU that writes them.
    pub writer: Writer,
}

impl WrittenSpan {
    /// Whether every byte is written. Otherwise the span is a bound, which a later version may tighten.
    pub fn is_exact(&self) -> bool {
        self.writer == Writer::Packet
    }
}

/// Why a submission counts as writing everything.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unbounded {
    /// A program stores through an address that tracing cannot follow.
    #[error("packet at {packet}: {reason}")]
    Store {
        /// The draw or dispatch.
        packet: Place,
        /// What tracing could not follow.
        reason: shader_translate::trace::Unbounded,
    },
    /// What the stream does from here on depends on results of its own earlier packets.
    #[error("packet at {packet}: it is prepared from {read}, which the same submission writes")]
    OwnWrite {
        /// The first packet that cannot be prepared ahead.
        packet: Place,
        /// What it reads.
        read: Span,
    },
    /// The stream is not finished yet: the guest is to write the rest while the queue waits.
    #[error("packet at {packet}: what follows is written while it waits for {wait}")]
    Rewind {
        /// The REWIND.
        packet: Place,
        /// What it waits for.
        wait: Box<Wait>,
    },
    /// A packet, a program or the state that they need is not valid, as memory stands.
    #[error("packet at {packet}: {cause}")]
    Fault {
        /// The packet.
        packet: Place,
        /// What is wrong.
        cause: Cause,
    },
    /// The submission is too long to hold prepared all at once.
    #[error("it is too long to prepare ahead")]
    TooLong,
}
