//! Memory that lasts for one host submission.

use std::ops::Range;
use std::sync::Arc;

use crate::vk::{ArgumentSet, Buffer, Commands, Device, Location, SetLayout, Slice};
use crate::{Error, Result};

/// Hands out parts of a few buffers, and takes them all back at once.
pub(super) struct Arena {
    location: Location,
    chunks: Vec<Buffer>,
    /// The chunk that is being used, and how much of it is gone.
    cursor: (usize, u64),
    used: u64,
    /// The most that recent submissions have used. It fades.
    peak: u64,
}

impl Arena {
    const CHUNK: u64 = 1 << 20;

    pub(super) fn new(location: Location) -> Self {
        Self { location, chunks: Vec::new(), cursor: (0, 0), used: 0, peak: 0 }
    }

    pub(super) fn allocate(&mut self, device: &Arc<Device>, len: u64, alignment: u64) -> Result<Slice, Error> {
        let (mut chunk, mut offset) = (self.cursor.0, self.cursor.1.next_multiple_of(alignment));
        while self.chunks.get(chunk).is_some_and(|buffer| offset + len > buffer.len()) {
            (chunk, offset) = (chunk + 1, 0);
        }
        if chunk == self.chunks.len() {
            self.chunks.push(Buffer::new(device, len.next_multiple_of(Self::CHUNK).max(Self::CHUNK), self.location)?);
        }
        self.cursor = (chunk, offset + len);
        self.used += len;
        Ok(self.chunks[chunk].whole().part(offset, len))
    }

    /// As [`allocate`](Self::allocate), with the bytes for the CPU to fill.
    pub(super) fn allocate_mapped(
        &mut self,
        device: &Arc<Device>,
        len: u64,
        alignment: u64,
    ) -> Result<(Slice, &mut [u8])> {
        let slice = self.allocate(device, len, alignment)?;
        Ok((slice, &mut self.chunks[self.cursor.0].bytes_mut()[slice.offset() as usize..][..len as usize]))
    }

    /// The contents of a slice from [`allocate_mapped`](Self::allocate_mapped).
    pub(super) fn bytes(&self, slice: Slice) -> &[u8] {
        let start = slice.address() - slice.offset();
        let chunk = self.chunks.iter().find(|chunk| chunk.whole().address() == start);
        &chunk.expect("the slice is this arena's").bytes()[slice.offset() as usize..][..slice.len() as usize]
    }

    pub(super) fn used(&self) -> u64 {
        self.used
    }

    /// Takes everything back. It keeps no more than twice what was used lately, so a burst does not last.
    pub(super) fn reset(&mut self) {
        self.peak = self.used.max(self.peak - self.peak / 16);
        let mut allowance = 2 * self.peak + Self::CHUNK;
        self.chunks.retain(|chunk| allowance.checked_sub(chunk.len()).map(|left| allowance = left).is_some());
        (self.cursor, self.used) = ((0, 0), 0);
    }
}

/// A stretch of the argument ring.
struct Chunk {
    /// The CPU writes here, where memory is cached, and not across the bus.
    staged: Buffer,
    device: Buffer,
    /// One for each of [`ArgumentRing::WINDOWS`].
    sets: Vec<ArgumentSet>,
    used: u64,
}

/// The argument blocks of guest shaders.
#[derive(Default)]
pub(super) struct ArgumentRing {
    chunks: Vec<Chunk>,
    filling: usize,
    /// Where in that chunk the last blocks lie: the two of a draw, and the two of a dispatch.
    last: [[Range<usize>; 2]; 2],
}

impl ArgumentRing {
    const CHUNK: u64 = 256 << 10;

    /// A driver may copy the whole window for each draw, as lavapipe does, so there is a set for each of these sizes.
    const WINDOWS: [u64; 3] = [256, 2 << 10, ArgumentSet::WINDOW];

    /// Gives the offset of each block, and a set whose windows hold them.
    ///
    /// A block that is the same as its stage's last keeps that one's place, so that a driver sees no change.
    #[inline]
    pub(super) fn place(
        &mut self,
        device: &Arc<Device>,
        layout: &SetLayout,
        (blocks, is_compute): ([&[u8]; 2], bool),
    ) -> Result<(&ArgumentSet, [u32; 2])> {
        let window = blocks[0].len().max(blocks[1].len()) as u64;
        let too_large = || operations::Cause::limit("the size of a shader's arguments", ArgumentSet::WINDOW);
        let size = Self::WINDOWS.iter().position(|&size| window <= size).ok_or_else(too_large)?;
        let spare = device.limits().min_uniform_buffer_offset_alignment.max(16) - 1;
        if self.chunks.get(self.filling).is_some_and(|chunk| chunk.used + 2 * (window + spare) > Self::CHUNK) {
            (self.filling, self.last) = (self.filling + 1, Default::default());
        }
        if self.filling == self.chunks.len() {
            self.grow(device, layout)?;
        }
        let chunk = &mut self.chunks[self.filling];
        let bytes = chunk.staged.bytes_mut();
        let last = &mut self.last[usize::from(is_compute)];
        for (block, last) in blocks.into_iter().zip(&mut *last) {
            if !block.is_empty() && bytes[last.clone()] != *block {
                *last = chunk.used as usize..chunk.used as usize + block.len();
                bytes[last.clone()].copy_from_slice(block);
                chunk.used = (last.end as u64 + spare) & !spare;
            }
        }
        Ok((&chunk.sets[size], [last[0].start as u32, last[1].start as u32]))
    }

    #[cold]
    fn grow(&mut self, device: &Arc<Device>, layout: &SetLayout) -> Result<()> {
        let staged = Buffer::new(device, Self::CHUNK, Location::Host)?;
        let device = Buffer::new(device, Self::CHUNK + ArgumentSet::WINDOW, Location::Device)?;
        let sets = Self::WINDOWS.iter().map(|&window| ArgumentSet::new(layout, &device, window));
        let sets = sets.collect::<Result<_, _>>()?;
        self.chunks.push(Chunk { staged, device, sets, used: 0 });
        Ok(())
    }

    /// Copies the blocks to the device, says whether there are any, and starts again.
    pub(super) fn upload(&mut self, commands: Commands<'_>) -> bool {
        let any = self.chunks.iter().any(|chunk| chunk.used > 0);
        for chunk in &mut self.chunks {
            let used = std::mem::take(&mut chunk.used);
            commands.copy(chunk.staged.whole().part(0, used), chunk.device.whole().part(0, used));
        }
        (self.filling, self.last) = Default::default();
        any
    }
}
