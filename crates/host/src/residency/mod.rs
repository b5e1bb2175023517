//! The device's copies of guest memory.
//!
//! Room is made a [`Block`] at a time when a span is first used, and bytes are uploaded when they
//! are used and not current. Holes in a block hold zeros.

mod aliases;
mod blocks;
mod budget;
mod fetch;
mod guards;
mod page_table;
mod reader;
mod ready;
mod upload;

use std::sync::Arc;

use crate::Error;
use crate::acquire::{Obstacle, Result};
use crate::recording::{Access, Recording, Route, Uses};
use crate::vk::{Buffer, Location, Slice};
use memory::{Changes, Memory, PAGE, Span, SpanSet};

pub(crate) use budget::Budget;
pub(crate) use guards::missed_pages;
pub(crate) use reader::GuestReader;

use blocks::Blocks;
use page_table::PageTable;
use ready::{Ready, STRETCH};

pub(crate) struct Residency {
    memory: Arc<Memory>,
    /// Whether any bytes have ever had two addresses.
    aliased: bool,
    blocks: Blocks,
    pub budget: Budget,
    /// The operation that blocks are noted as used by, unless they are only passed through.
    pub now: Option<u64>,
    /// The operation at which `ready` was last emptied.
    ready_since: u64,
    /// Bytes whose copy is at least as new as the guest's.
    current: SpanSet,
    ready: Ready,
    /// Bytes that are known to be claimed for work with bounds.
    claimed: SpanSet,
    /// Bytes that are claimed only because unbounded stores might have reached them.
    unconfirmed: SpanSet,
    page_table: Option<PageTable>,
    /// Reused by every fetch and large upload, since both wait for the GPU.
    transfer: Option<Buffer>,
    readbacks: Vec<fetch::Readback>,
    watched: reader::Watched,
}

impl Residency {
    pub(crate) fn new(memory: Arc<Memory>, budget: Budget) -> Self {
        Self {
            aliased: memory.has_aliases(),
            memory,
            blocks: Blocks::default(),
            budget,
            current: SpanSet::new(),
            ready: Ready::new(),
            claimed: SpanSet::new(),
            unconfirmed: SpanSet::new(),
            page_table: None,
            transfer: None,
            readbacks: Vec::new(),
            watched: Default::default(),
            now: Some(0),
            ready_since: 0,
        }
    }

    #[inline]
    pub(crate) fn memory(&self) -> &Arc<Memory> {
        &self.memory
    }

    /// The copy of a span, which an operation that has just begun declared.
    #[inline]
    pub(crate) fn slice(&self, span: Span) -> Slice {
        self.ready.slice(span).unwrap_or_else(|| self.blocks.holding(span).expect("the span was declared").slice(span))
    }

    /// `span` without the unmapped bytes at its end.
    #[inline]
    pub(crate) fn trim(&self, span: Span) -> Span {
        if span.is_empty() || self.ready.holds(span) {
            return span;
        }
        Span { end: self.memory.mapped(span).last().map_or(span.start, |last| last.end), ..span }
    }

    /// Makes room for what `uses` reaches, and makes the bytes that it may read current.
    #[inline]
    pub(crate) fn prepare(&mut self, recording: &mut Recording, uses: &Uses) -> Result<()> {
        if self.is_ready(uses) { Ok(()) } else { self.prepare_slowly(recording, uses) }
    }

    /// Whether what `uses` reaches is known to need no preparing.
    #[inline]
    pub(crate) fn is_ready(&self, uses: &Uses) -> bool {
        uses.of_guest().all(|used| used.route == Route::Slice && self.ready.holds(used.span))
    }

    fn prepare_slowly(&mut self, recording: &mut Recording, uses: &Uses) -> Result<()> {
        let slices = || uses.of_guest().filter(|used| used.route == Route::Slice);
        // Slices that share a page get one block, or each could be cut out of the other's.
        while let Some(homeless) =
            slices().find(|used| !self.ready.holds(used.span) && self.blocks.holding(used.span).is_none())
        {
            let pages: SpanSet = slices().map(|used| used.span.aligned(PAGE)).collect();
            let run = pages.iter().find(|run| run.covers(homeless.span));
            self.add_block(recording, run.unwrap_or(homeless.span))?;
        }
        for used in uses.of_guest() {
            match (used.route, used.access) {
                (Route::Paged, access) => self.prepare_paged(recording, used.span, access)?,
                (_, Access::Overwrite) => {}
                _ if self.ready.holds(used.span) => {}
                _ => self.upload(recording, used.span)?,
            }
        }
        if uses.of_guest().any(|used| used.route == Route::Paged) {
            self.update_page_table(recording)?;
        }
        if let Some(now) = self.now {
            uses.of_guest().for_each(|used| self.blocks.note_use(used.span, now));
        }
        for used in slices() {
            if used.access == Access::Overwrite {
                self.current.insert(used.span);
            }
            self.remember(used.span);
        }
        for used in slices().filter(|used| used.access.writes()) {
            self.spoil_holes(used.span);
        }
        Ok(())
    }

