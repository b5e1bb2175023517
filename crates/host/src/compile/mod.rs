//! Making shaders and pipelines, on any thread, and keeping them between runs.
//!
//! Readbacks need the backend's lock, so recording only *finds* what is ready. When something is [missing](finder::Missing),
//! the backend lets go of the lock, has it made, and starts the operation again.

mod ahead;
mod budget;
mod capabilities;
mod disk;
mod finder;
mod journal;
mod key;
mod memo;
mod pipelines;
mod stand_ins;
mod store;
mod variant;
mod warm_up;
mod workers;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use hashlink::LruCache;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;
use shader_translate::abi::{self, ArgumentWriter};
use shader_translate::{Capabilities, Program, Translation};

pub(crate) use ahead::{Ahead, Scrutiny};
pub(crate) use budget::Budgeted;
pub(crate) use finder::Shaders;
pub(crate) use key::{DrawKey, PipelineKey};
pub(crate) use pipelines::GuestPipeline;
pub(crate) use variant::Wanted;
pub use warm_up::WarmUp;

use crate::vk::{Device, PipelineCache, SetLayout, ShaderModule};
use crate::{Error, HostBackend, HostOptions};
use memo::{Made, Memo};
use pipelines::{Compiled, Occasion};
use store::Store;
use variant::{Digest, Variant};
use warm_up::Title;
use workers::{Urgency, Workers};

/// How often new work is saved while it keeps coming, for a process that is killed.
const SAVE_PERIOD: Duration = Duration::from_secs(30);
/// For so many variants it is remembered which alignment they rely on.
const KEPT_ALIGNMENTS: usize = 1 << 16;

/// One variant of a guest program, ready for pipelines.
pub(crate) struct Shader {
    /// No other shader of this backend has it, so it can stand for the shader in a key.
    pub id: u64,
    pub variant: Variant,
    /// Its SPIR-V has gone to the driver.
    pub translation: Translation,
    pub may_fault: bool,
    pub uses_page_table: bool,
    pub arguments: ArgumentWriter,
    /// The push constants that hold the start of its arguments.
    pub pushed: Range<u32>,
    /// The length of its SPIR-V.
    pub words: u64,
    /// About how much memory it takes, most of it the driver's.
    pub bytes: u64,
    /// Its pipeline as a compute shader, once recording has found that.
    compute: OnceLock<Arc<GuestPipeline>>,
    module: ShaderModule,
    digest: Digest,
}

impl Shader {
    fn is_compute(&self) -> bool {
        self.program().is_compute() && !self.module.is_mesh()
    }

    /// The pipeline of a shader that runs as compute.
    #[inline]
    pub(crate) fn compute_pipeline(&self) -> &GuestPipeline {
        self.compute.get().expect("a compute shader is found with its pipeline")
    }

    pub(crate) fn program(&self) -> &Arc<Program> {
        &self.variant.program
    }
}

/// What has been compiled since a [`HostBackend`] was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CompileStatistics {
    /// Shaders that were translated, and not found on disk.
    pub translations: u64,
    /// Pipelines that were made for guest programs.
    pub pipelines: u64,
    /// Shaders that were compiled as libraries, from which any number of those pipelines are linked.
    pub libraries: u64,
    /// Linked pipelines whose place a whole one has taken.
    pub optimised: u64,
    /// About how much memory shaders and pipelines take now.
    pub bytes: u64,
}

pub(crate) struct Compiler {
    store: Store,
    cache_folder: Option<PathBuf>,
    title: OnceLock<Title>,
    argument_layout: SetLayout,
    capabilities: Capabilities,
    workers: Workers,
    works_in_background: bool,
    /// The budget of each of the three memos.
    share: u64,
    /// About what the driver keeps for the smallest shader.
    object_bytes: u64,
    shaders: Memo<Digest, Shader>,
    libraries: Memo<Digest, Compiled>,
    pipelines: Memo<Digest, GuestPipeline>,
    /// By the general variant, the bindings that its special one takes for aligned.
    alignments: Mutex<LruCache<Digest, u64, FxBuildHasher>>,
    shaders_made: AtomicU64,
    counts: Mutex<CompileStatistics>,
    saved: Mutex<Instant>,
}

impl Compiler {
    pub(crate) fn new(device: &Arc<Device>, argument_layout: SetLayout, options: &HostOptions) -> Result<Self, Error> {
        let (share, is_software) = (options.program_budget / 3, device.host().info().is_software);
        Ok(Self {
            store: Store::open(device, options.cache_folder.as_deref())?,
            cache_folder: options.cache_folder.clone(),
            title: OnceLock::new(),
            argument_layout,
            capabilities: capabilities::of(device),
            workers: Workers::default(),
            works_in_background: options.compile_in_background.unwrap_or(!is_software),
            share,
            // Lavapipe keeps a compiler's state with each shader: 32,000 small ones took 4.3 GiB.
            object_bytes: if is_software { 128 << 10 } else { 16 << 10 },
            shaders: Memo::new(share),
            libraries: Memo::new(share),
            pipelines: Memo::new(share),
            alignments: Mutex::new(LruCache::with_hasher(KEPT_ALIGNMENTS, FxBuildHasher)),
            shaders_made: AtomicU64::new(0),
            counts: Mutex::default(),
            saved: Mutex::new(Instant::now()),
        })
    }

