//! Takes a 64-bit address apart into a pointer that the trace knows and an offset that it can bound.

use smallvec::SmallVec;

use super::exact::{Graph, Known, ZERO, split_constant};
use super::interval::{Interval, Rule};
use super::range::{Range, Ranges, is_sign_of};
use crate::ir::{Alu, Function, Type, Value};

/// The most terms that one address is split into.
const MAX_TERMS: u32 = 48;

type Terms = SmallVec<[Value; 6]>;

/// The pointer and the signed offset that make `address` in the lanes of `mask`.
pub(super) fn split(
    function: &Function,
    graph: &mut Graph,
    ranges: &mut Ranges,
    address: Value,
    mask: Value,
) -> Option<(Known, Range)> {
    let mut sum = Sum::new(function, Base::Traced(graph), ranges, mask);
    sum.add(address)?;
    let Sum { known, offset, .. } = sum;
    let mut terms = known.into_iter().filter(|&term| term != [ZERO; 2]);
    let first = terms.next()?;
    let pointer = terms.try_fold(first, |sum, term| match (sum, term) {
        ([low, ZERO], [ZERO, high]) | ([ZERO, high], [low, ZERO]) => Some([low, high]),
        _ => graph.alu(Alu::Add, Type::B64, Type::B64, [sum, term, [ZERO; 2]]),
    })?;
    let too_wide = matches!(offset, Range::Fixed(interval) if interval.span > u32::MAX.into());
    (!too_wide).then_some((pointer, offset))
}

/// Gives the load that two dwords come from, if they are one pointer.
type LoadOf<'a> = &'a dyn Fn(Value, Value) -> Option<Value>;

/// The load of the pointer, and the signed offset, that make `address` in the lanes of `mask`.
pub(super) fn split_loaded(
    function: &Function,
    ranges: &mut Ranges,
    address: Value,
    mask: Value,
    load_of: LoadOf<'_>,
) -> Option<(Value, Interval)> {
    let mut sum = Sum::new(function, Base::Loaded(load_of, None), ranges, mask);
    sum.add(address)?;
    let (Base::Loaded(_, Some(load)), Range::Fixed(offset)) = (sum.base, sum.offset) else { return None };
    Some((load, offset))
}

/// What is taken for the pointer among the terms.
enum Base<'s, 'a> {
    /// All that the trace can work out.
    Traced(&'s mut Graph<'a>),
    /// The first that is loaded whole, with its load.
    Loaded(LoadOf<'s>, Option<Value>),
}

struct Sum<'s, 'a, 'b> {
    function: &'s Function,
    base: Base<'s, 'a>,
    ranges: &'s mut Ranges<'b>,
    mask: Value,
    known: SmallVec<[Known; 4]>,
    offset: Range,
    fuel: u32,
}

impl<'s, 'a, 'b> Sum<'s, 'a, 'b> {
    fn new(function: &'s Function, base: Base<'s, 'a>, ranges: &'s mut Ranges<'b>, mask: Value) -> Self {
        Self { function, base, ranges, mask, known: SmallVec::new(), offset: Range::ZERO, fuel: MAX_TERMS }
    }

    fn exact(&mut self, value: Value) -> Option<Known> {
        if let Base::Traced(graph) = &mut self.base { graph.exact(value) } else { None }
    }

    /// Whether `low` and one of `highs`, which is then taken out, are the loaded pointer.
    fn takes_as_loaded(&mut self, low: Value, highs: &mut Terms) -> bool {
        let Base::Loaded(load_of, found @ None) = &mut self.base else { return false };
        let Some(at) = highs.iter().position(|&high| load_of(low, high).is_some()) else { return false };
        *found = load_of(low, highs.swap_remove(at));
        true
    }

    fn spend(&mut self) -> Option<()> {
        self.fuel = self.fuel.checked_sub(1)?;
        Some(())
    }

    fn add_range(&mut self, range: Range) {
        self.offset = self.ranges.apply(Rule::Alu(Alu::Add), Type::B64, self.offset, range);
    }

    fn add(&mut self, value: Value) -> Option<()> {
        self.spend()?;
        let (value, constant) = split_constant(self.function, self.function.assuming(self.mask, value));
        self.add_range(Range::Fixed(Interval::exactly(constant)));
        if let Some(known) = self.exact(value) {
            self.known.push(known);
        } else if let Some([a, b]) = self.function.operands_of(value, Alu::Add) {
            self.add(a)?;
            self.add(b)?;
        } else if let Some([low, high]) = self.function.operands_of(value, Alu::Pack) {
            self.add_halves(low, high)?;
        } else {
            let range = self.ranges.of(value, self.mask);
            self.add_range(range);
        }
        Some(())
    }

