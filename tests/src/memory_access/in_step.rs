//! The lanes of a wave make each access together, so they may meet in memory with no barrier.

use cp::Generation;

use super::kernel::*;

/// Ways to reach the dword at the offset in v2: what comes first, a load to v1, and a store from v3.
const WAYS: [[&str; 3]; 4] = [
    ["", "buffer_load_dword v1, v2, s[0:3], 0 offen", "buffer_store_dword v3, v2, s[0:3], 0 offen"],
    ["", "global_load_dword v1, v2, s[0:1]", "global_store_dword v2, v3, s[0:1]"],
    ["v_lshlrev_b32 v2, 2, v0\n ds_write_b32 v2, v0\n s_barrier", "ds_read_b32 v1, v2", "ds_write_b32 v2, v3"],
    // Two descriptors of the same bytes.
    [
        "s_mov_b64 s[12:13], s[0:1]\n s_add_u32 s14, s2, 4\n s_mov_b32 s15, s3",
        "buffer_load_dword v1, v2, s[0:3], 0 offen",
        "buffer_store_dword v3, v2, s[12:15], 0 offen",
    ],
];

const OWN: &str = "v_lshlrev_b32 v2, 2, v0\n v_or_b32 v3, 0x1000, v0";
const OPPOSITE: &str = "v_xor_b32 v2, 63, v0\n v_lshlrev_b32 v2, 2, v2\n v_or_b32 v3, 0x2000, v0";

/// Holds each thread's v1 to `expected`, in each way, in workgroups of one wave and of three.
fn expect(steps: impl Fn(&str, &str) -> String, expected: impl Fn(u32) -> u32) {
    for ([first, load, store], threads) in WAYS.into_iter().flat_map(|way| [(way, 64), (way, 192)]) {
        let kernel = Kernel::new(&raw(DATA, 0x400), format!("{first}\n{}", steps(load, store))).threads(threads);
        assert_eq!(kernel.results(), Vec::from_iter((0..threads).map(|thread| [expected(thread)])), "{store}");
    }
}

#[test]
fn a_lane_reads_what_another_has_just_stored() {
    expect(|load, store| format!("{OWN}\n{store}\n{OPPOSITE}\n{load}"), |thread| 0x1000 | thread ^ 63);
}

#[test]
fn a_lane_reads_what_another_is_about_to_overwrite() {
    expect(|load, store| format!("{OPPOSITE}\n{load}\n{OWN}\n{store}"), |thread| thread ^ 63);
}

#[test]
fn of_two_lanes_stores_the_later_instruction_wins() {
    let steps = |load: &str, store: &str| format!("{OWN}\n{store}\n{OPPOSITE}\n{store}\n s_barrier\n{OWN}\n{load}");
    expect(steps, |thread| 0x2000 | thread ^ 63);
}

#[test]
fn a_whole_wave_that_increments_one_dword_adds_one() {
    let text = "buffer_load_dword v1, off, s[0:3], 0 offset:40\n v_add_i32 v1, vcc, 1, v1
        buffer_store_dword v1, off, s[0:3], 0 offset:40";
    assert_eq!(Kernel::new(&raw(DATA, 64), text).on(Generation::Gfx7).threads(64).run().words(40, 1), [11]);
}

#[test]
fn a_window_that_slides_over_its_neighbours_counts_each_round_once() {
    let text = "v_lshlrev_b32 v2, 2, v0\n s_mov_b32 s12, 0
        again: buffer_load_dword v1, v2, s[0:3], s12 offen\n v_lshlrev_b32 v1, 1, v1\n v_add_nc_u32 v1, s12, v1
        buffer_store_dword v1, v2, s[0:3], s12 offen\n s_add_u32 s12, s12, 4\n s_cmp_lt_u32 s12, 12\n s_cbranch_scc1 again";
    let expected = (2..64).map(|start| (0..3).fold(start, |value, round| 2 * value + 4 * round));
    assert_eq!(Kernel::new(&raw(DATA, 0x400), text).threads(64).run().words(8, 62), Vec::from_iter(expected));
}

#[test]
fn lanes_meet_through_a_pointer_that_they_have_loaded() {
    let text = "buffer_load_dwordx2 v[4:5], off, s[0:3], 0\n v_lshl_add_u32 v6, v0, 2, v4\n v_mov_b32 v7, v5
        v_xor_b32 v4, 0xfc, v6\n global_load_dword v1, v[4:5], off\n global_store_dword v[6:7], v4, off";
    let kernel = Kernel::new(&raw(DATA, 8), text).with(0, &pointer(DATA + 0x100)).threads(64);
    assert_eq!(kernel.results(), Vec::from_iter((0..64).map(|lane| [127 - lane])));
}
