//! Making a GPU, and its memory.

use crate::config::{BackendChoice, Config};
use crate::error::{Error, Result};
use crate::frames::Frames;
use crate::inspect::Filtered;
use crate::recording::log::QueueLog;
use crate::sharing::faults::Faults;
use crate::sharing::traps::Traps;
use crate::signals::Deferred;
use cp::memory::{GuestAddress, Memory, PAGE, Sharing, Span};
use cp::{Backend, CommandProcessor, Event, Guest, Override, Setup, Snapshot};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

pub(crate) type OnEvent = Box<dyn Fn(&Gpu, Event) + Send + Sync>;

/// What runs the work, as far as the frontend cares.
pub(crate) enum Host {
    /// With the reason why no adapter is used, unless the CPU was asked for.
    Cpu(Option<String>),
    #[cfg(feature = "host")]
    Device {
        device: crate::HostDevice,
        backend: host::HostBackend,
        /// How many dispatches the interpreter has run in its place.
        interpreted: Arc<std::sync::atomic::AtomicU64>,
    },
}

#[cfg(feature = "host")]
impl Host {
    pub fn backend(&self) -> Option<&host::HostBackend> {
        if let Self::Device { backend, .. } = self { Some(backend) } else { None }
    }
}

pub(crate) struct Inner {
    pub processor: CommandProcessor,
    pub memory: Arc<Memory>,
    pub host: Host,
    pub faults: Arc<Faults>,
    pub log: Arc<QueueLog>,
    /// While a capture runs, the calls that can give the GPU more to do share it, and a check has it alone.
    pub gate: RwLock<()>,
    pub overrides: Mutex<BTreeMap<u64, Override>>,
    is_lost: AtomicBool,
}

impl Inner {
    /// Tells the frontend that the device is lost, unless it has been told.
    pub fn note_loss(&self, reason: String) {
        if !self.is_lost.swap(true, Ordering::Relaxed) {
            tracing::error!("the device is lost: {reason}");
            self.processor.announce(Event::DeviceLost(reason));
        }
    }

    fn note_event(&self, event: &Event) {
        self.log.tape.note_event(event);
        match event {
            Event::Fault(fault) => tracing::warn!("{fault}"),
            Event::Flip(_) => self.log.frames.deliver_flip(),
            _ => {}
        }
        #[cfg(feature = "host")]
        if let (Event::Fault(fault), Host::Device { device, .. }) = (event, &self.host)
            && device.is_lost()
        {
            self.note_loss(fault.cause.to_string());
        }
    }
}

/// Held for the length of a call that changes what the GPU does.
pub(crate) struct Call<'a> {
    _gate: Option<RwLockReadGuard<'a, ()>>,
    _signals: Option<Deferred>,
}

/// One guest GPU: its memory, its queues and the threads that run them.
///
/// Every method may be called from any thread, and from an event callback too, except that a callback cannot wait.
/// To drop it is to run what can still run, deliver the last events, drop the work that is blocked, and unmap all memory.
pub struct Gpu {
    pub(crate) inner: Arc<Inner>,
    /// Callbacks get a handle that does not own the GPU.
    is_owner: bool,
}

#[cfg(feature = "host")]
fn open_backend(config: &Config, memory: &Arc<Memory>) -> Result<(Box<dyn Backend>, Host)> {
    use crate::{Cache, HostDevice};
    let resolution = host::Resolution::times(config.resolution_scale).ok_or_else(|| {
        Error::invalid(format!(
            "the resolution scale is {}, and must be from 1 to {}",
            config.resolution_scale,
            host::Resolution::MOST
        ))
    })?;
    let device = match &config.backend {
        BackendChoice::Cpu => return Ok(cpu_backend(memory, None)),
        BackendChoice::Auto => match HostDevice::open(None) {
            Ok(device) => device,
            Err(reason) => return Ok(cpu_backend(memory, Some(reason.to_string()))),
        },
        BackendChoice::Adapter(name) => HostDevice::open(name.as_deref())?,
        BackendChoice::Device(device) => device.clone(),
    };
    tracing::info!("the adapter is {}", device.info().name);
    let mut options = host::HostOptions::default();
    #[cfg(feature = "test-switches")]
    if config.omit_barriers {
        (options.omit_barriers, options.check_ordering) = (true, false);
    }
    options.debug_labels = config.debug_labels;
    options.resolution = resolution;
    options.skip_uncompiled_draws = config.skip_uncompiled_draws;
    options.gpu_times.clone_from(&config.gpu_times);
    options.memory_budget = config.memory_budget.unwrap_or(options.memory_budget);
    options.image_budget = config.image_budget.unwrap_or(options.image_budget);
    match &config.cache {
        Cache::User => {}
        Cache::Folder(folder) => options.cache_folder = Some(folder.clone()),
        Cache::Off => options.cache_folder = None,
    }
    let backend = host::HostBackend::new(device.clone(), memory.clone(), &options)?;
    let interpreted = Arc::default();
    let runs: Box<dyn Backend> = if device.info().is_software && config.interpret_heavy_programs {
        Box::new(crate::assisted::Assisted::new(&device, backend.clone(), memory, Arc::clone(&interpreted)))
    } else {
        Box::new(backend.clone())
    };
    Ok((runs, Host::Device { device, backend, interpreted }))
}

