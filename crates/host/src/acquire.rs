//! Why an operation can stop before it is recorded.
//!
//! An operation has two steps. It first *acquires*: it finds its shaders, makes its memory resident and its images
//! current, and claims what it writes. All of that may be done twice, so when it meets an [`Obstacle`], the recorder
//! clears that away and lets it start again. Then it *records*, which has effects and cannot be repeated. Only code
//! whose result is this module's [`Result`] can ask for a retry, and recording code does not have it.

use memory::{MemoryError, Span};
use operations::Cause;

use crate::error::Error;

/// Something that keeps an operation from being acquired for now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Obstacle {
    /// The guest has just written or remapped what the operation writes.
    Changed,
    /// These bytes must be read back from the device first.
    OnDevice(Span),
    /// There is no room for so many more bytes until something has been evicted.
    Full(u64),
    /// So much has been staged for it that the GPU must take some first.
    Congested,
    /// Only a [trial](crate::trial) can tell what its programs reach.
    NeedsTrial,
    /// A shader or a pipeline is not ready, and is not to be compiled under the lock.
    Uncompiled,
}

/// Why acquiring stopped.
#[derive(Clone, Debug)]
pub(crate) enum Stop {
    Retry(Obstacle),
    Fault(Cause),
}

pub(crate) type Result<T, E = Stop> = std::result::Result<T, E>;

impl Stop {
    /// The fault that it is, if nobody clears its obstacle.
    pub(crate) fn into_cause(self) -> Cause {
        match self {
            Self::Fault(cause) => cause,
            Self::Retry(Obstacle::Full(_)) => Error::OutOfMemory.into(),
            Self::Retry(Obstacle::OnDevice(_)) => {
                Cause::unsupported("writing two copies of aliased memory in one operation")
            }
            Self::Retry(obstacle) => Cause::Device(format!("an operation was held up: {obstacle:?}")),
        }
    }
}

/// For an operation that is tried along with an earlier one. If it is held up, it is left for its own turn.
pub(crate) fn unless_held_up<T>(result: Result<T>) -> crate::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Stop::Retry(_)) => Ok(None),
        Err(Stop::Fault(cause)) => Err(cause),
    }
}

/// Takes an allocation of `bytes` that found the device full for an obstacle, since evicting may help.
pub(crate) fn room_for<T>(bytes: u64, allocated: Result<T, Error>) -> Result<T> {
    match allocated {
        Err(Error::OutOfMemory) => Err(Obstacle::Full(bytes).into()),
        other => Ok(other?),
    }
}

impl From<Obstacle> for Stop {
    fn from(obstacle: Obstacle) -> Self {
        Self::Retry(obstacle)
    }
}

macro_rules! faults {
    ($($error:ty),*) => {$(
        impl From<$error> for Stop {
            fn from(error: $error) -> Self {
                Self::Fault(error.into())
            }
        }
    )*};
}

faults!(Cause, Error, MemoryError, shader_translate::Error);
