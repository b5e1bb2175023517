//! Command buffers, and the commands that move bytes and run compute work.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use ash::vk;

use super::Result;
use super::image::ViewHandle;
use super::labels::OpenLabels;
use super::queue::Semaphore;
use super::{Device, HostQuirks, Owned, Slice};
use crate::Error;

/// The command buffers of one host submission.
///
/// They are submitted together, in the order in which they were begun.
/// Several can be open at once, so work can still be added ahead of a render pass.
pub(crate) struct CommandPool {
    raw: Owned<vk::CommandPool>,
    buffers: Vec<vk::CommandBuffer>,
    /// One for each of `buffers` that has begun.
    begun: Vec<State>,
    /// The frontend's semaphores that the submission waits for, and signals.
    pub wait: Option<Semaphore>,
    pub signal: Option<Semaphore>,
}

#[derive(Default)]
pub(super) struct State {
    pub pipeline: Cell<vk::Pipeline>,
    /// Whether primitives are discarded before rasterising, once a draw has said.
    pub discards: Cell<Option<bool>>,
    /// The arguments that are bound for draws. A pass has a command buffer to itself until it ends.
    pub draw_arguments: Cell<(vk::DescriptorSet, [u32; 2])>,
    /// The colour attachments of the last pass, and whether the bound pipeline reads them.
    pub targets: Cell<[Option<ViewHandle>; 8]>,
    pub reads_targets: Cell<bool>,
    /// Why a command could not be recorded. The submission then fails.
    pub failure: OnceCell<Error>,
    pub labels: OpenLabels,
    barriers: Cell<u32>,
}

impl CommandPool {
    pub(crate) fn new(device: &Arc<Device>) -> Result<Self> {
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(device.queue().family);
        // SAFETY: the device has a queue of this family.
        let raw = Owned::new(device, unsafe { device.raw.create_command_pool(&info, None) }?);
        Ok(Self { raw, buffers: Vec::new(), begun: Vec::new(), wait: None, signal: None })
    }

    /// Begins a command buffer that runs after the others, and returns its number.
    pub(crate) fn begin(&mut self) -> Result<usize> {
        let api = &self.raw.device().raw;
        let index = self.begun.len();
        if index == self.buffers.len() {
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(self.raw.raw())
                .level(vk::CommandBufferLevel::PRIMARY)
                .command_buffer_count(1);
            // SAFETY: `&mut self` keeps other threads off the pool.
            self.buffers.extend(unsafe { api.allocate_command_buffers(&info) }?);
        }
        let info = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the buffer is new, or was reset with its pool.
        unsafe { api.begin_command_buffer(self.buffers[index], &info) }?;
        self.begun.push(State::default());
        Ok(index)
    }

    /// Records into the command buffer that [`begin`](Self::begin) numbered `index`.
    pub(crate) fn commands(&self, index: usize) -> Commands<'_> {
        Commands { raw: self.buffers[index], device: self.raw.device(), state: &self.begun[index] }
    }

    /// How many barriers each command buffer holds.
    pub(crate) fn barriers(&self) -> impl Iterator<Item = u32> {
        self.begun.iter().map(|state| state.barriers.get())
    }

    /// Ends every command buffer.
    pub(super) fn end(&mut self) -> Result<&[vk::CommandBuffer]> {
        if let Some(error) = self.begun.iter().find_map(|state| state.failure.get()) {
            return Err(error.clone());
        }
        (0..self.begun.len()).for_each(|index| self.commands(index).set_labels(&[]));
        let begun = &self.buffers[..self.begun.len()];
        let pads = self.raw.device().has_quirk(HostQuirks::SKIPS_LAST_BARRIER);
        for &buffer in begun {
            // SAFETY: the buffer is being recorded, with no render pass or query left open.
            unsafe {
                if pads {
                    self.raw.device().raw.cmd_set_line_width(buffer, 1.0);
                }
                self.raw.device().raw.end_command_buffer(buffer)
            }?;
        }
        Ok(begun)
    }

    /// Makes the pool ready for another submission. Its last one must have finished.
    pub(crate) fn reset(&mut self) -> Result<()> {
        self.begun.clear();
        let keep_memory = vk::CommandPoolResetFlags::empty();
        // SAFETY: none of its buffers is pending, and `&mut self` keeps other threads off it.
        Ok(unsafe { self.raw.device().raw.reset_command_pool(self.raw.raw(), keep_memory) }?)
    }
}

