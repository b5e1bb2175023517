//! What the shim and the device say to each other over a socket. A message is three native-endian u64.
//!
//! The device is the kernel, in another process. The shim sends a call, `[request, argument, file]`, and then
//! obeys orders, `[order, a, b]`, until the order is `DONE`.

use std::io::{Read, Result, Write};

/// The environment variable that names the socket.
pub const SOCKET: &str = "DOORBELL_DEVICE";

/// Not an ioctl: the first call on each connection. `file` is the inode of the process's device file, or 0 to
/// make a device, whose path is then written at `argument`.
pub const HELLO: u64 = 0;
/// The room for that path, with its NUL.
pub const PATH_BYTES: usize = 64;

/// The call is over, and `a` is its errno.
pub const DONE: u64 = 0;
/// Send the `b` bytes at `a`.
pub const READ: u64 = 1;
/// Store the next `b` bytes at `a`.
pub const WRITE: u64 = 2;
/// Open the path in the next `b` bytes, and answer with the descriptor or -1.
pub const OPEN: u64 = 3;
/// Answer with the inode of descriptor `a`, or 0.
pub const IDENTIFY: u64 = 4;

/// The PCI device id, for the shim to report.
pub const DEVICE_ID: &str = "DOORBELL_DEVICE_ID";

/// Set if the device is to hear of each picture that the program presents.
pub const TELL_PRESENTS: &str = "DOORBELL_TELL_PRESENTS";
/// The ioctl that tells it. It copies in a u64 offset in the device file, then the u32 width, height and pitch in bytes.
pub const PRESENT: u32 = 0x4018_4400;

/// Mesa's variable that names its OpenGL driver. The shim changes it when the program connects to a display.
pub const GL_DRIVER: &str = "MESA_LOADER_DRIVER_OVERRIDE";

/// Sends a message and the bytes that go with it.
pub fn send(mut socket: impl Write, message: [u64; 3], bytes: &[u8]) -> Result<()> {
    socket.write_all(&[message.map(u64::to_ne_bytes).as_flattened(), bytes].concat())
}

/// Receives a message.
pub fn receive(mut socket: impl Read) -> Result<[u64; 3]> {
    let mut message = [[0; 8]; 3];
    socket.read_exact(message.as_flattened_mut())?;
    Ok(message.map(u64::from_ne_bytes))
}
