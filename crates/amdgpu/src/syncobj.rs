//! The ioctls of DRM sync objects, binary and timeline, and sync files.

use crate::caller::{Argument, Caller};
use crate::device::Device;
use crate::fence::{Fence, deadline};
use crate::refusal::{Answer, Refusal};
use crate::state::{State, Token};
use crate::timeline::Syncobj;
use crate::uapi::{
    SyncMerge, SyncobjArray, SyncobjCreate, SyncobjHandle, SyncobjTransfer, SyncobjWait, TimelineArray, TimelineWait,
};
use parking_lot::MutexGuard;
use std::io::Write;
use std::time::{Duration, Instant};

const CREATE_SIGNALLED: u32 = 1;
const AS_SYNC_FILE: u32 = 1;
const WAIT_ALL: u32 = 1;
const WAIT_FOR_SUBMIT: u32 = 2;
const WAIT_AVAILABLE: u32 = 4;
const QUERY_LAST_SUBMITTED: u32 = 1;

/// How long the kernel lets a submission or a transfer wait for a fence to be submitted.
const SUBMIT_TIMEOUT: Duration = Duration::from_secs(5);

impl State {
    pub(crate) fn syncobj(&self, handle: u32) -> Answer<Syncobj> {
        self.syncobjs.by_handle.get(&handle).cloned().ok_or(Refusal::NOENT)
    }

    pub(crate) fn add_syncobj(&mut self, syncobj: Syncobj) -> u32 {
        let handle = self.new_handle();
        self.syncobjs.by_handle.insert(handle, syncobj);
        handle
    }

    pub(crate) fn signal_syncobj(&self, syncobj: &Syncobj, point: u64, fence: &Fence) {
        syncobj.0.lock().set(point, fence, &self.jobs);
    }

    pub(crate) fn export_sync_file(&mut self, caller: &Caller, fence: Fence) -> Answer<i32> {
        let (reader, writer) = std::io::pipe()?;
        let fd = caller.open(&reader)?;
        self.syncobjs.files.insert(rustix::fs::fstat(&reader)?.st_ino, (fence, writer));
        self.signal_sync_files();
        Ok(fd)
    }

    fn import_sync_file(&self, caller: &Caller, fd: i32) -> Answer<Fence> {
        Ok(self.syncobjs.files.get(&caller.identify(fd)?).map(|(fence, _)| fence.clone()).unwrap_or_default())
    }

    pub(crate) fn signal_sync_files(&mut self) {
        for (_, (_, mut pipe)) in self.syncobjs.files.extract_if(|_, (fence, _)| self.jobs.signalled(fence)) {
            // The guest may have closed its end.
            let _ = pipe.write(&[1]);
        }
    }
}

impl From<SyncobjArray> for TimelineArray {
    fn from(array: SyncobjArray) -> Self {
        Self { handles: array.handles, points: 0, count: array.count, flags: 0 }
    }
}

impl Device {
    /// The fence at `point`. `flags` says whether to wait for it to be submitted.
    pub(crate) fn find_fence(
        &self,
        state: &mut MutexGuard<State>,
        handle: u32,
        point: u64,
        flags: u32,
    ) -> Answer<Fence> {
        let syncobj = state.syncobj(handle)?;
        let (patience, error) = if flags & WAIT_FOR_SUBMIT != 0 {
            (SUBMIT_TIMEOUT, Refusal::TIME)
        } else {
            (Duration::ZERO, Refusal::invalid("the sync object has no fence"))
        };
        self.wait(state, Some(Instant::now() + patience), |_| syncobj.0.lock().fence(point).cloned()).ok_or(error)
    }

    fn syncobj_array(&self, caller: &Caller, array: TimelineArray) -> Answer<Vec<(Syncobj, u64)>> {
        if array.count == 0 {
            return Err(Refusal::INVAL);
        }
        let handles = caller.read_slice::<u32>(array.handles, array.count)?;
        let points =
            if array.points == 0 { vec![0; handles.len()] } else { caller.read_slice(array.points, array.count)? };
        let state = self.state.lock();
        handles.into_iter().zip(points).map(|(handle, point)| Ok((state.syncobj(handle)?, point))).collect()
    }

    pub(crate) fn create_syncobj(&self, argument: &mut Argument) -> Answer {
        let (state, syncobj) = (&mut *self.state.lock(), Syncobj::default());
        if argument.get::<SyncobjCreate>().flags & CREATE_SIGNALLED != 0 {
            state.signal_syncobj(&syncobj, 0, &Fence::default());
        }
        argument.set(state.add_syncobj(syncobj))
    }

    pub(crate) fn destroy_syncobj(&self, handle: u32) -> Answer {
        self.state.lock().syncobjs.by_handle.remove(&handle).map(drop).ok_or(Refusal::INVAL)
    }

    pub(crate) fn export_syncobj(&self, caller: &Caller, argument: &mut Argument) -> Answer {
        let request: SyncobjHandle = argument.get();
        let mut state = self.state.lock();
        let fd = if request.flags & AS_SYNC_FILE != 0 {
            let fence = self.find_fence(&mut state, request.handle, 0, 0)?;
            state.export_sync_file(caller, fence)?
        } else {
            let token = Token::Syncobj(state.syncobj(request.handle)?);
            state.export_token(caller, token, 0)?
        };
        argument.set(SyncobjHandle { fd, ..request })
    }

