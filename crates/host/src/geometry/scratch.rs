//! Sharing out the scratch buffer.

use crate::encoder::Encoder;
use crate::recording::{Access, Uses};
use crate::vk::{Buffer, Device, Slice};
use operations::Cause;

/// The size that the scratch buffer may grow to, and that it starts with.
const MOST_BYTES: u64 = 1 << 30;
const LEAST_BYTES: u64 = 4 << 20;

/// The buffer that draws take their scratch memory from. Draws of one pass get ranges that lie
/// apart, so that the steps of each can go ahead of the pass.
#[derive(Default)]
pub(super) struct Scratch {
    buffer: Option<Buffer>,
    taken: u64,
}

impl Scratch {
    /// The buffer, and the range of it that is taken.
    pub fn take(&mut self, cx: &mut Encoder, bytes: u64) -> crate::acquire::Result<(Slice, Slice)> {
        let size = self.buffer.as_ref().map_or(0, |buffer| buffer.len());
        if !self.buffer.as_ref().is_some_and(|buffer| cx.ends_pass(Uses::new().buffer(buffer.whole(), Access::Write))) {
            self.taken = 0;
        }
        if self.taken + bytes > size {
            // At its full size the buffer is used again from its start, which ends the pass.
            let grown = if self.taken > 0 { 2 * size } else { size + size / 2 };
            let wanted = grown.min(cx.residency.budget.bytes() / 8).clamp(LEAST_BYTES, MOST_BYTES).max(bytes);
            if wanted > size {
                // The old one goes first, since the device may not have room for both.
                self.buffer = None;
                self.buffer = Some(cx.device_buffer(wanted.next_multiple_of(Buffer::ALIGNMENT))?);
            }
            self.taken = 0;
        }
        Ok(self.take_beside(bytes).expect("there is room now"))
    }

    /// As [`take`](Self::take), if there is room after the ranges that are in use.
    pub fn take_beside(&mut self, bytes: u64) -> Option<(Slice, Slice)> {
        let buffer = self.buffer.as_ref().filter(|buffer| self.taken + bytes <= buffer.len())?.whole();
        self.taken += bytes;
        Some((buffer, buffer.part(self.taken - bytes, bytes)))
    }
}

/// A range of the scratch buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Region {
    pub offset: u64,
    pub len: u64,
}

impl Region {
    pub fn of(self, scratch: Slice) -> Slice {
        scratch.part(self.offset, self.len)
    }

    pub fn part(self, offset: u64, len: u64) -> Self {
        debug_assert!(offset + len <= self.len);
        Self { offset: self.offset + offset, len }
    }

    /// What is left after the first `offset` bytes.
    pub fn from(self, offset: u64) -> Self {
        let offset = offset.min(self.len);
        self.part(offset, self.len - offset)
    }
}

/// What bounds one round of a draw.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    /// The size of the scratch buffer.
    pub bytes: u64,
    /// The largest storage binding.
    pub binding_bytes: u64,
    /// The most workgroups of one dispatch.
    pub workgroups: u32,
}

impl Limits {
    pub fn of(device: &Device) -> Self {
        // The scan is one workgroup, whose invocations each take a share of a round's groups.
        const MOST_GROUPS: u32 = 1 << 18;
        let limits = device.limits();
        Self {
            bytes: MOST_BYTES,
            binding_bytes: limits.max_storage_buffer_range.into(),
            workgroups: limits.max_compute_work_group_count[0].min(MOST_GROUPS),
        }
    }
}

/// Hands out regions one after the other.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arena {
    limits: Limits,
    end: u64,
    /// Whether every binding and dispatch so far is within the device's limits.
    is_usable: bool,
}

impl Arena {
    pub fn new(limits: Limits) -> Self {
        Self { limits, end: 0, is_usable: true }
    }

    /// How much of the buffer is taken.
    pub fn end(&self) -> u64 {
        self.end
    }

    /// A region that only guest programs reach, through its address.
    pub fn take(&mut self, items: u64, item_bytes: impl Into<u64>) -> Region {
        let region = Region { offset: self.end, len: (items * item_bytes.into()).next_multiple_of(Buffer::ALIGNMENT) };
        self.end += region.len;
        region
    }

    /// A region that kernels bind.
    pub fn bindable(&mut self, items: u64, item_bytes: impl Into<u64>) -> Region {
        let region = self.take(items.max(1), item_bytes.into().max(1));
        self.is_usable &= region.len <= self.limits.binding_bytes;
        region
    }

    /// Notes a dispatch of so many workgroups.
    pub fn dispatches(&mut self, workgroups: u64) -> u64 {
        self.is_usable &= workgroups <= self.limits.workgroups.into();
        workgroups
    }

    /// Lays out a round of as many of `wanted` groups as fit in a `share`th of the buffer's size.
    pub fn fit<T>(
        &mut self,
        wanted: u64,
        share: u64,
        lay_out: impl Fn(&mut Self, u64) -> T,
    ) -> Result<(u32, T), Cause> {
        let fits = |groups| {
            let mut trial = *self;
            lay_out(&mut trial, groups);
            trial.is_usable && trial.end - self.end <= self.limits.bytes / share
        };
        let (mut fitting, mut too_many) = (0, wanted.clamp(1, self.limits.workgroups.into()) + 1);
        let mut tried = too_many - 1;
        while tried > fitting {
            *if fits(tried) { &mut fitting } else { &mut too_many } = tried;
            tried = fitting.midpoint(too_many);
        }
        match fitting {
            0 => Err(Cause::limit("bytes that one group of a draw's geometry stages needs", self.limits.bytes / share)),
            _ => Ok((fitting as u32, lay_out(self, fitting))),
        }
    }
}