#[cfg(not(feature = "host"))]
fn open_backend(config: &Config, memory: &Arc<Memory>) -> Result<(Box<dyn Backend>, Host)> {
    let reason =
        matches!(config.backend, BackendChoice::Auto).then(|| "Doorbell was built without its `host` feature".into());
    Ok(cpu_backend(memory, reason))
}

fn cpu_backend(memory: &Arc<Memory>, reason: Option<String>) -> (Box<dyn Backend>, Host) {
    if let Some(reason) = &reason {
        tracing::warn!("only packets and compute can run, on the CPU: {reason}");
    }
    (Box::new(cpu::CpuBackend::new(memory.clone())), Host::Cpu(reason))
}

impl Gpu {
    /// A GPU whose events nobody hears. A fault still comes back from [`wait`](Self::wait).
    pub fn new(config: Config) -> Result<Self> {
        Self::with_events(config, |_, _| ())
    }

    /// A GPU that calls `on_event` with each interrupt, flip, fault and finished submission, in order, on a thread
    /// of its own, once the work before it has finished.
    pub fn with_events(config: Config, on_event: impl Fn(&Gpu, Event) + Send + Sync + 'static) -> Result<Self> {
        Self::open(config, Box::new(on_event), None)
    }

    /// With a snapshot, the queues begin held.
    pub(crate) fn open(config: Config, on_event: OnEvent, snapshot: Option<Snapshot>) -> Result<Self> {
        let inherited = Deferred::new();
        let memory = Arc::new(Memory::new());
        let (mut backend, host) = open_backend(&config, &memory)?;
        if let Some(filter) = config.filter {
            backend = Box::new(Filtered { backend, filter });
        }
        let this = Arc::new(OnceLock::<Weak<Inner>>::new());
        let (handle, callers_signals) = (this.clone(), inherited.lender());
        let on_event = Box::new(move |event| {
            if let Some(inner) = handle.get().and_then(Weak::upgrade) {
                inner.note_event(&event);
                let _signals = callers_signals();
                on_event(&Self { inner, is_owner: false }, event);
            }
        });
        let log = Arc::new(QueueLog::new(Frames::new(&host)));
        let setup = Setup::new(config.guest, memory.clone(), backend);
        let processor = CommandProcessor::new(Setup {
            settings: config.settings,
            on_event,
            observer: config.observer,
            log: Some(log.clone()),
            snapshot,
            ..setup
        })?;
        let faults = Arc::new(Faults::new(memory.clone(), Traps::new(config.protect)));
        let (gate, overrides, is_lost) = Default::default();
        let inner = Arc::new(Inner { processor, memory, host, faults, log, gate, overrides, is_lost });
        this.get_or_init(|| Arc::downgrade(&inner));
        Ok(Self { inner, is_owner: true })
    }

    /// Another way to reach this GPU, for another thread. Dropping it does nothing, and once the GPU itself has been
    /// dropped, its calls fail.
    pub fn handle(&self) -> Self {
        Self { inner: self.inner.clone(), is_owner: false }
    }

    /// Does what dropping the GPU does, while callbacks can still borrow it.
    pub fn shut_down(&self) {
        if let Err(error) = self.finish_capture() {
            tracing::error!("the capture could not be finished: {error}");
        }
        self.inner.processor.shut_down();
        let _signals = self.defer_signals();
        let mappings =
            self.inner.memory.regions(Span::GUEST).into_iter().map(|region| (region.span(), region.sharing()));
        for (span, sharing) in mappings.collect::<Vec<_>>() {
            if sharing != Sharing::Private {
                self.unmap(span);
            }
        }
    }

