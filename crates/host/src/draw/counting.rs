//! Occlusion counts and pipeline statistics.
//!
//! The guest has running counts, which events copy to memory. Here they live in on-chip memory,
//! and host queries bracket the draws that add to them. Their results cannot be read inside a pass,
//! so the copies of a pass that counts are made when it ends. They are among its uses, and whatever
//! needs one ends it.

use std::sync::Arc;

use crate::acquire::Result;
use crate::encoder::Encoder;
use crate::kernel::Kernel;
use crate::recorder::Recorder;
use crate::recording::{Access, Uses};
use crate::vk::graphics::Queries;
use crate::vk::{Commands, Descriptor, Slice};
use memory::{GuestAddress, Span};
use operations::draw::{Counts, DrawStatistics};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use shader_translate::Resolution;

const SAMPLE_KERNELS: &str = concat!(include_str!("guest_pixels.wgsl"), include_str!("counting.wgsl"));
const STATISTICS_KERNELS: &str = concat!(include_str!("guest_pixels.wgsl"), include_str!("statistics.wgsl"));

const STATISTICS_BYTES: u64 = 11 * 8;
/// The running counts, in the last bytes of the on-chip counters: the statistics, and then the samples.
const TOTALS: Span = Span::from_raw(Span::COUNTERS.end.get() - STATISTICS_BYTES - 8, Span::COUNTERS.end.get());

/// The bytes from one render backend's counter to the next.
const STRIDE: u64 = 16;
/// The most copies of the count of samples in one pass.
const MOST_STORES: usize = 2 * Queries::COUNT as usize;
/// Where they are listed among its results, each of which takes 8 bytes.
const STORES_AT: u32 = Queries::COUNT + 1;
/// Counters that lie within so many bytes are written by one dispatch.
const MOST_BOUND: u64 = 64 << 20;

#[derive(Default)]
pub(super) struct Counting {
    sample_queries: Option<Arc<Queries>>,
    statistics_queries: Option<Arc<Queries>>,
    /// What the last pass that counted has to do when it ends.
    pass: Option<Arc<Mutex<Tally>>>,
    /// What its queries that have begun and not ended count.
    active: Counts,
}

/// One copy of the count of samples to guest memory.
#[derive(Clone, Copy)]
struct Store {
    counters: Slice,
    /// How many of the pass's queries came before it.
    queries: u32,
}

/// The queries of one kind that a pass has used.
struct Used {
    queries: Arc<Queries>,
    results: Slice,
    /// What adds those to the running count.
    accumulate: Arc<Kernel>,
    begun: u32,
    active: bool,
}

struct Tally {
    totals: Slice,
    /// How many of the host's pixels stand for one of the guest's.
    pixels: u32,
    samples: Used,
    store: Arc<Kernel>,
    stores: Vec<Store>,
    backends: u32,
    /// For each query that those store to: whether they have stored its start, and its end.
    stored: FxHashMap<GuestAddress, [bool; 2]>,
    statistics: Option<Used>,
    /// What each of those queries stands for.
    meanings: Vec<DrawStatistics>,
}

/// Runs one workgroup of a kernel. It is told where the running counts and `counters` start, and then `words`.
fn run(commands: Commands<'_>, kernel: &Kernel, [results, totals, counters]: [Slice; 3], words: &[u32]) {
    let [(totals, totals_lead), (counters, counters_lead)] = [totals, counters].map(Slice::bindable);
    let descriptors = [(0, results), (1, totals), (2, counters)].map(|(at, slice)| (at, Descriptor::storage(slice)));
    kernel.bind(commands, &descriptors, bytemuck::cast_slice(&[&[totals_lead / 4, counters_lead / 4], words].concat()));
    commands.dispatch([1; 3]);
}

impl Used {
    fn new(cx: &mut Encoder, queries: &Arc<Queries>, kernels: &'static str) -> Result<Self> {
        let (results, accumulate) = (
            cx.scratch(queries.bytes * u64::from(STORES_AT) + 8 * MOST_STORES as u64)?,
            cx.kernel(kernels, "accumulate")?,
        );
        Ok(Self { queries: queries.clone(), results, accumulate, begun: 0, active: false })
    }

