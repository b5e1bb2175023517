//! Preloaded into the guest program. It lists one AMD device to libdrm's callers, and forwards that device's
//! ioctls to the `doorbell` process. libdrm, libdrm_amdgpu and Mesa run unchanged above it.
#![cfg(target_os = "linux")]

mod connection;
mod protocol;
mod window;

use connection::{DEVICE, ENODEV, device, is_ours, metadata};
use std::ffi::{c_char, c_int, c_ulong, c_void};
use std::os::unix::fs::FileTypeExt;
use std::ptr;
use std::sync::OnceLock;

const DRM_NODE_PRIMARY: c_int = 0;
const DRM_NODE_RENDER: c_int = 2;
const DRM_IOCTL_TYPE: u8 = b'd';
const SYNC_IOCTL_TYPE: u8 = b'>';

unsafe extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn strdup(text: *const c_char) -> *mut c_char;
    fn __errno_location() -> *mut c_int;
}

/// libdrm's `drmDevice`, followed by what it points to.
#[repr(C)]
pub struct DrmDevice {
    nodes: *const [*const u8; 3],
    available_nodes: c_int,
    bus_type: c_int,
    bus_info: *const [u16; 3],
    device_info: *const [u16; 5],
}

/// The one description of the device. It is never freed, so the functions that free one do nothing.
fn described() -> Option<*const DrmDevice> {
    static ADDRESS: OnceLock<usize> = OnceLock::new();
    let path = device()?.path.as_ptr();
    let describe = || {
        let id = std::env::var(protocol::DEVICE_ID).ok().and_then(|id| id.parse().ok()).unwrap_or(0);
        Box::into_raw(Box::new(DrmDevice {
            nodes: Box::into_raw(Box::new([path; 3])),
            available_nodes: 1 << DRM_NODE_PRIMARY | 1 << DRM_NODE_RENDER,
            bus_type: 0,
            bus_info: &[0; 3],
            device_info: Box::into_raw(Box::new([0x1002, id, 0, 0, 0])),
        })) as usize
    };
    Some(*ADDRESS.get_or_init(describe) as *const DrmDevice)
}

/// Forwards the device's ioctls, and those of its sync files.
///
/// # Safety
///
/// As for the C library's `ioctl`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ioctl(fd: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    let forwarded = DEVICE.get().and_then(Option::as_ref).filter(|_| match (request >> 8) as u8 {
        DRM_IOCTL_TYPE => is_ours(fd),
        SYNC_IOCTL_TYPE => metadata(fd).is_some_and(|file| file.file_type().is_fifo()),
        _ => false,
    });
    let Some(device) = forwarded else {
        const RTLD_NEXT: *mut c_void = ptr::without_provenance_mut(usize::MAX);
        type Ioctl = unsafe extern "C" fn(c_int, c_ulong, ...) -> c_int;
        // SAFETY: the next `ioctl` is the C library's, which has this type.
        return unsafe {
            std::mem::transmute::<*mut c_void, Ioctl>(dlsym(RTLD_NEXT, c"ioctl".as_ptr()))(fd, request, argument)
        };
    };
    // SAFETY: the caller vouches for `argument`.
    match unsafe { device.ioctl(fd, request as u32, argument) } {
        0 => 0,
        errno => {
            // SAFETY: this is the calling thread's errno.
            unsafe { *__errno_location() = errno };
            -1
        }
    }
}

/// Lists the one device.
///
/// # Safety
///
/// `devices` is null, or has room for `capacity` pointers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn drmGetDevices2(_flags: u32, devices: *mut *const DrmDevice, capacity: c_int) -> c_int {
    let Some(device) = described() else { return -ENODEV };
    if !devices.is_null() && capacity > 0 {
        // SAFETY: the caller gave room for at least one.
        unsafe { devices.write(device) };
    }
    1
}

/// Describes the device, if `fd` is open on it.
///
/// # Safety
///
/// `device` has room for a pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn drmGetDevice2(fd: c_int, flags: u32, device: *mut *const DrmDevice) -> c_int {
    // SAFETY: the caller gave the room.
    if is_ours(fd) && unsafe { drmGetDevices2(flags, device, 1) } == 1 { 0 } else { -ENODEV }
}

/// The description is never freed.
#[unsafe(no_mangle)]
pub extern "C" fn drmFreeDevice(_device: *mut c_void) {}

/// The description is never freed.
#[unsafe(no_mangle)]
pub extern "C" fn drmFreeDevices(_devices: *mut c_void, _count: c_int) {}

/// The device is a render node, which needs no authentication.
#[unsafe(no_mangle)]
pub extern "C" fn drmGetNodeTypeFromFd(fd: c_int) -> c_int {
    if is_ours(fd) { DRM_NODE_RENDER } else { -1 }
}

/// The device's path, for the caller to free.
#[unsafe(no_mangle)]
pub extern "C" fn drmGetRenderDeviceNameFromFd(fd: c_int) -> *mut c_char {
    // SAFETY: the path ends in a NUL.
    is_ours(fd).then(device).flatten().map_or(ptr::null_mut(), |device| unsafe { strdup(device.path.as_ptr().cast()) })
}
