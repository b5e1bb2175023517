//! Page protection on the view of memory that the guest's own code uses.

use cp::memory::Watch;
use parking_lot::Mutex;
use std::ops::Range;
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
    /// A load.
    Read,
    /// A store.
    Write,
}

impl Protection {
    pub(super) fn allows(self, access: Access) -> bool {
        self == Self::ReadWrite || (self, access) == (Self::Read, Access::Read)
    }
}

/// Sets the protection of whole host pages. It is called on any thread, also inside a fault handler, and must not
/// call Doorbell.
pub type Protect = Arc<dyn Fn(NonNull<[u8]>, Protection) + Send + Sync>;

pub(crate) fn system_protect(pages: NonNull<[u8]>, protection: Protection) {
    let flags = match protection {
        Protection::ReadWrite => region::Protection::READ_WRITE,
        Protection::Read => region::Protection::READ,
        Protection::NoAccess => region::Protection::NONE,
    };
    // SAFETY: the frontend gave these pages to Doorbell to protect.
    if let Err(cause) = unsafe { region::protect(pages.as_ptr().cast::<u8>(), pages.len(), flags) } {
        // Going on would lose the guest's writes, or fault for ever.
        panic!("cannot protect the guest's pages (on Linux, raise vm.max_map_count): {cause}");
    }
}

/// Two bits of a page's byte are Doorbell's wish and two the guest's. Zero, which costs no memory, is read-write.
#[derive(Clone, Copy)]
enum Party {
    Doorbell = 0,
    Guest = 2,
}

impl Party {
    fn get(self, page: u8) -> Protection {
        [Protection::ReadWrite, Protection::Read, Protection::NoAccess][usize::from(page >> self as u8 & 3)]
    }

    fn set(self, page: u8, protection: Protection) -> u8 {
        page & !(3 << self as u8) | (protection as u8) << self as u8
    }
}

fn effective(page: u8) -> Protection {
    Party::Doorbell.get(page).max(Party::Guest.get(page))
}

pub(super) struct Traps {
    /// The host address of the guest's view.
    pub view: usize,
    page_bytes: usize,
    protect: Protect,
    pages: Mutex<Vec<u8>>,
}

impl Traps {
    pub fn new(view: NonNull<u8>, bytes: usize, protect: Protect) -> Self {
        let page_bytes = region::page::size();
        Self {
            view: view.as_ptr().expose_provenance(),
            page_bytes,
            protect,
            pages: Mutex::new(vec![0; bytes / page_bytes]),
        }
    }

    pub fn tighten(&self, range: Range<usize>, watch: Watch) {
        self.change(range, Party::Doorbell, |old| old.max(watch.into()));
    }

    pub fn relax(&self, range: Range<usize>, watch: Watch) {
        self.change(range, Party::Doorbell, |old| old.min(watch.into()));
    }

    pub fn set_guests(&self, range: Range<usize>, protection: Protection) {
        self.change(range, Party::Guest, |_| protection);
    }

    pub fn guests(&self, offset: usize) -> Protection {
        Party::Guest.get(self.pages.lock()[offset / self.page_bytes])
    }

    /// Changes one party's wish, and protects each run of pages whose effective protection changes with one call.
    fn change(&self, range: Range<usize>, party: Party, wish: impl Fn(Protection) -> Protection) {
        let first = range.start / self.page_bytes;
        let mut pages = self.pages.lock();
        let mut start = self.view + first * self.page_bytes;
        for run in pages[first..range.end.div_ceil(self.page_bytes)].chunk_by_mut(|a, b| a == b) {
            let (old, bytes) = (run[0], run.len() * self.page_bytes);
            let new = party.set(old, wish(party.get(old)));
            if new != old {
                run.fill(new);
            }
            if effective(new) != effective(old) {
                let pointer =
                    NonNull::new(std::ptr::with_exposed_provenance_mut(start)).expect("a view is not at address 0");
                (self.protect)(NonNull::slice_from_raw_parts(pointer, bytes), effective(new));
            }
            start += bytes;
        }
    }
}
