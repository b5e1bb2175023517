//! What AMD's manuals say each vector opcode computes, in Rust's own arithmetic and by mnemonic.
//!
//! It shares nothing with the lowering. MODE is the usual one: only single precision flushes denormals.

use std::f64::consts::TAU;

use half::f16;
use shader_translate::isa::Type::{self, *};

use super::operands::{float_bits, float_value};

/// What one lane must give.
#[derive(Clone, Copy, Debug)]
pub enum Expected {
    Bits(u64),
    /// A float result. Any NaN stands for any other.
    Exact(f64),
    /// A float result that may be this far out.
    Near(f64, f64),
    /// Two half-precision results.
    Halves([f64; 2]),
    /// A mask bit.
    Flag(bool),
    Both(u64, bool),
    /// A step of a division or reduction, which `division` and `worked` test. The backends must still agree.
    Unspecified,
}
use Expected::*;

/// One lane's sources.
pub struct Sources {
    pub types: [Type; 3],
    pub bits: [u64; 3],
    pub vcc: bool,
    pub gcn: bool,
}

impl Sources {
    fn floats(&self) -> [f64; 3] {
        [0, 1, 2].map(|n| flush(self.types[n], float_value(self.types[n], self.bits[n])))
    }

    /// Each as the number that its type makes of it.
    fn integers(&self) -> [i128; 3] {
        [0, 1, 2].map(|n| extend(self.bits[n].into(), self.types[n].bits().max(1), self.types[n].is_signed()))
    }
}

pub fn flush(ty: Type, x: f64) -> f64 {
    if ty == F32 && (x as f32).is_subnormal() { 0_f64.copysign(x) } else { x }
}

pub fn extend(x: i128, bits: u32, signed: bool) -> i128 {
    let low = x & ((1 << bits) - 1);
    if signed && low >> (bits - 1) == 1 { low - (1 << bits) } else { low }
}

/// The result of `name`, whose result has type `dst`. A packed opcode is asked once for each half.
pub fn expected(name: &str, dst: Type, sources: &Sources) -> Expected {
    let name = name.trim_start_matches("v_").trim_start_matches("pk_");
    let (stem, last) = name.rsplit_once('_').expect("a mnemonic ends in a type");
    if let Some((_, condition)) = stem.split_once('_').filter(|_| stem.starts_with("cmp")) {
        return Flag(compare(condition, sources));
    }
    conversion(name, dst, sources).unwrap_or_else(|| {
        if dst.is_float() {
            float(stem, dst, sources)
        } else {
            integer(stem, last[1..].parse().expect("a width"), dst, sources)
        }
    })
}

fn compare(condition: &str, sources: &Sources) -> bool {
    let ([a, b, _], [x, y, _], ty) = (sources.floats(), sources.integers(), sources.types[0]);
    let order = if ty.is_float() { a.partial_cmp(&b) } else { Some(x.cmp(&y)) };
    let ordered = |condition| {
        order.is_some_and(|order| match condition {
            "lt" => order.is_lt(),
            "eq" => order.is_eq(),
            "le" => order.is_le(),
            "gt" => order.is_gt(),
            "lg" | "ne" => order.is_ne(),
            "ge" => order.is_ge(),
            _ => condition == "o",
        })
    };
    match condition {
        "t" | "tru" => true,
        "u" => order.is_none(),
        "class" => sources.bits[1] >> class(ty, sources.bits[0]) & 1 == 1,
        "nge" | "nlg" | "ngt" | "nle" | "neq" | "nlt" => !ordered(&condition[1..]),
        _ => ordered(condition),
    }
}

