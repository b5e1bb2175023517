//! Giving results back to the guest.
//!
//! A thread that reads a result holds the backend's lock only to record a copy, and to hand the bytes over. It waits
//! without it, so recording goes on meanwhile. What the guest keeps reading is copied as soon as it has been written, and a
//! read of that waits for its writer alone.

use std::collections::VecDeque;

use memory::Span;

use crate::acquire::Result;
use crate::recorder::Recorder;
use crate::recording::Waiter;

/// A readback also brings the results that lie this near, which the guest is likely to read next.
const NEIGHBOURHOOD: u64 = 256 << 10;
/// More than so many bytes are not given a buffer of their own, and pass through a small one under the lock.
const MOST_AT_ONCE: u64 = 64 << 20;
/// How many spans are read back early, and for how many flushes after the guest last read one.
const MOST_EARLY: usize = 64;
const PATIENCE: u8 = 8;

/// The spans that the guest has read lately, each with the number of early copies that it has left unread since.
#[derive(Default)]
pub(crate) struct EarlyReadback(VecDeque<(Span, u8)>);

impl Recorder {
    /// Starts to read back what the device has of `span`, and gives what to wait for before [`fetch`](Self::fetch).
    pub(crate) fn start_fetch(&mut self, span: Span) -> Result<Option<Waiter>> {
        let around = span.aligned(NEIGHBOURHOOD);
        self.cx.residency.confirm_claims(&mut self.cx.recording, around)?;
        let claimed = self.cx.memory().claimed(span);
        if claimed.is_empty() || around.len() > MOST_AT_ONCE {
            return Ok(None);
        }
        self.early.0.retain(|&(known, _)| known != around);
        self.early.0.push_front((around, 0));
        self.early.0.truncate(MOST_EARLY);
        if !claimed.iter().all(|&span| self.cx.residency.is_being_read_back(span)) {
            self.start_readback(&self.cx.memory().claimed(around))?;
        }
        let Some(serial) = self.cx.residency.last_readback(span) else { return Ok(None) };
        if serial > self.cx.device().finished() {
            self.cx.statistics.fetches += 1;
        }
        Ok(self.cx.waiter(serial)?)
    }

    fn start_readback(&mut self, claimed: &[Span]) -> Result<()> {
        claimed.iter().try_for_each(|&span| self.images.before_read(&mut self.cx, span))?;
        self.cx.residency.start_readback(&mut self.cx.recording, claimed)
    }

    /// Starts to read back what has been written of the spans that the guest keeps reading.
    pub(crate) fn read_back_early(&mut self) -> Result<()> {
        let mut written = Vec::new();
        self.early.0.retain_mut(|(span, unread)| {
            // Tiling an image back costs too much to do it on a guess.
            let spans = self.cx.residency.newly_claimed(*span).filter(|&span| !self.images.may_be_newer(span));
            let before = written.len();
            written.extend(spans);
            *unread += u8::from(written.len() > before);
            *unread < PATIENCE
        });
        let written: memory::SpanSet = written.into_iter().collect();
        self.start_readback(&written.iter().collect::<Vec<_>>())
    }

    /// Writes the device's newer bytes in and around `span` back, and waits for whatever that takes.
    pub(crate) fn fetch(&mut self, span: Span) -> Result<()> {
        let _span = tracing::debug_span!("fetch", %span).entered();
        self.absorb_changes()?;
        let around = span.aligned(NEIGHBOURHOOD);
        self.cx.residency.confirm_claims(&mut self.cx.recording, around)?;
        self.cx.residency.finish_readbacks(self.cx.recording.device().finished());
        if self.cx.memory().claimed(span).is_empty() {
            return Ok(());
        }
        self.write_back(&self.cx.memory().claimed(around))
    }

    /// The same under each of the addresses that its bytes have.
    pub(crate) fn fetch_every_view(&mut self, span: Span) -> Result<()> {
        self.cx.memory().aliases(span).into_iter().chain([span]).try_for_each(|view| self.fetch(view))
    }

    pub(crate) fn write_back(&mut self, claimed: &[Span]) -> Result<()> {
        claimed.iter().try_for_each(|&span| self.images.before_read(&mut self.cx, span))?;
        self.cx.residency.fetch(&mut self.cx.recording, claimed)
    }
}
