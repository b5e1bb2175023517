//! What the guest's CPU may do with a page, and the call that sets it.

use cp::memory::Watch;
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::Arc;

/// What the guest's CPU may do with a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    /// Read and write.
    ReadWrite,
    /// Read only.
    Read,
    /// Nothing.
    NoAccess,
}

impl From<Watch> for Protection {
    fn from(watch: Watch) -> Self {
        match watch {
            Watch::Nothing => Self::ReadWrite,
            Watch::Writes => Self::Read,
            Watch::Everything => Self::NoAccess,
        }
    }
}

/// What the guest's CPU tried to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A load, or the fetch of an instruction.
    Read,
    /// A store.
    Write,
}

impl Protection {
    pub(super) fn allows(self, access: Access) -> bool {
        self == Self::ReadWrite || (self, access) == (Self::Read, Access::Read)
    }
}

/// Sets the protection of whole host pages of one mapping. It is called on any thread, also inside a fault handler,
/// and must not call Doorbell.
pub type Protect = Arc<dyn Fn(NonNull<[u8]>, Protection) + Send + Sync>;

// What a `Protect` has no place for. A frontend's own may pass its call on to the system's, so these go beside it.
thread_local! {
    static IS_EXECUTABLE: Cell<bool> = const { Cell::new(false) };
    static WAS_REFUSED: Cell<bool> = const { Cell::new(false) };
}

/// Calls `protect`, and says whether it took effect.
pub(super) fn apply(protect: &Protect, pages: NonNull<[u8]>, protection: Protection, is_executable: bool) -> bool {
    IS_EXECUTABLE.set(is_executable);
    WAS_REFUSED.set(false);
    protect(pages, protection);
    !WAS_REFUSED.get()
}

#[cfg(test)]
pub(super) fn refuse() {
    WAS_REFUSED.set(true);
}

pub(crate) fn system_protect(pages: NonNull<[u8]>, protection: Protection) {
    let mut flags = match protection {
        Protection::ReadWrite => region::Protection::READ_WRITE,
        Protection::Read => region::Protection::READ,
        Protection::NoAccess => region::Protection::NONE,
    };
    flags.set(region::Protection::EXECUTE, IS_EXECUTABLE.get() && protection != Protection::NoAccess);
    WAS_REFUSED.set(protect_pages(pages.as_ptr().cast(), pages.len(), flags).is_err());
}

#[cfg(not(windows))]
fn protect_pages(start: *const u8, bytes: usize, flags: region::Protection) -> region::Result<()> {
    // SAFETY: the frontend gave these pages to Doorbell to protect.
    unsafe { region::protect(start, bytes, flags) }
}

/// One call of VirtualProtect cannot reach across two views of a file. No region that the system lists does, but to
/// list one takes time for each of its pages.
#[cfg(windows)]
fn protect_pages(mut start: *const u8, bytes: usize, flags: region::Protection) -> region::Result<()> {
    // SAFETY: the frontend gave these pages to Doorbell to protect.
    if unsafe { region::protect(start, bytes, flags) }.is_ok() {
        return Ok(());
    }
    let end = start.addr() + bytes;
    while start.addr() < end {
        let bytes = region::query(start)?.as_range().end.min(end) - start.addr();
        // SAFETY: the frontend gave these pages to Doorbell to protect.
        unsafe { region::protect(start, bytes, flags) }?;
        start = start.wrapping_add(bytes);
    }
    Ok(())
}
