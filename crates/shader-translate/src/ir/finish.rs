//! Tidies a function once all of it is built.

use super::{BlockId, Function, Op, Terminator, Type, Value};

/// For each value, the one that stands for it. It is empty if each stands for itself.
#[derive(Default)]
pub(super) struct Aliases(Vec<Value>);

impl Aliases {
    #[inline]
    fn of(&mut self, mut value: Value) -> Value {
        while let Some(&next) = self.0.get(value.index()).filter(|&&next| next != value) {
            self.0[value.index()] = self.0[next.index()];
            value = next;
        }
        value
    }
}

impl Function {
    /// Finds each of `phis` that only ever holds one value.
    pub(super) fn trivial_phis(&self, mut phis: Vec<Value>) -> Aliases {
        // A loop's phi may become trivial only after those of the loops inside it.
        const MAX_ROUNDS: usize = 16;
        let mut aliases = Aliases((0..self.value_count() as u32).map(Value).collect());
        phis.sort_unstable_by_key(|&phi| self.block_of(phi));
        for _ in 0..MAX_ROUNDS {
            let before = phis.len();
            phis.retain(|&phi| {
                let mut only = None;
                for &arg in self.args(phi) {
                    let arg = aliases.of(arg);
                    if arg != phi && *only.get_or_insert(arg) != arg {
                        return true;
                    }
                }
                only.map(|only| aliases.0[phi.index()] = only).is_none()
            });
            if phis.len() == before {
                break;
            }
        }
        aliases
    }

    /// Lists, block by block, the `effects` and all that they and the branches depend on.
    pub(super) fn place_live_values(&mut self, effects: Vec<Value>, mut aliases: Aliases) {
        let (mut live, mut pending) = (vec![false; self.value_count()], effects);
        pending.iter().for_each(|effect| live[effect.index()] = true);
        pending.reserve(64);
        let mut reach = |value: &mut Value, pending: &mut Vec<Value>| {
            *value = aliases.of(*value);
            if !std::mem::replace(&mut live[value.index()], true) {
                pending.push(*value);
            }
        };
        for block in &mut self.blocks {
            if let Terminator::Branch { condition, .. } = &mut block.terminator {
                reach(condition, &mut pending);
            }
        }
        // A block's last two bounds first count its phis and its body, and then move through them.
        let part = |op: &Op| if matches!(op, Op::Phi) { 1 } else { 2 };
        while let Some(value) = pending.pop() {
            let instruction = &mut self.instructions[value.index()];
            self.blocks[instruction.block.index()].bounds[part(&instruction.op)] += 1;
            for arg in instruction.operands.get_mut(&mut self.spilled) {
                reach(arg, &mut pending);
            }
        }
        let mut end = 0;
        for block in &mut self.blocks {
            let [_, phis, body] = block.bounds;
            block.bounds = [end, end, end + phis];
            end += phis + body;
        }
        self.order = vec![Value(0); end as usize];
        for (index, (instruction, &is_live)) in self.instructions.iter().zip(&live).enumerate() {
            if is_live {
                let next = &mut self.blocks[instruction.block.index()].bounds[part(&instruction.op)];
                self.order[*next as usize] = Value(index as u32);
                *next += 1;
            }
        }
    }

    /// Works out again what the phis hid. It guesses that every loop's phi is uniform, and sweeps
    /// forward until no back edge says otherwise.
    pub(super) fn infer_through_phis(&mut self) {
        /// After so many sweeps, only the phis that were promised to be uniform are guessed to be.
        const MAX_SWEEPS: usize = 8;
        let headers = self.block_ids().filter(|&block| self.is_loop_header(block));
        let mut guesses: Vec<(Value, bool)> =
            headers.flat_map(|header| self.phis(header)).map(|&phi| (phi, self.is_uniform(phi))).collect();
        guesses.iter().for_each(|(phi, _)| self.instructions[phi.index()].uniform = true);
        let mut from = Some(BlockId::ENTRY);
        for sweep in 0.. {
            let Some(first) = from.take() else { break };
            self.sweep(first);
            guesses.retain(|&(phi, promised)| {
                let was_guessed = self.is_uniform(phi);
                let holds = was_guessed
                    && (promised || sweep < MAX_SWEEPS)
                    && self.args(phi).iter().all(|&arg| self.is_uniform(arg));
                if was_guessed && !holds {
                    self.instructions[phi.index()].uniform = false;
                    from.get_or_insert(self.block_of(phi));
                }
                holds
            });
        }
    }

    fn sweep(&mut self, from: BlockId) {
        for index in self.block(from).bounds[0] as usize..self.order.len() {
            let value = self.order[index];
            let instruction = &self.instructions[value.index()];
            let args = instruction.operands.get(&self.spilled);
            let mut operands = args.iter().map(|arg| &self.instructions[arg.index()]);
            let uniform = match instruction.op {
                Op::Const(_) => continue,
                Op::Phi if self.is_loop_header(instruction.block) => {
                    instruction.uniform && operands.all(|arg| arg.uniform || arg.block >= instruction.block)
                }
                Op::Alu(_) => operands.all(|arg| arg.uniform),
                op => op.is_uniform(operands.all(|arg| arg.uniform)),
            };
            if instruction.ty == Type::Bool {
                self.instructions[value.index()].samples = self.infer_samples(value, instruction.op, args);
            }
            self.instructions[value.index()].uniform = uniform;
        }
    }
}
