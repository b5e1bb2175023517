//! [`Memory`] itself: mapping, reading and writing.

use crate::anonymous::Anonymous;
use crate::baselines::pages;
use crate::ledger::Ledger;
use crate::map::{Map, Spans};
use crate::span::{GuestAddress, PAGE, Span};
use crate::storage::{GuestMemory, Region, Sharing, Watch};
use parking_lot::{Mutex, RwLock};
use smallvec::SmallVec;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};

/// The most bytes that may be mapped at once. A PS5 has 16 GiB.
pub const MAPPED_LIMIT: u64 = 256 << 30;

/// Why memory could not be mapped, read or written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MemoryError {
    /// The first byte that is not there.
    #[error("{0} is not mapped")]
    Unmapped(GuestAddress),
    /// A mapping must be whole pages of the guest's address space.
    #[error("{0} is not a range of whole 4 KiB pages in the 48-bit address space")]
    NotPages(Span),
    /// More than [`MAPPED_LIMIT`] would be mapped.
    #[error("mapping {0} would exceed the limit of {limit} GiB of mapped memory", limit = MAPPED_LIMIT >> 30)]
    TooMuch(Span),
    /// The host refused to reserve the storage.
    #[error("the host has no room for {0}: {1}")]
    NoRoom(Span, String),
    /// The system refused to protect trapped pages, so the guest's accesses to them may go unseen.
    #[error("the system refused to protect {0}")]
    Unprotected(Span),
    /// The newest bytes are on a device that cannot give them back.
    #[error("results could not be fetched from the device: {0}")]
    Device(String),
}

/// A backend that keeps copies of guest memory.
pub trait Fetch: Send + Sync {
    /// Waits for the work that the host already has, then hands at least the claimed bytes of `span`
    /// to [`Memory::write_back`]. It is called on any thread, with none of `Memory`'s locks held.
    fn fetch(&self, span: Span) -> Result<(), String>;
}

type Listener = Box<dyn Fn(Span) + Send + Sync>;

/// A guest's sparse 48-bit address space, with [`Span::ON_CHIP`] above it.
pub struct Memory {
    /// Shared by whatever journals a change on the guest's behalf. See [`hold_guest`](Self::hold_guest).
    pub(crate) guest: RwLock<()>,
    pub(crate) map: RwLock<Map>,
    pub(crate) ledger: Mutex<Ledger>,
    generation: AtomicU64,
    /// The length of the [history](crate::history). It changes only under the ledger's lock.
    pub(crate) changes_noted: AtomicU64,
    pub(crate) changed: AtomicBool,
    /// Whether [`publish`](Self::publish) has anything to do.
    pub(crate) unpublished: AtomicBool,
    pub(crate) logs_reads: AtomicBool,
    /// Whether any memory has been compared or recorded, so that there may be writes to look for.
    pub(crate) scans: AtomicBool,
    pub(crate) device: OnceLock<Weak<dyn Fetch>>,
    listener: OnceLock<Listener>,
}

impl Default for Memory {
    fn default() -> Self {
        Self::new()
    }
}

impl Memory {
    /// An address space with nothing mapped.
    pub fn new() -> Self {
        let on_chip = Anonymous::new(Span::ON_CHIP.len() as usize).expect("the host has room for on-chip state");
        let mut map = Map::default();
        map.insert(Region::new(Span::ON_CHIP, Arc::new(on_chip), 0));
        Self {
            guest: RwLock::new(()),
            map: RwLock::new(map),
            ledger: Mutex::default(),
            generation: AtomicU64::new(0),
            changes_noted: AtomicU64::new(0),
            changed: AtomicBool::new(false),
            unpublished: AtomicBool::new(false),
            logs_reads: AtomicBool::new(false),
            scans: AtomicBool::new(false),
            device: OnceLock::new(),
            listener: OnceLock::new(),
        }
    }

    /// Calls `listener` after each write, report or change of mapping, on the thread that made it.
    /// Only the first call counts.
    pub fn listen(&self, listener: impl Fn(Span) + Send + Sync + 'static) {
        self.listener.get_or_init(|| Box::new(listener));
    }

    /// Maps zeros at `span`, in place of whatever was there. They cost host memory once they are written.
    pub fn map(&self, span: Span) -> Result<(), MemoryError> {
        self.check_mappable(span)?;
        let storage =
            Anonymous::new(span.len() as usize).map_err(|cause| MemoryError::NoRoom(span, cause.to_string()))?;
        self.map_storage(span.start, Arc::new(storage))
    }

    /// Maps all of `storage` at `address`, in place of whatever was there. Mappings whose storage has
    /// the same host addresses are aliases.
    pub fn map_storage(&self, address: GuestAddress, storage: Arc<dyn GuestMemory>) -> Result<(), MemoryError> {
        let span = Span::from_raw(address.get(), address.get().saturating_add(storage.bytes().len() as u64));
        self.check_mappable(span)?;
        self.replace(span, Some(Region::new(span, storage, 0)));
        Ok(())
    }

