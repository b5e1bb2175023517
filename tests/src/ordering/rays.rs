//! Guest ray tracing reaches everything through pointers, which only our own barriers order.

use doorbell::replay::Replay;
use doorbell::{BackendChoice, Cache, Config, Generation, HostDevice};

const CAPTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/captures/gfx10.3/rays_compacted.pm4cap");
const DEVICES: usize = 8;

/// What the capture's three rays hit, on a device of its own.
fn hits(device: &HostDevice, cache: &Cache) -> Vec<u32> {
    let mut config = Config::new(Generation::Gfx10_3);
    (config.backend, config.cache) = (BackendChoice::Device(device.clone()), cache.clone());
    let mut replay = Replay::open(CAPTURE, config).unwrap();
    let checked = replay.next_check().unwrap().expect("the capture checks its rays");
    assert!(replay.next_check().unwrap().is_none());
    bytemuck::pod_collect_to_vec(&checked.found)
}

/// `DOORBELL_ROUNDS=200` gives the long form, of 1,600 replays.
#[test]
fn a_tlas_built_after_compaction_holds_its_blas_while_other_devices_load_the_gpu() {
    let rounds = std::env::var("DOORBELL_ROUNDS").map_or(1, |rounds| rounds.parse().expect("a number of rounds"));
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::Folder(folder.path().into());
    let misses = |rounds: usize| {
        let device = HostDevice::open(None).unwrap();
        (0..rounds).filter(|_| hits(&device, &cache) != [7, u32::MAX, u32::MAX]).count()
    };
    // Once the shaders are compiled, the threads spend their time on the GPU together.
    assert_eq!(misses(1), 0);
    let missed: usize = std::thread::scope(|scope| {
        let threads = [(); DEVICES].map(|()| scope.spawn(|| misses(rounds)));
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    assert_eq!(missed, 0, "of {} replays", DEVICES * rounds);
}
