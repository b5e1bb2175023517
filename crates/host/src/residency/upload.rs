//! Bringing the device's copies up to date.

use super::{Residency, TRANSFER_BYTES, pieces};
use crate::acquire::{Obstacle, Result};
use crate::recording::{Access, Recording, Uses};
use crate::vk::{Buffer, CommandPool, Slice};
use memory::{NewerAlias, PAGE, Span};
use smallvec::SmallVec;

/// Outdated bytes this near to those that are wanted go with them: a frame's constants then take
/// a few uploads, and not one for each draw.
const NEIGHBOURHOOD: u64 = 64 << 10;

fn overwriting(span: Span) -> Uses {
    let mut uses = Uses::new();
    uses.guest(span, Access::Overwrite);
    uses
}

impl Residency {
    /// Makes the bytes of `span` current, in whatever blocks hold them.
    pub(super) fn upload(&mut self, recording: &mut Recording, span: Span) -> Result<()> {
        if self.current.covers(span) {
            return Ok(());
        }
        let around = if self.memory.has_aliases() { span } else { span.aligned(NEIGHBOURHOOD) };
        let mut outdated = SmallVec::<[(Span, Slice); 4]>::new();
        for (block, part) in self.blocks.within(around).filter(|(block, _)| block.span.overlaps(span)) {
            for gap in self.current.gaps(part) {
                let wanted =
                    if recording.is_independent(&overwriting(gap)) { Some(gap) } else { gap.intersection(span) };
                outdated.extend(wanted.map(|wanted| (wanted, block.slice(wanted))));
            }
        }
        for (gap, slice) in outdated {
            self.upload_gap(recording, gap, slice)?;
            self.current.insert(gap);
        }
        Ok(())
    }

    /// A copy of `span` for one read, if the device has none of it. So a texture takes room as an image alone.
    pub(crate) fn copy_in_passing(&mut self, recording: &mut Recording, span: Span) -> Result<Option<Slice>> {
        const MOST: u64 = 64 << 20;
        if span.len() > MOST || self.current.overlaps(span) || self.memory.is_on_device([span]) {
            return Ok(None);
        }
        // Like any copy, it starts at the guest's address modulo the alignment of bindings.
        let lead = span.start.get() % Buffer::ALIGNMENT;
        let copy = recording.scratch((lead + span.len()).next_multiple_of(16))?.part(lead, span.len());
        let (staged, bytes) = recording.staging(span.len(), 16)?;
        self.read(span, bytes)?;
        recording.statistics.uploaded_bytes += span.len();
        recording.order_early(Uses::new().buffer(copy, Access::Overwrite))?.copy(staged, copy);
        Ok(Some(copy))
    }

    /// Pages that the guest has never written are filled, and the rest is copied.
    fn upload_gap(&mut self, recording: &mut Recording, gap: Span, slice: Slice) -> Result<()> {
        let part = |span: Span| slice.part(span.start - gap.start, span.len());
        let mut copied: memory::SpanSet = [gap].into_iter().collect();
        let pages = Span::from_raw(gap.start.get().next_multiple_of(PAGE), gap.end.get() / PAGE * PAGE);
        if pages.start < pages.end {
            let touched: memory::SpanSet = self.memory.touched(pages).into_iter().collect();
            for zeros in touched.gaps(pages) {
                recording.order_early(&overwriting(zeros))?.fill(part(zeros), 0);
                copied.remove(zeros);
            }
        }
        for span in copied.iter() {
            recording.statistics.uploaded_bytes += span.len();
            if span.len() > TRANSFER_BYTES && recording.is_independent(&overwriting(span)) {
                pieces(span, TRANSFER_BYTES).try_for_each(|piece| self.copy_at_once(recording, piece, part(piece)))?;
            } else {
                let (staged, bytes) = recording.staging(span.len(), 16)?;
                self.read(span, bytes)?;
                recording.order_early(&overwriting(span))?.copy(staged, part(span));
            }
        }
        Ok(())
    }

    /// Uploads ahead of the submission and waits, so that a large span is never staged whole.
    fn copy_at_once(&mut self, recording: &Recording, span: Span, to: Slice) -> Result<()> {
        let mut buffer = self.take_transfer_buffer(recording)?;
        self.read(span, &mut buffer.bytes_mut()[..span.len() as usize])?;
        let mut pool = CommandPool::new(recording.device())?;
        let index = pool.begin()?;
        pool.commands(index).copy(buffer.whole().part(0, span.len()), to);
        pool.commands(index).barrier();
        recording.device().run_ahead(&mut pool)?;
        self.transfer = Some(buffer);
        Ok(())
    }

    fn read(&mut self, span: Span, bytes: &mut [u8]) -> Result<()> {
        self.memory.upload(span, bytes).map_err(|NewerAlias(alias)| Obstacle::OnDevice(alias).into())
    }
}
