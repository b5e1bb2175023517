use crate::anonymous::Anonymous;
use crate::*;
use std::ptr::NonNull;
use std::sync::Arc;

#[test]
fn a_span_set_holds_the_same_bytes_as_a_bitmap() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut set, mut model) = (SpanSet::new(), [false; 96]);
    for _ in 0..4000 {
        let span = Span::new(random.u64(0..80), random.u64(0..16));
        let range = span.offsets_from(GuestAddress::new(0));
        let bytes = &model[range.clone()];
        assert_eq!(set.overlaps(span), bytes.contains(&true));
        assert_eq!(set.covers(span), !bytes.contains(&false));
        let held = bytes.iter().filter(|&&held| held).count() as u64;
        assert_eq!(set.within(span).map(Span::len).sum::<u64>(), held);
        assert_eq!(set.gaps(span).map(Span::len).sum::<u64>(), span.len() - held);
        let insert = random.bool();
        if insert {
            set.insert(span)
        } else {
            set.remove(span)
        }
        model[range].fill(insert);
        assert!(set.iter().zip(set.iter().skip(1)).all(|(a, b)| a.end < b.start));
    }
}

#[test]
fn no_guest_offset_reaches_on_chip_memory() {
    let last = GuestAddress::new(u64::MAX);
    assert_eq!(last + 1, GuestAddress::new(0));
    assert_eq!(last.span(64).len(), 1);
    assert!(matches!(Memory::new().write(last, &[0; 8]), Err(MemoryError::Unmapped(_))));
}

#[test]
fn unmapping_a_subrange_keeps_its_neighbours() {
    let memory = Memory::new();
    memory.map(Span::new(0x1000, 0x3000)).unwrap();
    memory.write(0x1000.into(), &[7; 0x3000]).unwrap();
    memory.unmap(Span::new(0x2000, 0x1000));
    assert_eq!(memory.read_value::<u64>(0x1ffc.into()), Err(MemoryError::Unmapped(0x2000.into())));
    memory.map(Span::new(0x2000, 0x1000)).unwrap();
    assert_eq!(memory.read_value::<u64>(0x1ffc.into()), Ok(0x0707_0707));
    assert_eq!(memory.read_value::<u64>(0x2ffc.into()), Ok(0x0707_0707 << 32));
}

#[test]
fn mappings_are_whole_pages_within_the_limit() {
    let memory = Memory::new();
    assert!(matches!(memory.map(Span::new(0x1004, 0x1000)), Err(MemoryError::NotPages(_))));
    assert!(matches!(memory.map(Span::new(0, MAPPED_LIMIT + PAGE)), Err(MemoryError::TooMuch(_))));
}

/// A device whose copy of everything is 0xdd.
struct Device(Arc<Memory>);

impl Fetch for Device {
    fn fetch(&self, span: Span) -> Result<(), String> {
        self.0.write_back(span, &vec![0xdd; span.len() as usize]);
        Ok(())
    }
}

#[test]
fn a_write_into_a_claim_survives_the_fetch() {
    let memory = Arc::new(Memory::new());
    let device: Arc<dyn Fetch> = Arc::new(Device(memory.clone()));
    memory.attach(Arc::downgrade(&device));
    memory.map(Span::new(0, PAGE)).unwrap();
    assert_eq!(memory.claim(Span::new(1, 6)), Err(Changed));
    memory.take_changes();
    memory.claim(Span::new(1, 6)).unwrap();
    memory.write(3.into(), &[1, 2]).unwrap();
    assert_eq!(memory.read_value(0.into()), Ok([0u8, 0xdd, 0xdd, 1, 2, 0xdd, 0xdd, 0]));
    assert!(memory.take_changes().written.covers(Span::new(3, 2)));
    assert!(!memory.is_on_device([Span::GUEST]));
}

#[test]
fn an_alias_shows_the_same_bytes_and_outlives_its_original() {
    let memory = Arc::new(Memory::new());
    let device: Arc<dyn Fetch> = Arc::new(Device(memory.clone()));
    memory.attach(Arc::downgrade(&device));
    memory.map(Span::new(0, 2 * PAGE)).unwrap();
    memory.map_alias(Span::new(0x8000, PAGE), PAGE.into()).unwrap();
    memory.write(0x8000.into(), &[1]).unwrap();
    assert!(memory.take_changes().written.covers(Span::new(PAGE, 1)));
    memory.claim(Span::new(PAGE + 1, 1)).unwrap();
    assert_eq!(memory.upload(Span::new(0x8001, 1), &mut [0]), Err(NewerAlias(Span::new(PAGE + 1, 1))));
    memory.unmap(Span::new(0, 2 * PAGE));
    assert_eq!(memory.read_value(0x8000.into()), Ok([1u8, 0xdd, 0]));
    assert!(!memory.has_aliases());
}

