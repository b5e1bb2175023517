//! Every register and field that Doorbell knows by name.
//!
//! One table gives the typed constants, the names that are printed and the values that a stream
//! builder writes. A register and the module of its fields share a name: `DB_DEPTH_CONTROL` is a
//! [`Register`] and `DB_DEPTH_CONTROL::ZFUNC` a [`Field`]. Registers that repeat, for each colour
//! target or viewport, are named once and reached with [`Register::at`].

/// Declares `NAME[count; stride] = index @Family { FIELD: low..=high @Family, ... };`.
macro_rules! registers {
    ($(
        $name:ident $([$count:literal; $stride:literal])? = $index:literal $(@$family:ident)?
        $({ $($field:ident: $low:literal $(..=$high:literal)? $(@$only:ident)?),* $(,)? })?;
    )*) => {
        use super::{Family, Register, RegisterInfo};

        $(
            #[doc = concat!("The register at dword ", stringify!($index), ".")]
            pub const $name: Register = Register {
                index: $index,
                stride: first!($($stride,)? 1),
            };
            $(
                #[doc = concat!("The fields of [`", stringify!($name), "`](const@", stringify!($name), ").")]
                #[expect(non_snake_case, reason = "the module is named after its register")]
                pub mod $name {
                    $(
                        #[doc = concat!("Bit ", stringify!($low) $(, " to ", stringify!($high))?, ".")]
                        pub const $field: crate::registers::Field =
                            crate::registers::Field::new(super::$name, $low, first!($($high,)? $low));
                    )*
                }
            )?
        )*

        pub(super) static TABLE: &[RegisterInfo] = &[$(RegisterInfo {
            name: stringify!($name),
            first: $name,
            count: first!($($count,)? 1),
            family: first!($(Some(Family::$family),)? None),
            fields: &[$($(super::FieldInfo {
                name: stringify!($field),
                field: $name::$field,
                family: first!($(Some(Family::$only),)? None),
            }),*)?],
        }),*];
    };
}

macro_rules! first {
    ($first:expr $(, $rest:expr)*) => {
        $first
    };
}

pub mod defaults;
mod front;
mod output;
mod raster;
mod shader;
mod system;

use std::fmt;

pub use self::{front::*, output::*, raster::*, shader::*, system::*};

/// The two families of register maps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    /// gfx7, with the PS4 Pro's additions.
    Gcn,
    /// gfx10.1, gfx10.3 and the PS5.
    Rdna,
}

/// A range of registers that one kind of packet addresses from its start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bank {
    /// Privileged settings.
    Config,
    /// Programs and their user data.
    Sh,
    /// The state of a draw.
    Context,
    /// Settings that user queues may write, outside the context.
    Uconfig,
}

impl Bank {
    /// Every bank, in address order.
    pub const ALL: [Self; 4] = [Self::Config, Self::Sh, Self::Context, Self::Uconfig];

    /// The dword indices of the bank's registers.
    pub const fn range(self) -> std::ops::Range<u32> {
        match self {
            Self::Config => 0x2000..0x2c00,
            Self::Sh => 0x2c00..0x3000,
            Self::Context => 0xa000..0xa400,
            Self::Uconfig => 0xc000..0x1_0000,
        }
    }

    /// The register `offset` dwords into the bank.
    pub const fn register(self, offset: u16) -> Register {
        Register::new((self.range().start as u16).wrapping_add(offset))
    }
}

/// A register's place in the GPU's register space.
#[derive(Clone, Copy)]
pub struct Register {
    index: u16,
    stride: u16,
}

impl Register {
    /// The register at a dword index (its byte address over four).
    pub const fn new(index: u16) -> Self {
        Self { index, stride: 1 }
    }

    /// The dword index.
    pub const fn index(self) -> u16 {
        self.index
    }

    /// The `n`th of a repeated register, or else the `n`th register after this one.
    pub const fn at(self, n: usize) -> Self {
        Self { index: self.index.wrapping_add(self.stride.wrapping_mul(n as u16)), stride: self.stride }
    }

    /// The bank that holds the register, and its offset there.
    pub fn bank(self) -> Option<(Bank, u16)> {
        let index = u32::from(self.index);
        let bank = Bank::ALL.into_iter().find(|bank| bank.range().contains(&index))?;
        Some((bank, (index - bank.range().start) as u16))
    }

    /// The register's name and fields in a family, if it has a name.
    pub fn describe(self, family: Family) -> Option<Description> {
        tables().filter(|info| info.family.is_none_or(|only| only == family)).find_map(|info| {
            let distance = self.index.checked_sub(info.first.index)?;
            let element = distance / info.first.stride;
            (distance % info.first.stride == 0 && element < info.count).then_some(Description { info, element, family })
        })
    }
}

