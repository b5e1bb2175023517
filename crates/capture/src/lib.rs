//! Reads, writes and checks `.pm4cap` captures: what a guest did to its GPU, with the results that it
//! should then see. `docs/capture-format.md` describes the files.
//!
//! ```
//! use capture::{Info, Reader, Record, Writer};
//!
//! let mut writer = Writer::new(Vec::new(), &Info::new("gfx10.3"))?;
//! writer.append(&Record::Frame)?;
//! let file = writer.finish()?;
//!
//! let mut reader = Reader::new(&file[..])?;
//! assert_eq!(reader.info().gpu, "gfx10.3");
//! assert_eq!(reader.next().transpose()?, Some(Record::Frame));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod check;
mod codec;
mod layout;
mod reader;
mod record;
#[cfg(test)]
mod tests;
mod writer;

pub use check::{Check, Element, Mismatch, Rule};
pub use codec::RECORD_LIMIT;
pub use reader::{Error, Reader};
pub use record::{Buffer, Commands, Flip, Info, Override, Queue, QueueKind, Record, Ring, Submit};
pub use writer::{PendingFile, Writer};