    /// Maps the memory that is at `original` a second time, at `span`, which must lie apart from it.
    pub fn map_alias(&self, span: Span, original: GuestAddress) -> Result<(), MemoryError> {
        let source = original.span(span.len());
        self.check_mappable(span)?;
        self.require_mapped(source)?;
        if source.len() != span.len() || source.aligned(PAGE) != source || source.overlaps(span) {
            return Err(MemoryError::NotPages(source));
        }
        for region in self.regions(source) {
            let part = region.span().intersection(source).unwrap_or_default();
            let alias = region.part_at(part, span.start + (part.start - original));
            drop(region);
            self.replace(alias.span(), Some(alias));
        }
        Ok(())
    }

    /// Unmaps every page that `span` touches. Once it returns, nothing reads or writes their storage.
    pub fn unmap(&self, span: Span) {
        if let Some(span) = span.intersection(Span::GUEST) {
            self.replace(span.aligned(PAGE), None);
        }
    }

    fn check_mappable(&self, span: Span) -> Result<(), MemoryError> {
        if span.is_empty() || !Span::GUEST.covers(span) || span.aligned(PAGE) != span {
            return Err(MemoryError::NotPages(span));
        }
        let replaced: u64 = self.mapped(span).iter().map(|part| part.len()).sum();
        if self.ledger.lock().mapped_bytes.saturating_sub(replaced) + span.len() > MAPPED_LIMIT {
            return Err(MemoryError::TooMuch(span));
        }
        Ok(())
    }

    fn replace(&self, span: Span, new: Option<Region>) {
        // Storage that outlives this mapping must hold the results. If the device is lost they are gone,
        // and unmapping still succeeds.
        let lasting: Spans = {
            let map = self.map.read();
            map.within(span)
                .filter(|&(region, part)| region.sharing() != Sharing::Private || map.is_aliased(part))
                .map(|(_, part)| part)
                .collect()
        };
        for part in lasting {
            let _ = self.fetch(part);
        }
        let guest = self.guest.read();
        let mut map = self.map.write();
        let mut ledger = self.ledger.lock();
        self.record_writes(&map, &mut ledger);
        let old = Self::remove(&mut map, &mut ledger, span);
        if let Some(region) = new {
            self.insert(&mut map, &mut ledger, region);
        }
        self.record_mapping(&map, &mut ledger, span);
        self.note_change(&mut ledger, span);
        if self.device.get().is_some() {
            ledger.changes.remapped.insert(span);
            self.changed.store(true, Ordering::Release);
        }
        self.generation.fetch_add(1, Ordering::Release);
        drop((ledger, map, guest));
        self.notify(span);
        for region in old.iter().filter(|region| region.sharing() != Sharing::Private) {
            while Arc::strong_count(&region.mapping) > 1 {
                std::thread::sleep(std::time::Duration::from_micros(50));
            }
        }
    }

    fn remove(map: &mut Map, ledger: &mut Ledger, span: Span) -> SmallVec<[Region; 2]> {
        for (region, gone) in map.within(span) {
            if region.sharing() != Sharing::Private || !map.is_aliased(gone) {
                region.storage().release(region.range(gone));
            }
            ledger.mapped_bytes -= gone.len();
        }
        let old = map.remove(span);
        for region in &old {
            let gone = region.span().intersection(span).unwrap_or_default();
            ledger.baselines.release(region.host_span(gone), |host| map.shows(host));
        }
        let Ledger { claimed, touched, examined, untrapped, compared, .. } = ledger;
        [claimed, touched, examined, untrapped, compared].into_iter().for_each(|set| set.remove(span));
        old
    }

    fn insert(&self, map: &mut Map, ledger: &mut Ledger, region: Region) {
        let (span, sharing) = (region.span(), region.sharing());
        ledger.mapped_bytes += span.len();
        ledger.history.has_shared_memory |= sharing != Sharing::Private;
        region.storage().mapped();
        map.insert(region);
        if sharing != Sharing::Private || map.is_aliased(span) {
            ledger.touched.insert(span);
        }
        if matches!(sharing, Sharing::Reported | Sharing::Compared) {
            ledger.untrapped.insert(span);
        }
        if sharing == Sharing::Compared {
            ledger.compared.insert(span);
            self.scans.store(true, Ordering::Release);
        }
        if sharing != Sharing::Private {
            // The device may have a copy of these bytes, or newer ones, under an older address.
            for (part, _) in map.originals(span) {
                ledger.trap(map, part, Watch::Writes);
                if ledger.is_claimed(map, part) {
                    ledger.watch(map, part, Watch::Everything);
                    self.note_unpublished(map, ledger, part);
                }
            }
            self.note_refusal(ledger);
        }
    }