    pub(crate) fn device(&self) -> &Arc<Device> {
        self.cache().device()
    }

    pub(crate) fn cache(&self) -> &Arc<PipelineCache> {
        &self.store.pipelines
    }

    pub(crate) fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// The budget of a cache in front of a memo. What it holds stays in the memo, which needs room for new work too.
    pub(crate) fn front_budget(&self) -> u64 {
        self.share / 4 * 3
    }

    /// The variant that serves for `wanted`. Alignment makes at most two: one that relies on what the first run had
    /// aligned, and a general one for runs that have less.
    pub(crate) fn settle(&self, wanted: &Variant) -> Variant {
        let (general, aligned) = (wanted.aligned(0), wanted.choices.aligned_bindings);
        let mut alignments = self.alignments.lock();
        let special = alignments.get(&general.digest()).copied().unwrap_or(aligned);
        alignments.insert(general.digest(), special);
        if special & !aligned == 0 { wanted.aligned(special) } else { general }
    }

    pub(crate) fn find_shader(&self, variant: &Variant) -> Option<Made<Shader>> {
        self.shaders.find(&Digest::of_shader(variant))
    }

    pub(crate) fn find_pipeline(&self, key: &PipelineKey) -> Option<Made<GuestPipeline>> {
        self.pipelines.find(&key.digest())
    }

    /// Whether a thread may be compiling what an operation is about to need.
    pub(crate) fn is_busy(&self) -> bool {
        self.workers.are_awaited()
    }

    /// Starts on a pipeline, unless that has been done. Its fault is for the operation that needs it.
    fn start(self: &Arc<Self>, key: PipelineKey) {
        if !self.pipelines.is_new(&key.digest()) {
            return;
        }
        if let PipelineKey::Draw(draw) = &key {
            self.start_shader(&draw.vertex);
        }
        self.spawn(Urgency::Awaited, move |compiler| drop(compiler.pipeline(&key, Occasion::Needed)));
    }

    fn start_shader(self: &Arc<Self>, variant: &Variant) {
        if self.shaders.is_new(&Digest::of_shader(variant)) {
            let variant = variant.clone();
            self.spawn(Urgency::Awaited, move |compiler| drop(compiler.shader(&variant)));
        }
    }

    fn spawn(self: &Arc<Self>, urgency: Urgency, job: impl FnOnce(&Arc<Self>) + Send + 'static) {
        // A job that is still queued at the end must not keep the device alive.
        let compiler = Arc::downgrade(self);
        self.workers.spawn(urgency, move || {
            if let Some(compiler) = compiler.upgrade() {
                job(&compiler);
            }
        });
    }

    fn shader(&self, variant: &Variant) -> Made<Shader> {
        let digest = Digest::of_shader(variant);
        self.shaders.get(&digest, || {
            let mut translation = self.store.translation(variant, self.capabilities, || {
                let _span = tracing::debug_span!("translate").entered();
                self.counts.lock().translations += 1;
                variant.program.translate(&variant.options(self.capabilities))
            })?;
            let spirv = std::mem::take(&mut translation.spirv);
            let spirv = stand_ins::apply(self.device(), variant.program.config(), variant.stand_in, spirv)?;
            let bytes = self.object_bytes + 2 * size_of_val(&spirv[..]) as u64;
            let shader = Shader {
                id: self.shaders_made.fetch_add(1, Ordering::Relaxed),
                variant: variant.clone(),
                module: ShaderModule::new(self.device(), &spirv)?,
                may_fault: translation.arguments.may_fault(),
                uses_page_table: translation.arguments.uses_page_table(),
                arguments: translation.arguments.writer(),
                pushed: abi::pushed_dwords(&variant.program.config().stage, self.capabilities.push_dwords),
                compute: OnceLock::new(),
                translation,
                words: spirv.len() as u64,
                bytes,
                digest,
            };
            Ok((shader, bytes))
        })
    }

    /// Notes that work has needed a new pipeline.
    fn note_use(self: &Arc<Self>, key: &PipelineKey) {
        if let Some(title) = self.title.get() {
            title.journal.note(key);
        }
        let mut saved = self.saved.lock();
        if saved.elapsed() > SAVE_PERIOD {
            *saved = Instant::now();
            self.spawn(Urgency::Background, |compiler| compiler.save());
        }
    }

    fn save(&self) {
        self.store.save();
        if let Some(title) = self.title.get() {
            title.save();
        }
    }
}

impl HostBackend {
    /// What has been compiled so far.
    pub fn compile_statistics(&self) -> CompileStatistics {
        let Compiler { shaders, libraries, pipelines, counts, .. } = &*self.ahead.compiler;
        let bytes = shaders.bytes() + libraries.bytes() + pipelines.bytes();
        CompileStatistics { bytes, ..*counts.lock() }
    }

    /// Waits for all that is being compiled ahead or in the background.
    pub fn finish_compiling(&self) {
        self.ahead.compiler.workers.finish();
    }
}

impl Drop for Compiler {
    fn drop(&mut self) {
        self.save();
    }
}
