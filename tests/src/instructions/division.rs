//! The division helpers, in the sequence that compilers build from them.

use shader_translate::isa::{Isa, Type};

use super::kernel::{Backend, Kernel};
use super::operands::{ROWS, float_value, rows};

/// Divides `{n}` by `{d}` into `{q}`, by Newton's method on scaled operands.
const SEQUENCE: &str = "
    s_denorm_mode 15
    v_mad_u32_u24 v0, s8, 64, v0
    v_mul_u32_u24 v1, 24, v0
    v_lshlrev_b32 v0, 3, v0
    buffer_load_dwordx4 v[2:5], v1, s[0:3], 0 offen
    v_div_scale_{f} {sd}, s[10:11], {d}, {d}, {n}
    v_div_scale_{f} {sn}, vcc, {n}, {d}, {n}
    v_rcp_{f} {r}, {sd}
    .rept 2
    v_fma_{f} {e}, -{sd}, {r}, 1.0
    v_fma_{f} {r}, {e}, {r}, {r}
    .endr
    v_mul_{f} {q}, {sn}, {r}
    v_fma_{f} {e}, -{sd}, {q}, {sn}
    v_fma_{f} {q}, {e}, {r}, {q}
    v_fma_{f} {e}, -{sd}, {q}, {sn}
    v_div_fmas_{f} {q}, {e}, {r}, {q}
    v_div_fixup_{f} {q}, {q}, {d}, {n}
    buffer_store_dwordx2 v[6:7], v0, s[4:7], 0 offen";

fn check(ty: Type, divide: fn(f64, f64) -> f64) {
    let mut text = SEQUENCE.replace("{f}", &format!("f{}", ty.bits()));
    for (name, n) in ["{n}", "{d}", "{q}", "{sn}", "{sd}", "{r}", "{e}"].into_iter().zip((2..).step_by(2)) {
        text = text.replace(name, &format!("v[{n}:{}]", n + ty.bits() / 32 - 1));
    }
    let rows = rows(ty);
    let kernel = Kernel { groups: ROWS as u32 / 64, ..Kernel::new(Isa::Gfx10_3, &text) };
    let assisted = Kernel { is_assisted: true, code: kernel.code.clone(), ..kernel };
    for (backend, kernel) in [(Backend::Cpu, &kernel), (Backend::Gpu, &kernel), (Backend::Gpu, &assisted)] {
        let output = kernel.run(backend, bytemuck::cast_slice(&rows), ROWS * 2);
        let flushes = ty == Type::F64 && !kernel.is_assisted && !backend.keeps_denormal_doubles();
        for (row, found) in rows.iter().zip(output.chunks(2)) {
            let [numerator, denominator, _] = row.map(|bits| float_value(ty, bits));
            let found = float_value(ty, u64::from(found[0]) | u64::from(found[1]) << 32);
            let expected = divide(numerator, denominator);
            // The sequence's residuals are 53 bits finer than its values.
            let is_tiny = |value: &f64| *value != 0.0 && value.abs() < f64::MIN_POSITIVE / f64::EPSILON * 2.0;
            if flushes && [numerator, denominator, expected].iter().any(is_tiny) {
                continue;
            }
            let right = found.to_bits() == expected.to_bits() || (found.is_nan() && expected.is_nan());
            assert!(right, "{backend:?}: {numerator:e} / {denominator:e} gives {found:e}, not {expected:e}");
        }
    }
}

#[test]
fn the_division_sequence_gives_the_rounded_quotient_in_single_precision() {
    check(Type::F32, |a, b| (a as f32 / b as f32).into());
}

#[test]
fn the_division_sequence_gives_the_rounded_quotient_in_double_precision() {
    check(Type::F64, |a, b| a / b);
}
