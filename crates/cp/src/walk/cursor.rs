//! A submission's buffers, and how far through them the engines are.

use crate::limits;
use crate::submit::{Buffer, Flip, Ring, Submit};
use memory::GuestAddress;
use operations::Place;
use smallvec::SmallVec;

/// Where the dwords of a buffer are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Origin {
    /// Guest memory. A position is an address over four.
    #[default]
    Guest,
    /// [`Work::host`]. A position is an index.
    Host,
    /// [`Work::ring`]. A position counts every dword that the ring has been given, and never wraps.
    Ring,
}

/// What is left of one buffer.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Frame {
    pub origin: Origin,
    pub position: u64,
    pub left: u32,
}

impl Frame {
    pub fn guest(address: GuestAddress, dwords: u32) -> Self {
        Self { origin: Origin::Guest, position: address.get() / 4, left: dwords }
    }

    /// Steps over dwords. In a ring, they may be some that the guest has yet to write.
    #[inline]
    pub fn advance(&mut self, dwords: usize) {
        self.position = self.position.wrapping_add(dwords as u64);
        self.left = self.left.saturating_sub(dwords as u32);
    }
}

/// What a doorbell added to a ring.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rung {
    pub ring: Ring,
    /// The position at which this ring was mapped.
    pub start: u64,
    /// The position past its last dword.
    pub end: u64,
}

impl Rung {
    pub fn offset(&self, position: u64) -> u32 {
        position as u32 & self.ring.dwords.wrapping_sub(1)
    }
}

/// A submission's own copy of what was submitted.
#[derive(Clone, Debug, Default)]
pub(crate) struct Work {
    /// The draw engine's buffers, each with the constant engine's.
    pub buffers: SmallVec<[(Frame, Frame); 1]>,
    pub host: SmallVec<[u32; 16]>,
    pub ring: Option<Rung>,
    /// One for each flip marker, in order.
    pub flips: Vec<Flip>,
    /// Whether it ends a frame, and so resets the registers.
    pub resets: bool,
}

impl Work {
    pub fn new(submit: &Submit<'_>) -> Self {
        let mut host = SmallVec::new();
        let mut frame = |buffer: Buffer<'_>| match buffer {
            Buffer::Guest { address, dwords } => Frame::guest(GuestAddress::new(address.get()), dwords),
            Buffer::Host(words) => {
                let position = host.len() as u64;
                host.extend_from_slice(words);
                Frame { origin: Origin::Host, position, left: words.len().try_into().unwrap_or(u32::MAX) }
            }
        };
        let pairs = submit.commands.iter().map(|pair| (frame(pair.draw), pair.constant.map(&mut frame)));
        let buffers = pairs.map(|(draw, constant)| (draw, constant.unwrap_or_default())).collect();
        Self { buffers, host, flips: submit.flip.into_iter().collect(), ..Self::default() }
    }

    /// Where the dword `offset` dwords into `frame` is.
    #[inline]
    pub fn place(&self, frame: &Frame, offset: usize) -> Place {
        let position = frame.position.wrapping_add(offset as u64);
        match (frame.origin, &self.ring) {
            (Origin::Ring, Some(rung)) => Place::Guest(rung.ring.base + 4 * u64::from(rung.offset(position))),
            (Origin::Guest, _) => Place::Guest(GuestAddress::new(position.wrapping_mul(4))),
            _ => Place::Host(position as u32),
        }
    }
}

/// The buffers that one engine is inside.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stack {
    pub frames: [Frame; limits::BUFFER_DEPTH],
    pub depth: u8,
}

impl Stack {
    pub fn of(frame: Frame) -> Self {
        let mut stack = Self { depth: 1, ..Self::default() };
        stack.frames[0] = frame;
        stack
    }

    pub fn depth(&self) -> usize {
        self.depth.into()
    }

    #[inline]
    pub fn top(&mut self) -> Option<&mut Frame> {
        self.frames.get_mut(usize::from(self.depth).checked_sub(1)?)
    }

    /// The buffer that was submitted, also after it has ended.
    pub fn bottom(&self) -> &Frame {
        &self.frames[0]
    }

    /// Enters a buffer. The caller has checked the depth.
    pub fn push(&mut self, frame: Frame) {
        if let Some(slot) = self.frames.get_mut(usize::from(self.depth)) {
            (*slot, self.depth) = (frame, self.depth + 1);
        }
    }

    pub fn pop(&mut self) {
        self.depth = self.depth.saturating_sub(1);
    }
}

/// A point between two packets of a submission.
///
/// The two engines run side by side on the hardware. Here they take turns: the constant engine goes
/// first, and then whenever the draw engine waits for it or has ended, until it is one count ahead.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cursor {
    /// How many of the submitted buffers have been started.
    pub started: u32,
    pub draw: Stack,
    pub constant: Stack,
    pub constant_turn: bool,
    /// The constant engine's counter less the draw engine's.
    pub lead: i32,
    pub dwords: u64,
    pub dma_bytes: u64,
    pub chains: u32,
    pub faults: u32,
    /// How many flips have been made.
    pub flips: u32,
}

impl Cursor {
    /// The buffers of the engine whose turn it is.
    #[inline]
    pub fn stack(&mut self) -> &mut Stack {
        if self.constant_turn { &mut self.constant } else { &mut self.draw }
    }

    /// Whether a walk could have left it so.
    pub fn is_sound(&self) -> bool {
        self.draw.depth().max(self.constant.depth()) <= limits::BUFFER_DEPTH
            && self.dwords.max(self.dma_bytes) < 1 << 62
            && self.faults <= limits::FAULTS
    }

    /// Goes to the end of the submission.
    pub fn abandon(&mut self) {
        (self.started, self.draw.depth, self.constant.depth, self.dwords) = (u32::MAX, 0, 0, 0);
    }
}
