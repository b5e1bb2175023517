//! Tidies a function once all of it is built.

use super::{Alu, Effect, Function, Input, Lanes, Op, Terminator, Type, Users, Value};

impl Function {
    /// Replaces each phi that only ever holds one value with that value.
    pub(super) fn remove_trivial_phis(&mut self) {
        // A loop's phi may become trivial only after those of the loops inside it.
        const MAX_ROUNDS: usize = 16;
        if self.blocks.iter().all(|block| block.phis.is_empty()) {
            return;
        }
        let mut alias: Vec<Value> = (0..self.value_count() as u32).map(Value).collect();
        let find = |alias: &mut [Value], mut value: Value| {
            while alias[value.index()] != value {
                alias[value.index()] = alias[alias[value.index()].index()];
                value = alias[value.index()];
            }
            value
        };
        let mut phis: Vec<Value> = self.blocks.iter().flat_map(|block| block.phis.iter().copied()).collect();
        for _ in 0..MAX_ROUNDS {
            let before = phis.len();
            phis.retain(|&phi| {
                let mut others = self.args(phi).iter().map(|&arg| find(&mut alias, arg)).filter(|&arg| arg != phi);
                let only = others.next().filter(|&first| others.all(|other| other == first));
                only.map(|only| alias[phi.index()] = only).is_none()
            });
            if phis.len() == before {
                break;
            }
        }
        for arg in &mut self.args {
            *arg = find(&mut alias, *arg);
        }
        for block in &mut self.blocks {
            if let Terminator::Branch { condition, .. } = &mut block.terminator {
                *condition = find(&mut alias, *condition);
            }
        }
    }

    pub(super) fn remove_dead_values(&mut self) {
        let mut live = vec![false; self.value_count()];
        let mut pending: Vec<Value> = Vec::with_capacity(live.len());
        for block in &self.blocks {
            pending.extend(block.body.iter().filter(|&&value| self.op(value).effect() == Effect::Writes));
            if let Terminator::Branch { condition, .. } = block.terminator {
                pending.push(condition);
            }
        }
        while let Some(value) = pending.pop() {
            if !std::mem::replace(&mut live[value.index()], true) {
                pending.extend(self.args(value).iter().filter(|arg| !live[arg.index()]));
            }
        }
        for block in &mut self.blocks {
            block.phis.retain(|value| live[value.index()]);
            block.body.retain(|value| live[value.index()]);
        }
    }

    /// Takes every value for uniform, then follows differences between lanes from where they start.
    /// Only the phis of loops were guessed at while building.
    pub(super) fn find_uniform_values(&mut self) {
        if self.blocks.iter().all(|block| block.phis.is_empty()) && self.blocks.len() == 1 {
            return;
        }
        let users = Users::of(self);
        let mut pending: Vec<Value> = self.values().filter(|&value| !self.op(value).is_uniform(true)).collect();
        for instruction in &mut self.instructions {
            instruction.uniform = true;
        }
        while let Some(value) = pending.pop() {
            if std::mem::replace(&mut self.instructions[value.index()].uniform, false) {
                let affected = |user: &&Value| self.is_uniform(**user) && !self.op(**user).is_uniform(false);
                pending.extend(users.get(value).iter().filter(affected));
            }
        }
    }

    /// The bits that may be set in an integer.
    pub fn possible_bits(&self, value: Value) -> u64 {
        match self.instructions[value.index()] {
            super::Instruction { op: Op::Const(bits), .. } => bits,
            super::Instruction { ty: Type::B64, possible, .. } => u64::from(possible) | u64::MAX << 32,
            instruction => instruction.possible.into(),
        }
    }

    /// Which of the low 32 bits of a new value may be set.
    pub(super) fn infer_possible_bits(&self, op: Op, args: &[Value]) -> u32 {
        let bits = |index: usize| self.instructions[args[index].index()].possible;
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
            Op::Alu(Alu::BitCount) | Op::Lanes(Lanes::CountBelow { .. }) => 63,
            Op::Load(memory) if memory.width.bytes() < 4 => (1 << (8 * memory.width.bytes())) - 1,
            _ => u32::MAX,
        }
    }
}
