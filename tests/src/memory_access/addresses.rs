//! Misaligned addresses, the parts of an address, and a few other corners of memory instructions.

use cp::Generation;

use super::kernel::*;

/// Lane n moves 12 bytes and then 2 from offset 17n to offset 0x200 + 17n, so that every alignment occurs.
fn expect_exact_bytes(kernel: Kernel, base: usize) {
    let mut kernel = kernel.threads(8);
    (0..).zip(&mut kernel.data[base..][..0x100]).for_each(|(n, byte): (u32, _)| *byte = !(n as u8));
    let mut expected = kernel.data.clone();
    for start in (0..8).map(|lane| base + 17 * lane) {
        expected.copy_within(start..start + 14, start + 0x200);
    }
    assert!(kernel.run().data == expected, "{}", kernel.text);
}

#[test]
fn a_computed_offset_into_a_buffer_moves_the_exact_bytes() {
    let text = "v_mul_u32_u24 v8, 17, v0\n buffer_load_dwordx3 v[1:3], v8, s[0:3], 0 offen
        buffer_load_ushort v4, v8, s[0:3], 0 offen offset:12\n buffer_store_dwordx3 v[1:3], v8, s[0:3], 0 offen offset:0x200
        buffer_store_short v4, v8, s[0:3], 0 offen offset:0x20c";
    let kernel = Kernel::new(&raw(DATA, 0x400), text);
    for kernel in [kernel.untraced(), kernel.clone().on(Generation::Gfx7), kernel] {
        expect_exact_bytes(kernel, 0);
    }
}

#[test]
fn a_misaligned_pointer_moves_the_exact_bytes_across_the_end_of_a_page() {
    let text = "v_mul_u32_u24 v8, 17, v0\n global_load_dwordx3 v[1:3], v8, s[0:1]\n global_load_ushort v4, v8, s[0:1] offset:12
        global_store_dwordx3 v8, v[1:3], s[0:1] offset:0x200\n global_store_short v8, v4, s[0:1] offset:0x20c";
    for base in [0xfe8, 0xde8] {
        let kernel = Kernel::new(&pointer(DATA + base as u64), text);
        expect_exact_bytes(kernel.untraced(), base);
        expect_exact_bytes(kernel, base);
    }
}

#[test]
fn a_misaligned_dword_that_ends_past_its_buffer_reads_zero() {
    let text = "v_add_nc_u32 v8, 5, v0\n buffer_load_dword v1, v8, s[0:3], 0 offen";
    let kernel = Kernel::new(&raw(DATA, 10), text).with(4, &[0x0706_0504, 0x0b0a_0908]).threads(3);
    assert_eq!(kernel.results(), [[0x0807_0605], [0x0908_0706], [0]]);
}

#[test]
fn lds_moves_the_exact_bytes_on_rdna_and_ignores_the_low_bits_on_gcn() {
    let text = "s_mov_b32 m0, -1\n v_mov_b32 v2, 0\n v_mov_b32 v3, 0x44332211\n ds_write2_b32 v2, v2, v2 offset1:1
        v_or_b32 v4, 1, v0\n ds_write_b32 v4, v3\n ds_read_b32 v1, v2\n ds_read_u16 v2, v4 offset:2";
    assert_eq!(Kernel::new(&[], text).results(), [[0x3322_1100, 0x4433]]);
    assert_eq!(Kernel::new(&[], text).on(Generation::Gfx7).results(), [[0x4433_2211, 0x4433]]);
}

#[test]
fn the_parts_of_a_scalar_address_lose_their_low_bits_before_they_are_added() {
    let [low, high] = pointer(DATA + 3);
    let text =
        "s_load_dword s12, s[0:1], s2 offset:11\n s_load_dword s13, s[0:1], 7\n v_mov_b32 v1, s12\n v_mov_b32 v2, s13";
    let kernel = Kernel::new(&[low, high, 7], text);
    assert_eq!([kernel.results(), kernel.untraced().results()], [[[3, 1]]; 2]);
}

