//! Giving the device's newer bytes back to the guest.

use super::{Residency, TRANSFER_BYTES, pieces};
use crate::acquire::Result;
use crate::recording::{Access, Recording, Uses};
use crate::vk::{Buffer, Location, Serial, Slice};
use memory::{Span, SpanSet};

/// Results that are being copied to host memory.
pub(super) struct Readback {
    /// The submission that copies them.
    serial: Serial,
    buffer: Buffer,
    /// The spans that it holds, one after another.
    spans: Vec<Span>,
    /// Those of their bytes that nothing has written since.
    valid: SpanSet,
}

impl Residency {
    /// Records copies of `spans`, which are claimed and held by buffers, to host memory.
    pub(crate) fn start_readback(&mut self, recording: &mut Recording, spans: &[Span]) -> Result<()> {
        if spans.is_empty() {
            return Ok(());
        }
        let (mut uses, mut copies) = (Uses::new(), Vec::new());
        for &span in spans {
            copies.extend(self.slices(recording, span)?);
            uses.guest(span, Access::Read);
        }
        let buffer = Buffer::new(recording.device(), spans.iter().map(|span| span.len()).sum(), Location::Host)?;
        recording.order(&uses)?;
        let mut offset = 0;
        for (_, slice) in copies {
            recording.commands().copy(slice, buffer.whole().part(offset, slice.len()));
            offset += slice.len();
        }
        for &span in spans {
            self.cancel_readbacks(span);
            // So the next write claims it again, which cancels this.
            self.claimed.remove(span);
        }
        let (serial, valid) = (recording.device().recording(), spans.iter().copied().collect());
        self.readbacks.push(Readback { serial, buffer, spans: spans.to_vec(), valid });
        Ok(())
    }

    /// The parts of `span` that work with bounds has claimed since they were last read back.
    pub(crate) fn newly_claimed(&self, span: Span) -> impl Iterator<Item = Span> {
        self.claimed.within(span).flat_map(|span| self.memory.claimed(span))
    }

    pub(crate) fn is_being_read_back(&self, span: Span) -> bool {
        let parts = self.readbacks.iter().flat_map(|readback| readback.valid.within(span));
        parts.map(Span::len).sum::<u64>() == span.len()
    }

    /// The last submission that reads some of `span` back.
    pub(crate) fn last_readback(&self, span: Span) -> Option<Serial> {
        self.readbacks.iter().rfind(|readback| readback.valid.overlaps(span)).map(|readback| readback.serial)
    }

    pub(super) fn cancel_readbacks(&mut self, span: Span) {
        self.readbacks.retain_mut(|readback| {
            readback.valid.remove(span);
            !readback.valid.is_empty()
        });
    }

    /// Writes back what the submissions up to `finished` have read.
    pub(crate) fn finish_readbacks(&mut self, finished: Serial) {
        for readback in self.readbacks.extract_if(.., |readback| readback.serial <= finished) {
            let mut bytes = readback.buffer.bytes();
            for span in readback.spans {
                let own = bytes.split_off(..span.len() as usize).expect("the buffer holds every span");
                readback
                    .valid
                    .within(span)
                    .for_each(|part| self.memory.write_back(part, &own[part.offsets_from(span.start)]));
            }
        }
    }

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
            self.unconfirmed.remove(span);
            self.cancel_readbacks(span);
        }
        Ok(())
    }

    /// Hands the contents of each slice to `take`, in as few round trips as the transfer buffer allows.
    pub(crate) fn read_back<T: Copy>(
        &mut self,
        recording: &mut Recording,
        uses: &Uses,
        mut parts: &[(T, Slice)],
        mut take: impl FnMut(T, &[u8]),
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
            for (&(tag, _), place) in parts.iter().zip(&places) {
                take(tag, &buffer.bytes()[place.offset() as usize..][..place.len() as usize]);
            }
            parts = &parts[places.len()..];
        }
        self.transfer = Some(buffer);
        Ok(())
    }
}