    fn prepare_paged(&mut self, recording: &mut Recording, span: Span, access: Access) -> Result<()> {
        if !self.aliased && self.current.covers(span) {
            return Ok(());
        }
        let mut pages: SpanSet = self.mapped_homes(span).into_iter().map(|(_, home)| home).collect();
        if !access.writes() {
            // A page with no entry reads zero, so one that holds only zeros needs no copy.
            let needed =
                |span| self.memory.touched(span).into_iter().chain(self.blocks.within(span).map(|(_, part)| part));
            pages = pages.iter().flat_map(needed).collect();
        }
        pages.iter().try_for_each(|span| self.prepare_pages(recording, span))?;
        // A new block can be wider than was asked for, and all its pages get entries.
        let homes = self.mapped_homes(span);
        homes.into_iter().try_for_each(|(_, home)| self.upload(recording, home))
    }

    /// Makes the mapped parts of `span` current, in as many blocks as it takes.
    fn prepare_pages(&mut self, recording: &mut Recording, span: Span) -> Result<()> {
        const MOST_AT_ONCE: u64 = 256 << 20;
        for mapped in self.memory.mapped(span) {
            while let Some(gap) = self.blocks.first_gap(mapped) {
                let mapping = self.memory.region(gap.start).map_or(gap, |region| region.span());
                let piece = gap.start.span(MOST_AT_ONCE.min(gap.len()));
                self.add_block(recording, piece.intersection(mapping).unwrap_or(piece))?;
            }
            self.upload(recording, mapped)?;
        }
        Ok(())
    }

    /// Makes `span`, which is mapped, current, and gives the copy of each part of it.
    pub(crate) fn slices(&mut self, recording: &mut Recording, span: Span) -> Result<Vec<(Span, Slice)>> {
        self.prepare_pages(recording, span)?;
        Ok(self.blocks.within(span).map(|(block, part)| (part, block.slice(part))).collect())
    }

    /// Makes a block that holds `span`, and moves into it what the blocks that it replaces hold.
    fn add_block(&mut self, recording: &mut Recording, span: Span) -> Result<()> {
        let span = self.blocks.plan(span, &self.memory);
        if !self.budget.is_exceeded && self.budget.shortfall(self.blocks.bytes() + span.len(), 0) > 0 {
            return Err(Obstacle::Full(span.len()).into());
        }
        let new = match Buffer::new(recording.device(), span.len(), Location::Device) {
            Err(Error::OutOfMemory) => return Err(Obstacle::Full(span.len()).into()),
            buffer => self.blocks.make(span, buffer?, self.now, &self.memory),
        };
        for (old, part) in self.blocks.within(span) {
            recording.order(Uses::new().guest(part, Access::Write))?;
            for kept in self.current.within(part) {
                recording.commands().copy(old.slice(kept), new.slice(kept));
            }
        }
        self.blocks.insert(new);
        self.ready.forget(|run| run.overlaps(span));
        self.entries_changed(span);
        Ok(())
    }

    /// Remembers the longest run around `span` that needs no preparing.
    fn remember(&mut self, span: Span) {
        let Some(block) = self.blocks.holding(span).filter(|_| !self.ready.holds(span)) else { return };
        let mut around = Span { start: span.aligned(STRETCH).start.max(block.span.start), end: block.span.end };
        if block.has_holes {
            around = self.memory.mapped(around).into_iter().find(|mapped| mapped.covers(span)).unwrap_or_default();
        }
        if let Some(run) = self.current.within(around).find(|run| run.covers(span)) {
            self.ready.remember(span, run, block.slice(run));
        }
    }

    /// What is written to the holes in `span` must not last: they are zeroed before their next use.
    fn spoil_holes(&mut self, span: Span) {
        if self.blocks.holding(span).is_some_and(|block| block.has_holes) {
            let mapped: SpanSet = self.memory.mapped(span).into_iter().collect();
            mapped.gaps(span).for_each(|hole| self.current.remove(hole));
        }
    }

