//! Dispatches: their compiled variants, their threads and their view of memory.

use std::sync::atomic::AtomicU32;
use std::sync::{Arc, OnceLock};

use crate::image::Images;
use hashlink::LinkedHashMap;
use memory::{Direct, GuestAddress, Memory, Span, Window};
use operations::image::ProgramRun;
use operations::{Arenas, Cause, Dispatch, Groups};
use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};
use shader_translate::Program;
use shader_translate::interpret::{AddressSpace, Executable, Job, Launch, Mapping, Worker};
use smallvec::SmallVec;

/// How many variants are kept. Past it, the one used longest ago is dropped.
const MAX_VARIANTS: usize = 4096;

/// A program by its address, its specialisation words, and the kinds of its images.
type Key = (usize, SmallVec<[u32; 16]>, Vec<u32>);

#[derive(Default)]
pub(crate) struct Compute {
    /// Each holds its program, so that no other can come to have the same address.
    variants: LinkedHashMap<Key, (Arc<Program>, Executable)>,
    /// The calling thread's.
    worker: Worker,
    /// `None` where there is one core, or no thread can be started.
    helpers: OnceLock<Option<Helpers>>,
}

struct Helpers {
    threads: ThreadPool,
    workers: Vec<Mutex<Worker>>,
}

impl Helpers {
    fn start() -> Option<Self> {
        let count = std::thread::available_parallelism().ok()?.get() - 1;
        let builder = ThreadPoolBuilder::new().num_threads(count).thread_name(|n| format!("doorbell-cpu-{n}"));
        let threads = (count > 0).then(|| builder.build().ok())??;
        Some(Self { threads, workers: (0..count).map(|_| Mutex::default()).collect() })
    }
}

impl Compute {
    pub fn dispatch(&mut self, memory: &Memory, dispatch: &Dispatch, arenas: &Arenas) -> Result<(), Cause> {
        let Dispatch { program, arguments, first_group, groups } = dispatch;
        let (traced, trace) = (&arguments.traced, &arenas.trace);
        let groups = match *groups {
            Groups::Direct(groups) => groups,
            Groups::Indirect(address) => memory.read_value(address)?,
        };
        Groups::check(groups)?;

        let run = ProgramRun { program, arenas, arguments };
        let cases = arguments.images.has_deferred.then(|| crate::image::list_tables(memory, run));
        let images = Images::new(memory, cases.as_ref().map_or(run, |cases| cases.run(program)))?;
        let key: Key =
            (Arc::as_ptr(program).addr(), traced.specialisation.of(&trace.specialisation).into(), images.kinds());
        if self.variants.to_back(&key).is_none() {
            let _span = tracing::debug_span!("compile for the CPU", instructions = program.instructions()).entered();
            let executable = Executable::new(&program.variant(&key.1, &key.2), program.config())?;
            if self.variants.len() >= MAX_VARIANTS {
                self.variants.pop_front();
            }
            self.variants.insert(key.clone(), (program.clone(), executable));
        }
        let launch = Launch {
            user_data: arguments.user_data.of(&arenas.user_data),
            traced_words: traced.words.of(&trace.words),
            bindings: traced.bindings.of(&trace.bindings),
            first_group: *first_group,
            groups,
        };
        let direct = match operations::buffer_write_spans(traced, trace) {
            Ok(spans) => memory.direct(spans.chain(images.written())),
            Err(_) => memory.direct([Span::EVERYTHING]),
        };
        let guest = Guest(&direct, &images);
        let job = Job::new(&self.variants[&key].1, launch, &guest);
        if !self.worker.run_briefly(&job) {
            share(&job, &mut self.worker, self.helpers.get_or_init(Helpers::start).as_ref());
        }
        job.finish().map_err(|fault| Cause::Shader(fault.to_string()))
    }
}

/// Runs the rest of a job on every core.
fn share(job: &Job, own: &mut Worker, helpers: Option<&Helpers>) {
    let Some(Helpers { threads, workers }) = helpers else { return own.run(job) };
    threads.in_place_scope(|scope| {
        workers.iter().for_each(|worker| scope.spawn(move |_| worker.lock().run(job)));
        own.run(job);
    });
}

struct Guest<'a>(&'a Direct<'a>, &'a Images<'a>);

impl AddressSpace for Guest<'_> {
    fn mapping(&self, address: u64) -> Option<Box<dyn Mapping>> {
        Some(Box::new(Mapped(self.0.window(GuestAddress::from_raw(address))?)))
    }

    fn images(&self) -> Option<&dyn shader_translate::interpret::Images> {
        Some(self.1)
    }
}

struct Mapped(Window);

impl Mapping for Mapped {
    fn start(&self) -> u64 {
        self.0.start().get()
    }

    fn words(&self) -> &[AtomicU32] {
        self.0.words()
    }
}
