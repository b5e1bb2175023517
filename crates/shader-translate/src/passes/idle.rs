//! Proves that a lane loses nothing by going its own way at a branch.
//!
//! A wave takes a branch on "any lane of this mask" for the sake of other lanes, and drags along a
//! lane that is not in the mask. Alone, that lane would take the other side. The two agree if,
//! whichever way the wave then goes, the lane has no effect on memory and rejoins its own path with
//! the values that it would have had. That is shown by running the wave on symbols.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::facts::{Facts, Known, logic};
use crate::ir::{Alu, BlockId, Effect, Function, Lanes, Op, Terminator, Type, Value};

/// How many steps all proofs together may take, for each value of the function.
const FUEL_PER_VALUE: usize = 48;
/// How many empty blocks the lane's own path is followed through.
const MAX_PATH: usize = 6;

/// What the dragged lane holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Symbol {
    Truth(bool),
    /// What this value was at the branch.
    Old(Value),
    Unknown,
}

type Symbols = SmallVec<[Symbol; 8]>;

/// Where the lane's own path can be rejoined.
struct Goal {
    block: BlockId,
    phis: Symbols,
    /// Whether the lane does nothing more from there on.
    is_end: bool,
}

pub(super) struct Prover<'a> {
    function: &'a Function,
    facts: &'a Facts<'a>,
    /// The last block that uses each value.
    last_use: Vec<BlockId>,
    fuel: usize,
    /// What is known at the branch, to the lane that leaves.
    known: Known,
    branch: BlockId,
    symbols: Vec<Option<Symbol>>,
    assigned: Vec<Value>,
}

impl<'a> Prover<'a> {
    pub fn new(function: &'a Function, facts: &'a Facts<'a>) -> Self {
        let mut last_use = vec![BlockId::ENTRY; function.value_count()];
        function.for_each_use(|value, block| last_use[value.index()] = last_use[value.index()].max(block));
        Self {
            function,
            facts,
            last_use,
            fuel: 4096 + FUEL_PER_VALUE * function.value_count(),
            known: Known::default(),
            branch: BlockId::ENTRY,
            symbols: vec![None; function.value_count()],
            assigned: Vec::new(),
        }
    }

    /// Whether a lane may go from `branch` to `own` while its wave goes to `dragged`.
    pub fn may_leave(&mut self, branch: BlockId, own: BlockId, dragged: BlockId) -> bool {
        let Some(known) = self.facts.between(branch, own) else { return true };
        (self.known, self.branch) = (known, branch);
        self.forget();
        let goal = self.follow(own);
        self.forget();
        self.drag(dragged, &goal).is_some()
    }

    fn forget(&mut self) {
        for value in self.assigned.drain(..) {
            self.symbols[value.index()] = None;
        }
    }

    /// Follows the lane's own path through blocks that do nothing.
    fn follow(&mut self, mut block: BlockId) -> Goal {
        let mut source = self.branch;
        let mut steps = 0;
        loop {
            let phis = self.operands(source, block);
            let contents = self.function.block(block);
            let is_idle = self.function.body(block).len() < 64 && self.run(block, &phis, false).is_some();
            match contents.terminator {
                Terminator::Jump(next)
                    if is_idle && steps < MAX_PATH && source < block && self.ends_in(block, next) =>
                {
                    (source, block, steps) = (block, next, steps + 1);
                }
                terminator => return Goal { block, phis, is_end: is_idle && terminator == Terminator::Return },
            }
        }
    }

    /// Whether `next` comes later than `block`, and gets that block's values only through its phis.
    fn ends_in(&self, block: BlockId, next: BlockId) -> bool {
        next > block && self.function.contents(block).iter().all(|value| self.last_use[value.index()] <= block)
    }

    /// Runs every path that the wave may take, in sweeps: forward first, then round the innermost loop.
    fn drag(&mut self, first: BlockId, goal: &Goal) -> Option<()> {
        let mut ahead = BTreeMap::new();
        let mut headers: BTreeMap<BlockId, Symbols> = BTreeMap::new();
        let mut again = BTreeMap::new();
        let mut edges: SmallVec<[BlockId; 2]> = [first].into_iter().collect();
        let mut block = self.branch;
        loop {
            for target in edges.drain(..) {
                let operands = self.operands(block, target);
                if target == goal.block {
                    let rejoins = goal.is_end || operands == goal.phis && self.keeps_live_values(target);
                    require(rejoins)?;
                    continue;
                }
                require(goal.is_end || self.may_still_reach(goal.block, block, target))?;
                if target > block {
                    meet(&mut ahead, target, operands);
                } else if meet(&mut headers, target, operands) {
                    again.insert(target, Symbols::from_slice(&headers[&target]));
                }
            }
            let Some((next, mut phis)) = ahead.pop_first().or_else(|| again.pop_last()) else { return Some(()) };
            if self.function.is_loop_header(next) {
                meet(&mut headers, next, phis);
                phis = Symbols::from_slice(&headers[&next]);
            }
            block = next;
            self.run(block, &phis, goal.is_end)?;
            match self.function.block(block).terminator {
                Terminator::Return => require(goal.is_end)?,
                Terminator::Jump(target) => edges.push(target),
                Terminator::Branch { condition, then, otherwise } => match self.symbol(condition) {
                    Symbol::Truth(truth) => edges.push(if truth { then } else { otherwise }),
                    _ => edges.extend([then, otherwise]),
                },
            }
        }
    }

    /// Whether a wave that goes from `source` to `target` can come to `goal` without first starting it anew.
    fn may_still_reach(&self, goal: BlockId, source: BlockId, target: BlockId) -> bool {
        if goal > self.branch && target > goal {
            return false;
        }
        let is_back_edge = target <= source;
        !is_back_edge || goal < target || self.function.block(target).predecessors.iter().all(|&latch| latch < goal)
    }

