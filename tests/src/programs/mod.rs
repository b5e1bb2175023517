//! Whole programs: control flow, exchange between lanes and the limits of a host.

mod flow;
mod generator;
mod jumps;
mod random;
mod workgroups;

use crate::instructions::kernel::{BACKENDS, Kernel};

/// Stores v1 at the thread's place in its workgroup's output.
const STORE_V1: &str = "
    v_lshlrev_b32 v0, 2, v0
    buffer_store_dword v1, v0, s[4:7], 0 offen";

/// Holds both backends to what each of the kernel's `count` output dwords must be.
fn expect(kernel: &Kernel, count: u32, expected: impl Fn(u32) -> u32) {
    let expected: Vec<u32> = (0..count).map(expected).collect();
    for backend in BACKENDS {
        assert_eq!(kernel.run(backend, &[0], expected.len()), expected, "{backend:?}");
    }
}
