//! A frontend's mapping as guest storage.

use super::traps::Traps;
use super::twin::PageTwin;
use crate::recording::Tape;
use cp::memory::{GuestAddress, GuestMemory, Sharing, Twin, Watch};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

/// How Doorbell learns of the guest's accesses.
pub(super) enum Kind {
    Trapped(Traps),
    Reported,
    Compared,
}

pub(super) struct Shared {
    bytes: NonNull<[u8]>,
    pub address: GuestAddress,
    pub kind: Kind,
    /// Trapped memory uses it only while a capture runs.
    pub twin: PageTwin,
}

// SAFETY: `bytes` may be used from any thread, as `new` requires.
unsafe impl Send for Shared {}
// SAFETY: as above.
unsafe impl Sync for Shared {}

impl Shared {
    /// # Safety
    ///
    /// `bytes` is whole pages, and each stays readable and writable from any thread until it is unmapped.
    pub unsafe fn new(
        bytes: NonNull<[u8]>,
        address: GuestAddress,
        kind: Kind,
        tape: Arc<Tape>,
    ) -> std::io::Result<Self> {
        // SAFETY: `Memory` asks the twin only about what is mapped.
        let twin = unsafe { PageTwin::new(bytes, address, matches!(kind, Kind::Compared), tape) }?;
        Ok(Self { bytes, address, kind, twin })
    }

    pub fn traps(&self) -> Option<&Traps> {
        if let Kind::Trapped(traps) = &self.kind { Some(traps) } else { None }
    }
}

// SAFETY: `new` requires it.
unsafe impl GuestMemory for Shared {
    fn bytes(&self) -> NonNull<[u8]> {
        self.bytes
    }

    fn sharing(&self) -> Sharing {
        if self.traps().is_some() { Sharing::Trapped } else { Sharing::Reported }
    }

    fn watch(&self, range: Range<usize>, watch: Watch) {
        match self.traps() {
            Some(traps) => traps.tighten(range, watch),
            None => self.twin.take(range),
        }
    }

    fn relax(&self, range: Range<usize>, watch: Watch) {
        if let Some(traps) = self.traps() {
            traps.relax(range, watch);
        }
    }

    fn twin(&self) -> Option<&dyn Twin> {
        (self.traps().is_none() || self.twin.is_compared()).then_some(&self.twin)
    }

    fn release(&self, range: Range<usize>) {
        self.relax(range, Watch::Nothing);
    }
}
