//! A frontend's mapping as guest storage.

use super::traps::Traps;
use cp::memory::{GuestAddress, GuestMemory, Sharing, Span, Watch};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

/// How Doorbell learns of the guest's accesses.
pub(super) enum Kind {
    /// With the host address of the guest's view.
    Trapped(Arc<Traps>, usize),
    Reported,
    Compared,
}

pub(super) struct Shared {
    bytes: NonNull<[u8]>,
    address: GuestAddress,
    kind: Kind,
}

// SAFETY: `bytes` may be used from any thread, as `new` requires.
unsafe impl Send for Shared {}
// SAFETY: as above.
unsafe impl Sync for Shared {}

impl Shared {
    /// # Safety
    ///
    /// `bytes` is whole pages, and each stays readable and writable from any thread until it is unmapped.
    pub unsafe fn new(bytes: NonNull<[u8]>, address: GuestAddress, kind: Kind) -> Self {
        Self { bytes, address, kind }
    }

    /// The traps and the host addresses of `range`, if the memory is trapped.
    fn view(&self, range: Range<usize>) -> Option<(&Traps, Span)> {
        let Kind::Trapped(traps, view) = &self.kind else { return None };
        Some((traps, Span::from_raw((view + range.start) as u64, (view + range.end) as u64)))
    }
}

// SAFETY: `new` requires it.
unsafe impl GuestMemory for Shared {
    fn bytes(&self) -> NonNull<[u8]> {
        self.bytes
    }

    fn sharing(&self) -> Sharing {
        match self.kind {
            Kind::Trapped(..) => Sharing::Trapped,
            Kind::Reported => Sharing::Reported,
            Kind::Compared => Sharing::Compared,
        }
    }

    fn mapped(&self) {
        if let Some((traps, view)) = self.view(0..self.bytes.len()) {
            traps.add_view(view, self.address);
        }
    }

    fn watch(&self, range: Range<usize>, watch: Watch) -> bool {
        self.view(range).is_none_or(|(traps, view)| traps.tighten(view, watch.into()))
    }

    fn relax(&self, range: Range<usize>, watch: Watch) {
        if let Some((traps, view)) = self.view(range) {
            traps.relax(view, watch.into());
        }
    }

    fn release(&self, range: Range<usize>) {
        if let Some((traps, view)) = self.view(range.clone()) {
            traps.remove_view(view, self.address + range.start as u64);
        }
    }
}
