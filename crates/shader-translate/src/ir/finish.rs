//! Tidies a function once all of it is built.

use super::{Alu, Effect, Function, Input, Lanes, Op, Terminator, Type, Value};

impl Function {
    /// Replaces each phi that only ever holds one value with that value.
    pub(super) fn remove_trivial_phis(&mut self) {
        // A loop's phi may become trivial only after those of the loops inside it.
        const MAX_ROUNDS: usize = 16;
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

    /// Sweeps backward, since users follow their operands. What a loop's phi needs from further on
    /// is followed by itself.
    pub(super) fn remove_dead_values(&mut self) {
        let mut live = vec![false; self.value_count()];
        let mut behind: Vec<Value> = Vec::new();
        for (id, block) in self.block_ids().rev().zip(self.blocks.iter().rev()) {
            if let Terminator::Branch { condition, .. } = block.terminator {
                live[condition.index()] = true;
            }
            for &value in block.body.iter().rev() {
                if live[value.index()] || self.op(value).effect() == Effect::Writes {
                    live[value.index()] = true;
                    self.args(value).iter().for_each(|arg| live[arg.index()] = true);
                }
            }
            for &phi in &block.phis {
                if live[phi.index()] {
                    behind.extend(self.args(phi));
                }
            }
            while let Some(value) = behind.pop() {
                let is_passed = self.block_of(value) >= id;
                if !std::mem::replace(&mut live[value.index()], true) && is_passed {
                    behind.extend(self.args(value));
                }
            }
        }
        for block in &mut self.blocks {
            block.phis.retain(|value| live[value.index()]);
            block.body.retain(|value| live[value.index()]);
        }
    }

    /// Guesses that every loop's phi is uniform, and sweeps forward until no back edge says otherwise.
    pub(super) fn find_uniform_values(&mut self) {
        /// After so many sweeps, only the phis that were promised to be uniform are guessed to be.
        const MAX_SWEEPS: usize = 8;
        let phis = self.blocks.iter().flat_map(|block| block.phis.iter().copied());
        let mut guesses: Vec<(Value, bool)> = phis
            .filter(|&phi| self.is_loop_header(self.block_of(phi)))
            .map(|phi| (phi, self.is_uniform(phi)))
            .collect();
        guesses.iter().for_each(|(phi, _)| self.instructions[phi.index()].uniform = true);
        for sweep in 0.. {
            self.sweep_uniform();
            let before = guesses.len();
            guesses.retain(|&(phi, promised)| {
                let holds = self.is_uniform(phi)
                    && (promised || sweep < MAX_SWEEPS)
                    && self.args(phi).iter().all(|&arg| self.is_uniform(arg));
                self.instructions[phi.index()].uniform = holds;
                holds
            });
            if guesses.len() == before {
                break;
            }
        }
    }

    fn sweep_uniform(&mut self) {
        for (id, block) in self.block_ids().zip(&self.blocks) {
            let is_header = self.is_loop_header(id);
            for (index, &value) in block.phis.iter().chain(&block.body).enumerate() {
                let instruction = self.instructions[value.index()];
                let args = &self.args[instruction.first_arg as usize..][..instruction.arg_count as usize];
                let uniform = |arg: &Value| self.instructions[arg.index()];
                self.instructions[value.index()].uniform = if is_header && index < block.phis.len() {
                    instruction.uniform && args.iter().map(uniform).all(|arg| arg.uniform || arg.block >= id)
                } else {
                    instruction.op.is_uniform(args.iter().all(|arg| uniform(arg).uniform))
                };
            }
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
    #[inline]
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
            Op::Alu(Alu::HalfTowardZero) => 0xffff,
            Op::Alu(Alu::BitCount) | Op::Lanes(Lanes::CountBelow { .. }) => 63,
            Op::Load(memory) if memory.width.bytes() < 4 => (1 << (8 * memory.width.bytes())) - 1,
            _ => u32::MAX,
        }
    }
}
