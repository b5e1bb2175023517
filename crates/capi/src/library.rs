//! What concerns the library as a whole: its version and its log.

use crate::status::{DoorbellStatus, c_string, choose, guard};
use doorbell::LogLevel;
use std::ffi::{c_char, c_void};

/// The release of this header, as `major << 16 | minor << 8 | patch`.
pub const DOORBELL_VERSION: u32 = 0x00_01_00;

const fn number(digits: &str) -> u32 {
    match u32::from_str_radix(digits, 10) {
        Ok(number) => number,
        Err(_) => panic!("a version has numbers"),
    }
}

const _: () = assert!(
    DOORBELL_VERSION
        == number(env!("CARGO_PKG_VERSION_MAJOR")) << 16
            | number(env!("CARGO_PKG_VERSION_MINOR")) << 8
            | number(env!("CARGO_PKG_VERSION_PATCH"))
);

/// Something is lost, such as the device or a capture.
pub const DOORBELL_LOG_ERROR: u32 = 0;
/// A fault of the guest's, or something that will be slow.
pub const DOORBELL_LOG_WARNING: u32 = 1;
/// What was chosen, such as the adapter.
pub const DOORBELL_LOG_INFO: u32 = 2;
/// For finding out what Doorbell does.
pub const DOORBELL_LOG_DEBUG: u32 = 3;
/// Everything.
pub const DOORBELL_LOG_TRACE: u32 = 4;

/// The release of the library that is running, in the form of DOORBELL_VERSION. It serves frontends that were built
/// for that release or an earlier one.
#[unsafe(no_mangle)]
pub extern "C" fn doorbell_version() -> u32 {
    DOORBELL_VERSION
}

/// Gives `log` each message that any GPU of the process logs, up to the DOORBELL_LOG_ value `level`, in place of an
/// earlier callback. Null is for none. It is called on any thread, and must not call Doorbell.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_set_log(
    level: u32,
    log: Option<unsafe extern "C" fn(user: *mut c_void, level: u32, message: *const c_char)>,
    user: *mut c_void,
) -> DoorbellStatus {
    use LogLevel::*;
    let user = user.expose_provenance();
    guard(|| {
        Ok(doorbell::set_log(choose("level", level, &[Error, Warning, Info, Debug, Trace])?, move |level, message| {
            if let Some(log) = log {
                // SAFETY: the frontend's callback may be called on any thread with its own `user`.
                unsafe { log(std::ptr::with_exposed_provenance_mut(user), level as u32, c_string(message).as_ptr()) };
            }
        })?)
    })
}