fn class(ty: Type, bits: u64) -> u32 {
    use std::num::FpCategory::*;
    let (category, quiet_bit) = match ty {
        F16 => (f16::from_bits(bits as u16).classify(), 9),
        F32 => (f32::from_bits(bits as u32).classify(), 22),
        _ => (f64::from_bits(bits).classify(), 51),
    };
    let [negative, positive] = match category {
        Nan => return (bits >> quiet_bit & 1) as u32,
        Infinite => [2, 9],
        Normal => [3, 8],
        Subnormal => [4, 7],
        Zero => [5, 6],
    };
    if bits >> (ty.bits() - 1) & 1 == 1 { negative } else { positive }
}

fn frexp(x: f64) -> (f64, i32) {
    match x.abs() {
        size if size == 0.0 || !size.is_finite() => (x, 0),
        size if size.is_subnormal() => (frexp(x * 2_f64.powi(64)).0, frexp(x * 2_f64.powi(64)).1 - 64),
        size => (f64::from_bits(x.to_bits() & !(0x7ff << 52) | 1022 << 52), (size.to_bits() >> 52) as i32 - 1022),
    }
}

fn ldexp(x: f64, exponent: i128) -> f64 {
    let (mantissa, own) = frexp(x);
    let total = (exponent + i128::from(own)).clamp(-1200, 1200) as i32;
    mantissa * 2_f64.powi(total / 2) * 2_f64.powi(total - total / 2)
}

fn minimum(a: f64, b: f64) -> f64 {
    if b.is_nan() || (!a.is_nan() && a.total_cmp(&b).is_le()) { a } else { b }
}

fn maximum(a: f64, b: f64) -> f64 {
    -minimum(-a, -b)
}

