//! The ioctls of GEM buffers, and of their places in the GPU's address space.
//!
//! A buffer is a range of the device file, which the guest maps. Until it does, and while the buffer has only one
//! address, its bytes live in Doorbell's own memory instead, so that results never have to leave the host's GPU.

use crate::buffer_table::{Binding, Buffer, Buffers};
use crate::caller::{Argument, Caller};
use crate::chip::{HEAP_BYTES, HIGH_ADDRESSES, LOW_ADDRESSES};
use crate::device::Device;
use crate::fence::{Fence, deadline};
use crate::refusal::{Answer, Refusal};
use crate::state::{State, Token};
use crate::uapi::{GemCreate, GemMetadata, GemOp, GemVa, GemWaitIdle, Prime};
use doorbell::{PAGE, Span};
use memmap2::MmapOptions;
use parking_lot::MutexGuard;
use rustix::fs::FallocateFlags;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::ptr::NonNull;

/// GDS, GWS and OA: on-chip resources. RADV maps them, but nothing is reached through their addresses.
const DOMAINS_ON_CHIP: u64 = 0x38;
const NO_CPU_ACCESS: u64 = 0x2;
const ALWAYS_VALID: u64 = 0x40;
const PAGE_PRT: u32 = 0x10;

const VA_MAP: u32 = 1;
const VA_UNMAP: u32 = 2;
const VA_CLEAR: u32 = 3;
const VA_REPLACE: u32 = 4;

/// The bytes of a buffer that has no address are copied this many at a time.
const COPY_BYTES: u64 = 1 << 20;

impl State {
    /// Notes that `fence` covers a use of each of these buffers.
    pub(crate) fn note_use(&mut self, handles: &[u32], fence: &Fence) {
        for handle in handles {
            self.buffers.by_handle.entry(*handle).and_modify(|buffer| {
                (buffer.last_use, buffer.used) = (self.jobs.merge([&buffer.last_use, fence]), true)
            });
        }
    }

    /// Covers the queued jobs that may use `span`. A job need not list a buffer that is always valid.
    fn users_of(&self, span: Span) -> Fence {
        let buffers: Vec<_> =
            self.buffers.within(span).iter().map(|binding| &self.buffers.by_handle[&binding.handle]).collect();
        if buffers.iter().any(|buffer| buffer.request.flags & ALWAYS_VALID != 0) {
            return Fence(self.jobs.0.keys().copied().collect());
        }
        self.jobs.merge(buffers.iter().map(|buffer| &buffer.last_use))
    }
}

impl Device {
    pub(crate) fn create_buffer(&self, argument: &mut Argument) -> Answer {
        let mut request: GemCreate = argument.get();
        let state = &mut *self.state.lock();
        if request.size == 0 {
            return Err(Refusal::INVAL);
        }
        if request.size > HEAP_BYTES - *state.buffers.usage.of(&request) {
            return Err(Refusal::NOMEM);
        }
        request.size = request.size.next_multiple_of(PAGE);
        // File offsets are never used twice, and start on any host's page boundary.
        let offset = state.buffers.file_end.next_multiple_of(1 << 16);
        state.buffers.file_end = offset + request.size;
        *state.buffers.usage.of(&request) += request.size;
        let (last_use, addresses) = Default::default();
        let buffer = Buffer {
            request,
            offset,
            shared: None,
            metadata: [0; 35],
            last_use,
            used: false,
            addresses,
            open: true,
            exported: false,
        };
        let handle = state.new_handle();
        state.buffers.by_handle.insert(handle, buffer);
        argument.set(u64::from(handle))
    }

    pub(crate) fn close_buffer(&self, handle: u32) -> Answer {
        let mut state = self.state.lock();
        state.buffers.get(handle).map_err(|_| Refusal::INVAL)?.open = false;
        for binding in state.buffers.bindings_of(handle) {
            self.leave(&mut state, binding.span);
        }
        self.free_if_unused(&mut state, handle);
        Ok(())
    }

    fn free_if_unused(&self, state: &mut State, handle: u32) {
        let unused = |buffer: &Buffer| !buffer.open && !buffer.exported && buffer.addresses.is_empty();
        if state.buffers.by_handle.get(&handle).is_some_and(unused)
            && let Some(buffer) = state.buffers.by_handle.remove(&handle)
        {
            *state.buffers.usage.of(&buffer.request) -= buffer.request.size;
            // If this fails, the pages last as long as the device.
            let _ = rustix::fs::fallocate(
                &self.file,
                FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE,
                buffer.offset,
                buffer.request.size,
            );
        }
    }

