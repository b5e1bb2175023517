//! What stands behind a mapping.

use crate::span::{GuestAddress, Span};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

/// Who reads and writes a storage's bytes on the guest's side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// Only [`Memory`](crate::Memory) does, and the bytes start as zeros.
    Private,
    /// The guest's own code does, and its accesses are trapped as [`GuestMemory::watch`] asks.
    Trapped,
    /// The guest's own code does, unseen. Its writes are reported, and results are written back before each label.
    Reported,
    /// The same with no reports: its writes are found by comparing.
    Compared,
}

/// Which of the guest CPU's accesses must be trapped, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Watch {
    /// None: the device has no current copy.
    Nothing,
    /// Writes: the device has a copy.
    Writes,
    /// Reads and writes: the device has newer bytes.
    Everything,
}

/// The storage behind one stretch of guest memory. Ranges are offsets into [`bytes`](Self::bytes).
///
/// The hooks are called under [`Memory`](crate::Memory)'s lock, so they must not call it.
///
/// # Safety
///
/// `bytes` must always give the same page-aligned slice, and whatever part of it is mapped must be
/// readable and writable, without trapping, from any thread.
pub unsafe trait GuestMemory: Send + Sync {
    /// The bytes.
    fn bytes(&self) -> NonNull<[u8]>;

    /// Who else touches them.
    fn sharing(&self) -> Sharing;

    /// It has been mapped, and whatever it replaces has been released.
    fn mapped(&self) {}

    /// Traps at least `watch` on the pages of `range`, and says whether the system allowed it.
    fn watch(&self, _range: Range<usize>, _watch: Watch) -> bool {
        true
    }

    /// Traps no more than `watch` on the pages of `range`.
    fn relax(&self, _range: Range<usize>, _watch: Watch) {}

    /// All of `range` is about to be written.
    fn populate(&self, _range: Range<usize>) {}

    /// `range` has been unmapped.
    fn release(&self, _range: Range<usize>) {}
}

pub(crate) struct Mapping {
    pub span: Span,
    pub storage: Arc<dyn GuestMemory>,
    /// Where `span` starts in `storage`.
    pub offset: usize,
    pub sharing: Sharing,
}

/// One mapping, for direct access with no lookup and no lock.
///
/// It sees the guest's bytes only: see [`Memory::is_on_device`](crate::Memory::is_on_device).
/// Unmapping a frontend's memory waits until no `Region` of it is left, so keep one for the length
/// of a preparation or a dispatch at most, and never across a wait or a callback.
#[derive(Clone)]
pub struct Region {
    span: Span,
    start: NonNull<u8>,
    pub(crate) mapping: Arc<Mapping>,
}

// SAFETY: `GuestMemory` promises that the bytes may be used from any thread.
unsafe impl Send for Region {}
// SAFETY: as above.
unsafe impl Sync for Region {}

impl Region {
    pub(crate) fn new(span: Span, storage: Arc<dyn GuestMemory>, offset: usize) -> Self {
        let bytes = storage.bytes();
        assert!(offset as u64 + span.len() <= bytes.len() as u64, "a mapping lies within its storage");
        // SAFETY: the offset was just checked.
        let start = unsafe { bytes.cast::<u8>().add(offset) };
        let sharing = storage.sharing();
        Self { span, start, mapping: Arc::new(Mapping { span, storage, offset, sharing }) }
    }

    /// The addresses that it covers.
    #[inline]
    pub fn span(&self) -> Span {
        self.span
    }

    /// Who else touches it.
    pub fn sharing(&self) -> Sharing {
        self.mapping.sharing
    }

