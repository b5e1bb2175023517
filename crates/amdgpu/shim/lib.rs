//! Preloaded into the guest program. It lists one AMD device to libdrm's callers, and forwards that device's
//! ioctls to the `doorbell` process. libdrm, libdrm_amdgpu and Mesa run unchanged above it.
#![cfg(target_os = "linux")]

mod protocol;

use std::ffi::{CStr, OsString, c_char, c_int, c_ulong, c_void};
use std::fs::File;
use std::io::{self, Read, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, IntoRawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{ptr, slice};

const ENODEV: c_int = 19;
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

struct Device {
    path: [u8; protocol::PATH_BYTES],
    /// The file system and inode of the device file.
    identity: (u64, u64),
}

/// Idle connections, each with the process that made it: a forked child must make its own.
static IDLE: Mutex<Vec<(u32, UnixStream)>> = Mutex::new(Vec::new());
static DEVICE: OnceLock<Option<Device>> = OnceLock::new();

fn metadata(fd: c_int) -> Option<std::fs::Metadata> {
    // SAFETY: the descriptor is only asked about, and never closed here.
    (fd >= 0).then(|| ManuallyDrop::new(unsafe { File::from_raw_fd(fd) }).metadata().ok())?
}

fn is_ours(fd: c_int) -> bool {
    DEVICE
        .get()
        .and_then(Option::as_ref)
        .is_some_and(|device| metadata(fd).is_some_and(|file| (file.dev(), file.ino()) == device.identity))
}

/// Makes a call and obeys the device until it is done.
///
/// # Safety
///
/// `argument`, and whatever it points to, must be what the request's documentation says.
unsafe fn call(mut socket: &UnixStream, request: u64, argument: *mut c_void, file: u64) -> io::Result<c_int> {
    protocol::send(socket, [request, argument as u64, file], &[])?;
    loop {
        let [order, a, b] = protocol::receive(socket)?;
        match order {
            // SAFETY: the device names only memory that the caller gave the request.
            protocol::READ => socket.write_all(unsafe { slice::from_raw_parts(a as *const u8, b as usize) })?,
            // SAFETY: as above.
            protocol::WRITE => socket.read_exact(unsafe { slice::from_raw_parts_mut(a as *mut u8, b as usize) })?,
            protocol::OPEN => {
                let mut path = vec![0; b as usize];
                socket.read_exact(&mut path)?;
                let fd = File::open(OsString::from_vec(path)).map_or(-1, File::into_raw_fd);
                protocol::send(socket, [fd as u64, 0, 0], &[])?;
            }
            protocol::IDENTIFY => {
                protocol::send(socket, [metadata(a as c_int).map_or(0, |file| file.ino()), 0, 0], &[])?
            }
            protocol::DONE => return Ok(a as c_int),
            _ => return Err(io::ErrorKind::InvalidData.into()),
        }
    }
}

/// Connects to the device with this inode, or to a new one, whose path is put in `path`.
fn connect(inode: u64, path: &mut [u8; protocol::PATH_BYTES]) -> io::Result<UnixStream> {
    let socket = UnixStream::connect(std::env::var_os(protocol::SOCKET).unwrap_or_default())?;
    // SAFETY: HELLO writes no more than a path.
    match unsafe { call(&socket, protocol::HELLO, path.as_mut_ptr().cast(), inode) }? {
        0 => Ok(socket),
        errno => Err(io::Error::from_raw_os_error(errno)),
    }
}

fn put_idle(socket: UnixStream) {
    IDLE.lock().unwrap_or_else(PoisonError::into_inner).push((std::process::id(), socket));
}

fn take_idle() -> Option<UnixStream> {
    let mut idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
    idle.pop_if(|(owner, _)| *owner == std::process::id()).map(|(_, socket)| socket)
}

fn device() -> Option<&'static Device> {
    let open = || {
        let mut path = [0; protocol::PATH_BYTES];
        put_idle(connect(0, &mut path).ok()?);
        let file = std::fs::metadata(CStr::from_bytes_until_nul(&path).ok()?.to_str().ok()?).ok()?;
        Some(Device { path, identity: (file.dev(), file.ino()) })
    };
    DEVICE.get_or_init(open).as_ref()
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
    let socket = take_idle().map_or_else(|| connect(device.identity.1, &mut [0; protocol::PATH_BYTES]), Ok);
    let result = socket.and_then(|socket| {
        // SAFETY: the caller vouches for `argument`.
        unsafe { call(&socket, u64::from(request as u32), argument, fd as u64) }.inspect(|_| put_idle(socket))
    });
    match result.unwrap_or(ENODEV) {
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
