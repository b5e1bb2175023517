//! Every capture in `fixtures/`, replayed on the adapter.

use std::path::{Path, PathBuf};

use doorbell::replay::Replay;
use doorbell::{BackendChoice, Cache, Config, Generation};

/// The captures with a program that lavapipe takes minutes to compile. In all others, the adapter runs everything.
const PARTLY_INTERPRETED: &[&str] = &["rays_compacted"];

fn captures() -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures");
    let files = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "pm4cap")).collect()
}

/// What is wrong with a replay, if anything is.
fn replay(path: &Path) -> Result<(), String> {
    let mut config = Config::new(Generation::Gfx10_3);
    (config.backend, config.cache) = (BackendChoice::Adapter(None), Cache::Off);
    config.interpret_heavy_programs = PARTLY_INTERPRETED.iter().any(|&name| path.file_stem() == Some(name.as_ref()));
    let mut replay = Replay::open(path, config).map_err(|error| error.to_string())?;
    let mut checks = 0;
    while let Some(checked) = replay.next_check().map_err(|error| error.to_string())? {
        if !checked.passed() {
            return Err(format!("{} elements of {:?} are wrong", checked.outliers, checked.check.rule.name));
        }
        checks += 1;
    }
    if checks == 0 { Err("it checks nothing".into()) } else { Ok(()) }
}

#[test]
fn every_capture_in_the_fixtures_passes_its_checks() {
    let captures = captures();
    assert!(!captures.is_empty());
    let failure = |path: &PathBuf| replay(path).err().map(|error| format!("{}: {error}", path.display()));
    let failures: Vec<_> = captures.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
