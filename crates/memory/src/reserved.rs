//! Windows' form of memory that costs nothing until it is used.
//!
//! Windows charges a process for all that it commits, touched or not. So this only reserves, and an exception handler
//! commits each block as it is first touched. Such memory must not be given to a system call, which cannot fault.

use crate::span::{GuestAddress, Span};
use crate::span_set::SpanSet;
use parking_lot::RwLock;
use std::ptr::{null, with_exposed_provenance_mut};
use std::sync::{LazyLock, Once};
use windows_sys::Win32::Foundation::EXCEPTION_ACCESS_VIOLATION;
use windows_sys::Win32::System::Diagnostics::Debug::{
    AddVectoredExceptionHandler, EXCEPTION_CONTINUE_EXECUTION, EXCEPTION_CONTINUE_SEARCH, EXCEPTION_POINTERS,
};
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_READWRITE, VirtualAlloc, VirtualFree,
};

/// How much is committed at once. Reservations start at multiples of it too.
const BLOCK: u64 = 64 << 10;

/// The host addresses of every [`Reserved`].
static RESERVED: LazyLock<RwLock<SpanSet>> = LazyLock::new(RwLock::default);

pub(crate) struct Reserved {
    /// Whole blocks.
    host: Span,
    bytes: usize,
}

impl Reserved {
    pub fn new(bytes: usize) -> std::io::Result<Self> {
        static HANDLER: Once = Once::new();
        // SAFETY: `commit_on_use` has the type of a vectored handler, and passes on all that is not its own.
        HANDLER.call_once(|| _ = unsafe { AddVectoredExceptionHandler(1, Some(commit_on_use)) });
        let whole = bytes.next_multiple_of(BLOCK as usize);
        // SAFETY: it reserves new addresses, and changes no others.
        let start = unsafe { VirtualAlloc(null(), whole, MEM_RESERVE, PAGE_READWRITE) }.expose_provenance() as u64;
        if start == 0 {
            return Err(std::io::Error::last_os_error());
        }
        let host = Span::from_raw(start, start + whole as u64);
        RESERVED.write().insert(host);
        Ok(Self { host, bytes })
    }

    pub fn as_mut_ptr(&self) -> *mut u8 {
        with_exposed_provenance_mut(self.host.start.get() as usize)
    }

    pub fn len(&self) -> usize {
        self.bytes
    }
}

impl Drop for Reserved {
    fn drop(&mut self) {
        RESERVED.write().remove(self.host);
        // SAFETY: it is the start of this reservation, which nothing uses any more.
        unsafe { VirtualFree(self.as_mut_ptr().cast(), 0, MEM_RELEASE) };
    }
}

unsafe extern "system" fn commit_on_use(exception: *mut EXCEPTION_POINTERS) -> i32 {
    const EXECUTE: usize = 8;
    // SAFETY: the system passes a valid record. For an access violation, it holds the kind of access and the address.
    let record = unsafe { &*(*exception).ExceptionRecord };
    let [access, address, ..] = record.ExceptionInformation;
    if record.ExceptionCode != EXCEPTION_ACCESS_VIOLATION || access == EXECUTE {
        return EXCEPTION_CONTINUE_SEARCH;
    }
    let block = GuestAddress::from_raw(address as u64 / BLOCK * BLOCK);
    let is_ours = RESERVED.read().overlaps(block.span(1));
    let start = with_exposed_provenance_mut(block.get() as usize);
    // SAFETY: the block lies in one reservation. To commit pages again leaves their bytes as they are.
    if is_ours && !unsafe { VirtualAlloc(start, BLOCK as usize, MEM_COMMIT, PAGE_READWRITE) }.is_null() {
        EXCEPTION_CONTINUE_EXECUTION
    } else {
        EXCEPTION_CONTINUE_SEARCH
    }
}

#[test]
fn more_than_the_system_could_commit_can_be_reserved_and_used_here_and_there() {
    let pages = Reserved::new(1 << 40).unwrap();
    for offset in [0, 5 << 30, (1 << 40) - 1] {
        // SAFETY: the byte lies in the reservation.
        unsafe {
            let byte = pages.as_mut_ptr().add(offset);
            assert_eq!(byte.read_volatile(), 0);
            byte.write_volatile(7);
            assert_eq!(byte.read_volatile(), 7);
        }
    }
}