fn float(stem: &str, ty: Type, sources: &Sources) -> Expected {
    let [a, b, c] = sources.floats();
    let round = |x| flush(ty, float_value(ty, float_bits(ty, x)));
    let largest = float_value(ty, float_bits(ty, f64::INFINITY) - 1);
    let fused = if ty == F32 { (a as f32).mul_add(b as f32, c as f32).into() } else { a.mul_add(b, c) };
    let legacy = if a == 0.0 || b == 0.0 { 0.0 } else { round(a * b) };
    // Hosts and the hardware are a few units in the last place out, and double precision is good to single.
    let unit = if ty == F16 { 2_f64.powi(-10) } else { 2_f64.powi(-22) };
    let near = |x: f64, floor: f64| {
        let x = match round(x) {
            x if x.is_infinite() && stem.ends_with("clamp") => largest.copysign(x),
            x if x.is_infinite() && matches!(stem, "rcp_legacy" | "rsq_legacy") => 0_f64.copysign(x),
            x => x,
        };
        Near(x, (x.abs() * unit * 2.0).max(floor))
    };
    let cube = match [a, b, c].map(f64::abs) {
        [x, y, z] if z >= x && z >= y => {
            if c < 0.0 {
                [5.0, -a, -b, c]
            } else {
                [4.0, a, -b, c]
            }
        }
        [x, y, _] if y >= x => {
            if b < 0.0 {
                [3.0, a, -c, b]
            } else {
                [2.0, a, c, b]
            }
        }
        _ => {
            if a < 0.0 {
                [1.0, c, -b, a]
            } else {
                [0.0, -c, -b, a]
            }
        }
    };
    Exact(round(match stem {
        "add" => a + b,
        "sub" => a - b,
        "subrev" => b - a,
        "mul" => a * b,
        "mul_legacy" => legacy,
        "mad" | "mac" | "madmk" | "madak" => round(a * b) + c,
        "mad_legacy" | "mac_legacy" => legacy + c,
        "fma" | "fmac" | "fmamk" | "fmaak" | "fma_mix" => fused,
        "fma_mixlo" | "fma_mixhi" => flush(F32, (a as f32).mul_add(b as f32, c as f32).into()),
        "fma_legacy" | "fmac_legacy" => {
            if a == 0.0 || b == 0.0 {
                c
            } else {
                fused
            }
        }
        "mullit" => {
            if b.is_nan() || b <= -largest || c.is_nan() || c <= 0.0 {
                -largest
            } else {
                legacy
            }
        }
        "min" => minimum(a, b),
        "max" => maximum(a, b),
        "min_legacy" => {
            if a < b {
                a
            } else {
                b
            }
        }
        "max_legacy" => {
            if a >= b {
                a
            } else {
                b
            }
        }
        "max3" => maximum(maximum(a, b), c),
        "med3" if ![a, b, c].iter().any(|x| x.is_nan()) => maximum(minimum(a, b), minimum(maximum(a, b), c)),
        "min3" | "med3" => minimum(minimum(a, b), c),
        "fract" if round(a - a.floor()) == 1.0 => float_value(ty, float_bits(ty, 1.0) - 1),
        "fract" => a - a.floor(),
        "trunc" => a.trunc(),
        "ceil" => a.ceil(),
        "floor" => a.floor(),
        "rndne" => a.round_ties_even(),
        "frexp_mant" => frexp(a).0,
        "ldexp" => ldexp(a, sources.integers()[1]),
        "cubeid" => cube[0],
        "cubesc" => cube[1],
        "cubetc" => cube[2],
        "cubema" => cube[3] * 2.0,
        "div_fmas" if sources.vcc => ldexp(round(fused), i128::from(ty.bits()) * if c.abs() >= 2.0 { 2 } else { -2 }),
        "div_fmas" => fused,
        "div_fixup" if b.is_finite() && c.is_finite() && b != 0.0 && c != 0.0 && round(c / b) != 0.0 => {
            (if a.is_nan() { f64::INFINITY } else { a }).copysign(c / b)
        }
        "div_fixup" if (c / b).is_finite() && b.is_finite() && c != 0.0 => return Unspecified,
        "div_fixup" => c / b,
        "div_scale" | "trig_preop" => return Unspecified,
        "exp" | "exp_legacy" => {
            return near(a.exp2(), if ty == F16 { 2_f64.powi(-24) } else { a.exp2() * a.abs().min(128.0) * unit });
        }
        "log" | "log_legacy" | "log_clamp" => return near(a.log2(), unit * 2.0),
        "rcp" | "rcp_iflag" | "rcp_legacy" | "rcp_clamp" => return near(1.0 / a, 0.0),
        "rsq" | "rsq_legacy" | "rsq_clamp" => return near(1.0 / a.sqrt(), 0.0),
        "sqrt" => return near(a.sqrt(), 0.0),
        "sin" | "cos" if sources.gcn && a.is_finite() && a.abs() > 256.0 => f64::from(stem == "cos"),
        // Vulkan allows these an absolute error of 2^-11.
        "sin" => return near((a % 1.0 * TAU).sin(), 2_f64.powi(-11)),
        "cos" => return near((a % 1.0 * TAU).cos(), 2_f64.powi(-11)),
        _ => panic!("the model lacks the float operation {stem}"),
    }))
}

