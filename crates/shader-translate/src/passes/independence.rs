//! Decides whether each lane of a compute wave may run by itself.

use super::facts::{Facts, Known};
use super::idle::Prover;
use crate::ir::{Alu, BlockId, Function, Lanes, Op, Space, Terminator, Type, Value};

/// Whether every lane gets the results that it would get in its wave if it runs alone, with
/// "any lane" and "the first lane" taken for itself. Exchange through memory is not looked at.
pub(super) fn lanes_are_independent(function: &Function, facts: &Facts) -> bool {
    let mut agreement = Agreement { function, facts, agreed: vec![false; function.value_count()] };
    // For each Bool that depends on whether any lane of a mask is set, that question.
    let mut votes: Vec<Option<Value>> = vec![None; function.value_count()];
    let mut branches = Vec::new();
    for (id, block) in function.block_ids().zip(function.blocks()) {
        let Some(known) = facts.within(id) else { continue };
        for &phi in function.phis(id) {
            agreement.agreed[phi.index()] = function.is_uniform(phi);
        }
        for &value in function.body(id) {
            let (op, args) = (function.op(value), function.args(value));
            agreement.agreed[value.index()] = agreement.holds(value, known);
            let mut voters = args.iter().filter_map(|arg| votes[arg.index()]);
            votes[value.index()] = match (op, voters.next(), voters.next()) {
                (Op::Lanes(Lanes::Any), None, _) => (!agreement.is_unanimous(args[0], known)).then_some(value),
                (Op::Lanes(Lanes::ReadFirst), None, _) if agreement.is_read_by_all(args, known) => None,
                (Op::Lanes(Lanes::Bit | Lanes::CountBelow { .. }), None, _) => None,
                (Op::Lanes(_), ..) => return false,
                (_, None, _) => None,
                (Op::Alu(Alu::Not | Alu::And), vote, None) if function.is_uniform(value) => vote,
                _ => return false,
            };
        }
        if let Terminator::Branch { condition, then, otherwise } = block.terminator
            && votes[condition.index()].is_some_and(|vote| !agreement.is_set(vote, known))
        {
            let without_lanes = truth_without_lanes(function, &votes, condition);
            let Some(truth) = without_lanes else { return false };
            branches.push(if truth { [id, then, otherwise] } else { [id, otherwise, then] });
        }
    }
    function.all_phis().all(|phi| function.args(phi).iter().all(|arg| votes[arg.index()].is_none()))
        && may_leave(function, facts, &branches)
}

fn may_leave(function: &Function, facts: &Facts, branches: &[[BlockId; 3]]) -> bool {
    branches.is_empty() || {
        let mut prover = Prover::new(function, facts);
        branches.iter().all(|&[branch, own, dragged]| prover.may_leave(branch, own, dragged))
    }
}

/// What a condition is when its vote finds no lane.
fn truth_without_lanes(function: &Function, votes: &[Option<Value>], mut condition: Value) -> Option<bool> {
    // Walking inward, `needed` is what the operand must be for the first conjunction to be decided.
    let (mut inverted, mut result) = (false, None);
    loop {
        match function.op(condition) {
            Op::Alu(Alu::Not) => inverted = !inverted,
            Op::Alu(_) if result.is_some() && inverted => return None,
            Op::Alu(_) => (result, inverted) = (result.or(Some(inverted)), false),
            _ => return result.map_or(Some(inverted), |result| (!inverted).then_some(result)),
        }
        condition = *function.args(condition).iter().find(|arg| votes[arg.index()].is_some())?;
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
        let sides = self.function.operands_of::<2>(mask, Alu::And);
        self.is_set(mask, known)
            || self.agreed[mask.index()]
            || sides.is_some_and(|[a, b]| {
                [(a, b), (b, a)].iter().any(|&(x, y)| self.is_set(x, known) && self.agreed[y.index()])
            })
    }

    /// Whether reading the first active lane gives each lane its own value.
    fn is_read_by_all(&self, args: &[Value], known: &Known) -> bool {
        self.agreed[args[0].index()] && self.is_set(args[1], known)
    }
}
