//! Finding out what an operation reaches by running it.
//!
//! This is the last resort, for descriptors that cannot be traced and for pointers into more memory than can be made
//! resident. The operation runs with the descriptors and pages that are known so far, and its shaders report what they
//! miss. If they miss anything, all that they stored is put back, and it runs again with more. So a trial is slow, since
//! each round waits for the GPU, but only a run that missed nothing ever has an effect.
//!
//! What a draw does to its targets cannot be put back. Its rounds are *dry*, with every pixel discarded, and it runs once
//! more when they have found everything.

use std::sync::Arc;

use hashlink::LruCache;
use memory::{PAGE, Span, SpanSet};
use operations::Cause;
use rustc_hash::{FxBuildHasher, FxHashMap};
use shader_translate::descriptor_map::{Key, keyed, missed_keys};
use shader_translate::{Program, Stage};

use crate::acquire::Result;
use crate::encoder::Encoder;
use crate::image::Images;
use crate::pointers::is_small;
use crate::recorder::Recorder;
use crate::recording::{Access, Uses};
use crate::vk::{Buffer, Slice};

/// An operation that still misses something after so many rounds is a fault.
const MOST_ROUNDS: u32 = 1024;
const KEPT_PROGRAMS: usize = 1024;

/// A program by its address, which is its own while an operation holds it, and one of its slots.
type SlotId = (usize, u16);

/// The pages that shaders may load from, and those that they may store to as well.
#[derive(Clone, Default)]
pub(crate) struct Granted {
    pub loads: SpanSet,
    pub stores: SpanSet,
}

/// The pages that each program has reached before, which it will likely reach again.
pub(crate) struct History(LruCache<usize, Granted, FxBuildHasher>);

impl Default for History {
    fn default() -> Self {
        Self(LruCache::with_hasher(KEPT_PROGRAMS, FxBuildHasher))
    }
}

pub(crate) struct Trial {
    /// Whether this run is the operation's real one.
    pub is_final: bool,
    round: u32,
    history: History,
    keys: FxHashMap<SlotId, Vec<Key>>,
    /// The programs that go through the page table, and the pages that they have missed.
    programs: Vec<usize>,
    missed: Granted,
    granted: Granted,
    /// The keyed maps of this round.
    maps: Vec<(SlotId, Buffer)>,
    /// Where this round's shaders store their faults.
    fault_word: Buffer,
    /// The bytes that this round may overwrite, and copies of them.
    saved: SpanSet,
    copies: Vec<(Span, Buffer)>,
}

/// What a round's shaders have reported.
#[derive(Default)]
struct Report {
    has_missed: bool,
    has_faulted: bool,
}

impl Trial {
    /// How a shader of `stage` takes part. `is_paged` says whether it goes through the page table.
    pub fn role(&self, stage: &Stage, is_paged: bool) -> shader_translate::Trial {
        match stage {
            Stage::Pixel(_) if !self.is_final => shader_translate::Trial::Dry,
            _ if is_paged => shader_translate::Trial::Guarded,
            _ => shader_translate::Trial::None,
        }
    }

    /// The keys that a slot is known to need.
    pub fn keys(&self, program: &Arc<Program>, slot: u16) -> &[Key] {
        self.keys.get(&(Arc::as_ptr(program).addr(), slot)).map_or(&[], Vec::as_slice)
    }

    /// Puts a slot's keyed map on the device. The operation must declare that it writes it.
    pub fn add_map(&mut self, cx: &mut Encoder, program: &Arc<Program>, slot: u16, words: &[u32]) -> Result<Slice> {
        let buffer = cx.device_buffer(size_of_val(words) as u64)?;
        let (staged, map) = (cx.stage(bytemuck::cast_slice(words))?, buffer.whole());
        cx.order_early(Uses::new().buffer(map, Access::Overwrite))?.copy(staged, map);
        self.maps.push(((Arc::as_ptr(program).addr(), slot), buffer));
        Ok(map)
    }

