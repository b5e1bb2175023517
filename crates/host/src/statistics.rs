//! Counts of what a backend has asked of the host.

/// Counts since a [`HostBackend`](crate::HostBackend) was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostStatistics {
    /// Submissions to the host's queue.
    pub submissions: u64,
    /// Barriers between operations that conflict. Each submission also ends with one.
    pub barriers: u64,
    /// Render passes.
    pub passes: u64,
    /// Times that the CPU waited for bytes from the device.
    pub fetches: u64,
    /// Runs of an operation that only found out what it reaches. Each is also a fetch.
    pub trials: u64,
    /// Buffers and images that were dropped to make room.
    pub evictions: u64,
    /// Draws that were left out while their pipelines were compiled.
    pub skipped_draws: u64,
    /// Bytes copied from guest memory to the device.
    pub uploaded_bytes: u64,
    /// Shaders that were translated, and not found on disk.
    pub translations: u64,
    /// The device memory that is allocated now, in bytes.
    pub device_bytes: u64,
}
