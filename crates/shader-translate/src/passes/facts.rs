//! What one lane knows of its masks from the branches that it took.
//!
//! A lane that runs alone takes a branch on "any lane is active" only if it is active itself. So
//! nearly every mask of compiled code is known to it, and the selects on them fall away.

use smallvec::SmallVec;

use crate::ir::{Alu, BlockId, Function, Lanes, Op, Terminator, Type, Value};

/// How many facts a block keeps. Older ones are forgotten.
const MAX_FACTS: usize = 24;
/// How far into a Bool's operands a question looks.
const REACH: u8 = 3;
/// How many times a guess about the loops is tried before guessing stops.
const MAX_GUESSES: usize = 6;

/// Bools that are known at some point of a program.
#[derive(Clone, Copy, Default)]
pub(super) struct Known {
    /// Each value's number, above its truth.
    facts: [u32; MAX_FACTS],
    count: usize,
    /// A bit for each of those numbers, modulo 64.
    numbers: u64,
}

impl Known {
    #[inline(always)]
    fn get(&self, value: Value) -> Option<bool> {
        if self.numbers >> (value.0 % 64) & 1 == 0 {
            return None;
        }
        self.facts[..self.count].iter().find(|&&fact| fact >> 1 == value.0).map(|fact| fact & 1 == 1)
    }

    fn add(&mut self, value: Value, truth: bool) {
        if self.count == MAX_FACTS {
            self.facts.copy_within(1.., 0);
            self.count -= 1;
        }
        self.facts[self.count] = value.0 << 1 | u32::from(truth);
        self.count += 1;
        self.numbers |= 1 << (value.0 % 64);
    }

    fn shared_with(&self, other: &Self) -> Self {
        let mut shared = Self::default();
        for (value, truth) in self.facts[..self.count].iter().map(|fact| (Value(fact >> 1), fact & 1 == 1)) {
            if other.get(value) == Some(truth) {
                shared.add(value, truth);
            }
        }
        shared
    }

    /// How far into a Bool's operands it is worth looking.
    fn reach(&self) -> u8 {
        if self.count == 0 { 0 } else { REACH }
    }
}

pub(super) struct Facts<'a> {
    function: &'a Function,
    /// The first block in which the lane runs alone. Before it, others may take a branch with it.
    alone_from: BlockId,
    /// What each Bool is known to be where it is computed.
    settled: Vec<Option<bool>>,
    /// What is known on entering each block, if the lane can get there.
    entering: Vec<Option<Known>>,
}

impl<'a> Facts<'a> {
    /// `given` says what the stage knows of an operation's result.
    pub fn new(function: &'a Function, alone_from: BlockId, given: impl Fn(Op) -> Option<bool>) -> Self {
        let mut facts = Self {
            function,
            alone_from,
            settled: vec![None; function.value_count()],
            entering: vec![None; function.blocks().len()],
        };
        // A loop's phi is guessed to keep its first value, until a back edge shows otherwise.
        let mut changes = vec![false; function.value_count()];
        let mut from = BlockId::ENTRY;
        for _ in 0..MAX_GUESSES {
            facts.sweep(from, &given, |phi| changes[phi.index()]);
            let mut first_wrong = None;
            for header in function.block_ids().filter(|&block| function.is_loop_header(block)) {
                let mut edges = None;
                for &phi in function.phis(header).iter().filter(|phi| facts.settled[phi.index()].is_some()) {
                    let edges = edges.get_or_insert_with(|| facts.edges_into(header, true));
                    if facts.join(phi, edges) != facts.settled[phi.index()] {
                        (changes[phi.index()], first_wrong) = (true, first_wrong.or(Some(header)));
                    }
                }
            }
            let Some(header) = first_wrong else { return facts };
            from = header;
        }
        facts.sweep(BlockId::ENTRY, &given, |_| true);
        facts
    }

    /// What is known in a block, if the lane can get there.
    pub fn within(&self, block: BlockId) -> Option<&Known> {
        self.entering[block.index()].as_ref()
    }

    /// What is known on the way from one block to another, if the lane can go that way.
    pub fn between(&self, source: BlockId, target: BlockId) -> Option<Known> {
        let mut known = *self.within(source)?;
        if let Terminator::Branch { condition, then, .. } = self.function.block(source).terminator {
            if self.truth(condition, &known) == Some(target != then) {
                return None;
            }
            self.assume(&mut known, condition, target == then, 2 * REACH);
        }
        Some(known)
    }

    /// What a Bool is, given what is known.
    #[inline(always)]
    pub fn truth(&self, value: Value, known: &Known) -> Option<bool> {
        self.truth_within(value, known, known.reach())
    }

