//! Integer and logical arithmetic.

use rspirv::spirv::{GlslStd450Op as Glsl, Op};

use super::emitter::{Emitter, Made};
use super::module::Id;
use crate::ir::{Alu, Float, Type, Value};

impl Emitter<'_> {
    #[inline(always)]
    pub(super) fn alu(&mut self, op: Alu, ty: Type, args: &[Value]) -> Made {
        match op {
            Alu::Float(op, format) => return self.float_arithmetic(op, format, args),
            Alu::Convert { from, to: Float::F64 } if self.needs_doubles(from) => {
                return Made::Float(self.widen_single(args[0]));
            }
            Alu::Convert { from: Float::F64, to } if self.needs_doubles(to) => {
                let real = self.float(args[0]);
                return Made::Bits(self.narrow_double(real));
            }
            Alu::Convert { from, to } => {
                let real = self.real(from, args[0]);
                return self.convert(real, from, to);
            }
            Alu::CutToHalf => return Made::Float(self.cut_to_half(args[0])),
            Alu::FromInt { signed, to } => return self.int_to_real(signed, to, args[0]),
            Alu::ToInt { signed, from } => return Made::Bits(self.real_to_int(signed, from, args[0])),
            _ => {}
        }
        let mut operands = [0; 3];
        for (operand, &arg) in operands.iter_mut().zip(args) {
            *operand = self.bits(arg);
        }
        let ([a, b, _], operands, result) = (operands, &operands[..args.len()], self.type_of(ty));
        let logical = |on_bools, on_bits| if ty == Type::Bool { on_bools } else { on_bits };
        let plain = match op {
            Alu::Add => Op::IAdd,
            Alu::Sub => Op::ISub,
            Alu::Mul => Op::IMul,
            Alu::And => logical(Op::LogicalAnd, Op::BitwiseAnd),
            Alu::Or => logical(Op::LogicalOr, Op::BitwiseOr),
            Alu::Xor => logical(Op::LogicalNotEqual, Op::BitwiseXor),
            Alu::Not => logical(Op::LogicalNot, Op::Not),
            Alu::BitCount => Op::BitCount,
            Alu::BitReverse => Op::BitReverse,
            Alu::Eq if self.function.ty(args[0]) == Type::Bool => Op::LogicalEqual,
            Alu::Eq => Op::IEqual,
            Alu::ULt => Op::ULessThan,
            Alu::SLt => Op::SLessThan,
            Alu::Select => Op::Select,
            Alu::Lo => Op::UConvert,
            _ => {
                return Made::Bits(match op {
                    Alu::Shl => self.shift(Op::ShiftLeftLogical, ty, [a, b], args[1]),
                    Alu::Shr => self.shift(Op::ShiftRightLogical, ty, [a, b], args[1]),
                    Alu::Sar => self.shift(Op::ShiftRightArithmetic, ty, [a, b], args[1]),
                    Alu::UMin => self.glsl(Glsl::UMin, result, operands),
                    Alu::UMax => self.glsl(Glsl::UMax, result, operands),
                    Alu::SMin => self.glsl(Glsl::SMin, result, operands),
                    Alu::SMax => self.glsl(Glsl::SMax, result, operands),
                    Alu::FindLsb => self.glsl(Glsl::FindILsb, result, operands),
                    Alu::FindMsb => self.glsl(Glsl::FindUMsb, result, operands),
                    Alu::MulHiU => self.high_product(Op::UMulExtended, a, b),
                    Alu::MulHiS => self.high_product(Op::SMulExtended, a, b),
                    Alu::UDiv => self.quotient(a, b),
                    Alu::Pack => self.pack([a, b]),
                    _ => self.high_half(a),
                });
            }
        };
        Made::Bits(self.op(plain, result, operands))
    }

    /// A `u64` from its halves.
    pub(super) fn pack(&mut self, halves: [Id; 2]) -> Id {
        let (pair, wide) = (self.type_of(Type::Words(2)), self.types.u64);
        let halves = self.op(Op::CompositeConstruct, pair, &halves);
        self.op(Op::Bitcast, wide, &[halves])
    }

    pub(super) fn high_half(&mut self, wide: Id) -> Id {
        let (pair, word) = (self.type_of(Type::Words(2)), self.types.u32);
        let halves = self.op(Op::Bitcast, pair, &[wide]);
        self.op(Op::CompositeExtract, word, &[halves, 1])
    }

    fn shift(&mut self, op: Op, ty: Type, [a, amount]: [Id; 2], source: Value) -> Id {
        let most = if ty == Type::B64 { 63 } else { 31 };
        let fits = self.function.possible_bits(source) <= most.into();
        let amount = if fits { amount } else { self.with_constant(Op::BitwiseAnd, amount, most) };
        let ty = self.type_of(ty);
        self.op(op, ty, &[a, amount])
    }

    fn high_product(&mut self, op: Op, a: Id, b: Id) -> Id {
        let word = self.types.u32;
        let halves = self.ty(Op::TypeStruct, &[word, word]);
        let product = self.op(op, halves, &[a, b]);
        self.op(Op::CompositeExtract, word, &[product, 1])
    }

    fn quotient(&mut self, a: Id, b: Id) -> Id {
        let (word, one, ones) = (self.types.u32, self.u32(1), self.u32(u32::MAX));
        let (is_zero, divisor) = (self.with_constant(Op::IEqual, b, 0), self.glsl(Glsl::UMax, word, &[b, one]));
        let quotient = self.op(Op::UDiv, word, &[a, divisor]);
        self.op(Op::Select, word, &[is_zero, ones, quotient])
    }
}
