//! Registers, constants and the types that instructions read them as.

/// A scalar register by its hardware number, 0 to 127. VCC, M0 and EXEC have numbers too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Sgpr(pub u8);

impl Sgpr {
    /// FLAT_SCRATCH's low half on GCN; an ordinary register on RDNA.
    pub const FLAT_SCRATCH_LO: Self = Self(104);
    /// VCC's low half.
    pub const VCC_LO: Self = Self(106);
    /// VCC's high half.
    pub const VCC_HI: Self = Self(107);
    /// M0.
    pub const M0: Self = Self(124);
    /// Reads as zero at any width, and drops writes.
    pub const NULL: Self = Self(125);
    /// EXEC's low half.
    pub const EXEC_LO: Self = Self(126);
    /// EXEC's high half.
    pub const EXEC_HI: Self = Self(127);

    /// The register `n` further on. What lies past the last register, or past NULL, is NULL.
    pub const fn offset(self, n: u8) -> Self {
        let number = self.0.saturating_add(n);
        if self.0 == Self::NULL.0 || number > 127 { Self::NULL } else { Self(number) }
    }
}

/// A vector register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Vgpr(pub u8);

impl Vgpr {
    /// The register `n` further on, wrapping after v255.
    pub const fn offset(self, n: u8) -> Self {
        Self(self.0.wrapping_add(n))
    }
}

/// A source or destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// A scalar register, or the first of several.
    Sgpr(Sgpr),
    /// A vector register, or the first of several.
    Vgpr(Vgpr),
    /// An inline integer, -16 to 64, sign-extended to the operand's width.
    Int(i8),
    /// An inline float, in the operand's precision.
    Float(InlineFloat),
    /// The dword after the instruction, or an immediate field.
    Literal(u32),
    /// A value that is no register.
    Special(Special),
}

impl Operand {
    /// What an unused operand holds.
    pub const NONE: Self = Self::Sgpr(Sgpr::NULL);

    /// A constant's bits when it is read as `ty`; `None` for anything else.
    pub const fn constant(self, ty: Type) -> Option<u64> {
        Some(match (self, ty) {
            (Self::Int(n), _) if ty.bits() == 64 => n as u64,
            (Self::Int(n), _) => n as u32 as u64,
            (Self::Float(x), _) => x.bits(ty),
            (Self::Literal(n), Type::F64) => (n as u64) << 32,
            (Self::Literal(n), Type::I64) => n as i32 as u64,
            (Self::Literal(n), _) => n as u64,
            _ => return None,
        })
    }
}

/// One of the nine floats that need no literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InlineFloat(pub(super) u8);

impl InlineFloat {
    /// Each one's text, and its bits in half, single and double precision.
    pub(super) const TABLE: [(&str, u16, u32, u64); 9] = [
        ("0.5", 0x3800, 0x3f00_0000, 0x3fe0 << 48),
        ("-0.5", 0xb800, 0xbf00_0000, 0xbfe0 << 48),
        ("1.0", 0x3c00, 0x3f80_0000, 0x3ff0 << 48),
        ("-1.0", 0xbc00, 0xbf80_0000, 0xbff0 << 48),
        ("2.0", 0x4000, 0x4000_0000, 0x4000 << 48),
        ("-2.0", 0xc000, 0xc000_0000, 0xc000 << 48),
        ("4.0", 0x4400, 0x4080_0000, 0x4010 << 48),
        ("-4.0", 0xc400, 0xc080_0000, 0xc010 << 48),
        ("0.15915494", 0x3118, 0x3e22_f983, 0x3fc4_5f30_6dc9_c882),
    ];

    /// Its bits when read as `ty`. Only a half-precision float operand gets the 16-bit form.
    pub const fn bits(self, ty: Type) -> u64 {
        let (_, half, single, double) = Self::TABLE[self.0 as usize];
        match ty {
            Type::F16 => half as u64,
            _ if ty.bits() == 64 => double,
            _ => single as u64,
        }
    }
}

/// A source that is neither a register nor a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Special {
    /// Where FLAT's window onto LDS starts.
    SharedBase,
    /// Where it ends.
    SharedLimit,
    /// Where FLAT's window onto scratch starts.
    PrivateBase,
    /// Where it ends.
    PrivateLimit,
    /// The wave that is leaving a primitive-ordered section.
    PopsExitingWaveId,
    /// 1 if VCC is zero.
    Vccz,
    /// 1 if EXEC is zero.
    Execz,
    /// SCC.
    Scc,
    /// The LDS value that M0 describes.
    LdsDirect,
}

impl Special {
    /// The address of FLAT's 4 GiB window onto LDS, where Linux puts it.
    pub const SHARED_APERTURE: u64 = 0x2000 << 48;
    /// The address of its window onto scratch.
    pub const PRIVATE_APERTURE: u64 = 0x1000 << 48;
}

/// What an instruction takes an operand's bits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// The operand is not used.
    None,
    /// Unsigned or untyped, 16 bits.
    U16,
    /// Signed, 16 bits.
    I16,
    /// Half precision.
    F16,
    /// Unsigned or untyped, 32 bits.
    U32,
    /// Signed, 32 bits.
    I32,
    /// Single precision.
    F32,
    /// Unsigned or untyped, 64 bits.
    U64,
    /// Signed, 64 bits.
    I64,
    /// Double precision.
    F64,
    /// Four dwords.
    U128,
    /// A bit for each lane: one scalar register in wave32 and two in wave64.
    Mask,
}

impl Type {
    /// Its width; 0 for [`Type::None`] and 64 for a mask.
    pub const fn bits(self) -> u32 {
        match self {
            Self::None => 0,
            Self::U16 | Self::I16 | Self::F16 => 16,
            Self::U32 | Self::I32 | Self::F32 => 32,
            Self::U64 | Self::I64 | Self::F64 | Self::Mask => 64,
            Self::U128 => 128,
        }
    }

    /// Whether it is a float.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// Whether it is a signed integer.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I16 | Self::I32 | Self::I64)
    }
}

/// Which part of a vector register a memory instruction fills or stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// All of it.
    Whole,
    /// Bits 15:0 (`_d16`); a load keeps the rest.
    Low,
    /// Bits 31:16 (`_d16_hi`); a load keeps the rest.
    High,
}
