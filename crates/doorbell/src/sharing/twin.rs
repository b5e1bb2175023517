//! The twin of a frontend's memory: its bytes as Doorbell last saw or stored them.

use crate::recording::Tape;
use cp::memory::{Anonymous, GuestAddress, PAGE, Twin};
use memmap2::MmapMut;
use parking_lot::{Mutex, MutexGuard};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};

const PAGE_BYTES: usize = PAGE as usize;

/// In a loose scan, changes that are closer than this make one run.
const BRIDGED_BYTES: usize = 128;

struct Pages {
    bytes: MmapMut,
    /// For each page, whether `bytes` has it. The device has no copy of a page until it does.
    taken: Vec<bool>,
}

pub(super) struct PageTwin {
    live: NonNull<[u8]>,
    address: GuestAddress,
    always_compared: bool,
    tape: Arc<Tape>,
    copy: Mutex<Pages>,
}

// SAFETY: `live` may be used from any thread, as `new` requires.
unsafe impl Send for PageTwin {}
// SAFETY: as above.
unsafe impl Sync for PageTwin {}

/// The pages that `range` touches, each with the part of `range` in it.
fn pages(range: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
    let numbers = range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES);
    numbers.map(move |page| (page, range.start.max(page * PAGE_BYTES)..range.end.min((page + 1) * PAGE_BYTES)))
}

/// 0xff in each byte of the result where that byte of `word` is not zero.
fn nonzero_bytes(word: u64) -> u64 {
    const LOW: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    (((((word & LOW) + LOW) | word) & !LOW) >> 7) * 0xff
}

impl PageTwin {
    /// # Safety
    ///
    /// `live` is whole pages. Any part that a method is asked about must be valid, from any thread.
    pub unsafe fn new(
        live: NonNull<[u8]>,
        address: GuestAddress,
        always_compared: bool,
        tape: Arc<Tape>,
    ) -> std::io::Result<Self> {
        let copy = Mutex::new(Self::empty(live.len())?);
        Ok(Self { live, address, always_compared, tape, copy })
    }

    fn empty(bytes: usize) -> std::io::Result<Pages> {
        Ok(Pages { bytes: Anonymous::pages(bytes)?, taken: vec![false; bytes / PAGE_BYTES] })
    }

    /// Forgets every page. While a capture runs, the next scan then finds all that is not zero.
    pub fn forget(&self) -> std::io::Result<()> {
        *self.copy.lock() = Self::empty(self.live.len())?;
        Ok(())
    }

    fn read_live(&self, offset: usize, out: &mut [u8]) {
        assert!(offset + out.len() <= self.live.len());
        // SAFETY: the range was just checked. A racing guest store tears the copy, and the next scan finds it.
        unsafe {
            std::ptr::copy_nonoverlapping(self.live.cast::<u8>().as_ptr().add(offset), out.as_mut_ptr(), out.len())
        };
    }

    /// Copies those pages of `range` that the twin lacks.
    pub fn take(&self, range: Range<usize>) {
        drop(self.taken(range));
    }

    fn taken(&self, range: Range<usize>) -> MutexGuard<'_, Pages> {
        let mut copy = self.copy.lock();
        // A capture has seen zeros wherever no scan has found anything else.
        let recording = self.tape.is_running();
        for (page, _) in pages(range) {
            if !std::mem::replace(&mut copy.taken[page], true) && !recording {
                self.read_live(page * PAGE_BYTES, &mut copy.bytes[page * PAGE_BYTES..][..PAGE_BYTES]);
            }
        }
        copy
    }

    /// Stores the bytes of `new` that differ from `old`, leaving the rest to the guest.
    fn store_changes(&self, offset: usize, old: &[u8], new: &[u8]) {
        assert!(offset + new.len() <= self.live.len());
        let live = self.live.cast::<u8>().as_ptr();
        let mut at = 0;
        while at < new.len() {
            let word = |bytes: &[u8]| bytes[at..].first_chunk().map(|&word| u64::from_ne_bytes(word));
            if let (0, Some(old), Some(new)) = ((offset + at) % 8, word(old), word(new)) {
                let mask = nonzero_bytes(old ^ new);
                if mask != 0 {
                    // SAFETY: the word is aligned, and within the range checked above.
                    let target = unsafe { AtomicU64::from_ptr(live.add(offset + at).cast()) };
                    target.update(Ordering::Relaxed, Ordering::Relaxed, |held| held & !mask | new & mask);
                }
                at += 8;
            } else {
                if old[at] != new[at] {
                    // SAFETY: the byte is within the range checked above.
                    unsafe { AtomicU8::from_ptr(live.add(offset + at)) }.store(new[at], Ordering::Relaxed);
                }
                at += 1;
            }
        }
    }
}

/// The first place at or after `from` where the bytes' differing is `differ`, or else their length.
fn seek(old: &[u8], new: &[u8], from: usize, differ: bool) -> usize {
    let (old_words, new_words) = (old[from..].as_chunks().0, new[from..].as_chunks().0);
    let unwanted = if differ { 0 } else { u64::MAX };
    let is_unwanted = |&(&old, &new): &(&[u8; 8], &[u8; 8])| {
        nonzero_bytes(u64::from_ne_bytes(old) ^ u64::from_ne_bytes(new)) == unwanted
    };
    let skipped = 8 * old_words.iter().zip(new_words).take_while(is_unwanted).count();
    (from + skipped..new.len()).find(|&at| (old[at] != new[at]) == differ).unwrap_or(new.len())
}

