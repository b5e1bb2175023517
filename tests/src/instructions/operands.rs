//! Edge and random operands of each type.

use fastrand::Rng;
use half::f16;
use shader_translate::isa::Type;

/// How many edge values each type has. The first rows hold every pair of them.
const EDGES: usize = 20;
/// How many rows of operands an opcode is tried on.
pub const ROWS: usize = 512;

const INTEGERS: [u64; EDGES] = [
    0,
    1,
    2,
    7,
    31,
    32,
    33,
    63,
    64,
    0xff,
    0x7fff,
    0x8000,
    0x10_0008,
    0x80_0000,
    0x0b09_0c0d,
    0x7fff_ffff,
    0x8000_0000,
    0xffff_0000,
    0xffff_ffe0,
    0xffff_ffff,
];

/// The bits of a float's edge values, given how to make one and the bits of its infinity.
fn floats(bits: impl Fn(f64) -> u64) -> [u64; EDGES] {
    let infinity = bits(f64::INFINITY);
    let least_normal = infinity & infinity.wrapping_neg();
    let numbers =
        [0.0, -0.0, 1.0, -1.0, 0.5, -1.5, 2.5, 0.25, -3e-4, 255.5, 4e4, 3e9, -3e9, f64::NAN, f64::NEG_INFINITY];
    let patterns = [infinity, infinity - 1, infinity + 1, least_normal, least_normal / 4];
    std::array::from_fn(|n| numbers.get(n).map_or_else(|| patterns[n - numbers.len()], |&number| bits(number)))
}

pub fn float_bits(ty: Type, number: f64) -> u64 {
    match ty {
        Type::F16 => f16::from_f64(number).to_bits().into(),
        Type::F32 => (number as f32).to_bits().into(),
        _ => number.to_bits(),
    }
}

pub fn float_value(ty: Type, bits: u64) -> f64 {
    match ty {
        Type::F16 => f16::from_bits(bits as u16).to_f64(),
        Type::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// The three sources of each row. A 16-bit type fills both halves of its dword.
pub fn rows(ty: Type) -> Vec<[u64; 3]> {
    let mut rng = Rng::with_seed(u64::from(ty.bits()) + u64::from(ty.is_float()));
    let edges = match ty.bits() {
        _ if ty.is_float() => floats(|number| float_bits(ty, number)),
        64 => std::array::from_fn(|n| [INTEGERS[n], INTEGERS[n] << 32, INTEGERS[n] as i32 as u64][n % 3]),
        _ => INTEGERS,
    };
    let pick = |rng: &mut Rng, edge: Option<usize>| match edge {
        Some(n) => edges[n],
        None if ty.is_float() => float_bits(ty, (rng.f64() - 0.5) * 2_f64.powi(rng.i32(-8..12))),
        None => rng.u64(..),
    };
    let row = |n: usize| {
        let paired = n < EDGES * EDGES;
        [n % EDGES, n / EDGES, rng.usize(..EDGES)].map(|edge| {
            let value = pick(&mut rng, paired.then_some(edge)) & u64::MAX >> (64 - ty.bits());
            if ty.bits() == 16 {
                value | pick(&mut rng, paired.then_some((edge + 3) % EDGES)) << 16 & 0xffff_0000
            } else {
                value
            }
        })
    };
    (0..ROWS).map(row).collect()
}
