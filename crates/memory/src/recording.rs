//! Telling a capture of the guest's writes, and of nothing that the GPU wrote.
//!
//! A replay lets its queues run between any two steps. So each step must be a consistent cut of every guest thread: if
//! it has a label, it has what was written before that label. Trapped pages are all protected before any is read, which
//! stops each thread at its next write. Untrapped memory is scanned until a pass finds nothing. Where a busy thread
//! prevents that, the cut is still consistent for the labels that queues are known to wait for, which go first.

use crate::address_space::{Memory, MemoryError};
use crate::baselines::{Baselines, InPage, ZEROS, changed_runs, pages};
use crate::ledger::{Ledger, Recording};
use crate::map::Map;
use crate::recorder::{Recorder, Step};
use crate::shared::compare;
use crate::span::{GuestAddress, Span};
use crate::span_set::SpanSet;
use crate::storage::{Region, Sharing, Watch};
use crate::untouched::never_written;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// The most passes over untrapped memory in one step.
const PASSES: usize = 4;
/// How many labels are remembered.
const LABELS: usize = 256;

/// Records how `bytes` changed. Where the GPU cannot change their page, scattered changes make one write.
fn tell_changes(step: &mut dyn Step, bytes: InPage<'_>, is_claimed: bool, old: &[u8], new: &[u8]) {
    if step.is_idle() && !is_claimed && changed_runs(old, new, 0).nth(1).is_some() {
        return step.write(bytes.span.start, new);
    }
    changed_runs(old, new, 0).for_each(|run| step.write(bytes.span.start + run.start as u64, &new[run]));
}

/// Records the pages of `parts` that are not zeros.
fn tell_contents(step: &mut dyn Step, ledger: &Ledger, parts: &[(&Region, Span)]) {
    let is_trapped = |(region, _): &(&Region, Span)| region.sharing() == Sharing::Trapped;
    let zeros = never_written(&parts.iter().copied().filter(is_trapped).collect::<Vec<_>>());
    for &(region, part) in parts {
        let written = ledger.touched.within(part).flat_map(|touched| zeros.gaps(touched));
        for bytes in written.flat_map(|written| pages(region, written)) {
            match ledger.baselines.get(bytes) {
                Some(baseline) if baseline != ZEROS => step.write(bytes.span.start, baseline),
                // The next scan finds an untrapped page that has no baseline.
                None if !ledger.untrapped.overlaps(bytes.span) && !region.holds(bytes.span.start, ZEROS) => {
                    step.write(bytes.span.start, &bytes.copy()[..]);
                }
                _ => {}
            }
        }
    }
}

/// Records the mappings in `span` that are `wanted`, and their bytes. `aliases` are the parts that show known memory.
fn tell_mappings(
    step: &mut dyn Step,
    (map, ledger): (&Map, &Ledger),
    span: Span,
    wanted: impl Fn(Sharing) -> bool,
    aliases: Vec<(Span, GuestAddress)>,
) {
    let aliased: SpanSet = aliases.iter().map(|&(part, _)| part).collect();
    let parts = aliased.gaps(span).flat_map(|gap| map.within(gap));
    let parts: Vec<_> = parts.filter(|(region, _)| wanted(region.sharing())).collect();
    parts.iter().for_each(|&(_, part)| step.map(part));
    for (part, original) in aliases {
        if map.within(part).all(|(region, _)| wanted(region.sharing())) {
            step.alias(part, original);
        }
    }
    tell_contents(step, ledger, &parts);
}

fn tell_everything(step: &mut dyn Step, map: &Map, ledger: &Ledger, wanted: impl Fn(Sharing) -> bool) {
    let aliases = map.originals(Span::GUEST).filter(|&(part, original)| original < part.start).collect();
    tell_mappings(step, (map, ledger), Span::GUEST, wanted, aliases);
}

impl Memory {
    /// Describes the memory that [`map`](Self::map) made, and brings all memory up to date. No work may be running.
    pub fn describe_private(&self, step: &mut dyn Step) -> Result<(), MemoryError> {
        self.fetch(Span::GUEST)?;
        tell_everything(step, &self.map.read(), &self.ledger.lock(), |sharing| sharing == Sharing::Private);
        Ok(())
    }

