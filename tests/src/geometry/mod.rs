//! Tessellation and streamout, built from packets and assembled programs, for what drivers' captures do not show.

mod chain;
mod counters;
mod culling;
mod fast_launch;
mod lists;
mod streamout;
mod tessellation;

use cp::registers::Family;

use crate::draws::scene::Scene;

/// A V# of any bytes at `address`, with a stride or none.
fn buffer(scene: &Scene, address: u64, stride: u32, records: u32) -> [u32; 4] {
    let format = match (scene.rig.guest().family(), stride) {
        (Family::Gcn, _) => 0x2_7fac,
        (Family::Rdna, 0) => 0x3101_6fac,
        (Family::Rdna, _) => 0x1101_6fac,
    };
    [address as u32, stride << 16, records, format]
}
