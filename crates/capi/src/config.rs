//! Making and ending a GPU.

use crate::events::DoorbellEvent;
use crate::growing::Growing;
use crate::handles::{DoorbellDevice, DoorbellGpu, boxed, free, on};
use crate::status::{DoorbellStatus, Outcome, choose, given, guard, invalid};
use doorbell::{BackendChoice, Cache, Clock, Config, Event, Generation, Gpu, OnFault, PrepareMode, Settings};
use std::ffi::{c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::time::Duration;

/// The PS4, and PC parts of its generation.
pub const DOORBELL_GFX7: u32 = 0;
/// The PS4 Pro.
pub const DOORBELL_NEO: u32 = 1;
/// Navi 10.
pub const DOORBELL_GFX10_1: u32 = 2;
/// Navi 21.
pub const DOORBELL_GFX10_3: u32 = 3;
/// The PS5.
pub const DOORBELL_PS5: u32 = 4;
pub(crate) const GENERATIONS: [Generation; 5] =
    [Generation::Gfx7, Generation::Neo, Generation::Gfx10_1, Generation::Gfx10_3, Generation::Ps5];

/// The best adapter, or the CPU if none is usable.
pub const DOORBELL_BACKEND_AUTO: u32 = 0;
/// An adapter.
pub const DOORBELL_BACKEND_GPU: u32 = 1;
/// The CPU: packets and compute only.
pub const DOORBELL_BACKEND_CPU: u32 = 2;

/// The thread that submits prepares.
pub const DOORBELL_PREPARE_GUEST: u32 = 0;
/// The command processor's thread prepares.
pub const DOORBELL_PREPARE_PROCESSOR: u32 = 1;
/// The command processor prepares one packet at a time.
pub const DOORBELL_PREPARE_SERIAL: u32 = 2;

/// Timestamps count up in fixed steps, so that every run gives the same.
pub const DOORBELL_OPTION_DETERMINISTIC_CLOCK: u64 = 1;
/// A software adapter compiles every program, also those that the interpreter would run in its place.
pub const DOORBELL_OPTION_NEVER_INTERPRET: u64 = 2;

/// The guest's markers, draw numbers and program hashes become Vulkan debug labels and object names.
pub const DOORBELL_OPTION_DEBUG_LABELS: u64 = 4;
/// An object of a scene is left out while its pipeline is being compiled, in place of a stutter.
pub const DOORBELL_OPTION_SKIP_UNCOMPILED_DRAWS: u64 = 8;

/// A time limit that never passes.
pub const DOORBELL_FOREVER: u64 = 0xffff_ffff_ffff_ffff;

pub(crate) fn limit(nanoseconds: u64) -> Option<Duration> {
    (nanoseconds != DOORBELL_FOREVER).then(|| Duration::from_nanos(nanoseconds))
}

/// What can change while work is queued.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DoorbellSettings {
    /// A DOORBELL_PREPARE_ value.
    pub prepare: u32,
    /// Whether a packet that faults is stepped over, so that later labels fire. Otherwise its submission stops.
    pub skip_faults: bool,
    /// How long `doorbell_submit` may wait for conflicting work before it hands over, or DOORBELL_FOREVER.
    pub wait_limit_ns: u64,
}

impl DoorbellSettings {
    fn over(self, settings: Settings) -> Outcome<Settings> {
        Ok(Settings {
            prepare: choose(
                "prepare",
                self.prepare,
                &[PrepareMode::Guest, PrepareMode::Processor, PrepareMode::Serial],
            )?,
            on_fault: if self.skip_faults { OnFault::Skip } else { OnFault::Stop },
            wait_limit: limit(self.wait_limit_ns),
            ..settings
        })
    }
}

