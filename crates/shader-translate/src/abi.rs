//! What a host gives a translated shader, and what it gets back.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::config::Stage;
use crate::geometry::layout::word;
use crate::stage::HostTests;

/// The descriptor set that holds what push constants leave of the argument blocks, as uniform buffers.
pub const ARGUMENT_SET: u32 = 0;
/// The binding of a compute or vertex shader's argument block.
pub const ARGUMENT_BINDING: u32 = 0;
/// The binding of a pixel shader's argument block.
pub const PIXEL_ARGUMENT_BINDING: u32 = 1;

/// The dwords of a device's `all` push constants that hold the start of a stage's argument block.
///
/// A draw's begin with [`HostTests`]. Its vertex shader has the first claim on the rest.
pub fn pushed_dwords(stage: &Stage, all: u32) -> Range<u32> {
    const TESTS: u32 = size_of::<HostTests>() as u32 / 4;
    const MOST_FOR_VERTICES: u32 = 36;
    let vertex = all.saturating_sub(MOST_FOR_VERTICES).max(TESTS);
    match stage {
        Stage::Pixel(_) => TESTS..vertex,
        _ if stage.feeds_rasteriser() => vertex..all,
        _ => 0..all,
    }
}

/// What a host keeps at [`Arguments::zeros`]: 16 bytes of zeros, and a 1 by which a lane can tell that its loads work.
pub const ZEROS: [u32; 5] = [0, 0, 0, 0, 1];

/// How many times in all the loops of one invocation may go round.
pub const LOOP_BUDGET: u32 = 1 << 24;

/// The page table through which shaders reach [`Space::Global`](crate::ir::Space::Global).
///
/// The root and each leaf hold [`ENTRIES`](page_table::ENTRIES) device addresses of 64 bits: the
/// root those of leaves, by address bits 47:30, and a leaf those of pages, by bits 29:12. Zero is a
/// hole, which reads zero and drops stores.
pub mod page_table {
    /// The base-two logarithm of a page's size.
    pub const PAGE_BITS: u32 = 12;
    /// How many address bits each level takes.
    pub const LEVEL_BITS: u32 = 18;
    /// How many entries each level has.
    pub const ENTRIES: u32 = 1 << LEVEL_BITS;
    /// Where a leaf's marks start: a dword for each page, which a store to the page sets to 1.
    pub const MARKS_OFFSET: u32 = 8 * ENTRIES;
    /// Where its guards start: a dword for each page, which only a shader on [`Trial`](crate::Trial) reads.
    pub const GUARDS_OFFSET: u32 = 12 * ENTRIES;
    /// The size of a leaf.
    pub const LEAF_BYTES: u32 = 16 * ENTRIES;
    /// In a guard: a load is a miss.
    pub const GUARDS_LOADS: u32 = 1;
    /// In a guard: a store is a miss.
    pub const GUARDS_STORES: u32 = 2;
    /// Where the root has room for misses. Each is the page's address, with the bit of the guard that it met.
    pub const MISSES_OFFSET: u32 = 8 * ENTRIES;
    /// How many misses there is room for. A later one may take the place of an earlier.
    pub const MISSES: u32 = 1 << 13;
}

/// Why a running shader stops its draw or dispatch. The shader stores the code in the fault word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[repr(u32)]
pub enum FaultKind {
    /// Its loops went round more often than the budget allows.
    #[error("a shader's loops ran past their budget")]
    LoopBudget = 1,
    /// The host's driver ended a loop that had not finished.
    #[error("the host's driver cut a shader's loop short")]
    LoopCut,
    /// It ran a trap, debug or privileged instruction.
    #[error("a shader ran a trap, debug or privileged instruction")]
    Trap,
    /// It used a descriptor that tracing could not provide.
    #[error("a shader used a descriptor that could not be traced")]
    Descriptor,
    /// It reached unmapped memory.
    #[error("a shader reached unmapped memory")]
    Unmapped,
    /// It asked for behaviour that is not modelled.
    #[error("a shader asked for behaviour that is not supported")]
    Unsupported,
    /// It used an image descriptor that describes no image.
    #[error("a shader used an impossible image descriptor")]
    Image,
    /// It used an image that the host cannot make.
    #[error("a shader used an image whose size, format or number of samples this host lacks")]
    HostImage,
    /// It did to an image what the image's kind does not allow.
    #[error("a shader's image instruction does not suit the image's type or format")]
    ImageAccess,
    /// It indexed a table of descriptors past all that had been read of it.
    #[error("a shader indexed a table of descriptors past its end")]
    TableIndex,
    /// It asked which texels of a partly mapped image are resident, where there is no map of its holes.
    #[error(
        "a shader asked which texels of a partly mapped image are resident, which is not supported with samples, in a bindless table or on the CPU"
    )]
    Residency,
    /// It met a border colour that a bindless image reorders.
    #[error("a shader used a border colour that a bindless image reorders, which is not supported")]
    Border,
    /// It reached a page that no trial of the same work had.
    #[error("a shader reached a page through a pointer that differs from run to run")]
    Page,
    /// It jumped to an address that linking did not foresee, or called a function that was already running.
    #[error("a shader jumped to code that was not found before it ran, or a function called itself")]
    Jump,
    /// It gave FLAT an address that may be LDS or scratch, on GCN.
    #[error("a shader reached LDS or scratch through an aperture that is not known on GCN")]
    Aperture,
    /// It made a misaligned access across two pages that the host keeps apart.
    #[error("a shader's misaligned access crosses into memory that this host keeps apart")]
    Straddle,
}

