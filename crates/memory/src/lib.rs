//! Guest memory, and who holds its newest bytes.
//!
//! The guest's bytes are the truth, except where the backend has *claimed* a span for work that may
//! write it. Reading claimed bytes fetches them first. Writing any bytes ends their claim, and is
//! journalled so that the backend drops its copy. Both are exact to the byte.
//!
//! A *baseline* is a second copy of a page whose guest writes unseen. It holds the page as Doorbell last saw or
//! stored it, which tells the guest's writes from the device's.
//!
//! Every method may be called from any thread. The lock order is the backend's lock, the guest's gate, the map, the
//! ledger, and then a storage's or a recorder's own. [`Fetch::fetch`] and the listener are called with neither the map
//! nor the ledger held.

mod address_space;
mod anonymous;
mod baselines;
pub mod bits;
mod device;
mod direct;
mod history;
mod ledger;
mod map;
pub mod prefetch;
mod read_log;
mod recorder;
mod recording;
#[cfg(windows)]
mod reserved;
mod shared;
mod span;
mod span_map;
mod span_set;
mod storage;
#[cfg(test)]
mod tests;
mod untouched;

pub use address_space::{Fetch, MAPPED_LIMIT, Memory, MemoryError};
pub use device::{Changed, HeldGuest, NewerAlias};
pub use direct::{Direct, Window};
pub use history::Moment;
pub use ledger::Changes;
pub use recorder::{Recorder, Step};
pub use span::{GuestAddress, PAGE, Span};
pub use span_map::SpanMap;
pub use span_set::SpanSet;
pub use storage::{GuestMemory, Region, Sharing, Watch};
