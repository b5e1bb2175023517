//! A log of what the GPU reads, for tools that keep only the memory that some work needs.

use crate::address_space::Memory;
use crate::span::Span;
use crate::span_set::SpanSet;
use crate::storage::Region;
use std::sync::atomic::Ordering;

impl Memory {
    /// Starts the log. It has at least all that is read from now on, but for the reads of preparations.
    pub fn log_reads(&self) {
        self.logs_reads.store(true, Ordering::Release);
    }

    /// What the log holds.
    pub fn logged_reads(&self) -> SpanSet {
        self.ledger.lock().logged_reads.clone()
    }

    #[inline]
    pub(crate) fn log_read(&self, span: Span) {
        if self.logs_reads.load(Ordering::Acquire) {
            self.ledger.lock().logged_reads.insert(span);
        }
    }

    /// A backend with no copies reads through regions, anywhere in them.
    #[inline]
    pub(crate) fn log_lent(&self, region: &Region) {
        if self.device.get().is_none() {
            self.log_read(region.span());
        }
    }
}