    /// Whether going round a loop left alone each value that is used from `goal` on.
    fn keeps_live_values(&mut self, goal: BlockId) -> bool {
        self.fuel = self.fuel.saturating_sub(self.assigned.len() / 4);
        self.assigned.iter().all(|&value| {
            let home = self.function.block_of(value);
            home >= goal || self.last_use[value.index()] < goal || self.symbol(value) == self.old(value)
        })
    }

    /// Runs a block, and fails if the lane may have an effect in it.
    fn run(&mut self, block: BlockId, phis: &[Symbol], passes_barriers: bool) -> Option<()> {
        self.fuel = self.fuel.checked_sub(1 + self.function.contents(block).len())?;
        for (&phi, &symbol) in self.function.phis(block).iter().zip(phis) {
            self.assign(phi, symbol);
        }
        for &value in self.function.body(block) {
            let (op, args) = (self.function.op(value), self.function.args(value));
            match op {
                Op::Alu(_) | Op::Fence => {}
                Op::Barrier => require(passes_barriers)?,
                _ if op.effect() == Effect::Writes => {
                    let mask = args[usize::from(matches!(op, Op::Store(_) | Op::Atomic(..)))];
                    require(self.symbol(mask) == Symbol::Truth(false))?;
                }
                _ => {}
            }
            self.assign(value, self.compute(value, op, args));
        }
        Some(())
    }

    fn compute(&self, value: Value, op: Op, args: &[Value]) -> Symbol {
        let truth = |index: usize| match self.symbol(args[index]) {
            Symbol::Truth(truth) => Some(truth),
            _ => None,
        };
        match op {
            Op::Lanes(Lanes::Any) if truth(0) == Some(true) => return Symbol::Truth(true),
            Op::Alu(Alu::Select) if let Some(truth) = truth(0) => return self.symbol(args[if truth { 1 } else { 2 }]),
            Op::Alu(op) if self.function.ty(value) == Type::Bool => {
                if let Some(truth) = logic(op, truth) {
                    return Symbol::Truth(truth);
                }
                if let Some(side) = (0..args.len()).find(|&side| truth(side) == neutral(op) && neutral(op).is_some()) {
                    return self.symbol(args[1 - side]);
                }
            }
            Op::Alu(_) | Op::Extract(_) | Op::Lanes(Lanes::Bit | Lanes::CountBelow { .. }) => {}
            _ => return Symbol::Unknown,
        }
        let is_as_it_was = |&arg: &Value| self.symbols[arg.index()].is_none_or(|symbol| symbol == self.old(arg));
        if args.iter().all(is_as_it_was) { self.old(value) } else { Symbol::Unknown }
    }

    #[inline(always)]
    fn assign(&mut self, value: Value, symbol: Symbol) {
        if self.symbols[value.index()].replace(symbol).is_none() {
            self.assigned.push(value);
        }
    }

    fn operands(&self, source: BlockId, target: BlockId) -> Symbols {
        let side = self.function.predecessor_index(source, target);
        let mut symbols = Symbols::with_capacity(self.function.phis(target).len());
        self.function.phis(target).iter().for_each(|&phi| symbols.push(self.symbol(self.function.args(phi)[side])));
        symbols
    }

    #[inline(always)]
    fn symbol(&self, value: Value) -> Symbol {
        self.symbols[value.index()].unwrap_or_else(|| self.old(value))
    }

    /// What a value was at the branch, in its simplest form. Nothing is known of later blocks' values.
    fn old(&self, mut value: Value) -> Symbol {
        const REACH: usize = 8;
        let truth = |value| self.facts.truth(value, &self.known);
        for _ in 0..REACH {
            if self.function.block_of(value) > self.branch {
                break;
            }
            value = match (self.function.op(value), self.function.args(value)) {
                // What the lane would see alone says nothing of its wave.
                (Op::Lanes(Lanes::Any), &[mask]) if truth(mask) != Some(true) => return Symbol::Unknown,
                _ if self.function.ty(value) == Type::Bool
                    && let Some(truth) = truth(value) =>
                {
                    return Symbol::Truth(truth);
                }
                (Op::Alu(Alu::Select), &[condition, a, b]) if let Some(truth) = truth(condition) => {
                    if truth {
                        a
                    } else {
                        b
                    }
                }
                (Op::Alu(op @ (Alu::And | Alu::Or | Alu::Xor)), &[a, b]) if self.function.ty(a) == Type::Bool => {
                    match [a, b].map(|side| truth(side) == neutral(op)) {
                        [true, _] => b,
                        [_, true] => a,
                        _ => break,
                    }
                }
                _ => break,
            };
        }
        Symbol::Old(value)
    }
}

/// Fails a proof unless a condition holds.
fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

/// The operand with which a logical operation gives its other one.
fn neutral(op: Alu) -> Option<bool> {
    matches!(op, Alu::And | Alu::Or | Alu::Xor).then_some(op == Alu::And)
}

/// Adds another way into a block, and says whether that changed what its phis may hold.
fn meet(arrivals: &mut BTreeMap<BlockId, Symbols>, block: BlockId, operands: Symbols) -> bool {
    let Some(phis) = arrivals.get_mut(&block) else { return arrivals.insert(block, operands).is_none() };
    let mut changed = false;
    for (phi, operand) in phis.iter_mut().zip(operands) {
        if *phi != operand && *phi != Symbol::Unknown {
            *phi = Symbol::Unknown;
            changed = true;
        }
    }
    changed
}
