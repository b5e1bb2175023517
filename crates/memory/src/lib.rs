//! Guest memory, and who holds its newest bytes.
//!
//! The guest's bytes are the truth, except where the backend has *claimed* a span for work that may
//! write it. Reading claimed bytes fetches them first. Writing any bytes ends their claim, and is
//! journalled so that the backend drops its copy. Both are exact to the byte.
//!
//! Every method may be called from any thread. The lock order is the backend's lock, then the map,
//! then the ledger; [`Fetch::fetch`] and the listener are called with neither of the last two held.

pub mod bits;
mod device;
mod map;
mod read_log;
mod shared;
mod span;
mod span_set;
mod storage;
#[cfg(test)]
mod tests;

pub use device::{Changed, Changes, Fetch, NewerAlias};
pub use span::{GuestAddress, Span};
pub use span_set::SpanSet;
pub use storage::{Anonymous, GuestMemory, Region, Sharing, Twin, Watch};

use map::Map;
use parking_lot::{Mutex, RwLock};
use smallvec::SmallVec;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};

/// The unit of mapping, in bytes.
pub const PAGE: u64 = 4096;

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
    /// The newest bytes are on a device that cannot give them back.
    #[error("results could not be fetched from the device: {0}")]
    Device(String),
}

#[derive(Default)]
struct Ledger {
    claimed: SpanSet,
    /// Claims on [`Sharing::Reported`] memory that [`Memory::publish`] has not yet fetched.
    unpublished: SpanSet,
    /// Pages that can hold anything but zeros. It is kept only for a device.
    touched: SpanSet,
    changes: Changes,
    mapped_bytes: u64,
    logged_reads: SpanSet,
}

type Listener = Box<dyn Fn(Span) + Send + Sync>;

