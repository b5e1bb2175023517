//! Memory that the guest's own code touches directly.

pub(crate) mod faults;
mod handler;
pub(crate) mod protection;
mod storage;
pub(crate) mod traps;

use crate::error::{Error, Result};
use crate::gpu::Gpu;
use crate::signals::Deferred;
use cp::memory::{GuestAddress, MemoryError, PAGE, Span};
use protection::{Access, Protection};
use std::ptr::NonNull;
use std::sync::Arc;
use storage::{Kind, Shared};

fn require_pages(bytes: NonNull<[u8]>, page: usize) -> Result<()> {
    let start = bytes.addr().get();
    let whole =
        !bytes.is_empty() && (start | bytes.len()).is_multiple_of(page) && start.checked_add(bytes.len()).is_some();
    if whole { Ok(()) } else { Err(Error::NotHostPages { start, bytes: bytes.len(), page }) }
}

/// The frontend's own memory.
impl Gpu {
    /// Maps the frontend's memory at `address`, in place of whatever was there, and keeps it coherent by protecting
    /// the pages of `view`, through which the guest's code uses it. `backing` is a second mapping of the same
    /// memory, which Doorbell uses and never protects. Mappings whose `backing` overlaps are aliases. Pages of `view`
    /// that are executable stay so.
    ///
    /// Faults in `view` must reach [`handle_fault`](Self::handle_fault): see also
    /// [`install_fault_handler`](Self::install_fault_handler).
    ///
    /// # Safety
    ///
    /// `view` and `backing` are mappings of the same read-write memory. They stay so until the range has been
    /// unmapped or the `Gpu` dropped, and no other mapping of this or another `Gpu` has the same `view`.
    pub unsafe fn map_trapped(
        &self,
        address: impl Into<GuestAddress>,
        view: NonNull<u8>,
        backing: NonNull<[u8]>,
    ) -> Result<()> {
        let (address, page) = (address.into(), region::page::size());
        require_pages(backing, page)?;
        require_pages(NonNull::slice_from_raw_parts(view, backing.len()), page)?;
        if view.addr().get().abs_diff(backing.addr().get()) < backing.len() {
            return Err(Error::invalid("the view and the backing must be two mappings, at different host addresses"));
        }
        if !address.get().is_multiple_of(page as u64) {
            return Err(MemoryError::NotPages(address.span(backing.len() as u64)).into());
        }
        let gpu = Arc::downgrade(&self.inner);
        self.inner
            .faults
            .start_fetcher(move |error| gpu.upgrade().iter().for_each(|gpu| gpu.note_loss(error.to_string())))?;
        let kind = Kind::Trapped(self.inner.faults.traps.clone(), view.expose_provenance().get());
        // SAFETY: the caller vouches for `backing`.
        unsafe { self.map_shared(address, backing, kind) }
    }

    /// Maps the frontend's memory at `address`, in place of whatever was there, with no page protection. The
    /// frontend calls [`report_write`](Self::report_write) for what the guest has written before the GPU is to use
    /// it. Results are written back before each label, interrupt and flip. A queue that waits on such memory polls.
    ///
    /// # Safety
    ///
    /// `bytes` stays readable and writable until the range has been unmapped or the `Gpu` dropped.
    pub unsafe fn map_reported(&self, address: impl Into<GuestAddress>, bytes: NonNull<[u8]>) -> Result<()> {
        // SAFETY: the caller vouches for `bytes`.
        unsafe { self.map_shared(address.into(), bytes, Kind::Reported) }
    }

    /// As [`map_reported`](Self::map_reported), but with no reports. At each submission, and when the guest releases
    /// a wait, Doorbell compares the pages that the GPU has used with its own copy. That suits a few megabytes.
    ///
    /// # Safety
    ///
    /// As for `map_reported`.
    pub unsafe fn map_compared(&self, address: impl Into<GuestAddress>, bytes: NonNull<[u8]>) -> Result<()> {
        // SAFETY: the caller vouches for `bytes`.
        unsafe { self.map_shared(address.into(), bytes, Kind::Compared) }
    }

