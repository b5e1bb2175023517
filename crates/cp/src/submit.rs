//! What a guest hands to a queue, and what the queue signals back.

use memory::GuestAddress;
use operations::{Queue, SubmissionId};
use serde::{Deserialize, Serialize};

/// Some packets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffer<'a> {
    /// In guest memory. They are read in place, so later patches count.
    Guest {
        /// The first packet.
        address: GuestAddress,
        /// The length.
        dwords: u32,
    },
    /// In the host's memory. They are copied when they are submitted.
    Host(&'a [u32]),
}

impl Buffer<'_> {
    /// `dwords` of guest memory.
    pub fn guest(address: u64, dwords: u32) -> Self {
        Self::Guest { address: address.into(), dwords }
    }
}

/// A buffer for the draw engine, with the one that the constant engine runs beside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Commands<'a> {
    /// The ordinary packets.
    pub draw: Buffer<'a>,
    /// The constant engine's, if it has any.
    pub constant: Option<Buffer<'a>>,
}

impl<'a> From<Buffer<'a>> for Commands<'a> {
    fn from(draw: Buffer<'a>) -> Self {
        Self { draw, constant: None }
    }
}

/// One submission.
///
/// ```
/// use cp::{Buffer, Flip, Queue, Submit};
///
/// // 512 dwords of the title's packets, and a flip after them.
/// let commands = [Buffer::guest(0x10_0000, 512).into()];
/// let submit = Submit { flip: Some(Flip::default()), ..Submit::new(Queue::GRAPHICS, &commands) };
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Submit<'a> {
    /// The queue that runs it.
    pub queue: Queue,
    /// Its buffers, in order. There may be none.
    pub commands: &'a [Commands<'a>],
    /// Earlier submissions, on any queue, that must run first.
    pub after: &'a [SubmissionId],
    /// A flip to make at the stream's flip marker, or at its end if it has none.
    pub flip: Option<Flip>,
}

impl<'a> Submit<'a> {
    /// A submission that waits for no other queue and does not flip.
    pub fn new(queue: Queue, commands: &'a [Commands<'a>]) -> Self {
        Self { queue, commands, after: &[], flip: None }
    }
}

/// A ring of packets that feeds a queue, as a console's compute queues are fed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ring {
    /// Its first dword.
    pub base: GuestAddress,
    /// Its size: a power of two.
    pub dwords: u32,
    /// Where the queue stores its read offset, in dwords.
    pub read_pointer: GuestAddress,
}

impl Ring {
    pub(crate) fn check(&self) -> Result<(), &'static str> {
        let aligned = (self.base.get() | self.read_pointer.get()).is_multiple_of(4);
        if !self.dwords.is_power_of_two() {
            Err("a ring's size must be a power of two")
        } else if !aligned || self.base.max(self.read_pointer) >= GuestAddress::LIMIT {
            Err("a ring and its read pointer must be dwords of guest memory")
        } else {
            Ok(())
        }
    }
}

/// A request to show a display buffer. Doorbell only acts on `label`, and hands the rest back.
///
/// A PS5 stream gives the buffer, argument and label itself. A PS4's comes with [`Submit::flip`];
/// its marker alone flips with the default of zeros.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flip {
    /// The video port.
    pub port: u32,
    /// The display buffer's index.
    pub buffer: u32,
    /// When the display is to take it.
    pub mode: u32,
    /// The title's own value.
    pub argument: u64,
    /// The buffer's label, which the flip sets to 1. The frontend clears it when the buffer leaves the screen.
    pub label: Option<GuestAddress>,
}

/// An interrupt that a packet asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interrupt {
    /// The console's event id: 0x40 for a graphics queue, and the pipe for a compute queue.
    pub id: u32,
    /// The packet's context id, on RDNA.
    pub context_id: u32,
    /// The packet's data.
    pub value: u64,
}

/// What a stream tells the frontend.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Signal {
    Interrupt(Interrupt),
    Flip(Flip),
}