/// A guest's sparse 48-bit address space, with [`Span::ON_CHIP`] above it.
pub struct Memory {
    map: RwLock<Map>,
    ledger: Mutex<Ledger>,
    generation: AtomicU64,
    changed: AtomicBool,
    unpublished: AtomicBool,
    logs_reads: AtomicBool,
    /// Whether any storage that can have a twin has been mapped.
    twinned: AtomicBool,
    device: OnceLock<Weak<dyn Fetch>>,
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
            map: RwLock::new(map),
            ledger: Mutex::default(),
            generation: AtomicU64::new(0),
            changed: AtomicBool::new(false),
            unpublished: AtomicBool::new(false),
            logs_reads: AtomicBool::new(false),
            twinned: AtomicBool::new(false),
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
        let lasting: SmallVec<[Span; 2]> = {
            let map = self.map.read();
            map.within(span)
                .filter(|&(region, part)| region.sharing() != Sharing::Private || map.is_aliased(part))
                .map(|(_, part)| part)
                .collect()
        };
        for part in lasting {
            let _ = self.fetch(part);
        }
        let mut map = self.map.write();
        let mut ledger = self.ledger.lock();
        for (region, gone) in map.within(span) {
            if region.sharing() != Sharing::Private || !map.is_aliased(gone) {
                region.storage().release(region.range(gone));
            }
            ledger.mapped_bytes -= gone.len();
        }
        let old = map.remove(span);
        ledger.claimed.remove(span);
        ledger.touched.remove(span);
        if let Some(region) = new {
            let shared = region.sharing() != Sharing::Private;
            self.twinned.fetch_or(shared, Ordering::Release);
            ledger.mapped_bytes += span.len();
            map.insert(region);
            if shared || map.is_aliased(span) {
                ledger.touched.extend(map.views_of(span));
                Self::inherit_watches(&map, &ledger, span);
            }
        }
        if self.device.get().is_some() {
            ledger.changes.remapped.insert(span);
            self.changed.store(true, Ordering::Release);
        }
        self.generation.fetch_add(1, Ordering::Release);
        drop((ledger, map));
        self.notify(span);
        for region in old.iter().filter(|region| region.sharing() != Sharing::Private) {
            while Arc::strong_count(&region.mapping) > 1 {
                std::thread::sleep(std::time::Duration::from_micros(50));
            }
        }
    }

    /// A new alias must trap what the older views of its bytes trap.
    fn inherit_watches(map: &Map, ledger: &Ledger, span: Span) {
        for older in map.aliases_of(span) {
            let watch = if ledger.claimed.overlaps(older) { Watch::Everything } else { Watch::Writes };
            for (region, part) in map.aliases_of(older).flat_map(|view| map.within(view)) {
                region.storage().watch(region.range(part), watch);
            }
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

    /// The other addresses of the bytes of `span`.
    pub fn aliases(&self, span: Span) -> SmallVec<[Span; 2]> {
        self.map.read().aliases_of(span).collect()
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
        !ledger.claimed.is_empty()
            && spans.into_iter().flat_map(|span| map.views_of(span)).any(|view| ledger.claimed.overlaps(view))
    }

    /// Brings the guest's bytes of `span` up to date with the work that the host already has.
    pub fn fetch(&self, span: Span) -> Result<(), MemoryError> {
        if !self.is_on_device([span]) {
            return Ok(());
        }
        let views: SmallVec<[Span; 2]> = self.map.read().views_of(span).collect();
        views.into_iter().try_for_each(|view| self.fetch_claimed(view))
    }

    /// Fetches the results that a guest would otherwise read stale: those in [`Sharing::Reported`] memory.
    /// Call it before each label, interrupt or flip. With nothing to fetch, it costs one atomic load.
    #[inline]
    pub fn publish(&self) -> Result<(), MemoryError> {
        if !self.unpublished.load(Ordering::Acquire) {
            return Ok(());
        }
        let spans: Vec<Span> = self.ledger.lock().unpublished.iter().collect();
        spans.iter().try_for_each(|&span| self.fetch(span))?;
        let ledger = &mut *self.ledger.lock();
        ledger.unpublished = ledger.unpublished.iter().flat_map(|span| ledger.claimed.within(span)).collect();
        self.unpublished.store(!ledger.unpublished.is_empty(), Ordering::Release);
        Ok(())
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
        self.notice_signal(&map, span);
        Ok(())
    }

    /// Reads the newest value at `address`.
    pub fn read_value<T: bytemuck::Pod>(&self, address: GuestAddress) -> Result<T, MemoryError> {
        let mut value = T::zeroed();
        self.read(address, bytemuck::bytes_of_mut(&mut value))?;
        Ok(value)
    }

    /// Writes `bytes` after the work that the host already has: all of them, or none if some are not mapped.
    pub fn write(&self, address: GuestAddress, bytes: &[u8]) -> Result<(), MemoryError> {
        let span = whole(address, bytes.len())?;
        let map = self.map.read();
        if let Some(address) = map.first_unmapped(span) {
            return Err(MemoryError::Unmapped(address));
        }
        let mut ledger = self.ledger.lock();
        for (region, part) in map.within(span) {
            let bytes = &bytes[part.offsets_from(address)];
            assert!(region.write(part.start, bytes));
            Self::store_in_twins(&map, part, bytes);
        }
        map.views_of(span).for_each(|view| self.note_write(&mut ledger, view));
        drop((ledger, map));
        self.notify(span);
        Ok(())
    }

    fn note_write(&self, ledger: &mut Ledger, span: Span) {
        if self.device.get().is_some() && !span.is_empty() {
            ledger.claimed.remove(span);
            ledger.touched.insert(span.aligned(PAGE));
            ledger.changes.written.insert(span);
            self.changed.store(true, Ordering::Release);
        }
    }

    fn notify(&self, span: Span) {
        if let Some(listener) = self.listener.get() {
            listener(span);
        }
    }
}

/// The span of `bytes` bytes, unless it runs off the end of the address space.
fn whole(address: GuestAddress, bytes: usize) -> Result<Span, MemoryError> {
    let span = address.span(bytes as u64);
    if span.len() == bytes as u64 { Ok(span) } else { Err(MemoryError::Unmapped(span.end)) }
}
