//! One guest process's view of the kernel driver: its state, its ioctls and its interrupt handler.

use crate::buffers::Buffers;
use crate::caller::{Answer, Argument, Caller, errno};
use crate::fence::Jobs;
use crate::submit::Context;
use crate::syncobj::{Syncobj, Syncobjs};
use crate::uapi::SyncobjArray;
use crate::{Chip, Error, Session, info};
use doorbell::{Event, Fault, Gpu, OnFault, SubmissionId, Wait};
use parking_lot::{Condvar, Mutex};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::Errno;
use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

/// The kernel resets a GPU that makes no progress. Here, a wait is abandoned once it has outlasted two such silences.
const LOCKUP_TIMEOUT: Duration = Duration::from_secs(5);

/// The device file is sparse, and long enough never to run out of offsets.
const FILE_BYTES: u64 = 1 << 60;

/// What a descriptor that the guest was given stands for.
#[derive(Clone)]
pub(crate) enum Token {
    Buffer(u32),
    Syncobj(Syncobj),
}

#[derive(Default)]
pub(crate) struct State {
    pub buffers: Buffers,
    pub contexts: HashMap<u32, Context>,
    pub lists: HashMap<u32, Vec<u32>>,
    pub syncobjs: Syncobjs,
    pub jobs: Jobs,
    /// The guest has gone, so no wait need go on.
    pub closed: bool,
    /// By inode.
    tokens: HashMap<u64, Token>,
    last_handle: u32,
}

impl State {
    pub fn new_handle(&mut self) -> u32 {
        self.last_handle += 1;
        self.last_handle
    }

    /// Gives the guest a descriptor for `token`. Importers learn a buffer's `size` by seeking to its end.
    pub fn export_token(&mut self, caller: &Caller, token: Token, size: u64) -> Answer<i32> {
        let file = File::from(memfd_create("doorbell-token", MemfdFlags::CLOEXEC)?);
        file.set_len(size).map_err(errno)?;
        self.tokens.insert(rustix::fs::fstat(&file)?.st_ino, token);
        caller.open(&file)
    }

    pub fn import_token(&self, caller: &Caller, fd: i32) -> Answer<Token> {
        self.tokens.get(&caller.identify(fd)?).cloned().ok_or(Errno::INVAL)
    }
}

pub(crate) struct Device {
    /// It is dropped first, since it uses the views that `state` holds.
    pub gpu: Gpu,
    pub chip: Chip,
    /// What the guest opens as its device node. Each buffer is a range of it.
    pub file: File,
    pub state: Mutex<State>,
    /// Notified whenever a job ends or a sync object changes.
    pub progress: Condvar,
    session: Arc<Session>,
}

impl Device {
    pub fn open(session: &Arc<Session>) -> Result<Arc<Self>, Error> {
        let file = File::from(memfd_create("doorbell-device", MemfdFlags::CLOEXEC).map_err(std::io::Error::from)?);
        file.set_len(FILE_BYTES)?;
        let (chip, (sender, events)) = (session.options.chip, mpsc::channel());
        let mut config = session.options.config.clone();
        (config.guest, config.settings.on_fault) = (chip.guest(), OnFault::Stop);
        let gpu = Gpu::with_events(config, move |_, event| drop(sender.send(event)))?;
        let device = Arc::new(Self {
            gpu,
            chip,
            file,
            state: Mutex::default(),
            progress: Condvar::new(),
            session: session.clone(),
        });
        let weak = Arc::downgrade(&device);
        std::thread::Builder::new()
            .name("interrupts".into())
            .spawn(move || Self::handle_interrupts(&events, || weak.upgrade()))?;
        Ok(device)
    }

