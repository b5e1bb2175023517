//! Page protection on the views of memory that the guest's own code uses.
//!
//! A page is always protected at least as strictly as Doorbell and the guest want, and may be protected more strictly:
//! that costs a fault, which opens it. Linux makes a mapping of each run of equal pages, and a process that has used
//! up its mappings cannot even allocate. So when there are many runs, short ones take on their neighbours' protection.

use super::protection::{self, Access, Protect, Protection};
use cp::memory::{GuestAddress, Span, SpanMap, SpanSet};
use parking_lot::Mutex;
use smallvec::SmallVec;
use std::cell::Cell;
use std::ptr::NonNull;

/// Linux's default `vm.max_map_count`.
const USUAL_MAPPINGS: usize = 65_530;
/// A protected run can cost two mappings, so runs take a quarter of the process's at most.
const MAPPINGS_FOR_EACH_RUN: usize = 8;
const FEWEST_RUNS: usize = 16;

/// A host address less the guest address that it shows.
type Shift = u64;

fn shifted(span: Span, shift: Shift) -> Span {
    Span::from_raw(span.start.get().wrapping_add(shift), span.end.get().wrapping_add(shift))
}

/// A protection for each page. Those with none are read-write.
#[derive(Default)]
struct Levels(SpanMap<Protection>);

impl Levels {
    fn at(&self, address: GuestAddress) -> Protection {
        self.0.get(address).map_or(Protection::ReadWrite, |(_, &level)| level)
    }

    fn runs(&self, span: Span) -> SmallVec<[(Span, Protection); 4]> {
        let open = self.0.gaps(span).map(|gap| (gap, Protection::ReadWrite));
        self.0.within(span).map(|(run, &level)| (run, level)).chain(open).collect()
    }

    fn set(&mut self, span: Span, level: Protection) {
        if level == Protection::ReadWrite { self.0.remove(span) } else { self.0.insert_joined(span, level) }
    }

    fn change(&mut self, span: Span, change: impl Fn(Protection) -> Protection) {
        for (run, old) in self.runs(span) {
            if change(old) != old {
                self.set(run, change(old));
            }
        }
    }
}

/// All spans but those of `by_guest` are host addresses.
#[derive(Default)]
struct Pages {
    /// An entry for each mapping.
    by_host: SpanMap<Shift>,
    by_guest: SpanMap<Shift>,
    doorbells: Levels,
    guests: Levels,
    /// What the system has been told.
    applied: Levels,
    /// How often that has changed.
    changes: u64,
    ever_protected: SpanSet,
    executable: SpanSet,
    /// Views of which the system has yet to be asked whether they are executable.
    unqueried: SpanSet,
    /// What system calls are using, once for each call. They cannot fault, so it is never protected needlessly.
    pinned: Vec<Span>,
    most_runs: usize,
    /// The number of runs at which they are next joined.
    coarsen_at: usize,
}

/// Whose fault a page fault is.
pub(super) enum Cause {
    /// Doorbell protects the page at this guest address.
    Trap(GuestAddress),
    /// It did, and another thread has opened the page since.
    Stale,
    Foreign,
}

thread_local! {
    /// The page of this thread's last fault, and `Pages::changes` when that had been dealt with.
    static LAST_FAULT: Cell<(u64, u64)> = const { Cell::new((0, 0)) };
}

/// The protection of all of one GPU's trapped memory. Its lock comes after `Memory`'s.
pub(crate) struct Traps {
    protect: Protect,
    page_bytes: u64,
    pages: Mutex<Pages>,
}

impl Traps {
    pub fn new(protect: Protect) -> Self {
        let limit =
            std::fs::read_to_string("/proc/sys/vm/max_map_count").ok().and_then(|text| text.trim().parse().ok());
        let most_runs = limit.unwrap_or(USUAL_MAPPINGS) / MAPPINGS_FOR_EACH_RUN;
        let pages = Pages { most_runs, coarsen_at: most_runs, ..Pages::default() };
        Self { protect, page_bytes: region::page::size() as u64, pages: Mutex::new(pages) }
    }

    /// The whole host pages that `span` touches.
    pub fn whole_pages(&self, span: Span) -> Span {
        span.aligned(self.page_bytes)
    }

    pub(super) fn add_view(&self, view: Span, address: GuestAddress) {
        let (pages, shift) = (&mut *self.pages.lock(), view.start.get().wrapping_sub(address.get()));
        pages.by_host.insert(view, shift);
        pages.by_guest.insert(address.span(view.len()), shift);
        pages.unqueried.insert(view);
    }

