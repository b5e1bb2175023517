//! The values that an offset can take in one draw or dispatch.

use rustc_hash::FxHashMap;

use super::interval::{Interval, Rule};
use super::{IdRange, TraceInput};
use crate::config::Config;
use crate::ir::stage::{Input as StageInput, StageOp};
use crate::ir::{Alu, Function, Input, Lanes, Op, Type, Value};

/// The longest chain of operations that is followed.
const MAX_DEPTH: u32 = 48;

/// An interval that is known now, or the step that gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Range {
    Fixed(Interval),
    Step(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Step {
    UserData(u8),
    Group(u8),
    Vertices,
    Instances,
    Apply(Rule, Type, [Range; 2]),
}

/// The steps that give every interval that depends on the draw or dispatch.
#[derive(Debug, Default, Hash)]
pub(super) struct Program {
    steps: Vec<Step>,
    /// The results when vertex and instance ids may be anything, if nothing else then matters.
    /// Indexed draws are such, and their user data only moves the ids.
    without_ids: Option<Vec<Interval>>,
}

impl Range {
    pub const ZERO: Self = Self::Fixed(Interval::exactly(0));

    /// The interval, given the results of a [`Program`].
    #[inline(always)]
    pub fn of(&self, results: &[Interval]) -> Interval {
        match *self {
            Self::Fixed(interval) => interval,
            Self::Step(step) => results[step as usize],
        }
    }
}

impl Program {
    /// Whether its results are the same for every run whose vertex and instance ids may be anything.
    pub fn is_fixed_without_ids(&self) -> bool {
        self.without_ids.is_some()
    }

    /// The result of each step, in `results` if they must be worked out.
    #[inline(always)]
    pub fn results<'a>(&'a self, input: &TraceInput, results: &'a mut Vec<Interval>) -> &'a [Interval] {
        match &self.without_ids {
            Some(known)
                if self.steps.is_empty() || input.vertices == IdRange::ANY && input.instances == IdRange::ANY =>
            {
                known
            }
            _ => {
                self.run(input, results);
                results
            }
        }
    }

    #[inline]
    fn run(&self, input: &TraceInput, results: &mut Vec<Interval>) {
        let ids = |ids: IdRange| Interval { start: ids.first.into(), span: ids.last.wrapping_sub(ids.first).into() };
        results.clear();
        for step in &self.steps {
            let interval = match *step {
                Step::UserData(index) if input.unknown_user_data >> index & 1 == 1 => Interval::any(Type::B32),
                Step::UserData(index) => {
                    Interval::exactly(input.user_data.get(usize::from(index)).map_or(0, |&word| word.into()))
                }
                Step::Group(axis) => ids(input.groups[usize::from(axis)]),
                Step::Vertices => ids(input.vertices),
                Step::Instances => ids(input.instances),
                Step::Apply(rule, ty, [ref a, ref b]) => rule.apply(ty, a.of(results), b.of(results)),
            };
            results.push(interval);
        }
    }

    /// Drops the steps that `roots` do not need, and renumbers them.
    pub fn keep(&mut self, roots: Vec<&mut Range>) {
        let mut needed = vec![false; self.steps.len()];
        let mark = |needed: &mut [bool], range: &Range| {
            if let Range::Step(step) = *range {
                needed[step as usize] = true;
            }
        };
        roots.iter().for_each(|root| mark(&mut needed, root));
        for (index, step) in self.steps.iter().enumerate().rev() {
            if let (true, Step::Apply(_, _, operands)) = (needed[index], step) {
                operands.iter().for_each(|operand| mark(&mut needed, operand));
            }
        }
        let numbers: Vec<u32> =
            needed.iter().scan(0, |next, &kept| Some(std::mem::replace(next, *next + u32::from(kept)))).collect();
        let mut kept = needed.into_iter();
        self.steps.retain(|_| kept.next() == Some(true));
        let renumber = |range: &mut Range| {
            if let Range::Step(step) = range {
                *step = numbers[*step as usize];
            }
        };
        for step in &mut self.steps {
            if let Step::Apply(_, _, operands) = step {
                operands.iter_mut().for_each(renumber);
            }
        }
        let mut unbounded = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            unbounded.push(match *step {
                Step::Vertices | Step::Instances => true,
                Step::Apply(Rule::Alu(Alu::Add), Type::B32, operands) => {
                    operands.iter().any(|operand| matches!(*operand, Range::Step(step) if unbounded[step as usize]))
                }
                _ => false,
            });
        }
        self.without_ids = Some(vec![Interval::any(Type::B32); self.steps.len()]);
        for root in roots {
            renumber(root);
            self.without_ids.take_if(|_| matches!(*root, Range::Step(step) if !unbounded[step as usize]));
        }
    }
}

