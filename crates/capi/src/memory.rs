//! Guest memory.

use crate::handles::{DoorbellGpu, on};
use crate::status::{DoorbellStatus, choose, given, span};
use doorbell::{Access, Protection};
use std::ffi::c_void;

/// The guest's CPU may read and write.
pub const DOORBELL_PROTECT_READ_WRITE: u32 = 0;
/// It may only read.
pub const DOORBELL_PROTECT_READ: u32 = 1;
/// It may do neither.
pub const DOORBELL_PROTECT_NO_ACCESS: u32 = 2;

/// Maps zeros, whole pages, in place of whatever was there. The guest reaches them through `doorbell_read` and
/// `doorbell_write`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_map(gpu: *const DoorbellGpu, address: u64, bytes: u64) -> DoorbellStatus {
    on(given!(gpu), |gpu| Ok(gpu.map(span(address, bytes)?)?))
}

/// Maps the memory that `doorbell_map` made at `original` a second time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_map_alias(
    gpu: *const DoorbellGpu,
    address: u64,
    bytes: u64,
    original: u64,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| Ok(gpu.map_alias(span(address, bytes)?, original)?))
}

/// Maps the frontend's memory, and keeps it coherent by protecting the pages of `view`, which the guest's code uses.
/// `backing` is a second mapping of the same memory, which is never protected. Both must last until they are unmapped.
/// Mappings whose `backing` overlaps are aliases.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_map_trapped(
    gpu: *const DoorbellGpu,
    address: u64,
    bytes: usize,
    view: *mut c_void,
    backing: *mut c_void,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        let (view, backing) = (given!(view).pointer()?.cast(), given!(backing.cast::<u8>()).array(bytes)?);
        // SAFETY: the caller vouches for both.
        Ok(unsafe { gpu.map_trapped(address, view, backing) }?)
    })
}

/// Maps the frontend's memory with no protection. The frontend calls `doorbell_report_write`, and results are written
/// back before each label. It must last until it is unmapped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_map_reported(
    gpu: *const DoorbellGpu,
    address: u64,
    bytes: usize,
    memory: *mut c_void,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        let memory = given!(memory.cast::<u8>()).array(bytes)?;
        // SAFETY: the caller vouches for it.
        Ok(unsafe { gpu.map_reported(address, memory) }?)
    })
}

/// As `doorbell_map_reported`, but Doorbell finds the guest's writes by comparing. That suits a few megabytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_map_compared(
    gpu: *const DoorbellGpu,
    address: u64,
    bytes: usize,
    memory: *mut c_void,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        let memory = given!(memory.cast::<u8>()).array(bytes)?;
        // SAFETY: the caller vouches for it.
        Ok(unsafe { gpu.map_compared(address, memory) }?)
    })
}

/// Unmaps every page that the range touches, mapped or not. No late write reaches the frontend's memory there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_unmap(gpu: *const DoorbellGpu, address: u64, bytes: u64) -> DoorbellStatus {
    on(given!(gpu), |gpu| span(address, bytes).map(|span| gpu.unmap(span)))
}

/// Reads guest memory, with the results of all the work that has run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_read(
    gpu: *const DoorbellGpu,
    address: u64,
    out: *mut c_void,
    bytes: usize,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| Ok(gpu.read(span(address, bytes as u64)?.start, given!(out.cast::<u8>()).slice_mut(bytes)?)?))
}

/// Writes guest memory as the guest's CPU would: all of the bytes, or none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_write(
    gpu: *const DoorbellGpu,
    address: u64,
    data: *const c_void,
    bytes: usize,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| Ok(gpu.write(span(address, bytes as u64)?.start, given!(data.cast::<u8>()).slice(bytes)?)?))
}

/// Says that the guest has written in the range. In reported memory the range may be generous. In trapped memory it
/// follows a write that cannot fault, such as a file read into the backing, and `doorbell_fetch` comes before that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_report_write(gpu: *const DoorbellGpu, address: u64, bytes: u64) -> DoorbellStatus {
    on(given!(gpu), |gpu| span(address, bytes).map(|span| gpu.report_write(span)))
}

/// Brings the frontend's memory in the range up to date, for an access that cannot fault.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_fetch(gpu: *const DoorbellGpu, address: u64, bytes: u64) -> DoorbellStatus {
    on(given!(gpu), |gpu| Ok(gpu.fetch(span(address, bytes)?)?))
}

/// Makes the range of the guest's own view safe for a system call that reads or writes it, such as a file read, until
/// `doorbell_end_io`. The guest and the GPU may go on using the rest of its pages, and other calls may overlap this one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_begin_io(gpu: *const DoorbellGpu, address: u64, bytes: u64) -> DoorbellStatus {
    on(given!(gpu), |gpu| Ok(gpu.begin_io(span(address, bytes)?)?))
}

/// Ends one `doorbell_begin_io` of the same range. What the system wrote there counts as the guest's write.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_end_io(gpu: *const DoorbellGpu, address: u64, bytes: u64) -> DoorbellStatus {
    on(given!(gpu), |gpu| Ok(gpu.end_io(span(address, bytes)?)?))
}

/// Lets the guest run code in trapped memory, wherever it may read; or no longer. A view that is executable when it is
/// mapped needs no such call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_set_guest_executable(
    gpu: *const DoorbellGpu,
    address: u64,
    bytes: u64,
    is_executable: bool,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| Ok(gpu.set_guest_executable(span(address, bytes)?, is_executable)?))
}

/// Sets the guest's own protection of trapped memory to a DOORBELL_PROTECT_ value. Doorbell applies it with its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_set_guest_protection(
    gpu: *const DoorbellGpu,
    address: u64,
    bytes: u64,
    protection: u32,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        let protection =
            choose("protection", protection, &[Protection::ReadWrite, Protection::Read, Protection::NoAccess])?;
        span(address, bytes).map(|span| gpu.set_guest_protection(span, protection))
    })
}

/// Says whether the render targets that start in a range keep the guest's resolution, whatever `resolution_scale` is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_set_scale_exempt(
    gpu: *const DoorbellGpu,
    address: u64,
    bytes: u64,
    is_exempt: bool,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| span(address, bytes).map(|span| gpu.set_scale_exempt(span, is_exempt)))
}

/// Handles a page fault of the guest's code, from a signal handler with 64 KiB of stack. True means that Doorbell had
/// trapped the access, which can now be made again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_handle_fault(
    gpu: *const DoorbellGpu,
    address: *const c_void,
    is_write: bool,
) -> bool {
    let mut handled = false;
    on(given!(gpu), |gpu| {
        handled = gpu.handle_fault(address.cast(), if is_write { Access::Write } else { Access::Read });
        Ok(())
    });
    handled
}

/// Installs a handler for SIGSEGV and SIGBUS, or a vectored one on Windows, that serves this GPU and passes other
/// faults on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_install_fault_handler(gpu: *const DoorbellGpu) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        gpu.install_fault_handler();
        Ok(())
    })
}
