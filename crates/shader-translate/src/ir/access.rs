//! Access through a descriptor or pointer, before tracing has found where it leads.

use super::{Effect, Type, Width};
use crate::isa::Atomic;
use crate::trace::SlotKind;

/// Access through a descriptor or pointer. The `data` operands are what its [`Action`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessOp {
    /// (mask, the four words of a V#, index, offset, scalar offset, data)
    Buffer(Transfer),
    /// (mask, a B64 address, data)
    Pointer(Transfer),
    /// (mask, offset, data)
    OnChip(OnChip, Transfer),
    /// (the words of a T# or S#): its handle. In a variant that is a bundle of the descriptor's slot, the binding of the
    /// slot's map, and the key to look up: the index into a table, or the words themselves if they cannot be traced.
    Descriptor(DescriptorUse),
}

/// What an instruction does with a T# or S#.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DescriptorUse {
    /// What it describes.
    pub kind: SlotKind,
    /// Whether it may write through it.
    pub written: bool,
    /// Whether it compares texels with a reference.
    pub compares: bool,
    /// Whether it asks if the texels are resident.
    pub asks_status: bool,
    /// Whether it loads texels with no sampler.
    pub loads: bool,
}

/// State that all waves share, and that no descriptor names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OnChip {
    /// The global data share.
    Gds,
    /// A dword that rises each time that a wave reads the clock.
    Clock,
    /// The counters that waves wait on.
    Sync,
}

/// What an access does, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Transfer {
    /// What it does.
    pub action: Action,
    /// Whether the scalar unit makes it, once for the wave.
    pub scalar: bool,
    /// Whether it goes past caches.
    pub coherent: bool,
    /// Whether a load or store moves the exact bytes at any address.
    pub unaligned: bool,
    /// Whether GCN holds its offset against a buffer's stride: it has both an index and an offset in registers.
    pub checks_offset: bool,
    /// Whether its V#, if it has one, is GCN's.
    pub gcn: bool,
}

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// Gives what [`Op::Load`](super::Op::Load) would. A [`Width::Probe`] of a buffer gives 1 if it is in range and in a hole.
    Load(Width),
    /// Takes a B32 for each dword.
    Store(Width),
    /// Gives four components.
    LoadFormat(Conversion),
    /// Takes one to four components.
    StoreFormat(Conversion),
    /// Takes its two data, which are B64 if `wide`, and gives the old value.
    Atomic {
        /// What it stores.
        op: Atomic,
        /// Whether it is 64 bits wide.
        wide: bool,
    },
}

/// How a formatted access converts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Conversion {
    /// The instruction's own format, as a descriptor would hold it. Otherwise the descriptor's counts.
    pub format: Option<u32>,
    /// Whether components are 16 bits wide in registers.
    pub half: bool,
    /// How many components the instruction moves.
    pub components: u8,
}

impl Transfer {
    /// A vector access that may be cached.
    pub const fn new(action: Action) -> Self {
        Self { action, scalar: false, coherent: false, unaligned: false, checks_offset: false, gcn: false }
    }
}

impl AccessOp {
    /// How freely it may be removed or shared.
    pub fn effect(self) -> Effect {
        match self.transfer() {
            None => Effect::Pure,
            Some(transfer) if transfer.action.writes() => Effect::Writes,
            Some(_) => Effect::Reads,
        }
    }

    /// Whether uniform operands give a uniform result.
    pub fn keeps_uniform(self) -> bool {
        self.transfer().is_none_or(|transfer| transfer.scalar && !transfer.action.writes())
    }

    /// What it moves, unless it only names a descriptor.
    pub fn transfer(self) -> Option<Transfer> {
        match self {
            Self::Buffer(transfer) | Self::Pointer(transfer) | Self::OnChip(_, transfer) => Some(transfer),
            Self::Descriptor(_) => None,
        }
    }
}

impl Action {
    /// Whether it reads memory.
    pub fn reads(self) -> bool {
        !matches!(self, Self::Store(_) | Self::StoreFormat(_))
    }

    /// Whether it writes memory.
    pub fn writes(self) -> bool {
        !matches!(self, Self::Load(_) | Self::LoadFormat(_))
    }

    /// How many bytes it moves, unless a format says.
    pub fn bytes(self) -> Option<u32> {
        match self {
            Self::Load(width) | Self::Store(width) => Some(width.bytes()),
            Self::Atomic { wide, .. } => Some(if wide { 8 } else { 4 }),
            Self::LoadFormat(_) | Self::StoreFormat(_) => None,
        }
    }

    /// How it converts, if it does.
    pub fn conversion(self) -> Option<Conversion> {
        match self {
            Self::LoadFormat(conversion) | Self::StoreFormat(conversion) => Some(conversion),
            _ => None,
        }
    }

    /// The type of its result.
    pub fn result(self) -> Type {
        match self {
            Self::Load(Width::Dwords(count @ 2..)) => Type::Words(count),
            Self::LoadFormat(_) => Type::Words(4),
            Self::Atomic { wide: true, .. } => Type::B64,
            Self::Load(_) | Self::Atomic { .. } => Type::B32,
            Self::Store(_) | Self::StoreFormat(_) => Type::Void,
        }
    }
}