/// Builds a [`Program`].
pub(super) struct Ranges<'a> {
    function: &'a Function,
    config: &'a Config,
    pub program: Program,
    numbers: FxHashMap<Step, u32>,
    known: FxHashMap<(Value, Value), Range>,
}

impl<'a> Ranges<'a> {
    pub fn new(function: &'a Function, config: &'a Config) -> Self {
        let numbers = FxHashMap::with_capacity_and_hasher(28, Default::default());
        let known = FxHashMap::with_capacity_and_hasher(56, Default::default());
        Self { function, config, program: Program::default(), numbers, known }
    }

    fn step(&mut self, step: Step) -> Range {
        Range::Step(*self.numbers.entry(step).or_insert_with(|| {
            self.program.steps.push(step);
            self.program.steps.len() as u32 - 1
        }))
    }

    pub fn apply(&mut self, rule: Rule, ty: Type, a: Range, b: Range) -> Range {
        let any = Range::Fixed(Interval::any(ty));
        match (rule, a, b) {
            (_, Range::Fixed(a), Range::Fixed(b)) => Range::Fixed(rule.apply(ty, a, b)),
            (Rule::Union | Rule::Alu(Alu::Add | Alu::Sub), ..) if a == any || b == any => any,
            (Rule::Alu(Alu::Add), Range::ZERO, other) | (Rule::Alu(Alu::Add), other, Range::ZERO) => other,
            _ => self.step(Step::Apply(rule, ty, [a, b])),
        }
    }

    /// What an integer can be in the lanes of `mask`.
    pub fn of(&mut self, value: Value, mask: Value) -> Range {
        self.follow(value, mask, 0)
    }

    fn follow(&mut self, value: Value, mask: Value, depth: u32) -> Range {
        let function = self.function;
        let value = function.assuming(mask, value);
        if let Some(bits) = function.constant(value) {
            return Range::Fixed(Interval::exactly(bits));
        }
        if let Some(&range) = self.known.get(&(value, mask)) {
            return range;
        }
        // A value is followed anew under each mask, so the work is capped to keep it linear.
        let affordable = depth < MAX_DEPTH && self.known.len() < 4 * function.value_count();
        let range = affordable.then(|| self.compute(value, mask, depth + 1)).flatten();
        let possible = Range::Fixed(Interval::between(0, function.possible_bits(value)));
        let range = range.filter(|&range| range != Range::Fixed(Interval::any(function.ty(value)))).unwrap_or(possible);
        self.known.insert((value, mask), range);
        range
    }

    fn compute(&mut self, value: Value, mask: Value, depth: u32) -> Option<Range> {
        let function = self.function;
        let (args, below) =
            (function.args(value), |count: u32| Range::Fixed(Interval::between(0, count.max(1) as u64 - 1)));
        let union = |ranges: &mut Self, values: &[Value]| {
            let first = ranges.follow(values[0], mask, depth);
            values[1..].iter().fold(first, |all, &other| {
                let other = ranges.follow(other, mask, depth);
                ranges.apply(Rule::Union, function.ty(value), all, other)
            })
        };
        Some(match function.op(value) {
            Op::Input(Input::UserData(index)) => self.step(Step::UserData(index)),
            Op::Input(Input::GroupId(axis)) => self.step(Step::Group(axis)),
            Op::Input(Input::LocalId(axis)) => below(self.config.workgroup()?[usize::from(axis)]),
            Op::Input(Input::WaveId) => {
                below(self.config.workgroup()?.iter().product::<u32>().div_ceil(function.wave().lanes()))
            }
            Op::Stage(StageOp::Input(StageInput::VertexId)) => self.step(Step::Vertices),
            Op::Stage(StageOp::Input(StageInput::InstanceId)) => self.step(Step::Instances),
            Op::Lanes(Lanes::ReadFirst) => self.follow(args[0], args[1], depth),
            Op::Alu(Alu::Select) => union(self, &args[1..]),
            Op::Phi if !function.is_loop_header(function.block_of(value)) => union(self, args),
            Op::Alu(op) if Rule::follows(op) => {
                let rule = match op {
                    Alu::Pack if is_sign_of(function, function.assuming(mask, args[1]), args[0]) => Rule::SignExtend,
                    Alu::Or if function.possible_bits(args[0]) & function.possible_bits(args[1]) == 0 => {
                        Rule::Alu(Alu::Add)
                    }
                    _ => Rule::Alu(op),
                };
                let a = self.follow(args[0], mask, depth);
                let b = args.get(1).map_or(Range::ZERO, |&b| self.follow(b, mask, depth));
                self.apply(rule, function.ty(args[0]), a, b)
            }
            _ => return None,
        })
    }
}

/// Whether `high` is the sign of `low`, spread over a dword.
pub(super) fn is_sign_of(function: &Function, high: Value, low: Value) -> bool {
    function.operands_of(high, Alu::Sar).is_some_and(|[of, amount]| of == low && function.constant(amount) == Some(31))
}
