use crate::kit::*;
use doorbell::capture::Record;

#[test]
fn a_dispatch_passes_in_every_mode_on_both_backends() {
    for backend in ["cpu", "gpu"] {
        for mode in ["guest", "cp", "serial"] {
            let line = &Folder::new()
                .run(&format!("replay @first_dispatch --json --backend {backend} --prepare {mode}"))
                .expect(0)
                .lines()[0];
            assert_eq!(
                (&line["ok"], &line["backend"], &line["dispatches"]),
                (&true.into(), &backend.into(), &1.into())
            );
            assert_eq!((line["pipelines"] != 0, &line["interpreted"]), (backend == "gpu", &0.into()));
            assert_eq!(line["prepared_on_cp"], u64::from(mode != "guest"));
        }
    }
}

#[test]
fn with_no_driver_compute_runs_on_the_cpu_and_a_draw_says_what_to_install() {
    let run = |words| {
        finish(Folder::new().command(words).env("VK_ICD_FILENAMES", "none.json").env("VK_DRIVER_FILES", "none.json"))
    };
    assert_eq!(run("replay @first_dispatch --json").expect(0).lines()[0]["backend"], "cpu");
    run("replay @first_triangle").refused(&["packet at 0x", "mesa-vulkan-drivers"]);
    run("replay @first_dispatch --backend gpu").refused(&["mesa-vulkan-drivers"]);
}

#[test]
fn one_changed_byte_fails_its_check_and_the_pictures_show_where() {
    let (folder, mut records) = (Folder::new(), records(&fixture("first_triangle")));
    let Some(Record::Check(check)) = records.iter_mut().find(|record| matches!(record, Record::Check(_))) else {
        panic!()
    };
    (check.rule.name, check.rule.outliers) = ("shown".into(), 0);
    check.expected[0] ^= 0x80;
    folder.write("a.pm4cap", &records);
    assert!(folder.run("replay a.pm4cap --pictures out").expect(1).out.contains("pixel (0, 0)"));
    for name in ["shown", "shown.expected", "shown.difference"] {
        assert!(std::fs::read(folder.path(&format!("out/a/{name}.png"))).unwrap().starts_with(b"\x89PNG"));
    }
}

#[test]
fn one_captures_failure_costs_the_others_nothing_and_names_stay_text() {
    let folder = Folder::new();
    folder.write("a.pm4cap", &storing("../../<b>&\u{1b}", 8));
    std::fs::write(folder.path("b.pm4cap"), "no capture").unwrap();
    folder.write("c.PM4CAP", &storing("right", 7));
    let ran = folder
        .run("replay . --backend cpu --json --jobs 2 --repeat 2 --junit out/j.xml --report out --dump-checks out")
        .expect(2);
    assert_eq!(
        ran.lines().iter().map(|line| line["ok"].as_bool().unwrap()).collect::<Vec<_>>(),
        [false, false, false, false, true, true]
    );
    assert_eq!(std::fs::read(folder.path("out/a/%2E.%2F..%2F%3Cb%3E&%1B.bin")).unwrap(), [7, 0, 0, 0]);
    assert!(folder.text("out/j.xml").contains(r#"tests="3" failures="1" errors="1""#));
    for text in [folder.text("out/j.xml"), folder.text("out/index.html")] {
        assert!(text.contains(r"../../&lt;b&gt;&amp;\u{1b}") && !text.contains('\u{1b}'));
    }
}

#[test]
fn a_replay_that_outlasts_its_limit_does_not_lose_the_next() {
    let folder = Folder::new();
    let mut copies = stream();
    (0..1000).for_each(|_| _ = copies.copy(DATA, DATA + 0x8_0000, 0x8_0000));
    let endless: Vec<_> = [map()].into_iter().chain(vec![submit(&copies); 2000]).collect();
    folder.write("a.pm4cap", &endless);
    folder.write("b.pm4cap", &storing("right", 7));
    let lines = folder.run("replay . --backend cpu --json --timeout 2").expect(2).lines();
    assert!(lines[0]["error"].as_str().unwrap().contains("--timeout"));
    assert_eq!(lines[1]["ok"], true);
}

#[test]
fn shards_and_filters_split_a_corpus() {
    let folder = Folder::new();
    ["a1", "a2", "a3", "b1"].iter().for_each(|name| folder.write(&format!("{name}.pm4cap"), &storing("right", 7)));
    let chosen = |options: &str| {
        let lines = folder.run(&format!("replay . --backend cpu --json {options}")).expect(0).lines();
        lines.iter().map(|line| line["capture"].as_str().unwrap()[2..4].to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(chosen("--shard 1/2"), ["a1", "a3"]);
    assert_eq!(chosen("--shard 2/2"), ["a2", "b1"]);
    assert_eq!(chosen("--filter 1 --skip b1"), ["a1"]);
}

#[test]
fn a_submission_after_a_fault_still_runs() {
    let folder = Folder::new();
    folder.write(
        "a.pm4cap",
        &[
            map(),
            submit(stream().raw(&[0xc000_ee00, 0])),
            submit(stream().write(DATA, &[7])),
            Record::Wait(1),
            check("later", DATA, 7),
        ],
    );
    assert_eq!(folder.run("replay a.pm4cap --backend cpu --json").expect(2).lines()[0]["checks"][0]["ok"], true);
}
