//! The guest's copies and fills.

use crate::acquire::Result;
use crate::recorder::Recorder;
use crate::recording::{Access, Uses};
use memory::{GuestAddress, MemoryError, Span};

impl Recorder {
    /// Copies as if every byte were read before any is written.
    pub(crate) fn copy(&mut self, to: Span, from: GuestAddress) -> Result<()> {
        let from = from.span(to.len());
        if from.len() != to.len() {
            return Err(MemoryError::Unmapped(from.end).into());
        }
        if to.is_empty() {
            return Ok(());
        }
        let (from, to) = (self.cx.residency.home(from), self.cx.residency.home(to));
        self.begin(Uses::new().guest(from, Access::Read).guest(to, Access::Overwrite))?;
        let cx = &mut self.cx;
        let mut source = cx.slice(from);
        if from.overlaps(to) {
            let aside = cx.scratch(from.len())?;
            cx.commands().copy(source, aside);
            cx.barrier();
            cx.order(Uses::new().guest(to, Access::Overwrite))?;
            source = aside;
        }
        cx.commands().copy(source, cx.slice(to));
        Ok(())
    }

    /// Repeats `value`, whose low byte goes first.
    pub(crate) fn fill(&mut self, to: Span, value: u32) -> Result<()> {
        if to.is_empty() {
            return Ok(());
        }
        let to = self.cx.residency.home(to);
        self.begin(Uses::new().guest(to, Access::Overwrite))?;
        let cx = &mut self.cx;
        let slice = cx.slice(to);
        // The host fills only whole dwords, so the bytes at either end are copied.
        let head = (to.start.get().wrapping_neg() % 4).min(to.len());
        let body = (to.len() - head) / 4 * 4;
        let tail = to.len() - head - body;
        let turned = value.rotate_right(8 * head as u32);
        if body > 0 {
            cx.commands().fill(slice.part(head, body), turned);
        }
        for (offset, len, pattern) in [(0, head, value), (head + body, tail, turned)] {
            if len > 0 {
                let bytes = cx.stage(&pattern.to_le_bytes()[..len as usize])?;
                cx.commands().copy(bytes, slice.part(offset, len));
            }
        }
        Ok(())
    }
}