    pub(crate) fn import_syncobj(&self, caller: &Caller, argument: &mut Argument) -> Answer {
        let request: SyncobjHandle = argument.get();
        let mut state = self.state.lock();
        if request.flags & AS_SYNC_FILE != 0 {
            state.signal_syncobj(&state.syncobj(request.handle)?, 0, &state.import_sync_file(caller, request.fd)?);
            self.progress.notify_all();
            return Ok(());
        }
        let Token::Syncobj(syncobj) = state.import_token(caller, request.fd)? else { return Err(Refusal::INVAL) };
        argument.set(state.add_syncobj(syncobj))
    }

    pub(crate) fn merge_sync_files(&self, caller: &Caller, fd: i32, argument: &mut Argument) -> Answer {
        let request: SyncMerge = argument.get();
        let mut state = self.state.lock();
        let fence =
            state.jobs.merge(&[state.import_sync_file(caller, fd)?, state.import_sync_file(caller, request.other)?]);
        argument.set(SyncMerge { merged: state.export_sync_file(caller, fence)?, ..request })
    }

    pub(crate) fn reset_syncobjs(&self, caller: &Caller, array: SyncobjArray) -> Answer {
        self.syncobj_array(caller, array.into())?.iter().for_each(|(syncobj, _)| syncobj.0.lock().0.clear());
        Ok(())
    }

    pub(crate) fn signal_syncobjs(&self, caller: &Caller, array: TimelineArray) -> Answer {
        let points = self.syncobj_array(caller, array)?;
        let state = self.state.lock();
        points.iter().for_each(|(syncobj, point)| state.signal_syncobj(syncobj, *point, &Fence::default()));
        self.progress.notify_all();
        Ok(())
    }

    pub(crate) fn query_syncobjs(&self, caller: &Caller, array: TimelineArray) -> Answer {
        let syncobjs = self.syncobj_array(caller, TimelineArray { points: 0, ..array })?;
        let state = self.state.lock();
        let counts = |fence: &Fence| array.flags & QUERY_LAST_SUBMITTED != 0 || state.jobs.signalled(fence);
        let value = |syncobj: &Syncobj| {
            syncobj.0.lock().0.iter().rfind(|(_, fence)| counts(fence)).map_or(0, |(point, _)| *point)
        };
        caller.write(
            array.points,
            bytemuck::cast_slice(&syncobjs.iter().map(|(syncobj, _)| value(syncobj)).collect::<Vec<u64>>()),
        )
    }

    pub(crate) fn transfer_syncobj(&self, request: SyncobjTransfer) -> Answer {
        let mut state = self.state.lock();
        let fence = self.find_fence(&mut state, request.source, request.source_point, request.flags)?;
        state.signal_syncobj(&state.syncobj(request.target)?, request.target_point, &fence);
        self.progress.notify_all();
        Ok(())
    }

    pub(crate) fn wait_binary(&self, caller: &Caller, argument: &mut Argument) -> Answer {
        let wait: SyncobjWait = argument.get();
        let array = TimelineArray { handles: wait.handles, points: 0, count: wait.count, flags: wait.flags };
        argument.set(SyncobjWait { first_signalled: self.wait_syncobjs(caller, array, wait.deadline)?, ..wait })
    }

    pub(crate) fn wait_timeline(&self, caller: &Caller, argument: &mut Argument) -> Answer {
        let wait: TimelineWait = argument.get();
        let array = TimelineArray { handles: wait.handles, points: wait.points, count: wait.count, flags: wait.flags };
        argument.set(TimelineWait { first_signalled: self.wait_syncobjs(caller, array, wait.deadline)?, ..wait })
    }

    /// The index of the first that is ready. Each fence is kept once it is found, so a later reset does not matter.
    fn wait_syncobjs(&self, caller: &Caller, array: TimelineArray, nanoseconds: i64) -> Answer<u32> {
        let points = self.syncobj_array(caller, array)?;
        let find = |(syncobj, point): &(Syncobj, u64)| syncobj.0.lock().fence(*point).cloned();
        let mut fences: Vec<_> = points.iter().map(find).collect();
        if array.flags & (WAIT_FOR_SUBMIT | WAIT_AVAILABLE) == 0 && fences.iter().any(Option::is_none) {
            return Err(Refusal::ABSENT);
        }
        let ready = |state: &State| {
            fences
                .iter_mut()
                .zip(&points)
                .filter(|(fence, _)| fence.is_none())
                .for_each(|(fence, point)| *fence = find(point));
            let done = |fence: &Option<Fence>| {
                fence.as_ref().is_some_and(|fence| array.flags & WAIT_AVAILABLE != 0 || state.jobs.signalled(fence))
            };
            fences.iter().position(done).filter(|_| array.flags & WAIT_ALL == 0 || fences.iter().all(done))
        };
        self.wait(&mut self.state.lock(), deadline(nanoseconds.max(0) as u64), ready)
            .map(|index| index as u32)
            .ok_or(Refusal::TIME)
    }
}
