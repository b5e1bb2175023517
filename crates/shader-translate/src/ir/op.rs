//! The operations of the IR.

use super::access::AccessOp;
use super::image::ImageOp;
use super::stage::StageOp;
use crate::abi::FaultKind;

/// What an instruction does. Operands are given in parentheses; a `mask` is a Bool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Op {
    /// These bits, zero-extended.
    Const(u64),
    /// Something that the wave starts with.
    Input(Input),
    /// (one value for each predecessor): the one of the block that control came from.
    Phi,
    /// Arithmetic within each lane.
    Alu(Alu),
    /// (words): one dword of a [`Type::Words`](super::Type::Words).
    Extract(u8),
    /// Exchange between lanes.
    Lanes(Lanes),
    /// (address, mask): a B32 for a width of up to one dword, and otherwise Words.
    /// Lanes outside the mask get zero.
    Load(Memory),
    /// (address, mask, a B32 for each dword). Where lanes collide, any one wins.
    Store(Memory),
    /// (address, mask, data), and then the comparand of a compare-and-swap: the old value, of
    /// the type of `data` (B32 or B64). Lanes outside the mask or the space get zero.
    Atomic(Space, Atomic),
    /// Waits for every wave of the workgroup that has not ended, and makes their stores visible.
    Barrier,
    /// Orders the wave's earlier memory accesses before its later ones, as all others see them.
    Fence,
    /// (mask): the draw or dispatch faults if any lane of the mask is set.
    Fault(FaultKind),
    /// Access through a descriptor or pointer. Specialisation replaces it with simpler operations.
    Access(AccessOp),
    /// Access to an image.
    Image(ImageOp),
    /// An input or output of a graphics stage.
    Stage(StageOp),
}

/// How freely an operation may be removed or shared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Its result depends only on its operands.
    Pure,
    /// It reads memory: it may be removed when unused, but keeps its place.
    Reads,
    /// It always stays.
    Writes,
}

impl Op {
    /// How freely it may be removed or shared.
    #[inline]
    pub fn effect(self) -> Effect {
        match self {
            Self::Const(_) | Self::Input(_) | Self::Phi | Self::Alu(_) | Self::Extract(_) | Self::Lanes(_) => {
                Effect::Pure
            }
            Self::Load(_) => Effect::Reads,
            Self::Store(_) | Self::Atomic(..) | Self::Barrier | Self::Fence | Self::Fault(_) => Effect::Writes,
            Self::Access(op) => op.effect(),
            Self::Image(op) => op.effect(),
            Self::Stage(op) => op.effect(),
        }
    }

    /// Whether its result is the same in every lane, given whether all its operands are.
    #[inline]
    pub fn is_uniform(self, operands_are: bool) -> bool {
        match self {
            Self::Input(input) => !matches!(input, Input::LaneId | Input::LocalId(_) | Input::Launched),
            Self::Lanes(Lanes::Ballot | Lanes::Any | Lanes::Read | Lanes::ReadFirst) => true,
            Self::Stage(StageOp::Input(super::stage::Input::DrawIndex)) => true,
            Self::Lanes(Lanes::Bit | Lanes::CountBelow { .. })
            | Self::Load(Memory { space: Space::Scratch, .. })
            | Self::Atomic(..)
            | Self::Image(_)
            | Self::Stage(_) => false,
            Self::Access(op) => operands_are && op.keeps_uniform(),
            _ => operands_are,
        }
    }
}

/// A value that a wave starts with: a B32, unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// A word of the stage's user data, 0 to 63.
    UserData(u8),
    /// A word that the trace worked out.
    TracedWord(u16),
    /// The guest address of the program's first instruction, as a B64.
    ProgramAddress,
    /// The wave's offset into the scratch ring. It is zero, and marks the addresses made from it.
    ScratchOffset,
    /// The lane's number in its wave.
    LaneId,
    /// The wave's number in its workgroup.
    WaveId,
    /// The workgroup's id on an axis.
    GroupId(u8),
    /// The thread's id within its workgroup, on an axis.
    LocalId(u8),
    /// A Bool: whether the lane holds one of the workgroup's threads, or the vertex.
    Launched,
}

/// A floating-point format. Results round to nearest even, and a NaN result may be any NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Float {
    /// Half precision, in the low bits of a B32. Operands' high bits are ignored; results' are zero.
    F16,
    /// Single precision.
    F32,
    /// Single precision, where denormal operands and results are taken for zeros of their sign.
    F32Flush,
    /// Double precision, in a B64.
    F64,
}

