//! What a trace is given and what it yields.

use std::ops::Range;

/// How far past [`TraceInput::gds_address`] the caller keeps the dword that is the shader clock.
pub const CLOCK_OFFSET: u64 = 0x1_c000;
/// How far past it the caller keeps a dword for each of the [`GWS_RESOURCES`], and then of the [`ORDERED_TURNS`].
pub const SYNC_OFFSET: u64 = 0x1_d000;
/// How many semaphores and barriers the global wave sync has.
pub const GWS_RESOURCES: u32 = 64;
/// How many turns a wave may take at ordered counts. Their dwords must be zero when a dispatch starts.
pub const ORDERED_TURNS: u32 = 4;

/// Guest memory, as a trace reads descriptors and pointers from it.
pub trait TraceMemory {
    /// Fills `words` from the 48-bit, dword-aligned `address`.
    ///
    /// Returns false if any of them is unmapped. That is no fault: the trace takes zeros, which
    /// make a null descriptor.
    fn read(&mut self, address: u64, words: &mut [u32]) -> bool;

    /// Whether an unmapped page comes before a mapped one in `addresses`. Stores there need the page table.
    fn has_inner_holes(&self, _addresses: Range<u64>) -> bool {
        false
    }
}

/// The values that an id takes in one draw or dispatch, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IdRange {
    /// The lowest.
    pub first: u32,
    /// The highest.
    pub last: u32,
}

impl IdRange {
    /// Any value: indices and indirect arguments are not read while preparing.
    pub const ANY: Self = Self { first: 0, last: u32::MAX };

    /// `count` ids from `first` on.
    #[inline]
    pub fn counted(first: u32, count: u32) -> Self {
        first.checked_add(count.saturating_sub(1)).map_or(Self::ANY, |last| Self { first, last })
    }
}

/// One draw or dispatch, as far as its addresses depend on it.
#[derive(Clone, Copy, Debug)]
pub struct TraceInput<'a> {
    /// The stage's user data, indexed as the program's user-data inputs are. Missing words are 0.
    pub user_data: &'a [u32],
    /// A bit for each word of `user_data` that only the device knows, such as the base vertex of
    /// an indirect draw. It must share no bit with `Trace::needed_user_data`.
    pub unknown_user_data: u64,
    /// The workgroup ids of a dispatch.
    pub groups: [IdRange; 3],
    /// The vertex ids of a draw, as the program receives them.
    pub vertices: IdRange,
    /// The instance ids of a draw, as the program receives them.
    pub instances: IdRange,
    /// Where the 64 KiB of GDS lie in the caller's address space.
    pub gds_address: u64,
    /// The guest address of the program, for one that reads its program counter.
    pub program_address: u64,
    /// A bit for each of the first 64 bindings whose buffer the caller replaces, so that it is never paged.
    pub unpaged: u64,
}

impl<'a> TraceInput<'a> {
    /// An input that says nothing of the ids.
    pub fn new(user_data: &'a [u32], gds_address: u64) -> Self {
        Self {
            user_data,
            unknown_user_data: 0,
            groups: [IdRange::ANY; 3],
            vertices: IdRange::ANY,
            instances: IdRange::ANY,
            gds_address,
            program_address: 0,
            unpaged: 0,
        }
    }
}

/// A half-open range of bytes within a [`Binding`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ByteRange {
    /// The first byte's offset.
    pub start: u32,
    /// The offset past the last byte.
    pub end: u32,
}

impl ByteRange {
    /// Whether the range holds no byte.
    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }
}

/// A window of guest memory that a program reaches by 32-bit offsets.
///
/// It is not clipped to what is mapped: holes read zero and drop writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Binding {
    /// The guest address of offset 0. It is a multiple of 4.
    pub address: u64,
    /// Accesses that end past this many bytes read zero or are dropped. It is the larger of the
    /// two ranges' ends, raised to a multiple of 16 where the descriptor allows; 0 for a null one.
    pub size: u32,
    /// The bytes that may be read.
    pub read: ByteRange,
    /// The bytes that may be written.
    pub written: ByteRange,
    /// The window is too wide to hand over in one piece, so the program reaches it by guest
    /// address, through the page table. The ranges still bound what it touches.
    pub paged: bool,
    /// Every access is an atomic addition of a dword, whose result the program does not use. Such runs commute.
    pub only_adds: bool,
}

impl Binding {
    /// The addresses that may be read, if any.
    pub fn read_addresses(&self) -> Option<Range<u64>> {
        self.addresses(self.read)
    }

