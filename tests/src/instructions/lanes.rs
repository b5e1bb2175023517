//! Instructions that move data between lanes, on both backends.

use std::fmt::Write;

use shader_translate::isa::Isa;

use super::kernel::{BACKENDS, Kernel};

/// Lanes 0, 5, 16 to 19, 38 and 63 are off.
const EXEC: u64 = 0x7fff_ffbf_fff0_ffde;
/// What the result holds beforehand.
const OLD: u32 = 7;

/// What v1 holds.
fn value(lane: u32) -> u32 {
    100 + lane * lane
}

fn is_active(lane: u32) -> bool {
    EXEC >> lane & 1 == 1
}

/// A lane's value, or if it is inactive, `otherwise`.
fn active_or(lane: u32, otherwise: u32) -> u32 {
    if is_active(lane) { value(lane) } else { otherwise }
}

/// Instructions that leave a result in v2, given the lane's number in v0; and that result in an active lane.
type Case = (&'static str, fn(u32) -> u32);

const ALL: &[Case] = &[
    ("v_readfirstlane_b32 s10, v1\nv_mov_b32 v2, s10", |_| value(1)),
    ("v_readlane_b32 s10, v1, 5\nv_mov_b32 v2, s10", |_| value(5)),
    ("v_readfirstlane_b32 s11, v0\ns_add_u32 s11, s11, 80\nv_readlane_b32 s10, v1, s11\nv_mov_b32 v2, s10", |_| {
        value(17)
    }),
    ("v_mov_b32 v3, v1\nv_writelane_b32 v3, 9, 5\nv_readlane_b32 s10, v3, 5\nv_mov_b32 v2, s10", |_| 9),
    ("v_writelane_b32 v2, 9, 6", |lane| if lane == 6 { 9 } else { OLD }),
    ("v_mbcnt_lo_u32_b32_e64 v2, exec_lo, 3", |lane| 3 + (EXEC as u32 as u64 & ((1 << lane) - 1)).count_ones()),
    ("v_mbcnt_hi_u32_b32_e64 v2, 21, 3", |lane| 3 + (21_u64 << 32 & ((1 << lane) - 1)).count_ones()),
    ("ds_swizzle_b32 v2, v1 offset:swizzle(QUAD_PERM,1,1,3,0)", |lane| {
        active_or(lane & !3 | [1, 1, 3, 0][lane as usize & 3], 0)
    }),
    ("ds_swizzle_b32 v2, v1 offset:swizzle(SWAP,2)", |lane| active_or(lane ^ 2, 0)),
    ("ds_swizzle_b32 v2, v1 offset:swizzle(BITMASK_PERM,\"i1p0p\")", |lane| active_or((lane & 0x35 | 8) ^ 16, 0)),
];

const RDNA: &[Case] = &[
    ("v_mov_b32_dpp v2, v1 quad_perm:[1,0,0,2]", |lane| active_or(lane & !3 | [1, 0, 0, 2][lane as usize & 3], OLD)),
    ("v_mov_b32_dpp v2, v1 quad_perm:[0,0,0,0] bound_ctrl:1", |lane| active_or(lane & !3, 0)),
    ("v_mov_b32_dpp v2, v1 quad_perm:[0,0,0,0] fi:1", |lane| value(lane & !3)),
    ("v_mov_b32_dpp v2, v1 row_shl:3", |lane| if lane & 15 < 13 { active_or(lane + 3, OLD) } else { OLD }),
    ("v_add_nc_u32_dpp v2, v1, v0 row_shr:2 bound_ctrl:1 fi:1", |lane| {
        lane + if lane & 15 >= 2 { value(lane - 2) } else { 0 }
    }),
    ("v_mov_b32_dpp v2, v1 row_ror:5 fi:1", |lane| value(lane & 48 | (lane + 11) & 15)),
    ("v_mov_b32_dpp v2, v1 row_mirror fi:1", |lane| value(lane & 48 | (15 - lane % 16))),
    ("v_mov_b32_dpp v2, v1 row_half_mirror fi:1", |lane| value(lane & 56 | (7 - lane % 8))),
    ("v_mov_b32_dpp v2, v1 row_share:6 bound_ctrl:1", |lane| active_or(lane & 48 | 6, 0)),
    ("v_mov_b32_dpp v2, v1 row_xmask:9 row_mask:0x6 bank_mask:0xd fi:1", |lane| {
        if (16..48).contains(&lane) && lane / 4 % 4 != 1 { value(lane ^ 9) } else { OLD }
    }),
    ("v_mov_b32_dpp v2, v1 dpp8:[7,5,5,0,1,2,3,6]", |lane| {
        active_or(lane & 56 | [7, 5, 5, 0, 1, 2, 3, 6][lane as usize & 7], 0)
    }),
    ("v_mov_b32_dpp v2, v1 dpp8:[5,5,5,5,0,0,0,0] fi:1", |lane| value(lane & 56 | if lane & 4 == 0 { 5 } else { 0 })),
    ("s_mov_b32 s10, 0x89abcdef\nv_permlane16_b32 v2, v1, s10, 0x01234567", |lane| active_or(lane ^ 15, OLD)),
    ("v_permlanex16_b32 v2, v1, 0x11111111, 0 op_sel:[0,1]", |lane| {
        active_or((lane & 48 ^ 16) | u32::from(lane & 8 == 0), 0)
    }),
    ("v_permlanex16_b32 v2, v1, -1, -1 op_sel:[1,0]", |lane| value(lane ^ 16 | 15)),
    ("v_mul_u32_u24 v3, 12, v0\nds_bpermute_b32 v2, v3, v1 offset:8", |lane| {
        active_or(lane & 32 | (lane * 3 + 2) & 31, 0)
    }),
    ("v_lshlrev_b32 v3, 1, v0\nds_permute_b32 v2, v3, v1", |lane| {
        (0..32)
            .map(|low| lane & 32 | low)
            .rfind(|&sender| is_active(sender) && sender / 2 == lane & 31)
            .map_or(0, value)
    }),
    ("ds_swizzle_b32 v2, v1 offset:0xe000", |lane| active_or(lane & 32 | lane.reverse_bits() >> 27, 0)),
    ("ds_swizzle_b32 v2, v1 offset:0xc020", |lane| active_or(lane & 32 | (lane + 1) & 31, 0)),
    ("ds_swizzle_b32 v2, v1 offset:0xc458", |lane| active_or(lane & 56 | (lane + 6) & 7, 0)),
];

const WAVE64: &[Case] = &[
    ("v_cmp_gt_u32 vcc, 40, v0\ns_bcnt1_i32_b64 s10, vcc\nv_mov_b32 v2, s10", |_| 33),
    ("s_wqm_b64 s[10:11], exec\nv_mov_b32 v2, s10", |_| 0xfff0_ffff),
    ("v_cmp_gt_u32 vcc, 0, v0\nv_mov_b32 v2, src_vccz\nv_or_b32 v2, src_execz, v2", |_| 1),
];

/// Each half of the wave runs the body by itself, the low one first.
const SUBVECTOR: &[Case] = &[(
    "s_mov_b32 s11, 0\ns_subvector_loop_begin s10, 2f\n1: s_add_u32 s11, s11, 1\nv_mad_u32_u24 v2, v2, 10, s11\n\
     s_subvector_loop_end s10, 1b\n2: v_add_nc_u32 v2, 100, v2",
    |lane| 171 + lane / 32,
)];

fn check(isa: Isa, lanes: u32, cases: &[&[Case]]) {
    let cases = cases.concat();
    let mut text = String::from("v_lshlrev_b32 v4, 2, v0\nbuffer_load_dword v1, v4, s[0:3], 0 offen\n");
    for (n, (code, _)) in cases.iter().enumerate() {
        writeln!(
            text,
            "v_mov_b32 v2, {OLD}\ns_mov_b32 exec_lo, {}\ns_mov_b32 exec_hi, {}\n{code}",
            EXEC as u32,
            EXEC >> 32
        )
        .unwrap();
        writeln!(
            text,
            "s_mov_b64 exec, -1\ns_mov_b32 s9, {}\nbuffer_store_dword v2, v4, s[4:7], s9 offen",
            n as u32 * lanes * 4
        )
        .unwrap();
    }
    let kernel = Kernel { threads: lanes, ..Kernel::with_lanes(isa, lanes, &text) };
    for backend in BACKENDS {
        let output = kernel.run(backend, &(0..lanes).map(value).collect::<Vec<_>>(), cases.len() * lanes as usize);
        for ((code, result), found) in cases.iter().zip(output.chunks(lanes as usize)) {
            let expected: Vec<_> = (0..lanes).map(|lane| if is_active(lane) { result(lane) } else { OLD }).collect();
            assert_eq!(found, expected, "{backend:?}: {code}");
        }
    }
}

#[test]
fn lanes_exchange_data_on_gfx7() {
    check(Isa::Gfx7, 64, &[ALL, WAVE64]);
}

#[test]
fn lanes_exchange_data_in_wave64() {
    check(Isa::Gfx10_3, 64, &[ALL, RDNA, WAVE64, SUBVECTOR]);
}

#[test]
fn lanes_exchange_data_in_wave32() {
    check(Isa::Gfx10_1, 32, &[ALL, RDNA]);
}
