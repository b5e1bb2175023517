//! Reading guest memory on the CPU while an operation is acquired, and hearing when it is overwritten.

use std::sync::Arc;

use memory::{GuestAddress, Memory, NewerAlias, PAGE, Span, SpanSet};
use shader_translate::trace::TraceMemory;
use smallvec::SmallVec;

use super::Residency;
use crate::acquire::{Obstacle, Result};
use crate::encoder::Encoder;

/// Bytes that the device holds are read back this far ahead, since a table is read in order.
const READ_AHEAD: u64 = 1 << 20;

/// Reads small pieces. If the device has newer bytes it gives zeros, and [`check`](Self::check) asks for a retry.
pub(crate) struct GuestReader {
    memory: Arc<Memory>,
    /// The page that was read last, its bytes, whether it is mapped, and whether the device has any of it.
    page: Span,
    bytes: Vec<u8>,
    is_mapped: bool,
    is_claimed: bool,
    last_read: Span,
    sources: SmallVec<[Span; 2]>,
    on_device: Option<Span>,
}

impl GuestReader {
    pub fn new(cx: &Encoder) -> Self {
        Self {
            memory: cx.residency.memory().clone(),
            page: Span::EMPTY,
            bytes: vec![0; PAGE as usize],
            is_mapped: false,
            is_claimed: false,
            last_read: Span::EMPTY,
            sources: SmallVec::new(),
            on_device: None,
        }
    }

    pub fn last_read(&self) -> Span {
        self.last_read
    }

    /// Spans that cover all that has been read since the last call.
    pub fn take_sources(&mut self) -> SmallVec<[Span; 2]> {
        std::mem::take(&mut self.sources)
    }

    /// Bytes that could not be read, because the device has newer ones.
    pub fn on_device(&self) -> Option<Span> {
        self.on_device
    }

    /// Says that those bytes are not needed after all.
    pub fn do_without(&mut self) {
        self.on_device = None;
    }

    /// Fails if anything that was read was not the newest.
    pub fn check(&self) -> Result<()> {
        let Some(span) = self.on_device else { return Ok(()) };
        let mapping = self.memory.region(span.start).map_or(span, |region| region.span());
        Err(Obstacle::OnDevice(span.start.span(READ_AHEAD).intersection(mapping).unwrap_or(span)).into())
    }

    fn read_in_page(&mut self, span: Span, bytes: &mut [u8]) -> bool {
        if !self.page.covers(span) {
            self.page = span.aligned(PAGE);
            self.is_mapped = self.memory.require_mapped(self.page).is_ok();
            self.is_claimed = self.memory.is_on_device([self.page]);
            // Unlike a plain read, this has the guest's later writes journalled.
            if let Err(NewerAlias(_)) = self.memory.upload(self.page, &mut self.bytes) {
                self.on_device = Some(std::mem::take(&mut self.page));
                bytes.fill(0);
                return true;
            }
        }
        bytes.copy_from_slice(&self.bytes[span.offsets_from(self.page.start)]);
        if self.is_claimed && self.memory.is_on_device([span]) {
            self.on_device.get_or_insert(span);
            bytes.fill(0);
        }
        self.is_mapped
    }

    /// Fills `bytes`, with zeros for holes, and says whether there were none.
    pub fn read_bytes(&mut self, address: GuestAddress, bytes: &mut [u8]) -> bool {
        let span = address.span(bytes.len() as u64);
        self.last_read = span;
        match self.sources.iter_mut().find(|near| near.hull(span).len() <= near.len() + span.len() + PAGE) {
            Some(near) => *near = near.hull(span),
            None => self.sources.push(span),
        }
        let mut is_mapped = true;
        for part in super::pieces(span.aligned(PAGE), PAGE).filter_map(|page| page.intersection(span)) {
            is_mapped &= self.read_in_page(part, &mut bytes[part.offsets_from(address)]);
        }
        is_mapped
    }
}

impl TraceMemory for GuestReader {
    fn read(&mut self, address: u64, words: &mut [u32]) -> bool {
        self.read_bytes(GuestAddress::new(address), bytemuck::cast_slice_mut(words))
    }
}

/// Bytes that the backend has read on the CPU, and keeps something of.
#[derive(Default)]
pub(super) struct Watched {
    bytes: SpanSet,
    overwritten: SpanSet,
}

impl Watched {
    /// Notes that the guest or the GPU writes `span`.
    #[inline]
    pub fn written(&mut self, span: Span) {
        if self.bytes.overlaps(span) {
            self.overwritten.extend(self.bytes.within(span));
            self.bytes.remove(span);
        }
    }
}

impl Residency {
    /// Has the next write to `span`, which a [`GuestReader`] has read, show in [`take_overwritten`](Self::take_overwritten).
    pub(crate) fn watch(&mut self, span: Span) {
        self.watched.bytes.insert(span);
        // A claim that is known to stand is not made again, and would go unnoticed.
        self.claimed.remove(span);
    }

    /// The watched bytes that have been written since the last call, which are no longer watched.
    pub(crate) fn take_overwritten(&mut self) -> SpanSet {
        std::mem::take(&mut self.watched.overwritten)
    }
}