    unsafe fn map_shared(&self, address: GuestAddress, bytes: NonNull<[u8]>, kind: Kind) -> Result<()> {
        require_pages(bytes, PAGE as usize)?;
        // SAFETY: the caller vouches for `bytes`, which are whole pages.
        let storage = Arc::new(unsafe { Shared::new(bytes, address, kind) });
        let _call = self.enter_to_remap(address.span(bytes.len() as u64));
        Ok(self.inner.memory.map_storage(address, storage)?)
    }

    /// Says that the guest has written in `span`.
    ///
    /// In reported memory, `span` may be generous: only bytes that changed count. In trapped memory, call it after
    /// a write that cannot fault, such as a file read into the backing: then all of `span` counts, and
    /// [`fetch`](Self::fetch) must come before that write.
    pub fn report_write(&self, span: Span) {
        let _call = self.enter();
        self.inner.memory.report_write(span);
    }

    /// Brings the frontend's memory in `span` up to date with the work that has run, for an access that cannot fault.
    pub fn fetch(&self, span: Span) -> Result<()> {
        let _signals = self.defer_signals();
        Ok(self.inner.memory.fetch(span)?)
    }

    /// Makes `span` of the guest's own view safe for a system call that reads or writes it, such as a file read, until
    /// [`end_io`](Self::end_io). It then has the results of the work that has run, and none of its pages is trapped.
    /// The guest and the GPU may go on using the rest of those pages, and other calls may overlap this one.
    pub fn begin_io(&self, span: Span) -> Result<()> {
        let (_call, traps) = (self.enter(), &self.inner.faults.traps);
        self.inner.memory.require_mapped(span)?;
        let pages = traps.whole_pages(span);
        traps.pin(pages);
        self.inner.memory.pin(pages).inspect_err(|_| traps.unpin(pages))?;
        if !traps.is_open(pages) {
            self.inner.memory.unpin(pages);
            traps.unpin(pages);
            return Err(MemoryError::Unprotected(pages).into());
        }
        Ok(())
    }

    /// Ends one [`begin_io`](Self::begin_io) of the same span. What the system wrote there counts as the guest's write.
    pub fn end_io(&self, span: Span) -> Result<()> {
        let (_call, traps) = (self.enter(), &self.inner.faults.traps);
        if !self.inner.memory.unpin(traps.whole_pages(span)) {
            return Err(Error::invalid(format!("no `begin_io` of {span} is in progress")));
        }
        traps.unpin(traps.whole_pages(span));
        Ok(())
    }

    /// Makes the guest's own protection of `span`, in trapped memory, `protection`. Doorbell applies it, together
    /// with its own. A fault that it forbids is not Doorbell's.
    pub fn set_guest_protection(&self, span: Span, protection: Protection) {
        let _signals = self.defer_signals();
        self.inner.faults.traps.set_guest_protection(span, protection);
    }

    /// Lets the guest run code in `span`, in trapped memory, wherever it may read; or no longer.
    pub fn set_guest_executable(&self, span: Span, is_executable: bool) -> Result<()> {
        let _signals = self.defer_signals();
        let allowed = self.inner.faults.traps.set_guest_executable(span, is_executable);
        if allowed { Ok(()) } else { Err(MemoryError::Unprotected(span).into()) }
    }

    /// Handles a page fault at a host address. True means that Doorbell had trapped the access, and that it can now
    /// be made again. False means that the fault is somebody else's.
    ///
    /// It blocks while results are fetched. It may be called from a signal handler, on a stack of 64 KiB, provided
    /// that the fault came from the guest's or the frontend's own code. Other signals wait until it returns, and it
    /// leaves SIGSEGV and SIGBUS unblocked, so that their handlers may fault too.
    pub fn handle_fault(&self, address: *const u8, access: Access) -> bool {
        let _signals = Deferred::in_fault();
        self.inner.faults.handle(address.addr(), access)
    }

    /// Installs a handler for SIGSEGV and SIGBUS, or a vectored one on Windows, that serves this `Gpu`'s trapped
    /// memory, and passes every other fault to the handler that was there before. It stays for the life of the process.
    pub fn install_fault_handler(&self) {
        let _signals = Deferred::new();
        handler::served::add(&self.inner.faults);
        handler::system::install();
    }
}
