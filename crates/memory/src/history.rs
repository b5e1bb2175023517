//! Where memory has changed lately, so that a reader need not read again to know that its bytes still hold.
//!
//! Every write, claim and change of mapping is noted under the ledger's lock, once it has taken effect. So whatever a
//! reader that began at some [`Moment`] can have missed is noted from that moment on. A guest's own code writes shared
//! memory unseen, so once any is mapped the history says nothing.

use crate::address_space::Memory;
use crate::ledger::Ledger;
use crate::span::Span;
use crate::span_set::SpanSet;
use std::collections::VecDeque;
use std::sync::atomic::Ordering;

const KEPT_CHANGES: usize = 4096;

/// A point in the history of a [`Memory`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment(u64);

#[derive(Default)]
pub(crate) struct History {
    latest: VecDeque<Span>,
    pub has_shared_memory: bool,
}

impl Memory {
    pub(crate) fn note_change(&self, ledger: &mut Ledger, span: Span) {
        let latest = &mut ledger.history.latest;
        if latest.len() == KEPT_CHANGES {
            latest.pop_front();
        }
        latest.push_back(span);
        self.changes_noted.store(self.changes_noted.load(Ordering::Relaxed) + 1, Ordering::Release);
    }

    /// The present. It costs one atomic load.
    #[inline]
    pub fn moment(&self) -> Moment {
        Moment(self.changes_noted.load(Ordering::Acquire))
    }

    /// All that may differ from what was read since `moment`. `None` if that is not known, or took over `most` changes.
    pub fn changed_since(&self, moment: Moment, most: usize) -> Option<SpanSet> {
        let ledger = self.ledger.lock();
        let (history, count) = (&ledger.history, (self.moment().0 - moment.0) as usize);
        let is_known = !history.has_shared_memory && count <= most.min(history.latest.len());
        is_known.then(|| history.latest.iter().rev().take(count).copied().collect())
    }
}