/// The runs in which `old` and `new` differ, joined where at most `bridged` equal bytes lie between them.
fn changed_runs<'a>(old: &'a [u8], new: &'a [u8], bridged: usize) -> impl Iterator<Item = Range<usize>> + 'a {
    let mut next = seek(old, new, 0, true);
    std::iter::from_fn(move || {
        let (start, mut end) = (next, next);
        while next < new.len() && next <= end + bridged {
            // The last change that a gap may reach spares looking at those before it.
            let last = (next..new.len().min(end + bridged + 1)).rfind(|&at| old[at] != new[at]).unwrap_or(next);
            end = seek(old, new, last, false);
            next = seek(old, new, end, true);
        }
        (start < end).then_some(start..end)
    })
}

impl Twin for PageTwin {
    fn read(&self, offset: usize, out: &mut [u8]) {
        let range = offset..offset + out.len();
        out.copy_from_slice(&self.taken(range.clone()).bytes[range]);
    }

    fn stored(&self, offset: usize, bytes: &[u8]) {
        let range = offset..offset + bytes.len();
        self.taken(range.clone()).bytes[range].copy_from_slice(bytes);
        self.tape.note_result((self.address + offset as u64).span(bytes.len() as u64));
    }

    fn merge(&self, offset: usize, bytes: &[u8]) {
        let range = offset..offset + bytes.len();
        let mut copy = self.taken(range.clone());
        for (_, part) in pages(range) {
            let (old, new) = (&mut copy.bytes[part.clone()], &bytes[part.start - offset..part.end - offset]);
            if old != new {
                self.store_changes(part.start, old, new);
                old.copy_from_slice(new);
                self.tape.note_result((self.address + part.start as u64).span(part.len() as u64));
            }
        }
    }

    fn scan(&self, range: Range<usize>, loosely: bool, found: &mut dyn FnMut(Range<usize>)) {
        let (copy, recording) = (&mut *self.copy.lock(), self.tape.is_running());
        let mut page_bytes = [0; PAGE_BYTES];
        for (page, part) in pages(range) {
            if !copy.taken[page] && !recording {
                continue;
            }
            copy.taken[page] = true;
            let (old, new) = (&mut copy.bytes[part.clone()], &mut page_bytes[..part.len()]);
            self.read_live(part.start, new);
            if old != new {
                for run in changed_runs(old, new, if loosely { BRIDGED_BYTES } else { 0 }) {
                    self.tape.write(self.address + (part.start + run.start) as u64, &new[run.clone()]);
                    found(part.start + run.start..part.start + run.end);
                }
                old.copy_from_slice(new);
            }
        }
    }

    fn is_compared(&self) -> bool {
        self.always_compared || self.tape.is_running()
    }

    fn differs(&self, range: Range<usize>) -> bool {
        let unseen = pages(range.clone()).any(|(page, _)| !self.copy.lock().taken[page]);
        let copy = self.taken(range.clone());
        let mut page_bytes = [0; PAGE_BYTES];
        let changed = |(_, part): (usize, Range<usize>)| {
            self.read_live(part.start, &mut page_bytes[..part.len()]);
            page_bytes[..part.len()] != copy.bytes[part]
        };
        let differs = unseen || pages(range).any(changed);
        if differs {
            // The scan that follows finds a new answer of the guest's, to what the GPU did with the last.
            self.tape.end_writes();
        }
        differs
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use cp::memory::GuestMemory;

    #[test]
    fn a_merge_at_any_alignment_keeps_the_guests_bytes_for_the_next_scan() {
        for offset in PAGE_BYTES - 9..PAGE_BYTES {
            let storage = Anonymous::new(2 * PAGE_BYTES).unwrap();
            // SAFETY: the storage is whole pages, and outlives the twin.
            let twin = unsafe { PageTwin::new(storage.bytes(), 0.into(), true, Arc::default()) }.unwrap();
            twin.take(0..2 * PAGE_BYTES);
            twin.store_changes(offset + 10, &[0], &[9]);
            let mut results = [1; 20];
            results[10] = 0;
            twin.merge(offset, &results);

            let (mut found, mut runs) = ([0; 20], Vec::new());
            twin.read_live(offset, &mut found);
            twin.scan(0..2 * PAGE_BYTES, false, &mut |run| runs.push((run.start, run.len())));
            results[10] = 9;
            assert_eq!((found, runs), (results, vec![(offset + 10, 1)]));
        }
    }

    #[test]
    fn runs_hold_every_change_and_only_short_gaps() {
        let mut new = [0; 43];
        [0, 1, 4, 8, 30, 42].into_iter().chain(10..27).for_each(|at| new[at] = 0x80);
        let runs = |bridged| changed_runs(&[0; 43], &new, bridged).collect::<Vec<_>>();
        assert_eq!(runs(0), [0..2, 4..5, 8..9, 10..27, 30..31, 42..43]);
        assert_eq!(runs(2), [0..5, 8..27, 30..31, 42..43]);
        assert_eq!(runs(10), [0..31, 42..43]);
        assert_eq!(changed_runs(&new, &new, 3).next(), None);
    }
}