    pub(crate) fn map_for_cpu(&self, argument: &mut Argument) -> Answer {
        let mut state = self.state.lock();
        let buffer = state.buffers.get(argument.get())?;
        let offset = buffer.offset;
        if buffer.request.flags & NO_CPU_ACCESS != 0 {
            return Err(Refusal::PERM);
        }
        self.share(&mut state, argument.get())?;
        argument.set(offset)
    }

    /// Moves a buffer's bytes to the device file.
    fn share(&self, state: &mut MutexGuard<State>, handle: u32) -> Answer {
        let (last_use, written) = match state.buffers.get(handle)? {
            Buffer { shared: Some(_), .. } => return Ok(()),
            buffer => (buffer.last_use.clone(), buffer.used || buffer.request.flags & ALWAYS_VALID != 0),
        };
        self.wait_for(state, &last_use, None);
        let buffer = state.buffers.get(handle)?;
        if buffer.shared.is_none() {
            let mut options = MmapOptions::new();
            buffer.shared = Some(options.offset(buffer.offset).len(buffer.request.size as usize).map_raw(&self.file)?);
            let offset = buffer.offset;
            for binding in state.buffers.bindings_of(handle) {
                if written {
                    self.copy_to_file(binding.span, offset + binding.offset)?;
                }
                self.map_binding(&state.buffers, binding)?;
            }
        }
        Ok(())
    }

    fn copy_to_file(&self, span: Span, offset: u64) -> Answer {
        let mut bytes = Vec::new();
        for done in (0..span.len()).step_by(COPY_BYTES as usize) {
            bytes.resize(COPY_BYTES.min(span.len() - done) as usize, 0);
            self.gpu.read(span.start + done, &mut bytes)?;
            if bytes.chunks(PAGE as usize).any(|page| page != [0; PAGE as usize]) {
                self.file.write_all_at(&bytes, offset + done)?;
            }
        }
        Ok(())
    }

    fn map_binding(&self, buffers: &Buffers, Binding { span, handle, offset }: Binding) -> Answer {
        let mapped = match &buffers.by_handle[&handle].shared {
            None => self.gpu.map(span),
            Some(view) => {
                let start = NonNull::new(view.as_mut_ptr().wrapping_add(offset as usize)).ok_or(Refusal::FAULT)?;
                // SAFETY: the binding lies within the buffer, whose view is kept until its bindings are unmapped.
                unsafe { self.gpu.map_compared(span.start, NonNull::slice_from_raw_parts(start, span.len() as usize)) }
            }
        };
        Ok(mapped?)
    }

    pub(crate) fn change_address(&self, request: GemVa) -> Answer {
        let fits = |range: Range<u64>| range.contains(&request.address) && request.size <= range.end - request.address;
        let whole_pages = (request.address | request.size | request.offset).is_multiple_of(PAGE) && request.size != 0;
        if !whole_pages || !(fits(LOW_ADDRESSES) || fits(HIGH_ADDRESSES)) {
            return Err(Refusal::invalid("the range is not whole pages of the GPU's addresses"));
        }
        let span = Span::new(request.address, request.size);
        let mut state = self.state.lock();
        // A partly resident range with nothing bound reads zero and drops writes, as any hole does.
        let has_buffer = request.flags & PAGE_PRT == 0 && request.operation != VA_CLEAR;
        if has_buffer && state.buffers.get(request.handle)?.request.domains & DOMAINS_ON_CHIP != 0 {
            return Ok(());
        }
        match request.operation {
            VA_UNMAP if has_buffer => {
                let binding = state
                    .buffers
                    .within(span)
                    .into_iter()
                    .find(|binding| (binding.span.start, binding.handle) == (span.start, request.handle));
                let span = binding.ok_or(Refusal::NOENT)?.span;
                self.save_if_private(&mut state, request.handle)?;
                self.leave(&mut state, span);
            }
            VA_MAP | VA_REPLACE if has_buffer => self.bind(
                &mut state,
                Binding { span, handle: request.handle, offset: request.offset },
                request.operation,
            )?,
            VA_MAP | VA_UNMAP | VA_CLEAR | VA_REPLACE => self.leave(&mut state, span),
            _ => return Err(Refusal::INVAL),
        }
        Ok(())
    }

