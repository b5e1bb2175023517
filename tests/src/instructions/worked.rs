//! Modifiers, modes and addressing, against values worked out from AMD's manuals.

use std::fmt::Write;

use shader_translate::isa::Isa;

use super::kernel::{BACKENDS, Kernel};

/// Instructions, with `;` between them; what v0 to v3 and s16 to s19 hold; and what v4 and on must then hold.
type Case = (&'static str, &'static [u32], &'static [u32]);

/// What v4 to v7 hold beforehand.
const OLD: u32 = 0x5a5a_a5a5;
const NAN: u32 = 0x7fc0_0000;
const SIGNALLING: u32 = 0x7f80_0001;
const ONE: u32 = f(1.0);
const SIGN: u32 = 1 << 31;

const fn f(number: f32) -> u32 {
    number.to_bits()
}

/// Runs each case in the usual MODE, which `mode N` changes.
fn check(isa: Isa, cases: &[Case]) {
    let set_mode = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 10),";
    let mut text = String::new();
    for (n, (code, ..)) in cases.iter().enumerate() {
        writeln!(text, "{set_mode} 0x1c0\ns_mov_b32 s9, {}\ns_buffer_load_dwordx4 s[16:19], s[0:3], s9", n * 16)
            .unwrap();
        text += "buffer_load_dwordx4 v[0:3], off, s[0:3], s9\n";
        (4..8).for_each(|register| writeln!(text, "v_mov_b32 v{register}, {OLD}").unwrap());
        text += &code.replace(';', "\n").replace("mode 0x", &format!("{set_mode} 0x"));
        text += "\nbuffer_store_dwordx4 v[4:7], off, s[4:7], s9\n";
    }
    let input: Vec<u32> = cases.iter().flat_map(|(_, input, _)| (0..4).map(|n| *input.get(n).unwrap_or(&0))).collect();
    let mut failures = String::new();
    for backend in BACKENDS {
        let output = Kernel { threads: 1, ..Kernel::new(isa, &text) }.run(backend, &input, input.len());
        for ((code, input, expected), found) in cases.iter().zip(output.chunks(4)) {
            let right = |(&found, &expected): (&u32, &u32)| {
                found == expected || (expected == NAN && f32::from_bits(found).is_nan())
            };
            if !found.iter().zip(*expected).all(right) {
                writeln!(failures, "{backend:?}: {code} of {input:x?} gives {found:x?}, not {expected:x?}").unwrap();
            }
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[rustfmt::skip]
const FLOAT_MODIFIERS: &[Case] = &[
    ("v_add_f32_e64 v4, -|v0|, |v1|", &[f(-3.0), f(-0.5)], &[f(-2.5)]),
    ("v_subrev_f32_e64 v4, -v0, v1", &[f(3.0), f(0.5)], &[f(3.5)]),
    ("v_mul_f32_e64 v4, v0, v1 mul:4; v_mul_f32_e64 v5, v0, v1 div:2", &[f(3.0), f(0.5)], &[f(6.0), f(0.75)]),
    ("v_mul_f32_e64 v4, v0, v1 clamp mul:2; v_mul_f32_e64 v5, -v0, v1 clamp", &[f(0.75), ONE], &[ONE, 0]),
    // Scaling turns -0 into +0, and is off with denormal results and in IEEE mode.
    ("v_mul_f32_e64 v4, v0, v1 mul:2", &[SIGN, ONE], &[0]),
    ("mode 0x1f0; v_mul_f32_e64 v4, v0, v0 mul:2; mode 0x3c0; v_mul_f32_e64 v5, v0, v0 mul:2", &[ONE], &[ONE, ONE]),
    ("v_add_f32_e64 v4, v0, v0 clamp; mode 0x0c0; v_add_f32_e64 v5, v0, v0 clamp", &[NAN], &[0, NAN]),
    ("v_max_f32 v4, v0, v1; mode 0x3c0; v_max_f32 v5, v0, v1", &[SIGNALLING, ONE], &[ONE, NAN]),
    ("v_cvt_pkrtz_f16_f32_e64 v4, v0, -v0 clamp", &[f(3.0)], &[0x3c00]),
    ("v_med3_f32 v4, v0, 1.0, 0; v_med3_f32 v5, 4.0, v1, -1.0", &[NAN, f(9.0)], &[0, f(4.0)]),
    ("v_cmp_eq_u32 vcc, 0, v0; v_cndmask_b32_e64 v4, -v0, v1, vcc", &[1, 2], &[SIGN | 1]),
    ("v_add_f64 v[4:5], -v[0:1], 0.5", &[0, 0x4000_0000], &[0, 0xbff8_0000]),
    // The product 1 + 2^-11 + 2^-24 loses its last term unless it is fused.
    ("v_mad_f32 v4, v0, v0, v1; v_fma_f32 v5, v0, v0, v1; v_mul_f32 v6, v0, v0; v_add_f32 v6, v6, v1",
        &[0x3f80_0800, 0xbf80_1000], &[0, 0x3380_0000, 0]),
];

#[rustfmt::skip]
const ROUNDING: &[Case] = &[
    // 1 + 2^-30 and its negative: up, down and toward zero.
    ("mode 0x1c1; v_add_f32 v4, v0, v1; v_sub_f32_e64 v5, -v0, v1", &[ONE, 0x3080_0000], &[ONE + 1, SIGN | ONE]),
    ("mode 0x1c2; v_add_f32 v4, v0, v1; v_sub_f32_e64 v5, -v0, v1", &[ONE, 0x3080_0000], &[ONE, SIGN | (ONE + 1)]),
    ("mode 0x1c3; v_add_f32 v4, v0, v1; v_sub_f32 v5, v0, v1", &[ONE, 0x3080_0000], &[ONE, ONE - 1]),
    ("mode 0x1c2; v_sub_f32 v4, v0, v0; v_mul_f32 v5, 0, v0; mode 0x1c1; v_sub_f32 v6, v0, v0", &[ONE], &[SIGN, 0, 0]),
    ("mode 0x1c1; v_mul_f32 v4, v0, v0; v_fma_f32 v5, v0, v0, 1.0", &[ONE + 1], &[ONE + 3, f(2.0) + 2]),
    ("mode 0x1c3; v_mul_f32 v4, v0, v0; v_cvt_f32_u32 v5, v1", &[f(1e30), u32::MAX], &[f(f32::MAX), 0x4f7f_ffff]),
    ("mode 0x1c1; v_cvt_f32_f64 v4, v[0:1]", &[1, 0x3ff0_0000], &[ONE + 1]),
    ("mode 0x1c4; v_mul_f64 v[4:5], v[0:1], v[0:1]", &[1, 0x3ff0_0000], &[3, 0x3ff0_0000]),
    ("mode 0x1cc; v_add_f64 v[4:5], v[0:1], -v[2:3]", &[0, 0x3ff0_0000, 0, 0x3000_0000], &[u32::MAX, 0x3fef_ffff]),
    ("mode 0x1cc; v_cvt_f16_f32 v4, v0; v_and_b32 v4, 0xffff, v4", &[0x3f80_1fff], &[0x3c00]),
    ("mode 0x1c4; v_cvt_f16_f32 v4, v0; v_and_b32 v4, 0xffff, v4", &[ONE + 1], &[0x3c01]),
];

#[rustfmt::skip]
const DENORMALS: &[Case] = &[
    // Twice 2^-127, and half of 2^-126: both flushed, sources kept, results kept, and both kept.
    ("mode 0x1c0; v_mul_f32 v4, 2.0, v0; v_mul_f32 v5, 0.5, v1", &[0x40_0000, 0x80_0000], &[0, 0]),
    ("mode 0x1d0; v_mul_f32 v4, 2.0, v0; v_mul_f32 v5, 0.5, v1", &[0x40_0000, 0x80_0000], &[0x80_0000, 0]),
    ("mode 0x1e0; v_mul_f32 v4, 2.0, v0; v_mul_f32 v5, 0.5, v1", &[0x40_0000, 0x80_0000], &[0, 0x40_0000]),
    ("mode 0x1f0; v_mul_f32 v4, 2.0, v0; v_mul_f32 v5, 0.5, v1", &[0x40_0000, 0x80_0000], &[0x80_0000, 0x40_0000]),
    ("mode 0x1f0; v_mad_f32 v4, 2.0, v0, 0; v_frexp_mant_f32 v5, v0; v_frexp_exp_i32_f32 v6, v0",
        &[0x30_0000], &[0, f(0.75), -127_i32 as u32]),
    ("v_cvt_f32_f16 v4, v0; mode 0x100; v_cvt_f32_f16 v5, v0", &[0x8001], &[0xb380_0000, SIGN]),
    ("mode 0x100; v_add_f64 v[4:5], v[0:1], v[0:1]", &[5, 0], &[0, 0]),
];

#[rustfmt::skip]
const REGISTERS: &[Case] = &[
    ("s_mov_b32 m0, s16; v_movrels_b32 v4, v1; s_mov_b32 m0, 1; v_movrels_b32 v5, v1", &[2, 11, 12, 13], &[13, 12]),
    ("s_mov_b32 m0, s16; v_movreld_b32 v4, v1", &[2, 11], &[OLD, OLD, 11, OLD]),
    ("s_and_b32 m0, s16, 3; v_movrelsd_b32 v4, v2", &[1, 11, 12, 13], &[OLD, 13, OLD]),
    ("v_min_u32 v8, 2, v0; v_readfirstlane_b32 s20, v8; s_mov_b32 m0, s20; v_movrels_b32 v4, v1", &[9, 11, 12, 13], &[13]),
    // Out of range, a source is the first register and a result is dropped.
    ("s_mov_b32 m0, s16; v_movrels_b32 v4, v1; v_movreld_b32 v5, v1", &[999, 11], &[999, OLD]),
    ("s_mov_b32 m0, s16; s_movrels_b32 s20, s17; v_mov_b32 v4, s20", &[2, 11, 12, 13], &[13]),
    ("s_mov_b32 m0, s16; s_movreld_b64 s[20:21], s[18:19]; v_mov_b32 v4, s22; v_mov_b32 v5, s23", &[2, 0, 12, 13], &[12, 13]),
    ("s_getpc_b64 s[20:21]; s_nop 0; s_getpc_b64 s[22:23]; s_sub_u32 s20, s22, s20; v_mov_b32 v4, s20", &[], &[8]),
    ("mode 0x2f3; s_getreg_b32 s20, hwreg(HW_REG_MODE, 4, 6); v_mov_b32 v4, s20", &[], &[0x2f]),
    ("s_cmp_eq_u32 s16, 1; v_mov_b32 v4, src_scc; s_getreg_b32 s20, hwreg(HW_REG_STATUS, 0, 1); v_mov_b32 v5, s20", &[1], &[1, 1]),
    ("s_mov_b64 s[20:21], -16; v_mov_b32 v4, s21; s_mov_b64 s[20:21], 1.0; v_mov_b32 v5, s21", &[], &[u32::MAX, 0x3ff0_0000]),
    ("v_cvt_f32_f64 v4, 0x40080000", &[], &[f(3.0)]),
    ("s_mov_b32 m0, -1; ds_write_b32 v0, v1; s_mov_b32 m0, 0x40009; v_mov_b32 v4, src_lds_direct", &[8, 0x8000], &[0xffff_ff80]),
];

#[rustfmt::skip]
const WIDE: &[Case] = &[
    // The windows 04030201 to 07060504 against 00010203, whose zero byte is masked.
    ("v_mov_b32 v8, 0; v_mov_b32 v9, 10; v_mov_b32 v10, 20; v_mov_b32 v11, 30; v_mqsad_u32_u8 v[4:7], v[0:1], v2, v[8:11]",
        &[0x0403_0201, 0x0807_0605, 0x0001_0203], &[4, 15, 26, 39]),
    // The first two 53 bits of 2/π.
    ("v_trig_preop_f64 v[4:5], v[0:1], 0; v_trig_preop_f64 v[6:7], v[0:1], 1",
        &[0, 0x3ff0_0000], &[0x6dc9_c882, 0x3fe4_5f30, 0x9d5f_47d4, 0x3c94_a7f0]),
    // An angle of 2^107 skips the first 53.
    ("v_trig_preop_f64 v[4:5], v[0:1], 0", &[0, 0x46a0_0000], &[0x9d5f_47d4, 0x3c94_a7f0]),
];

#[rustfmt::skip]
const GCN: &[Case] = &[
    ("v_sin_f32 v4, v0; v_cos_f32 v5, v0", &[f(256.25)], &[0, ONE]),
];

#[rustfmt::skip]
const RDNA: &[Case] = &[
    ("v_add_nc_u32_e64 v4, v0, v1 clamp; v_sub_nc_u32_e64 v5, v1, v0 clamp", &[u32::MAX - 1, 5], &[u32::MAX, 0]),
    ("v_add_nc_i32 v4, v0, v1 clamp; v_sub_nc_i32 v5, -9, v0 clamp", &[SIGN - 2, 5], &[SIGN - 1, SIGN]),
    ("v_add_co_u32 v4, vcc, v0, v0 clamp; v_mad_u32_u24 v5, v1, v1, 0 clamp", &[SIGN, 0x1_0000], &[u32::MAX; 2]),
    ("v_mad_i64_i32 v[4:5], vcc, v0, v0, v[2:3] clamp", &[4, 0, u32::MAX - 3, SIGN - 1], &[u32::MAX, SIGN - 1]),
    ("v_mad_u16 v4, v0, v0, v1 op_sel:[1,0,1,1]", &[0x0003_0005, 0x0100_0200], &[0x010f_a5a5]),
    ("v_pk_sub_i16 v4, v0, v1 clamp; v_pk_add_u16 v5, v0, v1 clamp", &[0x8001_7000, 0x0005_e000], &[0x8000_7fff, 0x8006_ffff]),
    ("v_pk_add_f16 v4, v0, v1 op_sel:[1,0] op_sel_hi:[0,0] neg_lo:[0,1] neg_hi:[1,0]", &[0x4400_3c00, 0x3800], &[0xb800_4300]),
    ("v_pk_mul_f16 v4, v0, 2.0 op_sel_hi:[1,0]; v_pk_add_f16 v5, v0, 2.0", &[0x4400_3c00], &[0x4800_4000, 0x4400_4200]),
    ("v_fma_mix_f32 v4, -v0, v1, |v0| op_sel:[1,0,0] op_sel_hi:[1,0,1]", &[0x4400_bc00, f(0.5)], &[f(-1.0)]),
    ("v_fma_mixhi_f16 v4, v0, 1.0, v0 op_sel_hi:[0,1,0] clamp", &[f(0.75)], &[0x3c00_a5a5]),
    ("v_dot4_i32_i8 v4, v0, v0, v1 clamp; v_dot2_u32_u16 v5, v0, v0, v1 clamp", &[0x8080_ff80, SIGN - 9], &[SIGN - 1, u32::MAX]),
    ("v_add_nc_u32_sdwa v4, sext(v0), v0 dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:BYTE_1 src1_sel:WORD_1", &[0x0100_fe00], &[254]),
    ("v_mov_b32_sdwa v4, v0 dst_sel:BYTE_1 dst_unused:UNUSED_PAD; v_mov_b32_sdwa v5, v0 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT; \
      v_mov_b32_sdwa v6, v0 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE", &[0x1281], &[0x8100, 0xffff_8100, 0x5a5a_81a5]),
    ("v_mul_f16_sdwa v4, -v0, s16 dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:WORD_1 src1_sel:WORD_0", &[0x4400_3800], &[0xc000_0000]),
    ("v_cmp_lt_u32_sdwa s[20:21], v0, v0 src0_sel:BYTE_3 src1_sel:BYTE_0; v_mov_b32 v4, s20", &[0x0100_0002], &[1]),
    ("v_ashrrev_i64 v[4:5], v0, 0x80000001; v_lshrrev_b64 v[6:7], v0, 0x80000001", &[0], &[SIGN | 1, u32::MAX, SIGN | 1, 0]),
    ("v_swap_b32 v4, v0; v_mov_b32 v5, v0", &[3], &[3, OLD]),
    ("s_mov_b32 m0, s16; v_movrelsd_2_b32 v4, v0; s_movrelsd_2_b32 s20, s16; v_mov_b32 v7, s21", &[0x1_0002, 0, 12], &[OLD, 12, OLD, 12]),
    ("s_mov_b32 m0, s16; v_swaprel_b32 v4, v0; v_mov_b32 v4, v1", &[0x2_0001, 11], &[OLD, OLD, 11]),
    ("s_round_mode 1; s_denorm_mode 3; s_getreg_b32 s20, hwreg(HW_REG_MODE, 0, 8); v_mov_b32 v4, s20", &[], &[0x31]),
    ("s_mov_b32 null, s16; s_mov_b64 s[20:21], null; v_mov_b32 v4, s21; v_mov_b32 v5, null", &[1], &[0, 0]),
    ("s_mov_b64 s[20:21], src_shared_base; s_getreg_b32 s22, hwreg(HW_REG_SH_MEM_BASES, 16, 16); v_mov_b32 v4, s21; \
      v_lshlrev_b32_e64 v5, 16, s22", &[], &[0x2000_0000; 2]),
];

#[test]
fn float_modifiers_apply_in_order_and_nothing_is_fused_unasked() {
    check(Isa::Gfx7, FLOAT_MODIFIERS);
    check(Isa::Gfx10_1, FLOAT_MODIFIERS);
}

#[test]
fn results_round_in_the_direction_that_mode_gives() {
    check(Isa::Gfx10_1, ROUNDING);
}

#[test]
fn denormals_are_flushed_where_mode_says() {
    check(Isa::Gfx10_1, DENORMALS);
}

#[test]
fn m0_picks_registers_and_special_sources_read_the_waves_state() {
    check(Isa::Gfx7, REGISTERS);
    check(Isa::Gfx10_3, REGISTERS);
}

#[test]
fn the_widest_operands_and_the_bits_of_two_over_pi_are_right() {
    check(Isa::Gfx10_3, WIDE);
}

#[test]
fn gfx7_takes_a_large_angle_for_none() {
    check(Isa::Gfx7, GCN);
}

#[test]
fn rdna_saturates_integers_and_selects_parts_of_registers() {
    check(Isa::Gfx10_3, RDNA);
}

/// LLVM has no such processor, so these are words.
#[test]
#[rustfmt::skip]
fn the_ps4_pros_own_opcodes_do_not_fuse() {
    check(Isa::Neo, &[
        // v_mad_f16 v4, v0, v0, v1: (1 + 2^-6)^2 loses its last term, 2^-12.
        (".long 0xd2830004, 0x04060100", &[0x3c10, 0xbc20], &[0x5a5a_0000]),
        // v_mad_mix_f32 v4, v0, v0, v1
        (".long 0xcc200004, 0x04060100", &[0x3f80_0800, 0xbf80_1000], &[0]),
        // v_mad_mixlo_f16 v4, v0, v0, v1; v_mad_mixhi_f16 v5, v0, v0, v1
        (".long 0xcc210004, 0x04060100, 0xcc220005, 0x04060100", &[ONE, ONE], &[0x5a5a_4000, 0x4000_a5a5]),
    ]);
}

#[test]
fn a_doubles_ties_round_to_even_and_its_zeros_keep_their_sign() {
    const ROUND: &str = "v_rndne_f64 v[4:5], v[0:1]; v_trunc_f64 v[6:7], v[0:1]";
    // The high halves of 1.5, 2.5 and -0.25.
    let cases: &[Case] = &[
        (ROUND, &[0, 0x3ff8_0000], &[0, 0x4000_0000, 0, 0x3ff0_0000]),
        (ROUND, &[0, 0x4004_0000], &[0, 0x4000_0000, 0, 0x4000_0000]),
        (ROUND, &[0, 0xbfd0_0000], &[0, SIGN, 0, SIGN]),
    ];
    check(Isa::Gfx10_3, cases);
}
