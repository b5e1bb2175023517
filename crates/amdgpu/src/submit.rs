//! Contexts, command submission and its fences.

use crate::caller::{Argument, Caller};
use crate::chip::Chip;
use crate::device::Device;
use crate::fence::{Fence, Job, deadline};
use crate::refusal::{Answer, Refusal};
use crate::state::{Context, Entity, State, Token};
use crate::timeline::Syncobj;
use crate::uapi::{
    self, BoList, Chunk, ChunkDependency, ChunkIb, ChunkPoint, Cs, FenceName, FenceToHandle, WaitCs, WaitFences,
};
use bytemuck::Pod;
use doorbell::{Buffer, Queue, SubmissionId, Submit};
use parking_lot::MutexGuard;
use std::collections::BTreeSet;

const CHUNK_IB: u32 = 1;
const CHUNK_FENCE: u32 = 2;
const CHUNK_DEPENDENCIES: u32 = 3;
const CHUNK_SYNCOBJ_IN: u32 = 4;
const CHUNK_SYNCOBJ_OUT: u32 = 5;
const CHUNK_BUFFERS: u32 = 6;
const CHUNK_SCHEDULED_DEPENDENCIES: u32 = 7;
const CHUNK_TIMELINE_WAIT: u32 = 8;
const CHUNK_TIMELINE_SIGNAL: u32 = 9;

const IB_CONSTANT_ENGINE: u32 = 1;

/// What a submission's chunks ask for.
#[derive(Default)]
struct Request {
    commands: Vec<ChunkIb>,
    buffers: Vec<u32>,
    waits: Vec<Fence>,
    signals: Vec<(Syncobj, u64)>,
    user_fence: Option<(u32, u64)>,
}

fn entries<T: Pod>(words: &[u32]) -> Vec<T> {
    bytemuck::cast_slice::<u32, u8>(words).chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
}

fn buffer_list(caller: &Caller, list: BoList) -> Answer<Vec<u32>> {
    let stride = list.entry_bytes / 4;
    let words = caller.read_slice::<u32>(list.entries, list.count.checked_mul(stride).ok_or(Refusal::INVAL)?)?;
    Ok(words.into_iter().step_by(stride.max(1) as usize).collect())
}

fn queue_of(ib: &ChunkIb) -> Answer<Queue> {
    const ENGINES: [&str; 3] = ["graphics", "compute", "SDMA"];
    if ib.instance != 0 || ib.ring >= Chip::rings(ib.engine) {
        let engine = ENGINES.get(ib.engine as usize).unwrap_or(&"video");
        Err(Refusal::invalid(format!("the device has no {engine} ring {}", ib.ring)))
    } else if ib.flags & IB_CONSTANT_ENGINE != 0 {
        Err(Refusal::invalid("the constant engine is closed to user space, as in current kernels"))
    } else if ib.engine == uapi::ENGINE_GRAPHICS {
        Ok(Queue::GRAPHICS)
    } else {
        Ok(Queue::Compute(ib.ring))
    }
}

impl State {
    fn fence(&self, name: FenceName) -> Answer<Fence> {
        let context =
            self.contexts.get(&name.context).filter(|_| name.instance == 0 && name.ring < Chip::rings(name.engine));
        let unused = Entity::default();
        let entity = context.ok_or(Refusal::INVAL)?.entities.get(&(name.engine, name.ring)).unwrap_or(&unused);
        let age =
            if name.sequence == u64::MAX { 0 } else { entity.last.checked_sub(name.sequence).ok_or(Refusal::INVAL)? };
        Ok(Fence(entity.recent.iter().rev().nth(age as usize).copied().into_iter().collect()))
    }
}

