//! The queues in a save state, version 1.
//!
//! These types are the format: each name and each shape is in players' files, and must open in every later release. So
//! they use no type of the scheduler's, which is free to change. A new field has a default, and a new variant is added.

use serde::{Deserialize, Serialize};

macro_rules! schema {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, Serialize, Deserialize)]
        $item
    )*};
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}

schema! {
    pub struct Queues {
        pub guest: Guest,
        pub next_id: u64,
        pub clock: u64,
        pub queues: Vec<Queue>,
    }

    pub struct Guest {
        pub generation: Generation,
        pub gb_addr_config: u32,
        pub render_backends: u32,
        pub clock_khz: u32,
        pub mc_arb_ramcfg: u32,
        pub tile_tables: Option<TileTables>,
    }

    pub enum Generation { Gfx7, Neo, Gfx10_1, Gfx10_3, Ps5 }

    pub struct TileTables {
        pub tile_modes: [u32; 32],
        pub macro_tile_modes: [u32; 16],
    }

    pub struct Queue {
        pub name: QueueName,
        /// How its state differs from a new queue's.
        pub registers: Vec<Slot>,
        pub ring: Option<Rung>,
        pub rung_up_to: u64,
        /// Where its first submission is, if that has started, and the wait that it is at.
        pub progress: Option<(Cursor, Option<(Place, Gate)>)>,
        /// Each with its number, and those that it comes after.
        pub submissions: Vec<(u64, Work, Vec<u64>)>,
    }

    pub enum QueueName { Graphics(u32), Compute(u32) }

    /// A dword of a queue's state. See [`slots`].
    pub struct Slot {
        pub slot: u16,
        pub value: u32,
    }

    pub struct Rung {
        pub ring: Ring,
        pub start: u64,
        pub end: u64,
    }

    pub struct Ring {
        pub base: u64,
        pub dwords: u32,
        pub read_pointer: u64,
    }

    pub struct Work {
        pub buffers: Vec<(Frame, Frame)>,
        pub host: Vec<u32>,
        pub ring: Option<Rung>,
        pub flip: Option<Flip>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub later_flips: Vec<Flip>,
        pub resets: bool,
    }

    pub struct Flip {
        pub port: u32,
        pub buffer: u32,
        pub mode: u32,
        pub argument: u64,
        pub label: Option<u64>,
    }

    pub struct Frame {
        pub origin: Origin,
        pub position: u64,
        pub left: u32,
    }

    pub enum Origin { Guest, Host, Ring }

    pub struct Stack {
        pub frames: Vec<Frame>,
        pub depth: u8,
    }

    pub struct Cursor {
        pub started: u32,
        pub draw: Stack,
        pub constant: Stack,
        pub constant_turn: bool,
        pub lead: i32,
        pub dwords: u64,
        #[serde(default)]
        pub dma_bytes: u64,
        pub chains: u32,
        pub faults: u32,
        pub flipped: bool,
        #[serde(default, skip_serializing_if = "is_zero")]
        pub later_flips: u32,
    }

    pub enum Place { Guest(u64), Host(u32) }

    pub enum Gate { Memory(Condition), Semaphore(u64), Swap(Swap) }

    pub struct Span {
        pub start: u64,
        pub end: u64,
    }

    pub struct Condition {
        pub span: Span,
        pub mask: u64,
        pub compare: Compare,
        pub reference: u64,
    }

    pub enum Compare { Always, Less, LessOrEqual, Equal, NotEqual, GreaterOrEqual, Greater }

    /// A compare-and-swap that is repeated until it succeeds.
    pub struct Swap {
        pub span: Span,
        pub op: SwapOp,
        pub source: u64,
        pub compare: u64,
    }

    pub enum SwapOp { CompareSwap }
}

/// What each [`Slot`] number stands for.
pub mod slots {
    use std::ops::Range;

    /// Slots, with the register in the first of them: config and SH, context, and uconfig.
    pub const REGISTERS: [(Range<u16>, u16); 3] =
        [(0..0x1000, 0x2000), (0x1000..0x1400, 0xa000), (0x1400..0x1c00, 0xc000)];
    /// The low and high halves of what packets set and no register shows, in the order of `Internal`.
    pub const INTERNAL: Range<u16> = 0x1c00..0x1c40;
    pub const CONSTANT_RAM: Range<u16> = 0x1c40..0x4c40;
    /// The context registers that CLEAR_STATE has pushed.
    pub const PUSHED_CONTEXT: Range<u16> = 0x4c40..0x5040;
}
