//! The side of [`Memory`] that a backend with no copies uses: it works in the guest's own bytes.
//!
//! A capture must tell such a backend's stores from the guest's, which go on beside them. So while one runs, the
//! backend gets copies of the frontend's pages that it may write, and what it changed in them is stored at the end.

use crate::address_space::Memory;
use crate::baselines::{InPage, Page, apply_changes};
use crate::map::Spans;
use crate::span::{GuestAddress, PAGE, Span};
use crate::span_set::SpanSet;
use crate::storage::{Region, Sharing};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

struct PageCopy {
    region: Region,
    span: Span,
    original: Box<Page>,
    words: Box<[AtomicU32]>,
}

/// One dispatch's access to memory. Its writes are journalled when it is dropped.
pub struct Direct<'a> {
    memory: &'a Memory,
    written: Spans,
    /// The host addresses of the pages that are reached through copies.
    copied: SpanSet,
    copies: Mutex<BTreeMap<u64, Arc<PageCopy>>>,
}

/// A stretch of memory, as dwords.
pub struct Window {
    span: Span,
    region: Region,
    copy: Option<Arc<PageCopy>>,
}

impl Window {
    /// Its first byte.
    #[inline]
    pub fn start(&self) -> GuestAddress {
        self.span.start
    }

    /// Its contents.
    #[inline]
    pub fn words(&self) -> &[AtomicU32] {
        let bytes = self.span.offsets_from(self.region.span().start);
        self.copy.as_ref().map_or_else(|| &self.region.words()[bytes.start / 4..bytes.end / 4], |copy| &copy.words)
    }
}

impl Memory {
    /// Begins work that writes nothing but `written`. The device must have no claim on what it reaches.
    pub fn direct(&self, written: impl IntoIterator<Item = Span>) -> Direct<'_> {
        let (written, mut copied): (Spans, _) = (written.into_iter().collect(), SpanSet::new());
        if self.scans.load(Ordering::Acquire) {
            let map = self.map.read();
            if self.ledger.lock().recording.is_some() {
                let parts = written.iter().flat_map(|span| map.within(span.aligned(PAGE)));
                let shared = parts.filter(|(region, _)| region.sharing() != Sharing::Private);
                copied.extend(shared.map(|(region, part)| region.host_span(part)));
            }
        }
        Direct { memory: self, written, copied, copies: Mutex::default() }
    }
}

impl Direct<'_> {
    /// The window that holds `address`, if that is mapped.
    pub fn window(&self, address: GuestAddress) -> Option<Window> {
        let region = self.memory.region(address)?;
        if self.copied.is_empty() {
            return Some(Window { span: region.span(), region, copy: None });
        }
        let (span, whole) = (address.span(1).aligned(PAGE), region.host_span(region.span()));
        let page = InPage { region: &region, span };
        if let Some(gap) = self.copied.gaps(whole).find(|gap| gap.covers(region.host_span(span))) {
            let span = (region.span().start + (gap.start - whole.start)).span(gap.len());
            return Some(Window { span, region, copy: None });
        }
        let make = || {
            let original = page.copy();
            let words = original.as_chunks().0.iter().map(|&word| AtomicU32::new(u32::from_ne_bytes(word))).collect();
            Arc::new(PageCopy { region: region.clone(), span, original, words })
        };
        let copy = self.copies.lock().entry(page.key()).or_insert_with(make).clone();
        Some(Window { span, region, copy: Some(copy) })
    }
}

impl Drop for Direct<'_> {
    fn drop(&mut self) {
        let (memory, copies) = (self.memory, std::mem::take(self.copies.get_mut()));
        let map = memory.map.read();
        let mut ledger = memory.ledger.lock();
        for copy in copies.into_values() {
            let words: Vec<u32> = copy.words.iter().map(|word| word.load(Ordering::Relaxed)).collect();
            let (old, new) = (&copy.original[..], bytemuck::cast_slice::<u32, u8>(&words));
            if old == new {
                continue;
            }
            let page = InPage { region: &copy.region, span: copy.span };
            page.store_changes(old, new);
            ledger.update_baselines(&map, page, |baseline| apply_changes(baseline, old, new));
            memory.note_write(&map, &mut ledger, copy.span);
            Memory::note_result(&map, &mut ledger, copy.span);
        }
        for (region, part) in self.written.iter().flat_map(|&span| map.within(span)) {
            if region.sharing() != Sharing::Private && !self.copied.is_empty() {
                continue;
            }
            // The device's copies start from the baselines, so those must have the results too.
            memory.scan(&map, &mut ledger, part);
            for rest in ledger.untrapped.gaps(part).collect::<Spans>() {
                memory.note_write(&map, &mut ledger, rest);
            }
        }
        drop((ledger, map));
        self.written.iter().for_each(|&span| memory.notify(span));
    }
}