    fn handle_interrupts(events: &Receiver<Event>, device: impl Fn() -> Option<Arc<Self>>) {
        let mut waited = Vec::new();
        loop {
            let (event, Some(device)) = (events.recv_timeout(LOCKUP_TIMEOUT), device()) else { return };
            let state = &mut *device.state.lock();
            match event {
                Ok(Event::Finished(submission)) => device.end_job(state, submission),
                Ok(Event::Fault(fault)) => device.blame(state, &fault),
                Ok(_) => {}
                Err(RecvTimeoutError::Timeout) => {
                    let waiting = device.gpu.waiting();
                    let stuck = waiting
                        .iter()
                        .filter(|wait| !matches!(wait.wait, Wait::Submission(_)) && waited.contains(*wait));
                    stuck.for_each(|wait| device.gpu.abandon(wait.submission));
                    waited = waiting;
                }
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// The job's context is lost.
    fn blame(&self, state: &mut State, fault: &Fault) {
        (self.session.report)(&fault.to_string());
        if let Some(context) = state.jobs.0.get(&fault.submission).and_then(|job| state.contexts.get_mut(&job.context))
        {
            context.guilty = true;
        }
    }

    fn end_job(&self, state: &mut State, submission: SubmissionId) {
        let Some(job) = state.jobs.0.remove(&submission) else { return };
        if let Some(offset) =
            job.user_fence.and_then(|(handle, offset)| state.buffers.file_offset(handle, offset, 8).ok())
            && let Err(cause) = self.file.write_all_at(&job.sequence.to_ne_bytes(), offset)
        {
            (self.session.report)(&format!("cannot store a user fence: {cause}"));
        }
        state.signal_sync_files();
        self.unmap_idle(state);
        self.progress.notify_all();
    }

    /// The first device to be given work is the one that is captured. Results are checked before work overwrites them.
    pub fn capture(&self) {
        self.gpu.capture_results();
        if let Some(path) = self.session.capture.lock().take() {
            let started = self.gpu.start_capture(path, &self.session.name);
            self.session.note(started);
        }
    }

    /// Ends every wait, and the capture if there is one.
    pub fn close(&self) {
        self.state.lock().closed = true;
        self.progress.notify_all();
        self.session.note(self.gpu.finish_capture());
    }

    /// Runs one ioctl on the guest's descriptor `fd`. Its argument is copied in and out as the request's code says.
    pub fn ioctl(&self, caller: &Caller, request: u32, address: u64, fd: i32) -> Answer {
        const COPIED_IN: u32 = 1 << 30;
        const COPIED_OUT: u32 = 1 << 31;
        let size = request >> 16 & 0x3fff;
        let mut argument =
            Argument(if request & COPIED_IN != 0 { caller.read_slice(address, size)? } else { vec![0; size as usize] });
        let answer = self.run(caller, (request as u16).to_be_bytes(), &mut argument, fd);
        tracing::trace!(request = format_args!("{request:#x}"), ?answer, "ioctl");
        answer?;
        if request & COPIED_OUT != 0 { caller.write(address, &argument.0) } else { Ok(()) }
    }

    fn run(&self, caller: &Caller, [kind, number]: [u8; 2], argument: &mut Argument, fd: i32) -> Answer {
        match (kind, number) {
            (b'd', 0x00) => info::version(caller, argument),
            (b'd', 0x09) => self.close_buffer(argument.get()),
            (b'd', 0x0c) => info::capability(argument),
            (b'd', 0x2d) => self.export_buffer(caller, argument),
            (b'd', 0x2e) => self.import_buffer(caller, argument),
            (b'd', 0x40) => self.create_buffer(argument),
            (b'd', 0x41) => self.map_for_cpu(argument),
            (b'd', 0x42) => self.context(argument),
            (b'd', 0x43) => self.change_list(caller, argument),
            (b'd', 0x44) => self.submit(caller, argument),
            (b'd', 0x45) => self.info(caller, argument.get()),
            (b'd', 0x46) => self.buffer_metadata(argument),
            (b'd', 0x47) => self.wait_for_buffer(argument),
            (b'd', 0x48) => self.change_address(argument.get()),
            (b'd', 0x49) => self.wait_for_submission(argument),
            (b'd', 0x50) => self.buffer_operation(caller, argument.get()),
            (b'd', 0x52) => self.wait_for_fences(caller, argument),
            (b'd', 0x54) => self.fence_to_handle(caller, argument),
            (b'd', 0xbf) => self.create_syncobj(argument),
            (b'd', 0xc0) => self.destroy_syncobj(argument.get()),
            (b'd', 0xc1) => self.export_syncobj(caller, argument),
            (b'd', 0xc2) => self.import_syncobj(caller, argument),
            (b'd', 0xc3) => self.wait_binary(caller, argument),
            (b'd', 0xc4) => self.reset_syncobjs(caller, argument.get()),
            (b'd', 0xc5) => self.signal_syncobjs(caller, argument.get::<SyncobjArray>().into()),
            (b'd', 0xca) => self.wait_timeline(caller, argument),
            (b'd', 0xcb) => self.query_syncobjs(caller, argument.get()),
            (b'd', 0xcc) => self.transfer_syncobj(argument.get()),
            (b'd', 0xcd) => self.signal_syncobjs(caller, argument.get()),
            (b'>', 0x03) => self.merge_sync_files(caller, fd, argument),
            (b'd', _) => Err(Errno::INVAL),
            _ => Err(Errno::NOTTY),
        }
    }
}