    /// A number that grows with every change of mapping.
    #[inline]
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    /// The mapping that holds `address`.
    pub fn region(&self, address: GuestAddress) -> Option<Region> {
        let region = self.map.read().within(address.span(1)).next().map(|(region, _)| region.clone());
        region.inspect(|region| self.log_lent(region))
    }

    /// The mappings that `span` meets, in order and whole.
    pub fn regions(&self, span: Span) -> SmallVec<[Region; 2]> {
        self.map.read().within(span).map(|(region, _)| region.clone()).inspect(|region| self.log_lent(region)).collect()
    }

    /// The mapped parts of `span`, in order, with neighbours joined.
    pub fn mapped(&self, span: Span) -> SmallVec<[Span; 2]> {
        let mut parts = SmallVec::<[Span; 2]>::new();
        for (_, part) in self.map.read().within(span) {
            match parts.last_mut() {
                Some(last) if last.end == part.start => last.end = part.end,
                _ => parts.push(part),
            }
        }
        parts
    }

    /// The span of `bytes` bytes at `address`, if they all exist.
    pub fn mapped_span(&self, address: GuestAddress, bytes: u64) -> Result<Span, MemoryError> {
        let span = address.span(bytes);
        self.require_mapped(span)?;
        if span.len() == bytes { Ok(span) } else { Err(MemoryError::Unmapped(span.end)) }
    }

    /// Succeeds if all of `span` is mapped.
    pub fn require_mapped(&self, span: Span) -> Result<(), MemoryError> {
        self.map.read().first_unmapped(span).map_or(Ok(()), |address| Err(MemoryError::Unmapped(address)))
    }

    /// Whether any bytes have two addresses.
    pub fn has_aliases(&self) -> bool {
        self.map.read().has_aliases()
    }

    /// Whether any bytes of `span` have two addresses.
    pub fn is_aliased(&self, span: Span) -> bool {
        self.map.read().is_aliased(span)
    }

    /// The other addresses of the bytes of `span`.
    pub fn aliases(&self, span: Span) -> SmallVec<[Span; 2]> {
        self.map.read().aliases_of(span)
    }

    /// Whether the guest can change `span` without the listener hearing of it, so that a wait must poll.
    pub fn needs_polling(&self, span: Span) -> bool {
        self.map.read().within(span).any(|(region, _)| region.sharing() != Sharing::Private)
    }

    /// Whether the device holds newer bytes than the guest for any of `spans`.
    pub fn is_on_device(&self, spans: impl IntoIterator<Item = Span>) -> bool {
        if self.device.get().is_none() {
            return false;
        }
        let map = self.map.read();
        let ledger = self.ledger.lock();
        spans.into_iter().any(|span| ledger.is_claimed(&map, span))
    }

    /// Brings the guest's bytes of `span` up to date with the work that the host already has.
    pub fn fetch(&self, span: Span) -> Result<(), MemoryError> {
        if !self.is_on_device([span]) {
            return Ok(());
        }
        let device = self.device.get().and_then(Weak::upgrade);
        let device = device.ok_or_else(|| MemoryError::Device("the device is closed".into()))?;
        let views = self.map.read().views_of(span);
        for view in views {
            let is_claimed = self.ledger.lock().claimed.overlaps(view);
            if is_claimed {
                device.fetch(view).map_err(MemoryError::Device)?;
            }
        }
        Ok(())
    }

    /// Fetches the results that a guest would otherwise read stale: those in memory whose reads are not trapped.
    /// Call it before each label, interrupt or flip. With nothing to fetch, it costs one atomic load.
    #[inline]
    pub fn publish(&self) -> Result<(), MemoryError> {
        if self.unpublished.load(Ordering::Acquire) { self.publish_slowly() } else { Ok(()) }
    }

    fn publish_slowly(&self) -> Result<(), MemoryError> {
        let spans: Vec<Span> = self.ledger.lock().unpublished.iter().collect();
        spans.iter().try_for_each(|&span| self.fetch(span))?;
        let ledger = &mut *self.ledger.lock();
        ledger.unpublished = ledger.unpublished.iter().flat_map(|span| ledger.claimed.within(span)).collect();
        self.unpublished.store(!ledger.unpublished.is_empty(), Ordering::Release);
        ledger.unprotected.take().map_or(Ok(()), |span| Err(MemoryError::Unprotected(span)))
    }

    /// Has the next [`publish`](Self::publish) fetch the claims on `span`, if the guest can read them unseen.
    pub(crate) fn note_unpublished(&self, map: &Map, ledger: &mut Ledger, span: Span) {
        if ledger.untrapped.is_empty() {
            return;
        }
        for view in map.views_of(span) {
            for part in ledger.untrapped.within(view) {
                ledger.unpublished.extend(map.views_of(part));
                self.unpublished.store(true, Ordering::Release);
            }
        }
    }