#[test]
fn a_region_reaches_its_own_bytes_at_any_alignment_and_no_others() {
    let memory = Memory::new();
    memory.map(Span::new(PAGE, PAGE)).unwrap();
    let region = memory.region(PAGE.into()).unwrap();
    for (address, len) in (2 * PAGE - 17..=2 * PAGE).chain([PAGE - 1]).flat_map(|at| [4, 5, 8].map(|len| (at, len))) {
        let fits = region.span().covers(Span::new(address, len as u64));
        let (bytes, mut found, mut words) = (vec![address as u8; len], vec![0; len], vec![7]);
        assert_eq!([region.write(address.into(), &bytes), region.read(address.into(), &mut found)], [fits; 2]);
        assert_eq!([region.holds(address.into(), &bytes), found == bytes || !fits], [fits, true]);
        if fits && region.append_words(address.into(), 1, &mut words) {
            assert_eq!(words, [7, u32::from_ne_bytes([address as u8; 4])]);
        }
    }
    assert_eq!(region.words().len(), PAGE as usize / 4);
}

#[test]
fn aliases_are_those_of_a_table_of_pages() {
    let (mut random, memory) = (fastrand::Rng::with_seed(2), Memory::new());
    let (mut model, mut fresh) = ([None; 24], 0..);
    let span = |pages: &std::ops::Range<usize>| Span::new(pages.start as u64 * PAGE, pages.len() as u64 * PAGE);
    for _ in 0..if cfg!(miri) { 20 } else { 1000 } {
        let count = random.usize(1..5);
        let [to, from] = [(); 2].map(|()| random.usize(..20)).map(|first| first..first + count);
        match random.u8(..6) {
            0 => {
                memory.unmap(span(&to));
                model[to].fill(None);
            }
            1 => {
                memory.map(span(&to)).unwrap();
                model[to].fill_with(|| fresh.next());
            }
            _ if memory.map_alias(span(&to), span(&from).start).is_ok() => model.copy_within(from.clone(), to.start),
            _ => {}
        }
        let shows =
            |page: usize| from.clone().any(|own| own != page && model[own].is_some() && model[own] == model[page]);
        let expected: SpanSet = (0..24).filter(|&page| shows(page)).map(|page| span(&(page..page + 1))).collect();
        assert_eq!(memory.aliases(span(&from)).into_iter().collect::<SpanSet>(), expected);
        assert_eq!(memory.is_aliased(span(&from)), !expected.is_empty());
    }
}

struct Compared(Anonymous);

// SAFETY: `Anonymous` promises the same.
unsafe impl GuestMemory for Compared {
    fn bytes(&self) -> NonNull<[u8]> {
        self.0.bytes()
    }

    fn sharing(&self) -> Sharing {
        Sharing::Compared
    }
}

#[test]
fn results_at_any_alignment_leave_the_guests_bytes_for_the_next_scan() {
    for start in (PAGE - 9..PAGE).map(GuestAddress::new) {
        let memory = Arc::new(Memory::new());
        let device: Arc<dyn Fetch> = Arc::new(Device(memory.clone()));
        memory.attach(Arc::downgrade(&device));
        memory.map_storage(0.into(), Arc::new(Compared(Anonymous::new(2 * PAGE as usize).unwrap()))).unwrap();
        memory.take_changes();
        memory.claim(start.span(20)).unwrap();
        assert!(memory.region(start).unwrap().write(start + 10, &[9]));
        let mut results = [1; 20];
        results[10] = 0;
        memory.write_back(start.span(20), &results);
        memory.find_writes();

        results[10] = 9;
        assert_eq!(memory.read_value(start), Ok(results));
        assert_eq!(memory.take_changes().written.iter().collect::<Vec<_>>(), [(start + 10).span(1)]);
    }
}

#[test]
fn a_held_guest_cannot_spoil_a_claim() {
    let memory = Arc::new(Memory::new());
    let device: Arc<dyn Fetch> = Arc::new(Device(memory.clone()));
    memory.attach(Arc::downgrade(&device));
    memory.map(Span::new(0, PAGE)).unwrap();
    std::thread::scope(|scope| {
        let guest = scope.spawn(|| (0..200).for_each(|_| memory.write_for_guest(0.into(), &[1]).unwrap()));
        while !guest.is_finished() {
            let _held = memory.hold_guest();
            memory.take_changes();
            std::thread::yield_now();
            assert_eq!(memory.claim(Span::new(0, 4)), Ok(()));
        }
    });
}

#[test]
fn the_history_has_every_write_claim_and_mapping_since_a_moment() {
    let memory = Memory::new();
    memory.map(Span::new(0x1000, 0x4000)).unwrap();
    memory.write(0x1000.into(), &[1]).unwrap();
    let moment = memory.moment();
    memory.write_for_guest(0x1100.into(), &[1, 2]).unwrap();
    memory.claim(Span::new(0x2000, 8)).unwrap();
    drop(memory.direct([Span::new(0x3000, 4)]));
    memory.unmap(Span::new(0x4000, 0x1000));
    let expected = [(0x1100, 2), (0x2000, 8), (0x3000, 4), (0x4000, 0x1000)].map(|(at, bytes)| Span::new(at, bytes));
    assert_eq!(memory.changed_since(moment, 4).unwrap().iter().collect::<Vec<_>>(), expected);
    assert!(memory.changed_since(moment, 3).is_none());
    (0..5000).for_each(|_| memory.write(0x1000.into(), &[1]).unwrap());
    assert!(memory.changed_since(moment, usize::MAX).is_none());
}