    /// The addresses that may be written, if any.
    pub fn written_addresses(&self) -> Option<Range<u64>> {
        self.addresses(self.written)
    }

    fn addresses(&self, range: ByteRange) -> Option<Range<u64>> {
        (!range.is_empty()).then(|| self.address + u64::from(range.start)..self.address + u64::from(range.end))
    }
}

/// An image (T#) or sampler (S#) descriptor, as the guest wrote it. It may be garbage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Descriptor {
    /// Which of the program's descriptor slots it fills.
    pub slot: u16,
    /// Its place in a table that is listed; otherwise 0.
    pub entry: u16,
    /// Unless it is `Listed`, this is no descriptor, and stands for all those that a backend must find for the slot.
    pub lookup: Lookup,
    /// The words. A four-word descriptor is followed by zeros. For an `Indexed` slot, the first is the highest index.
    pub words: [u32; 8],
}

/// How a program finds the descriptor that it uses among those of a slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Lookup {
    /// The trace lists them: one, or the entries of a small table.
    #[default]
    Listed,
    /// By its index, in an [indexed map](crate::descriptor_map).
    Indexed,
    /// By its index or its words, in a [keyed map](crate::descriptor_map).
    Keyed,
}

/// What a descriptor describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SlotKind {
    /// A T#.
    Image,
    /// An S#.
    Sampler,
}

/// A place where a program takes an image or sampler descriptor from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    /// What it holds.
    pub kind: SlotKind,
    /// Where they come from.
    pub origin: SlotOrigin,
    /// Whether the program may write through it.
    pub written: bool,
    /// Unless it is traced: whether the program compares with it. Other uses then have another slot.
    pub compares: bool,
    /// Whether the program asks if its texels are resident.
    pub asks_status: bool,
    /// Whether the program loads its texels with no sampler.
    pub loads: bool,

    /// Unless it is traced: the binding, empty in every run, that a backend replaces with the slot's map.
    pub map: u16,
}

/// Where the descriptors of a [`Slot`] come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SlotOrigin {
    /// The trace works out the one that a run uses.
    Traced,
    /// A [`Table`](super::Table) that the program indexes while it runs.
    Table,
    /// Only the running program knows.
    Untraced,
}

/// Why a program's reads or writes have no bounds. Such accesses go through the page table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Unbounded {
    /// A buffer descriptor is chosen by values that exist only while the program runs.
    #[error("a buffer descriptor is chosen while the program runs")]
    Descriptor,
    /// A pointer is computed from values that exist only while the program runs.
    #[error("a pointer is computed while the program runs")]
    Pointer,
}

/// Where traces put their results. A run only appends, so one set serves a whole submission.
#[derive(Clone, Debug, Default)]
pub struct TraceArenas {
    /// Buffer bindings.
    pub bindings: Vec<Binding>,
    /// Words that the program takes as arguments, beside its bindings and user data.
    pub words: Vec<u32>,
    /// Image and sampler descriptors.
    pub descriptors: Vec<Descriptor>,
    /// Words that choose the program's variant.
    pub specialisation: Vec<u32>,
    /// The trace's working values, kept here so that a run allocates nothing.
    pub(super) registers: super::run::Registers,
}

impl TraceArenas {
    /// Forgets every result and keeps the storage.
    pub fn clear(&mut self) {
        self.bindings.clear();
        self.words.clear();
        self.descriptors.clear();
        self.specialisation.clear();
    }
}

/// Where one run's results lie in an arena.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ArenaRange {
    /// The first item's index.
    pub start: u32,
    /// The index past the last item.
    pub end: u32,
}

impl ArenaRange {
    /// The items themselves.
    pub fn of<T>(self, arena: &[T]) -> &[T] {
        &arena[self.start as usize..self.end as usize]
    }
}

/// The results of one run of a trace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traced {
    /// In [`TraceArenas::bindings`]: as many for every run, in the order that the IR numbers them.
    pub bindings: ArenaRange,
    /// In [`TraceArenas::words`]: as many for every run, in the order that the IR numbers them.
    pub words: ArenaRange,
    /// In [`TraceArenas::descriptors`], by slot and entry. Every slot has at least one.
    pub descriptors: ArenaRange,
    /// In [`TraceArenas::specialisation`]: as many for every run.
    pub specialisation: ArenaRange,
    /// Set if the program may also read outside its bindings.
    pub unbounded_reads: Option<Unbounded>,
    /// Set if the program may also write outside its bindings.
    pub unbounded_writes: Option<Unbounded>,
}
