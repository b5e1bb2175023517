//! Submitting, waiting and steering.

use crate::config::limit;
use crate::status::{Outcome, c_string, given, invalid, on};
use crate::{DoorbellGpu, DoorbellStatus};
use doorbell::{Buffer, Commands, Flip, GuestAddress, Override, Queue, Ring, SubmissionId, Submit};
use smallvec::SmallVec;
use std::ffi::c_char;
use std::time::Duration;

/// The graphics queue. Any other number is a compute queue's: on a console, `8 * pipe + queue`.
pub const DOORBELL_QUEUE_GRAPHICS: u32 = 0xffff_ffff;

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

/// A request to show a display buffer. Doorbell acts on `label`, and hands the rest back.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct DoorbellFlip {
    /// The video port.
    pub port: u32,
    /// The display buffer's index.
    pub buffer: u32,
    /// When the display is to take it.
    pub mode: u32,
    /// The title's own value.
    pub argument: u64,
    /// The address of the label that the flip sets to 1, or 0.
    pub label: u64,
}

impl From<Flip> for DoorbellFlip {
    fn from(Flip { port, buffer, mode, argument, label }: Flip) -> Self {
        Self { port, buffer, mode, argument, label: label.map_or(0, GuestAddress::get) }
    }
}

impl From<DoorbellFlip> for Flip {
    fn from(DoorbellFlip { port, buffer, mode, argument, label }: DoorbellFlip) -> Self {
        Self { port, buffer, mode, argument, label: (label != 0).then(|| label.into()) }
    }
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

/// Counts and times since the start.
#[repr(C)]
pub struct DoorbellStatistics {
    /// Submissions queued.
    pub submissions: u64,
    /// Draws run.
    pub draws: u64,
    /// Dispatches run.
    pub dispatches: u64,
    /// Preparations made in place of a stale one.
    pub prepared_again: u64,
    /// Submissions that the command processor prepared.
    pub prepared_on_cp: u64,
    /// Submissions whose writes could not be bounded.
    pub unbounded: u64,
    /// Faults reported.
    pub faults: u64,
    /// Packets stepped over.
    pub skipped: u64,
    /// The time inside `doorbell_submit`.
    pub submitting_ns: u64,
    /// The time for which the command processor's thread was busy.
    pub busy_ns: u64,
}

/// Prepares a submission on this thread, which needs 256 KiB of stack, and queues it. It always returns. Faults in the
/// packets come later, as events. `submission` gets its number, and may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_submit(
    gpu: *const DoorbellGpu,
    submit: *const DoorbellSubmit,
    submission: *mut u64,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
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
        given!(submission)
            .fill_optional(|| Ok(gpu.submit(&Submit { queue, commands: &commands, after: &after, flip })?.0))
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
        let lines = c_string(&gpu.waiting().iter().map(|waiting| format!("{waiting}\n")).collect::<String>());
        let length = lines.count_bytes().min(capacity.checked_sub(1).ok_or_else(|| invalid("`capacity` is 0"))?);
        let text = given!(text.cast::<u8>()).slice_mut(length + 1)?;
        text[..length].copy_from_slice(&lines.as_bytes()[..length]);
        text[length] = 0;
        Ok(())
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

/// The counts and times so far.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_statistics(
    gpu: *const DoorbellGpu,
    statistics: *mut DoorbellStatistics,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        let doorbell::Statistics {
            submissions,
            draws,
            dispatches,
            prepared_again,
            prepared_on_cp,
            unbounded,
            faults,
            skipped,
            submitting,
            busy,
            ..
        } = gpu.statistics();
        let [submitting_ns, busy_ns] = [submitting, busy].map(|time| time.as_nanos() as u64);
        given!(statistics).fill(|| {
            Ok(DoorbellStatistics {
                submissions,
                draws,
                dispatches,
                prepared_again,
                prepared_on_cp,
                unbounded,
                faults,
                skipped,
                submitting_ns,
                busy_ns,
            })
        })
    })
}
