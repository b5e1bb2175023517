//! A title's journal, and warming up from it.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use doorbell::replay::Replay;
use doorbell::{BackendChoice, Cache, Config, Generation};

const CAPTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/captures/gfx10.3/first_triangle.pm4cap");

fn start(cache: &Path, title: &str) -> Replay {
    let mut config = Config::new(Generation::Gfx10_3);
    (config.backend, config.cache) = (BackendChoice::Adapter(None), Cache::Folder(cache.into()));
    let replay = Replay::open(CAPTURE, config).unwrap();
    replay.gpu().set_title(title).unwrap();
    replay
}

/// Runs it to the end, and gives the number of pipelines that it has by then.
fn play(mut replay: Replay) -> u64 {
    while let Some(checked) = replay.next_check().unwrap() {
        assert!(checked.passed());
    }
    replay.gpu().host_totals().pipelines
}

/// Warms up, and gives the number of pipelines in the journal.
fn warm_up(replay: &Replay) -> usize {
    let mut reports = Vec::new();
    assert!(replay.gpu().warm_up(|done, total| {
        reports.push((done, total));
        ControlFlow::Continue(())
    }));
    let &(done, total) = reports.last().unwrap();
    assert!(reports.is_sorted() && done == total);
    total
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_title_that_has_warmed_up_compiles_nothing_even_after_an_upgrade() {
    let cache = tempfile::tempdir().unwrap();
    play(start(cache.path(), "title"));
    // A new release or driver can use none of these.
    std::fs::remove_dir_all(cache.path().join("compiled")).unwrap();

    let replay = start(cache.path(), "title");
    assert!(replay.gpu().set_title("another").is_err());
    assert!(warm_up(&replay) >= 2);
    let warmed = replay.gpu().host_totals();
    assert!(warmed.translations >= 3);
    assert_eq!(play(replay), warmed.pipelines);
    let [journal] = &entries(&cache.path().join("journals"))[..] else { panic!() };
    assert_eq!(entries(journal).len(), 1, "nothing is written twice");
}

#[test]
fn a_warm_up_that_is_cancelled_goes_on_in_the_background() {
    let cache = tempfile::tempdir().unwrap();
    play(start(cache.path(), "title"));
    let (replay, mut reports) = (start(cache.path(), "title"), 0);
    replay.gpu().warm_up(|_, _| {
        reports += 1;
        ControlFlow::Break(())
    });
    assert_eq!(reports, 1);
    replay.gpu().finish_compiling();
    let warmed = replay.gpu().host_totals().pipelines;
    assert_eq!(play(replay), warmed);
}

#[test]
fn a_journal_that_is_damaged_or_another_titles_is_ignored() {
    let cache = tempfile::tempdir().unwrap();
    let journals = cache.path().join("journals");
    play(start(cache.path(), "first"));
    let first = entries(&journals).remove(0);
    play(start(cache.path(), "second"));
    let second = entries(&journals).into_iter().find(|folder| *folder != first).unwrap();
    let [own, foreign] = [first, second].map(|folder| entries(&folder).remove(0));

    let mut damaged = std::fs::read(&own).unwrap();
    *damaged.last_mut().unwrap() ^= 1;
    for bytes in [damaged, std::fs::read(foreign).unwrap(), Vec::new()] {
        std::fs::write(&own, bytes).unwrap();
        assert_eq!(warm_up(&start(cache.path(), "first")), 0);
    }
}
