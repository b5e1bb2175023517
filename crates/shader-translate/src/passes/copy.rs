//! Copies a function through the folding builder. Every rewrite is made on the way.

use std::ops::Range;

use smallvec::SmallVec;

use crate::ir::{Alu, BlockId, Builder, Edge, Function, Op, Terminator, Type, Value};

/// What a copy changes. Values of the original are called `old`; all others belong to the copy.
pub(crate) trait Rewrite {
    /// The value that stands for `old`, which is no phi or constant, or `None` to copy it. `new` holds
    /// the copy of each earlier value.
    fn value(
        &mut self,
        _builder: &mut Builder,
        _old: Value,
        _op: Op,
        _args: &[Value],
        _new: &[Value],
    ) -> Option<Value> {
        None
    }

    /// What the Bool `old` is known to be in `block`, or on the edge from there to `toward`.
    fn truth(&self, _old: Value, _block: BlockId, _toward: Option<BlockId>) -> Option<bool> {
        None
    }

    /// The phi that holds the high half of the lane mask whose low half the phi `old` holds, if the
    /// mask is to become a Bool. In a wave32 that is `old` itself.
    fn mask_partner(&self, _old: Value) -> Option<Value> {
        None
    }
}

/// A phi of the original, or the two that hold a mask's halves.
#[derive(Clone, Copy)]
struct Phi {
    old: Value,
    partner: Option<Value>,
    /// Where the operands of its copy start in [`Copier::operands`].
    operands: usize,
    /// Its copy, in a loop's header.
    copy: Value,
}

/// What is known of a block of the original.
struct Arrivals {
    edges: SmallVec<[Edge; 2]>,
    /// Its share of [`Copier::phis`].
    phis: Range<usize>,
    /// Its copy, if it heads a loop.
    header: Option<BlockId>,
}

struct Copier<'a, R> {
    old: &'a Function,
    rewrite: &'a mut R,
    builder: Builder,
    new: Vec<Value>,
    phis: Vec<Phi>,
    /// For each phi, what comes on each edge in turn.
    operands: Vec<Value>,
    arrivals: Vec<Arrivals>,
}

/// A folded copy of `old`, without the blocks that can no longer be reached.
pub(crate) fn copy(old: &Function, rewrite: &mut impl Rewrite) -> Function {
    let mut is_high_half = vec![false; old.value_count()];
    for phi in old.all_phis() {
        rewrite.mask_partner(phi).filter(|&high| high != phi).inspect(|high| is_high_half[high.index()] = true);
    }
    let (mut phis, mut operands) = (Vec::new(), 0);
    let arrivals = old.block_ids().map(|block| {
        let first = phis.len();
        for &phi in old.phis(block).iter().filter(|phi| !is_high_half[phi.index()]) {
            phis.push(Phi { old: phi, partner: rewrite.mask_partner(phi), operands, copy: phi });
            operands += old.args(phi).len();
        }
        Arrivals { edges: SmallVec::new(), phis: first..phis.len(), header: None }
    });
    let (arrivals, live) = (arrivals.collect(), old.values().len());
    let mut copier = Copier {
        old,
        rewrite,
        builder: Builder::new(old.wave(), 32 + live + live / 2),
        new: vec![Value(0); old.value_count()],
        phis,
        operands: vec![Value(0); operands],
        arrivals,
    };
    for block in old.block_ids() {
        if block == BlockId::ENTRY || copier.enter(block) {
            copier.body(block);
            copier.leave(block);
        }
    }
    for arrivals in copier.arrivals.iter().filter(|arrivals| arrivals.header.is_some()) {
        for phi in &copier.phis[arrivals.phis.clone()] {
            copier.builder.set_phi_args(phi.copy, &copier.operands[phi.operands..][..arrivals.edges.len()]);
        }
    }
    copier.builder.finish()
}

/// The bits that may be set in the amounts by which a loop changes one of its phis.
fn steps(function: &Function, phi: Value) -> u32 {
    fn from(function: &Function, phi: Value, value: Value, reach: u8) -> u32 {
        let onward = |value| reach.checked_sub(1).map_or(u32::MAX, |reach| from(function, phi, value, reach));
        match (function.op(value), function.args(value)) {
            _ if value == phi => 0,
            (Op::Alu(Alu::Add), &[a, b]) => onward(a) | onward(b),
            (Op::Alu(Alu::Select), &[_, a, b]) => onward(a) | onward(b),
            _ => function.possible_bits(value) as u32,
        }
    }
    let (header, args) = (function.block_of(phi), function.args(phi));
    let back = args.iter().zip(&function.block(header).predecessors).filter(|(_, source)| **source >= header);
    back.fold(0, |bits, (&arg, _)| bits | from(function, phi, arg, 3))
}