    /// Describes all memory, and from then on each change that the guest makes. No work may be running.
    pub fn start_recording(&self, recorder: Arc<dyn Recorder>) -> Result<(), MemoryError> {
        self.fetch(Span::GUEST)?;
        let (_guest, map) = (self.guest.read(), self.map.read());
        let ledger = &mut *self.ledger.lock();
        ledger.trap(&map, Span::GUEST, Watch::Writes);
        if let Some(span) = ledger.unprotected.take() {
            return Err(MemoryError::Unprotected(span));
        }
        tell_everything(&mut *recorder.step(), &map, ledger, |_| true);
        let (dirty, recorded, labels, results) = Default::default();
        ledger.recording = Some(Recording { recorder, dirty, recorded, labels, results });
        self.scans.store(true, Ordering::Release);
        self.record_writes(&map, ledger);
        Ok(())
    }

    /// Tells the recorder no more.
    pub fn stop_recording(&self) {
        self.ledger.lock().recording = None;
    }

    /// Records all that the guest has written as one step, if a capture is running.
    pub(crate) fn record_writes(&self, map: &Map, ledger: &mut Ledger) {
        let Some(recording) = &mut ledger.recording else { return };
        let (dirty, mut recorded) = (std::mem::take(&mut recording.dirty), std::mem::take(&mut recording.recorded));
        let labels: SpanSet = recording.labels.iter().flat_map(|&label| map.views_of(label)).collect();
        let recorder = recording.recorder.clone();
        let step = &mut *recorder.step();
        ledger.recent.clear();

        dirty.iter().for_each(|span| ledger.trap(map, span, Watch::Writes));
        self.note_refusal(ledger);
        for bytes in dirty.iter().flat_map(|span| map.within(span)).flat_map(|(region, part)| pages(region, part)) {
            if let Some(old) = recorded.remove(bytes) {
                tell_changes(step, bytes, ledger.is_claimed(map, bytes.span), &old[..], &bytes.copy()[..]);
            }
        }

        let known: Vec<Span> = labels.iter().flat_map(|label| ledger.untrapped.within(label)).collect();
        let rest: Vec<Span> = ledger.untrapped.iter().flat_map(|span| labels.gaps(span)).collect();
        for _ in 0..PASSES {
            self.record_scan(step, map, ledger, &known);
            if !self.record_scan(step, map, ledger, &rest) {
                break;
            }
        }
    }

    /// Records and journals what has changed in `spans`, and says whether anything has.
    fn record_scan(&self, step: &mut dyn Step, map: &Map, ledger: &mut Ledger, spans: &[Span]) -> bool {
        let mut found = Vec::new();
        let Ledger { baselines, claimed, .. } = ledger;
        for bytes in spans.iter().flat_map(|&span| map.within(span)).flat_map(|(region, part)| pages(region, part)) {
            let Some(baseline) = baseline_unless_zeros(baselines, bytes) else { continue };
            let is_claimed = || map.views_of(bytes.span).iter().any(|&view| claimed.overlaps(view));
            compare(bytes, baseline, is_claimed, &mut found, |old, new| {
                tell_changes(step, bytes, is_claimed(), old, new)
            });
        }
        let any = !found.is_empty();
        self.note_found(map, ledger, found);
        any
    }

    /// Records what `part` of `region` holds, for a write that did not fault.
    pub(crate) fn record_bytes(map: &Map, ledger: &mut Ledger, region: &Region, part: Span) {
        let recorder = ledger.recording.as_ref().map(|recording| recording.recorder.clone());
        let mut step = recorder.as_ref().map(|recorder| recorder.step());
        if ledger.has_baselines() {
            for bytes in pages(region, part) {
                let new = &bytes.copy()[bytes.range()];
                ledger.update_baselines(map, bytes, |baseline| baseline.copy_from_slice(new));
                step.iter_mut().for_each(|step| step.write(bytes.span.start, new));
            }
        }
    }

