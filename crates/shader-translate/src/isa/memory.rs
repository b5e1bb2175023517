//! Memory instructions: their families of opcodes, and their fields.

use super::{Operand, Part, Sgpr, Vgpr};

/// The shape of an unformatted load or store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// 1, 2, 4, 8, 12 or 16.
    pub bytes: u8,
    /// Whether a load of 1 or 2 bytes sign-extends.
    pub signed: bool,
    /// The part of the register. A byte is extended to fill it.
    pub part: Part,
}

impl Access {
    /// How many registers it fills or stores.
    pub const fn registers(self) -> u8 {
        self.bytes.div_ceil(4)
    }
}

/// What an atomic stores, from the `old` value, its data `a` and its second data `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    /// `a`.
    Swap,
    /// `old == b ? a : old`. In DS, `a` is `data1` and `b` is `data0`.
    CompareSwap,
    /// `old + a`.
    Add,
    /// `old - a`.
    Sub,
    /// `a - old`.
    ReverseSub,
    /// `old < a ? 0 : old - a`.
    ClampedSub,
    /// The signed minimum.
    SMin,
    /// The unsigned minimum.
    UMin,
    /// The signed maximum.
    SMax,
    /// The unsigned maximum.
    UMax,
    /// `old & a`.
    And,
    /// `old | a`.
    Or,
    /// `old ^ a`.
    Xor,
    /// `old >= a ? 0 : old + 1`.
    Inc,
    /// `old == 0 || old > a ? a : old - 1`.
    Dec,
    /// [`Atomic::CompareSwap`] with a float comparison.
    FCompareSwap,
    /// The float minimum.
    FMin,
    /// The float maximum.
    FMax,
    /// The float sum.
    FAdd,
    /// `old & !data0 | data1`.
    MaskOr,
    /// `old >= data0 ? old - data0 : old + data1`.
    Wrap,
}

impl Atomic {
    /// Whether it takes two data values.
    pub const fn has_second_data(self) -> bool {
        matches!(self, Self::CompareSwap | Self::FCompareSwap | Self::MaskOr | Self::Wrap)
    }

    /// How many registers its data takes.
    pub const fn data_registers(self, wide: bool) -> u8 {
        1 << (wide as u8 + self.has_second_data() as u8)
    }
}

/// An opcode of MUBUF, MTBUF, FLAT, GLOBAL or SCRATCH.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryOp {
    /// An unformatted load.
    Load(Access),
    /// An unformatted store.
    Store(Access),
    /// A load through a buffer format.
    LoadFormat(Components),
    /// A store through a buffer format.
    StoreFormat(Components),
    /// An atomic, which returns the old value if `glc` is set.
    Atomic {
        /// What it stores.
        op: Atomic,
        /// Whether it is 64 bits wide.
        wide: bool,
    },
    /// A dword load at the base plus four times the lane's number.
    LoadAddTid,
    /// A dword store to the same.
    StoreAddTid,
    /// Invalidates a cache. Holds the mnemonic's end.
    Invalidate(&'static str),
}

/// The registers of a formatted load or store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Components {
    /// 1 to 4.
    pub count: u8,
    /// [`Part::Whole`]: a register each. Otherwise 16 bits each, packed, starting at this half.
    pub part: Part,
}

/// The bits that choose how an access is cached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CachePolicy {
    /// Globally coherent; on an atomic, returns the old value.
    pub glc: bool,
    /// System-level coherent.
    pub slc: bool,
    /// Device-level coherent.
    pub dlc: bool,
}

/// An MTBUF instruction's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypedFormat {
    /// gfx7's pair.
    Split {
        /// BUF_DATA_FORMAT.
        data: u8,
        /// BUF_NUM_FORMAT.
        number: u8,
    },
    /// gfx10's single number.
    Unified(u8),
}