    /// An exported buffer's bytes must outlive its address. Drivers free any other once they have unmapped it.
    fn save_if_private(&self, state: &mut MutexGuard<State>, handle: u32) -> Answer {
        if state.buffers.get(handle)?.exported { self.share(state, handle) } else { Ok(()) }
    }

    fn bind(&self, state: &mut MutexGuard<State>, binding: Binding, operation: u32) -> Answer {
        let buffer = state.buffers.get(binding.handle)?;
        let size = buffer.request.size;
        if binding.offset > size || binding.span.len() > size - binding.offset {
            return Err(Refusal::INVAL);
        }
        if binding.span.len() != size || !buffer.addresses.is_empty() {
            self.share(state, binding.handle)?;
        }
        if operation == VA_REPLACE {
            self.leave(state, binding.span);
        }
        self.wait(state, None, |state| {
            (!state.buffers.leaving.iter().any(|(span, _)| span.overlaps(binding.span))).then_some(())
        });
        state.buffers.get(binding.handle)?;
        if !state.buffers.within(binding.span).is_empty() {
            return Err(Refusal::invalid("another buffer is bound there"));
        }
        self.map_binding(&state.buffers, binding)?;
        state.buffers.bind(binding);
        Ok(())
    }

    /// As in the kernel, an address stays valid for the work that is already queued.
    fn leave(&self, state: &mut State, span: Span) {
        let users = state.users_of(span);
        state.buffers.leaving.push((span, users));
        self.unmap_idle(state);
    }

    /// Unmaps the ranges whose last work has finished.
    pub(crate) fn unmap_idle(&self, state: &mut State) {
        let idle: Vec<_> = state.buffers.leaving.extract_if(.., |(_, fence)| state.jobs.signalled(fence)).collect();
        for (span, _) in idle {
            self.gpu.unmap(span);
            for handle in state.buffers.unbind(span) {
                self.free_if_unused(state, handle);
            }
        }
    }

    pub(crate) fn buffer_metadata(&self, argument: &mut Argument) -> Answer {
        const SET: u32 = 1;
        const GET: u32 = 2;
        let request: GemMetadata = argument.get();
        let mut state = self.state.lock();
        let buffer = state.buffers.get(request.handle)?;
        match request.operation {
            SET => buffer.metadata = request.data,
            GET => argument.set(GemMetadata { data: buffer.metadata, ..request })?,
            _ => return Err(Refusal::INVAL),
        }
        Ok(())
    }

    pub(crate) fn buffer_operation(&self, caller: &Caller, request: GemOp) -> Answer {
        const GET_CREATE_INFO: u32 = 0;
        let created = self.state.lock().buffers.get(request.handle)?.request;
        if request.operation == GET_CREATE_INFO {
            caller.write(request.value, bytemuck::bytes_of(&created))
        } else {
            Err(Refusal::INVAL)
        }
    }

    pub(crate) fn wait_for_buffer(&self, argument: &mut Argument) -> Answer {
        let request: GemWaitIdle = argument.get();
        let mut state = self.state.lock();
        let last_use = state.buffers.get(request.handle)?.last_use.clone();
        argument.set(u64::from(!self.wait_for(&mut state, &last_use, deadline(request.deadline))))
    }

    pub(crate) fn export_buffer(&self, caller: &Caller, argument: &mut Argument) -> Answer {
        let request: Prime = argument.get();
        let mut state = self.state.lock();
        let buffer = state.buffers.get(request.handle)?;
        buffer.exported = true;
        let size = buffer.request.size;
        argument.set(Prime { fd: state.export_token(caller, Token::Buffer(request.handle), size)?, ..request })
    }

    pub(crate) fn import_buffer(&self, caller: &Caller, argument: &mut Argument) -> Answer {
        let mut state = self.state.lock();
        let Token::Buffer(handle) = state.import_token(caller, argument.get::<Prime>().fd)? else {
            return Err(Refusal::INVAL);
        };
        state.buffers.by_handle.get_mut(&handle).ok_or(Refusal::INVAL)?.open = true;
        argument.set(handle)
    }
}
