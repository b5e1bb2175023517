//! Starting the program, and answering its connections.

use crate::caller::{Caller, path_of};
use crate::device::Device;
use crate::refusal::{Answer, Refusal};
use crate::session::{Error, Options, Session};
use crate::{environment, interrupts, protocol};
use parking_lot::Mutex;
use rustix::fs::{MemfdFlags, memfd_create};
use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;

const SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libdoorbell_shim.so"));

struct Server {
    session: Arc<Session>,
    /// By the inodes of their files.
    devices: Mutex<HashMap<u64, Weak<Device>>>,
    callers: Mutex<Vec<Weak<Caller>>>,
    /// Any of these may be the one that drops a device, which must not happen while the process exits.
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl Server {
    fn spawn(&self, name: &str, work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
        let thread = std::thread::Builder::new().name(name.into()).spawn(work)?;
        let mut threads = self.threads.lock();
        threads.retain(|thread| !thread.is_finished());
        threads.push(thread);
        Ok(())
    }

    fn accept(self: &Arc<Self>, socket: UnixStream) {
        let (server, caller) = (self.clone(), Arc::new(Caller(socket)));
        let mut callers = self.callers.lock();
        callers.retain(|caller| caller.strong_count() > 0);
        callers.push(Arc::downgrade(&caller));
        self.session.note(self.spawn("ioctl", move || server.serve(&caller)));
    }

    /// Ends every connection, also those of processes that outlive the command, and returns once no device is left.
    fn stop(&self) {
        for caller in self.callers.lock().iter().filter_map(Weak::upgrade) {
            // It fails only if the other end has gone already.
            let _ = caller.0.shutdown(Shutdown::Both);
        }
        let devices: Vec<_> = self.devices.lock().values().filter_map(Weak::upgrade).collect();
        devices.into_iter().for_each(|device| device.close());
        loop {
            let Some(thread) = self.threads.lock().pop() else { return };
            thread.join().expect("serving a device does not panic");
        }
    }

    fn open_device(&self) -> Result<Arc<Device>, Error> {
        let (device, events) = Device::open(&self.session)?;
        let watched = Arc::downgrade(&device);
        self.spawn("interrupts", move || interrupts::handle(&watched, &events))?;
        Ok(device)
    }

    /// Finds or makes the device that a new connection is for.
    fn greet(&self, caller: &Caller, path: u64, inode: u64) -> Answer<Arc<Device>> {
        if inode != 0 {
            return self.devices.lock().get(&inode).and_then(Weak::upgrade).ok_or(Refusal::NODEV);
        }
        let device = self.session.note(self.open_device()).ok_or(Refusal::NODEV)?;
        self.devices.lock().insert(rustix::fs::fstat(&device.file)?.st_ino, Arc::downgrade(&device));
        let mut name = path_of(&device.file).into_bytes();
        name.resize(protocol::PATH_BYTES, 0);
        caller.write(path, &name).map(|()| device)
    }

    /// Answers one connection's calls until it closes. A process's first connection lasts as long as the process.
    fn serve(&self, caller: &Caller) {
        let Ok([protocol::HELLO, path, inode]) = protocol::receive(&caller.0) else { return };
        let device = self.greet(caller, path, inode);
        let answered = caller.finish(device.clone().map(drop));
        let Ok(device) = device else { return };
        while answered.is_ok()
            && let Ok([request, argument, fd]) = protocol::receive(&caller.0)
            && caller.finish(device.ioctl(caller, request as u32, argument, fd as i32)).is_ok()
        {}
        if inode == 0 {
            device.close();
        }
    }
}

/// Runs `command` to its end on the virtual device. Each of its processes gets a GPU of its own.
///
/// `report` is given the diagnosis of each guest fault, which the program sees as a lost context, and the reason for
/// each kind of call that the device refuses.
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
    environment::prepare(command, &options, &path_of(&shim), &socket);

    let name = command.get_program().to_string_lossy().into_owned();
    let session = Arc::new(Session::new(options, name.clone(), Box::new(report)));
    let server = Arc::new(Server {
        session: session.clone(),
        devices: Mutex::default(),
        callers: Mutex::default(),
        threads: Mutex::default(),
    });
    let stop = listener.try_clone()?;
    let acceptor = std::thread::Builder::new().name("accept".into()).spawn({
        let server = server.clone();
        move || listener.incoming().map_while(Result::ok).for_each(|socket| server.accept(socket))
    })?;
    let status = command.status().map_err(|cause| Error::Start(name, cause));

    rustix::net::shutdown(&stop, rustix::net::Shutdown::Both).map_err(std::io::Error::from)?;
    acceptor.join().expect("accepting connections does not panic");
    server.stop();
    let is_unused = session.options.capture.is_some() && !session.is_capture_taken.load(Ordering::Relaxed);
    let status = status?;
    session.first_error.lock().take().or(is_unused.then_some(Error::NoWork)).map_or(Ok(status), Err)
}