    /// Adds to `uses` the pages that `program` is granted, of those that it has `wanted`.
    pub fn declare_pages(
        &mut self,
        (cx, images): (&mut Encoder, &Images),
        program: &Arc<Program>,
        wanted: &[(Span, Access)],
        uses: &mut Uses,
    ) -> Result<()> {
        let id = Arc::as_ptr(program).addr();
        if !self.programs.contains(&id) {
            self.programs.push(id);
            let earlier = self.history.0.get(&id).cloned().unwrap_or_default();
            for &(span, access) in wanted {
                let mut guess = |earlier: &SpanSet, access: Access| {
                    // A program that waits for its own stores would wait in vain for one that is dropped.
                    let is_worth_all = !access.writes() || program.ir().has_loops();
                    let takes_all = is_worth_all && is_small(cx.memory(), span, access, cx.residency.budget.bytes());
                    let spans =
                        if takes_all { vec![span.aligned(PAGE)] } else { earlier.within(span.aligned(PAGE)).collect() };
                    spans.into_iter().for_each(|span| self.granted.add(images.without_images(span, access), access));
                };
                guess(&earlier.loads, Access::Read);
                if access.writes() {
                    guess(&earlier.stores, Access::Write);
                }
            }
        }
        cx.residency.guard_all_but(&mut cx.recording, &self.granted)?;
        for &(span, access) in wanted {
            cx.declare_pages(self.granted.loads.within(span.aligned(PAGE)), Access::Read, uses);
            if access.writes() {
                cx.declare_pages(self.granted.stores.within(span.aligned(PAGE)), Access::Write, uses);
            }
        }
        Ok(())
    }

    /// Keeps a copy of `span`, whose buffers hold its newest bytes, unless this round has one already.
    pub fn save(&mut self, cx: &mut Encoder, span: Span) -> Result<()> {
        let unsaved: Vec<Span> = cx.memory().mapped(span).into_iter().flat_map(|span| self.saved.gaps(span)).collect();
        for span in unsaved {
            let copy = cx.device_buffer(span.len())?;
            let slices = cx.residency.slices(&mut cx.recording, span)?;
            cx.order(Uses::new().guest(span, Access::Read).buffer(copy.whole(), Access::Overwrite))?;
            for (part, slice) in slices {
                cx.commands().copy(slice, copy.whole().part(part.start - span.start, part.len()));
            }
            self.saved.insert(span);
            self.copies.push((span, copy));
        }
        Ok(())
    }

    /// Notes that the guest has written `span`, so that its copy must not be put back.
    pub fn guest_wrote(&mut self, span: Span) {
        self.saved.remove(span);
    }

    /// Waits for the round, and grants what it has missed.
    fn read_report(&mut self, cx: &mut Encoder, images: &Images) -> Result<Report> {
        #[derive(Clone, Copy)]
        enum Part {
            Fault,
            Pages,
            Keys(SlotId),
        }
        let misses = |map: &Buffer| map.whole().part(keyed::MISSES.start.into(), keyed::MISSES.len() as u64);
        let mut parts = vec![(Part::Fault, self.fault_word.whole())];
        parts
            .extend(cx.residency.page_misses().filter(|_| !self.programs.is_empty()).map(|slice| (Part::Pages, slice)));
        parts.extend(self.maps.iter().map(|(slot, map)| (Part::Keys(*slot), misses(map))));
        // Shaders do not declare their reports, so everything is ordered before they are read.
        cx.end_pass();
        cx.order(&Uses::new())?;
        cx.barrier();
        let (mut report, mut pages) = (Report::default(), Vec::new());
        cx.residency.read_back(&mut cx.recording, &Uses::new(), &parts, |part, bytes| match part {
            Part::Fault => report.has_faulted = bytes != [0; 4],
            Part::Pages => pages.extend(crate::residency::missed_pages(bytes)),
            Part::Keys(slot) => {
                let known = self.keys.entry(slot).or_default();
                known.extend(missed_keys(bytes).inspect(|_| report.has_missed = true));
                known.sort_unstable();
                known.dedup();
            }
        })?;
        // A program that follows a chain of pointers finds one page in each round, so each takes more of the neighbours.
        let neighbourhood = (64 << 10) << (self.round / 2).min(8);
        for (page, access) in pages {
            report.has_missed = true;
            let mut near = images.without_images(page.aligned(neighbourhood), access);
            if !near.covers(page) {
                near.insert(page.aligned(neighbourhood));
            }
            self.missed.add(near.clone(), access);
            self.granted.add(near, access);
        }
        Ok(report)
    }
}

