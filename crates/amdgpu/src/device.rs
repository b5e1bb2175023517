//! One guest process's view of the kernel driver. Other modules add its ioctls.

use crate::chip::Chip;
use crate::fence::{Deadline, Fence};
use crate::session::{Error, Session};
use crate::state::State;
use doorbell::{Event, Gpu, OnFault};
use parking_lot::{Condvar, Mutex, MutexGuard};
use rustix::fs::{MemfdFlags, memfd_create};
use std::fs::File;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::Instant;

/// The device file is sparse, and long enough never to run out of offsets.
const FILE_BYTES: u64 = 1 << 60;

pub(crate) struct Device {
    /// It is dropped first, since it uses the views that `state` holds.
    pub gpu: Gpu,
    pub chip: Chip,
    /// What the guest opens as its device node. Each buffer is a range of it.
    pub file: File,
    pub state: Mutex<State>,
    /// Notified whenever a job ends or a sync object changes.
    pub progress: Condvar,
    pub session: Arc<Session>,
    /// How many frames it has presented, if it is the device that is captured.
    pub captured_frames: Mutex<Option<u64>>,
}

impl Device {
    pub fn open(session: &Arc<Session>) -> Result<(Arc<Self>, Receiver<Event>), Error> {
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
            captured_frames: Mutex::new(None),
        });
        Ok((device, events))
    }

    /// Waits until `ready` gives something, the deadline passes or the guest has gone.
    pub(crate) fn wait<T>(
        &self,
        state: &mut MutexGuard<State>,
        deadline: Deadline,
        mut ready: impl FnMut(&State) -> Option<T>,
    ) -> Option<T> {
        loop {
            let result = ready(state);
            if result.is_some() || state.closed || deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                return result;
            }
            match deadline {
                Some(deadline) => drop(self.progress.wait_until(state, deadline)),
                None => self.progress.wait(state),
            }
        }
    }

    /// Whether `fence` signalled in time.
    pub(crate) fn wait_for(&self, state: &mut MutexGuard<State>, fence: &Fence, deadline: Deadline) -> bool {
        self.wait(state, deadline, |state| state.jobs.signalled(fence).then_some(())).is_some()
    }
}
