//! The connections to the device, and the calls on them.

use crate::protocol;
use std::ffi::{CStr, OsString, c_int, c_void};
use std::fs::File;
use std::io::{self, Read, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, IntoRawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::slice;
use std::sync::{Mutex, OnceLock, PoisonError};

pub const ENODEV: c_int = 19;

pub struct Device {
    pub path: [u8; protocol::PATH_BYTES],
    /// The file system and inode of the device file.
    pub identity: (u64, u64),
}

/// Idle connections, each with the process that made it: a forked child must make its own.
static IDLE: Mutex<Vec<(u32, UnixStream)>> = Mutex::new(Vec::new());
pub static DEVICE: OnceLock<Option<Device>> = OnceLock::new();

pub fn metadata(fd: c_int) -> Option<std::fs::Metadata> {
    // SAFETY: the descriptor is only asked about, and never closed here.
    (fd >= 0).then(|| ManuallyDrop::new(unsafe { File::from_raw_fd(fd) }).metadata().ok())?
}

pub fn is_ours(fd: c_int) -> bool {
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

pub fn device() -> Option<&'static Device> {
    let open = || {
        let mut path = [0; protocol::PATH_BYTES];
        put_idle(connect(0, &mut path).ok()?);
        let file = std::fs::metadata(CStr::from_bytes_until_nul(&path).ok()?.to_str().ok()?).ok()?;
        Some(Device { path, identity: (file.dev(), file.ino()) })
    };
    DEVICE.get_or_init(open).as_ref()
}

impl Device {
    /// Makes a call, and gives its errno.
    ///
    /// # Safety
    ///
    /// As for [`call`].
    pub unsafe fn ioctl(&self, fd: c_int, request: u32, argument: *mut c_void) -> c_int {
        let socket = take_idle().map_or_else(|| connect(self.identity.1, &mut [0; protocol::PATH_BYTES]), Ok);
        // SAFETY: the caller vouches for `argument`.
        let call = |socket| unsafe { call(&socket, request.into(), argument, fd as u64) }.inspect(|_| put_idle(socket));
        socket.and_then(call).unwrap_or(ENODEV)
    }
}
