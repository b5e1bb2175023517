//! The texel formats of both generations.

use crate::Element;

macro_rules! data_formats {
    ($($name:ident = $code:literal, $text:literal, $bytes:literal / $texels:expr, $bits:expr;)*) => {
        /// How a texel's bits divide into components. The hardware's names list the most
        /// significant component first; X is the least significant.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum DataFormat {
            $(#[doc = $text] $name,)*
        }

        impl DataFormat {
            /// From gfx7's DATA_FORMAT, whose numbers CB_COLOR_INFO.FORMAT shares.
            pub const fn from_code(code: u32) -> Option<Self> {
                match code {
                    $($code => Some(Self::$name),)*
                    _ => None,
                }
            }

            /// The unit that layouts place.
            pub const fn element(self) -> Element {
                match self {
                    $(Self::$name => Element { bytes: $bytes, texels: $texels },)*
                }
            }

            /// The bits of X, Y, Z and W, least significant first. Empty where texels share bits.
            pub const fn component_bits(self) -> &'static [u8] {
                match self {
                    $(Self::$name => &$bits,)*
                }
            }
        }
    };
}

data_formats! {
    D8 = 1, "8", 1 / [1, 1], [8];
    D16 = 2, "16", 2 / [1, 1], [16];
    D8_8 = 3, "8_8", 2 / [1, 1], [8, 8];
    D32 = 4, "32", 4 / [1, 1], [32];
    D16_16 = 5, "16_16", 4 / [1, 1], [16, 16];
    D10_11_11 = 6, "10_11_11", 4 / [1, 1], [11, 11, 10];
    D11_11_10 = 7, "11_11_10", 4 / [1, 1], [10, 11, 11];
    D10_10_10_2 = 8, "10_10_10_2", 4 / [1, 1], [2, 10, 10, 10];
    D2_10_10_10 = 9, "2_10_10_10", 4 / [1, 1], [10, 10, 10, 2];
    D8_8_8_8 = 10, "8_8_8_8", 4 / [1, 1], [8, 8, 8, 8];
    D32_32 = 11, "32_32", 8 / [1, 1], [32, 32];
    D16_16_16_16 = 12, "16_16_16_16", 8 / [1, 1], [16, 16, 16, 16];
    D32_32_32 = 13, "32_32_32", 12 / [1, 1], [32, 32, 32];
    D32_32_32_32 = 14, "32_32_32_32", 16 / [1, 1], [32, 32, 32, 32];
    D5_6_5 = 16, "5_6_5", 2 / [1, 1], [5, 6, 5];
    D1_5_5_5 = 17, "1_5_5_5", 2 / [1, 1], [5, 5, 5, 1];
    D5_5_5_1 = 18, "5_5_5_1", 2 / [1, 1], [1, 5, 5, 5];
    D4_4_4_4 = 19, "4_4_4_4", 2 / [1, 1], [4, 4, 4, 4];
    D8_24 = 20, "8_24: depth in the low 24 bits", 4 / [1, 1], [24, 8];
    D24_8 = 21, "24_8: depth in the high 24 bits", 4 / [1, 1], [8, 24];
    X24_8_32 = 22, "X24_8_32: depth, then stencil", 8 / [1, 1], [32, 8];
    GbGr = 32, "GB_GR: two texels share red and blue", 4 / [2, 1], [];
    BgRg = 33, "BG_RG: two texels share red and blue", 4 / [2, 1], [];
    D5_9_9_9 = 34, "5_9_9_9: a shared exponent", 4 / [1, 1], [9, 9, 9];
    Bc1 = 35, "BC1", 8 / [4, 4], [];
    Bc2 = 36, "BC2", 16 / [4, 4], [];
    Bc3 = 37, "BC3", 16 / [4, 4], [];
    Bc4 = 38, "BC4", 8 / [4, 4], [];
    Bc5 = 39, "BC5", 16 / [4, 4], [];
    Bc6 = 40, "BC6H: `Unorm` is unsigned and `Snorm` signed", 16 / [4, 4], [];
    Bc7 = 41, "BC7", 16 / [4, 4], [];
    D4_4 = 57, "4_4", 1 / [1, 1], [4, 4];
    D6_5_5 = 58, "6_5_5", 2 / [1, 1], [5, 5, 6];
    D1 = 59, "1: eight texels in a byte, the first in its least significant bit", 1 / [8, 1], [];
    D1Reversed = 60, "1_REVERSED: the first in the most significant bit", 1 / [8, 1], [];
}

