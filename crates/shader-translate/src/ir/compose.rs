//! A typed way to make each operation, and the small compositions that many lowerings share.

use smallvec::SmallVec;

use super::{Alu, Atomic, Builder, Float, FloatOp, Input, Lanes, Memory, Op, Space, Type, Value, Width};
use crate::abi::FaultKind;

macro_rules! operations {
    ($($name:ident($($arg:ident),*) = $op:ident;)*) => {$(
        #[doc = concat!("[`Alu::", stringify!($op), "`].")]
        pub fn $name(&mut self, $($arg: Value),*) -> Value {
            self.alu(Alu::$op, &[$($arg),*])
        }
    )*};
}

macro_rules! with_constant {
    ($($name:ident = $op:ident;)*) => {$(
        #[doc = concat!("[`Alu::", stringify!($op), "`] with a constant as the second operand.")]
        pub fn $name(&mut self, a: Value, constant: u32) -> Value {
            let ty = if matches!(Alu::$op, Alu::Shl | Alu::Shr | Alu::Sar) { Type::B32 } else { self.ty(a) };
            let b = self.bits(ty, constant.into());
            self.alu(Alu::$op, &[a, b])
        }
    )*};
}

impl Float {
    /// The type of the values that hold it.
    pub const fn ty(self) -> Type {
        if matches!(self, Self::F64) { Type::B64 } else { Type::B32 }
    }
}

impl Builder {
    /// A Bool constant.
    pub fn bool(&mut self, truth: bool) -> Value {
        self.bits(Type::Bool, truth.into())
    }

    /// A B32 constant.
    pub fn u32(&mut self, number: u32) -> Value {
        self.bits(Type::B32, number.into())
    }

    /// A B64 constant.
    pub fn u64(&mut self, number: u64) -> Value {
        self.bits(Type::B64, number)
    }

    /// A single-precision constant.
    pub fn f32(&mut self, number: f32) -> Value {
        self.u32(number.to_bits())
    }

    /// A constant in any floating-point format.
    pub fn real(&mut self, format: Float, number: f64) -> Value {
        match format {
            Float::F16 => self.u32(half::f16::from_f64(number).to_bits().into()),
            Float::F32 | Float::F32Flush => self.f32(number as f32),
            Float::F64 => self.u64(number.to_bits()),
        }
    }

    /// Something that the wave starts with.
    pub fn input(&mut self, input: Input) -> Value {
        let ty = match input {
            Input::ProgramAddress => Type::B64,
            Input::Launched => Type::Bool,
            _ => Type::B32,
        };
        self.emit(Op::Input(input), ty, &[])
    }

    /// Any arithmetic within a lane.
    #[inline(always)]
    pub fn alu(&mut self, op: Alu, args: &[Value]) -> Value {
        match *args {
            [a] => self.emit_alu(op, [a]),
            [a, b] => self.emit_alu(op, [a, b]),
            _ => self.emit_alu(op, [args[0], args[1], args[2]]),
        }
    }

    operations! {
        add(a, b) = Add;
        sub(a, b) = Sub;
        mul(a, b) = Mul;
        udiv(a, b) = UDiv;
        and(a, b) = And;
        or(a, b) = Or;
        xor(a, b) = Xor;
        not(a) = Not;
        shl(a, amount) = Shl;
        shr(a, amount) = Shr;
        sar(a, amount) = Sar;
        umin(a, b) = UMin;
        umax(a, b) = UMax;
        smin(a, b) = SMin;
        smax(a, b) = SMax;
        eq(a, b) = Eq;
        ult(a, b) = ULt;
        slt(a, b) = SLt;
        select(condition, a, b) = Select;
        pack(low, high) = Pack;
        lo(a) = Lo;
        hi(a) = Hi;
    }

    with_constant! {
        add_imm = Add;
        mul_imm = Mul;
        and_imm = And;
        or_imm = Or;
        shl_imm = Shl;
        shr_imm = Shr;
        sar_imm = Sar;
        eq_imm = Eq;
        ult_imm = ULt;
    }

    /// Whether a ≠ b.
    pub fn ne(&mut self, a: Value, b: Value) -> Value {
        let equal = self.eq(a, b);
        self.not(equal)
    }

    /// Whether a ≤ b, unsigned.
    pub fn ule(&mut self, a: Value, b: Value) -> Value {
        let greater = self.ult(b, a);
        self.not(greater)
    }

    /// Whether a ≤ b, signed.
    pub fn sle(&mut self, a: Value, b: Value) -> Value {
        let greater = self.slt(b, a);
        self.not(greater)
    }

    /// Whether an integer has any bit set.
    pub fn nonzero(&mut self, a: Value) -> Value {
        let zero = self.eq_imm(a, 0);
        self.not(zero)
    }

    /// A Bool as a B32 that is 1 or 0.
    pub fn flag(&mut self, truth: Value) -> Value {
        let (one, zero) = (self.u32(1), self.u32(0));
        self.select(truth, one, zero)
    }