    /// Records what is now mapped at `span`: all of it one region, or nothing.
    pub(crate) fn record_mapping(&self, map: &Map, ledger: &mut Ledger, span: Span) {
        let Some(recording) = &mut ledger.recording else { return };
        recording.results.remove(span);
        let recorder = recording.recorder.clone();
        if map.within(span).next().is_none() {
            return recorder.step().unmap(span);
        }
        ledger.trap(map, span, Watch::Writes);
        self.note_refusal(ledger);
        tell_mappings(&mut *recorder.step(), (map, ledger), span, |_| true, map.originals(span).collect());
    }

    pub(crate) fn record_label(ledger: &mut Ledger, label: Span) {
        if let Some(Recording { labels, .. }) = &mut ledger.recording
            && !labels.contains(&label)
        {
            labels.truncate(LABELS - 1);
            labels.push_front(label);
        }
    }

    /// Notes that the GPU has written `span`, for a capture to check.
    #[inline]
    pub(crate) fn note_result(map: &Map, ledger: &mut Ledger, span: Span) {
        if let Some(recording) = &mut ledger.recording {
            let shared = map.within(span).filter(|(region, _)| region.sharing() != Sharing::Private);
            recording.results.extend(shared.map(|(_, part)| part));
        }
    }

    /// Fetches the results in the frontend's memory, and gives all that the GPU has written there and that has yet to
    /// be [`checked`](Self::checked).
    pub fn unchecked_results(&self) -> Result<Vec<Span>, MemoryError> {
        let claimed: Vec<Span> = {
            let (map, ledger) = (self.map.read(), self.ledger.lock());
            let parts = ledger.claimed.iter().flat_map(|span| map.within(span));
            parts.filter(|(region, _)| region.sharing() != Sharing::Private).map(|(_, part)| part).collect()
        };
        claimed.into_iter().try_for_each(|span| self.fetch(span))?;
        Ok(self.ledger.lock().recording.iter().flat_map(|recording| recording.results.iter()).collect())
    }

    /// Whether the GPU may have written any of the frontend's memory in `span` that has yet to be checked.
    pub fn has_unchecked_results(&self, span: Span) -> bool {
        let (map, ledger) = (self.map.read(), self.ledger.lock());
        let Some(recording) = &ledger.recording else { return false };
        let is_claimed =
            |(region, part): (&Region, _)| region.sharing() != Sharing::Private && ledger.claimed.overlaps(part);
        recording.results.overlaps(span) || map.within(span).any(is_claimed)
    }

    /// Says that a capture has a check on `span`.
    pub fn checked(&self, span: Span) {
        if let Some(recording) = &mut self.ledger.lock().recording {
            recording.results.remove(span);
        }
    }

    /// What a replay holds in `span`: the newest bytes, without the guest's writes that have yet to be recorded.
    pub fn read_recorded(&self, span: Span) -> Result<Vec<u8>, MemoryError> {
        self.fetch(span)?;
        let (map, ledger) = (self.map.read(), self.ledger.lock());
        if let Some(address) = map.first_unmapped(span) {
            return Err(MemoryError::Unmapped(address));
        }
        let mut out = vec![0; span.len() as usize];
        for bytes in map.within(span).flat_map(|(region, part)| pages(region, part)) {
            let out = &mut out[bytes.span.offsets_from(span.start)];
            let recorded = ledger.recording.as_ref().and_then(|recording| recording.recorded.get(bytes));
            match recorded.or_else(|| ledger.baselines.get(bytes)) {
                Some(baseline) => out.copy_from_slice(baseline),
                None if ledger.untrapped.overlaps(bytes.span) => {}
                None => assert!(bytes.region.read(bytes.span.start, out)),
            }
        }
        Ok(out)
    }
}

/// The baseline of `bytes`, unless they have none and are still zeros.
fn baseline_unless_zeros<'a>(baselines: &'a mut Baselines, bytes: InPage<'_>) -> Option<&'a mut [u8]> {
    let is_zeros = || bytes.region.holds(bytes.span.start, &ZEROS[..bytes.span.len() as usize]);
    if baselines.get(bytes).is_none() && is_zeros() { None } else { Some(baselines.get_or(bytes, || Box::new(*ZEROS))) }
}
