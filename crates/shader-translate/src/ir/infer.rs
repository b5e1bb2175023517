//! What is known of a value from its operands alone.

use super::{Alu, Float, FloatOp, Function, Input, Lanes, Op, Type, Value};

impl Function {
    #[inline(always)]
    pub(super) fn result_type(&self, op: Alu, args: &[Value]) -> Type {
        use FloatOp::{Eq, IsNan, Le, Lt};
        match op {
            Alu::Eq | Alu::ULt | Alu::SLt | Alu::Float(Eq | Lt | Le | IsNan, _) => Type::Bool,
            Alu::Select => self.ty(args[1]),
            Alu::Pack => Type::B64,
            Alu::Lo | Alu::Hi | Alu::ToInt { .. } => Type::B32,
            Alu::Convert { to, .. } | Alu::FromInt { to, .. } => to.ty(),
            _ => self.ty(args[0]),
        }
    }

    /// What the Bool `value` is in 64 lanes in which everything but logic has arbitrary results.
    ///
    /// Logic can prove nothing of two masks that these lanes contradict, so most questions need no search.
    #[inline(always)]
    pub(super) fn infer_samples(&self, value: Value, op: Op, args: &[Value]) -> u64 {
        let samples = |index: usize| self.instructions[args[index].index()].samples;
        let arbitrary = || {
            let mixed = u64::from(value.0).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(value.0)
        };
        match op {
            Op::Const(truth) => truth.wrapping_neg(),
            Op::Alu(Alu::And) => samples(0) & samples(1),
            Op::Alu(Alu::Or) => samples(0) | samples(1),
            Op::Alu(Alu::Not) => !samples(0),
            Op::Lanes(Lanes::QuadAny) => samples(0) | arbitrary(),
            _ => arbitrary(),
        }
    }

    /// The bits that may be set in an integer.
    #[inline]
    pub fn possible_bits(&self, value: Value) -> u64 {
        match self.instructions[value.index()] {
            super::Instruction { op: Op::Const(bits), .. } => bits,
            super::Instruction { ty: Type::B64, possible, .. } => u64::from(possible) | u64::MAX << 32,
            instruction => instruction.possible.into(),
        }
    }

    /// Which of the low 32 bits of a new value may be set.
    #[inline(always)]
    pub(super) fn infer_possible_bits(&self, op: Op, args: &[Value]) -> u32 {
        let mut operands = [0; 3];
        for (bits, arg) in operands.iter_mut().zip(args) {
            *bits = self.instructions[arg.index()].possible;
        }
        let bits = |index: usize| operands[index];
        let narrow = || self.ty(args[0]) == Type::B32;
        let amount = || self.constant(args[1]).filter(|&amount| amount < 32);
        let between = |most: u64, zeros: u32| {
            let high = u64::MAX.checked_shr(most.leading_zeros()).unwrap_or(0) as u32;
            high & u32::MAX.checked_shl(zeros).unwrap_or(0)
        };
        match op {
            Op::Const(constant) => constant as u32,
            Op::Input(Input::LaneId) => self.wave.lanes() - 1,
            Op::Input(Input::LocalId(_)) => 1023,
            Op::Input(Input::WaveId) => 31,
            Op::Alu(Alu::And) => bits(0) & bits(1),
            Op::Alu(Alu::Or | Alu::Xor | Alu::UMin | Alu::UMax | Alu::SMin | Alu::SMax) => bits(0) | bits(1),
            Op::Alu(Alu::Select) => bits(1) | bits(2),
            Op::Alu(Alu::Pack | Alu::Lo) | Op::Lanes(Lanes::Read | Lanes::ReadFirst) => bits(0),
            Op::Alu(Alu::Shl) => amount().map_or(u32::MAX, |amount| bits(0) << amount),
            Op::Alu(Alu::Shr) if narrow() => amount().map_or(between(bits(0).into(), 0), |amount| bits(0) >> amount),
            Op::Alu(Alu::Add) => between(u64::from(bits(0)) + u64::from(bits(1)), (bits(0) | bits(1)).trailing_zeros()),
            Op::Alu(Alu::Sub) => between(u64::MAX, (bits(0) | bits(1)).trailing_zeros()),
            Op::Alu(Alu::Mul) => {
                between(u64::from(bits(0)) * u64::from(bits(1)), bits(0).trailing_zeros() + bits(1).trailing_zeros())
            }
            Op::Alu(Alu::Convert { to: Float::F16, .. }) => 0xffff,
            Op::Alu(Alu::BitCount) | Op::Lanes(Lanes::CountBelow { .. }) => 63,
            Op::Load(memory) if memory.width.bytes() < 4 => (1 << (8 * memory.width.bytes())) - 1,
            _ => u32::MAX,
        }
    }
}
