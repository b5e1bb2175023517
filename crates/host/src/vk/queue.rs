//! The device's one queue, which guest work shares with the frontend and with wgpu.
//!
//! Vulkan allows one thread at a time on a queue. Two locks keep that. A frontend holds the *turn* while it uses the
//! raw queue or presents. wgpu may submit from any thread with no turn, so it is given a device whose queue functions
//! take the *entry* lock. Guest work takes both, the turn first. One lock would not do: wgpu holds locks of its own
//! while it submits, and a frontend may call it with the turn held.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::{CStr, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ash::vk::{self, Handle};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::Result;
use crate::Error;

/// The queues of all open devices. A Vulkan function is given nothing else by which to find its own.
static QUEUES: Mutex<BTreeMap<vk::Queue, Arc<Queue>>> = Mutex::new(BTreeMap::new());

/// A `VkSemaphore`, with the value that is waited for or signalled if it is a timeline semaphore.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Semaphore {
    /// The `VkSemaphore`.
    pub handle: u64,
    /// A binary semaphore ignores it.
    pub value: u64,
}

impl Semaphore {
    fn unzip(all: &[Self]) -> (SmallVec<[vk::Semaphore; 2]>, SmallVec<[u64; 2]>) {
        all.iter().map(|each| (vk::Semaphore::from_raw(each.handle), each.value)).unzip()
    }
}

pub(super) struct Queue {
    device: ash::Device,
    raw: vk::Queue,
    pub family: u32,
    pub index: u32,
    turn: Mutex<()>,
    entry: Mutex<()>,
    is_lost: AtomicBool,
}

impl Queue {
    /// Takes over a queue that `device` was made with, until [`release`](Self::release).
    pub(super) fn of(device: &ash::Device, family: u32, index: u32) -> Result<Arc<Self>> {
        // SAFETY: the device was made with this queue.
        let raw = unsafe { device.get_device_queue(family, index) };
        let (turn, entry, is_lost) = Default::default();
        match QUEUES.lock().entry(raw) {
            Entry::Occupied(_) => Err(Error::UnfitDevice("its queue has been adopted already")),
            Entry::Vacant(slot) => {
                let queue = Self { device: device.clone(), raw, family, index, turn, entry, is_lost };
                Ok(slot.insert(Arc::new(queue)).clone())
            }
        }
    }

    /// Gives the queue up. wgpu cannot submit to it afterwards.
    pub(super) fn release(&self) {
        QUEUES.lock().remove(&self.raw);
    }

    /// The device as wgpu must call it.
    pub(super) fn device_for_wgpu(&self, instance: &ash::Instance) -> ash::Device {
        let handle = self.device.handle();
        let load = |name: &CStr| match name.to_bytes() {
            b"vkQueueSubmit" => locked_submit as vk::PFN_vkQueueSubmit as *const c_void,
            b"vkQueueWaitIdle" => locked_wait_idle as vk::PFN_vkQueueWaitIdle as *const c_void,
            // SAFETY: the device is the instance's.
            _ => unsafe { instance.get_device_proc_addr(handle, name.as_ptr()) }
                .map_or(std::ptr::null(), |function| function as *const c_void),
        };
        // SAFETY: each name gives the device's own function, or one of the same type that calls it.
        unsafe { ash::Device::load_with(load, handle) }
    }

    pub(super) fn raw(&self) -> vk::Queue {
        self.raw
    }

    pub(super) fn with_turn<R>(&self, use_queue: impl FnOnce() -> R) -> R {
        let _turn = self.turn.lock();
        use_queue()
    }

    /// Runs `buffers` after all that was submitted before and after `wait`, and then signals each of `signals`.
    pub(super) fn submit(
        &self,
        buffers: &[vk::CommandBuffer],
        wait: Option<Semaphore>,
        signals: &[Semaphore],
    ) -> Result<()> {
        self.require_alive()?;
        let (waited, waited_values) = Semaphore::unzip(wait.as_slice());
        let (signalled, signalled_values) = Semaphore::unzip(signals);
        let mut timeline = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&waited_values)
            .signal_semaphore_values(&signalled_values);
        let info = vk::SubmitInfo::default()
            .wait_semaphores(&waited)
            .wait_dst_stage_mask(&[vk::PipelineStageFlags::ALL_COMMANDS][..waited.len()])
            .command_buffers(buffers)
            .signal_semaphores(&signalled)
            .push_next(&mut timeline);
        let _locks = (self.turn.lock(), self.entry.lock());
        // SAFETY: the locks keep other threads off the queue. The buffers have ended, and are not reset while they run.
        self.watch(unsafe { self.device.queue_submit(self.raw, &[info], vk::Fence::null()) })
    }

    /// Passes a call's result on, and remembers a loss: Vulkan lets later calls on a lost device succeed.
    pub(super) fn watch<T>(&self, result: ash::prelude::VkResult<T>) -> Result<T> {
        if let Err(vk::Result::ERROR_DEVICE_LOST) = result {
            self.mark_lost();
        }
        Ok(result?)
    }

    pub(super) fn mark_lost(&self) {
        self.is_lost.store(true, Ordering::Release);
    }

    pub(super) fn require_alive(&self) -> Result<()> {
        if self.is_lost.load(Ordering::Acquire) { Err(Error::DeviceLost) } else { Ok(()) }
    }
}

/// Makes one of wgpu's calls on `raw`, under that queue's entry lock.
fn enter(raw: vk::Queue, call: impl FnOnce(&ash::DeviceFnV1_0) -> vk::Result) -> vk::Result {
    let Some(queue) = QUEUES.lock().get(&raw).cloned() else { return vk::Result::ERROR_DEVICE_LOST };
    let _entry = queue.entry.lock();
    let result = call(queue.device.fp_v1_0());
    let _ = queue.watch(result.result());
    result
}

unsafe extern "system" fn locked_submit(
    queue: vk::Queue,
    count: u32,
    submits: *const vk::SubmitInfo<'_>,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: these are the caller's own arguments to the same function.
    enter(queue, |api| unsafe { (api.queue_submit)(queue, count, submits, fence) })
}

unsafe extern "system" fn locked_wait_idle(queue: vk::Queue) -> vk::Result {
    // SAFETY: as above.
    enter(queue, |api| unsafe { (api.queue_wait_idle)(queue) })
}
