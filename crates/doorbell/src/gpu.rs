//! Making a GPU, and its memory.

use crate::inspect::Filtered;
use crate::recording::{Recorder, Tape};
use crate::sharing::Views;
use crate::{BackendChoice, Config, Event, Guest, GuestAddress, PAGE, Protect, Result, Span};
use capture::Record;
use cp::memory::Memory;
use cp::{Backend, CommandProcessor, Setup, Snapshot};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock, Weak};

pub(crate) type OnEvent = Box<dyn Fn(&Gpu, Event) + Send + Sync>;

/// What runs the work, as far as the frontend cares.
pub(crate) enum Host {
    /// With the reason why no adapter is used, unless the CPU was asked for.
    Cpu(Option<String>),
    #[cfg(feature = "host")]
    Device(crate::HostDevice, host::HostBackend),
}

pub(crate) struct Inner {
    pub processor: CommandProcessor,
    pub memory: Arc<Memory>,
    pub host: Host,
    pub views: Arc<Views>,
    pub protect: Protect,
    /// Whether any memory has been mapped for comparing.
    pub compares: AtomicBool,
    pub tape: Arc<Tape>,
    pub recorder: Recorder,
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
    let device = match &config.backend {
        BackendChoice::Cpu => return Ok(cpu_backend(memory, None)),
        BackendChoice::Auto => match HostDevice::open(None) {
            Ok(device) => device,
            Err(reason) => return Ok(cpu_backend(memory, Some(reason.to_string()))),
        },
        BackendChoice::Adapter(name) => HostDevice::open(name.as_deref())?,
        BackendChoice::Device(device) => device.clone(),
    };
    let mut options = host::HostOptions::default();
    #[cfg(feature = "test-switches")]
    if config.omit_barriers {
        (options.omit_barriers, options.check_ordering) = (true, false);
    }
    options.gpu_times.clone_from(&config.gpu_times);
    options.image_budget = config.image_budget.unwrap_or(options.image_budget);
    match &config.cache {
        Cache::User => {}
        Cache::Folder(folder) => options.cache_folder = Some(folder.clone()),
        Cache::Off => options.cache_folder = None,
    }
    let backend = host::HostBackend::new(device.clone(), memory.clone(), &options)?;
    let runs: Box<dyn Backend> = if device.info().is_software && config.interpret_heavy_programs {
        Box::new(crate::assisted::Assisted::new(backend.clone(), memory))
    } else {
        Box::new(backend.clone())
    };
    Ok((runs, Host::Device(device, backend)))
}

#[cfg(not(feature = "host"))]
fn open_backend(config: &Config, memory: &Arc<Memory>) -> Result<(Box<dyn Backend>, Host)> {
    let reason =
        matches!(config.backend, BackendChoice::Auto).then(|| "Doorbell was built without its `host` feature".into());
    Ok(cpu_backend(memory, reason))
}

fn cpu_backend(memory: &Arc<Memory>, reason: Option<String>) -> (Box<dyn Backend>, Host) {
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
        let memory = Arc::new(Memory::new());
        let (mut backend, host) = open_backend(&config, &memory)?;
        if let Some(filter) = config.filter {
            backend = Box::new(Filtered { backend, filter });
        }
        let this = Arc::new(OnceLock::<Weak<Inner>>::new());
        let handle = this.clone();
        let on_event = Box::new(move |event| {
            if let Some(inner) = handle.get().and_then(Weak::upgrade) {
                on_event(&Self { inner, is_owner: false }, event);
            }
        });
        let setup = Setup::new(config.guest, memory.clone(), backend);
        let processor = CommandProcessor::new(Setup {
            settings: config.settings,
            on_event,
            observer: config.observer,
            snapshot,
            ..setup
        })?;
        let (views, (compares, tape, recorder)) = (Arc::new(Views::new(memory.clone())), Default::default());
        let inner =
            Arc::new(Inner { processor, memory, host, views, protect: config.protect, compares, tape, recorder });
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
        self.inner.views.spans().into_iter().for_each(|span| self.unmap(span));
    }

    /// The GPU that the guest believes it has.
    pub fn guest(&self) -> &Guest {
        self.inner.processor.guest()
    }

    /// The device that runs the work, unless the CPU does.
    #[cfg(feature = "host")]
    pub fn device(&self) -> Option<&crate::HostDevice> {
        if let Host::Device(device, _) = &self.inner.host { Some(device) } else { None }
    }

    /// Why [`BackendChoice::Auto`] chose the CPU, if it did.
    pub fn fallback_reason(&self) -> Option<&str> {
        match &self.inner.host {
            Host::Cpu(reason) => reason.as_deref(),
            #[cfg(feature = "host")]
            Host::Device(..) => None,
        }
    }

    /// Maps zeros at `span`, whole pages, in place of whatever was there. The guest reaches them through
    /// [`read`](Self::read) and [`write`](Self::write), and they cost host memory only once they are used.
    pub fn map(&self, span: Span) -> Result<()> {
        self.remap(span, || {
            self.inner.memory.map(span)?;
            self.inner.views.remove(span);
            Ok(())
        })
    }

    /// Maps the memory that is at `original` a second time, at `span`.
    pub fn map_alias(&self, span: Span, original: impl Into<GuestAddress>) -> Result<()> {
        let original = original.into();
        if self.inner.memory.needs_polling(original.span(span.len())) {
            return Err(crate::Error::invalid("to alias the frontend's own memory, map its backing again"));
        }
        self.remap(span, || {
            self.inner.memory.map_alias(span, original)?;
            self.inner.views.remove(span);
            Ok(())
        })
    }

    /// Unmaps every page that `span` touches, mapped or not. Once it returns, Doorbell neither reads nor writes
    /// the frontend's memory there, and has taken its own protection off.
    pub fn unmap(&self, span: Span) {
        let Some(span) = span.intersection(Span::GUEST).map(|span| span.aligned(PAGE)) else { return };
        let _turn = self.before_remapping(span);
        self.inner.memory.unmap(span);
        self.inner.views.remove(span);
        self.inner.tape.append(|| Record::Unmap { address: span.start.get(), size: span.len() });
    }

    pub(crate) fn remap(&self, span: Span, map: impl FnOnce() -> Result<()>) -> Result<()> {
        let turn = self.before_remapping(span);
        map()?;
        if turn.is_recorded() {
            self.mapping_records(span).into_iter().for_each(|record| self.inner.tape.append(|| record));
        }
        Ok(())
    }

    /// The mapped parts of `span`, in order.
    pub fn mapped(&self, span: Span) -> Vec<Span> {
        self.inner.memory.mapped(span).into_vec()
    }

    /// Reads guest memory, with the results of all the work that has run. It waits for the host, never for a queue.
    pub fn read(&self, address: impl Into<GuestAddress>, out: &mut [u8]) -> Result<()> {
        let address = address.into();
        if self.inner.views.has_traps() {
            // `out` may lie in trapped memory, and no fault may come under `Memory`'s lock.
            let mut copy = vec![0; out.len()];
            self.inner.memory.read(address, &mut copy)?;
            out.copy_from_slice(&copy);
        } else {
            self.inner.memory.read(address, out)?;
        }
        self.record_read(address.span(out.len() as u64));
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
        let copy = self.inner.views.has_traps().then(|| bytes.to_vec());
        let bytes = copy.as_deref().unwrap_or(bytes);
        let _turn = self.before_writing(address, bytes)?;
        Ok(self.inner.memory.write(address, bytes)?)
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        if self.is_owner {
            self.shut_down();
        }
    }
}
