//! What a guest may ask of the command processor. Past a limit, the packet is a fault.

pub use operations::MOST_GROUPS as GROUPS;

/// How deep indirect buffers may nest, counting the one that was submitted. The hardware allows two.
pub const BUFFER_DEPTH: usize = 8;

/// How many times one submission may chain to another buffer. It ends a buffer that chains to itself.
pub const CHAINS: u32 = 1 << 16;

/// How many dwords of packets and register lists one submission may run through: 256 MiB.
pub const SUBMISSION_DWORDS: u64 = 1 << 26;

/// How many bytes one submission may copy and fill by DMA: 16 GiB.
pub const SUBMISSION_DMA_BYTES: u64 = 16 << 30;

/// How many packets of one submission may be stepped over after a fault.
pub const FAULTS: u32 = 1 << 14;

/// How many queues there may be. A console has one for graphics and 56 for compute.
pub const QUEUES: usize = 256;

/// How many submissions may wait on one queue before `submit` waits for room, unless the queue is blocked.
pub const QUEUE_DEPTH: usize = 1024;

/// The stack that a thread needs to call `submit`, in bytes. Most of it is for lowering a new program.
pub const SUBMIT_STACK: usize = 256 << 10;
