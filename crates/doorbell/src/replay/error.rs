//! Why a replay failed.

use cp::Fault;

/// Why a replay did not run as its capture says.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file cannot be read to its end.
    #[error(transparent)]
    Capture(#[from] capture::Error),
    /// No GPU could be made for it.
    #[error(transparent)]
    Open(crate::error::Error),
    /// A record asks for something impossible.
    #[error("record {record}: {cause}")]
    Record {
        /// Its number. INFO is 0.
        record: u64,
        /// What is wrong.
        cause: crate::error::Error,
    },
    /// A check's bytes cannot be read.
    #[error("check {name:?}: {cause}")]
    Check {
        /// Its name.
        name: String,
        /// What is wrong.
        cause: crate::error::Error,
    },
    /// The first fault.
    #[error("{fault}{}", .hint.as_ref().map_or(String::new(), |hint| format!(" ({hint})")))]
    Fault {
        /// The fault.
        fault: Box<Fault>,
        /// If it is of work that the CPU cannot do, why no adapter is used.
        hint: Option<String>,
    },
    /// The GPU met unmapped memory live, and not in the replay: the guest unmapped or changed what was still in use.
    #[error("the guest raced with the GPU, which the replay does not repeat; live, the fault was: {0}")]
    Raced(String),
}
