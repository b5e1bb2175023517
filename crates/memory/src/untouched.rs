//! Finding the pages of a frontend's memory that were never written, without reading them.
//!
//! To read a hole in shared memory is to fill it. Linux keeps a page of such memory either resident or in swap, so
//! where none of a mapping is in swap, a page that is not resident is a hole. Other memory is simply read.

use crate::span::Span;
use crate::span_set::SpanSet;
use crate::storage::Region;

/// The pages of `parts` that are known to hold only zeros. The guest must be unable to write them meanwhile.
#[cfg(all(target_os = "linux", not(miri)))]
pub(crate) fn never_written(parts: &[(&Region, Span)]) -> SpanSet {
    let absent = || parts.iter().flat_map(|&(region, part)| linux::absent(region.host_span(part))).collect::<SpanSet>();
    let before = absent();
    if before.is_empty() {
        return before;
    }
    // A page that came back from swap before the mappings were listed is resident afterwards.
    let (unswapped, after) = (linux::unswapped_shared_memory(), absent());
    let mut holes = SpanSet::new();
    for &(region, part) in parts {
        let host = region.host_span(part);
        let found = before.within(host).flat_map(|run| after.within(run)).flat_map(|run| unswapped.within(run));
        holes.extend(found.map(|run| (part.start + (run.start - host.start)).span(run.len())));
    }
    holes
}

#[cfg(not(all(target_os = "linux", not(miri))))]
pub(crate) fn never_written(_parts: &[(&Region, Span)]) -> SpanSet {
    SpanSet::new()
}

#[cfg(all(target_os = "linux", not(miri)))]
mod linux {
    use crate::span::Span;
    use crate::span_set::SpanSet;

    /// How the kernel names mappings of memfds, POSIX and System V shared memory, and shared anonymous memory.
    const SHARED_MEMORY: [&str; 4] = ["/memfd:", "/dev/shm/", "/SYSV", "/dev/zero"];

    /// The runs of host pages in `host` that are not resident.
    pub fn absent(host: Span) -> Vec<Span> {
        // SAFETY: it only asks for a number.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
        let host = Span::from_raw(host.start.get().next_multiple_of(page), host.end.get() / page * page);
        let mut states = vec![0; (host.len() / page) as usize];
        let start = std::ptr::without_provenance_mut(host.start.get() as usize);
        // SAFETY: it writes one byte for each page, and touches none of them.
        if unsafe { libc::mincore(start, host.len() as usize, states.as_mut_ptr()) } != 0 {
            return Vec::new();
        }
        let (mut runs, mut start) = (Vec::new(), host.start.get());
        for run in states.chunk_by(|a, b| a & 1 == b & 1) {
            let end = start + run.len() as u64 * page;
            if run[0] & 1 == 0 {
                runs.push(Span::from_raw(start, end));
            }
            start = end;
        }
        runs
    }

    /// The host addresses of shared memory that has no page in swap.
    pub fn unswapped_shared_memory() -> SpanSet {
        // SAFETY: zeros are a valid `sysinfo`, and the call only fills it.
        let swaps = unsafe {
            let mut system = std::mem::zeroed();
            libc::sysinfo(&mut system) != 0 || system.freeswap != system.totalswap
        };
        // The second list is much dearer, and counts each mapping's swap.
        let list = std::fs::read(if swaps { "/proc/self/smaps" } else { "/proc/self/maps" }).unwrap_or_default();
        unswapped(&String::from_utf8_lossy(&list))
    }

    fn unswapped(list: &str) -> SpanSet {
        let (mut found, mut mapping) = (SpanSet::new(), Span::EMPTY);
        for line in list.lines() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["Swap:", kilobytes, ..] if kilobytes != "0" => found.remove(mapping),
                [range, access, _, _, _, name, ..] if !range.ends_with(':') => {
                    let number = |digits| u64::from_str_radix(digits, 16).unwrap_or(0);
                    let (start, end) = range.split_once('-').unwrap_or_default();
                    mapping = Span::from_raw(number(start), number(end));
                    if access.ends_with('s') && SHARED_MEMORY.iter().any(|kind| name.starts_with(kind)) {
                        found.insert(mapping);
                    }
                }
                [range, ..] if !range.ends_with(':') => mapping = Span::EMPTY,
                _ => {}
            }
        }
        found
    }

    #[test]
    fn only_shared_memory_with_nothing_in_swap_is_trusted_to_have_holes() {
        let list = "1000-2000 rw-s 00000000 00:01 7 /memfd:ram (deleted)\nSwap: 0 kB\n\
                    2000-3000 rw-p 00000000 00:00 0\nSwap: 4 kB\n\
                    3000-4000 rw-s 00000000 00:01 8 /memfd:swapped (deleted)\nSwap: 4 kB\n\
                    5000-6000 rw-s 00000000 08:01 9 /home/player/ram\nSwap: 0 kB\n\
                    7000-8000 rw-p 00000000 00:01 7 /memfd:ram (deleted)\nSwap: 0 kB\n";
        assert_eq!(unswapped(list).iter().collect::<Vec<_>>(), [Span::from_raw(0x1000, 0x2000)]);
    }
}
