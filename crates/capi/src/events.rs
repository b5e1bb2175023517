//! What the frontend is told.

use crate::status::c_string;
use doorbell::{Event, Flip, GuestAddress, Place, Queue};
use std::ffi::c_char;

/// The graphics queue. Any other number is a compute queue's: on a console, `8 * pipe + queue`.
pub const DOORBELL_QUEUE_GRAPHICS: u32 = 0xffff_ffff;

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

/// What an event is about. Later releases add kinds: ignore those that you do not know.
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
    /// The device is lost, and with it the results that it held: `message` is set. It is told once.
    DeviceLost,
    /// A queue has come to a NOP that `doorbell_listen_for` names: `queue`, `submission`, `value` (the packet's
    /// address), `words` and `word_count` are set.
    Private,
}

/// Something that happened, once all the work before it had finished. Fields that are not set are zero. Later
/// releases add fields at its end.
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
    /// A private packet, from its header on.
    pub words: *const u32,
    /// Its length.
    pub word_count: usize,
}

fn number(queue: Queue) -> u32 {
    if let Queue::Compute(number) = queue { number } else { DOORBELL_QUEUE_GRAPHICS }
}

fn address(place: Place) -> u64 {
    if let Place::Guest(address) = place { address.get() } else { 0 }
}

impl DoorbellEvent {
    pub(crate) fn lend(event: &Event, take: impl FnOnce(&Self)) {
        let (flip, message, words) = (DoorbellFlip::default(), std::ptr::null(), std::ptr::null());
        let of = |kind| Self {
            kind,
            queue: 0,
            interrupt_id: 0,
            context_id: 0,
            value: 0,
            submission: 0,
            flip,
            message,
            words,
            word_count: 0,
        };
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
                value: address(fault.packet),
                message: c_string(&fault.to_string()).as_ptr(),
                ..of(DoorbellEventKind::Fault)
            }),
            Event::Finished(submission) => take(&Self { submission: submission.0, ..of(DoorbellEventKind::Finished) }),
            Event::Idle => take(&of(DoorbellEventKind::Idle)),
            Event::DeviceLost(reason) => {
                take(&Self { message: c_string(reason).as_ptr(), ..of(DoorbellEventKind::DeviceLost) })
            }
            Event::Private(packet) => take(&Self {
                queue: number(packet.queue),
                submission: packet.submission.0,
                value: address(packet.place),
                words: packet.words.as_ptr(),
                word_count: packet.words.len(),
                ..of(DoorbellEventKind::Private)
            }),
            _ => {}
        }
    }
}
