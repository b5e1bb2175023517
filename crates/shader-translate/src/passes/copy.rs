//! Copies a function through the folding builder. Every rewrite is made on the way.

use smallvec::SmallVec;

use crate::ir::{Alu, BlockId, Builder, Edge, Function, Op, Terminator, Type, Value};

/// What a copy changes. Values of the original are called `old`; all others belong to the copy.
pub(crate) trait Rewrite {
    /// The value that stands for `old`, which is no phi, or `None` to copy it. `new` holds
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
}

/// What is known of a block of the original.
#[derive(Default)]
struct Arrivals {
    edges: SmallVec<[Edge; 2]>,
    /// For each edge in turn, the operand of each phi.
    operands: Vec<Value>,
    /// Its copy and that copy's phis, if it heads a loop.
    header: Option<(BlockId, Vec<Value>)>,
}

struct Copier<'a, R> {
    old: &'a Function,
    rewrite: &'a mut R,
    builder: Builder,
    new: Vec<Value>,
    phis: Vec<Vec<Phi>>,
    arrivals: Vec<Arrivals>,
}

/// A folded copy of `old`, without the blocks that can no longer be reached.
pub(crate) fn copy(old: &Function, rewrite: &mut impl Rewrite) -> Function {
    let mut is_high_half = vec![false; old.value_count()];
    let mut phis_of = |block: &crate::ir::Block| {
        let mut phis: Vec<Phi> =
            block.phis.iter().map(|&old| Phi { old, partner: rewrite.mask_partner(old) }).collect();
        for phi in &phis {
            phi.partner.filter(|&high| high != phi.old).inspect(|high| is_high_half[high.index()] = true);
        }
        phis.retain(|phi| !is_high_half[phi.old.index()]);
        phis
    };
    let phis = old.blocks().iter().map(&mut phis_of).collect();
    let live = old.blocks().iter().map(|block| block.phis.len() + block.body.len()).sum::<usize>();
    let mut copier = Copier {
        old,
        rewrite,
        builder: Builder::new(old.wave(), live + live / 2),
        new: vec![Value(0); old.value_count()],
        phis,
        arrivals: old.blocks().iter().map(|_| Arrivals::default()).collect(),
    };
    for block in old.block_ids() {
        if block == BlockId::ENTRY || copier.enter(block) {
            copier.body(block);
            copier.leave(block);
        }
    }
    for Arrivals { header, operands, .. } in &copier.arrivals {
        for (index, &phi) in header.iter().flat_map(|(_, phis)| phis.iter().enumerate()) {
            let stride = header.as_ref().map_or(1, |(_, phis)| phis.len());
            let args: SmallVec<[Value; 4]> = operands[index..].iter().step_by(stride).copied().collect();
            copier.builder.set_phi_args(phi, &args);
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
        let is_loop = self.old.is_loop_header(block);
        let mut arrivals = std::mem::take(&mut self.arrivals[block.index()]);
        let copy = match arrivals.edges[..] {
            [] => return false,
            [Edge { from, side: None }] if !is_loop && from == self.builder.current_block() => from,
            _ => self.builder.begin_block(&arrivals.edges),
        };
        let phis = std::mem::take(&mut self.phis[block.index()]);
        let mut copies = Vec::new();
        for (index, phi) in phis.iter().enumerate() {
            let args: SmallVec<[Value; 4]> = arrivals.operands[index..].iter().step_by(phis.len()).copied().collect();
            let value = if is_loop {
                let uniform = phi.partner.is_none() && self.old.is_uniform(phi.old);
                copies.push(self.builder.phi(copy, self.builder.ty(args[0]), uniform));
                if phi.partner.is_none() {
                    let first = args.iter().fold(0, |bits, &arg| bits | self.builder.possible_bits(arg));
                    self.builder.promise_multiple(copies[index], first as u32 | steps(self.old, phi.old));
                }
                copies[index]
            } else if args.iter().all(|&arg| arg == args[0]) {
                args[0]
            } else {
                self.builder.phi_of(&args)
            };
            self.define(*phi, value);
        }
        self.phis[block.index()] = phis;
        if is_loop {
            arrivals.header = Some((copy, copies));
            self.arrivals[block.index()] = arrivals;
        }
        true
    }

    fn define(&mut self, phi: Phi, value: Value) {
        let Some(high) = phi.partner else { return self.new[phi.old.index()] = value };
        let bits = self.builder.ballot(value);
        if high == phi.old {
            self.new[high.index()] = bits;
        } else {
            (self.new[phi.old.index()], self.new[high.index()]) = (self.builder.lo(bits), self.builder.hi(bits));
        }
    }

    fn operand(&mut self, old: Value, block: BlockId, toward: Option<BlockId>) -> Value {
        let truth = if self.old.ty(old) == Type::Bool { self.rewrite.truth(old, block, toward) } else { None };
        truth.map_or(self.new[old.index()], |truth| self.builder.bool(truth))
    }

    fn body(&mut self, block: BlockId) {
        let mut args = SmallVec::<[Value; 16]>::new();
        for &old in &self.old.block(block).body {
            args.clear();
            for &arg in self.old.args(old) {
                args.push(self.operand(arg, block, None));
            }
            let op = self.old.op(old);
            self.new[old.index()] = match self.rewrite.value(&mut self.builder, old, op, &args, &self.new) {
                Some(value) => value,
                None => self.builder.emit(op, self.old.ty(old), &args),
            };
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
            for index in 0..self.phis[target.index()].len() {
                let Phi { old, partner } = self.phis[target.index()][index];
                let mut operand = self.operand(self.old.args(old)[side], block, Some(target));
                if let Some(high) = partner {
                    if high != old {
                        operand = self.builder.pack(operand, self.new[self.old.args(high)[side].index()]);
                    }
                    operand = self.builder.lane_bit(operand);
                }
                self.arrivals[target.index()].operands.push(operand);
            }
            let arrivals = &mut self.arrivals[target.index()];
            match arrivals.header {
                Some((header, _)) => self.builder.link(edge, header),
                None => arrivals.edges.push(edge),
            }
        }
    }
}
