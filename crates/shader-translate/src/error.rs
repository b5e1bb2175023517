//! Why a program cannot be translated.

use crate::isa::DecodeError;

/// Why a program cannot be translated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// An instruction that can be reached is invalid or not supported.
    #[error("{cause} at shader offset {offset:#x} (words {words:08x?}; near `{nearby}`)")]
    Instruction {
        /// Its distance in bytes from the start of the program, or of the code that the program calls.
        offset: u32,
        /// Its first words.
        words: Vec<u32>,
        /// The instructions around it.
        nearby: String,
        /// What is wrong with it.
        cause: Box<Error>,
    },
    /// Some words are no instruction.
    #[error(transparent)]
    Decode(#[from] DecodeError),
    /// The program does something that is not built, or that the host cannot do.
    #[error("unsupported: {0}")]
    Unsupported(String),
    /// The program is past a stated limit.
    #[error("a shader has more than {limit} {what}")]
    Limit {
        /// What there is too much of.
        what: &'static str,
        /// How much there may be.
        limit: u32,
    },
}

impl Error {
    /// [`Error::Unsupported`].
    pub fn unsupported(what: impl Into<String>) -> Self {
        Self::Unsupported(what.into())
    }
}

/// The result of decoding or translating.
pub type Result<T, E = Error> = std::result::Result<T, E>;
