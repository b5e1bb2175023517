use crate::kit::*;
use doorbell::capture::{Reader, Record};
use doorbell::replay::Replay;
use doorbell::{BackendChoice, Compare, PrepareMode, Queue, Ring, Span};
use std::path::Path;

/// Replays in every mode on both backends, and gives all that the checks expect.
fn replay_everywhere(path: &Path) -> Vec<u32> {
    for backend in backends() {
        for prepare in [PrepareMode::Guest, PrepareMode::Processor, PrepareMode::Serial] {
            let mut config = config(backend.clone());
            config.settings.prepare = prepare;
            let mut replay = Replay::open(path, config).unwrap();
            while let Some(checked) = replay.next_check().unwrap() {
                assert!(checked.passed(), "{} in {prepare:?} on {backend:?}", checked.check.rule.name);
            }
        }
    }
    let expected = |record| if let Ok(Record::Check(check)) = record { check.expected } else { Vec::new() };
    bytemuck::pod_collect_to_vec(&Reader::open(path).unwrap().flat_map(expected).collect::<Vec<u8>>())
}

#[test]
fn a_capture_has_the_rings_aliases_and_registers_from_before_it_started() {
    const RING: u64 = DATA + 0x1000;
    const ALIAS: u64 = 0x40_0000;
    let folder = tempfile::tempdir().unwrap();
    let (path, gpu) = (folder.path().join("a.pm4cap"), gpu(BackendChoice::Adapter(None)));
    gpu.map(Span::new(DATA, 0x3000)).unwrap();
    gpu.map_alias(Span::new(ALIAS, 0x1000), DATA).unwrap();
    gpu.map_ring(3, Some(Ring { base: RING.into(), dwords: 256, read_pointer: (RING + 0x1000).into() })).unwrap();
    let mut packets = stream();
    let first = increment(&mut packets, DATA, 1).words().len() as u32;
    gpu.write(RING, packets.dispatch([1, 1, 1]).bytes()).unwrap();
    gpu.wait(gpu.ring_doorbell(3, first).unwrap().unwrap()).unwrap();

    gpu.start_capture(&path, "rings").unwrap();
    gpu.write(ALIAS, &(gpu.read_value::<u32>(ALIAS).unwrap() + 40).to_le_bytes()).unwrap();
    gpu.wait(gpu.ring_doorbell(3, packets.words().len() as u32).unwrap().unwrap()).unwrap();
    assert_eq!(gpu.read_value::<u32>(ALIAS).unwrap(), 42);
    gpu.finish_capture().unwrap();
    assert_eq!(replay_everywhere(&path), [1, 42]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_capture_of_a_guest_that_answers_labels_in_mid_stream_replays() {
    const ASKED: u64 = DATA + 0x1000;
    const ANSWERED: u64 = DATA + 0x1004;
    for (kind, backend) in Kind::ALL.into_iter().flat_map(|kind| backends().map(|backend| (kind, backend))) {
        println!("{kind:?} on {backend:?}");
        let (folder, memory) = (tempfile::tempdir().unwrap(), Native::new(kind, DATA, 0x4000));
        let (path, gpu) = (folder.path().join("a.pm4cap"), gpu(backend));
        memory.map(&gpu);
        let mut packets = stream();
        for round in 1..=4 {
            increment(&mut packets, DATA, 1).label(ASKED, round).wait(ANSWERED, Compare::Equal, round);
        }
        let id = submit(&gpu, Queue::GRAPHICS, increment(&mut packets, DATA, 1));
        for round in 1..=4 {
            memory.poll(ASKED, round);
            if round == 2 {
                gpu.start_capture(&path, "answers").unwrap();
            }
            memory.store(&gpu, DATA, memory.load(DATA) * 10);
            memory.store(&gpu, ANSWERED, round);
        }
        gpu.wait(id).unwrap();
        gpu.finish_capture().unwrap();
        assert!(replay_everywhere(&path).contains(&11111));
    }
}