    /// Holds signals back, if their handlers could fault in trapped memory.
    #[inline]
    pub(crate) fn defer_signals(&self) -> Option<Deferred> {
        self.inner.faults.has_traps().then(Deferred::new)
    }

    #[inline]
    pub(crate) fn enter(&self) -> Call<'_> {
        let signals = self.defer_signals();
        // A check waits for the command processor's thread, so an observer must not wait for a check.
        let waits = self.inner.log.tape.is_on() && !self.inner.processor.is_own_thread();
        Call { _gate: waits.then(|| self.inner.gate.read()), _signals: signals }
    }

    pub(crate) fn enter_to_remap(&self, span: Span) -> Call<'_> {
        if self.inner.log.tape.is_on() {
            let _signals = self.defer_signals();
            self.check_before_remapping(span);
        }
        self.enter()
    }

    /// The GPU that the guest believes it has.
    pub fn guest(&self) -> &Guest {
        self.inner.processor.guest()
    }

    /// The device that runs the work, unless the CPU does.
    #[cfg(feature = "host")]
    pub fn device(&self) -> Option<&crate::HostDevice> {
        if let Host::Device { device, .. } = &self.inner.host { Some(device) } else { None }
    }

    /// Why [`BackendChoice::Auto`] chose the CPU, if it did.
    pub fn fallback_reason(&self) -> Option<&str> {
        match &self.inner.host {
            Host::Cpu(reason) => reason.as_deref(),
            #[cfg(feature = "host")]
            Host::Device { .. } => None,
        }
    }

    /// Maps zeros at `span`, whole pages, in place of whatever was there. The guest reaches them through
    /// [`read`](Self::read) and [`write`](Self::write), and they cost host memory only once they are used.
    pub fn map(&self, span: Span) -> Result<()> {
        let _call = self.enter_to_remap(span);
        Ok(self.inner.memory.map(span)?)
    }

    /// Maps the memory that is at `original` a second time, at `span`.
    pub fn map_alias(&self, span: Span, original: impl Into<GuestAddress>) -> Result<()> {
        let (original, _call) = (original.into(), self.enter_to_remap(span));
        if self.inner.memory.needs_polling(original.span(span.len())) {
            return Err(Error::invalid("to alias the frontend's own memory, map its backing again"));
        }
        Ok(self.inner.memory.map_alias(span, original)?)
    }

    /// Unmaps every page that `span` touches, mapped or not. Once it returns, Doorbell neither reads nor writes
    /// the frontend's memory there, and has taken its own protection off.
    pub fn unmap(&self, span: Span) {
        let Some(span) = span.intersection(Span::GUEST).map(|span| span.aligned(PAGE)) else { return };
        let _call = self.enter_to_remap(span);
        self.inner.memory.unmap(span);
    }

    /// The mapped parts of `span`, in order.
    pub fn mapped(&self, span: Span) -> Vec<Span> {
        let _signals = self.defer_signals();
        self.inner.memory.mapped(span).into_vec()
    }

    /// Reads guest memory, with the results of all the work that has run. It waits for the host, never for a queue.
    pub fn read(&self, address: impl Into<GuestAddress>, out: &mut [u8]) -> Result<()> {
        let address = address.into();
        if let Some(_signals) = self.defer_signals() {
            // `out` may lie in trapped memory, and no fault may come under `Memory`'s lock.
            let mut copy = vec![0; out.len()];
            self.inner.memory.read(address, &mut copy)?;
            out.copy_from_slice(&copy);
        } else {
            self.inner.memory.read(address, out)?;
        }
        self.check_read(address.span(out.len() as u64));
        Ok(())
    }

    /// Reads one value, as [`read`](Self::read) does.
    pub fn read_value<T: bytemuck::Pod>(&self, address: impl Into<GuestAddress>) -> Result<T> {
        let mut value = T::zeroed();
        self.read(address, bytemuck::bytes_of_mut(&mut value))?;
        Ok(value)
    }

    /// Writes guest memory as the guest's CPU would, and wakes any queue that waits for it. It writes all of
    /// `bytes`, or none if some would not be mapped.
    pub fn write(&self, address: impl Into<GuestAddress>, bytes: &[u8]) -> Result<()> {
        let address = address.into();
        // The bytes may lie in trapped memory, and no fault may come under `Memory`'s lock.
        let copy = self.inner.faults.has_traps().then(|| bytes.to_vec());
        let bytes = copy.as_deref().unwrap_or(bytes);
        let _call = self.enter();
        Ok(self.inner.memory.write_for_guest(address, bytes)?)
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        if self.is_owner {
            self.shut_down();
        }
    }
}
