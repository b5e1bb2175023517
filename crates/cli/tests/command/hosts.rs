use crate::kit::*;

#[test]
fn the_selftest_passes_and_its_report_names_the_adapter_and_its_quirks() {
    let folder = Folder::new();
    let described = folder.run("adapters --verbose").expect(0).out;
    let best = described.split("\n\n").next().unwrap();
    assert!(best.contains("Vulkan 1.") && best.contains("Lacks, and refuses") && best.contains("Quirks"), "{best}");
    let report = folder.run("selftest").expect(0).out;
    assert!(report.contains(best) && report.contains("10 of 10 checks passed"), "{report}");
    folder.run("selftest --adapter nonesuch").refused(&["nonesuch"]);
}

#[test]
fn the_environment_adds_a_quirk_and_a_misspelt_one_is_refused() {
    let run = |words, quirks| finish(Folder::new().command(words).env("DOORBELL_QUIRKS", quirks));
    assert!(run("adapters --verbose", "+SKIPS_LAST_BARRIER").expect(0).out.contains("SKIPS_LAST_BARRIER"));
    assert!(!run("adapters --verbose", "-SKIPS_LAST_BARRIER").expect(0).out.contains("SKIPS_LAST_BARRIER"));
    run("replay @first_dispatch --backend gpu", "+SKIPS").refused(&["DOORBELL_QUIRKS", "SKIPS"]);
}

#[test]
fn after_warm_a_replay_translates_nothing() {
    let folder = Folder::new();
    let run = |words| finish(folder.command(words).env("XDG_CACHE_HOME", folder.path("cache")));
    assert!(run("warm @first_triangle @first_dispatch").expect(0).out.contains("first_dispatch.pm4cap: "));
    let line = &run("replay @first_triangle --json --backend gpu").expect(0).lines()[0];
    assert!(line["translations"] == 0 && line["pipelines"] != 0, "{line}");
    run("warm missing.pm4cap").refused(&["missing.pm4cap"]);
}