    /// The host address of its first byte. Other threads may write there at any time.
    #[inline]
    pub fn as_ptr(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    /// All of it, as dwords.
    #[inline]
    pub fn words(&self) -> &[AtomicU32] {
        // SAFETY: mappings are whole pages that outlive the borrow, and atomics allow other writers.
        unsafe { std::slice::from_raw_parts(self.as_ptr().cast(), (self.span.len() / 4) as usize) }
    }

    #[inline]
    fn pointer(&self, address: GuestAddress, bytes: usize) -> Option<*mut u8> {
        let offset = address.get().wrapping_sub(self.span.start.get());
        let fits = offset <= self.span.len() && bytes as u64 <= self.span.len() - offset;
        fits.then(|| self.as_ptr().wrapping_add(offset as usize))
    }

    /// Copies from `address` to `out`, or returns false if the bytes are not all in this region.
    #[inline]
    #[must_use]
    pub fn read(&self, address: GuestAddress, out: &mut [u8]) -> bool {
        let Some(source) = self.pointer(address, out.len()) else { return false };
        // SAFETY: `pointer` checked the range. A racing guest store tears the copy, as it would on the hardware.
        unsafe { std::ptr::copy(source, out.as_mut_ptr(), out.len()) };
        true
    }

    /// Appends `count` dwords from `address` to `out`, or returns false if they are not all in this region.
    #[inline]
    #[must_use]
    pub fn append_words(&self, address: GuestAddress, count: usize, out: &mut Vec<u32>) -> bool {
        let Some(source) = self.pointer(address, count.saturating_mul(4)) else { return false };
        out.reserve(count);
        // SAFETY: `pointer` checked the source, and the copy fills the room just reserved.
        unsafe {
            std::ptr::copy_nonoverlapping(source, out.as_mut_ptr().add(out.len()).cast(), count * 4);
            out.set_len(out.len() + count);
        }
        true
    }

    /// Whether `bytes` are all in this region at `address`, and equal to what it holds.
    #[inline]
    pub fn holds(&self, address: GuestAddress, bytes: &[u8]) -> bool {
        // SAFETY: `pointer` checked the range. A racing guest store can only change the answer.
        self.pointer(address, bytes.len())
            .is_some_and(|at| unsafe { std::slice::from_raw_parts(at, bytes.len()) } == bytes)
    }

    /// Copies `bytes` to `address` and tells nobody, or returns false if they do not fit in this region.
    ///
    /// An aligned dword or qword is stored once, whole, and after every earlier store: it may be a label.
    #[inline]
    #[must_use]
    pub fn write(&self, address: GuestAddress, bytes: &[u8]) -> bool {
        let Some(target) = self.pointer(address, bytes.len()) else { return false };
        // SAFETY: `pointer` checked the range, and each atomic's alignment is checked here.
        unsafe {
            if let (Ok(word), true) = (bytes.try_into(), target.cast::<AtomicU32>().is_aligned()) {
                AtomicU32::from_ptr(target.cast()).store(u32::from_ne_bytes(word), Ordering::Release);
            } else if let (Ok(word), true) = (bytes.try_into(), target.cast::<AtomicU64>().is_aligned()) {
                AtomicU64::from_ptr(target.cast()).store(u64::from_ne_bytes(word), Ordering::Release);
            } else {
                std::ptr::copy(bytes.as_ptr(), target, bytes.len());
            }
        }
        true
    }

    pub(crate) fn storage(&self) -> &dyn GuestMemory {
        &*self.mapping.storage
    }

    /// Where `part`, a part of this region, lies in the storage.
    pub(crate) fn range(&self, part: Span) -> Range<usize> {
        let within = part.offsets_from(self.mapping.span.start);
        within.start + self.mapping.offset..within.end + self.mapping.offset
    }

    /// The host addresses of `part`, a part of this region.
    pub(crate) fn host_span(&self, part: Span) -> Span {
        let start = self.as_ptr() as u64 + (part.start - self.span.start);
        Span::from_raw(start, start + part.len())
    }

    /// A region that shows `part`, a part of this one, at `address`.
    pub(crate) fn part_at(&self, part: Span, address: GuestAddress) -> Self {
        Self::new(address.span(part.len()), self.mapping.storage.clone(), self.range(part).start)
    }
}
