//! What the frontend is told.

use crate::status::c_string;
use crate::{DOORBELL_QUEUE_GRAPHICS, DoorbellFlip};
use doorbell::{Event, Place, Queue};
use std::ffi::c_char;

/// What an event is about.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum DoorbellEventKind {
    /// A packet asked for an interrupt: `queue`, `interrupt_id`, `context_id` and `value` are set.
    Interrupt,
    /// A display buffer is ready: `flip` is set.
    Flip,
    /// A packet could not be run: `queue`, `submission`, `value` (the packet's address) and `message` are set.
    Fault,
    /// `submission` has finished.
    Finished,
    /// No submission is left.
    Idle,
}

/// Something that happened, once all the work before it had finished. Fields that are not set are zero.
#[repr(C)]
pub struct DoorbellEvent {
    /// What it is about.
    pub kind: DoorbellEventKind,
    /// DOORBELL_QUEUE_GRAPHICS, or a compute queue's number.
    pub queue: u32,
    /// The console's event id: 0x40 for graphics, and the pipe for a compute queue.
    pub interrupt_id: u32,
    /// The packet's context id.
    pub context_id: u32,
    /// The packet's data, or its address.
    pub value: u64,
    /// The submission's number.
    pub submission: u64,
    /// The flip.
    pub flip: DoorbellFlip,
    /// The queue, the packet and the cause, in words.
    pub message: *const c_char,
}

fn number(queue: Queue) -> u32 {
    if let Queue::Compute(number) = queue { number } else { DOORBELL_QUEUE_GRAPHICS }
}

impl DoorbellEvent {
    pub(crate) fn lend(event: &Event, take: impl FnOnce(&Self)) {
        let (flip, message) = (DoorbellFlip::default(), std::ptr::null());
        let of = |kind| Self { kind, queue: 0, interrupt_id: 0, context_id: 0, value: 0, submission: 0, flip, message };
        match event {
            Event::Interrupt(queue, interrupt) => take(&Self {
                queue: number(*queue),
                interrupt_id: interrupt.id,
                context_id: interrupt.context_id,
                value: interrupt.value,
                ..of(DoorbellEventKind::Interrupt)
            }),
            Event::Flip(flip) => take(&Self { flip: (*flip).into(), ..of(DoorbellEventKind::Flip) }),
            Event::Fault(fault) => take(&Self {
                queue: number(fault.queue),
                submission: fault.submission.0,
                value: if let Place::Guest(address) = fault.packet { address.get() } else { 0 },
                message: c_string(&fault.to_string()).as_ptr(),
                ..of(DoorbellEventKind::Fault)
            }),
            Event::Finished(submission) => take(&Self { submission: submission.0, ..of(DoorbellEventKind::Finished) }),
            Event::Idle => take(&of(DoorbellEventKind::Idle)),
            _ => {}
        }
    }
}
