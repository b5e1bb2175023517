//! What a capture holds.

use crate::check::Check;
use serde::{Deserialize, Serialize};

/// The guest GPU that a capture was made on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Info {
    /// Free text.
    #[serde(default)]
    pub name: String,
    /// Free text.
    #[serde(default)]
    pub producer: String,
    /// The generation, such as `gfx10.3` or `ps5`.
    pub gpu: String,
    /// The GB_ADDR_CONFIG register.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gb_addr_config: Option<u32>,
    /// How many render backends there are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub render_backends: Option<u32>,
    /// The rate of GPU timestamps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock_khz: Option<u32>,
    /// The MC_ARB_RAMCFG register, on gfx7.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mc_arb_ramcfg: Option<u32>,
    /// GB_TILE_MODE0-31, on gfx7.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tile_modes: Option<[u32; 32]>,
    /// GB_MACROTILE_MODE0-15, on gfx7.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub macro_tile_modes: Option<[u32; 16]>,
}

impl Info {
    /// The usual part of the generation `gpu`.
    pub fn new(gpu: impl Into<String>) -> Self {
        Self { gpu: gpu.into(), ..Self::default() }
    }
}

/// Which engine a queue feeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueKind {
    /// Draws and dispatches.
    Graphics,
    /// Dispatches only.
    Compute,
}

/// One of the guest's queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Queue {
    /// Its engine.
    pub kind: QueueKind,
    /// Its number among that engine's.
    pub index: u32,
}

/// A run of packets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Commands {
    /// An indirect buffer in guest memory.
    Guest {
        /// Where it starts.
        address: u64,
        /// Its length.
        dwords: u32,
    },
    /// Packets that were submitted from outside guest memory.
    Inline(Vec<u32>),
}

/// One entry of a submission.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    /// The queue's own packets.
    pub commands: Commands,
    /// Packets that the constant engine runs beside them.
    pub constants: Option<Commands>,
}

/// Buffers that the guest queues together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Submit {
    /// Where they run.
    pub queue: Queue,
    /// The earlier submissions that must finish first.
    pub after: Vec<u32>,
    /// What runs, in order.
    pub buffers: Vec<Buffer>,
}

/// A compute queue that reads its packets from a ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ring {
    /// The compute queue's index.
    pub queue: u32,
    /// Where the ring starts.
    pub address: u64,
    /// Its length, or 0 to close the ring.
    pub dwords: u32,
    /// Where the GPU stores how far it has read.
    pub read_pointer: u64,
}

/// A flip that the guest asks for along with a submission.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flip {
    /// The video port.
    pub port: u32,
    /// The display buffer's index.
    pub buffer: u32,
    /// When the display is to take it.
    pub mode: u32,
    /// The title's own argument.
    pub argument: u64,
    /// The address of the label that it sets, or 0.
    pub label: u64,
}

/// What runs in place of a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Override {
    /// Nothing: its draws and dispatches are stepped over.
    Skip,
    /// This machine code.
    Replace(Vec<u32>),
}

/// One step of the guest, after the [`Info`].
#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// The range now exists and holds zeros.
    Map {
        /// Its start.
        address: u64,
        /// Its length in bytes.
        size: u64,
    },
    /// The range is gone.
    Unmap {
        /// Its start.
        address: u64,
        /// Its length in bytes.
        size: u64,
    },
    /// The guest's CPU stores bytes, and waits for nothing.
    Write {
        /// Where.
        address: u64,
        /// What.
        bytes: Vec<u8>,
    },
    /// The guest queues work. Submissions are numbered from 0.
    Submit(Submit),
    /// The guest blocks until this submission has finished.
    Wait(u32),
    /// The guest's CPU reads memory, and must find the expected bytes.
    Check(Check),
    /// A frame ends.
    Frame,
    /// The range now exists, and is the same memory as another.
    Alias {
        /// Its start.
        address: u64,
        /// Its length in bytes.
        size: u64,
        /// The start of the other.
        original: u64,
    },
    /// The command processor starts from this state: registers, GDS and unfinished work.
    State(Vec<u8>),
    /// A ring is opened or closed.
    Ring(Ring),
    /// The guest has written a ring up to an offset.
    Doorbell {
        /// The compute queue's index.
        queue: u32,
        /// The offset, in dwords.
        write_offset: u32,
    },
    /// The next submission flips.
    Flip(Flip),
    /// The guest blocks until memory holds these bytes.
    Await {
        /// Where.
        address: u64,
        /// What.
        bytes: Vec<u8>,
    },
    /// The guest blocks until every queue is empty or held by a wait.
    Settle,
    /// The guest tells the GPU that its frame's submissions are done, as console titles do.
    SubmitDone,
    /// The frontend holds the queues until [`Resume`](Self::Resume).
    Pause,
    /// It lets them run again.
    Resume,
    /// This submission is to fault in place of waiting.
    Abandon(u32),
    /// From now on, packets that fault are stepped over, or with false they stop their submissions.
    SkipFaults(bool),
    /// From now on, something else runs in place of a program.
    Override {
        /// The hash of its code.
        hash: u64,
        /// What does, or `None` for the program itself.
        action: Option<Override>,
    },
    /// A submission stored a time. The record may come long after the one that lets a replay get there.
    Timestamp {
        /// The submission, whose timestamps are in order.
        submission: u32,
        /// The time.
        value: u64,
    },
    /// The GPU met unmapped memory, with this diagnosis.
    Unmapped(String),
}

impl Record {
    /// Roughly how much memory it takes.
    pub fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Write { bytes, .. } | Self::Await { bytes, .. } | Self::State(bytes) => bytes.len(),
                Self::Check(check) => check.expected.len() + check.rule.name.len(),
                Self::Submit(submit) => {
                    let commands = submit
                        .buffers
                        .iter()
                        .flat_map(|buffer| [&buffer.commands].into_iter().chain(&buffer.constants));
                    let inline =
                        commands.map(|commands| if let Commands::Inline(words) = commands { words.len() } else { 0 });
                    4 * (submit.after.len() + inline.sum::<usize>()) + submit.buffers.len() * size_of::<Buffer>()
                }
                Self::Override { action: Some(Override::Replace(code)), .. } => 4 * code.len(),
                Self::Unmapped(text) => text.len(),
                _ => 0,
            }
    }
}