    /// Guests add 64-bit numbers a dword at a time. Wherever the carry of a low sum is among the
    /// high dword's terms, that sum's operands count whole.
    fn add_halves(&mut self, low: Value, high: Value) -> Option<()> {
        let function = self.function;
        let (mut lows, mut highs) = (Terms::new(), Terms::new());
        self.flatten(high, &mut highs)?;
        self.undo_carries(low, &mut lows, &mut highs)?;
        for low in lows {
            if self.takes_as_loaded(low, &mut highs) {
                continue;
            }
            let whole = function.operands_of::<1>(low, Alu::Lo);
            if let Some(at) =
                highs.iter().position(|&high| whole.is_some() && function.operands_of(high, Alu::Hi) == whole)
            {
                highs.swap_remove(at);
                self.add(whole?[0])?;
            } else if let Some(at) = highs.iter().position(|&high| is_sign_of(function, high, low)) {
                highs.swap_remove(at);
                let range = self.ranges.of(low, self.mask);
                let range = self.ranges.apply(Rule::SignExtend, Type::B32, range, Range::ZERO);
                self.add_range(range);
            } else if let Some([known, _]) = self.exact(low) {
                self.known.push([known, ZERO]);
            } else {
                let range = self.ranges.of(low, self.mask);
                let range = self.ranges.apply(Rule::Alu(Alu::Pack), Type::B32, range, Range::ZERO);
                self.add_range(range);
            }
        }
        for high in highs {
            if let Some([known, _]) = self.exact(high) {
                self.known.push([ZERO, known]);
            } else {
                let range = self.ranges.of(high, self.mask);
                let range = self.ranges.apply(Rule::Alu(Alu::Pack), Type::B32, Range::ZERO, range);
                self.add_range(range);
            }
        }
        Some(())
    }

    fn flatten(&mut self, value: Value, terms: &mut Terms) -> Option<()> {
        self.spend()?;
        let value = self.function.assuming(self.mask, value);
        match self.function.operands_of::<2>(value, Alu::Add) {
            Some(operands) => operands.into_iter().try_for_each(|operand| self.flatten(operand, terms))?,
            None => terms.push(value),
        }
        Some(())
    }

    fn undo_carries(&mut self, sum: Value, lows: &mut Terms, highs: &mut Terms) -> Option<()> {
        self.spend()?;
        let sum = self.function.assuming(self.mask, sum);
        let found = highs.iter().enumerate().find_map(|(at, &term)| Some((at, self.addend_of_carry(term, sum)?)));
        let operands = self.function.operands_of::<2>(sum, Alu::Add);
        match (found, operands) {
            (Some((at, addend)), Some(operands)) if operands.contains(&addend) => {
                highs.swap_remove(at);
                operands.into_iter().try_for_each(|operand| self.undo_carries(operand, lows, highs))?;
            }
            // Folding has joined two constants: the sum is the addend plus their difference.
            (Some((at, addend)), _) if let Some(difference) = self.difference(sum, addend) => {
                highs.swap_remove(at);
                self.add_range(Range::Fixed(Interval::exactly(difference.into())));
                self.undo_carries(addend, lows, highs)?;
            }
            _ => lows.push(sum),
        }
        Some(())
    }

    fn difference(&self, a: Value, b: Value) -> Option<u32> {
        let ((a, first), (b, second)) = (split_constant(self.function, a), split_constant(self.function, b));
        (a == b).then(|| first.wrapping_sub(second) as u32)
    }

    /// `x`, if `term` is 1 where `sum` is below `x` and 0 elsewhere.
    fn addend_of_carry(&self, term: Value, sum: Value) -> Option<Value> {
        let function = self.function;
        let [condition, one, zero] = function.operands_of(term, Alu::Select)?;
        let carry = match function.operands_of(condition, Alu::And) {
            Some([a, b]) if function.implies(self.mask, a) => b,
            Some([a, b]) if function.implies(self.mask, b) => a,
            _ => condition,
        };
        let [result, addend] = function.operands_of(carry, Alu::ULt)?;
        (result == sum && function.constant(one) == Some(1) && function.constant(zero) == Some(0)).then_some(addend)
    }
}
