use crate::kit::*;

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
