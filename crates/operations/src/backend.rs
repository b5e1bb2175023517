//! What the command processor asks of whatever runs its work.

use std::sync::Arc;

use crate::dispatch::Dispatch;
use crate::fault::Cause;
use crate::{draw, geometry, image};
use memory::prefetch::for_growing;
use memory::{GuestAddress, Span};
use shader_translate::Options;
use shader_translate::abi::DeviceBuffer;
use shader_translate::geometry::MeshLimits;
use shader_translate::trace::{ArenaRange, Binding, TraceArenas, Traced, Unbounded};

/// Runs operations, on a GPU or on the CPU. It sees no packet and no register.
///
/// Only the command processor's thread calls it. Operations take effect in the order in which they
/// are given, whichever queue they came from, and in order with each `Memory::write`: once
/// [`run`](Self::run) returns, `Memory::read` gives their results, and a later write does not
/// change what they read. The guest's own barriers are not passed on; spans say what must be ordered.
pub trait Backend: Send {
    /// Takes the operations in order. They need not have finished, or even started, when it returns.
    ///
    /// On an error, those before [`Failed::index`] have been taken and the rest have not.
    fn run(&mut self, batch: &Batch<'_>) -> Result<(), Failed>;

    /// Starts everything that has been taken, and gives a way to wait for it: `None` if it has all finished.
    fn flush(&mut self) -> Result<Option<Box<dyn Fence>>, Cause>;

    /// What its mesh shaders have room for, if it takes draws with them. It is asked for once.
    fn mesh_limits(&self) -> Option<MeshLimits> {
        None
    }

    /// Whether it can take [timestamps](draw::Timestamp) as its work runs.
    fn has_clock(&self) -> bool {
        false
    }

    /// Whether it wants to be [told the guest's markers](Self::set_markers). It is asked once.
    fn shows_markers(&self) -> bool {
        false
    }

    /// Says which debug markers the guest has open around the next operations, outermost first.
    fn set_markers(&mut self, _open: &[Arc<str>]) {}

    /// What is to see operations before their turn, so that it can start compiling. It is asked for once.
    fn lookahead(&self) -> Option<Lookahead> {
        None
    }
}

/// Called on a guest thread, with no scheduler lock held, after a preparation that met a new program.
/// The operations may never run.
pub type Lookahead = Box<dyn Fn(&[Operation], &Arenas) + Send + Sync>;

/// The end of some work on the host.
pub trait Fence: Send {
    /// Blocks until the work has finished. Fences are waited for in order, on the event thread.
    ///
    /// An error is a fault that only showed as the work ran, such as a loop that spent its budget.
    fn wait(self: Box<Self>) -> Result<(), Late>;
}

/// An operation that a backend refused.
#[derive(Clone, Debug)]
pub struct Failed {
    /// Its place in [`Batch::operations`].
    pub index: usize,
    /// Why.
    pub cause: Cause,
}

/// A fault that showed only as the host ran the work.
#[derive(Clone, Debug)]
pub struct Late {
    /// The operation at fault, as [`Batch::first`] numbers them, if the backend can tell.
    pub operation: Option<u64>,
    /// Why.
    pub cause: Cause,
}

/// Operations that follow each other with nothing in between.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    /// The operations.
    pub operations: &'a [Operation],
    /// What their ranges and indices refer to.
    pub arenas: &'a Arenas,
    /// The number of the first operation, among all that this backend has been given.
    pub first: u64,
}

/// One piece of work for a backend.
#[derive(Clone, Debug)]
pub enum Operation {
    /// Copies bytes, as if all were read before any is written. Both ends were mapped when it was prepared.
    Copy {
        /// The bytes to write, at any alignment.
        to: Span,
        /// The first byte to read, at any alignment.
        from: GuestAddress,
    },
    /// Repeats a dword, whose low byte goes to the span's first.
    Fill {
        /// The bytes to write, at any alignment.
        to: Span,
        /// The pattern.
        value: u32,
    },
    /// Runs a compute program.
    Dispatch(Dispatch),
    /// Draws.
    Draw(draw::Draw),
    /// Clears, resolves or copies targets, as some draws do in place of drawing.
    Targets(draw::TargetWork),
    /// Draws with vertex work that runs as compute, or moves streamout's counters.
    Geometry(geometry::Work),
    /// Samples the counters of draws.
    Query(draw::Query),
}

