//! What Doorbell could not do, and where.

use crate::ids::{Place, Queue, SubmissionId};
use crate::wait::Wait;
use memory::MemoryError;
use pm4::registers::Register;
use std::borrow::Cow;

/// A packet that could not be run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{queue}, {submission}, packet at {packet}: {cause}")]
pub struct Fault {
    /// The queue that met it.
    pub queue: Queue,
    /// The submission that holds it.
    pub submission: SubmissionId,
    /// Where the packet is.
    pub packet: Place,
    /// What is wrong.
    pub cause: Cause,
}

/// Why a packet could not be run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// It reads or writes memory that is not there.
    #[error(transparent)]
    Memory(#[from] MemoryError),
    /// The packet is unknown, cut short or asks for something impossible.
    #[error("{problem}: {words:08x?}")]
    Packet {
        /// What is wrong with it.
        problem: &'static str,
        /// Its first words, from the header on; or the two words of an entry in a register list.
        words: Box<[u32]>,
    },
    /// A register that the packet really uses holds an impossible value.
    #[error("{register} = {value:#x}: {problem}")]
    Register {
        /// The register.
        register: Register,
        /// Its value.
        value: u32,
        /// What is wrong with it.
        problem: Cow<'static, str>,
    },
    /// A program could not be translated, or failed as it ran.
    #[error("{0}")]
    Shader(String),
    /// The hardware could do it, but Doorbell or this backend cannot.
    #[error("{0} is not supported")]
    Unsupported(Cow<'static, str>),
    /// It goes past one of the stated limits.
    #[error("{what} exceeds the limit of {limit}")]
    Limit {
        /// What there is too much of.
        what: &'static str,
        /// The most that is allowed.
        limit: u64,
    },
    /// The queue waits for something that the frontend knows will never happen.
    #[error("waits for ever for {0}")]
    NeverReleased(Box<Wait>),
    /// The host's device is missing, lost or out of memory.
    #[error("{0}")]
    Device(String),
}

impl From<shader_translate::Error> for Cause {
    fn from(error: shader_translate::Error) -> Self {
        Self::Shader(error.to_string())
    }
}

impl Cause {
    /// `what` is something that the hardware does and Doorbell does not.
    pub fn unsupported(what: impl Into<Cow<'static, str>>) -> Self {
        Self::Unsupported(what.into())
    }

    /// `register` holds the impossible `value`.
    pub fn register(register: Register, value: u32, problem: impl Into<Cow<'static, str>>) -> Self {
        Self::Register { register, value, problem: problem.into() }
    }

    /// There is more of `what` than `limit`.
    pub fn limit(what: &'static str, limit: u64) -> Self {
        Self::Limit { what, limit }
    }

    /// The packet that begins with `words` has a `problem`.
    pub fn packet(problem: &'static str, words: &[u32]) -> Self {
        const SHOWN: usize = 16;
        Self::Packet { problem, words: words[..words.len().min(SHOWN)].into() }
    }
}
