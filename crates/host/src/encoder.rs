//! Recording with guest memory at hand. The image cache works at this level, and all else through
//! the [`Recorder`](crate::recorder::Recorder), which keeps images and buffers coherent.
//!
//! An operation declares its [`Uses`], calls [`Encoder::begin`], and only then asks for slices and
//! records: beginning can move a span to another buffer.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::Error;
use crate::acquire::Result;
use crate::kernel::Kernels;
use crate::recording::{Access, Recording, Route, Uses};
use crate::residency::Residency;
use crate::unmapped::UnmappedDescriptors;
use crate::vk::{Buffer, Commands, Location, PipelineCache, Slice};
use memory::{Memory, Span};

pub(crate) struct Encoder {
    pub recording: Recording,
    pub residency: Residency,
    pub kernels: Kernels,
    pub pipeline_cache: Arc<PipelineCache>,
    /// Where shaders send the loads that miss. Nothing writes it.
    pub zeros: Buffer,
    /// The number of the guest operation that is being recorded, for faults that show later.
    pub operation: u64,
    /// In a round of a trial, where shaders store their faults.
    pub trial_fault_word: Option<Slice>,
    /// The argument blocks that were bound last: a vertex shader's, a pixel shader's and a compute shader's.
    pub arguments: [Vec<u32>; 3],
    pub unmapped: UnmappedDescriptors,
}

impl Encoder {
    pub(crate) fn new(
        recording: Recording,
        residency: Residency,
        pipeline_cache: Arc<PipelineCache>,
    ) -> Result<Self, Error> {
        let mut zeros = Buffer::new(recording.device(), Buffer::ALIGNMENT, Location::Shared)?;
        let constants = bytemuck::bytes_of(&shader_translate::abi::ZEROS);
        zeros.bytes_mut()[..constants.len()].copy_from_slice(constants);
        let kernels = Kernels::default();
        Ok(Self {
            recording,
            residency,
            kernels,
            pipeline_cache,
            zeros,
            operation: 0,
            trial_fault_word: None,
            arguments: Default::default(),
            unmapped: UnmappedDescriptors::default(),
        })
    }

    /// Its `read` would fetch, which needs the lock that recording holds.
    pub(crate) fn memory(&self) -> &Memory {
        self.residency.memory()
    }

    /// Makes the guest spans of `uses` resident and orders the operation, which then records into
    /// [`Recording::commands`]. It claims nothing.
    pub(crate) fn begin(&mut self, uses: &Uses) -> Result<()> {
        let with_table = self.prepare(uses)?;
        Ok(self.recording.order(with_table.as_deref().unwrap_or(uses))?)
    }

    /// As [`begin`](Self::begin), for a draw: see [`Recording::order_draw`].
    #[inline]
    pub(crate) fn begin_draw(
        &mut self,
        uses: &Uses,
        attachments: &Uses,
        open: impl FnOnce(Commands<'_>),
    ) -> Result<bool> {
        let with_table = self.prepare(uses)?;
        Ok(self.recording.order_draw(with_table.as_deref().unwrap_or(uses), attachments, open)?)
    }

    /// Gives `uses` with the page table added, if they go through it.
    #[inline]
    fn prepare(&mut self, uses: &Uses) -> Result<Option<Box<Uses>>> {
        self.residency.prepare(&mut self.recording, uses)?;
        let table = self.residency.page_table().filter(|_| uses.iter().any(|used| used.route == Route::Paged));
        Ok(table.map(|table| {
            let mut all = Box::new(uses.clone());
            all.buffer(table, Access::Read);
            all
        }))
    }

    /// The copy of a span that lies within one of the uses that were last begun. Its device
    /// address and offset equal the guest address modulo 256.
    #[inline]
    pub(crate) fn slice(&self, span: Span) -> Slice {
        self.residency.slice(span)
    }

    /// Device memory of the backend's own, which lasts until it is dropped.
    pub(crate) fn device_buffer(&self, bytes: u64) -> Result<Buffer> {
        crate::acquire::room_for(bytes, Buffer::new(self.device(), bytes, Location::Device))
    }

    /// Declares that the device holds the newest bytes of `span`, in a buffer or in an image.
    #[inline]
    pub(crate) fn claim(&mut self, span: Span) -> Result<()> {
        self.residency.claim(span)
    }
}

impl Deref for Encoder {
    type Target = Recording;

    fn deref(&self) -> &Recording {
        &self.recording
    }
}

impl DerefMut for Encoder {
    fn deref_mut(&mut self) -> &mut Recording {
        &mut self.recording
    }
}