/// Arithmetic within a lane. Integer operations wrap, and take B32 or B64 unless they say otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Alu {
    /// (a, b)
    Add,
    /// (a, b)
    Sub,
    /// (a, b): the low half of the product.
    Mul,
    /// (a, b): the high half of the unsigned product of two B32.
    MulHiU,
    /// (a, b): the high half of the signed product of two B32.
    MulHiS,
    /// (a, b): the unsigned quotient of two B32. Dividing by zero gives all ones.
    UDiv,
    /// (a, b), also of Bools.
    And,
    /// (a, b), also of Bools.
    Or,
    /// (a, b), also of Bools.
    Xor,
    /// (a), also of a Bool.
    Not,
    /// (a, amount): the amount is a B32, taken modulo the width.
    Shl,
    /// As [`Self::Shl`], to the right, filling with zeros.
    Shr,
    /// As [`Self::Shl`], to the right, filling with the sign.
    Sar,
    /// (a, b)
    UMin,
    /// (a, b)
    UMax,
    /// (a, b)
    SMin,
    /// (a, b)
    SMax,
    /// (a): how many bits of a B32 are set.
    BitCount,
    /// (a): a B32 mirrored.
    BitReverse,
    /// (a): the number of a B32's lowest set bit, or all ones.
    FindLsb,
    /// (a): the number of a B32's highest set bit, or all ones.
    FindMsb,
    /// (a, b): a Bool.
    Eq,
    /// (a, b): a Bool, a < b unsigned.
    ULt,
    /// (a, b): a Bool, a < b signed.
    SLt,
    /// (condition, a, b): a where the Bool is true, and otherwise b. They are Bool, B32 or B64.
    Select,
    /// (low, high): a B64 from two B32.
    Pack,
    /// (a): the low half of a B64.
    Lo,
    /// (a): the high half of a B64.
    Hi,
    /// Floating-point arithmetic.
    Float(FloatOp, Float),
    /// (a): from one floating-point format to another.
    Convert {
        /// The operand's format.
        from: Float,
        /// The result's format.
        to: Float,
    },
    /// (a): a single, rounded toward zero to a value that a half holds, and still a single.
    CutToHalf,
    /// (a): a 32-bit integer as a float.
    FromInt {
        /// Whether the integer is signed.
        signed: bool,
        /// The result's format.
        to: Float,
    },
    /// (a): a float as a 32-bit integer, rounding toward zero and saturating. NaN gives zero.
    ToInt {
        /// Whether the integer is signed.
        signed: bool,
        /// The operand's format.
        from: Float,
    },
}

/// Floating-point arithmetic. Nothing is fused or reordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    /// (a): flips the sign bit and nothing else.
    Neg,
    /// (a): clears the sign bit and nothing else.
    Abs,
    /// (a, b)
    Add,
    /// (a, b)
    Mul,
    /// (a, b, c): a × b + c, rounded once.
    Fma,
    /// (a, b): a / b. Hosts may be 2.5 ULP out in half and single precision.
    Div,
    /// (a, b): the lesser, with -0 below +0. If one is NaN, the other.
    Min,
    /// (a, b): the greater, likewise.
    Max,
    /// (a): clamped to 0 to 1. NaN gives 0.
    Saturate,
    /// (a)
    Floor,
    /// (a)
    Ceil,
    /// (a)
    Trunc,
    /// (a)
    RoundEven,
    /// (a): 1 / a. This and the six after it are as exact as the host is.
    Rcp,
    /// (a)
    Sqrt,
    /// (a): 1 / √a.
    Rsq,
    /// (a). Not in double precision.
    Exp2,
    /// (a). Not in double precision.
    Log2,
    /// (a): the sine of `a` whole turns. Not in double precision.
    Sin,
    /// (a): the cosine of `a` whole turns. Not in double precision.
    Cos,
    /// (a, exponent): a × 2 to the power of any signed B32.
    Ldexp,
    /// (a, b): a Bool, false if either is NaN.
    Eq,
    /// (a, b): a Bool, false if either is NaN.
    Lt,
    /// (a, b): a Bool, false if either is NaN.
    Le,
    /// (a): a Bool.
    IsNan,
}