    /// Makes the device's bytes of `span` the newest, for work that may write them.
    #[inline]
    pub(crate) fn claim(&mut self, span: Span) -> Result<()> {
        if !self.claimed.covers(span) {
            self.claim_in_memory(span)?;
            self.claimed.insert(span);
            self.unconfirmed.remove(span);
        }
        Ok(())
    }

    /// Claims `span` until the page table's marks tell which of its pages were written.
    pub(crate) fn claim_unconfirmed(&mut self, span: Span) -> Result<()> {
        let homes = if span == Span::GUEST { self.mapped_homes(span) } else { [(span, span)][..].into() };
        for (_, home) in homes {
            let unclaimed = self.claimed.gaps(home).flat_map(|gap| self.unconfirmed.gaps(gap));
            for span in unclaimed.collect::<Vec<_>>() {
                // What is on its way back is still claimed, and stays so whatever the marks say.
                let written = self.memory.claimed(span);
                self.claim_in_memory(span)?;
                self.unconfirmed.insert(span);
                written.into_iter().try_for_each(|span| self.claim(span))?;
            }
        }
        Ok(())
    }

    fn claim_in_memory(&mut self, span: Span) -> Result<()> {
        self.require_no_newer_alias(span)?;
        self.memory.claim(span).map_err(|_| Obstacle::Changed)?;
        self.watched.written(span);
        self.cancel_readbacks(span);
        Ok(())
    }

    /// Drops the copies of what the guest has written, mapped or unmapped.
    pub(crate) fn absorb(&mut self, Changes { remapped, written: mut void }: Changes) {
        self.aliased |= !remapped.is_empty() && self.memory.has_aliases();
        for span in remapped.iter() {
            for gone in self.blocks.remap(span, &self.memory).into_iter().chain([span]) {
                self.entries_changed(gone);
                void.insert(gone);
            }
        }
        // Most writes are labels and commands, of which the device has no copy.
        if let Some(hull) = void.iter().filter(|&span| self.current.overlaps(span)).reduce(Span::hull) {
            self.ready.forget(|run| run.overlaps(hull) && void.overlaps(run));
        }
        for span in void.iter() {
            self.current.remove(span);
            self.claimed.remove(span);
            self.unconfirmed.remove(span);
            self.watched.written(span);
            self.cancel_readbacks(span);
        }
    }

    /// By how much `bytes` more of images would go past the budget.
    pub(crate) fn shortfall(&self, bytes: u64) -> u64 {
        self.budget.shortfall(self.blocks.bytes(), bytes)
    }

    /// Has blocks noted as used again, once the budget is near. Those that are ready are not noted at each use.
    #[inline]
    pub(crate) fn age(&mut self, operation: u64) {
        const PERIOD: u64 = 1 << 13;
        self.now = Some(operation);
        if operation - self.ready_since > PERIOD {
            self.ready_since = operation;
            if self.shortfall(self.budget.bytes() / 2) > 0 {
                self.ready.forget(|_| true);
            }
        }
    }

    /// Each block, after the operation that last used it. All count as unused from here on, until they are asked for.
    pub(crate) fn ages(&mut self) -> impl Iterator<Item = (u64, Span)> {
        self.ready.forget(|_| true);
        self.blocks.within(Span::EVERYTHING).map(|(block, span)| (block.used.unwrap_or(0), span))
    }

    /// The blocks in `span` that no operation has used.
    pub(crate) fn unused_blocks(&self, span: Span) -> Vec<Span> {
        self.blocks.within(span).filter(|(block, _)| block.used.is_none()).map(|(block, _)| block.span).collect()
    }

    /// Drops the blocks that lie within `span`. Nothing in them may be claimed.
    pub(crate) fn drop_blocks(&mut self, span: Span) {
        for gone in self.blocks.remove(span) {
            self.current.remove(gone);
            self.claimed.remove(gone);
            self.ready.forget(|run| run.overlaps(gone));
            self.entries_changed(gone);
        }
    }

    /// Host memory for transfers that wait for the GPU. Give it back to `self.transfer`.
    fn take_transfer_buffer(&mut self, recording: &Recording) -> Result<Buffer> {
        let fresh = || Buffer::new(recording.device(), TRANSFER_BYTES, Location::Host);
        Ok(self.transfer.take().map_or_else(fresh, Ok)?)
    }
}

const TRANSFER_BYTES: u64 = 8 << 20;

/// `span` in parts of `size` bytes or less.
fn pieces(span: Span, size: u64) -> impl Iterator<Item = Span> {
    let end = span.end.get();
    (span.start.get()..end).step_by(size as usize).map(move |start| Span::from_raw(start, end.min(start + size)))
}
