//! Decides whether each lane of a compute wave may run by itself.
//!
//! Alone, a lane takes "any lane" and "the first lane" for itself. That gives what its wave would have given if
//! the first lane is only asked for what all lanes agree on, and a vote only ever decides a branch which the lane can
//! take or leave without harm. The [`Prover`] shows the last. Exchange through memory is not looked at here.

use super::facts::{Facts, Known};
use super::idle::Prover;
use crate::ir::{Alu, BlockId, Function, Lanes, Op, Space, Terminator, Type, Value};

/// Whether every lane gets the results that it would get in its wave if it runs alone.
pub(super) fn lanes_are_independent(function: &Function, facts: &Facts) -> bool {
    let Ok(branches) = Votes::new(function, facts).branches() else { return false };
    if branches.is_empty() {
        return true;
    }
    let mut prover = Prover::new(function, facts);
    branches.iter().all(|branch| prover.may_leave(branch.block, branch.without_lanes, branch.with_lanes))
}

/// Some result depends on other lanes, in a way that a lone lane cannot follow.
struct Entangled;

/// A branch on whether any lane of a mask is set.
struct VotedBranch {
    block: BlockId,
    /// Where it leads when no lane is, which is where a lone lane outside the mask would go.
    without_lanes: BlockId,
    with_lanes: BlockId,
}

/// Follows each vote to the branches that it decides.
struct Votes<'a> {
    function: &'a Function,
    agreement: Agreement<'a>,
    /// For each Bool that depends on whether any lane of a mask is set, that vote.
    depends_on: Vec<Option<Value>>,
}

impl<'a> Votes<'a> {
    fn new(function: &'a Function, facts: &'a Facts<'a>) -> Self {
        let agreement = Agreement { function, facts, agreed: vec![false; function.value_count()] };
        Self { function, agreement, depends_on: vec![None; function.value_count()] }
    }

    /// The branches at which a lone lane may part from its wave.
    fn branches(mut self) -> Result<Vec<VotedBranch>, Entangled> {
        let (function, facts) = (self.function, self.agreement.facts);
        let mut branches = Vec::new();
        for block in function.block_ids() {
            let Some(known) = facts.within(block) else { continue };
            for &value in function.contents(block) {
                self.agreement.agreed[value.index()] = self.agreement.holds(value, known);
            }
            for &value in function.body(block) {
                self.depends_on[value.index()] = self.vote_behind(value, known)?;
            }
            branches.extend(self.voted_branch(block, known)?);
        }
        let mut phi_operands = function.all_phis().flat_map(|phi| function.args(phi));
        if phi_operands.any(|operand| self.depends_on[operand.index()].is_some()) {
            return Err(Entangled);
        }
        Ok(branches)
    }

    /// The vote that a value depends on, if any. A vote may only be negated, or joined to another scalar condition.
    fn vote_behind(&self, value: Value, known: &Known) -> Result<Option<Value>, Entangled> {
        let (op, args) = (self.function.op(value), self.function.args(value));
        let mut votes = args.iter().filter_map(|arg| self.depends_on[arg.index()]);
        if let Some(vote) = votes.next() {
            let hands_on = matches!(op, Op::Alu(Alu::Not | Alu::And)) && self.function.is_uniform(value);
            return if hands_on && votes.next().is_none() { Ok(Some(vote)) } else { Err(Entangled) };
        }
        match op {
            Op::Lanes(Lanes::Any) if self.agreement.is_unanimous(args[0], known) => Ok(None),
            Op::Lanes(Lanes::Any) => Ok(Some(value)),
            Op::Lanes(Lanes::ReadFirst) if self.agreement.is_read_by_all(args, known) => Ok(None),
            Op::Lanes(Lanes::Bit | Lanes::CountBelow { .. }) => Ok(None),
            Op::Lanes(_) => Err(Entangled),
            _ => Ok(None),
        }
    }

    /// The branch that ends a block, if a vote decides it in which the lane may be absent.
    fn voted_branch(&self, block: BlockId, known: &Known) -> Result<Option<VotedBranch>, Entangled> {
        let Terminator::Branch { condition, then, otherwise } = self.function.block(block).terminator else {
            return Ok(None);
        };
        let Some(vote) = self.depends_on[condition.index()] else { return Ok(None) };
        if self.agreement.is_set(vote, known) {
            return Ok(None);
        }
        Ok(Some(if self.truth_without_lanes(condition)? {
            VotedBranch { block, without_lanes: then, with_lanes: otherwise }
        } else {
            VotedBranch { block, without_lanes: otherwise, with_lanes: then }
        }))
    }

    /// What a condition is when its vote finds no lane, if that alone decides it.
    fn truth_without_lanes(&self, condition: Value) -> Result<bool, Entangled> {
        // The operations from the condition down to its vote.
        let mut chain = Vec::new();
        let mut value = condition;
        while let Some(&operand) = self.function.args(value).iter().find(|arg| self.depends_on[arg.index()].is_some()) {
            chain.push(self.function.op(value));
            value = operand;
        }
        let mut truth = false;
        for op in chain.into_iter().rev() {
            if op == Op::Alu(Alu::Not) {
                truth = !truth;
            } else if truth {
                // The conjunction is left to its other operand.
                return Err(Entangled);
            }
        }
        Ok(truth)
    }
}

/// Which values are the same in all the lanes that are active where they are computed.
struct Agreement<'a> {
    function: &'a Function,
    facts: &'a Facts<'a>,
    agreed: Vec<bool>,
}

impl Agreement<'_> {
    fn holds(&self, value: Value, known: &Known) -> bool {
        let args = self.function.args(value);
        let agreed = |arg: &Value| self.agreed[arg.index()];
        self.function.is_uniform(value)
            || match self.function.op(value) {
                Op::Alu(Alu::Select) if self.is_set(args[0], known) => agreed(&args[1]),
                Op::Alu(_) | Op::Extract(_) => args.iter().all(agreed),
                Op::Load(memory) => {
                    memory.space != Space::Scratch && agreed(&args[0]) && self.is_unanimous(args[1], known)
                }
                _ => false,
            }
    }

    fn is_set(&self, mask: Value, known: &Known) -> bool {
        self.function.ty(mask) == Type::Bool && self.facts.truth(mask, known) == Some(true)
    }

    /// Whether a mask holds either every active lane or none.
    fn is_unanimous(&self, mask: Value, known: &Known) -> bool {
        if self.is_set(mask, known) || self.agreed[mask.index()] {
            return true;
        }
        let Some([a, b]) = self.function.operands_of(mask, Alu::And) else { return false };
        self.is_set(a, known) && self.agreed[b.index()] || self.is_set(b, known) && self.agreed[a.index()]
    }

    /// Whether reading the first active lane gives each lane its own value.
    fn is_read_by_all(&self, args: &[Value], known: &Known) -> bool {
        self.agreed[args[0].index()] && self.is_set(args[1], known)
    }
}