    fn begin(&mut self, cx: &Encoder) {
        cx.commands().reset_query(&self.queries, self.begun);
        cx.pass_commands().begin_query(&self.queries, self.begun);
        (self.begun, self.active) = (self.begun + 1, true);
    }

    fn stop(&mut self, commands: Commands<'_>) {
        if std::mem::take(&mut self.active) {
            commands.end_query(&self.queries, self.begun - 1);
        }
    }

    fn is_full(&self) -> bool {
        self.begun == Queries::COUNT
    }
}

impl Tally {
    fn all(&mut self) -> impl Iterator<Item = &mut Used> {
        self.statistics.iter_mut().chain([&mut self.samples])
    }

    fn has_room_for(&self, counts: Counts) -> bool {
        !self.samples.is_full() && self.statistics.as_ref().map_or(counts.statistics.is_none(), |used| !used.is_full())
    }

    /// The stores as the kernel reads them. And for each run of them that can share a binding, that and their number.
    fn list_stores(&self) -> (Vec<u32>, Vec<(Slice, u32)>) {
        let mut groups = Vec::<(Slice, u32)>::new();
        for store in &self.stores {
            let joined =
                groups.last().and_then(|(all, _)| all.hull(store.counters)).filter(|all| all.len() <= MOST_BOUND);
            match groups.last_mut().zip(joined) {
                Some((group, all)) => *group = (all, group.1 + 1),
                None => groups.push((store.counters, 1)),
            }
        }
        let bindings = groups.iter().flat_map(|&(all, count)| std::iter::repeat_n(all, count as usize));
        let words =
            |(store, all): (&Store, Slice)| [((store.counters.offset() - all.offset()) / 4) as u32, store.queries];
        (self.stores.iter().zip(bindings).flat_map(words).collect(), groups)
    }

    fn end_pass(&mut self, commands: Commands<'_>) {
        self.all().for_each(|used| used.stop(commands));
        commands.end_rendering();
        for used in self.all().filter(|used| used.begun > 0) {
            commands.copy_query_results(&used.queries, used.begun, used.results);
        }
        let Self { totals, ref samples, .. } = *self;
        let (listed, groups) = self.list_stores();
        if !listed.is_empty() {
            commands.write(samples.results.part(8 * u64::from(STORES_AT), size_of_val(&listed[..]) as u64), &listed);
        }
        commands.barrier();
        run(commands, &samples.accumulate, [samples.results, totals, totals], &[samples.begun, 0, 0, self.pixels]);
        commands.barrier();
        let mut first = STORES_AT;
        for (counters, count) in groups {
            run(commands, &self.store, [samples.results, totals, counters], &[count, self.backends, first, 0]);
            first += count;
        }
        let Some(statistics) = &self.statistics else { return };
        for (query, meaning) in (0..).zip(&self.meanings) {
            commands.barrier();
            let words = [query, meaning.tessellated.into(), meaning.emitted.into(), meaning.paired.into(), self.pixels];
            run(commands, &statistics.accumulate, [statistics.results, totals, totals], &words);
        }
    }
}

impl Counting {
    /// The tally of the open pass, if that counts.
    fn tally(&self, cx: &Encoder) -> Option<&Mutex<Tally>> {
        // The pass's epilogue holds the other reference.
        self.pass.as_ref().filter(|tally| cx.pass_is_open() && Arc::strong_count(tally) > 1).map(|tally| &**tally)
    }

    pub fn forget_pass(&mut self) {
        (self.pass, self.active) = (None, Counts::default());
    }

    /// For a draw that counts: adds the running counts to its uses, unless the open pass has them, and says whether it did.
    pub fn declare(&mut self, cx: &mut Encoder, counts: Counts, uses: &mut Uses) -> bool {
        if self.active != counts && self.tally(cx).is_some_and(|tally| !tally.lock().has_room_for(counts)) {
            cx.end_pass();
        }
        let starts = self.tally(cx).is_none();
        if starts {
            uses.guest(TOTALS, Access::Write);
        }
        starts
    }