impl PartialEq for Register {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl Eq for Register {}

impl fmt::Debug for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.describe(Family::Rdna).or_else(|| self.describe(Family::Gcn)) {
            Some(description) => description.fmt(f),
            None => write!(f, "register {:#x}", self.index),
        }
    }
}

/// Some bits of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    register: Register,
    shift: u8,
    width: u8,
}

impl Field {
    pub(crate) const fn new(register: Register, low: u8, high: u8) -> Self {
        Self { register, shift: low, width: high - low + 1 }
    }

    /// The register that holds the field.
    pub const fn register(self) -> Register {
        self.register
    }

    /// The same field of the `n`th of a repeated register.
    pub const fn at(self, n: usize) -> Self {
        Self { register: self.register.at(n), ..self }
    }

    /// The field's bits, in place.
    pub const fn mask(self) -> u32 {
        (u32::MAX >> (32 - self.width)) << self.shift
    }

    /// The field of a register's value.
    #[inline]
    pub const fn get(self, word: u32) -> u32 {
        (word & self.mask()) >> self.shift
    }

    /// The field of a register's value, as two's complement.
    pub const fn signed(self, word: u32) -> i32 {
        ((word << (32 - self.shift - self.width)) as i32) >> (32 - self.width)
    }

    /// Whether any bit of the field is set.
    #[inline]
    pub const fn is_set(self, word: u32) -> bool {
        word & self.mask() != 0
    }

    /// A register value with this field set to `value`, and the rest zero.
    pub const fn of(self, value: u32) -> u32 {
        (value << self.shift) & self.mask()
    }
}

pub(crate) struct RegisterInfo {
    pub name: &'static str,
    pub first: Register,
    pub count: u16,
    pub family: Option<Family>,
    pub fields: &'static [FieldInfo],
}

pub(crate) struct FieldInfo {
    pub name: &'static str,
    pub field: Field,
    pub family: Option<Family>,
}

pub(crate) fn tables() -> impl Iterator<Item = &'static RegisterInfo> {
    [shader::TABLE, front::TABLE, raster::TABLE, output::TABLE, system::TABLE].into_iter().flatten()
}

/// Every register that has a name in `family`.
pub fn named(family: Family) -> impl Iterator<Item = Register> {
    let own = tables().filter(move |info| info.family.is_none_or(|only| only == family));
    own.flat_map(|info| (0..info.count.into()).map(|n| info.first.at(n)))
}

/// What the table knows of one register. It displays as the register's name.
#[derive(Clone, Copy)]
pub struct Description {
    info: &'static RegisterInfo,
    element: u16,
    family: Family,
}

impl Description {
    /// The register's name, without its element.
    pub fn name(self) -> &'static str {
        self.info.name
    }
    /// The name and value of each field of `word`.
    pub fn fields(self, word: u32) -> impl Iterator<Item = (&'static str, u32)> {
        (self.info.fields.iter())
            .filter(move |info| info.family.is_none_or(|only| only == self.family))
            .map(move |info| (info.name, info.field.get(word)))
    }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.info.count {
            1 => f.write_str(self.info.name),
            _ => write!(f, "{}[{}]", self.info.name, self.element),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_register_is_named_with_its_element() {
        assert_eq!(Bank::Context.register(0x32b), CB_COLOR_INFO.at(1));
        assert_eq!(CB_COLOR_INFO.at(1).to_string(), "CB_COLOR_INFO[1]");
    }

    #[test]
    fn a_field_reads_back_what_it_encodes() {
        let field = PA_SC_WINDOW_OFFSET::WINDOW_Y_OFFSET;
        assert_eq!(field.of(-2i32 as u32), 0xfffe_0000);
        assert_eq!((field.get(0xfffe_1234), field.signed(0xfffe_1234)), (0xfffe, -2));
    }

    #[test]
    fn no_register_has_two_names_and_no_bit_two_fields() {
        for family in [Family::Gcn, Family::Rdna] {
            let in_family = |only: Option<Family>| only.is_none_or(|only| only == family);
            let mut seen = std::collections::HashSet::new();
            for info in tables().filter(|info| in_family(info.family)) {
                for n in 0..usize::from(info.count) {
                    assert!(seen.insert(info.first.at(n).index()), "{}", info.name);
                }
                let mut bits = 0;
                for field in info.fields.iter().filter(|field| in_family(field.family)) {
                    assert_eq!(bits & field.field.mask(), 0, "{}.{}", info.name, field.name);
                    bits |= field.field.mask();
                }
            }
        }
    }
}
