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