impl FaultKind {
    /// The fault that a fault word's value stands for.
    pub fn from_code(code: u32) -> Option<Self> {
        use FaultKind::*;
        [
            LoopBudget,
            LoopCut,
            Trap,
            Descriptor,
            Unmapped,
            Unsupported,
            Image,
            HostImage,
            ImageAccess,
            TableIndex,
            Residency,
            Border,
            Page,
            Jump,
            Aperture,
            Straddle,
        ]
        .into_iter()
        .find(|&kind| kind as u32 == code)
    }
}

/// A buffer as a shader reaches it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, packed(4))]
pub struct DeviceBuffer {
    /// The device address of offset 0. It equals the guest address modulo 16.
    pub address: u64,
    /// How many bytes from there may be reached.
    pub size: u32,
}

impl DeviceBuffer {
    /// Whether the buffer may have its bit in [`Options::aligned_bindings`](crate::Options::aligned_bindings).
    pub fn is_aligned(self) -> bool {
        (self.address | u64::from(self.size)).is_multiple_of(16)
    }
}

/// The values that one draw or dispatch gives a shader. Missing words and buffers are zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arguments<'a> {
    /// The stage's user data.
    pub user_data: &'a [u32],
    /// The words that the trace worked out.
    pub traced_words: &'a [u32],
    /// The trace's bindings.
    pub bindings: &'a [DeviceBuffer],
    /// The buffers that the stage declares.
    pub system_buffers: &'a [DeviceBuffer],
    /// The device address of the page table's root.
    pub page_table: u64,
    /// The device address of [`ZEROS`], aligned to 16. Loads that miss go there.
    pub zeros: u64,
    /// The device address of the fault word.
    pub fault_word: u64,
    /// The device address of the dispatch's [`Workspace`], aligned to 16.
    pub workspace: u64,
    /// The guest's id of the host dispatch's first workgroup.
    pub base_group: [u32; 3],
    /// The guest address of the program, for one that reads its program counter.
    pub program_address: u64,
}

/// What a mesh shader has in place of a host's vertex input: its first system buffers, and its first [`word`]s.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct ListArguments {
    /// An indirect draw's commands.
    pub commands: DeviceBuffer,
    /// The indices.
    pub indices: DeviceBuffer,
    /// The triangles of each instance of a direct draw.
    pub instance_triangles: u32,
    /// Those of all its instances.
    pub triangles: u32,
    /// What is added to each index.
    pub index_offset: u32,
}

impl ListArguments {
    const BUFFER_DWORDS: u32 = std::mem::offset_of!(Self, instance_triangles) as u32 / 4;
}

/// Device memory that one host dispatch needs to itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workspace {
    /// How many bytes at its start must be zero when the dispatch starts.
    pub zeroed_bytes: u32,
    /// How many bytes follow those for each workgroup of the host dispatch.
    pub bytes_per_group: u32,
}

/// A word of the argument block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Argument {
    UserData(u8),
    TracedWord(u16),
    BindingSize(u16),
    SystemSize(u8),
    BaseGroup(u8),
    Low(Pointer),
    High(Pointer),
}

/// An address that takes two words of the argument block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Pointer {
    Binding(u16),
    System(u8),
    PageTable,
    Zeros,
    FaultWord,
    Workspace,
    Program,
}

/// Which words a shader's argument block holds: only those that it uses.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArgumentLayout {
    pub(crate) words: Vec<Argument>,
}

