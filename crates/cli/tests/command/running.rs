use crate::kit::*;
use doorbell::capture::Record;

#[test]
fn run_exits_with_its_programs_status() {
    let folder = Folder::new();
    finish(folder.command("run -- sh -c").arg("exit 7")).expect(7);
    finish(folder.command("run -- sh -c").arg("kill -9 $$")).expect(137);
    folder.run("run -- ./missing").refused(&["cannot run ./missing"]);
    folder.run("run --capture a.pm4cap -- true").refused(&["no work"]);
}

#[test]
fn radv_finds_each_part_and_no_other_device() {
    for (gpu, name) in [("gfx7", "RADV BONAIRE"), ("gfx10.1", "RADV NAVI10"), ("gfx10.3", "RADV NAVI21")] {
        let summary = Folder::new().run(&format!("run --gpu {gpu} -- vulkaninfo --summary")).expect(0).out;
        assert!(summary.contains(name) && !summary.contains("llvmpipe"), "{summary}");
    }
}

/// Runs `doorbell` with these words on a display of its own.
fn in_window(folder: &Folder, words: &str) -> Ran {
    let doorbell = folder.command(words);
    let mut command = std::process::Command::new("xvfb-run");
    command
        .args(["-a", "-f", "xauthority", "-s", "-screen 0 128x128x24"])
        .arg(doorbell.get_program())
        .args(doorbell.get_args());
    finish(
        command.current_dir(folder.path("")).env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")).env_remove("RUST_LOG"),
    )
}

#[test]
fn a_window_needs_no_variable_and_its_frames_are_captured_as_pictures() {
    const CUBE: &str = "vkcube --c 6 --width 64 --height 48";
    let folder = Folder::new();
    let ran = in_window(&folder, &format!("run --capture a.pm4cap --frames 2-3 -- {CUBE}")).expect(0);
    assert!(!ran.err.contains("doorbell:"), "{}", ran.err);
    let line = &folder.run("replay a.pm4cap --json --pictures shots").expect(0).lines()[0];
    assert_eq!(line["frames"].as_array().unwrap().len(), 2);
    let pictures = records(&folder.path("a.pm4cap")).into_iter().filter_map(|record| match record {
        Record::Check(check) => Some((check.picture()?, check.rule.name.clone(), check.rgba(&check.expected))),
        _ => None,
    });
    let [(size, first, before), (_, second, after)] = &pictures.collect::<Vec<_>>()[..] else { panic!() };
    assert_eq!((*size, &first[..], &second[..]), ((64, 48), "frame_2", "frame_3"));
    assert!(before != after && before[..4] == [51, 51, 51, 255]);

    let late = in_window(&folder, &format!("run --capture b.pm4cap --frames 50- -- {CUBE}")).expect(2);
    assert!((late.out + &late.err).contains("so no capture was written"));
}

#[test]
fn the_device_says_why_it_refuses_a_call() {
    let ran = in_window(&Folder::new(), "run -- env RADV_DEBUG=-nodma vkcube --c 1");
    assert!((ran.out + &ran.err).contains("doorbell: the device refused CS: the device has no SDMA ring 0"));
}