    /// Takes Doorbell's own protection off, and forgets the view.
    pub(super) fn remove_view(&self, view: Span, address: GuestAddress) {
        self.relax(view, Protection::ReadWrite);
        let pages = &mut *self.pages.lock();
        pages.by_host.remove(view);
        pages.by_guest.remove(address.span(view.len()));
        [&mut pages.guests, &mut pages.applied].into_iter().for_each(|levels| levels.0.remove(view));
        [&mut pages.ever_protected, &mut pages.executable, &mut pages.unqueried]
            .into_iter()
            .for_each(|set| set.remove(view));
    }

    /// Protects `view` at least so, and says whether the system allowed it.
    pub(super) fn tighten(&self, view: Span, level: Protection) -> bool {
        let (pages, view) = (&mut *self.pages.lock(), self.whole_pages(view));
        pages.doorbells.change(view, |old| old.max(level));
        let weaker = pages.applied.runs(view).into_iter().filter(|&(_, applied)| applied < level);
        weaker.map(|(run, _)| run).filter(|&run| !self.apply_or_coarsen(pages, run, level)).count() == 0
    }

    /// Protects `view` no more than so, unless the guest wants more.
    pub(super) fn relax(&self, view: Span, level: Protection) {
        let (pages, view) = (&mut *self.pages.lock(), self.whole_pages(view));
        pages.doorbells.change(view, |old| old.min(level));
        self.apply_wishes(pages, view);
    }

    pub fn set_guest_protection(&self, span: Span, level: Protection) {
        let pages = &mut *self.pages.lock();
        for view in self.views_of(pages, span) {
            pages.guests.set(view, level);
            self.apply_wishes(pages, view);
        }
    }

    /// Says whether the system allowed it.
    pub fn set_guest_executable(&self, span: Span, is_executable: bool) -> bool {
        let pages = &mut *self.pages.lock();
        let mut allowed = true;
        for view in self.views_of(pages, span) {
            pages.unqueried.remove(view);
            if is_executable {
                pages.executable.insert(view)
            } else {
                pages.executable.remove(view)
            }
            for (run, level) in pages.applied.runs(view) {
                allowed &= self.apply_or_coarsen(pages, run, level);
            }
        }
        allowed
    }

    pub fn pin(&self, span: Span) {
        self.pages.lock().pinned.push(span);
    }

    pub fn unpin(&self, span: Span) {
        let pinned = &mut self.pages.lock().pinned;
        pinned.iter().position(|&other| other == span).map(|index| pinned.swap_remove(index));
    }

    /// Whether all of `span` is as open as the guest wants it.
    pub fn is_open(&self, span: Span) -> bool {
        let pages = self.pages.lock();
        let mut applied = self.views_of(&pages, span).into_iter().flat_map(|view| pages.applied.runs(view));
        applied.all(|(run, level)| pages.guests.runs(run).iter().all(|&(_, wanted)| wanted >= level))
    }

    fn views_of(&self, pages: &Pages, span: Span) -> Vec<Span> {
        pages.by_guest.within(span).map(|(part, &shift)| self.whole_pages(shifted(part, shift))).collect()
    }

    /// Why an access at a host address faulted.
    pub(super) fn cause(&self, host: GuestAddress, access: Access) -> Cause {
        let pages = self.pages.lock();
        let Some((_, &shift)) = pages.by_host.get(host) else { return Cause::Foreign };
        if !pages.guests.at(host).allows(access) || !pages.ever_protected.overlaps(host.span(1)) {
            return Cause::Foreign;
        }
        if !pages.applied.at(host).allows(access) {
            return Cause::Trap(GuestAddress::from_raw(host.get().wrapping_sub(shift)));
        }
        // An access that faults twice with nothing changed in between has some other cause.
        let fault = (host.get() / self.page_bytes, pages.changes);
        if LAST_FAULT.replace(fault) == fault { Cause::Foreign } else { Cause::Stale }
    }

    /// Ends a fault that was a trap, and says whether the access is worth making again.
    pub(super) fn end_fault(&self, host: GuestAddress, access: Access) -> bool {
        let pages = self.pages.lock();
        let fault = (host.get() / self.page_bytes, pages.changes);
        // If the page is still closed, either the GPU has taken it again or the system refuses to open it.
        LAST_FAULT.replace(fault) != fault || pages.applied.at(host).allows(access)
    }

    /// Protects `view` just as strictly as is wanted.
    fn apply_wishes(&self, pages: &mut Pages, view: Span) {
        for (ours, doorbells) in pages.doorbells.runs(view) {
            for (both, guests) in pages.guests.runs(ours) {
                let level = doorbells.max(guests);
                if pages.applied.runs(both).iter().any(|&(_, applied)| applied != level) {
                    self.apply_or_coarsen(pages, both, level);
                }
            }
        }
    }

