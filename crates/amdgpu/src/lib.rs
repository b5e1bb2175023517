//! A virtual AMD GPU for Linux programs. [`run`] starts a program whose Mesa drivers, radeonsi and RADV, find
//! Doorbell where the `amdgpu` kernel driver would be. It needs no root and no device node.
//!
//! The program runs in a process of its own, with a small preloaded shim that forwards the device's ioctls here.
//! So the guest's Vulkan driver and the host's never meet.
#![cfg(target_os = "linux")]

mod buffers;
mod caller;
mod chip;
mod device;
mod environment;
mod fence;
mod info;
#[path = "../shim/protocol.rs"]
mod protocol;
mod submit;
mod syncobj;
mod uapi;

pub use chip::Chip;

use caller::{Answer, Caller, path_of};
use device::Device;
use parking_lot::Mutex;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::Errno;
use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::{Arc, Weak};

const SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libdoorbell_shim.so"));

/// What [`run`] gives its program.
#[derive(Clone)]
pub struct Options {
    /// The part that the driver sees.
    pub chip: Chip,
    /// The backend and the like. Its guest and its response to faults are ignored.
    pub config: doorbell::Config,
    /// Where to write a capture of the first process that submits work.
    pub capture: Option<PathBuf>,
}

/// Why the program could not be run to its end on the device.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The program did not start.
    #[error("cannot run {0}: {1}")]
    Start(String, std::io::Error),
    /// The system refused a file, socket or thread.
    #[error("cannot set up the virtual device: {0}")]
    System(#[from] std::io::Error),
    /// Doorbell has no backend, or could not write the capture.
    #[error(transparent)]
    Gpu(#[from] doorbell::Error),
    /// A capture was asked for, and there is nothing to put in it.
    #[error("the program submitted no work, so no capture was written")]
    NoWork,
}

/// What the devices of one run share.
struct Session {
    options: Options,
    name: String,
    report: Box<dyn Fn(&str) + Send + Sync>,
    /// The capture's path, until a device takes it.
    capture: Mutex<Option<PathBuf>>,
    /// By the inodes of their files.
    devices: Mutex<HashMap<u64, Weak<Device>>>,
    first_error: Mutex<Option<Error>>,
}

impl Session {
    fn note<T>(&self, result: Result<T, impl Into<Error>>) -> Option<T> {
        result.map_err(|error| _ = self.first_error.lock().get_or_insert(error.into())).ok()
    }

    /// Finds or makes the device that a new connection is for.
    fn greet(self: &Arc<Self>, caller: &Caller, path: u64, inode: u64) -> Answer<Arc<Device>> {
        if inode != 0 {
            return self.devices.lock().get(&inode).and_then(Weak::upgrade).ok_or(Errno::NODEV);
        }
        let device = self.note(Device::open(self)).ok_or(Errno::NODEV)?;
        self.devices.lock().insert(rustix::fs::fstat(&device.file)?.st_ino, Arc::downgrade(&device));
        let mut name = path_of(&device.file).into_bytes();
        name.resize(protocol::PATH_BYTES, 0);
        caller.write(path, &name).map(|()| device)
    }

    /// Answers one connection's calls until it closes. A process's first connection lasts as long as the process.
    fn serve(self: &Arc<Self>, caller: &Caller) {
        let Ok([protocol::HELLO, path, inode]) = protocol::receive(&caller.0) else { return };
        let device = self.greet(caller, path, inode);
        let (Ok(()), Ok(device)) = (caller.finish(device.as_ref().map(drop).map_err(|errno| *errno)), device) else {
            return;
        };
        while let Ok([request, argument, fd]) = protocol::receive(&caller.0)
            && caller.finish(device.ioctl(caller, request as u32, argument, fd as i32)).is_ok()
        {}
        if inode == 0 {
            device.close();
        }
    }
}

/// Runs `command` to its end on the virtual device. Each of its processes gets a GPU of its own.
///
/// `report` is given the diagnosis of each guest fault, which the program sees as a lost context.
pub fn run(
    command: &mut Command,
    options: Options,
    report: impl Fn(&str) + Send + Sync + 'static,
) -> Result<ExitStatus, Error> {
    let mut shim = File::from(memfd_create("doorbell-shim", MemfdFlags::CLOEXEC).map_err(std::io::Error::from)?);
    shim.write_all(SHIM)?;
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("doorbell").permissions(private).tempdir()?;
    // A socket's path is limited to 108 bytes, so it is named through a descriptor of its folder.
    let anchor = File::open(folder.path())?;
    let socket = PathBuf::from(path_of(&anchor)).join("device");
    let listener = UnixListener::bind(&socket)?;
    environment::prepare(command, options.chip, &path_of(&shim), &socket);

    let name = command.get_program().to_string_lossy().into_owned();
    let (capture, (devices, first_error)) = (Mutex::new(options.capture.clone()), Default::default());
    let session =
        Arc::new(Session { options, name: name.clone(), report: Box::new(report), capture, devices, first_error });
    let stop = listener.try_clone()?;
    let acceptor = std::thread::Builder::new().name("accept".into()).spawn({
        let session = session.clone();
        move || {
            for socket in listener.incoming().map_while(Result::ok) {
                let served = session.clone();
                session.note(
                    std::thread::Builder::new().name("ioctl".into()).spawn(move || served.serve(&Caller(socket))),
                );
            }
        }
    })?;
    let status = command.status().map_err(|cause| Error::Start(name, cause));

    rustix::net::shutdown(&stop, rustix::net::Shutdown::Both).map_err(std::io::Error::from)?;
    acceptor.join().expect("accepting connections does not panic");
    let devices: Vec<_> = session.devices.lock().values().filter_map(Weak::upgrade).collect();
    devices.iter().for_each(|device| device.close());
    let unused = session.capture.lock().take().map(|_| Error::NoWork);
    let status = status?;
    session.first_error.lock().take().or(unused).map_or(Ok(status), Err)
}
