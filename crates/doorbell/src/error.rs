//! Why a call failed.

use cp::Error as QueueError;
use cp::memory::MemoryError;

/// Why a call to a [`Gpu`](crate::Gpu) failed. Other work is left whole.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A range is not mapped, or cannot be.
    #[error(transparent)]
    Memory(#[from] MemoryError),
    /// A submission was refused or stopped by a fault, or a wait cannot end.
    #[error(transparent)]
    Queue(#[from] QueueError),
    /// The host has no usable device, or has lost it.
    #[cfg(feature = "host")]
    #[error(transparent)]
    Host(#[from] host::Error),
    /// A display buffer cannot be shown.
    #[error(transparent)]
    Display(#[from] cp::Cause),
    /// A capture or a save state cannot be read.
    #[error(transparent)]
    Capture(#[from] capture::Error),
    /// The system refused a file, a thread or memory.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The frontend's memory must be whole pages.
    #[error("the {bytes} bytes at host address {start:#x} are not whole pages of {page} bytes")]
    NotHostPages {
        /// Where it starts.
        start: usize,
        /// Its length.
        bytes: usize,
        /// The size of a page.
        page: usize,
    },
    /// An argument, or something in a capture, makes no sense.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    pub(crate) fn invalid(cause: impl Into<String>) -> Self {
        Self::Invalid(cause.into())
    }
}

/// The result of a call to a [`Gpu`](crate::Gpu).
pub type Result<T, E = Error> = std::result::Result<T, E>;