    /// Makes the open pass one that counts.
    pub fn start(&mut self, cx: &mut Encoder, counts: Counts, resolution: Resolution) -> Result<()> {
        let queries = match &self.sample_queries {
            Some(queries) => queries,
            None => self.sample_queries.insert(Arc::new(Queries::of_samples(cx.device())?)),
        };
        if counts.statistics.is_some() && self.statistics_queries.is_none() {
            self.statistics_queries = Some(Arc::new(Queries::of_statistics(cx.device())?));
        }
        let tally = Arc::new(Mutex::new(Tally {
            totals: cx.slice(TOTALS),
            pixels: resolution.factor().pow(2),
            samples: Used::new(cx, queries, SAMPLE_KERNELS)?,
            store: cx.kernel(SAMPLE_KERNELS, "store_each")?,
            stores: Vec::new(),
            backends: 0,
            stored: FxHashMap::default(),
            statistics: self
                .statistics_queries
                .as_ref()
                .map(|all| Used::new(cx, all, STATISTICS_KERNELS))
                .transpose()?,
            meanings: Vec::new(),
        }));
        self.pass = Some(tally.clone());
        cx.set_epilogue(Box::new(move |commands| tally.lock().end_pass(commands)));
        Ok(())
    }

    /// Begins and ends queries, so that the next draw is counted as it asks.
    #[inline]
    pub fn count(&mut self, cx: &Encoder, counts: Counts) {
        let before = std::mem::replace(&mut self.active, counts);
        if before == counts {
            return;
        }
        let Some(mut tally) = self.tally(cx).map(Mutex::lock) else { return };
        let Tally { samples, statistics, meanings, .. } = &mut *tally;
        if before.samples != counts.samples {
            samples.stop(cx.pass_commands());
            if counts.samples {
                samples.begin(cx);
            }
        }
        if let Some(statistics) = statistics.as_mut().filter(|_| before.statistics != counts.statistics) {
            statistics.stop(cx.pass_commands());
            if let Some(meaning) = counts.statistics {
                statistics.begin(cx);
                meanings.push(meaning);
            }
        }
    }

    /// Copies the count of samples so far to each render backend's counter.
    pub fn store(&mut self, recorder: &mut Recorder, address: GuestAddress, backends: u32) -> Result<()> {
        // The counters of a query's start and of its end are interleaved, so a pass declares both at once.
        let offset = address.get() % STRIDE;
        let query =
            recorder.cx.residency.home(GuestAddress::new(address.get() - offset).span(STRIDE * u64::from(backends)));
        let counters = |cx: &Encoder| cx.slice(query).part(offset, query.len() - 8);
        let (half, mut uses) = ((offset / 8) as usize, Uses::new());
        uses.guest(query, Access::Write);
        recorder.make_resident(&uses)?;
        let cx = &mut recorder.cx;
        let state =
            self.tally(cx).map(Mutex::lock).map(|tally| (tally.stores.len(), tally.stored.get(&query.start).copied()));
        let joins = match state {
            None | Some((MOST_STORES, _)) => false,
            Some((_, Some(stored))) => !stored[half],
            Some((_, None)) => cx.join_open_pass(&uses),
        };
        if joins {
            self.count(cx, Counts { samples: false, ..self.active });
            let tally = &mut *self.tally(cx).expect("the pass is still open").lock();
            tally.stores.push(Store { counters: counters(cx), queries: tally.samples.begun });
            tally.stored.entry(query.start).or_default()[half] = true;
            tally.backends = backends;
            return Ok(());
        }
        let (kernel, no_results) = (cx.kernel(SAMPLE_KERNELS, "store_total")?, cx.scratch(8)?);
        cx.begin(uses.guest(TOTALS, Access::Read))?;
        run(cx.commands(), &kernel, [no_results, cx.slice(TOTALS), counters(cx)], &[0, backends, 0, 0]);
        Ok(())
    }
}

/// Stores the pipeline statistics so far, each added to what is `known` of it. That ends a pass which counts.
pub(super) fn store_statistics(recorder: &mut Recorder, address: GuestAddress, known: &[u64; 11]) -> Result<()> {
    let to = recorder.cx.residency.home(address.span(STATISTICS_BYTES));
    let kernel = recorder.cx.kernel(STATISTICS_KERNELS, "store")?;
    recorder.begin(Uses::new().guest(to, Access::Write).guest(TOTALS, Access::Read))?;
    let cx = &mut recorder.cx;
    let known = cx.stage(bytemuck::bytes_of(known))?;
    run(cx.commands(), &kernel, [known, cx.slice(TOTALS), cx.slice(to)], &[0; 5]);
    Ok(())
}
