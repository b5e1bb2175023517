//! The [`Backend`] that the command processor drives, and the [`Fetch`] that guest memory calls.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Instant;

use crate::compile::{Ahead, Compiler, Scrutiny};
use crate::context::Context;
use crate::draw::Draws;
use crate::geometry::Geometry;
use crate::image::Images;
use crate::recorder::Recorder;
use crate::recording::Recording;
use crate::residency::Residency;
use crate::shaders::Shaders;
use crate::vk::Device;
use crate::{Error, HostDevice, HostStatistics, Result};
use memory::{Fetch, Memory, Span};
use operations::{Backend, Batch, Cause, Failed, Fence, Lookahead, Operation};
use parking_lot::Mutex;
use shader_translate::geometry::MeshLimits;

/// How a [`HostBackend`] works.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HostOptions {
    /// The folder that keeps shaders and pipelines between runs. By default it is in the user's
    /// cache folder. With `None`, nothing is read or written.
    pub cache_folder: Option<PathBuf>,
    /// The device memory for images, in bytes. Past it, those used longest ago go back to being guest bytes.
    pub image_budget: u64,
    /// The device memory for copies of guest memory, in bytes. Past it, or when the device is full,
    /// results are fetched and all copies are dropped. By default only the device limits it.
    pub buffer_budget: u64,
    /// About how much memory compiled shaders and pipelines may take, in bytes. Past it, those used longest ago go.
    pub program_budget: u64,
    /// Whether spare cores optimise linked pipelines and compile general variants. By default they do, except on a
    /// software adapter, which has none to spare.
    pub compile_in_background: Option<bool>,
    /// Whether each host submission's barriers are checked against its spans. A missing barrier
    /// is then a fault on any device. It is on by default in builds with debug assertions.
    pub check_ordering: bool,
    /// Whether primitive shaders that cull run as mesh shaders, where the device has them. Otherwise they run as compute.
    pub mesh_shaders: bool,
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
            image_budget: 4 << 30,
            buffer_budget: u64::MAX,
            program_budget: 2 << 30,
            compile_in_background: None,
            check_ordering: cfg!(debug_assertions),
            mesh_shaders: true,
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
}

impl Engine {
    /// Records the first of `operations`, or several that go together, and says how many.
    #[inline]
    fn record(&mut self, operations: &[Operation], batch: &Batch<'_>) -> Result<usize> {
        let arenas = batch.arenas;
        let Self { recorder, draws, geometry } = self;
        recorder.attempt(|recorder| {
            match &operations[0] {
                &Operation::Copy { to, from } => recorder.copy(to, from)?,
                &Operation::Fill { to, value } => recorder.fill(to, value)?,
                Operation::Dispatch(dispatch) => recorder.dispatch(dispatch, arenas)?,
                Operation::Geometry(_) => return geometry.run(recorder, draws, operations, arenas),
                _ => return draws.run(recorder, operations, arenas),
            }
            Ok(1)
        })
    }
}

struct Shared(Mutex<Engine>);

impl Fetch for Shared {
    fn fetch(&self, span: Span) -> Result<(), String> {
        self.0.lock().recorder.attempt(|recorder| recorder.fetch(span)).map_err(|cause| cause.to_string())
    }
}

/// Runs a guest's operations on a [`HostDevice`]. Clones are handles to one backend.
#[derive(Clone)]
pub struct HostBackend {
    shared: Arc<Shared>,
    pub(crate) ahead: Arc<Ahead>,
    mesh_limits: Option<MeshLimits>,
}

impl HostBackend {
    /// Makes the backend of `memory`, which must not have had one before.
    pub fn new(device: HostDevice, memory: Arc<Memory>, options: &HostOptions) -> Result<Self, Error> {
        let device = Device::new(device)?;
        let recording = Recording::new(device.clone(), options)?;
        let compiler = Arc::new(Compiler::new(&device, recording.argument_layout().clone(), options)?);
        // A software driver never refuses memory, and may state a smaller heap than it can serve.
        let budget = options.buffer_budget.min(device.heap_bytes().max(4 << 30));
        let recorder = Recorder {
            cx: Context::new(recording, Residency::new(memory.clone(), budget), compiler.cache().clone())?,
            images: Images::new(options.image_budget),
            shaders: Shaders::new(compiler.clone()),
        };
        let engine = Engine { recorder, draws: Draws::new(&compiler), geometry: Geometry::default() };
        let shared = Arc::new(Shared(Mutex::new(engine)));
        memory.attach(Arc::downgrade(&shared) as _);
        let mesh_limits = device.mesh_limits().filter(|_| options.mesh_shaders);
        Ok(Self { shared, ahead: Arc::new(Ahead { compiler, memory }), mesh_limits })
    }

    /// What the backend has asked of the host so far.
    pub fn statistics(&self) -> HostStatistics {
        let recorder = &self.shared.0.lock().recorder;
        let device_bytes = recorder.cx.device().allocated_bytes();
        HostStatistics { translations: self.compile_statistics().translations, device_bytes, ..recorder.cx.statistics }
    }

    /// Records between two of the command processor's batches. `record` may be called again: see
    /// [`Recorder::attempt`].
    pub(crate) fn with_recorder<T>(&self, record: impl FnMut(&mut Recorder) -> Result<T>) -> Result<T> {
        self.shared.0.lock().recorder.attempt(record)
    }
}

impl Backend for HostBackend {
    fn run(&mut self, batch: &Batch<'_>) -> Result<(), Failed> {
        let engine = &mut *self.shared.0.lock();
        engine.draws.start_batch();
        let mut misses = Some(engine.recorder.shaders.misses);
        let mut index = 0;
        while index < batch.operations.len() {
            let failed = |cause| Failed { index, cause };
            if engine.recorder.cx.is_ripe(batch.operations.len() - index) {
                engine.recorder.cx.submit().map_err(failed)?;
            }
            engine.recorder.cx.operation = batch.first + index as u64;
            index += engine.record(&batch.operations[index..], batch).map_err(failed)?;
            // One new pipeline is a sign of more.
            if misses.take_if(|misses| *misses != engine.recorder.shaders.misses).is_some() {
                self.ahead.look_at(&batch.operations[index..], batch.arenas, Scrutiny::Variants);
            }
        }
        Ok(())
    }

    fn mesh_limits(&self) -> Option<MeshLimits> {
        self.mesh_limits
    }

    fn lookahead(&self) -> Option<Lookahead> {
        let ahead = self.ahead.clone();
        Some(Box::new(move |operations, arenas| ahead.look_at(operations, arenas, Scrutiny::Programs)))
    }

    fn flush(&mut self) -> Result<Option<Box<dyn Fence>>, Cause> {
        Ok(self.shared.0.lock().recorder.cx.fence()?.map(|fence| Box::new(fence) as _))
    }
}
