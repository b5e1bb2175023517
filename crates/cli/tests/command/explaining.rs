use crate::kit::*;
use doorbell::capture::Record;
use serde_json::json;

/// Three fills of neighbouring dwords, then a copy of all three to where the check is. The second has the wrong value.
fn with_a_wrong_fill() -> Vec<Record> {
    let mut packets = stream();
    packets.fill(DATA, 1, 4).fill(DATA + 4, 9, 4).fill(DATA + 8, 3, 4).copy(DATA + 0x100, DATA, 12);
    let expected = [1u32, 2, 3].map(u32::to_le_bytes).concat();
    vec![
        map(),
        submit(&packets),
        Record::Wait(0),
        Record::Check(doorbell::capture::Check::exact("sums", DATA + 0x100, expected)),
    ]
}

#[test]
fn the_report_looks_past_the_copy_to_the_packet_that_made_the_wrong_bytes() {
    let folder = Folder::new();
    folder.write("a.pm4cap", &with_a_wrong_fill());
    folder.run("replay a.pm4cap --backend cpu --report out --trace trace.json").expect(1);
    let page = folder.text("out/index.html");
    assert!(page.contains("Most likely cause: DMA_DATA at dword 7 "), "{page}");
    assert!(page.contains("Last wrote the first wrong element: <b>DMA_DATA at dword 21 "));
    assert!(folder.text("trace.json").contains("prepare submission 0"));
}

#[test]
fn packets_that_the_gpu_wrote_are_listed_as_they_ran() {
    let (folder, mut inner) = (Folder::new(), stream());
    inner.write(DATA + 0x100, &[5]);
    folder.write(
        "a.pm4cap",
        &[map(), submit(stream().write(DATA, inner.words())), Record::Frame, submit(stream().call(DATA, 5))],
    );
    let lines = folder.run("packets a.pm4cap --frame 1 --json").expect(0).lines();
    let listed: Vec<_> = lines.iter().map(|line| json!([line["name"], line["depth"], line["submission"]])).collect();
    assert_eq!(listed, [json!(["INDIRECT_BUFFER", 0, 1]), json!(["WRITE_DATA", 1, 1])]);
    assert!(folder.run("packets @first_dispatch").expect(0).out.contains("COMPUTE_NUM_THREAD_X"));
}

#[test]
fn listing_packets_ends_quietly_when_nobody_reads() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(finish(Folder::new().command("packets @draw_depth").stdout(writer)).expect(0).err, "");
}

#[test]
fn spans_lists_each_submissions_writes() {
    let folder = Folder::new();
    folder.write("a.pm4cap", &with_a_wrong_fill());
    let line = &folder.run("spans a.pm4cap --json").expect(0).lines()[0];
    assert_eq!((&line["writes"], &line["unbounded"]), (&json!([[DATA, 12], [DATA + 0x100, 12]]), &json!(false)));
}

#[test]
fn shaders_writes_a_valid_module_for_each_program() {
    let folder = Folder::new();
    let lines = folder.run("shaders @first_triangle --emit spirv --out out --json").expect(0).lines();
    assert!(["vs", "ps"].iter().all(|stage| lines.iter().any(|line| line["stage"] == *stage)));
    for line in lines {
        let path = folder.path(line["file"].as_str().unwrap());
        finish(std::process::Command::new("spirv-val").args(["--target-env", "vulkan1.3"]).arg(path)).expect(0);
    }
}

#[test]
fn until_stops_after_a_draw_and_dumps_its_target() {
    let folder = Folder::new();
    let line = &folder
        .run("replay @draw_blending --until draw:1 --dump target:0=t.png --dump target:0=d.bin --json")
        .expect(0)
        .lines()[0];
    assert_eq!(line["draws"], 2);
    assert!(["t.png", "d.bin"].iter().all(|name| folder.path(name).metadata().unwrap().len() > 100));
    folder.run("replay @first_dispatch --until dispatch:1").refused(&["no dispatch:1", "1 dispatches"]);
}

#[test]
fn diff_names_the_fault_that_keeps_one_side_from_a_packet() {
    Folder::new().run("diff @first_triangle --left cpu --right gpu").refused(&["with cpu", "drawing on the CPU"]);
}

#[test]
fn diff_finds_no_difference_between_backends_that_agree() {
    assert!(Folder::new().run("diff @first_dispatch --left cpu --right gpu,cp").expect(0).out.contains("the same"));
}

#[test]
fn an_audit_lists_what_is_unknown_refused_or_only_read_about() {
    use doorbell::packet::Kind;
    use doorbell::registers::{GE_USER_VGPR_EN, Register};
    let (folder, mut commands) = (Folder::new(), stream());
    commands.set(Register::new(0xa3f0), &[1]).set(GE_USER_VGPR_EN, &[1]).packet(Kind::SET_QUEUE_REG, &[], &[0]).draw(0);
    folder.write("a.pm4cap", &[map(), submit(&commands), Record::Wait(0)]);
    let found = folder.run("audit a.pm4cap --json").expect(0).lines();
    let found: Vec<_> =
        found.iter().map(|line| [&line["class"], &line["name"]].map(|text| text.as_str().unwrap())).collect();
    assert_eq!(
        found,
        [["unknown", "register 0xa3f0"], ["refused", "GE_USER_VGPR_EN.EN_USER_VGPR1"], ["reading", "SET_QUEUE_REG"]]
    );
}
