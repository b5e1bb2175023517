//! Addresses and range checks.

use cp::Generation;

use super::kernel::*;

/// The results of a kernel, which must not depend on whether its descriptor is traced.
fn either_way<const N: usize>(kernel: Kernel) -> Vec<[u32; N]> {
    let traced = kernel.results();
    assert_eq!(kernel.untraced().results(), traced, "through the page table");
    traced
}

#[test]
fn a_raw_buffer_checks_each_dword_with_the_scalar_offset() {
    let kernel = Kernel::new(&raw(DATA + 16, 24), "buffer_load_dwordx4 v[1:4], off, s[0:3], 8 offset:8");
    assert_eq!(either_way(kernel), [[8, 9, 0, 0]]);
}

#[test]
fn an_offset_wraps_before_it_is_checked() {
    let kernel =
        Kernel::new(&raw(DATA + 16, 24), "v_mov_b32 v1, -4\n buffer_load_dword v1, v1, s[0:3], 0 offen offset:8");
    assert_eq!(either_way(kernel), [[5]]);
}

#[test]
fn each_range_check_drops_what_it_names() {
    let text = "buffer_load_dwordx2 v[1:2], v0, s[0:3], 0 idxen offset:4";
    for (check, records, expected) in [
        (CHECK_BOTH, 2, [[1, 0], [3, 0], [0, 0]]),
        (CHECK_INDEX, 2, [[1, 2], [3, 4], [0, 0]]),
        (CHECK_EMPTY, 2, [[1, 2], [3, 4], [5, 6]]),
        (CHECK_EMPTY, 0, [[0; 2]; 3]),
        (CHECK_BYTES, 8, [[1, 0], [3, 0], [5, 0]]),
    ] {
        let kernel = Kernel::new(&descriptor(DATA, 8, records, check), text).threads(3);
        assert_eq!(either_way(kernel), expected, "check {}", check >> 28);
    }
}

#[test]
fn gcn_checks_the_index_of_a_buffer_with_a_stride_and_the_bytes_of_one_without() {
    let text = "buffer_load_dword v1, v0, s[0:3], 0 idxen offset:4";
    for (stride, records, expected) in [(8, 2, [[1], [3], [0]]), (0, 8, [[1]; 3]), (0, 4, [[0]; 3])] {
        let kernel = Kernel::new(&descriptor(DATA, stride, records, 4 << 15), text).on(Generation::Gfx7);
        assert_eq!(either_way(kernel.threads(3)), expected);
    }
}

#[test]
fn swizzled_records_lie_dword_by_dword_in_groups() {
    const SWIZZLE: u32 = 1 << 15;
    const ADD_TID: u32 = 1 << 23;
    let buffer = descriptor(DATA, SWIZZLE | 12, 64, CHECK_EMPTY | ADD_TID);
    let results = either_way(Kernel::new(&buffer, "buffer_load_dwordx2 v[1:2], off, s[0:3], 16 offset:4").threads(10));
    assert_eq!([results[0], results[7], results[9]], [[12, 20], [19, 27], [37, 45]]);
}

#[test]
fn addr64_adds_a_whole_address_and_checks_nothing() {
    let text = "v_mov_b32 v2, 0x2000\n v_mov_b32 v3, 0\n buffer_load_dword v1, v[2:3], s[0:3], 8 addr64 offset:4";
    assert_eq!(Kernel::new(&descriptor(DATA, 0, 0, 4 << 15), text).on(Generation::Gfx7).results(), [[0x803]]);
}

#[test]
fn small_loads_extend_and_keep_the_other_half() {
    let text = "v_mov_b32 v3, -1\n v_mov_b32 v4, 7
                buffer_load_sbyte v1, off, s[0:3], 0
                buffer_load_ushort v2, off, s[0:3], 0 offset:1
                buffer_load_ubyte_d16 v3, off, s[0:3], 0
                buffer_load_sbyte_d16_hi v4, off, s[0:3], 0 offset:2";
    let kernel = Kernel::new(&raw(DATA + 1, 3), text).with(0, &[0x8483_8281]);
    assert_eq!(either_way(kernel), [[0xffff_ff82, 0x8483, 0xffff_0082, 0xff84_0007]]);
}

#[test]
fn a_scalar_load_counts_records_of_the_stride() {
    let text = "s_buffer_load_dwordx4 s[12:15], s[0:3], 0x8\n v_mov_b32 v1, s13\n v_mov_b32 v2, s14";
    assert_eq!(either_way(Kernel::new(&descriptor(DATA, 8, 2, 0), text)), [[3, 0]]);
}

#[test]
fn holes_read_zero_and_drop_stores() {
    let end = DATA_BYTES as u64 - 8;
    let text = "buffer_load_dwordx4 v[1:4], off, s[0:3], 0\n buffer_store_dwordx4 v[1:4], off, s[0:3], 4";
    let kernel = Kernel::new(&raw(DATA + end, u32::MAX), text);
    assert_eq!(either_way(kernel.clone()), [[0xffe, 0xfff, 0, 0]]);
    assert_eq!(kernel.run().words(end as usize, 2), [0xffe, 0xffe]);
}

#[test]
fn a_garbage_descriptor_is_harmless_until_it_is_used() {
    let text = "s_load_dwordx4 s[12:15], s[0:1], 0
                v_mov_b32 v1, 5
                s_cmp_eq_u32 s2, 0
                s_cbranch_scc1 skip
                buffer_store_dword v1, off, s[12:15], 0
                skip:";
    assert_eq!(Kernel::new(&pointer(0xdead_0000), text).results(), [[5]]);
}

#[test]
fn scratch_is_the_same_private_memory_by_every_road() {
    let text = "scratch_store_dword off, v0, off offset:8
                buffer_load_dword v1, off, s[0:3], s9 offset:8
                s_mov_b64 s[12:13], src_private_base
                v_mov_b32 v4, 8\n v_mov_b32 v5, s13
                flat_load_dword v2, v[4:5]";
    let results = Kernel::new(&descriptor(0, 1 << 15, u32::MAX, CHECK_BYTES | 7 << 21), text).threads(70).results();
    assert!(results.into_iter().eq((0..70).map(|thread| [thread; 2])));
}

#[test]
fn a_program_reads_a_table_after_its_own_code() {
    let text = "s_getpc_b64 s[12:13]\n s_branch over\n .long 0x1234\n over:\n s_load_dword s14, s[12:13], 4\n v_mov_b32 v1, s14";
    assert_eq!(Kernel::new(&[], text).results(), [[0x1234]]);
}
