//! Directed rounding, saturating halves, and what a wave with no lane reads.

use shader_translate::isa::Isa;

use super::kernel::{BACKENDS, Kernel};

/// Runs `text` on an input in v1, v2 and v3 for each lane, and holds v4 to what each must give.
fn expect(text: &str, cases: &[([u32; 3], u32)]) {
    let text = format!(
        "v_mul_u32_u24 v8, 12, v0\n buffer_load_dwordx3 v[1:3], v8, s[0:3], 0 offen\n {text}
        v_lshlrev_b32 v8, 2, v0\n buffer_store_dword v4, v8, s[4:7], 0 offen"
    );
    let kernel = Kernel { threads: cases.len() as u32, ..Kernel::new(Isa::Gfx10_3, &text) };
    let (input, expected): (Vec<_>, Vec<_>) = cases.iter().copied().unzip();
    for backend in BACKENDS {
        assert_eq!(kernel.run(backend, input.as_flattened(), cases.len()), expected, "{backend:?}: {text}");
    }
}

const MOST: u32 = f32::MAX.to_bits();
const INFINITY: u32 = f32::INFINITY.to_bits();
const SIGN: u32 = 1 << 31;

#[test]
fn ldexp_overflows_and_underflows_in_the_direction_of_rounding() {
    let inputs = [(1.0f32, 200), (-1.0, 200), (1.25, -149), (-1.25, -149), (1.0, -999), (3.0, 2)];
    let twelve = 12f32.to_bits();
    let up = [INFINITY, SIGN | MOST, 2, SIGN | 1, 1, twelve];
    let toward_zero = [MOST, SIGN | MOST, 1, SIGN | 1, 0, twelve];
    for (mode, results) in [(1, up), (3, toward_zero)] {
        let cases = inputs.map(|(number, power)| [number.to_bits(), power as u32, 0]).into_iter().zip(results);
        expect(&format!("s_denorm_mode 15\n s_round_mode {mode}\n v_ldexp_f32 v4, v1, v2"), &Vec::from_iter(cases));
    }
}

#[test]
fn the_last_step_of_a_division_overflows_in_the_direction_of_rounding() {
    let text = "s_round_mode 3\n s_mov_b64 vcc, -1\n v_div_fmas_f32 v4, v1, v2, v3";
    expect(text, &[([0, 0, 1e30f32.to_bits()], MOST), ([0, 0, 2f32.to_bits()], 2f32.powi(65).to_bits())]);
}

#[test]
fn under_fp16_ovfl_a_half_that_overflows_is_the_largest_and_a_true_infinity_stays() {
    let saturating = |text| format!("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1\n v_mov_b32 v4, 0\n {text}");
    let singles = [(1e9f32, 0x7bff), (-1e9, 0xfbff), (f32::INFINITY, 0x7c00), (2.0, 0x4000)];
    expect(&saturating("v_cvt_f16_f32 v4, v1"), &singles.map(|(single, half)| ([single.to_bits(), 0, 0], half)));
    expect(&saturating("v_pk_mul_f16 v4, v1, v2"), &[([0x7c00_7800, 0x4400_4400, 0], 0x7c00_7bff)]);
    expect(&saturating("v_rcp_f16 v4, v1"), &[([0, 0, 0], 0x7c00), ([1, 0, 0], 0x7bff)]);
}

#[test]
fn a_fused_multiply_add_of_halves_rounds_once() {
    // 1.5 × (1 + 3 ÷ 1024) is a tie between two halves, which only the tiny addend breaks.
    let (a, b) = (0x5a00, 0x3c03);
    expect("v_mov_b32 v4, 0\n v_fma_f16 v4, v1, v2, v3", &[([a, b, 0x0001], 0x5a05), ([a, b, 0x8001], 0x5a04)]);
}

#[test]
fn with_no_active_lane_the_first_lane_is_lane_zero_as_it_was() {
    let text = "s_mov_b64 s[12:13], exec\n v_cmpx_eq_u32 1, v2\n v_mov_b32 v1, 7\n v_readfirstlane_b32 s10, v1
        s_mov_b64 exec, s[12:13]\n v_mov_b32 v4, s10";
    expect(text, &[([40, 0, 0], 40), ([41, 0, 0], 40)]);
    expect(text, &[([40, 0, 0], 7), ([41, 1, 0], 7)]);
}

#[test]
fn a_trap_with_no_handler_does_nothing() {
    expect("s_trap 1\n v_mov_b32 v4, v1", &[([3, 0, 0], 3)]);
}
