//! Submitting, waiting and steering.

use crate::config::limit;
use crate::events::{DOORBELL_QUEUE_GRAPHICS, DoorbellFlip};
use crate::handles::{DoorbellGpu, on};
use crate::status::{DoorbellStatus, Outcome, choose, given, invalid};
use doorbell::{Buffer, Commands, Flip, Override, PipeStage, Queue, Ring, SubmissionId, Submit, Tag};
use smallvec::SmallVec;
use std::ffi::c_char;
use std::time::Duration;

/// What a doorbell that moves nothing gives for its submission.
pub const DOORBELL_NO_SUBMISSION: u64 = 0xffff_ffff_ffff_ffff;

/// A NOP's tag is the first dword of its body. Where both kinds match, this one counts.
pub const DOORBELL_TAG_FIRST_DWORD: u32 = 0;
/// It is bits 2 to 7 of its header.
pub const DOORBELL_TAG_HEADER_CODE: u32 = 1;

/// The frontend does not hear of it.
pub const DOORBELL_PIPE_NOWHERE: u32 = 0;
/// It hears as the queue gets there, on the command processor's thread, while `on_event` may be running on its own.
/// No queue runs until it returns, and the packets that follow see what it writes.
pub const DOORBELL_PIPE_TOP: u32 = 1;
/// It hears once all the work before has finished, in order with the other events.
pub const DOORBELL_PIPE_BOTTOM: u32 = 2;

/// Some packets.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DoorbellBuffer {
    /// Where they are in guest memory. They are read in place.
    pub address: u64,
    /// If not null, where they are in the host's memory instead. They are copied.
    pub host: *const u32,
    /// Their length.
    pub dwords: u32,
}

impl DoorbellBuffer {
    fn buffer(&self) -> Outcome<Buffer<'_>> {
        if self.host.is_null() {
            Ok(Buffer::guest(self.address, self.dwords))
        } else {
            given!(self.host).slice(self.dwords as usize).map(Buffer::Host)
        }
    }
}

/// A buffer, with the one that the constant engine runs beside it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DoorbellCommands {
    /// The ordinary packets.
    pub draw: DoorbellBuffer,
    /// The constant engine's, or 0 dwords.
    pub constant: DoorbellBuffer,
}

/// One submission.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DoorbellSubmit {
    /// DOORBELL_QUEUE_GRAPHICS, or a compute queue's number.
    pub queue: u32,
    /// Its buffers, in order. With none and a `flip`, it is a flip from the CPU.
    pub commands: *const DoorbellCommands,
    /// How many there are.
    pub command_count: usize,
    /// Earlier submissions, on any queue, that must run first.
    pub after: *const u64,
    /// How many there are.
    pub after_count: usize,
    /// A flip to make at the stream's marker or its end, or null.
    pub flip: *const DoorbellFlip,
}

/// Prepares a submission on this thread, which needs 256 KiB of stack, and queues it. It always returns. Faults in the
/// packets come later, as events. `submission` gets its number, and may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_submit(
    gpu: *const DoorbellGpu,
    submit: *const DoorbellSubmit,
    submission: *mut u64,
) -> DoorbellStatus {
    // SAFETY: the contract is the same.
    unsafe { doorbell_submit_with_flips(gpu, submit, std::ptr::null(), 0, submission) }
}

/// The same, with more flips after the submission's own. Each flip marker makes the next, and the end the rest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_submit_with_flips(
    gpu: *const DoorbellGpu,
    submit: *const DoorbellSubmit,
    flips: *const DoorbellFlip,
    flip_count: usize,
    submission: *mut u64,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        let flips: Vec<Flip> = given!(flips).slice(flip_count)?.iter().map(|&flip| flip.into()).collect();
        let submit = given!(submit).get()?;
        let mut commands = SmallVec::<[Commands<'_>; 4]>::new();
        for DoorbellCommands { draw, constant } in given!(submit.commands).slice(submit.command_count)? {
            commands.push(Commands {
                draw: draw.buffer()?,
                constant: (constant.dwords != 0).then(|| constant.buffer()).transpose()?,
            });
        }
        let after: SmallVec<[_; 4]> =
            given!(submit.after).slice(submit.after_count)?.iter().copied().map(SubmissionId).collect();
        let flip = given!(submit.flip).optional().map(|flip| flip.get()).transpose()?.map(|&flip| flip.into());
        let queue =
            if submit.queue == DOORBELL_QUEUE_GRAPHICS { Queue::GRAPHICS } else { Queue::Compute(submit.queue) };
        given!(submission).fill_optional(|| {
            Ok(gpu.submit_with_flips(&Submit { queue, commands: &commands, after: &after, flip }, &flips)?.0)
        })
    })
}

/// Queues a flip that the guest's CPU asks for. It follows the graphics work that is queued, unless that is blocked.
/// `submission` gets its number, and may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_flip(
    gpu: *const DoorbellGpu,
    flip: *const DoorbellFlip,
    submission: *mut u64,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| given!(submission).fill_optional(|| Ok(gpu.flip((*given!(flip).get()?).into())?.0)))
}

