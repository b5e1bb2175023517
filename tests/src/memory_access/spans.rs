//! What tracing says that a dispatch writes.

use cp::Generation;
use cp::memory::Span;
use fastrand::Rng;

use super::kernel::*;

#[test]
fn a_store_that_is_affine_in_the_ids_is_bounded_to_the_byte() {
    let text =
        "v_lshl_add_u32 v1, s8, 3, v0\n v_mad_u32_u24 v1, v1, 2, 100\n buffer_store_short v0, v1, s[0:3], 0 offen";
    assert_eq!(Kernel::new(&raw(DATA, 0x1000), text).threads(8).groups(3).run().written(), [(100, 48)]);
}

#[test]
fn a_store_at_a_loaded_offset_is_bounded_by_its_descriptor() {
    let text = "buffer_load_dword v1, off, s[0:3], 0\n buffer_store_dword v0, v1, s[0:3], 0 offen";
    assert_eq!(Kernel::new(&raw(DATA + 64, 200), text).run().written(), [(64, 200)]);
}

#[test]
fn a_store_through_a_followed_pointer_is_bounded_across_a_carry() {
    let text = "s_load_dwordx2 s[12:13], s[0:1], 8
                v_add_nc_u32 v2, -2, v0\n v_ashrrev_i32 v3, 31, v2\n v_lshlrev_b64 v[2:3], 2, v[2:3]
                v_add_co_u32 v2, vcc, s12, v2\n v_add_co_ci_u32 v3, vcc, s13, v3, vcc
                global_store_dword v[2:3], v0, off offset:-4";
    let outcome = Kernel::new(&pointer(DATA), text).with(8, &pointer(DATA + 0x2000)).threads(8).run();
    assert_eq!(outcome.written(), [(0x2000 - 12, 32)]);
    assert!(outcome.words(0x2000 - 12, 8).into_iter().eq(0..8));
}

#[test]
fn a_descriptor_that_a_branch_chooses_is_followed() {
    let text = "s_load_dwordx4 s[12:15], s[0:1], 0\n s_cmp_eq_u32 s2, 0\n s_cbranch_scc1 chosen
                s_load_dwordx4 s[12:15], s[0:1], 16
                chosen: buffer_store_dword v0, off, s[12:15], 0";
    for (choice, offset) in [(0, 64), (1, 128)] {
        let [low, high] = pointer(DATA);
        let kernel = Kernel::new(&[low, high, choice], text).with(0, &raw(DATA + 64, 4)).with(16, &raw(DATA + 128, 4));
        assert_eq!(kernel.run().written(), [(offset, 4)]);
    }
}

#[test]
fn a_pointer_that_a_lane_loads_makes_the_writes_unbounded() {
    let text = "global_load_dwordx2 v[2:3], v0, s[0:1]\n global_store_dword v[2:3], v0, off";
    let outcome = Kernel::new(&pointer(DATA), text).with(0, &pointer(DATA + 64)).run();
    assert!(outcome.spans.unbounded.is_some());
    assert_eq!(outcome.words(64, 1), [0]);
}

/// Arithmetic on the ids that leaves v1 to v3 with values near the data's size, or far from it.
fn arithmetic(rng: &mut Rng, gcn: bool) -> String {
    const OPS: [&str; 12] = [
        "and_b32",
        "or_b32",
        "xor_b32",
        "lshlrev_b32",
        "lshrrev_b32",
        "ashrrev_i32",
        "min_u32",
        "max_i32",
        "min_i32",
        "mul_u32_u24",
        "add_nc_u32",
        "subrev_nc_u32",
    ];
    let mut text = String::from("v_mov_b32 v1, v0\n v_mov_b32 v2, s8\n v_mov_b32 v3, 3\n");
    for _ in 0..6 {
        let (op, to, from) = (OPS[rng.usize(..if gcn { 10 } else { 12 })], rng.u8(1..4), rng.u8(..4));
        let other = if rng.bool() { format!("v{}", rng.u8(..4)) } else { rng.i8(-4..12).to_string() };
        text += &format!("v_{op} v{to}, {other}, v{from}\n");
    }
    text
}

#[test]
fn every_byte_that_a_random_store_writes_lies_in_a_span() {
    let rng = &mut Rng::with_seed(3);
    let mut wrote = 0;
    for _ in 0..150 {
        let gcn = rng.u8(..4) == 0;
        let op = ["store_byte v4", "store_short v4", "store_dwordx3 v[4:6]", "store_format_xy v[4:5]", "atomic_xor v4"];
        let mode = [("v1", "offen"), ("v1", "idxen"), ("v[1:2]", "idxen offen"), ("off", "")];
        let ((address, flags), op) = (mode[rng.usize(..4)], op[rng.usize(..5)]);
        let (soffset, offset) = (["0", "s8", "20"][rng.usize(..3)], 4 * rng.u8(..5));
        let text = arithmetic(rng, gcn)
            + "v_not_b32 v4, v0\n v_mov_b32 v5, -1\n v_mov_b32 v6, -1\n"
            + &format!("buffer_{op}, {address}, s[0:3], {soffset} {flags} offset:{offset}");
        let stride = [0, 4, 12, 24][rng.usize(..4)] | u32::from(rng.u8(..4) == 0) << 15;
        let buffer =
            descriptor(DATA + 4 * rng.u64(..0x800), stride, rng.u32(..400), rng.u32(..) & 0x30ff_f000 | IDENTITY);
        let generation = if gcn { Generation::Gfx7 } else { Generation::Gfx10_3 };
        let kernel = Kernel::new(&buffer, text).on(generation).threads(rng.u32(1..70)).groups(rng.u32(1..4));
        let outcome = kernel.run_on_cpu().unwrap();
        assert_eq!(outcome.spans.unbounded, None);
        wrote += u32::from(outcome.data != kernel.data);

        // A binding drops what lies past its spans, so only the page table shows that they are wide enough.
        let paged = kernel.untraced().run_on_cpu().unwrap();
        let missed = (DATA..)
            .zip(paged.data.iter().zip(&kernel.data))
            .find(|&(address, (new, old))| new != old && outcome.spans.disjoint_from(Span::new(address, 1)));
        assert!(missed.is_none(), "{missed:x?} through {buffer:x?}:\n{}", kernel.text);
    }
    assert!(wrote > 75, "only {wrote} kernels wrote");
}
