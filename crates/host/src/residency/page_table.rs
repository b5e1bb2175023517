//! The table through which shaders reach guest addresses that tracing could not find.
//!
//! Its layout is [`shader_translate::abi::page_table`]. It is made on first use, and has entries
//! for the mapped pages of every block.

use std::collections::BTreeMap;

use cp::memory::{PAGE, Span, SpanSet};
use shader_translate::abi::page_table::{ENTRIES, LEVEL_BITS, MARKS_OFFSET, PAGE_BITS};

use super::Residency;
use crate::Result;
use crate::recording::{Access, Recording, Uses};
use crate::vk::{Buffer, Location, Slice};

const LEAF_BITS: u32 = PAGE_BITS + LEVEL_BITS;

pub(super) struct PageTable {
    root: Buffer,
    /// By address bits 47:30.
    leaves: BTreeMap<u64, Buffer>,
    /// The pages whose entries must be written again.
    outdated: SpanSet,
}

/// The root stands for the whole table: whatever goes through the table declares that it reads it.
fn changing(root: &Buffer) -> Uses {
    let mut uses = Uses::new();
    uses.buffer(root.whole(), Access::Write);
    uses
}

fn leaf_span(index: u64) -> Span {
    Span::from_raw(index << LEAF_BITS, (index + 1) << LEAF_BITS)
}

/// The items of `size` bytes that stand for `pages`, in the array at `base` of their leaf.
fn items(leaf: &Buffer, base: u32, size: u64, pages: Span) -> Slice {
    let first = pages.start.get() / PAGE % u64::from(ENTRIES);
    leaf.whole().part(u64::from(base) + first * size, pages.len() / PAGE * size)
}

impl PageTable {
    fn new(recording: &mut Recording) -> Result<Self> {
        let root = Buffer::new(recording.device(), 8 * u64::from(ENTRIES), Location::Device)?;
        recording.order_early(&changing(&root))?.fill(root.whole(), 0);
        Ok(Self { root, leaves: BTreeMap::new(), outdated: [Span::GUEST].into_iter().collect() })
    }

    fn add_leaf(&mut self, recording: &mut Recording, index: u64) -> Result<()> {
        let leaf = Buffer::new(recording.device(), u64::from(MARKS_OFFSET + 4 * ENTRIES), Location::Device)?;
        let address = recording.stage(&leaf.whole().address().to_le_bytes())?;
        recording.order(&changing(&self.root))?;
        recording.commands().fill(leaf.whole(), 0);
        recording.commands().copy(address, self.root.whole().part(8 * index, 8));
        self.leaves.insert(index, leaf);
        Ok(())
    }

    /// The leaves that `span` meets, each with the whole pages of it that it holds.
    fn within(&self, span: Span) -> impl Iterator<Item = (&Buffer, Span)> {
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
        if let (Some(table), Some(span)) = (&mut self.page_table, span.intersection(Span::GUEST)) {
            table.outdated.insert(span);
        }
    }

    pub(super) fn update_page_table(&mut self, recording: &mut Recording) -> Result<()> {
        let table = match self.page_table {
            Some(ref mut table) => table,
            None => self.page_table.insert(PageTable::new(recording)?),
        };
        if table.outdated.is_empty() {
            return Ok(());
        }
        let outdated: Vec<Span> = table.outdated.iter().collect();
        let held = |span| {
            let parts = self.blocks.within(span);
            parts.flat_map(|(block, part)| self.memory.mapped(part).into_iter().map(move |mapped| (block, mapped)))
        };
        for (_, pages) in outdated.iter().flat_map(|&span| held(span)) {
            for index in pages.start.get() >> LEAF_BITS..=(pages.end.get() - 1) >> LEAF_BITS {
                if !table.leaves.contains_key(&index) {
                    table.add_leaf(recording, index)?;
                }
            }
        }
        recording.order(&changing(&table.root))?;
        for (leaf, pages) in outdated.iter().flat_map(|&span| table.within(span)) {
            let mut present = SpanSet::new();
            for (block, mapped) in held(pages) {
                let (staged, bytes) = recording.staging(mapped.len() / PAGE * 8, 8)?;
                let addresses = (block.slice(mapped).address()..).step_by(PAGE as usize);
                bytemuck::cast_slice_mut(bytes)
                    .iter_mut()
                    .zip(addresses)
                    .for_each(|(entry, page): (&mut u64, _)| *entry = page);
                recording.commands().copy(staged, items(leaf, 0, 8, mapped));
                present.insert(mapped);
            }
            present.gaps(pages).for_each(|hole| recording.commands().fill(items(leaf, 0, 8, hole), 0));
        }
        table.outdated.clear();
        table.leaves.retain(|&index, _| {
            let used = self.blocks.within(leaf_span(index)).next().is_some();
            if !used {
                recording.commands().fill(table.root.whole().part(8 * index, 8), 0);
            }
            used
        });
        Ok(())
    }

    /// If `span` is claimed only for unbounded stores, reads the marks, and gives up the claim on
    /// every page that no store reached.
    pub(crate) fn resolve_doubts(&mut self, recording: &mut Recording, span: Span) -> Result<()> {
        let Some(table) = self.page_table.as_ref().filter(|_| self.doubted.overlaps(span)) else { return Ok(()) };
        let pages: SpanSet = self.doubted.iter().map(|span| span.aligned(PAGE)).collect();
        let marks = pages.iter().flat_map(|span| table.within(span));
        let marks: Vec<_> = marks.map(|(leaf, pages)| (pages, items(leaf, MARKS_OFFSET, 4, pages))).collect();
        let uses = changing(&table.root);
        let mut written = SpanSet::new();
        self.read_back(recording, &uses, &marks, |pages, bytes| {
            let marked = super::pieces(pages, PAGE).zip(bytes.chunks_exact(4)).filter(|(_, mark)| mark != &[0; 4]);
            written.extend(marked.map(|(page, _)| page));
        })?;
        recording.order(&uses)?;
        marks.iter().for_each(|&(_, slice)| recording.commands().fill(slice, 0));
        for doubted in std::mem::take(&mut self.doubted).iter() {
            self.claimed.extend(written.within(doubted));
            written.gaps(doubted).for_each(|untouched| self.memory.disclaim(untouched));
        }
        Ok(())
    }
}
