//! The [`Backend`] that the command processor drives, and the [`Fetch`] that guest memory calls.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use crate::acquire::{self, Obstacle, Stop};
use crate::compile::{Ahead, Compiler, Scrutiny};
use crate::draw::Draws;
use crate::encoder::Encoder;
use crate::geometry::Geometry;
use crate::image::Images;
use crate::labels::Labels;
use crate::recorder::Recorder;
use crate::recording::Recording;
use crate::residency::{Budget, Residency};
use crate::scaling::Scaling;
use crate::shaders::Shaders;
use crate::skipping::may_skip;
use crate::timestamps::DeviceClock;
use crate::vk::Device;
use crate::{Error, HostDevice, HostStatistics, Result};
use memory::{Fetch, Memory, Span};
use operations::draw::Query;
use operations::{Arenas, Backend, Batch, Cause, Failed, Fence, Lookahead, Operation};
use parking_lot::{Mutex, MutexGuard};
use shader_translate::Resolution;
use shader_translate::geometry::MeshLimits;

/// How a [`HostBackend`] works.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HostOptions {
    /// The folder that keeps shaders and pipelines between runs. By default it is in the user's
    /// cache folder. With `None`, nothing is read or written.
    pub cache_folder: Option<PathBuf>,
    /// The device memory for buffers and images together, in bytes. Past it, those used longest ago go back to being
    /// guest bytes. It is never more than four fifths of what the driver says is free, which is the default.
    pub memory_budget: u64,
    /// How much of that images may take. By default, all of it.
    pub image_budget: u64,
    /// How much of that copies of guest memory may take. By default, all of it.
    pub buffer_budget: u64,
    /// About how much memory compiled shaders and pipelines may take, in bytes. Past it, those used longest ago go.
    pub program_budget: u64,
    /// Whether spare cores optimise linked pipelines and compile general variants. By default they do, except on a
    /// software adapter, which has none to spare.
    pub compile_in_background: Option<bool>,
    /// Whether a draw of a scene is left out while its pipeline is being compiled.
    pub skip_uncompiled_draws: bool,
    /// Whether each host submission's barriers are checked against its spans. A missing barrier
    /// is then a fault on any device. It is on by default in builds with debug assertions.
    pub check_ordering: bool,
    /// Whether primitive shaders that cull run as mesh shaders, where the device has them. Otherwise they run as compute.
    pub mesh_shaders: bool,
    /// Whether commands get Vulkan debug labels, and objects names. Each draw is then recorded by itself, which is slower.
    pub debug_labels: bool,
    /// What targets are drawn at.
    pub resolution: Resolution,
    /// Gets the time for which each host submission ran on the GPU, as it finishes.
    pub gpu_times: Option<Sender<Range<Instant>>>,
    /// Records no barriers between operations, to show that the checker and a real GPU notice.
    #[cfg(feature = "test-switches")]
    pub omit_barriers: bool,
}

impl Default for HostOptions {
    fn default() -> Self {
        Self {
            cache_folder: dirs::cache_dir().map(|folder| folder.join("doorbell")),
            memory_budget: u64::MAX,
            image_budget: u64::MAX,
            buffer_budget: u64::MAX,
            program_budget: 2 << 30,
            compile_in_background: None,
            skip_uncompiled_draws: false,
            check_ordering: cfg!(debug_assertions),
            mesh_shaders: true,
            debug_labels: false,
            resolution: Resolution::GUEST,
            gpu_times: None,
            #[cfg(feature = "test-switches")]
            omit_barriers: false,
        }
    }
}

impl HostOptions {
    pub(crate) fn omits_barriers(&self) -> bool {
        #[cfg(feature = "test-switches")]
        return self.omit_barriers;
        #[cfg(not(feature = "test-switches"))]
        false
    }
}

/// Everything that the backend's lock guards.
pub(crate) struct Engine {
    pub recorder: Recorder,
    draws: Draws,
    geometry: Geometry,
    clock: DeviceClock,
    labels: Labels,
}