#[test]
fn a_buffers_memory_types_are_no_part_of_its_address_on_gcn() {
    let mut typed = raw(DATA, 64);
    typed[1] |= 0xf000;
    let text = "s_buffer_load_dword s12, s[0:3], 2\n buffer_load_dword v2, off, s[0:3], 0 offset:12\n v_mov_b32 v1, s12
        v_mov_b32 v4, 16\n v_mov_b32 v5, 0\n buffer_load_dword v3, v[4:5], s[0:3], 0 addr64";
    let kernel = Kernel::new(&typed, text).on(Generation::Gfx7);
    assert_eq!([kernel.results(), kernel.untraced().results()], [[[2, 3, 4]]; 2]);
}

#[test]
fn flat_into_an_aperture_is_a_fault_on_gcn() {
    let kernel = |high| {
        let text = format!(
            "v_mov_b32 v2, s0\n v_mov_b32 v3, {high}\n flat_load_dword v1, v[2:3]\n buffer_store_dword v1, off, s[4:7], 0"
        );
        Kernel::new(&pointer(DATA + 8), text).on(Generation::Gfx7)
    };
    assert_eq!(kernel("s1").results(), [[2]]);
    assert!(kernel("0x20000000").run_on_cpu().err().unwrap().to_string().contains("aperture"));
}

#[test]
fn a_pair_at_one_offset_writes_only_its_first_data() {
    let text = "v_mov_b32 v2, 5\n v_mov_b32 v3, 6\n ds_write2_b32 v0, v2, v3 offset0:2 offset1:2\n ds_read_b32 v1, v0 offset:8";
    assert_eq!(Kernel::new(&[], text).results(), [[5]]);
}

#[test]
fn a_float_atomic_takes_a_number_over_a_quiet_nan_and_a_signalling_nan_over_all() {
    const QUIET: u32 = 0x7fc0_0001;
    const SIGNALLING: u32 = 0x7f80_0002;
    let (one, minus_zero) = (1f32.to_bits(), 1 << 31);
    let old = [QUIET, one, one, SIGNALLING, 0, 1];
    let data = [one, QUIET, SIGNALLING, one, minus_zero, 2];
    let text = "v_lshlrev_b32 v2, 2, v0\n buffer_load_dword v1, v2, s[0:3], 0 offen offset:32
        buffer_atomic_fmin v1, v2, s[0:3], 0 offen";
    let outcome = Kernel::new(&raw(DATA, 64), text).with(0, &old).with(32, &data).threads(6).run();
    assert_eq!(outcome.words(0, 6), [one, one, 0x7fc0_0002, 0x7fc0_0002, minus_zero, 1]);
}

#[test]
fn a_formatted_element_that_ends_past_a_raw_buffer_is_out_of_range_whole() {
    const FOUR_UINTS: u32 = 75;
    let text = "v_lshlrev_b32 v8, 3, v0\n buffer_load_format_xyzw v[1:4], v8, s[0:3], 0 offen";
    let kernel = Kernel::new(&descriptor(DATA + 4, 0, 16, CHECK_BYTES | FOUR_UINTS << 12 | IDENTITY), text).threads(2);
    assert_eq!([kernel.results(), kernel.untraced().results()], [[[1, 2, 3, 4], [0; 4]]; 2]);
}

#[test]
fn each_dword_of_a_wide_access_is_held_against_m0() {
    for (generation, share) in [(Generation::Gfx7, ""), (Generation::Gfx10_3, "gds")] {
        let text = format!(
            "v_mov_b32 v4, 0\n v_mov_b32 v5, 0\n s_mov_b32 m0, 8\n ds_write_b64 v0, v[4:5] {share}\n v_mov_b32 v4, 5\n v_mov_b32 v5, 6
            s_mov_b32 m0, 4\n ds_write_b64 v0, v[4:5] {share}\n s_mov_b32 m0, 8\n ds_read_b64 v[1:2], v0 {share}"
        );
        assert_eq!(Kernel::new(&[], text).on(generation).results(), [[5, 0]]);
    }
}