/// Has each NOP with `tag`, of a DOORBELL_TAG_ `kind`, arrive as an event at a DOORBELL_PIPE_ `stage`. It counts for
/// whatever is prepared from now on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_listen_for(
    gpu: *const DoorbellGpu,
    kind: u32,
    tag: u32,
    stage: u32,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        let tag = match kind {
            DOORBELL_TAG_FIRST_DWORD => Tag::FirstDword(tag),
            DOORBELL_TAG_HEADER_CODE => Tag::HeaderCode(tag.try_into().unwrap_or(u8::MAX)),
            _ => return Err(invalid(format!("`kind` is {kind}, and must be below 2"))),
        };
        Ok(gpu.listen_for(tag, choose("stage", stage, &[None, Some(PipeStage::Top), Some(PipeStage::Bottom)])?)?)
    })
}

/// Feeds a compute queue from the ring at `address`, whose size is a power of two, or with 0 dwords from none.
/// The queue stores its read offset, in dwords, at `read_pointer`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_map_ring(
    gpu: *const DoorbellGpu,
    queue: u32,
    address: u64,
    dwords: u32,
    read_pointer: u64,
) -> DoorbellStatus {
    let ring = (dwords != 0).then(|| Ring { base: address.into(), dwords, read_pointer: read_pointer.into() });
    on(given!(gpu), |gpu| Ok(gpu.map_ring(queue, ring)?))
}

/// Says that a compute queue's ring is written up to `write_offset`, in dwords.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_ring(gpu: *const DoorbellGpu, queue: u32, write_offset: u32) -> DoorbellStatus {
    on(given!(gpu), |gpu| Ok(gpu.ring_doorbell(queue, write_offset).map(drop)?))
}

/// The same, and gives the number of the submission that it queued, or DOORBELL_NO_SUBMISSION.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_ring_submission(
    gpu: *const DoorbellGpu,
    queue: u32,
    write_offset: u32,
    submission: *mut u64,
) -> DoorbellStatus {
    let number = |queued: Option<SubmissionId>| queued.map_or(DOORBELL_NO_SUBMISSION, |id| id.0);
    on(given!(gpu), |gpu| given!(submission).fill(|| Ok(number(gpu.ring_doorbell(queue, write_offset)?))))
}

/// Ends a console's frame: after what is queued, the graphics registers go back to their defaults. `submission` gets a
/// number to wait for, and may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_end_frame(gpu: *const DoorbellGpu, submission: *mut u64) -> DoorbellStatus {
    on(given!(gpu), |gpu| given!(submission).fill_optional(|| Ok(gpu.end_frame()?.0)))
}

/// Waits until a submission has finished and its events have been delivered. With a limit of 0 it only asks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_wait(gpu: *const DoorbellGpu, submission: u64, limit_ns: u64) -> DoorbellStatus {
    on(given!(gpu), |gpu| Ok(gpu.wait_timeout(SubmissionId(submission), limit(limit_ns).unwrap_or(Duration::MAX))?))
}

/// Waits until every submission that is queued now has finished. With a limit of 0 it only asks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_wait_idle(gpu: *const DoorbellGpu, limit_ns: u64) -> DoorbellStatus {
    on(given!(gpu), |gpu| Ok(gpu.wait_idle(limit(limit_ns))?))
}

/// Waits until every queue is empty or held by a wait, and the host has finished. `blocked` gets the number of queues
/// that are held, and may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_settle(gpu: *const DoorbellGpu, blocked: *mut usize) -> DoorbellStatus {
    on(given!(gpu), |gpu| given!(blocked).fill_optional(|| Ok(gpu.settle()?.len())))
}

/// Makes a submission fault, in place of waiting, at the wait that holds it or the next one that would.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_abandon(gpu: *const DoorbellGpu, submission: u64) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        gpu.abandon(SubmissionId(submission));
        Ok(())
    })
}

/// Has every waiting queue read its label now, and not at its next poll.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_wake(gpu: *const DoorbellGpu) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        gpu.wake();
        Ok(())
    })
}

/// Writes a line for each queue that waits, saying for what, cut to fit `capacity` bytes with its NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_describe_waits(
    gpu: *const DoorbellGpu,
    text: *mut c_char,
    capacity: usize,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        given!(text)
            .fill_text(capacity, &gpu.waiting().iter().map(|waiting| format!("{waiting}\n")).collect::<String>())
    })
}

/// What to do in place of the program whose code has `hash`: with `skip`, step over its draws and dispatches;
/// otherwise run the `dwords` of `code`; and with neither, run the program again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_override_program(
    gpu: *const DoorbellGpu,
    hash: u64,
    skip: bool,
    code: *const u32,
    dwords: usize,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        let code = given!(code).slice(dwords)?;
        gpu.override_program(
            hash,
            if skip { Some(Override::Skip) } else { (dwords != 0).then(|| Override::Replace(code.to_vec())) },
        );
        Ok(())
    })
}

/// Waits for all that is being compiled ahead or in the background.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_finish_compiling(gpu: *const DoorbellGpu) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        gpu.finish_compiling();
        Ok(())
    })
}
