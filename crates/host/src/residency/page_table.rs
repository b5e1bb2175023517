//! The table through which shaders reach guest addresses that tracing could not find.
//!
//! Its layout is [`shader_translate::abi::page_table`]. It is made on first use, and has entries
//! for the mapped pages of every block.

use std::collections::BTreeMap;

use super::Residency;
use super::guards::Guards;
use crate::acquire::Result;
use crate::recording::{Access, Recording, Uses};
use crate::vk::{Buffer, Location, Slice};
use memory::{PAGE, Span, SpanSet};
use shader_translate::abi::page_table::{
    ENTRIES, LEAF_BYTES, LEVEL_BITS, MARKS_OFFSET, MISSES, MISSES_OFFSET, PAGE_BITS,
};

const LEAF_BITS: u32 = PAGE_BITS + LEVEL_BITS;

pub(super) struct PageTable {
    root: Buffer,
    /// By address bits 47:30.
    leaves: BTreeMap<u64, Buffer>,
    /// The pages whose entries must be written again.
    outdated: SpanSet,
    /// What its guards say, if they have been set.
    pub guards: Option<Guards>,
}

fn leaf_span(index: u64) -> Span {
    Span::from_raw(index << LEAF_BITS, (index + 1) << LEAF_BITS)
}

/// The items of `size` bytes that stand for `pages`, in the array at `base` of their leaf.
pub(super) fn items(leaf: &Buffer, base: u32, size: u64, pages: Span) -> Slice {
    let first = pages.start.get() / PAGE % u64::from(ENTRIES);
    leaf.whole().part(u64::from(base) + first * size, pages.len() / PAGE * size)
}

impl PageTable {
    fn new(recording: &mut Recording) -> Result<Self> {
        let root = Buffer::new(recording.device(), (MISSES_OFFSET + 8 * MISSES).into(), Location::Device)?;
        let table = Self { root, leaves: BTreeMap::new(), outdated: [Span::GUEST].into_iter().collect(), guards: None };
        recording.order_early(&table.changing())?.fill(table.root(), 0);
        Ok(table)
    }

    pub(super) fn root(&self) -> Slice {
        self.root.whole()
    }

    /// The root stands for the whole table: whatever goes through the table declares that it reads it.
    pub(super) fn changing(&self) -> Uses {
        let mut uses = Uses::new();
        uses.buffer(self.root(), Access::Write);
        uses
    }

    /// Makes the leaves that `pages` lacks.
    pub(super) fn add_leaves(&mut self, recording: &mut Recording, pages: Span) -> Result<()> {
        for index in pages.start.get() >> LEAF_BITS..=(pages.end.get() - 1) >> LEAF_BITS {
            if !self.leaves.contains_key(&index) {
                let leaf = Buffer::new(recording.device(), LEAF_BYTES.into(), Location::Device)?;
                let address = recording.stage(&leaf.whole().address().to_le_bytes())?;
                recording.order(&self.changing())?;
                recording.commands().fill(leaf.whole(), 0);
                recording.commands().copy(address, self.root().part(8 * index, 8));
                self.leaves.insert(index, leaf);
            }
        }
        Ok(())
    }

    /// The leaves that `span` meets, each with the whole pages of it that it holds.
    pub(super) fn within(&self, span: Span) -> impl Iterator<Item = (&Buffer, Span)> {
        let later = self.leaves.range(span.start.get() >> LEAF_BITS..);
        later.map_while(move |(&index, leaf)| Some((leaf, leaf_span(index).intersection(span.aligned(PAGE))?)))
    }
}

impl Residency {
    /// The root, once an operation with paged uses has been prepared. That operation reads it.
    pub(crate) fn page_table(&self) -> Option<Slice> {
        self.page_table.as_ref().map(|table| table.root.whole())
    }

    pub(super) fn entries_changed(&mut self, span: Span) {
        if let Some(table) = &mut self.page_table {
            // An alias's entries follow its home, wherever that is.
            table.outdated.extend(if self.aliased { Some(Span::GUEST) } else { span.intersection(Span::GUEST) });
        }
    }