/// What a GPU is made from. Start from `doorbell_default_config`. Later releases add fields at its end, whose
/// default is zero.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DoorbellConfig {
    /// DOORBELL_PS5 or the like.
    pub generation: u32,
    /// A DOORBELL_BACKEND_ value.
    pub backend: u32,
    /// Part of the name of the adapter to use, or null for the best.
    pub adapter: *const c_char,
    /// A device to share, which overrides `backend` and `adapter`, or null.
    pub device: *const DoorbellDevice,
    /// The settings to begin with.
    pub settings: DoorbellSettings,
    /// The folder of the disk cache: null for the user's cache folder, and "" for none.
    pub cache_folder: *const c_char,
    /// Called with each event, in order, on a thread of its own, once the work before it has finished. May be null.
    /// `gpu` and `event` last until it returns.
    pub on_event: Option<unsafe extern "C" fn(user: *mut c_void, gpu: *const DoorbellGpu, event: *const DoorbellEvent)>,
    /// Gives whole host pages a DOORBELL_PROTECT_ value, on any thread and inside fault handlers. It must not call
    /// Doorbell. Null stands for the system's own call.
    pub protect: Option<unsafe extern "C" fn(user: *mut c_void, pages: *mut c_void, bytes: usize, protection: u32)>,
    /// Passed to both callbacks.
    pub user: *mut c_void,
    /// How much of `memory_budget` images may take. 0 is all of it.
    pub image_budget: u64,
    /// DOORBELL_OPTION_ bits.
    pub options: u64,
    /// How many bytes of the device all copies of guest memory may take, before those used longest ago go. It is never
    /// more than four fifths of what the driver says is free, and 0 is that much.
    pub memory_budget: u64,
    /// How many times as wide and as high render targets are drawn, up to 4. 0 is the same as 1.
    pub resolution_scale: u64,
}

// SAFETY: zeros are null pointers, no callbacks, false and numbers.
unsafe impl Growing for DoorbellConfig {
    const FIRST_BYTES: usize = std::mem::offset_of!(Self, image_budget);
}

impl DoorbellConfig {
    pub(crate) fn config(&self) -> Outcome<Config> {
        let mut config = Config::new(choose("generation", self.generation, &GENERATIONS)?);
        let adapter = given!(self.adapter).optional().map(|name| name.text().map(str::to_owned)).transpose()?;
        let backend =
            choose("backend", self.backend, &[DOORBELL_BACKEND_AUTO, DOORBELL_BACKEND_GPU, DOORBELL_BACKEND_CPU])?;
        config.backend = match (given!(self.device).optional(), backend, adapter) {
            (Some(device), ..) => BackendChoice::Device(device.get()?.0.clone()),
            (None, DOORBELL_BACKEND_CPU, _) => BackendChoice::Cpu,
            (None, DOORBELL_BACKEND_AUTO, None) => BackendChoice::Auto,
            (None, _, adapter) => BackendChoice::Adapter(adapter),
        };
        config.settings = self.settings.over(config.settings)?;
        if self.options
            & !(DOORBELL_OPTION_DETERMINISTIC_CLOCK
                | DOORBELL_OPTION_NEVER_INTERPRET
                | DOORBELL_OPTION_DEBUG_LABELS
                | DOORBELL_OPTION_SKIP_UNCOMPILED_DRAWS)
            != 0
        {
            return Err(invalid(format!("`options` is {:#x}, which has unknown bits", self.options)));
        }
        if self.options & DOORBELL_OPTION_DETERMINISTIC_CLOCK != 0 {
            config.settings.clock = Clock::Deterministic;
        }
        config.interpret_heavy_programs = self.options & DOORBELL_OPTION_NEVER_INTERPRET == 0;
        config.debug_labels = self.options & DOORBELL_OPTION_DEBUG_LABELS != 0;
        config.skip_uncompiled_draws = self.options & DOORBELL_OPTION_SKIP_UNCOMPILED_DRAWS != 0;
        config.resolution_scale = self.resolution_scale.max(1).try_into().unwrap_or(u32::MAX);
        config.memory_budget = (self.memory_budget != 0).then_some(self.memory_budget);
        config.image_budget = (self.image_budget != 0).then_some(self.image_budget);
        config.cache = match given!(self.cache_folder).optional().map(|folder| folder.text()).transpose()? {
            None => Cache::User,
            Some("") => Cache::Off,
            Some(folder) => Cache::Folder(folder.into()),
        };
        if let (Some(protect), user) = (self.protect, self.user.expose_provenance()) {
            config.protect = Arc::new(move |pages, protection| {
                // SAFETY: the frontend's callback may be called on any thread with its own `user`.
                unsafe {
                    protect(
                        std::ptr::with_exposed_provenance_mut(user),
                        pages.as_ptr().cast(),
                        pages.len(),
                        protection as u32,
                    )
                };
            });
        }
        Ok(config)
    }

