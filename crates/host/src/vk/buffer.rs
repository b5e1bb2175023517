//! Buffers, and ranges of them.

use std::sync::Arc;

use ash::vk;
use gpu_allocator::MemoryLocation;

use super::{Device, DeviceMemory, Owned, Result};

/// Where a buffer's memory is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    /// On the GPU.
    Device,
    /// Written by the CPU and read by shaders: on the GPU, if the CPU can reach it there.
    Shared,
    /// In cached host memory, for transfers either way.
    Host,
}

/// A buffer that serves every use and has a device address.
pub(crate) struct Buffer {
    whole: Slice,
    _raw: Owned<vk::Buffer>,
    memory: DeviceMemory,
}

impl Buffer {
    /// The most that any use of a buffer needs its start aligned to.
    pub(crate) const ALIGNMENT: u64 = 256;

    /// Makes a buffer of `size` bytes, with undefined contents.
    pub(crate) fn new(device: &Arc<Device>, size: u64, location: Location) -> Result<Self> {
        use vk::BufferUsageFlags as Usage;
        if size > device.properties().v13.max_buffer_size {
            return Err(crate::Error::OutOfMemory);
        }
        let mut usage = Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST
            | Usage::UNIFORM_BUFFER
            | Usage::STORAGE_BUFFER
            | Usage::INDEX_BUFFER
            | Usage::VERTEX_BUFFER
            | Usage::INDIRECT_BUFFER
            | Usage::SHADER_DEVICE_ADDRESS;
        if device.has(super::Capability::ConditionalRendering) {
            usage |= Usage::CONDITIONAL_RENDERING_EXT;
        }
        let info = vk::BufferCreateInfo::default().size(size.max(1).next_multiple_of(4)).usage(usage);
        // SAFETY: the size is within the device's limit, and each usage is enabled.
        let raw = Owned::new(device, unsafe { device.raw.create_buffer(&info, None) }?);
        // SAFETY: the buffer is the device's.
        let mut needs = unsafe { device.raw.get_buffer_memory_requirements(raw.raw()) };
        needs.alignment = needs.alignment.max(Self::ALIGNMENT);
        let location = match location {
            Location::Device => MemoryLocation::GpuOnly,
            Location::Shared => MemoryLocation::CpuToGpu,
            Location::Host => MemoryLocation::GpuToCpu,
        };
        let memory = DeviceMemory::new(device, needs, location, true)?;
        let (object, offset) = memory.binding();
        let query = vk::BufferDeviceAddressInfo::default().buffer(raw.raw());
        // SAFETY: the memory meets the buffer's requirements and was allocated for addressing.
        let address = unsafe {
            device.raw.bind_buffer_memory(raw.raw(), object, offset)?;
            device.raw.get_buffer_device_address(&query)
        };
        let whole = Slice { buffer: raw.raw(), offset: 0, len: size, address };
        Ok(Self { whole, _raw: raw, memory })
    }

    pub(crate) fn whole(&self) -> Slice {
        self.whole
    }

    pub(crate) fn len(&self) -> u64 {
        self.whole.len
    }

    /// The contents of a buffer that is not at [`Location::Device`]. Bytes that the GPU writes
    /// are meaningful once its submission has finished.
    pub(crate) fn bytes(&self) -> &[u8] {
        let mapped = self.memory.allocation.mapped_slice().expect("the buffer is mapped");
        &mapped[..self.whole.len as usize]
    }

    /// As [`bytes`](Self::bytes). The GPU sees writes from the next submission on.
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        let mapped = self.memory.allocation.mapped_slice_mut().expect("the buffer is mapped");
        &mut mapped[..self.whole.len as usize]
    }
}

/// A range of a [`Buffer`]. It may be used until the end of the host submission in which its
/// buffer is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slice {
    pub(super) buffer: vk::Buffer,
    pub(super) offset: u64,
    len: u64,
    address: u64,
}

impl Slice {
    /// Where the range starts in its buffer.
    pub(crate) fn offset(self) -> u64 {
        self.offset
    }

    pub(crate) fn len(self) -> u64 {
        self.len
    }

    /// The device address of the first byte.
    pub(crate) fn address(self) -> u64 {
        self.address
    }

    /// The `len` bytes at `offset`, which must lie within this range.
    pub(crate) fn part(self, offset: u64, len: u64) -> Self {
        assert!(offset <= self.len && len <= self.len - offset, "the part is out of range");
        Self { offset: self.offset + offset, len, address: self.address + offset, ..self }
    }

    /// The least range that covers both, if they are in one buffer.
    pub(crate) fn hull(self, other: Self) -> Option<Self> {
        let (first, end) = (if self.offset <= other.offset { self } else { other }, self.end().max(other.end()));
        (self.buffer == other.buffer).then_some(Self { len: end - first.offset, ..first })
    }

    fn end(self) -> u64 {
        self.offset + self.len
    }

    /// The range widened to start where a storage binding can, and to whole dwords, with the
    /// number of bytes that were added in front. Buffers are a whole number of dwords long.
    pub(crate) fn bindable(self) -> (Self, u32) {
        let lead = self.offset % Buffer::ALIGNMENT;
        let len = (self.len + lead).next_multiple_of(4);
        (Self { offset: self.offset - lead, len, address: self.address - lead, ..self }, lead as u32)
    }

    pub(super) fn descriptor(self) -> vk::DescriptorBufferInfo {
        vk::DescriptorBufferInfo { buffer: self.buffer, offset: self.offset, range: self.len }
    }
}
