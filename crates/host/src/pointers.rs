//! What a program reaches through the page table.
//!
//! Every page that such an access can reach must be resident and current before the program runs. Three ways make sure
//! of that, and an operation takes the first that serves:
//!
//! 1. If its pointers are loaded from a small buffer, that buffer is read, and bounds them.
//! 2. If all the memory that it could reach is small, and no image is in the way, all of that is made resident.
//! 3. Otherwise a [trial](crate::trial) finds the pages.

use std::sync::Arc;

use hashlink::LruCache;
use memory::{Memory, PAGE, Span, SpanSet};
use operations::{Arenas, Arguments};
use rustc_hash::FxBuildHasher;
use shader_translate::Program;
use shader_translate::trace::{Binding, Holder, Pointee};
use smallvec::SmallVec;

use crate::acquire::{Obstacle, Result};
use crate::encoder::Encoder;
use crate::recorder::Recorder;
use crate::recording::{Access, Uses};
use crate::residency::GuestReader;
use crate::shaders::span_of;

/// The most bytes that are searched for pointers.
const MOST_SEARCHED: u64 = 4 << 20;
/// The most bytes that are made resident because a program might reach them.
const MOST_GUESSED: u64 = 256 << 20;
const KEPT_SEARCHES: usize = 1024;

type Search = (SmallVec<[Span; 1]>, Pointee);
/// The pages that one pointer may lead to, and what is done there.
type Reached = (Arc<SpanSet>, Access);

/// The mapped pages that the pointers in some memory reach.
pub(crate) struct Pointers {
    found: LruCache<Search, Arc<SpanSet>, FxBuildHasher>,
    /// The mappings that they were found with.
    generation: u64,
}

impl Default for Pointers {
    fn default() -> Self {
        Self { found: LruCache::with_hasher(KEPT_SEARCHES, FxBuildHasher), generation: 0 }
    }
}

/// The bytes that the pointer or V# at the start of `bytes` may lead to.
fn target(bytes: &[u8; 16], pointee: Pointee) -> Span {
    let reach = pointee.reach(bytemuck::pod_read_unaligned(bytes));
    Span::from_raw(reach.start, reach.end)
}

impl Pointers {
    /// Forgets what was found in `spans`.
    pub fn overwritten(&mut self, spans: &SpanSet) {
        self.found.retain(|(holders, _), _| !holders.iter().any(|&holder| spans.overlaps(holder)));
    }

    /// The pages that the pointers in `holders` reach, unless that is too much to search.
    fn search(&mut self, cx: &mut Encoder, search: Search) -> Result<Option<Arc<SpanSet>>> {
        if std::mem::replace(&mut self.generation, cx.memory().generation()) != cx.memory().generation() {
            self.found.clear();
        }
        if let Some(pages) = self.found.get(&search) {
            return Ok(Some(pages.clone()));
        } else if search.0.iter().map(|holder| holder.len()).sum::<u64>() > MOST_SEARCHED {
            return Ok(None);
        }
        let mapped: SpanSet = cx.memory().mapped(Span::GUEST).into_iter().collect();
        let hull = mapped.iter().fold(Span::EMPTY, Span::hull);
        let (mut reader, mut pages) = (GuestReader::new(cx), SpanSet::new());
        // A load out of range gives zeros, for the whole pointer or for the end of it.
        pages.extend(mapped.within(target(&[0; 16], search.1).aligned(PAGE)));
        for &holder in &search.0 {
            let mut bytes = vec![0; holder.len() as usize + 15];
            reader.read_bytes(holder.start, &mut bytes[..holder.len() as usize]);
            reader.check()?;
            let mut last = Span::EMPTY;
            for window in bytes.array_windows() {
                let span = target(window, search.1);
                if span.overlaps(hull) && !last.covers(span) {
                    last = span.aligned(PAGE);
                    pages.extend(mapped.within(last));
                }
            }
        }
        search.0.iter().for_each(|&holder| cx.residency.watch(holder));
        let pages = Arc::new(pages);
        self.found.insert(search, pages.clone());
        Ok(Some(pages))
    }
}

/// Whether all of `span` may be made resident in case a program reaches it. A page of zeros needs no copy to be read.
pub(crate) fn is_small(memory: &Memory, span: Span, access: Access, budget: u64) -> bool {
    memory.find_untouched(span);
    let needed = if access.writes() { memory.mapped(span).into_vec() } else { memory.touched(span).into_vec() };
    needed.iter().map(|span| span.len()).sum::<u64>() <= MOST_GUESSED.min(budget / 4)
}

