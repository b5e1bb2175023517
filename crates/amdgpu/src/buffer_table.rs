//! The guest's GEM buffers, and where each is bound.

use crate::fence::Fence;
use crate::refusal::{Answer, Refusal};
use crate::uapi::GemCreate;
use doorbell::{GuestAddress, Span, SpanMap, SpanSet};
use memmap2::MmapRaw;
use std::collections::HashMap;

const DOMAIN_VRAM: u64 = 0x4;

pub(crate) struct Buffer {
    pub request: GemCreate,
    /// Where it lies in the device file.
    pub offset: u64,
    /// This process's view of those bytes, once they are the buffer's home.
    pub shared: Option<MmapRaw>,
    pub metadata: [u64; 35],
    pub last_use: Fence,
    pub used: bool,
    /// Where it is bound.
    pub addresses: SpanSet,
    /// Whether the guest has a handle, and whether it has had a descriptor, through which it can get one again.
    pub open: bool,
    pub exported: bool,
}

/// A range of GPU addresses that shows part of a buffer.
#[derive(Clone, Copy)]
pub(crate) struct Binding {
    pub span: Span,
    pub handle: u32,
    pub offset: u64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub vram: u64,
    pub gtt: u64,
}

impl Usage {
    pub fn of(&mut self, request: &GemCreate) -> &mut u64 {
        if request.domains & DOMAIN_VRAM != 0 { &mut self.vram } else { &mut self.gtt }
    }
}

#[derive(Default)]
pub(crate) struct Buffers {
    pub by_handle: HashMap<u32, Buffer>,
    /// Each with its buffer, and its offset less its address.
    bindings: SpanMap<(u32, u64)>,
    /// Ranges that the guest has unmapped, and that queued work may still use.
    pub leaving: Vec<(Span, Fence)>,
    pub file_end: u64,
    pub usage: Usage,
}

impl Buffers {
    pub fn get(&mut self, handle: u32) -> Answer<&mut Buffer> {
        self.by_handle.get_mut(&handle).filter(|buffer| buffer.open).ok_or(Refusal::NOENT)
    }

    /// The bindings that `span` meets, whole.
    pub fn within(&self, span: Span) -> Vec<Binding> {
        let binding = |(span, &(handle, shift)): (Span, &(u32, u64))| Binding {
            span,
            handle,
            offset: span.start.get().wrapping_add(shift),
        };
        self.bindings.entries(span).map(binding).collect()
    }

    pub fn bind(&mut self, Binding { span, handle, offset }: Binding) {
        self.bindings.insert(span, (handle, offset.wrapping_sub(span.start.get())));
        self.by_handle.entry(handle).and_modify(|buffer| buffer.addresses.insert(span));
    }

    /// Gives the buffers that were bound in `span`.
    pub fn unbind(&mut self, span: Span) -> Vec<u32> {
        let handles: Vec<u32> = self.bindings.within(span).map(|(_, &(handle, _))| handle).collect();
        self.bindings.remove(span);
        for &handle in &handles {
            self.by_handle.entry(handle).and_modify(|buffer| buffer.addresses.remove(span));
        }
        handles
    }

    pub fn bindings_of(&self, handle: u32) -> Vec<Binding> {
        self.by_handle[&handle].addresses.iter().flat_map(|span| self.within(span)).collect()
    }

    /// The address at which the GPU finds the `bytes` bytes at this offset of the device file.
    pub fn address_of(&self, offset: u64, bytes: u64) -> Option<GuestAddress> {
        let holds = |buffer: &Buffer| (buffer.offset..buffer.offset + buffer.request.size).contains(&offset);
        let (&handle, buffer) = self.by_handle.iter().find(|(_, buffer)| holds(buffer))?;
        self.bindings_of(handle).into_iter().find_map(|binding| {
            let within = (offset - buffer.offset).checked_sub(binding.offset)?;
            (within.checked_add(bytes)? <= binding.span.len()).then(|| binding.span.start + within)
        })
    }

    /// Where in the device file `bytes` bytes at `offset` of a buffer are.
    pub fn file_offset(&self, handle: u32, offset: u64, bytes: u64) -> Answer<u64> {
        let buffer = self.by_handle.get(&handle).ok_or(Refusal::NOENT)?;
        (offset + bytes <= buffer.request.size).then_some(buffer.offset + offset).ok_or(Refusal::INVAL)
    }
}