impl Engine {
    /// Records the first of `operations`, or several that go together, and says how many.
    #[inline]
    fn record(&mut self, operations: &[Operation], arenas: &Arenas) -> acquire::Result<usize> {
        let Self { recorder, draws, geometry, clock, .. } = self;
        let mut record = |recorder: &mut Recorder, operations: &[Operation]| {
            match &operations[0] {
                &Operation::Copy { to, from } => recorder.copy(to, from)?,
                &Operation::Fill { to, value } => recorder.fill(to, value)?,
                Operation::Dispatch(dispatch) => recorder.dispatch(dispatch, arenas)?,
                &Operation::Query(Query::Timestamp(timestamp)) => clock.store(recorder, timestamp)?,
                Operation::Geometry(_) => return geometry.run(recorder, draws, operations, arenas),
                _ => return draws.run(recorder, operations, arenas),
            }
            Ok(1)
        };
        // A draw with geometry stages has effects between its steps, and so has a trial between its rounds.
        recorder.shaders.can_start_again = !matches!(operations[0], Operation::Geometry(_));
        match recorder.attempt(|recorder| record(recorder, operations)) {
            Err(Stop::Retry(Obstacle::NeedsTrial)) => {
                recorder.shaders.can_start_again = false;
                let can_stand = matches!(operations[0], Operation::Dispatch(_));
                recorder.record_by_trial(can_stand, |recorder| record(recorder, &operations[..1]).map(drop))?;
                Ok(1)
            }
            result => result,
        }
    }

    #[cold]
    fn record_labelled(&mut self, operation: &Operation, arenas: &Arenas) -> acquire::Result<usize> {
        self.recorder.cx.labels = self.labels.around(self.recorder.cx.operation, operation, arenas);
        let recorded = self.record(std::slice::from_ref(operation), arenas);
        self.recorder.cx.labels.clear();
        recorded
    }
}

struct Shared(Mutex<Engine>);

impl Shared {
    /// Records between two operations. `record` may be called again: see [`Recorder::attempt`].
    fn with_recorder<T>(&self, record: impl FnMut(&mut Recorder) -> acquire::Result<T>) -> Result<T> {
        self.0.lock().recorder.attempt(record).map_err(Stop::into_cause)
    }

    fn read_back(&self, span: Span) -> Result<()> {
        if let Some(waiter) = self.with_recorder(|recorder| recorder.start_fetch(span))? {
            waiter.wait()?;
        }
        self.with_recorder(|recorder| recorder.fetch(span))
    }
}

impl Fetch for Shared {
    fn fetch(&self, span: Span) -> Result<(), String> {
        self.read_back(span).map_err(|cause| cause.to_string())
    }
}

/// Runs a guest's operations on a [`HostDevice`]. Clones are handles to one backend.
#[derive(Clone)]
pub struct HostBackend {
    shared: Arc<Shared>,
    pub(crate) ahead: Arc<Ahead>,
    mesh_limits: Option<MeshLimits>,
    skips_draws: bool,
    gpu_time: Arc<Mutex<Duration>>,
}

impl HostBackend {
    /// Makes the backend of `memory`, which must not have had one before.
    pub fn new(device: HostDevice, memory: Arc<Memory>, options: &HostOptions) -> Result<Self, Error> {
        let device = Device::new(device, options.debug_labels)?;
        let recording = Recording::new(device.clone(), options)?;
        let compiler = Arc::new(Compiler::new(&device, recording.argument_layout().clone(), options)?);
        let residency =
            Residency::new(memory.clone(), Budget::new(&device, options.memory_budget, options.buffer_budget));
        let cx = Encoder::new(recording, residency, compiler.cache().clone())?;
        let scaling = Arc::new(Scaling::new(&device, options.resolution));
        let recorder =
            Recorder::new(cx, Images::new(options.image_budget, scaling.clone()), Shaders::new(compiler.clone()));
        let (gpu_time, (geometry, clock, labels)) = (recorder.cx.gpu_time(), Default::default());
        let engine = Engine { recorder, draws: Draws::new(&compiler), geometry, clock, labels };
        let shared = Arc::new(Shared(Mutex::new(engine)));
        memory.attach(Arc::downgrade(&shared) as _);
        let mesh_limits = device.mesh_limits().filter(|_| options.mesh_shaders);
        Ok(Self {
            shared,
            ahead: Arc::new(Ahead { compiler, memory, scaling }),
            mesh_limits,
            skips_draws: options.skip_uncompiled_draws,
            gpu_time,
        })
    }

    /// What the backend has asked of the host so far.
    pub fn statistics(&self) -> HostStatistics {
        let recorder = &self.shared.0.lock().recorder;
        let device_bytes = recorder.cx.device().allocated_bytes();
        HostStatistics { translations: self.compile_statistics().translations, device_bytes, ..recorder.cx.statistics }
    }

