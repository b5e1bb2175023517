//! Occlusion counts.
//!
//! The guest has one running count, which events copy to memory. Here it lives in on-chip memory,
//! and host queries bracket the draws that add to it. Their results cannot be read inside a pass,
//! so the copies of a pass that counts are made when it ends. They are among its uses, and whatever
//! needs one ends it.

use std::sync::Arc;

use crate::Result;
use crate::context::Context;
use crate::kernel::Kernel;
use crate::recorder::Recorder;
use crate::recording::{Access, Uses};
use crate::vk::graphics::SampleQueries;
use crate::vk::{Commands, Descriptor, Slice};
use memory::{GuestAddress, Span};
use parking_lot::Mutex;

const KERNELS: &str = include_str!("counting.wgsl");

/// The running count, in the last bytes of the on-chip counters.
const TOTAL: Span = Span::from_raw(Span::COUNTERS.end.get() - 8, Span::COUNTERS.end.get());

/// The bytes from one render backend's counter to the next.
const STRIDE: u64 = 16;

#[derive(Default)]
pub(super) struct Counting {
    queries: Option<Arc<SampleQueries>>,
    /// What the last pass that counted has to do when it ends.
    pass: Option<Arc<Mutex<Tally>>>,
    /// Whether one of its queries has begun and not ended.
    active: bool,
}

/// One copy of the count to guest memory.
#[derive(Clone, Copy)]
struct Store {
    counters: Slice,
    backends: u32,
    /// How many of the pass's queries came before it.
    queries: u32,
}

/// What the kernels are given.
struct Sums {
    store: Arc<Kernel>,
    results: Slice,
    total: Slice,
}

struct Tally {
    queries: Arc<SampleQueries>,
    sums: Sums,
    accumulate: Arc<Kernel>,
    begun: u32,
    active: bool,
    stores: Vec<Store>,
}

impl Sums {
    /// [`TOTAL`] must be among the uses that were last begun.
    fn new(cx: &mut Context, queries: u32) -> Result<Self> {
        Ok(Self {
            store: cx.kernel(KERNELS, "store")?,
            results: cx.scratch(8 * u64::from(queries))?,
            total: cx.slice(TOTAL),
        })
    }

    fn run(&self, commands: Commands<'_>, kernel: &Kernel, Store { counters, backends, queries }: Store) {
        let [(total, total_lead), (counters, counters_lead)] = [self.total, counters].map(Slice::bindable);
        let descriptors =
            [(0, self.results), (1, total), (2, counters)].map(|(at, slice)| (at, Descriptor::storage(slice)));
        kernel.bind(
            commands,
            &descriptors,
            bytemuck::cast_slice(&[queries, total_lead / 4, counters_lead / 4, backends]),
        );
        commands.dispatch([1; 3]);
    }
}

impl Tally {
    fn stop(&mut self, commands: Commands<'_>) {
        if std::mem::take(&mut self.active) {
            commands.end_query(&self.queries, self.begun - 1);
        }
    }

    fn end_pass(&mut self, commands: Commands<'_>) {
        self.stop(commands);
        commands.end_rendering();
        if self.begun > 0 {
            commands.copy_query_results(&self.queries, self.sums.results.part(0, 8 * u64::from(self.begun)));
        }
        commands.barrier();
        for &store in &self.stores {
            self.sums.run(commands, &self.sums.store, store);
        }
        commands.barrier();
        self.sums.run(
            commands,
            &self.accumulate,
            Store { counters: self.sums.total, backends: 0, queries: self.begun },
        );
    }
}

impl Counting {
    /// The tally of the open pass, if that counts.
    fn tally(&self, cx: &Context) -> Option<&Mutex<Tally>> {
        // The pass's epilogue holds the other reference.
        self.pass.as_ref().filter(|tally| cx.pass_is_open() && Arc::strong_count(tally) > 1).map(|tally| &**tally)
    }

    pub fn forget_pass(&mut self) {
        (self.pass, self.active) = (None, false);
    }

    /// For a draw that counts: adds the running count to its uses, unless the open pass has it, and says whether it did.
    pub fn declare(&mut self, cx: &mut Context, uses: &mut Uses) -> bool {
        if !self.active && self.tally(cx).is_some_and(|tally| tally.lock().begun == SampleQueries::COUNT) {
            cx.end_pass();
        }
        let starts = self.tally(cx).is_none();
        if starts {
            uses.guest(TOTAL, Access::Write);
        }
        starts
    }

    /// Makes the open pass one that counts.
    pub fn start(&mut self, cx: &mut Context) -> Result<()> {
        let queries = match &self.queries {
            Some(queries) => queries.clone(),
            None => self.queries.insert(Arc::new(SampleQueries::new(cx.device())?)).clone(),
        };
        let (sums, accumulate) = (Sums::new(cx, SampleQueries::COUNT)?, cx.kernel(KERNELS, "accumulate")?);
        let tally =
            Arc::new(Mutex::new(Tally { queries, sums, accumulate, begun: 0, active: false, stores: Vec::new() }));
        self.pass = Some(tally.clone());
        cx.set_epilogue(Box::new(move |commands| tally.lock().end_pass(commands)));
        Ok(())
    }

    /// Begins or ends a query, so that the next draw is counted or not.
    #[inline]
    pub fn count(&mut self, cx: &Context, counts: bool) {
        if std::mem::replace(&mut self.active, counts) == counts {
            return;
        }
        let Some(mut tally) = self.tally(cx).map(Mutex::lock) else { return };
        tally.stop(cx.pass_commands());
        if counts {
            cx.commands().reset_query(&tally.queries, tally.begun);
            cx.pass_commands().begin_query(&tally.queries, tally.begun);
            (tally.begun, tally.active) = (tally.begun + 1, true);
        }
    }

    /// Copies the count so far to each render backend's counter.
    pub fn store(&mut self, recorder: &mut Recorder, address: GuestAddress, backends: u32) -> Result<()> {
        let Some(last) = backends.checked_sub(1) else { return Ok(()) };
        let (all, mut uses) = (recorder.cx.residency.home(address.span(STRIDE * u64::from(last) + 8)), Uses::new());
        // The counters of a query's start and of its end are interleaved, and must not conflict.
        for backend in 0..u64::from(backends) {
            uses.guest((all.start + STRIDE * backend).span(8), Access::Write);
        }
        recorder.take_over(&uses)?;
        let cx = &mut recorder.cx;
        cx.residency.prepare(&mut cx.recording, Uses::new().guest(all, Access::Read))?;
        if self.tally(cx).is_some() && cx.join_open_pass(&uses) {
            self.count(cx, false);
            let mut tally = self.tally(cx).expect("the pass is still open").lock();
            let store = Store { counters: cx.slice(all), backends, queries: tally.begun };
            tally.stores.push(store);
            return Ok(());
        }
        cx.begin(uses.guest(TOTAL, Access::Read))?;
        let sums = Sums::new(cx, 1)?;
        sums.run(cx.commands(), &sums.store, Store { counters: cx.slice(all), backends, queries: 0 });
        Ok(())
    }
}
