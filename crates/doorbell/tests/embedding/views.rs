//! Trapped memory as a Windows frontend lays it out: several views of one section, side by side.

use crate::kit::*;
use std::ffi::c_void;
use std::ptr::{NonNull, null};
use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::System::Memory::{
    CreateFileMappingW, FILE_MAP_ALL_ACCESS, MEM_RELEASE, MEM_RESERVE, MapViewOfFileEx, PAGE_NOACCESS, PAGE_READWRITE,
    VirtualAlloc, VirtualFree,
};

const VIEW: usize = 64 << 10;

/// Two views side by side, and one of both. They stay mapped.
fn views() -> (NonNull<u8>, NonNull<[u8]>) {
    // SAFETY: these calls make new mappings, and change no other.
    unsafe {
        let section = CreateFileMappingW(INVALID_HANDLE_VALUE, null(), PAGE_READWRITE, 0, 2 * VIEW as u32, null());
        let map = |offset: usize, bytes, at: *const c_void| {
            NonNull::new(MapViewOfFileEx(section, FILE_MAP_ALL_ACCESS, 0, offset as u32, bytes, at).Value.cast::<u8>())
        };
        let backing = NonNull::slice_from_raw_parts(map(0, 2 * VIEW, null()).unwrap(), 2 * VIEW);
        // Another thread may take the addresses between their release and their use.
        loop {
            let free = VirtualAlloc(null(), 2 * VIEW, MEM_RESERVE, PAGE_NOACCESS);
            VirtualFree(free, 0, MEM_RELEASE);
            if let (Some(first), Some(_)) = (map(0, VIEW, free), map(VIEW, VIEW, free.byte_add(VIEW))) {
                return (first, backing);
            }
        }
    }
}

#[test]
fn a_buffer_that_lies_across_two_views_is_trapped_in_both() {
    let ((view, backing), gpu) = (views(), gpu(doorbell::BackendChoice::Adapter(None)));
    gpu.install_fault_handler();
    // SAFETY: both show one section, and are never unmapped.
    unsafe { gpu.map_trapped(DATA, view, backing) }.unwrap();
    let start = VIEW - 128;
    // SAFETY: the first and the last dword of the buffer lie in the views.
    let ends = [start, start + 252].map(|offset| unsafe { view.add(offset).cast::<u32>() });
    for round in 1..=3 {
        // SAFETY: as above.
        ends.iter().for_each(|end| unsafe { end.write_volatile(10 * round) });
        run(&gpu, increment(&mut stream(), DATA + start as u64, 64));
        // SAFETY: as above.
        assert_eq!(ends.map(|end| unsafe { end.read_volatile() }), [10 * round + 1; 2]);
    }
}
