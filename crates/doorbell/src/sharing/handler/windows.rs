//! The handler as a vectored exception handler.

use super::served;
use crate::sharing::protection::Access;
use std::sync::Once;
use windows_sys::Win32::Foundation::{EXCEPTION_ACCESS_VIOLATION, GetLastError, SetLastError};
use windows_sys::Win32::System::Diagnostics::Debug::{
    AddVectoredExceptionHandler, EXCEPTION_CONTINUE_EXECUTION, EXCEPTION_CONTINUE_SEARCH, EXCEPTION_POINTERS,
};

/// Faults that are not Doorbell's go to the next handler.
pub(crate) fn install() {
    static INSTALLED: Once = Once::new();
    // SAFETY: `on_exception` has the type of a vectored handler.
    INSTALLED.call_once(|| _ = unsafe { AddVectoredExceptionHandler(1, Some(on_exception)) });
}

unsafe extern "system" fn on_exception(exception: *mut EXCEPTION_POINTERS) -> i32 {
    const WRITE: usize = 1;
    // SAFETY: the system passes a valid record. For an access violation, it holds the kind of access and the address.
    let (record, last_error) = unsafe { (&*(*exception).ExceptionRecord, GetLastError()) };
    let [access, address, ..] = record.ExceptionInformation;
    let access = if access == WRITE { Access::Write } else { Access::Read };
    let is_ours = record.ExceptionCode == EXCEPTION_ACCESS_VIOLATION && served::handle(address, access);
    // SAFETY: it only sets a variable of this thread's.
    unsafe { SetLastError(last_error) };
    if is_ours { EXCEPTION_CONTINUE_EXECUTION } else { EXCEPTION_CONTINUE_SEARCH }
}
