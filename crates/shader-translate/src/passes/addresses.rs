//! Compares the addresses that the lanes of a wave reach.
//!
//! An address is a function of the lane's ids, of constants, and of scalars that only a dispatch knows: sizes, pitches
//! and offsets. It is evaluated for a whole wave with each such scalar set to a large power of two of its own. So an
//! overlap that ids and constants make is always found, and one that only a small scalar would make is not.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::eval;
use crate::ir::{Alu, Function, Input, Op, Type, Value};

/// How far into an address's operands [`form`] looks.
const FORM_DEPTH: u8 = 8;
/// The longest chain of operations that is evaluated.
const EVALUATION_DEPTH: u8 = 64;
/// The powers of two that unknown scalars take in turn.
const SCALAR_POWERS: [u32; 6] = [10, 14, 18, 12, 16, 20];

/// A number that two addresses share if they differ only by a constant, in the lanes of `mask`.
///
/// It is the address itself, with constants left out and an arbitrary number for each term that is not linear.
pub(super) fn form(function: &Function, mask: Value, address: Value) -> u32 {
    form_within(function, mask, address, FORM_DEPTH)
}

fn form_within(function: &Function, mask: Value, value: Value, depth: u8) -> u32 {
    let value = function.assuming(mask, value);
    let arbitrary = (u64::from(value.0 + 1).pow(2).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32 | 1;
    let inner = |operand| form_within(function, mask, operand, depth - 1);
    let are_disjoint = |a, b| function.possible_bits(a) & function.possible_bits(b) == 0;
    match (function.op(value), function.args(value)) {
        (Op::Const(_), _) => 0,
        _ if depth == 0 => arbitrary,
        (Op::Alu(Alu::Add), &[a, b]) => inner(a).wrapping_add(inner(b)),
        (Op::Alu(Alu::Or), &[a, b]) if are_disjoint(a, b) => inner(a).wrapping_add(inner(b)),
        (Op::Alu(Alu::Sub), &[a, b]) => inner(a).wrapping_sub(inner(b)),
        (Op::Alu(Alu::Mul), &[a, b]) if let Some(factor) = function.constant(b) => inner(a).wrapping_mul(factor as u32),
        (Op::Alu(Alu::Shl), &[a, b]) if let Some(amount @ ..16) = function.constant(b) => inner(a) << amount,
        (Op::Alu(Alu::Lo | Alu::Pack), &[low, ..]) => inner(low),
        _ => arbitrary,
    }
}

/// Which time round its loops a value is computed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Round {
    First,
    Second,
}

/// A value in each lane, or one number if it is the same in all.
pub(super) type LaneValues = Rc<[u64]>;

/// Evaluates values in the first wave of a workgroup.
pub(super) struct SampleWave<'a> {
    function: &'a Function,
    workgroup: [u32; 3],
    lanes: u32,
    known: FxHashMap<(Value, Round), Option<LaneValues>>,
    scalars: FxHashMap<Value, u64>,
}

impl<'a> SampleWave<'a> {
    pub fn new(function: &'a Function, workgroup: [u32; 3]) -> Self {
        let lanes = function.wave().lanes().min(workgroup.iter().product());
        Self { function, workgroup, lanes, known: FxHashMap::default(), scalars: FxHashMap::default() }
    }

    /// `None` if the value depends on what lanes have loaded.
    pub fn evaluate(&mut self, value: Value, round: Round) -> Option<LaneValues> {
        self.within(value, round, EVALUATION_DEPTH)
    }

    fn within(&mut self, value: Value, round: Round, depth: u8) -> Option<LaneValues> {
        if let Some(known) = self.known.get(&(value, round)) {
            return known.clone();
        }
        let computed = self.compute(value, round, depth.checked_sub(1)?);
        self.known.insert((value, round), computed.clone());
        computed
    }

    fn compute(&mut self, value: Value, round: Round, depth: u8) -> Option<LaneValues> {
        let function = self.function;
        let args = function.args(value);
        let number = |bits| Some(Rc::from([bits]));
        match function.op(value) {
            Op::Const(bits) => number(bits),
            Op::Input(Input::WaveId) => number(0),
            Op::Input(Input::GroupId(_) | Input::Launched) => number(1),
            Op::Input(Input::LaneId) => Some((0..self.lanes.into()).collect()),
            Op::Input(Input::LocalId(axis)) => {
                let (inner, outer) = self.workgroup.split_at(axis.into());
                let step: u32 = inner.iter().product();
                Some((0..self.lanes).map(|lane| (lane / step % outer[0]).into()).collect())
            }
            Op::Phi if function.is_loop_header(function.block_of(value)) => {
                let operand = if round == Round::First { args.first() } else { args.last() };
                self.within(*operand?, Round::First, depth)
            }
            // A write to a register in a loop: the lanes that stay in the loop take the new value.
            Op::Alu(Alu::Select) if function.op(args[2]) == Op::Phi => self.within(args[1], round, depth),
            // A clamp sends many lanes to one place, or none, by its bound.
            Op::Alu(Alu::UMin | Alu::UMax | Alu::SMin | Alu::SMax)
                if !function.is_uniform(value) && function.constant(args[1]).is_none() =>
            {
                None
            }
            Op::Alu(op) => self.arithmetic(op, args, round, depth),
            _ if function.is_uniform(value) => number(self.scalar(value)),
            _ => None,
        }
    }

    fn arithmetic(&mut self, op: Alu, args: &[Value], round: Round, depth: u8) -> Option<LaneValues> {
        let mut operands = Vec::with_capacity(3);
        for &arg in args {
            operands.push(self.within(arg, round, depth)?);
        }
        let (ty, lanes) = (self.function.ty(args[0]), operands.iter().map(|operand| operand.len()).max()?);
        let in_lane = |lane| {
            let mut bits = [0; 3];
            for (bits, operand) in bits.iter_mut().zip(&operands) {
                *bits = in_lane(operand, lane);
            }
            eval::alu(op, ty, bits)
        };
        Some((0..lanes).map(in_lane).collect())
    }

    fn scalar(&mut self, value: Value) -> u64 {
        if self.function.ty(value) == Type::Bool {
            return 1;
        }
        let next = 1 << SCALAR_POWERS[self.scalars.len() % SCALAR_POWERS.len()];
        *self.scalars.entry(value).or_insert(next)
    }
}

/// What one lane holds.
pub(super) fn in_lane(values: &[u64], lane: usize) -> u64 {
    values[lane.min(values.len() - 1)]
}