fn conversion(name: &str, dst: Type, sources: &Sources) -> Option<Expected> {
    let ([a, b, c], [x, y, z]) = (sources.floats(), sources.integers());
    let pair = |low: u16, high: u16| Bits(u64::from(low) | u64::from(high) << 16);
    let snorm = |x: f64| (x.clamp(-1.0, 1.0) as f32 * 32767.0).round_ties_even() as i16 as u16;
    let unorm = |x: f64| (x as f32 * 65535.0).round_ties_even() as u16;
    let toward_zero = |x: f64| f16::from_f64(x).to_bits() - u16::from(f16::from_f64(x).to_f64().abs() > x.abs());
    let half = |bits: i128, n: u32| float_value(F16, bits as u64 >> (16 * n));
    Some(match name {
        "cvt_i32_f32" | "cvt_i32_f64" => Bits(a as i32 as u64),
        "cvt_u32_f32" | "cvt_u32_f64" => Bits((a as u32).into()),
        "cvt_i16_f16" => Bits(a as i16 as u64),
        "cvt_u16_f16" => Bits((a as u16).into()),
        "cvt_flr_i32_f32" => Bits(a.floor() as i32 as u64),
        "cvt_rpi_i32_f32" => Bits((a + 0.5).floor() as i32 as u64),
        "cvt_off_f32_i4" => Exact(extend(x, 4, true) as f64 / 16.0),
        "cvt_norm_i16_f16" => Bits(snorm(a).into()),
        "cvt_norm_u16_f16" => Bits(unorm(a).into()),
        "cvt_pknorm_i16_f32" | "cvt_pknorm_i16_f16" => pair(snorm(a), snorm(b)),
        "cvt_pknorm_u16_f32" | "cvt_pknorm_u16_f16" => pair(unorm(a), unorm(b)),
        "cvt_pkrtz_f16_f32" => Halves([a, b].map(|x| f16::from_bits(toward_zero(x)).to_f64())),
        "cvt_pk_u16_u32" => pair(x.min(0xffff) as u16, y.min(0xffff) as u16),
        "cvt_pk_i16_i32" => pair(x.clamp(-0x8000, 0x7fff) as u16, y.clamp(-0x8000, 0x7fff) as u16),
        "cvt_pk_u8_f32" | "cvt_pkaccum_u8_f32" => {
            let mut bytes = (z as u32).to_le_bytes();
            bytes[y as usize & 3] = a.round_ties_even() as u8;
            Bits(u32::from_le_bytes(bytes).into())
        }
        "pack_b32_f16" => pair(x as u16, y as u16),
        "sat_pk_u8_i16" => Bits(((x as i16).clamp(0, 255) as u64) | (((x >> 16) as i16).clamp(0, 255) as u64) << 8),
        "dot2_f32_f16" | "dot2c_f32_f16" => {
            let [x, y, _] = sources.bits.map(i128::from);
            Exact(flush(
                F32,
                (0..2).fold(c as f32, |sum, n| (half(x, n) as f32).mul_add(half(y, n) as f32, sum)).into(),
            ))
        }
        _ if name.starts_with("frexp_exp") => Bits(frexp(a).1 as u64),
        _ if name.starts_with("cvt_f32_ubyte") => Exact(f64::from((x >> (8 * (name.as_bytes()[13] - b'0'))) as u8)),
        _ if name.starts_with("cvt_f") => {
            Exact(flush(dst, float_value(dst, float_bits(dst, if sources.types[0].is_float() { a } else { x as f64 }))))
        }
        _ => return Option::None,
    })
}

