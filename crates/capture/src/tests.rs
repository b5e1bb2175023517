use crate::*;

fn every_record() -> Vec<Record> {
    let queue = Queue { kind: QueueKind::Compute, index: 3 };
    let guest = Commands::Guest { address: 0x8000_0000_1000, dwords: 12 };
    let submit = |buffers| Record::Submit(Submit { queue, after: vec![0, 7], buffers });
    vec![
        Record::State(b"{}".to_vec()),
        Record::Map { address: 0x1000, size: 0x2000 },
        Record::Alias { address: 0x8000, size: 0x1000, original: 0x2000 },
        Record::Write { address: 0x1001, bytes: vec![1, 2, 3] },
        submit(vec![Buffer { commands: guest.clone(), constants: None }]),
        submit(vec![Buffer { commands: Commands::Inline(vec![4, 5]), constants: Some(guest) }]),
        Record::Ring(Ring { queue: 9, address: 0x2000, dwords: 256, read_pointer: 0x1000 }),
        Record::Doorbell { queue: 9, write_offset: 17 },
        Record::Await { address: 0x1000, bytes: vec![17, 0, 0, 0] },
        Record::Flip(Flip { port: 0, buffer: 1, mode: 2, argument: 1 << 40, label: 0x1008 }),
        Record::Wait(1),
        Record::Settle,
        Record::SubmitDone,
        Record::Check(Check::exact("näme", 0x1001, vec![1, 2, 3])),
        Record::Pause,
        Record::Resume,
        Record::Abandon(3),
        Record::SkipFaults(true),
        Record::Override { hash: 1 << 40, action: None },
        Record::Override { hash: 2, action: Some(Override::Skip) },
        Record::Override { hash: 3, action: Some(Override::Replace(vec![4, 5])) },
        Record::Timestamp { submission: 1, value: 1 << 40 },
        Record::Unmapped("0x1000 is not mapped".into()),
        Record::Frame,
        Record::Unmap { address: 0x1000, size: 0x1000 },
    ]
}

fn file_of(records: &[Record]) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), &Info::new("ps5")).unwrap();
    for record in records {
        writer.append(record).unwrap();
        writer.flush().unwrap();
    }
    writer.finish().unwrap()
}

fn read(file: &[u8]) -> Result<Vec<Record>, Error> {
    Reader::new(file)?.collect()
}

/// A capture whose second zstd frame is one raw record.
fn with_raw(kind: u32, size: u32, payload: &[u8]) -> Vec<u8> {
    let raw = [&kind.to_le_bytes(), &size.to_le_bytes(), payload].concat();
    [file_of(&[]), zstd::encode_all(&raw[..], 0).unwrap()].concat()
}

#[test]
fn every_record_is_read_as_it_was_written() {
    assert_eq!(read(&file_of(&every_record())).unwrap(), every_record());
}

#[test]
fn payloads_are_laid_out_as_the_format_says() {
    let dwords = |record: &Record| {
        let (kind, head, tail) = codec::encode(record);
        let payload = [&head, tail].concat();
        [kind].into_iter().chain(payload.as_chunks().0.iter().copied().map(u32::from_le_bytes)).collect::<Vec<_>>()
    };
    let laid_out: Vec<_> = every_record().iter().map(dwords).collect();
    assert_eq!(laid_out[2], [9, 0x8000, 0, 0x1000, 0, 0x2000, 0]);
    assert_eq!(laid_out[4], [5, 1, 3, 2, 1, 0, 7, 0x1000, 0x8000, 12]);
    assert_eq!(laid_out[5], [11, 1, 3, 2, 1, 0, 7, 2, 2, 4, 5, 1, 0x1000, 0x8000, 12]);
    assert_eq!(laid_out[6], [12, 9, 0x2000, 0, 256, 0x1000, 0]);
    assert_eq!(laid_out[9], [17, 0, 1, 2, 0, 256, 0x1008, 0]);
    assert_eq!(laid_out[20], [22, 3, 0, 2, 4, 5]);
}

