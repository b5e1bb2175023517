//! What a capture is told of memory.

use crate::span::{GuestAddress, Span};

/// Hears what the guest does to memory. It is called under [`Memory`](crate::Memory)'s locks, so it must not call it.
pub trait Recorder: Send + Sync {
    /// Begins a step. Nothing else may be recorded until it is dropped.
    fn step(&self) -> Box<dyn Step + '_>;
}

/// Changes that take effect together: no queue may see some of them without the rest.
pub trait Step {
    /// Whether no submission is unfinished. Only then may a write also hold bytes that the guest did not change.
    fn is_idle(&self) -> bool;

    /// `span` now holds zeros.
    fn map(&mut self, span: Span);

    /// `span` now shows the memory at `original`.
    fn alias(&mut self, span: Span, original: GuestAddress);

    /// `span` is gone.
    fn unmap(&mut self, span: Span);

    /// The guest has stored `bytes`.
    fn write(&mut self, address: GuestAddress, bytes: &[u8]);
}