impl Device {
    pub(crate) fn context(&self, argument: &mut Argument) -> Answer {
        const ALLOCATE: u32 = 1;
        const FREE: u32 = 2;
        const QUERY: u32 = 3;
        const QUERY2: u32 = 4;
        const GET_POWER_STATE: u32 = 5;
        const SET_POWER_STATE: u32 = 6;
        const RESET_AND_GUILTY: u32 = 0b101;
        let request: uapi::Context = argument.get();
        let mut state = self.state.lock();
        let guilty =
            state.contexts.get(&request.context).map(|context| u32::from(context.guilty)).ok_or(Refusal::NOENT);
        match request.operation {
            ALLOCATE => {
                let handle = state.new_handle();
                state.contexts.insert(handle, Context::default());
                argument.set(u64::from(handle))
            }
            FREE => state.contexts.remove(&request.context).map(drop).ok_or(Refusal::INVAL),
            QUERY => argument.set(guilty.map(|guilty| [0, 0, guilty, guilty])?),
            QUERY2 => argument.set([guilty? * RESET_AND_GUILTY, 0, 0, 0]),
            GET_POWER_STATE | SET_POWER_STATE => guilty.and_then(|_| argument.set(0u64)),
            _ => Err(Refusal::INVAL),
        }
    }

    pub(crate) fn change_list(&self, caller: &Caller, argument: &mut Argument) -> Answer {
        const CREATE: u32 = 0;
        const DESTROY: u32 = 1;
        const UPDATE: u32 = 2;
        let request: BoList = argument.get();
        let mut state = self.state.lock();
        let handle = match request.operation {
            CREATE => state.new_handle(),
            DESTROY => return state.lists.remove(&request.list).map(drop).ok_or(Refusal::NOENT),
            UPDATE if state.lists.contains_key(&request.list) => request.list,
            _ => return Err(Refusal::INVAL),
        };
        state.lists.insert(handle, buffer_list(caller, request)?);
        argument.set(u64::from(handle))
    }

    fn parse(&self, caller: &Caller, state: &mut MutexGuard<State>, cs: Cs) -> Answer<Request> {
        let mut request = Request::default();
        if cs.list != 0 {
            request.buffers = state.lists.get(&cs.list).ok_or(Refusal::NOENT)?.clone();
        }
        for address in caller.read_slice::<u64>(cs.chunks, cs.count)? {
            let chunk = caller.read_slice::<Chunk>(address, 1)?[0];
            let words = caller.read_slice::<u32>(chunk.data, chunk.dwords)?;
            let points = || match chunk.id {
                CHUNK_SYNCOBJ_IN | CHUNK_SYNCOBJ_OUT => {
                    words.iter().map(|&handle| ChunkPoint { handle, flags: 0, point: 0 }).collect()
                }
                _ => entries::<ChunkPoint>(&words),
            };
            match chunk.id {
                CHUNK_IB => request.commands.push(*entries(&words).first().ok_or(Refusal::INVAL)?),
                CHUNK_BUFFERS => {
                    request.buffers = buffer_list(caller, *entries(&words).first().ok_or(Refusal::INVAL)?)?
                }
                CHUNK_FENCE => {
                    let [handle, offset] = *words.first_chunk().ok_or(Refusal::INVAL)?;
                    state.buffers.file_offset(handle, offset.into(), 8)?;
                    request.user_fence = Some((handle, offset.into()));
                }
                CHUNK_DEPENDENCIES | CHUNK_SCHEDULED_DEPENDENCIES => {
                    for ChunkDependency { engine, instance, ring, context, sequence } in entries(&words) {
                        request.waits.push(state.fence(FenceName { context, engine, instance, ring, sequence })?);
                    }
                }
                CHUNK_SYNCOBJ_IN | CHUNK_TIMELINE_WAIT => {
                    for wait in points() {
                        request.waits.push(self.find_fence(state, wait.handle, wait.point, wait.flags)?);
                    }
                }
                CHUNK_SYNCOBJ_OUT | CHUNK_TIMELINE_SIGNAL => {
                    for signal in points() {
                        request.signals.push((state.syncobj(signal.handle)?, signal.point));
                    }
                }
                id => return Err(Refusal::invalid(format!("chunks of kind {id} are unknown"))),
            }
        }
        Ok(request)
    }

