//! Damaged instructions and descriptors.

use cp::Generation;
use fastrand::Rng;

use super::kernel::*;

/// One of each kind of access. Damage keeps to the fields, so no instruction becomes a branch.
const ACCESSES: &str = "
    s_load_dwordx8 s[12:19], s[0:1], s8
    s_buffer_load_dwordx2 s[20:21], s[0:3], s8
    buffer_load_format_xyzw v[1:4], v0, s[0:3], s8 idxen
    tbuffer_store_format_xy v[1:2], v[0:1], s[12:15], 0 format:20 idxen offen
    buffer_atomic_fmax v1, v0, s[0:3], 0 offen glc
    buffer_store_dwordx4 v[0:3], v0, s[4:7], s20 offen
    flat_store_short v[2:3], v0
    ds_write2_b64 v0, v[0:1], v[2:3] offset1:3
    ds_inc_rtn_u32 v1, v0, v2 gds";

#[test]
fn no_damaged_access_or_garbage_descriptor_panics_or_writes_outside_its_spans() {
    let rng = &mut Rng::with_seed(5);
    for (generation, target) in [(Generation::Gfx7, llvm_mc::GFX7), (Generation::Gfx10_3, llvm_mc::GFX10_3)] {
        let lines: Vec<String> = ACCESSES.trim().lines().map(String::from).collect();
        let accesses: Vec<_> = target.assemble_each(&lines).into_iter().map(|listed| listed.unwrap().words).collect();
        let mut ran = 0;
        for _ in 0..300 {
            let mut code = Vec::new();
            for _ in 0..4 {
                let mut words = accesses[rng.usize(..accesses.len())].clone();
                let (word, bit) = (rng.usize(..words.len()), rng.u32(..26));
                words[word] ^= u32::from(rng.bool()) << bit;
                code.extend(words);
            }
            let mut word = |likely: u32| [likely, likely, rng.u32(..), u32::MAX, rng.u32(..64)][rng.usize(..5)];
            let buffer = raw(DATA, 0x1000).map(&mut word);
            let table = [raw(DATA, 0x1000); 3].map(|buffer| buffer.map(&mut word));
            let kernel = Kernel::new(&buffer, "").on(generation).with(0, table.as_flattened()).threads(5).groups(2);
            ran += u32::from(kernel.run_code_on_cpu(code).is_ok());
        }
        assert!(ran > 200, "only {ran} programs were valid");
    }
}