impl Recorder {
    /// Adds to `uses` all that one run of `program` may reach through the page table.
    pub(crate) fn declare_paged(
        &mut self,
        program: &Arc<Program>,
        arguments: &Arguments,
        arenas: &Arenas,
        uses: &mut Uses,
    ) -> Result<()> {
        let (traced, mut wanted) = (&arguments.traced, SmallVec::<[(Span, Access); 4]>::new());
        let bindings = traced.bindings.of(&arenas.trace.bindings);
        for binding in bindings.iter().filter(|binding| binding.paged) {
            wanted.push((span_of(binding.read_addresses()), Access::Read));
            wanted.push((span_of(binding.written_addresses()), Access::Write));
        }
        let unbounded = if traced.unbounded_writes.is_some() { Access::Write } else { Access::Read };
        if traced.unbounded_reads.or(traced.unbounded_writes).is_some() {
            let specialisation = traced.specialisation.of(&arenas.trace.specialisation);
            let bounded = match self.trial {
                Some(_) => None,
                None => self.loaded_pointers(program, specialisation, bindings, uses)?,
            };
            match bounded {
                Some(pages) => {
                    pages.iter().for_each(|(pages, access)| self.cx.declare_pages(pages.iter(), *access, uses))
                }
                None => wanted.push((Span::GUEST, unbounded)),
            }
        }
        wanted.retain(|(span, _)| !span.is_empty());
        if let Some(trial) = &mut self.trial {
            trial.declare_pages((&mut self.cx, &self.images), program, &wanted, uses)?;
        } else {
            for (span, access) in wanted {
                let is_free =
                    !if access.writes() { self.images.may_hold(span) } else { self.images.may_be_newer(span) };
                if !is_free || !is_small(self.cx.memory(), span, access, self.cx.residency.budget.bytes()) {
                    return Err(Obstacle::NeedsTrial.into());
                } else if span == Span::GUEST {
                    uses.paged(span, access);
                } else {
                    self.cx.declare_pages([span], access, uses);
                }
            }
        }
        // The table must be there even if nothing goes through it.
        uses.paged(Span::new(0, 1), Access::Read);
        Ok(())
    }

    /// The pages that a run's unbounded accesses reach, if the buffers that hold its pointers tell.
    fn loaded_pointers(
        &mut self,
        program: &Program,
        specialisation: &[u32],
        bindings: &[Binding],
        uses: &Uses,
    ) -> Result<Option<Vec<Reached>>> {
        let Some(pointers) = program.trace().loaded_pointers(specialisation) else { return Ok(None) };
        self.take_overwritten();
        let (mut reached, mut holders) = (Vec::<Reached>::new(), SpanSet::new());
        for pointer in pointers {
            let spans: SmallVec<[Span; 1]> = match pointer.holder {
                Holder::Binding(binding) => [span_of(bindings[usize::from(binding)].read_addresses())].into(),
                Holder::Pointer(earlier) => reached[usize::from(earlier)].0.iter().collect(),
            };
            if spans.iter().any(|&span| self.images.may_be_newer(span)) {
                return Ok(None);
            }
            holders.extend(spans.iter().copied());
            let Some(pages) = self.pointers.search(&mut self.cx, (spans, pointer.pointee))? else { return Ok(None) };
            reached.push((pages, if pointer.writes { Access::Write } else { Access::Read }));
        }
        // The operation itself may store the pointers that it then loads.
        let by_pointers = reached.iter().filter(|(_, access)| access.writes()).flat_map(|(pages, _)| pages.iter());
        let by_bindings = bindings.iter().map(|binding| span_of(binding.written_addresses()));
        let by_others = uses.of_guest().filter(|used| used.access.writes()).map(|used| used.span);
        let rewrites = by_pointers.chain(by_bindings).chain(by_others).any(|span| {
            holders.overlaps(span) || self.cx.memory().aliases(span).iter().any(|&alias| holders.overlaps(alias))
        });
        let bytes: u64 = reached.iter().flat_map(|(pages, _)| pages.iter()).map(Span::len).sum();
        Ok((!rewrites && bytes <= MOST_GUESSED.min(self.cx.residency.budget.bytes() / 4)).then_some(reached))
    }
}

impl Encoder {
    /// Adds the paged uses of `spans`, at the addresses where their copies are.
    pub(crate) fn declare_pages(&self, spans: impl IntoIterator<Item = Span>, access: Access, uses: &mut Uses) {
        for span in spans {
            self.residency.homes(span).iter().for_each(|&(_, home)| _ = uses.paged(home, access));
        }
    }
}