    pub(crate) fn submit(&self, caller: &Caller, argument: &mut Argument) -> Answer {
        let cs: Cs = argument.get();
        let mut state = self.state.lock();
        let request = self.parse(caller, &mut state, cs)?;
        let state = &mut *state;
        // A submission to several queues is a gang, whose fence is that of its last buffer's queue.
        let ChunkIb { engine, ring, .. } = *request.commands.last().ok_or(Refusal::invalid("it has no commands"))?;
        let queues = request.commands.iter().map(queue_of).collect::<Answer<Vec<_>>>()?;
        let context = state.contexts.get_mut(&cs.context).ok_or(Refusal::NOENT)?;
        if context.guilty {
            return Err(Refusal::CANCELED);
        }
        self.before_submission();
        let members = self.submit_gang(&queues, &request.commands, &state.jobs.merge(&request.waits).0)?;
        let id = members[members.len() - 1];
        // A fault in any member loses the context.
        state.jobs.0.extend(members.iter().map(|&id| (id, Job { context: cs.context, sequence: 0, user_fence: None })));

        let entity = context.entities.entry((engine, ring)).or_default();
        while entity.recent.pop_front_if(|earlier| !state.jobs.0.contains_key(earlier)).is_some() {}
        entity.recent.push_back(id);
        entity.last += 1;
        let (sequence, fence) = (entity.last, Fence(vec![id]));
        state.jobs.0.insert(id, Job { context: cs.context, sequence, user_fence: request.user_fence });
        state.note_use(&request.buffers, &fence);
        request.signals.iter().for_each(|(syncobj, point)| state.signal_syncobj(syncobj, *point, &fence));
        self.progress.notify_all();
        self.after_submission();
        argument.set(sequence)
    }

    /// Gives each queue its buffers. The last of the submissions ends after all the others.
    fn submit_gang(&self, queues: &[Queue], buffers: &[ChunkIb], after: &[SubmissionId]) -> Answer<Vec<SubmissionId>> {
        let (mut members, leader) = (Vec::new(), queues[queues.len() - 1]);
        for queue in queues.iter().copied().collect::<BTreeSet<_>>() {
            let own = buffers.iter().zip(queues).filter(|&(_, &other)| other == queue);
            let commands: Vec<_> = own.map(|(ib, _)| Buffer::guest(ib.address, ib.bytes / 4).into()).collect();
            members.push(self.gpu.submit(&Submit { after, ..Submit::new(queue, &commands) })?);
        }
        if members.len() > 1 {
            members.push(self.gpu.submit(&Submit { after: &members, ..Submit::new(leader, &[]) })?);
        }
        Ok(members)
    }

    pub(crate) fn wait_for_submission(&self, argument: &mut Argument) -> Answer {
        let WaitCs { sequence, deadline: nanoseconds, engine, instance, ring, context } = argument.get();
        let mut state = self.state.lock();
        let fence = state.fence(FenceName { context, engine, instance, ring, sequence })?;
        argument.set(u64::from(!self.wait_for(&mut state, &fence, deadline(nanoseconds))))
    }

    pub(crate) fn wait_for_fences(&self, caller: &Caller, argument: &mut Argument) -> Answer {
        let request: WaitFences = argument.get();
        let names = caller.read_slice::<FenceName>(request.fences, request.count)?;
        let mut state = self.state.lock();
        let fences = names.into_iter().map(|name| state.fence(name)).collect::<Answer<Vec<_>>>()?;
        let first = self.wait(&mut state, deadline(request.deadline), |state| {
            let done = |fence| state.jobs.signalled(fence);
            if request.all != 0 { fences.iter().all(done).then_some(0) } else { fences.iter().position(done) }
        });
        argument.set([u32::from(first.is_some()), first.unwrap_or(0) as u32])
    }

    pub(crate) fn fence_to_handle(&self, caller: &Caller, argument: &mut Argument) -> Answer {
        const SYNCOBJ: u32 = 0;
        const SYNCOBJ_FILE: u32 = 1;
        const SYNC_FILE: u32 = 2;
        let request: FenceToHandle = argument.get();
        let mut state = self.state.lock();
        let (fence, syncobj) = (state.fence(request.fence)?, Syncobj::default());
        state.signal_syncobj(&syncobj, 0, &fence);
        match request.what {
            SYNCOBJ => argument.set(state.add_syncobj(syncobj)),
            SYNCOBJ_FILE => argument.set(state.export_token(caller, Token::Syncobj(syncobj), 0)?),
            SYNC_FILE => argument.set(state.export_sync_file(caller, fence)?),
            _ => Err(Refusal::INVAL),
        }
    }
}