/// Exchange between lanes. Lane numbers are taken modulo the wave's size, and lanes that EXEC
/// leaves out take part like any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Lanes {
    /// (mask): a bit for each lane, in the wave's [mask type](super::WaveSize::mask_type).
    Ballot,
    /// (bits): each lane's own bit of a uniform value of the mask type, as a Bool.
    Bit,
    /// (mask): whether it is true in any lane.
    Any,
    /// (a, lane): the B32 of one lane, whose number is uniform.
    Read,
    /// (a, mask): the B32 of the lowest lane in the mask, or of lane 0 if there is none.
    ReadFirst,
    /// (a, lane): the B32 of the lane that each lane names.
    Shuffle,
    /// (a): the B32 of a lane in the same quad. The pattern has two bits for each of the four.
    QuadSwizzle(u8),
    /// (mask): whether it is true in any lane of the quad.
    QuadAny,
    /// (bits): how many bits of a B32 stand for lower lanes and are set.
    CountBelow {
        /// Whether the bits stand for lanes 32 to 63.
        high: bool,
    },
}

/// The patterns of [`Lanes::QuadSwizzle`] that swap each lane with a neighbour.
impl Lanes {
    pub(crate) const ACROSS: u8 = 0b10_11_00_01;
    pub(crate) const DOWN: u8 = 0b01_00_11_10;
    pub(crate) const DIAGONAL: u8 = 0b00_01_10_11;
}

/// Where an address points. Each dword that ends outside its space reads zero or is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// A B32 offset into one of the trace's bindings.
    Binding(u16),
    /// A B32 offset into a buffer that the stage declares and no descriptor names.
    System(u8),
    /// A B64 guest address, reached through the page table.
    Global,
    /// A B32 offset into the workgroup's local data share.
    Lds,
    /// A B32 offset into the lane's own scratch memory.
    Scratch,
}

/// How much an access moves. Its address is rounded down to a multiple of 1, 2 or 4 bytes, unless it is
/// [unaligned](Memory::unaligned).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    /// A byte; a load zero-extends it.
    Byte,
    /// Two bytes; a load zero-extends them.
    Short,
    /// One to four dwords.
    Dwords(u8),
    /// Nothing. A load from [`Space::Global`] gives 1 if its byte is mapped.
    Probe,
}

impl Width {
    /// The size of each of its parts: at most a dword.
    pub const fn unit(self) -> u32 {
        if self.bytes() < 4 { self.bytes() } else { 4 }
    }

    /// Its size.
    pub const fn bytes(self) -> u32 {
        match self {
            Self::Byte | Self::Probe => 1,
            Self::Short => 2,
            Self::Dwords(count) => 4 * count as u32,
        }
    }
}

/// What a load or store reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Memory {
    /// Where its address points.
    pub space: Space,
    /// How much it moves.
    pub width: Width,
    /// Whether it goes past caches (GLC), so that other workgroups may be on its other side.
    pub coherent: bool,
    /// Whether it moves the exact bytes at any address.
    pub unaligned: bool,
}

impl Memory {
    /// An access that may be cached.
    pub const fn new(space: Space, width: Width) -> Self {
        Self { space, width, coherent: false, unaligned: false }
    }
}

/// What an atomic operation stores, from the `old` value and its `data`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    /// `data`.
    Swap,
    /// `data` if `old` equals the comparand.
    CompareSwap,
    /// `old + data`.
    Add,
    /// `old - data`.
    Sub,
    /// The signed minimum.
    SMin,
    /// The unsigned minimum.
    UMin,
    /// The signed maximum.
    SMax,
    /// The unsigned maximum.
    UMax,
    /// `old & data`.
    And,
    /// `old | data`.
    Or,
    /// `old ^ data`.
    Xor,
}

impl Atomic {
    /// The operation on `old` and `data` whose result it stores, unless it is a swap.
    pub const fn arithmetic(self) -> Option<Alu> {
        Some(match self {
            Self::Swap | Self::CompareSwap => return None,
            Self::Add => Alu::Add,
            Self::Sub => Alu::Sub,
            Self::SMin => Alu::SMin,
            Self::UMin => Alu::UMin,
            Self::SMax => Alu::SMax,
            Self::UMax => Alu::UMax,
            Self::And => Alu::And,
            Self::Or => Alu::Or,
            Self::Xor => Alu::Xor,
        })
    }
}

impl From<Alu> for Op {
    #[inline]
    fn from(op: Alu) -> Self {
        Self::Alu(op)
    }
}

impl From<Lanes> for Op {
    #[inline]
    fn from(op: Lanes) -> Self {
        Self::Lanes(op)
    }
}
