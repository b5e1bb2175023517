//! Fields of descriptors, which specialisation usually knows.

use crate::ir::{Builder, Value};

/// A small number or a truth. One expansion serves both traced and untraced descriptors, and
/// builds only the side that a known field chooses.
#[derive(Clone, Copy)]
pub(crate) enum Bits {
    Known(u32),
    /// A B32.
    Runtime(Value),
}

impl Bits {
    pub fn of(b: &Builder, value: Value) -> Self {
        b.constant(value).map_or(Self::Runtime(value), |bits| Self::Known(bits as u32))
    }

    pub fn known(self) -> Option<u32> {
        match self {
            Self::Known(bits) => Some(bits),
            Self::Runtime(_) => None,
        }
    }

    pub fn value(self, b: &mut Builder) -> Value {
        match self {
            Self::Known(bits) => b.u32(bits),
            Self::Runtime(value) => value,
        }
    }

    pub fn field(self, b: &mut Builder, field: Field) -> Self {
        match self {
            Self::Known(bits) => Self::Known(field.get(bits)),
            Self::Runtime(value) => Self::Runtime(b.field(value, field.offset, field.width)),
        }
    }

    /// Whether it is one of `numbers`, as a Bool.
    pub fn is_among(self, b: &mut Builder, numbers: &[u32]) -> Value {
        match self {
            Self::Known(bits) => b.bool(numbers.contains(&bits)),
            Self::Runtime(value) => numbers.iter().fold(b.bool(false), |any, &number| {
                let equal = b.eq_imm(value, number);
                b.or(any, equal)
            }),
        }
    }

    /// `then` where it is one of `numbers`, and `otherwise` elsewhere.
    pub fn choose(
        self,
        b: &mut Builder,
        numbers: &[u32],
        then: impl FnOnce(&mut Builder) -> Value,
        otherwise: impl FnOnce(&mut Builder) -> Value,
    ) -> Value {
        match self {
            Self::Known(bits) if numbers.contains(&bits) => then(b),
            Self::Known(_) => otherwise(b),
            Self::Runtime(_) => {
                let (condition, then, otherwise) = (self.is_among(b, numbers), then(b), otherwise(b));
                b.select(condition, then, otherwise)
            }
        }
    }

    /// `entry` of it, which must be below `count`.
    pub fn look_up(self, b: &mut Builder, count: u32, entry: impl Fn(u32) -> u8) -> Self {
        let index = match self {
            Self::Known(index) => return Self::Known(entry(index).into()),
            Self::Runtime(index) => index,
        };
        let (row, shift) = (b.shr_imm(index, 2), b.shl_imm(index, 3));
        let four = (0..count.div_ceil(4)).fold(b.u32(0), |others, n| {
            let packed = u32::from_le_bytes([0, 1, 2, 3].map(|byte| entry(4 * n + byte)));
            let (here, packed) = (b.eq_imm(row, n), b.u32(packed));
            b.select(here, packed, others)
        });
        let shifted = b.shr(four, shift);
        Self::Runtime(b.and_imm(shifted, 0xff))
    }
}

/// Some bits of a word.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    pub offset: u32,
    pub width: u32,
}

impl Field {
    pub const fn new(offset: u32, width: u32) -> Self {
        Self { offset, width }
    }

    #[inline(always)]
    pub const fn mask(self) -> u32 {
        ((1 << self.width) - 1) << self.offset
    }

    #[inline(always)]
    pub const fn get(self, word: u32) -> u32 {
        (word & self.mask()) >> self.offset
    }
}