    #[inline(always)]
    fn truth_within(&self, value: Value, known: &Known, reach: u8) -> Option<bool> {
        match self.settled[value.index()].or_else(|| known.get(value)) {
            None if reach > 0 => self.derive(value, known, reach - 1),
            truth => truth,
        }
    }

    fn derive(&self, value: Value, known: &Known, reach: u8) -> Option<bool> {
        let args = self.function.args(value);
        let operand = |index: usize| self.truth_within(args[index], known, reach);
        match self.function.op(value) {
            Op::Const(bits) => Some(bits != 0),
            Op::Lanes(Lanes::Any | Lanes::QuadAny) => operand(0).filter(|&truth| truth || self.is_alone(value)),
            Op::Alu(op) => logic(op, operand),
            _ => None,
        }
    }

    /// Whether the lane runs alone where a value is computed.
    pub fn is_alone(&self, value: Value) -> bool {
        self.function.block_of(value) >= self.alone_from
    }

    fn assume(&self, known: &mut Known, value: Value, truth: bool, reach: u8) {
        if reach == 0 || self.settled[value.index()].is_some() {
            return;
        }
        match (self.function.op(value), self.function.args(value)) {
            (Op::Alu(Alu::Not), &[a]) => return self.assume(known, a, !truth, reach),
            (Op::Lanes(Lanes::Any | Lanes::QuadAny), &[a]) if !truth || self.is_alone(value) => {
                self.assume(known, a, truth, reach - 1);
            }
            (Op::Alu(op @ (Alu::And | Alu::Or)), &[a, b]) => {
                let neutral = op == Alu::And;
                for (this, other) in [(a, b), (b, a)] {
                    if truth == neutral || self.truth(other, known) == Some(neutral) {
                        self.assume(known, this, truth, reach - 1);
                    }
                }
            }
            (Op::Alu(Alu::Xor), &[a, b]) => {
                for (this, other) in [(a, b), (b, a)] {
                    self.truth(other, known).inspect(|&other| self.assume(known, this, truth != other, reach - 1));
                }
            }
            _ => {}
        }
        known.add(value, truth);
    }

    /// The edges that the lane may take into a block: their place among the phis' operands, and
    /// what is known on them.
    fn edges_into(&self, block: BlockId, with_back_edges: bool) -> SmallVec<[(usize, Known); 2]> {
        let mut edges = SmallVec::new();
        for (side, &source) in self.function.block(block).predecessors.iter().enumerate() {
            if (with_back_edges || source < block)
                && let Some(known) = self.between(source, block)
            {
                edges.push((side, known));
            }
        }
        edges
    }

    fn join(&self, phi: Value, edges: &[(usize, Known)]) -> Option<bool> {
        let mut truths = edges.iter().map(|(side, known)| self.truth(self.function.args(phi)[*side], known));
        truths.next()?.filter(|&first| truths.all(|other| other == Some(first)))
    }

    fn sweep(&mut self, from: BlockId, given: impl Fn(Op) -> Option<bool>, changes: impl Fn(Value) -> bool) {
        let function = self.function;
        let is_bool = |value: &&Value| function.ty(**value) == Type::Bool;
        for id in function.block_ids().skip(from.index()) {
            let edges = self.edges_into(id, false);
            let known = edges.iter().map(|edge| edge.1).reduce(|a, b| a.shared_with(&b)).unwrap_or_default();
            for &phi in function.phis(id).iter().filter(is_bool) {
                let is_stable = !(function.is_loop_header(id) && changes(phi));
                self.settled[phi.index()] = self.join(phi, &edges).filter(|_| is_stable);
            }
            let reach = known.reach().saturating_sub(1);
            for &value in function.body(id).iter().filter(is_bool) {
                self.settled[value.index()] = given(function.op(value)).or_else(|| self.derive(value, &known, reach));
            }
            self.entering[id.index()] = (id == BlockId::ENTRY || !edges.is_empty()).then_some(known);
        }
    }
}

/// Three-valued logic: what an operation on Bools gives, from what is known of each operand.
#[inline(always)]
pub(super) fn logic(op: Alu, operand: impl Fn(usize) -> Option<bool>) -> Option<bool> {
    match op {
        Alu::Not => operand(0).map(|truth| !truth),
        Alu::Xor => Some(operand(0)? != operand(1)?),
        Alu::And | Alu::Or => {
            let decisive = Some(op == Alu::Or);
            match operand(0) {
                first if first == decisive => decisive,
                first => operand(1).filter(|&second| first.is_some() || Some(second) == decisive),
            }
        }
        Alu::Select => operand(if operand(0)? { 1 } else { 2 }),
        _ => None,
    }
}