/// A command buffer that is being recorded.
#[derive(Clone, Copy)]
pub(crate) struct Commands<'a> {
    pub(super) raw: vk::CommandBuffer,
    pub(super) device: &'a Device,
    /// Its cells also keep the recording on one thread, as Vulkan requires.
    pub(super) state: &'a State,
}

impl Commands<'_> {
    pub(super) fn api(&self) -> &ash::Device {
        &self.device.raw
    }

    /// Orders everything before against everything after. No render pass may be open.
    pub(crate) fn barrier(&self) {
        self.barrier_before(vk::PipelineStageFlags::ALL_COMMANDS, vk::AccessFlags::empty());
    }

    /// As [`barrier`](Self::barrier), and against the CPU's reads once the submission is done.
    pub(crate) fn barrier_for_host(&self) {
        let stages = vk::PipelineStageFlags::ALL_COMMANDS | vk::PipelineStageFlags::HOST;
        self.barrier_before(stages, vk::AccessFlags::HOST_READ);
    }

    fn barrier_before(&self, stages: vk::PipelineStageFlags, also: vk::AccessFlags) {
        self.state.barriers.update(|count| count + 1);
        let memory = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE | also);
        let (all, flags) = (vk::PipelineStageFlags::ALL_COMMANDS, vk::DependencyFlags::empty());
        // SAFETY: the barrier names no object.
        unsafe { self.api().cmd_pipeline_barrier(self.raw, all, stages, flags, &[memory], &[], &[]) }
    }

    /// How many barriers have been recorded so far.
    pub(crate) fn barriers(&self) -> u32 {
        self.state.barriers.get()
    }

    /// Ends the render pass that is open.
    pub(crate) fn end_rendering(&self) {
        // SAFETY: the recording calls this once for each pass that it has opened.
        unsafe { self.api().cmd_end_rendering(self.raw) }
    }

    /// Copies between two ranges of one length, which must not overlap.
    pub(crate) fn copy(&self, from: Slice, to: Slice) {
        assert_eq!(from.len(), to.len());
        if from.len() > 0 {
            let region = vk::BufferCopy { src_offset: from.offset, dst_offset: to.offset, size: to.len() };
            // SAFETY: slices lie within buffers that outlive the submission.
            unsafe { self.api().cmd_copy_buffer(self.raw, from.buffer, to.buffer, &[region]) }
        }
    }

    /// Writes up to 64 KiB to a range of aligned dwords.
    pub(crate) fn write(&self, to: Slice, words: &[u32]) {
        assert!(to.offset.is_multiple_of(4) && size_of_val(words) as u64 <= to.len().min(64 << 10));
        // SAFETY: the slice is aligned and large enough, and lies within a buffer that outlives the submission.
        unsafe { self.api().cmd_update_buffer(self.raw, to.buffer, to.offset, bytemuck::cast_slice(words)) }
    }

    /// Fills a range of whole, aligned dwords.
    pub(crate) fn fill(&self, to: Slice, value: u32) {
        assert!((to.offset | to.len()).is_multiple_of(4));
        if to.len() > 0 {
            // SAFETY: the slice is aligned, and lies within a buffer that outlives the submission.
            unsafe { self.api().cmd_fill_buffer(self.raw, to.buffer, to.offset, to.len(), value) }
        }
    }

    /// Runs the bound compute pipeline. The counts must be within the device's limits.
    pub(crate) fn dispatch(&self, [x, y, z]: [u32; 3]) {
        // SAFETY: the caller has bound a pipeline and all that it uses.
        unsafe { self.api().cmd_dispatch(self.raw, x, y, z) }
    }

    /// As [`dispatch`](Self::dispatch), with the three counts in a buffer.
    pub(crate) fn dispatch_indirect(&self, counts: Slice) {
        assert!(counts.len() >= 12 && counts.offset.is_multiple_of(4));
        // SAFETY: as above, and the slice holds a whole, aligned command.
        unsafe { self.api().cmd_dispatch_indirect(self.raw, counts.buffer, counts.offset) }
    }
}