    fn apply_or_coarsen(&self, pages: &mut Pages, run: Span, level: Protection) -> bool {
        if pages.unqueried.overlaps(run) {
            query_executable(pages);
        }
        if pages.applied.0.len() >= pages.coarsen_at {
            self.coarsen(pages);
        }
        if self.apply(pages, run, level) {
            return true;
        }
        // Something else has taken the process's mappings, so Doorbell gives most of its own back.
        pages.most_runs = FEWEST_RUNS.max(pages.applied.0.len() / 2);
        self.coarsen(pages);
        self.apply(pages, run, level)
    }

    fn apply(&self, pages: &mut Pages, run: Span, level: Protection) -> bool {
        let mut allowed = true;
        for (view, _) in pages.by_host.within(run) {
            let plain = pages.executable.gaps(view).map(|part| (part, false));
            for (part, is_executable) in pages.executable.within(view).map(|part| (part, true)).chain(plain) {
                let start = NonNull::new(std::ptr::with_exposed_provenance_mut(part.start.get() as usize));
                let bytes = start.map(|start| NonNull::slice_from_raw_parts(start, part.len() as usize));
                if bytes.is_some_and(|bytes| protection::apply(&self.protect, bytes, level, is_executable)) {
                    pages.applied.set(part, level);
                    pages.changes += 1;
                } else {
                    allowed = false;
                }
            }
        }
        if level != Protection::ReadWrite {
            pages.ever_protected.insert(run);
        }
        allowed
    }

    /// Halves the number of runs, as far as that is possible, by closing ever longer gaps between them.
    #[cold]
    fn coarsen(&self, pages: &mut Pages) {
        let pinned: SpanSet = pages.pinned.iter().flat_map(|&span| self.views_of(pages, span)).collect();
        let mut longest = self.page_bytes;
        while pages.applied.0.len() > pages.most_runs / 2 && longest < GuestAddress::LIMIT.get() {
            let runs: Vec<_> = pages.applied.0.iter().map(|(run, &level)| (run, level)).collect();
            for &[(first, first_level), (second, second_level)] in runs.array_windows() {
                let gap = Span { start: first.end, end: second.start };
                let (weak, level) = match first_level.cmp(&second_level) {
                    _ if !gap.is_empty() => (gap, first_level.min(second_level)),
                    std::cmp::Ordering::Less => (first, second_level),
                    _ => (second, first_level),
                };
                let is_ours = || pages.by_host.gaps(weak).next().is_none() && !pages.unqueried.overlaps(weak);
                if weak.len() <= longest && is_ours() && !pinned.overlaps(weak) {
                    self.apply(pages, weak, level);
                }
            }
            longest *= 4;
        }
        pages.coarsen_at = pages.applied.0.len() + pages.most_runs / 2;
    }
}

/// Asks the system which of the new views are executable. It lists all mappings, so all are asked about at once.
#[cold]
fn query_executable(pages: &mut Pages) {
    let unqueried = std::mem::take(&mut pages.unqueried);
    let hull = unqueried.iter().fold(Span::EMPTY, Span::hull);
    let start = std::ptr::without_provenance::<u8>(hull.start.get() as usize);
    for region in region::query_range(start, hull.len() as usize).into_iter().flatten().map_while(Result::ok) {
        if region.is_executable() {
            let range = region.as_range();
            pages.executable.extend(unqueried.within(Span::from_raw(range.start as u64, range.end as u64)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Arc;

    #[test]
    fn pages_are_protected_more_coarsely_when_the_system_runs_out_of_mappings() {
        const VIEW: usize = 1 << 20;
        let (page, system) = (region::page::size(), Arc::new(Mutex::new([Protection::ReadWrite; 600])));
        let table = system.clone();
        let traps = Traps::new(Arc::new(move |pages, level| {
            let mut after = *table.lock();
            after[(pages.addr().get() - VIEW) / page..][..pages.len() / page].fill(level);
            if after.chunk_by(|a, b| a == b).count() > 80 { protection::refuse() } else { *table.lock() = after }
        }));
        let pages = |first: usize, count: usize| Span::new((VIEW + first * page) as u64, (count * page) as u64);
        traps.add_view(pages(0, 600), pages(0, 600).start);
        traps.pages.lock().unqueried.clear();
        traps.pin(pages(300, 1));

        let (mut random, mut wanted) = (fastrand::Rng::with_seed(1), [Protection::ReadWrite; 600]);
        for _ in 0..1500 {
            let index = random.usize(..600);
            let level = random.choice([Protection::ReadWrite, Protection::Read, Protection::NoAccess]).unwrap();
            if level < wanted[index] {
                traps.relax(pages(index, 1), level);
                wanted[index] = level;
                assert_eq!(system.lock()[index], level);
            } else if index != 300 {
                assert!(traps.tighten(pages(index, 1), level));
                wanted[index] = level;
            }
            let system = system.lock();
            assert!(system.iter().zip(&wanted).all(|(applied, wanted)| applied >= wanted));
            assert_eq!(system[300], Protection::ReadWrite);
        }
    }
}