#[test]
fn a_file_cut_anywhere_gives_its_whole_records_and_then_says_so() {
    let file = file_of(&every_record());
    let mut most = 0;
    for length in 4..file.len() {
        let mut results: Vec<_> = match Reader::new(&file[..length]) {
            Ok(reader) => reader.collect(),
            Err(error) => vec![Err(error)],
        };
        assert!(matches!(results.pop(), Some(Err(Error::CutShort { .. }))), "cut at {length}");
        let records: Vec<_> = results.into_iter().map(Result::unwrap).collect();
        assert_eq!(records, every_record()[..records.len()]);
        most = most.max(records.len());
    }
    assert_eq!(most, every_record().len());
}

#[test]
fn files_that_are_no_capture_are_named_for_what_they_are() {
    let packed = |text: &[u8]| zstd::encode_all(text, 0).unwrap();
    assert!(matches!(read(b""), Err(Error::Empty)));
    assert!(matches!(read(b"x"), Err(Error::Foreign)));
    assert!(matches!(read(b"\x89PNG and so on, for a while"), Err(Error::Foreign)));
    assert!(matches!(read(&packed(b"a compressed letter")), Err(Error::Foreign)));
    assert!(matches!(read(&packed(b"PM4CAP02")), Err(Error::Version(version)) if version == "02"));
}

#[test]
fn an_unknown_kind_is_skipped_only_if_bit_31_is_set() {
    assert_eq!(read(&with_raw(0x8000_1234, 2, &[0, 0])).unwrap(), []);
    assert!(matches!(read(&with_raw(0x1234, 2, &[0, 0])), Err(Error::Record { record: 1, kind: 0x1234, .. })));
}

#[test]
fn sizes_and_counts_that_lie_are_refused() {
    assert!(read(&with_raw(4, u32::MAX, &[])).unwrap_err().to_string().contains("limit of 256 MiB"));
    let submit = [[0; 4], [0; 4], [0xff; 4], [0xff; 4]].concat();
    assert!(read(&with_raw(5, 16, &submit)).unwrap_err().to_string().contains("too short"));
}

fn wrong_offsets(element: Element, error: f64, expected: &[[u8; 4]], found: &[[u8; 4]]) -> Vec<usize> {
    let rule = Rule { element, error, ..Rule::default() };
    let check = Check { address: 0, rule, expected: expected.concat() };
    check.mismatches(&found.concat()).map(|mismatch| mismatch.offset).collect()
}

#[test]
fn a_floats_tolerance_is_relative_above_one_and_never_reaches_infinity() {
    let expected = [0.0, 0.0, 1000.0, 1000.0, f32::NAN, 1.0, f32::INFINITY, f32::INFINITY].map(f32::to_le_bytes);
    let found = [0.009, 0.011, 1009.0, 1011.0, -f32::NAN, f32::NAN, f32::INFINITY, 1.0].map(f32::to_le_bytes);
    assert_eq!(wrong_offsets(Element::F32, 0.01, &expected, &found), [4, 12, 20, 28]);
}

#[test]
fn an_integers_tolerance_is_absolute_and_does_not_wrap() {
    let (expected, found) = ([0, 500, 500].map(u32::to_le_bytes), [u32::MAX, 502, 503].map(u32::to_le_bytes));
    assert_eq!(wrong_offsets(Element::U32, 2.0, &expected, &found), [0, 8]);
    assert_eq!(wrong_offsets(Element::U8, 2.0, &expected, &found), [0, 1, 2, 3, 8]);
}

#[test]
fn a_pending_file_leaves_the_old_one_until_it_is_committed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.pm4cap");
    std::fs::write(&path, "old").unwrap();
    drop(Writer::new(PendingFile::create(&path).unwrap(), &Info::new("ps5")).unwrap());
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    Writer::new(PendingFile::create(&path).unwrap(), &Info::new("ps5")).unwrap().finish().unwrap().commit().unwrap();
    assert_eq!(Reader::open(&path).unwrap().info().gpu, "ps5");
}
