//! The storage of memory that Doorbell owns.

use crate::storage::{GuestMemory, Sharing};
use std::ptr::NonNull;

#[cfg(windows)]
use crate::reserved::Reserved as Pages;
#[cfg(not(windows))]
use memmap2::MmapRaw as Pages;

/// Zeroed storage that costs host memory only where it is used.
pub(crate) struct Anonymous(Pages);

impl Anonymous {
    /// Reserves `bytes` of address space.
    #[cfg(not(windows))]
    pub fn new(bytes: usize) -> std::io::Result<Self> {
        let mut options = memmap2::MmapOptions::new();
        Ok(Self(if cfg!(miri) { &mut options } else { options.no_reserve_swap() }.len(bytes).map_anon()?.into()))
    }

    #[cfg(windows)]
    pub fn new(bytes: usize) -> std::io::Result<Self> {
        Pages::new(bytes).map(Self)
    }
}

// SAFETY: the mapping is read-write, page-aligned, and lives as long as `self`.
unsafe impl GuestMemory for Anonymous {
    fn bytes(&self) -> NonNull<[u8]> {
        let start = NonNull::new(self.0.as_mut_ptr()).expect("a mapping is not at address 0");
        NonNull::slice_from_raw_parts(start, self.0.len())
    }

    fn sharing(&self) -> Sharing {
        Sharing::Private
    }

    #[cfg(all(target_os = "linux", not(miri)))]
    fn populate(&self, range: std::ops::Range<usize>) {
        // A kernel before 5.14 refuses, and the pages are then faulted in.
        let _ = self.0.advise_range(memmap2::Advice::PopulateWrite, range.start, range.len());
    }

    #[cfg(all(target_os = "linux", target_arch = "x86_64", not(miri)))]
    fn release(&self, range: std::ops::Range<usize>) {
        // SAFETY: host pages are as large as guest pages here, so only unmapped bytes are dropped, and
        // nothing holds a reference to them. If the advice is refused, they last as long as the rest.
        let _ = unsafe { self.0.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, range.start, range.len()) };
    }
}
