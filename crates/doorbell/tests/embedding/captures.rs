use crate::kit::*;
use doorbell::capture::{Info, Reader, Record};
use doorbell::replay::{self, Replay};
use doorbell::{BackendChoice, Cause, Compare, Gpu, OnFault, Override, PrepareMode, Queue, Ring, Settings, Span};
use std::path::Path;

/// Replays in every mode on both backends, and gives all that the checks expect.
pub fn replay_everywhere(path: &Path) -> Vec<u32> {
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

/// A capture of what `guest` does on a GPU that has some memory at `DATA`.
fn captured(guest: impl FnOnce(&Gpu)) -> tempfile::TempPath {
    let (path, gpu) = (tempfile::NamedTempFile::new().unwrap().into_temp_path(), gpu(BackendChoice::Cpu));
    gpu.map(Span::new(DATA, 0x2000)).unwrap();
    gpu.start_capture(&path, "test").unwrap();
    guest(&gpu);
    gpu.finish_capture().unwrap();
    path
}

/// Replays with every check passed, up to the error that it ends with.
fn replay_error(path: &Path) -> replay::Error {
    let mut replay = Replay::open(path, config(BackendChoice::Cpu)).unwrap();
    loop {
        match replay.next_check() {
            Ok(checked) => assert!(checked.expect("it ends with an error").passed()),
            Err(error) => return error,
        }
    }
}

fn fault_on_replay(path: &Path) -> Cause {
    match replay_error(path) {
        replay::Error::Fault { fault, .. } => fault.cause,
        other => panic!("{other}"),
    }
}

#[test]
fn a_capture_keeps_the_guests_wait_between_two_queues() {
    let path = captured(|gpu| {
        let mut producer = stream();
        (0..20).for_each(|_| _ = increment(&mut producer, DATA, 1).wait(DATA + 8, Compare::Equal, 0));
        for round in 0..5 {
            gpu.wait(submit(gpu, Queue::Compute(0), &producer)).unwrap();
            run(gpu, stream().copy(DATA + 0x100 + 4 * round, DATA, 4));
        }
        gpu.read_value::<[u32; 5]>(DATA + 0x100).unwrap();
    });
    assert_eq!(replay_everywhere(&path), [20, 40, 60, 80, 100]);
}

#[test]
fn work_that_is_submitted_while_paused_waits_for_the_resume_on_replay_too() {
    let path = captured(|gpu| {
        gpu.pause().unwrap();
        let id = submit(gpu, Queue::GRAPHICS, increment(&mut stream(), DATA, 1));
        assert_eq!(gpu.read_value::<u32>(DATA).unwrap(), 0);
        gpu.write(DATA, &[41]).unwrap();
        gpu.resume();
        gpu.wait(id).unwrap();
        gpu.read_value::<u32>(DATA).unwrap();
    });
    assert_eq!(replay_everywhere(&path), [42]);
}

#[test]
fn a_capture_leaves_a_restored_gpu_paused_and_replays_so() {
    let (first, mut state) = (gpu(BackendChoice::Cpu), Vec::new());
    first.pause().unwrap();
    let id = submit(&first, Queue::GRAPHICS, stream().label(DATA, 7));
    first.save_state(&mut state).unwrap();
    let gpu = Gpu::restore(config(BackendChoice::Cpu), &state[..], |_, _| ()).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    gpu.start_capture(file.path(), "restored").unwrap();
    gpu.settle().unwrap();
    assert!(!gpu.is_idle());
    gpu.map(Span::new(DATA, 0x1000)).unwrap();
    gpu.resume();
    gpu.wait(id).unwrap();
    gpu.read_value::<u32>(DATA).unwrap();
    gpu.finish_capture().unwrap();
    assert_eq!(replay_everywhere(file.path()), [7]);
}

#[test]
fn an_alias_that_holds_two_views_of_one_page_keeps_its_bytes() {
    const TWICE: u64 = 0x40_0000;
    let view_twice = |gpu: &Gpu| {
        gpu.write(DATA, &[1]).unwrap();
        gpu.map_alias(Span::new(DATA + 0x1000, 0x1000), DATA).unwrap();
        gpu.map_alias(Span::new(TWICE, 0x2000), DATA).unwrap();
        gpu.map_alias(Span::new(0x1000, 0x2000), TWICE).unwrap();
    };
    let add_through_each = |gpu: &Gpu| {
        for address in [DATA, DATA + 0x1000, TWICE, TWICE + 0x1000, 0x1000, 0x2000] {
            run(gpu, increment(&mut stream(), address, 1));
        }
        gpu.read_value::<u32>(TWICE + 0x1000).unwrap();
    };
    let later = tempfile::NamedTempFile::new().unwrap();
    let first = captured(|gpu| {
        view_twice(gpu);
        add_through_each(gpu);
        gpu.finish_capture().unwrap();
        gpu.start_capture(later.path(), "later").unwrap();
        add_through_each(gpu);
    });
    assert_eq!([replay_everywhere(&first), replay_everywhere(later.path())], [[7], [13]]);
}

#[test]
fn timestamps_follow_the_host_during_a_capture_and_replay_as_they_were() {
    let path = captured(|gpu| {
        submit(gpu, Queue::Compute(0), stream().timestamp(DATA).wait(DATA + 64, Compare::Equal, 1).timestamp(DATA + 8));
        gpu.settle().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(2));
        submit(gpu, Queue::GRAPHICS, stream().label(DATA + 64, 1).timestamp(DATA + 16));
        let [before, after, _] = gpu.read_value::<[u64; 3]>(gpu.wait_idle(None).map(|()| DATA).unwrap()).unwrap();
        assert!(after - before >= 2 * u64::from(gpu.guest().clock_khz));
    });
    assert_eq!(replay_everywhere(&path).len(), 6);
}