    pub(crate) fn listener(&self) -> impl Fn(&Gpu, Event) + Send + Sync + use<> {
        let (on_event, user) = (self.on_event, self.user.expose_provenance());
        move |gpu, event| {
            let Some(on_event) = on_event else { return };
            let gpu = DoorbellGpu(gpu.handle());
            // SAFETY: the frontend's callback may be called on any thread with its own `user`, and both pointers outlive it.
            DoorbellEvent::lend(&event, |event| unsafe {
                on_event(std::ptr::with_exposed_provenance_mut(user), &gpu, event)
            });
        }
    }
}

pub(crate) fn default_config(generation: u32) -> DoorbellConfig {
    DoorbellConfig {
        generation,
        backend: DOORBELL_BACKEND_AUTO,
        adapter: null(),
        device: null(),
        settings: DoorbellSettings {
            prepare: DOORBELL_PREPARE_GUEST,
            skip_faults: false,
            wait_limit_ns: DOORBELL_FOREVER,
        },
        cache_folder: null(),
        on_event: None,
        protect: None,
        user: null_mut(),
        image_budget: 0,
        memory_budget: 0,
        resolution_scale: 0,
        options: 0,
    }
}

/// What `doorbell_default_config` calls, with the size that the caller's `DoorbellConfig` has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_default_config_sized(
    generation: u32,
    config: *mut DoorbellConfig,
    config_bytes: usize,
) -> DoorbellStatus {
    guard(|| default_config(generation).write(given!(config), config_bytes))
}

/// What `doorbell_create` calls, with the size that the caller's `DoorbellConfig` has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_create_sized(
    config: *const DoorbellConfig,
    config_bytes: usize,
    gpu: *mut *mut DoorbellGpu,
) -> DoorbellStatus {
    guard(|| {
        let config = DoorbellConfig::read(given!(config), config_bytes)?;
        given!(gpu).fill(|| Ok(boxed(Gpu::with_events(config.config()?, config.listener())?)))
    })
}

/// Refuses new work, runs what can still run, delivers the last events, drops the work that is blocked, unmaps all memory and frees
/// the GPU. `gpu` may be null. No other call on it may be in progress, but for those of callbacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_destroy(gpu: *mut DoorbellGpu) -> DoorbellStatus {
    guard(|| {
        if let Some(gpu) = given!(gpu).optional() {
            // Callbacks may use the frontend's own pointer until the last has returned.
            gpu.get()?.0.shut_down();
        }
        free(given!(gpu))
    })
}

/// Changes the settings, for all that has not yet been prepared or run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_set_settings(gpu: *const DoorbellGpu, settings: DoorbellSettings) -> DoorbellStatus {
    on(given!(gpu), |gpu| settings.over(gpu.settings()).map(|settings| gpu.set_settings(settings)))
}

/// The settings, as they are now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_settings(gpu: *const DoorbellGpu, settings: *mut DoorbellSettings) -> DoorbellStatus {
    on(given!(gpu), |gpu| {
        let Settings { prepare, wait_limit, on_fault, .. } = gpu.settings();
        let prepare = match prepare {
            PrepareMode::Guest => DOORBELL_PREPARE_GUEST,
            PrepareMode::Processor => DOORBELL_PREPARE_PROCESSOR,
            PrepareMode::Serial => DOORBELL_PREPARE_SERIAL,
        };
        let wait_limit_ns = wait_limit.map_or(DOORBELL_FOREVER, |limit| limit.as_nanos() as u64);
        given!(settings)
            .fill(|| Ok(DoorbellSettings { prepare, skip_faults: on_fault == OnFault::Skip, wait_limit_ns }))
    })
}

/// Writes why DOORBELL_BACKEND_AUTO chose the CPU, or "" if it did not, cut to fit `capacity` bytes with its NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_fallback_reason(
    gpu: *const DoorbellGpu,
    text: *mut c_char,
    capacity: usize,
) -> DoorbellStatus {
    on(given!(gpu), |gpu| given!(text).fill_text(capacity, gpu.fallback_reason().unwrap_or_default()))
}
