//! How the queues are fed and steered, in the order in which that took effect.

use super::settings::{OnFault, Statistics};
use crate::submit::{Flip, Ring, Submit};
use operations::{Queue, SubmissionId};

/// One thing that was done to the queues.
#[derive(Clone, Copy, Debug)]
pub enum Entry<'a> {
    /// A [`Frozen`](crate::Frozen) snapshot was taken. The entries that follow start from it.
    Frozen {
        /// How many submissions it holds.
        unfinished: usize,
        /// Whether the frontend holds the queues too.
        is_held: bool,
        /// What follows a fault.
        on_fault: OnFault,
    },
    /// A submission was queued. All of its flips are given beside it.
    Submit(&'a Submit<'a>, &'a [Flip]),
    /// One was queued by a doorbell, with this write offset.
    Doorbell(Queue, u32),
    /// One was queued by the end of a frame.
    EndFrame,
    /// A ring was mapped or unmapped.
    Ring(Queue, Option<Ring>),
    /// The queues were held.
    Held,
    /// They were released.
    Released,
    /// A submission was abandoned.
    Abandoned(SubmissionId),
    /// What follows a fault was changed.
    OnFault(OnFault),
}

/// Hears each [`Entry`] under the scheduler's lock, so it must not call the command processor.
pub trait Log: Send + Sync {
    /// Whether it wants entries now.
    fn is_listening(&self) -> bool;

    /// Takes one.
    fn note(&self, entry: Entry<'_>);

    /// A submission is about to store the time `now`. The result is stored in its place.
    fn timestamp(&self, submission: SubmissionId, now: u64) -> u64;

    /// A queue has come to a flip, with these counts so far. It is called on the command processor's thread, with no
    /// lock held, whether or not the log is listening.
    fn flipped(&self, so_far: &Statistics);
}