#[test]
fn a_refused_submission_is_left_out_and_an_override_is_kept() {
    let path = captured(|gpu| {
        assert!(gpu.ring_doorbell(0, 4).is_err());
        gpu.override_program(program_hash(), Some(Override::Skip));
        run(gpu, increment(&mut stream(), DATA, 1));
        gpu.override_program(program_hash(), None);
        run(gpu, increment(&mut stream(), DATA, 1));
        gpu.read_value::<u32>(DATA).unwrap();
    });
    assert_eq!(replay_everywhere(&path), [1]);
}

#[test]
fn a_fault_that_was_seen_live_is_seen_on_replay() {
    const LATE: u64 = 0x40_0000;
    let mapped_late = captured(|gpu| {
        gpu.wait(submit(gpu, Queue::GRAPHICS, stream().label(LATE, 1))).unwrap_err();
        gpu.map(Span::new(LATE, 0x1000)).unwrap();
    });
    assert!(matches!(fault_on_replay(&mapped_late), Cause::Memory(_)));

    let abandoned = captured(|gpu| {
        let id = submit(gpu, Queue::GRAPHICS, stream().wait(DATA, Compare::Equal, 1));
        gpu.abandon(id);
        gpu.wait(id).unwrap_err();
    });
    assert!(matches!(fault_on_replay(&abandoned), Cause::NeverReleased(_)));

    let skipped = captured(|gpu| {
        gpu.set_settings(Settings { on_fault: OnFault::Skip, ..gpu.settings() });
        run(gpu, stream().raw(&[0xc000_ee00, 0]).label(DATA, 1));
        assert_eq!(gpu.read_value::<u32>(DATA).unwrap(), 1);
    });
    assert!(matches!(fault_on_replay(&skipped), Cause::Packet { .. }));
}

#[test]
fn a_replay_that_does_not_repeat_a_race_says_what_happened_live() {
    let mut writer =
        doorbell::capture::Writer::new(tempfile::NamedTempFile::new().unwrap(), &Info::new("ps5")).unwrap();
    writer.append(&Record::Unmapped("0x1000 is not mapped".into())).unwrap();
    assert!(replay_error(writer.finish().unwrap().path()).to_string().ends_with("0x1000 is not mapped"));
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
