//! Rewrites the IR for a lane that runs alone: votes become its own masks, and the masks that it knows fall away.

use super::copy::{Rewrite, copy};
use super::facts::Facts;
use crate::ir::{BlockId, Builder, Function, Input, Lanes, Op, Value};

/// Which lanes the function is rewritten for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lane {
    /// Any lane of a wave.
    Any,
    /// Lane 0 of a wave that has no other.
    Only,
}

/// The function for a lane that runs alone wherever `facts` has it so. `given` says what the stage knows of a Bool.
pub(super) fn run_alone(function: &Function, facts: Facts, lane: Lane, given: impl Fn(Op) -> Option<bool>) -> Function {
    copy(function, &mut Alone { facts, function, is_whole_wave: lane == Lane::Only, given })
}

struct Alone<'a, G> {
    function: &'a Function,
    facts: Facts<'a>,

    is_whole_wave: bool,
    given: G,
}

impl<G: Fn(Op) -> Option<bool>> Rewrite for Alone<'_, G> {
    #[inline(always)]
    fn value(&mut self, builder: &mut Builder, old: Value, op: Op, args: &[Value], _: &[Value]) -> Option<Value> {
        match op {
            Op::Lanes(_) if !self.facts.is_alone(old) => None,
            Op::Lanes(Lanes::Any | Lanes::QuadAny | Lanes::ReadFirst) => Some(args[0]),
            Op::Input(Input::LaneId) | Op::Lanes(Lanes::CountBelow { .. }) if self.is_whole_wave => {
                Some(builder.u32(0))
            }
            Op::Lanes(Lanes::Ballot) if self.is_whole_wave => {
                let [one, zero] = [1, 0].map(|bits| builder.bits(self.function.ty(old), bits));
                Some(builder.select(args[0], one, zero))
            }
            Op::Lanes(Lanes::Bit) if self.is_whole_wave => {
                let first = builder.and_imm(args[0], 1);
                Some(builder.nonzero(first))
            }
            _ => (self.given)(op).map(|truth| builder.bool(truth)),
        }
    }

    fn truth(&self, old: Value, block: BlockId, toward: Option<BlockId>) -> Option<bool> {
        match toward {
            Some(target) => self.facts.truth(old, &self.facts.between(block, target)?),
            None => self.facts.truth(old, self.facts.within(block)?),
        }
    }
}
