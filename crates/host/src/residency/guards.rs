//! The pages that a shader on trial may not use, and its reports of them.

use memory::{GuestAddress, PAGE, Span, SpanSet};
use shader_translate::abi::page_table::{GUARDS_LOADS, GUARDS_OFFSET, GUARDS_STORES, MISSES, MISSES_OFFSET};

use super::Residency;
use super::page_table::{PageTable, items};
use crate::acquire::Result;
use crate::recording::{Access, Recording};
use crate::trial::Granted;
use crate::vk::Slice;

/// Every mapped page is guarded against everything, but for these.
pub(super) struct Guards {
    /// The mappings that they were set for.
    generation: u64,
    open: SpanSet,
}

/// The pages in the bytes of [`Residency::page_misses`], each with what was refused.
pub(crate) fn missed_pages(bytes: &[u8]) -> impl Iterator<Item = (Span, Access)> + '_ {
    let misses = bytes.as_chunks().0.iter().map(|&miss| u64::from_ne_bytes(miss)).filter(|&miss| miss != 0);
    misses.map(|miss| {
        let access = if miss & u64::from(GUARDS_STORES) != 0 { Access::Write } else { Access::Read };
        (GuestAddress::new(miss / PAGE * PAGE).span(PAGE), access)
    })
}

impl PageTable {
    fn set_guards(&self, recording: &mut Recording, spans: impl IntoIterator<Item = Span>, guard: u32) -> Result<()> {
        recording.order(&self.changing())?;
        for (leaf, pages) in spans.into_iter().flat_map(|span| self.within(span)) {
            recording.commands().fill(items(leaf, GUARDS_OFFSET, 4, pages), guard);
        }
        Ok(())
    }
}

impl Residency {
    /// Where shaders on trial report the guarded pages that they meet.
    pub(crate) fn page_misses(&self) -> Option<Slice> {
        Some(self.page_table.as_ref()?.root().part(MISSES_OFFSET.into(), 8 * u64::from(MISSES)))
    }

    /// Guards all mapped pages that are not `granted`. A hole has no guard, since no copy of it is missing.
    pub(crate) fn guard_all_but(&mut self, recording: &mut Recording, granted: &Granted) -> Result<()> {
        const EVERYTHING: u32 = GUARDS_LOADS | GUARDS_STORES;
        self.update_page_table(recording)?;
        let (generation, table) = (self.memory.generation(), self.page_table.as_mut().expect("it has just been made"));
        match table.guards.take() {
            Some(guards) if guards.generation == generation => {
                table.set_guards(recording, guards.open.iter(), EVERYTHING)?
            }
            _ => {
                let mapped = self.memory.mapped(Span::GUEST);
                mapped.iter().try_for_each(|&span| table.add_leaves(recording, span))?;
                table.set_guards(recording, [Span::GUEST], 0)?;
                table.set_guards(recording, mapped, EVERYTHING)?;
            }
        }
        let mapped = |pages: &SpanSet| pages.iter().flat_map(|span| self.memory.mapped(span)).collect::<SpanSet>();
        let open = mapped(&granted.loads);
        table.set_guards(recording, open.iter(), GUARDS_STORES)?;
        table.set_guards(recording, mapped(&granted.stores).iter(), 0)?;
        table.guards = Some(Guards { generation, open });
        Ok(())
    }

    /// Forgets the misses so far.
    pub(crate) fn clear_page_misses(&mut self, recording: &mut Recording) -> Result<()> {
        if let (Some(table), Some(misses)) = (&self.page_table, self.page_misses()) {
            recording.order(&table.changing())?;
            recording.commands().fill(misses, 0);
        }
        Ok(())
    }
}