    /// The mapped pages of `span` that have a copy, each run with its copy.
    fn copies(&self, span: Span) -> impl Iterator<Item = (Span, Slice)> {
        self.mapped_homes(span).into_iter().flat_map(|(pages, home)| {
            let parts = self.blocks.within(home);
            parts.map(move |(block, part)| {
                ((pages.start + (part.start - home.start)).span(part.len()), block.slice(part))
            })
        })
    }

    pub(super) fn update_page_table(&mut self, recording: &mut Recording) -> Result<()> {
        let mut table = self.page_table.take().map_or_else(|| PageTable::new(recording), Ok)?;
        let result = if table.outdated.is_empty() { Ok(()) } else { self.write_entries(&mut table, recording) };
        self.page_table = Some(table);
        result
    }

    fn write_entries(&self, table: &mut PageTable, recording: &mut Recording) -> Result<()> {
        let outdated: Vec<Span> = table.outdated.iter().collect();
        for (pages, _) in outdated.iter().flat_map(|&span| self.copies(span)) {
            table.add_leaves(recording, pages)?;
        }
        recording.order(&table.changing())?;
        for (leaf, pages) in outdated.iter().flat_map(|&span| table.within(span)) {
            let mut present = SpanSet::new();
            for (run, copy) in self.copies(pages) {
                let (staged, bytes) = recording.staging(run.len() / PAGE * 8, 8)?;
                let entries: &mut [u64] = bytemuck::cast_slice_mut(bytes);
                entries
                    .iter_mut()
                    .zip((copy.address()..).step_by(PAGE as usize))
                    .for_each(|(entry, page)| *entry = page);
                recording.commands().copy(staged, items(leaf, 0, 8, run));
                present.insert(run);
            }
            present.gaps(pages).for_each(|hole| recording.commands().fill(items(leaf, 0, 8, hole), 0));
        }
        table.outdated.clear();
        for (index, _) in table.leaves.extract_if(.., |&index, _| self.memory.mapped(leaf_span(index)).is_empty()) {
            recording.commands().fill(table.root.whole().part(8 * index, 8), 0);
        }
        Ok(())
    }

    /// If `span` is claimed only for unbounded stores, reads the marks, and gives up the claim on
    /// every page that no store reached.
    pub(crate) fn confirm_claims(&mut self, recording: &mut Recording, span: Span) -> Result<()> {
        let Some(table) = self.page_table.as_ref().filter(|_| self.unconfirmed.overlaps(span)) else { return Ok(()) };
        let views = self.unconfirmed.iter().flat_map(|span| self.memory.aliases(span).into_iter().chain([span]));
        let pages: SpanSet = views.map(|span| span.aligned(PAGE)).collect();
        let marks = pages.iter().flat_map(|span| table.within(span));
        let marks: Vec<_> = marks.map(|(leaf, pages)| (pages, items(leaf, MARKS_OFFSET, 4, pages))).collect();
        let uses = table.changing();
        let mut marked = SpanSet::new();
        self.read_back(recording, &uses, &marks, |pages, bytes| {
            let marks = super::pieces(pages, PAGE).zip(bytes.chunks_exact(4));
            marked.extend(marks.filter(|(_, mark)| mark != &[0; 4]).map(|(page, _)| page));
        })?;
        recording.order(&uses)?;
        marks.iter().for_each(|&(_, slice)| recording.commands().fill(slice, 0));
        let written: SpanSet =
            marked.iter().flat_map(|span| self.memory.aliases(span).into_iter().chain([span])).collect();
        for unconfirmed in std::mem::take(&mut self.unconfirmed).iter() {
            self.claimed.extend(written.within(unconfirmed));
            written.gaps(unconfirmed).for_each(|untouched| self.memory.disclaim(untouched));
        }
        Ok(())
    }
}
