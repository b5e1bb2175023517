//! Turns the lane masks that cross blocks in scalar registers into Bools.
//!
//! Any such integer can be rebuilt from its Bools, so the choice of phis affects only the quality
//! of the code.

use rustc_hash::FxHashSet;

use super::{Rewrite, copy};
use crate::ir::{Alu, Function, Lanes, Op, Value, WaveSize};

/// Folds what the phis hid while the function was being built, lane masks above all.
pub(crate) fn simplify(function: Function) -> Function {
    let has_loops = function.has_loops();
    if !has_loops && function.all_phis().next().is_none() {
        return function;
    }
    let mut masks = MaskPhis::of(&function);
    if has_loops || masks.0.iter().any(Option::is_some) { copy(&function, &mut masks) } else { function }
}

/// For each phi that holds a mask's low half, the one that holds the high half.
struct MaskPhis(Vec<Option<Value>>);

impl Rewrite for MaskPhis {
    fn mask_partner(&self, old: Value) -> Option<Value> {
        self.0[old.index()]
    }
}

impl MaskPhis {
    /// Follows each integer that is used as a mask back to the phis that it comes from.
    fn of(function: &Function) -> Self {
        let mut partners = vec![None; function.value_count()];
        let mut taken = vec![false; function.value_count()];
        let mut seen = FxHashSet::default();
        // A mask's low and high half, or the whole mask twice.
        let mut pending: Vec<[Value; 2]> = function
            .values()
            .filter_map(|value| match function.op(value) {
                Op::Lanes(Lanes::Bit) => Some([function.args(value)[0]; 2]),
                Op::Alu(Alu::Eq) if function.args(value).iter().any(|&arg| holds_mask(function, arg, 4)) => {
                    Some([function.args(value)[0]; 2])
                }
                _ => None,
            })
            .collect();
        while let Some([low, high]) = pending.pop() {
            if !seen.insert([low, high]) {
                continue;
            }
            let whole = low == high && function.ty(low) == function.wave().mask_type();
            let args = function.args(low);
            match (function.op(low), function.op(high)) {
                (Op::Alu(Alu::Pack), _) if whole => pending.push([args[0], args[1]]),
                (Op::Alu(Alu::Lo), Op::Alu(Alu::Hi)) => pending.push([args[0]; 2]),
                (Op::Alu(Alu::And | Alu::Or | Alu::Xor | Alu::Not | Alu::Select), _) if whole => {
                    pending.extend(args.iter().map(|&arg| [arg; 2]));
                }
                (Op::Phi, Op::Phi)
                    if (whole || low != high)
                        && function.is_uniform(low)
                        && function.is_uniform(high)
                        && function.block_of(low) == function.block_of(high)
                        && !(taken[low.index()] || taken[high.index()]) =>
                {
                    (taken[low.index()], taken[high.index()]) = (true, true);
                    partners[low.index()] = Some(high);
                    pending.extend(args.iter().zip(function.args(high)).map(|(&low, &high)| [low, high]));
                }
                _ => {}
            }
        }
        Self(partners)
    }
}

/// Whether a ballot flows into an integer, no more than `reach` steps away.
fn holds_mask(function: &Function, value: Value, reach: u8) -> bool {
    let within = |args: &[Value]| reach > 0 && args.iter().take(4).any(|&arg| holds_mask(function, arg, reach - 1));
    match function.op(value) {
        Op::Lanes(Lanes::Ballot) => true,
        Op::Alu(Alu::Lo) => function.wave() == WaveSize::Wave64 && holds_mask(function, function.args(value)[0], reach),
        Op::Alu(Alu::Pack) => within(&function.args(value)[..1]),
        Op::Phi | Op::Alu(Alu::And | Alu::Or | Alu::Xor | Alu::Not) => within(function.args(value)),
        _ => false,
    }
}