/// What a component's bits mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NumberFormat {
    /// 0 to 1.
    Unorm,
    /// -1 to 1.
    Snorm,
    /// An unsigned integer, read as a float.
    Uscaled,
    /// A signed integer, read as a float.
    Sscaled,
    /// An unsigned integer.
    Uint,
    /// A signed integer.
    Sint,
    /// A float.
    Float,
    /// 0 to 1, with X, Y and Z on the sRGB curve.
    Srgb,
    /// -1 to 1 in even steps, none of which is at 0.
    SnormNoZero,
    /// `Snorm`, stored with half its range added.
    BiasedSnorm,
    /// `SnormNoZero`, stored so.
    BiasedSnormNoZero,
    /// `Sint`, stored so.
    BiasedSint,
    /// `Sscaled`, stored so.
    BiasedSscaled,
}

impl NumberFormat {
    /// Whether shaders see integers.
    pub const fn is_integer(self) -> bool {
        matches!(self, Self::Uint | Self::Sint | Self::BiasedSint)
    }

    /// The format that a component has once its top bit is flipped, if this one is biased, and otherwise itself.
    pub const fn unbiased(self) -> Self {
        match self {
            Self::BiasedSnorm => Self::Snorm,
            Self::BiasedSnormNoZero => Self::SnormNoZero,
            Self::BiasedSint => Self::Sint,
            Self::BiasedSscaled => Self::Sscaled,
            plain => plain,
        }
    }

    /// Whether the texture unit can only read it.
    pub fn is_read_only(self) -> bool {
        self == Self::SnormNoZero || self != self.unbiased()
    }
}

/// The format of a texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format {
    /// How the bits divide.
    pub data: DataFormat,
    /// What they mean.
    pub number: NumberFormat,
}

/// gfx10 numbers its formats in runs: the first code, the data format, and each code's meaning.
const GFX10_RUNS: &[(u32, DataFormat, &[NumberFormat])] = {
    use DataFormat::*;
    use NumberFormat::*;
    const FIXED: &[NumberFormat] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint];
    const ANY: &[NumberFormat] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float];
    const WIDE: &[NumberFormat] = &[Uint, Sint, Float];
    &[
        (1, D8, FIXED),
        (7, D16, ANY),
        (14, D8_8, FIXED),
        (20, D32, WIDE),
        (23, D16_16, ANY),
        (30, D10_11_11, ANY),
        (37, D11_11_10, ANY),
        (44, D10_10_10_2, FIXED),
        (50, D2_10_10_10, FIXED),
        (56, D8_8_8_8, FIXED),
        (62, D32_32, WIDE),
        (65, D16_16_16_16, ANY),
        (72, D32_32_32, WIDE),
        (75, D32_32_32_32, WIDE),
        (128, D8, &[Srgb]),
        (129, D8_8, &[Srgb]),
        (130, D8_8_8_8, &[Srgb]),
        (132, D5_9_9_9, &[Float]),
        (133, D5_6_5, &[Unorm]),
        (134, D1_5_5_5, &[Unorm]),
        (135, D5_5_5_1, &[Unorm]),
        (136, D4_4_4_4, &[Unorm]),
        (137, D4_4, &[Unorm]),
        (138, D1, &[Unorm]),
        (139, D1Reversed, &[Unorm]),
        (140, D32, &[Float]),
        (141, D8_24, &[Unorm, Uint]),
        (143, D24_8, &[Unorm, Uint]),
        (145, X24_8_32, &[Uint, Float]),
        (147, GbGr, &[Unorm, Snorm, Uint, Srgb]),
        (151, BgRg, &[Unorm, Snorm, Uint, Srgb]),
        (169, Bc1, &[Unorm, Srgb]),
        (171, Bc2, &[Unorm, Srgb]),
        (173, Bc3, &[Unorm, Srgb]),
        (175, Bc4, &[Unorm, Snorm]),
        (177, Bc5, &[Unorm, Snorm]),
        (179, Bc6, &[Unorm, Snorm]),
        (181, Bc7, &[Unorm, Srgb]),
    ]
};