/// `element` is the width that the mnemonic ends in.
fn integer(stem: &str, element: u32, ty: Type, sources: &Sources) -> Expected {
    let [a, b, c] = sources.integers();
    let (width, signed, vcc) = (ty.bits(), sources.types[0].is_signed(), i128::from(sources.vcc));
    let amount = |x: i128| x & i128::from(width - 1);
    let [x, y] = [sources.bits[0], sources.bits[1]].map(i128::from);
    let elements = |x: i128, bits: u32| (0..32 / bits).map(move |n| extend(x >> (n * bits), bits, signed));
    let sad = |x: i128, bits, masked: bool| -> i128 {
        elements(x, bits).zip(elements(y, bits)).map(|(x, y)| if masked && y == 0 { 0 } else { (x - y).abs() }).sum()
    };
    let dot = |bits| elements(x, bits).zip(elements(y, bits)).map(|(x, y)| x * y).sum::<i128>() + c;
    let bytes = |byte: &dyn Fn(u32) -> i128| (0..4).map(|n| (byte(8 * n) & 255) << (8 * n)).sum::<i128>();
    let product24 = extend(a, 24, signed) * extend(b, 24, signed);
    let found = |position: u32| if position == 32 { -1 } else { i128::from(position) };
    let carrying = |exact: i128| Both(exact as u64, exact >> width & 1 == 1);
    let [u, v] = [a, b].map(|x| x & 0xffff_ffff);
    Bits(match stem {
        "mov" => a,
        "cndmask" => {
            if sources.vcc {
                b
            } else {
                a
            }
        }
        "add" | "add_co" if width == 32 => return carrying(u + v),
        "sub" | "sub_co" if width == 32 => return carrying(u - v),
        "subrev" | "subrev_co" => return carrying(v - u),
        "addc" | "add_co_ci" => return carrying(u + v + vcc),
        "subb" | "sub_co_ci" => return carrying(u - v - vcc),
        "subbrev" | "subrev_co_ci" => return carrying(v - u - vcc),
        "mad_u64" | "mad_i64" => return carrying(a * b + c),
        "add" | "add_nc" => a + b,
        "sub" | "sub_nc" => a - b,
        "subrev_nc" => b - a,
        "mul_lo" => a * b,
        "mul_hi" => (a * b) >> 32,
        "mul_i32" | "mul_u32" => product24,
        "mul_hi_i32" | "mul_hi_u32" => product24 >> 32,
        "mad_i32" | "mad_u32" if sources.types[0].bits() == 32 => product24 + c,
        "mad" | "mad_i32" | "mad_u32" => a * b + c,
        "min" => a.min(b),
        "max" => a.max(b),
        "min3" => a.min(b).min(c),
        "max3" => a.max(b).max(c),
        "med3" => a + b + c - a.min(b).min(c) - a.max(b).max(c),
        "lshl" => a << amount(b),
        "lshr" | "ashr" => a >> amount(b),
        "lshlrev" => b << amount(a),
        "lshrrev" | "ashrrev" => b >> amount(a),
        "not" => !a,
        "and" => a & b,
        "or" => a | b,
        "xor" => a ^ b,
        "xnor" => !(a ^ b),
        "or3" => a | b | c,
        "xor3" => a ^ b ^ c,
        "add3" => a + b + c,
        "xad" => (a ^ b) + c,
        "and_or" => a & b | c,
        "lshl_add" => (a << amount(b)) + c,
        "lshl_or" => a << amount(b) | c,
        "add_lshl" => (a + b) << amount(c),
        "bfm" => ((1 << amount(a)) - 1) << amount(b),
        "bfe" if amount(c) == 0 => 0,
        "bfe" => extend(a >> amount(b), amount(c) as u32, signed),
        "bfi" => a & b | !a & c,
        "bfrev" => (a as u32).reverse_bits().into(),
        "bcnt_u32" => i128::from(a.count_ones()) + b,
        "ffbl" => found((a as u32).trailing_zeros()),
        "ffbh" => found(if a < 0 { (a as u32).leading_ones() } else { (a as u32).leading_zeros() }),
        "alignbit" => (a << 32 | b) >> (c & 31),
        "alignbyte" => (a << 32 | b) >> (8 * (c & 3)),
        "lerp" => bytes(&|low| ((a >> low & 255) + (b >> low & 255) + (c >> low & 1)) >> 1),
        "perm" => bytes(&|low| match c >> low & 255 {
            byte @ 0..8 => (a << 32 | b) >> (8 * byte),
            half @ 8..12 => -((a << 32 | b) >> (16 * (half - 8) + 15) & 1),
            12 => 0,
            _ => 255,
        }),
        "sad" => sad(x, element, false) + c,
        "sad_hi" => (sad(x, 8, false) << 16) + c,
        "msad" => sad(x, 8, true) + c,
        "qsad_pk_u16" | "mqsad_pk_u16" => {
            (0..4).map(|n| ((sad(x >> (8 * n), 8, stem.starts_with('m')) + (c >> (16 * n))) & 0xffff) << (16 * n)).sum()
        }
        _ if stem.starts_with("dot") => dot(element),
        _ => panic!("the model lacks the integer operation {stem}"),
    } as u64)
}