impl ArgumentLayout {
    /// The block's size in dwords, which is a multiple of four.
    pub fn dwords(&self) -> usize {
        self.words.len().next_multiple_of(4)
    }

    /// Whether the shader may store to the fault word.
    pub fn may_fault(&self) -> bool {
        self.words.contains(&Argument::Low(Pointer::FaultWord))
    }

    /// Whether the shader goes through the page table.
    pub fn uses_page_table(&self) -> bool {
        self.words.contains(&Argument::Low(Pointer::PageTable))
    }

    /// What fills such blocks.
    pub fn writer(&self) -> ArgumentWriter {
        let words: Box<[_]> = self.words.iter().map(|word| word.source()).collect();
        let of_user_data = (0..).zip(&words).filter(|(_, (part, _))| *part == Part::UserData);
        let user_data = of_user_data.map(|(place, &(_, index))| (place, index)).collect();
        let of_list = (0..).zip(&words).filter_map(|(place, &(part, index))| {
            let index = match part {
                Part::SystemBuffers => index,
                Part::UserData => index.checked_sub(word::INSTANCE_TRIANGLES as u32)? + ListArguments::BUFFER_DWORDS,
                _ => return None,
            };
            (4 * index < size_of::<ListArguments>() as u32).then_some((place, index))
        });
        ArgumentWriter { user_data, list: of_list.collect(), words }
    }
}

/// The slices of words that [`Arguments`] are made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Part {
    UserData,
    TracedWords,
    Bindings,
    SystemBuffers,
    Pointers,
    BaseGroup,
}

impl Argument {
    /// Where the word is.
    fn source(self) -> (Part, u32) {
        let low = |pointer| match pointer {
            Pointer::Binding(index) => (Part::Bindings, 3 * u32::from(index)),
            Pointer::System(index) => (Part::SystemBuffers, 3 * u32::from(index)),
            Pointer::PageTable => (Part::Pointers, 0),
            Pointer::Zeros => (Part::Pointers, 2),
            Pointer::FaultWord => (Part::Pointers, 4),
            Pointer::Workspace => (Part::Pointers, 6),
            Pointer::Program => (Part::Pointers, 8),
        };
        let after = |pointer, words| (low(pointer).0, low(pointer).1 + words);
        match self {
            Self::UserData(index) => (Part::UserData, index.into()),
            Self::TracedWord(index) => (Part::TracedWords, index.into()),
            Self::BaseGroup(axis) => (Part::BaseGroup, axis.into()),
            Self::Low(pointer) => low(pointer),
            Self::High(pointer) => after(pointer, 1),
            Self::BindingSize(index) => after(Pointer::Binding(index), 2),
            Self::SystemSize(index) => after(Pointer::System(index), 2),
        }
    }
}

/// Fills the argument blocks of one shader, each of [`ArgumentLayout::dwords`] words.
#[derive(Clone, Debug)]
pub struct ArgumentWriter {
    words: Box<[(Part, u32)]>,
    /// Each word of the block that is user data, with its place in the user data.
    user_data: Box<[(u32, u32)]>,
    /// The same for the words of [`ListArguments`].
    list: Box<[(u32, u32)]>,
}

impl ArgumentWriter {
    /// Fills a block.
    #[inline]
    pub fn write(&self, given: &Arguments, block: &mut [u32]) {
        let pointers = [given.page_table, given.zeros, given.fault_word, given.workspace, given.program_address];
        let [bindings, system_buffers] = [given.bindings, given.system_buffers].map(bytemuck::cast_slice);
        let parts = [
            given.user_data,
            given.traced_words,
            bindings,
            system_buffers,
            bytemuck::cast_slice(&pointers),
            &given.base_group,
        ];
        for (word, &(part, index)) in block.iter_mut().zip(&self.words) {
            *word = parts[part as usize].get(index as usize).copied().unwrap_or(0);
        }
    }

    /// Tells a mesh shader, whose block it has filled, what to draw.
    #[inline]
    pub fn write_list(&self, list: &ListArguments, block: &mut [u32]) {
        let words: &[u32] = bytemuck::cast_slice(std::slice::from_ref(list));
        for &(place, index) in &self.list {
            block[place as usize] = words[index as usize];
        }
    }

    /// Gives a block that it has filled other user data.
    #[inline]
    pub fn write_user_data(&self, user_data: &[u32], block: &mut [u32]) {
        for &(place, index) in &self.user_data {
            block[place as usize] = user_data.get(index as usize).copied().unwrap_or(0);
        }
    }
}
