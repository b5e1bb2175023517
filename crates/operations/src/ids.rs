//! Names for queues and submissions.

use serde::{Deserialize, Serialize};
use std::fmt;

/// A hardware queue. Submissions on one queue run in order, and its registers last across them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Queue {
    /// A queue that draws and dispatches.
    Graphics(u32),
    /// A queue that only dispatches. A console's is numbered `8 * pipe + queue`.
    Compute(u32),
}

impl Queue {
    /// The first graphics queue, which is the only one on most parts.
    pub const GRAPHICS: Self = Self::Graphics(0);
}

impl fmt::Display for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Graphics(index) => write!(f, "graphics queue {index}"),
            Self::Compute(index) => write!(f, "compute queue {index}"),
        }
    }
}

/// A submission's number. They count from 0 in the order in which they were queued, across all queues.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SubmissionId(pub u64);

impl fmt::Display for SubmissionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "submission {}", self.0)
    }
}

/// Where a packet's header is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Place {
    /// In guest memory.
    Guest(memory::GuestAddress),
    /// This many dwords into the words that were submitted from the host.
    Host(u32),
}

impl Default for Place {
    fn default() -> Self {
        Self::Host(0)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Guest(address) => address.fmt(f),
            Self::Host(dword) => write!(f, "dword {dword} of the host slice"),
        }
    }
}
