//! The kernel's interrupt handler: it ends jobs, blames contexts and resets a GPU that hangs.

use crate::device::Device;
use crate::state::State;
use doorbell::{Event, Fault, SubmissionId, Wait};
use std::os::unix::fs::FileExt;
use std::sync::Weak;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

/// The kernel resets a queue that makes no progress. Here, a wait is abandoned once two looks so far apart have met it.
const LOCKUP_TIMEOUT: Duration = Duration::from_secs(5);

/// Handles a device's events, until the device is dropped.
pub(crate) fn handle(device: &Weak<Device>, events: &Receiver<Event>) {
    let (mut waited, mut looked) = (Vec::new(), Instant::now());
    loop {
        let event = events.recv_timeout(LOCKUP_TIMEOUT.saturating_sub(looked.elapsed()));
        let Some(device) = device.upgrade() else { return };
        let state = &mut *device.state.lock();
        match event {
            Ok(Event::Finished(submission)) => end_job(&device, state, submission),
            Ok(Event::Fault(fault)) => blame(&device, state, &fault),
            Ok(_) | Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        if looked.elapsed() >= LOCKUP_TIMEOUT {
            let waiting = device.gpu.waiting();
            let stuck =
                waiting.iter().filter(|wait| !matches!(wait.wait, Wait::Submission(_)) && waited.contains(*wait));
            stuck.for_each(|wait| device.gpu.abandon(wait.submission));
            waited = waiting;
            looked = Instant::now();
        }
    }
}

/// The job's context is lost. Its other jobs must not wait for what the rest of this one would have written.
fn blame(device: &Device, state: &mut State, fault: &Fault) {
    let lost = state.jobs.0.get(&fault.submission).map(|job| job.context);
    let context = lost.and_then(|context| state.contexts.get_mut(&context));
    let was_lost = context.is_some_and(|context| std::mem::replace(&mut context.guilty, true));
    if !was_lost {
        (device.session.report)(&fault.to_string());
        let jobs = state.jobs.0.iter().filter(|(_, job)| Some(job.context) == lost);
        jobs.for_each(|(&submission, _)| device.gpu.abandon(submission));
    }
}

fn end_job(device: &Device, state: &mut State, submission: SubmissionId) {
    let Some(job) = state.jobs.0.remove(&submission) else { return };
    if let Some(offset) = job.user_fence.and_then(|(handle, offset)| state.buffers.file_offset(handle, offset, 8).ok())
        && let Err(cause) = device.file.write_all_at(&job.sequence.to_ne_bytes(), offset)
    {
        (device.session.report)(&format!("cannot store a user fence: {cause}"));
    }
    state.signal_sync_files();
    device.unmap_idle(state);
    device.progress.notify_all();
}