impl Format {
    /// `data` read as `number`.
    pub const fn new(data: DataFormat, number: NumberFormat) -> Self {
        Self { data, number }
    }

    /// From the FORMAT of a gfx10 descriptor.
    pub fn from_gfx10(code: u32) -> Option<Self> {
        let &(first, data, numbers) = GFX10_RUNS.iter().rfind(|run| run.0 <= code)?;
        Some(Self::new(data, *numbers.get((code - first) as usize)?))
    }

    /// From the DATA_FORMAT and NUM_FORMAT of a gfx7 descriptor.
    pub fn from_gfx7(data: u32, number: u32) -> Option<Self> {
        use NumberFormat::*;
        let number = match number {
            0 => Unorm,
            1 => Snorm,
            2 => Uscaled,
            3 => Sscaled,
            4 => Uint,
            5 => Sint,
            6 => SnormNoZero,
            7 => Float,
            9 => Srgb,
            10 => BiasedSnorm,
            11 => BiasedSnormNoZero,
            12 => BiasedSint,
            13 => BiasedSscaled,
            _ => return None,
        };
        Some(Self::new(DataFormat::from_code(data)?, number))
    }

    /// From the FORMAT and NUMBER_TYPE of CB_COLOR_INFO, in either generation.
    pub fn from_color_target(format: u32, number_type: u32) -> Option<Self> {
        match (format, number_type) {
            // gfx10.3 can render to the shared-exponent format.
            (24, _) => Some(Self::new(DataFormat::D5_9_9_9, NumberFormat::Float)),
            (23.., _) => None,
            (_, 6) => Some(Self::new(DataFormat::from_code(format)?, NumberFormat::Srgb)),
            _ => Self::from_gfx7(format, number_type),
        }
    }

    /// The unit that layouts place.
    pub const fn element(self) -> Element {
        self.data.element()
    }
}

/// CB_COLOR_INFO.COMP_SWAP: which of a shader's outputs each component in memory holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ComponentSwap {
    /// R, RG, RGB, RGBA.
    Standard,
    /// G, RA, RGA, BGRA.
    Alternate,
    /// B, GR, BGR, ABGR.
    StandardReversed,
    /// A, AR, AGR, ARGB.
    AlternateReversed,
}

impl ComponentSwap {
    /// From the field's two bits.
    pub const fn from_code(code: u32) -> Self {
        [Self::Standard, Self::Alternate, Self::StandardReversed, Self::AlternateReversed][code as usize & 3]
    }

    /// For each component of `data`, X first, the output that it holds: 0 is red and 3 alpha.
    pub fn outputs(self, data: DataFormat) -> &'static [u8] {
        const ORDERS: [[&[u8]; 4]; 4] = [
            [&[0], &[1], &[2], &[3]],
            [&[0, 1], &[0, 3], &[1, 0], &[3, 0]],
            [&[0, 1, 2], &[0, 1, 3], &[2, 1, 0], &[3, 1, 0]],
            [&[0, 1, 2, 3], &[2, 1, 0, 3], &[3, 2, 1, 0], &[3, 0, 1, 2]],
        ];
        ORDERS[data.component_bits().len().max(1) - 1][self as usize]
    }
}