impl TypedFormat {
    /// BUF_DATA_FORMAT and BUF_NUM_FORMAT; `None` for a unified number that names no format.
    pub fn split(self) -> Option<(u8, u8)> {
        /// For data formats 1 to 14, a bit for each number format that gfx10 numbers, in this order.
        const NUMBERED: [u8; 14] = [0x3f, 0xbf, 0x3f, 0xb0, 0xbf, 0xbf, 0xbf, 0x3f, 0x3f, 0x3f, 0xb0, 0xbf, 0xb0, 0xb0];
        match self {
            Self::Split { data, number } => Some((data, number)),
            Self::Unified(unified) => (1..)
                .zip(NUMBERED)
                .flat_map(|(data, numbers)| (0..8).filter(move |n| numbers >> n & 1 == 1).map(move |n| (data, n)))
                .nth(usize::from(unified).checked_sub(1)?),
        }
    }
}

/// A MUBUF or MTBUF instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Buffer {
    /// What it does.
    pub op: MemoryOp,
    /// MTBUF's format, which replaces the descriptor's.
    pub format: Option<TypedFormat>,
    /// The first data register, read or written.
    pub data: Vgpr,
    /// The index if `idxen`, then the offset if `offen`; or a 64-bit address if `addr64`.
    pub address: Vgpr,
    /// The first of the V#'s four registers.
    pub resource: Sgpr,
    /// The scalar offset.
    pub soffset: Operand,
    /// The immediate offset in bytes.
    pub offset: u16,
    /// `address` holds an offset.
    pub offen: bool,
    /// `address` holds an index.
    pub idxen: bool,
    /// `address` holds 64 bits that are added to the base, with no range check (GCN).
    pub addr64: bool,
    /// A load goes to LDS and not to `data`.
    pub lds: bool,
    /// A load also writes a residency dword after its data.
    pub tfe: bool,
    /// How it is cached.
    pub cache: CachePolicy,
}

/// The address space of a [`Flat`] instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Segment {
    /// Memory, LDS or scratch, by the address.
    Flat,
    /// The lane's private memory.
    Scratch,
    /// Memory.
    Global,
}

/// A FLAT, GLOBAL or SCRATCH instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flat {
    /// What it does.
    pub op: MemoryOp,
    /// Where.
    pub segment: Segment,
    /// The first register loaded or returned.
    pub dst: Vgpr,
    /// The first register stored.
    pub data: Vgpr,
    /// A 64-bit address; but a 32-bit offset in scratch or beside `base`.
    pub address: Option<Vgpr>,
    /// A scalar base: 64 bits for GLOBAL and 32 for SCRATCH.
    pub base: Option<Sgpr>,
    /// The immediate offset in bytes.
    pub offset: i16,
    /// A load goes to LDS and not to `dst`.
    pub lds: bool,
    /// How it is cached.
    pub cache: CachePolicy,
}

/// What an [`Smem`] instruction's `base` holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SmemSpace {
    /// A 64-bit address.
    Pointer,
    /// A V#.
    Buffer,
    /// A 64-bit address, with `soffset` counting units of 64 bytes.
    Scratch,
}

impl SmemSpace {
    /// How many registers `base` has.
    pub const fn registers(self) -> u8 {
        if matches!(self, Self::Buffer) { 4 } else { 2 }
    }
}

/// An opcode of SMEM or SMRD.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SmemOp {
    /// Loads this many dwords.
    Load(u8),
    /// Stores this many dwords.
    Store(u8),
    /// An atomic, which returns the old value if `glc` is set.
    Atomic {
        /// What it stores.
        op: Atomic,
        /// Whether it is 64 bits wide.
        wide: bool,
    },
    /// Reads the 64-bit shader clock.
    Time,
    /// Reads the 64-bit constant-rate clock.
    RealTime,
    /// Reads the wave's number within its workgroup.
    WaveIdInWorkgroup,
    /// Invalidates or writes back a cache. Holds the mnemonic.
    Cache(&'static str),
    /// Lets the cache drop this many lines.
    Discard(u8),
    /// Prefetches an address's translation.
    Probe,
}

