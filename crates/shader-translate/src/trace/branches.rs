//! The branches that matter to a trace.

use crate::ir::access::{AccessOp, OnChip};
use crate::ir::{BlockId, Function, Memory, Op, Space, Terminator, Value};

/// How many blocks may lie between a branch and the phi that it decides.
const REACH: usize = 8;

/// A phi as (condition, the value when true, the value when false), where one branch decides it.
pub(super) fn as_select(function: &Function, phi: Value) -> Option<[Value; 3]> {
    let join = function.block_of(phi);
    let (&[first, second], &[a, b]) = (&*function.block(join).predecessors, function.args(phi)) else { return None };
    let origin = |mut from: BlockId| {
        let mut to = join;
        for _ in 0..REACH {
            match (function.block(from).terminator, &*function.block(from).predecessors) {
                (Terminator::Branch { condition, then, .. }, _) => return Some((from, condition, then == to)),
                (_, &[only]) => (from, to) = (only, from),
                _ => break,
            }
        }
        None
    };
    let ((fork, condition, taken), (other_fork, ..)) = (origin(first)?, origin(second)?);
    (fork == other_fork && fork < join).then_some(if taken { [condition, a, b] } else { [condition, b, a] })
}

/// The conditions of the branches that jump over a barrier or an access to LDS or GDS.
///
/// NGG shaders cull behind such a branch, and without what it guards their lanes are independent.
pub(super) fn guards(function: &Function) -> Vec<Value> {
    let shares = |&value: &Value| {
        matches!(
            function.op(value),
            Op::Barrier
                | Op::Load(Memory { space: Space::Lds, .. })
                | Op::Store(Memory { space: Space::Lds, .. })
                | Op::Atomic(Space::Lds, _)
                | Op::Access(AccessOp::OnChip(OnChip::Gds, _))
        )
    };
    let mut next_sharing = None;
    let mut conditions = Vec::new();
    for id in function.block_ids().rev() {
        let block = function.block(id);
        if let Terminator::Branch { condition, then, otherwise } = block.terminator
            && next_sharing.is_some_and(|sharing| sharing <= then.max(otherwise))
        {
            conditions.push(condition);
        }
        if function.body(id).iter().any(shares) {
            next_sharing = Some(id);
        }
    }
    conditions
}