impl Granted {
    fn add(&mut self, pages: SpanSet, access: Access) {
        self.loads.extend(pages.iter());
        if access.writes() {
            self.stores.extend(pages.iter());
        }
    }
}

impl Recorder {
    /// Runs `operation` on trial until it misses nothing, and then for real unless the last round `can_stand`.
    pub(crate) fn record_by_trial(
        &mut self,
        can_stand: bool,
        mut operation: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let _span = tracing::debug_span!("trial").entered();
        let fault_word = self.attempt(|recorder| recorder.cx.device_buffer(4))?;
        let (keys, programs, missed, granted, maps, saved, copies) = Default::default();
        let history = std::mem::take(&mut self.history);
        self.trial = Some(Trial {
            is_final: false,
            round: 0,
            history,
            keys,
            programs,
            missed,
            granted,
            maps,
            fault_word,
            saved,
            copies,
        });
        let result = self.run_rounds(can_stand, &mut operation);
        let Trial { mut history, programs, missed, .. } = self.trial.take().expect("the trial has just been run");
        for program in programs {
            let mut pages = history.0.remove(&program).unwrap_or_default();
            if pages.loads.iter().map(Span::len).sum::<u64>() > self.cx.residency.budget.bytes() / 4 {
                pages = Granted::default();
            }
            pages.loads.extend(missed.loads.iter());
            pages.stores.extend(missed.stores.iter());
            history.0.insert(program, pages);
        }
        (self.history, self.cx.trial_fault_word) = (history, None);
        self.bindless.forget_found();
        self.images.forget_saved();
        result
    }

    fn run_rounds(&mut self, can_stand: bool, operation: &mut impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let number = self.cx.operation;
        for round in 0..MOST_ROUNDS {
            let trial = self.trial.as_mut().expect("a trial is running");
            let word = trial.fault_word.whole();
            (trial.round, self.cx.trial_fault_word) = (round, Some(word));
            self.cx.order_early(Uses::new().buffer(word, Access::Overwrite))?.fill(word, 0);
            self.cx.residency.clear_page_misses(&mut self.cx.recording)?;
            self.cx.statistics.trials += 1;
            let ran = self.attempt(&mut *operation);
            let report = ran.and_then(|()| {
                self.trial.as_mut().expect("a trial is running").read_report(&mut self.cx, &self.images)
            });
            if report.as_ref().is_ok_and(|report| can_stand && !report.has_missed && !report.has_faulted) {
                return Ok(());
            }
            self.put_back()?;
            self.cx.operation = number;
            if !report?.has_missed {
                self.trial.as_mut().expect("a trial is running").is_final = true;
                self.cx.trial_fault_word = None;
                return self.attempt(operation);
            }
        }
        Err(Cause::limit("the number of tries at finding what a program reaches", MOST_ROUNDS.into()).into())
    }

    /// Undoes a round's stores.
    fn put_back(&mut self) -> Result<()> {
        self.images.put_back();
        self.bindless.forget_found();
        let trial = self.trial.as_mut().expect("a trial is running");
        trial.maps.clear();
        for (span, copy) in std::mem::take(&mut trial.copies) {
            self.attempt(|recorder| {
                let Self { cx, images, trial, .. } = recorder;
                let saved = &mut trial.as_mut().expect("a trial is running").saved;
                for kept in saved.within(span).collect::<Vec<_>>() {
                    images.before_write(cx, kept)?;
                    let slices = cx.residency.slices(&mut cx.recording, kept)?;
                    cx.claim(kept)?;
                    cx.order(Uses::new().guest(kept, Access::Overwrite).buffer(copy.whole(), Access::Read))?;
                    for (part, slice) in slices {
                        cx.commands().copy(copy.whole().part(part.start - span.start, part.len()), slice);
                    }
                    saved.remove(kept);
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
