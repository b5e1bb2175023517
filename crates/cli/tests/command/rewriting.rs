use crate::kit::*;
use doorbell::capture::Record;

#[test]
fn bless_makes_a_failing_capture_pass_and_leaves_the_old_one() {
    let folder = Folder::new();
    folder.write("a.pm4cap", &storing("value", 8));
    folder.run("bless a.pm4cap --out ./a.pm4cap").refused(&["the capture itself"]);
    folder.run("bless a.pm4cap --out b.pm4cap --backend cpu --error 2 --outliers 1").expect(0);
    assert_eq!(records(&folder.path("a.pm4cap")), storing("value", 8));
    let Some(Record::Check(check)) = records(&folder.path("b.pm4cap")).pop() else { panic!() };
    assert_eq!((check.expected[0], check.rule.error, check.rule.outliers), (7, 2.0, 1));
}

#[test]
fn timestamps_can_be_blessed() {
    let folder = Folder::new();
    folder.write("a.pm4cap", &[map(), submit(stream().timestamp(DATA)), Record::Wait(0), check("time", DATA, 0)]);
    folder.run("replay a.pm4cap --backend cpu").expect(1);
    folder.run("bless a.pm4cap --out b.pm4cap --backend cpu").expect(0);
    folder.run("replay b.pm4cap --backend gpu").expect(0);
}

#[test]
fn trim_keeps_what_earlier_frames_left_for_the_kept_one_and_nothing_else() {
    const UNUSED: u64 = 0x100_0000;
    let unused = [Record::Map { address: UNUSED, size: 0x1000 }, Record::Write { address: UNUSED, bytes: vec![1] }];
    let frame = |number: u32| {
        let [from, to] = [number, number + 1].map(|number| DATA + 0x1000 * u64::from(number));
        [
            submit(stream().copy(to, from, 4)),
            Record::Wait(number),
            check(&format!("frame {number}"), to, 7),
            Record::Frame,
        ]
    };
    let start = [map(), Record::Write { address: DATA, bytes: vec![7] }];
    let folder = Folder::new();
    folder.write("a.pm4cap", &start.into_iter().chain(unused).chain((0..4).flat_map(frame)).collect::<Vec<_>>());
    for backend in ["cpu", "gpu"] {
        folder.run(&format!("trim a.pm4cap --frames 2 --out b.pm4cap --backend {backend}")).expect(0);
        let line = &folder.run("replay b.pm4cap --json").expect(0).lines()[0];
        assert_eq!((line["checks"].as_array().unwrap().len(), &line["checks"][0]["name"]), (1, &"frame 2".into()));
        assert!(
            !records(&folder.path("b.pm4cap"))
                .iter()
                .any(|record| matches!(record, Record::Map { address: UNUSED, .. }))
        );
    }
    folder.run("trim a.pm4cap --frames 4 --out b.pm4cap").refused(&["no frame 4"]);
}

#[test]
fn trim_never_grows_a_file() {
    // The first frame makes a lot out of a little, and the second reads it all.
    let mut noise = stream();
    (0..64).for_each(|page| _ = noise.timestamp(DATA + 0x1000 * page).copy(DATA + 0x1000 * page + 11, DATA, 4000));
    let read = submit(stream().copy(DATA + 0x8_0000, DATA, 0x4_0000));
    let frames =
        [submit(&noise), Record::Wait(0), Record::Frame, read, Record::Wait(1), check("end", DATA - 4 + 0x8_0000, 0)];
    let folder = Folder::new();
    folder.write("a.pm4cap", &[map()].into_iter().chain(frames).chain([Record::Frame]).collect::<Vec<_>>());
    for (frames, kept) in [("1", 1), ("0-", 2)] {
        folder.run(&format!("trim a.pm4cap --frames {frames} --out b.pm4cap --backend cpu")).expect(0);
        let [before, after] = ["a.pm4cap", "b.pm4cap"].map(|name| folder.path(name).metadata().unwrap().len());
        assert!(after <= before);
        let line = &folder.run("replay b.pm4cap --json --backend cpu").expect(0).lines()[0];
        assert_eq!(line["frames"].as_array().unwrap().len(), kept);
    }
}

#[cfg(unix)]
#[test]
fn trim_does_not_blame_its_input_for_a_file_that_cannot_be_written() {
    let folder = Folder::new();
    folder.write("a.pm4cap", &storing("value", 7));
    let mut trim = folder.command("trim a.pm4cap --frames 0 --out b.pm4cap --backend cpu");
    let ran = finish(trim.env("TMPDIR", folder.path("missing"))).expect(2);
    assert!(ran.err.contains("cannot write a scratch file") && !ran.err.contains("a.pm4cap"), "{}", ran.err);
}
