//! How much of the device's memory buffers and images may take.

use crate::vk::Device;

pub(crate) struct Budget {
    /// What the frontend has allowed in all, and for buffers alone.
    given: u64,
    buffers: u64,
    /// What the driver last said that there is.
    available: u64,
    /// The bytes that images take now.
    pub images: u64,
    /// Whether the current operation may go past it, since there is nothing to evict or evicting needs room too.
    pub is_exceeded: bool,
}

impl Budget {
    pub fn new(device: &Device, given: u64, buffers: u64) -> Self {
        let mut budget = Self { given, buffers, available: 0, images: 0, is_exceeded: false };
        budget.ask(device);
        budget
    }

    /// Follows the driver's figure, which changes with what other programs take.
    pub fn ask(&mut self, device: &Device) {
        // The rest is for scratch memory, and for what the allocator leaves unused.
        self.available = device.memory_budget() / 5 * 4;
    }

    pub fn bytes(&self) -> u64 {
        self.given.min(self.available)
    }

    /// A limit on buffers alone is strict.
    pub fn may_be_exceeded(&self) -> bool {
        self.buffers == u64::MAX
    }

    /// By how much `buffers` bytes of buffers, and `images` more bytes of images, would be too many.
    pub(super) fn shortfall(&self, buffers: u64, images: u64) -> u64 {
        (buffers + self.images + images).saturating_sub(self.bytes()).max(buffers.saturating_sub(self.buffers))
    }
}