impl<R: Rewrite> Copier<'_, R> {
    /// Starts the copy of a block, unless nothing leads to it.
    fn enter(&mut self, block: BlockId) -> bool {
        let (is_loop, arrivals) = (self.old.is_loop_header(block), &mut self.arrivals[block.index()]);
        let copy = match arrivals.edges[..] {
            [] => return false,
            [Edge { from, side: None }] if !is_loop && from == self.builder.current_block() => from,
            _ => self.builder.begin_block(&arrivals.edges),
        };
        arrivals.header = is_loop.then_some(copy);
        let edges = arrivals.edges.len();
        for index in arrivals.phis.clone() {
            let phi = &mut self.phis[index];
            let args = &self.operands[phi.operands..][..edges];
            phi.copy = if is_loop {
                let uniform = phi.partner.is_none() && self.old.is_uniform(phi.old);
                let value = self.builder.phi(copy, self.builder.ty(args[0]), uniform);
                if self.builder.ty(value) != Type::Bool {
                    let first = args.iter().fold(0, |bits, &arg| bits | self.builder.possible_bits(arg));
                    self.builder.promise_multiple(value, first as u32 | steps(self.old, phi.old));
                }
                value
            } else if args.iter().all(|&arg| arg == args[0]) {
                args[0]
            } else {
                self.builder.phi_of(args)
            };
            self.define(self.phis[index]);
        }
        true
    }

    fn define(&mut self, phi: Phi) {
        let Some(high) = phi.partner else { return self.new[phi.old.index()] = phi.copy };
        let bits = self.builder.ballot(phi.copy);
        if high == phi.old {
            self.new[high.index()] = bits;
        } else {
            (self.new[phi.old.index()], self.new[high.index()]) = (self.builder.lo(bits), self.builder.hi(bits));
        }
    }

    #[inline(always)]
    fn operand(&mut self, old: Value, block: BlockId, toward: Option<BlockId>) -> Value {
        let truth = if self.old.ty(old) == Type::Bool { self.rewrite.truth(old, block, toward) } else { None };
        truth.map_or(self.new[old.index()], |truth| self.builder.bool(truth))
    }

    fn body(&mut self, block: BlockId) {
        let (function, mut many) = (self.old, SmallVec::<[Value; 16]>::new());
        for &old in function.body(block) {
            let mut operand = |arg| self.operand(arg, block, None);
            // Arithmetic is most of a program, and has a way of its own for each number of operands.
            self.new[old.index()] = match (function.op(old), function.args(old)) {
                (op @ Op::Alu(_), &[a]) => {
                    let args = [operand(a)];
                    self.instruction(old, op, &args)
                }
                (op @ Op::Alu(_), &[a, b]) => {
                    let args = [operand(a), operand(b)];
                    self.instruction(old, op, &args)
                }
                (op @ Op::Alu(_), &[a, b, c]) => {
                    let args = [operand(a), operand(b), operand(c)];
                    self.instruction(old, op, &args)
                }
                (Op::Const(bits), _) => self.builder.bits(self.old.ty(old), bits),
                (op, args) => {
                    many.clear();
                    args.iter().for_each(|&arg| many.push(operand(arg)));
                    self.instruction(old, op, &many)
                }
            };
        }
    }

    #[inline(always)]
    fn instruction(&mut self, old: Value, op: Op, args: &[Value]) -> Value {
        match self.rewrite.value(&mut self.builder, old, op, args, &self.new) {
            Some(value) => value,
            None => self.builder.emit(op, self.old.ty(old), args),
        }
    }

    fn leave(&mut self, block: BlockId) {
        let (condition, targets) = match self.old.block(block).terminator {
            Terminator::Return => return,
            Terminator::Jump(target) => (None, [target; 2]),
            Terminator::Branch { condition, then, otherwise } => {
                (Some(self.operand(condition, block, None)), [then, otherwise])
            }
        };
        for (edge, target) in self.builder.fork(condition, targets) {
            let side = self.old.predecessor_index(block, target);
            let arrival = self.arrivals[target.index()].edges.len();
            for index in self.arrivals[target.index()].phis.clone() {
                let Phi { old, partner, operands, .. } = self.phis[index];
                let mut operand = self.operand(self.old.args(old)[side], block, Some(target));
                if let Some(high) = partner {
                    if high != old {
                        operand = self.builder.pack(operand, self.new[self.old.args(high)[side].index()]);
                    }
                    operand = self.builder.lane_bit(operand);
                }
                self.operands[operands + arrival] = operand;
            }
            let arrivals = &mut self.arrivals[target.index()];
            arrivals.edges.push(edge);
            arrivals.header.inspect(|&header| self.builder.link(edge, header));
        }
    }
}