impl Operation {
    /// Whether it is what a draw packet became.
    pub fn is_draw(&self) -> bool {
        use geometry::Work;
        matches!(self, Self::Draw(_) | Self::Targets(_) | Self::Geometry(Work::Draw(_) | Work::List(_)))
    }
}

/// What one run of a program is given, as ranges of the [`Arenas`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Arguments {
    /// Its user data, in [`Arenas::user_data`].
    pub user_data: ArenaRange,
    /// Its buffers and other words, in [`Arenas::trace`].
    pub traced: Traced,
    /// Its images and samplers, in [`Arenas::images`].
    pub images: image::Resolved,
}

impl Arguments {
    /// Whether the run reaches memory that is not one slice for each binding.
    #[inline]
    pub fn is_paged(&self, arenas: &Arenas) -> bool {
        self.traced.unbounded_reads.or(self.traced.unbounded_writes).is_some()
            || self.traced.bindings.of(&arenas.trace.bindings).iter().any(|binding| binding.paged)
    }

    /// What chooses the variant of the program that they are for, on a typical host.
    /// `images` are the words that say what kind of image each descriptor holds.
    #[inline]
    pub fn options<'a>(&self, arenas: &'a Arenas, images: &'a [u32]) -> Options<'a> {
        let specialisation = self.traced.specialisation.of(&arenas.trace.specialisation);
        let bindings = self.traced.bindings.of(&arenas.trace.bindings).iter().take(64);
        let aligned =
            bindings.map(|binding| DeviceBuffer { address: binding.address, size: binding.size }.is_aligned());
        let aligned_bindings = aligned.rev().fold(0, |bits, aligned| bits << 1 | u64::from(aligned));
        Options { specialisation, images, aligned_bindings, ..Options::default() }
    }
}

/// The spans that a traced run may write through its buffers.
pub fn buffer_write_spans<'a>(
    traced: &Traced,
    arenas: &'a TraceArenas,
) -> Result<impl Iterator<Item = Span> + use<'a>, Unbounded> {
    let written = traced.bindings.of(&arenas.bindings).iter().filter_map(Binding::written_addresses);
    traced.unbounded_writes.map_or(Ok(written.map(|range| Span::from_raw(range.start, range.end))), Err)
}

/// The storage that the operations of one preparation share. It is reused, so that a draw allocates nothing.
#[derive(Debug, Default)]
pub struct Arenas {
    /// The user data of every program that runs.
    pub user_data: Vec<u32>,
    /// What tracing found.
    pub trace: TraceArenas,
    /// Decoded image and sampler descriptors.
    pub images: image::Arenas,
    /// The state of draws.
    pub draws: draw::Arenas,
    /// The state of their geometry stages.
    pub geometry: geometry::Arenas,
}

impl Arenas {
    /// Appends the user data of one run.
    #[inline]
    pub fn add_user_data(&mut self, words: &[u32]) -> ArenaRange {
        let start = self.user_data.len() as u32;
        self.user_data.extend_from_slice(words);
        ArenaRange { start, end: self.user_data.len() as u32 }
    }

    /// Readies the processor's cache for what the next operations will append.
    #[inline]
    pub fn expect_more(&self) {
        for_growing::<2>(&self.user_data);
        for_growing::<2>(&self.trace.bindings);
        for_growing::<1>(&self.trace.words);
        for_growing::<1>(&self.trace.specialisation);
        for_growing::<2>(&self.trace.descriptors);
        for_growing::<2>(&self.images.bound);
        for_growing::<2>(&self.geometry.lists);
    }

    /// Empties them, and keeps their storage.
    pub fn clear(&mut self) {
        self.user_data.clear();
        self.trace.clear();
        self.images.clear();
        self.draws.clear();
        self.geometry.clear();
    }
}
