//! The GPU half of a PS4 or PS5 emulator. A frontend gives a [`Gpu`] guest memory and PM4 command buffers, and
//! gets back what the hardware would give: memory, labels, interrupts and pictures.
//!
//! ```
//! use doorbell::packet::Stream;
//! use doorbell::{BackendChoice, Buffer, Config, Generation, Gpu, Queue, Span, Submit};
//!
//! let mut config = Config::new(Generation::Ps5);
//! config.backend = BackendChoice::Cpu;
//! let gpu = Gpu::new(config)?;
//! gpu.map(Span::new(0x10_0000, 0x4000))?;
//!
//! let mut stream = Stream::new(Generation::Ps5);
//! stream.fill(0x10_0000, 7, 1024).label(0x10_2000, 1);
//! let submission = gpu.submit(&Submit::new(Queue::GRAPHICS, &[Buffer::Host(stream.words()).into()]))?;
//! gpu.wait(submission)?;
//! assert_eq!(gpu.read_value::<u32>(0x10_03fc)?, 7);
//! # Ok::<(), doorbell::Error>(())
//! ```
//!
//! `docs/embedding.md` is the guide for frontends. [`replay`] runs captures, and [`written_spans`] and the [`Rig`]
//! show what a stream writes with no device.
#![deny(missing_docs)]

#[cfg(feature = "host")]
mod assisted;
#[cfg(feature = "host")]
mod compiling;
mod config;
mod display;
mod error;
mod frames;
mod gpu;
pub mod inspect;
mod log;
mod queues;
mod recording;
pub mod replay;
#[cfg(feature = "host")]
mod scaling;
mod sharing;
mod signals;

pub use capture;
#[cfg(feature = "host")]
pub use compiling::HostTotals;
pub use config::{BackendChoice, Cache, Config};
pub use cp::memory::{GuestAddress, MemoryError, PAGE, Span, SpanMap, SpanSet};
pub use cp::{
    Buffer, Cause, Clock, Commands, Compare, Condition, Error as QueueError, Event, Fault, Flip, Generation, Guest,
    Interrupt, OnFault, Override, PipeStage, Place, PrepareMode, PrivatePacket, Queue, Rig, Ring, Settings, Statistics,
    SubmissionId, Submit, Tag, TileTables, Unbounded, Wait, Waiting, Writer, WrittenSpan, WrittenSpans, limits, packet,
    registers, written_spans,
};
pub use display::{DisplayBuffer, DisplayFormat, DisplayTiling};
pub use error::{Error, Result};
pub use frames::FrameStatistics;
pub use gpu::Gpu;
#[cfg(feature = "host")]
pub use host::{
    AdapterInfo, AdapterReport, DeviceNeeds, Error as HostError, HostDevice, Lack, PresentTarget, Quirk, RawHandles,
    Semaphore, adapter_reports, adapters, wgpu,
};
pub use log::{LogLevel, set_log};
pub use sharing::protection::{Access, Protect, Protection};
