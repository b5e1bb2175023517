//! Giving the device's newer bytes back to the guest.

use super::{Residency, TRANSFER_BYTES, pieces};
use crate::Result;
use crate::recording::{Access, Recording, Uses};
use crate::vk::Slice;
use memory::Span;

impl Residency {
    /// Waits for all work so far, and writes `spans` back to guest memory.
    pub(crate) fn fetch(&mut self, recording: &mut Recording, spans: &[Span]) -> Result<()> {
        let mut uses = Uses::new();
        for &span in spans {
            // A claim is made before its upload, and an operation can fail in between.
            self.prepare_pages(recording, span)?;
            uses.guest(span, Access::Read);
        }
        let parts = spans.iter().flat_map(|&span| self.blocks.within(span));
        let parts =
            parts.flat_map(|(block, part)| pieces(part, TRANSFER_BYTES).map(|piece| (piece, block.slice(piece))));
        let parts: Vec<(Span, Slice)> = parts.collect();
        let memory = self.memory.clone();
        self.read_back(recording, &uses, &parts, |span, bytes| memory.write_back(span, bytes))?;
        for &span in spans {
            self.claimed.remove(span);
            self.doubted.remove(span);
        }
        Ok(())
    }

    /// Hands the contents of each slice to `take`, in as few round trips as the transfer buffer allows.
    pub(super) fn read_back(
        &mut self,
        recording: &mut Recording,
        uses: &Uses,
        mut parts: &[(Span, Slice)],
        mut take: impl FnMut(Span, &[u8]),
    ) -> Result<()> {
        let buffer = self.take_transfer_buffer(recording)?;
        while !parts.is_empty() {
            let places = parts.iter().scan(0, |end, (_, slice)| {
                let start = std::mem::replace(end, (*end + slice.len()).next_multiple_of(16));
                (*end <= buffer.len()).then(|| buffer.whole().part(start, slice.len()))
            });
            let places: Vec<Slice> = places.collect();
            recording.order(uses)?;
            for (&(_, slice), &place) in parts.iter().zip(&places) {
                recording.commands().copy(slice, place);
            }
            recording.finish()?;
            recording.statistics.fetches += 1;
            for (&(span, _), place) in parts.iter().zip(&places) {
                take(span, &buffer.bytes()[place.offset() as usize..][..place.len() as usize]);
            }
            parts = &parts[places.len()..];
        }
        self.transfer = Some(buffer);
        Ok(())
    }
}
