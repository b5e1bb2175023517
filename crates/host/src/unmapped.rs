//! Warnings of descriptors whose memory is all unmapped. Those are harmless, but mostly mean that the frontend has
//! missed a mapping.

use std::cell::RefCell;

use memory::{Memory, Span};
use rustc_hash::FxHashSet;

/// No more than so many are logged.
const MOST_WARNINGS: usize = 1024;

#[derive(Default)]
pub(crate) struct UnmappedDescriptors(RefCell<FxHashSet<Span>>);

impl UnmappedDescriptors {
    /// Logs that work uses a descriptor of `span`, if that is all unmapped and it has not been said. A null descriptor
    /// is no mistake.
    #[cold]
    pub fn note(&self, memory: &Memory, kind: &str, span: Span) {
        if !memory.mapped(span).is_empty() {
            return;
        }
        let mut told = self.0.borrow_mut();
        if span.start.get() != 0 && told.len() < MOST_WARNINGS && told.insert(span) {
            tracing::warn!("a program uses {kind} at {span}, which is all unmapped: it reads zeros and drops writes");
        }
    }
}
