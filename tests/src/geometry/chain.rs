//! 262,144 vertices through every step of tessellation, in four submissions that feed each other.

use doorbell::replay::Replay;
use doorbell::{BackendChoice, Cache, Config, Generation, HostDevice};

const CAPTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/captures/gfx10.3/tess_chain.pm4cap");

/// How many replays go wrong, and how many there were. `DOORBELL_ROUNDS=200` gives the long form.
fn wrong_replays(omit_barriers: bool) -> (usize, usize) {
    let rounds = std::env::var("DOORBELL_ROUNDS").map_or(1, |rounds| rounds.parse().expect("a number of rounds"));
    let (device, folder) = (HostDevice::open(None).unwrap(), tempfile::tempdir().unwrap());
    let is_wrong = || {
        let mut config = Config::new(Generation::Gfx10_3);
        (config.backend, config.cache) = (BackendChoice::Device(device.clone()), Cache::Folder(folder.path().into()));
        (config.omit_barriers, config.interpret_heavy_programs) = (omit_barriers, false);
        let checked = Replay::open(CAPTURE, config).unwrap().next_check().unwrap();
        checked.expect("the capture checks its digests").outliers != 0
    };
    ((0..rounds).filter(|_| is_wrong()).count(), rounds)
}

#[test]
fn a_chain_of_tessellated_draws_is_right_every_time() {
    let (wrong, rounds) = wrong_replays(false);
    assert_eq!(wrong, 0, "of {rounds} replays");
}

#[test]
#[ignore = "needs a real GPU: lavapipe runs one command after another"]
fn with_the_ordering_between_steps_removed_a_gpu_gets_the_chain_wrong() {
    let (wrong, rounds) = wrong_replays(true);
    println!("{wrong} of {rounds} replays went wrong");
    assert_ne!(wrong, 0);
}