    /// `width` bits (1 to 32) of a B32 from bit `offset` on, zero-extended.
    pub fn field(&mut self, a: Value, offset: u32, width: u32) -> Value {
        let shifted = self.shr_imm(a, offset);
        if offset + width >= 32 { shifted } else { self.and_imm(shifted, (1 << width) - 1) }
    }

    /// The same, sign-extended. The field must end at or below bit 32.
    pub fn signed_field(&mut self, a: Value, offset: u32, width: u32) -> Value {
        let shifted = self.shl_imm(a, 32 - offset - width);
        self.sar_imm(shifted, 32 - width)
    }

    /// A B32 zero-extended to a B64.
    pub fn widen(&mut self, a: Value) -> Value {
        let zero = self.u32(0);
        self.pack(a, zero)
    }

    /// A B32 sign-extended to a B64.
    pub fn widen_signed(&mut self, a: Value) -> Value {
        let sign = self.sar_imm(a, 31);
        self.pack(a, sign)
    }

    /// [`Alu::Float`].
    pub fn float(&mut self, op: FloatOp, format: Float, args: &[Value]) -> Value {
        self.alu(Alu::Float(op, format), args)
    }

    /// [`Alu::Convert`].
    pub fn convert(&mut self, from: Float, to: Float, a: Value) -> Value {
        self.alu(Alu::Convert { from, to }, &[a])
    }

    /// A single as a half, rounded toward zero.
    pub fn half_toward_zero(&mut self, a: Value) -> Value {
        let cut = self.alu(Alu::CutToHalf, &[a]);
        self.convert(Float::F32, Float::F16, cut)
    }

    /// Any exchange between lanes.
    pub fn lanes(&mut self, op: Lanes, args: &[Value]) -> Value {
        let ty = match op {
            Lanes::Ballot => self.wave().mask_type(),
            Lanes::Bit | Lanes::Any | Lanes::QuadAny => Type::Bool,
            _ => Type::B32,
        };
        self.emit(Op::Lanes(op), ty, args)
    }

    /// [`Lanes::Ballot`].
    pub fn ballot(&mut self, mask: Value) -> Value {
        self.lanes(Lanes::Ballot, &[mask])
    }

    /// [`Lanes::Bit`].
    pub fn lane_bit(&mut self, bits: Value) -> Value {
        self.lanes(Lanes::Bit, &[bits])
    }

    /// [`Lanes::Any`].
    pub fn any(&mut self, mask: Value) -> Value {
        self.lanes(Lanes::Any, &[mask])
    }

    /// One dword of a result. A B32 is its own only dword.
    pub fn extract(&mut self, words: Value, index: u8) -> Value {
        if self.ty(words) == Type::B32 { words } else { self.emit(Op::Extract(index), Type::B32, &[words]) }
    }

    /// [`Op::Load`]. Take the result apart with [`Self::extract`].
    pub fn load(&mut self, memory: Memory, address: Value, mask: Value) -> Value {
        let (memory, address) = self.locate_memory(memory, address);
        let ty = match memory.width {
            Width::Dwords(count) if count > 1 => Type::Words(count),
            _ => Type::B32,
        };
        self.emit(Op::Load(memory), ty, &[address, mask])
    }

    /// [`Op::Store`].
    pub fn store(&mut self, memory: Memory, address: Value, mask: Value, data: &[Value]) {
        let (memory, address) = self.locate_memory(memory, address);
        let args: SmallVec<[Value; 6]> = [address, mask].into_iter().chain(data.iter().copied()).collect();
        self.emit(Op::Store(memory), Type::Void, &args);
    }

    /// [`Op::Atomic`]. `operands` are the data and, for a compare-and-swap, the comparand.
    pub fn atomic(&mut self, space: Space, op: Atomic, address: Value, mask: Value, operands: &[Value]) -> Value {
        let (space, address) = self.locate(space, address);
        let args: SmallVec<[Value; 4]> = [address, mask].into_iter().chain(operands.iter().copied()).collect();
        self.emit(Op::Atomic(space, op), self.ty(operands[0]), &args)
    }

    /// [`Op::Barrier`].
    pub fn barrier(&mut self) {
        self.emit(Op::Barrier, Type::Void, &[]);
    }

    /// [`Op::Fence`].
    pub fn fence(&mut self) {
        self.emit(Op::Fence, Type::Void, &[]);
    }

    /// [`Op::Fault`].
    pub fn fault(&mut self, kind: FaultKind, mask: Value) {
        self.emit(Op::Fault(kind), Type::Void, &[mask]);
    }

    /// LDS that lives in a buffer is still how a wave's lanes talk, with no barrier between.
    fn locate_memory(&mut self, memory: Memory, address: Value) -> (Memory, Value) {
        let (space, address) = self.locate(memory.space, address);
        let coherent = memory.coherent || space != memory.space;
        let unaligned = memory.unaligned && !self.possible_bits(address).is_multiple_of(memory.width.unit().into());
        (Memory { space, coherent, unaligned, ..memory }, address)
    }

    fn locate(&mut self, space: Space, address: Value) -> (Space, Value) {
        match (space, self.lds_home) {
            (Space::Lds, Some((buffer, base))) => (Space::System(buffer), self.add(base, address)),
            _ => (space, address),
        }
    }
}
