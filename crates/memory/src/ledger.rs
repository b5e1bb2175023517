//! What is known of each byte: who holds its newest value, and how the guest's writes to it are found.

use crate::baselines::{Baselines, InPage, ZEROS, pages};
use crate::history::History;
use crate::map::Map;
use crate::recorder::Recorder;
use crate::span::{PAGE, Span};
use crate::span_set::SpanSet;
use crate::storage::Watch;
use std::collections::VecDeque;
use std::sync::Arc;

/// What the guest's side has done since the backend last asked.
#[derive(Debug, Default)]
pub struct Changes {
    /// Mapped or unmapped: whatever the device holds there is void, and no longer claimed.
    pub remapped: SpanSet,
    /// Written: the guest's bytes are the newest, and no longer claimed.
    pub written: SpanSet,
}

/// What is kept while a capture runs.
pub(crate) struct Recording {
    pub recorder: Arc<dyn Recorder>,
    /// The trapped pages that have been opened for writing since the last step. All others trap writes.
    pub dirty: SpanSet,
    /// Those pages, without the writes that the capture lacks.
    pub recorded: Baselines,
    /// The latest labels that queues have waited for.
    pub labels: VecDeque<Span>,
    /// What the GPU has written in the frontend's memory, and has yet to be checked.
    pub results: SpanSet,
}

#[derive(Default)]
pub(crate) struct Ledger {
    pub claimed: SpanSet,
    /// Claims on `untrapped` memory that have yet to be published.
    pub unpublished: SpanSet,
    /// Pages that can hold anything but zeros.
    pub touched: SpanSet,
    /// Trapped pages whose place in `touched` has been checked with the system.
    pub examined: SpanSet,
    pub changes: Changes,
    pub history: History,
    pub mapped_bytes: u64,
    pub logged_reads: SpanSet,
    /// Pages that the system refused to protect, until that has been reported.
    pub unprotected: Option<Span>,

    /// Where the guest's code reaches memory unseen: reported, compared and pinned pages.
    pub untrapped: SpanSet,
    /// The part of that in which its writes are not reported either.
    pub compared: SpanSet,
    /// Trapped pages that system calls are using, once for each call.
    pub pinned: Vec<Span>,
    /// Untrapped pages as Doorbell last saw or stored them. The device has no copy of a page that has no baseline.
    /// While a capture runs, it has seen only zeros in such a page.
    pub baselines: Baselines,
    /// The pages in which the guest's writes have turned up since all compared memory was last scanned from its start.
    pub recent: SpanSet,
    pub recording: Option<Recording>,
}

impl Ledger {
    pub fn is_claimed(&self, map: &Map, span: Span) -> bool {
        !self.claimed.is_empty() && map.views_of(span).iter().any(|&view| self.claimed.overlaps(view))
    }

    /// Makes sure of hearing what `watch` asks for, through every address of the bytes of `span`.
    pub fn watch(&mut self, map: &Map, span: Span, watch: Watch) {
        for view in map.views_of(span) {
            self.trap(map, view, watch);
            let untrapped = self.untrapped.within(view).flat_map(|part| map.within(part));
            for bytes in untrapped.flat_map(|(region, part)| pages(region, part)) {
                self.baselines.get_or(bytes, || if self.recording.is_some() { Box::new(*ZEROS) } else { bytes.copy() });
            }
        }
    }

    /// Traps at least `watch` in those parts of `view` that are trapped at all.
    pub fn trap(&mut self, map: &Map, view: Span, watch: Watch) {
        for (region, part) in self.untrapped.gaps(view).flat_map(|part| map.within(part)) {
            if !region.storage().watch(region.range(part), watch) {
                self.unprotected = Some(part);
            }
        }
    }

    /// Whether a store to memory must be made in any baseline too.
    #[inline]
    pub fn has_baselines(&self) -> bool {
        !self.baselines.is_empty() || self.recording.is_some()
    }

    /// Lets `change` do to each baseline of `bytes` what Doorbell itself has done to them.
    pub fn update_baselines(&mut self, map: &Map, bytes: InPage<'_>, mut change: impl FnMut(&mut [u8])) {
        if let Some(recording) = &mut self.recording {
            recording.recorded.get_mut(bytes).map(&mut change);
            if map.views_of(bytes.span).iter().any(|&view| self.untrapped.overlaps(view)) {
                self.baselines.get_or(bytes, || Box::new(*ZEROS));
            }
        }
        self.baselines.get_mut(bytes).map(change);
    }

    /// Notes that the guest has written in `span`, which may be a label that announces other writes.
    pub fn note_recent(&mut self, span: Span) {
        if !self.compared.is_empty() || self.recording.is_some() {
            self.recent.insert(span.aligned(PAGE));
        }
    }
}
