//! What a queue can wait for.

use crate::ids::SubmissionId;
use memory::{GuestAddress, Span};
use pm4::Compare;
use serde::{Deserialize, Serialize};
use std::fmt;

/// A test of 4 or 8 bytes of memory: `(value & mask) compare reference`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Condition {
    /// The bytes of the value.
    pub span: Span,
    /// The bits that count.
    pub mask: u64,
    /// The comparison.
    pub compare: Compare,
    /// What the value is compared with.
    pub reference: u64,
}

impl Condition {
    /// Whether `value` passes.
    pub fn holds(&self, value: u64) -> bool {
        self.compare.holds(value & self.mask, self.reference)
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let symbol = ["against", "<", "<=", "==", "!=", ">=", ">"][self.compare as usize];
        write!(f, "the value at {} & {:#x} {symbol} {:#x}", self.span.start, self.mask, self.reference)
    }
}

/// What holds a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wait {
    /// A value in memory: WAIT_REG_MEM, REWIND or a looping ATOMIC_MEM.
    Memory(Condition),
    /// A signal of the MEM_SEMAPHORE at this address.
    Semaphore(GuestAddress),
    /// A submission that this one was queued after.
    Submission(SubmissionId),
}

impl Wait {
    /// The bytes whose change can end it.
    pub fn span(&self) -> Span {
        match self {
            Self::Memory(condition) => condition.span,
            Self::Semaphore(address) => address.span(8),
            Self::Submission(_) => Span::EMPTY,
        }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory(condition) => condition.fmt(f),
            Self::Semaphore(address) => write!(f, "the semaphore at {address}"),
            Self::Submission(submission) => submission.fmt(f),
        }
    }
}
