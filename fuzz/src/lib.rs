//! What the fuzz targets share. Each target panics if Doorbell does, or if a promise is broken.

use doorbell::inspect::Operation;
use doorbell::{BackendChoice, Config, Generation, OnFault};
use std::sync::Arc;

/// Every guest.
pub const GENERATIONS: [Generation; 5] =
    [Generation::Gfx7, Generation::Neo, Generation::Gfx10_1, Generation::Gfx10_3, Generation::Ps5];

/// A capture file with these bytes inside its zstd stream.
pub fn compressed(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).expect("memory takes every write")
}

/// The whole dwords of `bytes`.
pub fn dwords(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// The CPU backend, going on after faults. It leaves out grids that are legal and would only take long.
pub fn on_cpu() -> Config {
    const MOST_GROUPS: u128 = 256;
    let mut config = Config::new(Generation::Ps5);
    (config.backend, config.settings.on_fault) = (BackendChoice::Cpu, OnFault::Skip);
    config.filter = Some(Arc::new(|_, operation| match operation {
        Operation::Dispatch(dispatch) => match dispatch.groups {
            doorbell::inspect::Groups::Direct(grid) => grid.map(u128::from).iter().product::<u128>() <= MOST_GROUPS,
            _ => false,
        },
        _ => true,
    }));
    config
}