    /// Has the next [`publish`](Self::publish) fail, if pages could not be protected.
    pub(crate) fn note_refusal(&self, ledger: &Ledger) {
        if ledger.unprotected.is_some() {
            self.unpublished.store(true, Ordering::Release);
        }
    }

    /// Reads the newest bytes at `address`.
    pub fn read(&self, address: GuestAddress, out: &mut [u8]) -> Result<(), MemoryError> {
        let span = whole(address, out.len())?;
        self.fetch(span)?;
        self.log_read(span);
        let map = self.map.read();
        if let Some(address) = map.first_unmapped(span) {
            return Err(MemoryError::Unmapped(address));
        }
        for (region, part) in map.within(span) {
            assert!(region.read(part.start, &mut out[part.offsets_from(address)]));
        }
        Ok(())
    }

    /// Reads the newest value at `address`.
    pub fn read_value<T: bytemuck::Pod>(&self, address: GuestAddress) -> Result<T, MemoryError> {
        let mut value = T::zeroed();
        self.read(address, bytemuck::bytes_of_mut(&mut value))?;
        Ok(value)
    }

    /// Writes `bytes` for the GPU, after the work that the host already has: all of them, or none if some are not mapped.
    pub fn write(&self, address: GuestAddress, bytes: &[u8]) -> Result<(), MemoryError> {
        let map = self.map.read();
        let span = writable(&map, address, bytes)?;
        let mut ledger = self.ledger.lock();
        self.store(&map, &mut ledger, span, bytes);
        Self::note_result(&map, &mut ledger, span);
        drop((ledger, map));
        self.notify(span);
        Ok(())
    }

    /// The same, for the guest's CPU.
    pub fn write_for_guest(&self, address: GuestAddress, bytes: &[u8]) -> Result<(), MemoryError> {
        let (guest, map) = (self.guest.read(), self.map.read());
        let span = writable(&map, address, bytes)?;
        self.populate(&map, span);
        let mut ledger = self.ledger.lock();
        self.record_writes(&map, &mut ledger);
        self.store(&map, &mut ledger, span, bytes);
        ledger.note_recent(span);
        if let Some(recording) = &ledger.recording {
            recording.recorder.step().write(address, bytes);
        }
        drop((ledger, map, guest));
        self.notify(span);
        Ok(())
    }

    /// Gives a large write its fresh pages at once. That is quicker than a fault for each, and the ledger stays free.
    fn populate(&self, map: &Map, span: Span) {
        if span.len() >= 8 * PAGE && !self.ledger.lock().touched.covers(span) {
            map.within(span).for_each(|(region, part)| region.storage().populate(region.range(part)));
        }
    }

    fn store(&self, map: &Map, ledger: &mut Ledger, span: Span, bytes: &[u8]) {
        for (region, part) in map.within(span) {
            assert!(region.write(part.start, &bytes[part.offsets_from(span.start)]));
            if region.sharing() != Sharing::Private && ledger.has_baselines() {
                for page in pages(region, part) {
                    ledger.update_baselines(map, page, |baseline| {
                        baseline.copy_from_slice(&bytes[page.span.offsets_from(span.start)])
                    });
                }
            }
        }
        self.note_write(map, ledger, span);
    }

    /// Journals a write to `span`, under all of its addresses.
    pub(crate) fn note_write(&self, map: &Map, ledger: &mut Ledger, span: Span) {
        map.views_of(span).into_iter().for_each(|view| self.note_written_view(ledger, view));
    }

    pub(crate) fn note_written_view(&self, ledger: &mut Ledger, view: Span) {
        if view.is_empty() {
            return;
        }
        ledger.touched.insert(view.aligned(PAGE));
        self.note_change(ledger, view);
        if self.device.get().is_some() {
            ledger.claimed.remove(view);
            ledger.changes.written.insert(view);
            self.changed.store(true, Ordering::Release);
        }
    }

    pub(crate) fn notify(&self, span: Span) {
        if let Some(listener) = self.listener.get() {
            listener(span);
        }
    }
}

/// Where `bytes` would go, if all of that is mapped.
fn writable(map: &Map, address: GuestAddress, bytes: &[u8]) -> Result<Span, MemoryError> {
    let span = whole(address, bytes.len())?;
    map.first_unmapped(span).map_or(Ok(span), |address| Err(MemoryError::Unmapped(address)))
}

/// The span of `bytes` bytes, unless it runs off the end of the address space.
fn whole(address: GuestAddress, bytes: usize) -> Result<Span, MemoryError> {
    let span = address.span(bytes as u64);
    if span.len() == bytes as u64 { Ok(span) } else { Err(MemoryError::Unmapped(span.end)) }
}
