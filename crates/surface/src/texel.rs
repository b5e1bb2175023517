//! The values of a texel's components, for showing pictures on the CPU.

use crate::{DataFormat, Format, NumberFormat};

/// A float of `bits` with five bits of exponent. Only a half has a sign.
fn small_float(code: u32, bits: u8) -> f32 {
    half::f16::from_bits((code << (15 - bits.min(15))) as u16).to_f32()
}

impl Format {
    /// X, Y, Z and W of the texel in `bytes`, with zero for those that it lacks. Integers keep their
    /// values, and sRGB stays on its curve. `None` if texels share their bits, as compressed ones do.
    pub fn decode(self, bytes: &[u8]) -> Option<[f32; 4]> {
        let widths = Some(self.data.component_bits()).filter(|widths| !widths.is_empty())?;
        let mut rest = bytes.iter().rev().fold(0u128, |bits, &byte| bits << 8 | u128::from(byte));
        let shared_scale = 2f32.powi((rest >> 27 & 31) as i32 - 24);
        let mut texel = [0.0; 4];
        for (component, &width) in texel.iter_mut().zip(widths) {
            let most = u32::MAX >> (32 - width);
            let code = (rest as u32 & most) ^ u32::from(self.number != self.number.unbiased()) << (width - 1);
            let signed = ((code << (32 - width)) as i32 >> (32 - width)) as f32;
            *component = match self.number.unbiased() {
                _ if self.data == DataFormat::D5_9_9_9 => code as f32 * shared_scale,
                NumberFormat::Unorm | NumberFormat::Srgb => code as f32 / most as f32,
                NumberFormat::Snorm => (signed / (most / 2) as f32).max(-1.0),
                NumberFormat::SnormNoZero => (2.0 * signed + 1.0) / most as f32,
                NumberFormat::Sint | NumberFormat::Sscaled => signed,
                NumberFormat::Float if width == 32 => f32::from_bits(code),
                NumberFormat::Float if width >= 10 => small_float(code, width),
                _ => code as f32,
            };
            rest >>= width;
        }
        Some(texel)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use {DataFormat::*, NumberFormat::*};

    #[test]
    fn components_start_at_the_least_significant_bit() {
        let cases: [(_, _, u32, _); 5] = [
            (D8_8_8_8, Unorm, 0xff00_33ff, [1.0, 0.2, 0.0, 1.0]),
            (D2_10_10_10, Sint, 0x8000_0bff, [-1.0, 2.0, 0.0, -2.0]),
            (D10_11_11, Float, 0x7820_03c0, [1.0, 2.0, 1.0, 0.0]),
            (D16_16, Float, 0xc000_3800, [0.5, -2.0, 0.0, 0.0]),
            (D5_9_9_9, Float, 0x8001_0100, [1.0, 0.5, 0.0, 0.0]),
        ];
        for (data, number, bits, expected) in cases {
            assert_eq!(Format::new(data, number).decode(&bits.to_le_bytes()), Some(expected), "{data:?}");
        }
    }
}