    /// The time for which the submissions that have finished ran on the GPU. It never waits for recording.
    pub fn gpu_time(&self) -> Duration {
        *self.gpu_time.lock()
    }

    pub(crate) fn with_recorder<T>(&self, record: impl FnMut(&mut Recorder) -> acquire::Result<T>) -> Result<T> {
        self.shared.with_recorder(record)
    }
}

impl Backend for HostBackend {
    fn run(&mut self, batch: &Batch<'_>) -> Result<(), Failed> {
        let mut engine = self.shared.0.lock();
        engine.draws.start_batch();
        engine.recorder.bindless.start_batch();
        // What is made for an operation is held until that has been recorded, so that it cannot be evicted first.
        let (mut index, mut has_looked_ahead, mut held) = (0, false, Vec::new());
        let scaling = &self.ahead.scaling;
        // The operations up to here have one resolution.
        let mut end = if scaling.resolution.is_scaled() { 0 } else { batch.operations.len() };
        while index < batch.operations.len() {
            if index == end {
                let (resolution, count) = scaling.run_of(&batch.operations[index..], batch.arenas);
                engine.recorder.images.draw_at(resolution);
                end += count;
            }
            let rest = &batch.operations[index..end];
            crate::prefetch::ahead_of(rest, batch.arenas);
            if matches!(rest[0], Operation::Geometry(_)) && self.ahead.compiler.is_busy() {
                MutexGuard::unlocked(&mut engine, || self.ahead.wait_for(&rest[..1], batch.arenas));
            }
            if engine.recorder.cx.should_submit(batch.operations.len() - index) {
                engine.recorder.cx.submit().map_err(|cause| Failed { index, cause })?;
            }
            engine.recorder.cx.operation = batch.first + index as u64;
            engine.recorder.cx.residency.age(batch.first + index as u64);
            let recorded = match self.shows_markers() {
                true => engine.record_labelled(&rest[0], batch.arenas),
                false => engine.record(rest, batch.arenas),
            };
            if let Some(missing) = engine.recorder.shaders.missing.take() {
                // One new pipeline is a sign of more.
                if !std::mem::replace(&mut has_looked_ahead, true) {
                    MutexGuard::unlocked(&mut engine, || self.ahead.look_at(rest, batch.arenas, Scrutiny::Variants));
                }
                let is_held_up = matches!(recorded, Err(Stop::Retry(Obstacle::Uncompiled)));
                if self.skips_draws && is_held_up && may_skip(&rest[0], batch.arenas, &engine.recorder.images) {
                    missing.start(&self.ahead.compiler);
                    engine.recorder.cx.statistics.skipped_draws += 1;
                    index += 1;
                    continue;
                }
                if is_held_up {
                    let made = MutexGuard::unlocked(&mut engine, || missing.make(&self.ahead.compiler));
                    held.push(made.map_err(|cause| Failed { index, cause })?);
                    continue;
                }
            }
            index += recorded.map_err(|stop| {
                // In a run of operations, it may not be the first that has failed.
                Failed { index: (engine.recorder.cx.operation - batch.first) as usize, cause: stop.into_cause() }
            })?;
            held.clear();
        }
        Ok(())
    }

    fn mesh_limits(&self) -> Option<MeshLimits> {
        self.mesh_limits
    }

    fn has_clock(&self) -> bool {
        self.ahead.compiler.device().clock_mask() != 0
    }

    #[inline]
    fn shows_markers(&self) -> bool {
        self.ahead.compiler.device().has_labels()
    }

    fn set_markers(&mut self, open: &[Arc<str>]) {
        open.clone_into(&mut self.shared.0.lock().labels.markers);
    }

    fn lookahead(&self) -> Option<Lookahead> {
        let ahead = self.ahead.clone();
        Some(Box::new(move |operations, arenas| ahead.look_at(operations, arenas, Scrutiny::Programs)))
    }

    fn flush(&mut self) -> Result<Option<Box<dyn Fence>>, Cause> {
        let recorder = &mut self.shared.0.lock().recorder;
        recorder.attempt(Recorder::read_back_early).map_err(Stop::into_cause)?;
        Ok(recorder.cx.fence()?.map(|fence| Box::new(fence) as _))
    }
}
