//! Turns the lane masks that cross blocks in scalar registers into Bools.
//!
//! In a whole wave, any such integer can be rebuilt from its Bools, so the choice of phis affects only the quality
//! of the code. A wave of one vertex or one quad has too few Bools for a register that also carries a number.

use rustc_hash::FxHashSet;

use super::{MAX_SWEEPS, Rewrite, copy, spills};
use crate::ir::{Alu, Builder, Function, Lanes, Op, Value, WaveSize};

/// Folds what the phis hid while the function was being built, lane masks and spills above all.
pub(crate) fn simplify(function: Function, is_whole_wave: bool) -> Function {
    let has_loops = function.has_loops();
    if !has_loops && function.all_phis().next().is_none() {
        return function;
    }
    let mut masks = MaskPhis::of(&function);
    if !is_whole_wave && masks.0.iter().any(Option::is_some) {
        let numbers = numbers(&function);
        for (low, partner) in masks.0.iter_mut().enumerate() {
            partner.take_if(|high| numbers[low] || numbers[high.index()]);
        }
    }
    let is_reload = |value| spills::reloaded(&function, value).is_some();
    if has_loops || masks.0.iter().any(Option::is_some) || function.values().any(is_reload) {
        copy(&function, &mut Simplified { function: &function, masks })
    } else {
        function
    }
}

/// For each phi that holds a mask's low half, the one that holds the high half.
struct MaskPhis(Vec<Option<Value>>);

struct Simplified<'a> {
    function: &'a Function,
    masks: MaskPhis,
}

impl Rewrite for Simplified<'_> {
    #[inline(always)]
    fn value(&mut self, _: &mut Builder, old: Value, op: Op, _: &[Value], new: &[Value]) -> Option<Value> {
        let Op::Lanes(Lanes::Read) = op else { return None };
        spills::reloaded(self.function, old).map(|scalar| new[scalar.index()])
    }

    fn mask_partner(&self, old: Value) -> Option<Value> {
        self.masks.0[old.index()]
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

/// For each value, whether it may have bits set that stand for no lane, and something may depend on them.
fn numbers(function: &Function) -> Vec<bool> {
    let is_ballot = |mut value: Value| {
        if matches!(function.op(value), Op::Alu(Alu::Lo | Alu::Hi)) {
            value = function.args(value)[0];
        }
        function.op(value) == Lanes::Ballot.into()
    };
    // The operands whose bits an operation hands on, each in its place. `None` for what makes or needs numbers.
    let sources = |value: Value| match (function.op(value), function.args(value)) {
        (Op::Lanes(Lanes::Bit | Lanes::Ballot), _) => Some(&[][..]),
        (Op::Alu(Alu::And), args) if args.iter().any(|&arg| is_ballot(arg)) => Some(&[][..]),
        (Op::Phi | Op::Alu(Alu::And | Alu::Or | Alu::Xor | Alu::Not | Alu::Pack | Alu::Lo | Alu::Hi), args) => {
            Some(args)
        }
        (Op::Alu(Alu::Select), args) => Some(&args[1..]),
        _ => None,
    };
    let is_not_zero = |index| function.constant(Value(index as u32)).is_some_and(|bits| bits != 0);
    let mut may_hold: Vec<bool> = (0..function.value_count()).map(is_not_zero).collect();
    let mut matters = vec![false; function.value_count()];
    for _ in 0..MAX_SWEEPS {
        let mut has_grown = false;
        let mut mark = |flag: &mut bool| has_grown |= !std::mem::replace(flag, true);
        for value in function.values().filter(|&value| function.constant(value).is_none()) {
            if sources(value).is_none_or(|args| args.iter().any(|arg| may_hold[arg.index()])) {
                mark(&mut may_hold[value.index()]);
            }
        }
        for value in function.values().rev() {
            let needed =
                sources(value).map_or(function.args(value), |args| if matters[value.index()] { args } else { &[] });
            needed.iter().for_each(|arg| mark(&mut matters[arg.index()]));
        }
        if !has_grown {
            return may_hold.into_iter().zip(matters).map(|(may_hold, matters)| may_hold && matters).collect();
        }
    }
    vec![true; function.value_count()]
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
