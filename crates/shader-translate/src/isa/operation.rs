//! What ALU opcodes do, apart from their types: `v_min_f16` and `v_min_f64` are one operation.

use super::BranchCondition;

/// The outcomes of a comparison for which it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Never,
    Less,
    Equal,
    LessEqual,
    Greater,
    /// Less or greater.
    Differs,
    GreaterEqual,
    /// Any of the three.
    Ordered,
}

/// A bitwise function of sources `a` and `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logic {
    And,
    Or,
    Xor,
    Nand,
    Nor,
    Xnor,
    /// `!a & b`.
    AndNot1,
    /// `a & !b`.
    AndNot2,
    /// `!a | b`.
    OrNot1,
    /// `a | !b`.
    OrNot2,
}

/// An integer operation that the scalar and vector units share. Signed types make it signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BitOp {
    Not,
    Logic(Logic),
    ShiftLeft,
    ShiftRight,
    Min,
    Max,
    MulLow,
    MulHigh,
    /// `a` ones, shifted left by `b`.
    FieldMask,
    Reverse,
    /// The lowest set bit's position, or -1.
    FirstOne,
    /// How many bits from the top equal zero (or the sign), or -1 if all do.
    LeadingBits,
}

/// A scalar operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScalarOp {
    Move,
    MoveIf,
    Select,
    Bits(BitOp),
    /// SCC is the carry, or the overflow if signed.
    Add,
    Sub,
    AddCarry,
    SubBorrow,
    ShiftAdd(u8),
    Abs,
    AbsDiff,
    Extract,
    SignExtend(u8),
    /// Joins a half of each source; `true` takes the high one.
    Pack([bool; 2]),
    CountOnes,
    CountZeros,
    FirstZero,
    SetBit(bool),
    TestBit(bool),
    Compare(Relation),
    WholeQuad,
    QuadMask,
    Replicate,
    /// EXEC becomes a function of the source and EXEC; the result is the old EXEC.
    SaveExec(Logic),
    /// The same, but the result is the new EXEC.
    WriteExec(Logic),
    MoveRelative(Relative),
    Control(ControlOp),
}

/// A scalar operation on the wave itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ControlOp {
    GetPc,
    /// Enters the trap handler, if the wave has one.
    Trap,
    SetPc,
    SwapPc,
    Call,
    Jump,
    Branch(BranchCondition),
    End,
    Barrier,
    /// Waits until few enough stores are on their way.
    WaitForStores,
    SendMessage,
    GetRegister,
    SetRegister,
    SetRoundMode,
    SetDenormMode,
    /// Changes timing or tracing, but no result.
    Hint,
    /// A branch that only a debugger can make a wave take.
    DebugBranch,
    Fault(&'static str),
}

/// Which register numbers of a move have M0 added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relative {
    Source,
    Destination,
    Both,
    /// M0\[9:0\] for the source and M0\[25:16\] for the destination.
    Split,
}

/// A vector operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorOp {
    Nop,
    Move,
    MoveRelative(Relative),
    Select,
    Float(FloatOp),
    Int(IntOp),
    Bits(BitOp),
    Convert(ConvertOp),
    /// An add or subtract with a carry out, and a carry in if it has a third source.
    Carry {
        subtract: bool,
    },
    /// A 32-bit multiply and 64-bit add, with a carry out.
    WideMad,
    DivScale,
    /// A dot product of elements this wide, plus the third source.
    Dot(u8),
    /// A single-precision multiply-add whose sources each have either precision.
    Mix {
        fused: bool,
        high: bool,
    },
    Compare(Comparison),
    Lane(LaneOp),
}

impl VectorOp {
    /// Whether it writes a mask beside its vector result, as VOP3B does.
    pub const fn has_mask_result(self) -> bool {
        matches!(self, Self::Carry { .. } | Self::WideMad | Self::DivScale)
    }
}

/// A vector comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    pub test: Test,
    /// It writes EXEC (`v_cmpx`).
    pub exec: bool,
    /// It signals on a quiet NaN, which only a trap handler could see (`v_cmps`).
    pub signals: bool,
}

/// What a vector comparison tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    Holds(Relation),
    /// The opposite, so true of NaNs.
    Fails(Relation),
    /// The second source has a bit for each class of float.
    Class,
}

/// What a GCN transcendental gives in place of an infinity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Infinity {
    Kept,
    /// The largest finite value (`_clamp`).
    Largest,
    /// Zero (`_legacy`).
    Zero,
}

/// A float operation with a float result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    /// A multiply and an add, each rounded.
    Mad,
    Fma,
    /// In the legacy forms, zero times anything is zero.
    MulLegacy,
    MadLegacy,
    FmaLegacy,
    MulLit,
    Min,
    Max,
    MinLegacy,
    MaxLegacy,
    Min3,
    Max3,
    Med3,
    Fract,
    Trunc,
    Ceil,
    Floor,
    RoundEven,
    Exp,
    Log(Infinity),
    Rcp(Infinity),
    Rsq(Infinity),
    Sqrt,
    Sin,
    Cos,
    Ldexp,
    FrexpMantissa,
    DivFmas,
    DivFixup,
    TrigPreop,
    Cube(CubeOp),
}

/// One of the values that turn a direction into cube-map coordinates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CubeOp {
    Face,
    S,
    T,
    MajorAxis,
}

/// An integer operation that only the vector unit has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntOp {
    Add,
    Sub,
    Mad,
    Mul24,
    MulHigh24,
    Mad24,
    Min3,
    Max3,
    Med3,
    Add3,
    Or3,
    Xor3,
    XorAdd,
    AndOr,
    ShiftAdd,
    AddShift,
    ShiftOr,
    Extract,
    Insert,
    AlignBit,
    AlignByte,
    Permute,
    CountOnes,
    Lerp,
    /// A sum of absolute differences of elements this wide.
    Sad(u8),
    SadHigh,
    MaskedSad,
    /// Four sums, of the windows of bytes in a 64-bit source.
    QuadSad {
        masked: bool,
    },
}

/// A change of type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConvertOp {
    /// From the source's type to the result's; towards zero and saturating, if that is an integer.
    Plain,
    Floor,
    /// The floor of the source plus a half.
    RoundHalfUp,
    /// A signed nibble, in sixteenths.
    Offset,
    Byte(u8),
    FrexpExponent,
    Normalize,
    PackNormalized {
        signed: bool,
    },
    PackHalvesTowardZero,
    PackHalves,
    PackSaturated,
    PackSaturatedBytes,
    /// Puts a float, as a byte, in the third source's byte that the second names.
    InsertByte,
}

/// An operation that knows about lanes, or writes its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaneOp {
    ReadFirst,
    Read,
    Write,
    /// Counts a mask's bits below this lane, in the mask's low or high dword.
    CountBelow {
        high: bool,
    },
    /// Each lane reads a chosen lane of its own row, or of the other one of its pair of rows.
    PermuteRow {
        across: bool,
    },
    Swap,
    SwapRelative,
}
