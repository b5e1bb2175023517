use crate::kit::*;
use doorbell::Compare;
use doorbell::capture::Record;

fn replay(records: &[Record]) -> Ran {
    let folder = Folder::new();
    folder.write("a.pm4cap", records);
    folder.run("replay a.pm4cap --backend cpu")
}

#[test]
fn a_file_that_is_no_capture_is_named_with_the_cause() {
    let folder = Folder::new();
    std::fs::write(folder.path("empty"), "").unwrap();
    std::fs::write(folder.path("foreign"), "a letter to a friend").unwrap();
    for command in ["replay", "packets", "spans", "info", "diff", "bench"] {
        folder.run(&format!("{command} missing")).refused(&["missing", "No such file"]);
        folder.run(&format!("{command} empty")).refused(&["empty: the file is empty"]);
        folder.run(&format!("{command} foreign")).refused(&["foreign: not a capture"]);
    }
    folder.run("replay .").refused(&["expected .pm4cap files"]);
    assert!(folder.run("replay . --shard 0/2").expect(2).err.contains("expected I/N"));
}

#[test]
fn a_capture_cut_short_runs_its_whole_records_and_says_so() {
    let folder = Folder::new();
    folder.write("a.pm4cap", &storing("right", 7));
    let file = std::fs::read(folder.path("a.pm4cap")).unwrap();
    std::fs::write(folder.path("a.pm4cap"), &file[..file.len() - 2]).unwrap();
    let ran = folder.run("replay a.pm4cap --backend cpu --json");
    assert_eq!(ran.lines()[0]["checks"][0]["ok"], true);
    ran.refused(&["cut short after 5 whole records"]);
}

#[test]
fn a_guest_fault_names_the_queue_the_packet_and_the_cause() {
    replay(&[submit(stream().raw(&[0xc000_ee00, 0]))]).refused(&["graphics queue 0", "packet at", "unknown packet"]);
    replay(&[submit(stream().write(DATA, &[1])), Record::Wait(0)]).refused(&["0x100000 is not mapped"]);
    replay(&[map(), submit(stream().wait(DATA, Compare::Equal, 1)), Record::Wait(0)])
        .refused(&["waits for ever", "0x100000"]);
    replay(&[map(), submit(stream().wait(DATA, Compare::Equal, 1))]).refused(&["waits for ever"]);
    let chain = Record::Write { address: DATA, bytes: stream().chain(DATA, 4).bytes().into() };
    replay(&[map(), chain, submit(stream().call(DATA, 4))]).refused(&["exceeds the limit"]);
}

#[test]
fn a_record_that_cannot_be_obeyed_is_named_by_its_number() {
    replay(&[map(), Record::Wait(3)]).refused(&["record 2", "no submission 3"]);
    replay(&[Record::Write { address: DATA, bytes: vec![1] }]).refused(&["record 1", "not mapped"]);
    replay(&[Record::Map { address: 0, size: 1 << 47 }]).refused(&["record 1", "limit"]);
    replay(&[Record::Map { address: DATA, size: u64::MAX }]).refused(&["record 1", "end of the address space"]);
    replay(&[check("lost", DATA, 0)]).refused(&["lost", "not mapped"]);
}

/// `DOORBELL_ROUNDS` asks for more. Damaged shaders go only to lavapipe, never to a real GPU.
#[test]
fn captures_with_flipped_bits_end_in_a_status_and_never_in_a_crash() {
    let rounds = std::env::var("DOORBELL_ROUNDS").map_or(8, |rounds| rounds.parse().unwrap());
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(1));
    for name in ["first_dispatch", "first_triangle", "packet_nested", "settle_table"] {
        for round in 0..rounds {
            let mut records = records(&fixture(name));
            // The short writes are the packets, descriptors and shaders.
            let mut writes: Vec<_> = records
                .iter_mut()
                .filter_map(|record| if let Record::Write { bytes, .. } = record { Some(bytes) } else { None })
                .collect();
            writes.retain(|bytes| bytes.len() <= 4096);
            for _ in 0..random.usize(1..6) {
                let bytes = random.choice(writes.iter_mut()).unwrap();
                *random.choice(bytes.iter_mut()).unwrap() ^= 1 << random.u8(..8);
            }
            folder.write(&format!("{name}_{round}.pm4cap"), &records);
        }
    }
    for backend in ["--backend cpu", "--adapter llvmpipe"] {
        let ran = folder.run(&format!("replay . --json --timeout 120 {backend}"));
        assert_eq!(ran.lines().len(), 4 * rounds);
        assert!(ran.lines().iter().any(|line| line["ok"] == false), "no flip mattered");
        assert!(!["panicked", "crashed", "--timeout"].iter().any(|word| ran.err.contains(word)), "{}", ran.err);
    }
}
