//! What a [`Gpu`](crate::Gpu) is made from.

use crate::inspect::{Observer, OperationFilter};
use crate::sharing::protection::{Protect, system_protect};
use cp::{Generation, Guest, Settings};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Instant;

/// What runs the guest's work.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum BackendChoice {
    /// The best adapter, or the CPU if none is usable.
    #[default]
    Auto,
    /// The CPU, which needs no driver. It runs packets and compute, and a draw is a fault.
    Cpu,
    /// A device of its own, on the best adapter whose name contains this text.
    #[cfg(feature = "host")]
    Adapter(Option<String>),
    /// A device that the frontend has opened, and uses too.
    #[cfg(feature = "host")]
    Device(crate::HostDevice),
}

/// Where translated shaders and host pipelines are kept between runs. The files may be deleted at any time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Cache {
    /// In `doorbell` in the user's cache folder.
    #[default]
    User,
    /// In this folder.
    Folder(PathBuf),
    /// Nowhere.
    Off,
}

/// What a [`Gpu`](crate::Gpu) is made from.
///
/// ```
/// use doorbell::{Cache, Config, Generation, OnFault};
///
/// let mut config = Config::new(Generation::Ps5);
/// config.cache = Cache::Folder("shader-cache".into());
/// config.memory_budget = Some(4 << 30);
/// config.settings.on_fault = OnFault::Skip;
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct Config {
    /// The GPU that the guest believes it has.
    pub guest: Guest,
    /// What runs its work.
    pub backend: BackendChoice,
    /// The settings to begin with. They can change later.
    pub settings: Settings,
    /// The disk cache.
    pub cache: Cache,
    /// Whether, on a software adapter, the interpreter runs the few compute programs that the driver would take
    /// minutes to compile, and those with doubles if the driver flushes denormal ones. On by default.
    pub interpret_heavy_programs: bool,
    /// How many bytes of the device all copies of guest memory may take, before those used longest ago go. It is never
    /// more than four fifths of what the driver says is free, and `None` is that much.
    pub memory_budget: Option<u64>,
    /// How much of that images may take. `None` is all of it.
    pub image_budget: Option<u64>,
    /// Whether an object of a scene is left out while its pipeline is being compiled, in place of a stutter. A draw that
    /// stores, is counted, or goes to a target that is new or has been read as bytes is never left out.
    pub skip_uncompiled_draws: bool,
    /// How many times as wide and as high render targets are drawn, from 1 to 4. The guest still sees its own resolution.
    pub resolution_scale: u32,
    /// Whether the guest's markers, draw numbers and program hashes become Vulkan debug labels and object names, for a
    /// tool such as RenderDoc. It makes recording slower.
    pub debug_labels: bool,
    /// How pages of trapped memory are protected. By default, with the system's own call.
    pub protect: Protect,
    /// What watches each packet and preparation, at some cost in speed.
    pub observer: Option<Arc<dyn Observer>>,
    /// Gets the time for which each of the host's submissions ran, where the adapter has timestamps.
    pub gpu_times: Option<Sender<Range<Instant>>>,
    /// What chooses the operations that run, to find out what each one does.
    pub filter: Option<OperationFilter>,
    /// Leaves host work unordered and unchecked, to show what a real GPU then gets wrong.
    #[cfg(feature = "test-switches")]
    pub omit_barriers: bool,
}

impl Config {
    /// The usual part of a generation, with every default.
    pub fn new(generation: Generation) -> Self {
        Self {
            guest: Guest::new(generation),
            backend: BackendChoice::default(),
            settings: Settings::default(),
            cache: Cache::default(),
            interpret_heavy_programs: true,
            protect: Arc::new(system_protect),
            debug_labels: false,
            resolution_scale: 1,
            skip_uncompiled_draws: false,
            observer: None,
            gpu_times: None,
            memory_budget: None,
            image_budget: None,
            filter: None,
            #[cfg(feature = "test-switches")]
            omit_barriers: false,
        }
    }
}