impl SmemOp {
    /// How many data registers it reads or writes.
    pub const fn registers(self) -> u8 {
        match self {
            Self::Load(dwords) | Self::Store(dwords) => dwords,
            Self::Atomic { op, wide } => op.data_registers(wide),
            Self::Time | Self::RealTime => 2,
            Self::WaveIdInWorkgroup => 1,
            Self::Cache(_) | Self::Discard(_) | Self::Probe => 0,
        }
    }
}

/// An SMEM or SMRD instruction. The address is `base + soffset + offset`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Smem {
    /// What it does.
    pub op: SmemOp,
    /// What `base` holds.
    pub space: SmemSpace,
    /// The first data register, read or written.
    pub data: Sgpr,
    /// The first register of the address or V#.
    pub base: Sgpr,
    /// A register that holds an offset in bytes.
    pub soffset: Option<Sgpr>,
    /// The immediate offset, in bytes on every generation.
    pub offset: i32,
    /// How it is cached.
    pub cache: CachePolicy,
}

/// The two elements of a DS `2` or `2st64` opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair {
    /// An element's size: 4 or 8.
    pub bytes: u8,
    /// Whether the offsets count 64 elements and not one.
    pub stride64: bool,
}

impl Pair {
    /// The two elements' offsets in bytes, from [`Ds::offset`].
    pub fn offsets(self, offset: u16) -> [u32; 2] {
        let unit = u32::from(self.bytes) * if self.stride64 { 64 } else { 1 };
        offset.to_le_bytes().map(|n| u32::from(n) * unit)
    }
}

/// An opcode of DS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DsOp {
    /// Reads into `dst`.
    Read(Access),
    /// Writes `data0`.
    Write(Access),
    /// Reads two elements into `dst`.
    Read2(Pair),
    /// Writes `data0` and `data1`.
    Write2(Pair),
    /// Exchanges `data0` and `data1` with two elements, which go to `dst`.
    Exchange2(Pair),
    /// An atomic.
    Atomic {
        /// What it stores.
        op: Atomic,
        /// Whether it is 64 bits wide.
        wide: bool,
        /// Whether the old value goes to `dst`.
        returns: bool,
    },
    /// An atomic whose data is at a second LDS address (`_src2`). [`Atomic::Swap`] is a plain copy.
    AtomicSrc2 {
        /// What it stores.
        op: Atomic,
        /// Whether it is 64 bits wide.
        wide: bool,
    },
    /// Returns this many dwords, and replaces each whose data has bit 31 set with the other 31 bits.
    ConditionalExchange(u8),
    /// Reads a dword at M0's low half, plus the offset, plus four times the lane's number.
    ReadAddTid,
    /// Writes a dword to the same.
    WriteAddTid,
    /// Adds the number of active lanes to a counter and returns its old value.
    Append,
    /// Subtracts the same.
    Consume,
    /// An append that waves make in the order of their launch.
    OrderedCount,
    /// Moves data between lanes and touches no memory.
    Shuffle(Shuffle),
    /// Global wave sync.
    Gws(Gws),
    /// Does nothing.
    Nop,
}

/// A DS opcode that only moves data between lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    /// Moves `address`'s value in the pattern that the offset gives.
    Swizzle,
    /// Each lane sends `data0` to the lane that its address names.
    Permute,
    /// Each lane takes `data0` from the lane that its address names.
    BackwardPermute,
}

/// An operation on a global wave-sync resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gws {
    /// Releases all that wait on a semaphore.
    ReleaseAll,
    /// Sets the count.
    Init,
    /// Signals a semaphore.
    Signal,
    /// Signals it several times.
    BulkRelease,
    /// Waits on it.
    Wait,
    /// Waits for a number of waves.
    Barrier,
}

/// A DS instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ds {
    /// What it does.
    pub op: DsOp,
    /// The first register written.
    pub dst: Vgpr,
    /// The byte address.
    pub address: Vgpr,
    /// The first data.
    pub data0: Vgpr,
    /// The second data.
    pub data1: Vgpr,
    /// OFFSET1 above OFFSET0: one offset in bytes, or two for [`Pair::offsets`].
    pub offset: u16,
    /// Whether it reaches GDS and not LDS.
    pub gds: bool,
}
